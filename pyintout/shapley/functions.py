"""Split each row's squared distance among its variables, and among their pairs."""

import pandas as pd
from numpy.typing import ArrayLike

from pyintout.intervals.container import IntData
from pyintout.robust.distances import resolve_geometry
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.random import Seed
from pyintout.shapley import kernels
from pyintout.shapley.results import Decomposition, Interactions, get_terms


def int_shapley(
    data: IntData,
    mean_c: ArrayLike | None = None,
    mean_r: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    mean: IntData | None = None,
    *,
    fit: ImcdFit | None = None,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Return each variable's Shapley value: its contribution to the row's squared distance, d².

    Parameters
    ----------
    data : IntData
    mean_c, mean_r, cov, mean, fit, seed
        The barycenter and covariance, as in `imah_dist`; by default from ``imcd(data)``.

    Returns
    -------
    DataFrame of shape (n, p)
        Each row sums to its d².

    Examples
    --------
    >>> import pyintout as po
    >>> po.int_shapley(po.datasets.load_creditcard().int_data).loc["1_7"].idxmax()
    'Clothes'
    """
    geometry = resolve_geometry(data, mean_c, mean_r, cov, mean, fit, seed)
    arguments = geometry, data.center_values, data.range_values, data.shape[1:]
    values = kernels.apply_in_blocks(kernels.fill_shapley_values, *arguments)
    return pd.DataFrame(values, data.index, data.columns, copy=False)


def int_shapley_decomp(
    data: IntData,
    mean_c: ArrayLike | None = None,
    mean_r: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    mean: IntData | None = None,
    *,
    fit: ImcdFit | None = None,
    seed: Seed = 0,
) -> Decomposition:
    """Split each Shapley value into the terms of the centers, the ranges and their product.

    Parameters
    ----------
    data : IntData
    mean_c, mean_r, cov, mean, fit, seed
        The barycenter and covariance, as in `imah_dist`; by default from ``imcd(data)``.

    Returns
    -------
    Decomposition
        For each row a terms × p DataFrame, whose columns sum to the Shapley values.

    Examples
    --------
    >>> import pyintout as po
    >>> po.int_shapley_decomp(po.datasets.load_creditcard().int_data)["1_1"].index.tolist()
    ['Centers', 'Ranges']
    """
    geometry = resolve_geometry(data, mean_c, mean_r, cov, mean, fit, seed)
    terms = get_terms(geometry.latent)
    arguments = geometry, data.center_values, data.range_values, (len(terms), data.shape[1])
    values = kernels.apply_in_blocks(kernels.fill_decomposition, *arguments)
    return Decomposition(values, data.index, data.columns, terms)


def int_shapley_interaction(
    data: IntData,
    mean_c: ArrayLike | None = None,
    mean_r: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    mean: IntData | None = None,
    *,
    fit: ImcdFit | None = None,
    seed: Seed = 0,
) -> Interactions:
    """Return how each pair of variables contributes, together, to each row's squared distance.

    Parameters
    ----------
    data : IntData
    mean_c, mean_r, cov, mean, fit, seed
        The barycenter and covariance, as in `imah_dist`; by default from ``imcd(data)``.

    Returns
    -------
    Interactions
        For each row a symmetric p × p DataFrame, whose rows sum to the Shapley values. Off the
        diagonal it is the Grabisch–Roubens index, not halved as SHAP halves it. A positive entry
        means that the two variables deviate in a way that their correlation makes unlikely.

    Examples
    --------
    >>> import pyintout as po
    >>> inter = po.int_shapley_interaction(po.datasets.load_creditcard().int_data)
    >>> inter["1_1"].shape, inter.to_numpy().shape
    ((5, 5), (36, 5, 5))
    """
    geometry = resolve_geometry(data, mean_c, mean_r, cov, mean, fit, seed)
    arguments = geometry, data.center_values, data.range_values, (data.shape[1],) * 2
    values = kernels.apply_in_blocks(kernels.fill_interactions, *arguments)
    return Interactions(values, data.index, data.columns)

"""The barycenter of interval data, the covariance about it and the Mallows distance from it."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray, to_float_array
from pyintout._utils.labels import align_matrix, align_subset_mask, align_vector
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError
from pyintout.intervals.container import IntData, require_int_data
from pyintout.intervals.geometry import (
    Geometry,
    check_covariance,
    compute_subset_means,
    compute_subset_moments,
)
from pyintout.intervals.inputs import check_finite
from pyintout.intervals.latent.moments import Latent, LatentCase, LatentParam
from pyintout.tables.frames import to_pandas


def int_mean(data: IntData) -> IntData:
    """Return the barycenter: the intervals with the mean centers and the mean ranges.

    Parameters
    ----------
    data : IntData

    Returns
    -------
    IntData
        One row, labeled ``"Barycenter"`` as in R, with the data's latent settings.

    Examples
    --------
    >>> import pyintout as po
    >>> po.int_mean(po.int_data([[0, 2], [2, 6]], var_names=["x"])).to_frame()
                         x
    Barycenter  [1.0, 4.0]
    """
    all_rows_mask = np.ones(len(require_int_data(data)), dtype=bool)
    centers, ranges = (
        compute_subset_means(values, all_rows_mask)[None]
        for values in (data.center_values, data.range_values)
    )
    index = pd.Index(["Barycenter"])
    return IntData.from_centers(centers, ranges, data.latent, index, data.columns)


def int_mean_z(z: ArrayLike, x: ArrayLike) -> "pd.Series[float]":
    """Return the column means over a subset of rows.

    Parameters
    ----------
    z : array-like of shape (n,)
        1 or True for the rows to use. A Series is aligned by label, if `x` has labels.
    x : DataFrame or array-like of shape (n, p)
        Such as ``data.centers`` or ``data.ranges``.

    Returns
    -------
    Series of length p

    Examples
    --------
    >>> import pyintout as po
    >>> po.int_mean_z([1, 0, 1], [[1, 2], [9, 9], [3, 6]]).tolist()
    [2.0, 4.0]
    """
    table, subset = to_pandas(x), to_pandas(z)
    values = to_float_array(table, "x")
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"x must be a table with at least one value; got shape {values.shape}")
    if isinstance(table, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(table)
    else:
        frame, subset = pd.DataFrame(values), to_float_array(subset, "z")
    values = values.reshape(frame.shape)
    check_finite(values, "value", frame.index, frame.columns)
    subset_mask = align_subset_mask(subset, frame.index)
    return pd.Series(compute_subset_means(values, subset_mask), frame.columns)


def int_cov_z(z: ArrayLike, data: IntData) -> pd.DataFrame:
    """Return the symbolic covariance of a subset of rows, dividing by the subset's size.

    Parameters
    ----------
    z : array-like of shape (n,)
        1 or True for the rows to use. A Series is aligned by label.
    data : IntData

    Returns
    -------
    DataFrame of shape (p, p)

    Examples
    --------
    >>> import pyintout as po
    >>> po.int_cov_z([1, 1, 0], po.int_data([[0, 2], [4, 6], [0, 99]], var_names=["x"]))
         x
    x  4.0
    """
    subset = align_subset_mask(to_pandas(z), require_int_data(data).index)
    cov = compute_subset_moments(data.center_values, data.range_values, data.latent, subset)[2]
    return pd.DataFrame(cov, data.columns, data.columns)


def int_cov(
    data: IntData | None = None,
    sigma_cc: ArrayLike | None = None,
    sigma_rr: ArrayLike | None = None,
    sigma_cr: ArrayLike | None = None,
    latent_param: LatentParam | None = None,
    latent_case: LatentCase | None = None,
) -> pd.DataFrame:
    """Return the symbolic covariance ``S_cc + E∘S_rr/4 + (S_cr Ψ + Ψ S_rc)/2``.

    Parameters
    ----------
    data : IntData, optional
        The S are then its sample covariances, dividing by n − 1. Give no other argument.
    sigma_cc, sigma_rr, sigma_cr : array-like of shape (p, p), optional
        Covariances of the centers, of the ranges, and of centers (rows) with ranges (columns).
        `sigma_cr` is needed only where a latent mean is not zero.
    latent_param : list, optional
        ``[δ]``, ``[δ, E(U)]`` or ``[E, Ψ]``; needed with the matrices.
    latent_case : {"U_id_symmetric", "U_id", "General"}, optional
        By default the form of `latent_param` decides.

    Returns
    -------
    DataFrame of shape (p, p)

    Examples
    --------
    >>> import pyintout as po
    >>> po.int_cov(po.datasets.load_creditcard().int_data[["Food", "Gas"]]).round(2)
           Food    Gas
    Food  19.25  -9.27
    Gas   -9.27  27.97
    """
    if data is not None:
        if any(x is not None for x in (sigma_cc, sigma_rr, sigma_cr, latent_param, latent_case)):
            raise InputError(
                "give either data, which has its own latent parameters, or the matrices with "
                "latent_param, but not both"
            )
        n = len(require_int_data(data, min_rows=2))
        return int_cov_z(np.ones(n), data) * (n / (n - 1))
    if sigma_cc is None or sigma_rr is None or latent_param is None:
        raise InputError("give either data, or sigma_cc, sigma_rr and latent_param")
    names = _get_variable_names(sigma_cc)
    latent = Latent.from_param(latent_param, latent_case, None, len(names))
    cov = validate_covariance(sigma_cc, names, "sigma_cc")
    cov += latent.second_moments * validate_covariance(sigma_rr, names, "sigma_rr") / 4
    if sigma_cr is not None:
        cross = align_matrix(to_pandas(sigma_cr), names, "sigma_cr") * latent.means
        cov += (cross + cross.T) / 2
    elif latent.means.any():
        raise InputError("sigma_cr is needed, because a latent mean is not zero")
    return pd.DataFrame(cov, names, names)


def int_cor(
    data: IntData | None = None,
    sigma_cc: ArrayLike | None = None,
    sigma_rr: ArrayLike | None = None,
    sigma_cr: ArrayLike | None = None,
    latent_param: LatentParam | None = None,
    latent_case: LatentCase | None = None,
    cov: ArrayLike | None = None,
) -> pd.DataFrame:
    """Return the symbolic correlation matrix.

    Parameters
    ----------
    data, sigma_cc, sigma_rr, sigma_cr, latent_param, latent_case : optional
        As in `int_cov`.
    cov : array-like of shape (p, p), optional
        A covariance matrix to rescale, instead of the other arguments.

    Returns
    -------
    DataFrame of shape (p, p)

    Examples
    --------
    >>> import pyintout as po
    >>> po.int_cor(cov=[[4, 1], [1, 1]])
         0    1
    0  1.0  0.5
    1  0.5  1.0
    """
    others = (data, sigma_cc, sigma_rr, sigma_cr, latent_param, latent_case)
    if cov is None:
        cov = int_cov(*others)
    elif any(other is not None for other in others):
        raise InputError("give either cov or the arguments of int_cov, but not both")
    names = _get_variable_names(cov)
    values = validate_covariance(cov, names, "cov")
    scale = np.sqrt(np.diag(values))
    if not scale.all():
        raise InputError(
            f"a constant variable has no correlation: {format_labels(names[scale == 0])}"
        )
    cor = np.clip(values / np.outer(scale, scale), -1, 1)
    np.fill_diagonal(cor, 1)
    return pd.DataFrame(cor, names, names)


def validate_covariance(cov: object, names: pd.Index, name: str) -> FloatArray:
    """Return a user's covariance matrix in the order of `names`."""
    values = align_matrix(to_pandas(cov), names, name)
    check_covariance(values, name)
    return values


def _get_variable_names(matrix: object) -> pd.Index:
    matrix = to_pandas(matrix)
    if isinstance(matrix, pd.DataFrame):
        return matrix.columns
    return pd.RangeIndex(len(np.atleast_2d(np.asarray(matrix))))


def mallows_dist(
    data: IntData,
    mean_c: ArrayLike | None = None,
    mean_r: ArrayLike | None = None,
    mean: IntData | None = None,
) -> "pd.Series[float]":
    """Return each row's squared Mallows (2-Wasserstein) distance from a barycenter.

    Parameters
    ----------
    data : IntData
    mean_c, mean_r : array-like of shape (p,), optional
        The barycenter's centers and ranges; each defaults to the sample mean. A Series is
        aligned by name.
    mean : IntData, optional
        A barycenter of one row, which overrides `mean_c` and `mean_r`.

    Returns
    -------
    Series of length n

    Examples
    --------
    >>> import pyintout as po
    >>> po.mallows_dist(po.int_data([[0, 2], [4, 6]]), mean_c=[1]).tolist()
    [0.0, 16.0]
    """
    centers, ranges = resolve_barycenter(require_int_data(data).columns, mean_c, mean_r, mean)
    sample_mean = int_mean(data)
    centers = sample_mean.center_values[0] if centers is None else centers
    ranges = sample_mean.range_values[0] if ranges is None else ranges
    geometry = Geometry(data.latent, centers, ranges, np.eye(len(centers)))
    distances = geometry.compute_squared_distances(data.center_values, data.range_values)
    return pd.Series(distances, data.index, name="distance")


def build_mallows_geometry(data: IntData) -> Geometry:
    """Return the geometry whose Σ is the identity, for distances between rows."""
    # About the mean, one gross row would cost every ordinary pair its digits.
    centers, ranges = np.median(data.center_values, axis=0), np.median(data.range_values, axis=0)
    return Geometry(data.latent, centers, ranges, np.eye(len(centers)))


def resolve_barycenter(
    names: pd.Index, mean_c: ArrayLike | None, mean_r: ArrayLike | None, mean: IntData | None
) -> tuple[FloatArray | None, FloatArray | None]:
    """Return the barycenter's centers and ranges in the order of `names`; None if not given."""
    if mean is not None:
        if len(require_int_data(mean, "mean")) != 1:
            raise InputError(f"mean must have one row, as from int_mean; it has {len(mean)}")
        mean = mean.aligned_to(names, "mean")
        return mean.center_values[0], mean.range_values[0]
    centers = None if mean_c is None else align_vector(to_pandas(mean_c), names, "mean_c")
    ranges = None if mean_r is None else align_vector(to_pandas(mean_r), names, "mean_r")
    if ranges is not None and (ranges < 0).any():
        raise InputError(f"mean_r is a negative range for {format_labels(names[ranges < 0])}")
    return centers, ranges

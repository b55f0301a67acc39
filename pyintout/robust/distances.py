"""Interval-Mahalanobis distances, under a fit or explicit estimates."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from scipy.spatial.distance import cdist

from pyintout._utils.arrays import FloatArray, iter_row_blocks
from pyintout._utils.labels import align_subset_mask
from pyintout._utils.memory import check_available_memory
from pyintout._utils.messages import validate_option
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.container import IntData, require_int_data
from pyintout.intervals.covariance import (
    build_mallows_geometry,
    int_mean,
    resolve_barycenter,
    validate_covariance,
)
from pyintout.intervals.geometry import (
    Geometry,
    build_negative_distance_error,
    compute_subset_moments,
    invert_covariance,
)
from pyintout.robust.imcd import ImcdFit, align_fit, imcd
from pyintout.robust.random import Seed
from pyintout.tables.frames import to_pandas

IntervalMetric = Literal["mallows", "imah"]


def imah_dist(
    data: IntData,
    z: ArrayLike | None = None,
    mean_c: ArrayLike | None = None,
    mean_r: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    mean: IntData | None = None,
    *,
    fit: ImcdFit | None = None,
    seed: Seed = 0,
) -> "pd.Series[float]":
    """Return each row's squared Interval-Mahalanobis distance, d².

    Parameters
    ----------
    data : IntData
    z : array-like of shape (n,), optional
        1 or True for the rows from which to estimate the barycenter and the covariance; all ones
        give the classical distance. It excludes the arguments below.
    mean_c, mean_r : array-like of shape (p,), optional
        The barycenter's centers and ranges. Labeled input is aligned by name.
    cov : array-like of shape (p, p), optional
    mean : IntData, optional
        A barycenter of one row, which overrides `mean_c` and `mean_r`.
    fit : ImcdFit, optional
        Supplies whichever estimate is omitted, and its own latent parameters and scales. By
        default that is ``imcd(data, seed=seed)``.
    seed : int or RRandom

    Returns
    -------
    Series of length n

    Examples
    --------
    >>> import pyintout as po
    >>> po.imah_dist(po.int_data([[0, 2], [4, 6]]), mean_c=[1], mean_r=[2], cov=[[4]]).tolist()
    [0.0, 4.0]
    """
    if z is None:
        geometry = resolve_geometry(data, mean_c, mean_r, cov, mean, fit, seed)
    elif any(argument is not None for argument in (mean_c, mean_r, cov, mean, fit)):
        raise InputError(
            t"{Parameter('z')} determines the barycenter and the covariance; it cannot be "
            t"combined with mean_c, mean_r, cov, mean or fit"
        )
    else:
        subset_mask = align_subset_mask(to_pandas(z), require_int_data(data).index)
        *means, cov = compute_subset_moments(
            data.center_values, data.range_values, data.latent, subset_mask
        )
        geometry = Geometry(data.latent, means[0], means[1], invert_covariance(cov))
    squares = geometry.compute_squared_distances(data.center_values, data.range_values)
    return pd.Series(squares, data.index, name="distance")


def imah_dist_pairs(
    data: IntData, cov: ArrayLike | None = None, *, fit: ImcdFit | None = None, seed: Seed = 0
) -> pd.DataFrame:
    """Return the squared Interval-Mahalanobis distance between every two rows.

    Parameters
    ----------
    data : IntData
    cov : array-like of shape (p, p), optional
        The identity gives squared Mallows distances.
    fit, seed
        As in `imah_dist`.

    Returns
    -------
    DataFrame of shape (n, n)

    Examples
    --------
    >>> import pyintout as po
    >>> po.imah_dist_pairs(po.int_data([[0, 2], [4, 6]]), cov=[[4]])
         0    1
    0  0.0  4.0
    1  4.0  0.0
    """
    n = len(require_int_data(data))
    check_available_memory(
        8 * n * n, f"a matrix of {n:,} × {n:,} distances", "Use a selection of rows."
    )
    geometry = resolve_geometry(data, None, None, cov, int_mean(data), fit, seed)
    # About the mean, one gross row would cost every ordinary pair its digits.
    centers, ranges = geometry.scale_intervals(data.center_values, data.range_values)
    geometry = replace(
        geometry, mean_c=np.median(centers, axis=0), mean_r=np.median(ranges, axis=0)
    )
    added, subtracted = geometry.compute_coordinates(data.center_values, data.range_values)
    squares = np.empty((n, n))

    def fill_block(rows: slice) -> None:
        block = cdist(added[rows], added, "sqeuclidean", out=squares[rows])
        if subtracted.size:
            block -= cdist(subtracted[rows], subtracted, "sqeuclidean")
            if block.min() < 0:
                raise build_negative_distance_error()

    map_in_threads(fill_block, list(iter_row_blocks(n, n)))
    return pd.DataFrame(squares, data.index, data.index, copy=False)


def embed_intervals(
    data: IntData,
    metric: IntervalMetric,
    *,
    fit: ImcdFit | None = None,
    seed: Seed = 0,
    others: IntData | None = None,
) -> FloatArray:
    """Return points whose Euclidean distances are the intervals': `data`'s rows, then `others`'."""
    if validate_option(metric, IntervalMetric, "the distance between intervals") == "imah":
        geometry = resolve_geometry(data, None, None, None, None, fit, seed)
    elif fit is not None:
        raise InputError(t"{Parameter('fit')} applies to the 'imah' distance, not to 'mallows'")
    else:
        geometry = build_mallows_geometry(data)
    parts = [data]
    if others is not None:
        parts.append(require_int_data(others, "test_data").aligned_to(data.columns, "test_data"))
    points, subtracted = geometry.compute_coordinates(
        np.concatenate([part.center_values for part in parts]),
        np.concatenate([part.range_values for part in parts]),
    )
    if subtracted.size:
        raise build_negative_distance_error()
    return points


def resolve_geometry(
    data: IntData,
    mean_c: ArrayLike | None,
    mean_r: ArrayLike | None,
    cov: ArrayLike | None,
    mean: IntData | None,
    fit: ImcdFit | None,
    seed: Seed,
) -> Geometry:
    """Combine explicit estimates with those of `fit`, or of a default IMCD if some are missing."""
    names, latent = require_int_data(data).columns, data.latent
    barycenter_c, barycenter_r = resolve_barycenter(names, mean_c, mean_r, mean)
    covariance = None if cov is None else validate_covariance(cov, names, "cov")
    if (
        fit is None
        and barycenter_c is not None
        and barycenter_r is not None
        and covariance is not None
    ):
        return Geometry(latent, barycenter_c, barycenter_r, invert_covariance(covariance))
    geometry = align_fit(imcd(data, seed=seed) if fit is None else fit, data).geometry
    return replace(
        geometry,
        mean_c=geometry.mean_c if barycenter_c is None else barycenter_c,
        mean_r=geometry.mean_r if barycenter_r is None else barycenter_r,
        precision=geometry.precision if covariance is None else invert_covariance(covariance),
    )

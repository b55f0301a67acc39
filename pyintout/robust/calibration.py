"""The calibrated fit: a shrunk covariance, and a limit from cross-validated distances.

A row in a fit has a smaller d² than a new row from the same distribution, and much smaller where
n is near p. So the limit is estimated from each row's d² under the fit without that row's fold.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
lazy from scipy import special

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.memory import check_available_memory
from pyintout.intervals.geometry import (
    Geometry,
    compute_deviations,
    compute_subset_moments,
    invert_covariance,
)
from pyintout.robust.cross_validation import cross_validate, regularize
from pyintout.robust.farness import ZERO_DISTANCE
from pyintout.robust.observations import Observations, SubsetFit, compute_resolution

PREDICTION_LEVEL = 0.995
_TIE_TOLERANCE = 1e-12
_MATRIX_COPIES = 12


@dataclass(frozen=True)
class PredictionLimit:
    """The moments of the fourth roots of a fit's cross-validated d², which are nearly normal.

    Attributes
    ----------
    row_count : int
        The number of rows in the fit.
    mean, std, skewness : float
    """

    row_count: int
    mean: float
    std: float
    skewness: float

    def compute_limit(self, level: float) -> float:
        """Return the d² that a new clean row stays within with probability `level`."""
        t_quantile = float(special.stdtrit(self.row_count - 1, level))
        margin = t_quantile * math.sqrt(1 + 1 / self.row_count) + max(self.skewness, 0) / 2
        root = max(self.mean + self.std * margin, 0)
        # Where all rows in the fit are equal, a rounding error must not flag a row.
        return max(root**4, ZERO_DISTANCE)


def select_central_rows(observations: Observations, count: int) -> BoolArray:
    """Mark the `count` rows nearest to the medians, and rows tied with them.

    This start uses no covariance, so it exists for any number of variables.
    """
    centers, ranges, latent = observations.centers, observations.ranges, observations.latent
    median_c, median_r = np.median(centers, axis=0), np.median(ranges, axis=0)
    offsets, spreads = compute_deviations(centers, ranges, median_c, median_r, latent)
    squares = offsets**2 + np.diag(latent.covariance) * spreads**2
    squares[squares <= compute_resolution(median_c, median_r) ** 2] = 0
    scales = np.sort(squares, axis=0)[:count].mean(axis=0)
    scales = np.where(scales > 0, scales, squares.mean(axis=0))
    with np.errstate(over="ignore"):
        scores = (squares / np.where(scales > 0, scales, 1)).sum(axis=1)
    boundary = np.partition(scores, count - 1)[count - 1]
    central_mask: BoolArray = scores <= boundary * (1 + _TIE_TOLERANCE)
    return central_mask


def iter_calibrated_fits(
    observations: Observations, start_mask: BoolArray
) -> Iterator[tuple[SubsetFit, PredictionLimit]]:
    """Yield a fit for each growth step of `start_mask`; the last one is the calibrated fit."""
    centers, ranges, latent = observations.centers, observations.ranges, observations.latent
    p = observations.shape[1]
    check_available_memory(
        8 * _MATRIX_COPIES * p * p, f"a fit on {p:,} variables", "Select fewer variables."
    )
    subset_mask = start_mask
    while True:
        mean_c, mean_r, cov = compute_subset_moments(centers, ranges, latent, subset_mask)
        shrinkage = p / (p + 4 * int(np.count_nonzero(subset_mask)))
        constant_mask = np.diag(cov) <= compute_resolution(mean_c, mean_r) ** 2
        shrunk_cov = regularize(observations, cov, constant_mask, shrinkage)
        geometry = Geometry(latent, mean_c, mean_r, invert_covariance(shrunk_cov))
        distances = geometry.compute_squared_distances(centers, ranges)
        fit = SubsetFit(subset_mask, geometry, shrunk_cov, distances)
        prediction = estimate_prediction_limit(observations, fit, cov, shrinkage)
        assert prediction is not None
        yield fit, prediction
        added_mask = ~subset_mask & (distances <= prediction.compute_limit(PREDICTION_LEVEL))
        if not added_mask.any():
            return
        subset_mask = subset_mask | added_mask


def estimate_prediction_limit(
    observations: Observations, fit: SubsetFit, sample_cov: FloatArray, shrinkage: float
) -> PredictionLimit | None:
    """Cross-validate `fit`, whose covariance before `shrinkage` is `sample_cov`.

    Return None if the covariance without some fold is singular, which shrinkage rules out.
    """
    distances = cross_validate(observations, fit, sample_cov, shrinkage)
    if distances is None:
        return None
    roots = np.sqrt(np.sqrt(np.maximum(distances, 0)))
    row_count = len(roots)
    mean = float(roots.sum()) / row_count
    residuals = roots - mean
    squares = residuals * residuals
    variance = float(squares.sum()) / row_count
    third_moment = float((squares * residuals).sum()) / row_count
    skewness = third_moment / variance**1.5 if variance > (_TIE_TOLERANCE * mean) ** 2 else 0.0
    std = math.sqrt(variance * row_count / (row_count - 1))
    return PredictionLimit(row_count, mean, std, skewness)

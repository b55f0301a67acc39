"""Limits for d² that are calibrated on the fitted rows' own cross-validated distances.

A row in a fit has a smaller d² than a new row from the same distribution, and much smaller where
n is near p. So the limit is estimated from each row's d² under the fit without it.

The rows are k × n × p *vectors* z, with K = Σ z zᵀ (see `pyintout.intervals.geometry`): a row's
offsets, and its spreads times each row of a root of V. For ordinary numbers k is 1.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

import numpy as np
lazy from scipy import special

from pyintout._utils.arrays import (
    TIE_FACTOR,
    BoolArray,
    FloatArray,
    IndexArray,
    copy_read_only,
    iter_row_blocks,
)
from pyintout.intervals.geometry import SINGULAR_EIGENVALUE
from pyintout.intervals.latent.moments import Latent
from pyintout.robust.farness import ZERO_DISTANCE
from pyintout.robust.limits import compute_chi_squared_limit
from pyintout.tables.scales import find_separated_set

PREDICTION_LEVEL = 0.995
_INCOMPLETE_ROW_LEVEL = 0.975
_SEPARATION_RATIO = 1.25
# A long tail may have this many times the nominal fraction of its rows flagged.
_TAIL_FRACTION_FACTOR = 4
_FOLD_COUNT = 20
# Relative to the whole subset's variance; subtracting a fold leaves rounding error below this.
_ZERO_FOLD_VARIANCE = 1e-12
_MIN_LOW_RANK_VARIABLES = 100
# Quantile functions are nearly collinear, so a large table takes only V's leading eigenvalues.
_MIN_LATENT_RANK, _MAX_VECTOR_VALUES = 8, 1 << 24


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

    @classmethod
    def from_distances(cls, distances: FloatArray) -> Self:
        """Estimate the moments from cross-validated d²."""
        roots = np.sqrt(np.sqrt(np.maximum(distances, 0)))
        row_count = len(roots)
        mean = float(roots.sum()) / row_count
        residuals = roots - mean
        squares = residuals * residuals
        variance = float(squares.sum()) / row_count
        third_moment = float((squares * residuals).sum()) / row_count
        skewness = third_moment / variance**1.5 if variance > (1e-9 * mean) ** 2 + 1e-12 else 0.0
        return cls(row_count, mean, math.sqrt(variance * row_count / (row_count - 1)), skewness)

    def compute_limit(self, level: float) -> float:
        """Return the d² that a new clean row stays within with probability `level`."""
        t_quantile = _compute_t_quantile(self.row_count - 1, level)
        margin = t_quantile * math.sqrt(1 + 1 / self.row_count) + max(self.skewness, 0) / 2
        root = max(self.mean + self.std * margin, 0)
        # Where all rows in the fit are equal, a rounding error must not flag a row.
        return max(root**4, ZERO_DISTANCE)


def compute_base_limit(prediction: PredictionLimit, level: float) -> float:
    """Return the prediction limit, or that of one normal variable if the rows hardly vary."""
    return max(prediction.compute_limit(level), compute_chi_squared_limit(level, 1))


def raise_limit(
    distances: FloatArray,
    subset_mask: BoolArray,
    p: int,
    limit: float,
    level: float,
    min_count: int = 0,
) -> float:
    """Raise `limit` until few `distances` exceed it: those separated, or at least `min_count`."""
    if distances.max() <= limit:
        return limit
    # Otherwise the rows outside the subset would seem separated merely by being outside it.
    held_out = estimate_held_out(distances, int(np.count_nonzero(subset_mask)), p)
    ascending, n = np.sort(np.where(subset_mask, held_out, distances)), len(distances)
    # With many variables every d² is large, so gaps are measured from the median.
    median = ascending.item(n // 2)
    excesses = np.sqrt(np.maximum(ascending - median, 0))
    first_index = min(
        find_separated_set(excesses, math.sqrt(max(limit - median, 0)), _SEPARATION_RATIO),
        n - max(count_tail_rows(n, level), min_count),
    )
    if first_index < 1:
        return limit
    last, first = map(math.sqrt, ascending[first_index - 1 : first_index + 1])
    return max(limit, TIE_FACTOR * last * min(first, _SEPARATION_RATIO * last))


def count_tail_rows(row_count: int, level: float) -> int:
    """Return how many rows of a long tail may exceed the limit."""
    return max(1, int(_TAIL_FRACTION_FACTOR * (1 - level) * row_count * TIE_FACTOR))


def estimate_held_out(distances: FloatArray, row_count: int, p: int) -> FloatArray:
    """Return the d² that rows of a calibrated fit have under the fit without them.

    This is the Sherman–Morrison formula with the diagonal of Σ held fixed, which underestimates
    d² unless `row_count` is several times p.
    """
    weight = (1 - get_shrinkage(row_count, p)) / (row_count - 1)
    divisors = np.maximum(1 - weight * distances, 1 / row_count)
    return row_count / (row_count - 1) * distances / divisors


def get_shrinkage(row_count: int, p: int) -> float:
    """Return the fraction by which a calibrated fit shrinks the off-diagonal of Σ."""
    return p / (p + 4 * row_count)


@cache
def get_limit_factors(p: int) -> FloatArray:
    """Return the factor on the limit of a row that misses 0, 1, …, p variables; the last is NaN."""
    limits = [compute_chi_squared_limit(_INCOMPLETE_ROW_LEVEL, k) for k in range(p, 0, -1)]
    return copy_read_only(np.append(limits, np.nan) / limits[0])


def build_vectors(offsets: FloatArray, spreads: FloatArray, latent: Latent) -> FloatArray:
    """Return the k × n × p vectors of rows with these offsets and spreads."""
    if not (np.abs(spreads) > 0).any():
        return offsets[None]
    eigenvalues, vectors = np.linalg.eigh(latent.covariance)
    roots = (vectors * np.sqrt(np.abs(eigenvalues))).T[eigenvalues > SINGULAR_EIGENVALUE]
    rank = max(_MIN_LATENT_RANK, _MAX_VECTOR_VALUES // offsets.size)
    return np.concatenate([offsets[None], spreads * roots[-rank:, None]])


def shrink_covariance(
    cov: FloatArray, shrinkage: float, min_variances: FloatArray | float
) -> FloatArray:
    """Shrink the off-diagonal of one or more covariances, and bound their variances below."""
    shrunk_cov = cov * (1 - shrinkage)
    np.maximum(cov.diagonal(0, -1, -2), min_variances, out=np.einsum("...ii->...i", shrunk_cov))
    return shrunk_cov


def sort_into_folds(vectors: FloatArray, distances: FloatArray) -> IndexArray:
    """Return the rows by ascending d², with ties ordered by the rows' values.

    Single precision makes ties of differences by rounding, so that neither the row order nor a
    variable's unit changes the folds.
    """
    keys = np.minimum(distances, 1e38).astype(np.float32)
    rows = np.argsort(keys)
    keys = keys[rows]
    equals_next = keys[:-1] == keys[1:]
    if equals_next.any():
        tied_mask = np.append(equals_next, False)
        tied_mask[1:] |= equals_next
        tied_rows = rows[tied_mask]
        values = np.concatenate(vectors[::-1, tied_rows].mT)
        rows[tied_mask] = tied_rows[np.lexsort((*values, keys[tied_mask]))]
    return rows


def cross_validate(
    vectors: FloatArray, shrinkage: float = 0, min_variances: FloatArray | float = 0
) -> FloatArray | None:
    """Return each row's d² under the fit without its fold, or None if such a Σ is singular.

    The `vectors` are centered, and a row's fold is its position modulo the fold count.
    """
    k, row_count, p = vectors.shape
    fold_count = min(_FOLD_COUNT, row_count)
    if shrinkage and p >= max(_MIN_LOW_RANK_VARIABLES, max(k, 2) * row_count):
        return _cross_validate_low_rank(vectors, fold_count, shrinkage, min_variances)
    # Folds are padded to equal length with rows of zeros, which add nothing to a sum.
    padded = np.pad(vectors, ((0, 0), (0, -row_count % fold_count), (0, 0)))
    folds = padded.reshape(k, -1, fold_count, p).transpose(2, 0, 1, 3)
    training_counts = row_count - np.bincount(np.arange(row_count) % fold_count)[:, None, None]
    scatter = (vectors.mT @ vectors).sum(axis=0)
    distances = np.empty((fold_count, folds.shape[2]))
    for block in iter_row_blocks(fold_count, p * p + folds[0].size):
        test = np.ascontiguousarray(folds[block])
        # All rows sum to zero, so the other folds' sum is minus this fold's.
        means = -test.sum(axis=2) / training_counts[block]
        test_rows = test.reshape(len(test), -1, p)
        covs = (scatter - test_rows.mT @ test_rows) / training_counts[block] - means.mT @ means
        covs = shrink_covariance(covs, shrinkage, min_variances)
        min_fold_variances = (
            0 if shrinkage else _ZERO_FOLD_VARIANCE * scatter.diagonal() / row_count
        )
        precisions = _invert_folds(covs, min_fold_variances)
        if precisions is None:
            return None
        test = test - means[:, :, None]
        distances[block] = np.vecdot(test @ precisions[:, None], test).sum(axis=1)
    return distances.T.ravel()[:row_count]


@lru_cache(maxsize=4096)
def _compute_t_quantile(degrees: int, level: float) -> float:
    return float(special.stdtrit(degrees, level))


def _cross_validate_low_rank(
    vectors: FloatArray, fold_count: int, shrinkage: float, min_variances: FloatArray | float
) -> FloatArray:
    """Apply the Woodbury identity, since each Σ is a diagonal plus a matrix of low rank."""
    _, row_count, p = vectors.shape
    distances = np.empty(row_count)
    for fold in range(fold_count):
        test_mask = np.arange(row_count) % fold_count == fold
        centered = vectors - vectors[:, ~test_mask].mean(axis=1, keepdims=True)
        training = centered[:, ~test_mask].reshape(-1, p) / np.sqrt(np.count_nonzero(~test_mask))
        variances = (training * training).sum(axis=0)
        scales = np.sqrt(np.maximum(variances, min_variances) - (1 - shrinkage) * variances)
        factor = training * (np.sqrt(1 - shrinkage) / scales)
        test = centered[:, test_mask] / scales
        projections = test @ factor.T
        capacitance_inverse = np.linalg.inv(np.eye(len(factor)) + factor @ factor.T)
        reductions = np.vecdot(projections @ capacitance_inverse, projections)
        distances[test_mask] = (np.vecdot(test, test) - reductions).sum(axis=0)
    return distances


def _invert_folds(covs: FloatArray, zero_variances: FloatArray | float) -> FloatArray | None:
    """Invert a stack of covariances on the correlation scale; return None if one is singular."""
    variances = covs.diagonal(0, 1, 2)
    if (variances <= zero_variances).any():
        return None
    inverse_scales = 1 / np.sqrt(variances)
    to_correlation = inverse_scales[:, :, None] * inverse_scales[:, None, :]
    try:
        inverses = np.linalg.inv(covs * to_correlation)
    except np.linalg.LinAlgError:
        return None
    if np.abs(inverses.diagonal(0, 1, 2)).max() * _ZERO_FOLD_VARIANCE > 1:
        return None
    precisions: FloatArray = inverses * to_correlation
    return precisions

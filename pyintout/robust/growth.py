"""The calibrated fit: grow a central subset of the scaled rows while rows are within its limit.

The steps are those of docs/verdict.md. No random number is drawn, and every selection includes
its ties, so that the result depends on neither the units nor the order of rows or variables.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyintout._utils.arrays import TIE_FACTOR, BoolArray, FloatArray
from pyintout._utils.memory import check_available_memory
from pyintout.exceptions import InputError
from pyintout.intervals.geometry import (
    Geometry,
    compute_deviations,
    invert_covariance,
    iter_missing_blocks,
)
from pyintout.robust import calibration
from pyintout.robust.calibration import PREDICTION_LEVEL, PredictionLimit
from pyintout.robust.fit import ArrayFit, Observations, get_default_subset_size
from pyintout.tables.scales import MIN_VALUE_COUNT, LogMode, Scales, estimate_scales

_MIN_VARIANCE = 0.01
_MIN_PROJECTION_SCALE = 0.05
_MAX_C_STEPS = 3
# From this ratio on, the formula for held-out distances is accurate.
_MIN_ROWS_PER_VARIABLE = 5
# On fewer rows, the start's sampling error would outweigh its robustness.
_MIN_BLEND_ROWS = 90
_START_WEIGHT = 0.75
_MAX_EM_STEPS = 15
_EM_TOLERANCE = 1e-3
# Growth stops once it adds at most one row in this many, which no longer moves the estimates.
_NEGLIGIBLE_ROWS = 2000
# Within these bounds, no square underflows or overflows.
_MIN_SCALE, _MAX_Z = 1e-140, 1e60
_MATRIX_COPIES = 12


class _Estimates(NamedTuple):
    """The k × 1 × p means of a subset's vectors, and its shrunk Σ."""

    means: FloatArray
    cov: FloatArray
    precision: FloatArray


@dataclass(frozen=True)
class _Table:
    """Scaled rows as vectors (see `calibration`), which are 0 where an interval is missing."""

    vectors: FloatArray
    min_variances: FloatArray
    missing_mask: BoolArray | None = None

    def fit_subset(self, subset_mask: BoolArray, start: _Estimates | None = None) -> _Estimates:
        """Estimate the moments of a subset; by EM from `start` if it has missing intervals."""
        vectors = self.vectors.compress(subset_mask, axis=1)
        if self.missing_mask is None:
            return self._estimate_moments(vectors)
        missing_mask, identity = self.missing_mask[subset_mask], np.eye(vectors.shape[2])
        estimates = start or _Estimates(np.zeros_like(vectors[:, :1]), identity, identity)
        for _ in range(_MAX_EM_STEPS):
            previous = estimates
            deviations, residual_scatter = _impute(vectors, missing_mask, previous)
            estimates = self._estimate_moments(deviations + previous.means, residual_scatter)
            if np.abs(estimates.cov - previous.cov).max() < _EM_TOLERANCE:
                break
        return estimates

    def compute_deviations(self, estimates: _Estimates) -> FloatArray:
        """Center the vectors, with the conditional mean in place of a missing interval."""
        if self.missing_mask is None:
            return self.vectors - estimates.means
        return _impute(self.vectors, self.missing_mask, estimates)[0]

    def _estimate_moments(
        self, vectors: FloatArray, residual_scatter: FloatArray | float = 0
    ) -> _Estimates:
        _, row_count, p = vectors.shape
        means = np.einsum("kij->kj", vectors)[:, None] / row_count
        deviations = (vectors - means).reshape(-1, p)
        sample_cov = (deviations.T @ deviations + residual_scatter) / row_count
        shrinkage = calibration.get_shrinkage(row_count, p)
        cov = calibration.shrink_covariance(sample_cov, shrinkage, self.min_variances)
        return _Estimates(means, cov, 1 / cov if p == 1 else np.linalg.inv(cov))


def fit_calibrated(observations: Observations, log_modes: Sequence[LogMode]) -> ArrayFit:
    """Fit rows that each have at least one observed variable; the result has no threshold."""
    centers, ranges, latent = observations.centers, observations.ranges, observations.latent
    n, p = observations.shape
    check_available_memory(
        8 * _MATRIX_COPIES * p * (p + n), f"a fit on {n:,} × {p:,} values", "Select fewer values."
    )
    scales, is_discrete = _estimate_interval_scales(observations, log_modes)
    has_scale = scales.scale > 0
    units, origin_c = np.where(has_scale, scales.scale, 1), np.where(has_scale, scales.center, 0)
    origin_r = np.zeros(p)
    if observations.has_ranges:
        origin_r[has_scale] = np.nanmedian(ranges[:, has_scale], axis=0)
    offsets, spreads = compute_deviations(scales.apply(centers), ranges, origin_c, origin_r, latent)
    missing_mask = np.isnan(offsets)
    vectors = (calibration.build_vectors(offsets, spreads, latent) / units).clip(-_MAX_Z, _MAX_Z)
    table = _Table(vectors, np.where(is_discrete, 1, _MIN_VARIANCE))
    missing_counts, factors = None, np.ones(n)
    if missing_mask.any():
        vectors[:, missing_mask] = 0
        missing_counts = np.count_nonzero(missing_mask, axis=1)
        factors = calibration.get_limit_factors(p)[missing_counts]

    start_mask = _select_start(table)
    if missing_counts is not None:
        table = replace(table, missing_mask=missing_mask)
    isolated_mask = scales.find_isolated_rows(centers)
    start = table.fit_subset(start_mask)
    subset_mask, estimates, prediction = _grow_subset(
        table, start_mask, start, factors, isolated_mask
    )

    rows = np.flatnonzero(subset_mask)
    if p > 1 and len(rows) >= max(_MIN_ROWS_PER_VARIABLE * p, _MIN_BLEND_ROWS):
        estimates = _blend_with_start(start, estimates, table.min_variances)
        distances = _compute_distances(table.compute_deviations(estimates), estimates)[rows]
        held_out = calibration.estimate_held_out(distances, len(rows), p)
        prediction = PredictionLimit.from_distances(held_out / factors[rows])
    mean_r = origin_r
    if observations.has_ranges:
        observed_mask = subset_mask[:, None] & ~missing_mask
        mean_r = ranges.sum(axis=0, where=observed_mask) / observed_mask.sum(axis=0).clip(1)
    mean_c = origin_c + units * estimates.means[0, 0] - latent.means * (mean_r - origin_r) / 2
    cov = (estimates.cov + estimates.cov.T) / 2 * units * units[:, None]
    geometry = Geometry(latent, mean_c, mean_r, invert_covariance(cov), scales)
    return ArrayFit(
        geometry=geometry,
        cov=cov,
        final_z=subset_mask,
        raw_z=start_mask,
        robust_dist=geometry.compute_squared_distances(centers, ranges),
        cutoff="calibrated",
        cutoff_lvl=PREDICTION_LEVEL,
        cutoff_value=calibration.compute_base_limit(prediction, PREDICTION_LEVEL),
        prediction=prediction,
        missing_counts=missing_counts,
        is_nonnegative=observations.find_nonnegative_variables(subset_mask),
    )


def _estimate_interval_scales(
    observations: Observations, log_modes: Sequence[LogMode]
) -> tuple[Scales, BoolArray]:
    scales, is_discrete = estimate_scales(observations.centers, log_modes)
    if observations.has_ranges and not scales.scale.all():
        # Where the centers are 0, the ranges have a unit.
        range_scales = estimate_scales(observations.ranges, log_modes)[0].scale
        scales = replace(scales, scale=np.where(scales.scale == 0, range_scales, scales.scale))
    if (underflow_mask := (scales.scale > 0) & (scales.scale < _MIN_SCALE)).any():
        raise InputError(
            f"the values of variable {observations.format_variables(underflow_mask)} differ by "
            f"less than {_MIN_SCALE:g}, so their variance underflows; multiply them by a constant"
        )
    return scales, is_discrete


def _select_start(table: _Table) -> BoolArray:
    """Run C-steps from the central half in each order, and return the least determinant's rows."""
    n = table.vectors.shape[1]
    size = max(get_default_subset_size(n), MIN_VALUE_COUNT)
    candidates = []
    for norms in _iter_start_norms(table.vectors):
        subset_mask = _select_smallest(norms, max(n // 2, MIN_VALUE_COUNT))
        estimates = table.fit_subset(subset_mask)
        for _ in range(_MAX_C_STEPS):
            previous_mask = subset_mask
            distances = _compute_distances(table.compute_deviations(estimates), estimates)
            subset_mask = _select_smallest(distances, size)
            if np.array_equal(subset_mask, previous_mask):
                break
            estimates = table.fit_subset(subset_mask)
        candidates.append((subset_mask, estimates.cov))
    if len(candidates) == 1:
        return subset_mask
    log_dets = np.linalg.slogdet([cov for _, cov in candidates])[1]
    return candidates[np.argmax(log_dets <= log_dets.min() + 1e-9)][0]


def _iter_start_norms(vectors: FloatArray) -> Iterator[FloatArray]:
    """Yield the rows' squared norms: as they are, and along two sets of robust principal axes."""
    _, n, p = vectors.shape
    norms = np.einsum("kij,kij->i", vectors, vectors)
    yield norms
    if not 1 < p < n:
        return
    for bounded in (np.tanh(vectors), vectors / np.sqrt(norms.clip(1e-12))[:, None]):
        eigenvalues, axes = np.linalg.eigh((bounded.mT @ bounded).sum(axis=0))
        # The axes of a null space are arbitrary.
        projections = axes[:, eigenvalues > 1e-9 * eigenvalues[-1]].T @ vectors.mT
        middle_values = np.sort(projections)[..., [(n - 1) // 2, n // 2]]
        projections -= middle_values.mean(axis=2, keepdims=True)
        squares = (projections * projections).sum(axis=0)
        variances = np.partition(squares, 3 * n // 5)[:, 3 * n // 5]
        yield (1 / np.maximum(variances, _MIN_PROJECTION_SCALE**2)) @ squares


def _grow_subset(
    table: _Table,
    subset_mask: BoolArray,
    estimates: _Estimates,
    factors: FloatArray,
    isolated_mask: BoolArray,
) -> tuple[BoolArray, _Estimates, PredictionLimit]:
    """Add the rows within the prediction limit, and then those within the raised limit."""
    _, n, p = table.vectors.shape
    negligible_count = n // _NEGLIGIBLE_ROWS
    while True:
        deviations = table.compute_deviations(estimates)
        distances = _compute_distances(deviations, estimates)
        held_out = _cross_validate(table, deviations, distances, subset_mask, factors)
        prediction = PredictionLimit.from_distances(held_out)
        distances /= factors
        limit = calibration.compute_base_limit(prediction, PREDICTION_LEVEL)
        added_mask = ~subset_mask & (distances <= limit)
        if np.count_nonzero(added_mask) <= negligible_count:
            limit = calibration.raise_limit(distances, subset_mask, p, limit, PREDICTION_LEVEL)
            added_mask |= ~(subset_mask | isolated_mask) & (distances <= limit)
            if np.count_nonzero(added_mask) <= negligible_count:
                return subset_mask, estimates, prediction
        subset_mask = subset_mask | added_mask
        estimates = table.fit_subset(subset_mask, estimates)


def _blend_with_start(
    start: _Estimates, grown: _Estimates, min_variances: FloatArray
) -> _Estimates:
    """Return estimates that have mostly the start's center and shape, and the size of `grown`.

    Growth also takes in moderate outliers. They pull the mean and stretch Σ in their direction,
    and would then rank no higher than clean rows.
    """
    variances = start.cov.diagonal()
    ratios = grown.cov.diagonal() / variances
    # The start's variances are too small by a common factor, except those at their lower bound.
    # Another variable's long tail must not make one exceed its grown variance.
    free_ratios = ratios[variances > min_variances]
    factors = np.sqrt(np.minimum(ratios, np.median(free_ratios) if len(free_ratios) else 1))
    cov = _START_WEIGHT * start.cov * factors * factors[:, None] + (1 - _START_WEIGHT) * grown.cov
    means = _START_WEIGHT * start.means + (1 - _START_WEIGHT) * grown.means
    return _Estimates(means, cov, np.linalg.inv(cov))


def _cross_validate(
    table: _Table,
    deviations: FloatArray,
    distances: FloatArray,
    subset_mask: BoolArray,
    factors: FloatArray,
) -> FloatArray:
    """Return the d² of each row of the subset under the fit without it, divided by its factor."""
    rows = np.flatnonzero(subset_mask)
    h, p = len(rows), deviations.shape[2]
    if _MIN_ROWS_PER_VARIABLE * p <= h:
        return calibration.estimate_held_out(distances[rows], h, p) / factors[rows]
    rows = rows[calibration.sort_into_folds(deviations[:, rows], distances[rows])]
    shrinkage = calibration.get_shrinkage(h, p)
    held_out = calibration.cross_validate(deviations[:, rows], shrinkage, table.min_variances)
    assert held_out is not None, "shrinkage makes every fold's covariance invertible"
    return held_out / factors[rows]


def _impute(
    vectors: FloatArray, missing_mask: BoolArray, estimates: _Estimates
) -> tuple[FloatArray, FloatArray]:
    """Return the deviations with conditional means, and the sum of conditional covariances."""
    p = len(estimates.cov)
    deviations = np.where(missing_mask, 0, vectors - estimates.means)
    gradients = deviations @ estimates.precision
    residual_scatter = np.zeros(p * p)
    for rows, variables, covs in iter_missing_blocks(estimates.precision, missing_mask):
        cells = slice(None), rows[:, None], variables
        deviations[cells] = -np.matvec(covs, gradients[cells])
        entries = variables[:, :, None] * p + variables[:, None, :]
        residual_scatter += np.bincount(entries.ravel(), covs.ravel(), p * p)
    return deviations, residual_scatter.reshape(p, p)


def _compute_distances(deviations: FloatArray, estimates: _Estimates) -> FloatArray:
    distances: FloatArray = np.einsum("kij,kij->i", deviations @ estimates.precision, deviations)
    return distances


def _select_smallest(values: FloatArray, count: int) -> BoolArray:
    """Mark the `count` smallest values, and those tied with them."""
    boundary = np.partition(values, count - 1).item(count - 1)
    smallest_mask: BoolArray = values <= boundary * TIE_FACTOR + 1e-12
    return smallest_mask

"""Find the fewest variables whose intervals must change to bring a row within its limit.

With y the offsets and h the spreads of a row (see `pyintout.intervals.geometry`),
d² = yᵀPy + hᵀ(P∘V)h for P = Σ⁻¹. Over a subset of the variables the two terms are minimized
separately, unless that gives a negative range, or a negative value of a variable that had none.
"""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
lazy from scipy.linalg import block_diag
lazy from scipy.optimize import lsq_linear

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, iter_row_blocks
from pyintout.intervals.geometry import Geometry
from pyintout.robust.fit import ArrayFit
from pyintout.shapley.quadratic import CoordinateElimination, QuadraticForm

# All subsets of a size are tried if there are at most this many: up to three variables, and more.
_SMALL_SUBSET_SIZE = 3
_MAX_SMALL_SUBSETS = 25_000
_MAX_LARGE_SUBSETS = 1_000
_CLIPPING_FACTOR = 100
_RELATIVE_ROUNDING = 1e-6


class Counterfactuals(NamedTuple):
    """n × p expected bounds, NaN where a variable does not change, and the n resulting d²."""

    lower: FloatArray
    upper: FloatArray
    distances: FloatArray

    @classmethod
    def allocate(cls, n: int, p: int) -> Self:
        """Return a result in which no variable changes."""
        return cls(np.full((n, p), np.nan), np.full((n, p), np.nan), np.full(n, np.nan))

    def to_frame(self, lower: pd.DataFrame, upper: pd.DataFrame | None) -> pd.DataFrame:
        """Return the table of `find_counterfactuals`; ordinary numbers have no `upper` bounds."""
        cells = rows, variables = np.nonzero(~np.isnan(self.lower))
        values = {"value": lower.to_numpy(), "expected": self.lower}
        if upper is not None:
            values = {"lower": lower.to_numpy(), "upper": upper.to_numpy()}
            values |= {"expected_lower": self.lower, "expected_upper": self.upper}
        table = {
            "variable": lower.columns.to_flat_index()[variables],
            **{name: column[cells] for name, column in values.items()},
            "distance_after": self.distances[rows],
        }
        return pd.DataFrame(table, index=lower.index[rows])


class _Solution(NamedTuple):
    distance: float
    subset: IndexArray
    offsets: FloatArray
    spreads: FloatArray


def compute_counterfactuals(
    fit: ArrayFit, centers: FloatArray, ranges: FloatArray, limits: FloatArray
) -> Counterfactuals:
    """Find the counterfactual of each row, whose d² must be above its limit."""
    geometry, (n, p) = fit.geometry, centers.shape
    scales, result = geometry.scales, Counterfactuals.allocate(n, p)
    is_nonnegative = np.zeros(p, dtype=bool) if fit.is_nonnegative is None else fit.is_nonnegative
    min_values = np.where(is_nonnegative, scales.apply(np.zeros(p)) if scales else 0, -np.inf)
    offsets, spreads = geometry.compute_deviations(centers, ranges)
    patterns, pattern_codes = np.unique(np.isnan(offsets), axis=0, return_inverse=True)
    for code, missing_mask in enumerate(patterns):
        rows = np.flatnonzero(pattern_codes == code)
        _, marginal = next(geometry.iter_marginals(missing_mask[None]), (None, geometry))
        marginal = replace(marginal, precision=marginal.precision.reshape(p, p))
        deviations = offsets[rows], spreads[rows]
        search = _SubsetSearch(marginal, ~missing_mask, deviations, limits[rows], min_values)
        for row, solution in zip(rows, search.solve(), strict=True):
            variables = search.variables[solution.subset]
            offset = solution.offsets[solution.subset] / search.offset_divisors[solution.subset]
            spread = solution.spreads[solution.subset] / search.spread_divisors[solution.subset]
            center = geometry.mean_c[variables] + offset - geometry.latent.means[variables] * spread
            half_range = np.maximum(geometry.mean_r[variables] / 2 + spread, 0)
            result.lower[row, variables] = center - half_range
            result.upper[row, variables] = center + half_range
            result.distances[row] = max(solution.distance, 0)
    for bounds in (result.lower, result.upper):
        # Rounding must not take a bound that is at its minimum below zero.
        bounds[:] = (scales.invert(bounds) if scales else bounds).clip(
            np.where(is_nonnegative, 0, -np.inf)
        )
    return result


class _SubsetSearch:
    """The search for rows with the same observed variables, in the forms' scaled coordinates."""

    def __init__(
        self,
        geometry: Geometry,
        observed_mask: BoolArray,
        deviations: tuple[FloatArray, FloatArray],
        limits: FloatArray,
        min_values: FloatArray,
    ) -> None:
        self.limits = limits
        self.variables = np.flatnonzero(observed_mask)
        block = np.ix_(self.variables, self.variables)
        self.offset_form = QuadraticForm.from_matrix(geometry.precision[block])
        self.spread_form = QuadraticForm.from_matrix(geometry.spread_precision[block])
        offset_scales, spread_scales = self.offset_form.scales, self.spread_form.scales
        self.offset_divisors = np.where(offset_scales > 0, offset_scales, 1)
        self.spread_divisors = np.where(spread_scales > 0, spread_scales, 1)
        self.min_spreads = -geometry.mean_r[self.variables] / 2 * spread_scales
        # A lower bound is at least its minimum where offset − slope × spread ≥ `min_gaps`.
        min_gaps = min_values - geometry.mean_c + geometry.mean_r / 2
        self.min_gaps = min_gaps[self.variables] * self.offset_divisors
        slopes = 1 + geometry.latent.means[self.variables]
        self.slopes = slopes * self.offset_divisors / self.spread_divisors

        offsets, spreads = deviations
        offsets = offsets[:, self.variables] * offset_scales
        spreads = spreads[:, self.variables] * spread_scales
        # A variable that exceeds the limit on its own is in every solution, and its value does
        # not affect the solution. Clipping it keeps the other variables' digits in d².
        positive_limits = np.maximum(limits, 1)[:, None]
        max_offsets = _CLIPPING_FACTOR * np.sqrt(positive_limits * self.offset_form.variances)
        max_spreads = _CLIPPING_FACTOR * np.sqrt(positive_limits * self.spread_form.variances)
        self.offsets = offsets.clip(-max_offsets, max_offsets)
        self.spreads = spreads.clip(-max_spreads, max_spreads)
        marginal_distances = self.offsets**2 / self.offset_form.variances
        marginal_distances += self.spreads**2 / self.spread_form.variances
        self.required_mask = marginal_distances > limits[:, None]

    def solve(self) -> list[_Solution]:
        """Enumerate subsets by size while there are few enough, and then extend greedily."""
        row_count, p = self.offsets.shape
        required_counts = np.count_nonzero(self.required_mask, axis=1)
        start_subsets = [np.flatnonzero(mask) for mask in self.required_mask]
        solutions: list[_Solution | None] = [None] * row_count
        for size in range(1, p + 1):
            max_count = _MAX_SMALL_SUBSETS if size <= _SMALL_SUBSET_SIZE else _MAX_LARGE_SUBSETS
            if math.comb(p, size) > max_count:
                break
            is_unsolved = np.array([solution is None for solution in solutions])
            rows = np.flatnonzero(is_unsolved & (required_counts <= size))
            if not len(rows):
                continue
            subsets = np.array(list(itertools.combinations(range(p), size)))
            offset_inverses = self.offset_form.invert_blocks(subsets)
            spread_inverses = self.spread_form.invert_blocks(subsets)
            for block in iter_row_blocks(len(rows), subsets.size):
                offsets, spreads = self.offsets[rows[block]], self.spreads[rows[block]]
                bounds = self.offset_form.compute_minima(offsets, subsets, offset_inverses)
                bounds += self.spread_form.compute_minima(spreads, subsets, spread_inverses)
                for row, row_bounds in zip(rows[block], bounds.T.copy(), strict=True):
                    start_subsets[row] = subsets[row_bounds.argmin()]
                    solutions[row] = self._select_subset(row, subsets, row_bounds)
        return [
            solution or self._extend_greedily(row, start_subsets[row])
            for row, solution in enumerate(solutions)
        ]

    def _select_subset(self, row: int, subsets: IndexArray, bounds: FloatArray) -> _Solution | None:
        """Return the subset of least d² within the limit; `bounds` ignore the constraints."""
        limit, best = self.limits[row], None
        candidates = np.flatnonzero(bounds <= limit * (1 + _RELATIVE_ROUNDING))
        for candidate in candidates[np.argsort(bounds[candidates], kind="stable")]:
            if best is not None and bounds[candidate] >= best.distance:
                break
            solution = self._minimize(row, subsets[candidate])
            if solution.distance <= limit and (best is None or solution.distance < best.distance):
                best = solution
        return best

    def _extend_greedily(self, row: int, start_subset: IndexArray) -> _Solution:
        """Add the variable that decreases d² most, until the row is within its limit."""
        limit = self.limits[row]
        offset_state = CoordinateElimination(self.offset_form, self.offsets[row])
        spread_state = CoordinateElimination(self.spread_form, self.spreads[row])
        subset_mask = np.zeros(len(self.variables), dtype=bool)
        added_variables = start_subset.tolist()
        while True:
            for variable in added_variables:
                offset_state.eliminate(variable)
                spread_state.eliminate(variable)
            subset_mask[added_variables] = True
            is_full = subset_mask.all()
            bound = offset_state.minimum + spread_state.minimum
            if is_full or bound <= limit * (1 + _RELATIVE_ROUNDING):
                solution = self._minimize(row, np.flatnonzero(subset_mask))
                if is_full or solution.distance <= limit:
                    return solution
            reductions = offset_state.compute_reductions() + spread_state.compute_reductions()
            reductions[subset_mask] = -1
            added_variables = [int(reductions.argmax())]

    def _minimize(self, row: int, subset: IndexArray) -> _Solution:
        offsets = self.offset_form.minimize(self.offsets[row], subset)
        spreads = self.spread_form.minimize(self.spreads[row], subset)
        slopes, size = self.slopes[subset], len(subset)
        point = np.concatenate([offsets[subset] - slopes * spreads[subset], spreads[subset]])
        bounds = np.concatenate([self.min_gaps[subset], self.min_spreads[subset]])
        if (point < bounds).any():
            offset_root = self.offset_form.factorize_block(subset)
            root = block_diag(offset_root, self.spread_form.factorize_block(subset))
            root[:size, size:] = offset_root * slopes
            point = lsq_linear(root, root @ point, (bounds, np.inf), "bvls").x
            spreads[subset] = point[size:]
            offsets[subset] = point[:size] + slopes * point[size:]
        distance = self.offset_form.evaluate(offsets) + self.spread_form.evaluate(spreads)
        return _Solution(float(distance), subset, offsets, spreads)

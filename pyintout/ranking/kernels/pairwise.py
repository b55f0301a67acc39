"""Distances between rows.

Each pair adds its columns in order, as R does. The vector instructions run across pairs.
"""

import math
import sys
from typing import Any

import numpy as np

from pyintout._utils.arrays import FloatArray
from pyintout._utils.jit import compute_power, helper, in_place_kernel, shared_helper, to_index
from pyintout.ranking import codes
from pyintout.ranking.coordinates import Coordinates

# The number of pairs computed together, so that their running sums stay in the L1 cache.
_TILE_SIZE = 512
_MIN_NORMAL = sys.float_info.min


def create_buffer(rows: Coordinates) -> FloatArray | None:
    """Allocate the `buffer` of `fill_distances`, which only rows with missing terms need."""
    if rows.scaling == codes.NONE_MISSING:
        return None
    storage = np.empty(2 * _TILE_SIZE + 8)
    start = -storage.ctypes.data % 64 // 8  # No vector straddles two cache lines.
    return storage[start : start + 2 * _TILE_SIZE].reshape(2, -1)


@in_place_kernel
def fill_distances(
    out: FloatArray, rows: Coordinates, start: int, stop: int, buffer: FloatArray | None
) -> bool:
    """Write the condensed distances from the rows `start` to `stop` - 1 to every later row.

    Return whether every distance is at most `codes.MAX_DISTANCE`, and so is not NaN.
    """
    columns, terms, weights, scaling, degree, power = rows
    column_count, row_count = columns.shape
    invalid_count = 0
    for tile_start in range(start + 1, row_count, _TILE_SIZE):
        tile_stop = min(tile_start + _TILE_SIZE, row_count)
        for i in range(start, min(stop, tile_stop - 1)):
            first = max(tile_start, i + 1)
            offset = i * (2 * row_count - i - 3) // 2 - 1
            distances = out[offset + first : offset + tile_stop]
            # Numba compiles only the branch that the type of `buffer` selects.
            if buffer is None:
                sum_terms(distances, columns[:, i], columns, first, terms[0], degree)
            else:
                totals, used_weights = buffer[0], buffer[1]
                for j in range(len(distances)):
                    totals[j] = used_weights[j] = 0.0
                for k in range(column_count):
                    x, others = columns[k, i], columns[k, first:tile_stop]
                    _add_column(totals, used_weights, x, others, terms[k], weights[k], degree)
                _scale_totals(distances, totals, used_weights, scaling, column_count)
            apply_root(distances, terms[0], degree, power)
            for j in range(len(distances)):
                invalid_count += not distances[j] <= codes.MAX_DISTANCE
    return invalid_count == 0


@shared_helper
def sum_terms(
    out: FloatArray, point: FloatArray, columns: FloatArray, start: int, term: int, degree: float
) -> None:
    """Sum the terms between `point` and the rows of `columns` from `start` on; none is missing."""
    # Unsigned indices avoid Numba's test for a negative one, which prevents vectorization.
    pairs, first, k = range(np.uintp(len(out))), np.uintp(start), 0
    # Four columns per pass keep the running sums in registers.
    while term == codes.SQUARE and k + 4 <= len(point):
        x0, x1, x2, x3 = point[k], point[k + 1], point[k + 2], point[k + 3]
        for j in pairs:
            total = _add_square(out[j] if k else 0.0, x0 - columns[k, first + j])
            total = _add_square(total, x1 - columns[k + 1, first + j])
            total = _add_square(total, x2 - columns[k + 2, first + j])
            out[j] = _add_square(total, x3 - columns[k + 3, first + j])
        k += 4
    while k < len(point):
        x = point[k]
        if term == codes.POWER:
            for j in pairs:
                value = compute_power(abs(x - columns[k, first + j]), degree)
                out[j] = out[j] + value if k else value
        elif term == codes.SQUARE:
            for j in pairs:
                out[j] = _add_square(out[j] if k else 0.0, x - columns[k, first + j])
        else:
            for j in pairs:
                out[j] = _add_absolute(out[j] if k else 0.0, x - columns[k, first + j], term)
        k += 1


@helper
def apply_root(totals: FloatArray, term: int, degree: float, power: float) -> None:
    """Convert sums of terms to distances raised to `power`, in place."""
    if degree:
        _apply_power(totals, 1 / degree)
    elif term == codes.SQUARE:
        # Squaring in the same loop is free, because the square root takes longer.
        for j in range(len(totals)):
            root = math.sqrt(totals[j])
            totals[j] = root * root if power == 2 else root
        if power == 2:
            return
    _apply_power(totals, power)


@helper
def _add_square(total: float, difference: float) -> float:
    return total + difference * difference


@helper
def _add_absolute(total: float, difference: float, term: int) -> float:
    """Add an absolute difference, or for `codes.MAXIMUM` keep the larger value."""
    magnitude = abs(difference)
    if term == codes.MAXIMUM:
        return magnitude if magnitude > total else total
    return total + magnitude


@helper
def _add_column(
    totals: FloatArray,
    used_weights: FloatArray,
    x: float,
    others: FloatArray,
    term: int,
    weight: float,
    degree: float,
) -> None:
    """Add one column's terms and weights. A term that is NaN counts as missing."""
    pairs = range(len(others))
    if term == codes.POWER:
        for j in pairs:
            value = compute_power(abs(x - others[j]), degree)
            _store_total(totals, used_weights, j, totals[j] + value, value, weight)
    elif term == codes.SQUARE:
        for j in pairs:
            value = x - others[j]
            _store_total(totals, used_weights, j, _add_square(totals[j], value), value, weight)
    elif term == codes.ABSOLUTE:
        for j in pairs:
            value = abs(weight * (x - others[j]))
            _store_total(totals, used_weights, j, totals[j] + value, value, weight)
    elif term == codes.MAXIMUM:
        for j in pairs:
            value = x - others[j]
            total = _add_absolute(totals[j], value, codes.MAXIMUM)
            _store_total(totals, used_weights, j, total, value, weight)
    elif term == codes.RELATIVE:
        for j in pairs:
            difference, scale = abs(x - others[j]), abs(x) + abs(others[j])
            value = difference / scale if scale > _MIN_NORMAL else math.nan
            value = 1.0 if difference == math.inf else value
            _store_total(totals, used_weights, j, totals[j] + value, value, weight)
    else:
        match_weight = weight
        if x == 0 and term != codes.MISMATCH:
            # Two zeros do not count. `binary` must still turn 0/0 into 0, which a weight too
            # small to change any other sum does.
            match_weight = _MIN_NORMAL if term == codes.BINARY else 0.0
        for j in pairs:
            value = abs(x - others[j])
            total, pair_weight = (
                (totals[j] + weight, weight) if value > 0 else (totals[j], match_weight)
            )
            _store_total(totals, used_weights, j, total, value, pair_weight)


@helper
def _store_total(
    totals: FloatArray, used_weights: FloatArray, j: int, total: float, value: float, weight: float
) -> None:
    """Store the new `total` of pair `j` and add `weight`, unless the term's `value` is NaN."""
    is_missing = math.isnan(value)
    totals[j] = totals[j] if is_missing else total
    used_weights[j] += 0.0 if is_missing else weight


@helper
def _apply_power(values: FloatArray, exponent: float) -> None:
    """Raise in place, as R does: by `pow`, which need not round as a square root does."""
    if exponent == 2:
        for j in range(len(values)):
            values[j] *= values[j]
    elif exponent != 1:
        for j in range(len(values)):
            values[j] = compute_power(values[j], exponent)


@helper
def _scale_totals(
    out: FloatArray, totals: FloatArray, used_weights: FloatArray, scaling: int, column_count: int
) -> None:
    """Compensate for missing columns. A pair with no column in common gets NaN."""
    pairs = range(len(out))
    if scaling == codes.OVER_FRACTION_USED:
        for j in pairs:
            out[j] = totals[j] / (used_weights[j] / column_count)
    elif scaling == codes.TIMES_INVERSE_FRACTION:
        for j in pairs:
            out[j] = totals[j] * (column_count / used_weights[j])
    elif scaling == codes.UNSCALED:
        for j in pairs:
            out[j] = totals[j] if used_weights[j] > 0 else math.nan
    else:
        for j in pairs:
            out[j] = totals[j] / used_weights[j]


@helper
def get_condensed_index(k: Any, j: Any, row_count: int) -> Any:
    """Locate D(k, j), for k < j. An unsigned index avoids Numba's test for a negative one."""
    return np.uintp((to_index(k) * (2 * row_count - to_index(k) - 3) >> 1) - 1 + j)

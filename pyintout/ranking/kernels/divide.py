"""Divisive clustering (DIANA) with R's ties.

Each selection compares sums of distances, which R recomputes in row order: cubic work. Here the
sums are updated as rows move, with a bound on their rounding error. A sum is recomputed only where
the bounds do not decide the selection, so every selection equals R's.
"""

import math
import sys
from typing import Any

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import WORK_PER_CALL, helper, kernel, prefetch, to_index
from pyintout.ranking.kernels.linkages import Records
from pyintout.ranking.kernels.pairwise import get_condensed_index

ROW = np.dtype(
    [
        ("to_rest", np.float64),  # Summed distance to the rows of the cluster that have not moved,
        ("to_splinter", np.float64),  # and to those that have.
        ("error_bound", np.float64),  # A bound on the error in each sum.
        ("moved", np.bool_),
        ("first_duplicate", np.int32),  # The first row with identical distances.
        ("last_scan", np.int64),  # The last scan that visited a duplicate of this row.
    ],
    align=True,
)
# The position of the algorithm: the cluster being split is order[start:stop].
STATE = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "moved", "scan_count", "split_count")]
)

_EPSILON = sys.float_info.epsilon
_PREFETCH_DISTANCE = 24
_NONE = -1


@kernel
def initialize_rows(distances: FloatArray, rows: Records, first: int) -> int:
    """Sum the distances of rows from `first` on for `WORK_PER_CALL`, and return the next row."""
    n = len(rows)
    i, work = first, 0
    while i < n and work < WORK_PER_CALL:
        total = rows[i]["to_rest"]
        for j in range(i + 1, n):
            distance = distances[get_condensed_index(i, j, n)]
            total += distance
            rows[j]["to_rest"] += distance
        rows[i]["to_rest"], rows[i]["error_bound"] = total, n * _EPSILON * total
        rows[i]["first_duplicate"] = i
        for j in range(i):
            # With missing values, rows at distance 0 need not be duplicates.
            if (
                rows[j]["to_rest"] == total
                and rows[j]["first_duplicate"] == j
                and _are_duplicates(distances, n, j, i)
            ):
                rows[i]["first_duplicate"] = j
                break
        i, work = i + 1, work + n
    return i


@kernel
def run_split_steps(
    distances: FloatArray,
    rows: Records,
    order: IndexArray,
    gaps: FloatArray,
    cuts: IndexArray,
    states: Records,
) -> int:
    """Split clusters for `WORK_PER_CALL`, leftmost first; return the number of finished rows.

    ``gaps[i]``, NaN at first, becomes the largest distance across the split that separates
    ``order[i]`` from the next row. ``cuts[s]`` becomes where the two parts of split s start.
    """
    n, state = len(rows), states[0]
    work = 0
    while state["start"] < n - 1 and work < WORK_PER_CALL:
        start, moved = state["start"], state["moved"]
        if moved == 0:
            state["stop"] = start + 1
            while state["stop"] < n and math.isnan(gaps[state["stop"] - 1]):
                state["stop"] += 1
        members = order[start : state["stop"]]
        if len(members) == 1:
            state["start"] += 1
            continue
        selected = _NONE
        if moved < len(members) - 1:
            state["scan_count"] += 1
            selected, sum_count = _select_row(distances, rows, members, moved, state["scan_count"])
            work += (sum_count + 2) * len(members)
        if selected != _NONE:
            _move_to_splinter(distances, rows, members, selected)
            state["moved"] += 1
            continue
        cut = _partition_members(rows, members)
        gaps[start + cut - 1] = _compute_max_distance(distances, n, members[:cut], members[cut:])
        cuts[state["split_count"], 0], cuts[state["split_count"], 1] = start, start + cut
        state["split_count"] += 1
        state["moved"] = 0
    return n if state["start"] == n - 1 else state["start"]


@kernel
def compute_diameters(gaps: FloatArray, cuts: IndexArray) -> FloatArray:
    """Convert the largest distance across each split to the diameter of the split cluster."""
    height, diameter_by_start = np.empty(len(gaps)), np.zeros(len(gaps) + 1)
    for split in range(len(cuts) - 1, -1, -1):
        start, cut = cuts[split, 0], cuts[split, 1]
        height[cut - 1] = diameter_by_start[start] = max(
            gaps[cut - 1], diameter_by_start[start], diameter_by_start[cut]
        )
    return height


@kernel
def build_merge_table(order: IndexArray, ascending: IndexArray) -> IndexArray:
    """Join the groups on either side of each gap in `order`, in the order `ascending`."""
    n = len(order)
    merge = np.empty((n - 1, 2), np.intp)
    # A group is a run of leaves; each of its ends stores its node and points to the other.
    node, other_end = np.empty(n, np.intp), np.empty(n, np.intp)
    for index in range(n):
        node[index], other_end[index] = -order[index] - 1, index
    for step in range(n - 1):
        gap = ascending[step]
        merge[step, 0], merge[step, 1] = node[gap], node[gap + 1]
        first, last = other_end[gap], other_end[gap + 1]
        node[first] = node[last] = step + 1
        other_end[first], other_end[last] = last, first
    return merge


@helper
def _select_row(
    distances: FloatArray, rows: Records, members: IndexArray, moved: int, scan: int
) -> tuple[int, int]:
    """Return the row to move next, if any, and the number of sums recomputed to find it."""
    # The splinter starts with the largest sum; later rows need a positive gain in mean distance.
    n_rest, n_splinter = (len(members) - moved - 1, moved) if moved else (1, 1)
    min_gain = 0.0 if moved else -1.0
    per_rest, per_splinter = 1 / n_rest, 1 / n_splinter

    # The best gain is at least `best_lower`; only the rows that could reach it are candidates.
    best_lower, best_row, best_upper, other_upper = min_gain, _NONE, -math.inf, -math.inf
    for i in members:
        if _is_first_duplicate(rows, i, scan):
            low, high = _compute_gain_bounds(rows[i], per_rest, per_splinter)
            if low > best_lower:
                best_lower, best_row, best_upper, high = low, i, high, best_upper
            other_upper = high if high > other_upper else other_upper
    if other_upper < best_lower:
        return best_row, 0

    best, selected, sum_count = min_gain, _NONE, 0
    for i in members:
        row = rows[i]
        high = _compute_gain_bounds(row, per_rest, per_splinter)[1]
        if _is_first_duplicate(rows, i, -scan) and high >= best_lower and high > best:
            _recompute_sums(distances, rows, members, i)
            sum_count += 1
            gain = row["to_rest"] / n_rest - row["to_splinter"] / n_splinter
            if gain > best:
                best, selected = gain, i
    return selected, sum_count


@helper
def _is_first_duplicate(rows: Records, i: int, scan: int) -> bool:
    """Whether row i can move, and is the first of its duplicates in this scan."""
    original = rows[rows[i]["first_duplicate"]]
    if rows[i]["moved"] or original["last_scan"] == scan:
        return False
    original["last_scan"] = scan
    return True


@helper
def _compute_gain_bounds(row: Any, per_rest: float, per_splinter: float) -> tuple[float, float]:
    """Bound the gain that R computes, whose sums have at most the same rounding error."""
    gain = row["to_rest"] * per_rest - row["to_splinter"] * per_splinter
    tolerance = 4 * row["error_bound"] * (per_rest + per_splinter)
    return gain - tolerance, gain + tolerance


@helper
def _recompute_sums(distances: FloatArray, rows: Records, members: IndexArray, i: int) -> None:
    to_rest = to_splinter = 0.0
    for j in members:
        if rows[j]["moved"]:
            to_splinter += _get_distance(distances, len(rows), i, j)
        else:
            to_rest += _get_distance(distances, len(rows), i, j)
    row = rows[i]
    row["to_rest"], row["to_splinter"] = to_rest, to_splinter
    row["error_bound"] = len(members) * _EPSILON * (to_rest + to_splinter)


@helper
def _move_to_splinter(
    distances: FloatArray, rows: Records, members: IndexArray, selected: int
) -> None:
    n = len(rows)
    rows[selected]["moved"] = True
    # Duplicates are interchangeable, so tied data reads few entries of the matrix.
    source = to_index(rows[selected]["first_duplicate"])
    for index in range(len(members)):
        if (
            index + _PREFETCH_DISTANCE < len(members)
            and members[index + _PREFETCH_DISTANCE] < source
        ):
            prefetch(distances, get_condensed_index(members[index + _PREFETCH_DISTANCE], source, n))
        row = rows[members[index]]
        distance = _get_distance(distances, n, to_index(row["first_duplicate"]), source)
        row["to_rest"] -= distance
        row["to_splinter"] += distance
        row["error_bound"] += _EPSILON * (abs(row["to_rest"]) + row["to_splinter"])


@helper
def _partition_members(rows: Records, members: IndexArray) -> int:
    """Put the part with the lowest row first, each in row order, and return its size."""
    is_splinter_left = rows[members[0]]["moved"]
    right = np.empty(len(members), np.intp)
    n_left = n_right = 0
    for i in members:
        row = rows[i]
        if row["moved"] == is_splinter_left:
            members[n_left] = i
            n_left += 1
        else:
            right[n_right] = i
            n_right += 1
        if row["moved"]:
            row["to_rest"] = row["to_splinter"]
        row["to_splinter"], row["moved"] = 0.0, False
    for index in range(n_right):
        members[n_left + index] = right[index]
    return n_left


@helper
def _compute_max_distance(
    distances: FloatArray, n: int, left: IndexArray, right: IndexArray
) -> float:
    """Return the largest distance between two ordered sets of rows, reading matrix rows."""
    largest = 0.0
    for earlier, later in ((left, right), (right, left)):
        skipped = 0
        for i in earlier:
            while skipped < len(later) and later[skipped] < i:
                skipped += 1
            for j in later[skipped:]:
                distance = distances[get_condensed_index(i, j, n)]
                largest = distance if distance > largest else largest
    return largest


@helper
def _are_duplicates(distances: FloatArray, n: int, i: int, j: int) -> bool:
    if _get_distance(distances, n, i, j) != 0:
        return False
    k = 0
    while k < n and _get_distance(distances, n, i, k) == _get_distance(distances, n, j, k):
        k += 1
    return k == n


@helper
def _get_distance(distances: FloatArray, n: int, i: int, j: int) -> float:
    first, second = (i, j) if i < j else (j, i)
    return 0.0 if i == j else distances[get_condensed_index(first, second, n)]

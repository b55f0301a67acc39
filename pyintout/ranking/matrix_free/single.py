"""Single linkage without the matrix; `kernels.single_linkage` describes the method."""

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.threads import WorkerPool
from pyintout.ranking.codes import SINGLE
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.kernels import single_linkage
from pyintout.ranking.kernels.linkages import record_merges
from pyintout.ranking.matrix_free.duplicates import merge_duplicate_rows
from pyintout.ranking.tree import MergeSteps

_SPANNING_TREE_PROGRESS = 0.95


def run_single_linkage(rows: Coordinates, pool: WorkerPool) -> MergeSteps:
    """Cluster complete rows under a norm."""
    row_count, term = rows.n_rows, int(rows.terms[0])
    duplicates = merge_duplicate_rows(rows.columns)
    next_node = row_count + len(duplicates.children)
    first_rows = np.arange(2 * row_count - 1)
    first_rows[row_count:next_node] = duplicates.first_rows
    children = np.empty((row_count - 1, 2), np.intp)
    children[: len(duplicates.children)] = duplicates.children

    leaves = duplicates.roots
    columns = rows.columns.take(first_rows[leaves], axis=1)
    totals = _sort_by_spanning_tree(columns, leaves, term, rows.degree, pool)
    heights = _compute_distances(totals, term, rows.degree)
    boundaries, offsets, splits = _find_components(heights, first_rows[leaves])
    max_totals = _find_max_totals(totals[splits], term, rows.degree)
    parents = np.full(len(first_rows), single_linkage.NO_PARENT, np.intp)
    state = single_linkage.SingleLinkageState(
        columns,
        term,
        rows.degree,
        leaves,
        leaves.copy(),
        first_rows,
        parents,
        children,
        pool.is_cancelled,
    )

    def merge_components() -> None:
        index, node = single_linkage.merge_pairs(state, boundaries, offsets, 0, next_node)
        while index < len(splits) and not pool.is_cancelled[0]:
            members = boundaries[offsets[index] : offsets[index + 1]]
            node = single_linkage.merge_component(state, members, max_totals[index], node)
            index, node = single_linkage.merge_pairs(state, boundaries, offsets, index + 1, node)

    pool.run(merge_components)
    steps = MergeSteps(np.empty_like(children), np.empty(row_count - 1))
    distances = np.concatenate([np.zeros(len(duplicates.children)), np.sort(heights[1:])])
    record_merges(steps.merge, steps.height, children, distances, SINGLE)
    return steps


def _sort_by_spanning_tree(
    columns: FloatArray, leaves: IndexArray, term: int, degree: float, pool: WorkerPool
) -> FloatArray:
    """Permute `columns` and `leaves` to Prim's order; return each row's sum of terms when added."""
    totals, last = np.full(len(leaves), np.inf), 0
    keys = totals.view(np.int64)
    while last < len(leaves) - 1:
        last = single_linkage.extend_spanning_tree(columns, leaves, keys, last, term, degree)
        pool.progress = _SPANNING_TREE_PROGRESS * (1 - (1 - last / len(leaves)) ** 2)
        pool.report_progress()
    return totals


def _compute_distances(totals: FloatArray, term: int, degree: float) -> FloatArray:
    distances = totals.copy()
    single_linkage.convert_to_distances(distances, term, degree)
    return distances


def _find_max_totals(totals: FloatArray, term: int, degree: float) -> FloatArray:
    """Return the largest sums of terms that round to the same distances as `totals`."""
    distances = _compute_distances(totals, term, degree)
    while True:
        next_totals = np.nextafter(totals, np.inf)
        is_equal = _compute_distances(next_totals, term, degree) == distances
        if not is_equal.any():
            return totals
        totals = np.where(is_equal, next_totals, totals)


def _find_components(
    heights: FloatArray, first_rows: IndexArray
) -> tuple[IndexArray, IndexArray, IndexArray]:
    """Return the components in merge order: `boundaries`, `offsets`, and one split of each.

    Split i is the boundary before index i in Prim's order; it closes at ``heights[i]``.
    """
    splits = 1 + np.argsort(heights[1:], kind="stable")
    ranges = np.empty((len(splits), 3), np.intp)
    single_linkage.join_ranges(ranges, splits, np.arange(len(heights)), first_rows)
    # The splits of a component are consecutive, and share their height and their range's start.
    is_last = (np.diff(heights[splits], append=np.inf) > 0) | (
        np.diff(ranges[:, 0], append=-1) != 0
    )
    last_indices = np.flatnonzero(is_last)
    split_counts = np.diff(last_indices, prepend=-1)
    starts, stops, slots = ranges[last_indices].T
    order = np.lexsort([slots, heights[splits[last_indices]]])
    ranks = np.argsort(order)
    boundaries = np.concatenate([starts, splits, stops])
    boundary_ranks = np.concatenate([ranks, np.repeat(ranks, split_counts), ranks])
    offsets = np.concatenate([[0], (split_counts[order] + 2).cumsum()])
    return boundaries[boundary_ranks.argsort(kind="stable")], offsets, splits[last_indices[order]]

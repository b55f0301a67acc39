"""Single linkage with R's ties, from a minimum spanning tree of the distinct rows.

In the order in which Prim's algorithm visits the rows, every cluster is a contiguous range. A
*component* is a set of clusters that become one at the same height. R merges the components of one
height in slot order. The first slot of a component absorbs the neighbor that it stored earlier, and
then repeatedly the first slot at that height from it.

Rows are compared by their sums of terms, since the root does not change their order.
"""

from typing import NamedTuple

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout._utils.jit import WORK_PER_CALL, helper, in_place_kernel, kernel
from pyintout._utils.threads import WorkerPool
from pyintout.ranking.codes import SINGLE
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.kernels.linkages import pop_heap, push_heap, record_merges
from pyintout.ranking.kernels.pairwise import apply_root, sum_terms
from pyintout.ranking.matrix_free.forest import merge_duplicate_rows
from pyintout.ranking.tree import MergeSteps

NO_PARENT = np.iinfo(np.int32).max
_TILE_SIZE = 512
_SPANNING_TREE_PROGRESS = 0.95


class SingleLinkageState(NamedTuple):
    """The distinct rows in Prim's order, and the nodes, which are numbered as in `linkages`."""

    columns: FloatArray
    term: int
    degree: float
    leaves: IndexArray  # The node of each distinct row.
    roots: IndexArray  # The node of the cluster whose range starts at each index.
    first_rows: IndexArray  # For each node.
    parents: IndexArray
    children: IndexArray  # For each step.
    is_cancelled: BoolArray


@kernel
def extend_spanning_tree(
    columns: FloatArray, order: IndexArray, keys: IndexArray, last: int, term: int, degree: float
) -> int:
    """Continue Prim's algorithm for some time after index `last`, and return the new `last`.

    Each visited row is swapped to the next index of `columns`, `order` and `keys`. `keys` has the
    bits of each row's least sum of terms: they sort as the floats do, and their minimum vectorizes.
    """
    totals, row_count, work = np.empty(_TILE_SIZE), len(order), 0
    total_bits = totals.view(np.int64)
    while last < row_count - 1 and work < 4 * WORK_PER_CALL:
        nearest, minimum = last + 1, keys[last + 1]
        for start in range(last + 1, row_count, _TILE_SIZE):
            tile = keys[start : start + _TILE_SIZE]
            sum_terms(totals[: len(tile)], columns[:, last], columns, start, term, degree)
            tile_minimum = minimum
            for j in range(len(tile)):
                key = tile[j] = total_bits[j] if total_bits[j] < tile[j] else tile[j]
                tile_minimum = key if key < tile_minimum else tile_minimum
            if tile_minimum < minimum:
                nearest, minimum = start, tile_minimum
        while keys[nearest] != minimum:
            nearest += 1
        last += 1
        work += (row_count - last) * len(columns)
        keys[last], keys[nearest] = keys[nearest], keys[last]
        order[last], order[nearest] = order[nearest], order[last]
        for k in range(len(columns)):
            columns[k, last], columns[k, nearest] = columns[k, nearest], columns[k, last]
    return last


@in_place_kernel
def convert_to_distances(totals: FloatArray, term: int, degree: float) -> None:
    """Convert sums of terms to distances, in place."""
    apply_root(totals, term, degree, 1.0)


@in_place_kernel
def join_ranges(
    out: IndexArray, splits: IndexArray, other_ends: IndexArray, first_rows: IndexArray
) -> None:
    """Join the ranges that meet at each of `splits`; store their start, stop and first row."""
    for i in range(len(splits)):
        start, end = other_ends[splits[i] - 1], other_ends[splits[i]]
        other_ends[start], other_ends[end] = end, start
        if first_rows[splits[i]] < first_rows[start]:
            first_rows[start] = first_rows[splits[i]]
        out[i, 0], out[i, 1], out[i, 2] = start, end + 1, first_rows[start]


@in_place_kernel
def merge_pairs(
    state: SingleLinkageState, boundaries: IndexArray, offsets: IndexArray, index: int, node: int
) -> tuple[int, int]:
    """Merge the components from `index` on that have two clusters; return the next index and node.

    ``boundaries[offsets[i] : offsets[i + 1]]`` delimits the ranges of the clusters in component i.
    """
    while index < len(offsets) - 1 and offsets[index + 1] - offsets[index] == 3:
        start, split = boundaries[offsets[index]], boundaries[offsets[index] + 1]
        _create_node(state, node, state.roots[start], state.roots[split])
        state.roots[start] = node
        index, node = index + 1, node + 1
    return index, node


@kernel
def merge_component(
    state: SingleLinkageState, boundaries: IndexArray, max_total: float, node: int
) -> int:
    """Merge clusters that are adjacent where two rows are within `max_total`; return the next node.

    Member i of the component is the range from ``boundaries[i]`` to ``boundaries[i + 1]``.
    """
    roots, first_rows, member_count = state.roots, state.first_rows, len(boundaries) - 1
    member = 0
    for i in range(member_count):
        if first_rows[roots[boundaries[i]]] < first_rows[roots[boundaries[member]]]:
            member = i
    root, row_count = roots[boundaries[member]], boundaries[-1] - boundaries[0]

    # The pool has the rows of the members that are not yet adjacent to `root`.
    pool, totals = np.empty((len(state.columns), row_count)), np.empty(row_count)
    pool_members, pool_nodes = np.empty(row_count, np.intp), np.empty(row_count, np.intp)
    heap, is_reached = np.empty(member_count, np.intp), np.empty(member_count, np.bool_)
    adjacent, pool_size, heap_size = np.empty(row_count, np.intp), 0, 0
    for i in range(member_count):
        is_reached[i] = False
        for row in range(boundaries[i], boundaries[i] if i == member else boundaries[i + 1]):
            for k in range(len(pool)):
                pool[k, pool_size] = state.columns[k, row]
            pool_members[pool_size], pool_nodes[pool_size] = i, state.leaves[row]
            pool_size += 1

    for step in range(member_count - 1):
        start, stop = boundaries[member], boundaries[member + 1]
        count = _find_adjacent(state, adjacent, totals, start, stop, pool, pool_size, max_total)
        if state.is_cancelled[0]:
            break
        reached_row_count = 0
        for j in adjacent[:count]:
            i = pool_members[j]
            if not is_reached[i]:
                is_reached[i] = True
                reached_row_count += boundaries[i + 1] - boundaries[i]
                heap_size = push_heap(heap, heap_size, -first_rows[roots[boundaries[i]]], i)
        if step == 0 and heap_size > 1:
            member = pool_members[_replay_neighbor(state, root, pool_nodes, adjacent[:count])]
        else:
            _, member, heap_size = pop_heap(heap, heap_size)
            if state.parents[roots[boundaries[member]]] != NO_PARENT:  # Merged in step 0.
                _, member, heap_size = pop_heap(heap, heap_size)
        _create_node(state, node, root, roots[boundaries[member]])
        root, node = node, node + 1

        # If the reached members have no rows but the adjacent ones, only those are checked.
        is_complete = reached_row_count == count
        for i in range((count if is_complete else pool_size) - 1, -1, -1):
            j = adjacent[i] if is_complete else i
            if is_reached[pool_members[j]]:
                pool_size -= 1
                pool_members[j] = pool_members[pool_size]
                for k in range(len(pool)):
                    pool[k, j] = pool[k, pool_size]
    roots[boundaries[0]] = root
    return node


@helper
def _find_adjacent(
    state: SingleLinkageState,
    out: IndexArray,
    totals: FloatArray,
    start: int,
    stop: int,
    pool: FloatArray,
    pool_size: int,
    max_total: float,
) -> int:
    """List the rows of `pool` within `max_total` of a row from `start` to `stop`; count them."""
    columns, is_pool_longer, count = state.columns, stop - start <= pool_size, 0
    # `out` first counts the matches of each pool row. The vectors run along the longer side.
    for j in range(pool_size):
        out[j] = 0
    for i in range(stop - start if is_pool_longer else pool_size):
        if state.is_cancelled[0]:
            break
        if is_pool_longer:
            sum_terms(totals[:pool_size], columns[:, start + i], pool, 0, state.term, state.degree)
            for j in range(pool_size):
                out[j] += totals[j] <= max_total
        else:
            sum_terms(totals[: stop - start], pool[:, i], columns, start, state.term, state.degree)
            match_count = 0
            for j in range(stop - start):
                match_count += totals[j] <= max_total
            out[i] = match_count
    for j in range(pool_size):
        if out[j]:
            out[count] = j
            count += 1
    return count


@helper
def _replay_neighbor(
    state: SingleLinkageState, node: int, leaves: IndexArray, adjacent: IndexArray
) -> int:
    """Return the entry of `adjacent` whose cluster R has stored as the neighbor of `node`.

    R takes the first slot when `node` is created, and again whenever that neighbor merges.
    `leaves` is overwritten with ancestors.
    """
    search_time, nearest = node, adjacent[0]
    while search_time != NO_PARENT:
        for j in adjacent:
            while state.parents[leaves[j]] <= search_time:
                leaves[j] = state.parents[leaves[j]]
        for j in adjacent:
            if state.first_rows[leaves[j]] < state.first_rows[leaves[nearest]]:
                nearest = j
        search_time = state.parents[leaves[nearest]]
    return int(nearest)


@helper
def _create_node(state: SingleLinkageState, node: int, left: int, right: int) -> None:
    step, first_rows = node - len(state.children) - 1, state.first_rows
    state.children[step, 0], state.children[step, 1] = left, right
    state.parents[left] = state.parents[right] = node
    first_rows[node] = first_rows[left if first_rows[left] < first_rows[right] else right]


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
    parents = np.full(len(first_rows), NO_PARENT, np.intp)
    state = SingleLinkageState(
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
        index, node = merge_pairs(state, boundaries, offsets, 0, next_node)
        while index < len(splits) and not pool.is_cancelled[0]:
            members = boundaries[offsets[index] : offsets[index + 1]]
            node = merge_component(state, members, max_totals[index], node)
            index, node = merge_pairs(state, boundaries, offsets, index + 1, node)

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
        last = extend_spanning_tree(columns, leaves, keys, last, term, degree)
        pool.progress = _SPANNING_TREE_PROGRESS * (1 - (1 - last / len(leaves)) ** 2)
        pool.report_progress()
    return totals


def _compute_distances(totals: FloatArray, term: int, degree: float) -> FloatArray:
    distances = totals.copy()
    convert_to_distances(distances, term, degree)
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
    join_ranges(ranges, splits, np.arange(len(heights)), first_rows)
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

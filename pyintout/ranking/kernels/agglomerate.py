"""Agglomerative clustering, in place on a condensed distance matrix."""

import math
from typing import NamedTuple

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import WORK_PER_CALL, helper, in_place_kernel, kernel, prefetch, to_index
from pyintout._utils.progress import ProgressCallback
from pyintout.ranking import codes
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.kernels.linkages import (
    SLOT,
    STALE,
    Records,
    SlotIndices,
    build_tournament,
    compute_merged_distance,
    count_slots_before,
    find_nearest_neighbor,
    record_merge,
    set_nearest_neighbor,
    update_nearest_neighbor,
    update_tournament,
)
from pyintout.ranking.kernels.pairwise import fill_distances, get_condensed_index
from pyintout.ranking.kernels.tree_traversal import score_rows

# A matrix column has one value per cache line, so it is prefetched this many rows ahead.
_PREFETCH_DISTANCE = 24


class AgglomerationState(NamedTuple):
    """A clustering in progress. With fewer slots than rows, it covers the last steps only."""

    linkage: int
    slots: Records
    active: SlotIndices  # The slots in use, in ascending order.
    winners: SlotIndices
    merge: IndexArray
    height: FloatArray


@helper
def create_state(slot_count: int, row_count: int, linkage: int) -> AgglomerationState:
    """Allocate the state for merging `slot_count` clusters that contain `row_count` rows."""
    return AgglomerationState(
        linkage,
        np.empty(slot_count, SLOT),
        np.empty(slot_count, np.uint32),
        np.empty(2 * slot_count, np.uint32),
        np.empty((row_count - 1, 2), np.intp),
        np.empty(row_count - 1),
    )


@in_place_kernel
def initialize_slots(
    distances: FloatArray, slots: Records, start: int, stop: int, square_distances: bool
) -> None:
    """Make a cluster of each row from `start` to `stop` - 1, and find its nearest neighbor."""
    offset = start * (2 * len(slots) - start - 1) // 2
    for k in range(start, stop):
        row = distances[offset : offset + len(slots) - k - 1]
        offset += len(row)
        if square_distances:
            for j in range(len(row)):
                row[j] *= row[j]
        minimum, second, nearest = math.inf, math.inf, 0
        for j in range(len(row)):
            if row[j] < second:
                second = row[j]
                if second < minimum:
                    minimum, second, nearest = second, minimum, j
        set_nearest_neighbor(slots[k], k + 1 + nearest, minimum, second)
        slots[k]["size"], slots[k]["node"] = 1, k


@in_place_kernel
def run_merge_steps(distances: FloatArray, state: AgglomerationState, step: int) -> int:
    """Run merges from `step` on for `WORK_PER_CALL`, and return the next step."""
    slots, winners, row_count = state.slots, state.winners, len(state.merge) + 1
    if row_count - step == len(slots):
        build_tournament(slots, winners)
        for k in range(len(slots)):
            state.active[k] = k
    work = 0
    while step < row_count - 1 and work < WORK_PER_CALL:
        active, a = state.active[: row_count - step], to_index(winners[1])
        work += len(active)
        slot = slots[a]
        if slot["neighbor"] == STALE:
            find_nearest_neighbor(distances, slots, active, a)
        else:
            b = to_index(slot["neighbor"])
            node_b, distance = slots[b]["node"], slot["bound"]
            record_merge(
                state.merge, state.height, step, slot["node"], node_b, distance, state.linkage
            )
            search_count = _merge_slots(distances, slots, winners, active, a, b, state.linkage)
            work += search_count * len(active)
            slot["node"] = row_count + step
            step += 1
        update_tournament(slots, winners, a)
    return step


def merge_remaining_slots(
    distances: FloatArray, state: AgglomerationState, advance: ProgressCallback
) -> None:
    """Merge the initialized slots into one cluster; `advance` receives the number of steps."""
    step_count = len(state.merge)
    step = step_count + 1 - len(state.slots)
    while step < step_count:
        previous_step, step = step, run_merge_steps(distances, state, step)
        advance(step - previous_step)


@kernel
def score_small_groups(
    rows: Coordinates,
    buffer: FloatArray | None,
    group_sizes: IndexArray,
    linkage: int,
    method: int,
    sz_perc: float,
    share_ties: bool,
) -> FloatArray:
    """Return the results of `score_rows` for consecutive groups, of which the first is largest.

    A call from Python costs more than a small group. A group with an invalid distance gets NaN.
    """
    distances = np.empty(group_sizes[0] * (group_sizes[0] - 1) // 2)
    results, stop = np.full((rows.columns.shape[1], 3), math.nan), 0
    for size in group_sizes:
        start, stop, step = stop, stop + size, 0
        group = Coordinates(rows.columns[:, start:stop].copy(), *rows[1:])
        if not fill_distances(distances, group, 0, size, buffer):
            continue
        state = create_state(size, size, linkage)
        initialize_slots(distances, state.slots, 0, size, linkage == codes.WARD_D2)
        while step < size - 1:
            step = run_merge_steps(distances, state, step)
        group_results = score_rows(state.merge, state.height, method, sz_perc, share_ties)
        # Numba compiles this loop much faster than a slice assignment.
        for row in range(size):
            for column in range(3):
                results[start + row, column] = group_results[row, column]
    return results


@helper
def _merge_slots(
    distances: FloatArray,
    slots: Records,
    winners: SlotIndices,
    active: SlotIndices,
    a: int,
    b: int,
    linkage: int,
) -> int:
    """Merge slot `b` into slot `a`, and return the number of neighbor searches that it needed."""
    n, w = len(slots), slots[a]["bound"]
    size_a, size_b = float(slots[a]["size"]), float(slots[b]["size"])
    index_a, index_b = count_slots_before(active, a), count_slots_before(active, b)

    before, search_count = active[:index_a], 0
    for i in range(len(before)):
        if i + _PREFETCH_DISTANCE < len(before):
            prefetch(distances, get_condensed_index(before[i + _PREFETCH_DISTANCE], a, n))
            prefetch(distances, get_condensed_index(before[i + _PREFETCH_DISTANCE], b, n))
        k = before[i]
        slot, index = slots[k], get_condensed_index(k, a, n)
        u, v, bound = distances[index], distances[get_condensed_index(k, b, n)], slot["bound"]
        merged = compute_merged_distance(linkage, u, v, w, size_a, size_b, float(slot["size"]))
        # Only such an update can create a tie with the neighbor that a stale slot has in R.
        if merged <= u and merged <= v and bound <= merged < u and slot["neighbor"] == STALE:
            find_nearest_neighbor(distances, slots, active, to_index(k))
            search_count += 1
        elif merged > slot["second_bound"] and slot["neighbor"] != a and slot["neighbor"] != b:
            distances[index] = merged
            continue
        distances[index] = merged
        update_nearest_neighbor(slot, merged, a, b)
        if slot["bound"] != bound:
            update_tournament(slots, winners, to_index(k))

    minimum, nearest = math.inf, STALE
    between = active[index_a + 1 : index_b]
    for i in range(len(between)):
        if i + _PREFETCH_DISTANCE < len(between):
            prefetch(distances, get_condensed_index(between[i + _PREFETCH_DISTANCE], b, n))
        k = between[i]
        slot, index = slots[k], get_condensed_index(a, k, n)
        u, v = distances[index], distances[get_condensed_index(k, b, n)]
        merged = compute_merged_distance(linkage, u, v, w, size_a, size_b, float(slot["size"]))
        distances[index] = merged
        if merged < minimum:
            minimum, nearest = merged, to_index(k)
        if slot["neighbor"] == b:
            slot["neighbor"] = STALE

    after = active[index_b:]
    for i in range(len(after) - 1):
        k = after[i] = after[i + 1]
        slot, index = slots[k], get_condensed_index(a, k, n)
        u, v = distances[index], distances[get_condensed_index(b, k, n)]
        merged = compute_merged_distance(linkage, u, v, w, size_a, size_b, float(slot["size"]))
        distances[index] = merged
        if merged < minimum:
            minimum, nearest = merged, to_index(k)

    slots[b]["bound"] = math.inf
    update_tournament(slots, winners, b)
    slots[a]["size"] += slots[b]["size"]
    set_nearest_neighbor(slots[a], nearest, minimum, minimum)
    return search_count

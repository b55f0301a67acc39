"""R's rules for a merge: the linkage formulas, the merge table, and which pair merges next.

In a tree of n rows, node i is row i, and node n + s is the cluster that step s creates.

A cluster occupies the slot of its lowest row, and stores its nearest *later* slot. Each step merges
the first slot whose stored distance is minimal, a, with its neighbor, b, into a.

R then searches again for every slot whose neighbor was a or b, and takes the first of the nearest.
Here such a slot is only marked stale: its old distance remains as a lower bound, and the search is
deferred until that bound is the minimum. A deferred search finds the same neighbor unless an
earlier slot has come to tie with it, so a stale slot also searches before any update that could
create such a tie.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import helper, in_place_kernel, to_index
from pyintout.ranking import codes
from pyintout.ranking.kernels.pairwise import get_condensed_index

SLOT = np.dtype(
    [
        ("bound", np.float64),  # No later slot is nearer; the neighbor is at exactly this distance.
        ("second_bound", np.float64),  # No later slot except the neighbor is nearer.
        ("neighbor", np.int32),
        ("search_start", np.int32),  # No slot before this one is as near as `bound`.
        ("size", np.int32),
        ("node", np.int32),
    ]
)
type Records = NDArray[Any]
type SlotIndices = NDArray[np.uint32]

STALE = -1


@helper
def compute_merged_distance(
    linkage: int, u: float, v: float, w: float, size_a: float, size_b: float, size_k: float
) -> float:
    """Return Lance and Williams' D(a + b, k), rounded as in R.

    `u` is D(a, k), `v` is D(b, k) and `w` is D(a, b).
    """
    if linkage <= codes.WARD_D2:
        total_size = size_a + size_b + size_k
        return ((size_a + size_k) * u + (size_b + size_k) * v - size_k * w) / total_size
    if linkage == codes.SINGLE:
        return u if u < v else v
    if linkage == codes.COMPLETE:
        return u if u > v else v
    if linkage == codes.MCQUITTY:
        return (u + v) / 2
    if linkage == codes.MEDIAN:
        return ((u + v) - w / 2) / 2
    weighted_sum = size_a * u + size_b * v
    if linkage == codes.CENTROID:
        weighted_sum -= size_a * size_b * w / (size_a + size_b)
    return weighted_sum / (size_a + size_b)


@helper
def record_merge(
    merge: IndexArray,
    height: FloatArray,
    step: int,
    node_a: int,
    node_b: int,
    distance: float,
    linkage: int,
) -> None:
    """Write one step in R's numbering: rows before clusters, and otherwise the lower node first."""
    row_count = len(merge) + 1
    first, second = (node_a, node_b) if node_a < node_b else (node_b, node_a)
    merge[step, 0] = -first - 1 if first < row_count else first - row_count + 1
    merge[step, 1] = -second - 1 if second < row_count else second - row_count + 1
    height[step] = math.sqrt(distance) if linkage == codes.WARD_D2 else distance


@in_place_kernel
def record_merges(
    merge: IndexArray, height: FloatArray, children: IndexArray, distances: FloatArray, linkage: int
) -> None:
    """Write the first steps of the merge table, from each step's two nodes and distance."""
    for step in range(len(children)):
        left, right = children[step, 0], children[step, 1]
        record_merge(merge, height, step, left, right, distances[step], linkage)


@helper
def find_nearest_neighbor(
    distances: FloatArray, slots: Records, active: SlotIndices, k: int
) -> None:
    """Store in slot `k` the first of its nearest later slots."""
    slot, slot_count = slots[k], len(slots)
    start = count_slots_before(active, to_index(slot["search_start"]))
    minimum, second, nearest = math.inf, math.inf, STALE
    for j in active[start:]:
        distance = distances[get_condensed_index(k, j, slot_count)]
        if distance < second:
            if distance == slot["bound"]:
                set_nearest_neighbor(slot, to_index(j), distance, distance)
                return
            second = distance
            if distance < minimum:
                minimum, second, nearest = distance, minimum, to_index(j)
    for j in active[start - 1 : count_slots_before(active, k) : -1]:
        distance = distances[get_condensed_index(k, j, slot_count)]
        if distance <= second:
            second = distance
            if distance <= minimum:
                minimum, second, nearest = distance, minimum, to_index(j)
    set_nearest_neighbor(slot, nearest, minimum, second)


@helper
def update_nearest_neighbor(slot: Any, distance: float, a: int, b: int) -> None:
    """Update a slot before `a` with its `distance` to the merger of `a` and `b`."""
    is_neighbor_merged = slot["neighbor"] == a or slot["neighbor"] == b
    threshold = slot["second_bound"] if is_neighbor_merged else slot["bound"]
    if distance < threshold:
        set_nearest_neighbor(slot, a, distance, threshold)
        return
    if is_neighbor_merged:
        slot["neighbor"] = STALE
    if distance < slot["second_bound"]:
        slot["second_bound"] = distance
    if distance == slot["bound"] and a < slot["search_start"]:
        slot["search_start"] = a


@helper
def set_nearest_neighbor(slot: Any, neighbor: Any, distance: float, second_bound: float) -> None:
    """Store a slot's neighbor, which is the first slot at `distance`."""
    slot["bound"], slot["second_bound"] = distance, second_bound
    slot["neighbor"] = slot["search_start"] = neighbor


@helper
def build_tournament(slots: Records, winners: SlotIndices) -> None:
    """Build a tournament tree over the slots' bounds; ``winners[1]`` is the overall winner."""
    for k in range(len(slots)):
        winners[len(slots) + k] = k
    for index in range(len(slots) - 1, 0, -1):
        _update_tournament_node(slots, winners, index)


@helper
def update_tournament(slots: Records, winners: SlotIndices, k: int) -> None:
    """Restore the tournament tree after the bound of slot `k` has changed."""
    index = (len(slots) + k) // 2
    while index:
        previous_winner = winners[index]
        _update_tournament_node(slots, winners, index)
        if winners[index] == previous_winner and previous_winner != k:
            return
        index //= 2


@helper
def _update_tournament_node(slots: Records, winners: SlotIndices, index: int) -> None:
    """Select the child with the lower bound, or on a tie the lower slot."""
    x, y = winners[2 * index], winners[2 * index + 1]
    bound_x, bound_y = slots[x]["bound"], slots[y]["bound"]
    winners[index] = x if (bound_x < bound_y) | ((bound_x == bound_y) & (x < y)) else y


@helper
def count_slots_before(active: SlotIndices, k: Any) -> int:
    """Count the entries of the sorted array `active` that are below `k`."""
    low, high = 0, len(active)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if active[middle] < k else (low, middle)
    return low


@helper
def push_heap(heap: IndexArray, size: int, priority: int, value: int) -> int:
    """Insert a non-negative `value` in a max-heap of packed pairs, and return its new size."""
    entry, index = (to_index(priority) << 32) | value, size
    while index and heap[(index - 1) >> 1] < entry:
        heap[index] = heap[(index - 1) >> 1]
        index = (index - 1) >> 1
    heap[index] = entry
    return size + 1


@helper
def pop_heap(heap: IndexArray, size: int) -> tuple[int, int, int]:
    """Remove the entry of highest priority; return its priority, its value and the new size."""
    top, entry, index, child = heap[0], heap[size - 1], 0, 1
    size -= 1
    while child < size:
        child += heap[child + 1] > heap[child]
        if heap[child] <= entry:
            break
        heap[index] = heap[child]
        index, child = child, 2 * child + 1
    heap[index] = entry
    return top >> 32, top & 0xFFFFFFFF, size

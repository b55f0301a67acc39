"""Run R's merges up to a threshold, on a graph that has an edge for every pair within it.

The linkages are reducible: a merged cluster is never nearer to a third cluster than both of its
parts were. So its edges are among those of its parts, and a slot's old distance stays a lower
bound. Rounding can violate this by a few units in the last place, but only for a slot whose two
nearest distances are within `MARGIN`; such a slot is checked against each new adjacent cluster.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import helper, in_place_kernel, to_index
from pyintout._utils.threads import WorkerPool
from pyintout.ranking import codes
from pyintout.ranking.kernels.linkages import (
    Records,
    SlotIndices,
    build_tournament,
    compute_merged_distance,
    update_tournament,
)
from pyintout.ranking.matrix_free.cluster_distances import (
    Workspace,
    compute_node_distances,
    compute_strip_distances,
    gather_centroids,
    load_strip,
)
from pyintout.ranking.matrix_free.forest import (
    MARGIN,
    Forest,
    compute_lower_bound,
    compute_point_distances,
    create_node,
)
from pyintout.ranking.matrix_free.spatial import find_candidate_neighbors

NONE = -1
GRAPH_SLOT = np.dtype(
    [
        ("bound", np.float64),  # No later slot is nearer.
        ("second_bound", np.float64),  # The second least distance at the last search.
        ("last_visit", np.int64),  # The last search that reached this slot.
        ("node", np.int32),  # NONE once the slot has merged into `parent`.
        ("parent", np.int32),
        ("neighbor", np.int32),
        ("neighbor_node", np.int32),  # `neighbor` is valid while its slot has this node.
        ("search_node", np.int32),  # The next node to be created at the time of the last search.
        ("first_edge", np.int32),
        ("last_edge", np.int32),
        ("has_near_tie", np.bool_),
    ],
    align=True,
)


class Graph(NamedTuple):
    """The clusters of one round in slot order, each with a linked list of edges."""

    slots: Records
    winners: SlotIndices
    endpoints: NDArray[np.int32]  # Edge e leads from slot ``endpoints[e ^ 1]`` to ``endpoints[e]``.
    next_edges: NDArray[np.int32]
    candidates: IndexArray  # The slots that one search considers,
    bounds: FloatArray  # and their lower bounds.
    search_count: IndexArray
    threshold: float


@helper
def is_tie_order_dependent(forest: Forest, node: int, neighbor: int, distance: float) -> bool:
    """Whether R might keep another neighbor for `node`, of those that tie with the first."""
    record = forest.nodes[neighbor]
    if neighbor < node or record["size"] == 1 or forest.linkage == codes.COMPLETE:
        return False
    return bool(forest.linkage > codes.WARD_D2 or record["distance"] >= distance * (1 - MARGIN))


@in_place_kernel
def merge_within_threshold(
    forest: Forest, graph: Graph, workspace: Workspace, next_node: int, stop_node: int
) -> tuple[int, bool]:
    """Create the nodes from `next_node` to at most `stop_node` - 1.

    Return the next node, and whether the caller must resolve a tie of the tournament's winner.
    """
    slots, winners = graph.slots, graph.winners
    if graph.search_count[0] == 0:
        _link_edges(graph)
        build_tournament(slots, winners)
    while next_node < stop_node and not workspace.is_cancelled[0]:
        a = to_index(winners[1])
        slot, neighbor = slots[a], slots[slots[a]["neighbor"]]
        node, neighbor_node = to_index(slot["node"]), to_index(slot["neighbor_node"])
        if slot["bound"] > graph.threshold:
            break
        is_current = not slot["has_near_tie"] or slot["search_node"] == next_node
        if is_current and neighbor_node != NONE and neighbor["node"] == neighbor_node:
            distance, has_tie = slot["bound"], slot["bound"] == slot["second_bound"]
            if has_tie and is_tie_order_dependent(forest, node, neighbor_node, distance):
                return next_node, True
            create_node(forest, next_node, node, neighbor_node, distance)
            neighbor["node"], neighbor["parent"], neighbor["bound"] = NONE, a, math.inf
            update_tournament(slots, winners, to_index(slot["neighbor"]))
            graph.next_edges[slot["last_edge"]] = neighbor["first_edge"]
            node = slot["node"] = next_node
            next_node += 1

        count = _collect_candidates(graph, workspace.clusters, a, node == next_node - 1)
        _compute_candidate_bounds(forest, graph, workspace.clusters, workspace.columns, a, count)
        slot["bound"] = slot["second_bound"] = math.inf
        # The distance to the first candidate, which has the lowest bound, excludes most others.
        for start, stop in ((0, min(1, count)), (1, count)):
            selected_count = _select_candidates(graph, workspace.clusters, a, start, stop)
            if selected_count > 0:
                merge_count = load_strip(forest, workspace, selected_count)
                compute_strip_distances(forest, workspace, node, merge_count)
                _store_distances(
                    slots, winners, a, graph.candidates[:selected_count], workspace.vectors
                )
        slot["neighbor_node"], slot["search_node"] = slots[slot["neighbor"]]["node"], next_node
        slot["has_near_tie"] = slot["second_bound"] < slot["bound"] * (1 + MARGIN)
        update_tournament(slots, winners, a)
    return next_node, False


@helper
def _link_edges(graph: Graph) -> None:
    for edge in range(len(graph.endpoints)):
        slot = graph.slots[graph.endpoints[edge ^ 1]]
        graph.next_edges[edge], slot["first_edge"] = slot["first_edge"], edge


@helper
def _collect_candidates(graph: Graph, candidate_nodes: IndexArray, a: int, is_new: bool) -> int:
    """List the adjacent slots that a search must consider, and unlink redundant edges."""
    slots, next_edges, slot = graph.slots, graph.next_edges, graph.slots[a]
    graph.search_count[0] += 1
    visit = slot["last_visit"] = graph.search_count[0]
    edge, previous_edge, count = slot["first_edge"], NONE, 0
    while edge != NONE:
        k = graph.endpoints[edge]
        while slots[k]["node"] == NONE:
            k = slots[k]["parent"]
        other = slots[k]
        if other["last_visit"] != visit:
            graph.endpoints[edge], other["last_visit"], previous_edge = k, visit, edge
            if k > a or (is_new and other["has_near_tie"]):
                graph.candidates[count], candidate_nodes[count] = k, other["node"]
                count += 1
        elif previous_edge == NONE:
            slot["first_edge"] = next_edges[edge]
        else:
            next_edges[previous_edge] = next_edges[edge]
        edge = next_edges[edge]
    slot["last_edge"] = previous_edge
    return count


@helper
def _compute_candidate_bounds(
    forest: Forest, graph: Graph, nodes: IndexArray, buffer: FloatArray, a: int, count: int
) -> None:
    """Bound each candidate's distance, and move the later slot of lowest bound to the front."""
    candidates, bounds, index = graph.candidates, graph.bounds, to_index(graph.slots[a]["node"])
    gather_centroids(forest, buffer, nodes, count)
    compute_point_distances(forest, bounds[:count], index, buffer, 0)
    node, lowest_bound = forest.nodes[index], math.inf
    for i in range(count):
        other = forest.nodes[nodes[i]]
        spread_sum, weight_sum = node["spread"] + other["spread"], node["weight"] + other["weight"]
        bound = bounds[i] = compute_lower_bound(bounds[i], spread_sum, weight_sum)
        if bound < lowest_bound and candidates[i] > a:
            lowest_bound, bounds[i], bounds[0] = bound, bounds[0], bound
            candidates[i], candidates[0] = candidates[0], candidates[i]


@helper
def _select_candidates(graph: Graph, nodes: IndexArray, a: int, start: int, stop: int) -> int:
    """Move to the front the candidates that may change a slot's bound; list their `nodes`."""
    slots, candidates, count = graph.slots, graph.candidates, 0
    limit = slots[a]["bound"] if slots[a]["bound"] < graph.threshold else graph.threshold
    for i in range(start, stop):
        k = candidates[i]
        if graph.bounds[i] <= (limit * (1 + MARGIN) if k > a else slots[k]["bound"]):
            candidates[count], nodes[count] = k, slots[k]["node"]
            count += 1
    return count


@helper
def _store_distances(
    slots: Records, winners: SlotIndices, a: int, candidates: IndexArray, distances: FloatArray
) -> None:
    """Keep the first of the nearest later slots in slot `a`, and lower earlier slots' bounds."""
    slot = slots[a]
    for i in range(len(candidates)):
        k, distance = candidates[i], distances[i]
        if k < a:
            if distance < slots[k]["bound"]:
                slots[k]["bound"] = distance
                update_tournament(slots, winners, k)
        elif distance < slot["bound"] or (distance == slot["bound"] and k < slot["neighbor"]):
            slot["bound"], slot["second_bound"], slot["neighbor"] = distance, slot["bound"], k
        elif distance < slot["second_bound"]:
            slot["second_bound"] = distance


def resolve_tie(
    forest: Forest, node_count: int, node: int, first: int, distance: float, pool: WorkerPool
) -> int:
    """Return R's neighbor of `node`, given the `first` of the later clusters at `distance`.

    R takes the first in each search, but between searches replaces a neighbor only by a strictly
    nearer one. Through rounding, a merge can bring an earlier slot down to exactly the stored
    distance. R then keeps the later slot, so the answer depends on when it last searched.
    """
    if not _has_rounded_down(forest, node, first, distance, pool):
        return first
    nodes, row_count = forest.nodes[:node_count], (len(forest.nodes) + 1) // 2
    parents = np.full(node_count, node_count)
    for side in ("left", "right"):
        parents[nodes[side][row_count:]] = np.arange(row_count, node_count)
    search_time = max(node, row_count - 1)
    # Every cluster that has been the neighbor was within `distance`, up to rounding.
    is_later = nodes["first_row"] > nodes["first_row"][node]
    others = np.flatnonzero(is_later & (parents > search_time))
    others = find_candidate_neighbors(forest, node, others, distance * (1 + MARGIN))
    distances = compute_node_distances(forest, node, others, pool)
    order = np.lexsort([nodes["first_row"][others], distances])
    others, distances, parents = others[order], distances[order], parents[others[order]]
    while True:
        nearest = int(((others <= search_time) & (search_time < parents)).argmax())
        nearer = others[: distances.searchsorted(distances[nearest])]
        search_time = int(nearer[nearer > search_time].min(initial=parents[nearest]))
        if search_time == node_count or pool.is_cancelled[0]:
            return int(others[nearest])


def _has_rounded_down(
    forest: Forest, node: int, neighbor: int, distance: float, pool: WorkerPool
) -> bool:
    """Whether the slot of `neighbor` may have reached `distance` from just above it."""
    nodes = forest.nodes
    while is_tie_order_dependent(forest, node, neighbor, distance):
        record = nodes[neighbor]
        if record["distinct_count"] == 1:
            # Of the remaining linkages, only `average` rounds when it merges equal distances.
            if forest.linkage != codes.AVERAGE:
                return False
            row = np.array([record["first_row"]], np.intp)
            merged = row_distance = float(compute_node_distances(forest, node, row, pool)[0])
            for size in range(1, record["size"]):
                if merged > distance:
                    return True
                merged = compute_merged_distance(codes.AVERAGE, merged, row_distance, 0, size, 1, 1)
            return False
        is_left_first = nodes[record["left"]]["first_row"] == record["first_row"]
        neighbor = int(record["left" if is_left_first else "right"])
        previous = compute_node_distances(forest, node, np.array([neighbor], np.intp), pool)[0]
        if previous != distance:
            return bool(distance < previous <= distance * (1 + MARGIN))
    return False

"""Find the neighbor that R has stored for a cluster with several nearest neighbors.

R takes the first of them in each search, but between searches replaces a neighbor only by a
strictly nearer one. Through rounding, a merge can bring an earlier slot down to exactly the stored
distance. R then keeps the later slot, so the answer depends on when it last searched.
"""

import numpy as np

from pyintout._utils.threads import WorkerPool
from pyintout.ranking.codes import AVERAGE
from pyintout.ranking.kernels.forest import MARGIN, Forest
from pyintout.ranking.kernels.linkages import compute_merged_distance
from pyintout.ranking.kernels.sparse_merge import is_tie_order_dependent
from pyintout.ranking.matrix_free.blocks import compute_node_distances
from pyintout.ranking.matrix_free.spatial import find_candidate_neighbors


def resolve_tie(
    forest: Forest, node_count: int, node: int, first: int, distance: float, pool: WorkerPool
) -> int:
    """Return R's neighbor of `node`, given the `first` of the later clusters at `distance`."""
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
            if forest.linkage != AVERAGE:
                return False
            row = np.array([record["first_row"]], np.intp)
            merged = row_distance = float(compute_node_distances(forest, node, row, pool)[0])
            for size in range(1, record["size"]):
                if merged > distance:
                    return True
                merged = compute_merged_distance(AVERAGE, merged, row_distance, 0, size, 1, 1)
            return False
        is_left_first = nodes[record["left"]]["first_row"] == record["first_row"]
        neighbor = int(record["left" if is_left_first else "right"])
        previous = compute_node_distances(forest, node, np.array([neighbor], np.intp), pool)[0]
        if previous != distance:
            return bool(distance < previous <= distance * (1 + MARGIN))
    return False

"""Ward's linkages, ``complete``, ``average`` and ``mcquitty`` without the matrix of all rows.

Each round selects a threshold, finds the pairs of clusters that may be within it, and runs R's
merges up to it on that graph. When few clusters remain, the matrix kernel finishes on their matrix.
"""

import math

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.memory import check_available_memory, get_max_allocation_size
from pyintout._utils.threads import WorkerPool
from pyintout.ranking import codes
from pyintout.ranking.coordinates import Coordinates, run_on_row_blocks
from pyintout.ranking.distances import FEWER_ROWS_HINT, get_matrix_bytes, get_row_offset
from pyintout.ranking.kernels import agglomerate
from pyintout.ranking.kernels.linkages import record_merges
from pyintout.ranking.matrix_free.cluster_distances import (
    compute_cluster_matrix,
    create_workspace,
    find_exact_edges,
)
from pyintout.ranking.matrix_free.forest import MARGIN, NODE, Forest, merge_duplicate_rows
from pyintout.ranking.matrix_free.sparse_merge import (
    GRAPH_SLOT,
    NONE,
    Graph,
    merge_within_threshold,
    resolve_tie,
)
from pyintout.ranking.matrix_free.spatial import Edges, find_candidate_edges, sort_spatially
from pyintout.ranking.tree import MergeSteps

# With more columns than this, bounding boxes and lower bounds exclude too few pairs.
MAX_INDEXED_COLUMNS = 16
# The edges per cluster that a round aims at, with the spatial index and without it.
INDEXED_EDGES_PER_CLUSTER = 5
EXACT_EDGES_PER_CLUSTER = 20
_MAX_EDGES_PER_CLUSTER = 96
# Two endpoints and two links of 4 bytes each, and a temporary copy of the endpoints.
_BYTES_PER_EDGE = 24
_MAX_EDGE_COUNT = 2**30
_SAMPLE_PAIRS_PER_CLUSTER = 5
# A round is repeated with twice the edges if it leaves more than this fraction of the clusters.
_MAX_REMAINING_FRACTION = 0.7
_MAX_OPTIONAL_CLUSTER_COUNT = 16_000  # A matrix of 1 GB.
_INDEXED_ROUNDS_PROGRESS, _EXACT_ROUNDS_PROGRESS = 0.15, 0.65


def get_matrix_cluster_count(rows: Coordinates, linkage: int) -> int:
    """Return the number of clusters at which the matrix becomes faster than further rounds.

    A multiple of √n keeps that matrix linear in n. The multiples are measured: rounds cost more
    with many columns, and under the linkages whose lower bounds are weaker than Ward's.
    """
    root = math.sqrt(rows.n_rows)
    count = (15 if linkage <= codes.WARD_D2 else 24) * root
    max_count = min(_MAX_REMAINING_FRACTION * rows.n_rows, _MAX_OPTIONAL_CLUSTER_COUNT)
    return int(max(count, min(3 * len(rows.columns) * root, max_count)))


def run_reducible_linkage(
    rows: Coordinates, linkage: int, pool: WorkerPool, matrix_cluster_count: int
) -> MergeSteps:
    """Cluster complete rows under a norm; the last `matrix_cluster_count` use a matrix."""
    forest, clusters = _create_forest(rows, linkage)
    if len(clusters) > matrix_cluster_count:
        clusters = _run_rounds(forest, clusters, matrix_cluster_count, pool)
    return _finish_on_matrix(forest, clusters, pool)


def _create_forest(rows: Coordinates, linkage: int) -> tuple[Forest, IndexArray]:
    """Return the forest after the merges of duplicates, and its roots in slot order."""
    row_count, duplicates = rows.n_rows, merge_duplicate_rows(rows.columns)
    nodes = np.zeros(2 * row_count - 1, NODE)
    leaves = nodes[: row_count + len(duplicates.children)]
    leaves["left"][row_count:], leaves["right"][row_count:] = duplicates.children.T
    leaves["size"] = np.concatenate([np.ones(row_count, np.intp), duplicates.sizes])
    leaves["first_row"] = np.concatenate([np.arange(row_count), duplicates.first_rows])
    leaves["distinct_count"] = 1
    leaves["weight"] = 1 / leaves["size"] if linkage <= codes.WARD_D2 else 1
    centroids = np.empty((len(nodes), len(rows.columns)))
    centroids[:row_count] = rows.columns.T
    centroids[row_count : len(leaves)] = centroids[duplicates.first_rows]
    return Forest(nodes, centroids, linkage, int(rows.terms[0]), rows.degree), duplicates.roots


def _run_rounds(
    forest: Forest, clusters: IndexArray, target_count: int, pool: WorkerPool
) -> IndexArray:
    """Merge `clusters` until `target_count` remain, or until ties make a matrix preferable."""
    is_indexed = forest.centroids.shape[1] <= MAX_INDEXED_COLUMNS
    edges_per_cluster = INDEXED_EDGES_PER_CLUSTER if is_indexed else EXACT_EDGES_PER_CLUSTER
    total_progress = _INDEXED_ROUNDS_PROGRESS if is_indexed else _EXACT_ROUNDS_PROGRESS
    # Centroids move little, so one spatial order of the slots serves every round.
    spatial_ranks = np.empty(len(forest.nodes), np.intp)
    if is_indexed:
        order = pool.run(lambda: sort_spatially(forest.centroids[clusters]))
        spatial_ranks[forest.nodes["first_row"][clusters[order]]] = np.arange(len(order))
    random, initial_count = np.random.default_rng(0), len(clusters)
    while (count := len(clusters)) > target_count:
        pair_count = get_row_offset(count, count)
        sample_size = min(count, math.isqrt(2 * _SAMPLE_PAIRS_PER_CLUSTER * count))
        sample = random.choice(clusters, sample_size, replace=False)
        sample_distances = compute_cluster_matrix(forest, sample, pool)
        threshold = _get_quantile(sample_distances, edges_per_cluster * count / pair_count)
        edge_threshold = threshold * (1 + 3 * MARGIN)

        edge_count = int(pair_count * np.mean(sample_distances <= edge_threshold))
        if edge_count > 2 * _MAX_EDGES_PER_CLUSTER * count and _is_matrix_preferred(
            edge_count, count
        ):
            break
        use_index = is_indexed and (
            len(find_candidate_edges(forest, sample, edge_threshold, pool))
            <= len(sample_distances)
            * (2 * edge_count + 2 * _MAX_EDGES_PER_CLUSTER * count)
            / pair_count
        )
        if use_index:
            order = np.argsort(spatial_ranks[forest.nodes["first_row"][clusters]])
            edges = find_candidate_edges(forest, clusters[order], edge_threshold, pool)
            edges = order.astype(np.int32)[edges]
        else:
            progress = (total_progress - pool.progress) / 3
            edges = find_exact_edges(forest, clusters, edge_threshold, pool, progress)
        # Exact edges are expensive, so they are used beyond `target_count`.
        min_count = target_count if is_indexed else (target_count + 1) // 2
        clusters = _merge_on_graph(forest, clusters, edges, threshold, min_count, pool)
        merged_fraction = (initial_count - len(clusters)) / (initial_count - target_count)
        pool.progress = max(pool.progress, total_progress * min(1, merged_fraction) ** 2)
        if len(clusters) > _MAX_REMAINING_FRACTION * count:
            edges_per_cluster = min(2 * edges_per_cluster, _MAX_EDGES_PER_CLUSTER)
    return clusters


def _get_quantile(values: FloatArray, fraction: float) -> float:
    rank = min(int(fraction * len(values)), len(values) - 1)
    return float(np.partition(values, rank)[rank])


def _is_matrix_preferred(edge_count: int, cluster_count: int) -> bool:
    """Whether a matrix is better than a graph of many tied edges; raise if neither fits."""
    matrix_bytes = get_matrix_bytes(cluster_count)
    graph_bytes = _BYTES_PER_EDGE * edge_count if edge_count < _MAX_EDGE_COUNT else matrix_bytes
    if matrix_bytes <= min(8 * graph_bytes, get_max_allocation_size()):
        return True
    check_available_memory(
        min(graph_bytes, matrix_bytes),
        f"clustering about {edge_count:,} pairs of rows at tied distances",
        t"Use a distance with fewer ties. {FEWER_ROWS_HINT}",
    )
    return False


def _merge_on_graph(
    forest: Forest,
    clusters: IndexArray,
    edges: Edges,
    threshold: float,
    target_count: int,
    pool: WorkerPool,
) -> IndexArray:
    """Merge up to `threshold`, or until `target_count` remain; return the remaining clusters."""
    count = len(clusters)
    slots = np.zeros(count, GRAPH_SLOT)
    slots["node"], slots["neighbor_node"], slots["first_edge"] = clusters, NONE, NONE
    graph = Graph(
        slots,
        np.empty(2 * count, np.uint32),
        edges.ravel(),
        np.empty(edges.size, np.int32),
        np.empty(count, np.intp),
        np.empty(count),
        np.zeros(1, np.intp),
        threshold,
    )
    first_rows = forest.nodes["first_row"][clusters]
    capacity = int(forest.nodes["distinct_count"][clusters].sum())
    workspace = create_workspace(forest, capacity, pool.is_cancelled)
    stop_node = len(forest.nodes) + 1 - target_count

    def merge() -> None:
        next_node = len(forest.nodes) + 1 - count
        while True:
            next_node, has_tie = merge_within_threshold(
                forest, graph, workspace, next_node, stop_node
            )
            if not has_tie:
                return
            slot = slots[graph.winners[1]]
            node, first = int(slot["node"]), int(slot["neighbor_node"])
            neighbor = resolve_tie(forest, next_node, node, first, slot["bound"], pool)
            slot["neighbor"] = first_rows.searchsorted(forest.nodes["first_row"][neighbor])
            slot["neighbor_node"], slot["second_bound"] = neighbor, math.inf

    pool.run(merge)
    return np.asarray(slots["node"][slots["node"] != NONE], np.intp)


def _finish_on_matrix(forest: Forest, clusters: IndexArray, pool: WorkerPool) -> MergeSteps:
    """Record the forest's merges, and merge its roots, `clusters`, with the matrix kernel."""
    nodes, count = forest.nodes, len(clusters)
    row_count, node_count = (len(nodes) + 1) // 2, len(nodes) + 1 - count
    state = agglomerate.create_state(count, row_count, forest.linkage)
    merged = nodes[row_count:node_count]
    children = np.column_stack([merged["left"], merged["right"]]).astype(np.intp)
    record_merges(state.merge, state.height, children, merged["distance"].copy(), forest.linkage)

    distances = compute_cluster_matrix(forest, clusters, pool, 0.98 - pool.progress)
    slots, first_rows = state.slots, nodes["first_row"][clusters]

    def initialize_block(start: int, stop: int) -> None:
        agglomerate.initialize_slots(distances, slots, start, stop, False)

    run_on_row_blocks(initialize_block, count, 1, pool.thread_count)
    slots["node"], slots["size"] = clusters, nodes["size"][clusters]

    def resolve_ties() -> None:
        for k in np.flatnonzero(slots["bound"][:-1] == slots["second_bound"][:-1]):
            if pool.is_cancelled[0]:
                return
            node, first = int(clusters[k]), int(clusters[slots["neighbor"][k]])
            neighbor = resolve_tie(forest, node_count, node, first, slots["bound"][k], pool)
            slots["neighbor"][k] = first_rows.searchsorted(nodes["first_row"][neighbor])

    pool.run(resolve_ties)
    agglomerate.merge_remaining_slots(distances, state, lambda _step_count: pool.report_progress())
    return MergeSteps(state.merge, state.height)

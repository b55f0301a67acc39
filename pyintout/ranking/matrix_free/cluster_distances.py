"""Compute the distance that R stores for two clusters from their rows, with R's rounding.

That value depends only on the merges within the two clusters and on their order. So it follows from
the distances between their rows by replaying those merges: |A| |B| operations, in linear memory.

One cluster is measured against a *strip* of clusters at once. Each of its rows gets a vector of
distances to the strip's rows. A merge within the cluster combines two vectors, and a merge within
the strip combines two entries of a vector. The strip's rows are ordered so that each of its merges
removes the last entry in use, which keeps the vectors contiguous.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout._utils.jit import helper, in_place_kernel, shared_helper, to_index
from pyintout._utils.threads import WorkerPool
from pyintout.ranking import codes
from pyintout.ranking.distances import get_row_offset
from pyintout.ranking.kernels.linkages import Records, compute_merged_distance, pop_heap, push_heap
from pyintout.ranking.kernels.pairwise import get_condensed_index
from pyintout.ranking.matrix_free.forest import Forest, compute_point_distances
from pyintout.ranking.matrix_free.spatial import Edges

# A merge within a strip, of entry `source` into entry `target`. Duplicate rows have one entry,
# which is merged into itself repeatedly until the cluster has `size` rows.
STRIP_MERGE = np.dtype(
    [(name, np.float64) for name in ("distance", "target_size", "source_size", "size")]
    + [(name, np.uint32) for name in ("target", "source", "node", "entry_count")]
)
# Distinct rows per strip: enough to amortize each loop, and few enough for the L1 cache.
STRIP_WIDTH = 768
_BLOCK_ROWS = 1024


class Workspace(NamedTuple):
    """The buffers of one thread."""

    clusters: IndexArray  # The input of `load_strip`, which overwrites it.
    columns: FloatArray  # The strip's distinct rows.
    merges: Records  # The strip's merges, latest first.
    vectors: FloatArray  # A stack of distance vectors, each followed by the entries' sizes.
    pending_counts: IndexArray  # For each vector, the number of `merges` not yet applied.
    stack: IndexArray
    is_cancelled: BoolArray


def create_workspace(forest: Forest, capacity: int, is_cancelled: BoolArray) -> Workspace:
    """Allocate for a strip and a cluster of up to `capacity` distinct rows each."""
    # Visiting the larger child first bounds the number of vectors in use.
    vector_count = capacity.bit_length() + 1
    # An odd number of cache lines per column avoids cache conflicts between columns.
    capacity = (capacity // 16 + 1) * 16 + 8
    return Workspace(
        np.empty(capacity, np.intp),
        np.empty((forest.centroids.shape[1], capacity)),
        np.empty(2 * capacity, STRIP_MERGE),
        np.empty(2 * vector_count * capacity),
        np.empty(vector_count, np.intp),
        np.empty(2 * capacity, np.intp),
        is_cancelled,
    )


@in_place_kernel
def fill_block(
    out: FloatArray, forest: Forest, workspace: Workspace, rows: IndexArray, strip: IndexArray
) -> None:
    """Set ``out[i, j]`` to the distance between the nodes ``rows[i]`` and ``strip[j]``."""
    for j in range(len(strip)):
        workspace.clusters[j] = strip[j]
    merge_count = load_strip(forest, workspace, len(strip))
    for i in range(len(rows)):
        compute_strip_distances(forest, workspace, rows[i], merge_count)
        for j in range(len(strip)):
            out[i, j] = workspace.vectors[j]


@in_place_kernel
def store_block(
    out: FloatArray, block: FloatArray, slots: IndexArray, row_start: int, column_start: int
) -> None:
    """Copy the part of `block` above the diagonal to a condensed matrix, permuted by `slots`."""
    for i in range(len(block)):
        for j in range(block.shape[1]):
            if row_start + i < column_start + j:
                a, b = slots[row_start + i], slots[column_start + j]
                a, b = (a, b) if a < b else (b, a)
                out[get_condensed_index(a, b, len(slots))] = block[i, j]


@shared_helper
def load_strip(forest: Forest, workspace: Workspace, cluster_count: int) -> int:
    """Split `workspace.clusters` into rows, latest merge first; return the number of merges."""
    nodes, entries, heap = forest.nodes, workspace.clusters, workspace.stack
    heap_size = merge_count = 0
    for j in range(cluster_count):
        if nodes[entries[j]]["size"] > 1:
            heap_size = push_heap(heap, heap_size, entries[j], j)
    entry_count = cluster_count
    while heap_size:
        index, target, heap_size = pop_heap(heap, heap_size)
        node, merge = nodes[index], workspace.merges[merge_count]
        merge_count += 1
        merge["node"], merge["entry_count"], merge["size"] = index, entry_count, node["size"]
        merge["target"], merge["distance"] = target, node["distance"]
        if node["distinct_count"] == 1:
            merge["source"] = target
            continue
        merge["source"], merge["target_size"] = entry_count, nodes[node["left"]]["size"]
        merge["source_size"] = nodes[node["right"]]["size"]
        entries[target], entries[entry_count] = node["left"], node["right"]
        for j in (target, entry_count):
            if nodes[entries[j]]["size"] > 1:
                heap_size = push_heap(heap, heap_size, entries[j], j)
        entry_count += 1
    workspace.merges[merge_count]["entry_count"] = entry_count
    gather_centroids(forest, workspace.columns, entries, entry_count)
    return merge_count


@helper
def gather_centroids(forest: Forest, out: FloatArray, nodes: IndexArray, count: int) -> None:
    """Copy the centroids of the first `count` of `nodes` to the p × n array `out`."""
    for j in range(count):
        node = np.uintp(nodes[j])
        for k in range(len(out)):
            out[k, j] = forest.centroids[node, k]


@shared_helper
def compute_strip_distances(
    forest: Forest, workspace: Workspace, root: int, merge_count: int
) -> None:
    """Write the distances from `root` to the loaded clusters at the start of `vectors`."""
    nodes, linkage = forest.nodes, forest.linkage
    _, columns, merges, vectors, pending_counts, stack, is_cancelled = workspace
    width = to_index(merges[merge_count]["entry_count"])
    # A post-order traversal. The entry ~i means that the vectors of node i's children are ready.
    stack[0], stack_size, depth, is_left_child = root, 1, 0, False
    while stack_size and not is_cancelled[0]:
        stack_size -= 1
        index = stack[stack_size]
        node = nodes[index if index >= 0 else ~index]
        if index >= 0 and node["distinct_count"] > 1:
            stack[stack_size], stack[stack_size + 1] = ~index, node["right"]
            stack[stack_size + 2] = node["left"]
            stack_size, is_left_child = stack_size + 3, True
        elif index >= 0:
            vector = vectors[2 * width * depth : 2 * width * (depth + 1)]
            compute_point_distances(forest, vector[:width], index, columns, 0)
            # Only Ward's linkages read the sizes, and only those of a left child.
            if linkage <= codes.WARD_D2 and (is_left_child or node["size"] > 1):
                sizes = vector[width:]
                for j in range(width):
                    sizes[j] = 1.0
            is_left_child = False
            pending_counts[depth] = pending_counts[depth + 1] = merge_count
            depth += 1
            if node["size"] > 1:
                duplicate = vectors[2 * width * depth :]
                for j in range(width):
                    duplicate[j] = vector[j]
                stack[stack_size] = ~index
                stack_size, depth = stack_size + 1, depth + 1
        else:
            depth -= 1
            left, right = vectors[2 * width * (depth - 1) :], vectors[2 * width * depth :]
            left_size = right_size = 1.0
            if node["distinct_count"] > 1:
                left_size = float(nodes[node["left"]]["size"])
                right_size = node["size"] - left_size
            _apply_merges(right, width, merges, pending_counts[depth], ~index, right_size, linkage)
            pending_count = pending_counts[depth - 1] = _apply_merges(
                left, width, merges, pending_counts[depth - 1], ~index, left_size, linkage
            )
            left, sizes = left[: merges[pending_count]["entry_count"]], left[width:]
            while left_size < node["size"]:
                _combine(left, right, sizes, node["distance"], left_size, right_size, linkage)
                left_size += right_size
    if not is_cancelled[0]:
        size = float(nodes[root]["size"])
        _apply_merges(vectors, width, merges, pending_counts[0], len(nodes), size, linkage)


@helper
def _apply_merges(
    vector: FloatArray,
    width: int,
    merges: Records,
    pending_count: int,
    stop_node: int,
    size_k: float,
    linkage: int,
) -> int:
    """Apply the pending merges that precede `stop_node`, and return how many remain."""
    sizes = vector[width:]
    # Duplicates merge before all other rows. A loop of their own keeps the main loop short.
    while pending_count:
        merge = merges[np.uintp(pending_count - 1)]
        if merge["node"] >= stop_node or merge["source"] != merge["target"]:
            break
        u = v = vector[merge["target"]]
        for size in range(1, int(merge["size"])):
            u = compute_merged_distance(linkage, u, v, 0.0, float(size), 1.0, size_k)
        vector[merge["target"]], sizes[merge["target"]] = u, merge["size"]
        pending_count -= 1
    while pending_count:
        merge = merges[np.uintp(pending_count - 1)]
        if merge["node"] >= stop_node:
            break
        target, size_a, size_b = merge["target"], merge["target_size"], merge["source_size"]
        u, v, w = vector[target], vector[merge["source"]], merge["distance"]
        sizes[target] = merge["size"]
        vector[target] = compute_merged_distance(linkage, u, v, w, size_a, size_b, size_k)
        pending_count -= 1
    return pending_count


@helper
def _combine(
    u: FloatArray,
    v: FloatArray,
    sizes: FloatArray,
    w: float,
    size_a: float,
    size_b: float,
    linkage: int,
) -> None:
    """Overwrite `u` with the distances from the merged cluster."""
    # A constant linkage lets the compiler vectorize each loop.
    if linkage <= codes.WARD_D2:
        for j in range(len(u)):
            u[j] = compute_merged_distance(codes.WARD_D, u[j], v[j], w, size_a, size_b, sizes[j])
    else:
        for j in range(len(u)):
            u[j] = compute_merged_distance(linkage, u[j], v[j], w, size_a, size_b, 1.0)


def compute_cluster_matrix(
    forest: Forest, clusters: IndexArray, pool: WorkerPool, progress: float = 0.0
) -> FloatArray:
    """Return the condensed distances between `clusters`, and add `progress` to the pool's."""
    out = np.empty(get_row_offset(len(clusters), len(clusters)))
    order = _sort_by_merge_time(forest, clusters)

    def store(block: FloatArray, row_start: int, column_start: int) -> None:
        store_block(out, block, order, row_start, column_start)

    _visit_blocks(forest, clusters[order], store, pool, progress)
    return out


def find_exact_edges(
    forest: Forest, clusters: IndexArray, threshold: float, pool: WorkerPool, progress: float
) -> Edges:
    """Return the pairs of indices into `clusters` whose distance is at most `threshold`."""
    order = _sort_by_merge_time(forest, clusters).astype(np.int32)
    chunks: list[Edges] = [np.empty((0, 2), np.int32)]

    def collect(block: FloatArray, row_start: int, column_start: int) -> None:
        rows, columns = np.divmod(np.flatnonzero(block <= threshold), block.shape[1])
        pairs = np.column_stack([rows + row_start, columns + column_start])
        chunks.append(order[pairs[pairs[:, 0] < pairs[:, 1]]])

    _visit_blocks(forest, clusters[order], collect, pool, progress)
    return np.concatenate(chunks)


def compute_node_distances(
    forest: Forest, node: int, others: IndexArray, pool: WorkerPool
) -> FloatArray:
    """Return the distances from `node` to each of `others`, in the calling thread."""
    widths = forest.nodes["distinct_count"]
    capacity = max(int(widths[node]), int(widths[others].sum()))
    out = np.empty((1, len(others)))
    workspace = create_workspace(forest, capacity, pool.is_cancelled)
    fill_block(out, forest, workspace, np.array([node], np.intp), others)
    return out.ravel()


def _sort_by_merge_time(forest: Forest, clusters: IndexArray) -> IndexArray:
    """Put the clusters with the earliest merges first, on the row side of each block.

    An early merge updates the most distances, and only the row side's merges are vectorized.
    """
    nodes = forest.nodes[clusters]
    # Each cluster counts one more merge, still to come, so that single rows go last.
    mean_distances = (nodes["distance_sum"] + nodes["distance"].max()) / nodes["size"]
    return np.argsort(mean_distances, kind="stable")


def _visit_blocks(
    forest: Forest,
    clusters: IndexArray,
    visit: Callable[[FloatArray, int, int], None],
    pool: WorkerPool,
    progress: float,
) -> None:
    """Call ``visit(block, row_start, column_start)`` on blocks that cover the upper triangle."""
    widths = forest.nodes["distinct_count"][clusters]
    offsets = np.concatenate([[0], widths.cumsum(dtype=np.intp)])
    capacity = STRIP_WIDTH + int(widths.max())

    def visit_strip(strip_range: tuple[int, int]) -> None:
        start, stop = strip_range
        workspace = create_workspace(forest, capacity, pool.is_cancelled)
        buffer = np.empty((_BLOCK_ROWS, stop - start))
        for row_start in range(0, stop - 1, _BLOCK_ROWS):
            if pool.is_cancelled[0]:
                return
            row_stop = min(row_start + _BLOCK_ROWS, stop - 1)
            block = buffer[: row_stop - row_start]
            fill_block(block, forest, workspace, clusters[row_start:row_stop], clusters[start:stop])
            visit(block, row_start, start)
        pool.progress += progress * (offsets[stop] ** 2 - offsets[start] ** 2) / offsets[-1] ** 2

    pool.map(visit_strip, _iter_strip_ranges(offsets))


def _iter_strip_ranges(offsets: IndexArray) -> Iterator[tuple[int, int]]:
    """Yield the strips, most expensive first, so that the threads finish together."""
    starts = np.flatnonzero(np.diff(offsets[:-1] // STRIP_WIDTH, prepend=-1))
    return reversed(list(pairwise([*starts.tolist(), len(offsets) - 1])))

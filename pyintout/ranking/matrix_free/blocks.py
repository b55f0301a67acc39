"""The exact distances between all pairs of a set of clusters, computed in blocks."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.threads import WorkerPool
from pyintout.ranking.distances import get_row_offset
from pyintout.ranking.kernels.cluster_distances import create_workspace, fill_block, store_block
from pyintout.ranking.kernels.forest import Forest
from pyintout.ranking.kernels.spatial_scan import Edges

# Distinct rows per strip: enough to amortize each loop, and few enough for the L1 cache.
STRIP_WIDTH = 768
_BLOCK_ROWS = 1024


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

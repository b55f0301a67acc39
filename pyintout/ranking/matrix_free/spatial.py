"""A spatial index over clusters, which finds the pairs that may be within a threshold."""

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.threads import WorkerPool
from pyintout.ranking.kernels.forest import Forest, compute_radii
from pyintout.ranking.kernels.spatial_scan import Edges, TileIndex, scan_tiles

TILE_SIZE = 128
_TASKS_PER_THREAD = 4
_MIN_TASK_CLUSTERS = 1024
# The number of points from which the widest column of a k-d tree node is estimated.
_SPLIT_SAMPLE_SIZE = 64


def sort_spatially(points: FloatArray) -> IndexArray:
    """Return the order of n × p `points` in a k-d tree whose leaves have `TILE_SIZE` points."""
    order, ranges = np.arange(len(points)), [(0, len(points))]
    while ranges:
        start, stop = ranges.pop()
        if stop - start > TILE_SIZE:
            indices = order[start:stop]
            sample = points[indices[:: max(1, len(indices) // _SPLIT_SAMPLE_SIZE)]]
            column = (sample.max(axis=0) - sample.min(axis=0)).argmax()
            left_count = (len(indices) + 2 * TILE_SIZE - 1) // (2 * TILE_SIZE) * TILE_SIZE
            indices[:] = indices[points[indices, column].argpartition(left_count)]
            ranges += [(start, start + left_count), (start + left_count, stop)]
    return order


def find_candidate_edges(
    forest: Forest, clusters: IndexArray, threshold: float, pool: WorkerPool
) -> Edges:
    """Return the pairs of indices into `clusters` whose lower bound is at most `threshold`.

    Any order of `clusters` gives the same pairs; a spatial order gives them sooner.
    """
    index = _build_index(forest, clusters, threshold, TILE_SIZE)
    task_size = max(_MIN_TASK_CLUSTERS, len(clusters) // (_TASKS_PER_THREAD * pool.thread_count))

    def scan_range(start: int) -> Edges:
        out, chunks = np.empty((2 * len(clusters), 2), np.int32), [np.empty((0, 2), np.int32)]
        buffer, stop = _allocate_buffer(index), min(start + task_size, len(clusters) - 1)
        while start < stop and not pool.is_cancelled[0]:
            start, edge_count = scan_tiles(out, forest, index, buffer, start, stop)
            chunks.append(out[:edge_count].copy())
        return np.concatenate(chunks)

    return np.concatenate(pool.map(scan_range, range(0, len(clusters), task_size)))


def find_candidate_neighbors(
    forest: Forest, node: int, others: IndexArray, threshold: float
) -> IndexArray:
    """Return the nodes of `others` whose lower bound from `node` is at most `threshold`."""
    index = _build_index(forest, np.concatenate([[node], others]), threshold, len(others) + 1)
    out = np.empty((len(index.nodes), 2), np.int32)
    _, edge_count = scan_tiles(out, forest, index, _allocate_buffer(index), 0, 1)
    return index.nodes[out[:edge_count, 1]]


def _build_index(
    forest: Forest, clusters: IndexArray, threshold: float, tile_size: int
) -> TileIndex:
    points = np.empty((forest.centroids.shape[1] + 1, len(clusters)))
    points[:-1] = forest.centroids.take(clusters, axis=0).T
    points[-1] = compute_radii(forest, clusters, threshold)
    tile_starts = np.arange(0, len(clusters), tile_size)
    lower = np.minimum.reduceat(points, tile_starts, axis=1)
    upper = np.maximum.reduceat(points, tile_starts, axis=1)
    return TileIndex(clusters, points, lower, upper, tile_size)


def _allocate_buffer(index: TileIndex) -> FloatArray:
    return np.empty((len(index.points) + 2, max(index.lower.shape[1], index.tile_size)))

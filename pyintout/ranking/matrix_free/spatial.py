"""A spatial index that finds the pairs of clusters whose balls, of `compute_radii`, overlap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import WORK_PER_CALL, helper, in_place_kernel
from pyintout._utils.threads import WorkerPool
from pyintout.ranking import codes
from pyintout.ranking.kernels.pairwise import sum_terms
from pyintout.ranking.matrix_free.forest import Forest, compute_point_distances, compute_radii

type Edges = NDArray[np.int32]
TILE_SIZE = 128
_TASKS_PER_THREAD = 4
_MIN_TASK_CLUSTERS = 1024
# The number of points from which the widest column of a k-d tree node is estimated.
_SPLIT_SAMPLE_SIZE = 64


class TileIndex(NamedTuple):
    """Clusters in a spatial order, in tiles with bounding boxes."""

    nodes: IndexArray
    points: FloatArray  # (p + 1) × m: the centroids, and the radii.
    lower: FloatArray  # (p + 1) × tiles: the minimum of `points` in each tile,
    upper: FloatArray  # and the maximum.
    tile_size: int


@in_place_kernel
def scan_tiles(
    out: Edges,
    forest: Forest,
    index: TileIndex,
    buffer: FloatArray,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Pair the clusters from `start` on with later ones, until `stop` or until `out` may overflow.

    `buffer` has p + 3 rows, and at least as many columns as there are tiles and clusters per tile.
    Return the next cluster and the number of pairs.
    """
    nodes, points, lower, upper, tile_size = index
    column_count, tile_count = len(points) - 1, lower.shape[1]
    edge_count = work = 0
    while start < stop and edge_count + len(nodes) <= len(out) and work < WORK_PER_CALL:
        node, radius = nodes[start], points[column_count, start]
        first_tile = (start + 1) // tile_size
        tile_gaps = buffer[column_count + 1, : tile_count - first_tile]
        # The most favorable ball that a tile could contain: nearest, and of maximal radius.
        for k in range(column_count + 1):
            x = points[k, start] if k < column_count else np.inf
            low, high, nearest = lower[k, first_tile:], upper[k, first_tile:], buffer[k]
            for t in range(len(tile_gaps)):
                value = x if x > low[t] else low[t]
                nearest[t] = value if value < high[t] else high[t]
        _compute_gaps(forest, tile_gaps, node, radius, buffer, 0)
        work += len(tile_gaps)
        for t in range(len(tile_gaps)):
            if tile_gaps[t] <= 0:
                first = max((first_tile + t) * tile_size, start + 1)
                count = min((first_tile + t + 1) * tile_size, len(nodes)) - first
                gaps = buffer[column_count + 2, :count]
                work += count
                if _compute_gaps(forest, gaps, node, radius, points, first):
                    for j in range(count):
                        if gaps[j] <= 0:
                            out[edge_count, 0], out[edge_count, 1] = start, first + j
                            edge_count += 1
        start += 1
    return start, edge_count


@helper
def _compute_gaps(
    forest: Forest, out: FloatArray, node: int, radius: float, points: FloatArray, start: int
) -> int:
    """Make `out` positive where the balls of `node` and `points` are disjoint; count the rest."""
    # Euclidean distances are compared by their squares, which saves the square root.
    if forest.term == codes.SQUARE:
        sum_terms(out, forest.centroids[node], points, start, forest.term, forest.degree)
    else:
        compute_point_distances(forest, out, node, points, start)
    square_limit = forest.term == codes.SQUARE and forest.linkage != codes.WARD_D2
    radii, overlap_count = points[forest.centroids.shape[1], start:], 0
    for j in range(len(out)):
        limit = radius + radii[j]
        out[j] -= limit * limit if square_limit else limit
        overlap_count += out[j] <= 0
    return overlap_count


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

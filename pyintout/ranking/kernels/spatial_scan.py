"""Find the pairs of clusters whose balls overlap; `forest.compute_radii` defines the balls."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import WORK_PER_CALL, helper, in_place_kernel
from pyintout.ranking import codes
from pyintout.ranking.kernels.forest import Forest, compute_point_distances
from pyintout.ranking.kernels.pairwise import sum_terms

type Edges = NDArray[np.int32]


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

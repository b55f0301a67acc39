"""The linkage formulas and R's merge table, which every agglomerative kernel shares.

In a tree of n rows, node i is row i, and node n + s is the cluster that step s creates.
"""

import math

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import helper, in_place_kernel
from pyintout.ranking import codes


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

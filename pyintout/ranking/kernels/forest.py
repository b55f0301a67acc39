"""The clusters formed so far, and a lower bound on the distance between two of them.

Let δ be the distance between the centroids of clusters A and B, squared for ``ward.D2``. For every
norm, the mean distance between their rows is at least δ, so

    D(A, B) ≥ (2δ - spread(A) - spread(B)) / (weight(A) + weight(B)).

For Ward's linkages the weight is 1 / size, and the spread is the mean distance within the cluster,
which equals the sum of its merge distances over its size. For ``ward.D2`` on Euclidean distances
the spread cancels. For the other linkages the weight is 1 and the spread is 0. The centroid under
``mcquitty`` is the midpoint of the two children's centroids.
"""

import sys
from typing import NamedTuple

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import helper
from pyintout.ranking import codes
from pyintout.ranking.kernels.neighbors import Records
from pyintout.ranking.kernels.pairwise import apply_root, sum_terms

# A relative margin, far above the rounding error of any distance. It affects speed only.
MARGIN = 1e-6
_DELTA_FACTOR = 2 * (1 - 2 * MARGIN)
_CENTROID_ERROR = 4 * sys.float_info.epsilon

NODE = np.dtype(
    [
        ("distance", np.float64),  # Between the two children; squared for ward.D2.
        ("distance_sum", np.float64),  # Over all the merges within the cluster.
        ("spread", np.float64),  # Includes a bound on the centroid's rounding error.
        ("weight", np.float64),
        ("left", np.int32),  # The child with more distinct rows.
        ("right", np.int32),
        ("size", np.int32),
        ("distinct_count", np.int32),  # If it is 1, the centroid equals each row exactly.
        ("first_row", np.int32),  # The cluster's slot in R.
    ],
    align=True,
)


class Forest(NamedTuple):
    """Nodes numbered as in `linkages`, so that a higher node was created later."""

    nodes: Records
    centroids: FloatArray  # One row per node.
    linkage: int
    term: int
    degree: float


@helper
def create_node(forest: Forest, index: int, left: int, right: int, distance: float) -> None:
    """Make node `index` the merger of two clusters at a positive `distance`."""
    nodes, centroids = forest.nodes, forest.centroids
    if nodes[left]["distinct_count"] < nodes[right]["distinct_count"]:
        left, right = right, left
    node, a, b = nodes[index], nodes[left], nodes[right]
    node["left"], node["right"], node["distance"] = left, right, distance
    node["size"] = a["size"] + b["size"]
    node["distinct_count"] = a["distinct_count"] + b["distinct_count"]
    node["first_row"] = a["first_row"] if a["first_row"] < b["first_row"] else b["first_row"]
    node["distance_sum"] = a["distance_sum"] + b["distance_sum"] + distance

    fraction, magnitude = 0.5 if forest.linkage == codes.MCQUITTY else b["size"] / node["size"], 0.0
    for k in range(centroids.shape[1]):
        value = centroids[left, k] + fraction * (centroids[right, k] - centroids[left, k])
        centroids[index, k] = value
        magnitude += abs(value)
    error = _CENTROID_ERROR * node["distinct_count"] * magnitude
    is_ward, is_squared = forest.linkage <= codes.WARD_D2, forest.linkage == codes.WARD_D2
    node["weight"] = 1 / node["size"] if is_ward else 1.0
    # 2δe ≤ δ² MARGIN + e² / MARGIN bounds the effect of an error e on a squared distance.
    node["spread"] = 4 * error * error / MARGIN if is_squared else 2 * error
    if is_ward and not (is_squared and forest.term == codes.SQUARE):
        node["spread"] += (1 + MARGIN) * node["distance_sum"] / node["size"]


@helper
def compute_point_distances(
    forest: Forest, out: FloatArray, node: int, columns: FloatArray, start: int
) -> None:
    """Compute δ from the centroid of `node` to the points in `columns` from `start` on."""
    sum_terms(out, forest.centroids[node], columns, start, forest.term, forest.degree)
    apply_root(out, forest.term, forest.degree, 2.0 if forest.linkage == codes.WARD_D2 else 1.0)


@helper
def compute_lower_bound(delta: float, spread_sum: float, weight_sum: float) -> float:
    """Bound the distance between two clusters, given δ and their summed spreads and weights."""
    return (_DELTA_FACTOR * delta - spread_sum) / weight_sum


def compute_radii(forest: Forest, clusters: IndexArray, threshold: float) -> FloatArray:
    """Return radii such that a lower bound is within `threshold` where δ is within their sum."""
    spreads, weights = forest.nodes["spread"][clusters], forest.nodes["weight"][clusters]
    return np.asarray((threshold * weights + spreads) / _DELTA_FACTOR)

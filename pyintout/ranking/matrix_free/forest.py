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
import pandas as pd

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import helper, shared_helper
from pyintout.ranking import codes
from pyintout.ranking.kernels.linkages import Records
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


@shared_helper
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


class DuplicateMerges(NamedTuple):
    """The steps at height 0, with nodes numbered as in `kernels.linkages`."""

    children: IndexArray  # For each step.
    sizes: IndexArray
    first_rows: IndexArray
    roots: IndexArray  # The node of each distinct row, in the order of first occurrence.


def merge_duplicate_rows(columns: FloatArray) -> DuplicateMerges:
    """Merge the identical rows of a p × n array, as R does first: group by group, in row order."""
    row_count = columns.shape[1]
    groups = np.zeros(row_count, np.intp)
    for column in columns:
        value_codes, values = pd.factorize(column + 0.0)  # Adding 0 converts -0.0 to 0.0.
        groups, keys = pd.factorize(groups * len(values) + value_codes)
        if len(keys) == row_count:
            break
    rows, group_sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    group_stops = group_sizes.cumsum()
    group_starts = np.repeat(group_stops - group_sizes, group_sizes)
    sizes = np.arange(1, row_count + 1) - group_starts
    nodes, merged = rows.copy(), np.flatnonzero(sizes > 1)
    nodes[merged] = row_count + np.arange(len(merged))
    children = np.column_stack([nodes[merged - 1], rows[merged]])
    first_rows = rows[group_starts[merged]]
    return DuplicateMerges(children, sizes[merged], first_rows, nodes[group_stops - 1])

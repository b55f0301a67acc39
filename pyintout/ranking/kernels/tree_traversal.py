"""Traversals of R's merge table, in which row i is -i - 1 and the cluster of step s is s + 1."""

import math

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import helper, kernel
from pyintout.ranking import codes


@kernel
def compute_cluster_sizes(merge: IndexArray) -> IndexArray:
    """Return the row counts of the two clusters that each step merges."""
    sizes = np.empty((len(merge), 2), np.intp)
    for step in range(len(merge)):
        for side in range(2):
            node = merge[step, side]
            sizes[step, side] = 1 if node < 0 else sizes[node - 1, 0] + sizes[node - 1, 1]
    return sizes


@kernel
def compute_leaf_order(merge: IndexArray) -> IndexArray:
    """Return the row indices in dendrogram order, from left to right."""
    sizes = compute_cluster_sizes(merge)
    order = np.empty(len(merge) + 1, np.intp)
    starts = np.empty(len(merge), np.intp)
    starts[-1] = 0
    for step in range(len(merge) - 1, -1, -1):
        for side in range(2):
            node = merge[step, side]
            start = starts[step] + side * sizes[step, 0]
            if node < 0:
                order[start] = -node - 1
            else:
                starts[node - 1] = start
    return order


@kernel
def score_rows(
    merge: IndexArray, height: FloatArray, method: int, sz_perc: float, share_ties: bool
) -> FloatArray:
    """Return an n × 3 array: each row's score, and the cluster size and height that gave it.

    A row's score is the maximum over the clusters that contain it; the latest step wins a tie.
    The size and the height are NaN where the score is 0.
    """
    row_count = len(merge) + 1
    sizes = compute_cluster_sizes(merge)
    size_limit = max(round(sz_perc * row_count), 2)
    # One entry per tree node: the rows, then the clusters in step order.
    results = np.empty((2 * row_count - 1, 3))
    results[-1, 0] = 0.0
    results[-1, 1] = results[-1, 2] = math.nan
    for step in range(row_count - 2, -1, -1):
        parent = row_count + step
        smaller_side = 0 if sizes[step, 0] < sizes[step, 1] else 1
        size = sizes[step, smaller_side]
        other_size = sizes[step, 1 - smaller_side]
        score = _score_step(method, size, other_size, step + 1, row_count, size_limit)
        is_scored = not (share_ties and height[step] == 0)
        for side in range(2):
            node = merge[step, side]
            child = -node - 1 if node < 0 else row_count + node - 1
            is_higher = is_scored and side == smaller_side and score > results[parent, 0]
            results[child, 0] = score if is_higher else results[parent, 0]
            results[child, 1] = size if is_higher else results[parent, 1]
            results[child, 2] = height[step] if is_higher else results[parent, 2]
    return results[:row_count]


@helper
def _score_step(
    method: int, size: int, other_size: int, step: int, row_count: int, size_limit: int
) -> float:
    """Return the score of the smaller cluster, of `size` rows, at the 1-based `step`."""
    step_count = row_count - 1
    if method == codes.SIZE_DIFF:
        return (other_size - size) / (other_size + size)
    if method == codes.LINEAR:
        if size > size_limit:
            return 0.0
        return (1 - (size - 1) / (row_count - 2)) * (step / step_count)
    if size >= 2 * size_limit:
        return 0.0
    size_margin = 2 * size_limit - size
    remaining_steps = step_count - step
    size_factor = 1 - math.exp(-4 * size_margin * size_margin / (4 * size_limit * size_limit))
    step_factor = math.exp(-2 * remaining_steps * remaining_steps / (step_count * step_count))
    return size_factor * step_factor

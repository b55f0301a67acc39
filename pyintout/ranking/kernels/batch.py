"""Score many small groups in one call, since a call from Python costs more than a small group."""

import math

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.jit import kernel
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.kernels import agglomerate, tree_traversal


@kernel
def score_small_groups(
    coordinates: Coordinates,
    group_sizes: IndexArray,
    linkage: int,
    method: int,
    sz_perc: float,
    share_ties: bool,
) -> FloatArray:
    """Return the results of `score_rows` for consecutive groups, of which the first is largest.

    The rows of a group with an invalid distance get NaN.
    """
    distances = np.empty(group_sizes[0] * (group_sizes[0] - 1) // 2)
    results = np.empty((coordinates.columns.shape[1], 3))
    start = 0
    for size in group_sizes:
        is_valid, merge, height = agglomerate.cluster_row_range(
            coordinates, start, start + size, linkage, distances
        )
        if is_valid:
            group_results = tree_traversal.score_rows(merge, height, method, sz_perc, share_ties)
            # Numba compiles this loop much faster than a slice assignment.
            for row in range(size):
                for column in range(3):
                    results[start + row, column] = group_results[row, column]
        else:
            results[start : start + size] = math.nan
        start += size
    return results

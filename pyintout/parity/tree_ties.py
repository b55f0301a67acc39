"""Recognize a tree that differs from ours only by how rounding broke a tie.

A compiler that fuses multiplication and addition, as on ARM, changes the last bit of a distance.
R's tree is then still a valid clustering of our distances, which these functions check.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout.exceptions import InputError
from pyintout.io.r.objects import to_python
from pyintout.parity.comparison import TOLERANCE, Difference
from pyintout.parity.replay import Replay, compare_with_call
from pyintout.ranking.codes import COMPLETE, LINKAGES, METHODS, SINGLE
from pyintout.ranking.result import Ranking
from pyintout.ranking.tree import Tree
lazy from pyintout.ranking.kernels import linkages, tree_traversal

# Relative to the values compared; thousands of times the rounding error of one operation.
_TIE_TOLERANCE = 1e-12


def explain_rounded_tie(replay: Replay, mismatches: Sequence[Difference]) -> str | None:
    """Name the first step that differs, if R's result follows from a valid tree."""
    result, value = replay.result, replay.call.value
    if not isinstance(result, Ranking | Tree):
        return None
    ranking = result if isinstance(result, Ranking) else None
    actual_tree = result.hie if isinstance(result, Ranking) else result
    try:
        r_tree = to_python(value.members.get("hie", value))
        if not isinstance(r_tree, Tree) or r_tree.merge.shape != actual_tree.merge.shape:
            return None
        if not len(steps := np.flatnonzero((r_tree.merge != actual_tree.merge).any(axis=1))):
            return None
        order = tree_traversal.compute_leaf_order(r_tree.merge.copy())
        tree = Tree(r_tree.merge, r_tree.height, order, actual_tree.labels, actual_tree.method)
        distances = replay.arguments["d"] if ranking is None else ranking.dist
        is_valid = _are_valid_splits if tree.method == "diana" else _are_valid_merges
        if not is_valid(tree, distances.to_frame().to_numpy(copy=True)):
            return None
    except InputError:
        return None
    emulated = tree if ranking is None else _score_tree(ranking, tree)
    if not all(difference.agrees for difference in compare_with_call(replay.call, emulated)):
        return None
    return (
        f"The trees first differ at step {steps[0] + 1} of {len(tree.merge)}, "
        f"at height {tree.merge_height[steps[0]]:.6g}."
    )


def _score_tree(ranking: Ranking, tree: Tree) -> Ranking:
    """Return `ranking` with the scores of `tree`."""
    method, sz_perc = METHODS.index(ranking.options["method"]), ranking.options.get("sz_perc", 0.0)
    table = tree_traversal.score_rows(
        tree.merge.copy(), tree.merge_height.copy(), method, float(sz_perc), False
    )
    scores = ranking.prob_outliers.copy()
    scores.iloc[:] = table[-len(scores) :, 0]
    return Ranking(scores, tree, ranking.dist, data=ranking.data, test_data=ranking.test_data)


def _are_valid_merges(tree: Tree, matrix: FloatArray) -> bool:
    """Follow the merges of `tree`, and check that each joins a nearest pair at its height."""
    heights, linkage = tree.height, LINKAGES.index(tree.method)
    if tree.method == "ward.D2":
        matrix **= 2
        heights = heights**2
    np.fill_diagonal(matrix, np.inf)
    # A lower bound for each row, refreshed only when it contradicts a merge.
    row_minima = matrix.min(axis=1)
    sizes = np.ones(len(matrix))
    slots: list[int] = []
    # A height may be a difference of earlier ones, whose rounding it then inherits.
    tolerances = TOLERANCE * np.maximum.accumulate(np.abs(heights))
    for nodes, height, tolerance in zip(tree.merge.tolist(), heights, tolerances, strict=True):
        first, second = sorted(-node - 1 if node < 0 else slots[node - 1] for node in nodes)
        distance = matrix[first, second]
        limit = distance - _TIE_TOLERANCE * abs(distance)
        stale_rows = np.flatnonzero(row_minima < limit)
        row_minima[stale_rows] = matrix[stale_rows].min(axis=1)
        if row_minima.min() < limit or abs(distance - height) > tolerance:
            return False
        rows: Any = matrix[first], matrix[second], distance, sizes[first], sizes[second], sizes
        # The kernel's formula takes arrays, except where it compares.
        if linkage in (SINGLE, COMPLETE):
            merged = (np.minimum if linkage == SINGLE else np.maximum)(*rows[:2])
        else:
            merged = np.asarray(linkages.compute_merged_distance(linkage, *rows))
        merged[[first, second]] = np.inf
        matrix[first] = matrix[:, first] = merged
        matrix[second] = matrix[:, second] = np.inf
        np.minimum(row_minima, merged, out=row_minima)
        row_minima[first], row_minima[second] = merged.min(), np.inf
        sizes[first] += sizes[second]
        slots.append(first)
    return True


def _are_valid_splits(tree: Tree, matrix: FloatArray) -> bool:
    """Check that `diana` could make each split of `tree`, at the cluster's diameter."""
    # Where a cluster has its parent's diameter, `merge` does not show the order of the two splits,
    # so the splits are read from the heights between adjacent leaves.
    segments = [(0, len(matrix))]
    while segments:
        start, stop = segments.pop()
        if stop - start < 2:
            continue
        rows, heights = tree.order[start:stop], tree.height[start : stop - 1]
        block = matrix[np.ix_(rows, rows)]
        if abs(block.max() - heights.max()) > TOLERANCE * heights.max():
            return False
        for left_size in (np.flatnonzero(heights == heights.max()) + 1).tolist():
            is_left = np.arange(len(rows)) < left_size
            if _is_valid_splinter(block, is_left) or _is_valid_splinter(block, ~is_left):
                segments += [(start, start + left_size), (start + left_size, stop)]
                break
        else:
            return False
    return True


def _is_valid_splinter(block: FloatArray, splinter_mask: BoolArray) -> bool:
    """Return whether some order of tied moves builds exactly the splinter group."""
    tolerance = _TIE_TOLERANCE * block.max()
    rest_mask = np.ones(len(block), dtype=bool)
    rest_sums, splinter_sums = block.sum(axis=1), np.zeros(len(block))
    for moved_count in range(len(block) - 1):
        gains = rest_sums / (len(block) - moved_count - 1) - splinter_sums / max(moved_count, 1)
        max_gain = gains[rest_mask].max()
        if not len(candidates := np.flatnonzero(rest_mask & splinter_mask)):
            return bool(max_gain <= tolerance)
        row = candidates[gains[candidates].argmax()]
        if gains[row] < max(max_gain, 0) - tolerance:
            return False
        rest_mask[row] = False
        rest_sums -= block[row]
        splinter_sums += block[row]
    return True

"""R on ARM, simulated by distances that are summed with fused multiply-adds."""

import itertools
import math

import numpy as np
import pytest

import pyintout as po
from pyintout.io.r.values import RValue
from pyintout.parity.calls import RCall
from pyintout.parity.verification import verify_call
from r_reference.cases import LINKAGES


def compute_fused_distances(table):
    def compute_distance(first, second):
        total = 0.0
        for gap in first - second:
            total = math.fma(gap, gap, total)
        return math.sqrt(total)

    return po.Dist([compute_distance(*pair) for pair in itertools.combinations(table, 2)])


def to_r(value, **attributes):
    if isinstance(value, RValue):
        return value
    if isinstance(value, str):
        return RValue("character", [value])
    if isinstance(value, dict):
        attributes["names"] = RValue("character", list(value))
        return RValue("list", list(map(to_r, value.values())), attributes)
    array = np.asarray(value, dtype=float)
    return RValue("double", array.ravel("F"), {"dim": to_r(array.shape)} if array.ndim > 1 else {})


def verify_ranking(table, linkage, distances, score_offset=0.0):
    """Verify a call on `table` whose recorded value was computed from `distances`."""
    clus = {"alg": "diana"} if linkage == "diana" else {"alg": "hclust", "meth": linkage}
    ranking = po.outliers_ranking(distances, clus=clus)
    tree = ranking.hie
    members = {"merge": tree.merge, "height": tree.height, "order": tree.order + 1}
    tree_class = to_r("diana" if linkage == "diana" else "hclust")
    value = {
        "rank.outliers": ranking.rank_outliers + 1,
        "prob.outliers": ranking.prob_outliers + score_offset,
        "hie": to_r(members | {"method": linkage}, **{"class": tree_class}),
    }
    arguments = [("data", to_r(table)), ("clus", to_r(clus))]
    return verify_call(RCall("outliers.ranking", arguments, to_r(value)))


def generate_table(seed):
    return np.random.default_rng(seed).integers(0, 10, (40, 3)) / 10


@pytest.mark.parametrize("linkage", [*LINKAGES, "diana"])
def test_every_tree_from_fused_distances_is_explained(linkage):
    tables = map(generate_table, range(12))
    results = [verify_ranking(x, linkage, compute_fused_distances(x)) for x in tables]
    mismatches = [result for result in results if not result.reproduced]
    assert mismatches
    for result in mismatches:
        assert list(result.explanations) == ["rounded_tie"]


def test_the_note_names_the_first_step_that_differs():
    table = np.array([[0.0], [1.0], [10.0], [12.0], [20.0], [22.0]])
    perturbed = table - np.array([[0], [0], [0], [0], [0], [4e-15]])
    (note,) = verify_ranking(table, "single", po.dist(perturbed)).notes
    assert "first differ at step 2 of 5, at height 2." in note


@pytest.mark.parametrize("linkage", ["ward.D", "single", "centroid", "diana"])
def test_a_tie_broken_by_more_than_rounding_is_not_explained(linkage):
    table = generate_table(0)
    noise = np.random.default_rng(1).uniform(-1e-10, 1e-10, table.shape)
    table += noise
    assert verify_ranking(table, linkage, po.dist(table - 2 * noise)).verdict == "differs"


def test_scores_that_do_not_follow_from_the_tree_are_not_explained():
    table = generate_table(2)
    distances = compute_fused_distances(table)
    assert verify_ranking(table, "single", distances).verdict == "known difference"
    assert verify_ranking(table, "single", distances, score_offset=0.01).verdict == "differs"

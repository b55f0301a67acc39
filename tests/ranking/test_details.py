import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import median_abs_deviation

import pyintout as po
from pyintout.ranking.details import DETAIL_COLUMNS
from tests.ranking import naive

PRICES = pd.DataFrame({"price": [9.8, 10.1, 10, 9.9, 10.2, 10, 9.7, 10.3]})


def compute_details(*arguments, **options):
    return po.outliers_ranking(*arguments, **options).to_frame(details=True)


def test_robust_z_separates_prices_with_the_same_score():
    rows = pd.concat(compute_details(PRICES, {"price": [price]}) for price in (12, 100, 1e6))
    assert rows.columns.tolist() == ["score", "rank", *DETAIL_COLUMNS]
    assert rows["score"].tolist() == [7 / 9] * 3
    assert rows[["group_size", "cluster_size", "median"]].to_numpy().tolist() == [[9, 1, 10]] * 3
    assert_allclose(rows["robust_z"], (rows["value"] - 10) / (0.2 * 1.4826), rtol=1e-5)


@given(
    x=naive.generate_tables(), clus=st.sampled_from([{}, {"meth": "centroid"}, {"alg": "diana"}])
)
def test_the_reported_merge_gives_the_score(x, clus):
    ranking = po.outliers_ranking(po.dist(x), clus=clus)
    members = {-row - 1: [row] for row in range(len(x))}
    candidates = [set() for _ in x]
    for step, (left, right) in enumerate(ranking.hie.merge):
        smaller, larger = sorted([members[right], members[left]], key=len)
        members[step + 1] = smaller + larger
        score = (len(larger) - len(smaller)) / (len(larger) + len(smaller))
        for row in smaller:
            candidates[row].add((score, len(smaller), ranking.hie.merge_height[step]))
    actual = ranking.to_frame(details=True)
    for row, (score, size, height) in actual[["score", "cluster_size", "merge_height"]].iterrows():
        assert (score, size, height) in candidates[row] if score else pd.isna([size, height]).all()
    assert actual[["top_variable", "value", "median", "robust_z"]].isna().all(axis=None)


def test_the_top_variable_has_the_largest_absolute_robust_z():
    x = np.random.default_rng(0).normal(size=(40, 4)) * [1, 100, 0.01, 5]
    x[::7, 1] = np.nan
    medians = np.nanmedian(x, axis=0)
    z_scores = (x - medians) / median_abs_deviation(x, scale="normal", nan_policy="omit")
    top_indices = np.nanargmax(np.abs(z_scores), axis=1)
    actual = compute_details(x)
    assert actual["top_variable"].tolist() == top_indices.tolist()
    assert_array_equal(actual["value"], x[range(40), top_indices])
    assert_array_equal(actual["median"], medians[top_indices])
    assert_allclose(actual["robust_z"], z_scores[range(40), top_indices])


@pytest.mark.parametrize("equal_values", [[0.1] * 7, [0.1] * 4 + [0.3 / 3] * 3, [0.1, 0.3 / 3] * 4])
def test_robust_z_is_finite_when_most_values_are_equal(equal_values):
    actual = compute_details({"constant": 3, "price": [*equal_values, 77]})
    assert_allclose(actual["robust_z"], [0] * len(equal_values) + [len(actual) / 1.2533], rtol=1e-4)
    assert actual["top_variable"].iloc[-1] == "price"


def test_categories_are_never_the_top_variable():
    table = pd.DataFrame({"kind": list("aaab"), "staff": [2, 3, np.nan, 40]})
    actual = compute_details(table, clus={"dist": "gower"})["top_variable"]
    assert actual.fillna("").tolist() == ["staff", "staff", "", "staff"]


def test_intervals_report_a_center_or_a_range():
    lower = np.random.default_rng(0).normal(size=20)
    upper = lower + np.linspace(1, 2, 20)
    lower[3], upper[3] = -50, 50
    actual = compute_details(po.int_data(pd.DataFrame({"t_min": lower, "t_max": upper}))).iloc[3]
    assert (actual["top_variable"], actual["value"]) == ("t range", 100)


def test_details_follow_the_scoring_options():
    options = {"method": "linear", "method_pars": {"sz_perc": 0.4}, "share_ties": True}
    actual = compute_details([7, 7, 7, 7, 7, 30, 31], **options)
    assert actual["cluster_size"].fillna(0).tolist() == [0] * 5 + [2, 1]


def test_a_ranking_without_options_has_no_details():
    ranking = po.outliers_ranking(PRICES)
    with pytest.raises(po.InputError, match="read from R"):
        po.Ranking(ranking.prob_outliers, ranking.hie, ranking.dist).to_frame(details=True)

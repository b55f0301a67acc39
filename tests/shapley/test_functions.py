import pickle
from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyintout as po
from pyintout._utils import arrays, memory
from tests.robust import naive
from tests.synthetic import LATENT_CASES, generate_intervals, replace_values


def build_value_function(data, fit, row):
    """v(S): d² with the variables outside S moved to the barycenter."""
    a, b = (
        data.center_values[row] - fit.mean_c.to_numpy(),
        data.range_values[row] - fit.mean_r.to_numpy(),
    )

    def evaluate_coalition(*coalition):
        inside = np.isin(np.arange(len(a)), coalition)
        return (
            np.linalg.inv(fit.cov)
            * naive.compute_moment_matrix(a * inside, b * inside, data.latent)
        ).sum()

    return evaluate_coalition


def compute_coalition_average(gain, others):
    q = len(others)
    return sum(
        factorial(size) * factorial(q - size) / factorial(q + 1) * gain(coalition)
        for size in range(q + 1)
        for coalition in combinations(others, size)
    )


@pytest.mark.parametrize("case", LATENT_CASES)
def test_values_and_interactions_equal_the_enumeration_of_all_coalitions(case):
    data = generate_intervals(p=5, case=case, shifted=1)
    fit, players = po.imcd(data), set(range(5))
    values, interactions = po.int_shapley(data), po.int_shapley_interaction(data).to_numpy()
    for row in (0, 17):
        v = build_value_function(data, fit, row)
        for j in players:
            expected = compute_coalition_average(
                lambda s, j=j, v=v: v(*s, j) - v(*s), players - {j}
            )
            assert values.iloc[row, j] == pytest.approx(expected, rel=1e-10)
        for j, k in combinations(players, 2):
            expected = compute_coalition_average(
                lambda s, j=j, k=k, v=v: v(*s, j, k) - v(*s, j) - v(*s, k) + v(*s), players - {j, k}
            )
            assert interactions[row, [j, k], [k, j]] == pytest.approx(expected, rel=1e-10)


@given(st.integers(1, 6), st.sampled_from(LATENT_CASES), st.integers(0, 99))
def test_interactions_and_terms_sum_to_shapley_values_and_distance(p, case, seed):
    data = generate_intervals(12, p, case, seed)
    estimates = {"mean": po.int_mean(data), "cov": po.int_cov(data)}
    values = po.int_shapley(data, **estimates)
    np.testing.assert_allclose(values.sum(axis=1), po.imah_dist(data, **estimates))
    for function in (po.int_shapley_interaction, po.int_shapley_decomp):
        parts = function(data, **estimates).to_numpy()
        np.testing.assert_allclose(parts.sum(axis=1), values, atol=1e-11)


@pytest.mark.parametrize("case", LATENT_CASES)
def test_each_term_equals_shapley_values_when_only_its_source_deviates(case):
    data = generate_intervals(case=case)
    fit = po.imcd(data)
    parts = po.int_shapley_decomp(data, fit=fit)
    assert len(parts.terms) == (2 if case == "U_id_symmetric" else 3)
    only_centers = replace_values(data, ranges=np.tile(fit.mean_r, (40, 1)))
    only_ranges = replace_values(data, centers=np.tile(fit.mean_c, (40, 1)))
    for term, isolated in enumerate((only_centers, only_ranges)):
        np.testing.assert_allclose(parts.to_numpy()[:, term], po.int_shapley(isolated, fit=fit))


@pytest.mark.parametrize("case", LATENT_CASES)
def test_the_interaction_of_one_variable_is_the_distance(case):
    data = generate_intervals(p=1, case=case)
    interactions = po.int_shapley_interaction(data)
    np.testing.assert_allclose(interactions.to_numpy().ravel(), po.imah_dist(data))
    assert interactions.top_pairs().empty


def test_interactions_are_invariant_to_shift_and_unit():
    data, unit = generate_intervals(), np.array([1e-6, 3, 1e9])
    moved = replace_values(data, (data.center_values + 100) * unit, data.range_values * unit)
    actual, expected = (po.int_shapley_interaction(x).to_numpy() for x in (moved, data))
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_blocks_of_rows_give_the_same_result(monkeypatch):
    expected = po.int_shapley_interaction(generate_intervals())
    monkeypatch.setattr(arrays, "_BLOCK_VALUE_COUNT", 60)
    blocked = po.int_shapley_interaction(generate_intervals())
    np.testing.assert_allclose(blocked.to_numpy(), expected.to_numpy(), atol=1e-12)
    pd.testing.assert_frame_equal(blocked.top_pairs(2), expected.top_pairs(2))


def test_the_result_is_a_mapping_of_labeled_matrices():
    data = generate_intervals()
    result = po.int_shapley_interaction(data)
    assert list(result) == data.index.tolist()
    assert "row3" in result
    assert "unknown" not in result
    long = result.to_frame().set_index(["row", "variable_1", "variable_2"])["interaction"]
    assert result["row3"].loc["v0", "v2"] == long["row3", "v0", "v2"] == result.to_numpy()[3, 0, 2]
    assert result.loc[["row1", "row2"]] == result.iloc[1:3] != result
    assert pickle.loads(pickle.dumps(result)) == result
    assert "3 x 3 matrix for each of 40 rows" in repr(result)


def test_the_decomposition_in_long_form():
    result = po.int_shapley_decomp(generate_intervals()).loc[["row5", "row2"]]
    long = result.to_frame().set_index(["row", "term", "variable"])["shapley"]
    assert long["row2", "Ranges", "v0"] == result["row2"].loc["Ranges", "v0"]


def test_top_pairs_in_absolute_order():
    result = po.int_shapley_interaction(generate_intervals(p=4))
    matrix = result["row7"]
    pairs = sorted(combinations(matrix.columns, 2), key=lambda pair: -abs(matrix.loc[pair]))
    expected = [[*pair, matrix.loc[pair]] for pair in pairs]
    assert result.top_pairs(99, order="absolute").loc["row7"].to_numpy().tolist() == expected
    assert result.top_pairs(order="absolute").loc["row7"].tolist() == expected[0]
    with pytest.raises(ValueError, match="k must be at least 1"):
        result.top_pairs(0)


@pytest.mark.parametrize("names", [list("abcd"), range(4)])
def test_top_pairs_lists_positive_interactions_and_pads_with_missing_values(names):
    result = po.int_shapley_interaction(po.int_data(generate_intervals(p=4), var_names=list(names)))
    matrix, table = result["row7"], result.top_pairs(6).loc["row7"]
    pairs = sorted(combinations(matrix.columns, 2), key=lambda pair: -matrix.loc[pair])
    expected = [[*pair, matrix.loc[pair]] for pair in pairs if matrix.loc[pair] > 0]
    assert 0 < len(expected) < len(table) == 6
    assert table.iloc[: len(expected)].to_numpy().tolist() == expected
    assert table.iloc[len(expected) :].isna().all(axis=None)
    with pytest.raises(ValueError, match="order must be one of"):
        result.top_pairs(order="largest")


def test_too_many_interactions_are_rejected_but_top_pairs_still_works(monkeypatch):
    fit, data = po.imcd(generate_intervals(200, 30)), generate_intervals(6000, 30)
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 20_000_000)
    with pytest.raises(po.TooLargeError, match=r"0\.04 GB.*top_pairs"):
        po.int_shapley_interaction(data, fit=fit)
    assert len(po.explain(data, fit=fit).top_pairs()) == 6000

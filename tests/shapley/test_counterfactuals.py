from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import pyintout as po
from pyintout.shapley import counterfactuals
from tests import synthetic
from tests.robust import naive


def compute_distance(centers, ranges, fit):
    """Return d² of one row on its observed variables, from the definition."""
    observed = np.flatnonzero(~np.isnan(centers))
    shifts = (centers - fit.mean_c.to_numpy())[observed]
    range_shifts = (ranges - fit.mean_r.to_numpy())[observed]
    precision = np.linalg.inv(fit.cov.to_numpy()[np.ix_(observed, observed)])
    moments = naive.compute_moment_matrix(shifts, range_shifts, fit.latent.take(observed))
    return (precision * moments).sum()


def minimize_distance(centers, ranges, fit, subset):
    def evaluate(values):
        new_centers, new_ranges = centers.copy(), ranges.copy()
        new_centers[subset], new_ranges[subset] = np.split(values, 2)
        return compute_distance(new_centers, new_ranges, fit)

    start = np.r_[fit.mean_c.iloc[subset], fit.mean_r.iloc[subset]]
    bounds = [(None, None)] * len(subset) + [(0, None)] * len(subset)
    return minimize(evaluate, start, bounds=bounds, method="SLSQP", tol=1e-11).fun


def search_all_subsets(centers, ranges, fit, limit):
    observed = np.flatnonzero(~np.isnan(centers))
    for size in range(1, len(observed) + 1):
        distance, subset = min(
            (minimize_distance(centers, ranges, fit, list(subset)), subset)
            for subset in combinations(observed, size)
        )
        if distance <= limit:
            return list(subset), distance
    raise AssertionError("the barycenter is within any limit")


def apply_changes(data, label, changes):
    row = data.index.get_loc(label)
    centers, ranges = data.center_values[row].copy(), data.range_values[row].copy()
    variables = data.columns.get_indexer(changes["variable"])
    centers[variables] = (changes["expected_lower"] + changes["expected_upper"]) / 2
    ranges[variables] = changes["expected_upper"] - changes["expected_lower"]
    return centers, ranges


def perturb_rows(data, row_count, scale, seed=0):
    rng = np.random.default_rng(seed)
    centers, ranges = data.center_values[:row_count], data.range_values[:row_count]
    centers = centers + scale * rng.normal(size=centers.shape) * (rng.random(centers.shape) < 0.6)
    ranges = ranges * np.exp(rng.normal(size=ranges.shape))
    return centers, ranges


def build_data(centers, ranges, template):
    index = pd.Index([f"new{i}" for i in range(len(centers))])
    return po.IntData.from_centers(
        centers, ranges, template.latent, index, template.columns, allow_missing=True
    )


@pytest.mark.parametrize("case", synthetic.LATENT_CASES)
def test_counterfactuals_equal_a_brute_force_search(case):
    history = synthetic.generate_intervals(60, 4, case)
    centers, ranges = perturb_rows(history, 8, scale=6)
    centers[:2, 1] = np.nan
    data = build_data(centers, ranges, history)
    result = po.explain(data, fit=po.imcd(history))
    table = result.find_counterfactuals()
    assert table.index.unique().tolist() == data.index[result.is_outlier].tolist()
    assert table.groupby(level=0).size().nunique() > 1
    for label, changes in table.groupby(level=0):
        row = data.index.get_loc(label)
        subset, distance = search_all_subsets(
            data.center_values[row], data.range_values[row], result.fit, result.limit[label]
        )
        assert changes["variable"].tolist() == data.columns[subset].tolist()
        np.testing.assert_allclose(changes["distance_after"], distance, rtol=1e-6, atol=1e-8)
        changed_distance = compute_distance(*apply_changes(data, label, changes), result.fit)
        np.testing.assert_allclose(changes["distance_after"], changed_distance, atol=1e-9)
        np.testing.assert_array_equal(changes["lower"], data.lower.loc[label].iloc[subset])


def test_expected_range_is_never_negative():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(200, 1))
    centers = np.hstack([shared, -shared]) + 0.6 * rng.normal(size=(200, 2))
    history = po.int_data(np.hstack([centers, rng.gamma(2, 0.1, (200, 2))]), "AllCen_AllRng")
    data = build_data(np.array([[0.0, 30.0]]), np.array([[8.0, 1.0]]), history)
    result = po.explain(data, fit=po.imcd(history))
    changes = result.find_counterfactuals()
    subset, distance = search_all_subsets(
        data.center_values[0], data.range_values[0], result.fit, result.limit.iloc[0]
    )
    assert changes["variable"].tolist() == subset == [1]
    assert changes["expected_upper"].item() == pytest.approx(changes["expected_lower"].item())
    assert changes["distance_after"].item() == pytest.approx(distance)


def test_expected_point_is_the_regression_on_the_other_variables():
    points = synthetic.generate_intervals(80, 3).center_values.copy()
    points[5, 2] += 20
    result = po.explain(points)
    changes = result.find_counterfactuals(5)
    mean, cov = result.fit.mean_c.to_numpy(), result.fit.cov.to_numpy()
    expected = mean[2] + cov[2, :2] @ np.linalg.solve(cov[:2, :2], points[5, :2] - mean[:2])
    assert changes["variable"].tolist() == [2]
    assert changes.columns.tolist() == ["variable", "value", "expected", "distance_after"]
    assert changes["value"].item() == points[5, 2]
    assert changes["expected"].item() == pytest.approx(expected)


def test_expected_value_is_in_the_units_of_the_input():
    rng = np.random.default_rng(0)
    size = np.exp(rng.normal(size=300))
    table = pd.DataFrame({"size": size, "price": 1000 * size * np.exp(rng.normal(0, 0.05, 300))})
    fit = po.explain(table, log_scale=["size", "price"]).fit
    row = pd.DataFrame({"size": [2.0], "price": [2e7]})
    changes = po.explain(row, fit=fit).find_counterfactuals()
    assert changes["variable"].tolist() == ["price"]
    assert changes["expected"].item() == pytest.approx(2000, rel=0.03)


@pytest.mark.parametrize("is_points", [True, False])
@pytest.mark.parametrize("cutoff", ["calibrated", "chi-squared"])
def test_no_negative_value_is_expected_of_a_variable_that_had_none(is_points, cutoff):
    rng = np.random.default_rng(0)
    level = rng.uniform(0, 10, 200)
    lower = np.column_stack(
        [level + rng.normal(0, 0.3, 200), np.abs(level + rng.normal(0, 0.3, 200))]
    )
    lower = np.vstack([lower - [5, 0], [-6.5, 40]])
    upper = lower + (0 if is_points else rng.uniform(0.2, 0.4, lower.shape))
    data = po.int_data(np.hstack([lower, upper]))
    result = po.explain(data, cutoff=cutoff)
    name = "expected" if is_points else "expected_lower"
    unconstrained = po.explain(data, fit=replace(result.fit, is_nonnegative=None))
    assert unconstrained.find_counterfactuals(200)[name].iloc[-1] < -0.5
    changes = result.find_counterfactuals(200)
    assert changes[name].iloc[-1] >= 0
    variables = changes["variable"].to_numpy(int)
    lower[200, variables] = changes[name]
    upper[200, variables] = changes["expected" if is_points else "expected_upper"]
    changed = po.explain(po.int_data(np.hstack([lower, upper])), fit=result.fit)
    assert changed.distance[200] == pytest.approx(changes["distance_after"].iloc[0])
    assert not changed.is_outlier[200]


def test_greedy_extension_brings_every_row_within_its_limit(monkeypatch):
    history = synthetic.generate_intervals(200, 9)
    data = build_data(*perturb_rows(history, 40, scale=5), history)
    result = po.explain(data, fit=po.imcd(history))
    exact_sizes = result.find_counterfactuals().groupby(level=0).size()
    monkeypatch.setattr(counterfactuals, "_MAX_SMALL_SUBSETS", 9)
    table = result.find_counterfactuals()
    for label, changes in table.groupby(level=0):
        distance = compute_distance(*apply_changes(data, label, changes), result.fit)
        np.testing.assert_allclose(changes["distance_after"], distance, atol=1e-9)
        assert distance <= result.limit[label]
    assert (table.groupby(level=0).size() - exact_sizes).between(0, 2).all()


@pytest.mark.parametrize("shift", [1e9, 1e100])
def test_size_of_an_extreme_value_does_not_change_the_counterfactual(shift):
    history = synthetic.generate_intervals(100, 5)
    centers = np.tile(history.center_values[0], (2, 1))
    centers[:, 3] += 7
    centers[:, 1] += [100, shift]
    data = build_data(centers, np.tile(history.range_values[0], (2, 1)), history)
    table = po.explain(data, fit=po.imcd(history)).find_counterfactuals()
    table = table.drop(columns=["lower", "upper"])
    assert table.loc["new1", "variable"].tolist() == ["v1", "v3"]
    pd.testing.assert_frame_equal(*(table.loc[x].reset_index(drop=True) for x in data.index))


def test_counterfactuals_scale_with_the_units():
    data, units = synthetic.generate_intervals(60, 3, shifted=3), np.array([1e-9, 1, 1e12])
    scaled = synthetic.replace_values(data, data.center_values * units, data.range_values * units)
    expected, actual = (po.explain(x).find_counterfactuals() for x in (data, scaled))
    factors = units[data.columns.get_indexer(expected["variable"])]
    np.testing.assert_allclose(actual["expected_upper"] / factors, expected["expected_upper"])


def test_degenerate_latent_variables_get_the_typical_range():
    data = po.int_data(synthetic.generate_intervals(60, 3, shifted=1), latent_dist="Degenerated")
    result = po.explain(data)
    changes = result.find_counterfactuals(["row0"])
    ranges = changes["expected_upper"] - changes["expected_lower"]
    np.testing.assert_allclose(ranges, result.fit.mean_r[changes["variable"]])


def test_rows_within_their_limit_have_no_lines():
    result = po.explain(synthetic.generate_intervals(60, 3, shifted=1))
    table = result.find_counterfactuals(~result.is_outlier)
    assert table.empty
    assert table.columns.equals(result.find_counterfactuals().columns)

"""The calibrated fit: its estimates, its error rates, and the tables that it must get right."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyintout as po
from pyintout.robust import calibration
from tests import synthetic
from tests.robust import naive

INPUTS = Path(__file__).parents[1] / "data" / "inputs"
DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(10, 1, shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "debits": lambda rng, shape: -rng.lognormal(size=shape),
    "counts": lambda rng, shape: rng.poisson(0.7, shape).astype(float),
    "indicator": lambda rng, shape: 1.0 * (rng.random(shape) < 0.1),
    "mostly zero": lambda rng, shape: rng.lognormal(size=shape) * (rng.random(shape) < 0.2),
}


def list_outliers(table, **options):
    return np.flatnonzero(po.explain(table, **options).is_outlier).tolist()


@pytest.mark.parametrize("case", synthetic.LATENT_CASES)
@pytest.mark.parametrize(("n", "p"), [(12, 20), (30, 40)])
def test_wide_fit_equals_its_definition(case, n, p):
    data = synthetic.generate_intervals(n, p, case, shifted=1)
    result = po.explain(data, cutoff="calibrated", cutoff_lvl=0.9)
    mask = result.fit.final_z.to_numpy()
    shrinkage = p / (p + 4 * mask.sum())
    expected = naive.compute_shrunk_distances(data, mask, shrinkage)
    np.testing.assert_allclose(result.distance, expected, rtol=1e-9)
    compute_limit = naive.build_limit_function(data, mask, shrinkage)
    assert result.fit.threshold.isolated_limit == pytest.approx(compute_limit(0.9), rel=1e-9)
    assert (expected[~mask] > compute_limit(0.995)).all()
    assert not mask[0]


def test_held_out_distances_equal_refits_with_a_fixed_diagonal():
    values = np.random.default_rng(0).normal(size=(30, 4))
    shrinkage, cov = calibration.get_shrinkage(30, 4), np.cov(values.T, bias=True)

    def compute_distance(row, rows):
        diagonal = shrinkage * np.diag(np.diag(cov)) * 30 / len(rows)
        shrunk_cov = (1 - shrinkage) * np.cov(rows.T, bias=True) + diagonal
        return (row - rows.mean(axis=0)) @ np.linalg.solve(shrunk_cov, row - rows.mean(axis=0))

    distances = np.array([compute_distance(row, values) for row in values])
    expected = [compute_distance(values[k], np.delete(values, k, axis=0)) for k in range(30)]
    np.testing.assert_allclose(calibration.estimate_held_out(distances, 30, 4), expected)


@pytest.mark.parametrize("vector_count", [1, 2])
def test_low_rank_cross_validation_equals_the_dense_one(vector_count, monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(vector_count, 30, 110))
    vectors[:, :-1, 0] = 0
    vectors -= vectors.mean(axis=1, keepdims=True)
    with monkeypatch.context() as patch:
        patch.delattr(calibration, "_invert_folds")
        actual = calibration.cross_validate(vectors, 0.4, 0.01)
    monkeypatch.setattr(calibration, "_MIN_LOW_RANK_VARIABLES", np.inf)
    np.testing.assert_allclose(actual, calibration.cross_validate(vectors, 0.4, 0.01), rtol=1e-9)


def test_incomplete_rows_are_fitted_by_em():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(80, 3)) @ [[1, 0.8, 0.5], [0, 0.6, 0.5], [0, 0, 0.7]]
    values[:, 1:][rng.random((80, 2)) < 0.3] = np.nan
    fit = po.explain(values).fit
    rows = values[fit.final_z]
    mean, cov = naive.fit_em(rows, calibration.get_shrinkage(len(rows), 3), step_count=60)
    # EM stops once a step changes no entry of the scaled covariance by 0.001.
    np.testing.assert_allclose(fit.mean_c, mean, atol=3e-3)
    np.testing.assert_allclose(fit.cov, cov, atol=3e-3)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
@pytest.mark.parametrize(("n", "p", "max_rate"), [(40, 3, 0.05), (300, 1, 0.03), (300, 5, 0.03)])
def test_clean_rows_are_rarely_flagged(name, n, p, max_rate):
    flags = []
    for seed in range(20):
        values = DISTRIBUTIONS[name](np.random.default_rng(seed), (2 * n, p))
        flags.append(po.explain(values, fit=po.fit_detector(values[:n])).is_outlier)
    assert np.reshape(flags, (20, 2, n)).mean(axis=(0, 2)).max() <= max_rate


@pytest.mark.parametrize(("n", "p"), [(20, 10), (12, 30), (59, 10), (60, 10)])
def test_clean_normal_rows_of_small_tables_are_rarely_flagged(n, p):
    tables = [np.random.default_rng(seed).normal(size=(n + 100, p)) for seed in range(20)]
    flags = np.array([po.explain(x, fit=po.fit_detector(x[:n])).is_outlier for x in tables])
    assert max(flags[:, :n].mean(), flags[:, n:].mean()) <= 0.02


@pytest.mark.parametrize("width", [0, 1])
@pytest.mark.parametrize(("n", "p"), [(20, 3), (125, 19), (200, 5), (600, 25)])
def test_a_fifth_of_the_rows_shifted_is_found(width, n, p):
    rng = np.random.default_rng(0)
    lower = rng.normal(size=(n, p))
    lower[: n // 5, 0] += rng.uniform(10, 20, n // 5)
    data = po.int_data(np.hstack([lower, lower + width * rng.uniform(1, 2, (n, p))]))
    assert po.explain(data).is_outlier[: n // 5].all()


@pytest.mark.parametrize("width", [0, 0.5])
@pytest.mark.parametrize(("n", "count"), [(12, 1), (20, 4), (300, 30)])
def test_gross_values_in_a_constant_variable_are_found(width, n, count):
    lower = np.column_stack([np.full(n, 2.5), np.random.default_rng(0).normal(size=n)])
    lower[:count, 0] = 1e6
    assert po.explain(po.int_data(np.hstack([lower, lower + width]))).is_outlier[:count].all()


@pytest.mark.parametrize("value", [100, 1.0, 1e-9, -3])
def test_any_other_value_of_a_zero_variable_is_flagged(value):
    history = pd.DataFrame({"errors": 0.0, "load": np.random.default_rng(0).normal(size=50)})
    today = pd.DataFrame({"errors": [0, value], "load": 0.0})
    result = po.explain(today, fit=po.fit_detector(history))
    assert result.is_outlier.tolist() == [False, True]
    assert result.find_counterfactuals()[["variable", "expected"]].values.tolist() == [
        ["errors", 0]
    ]


def test_small_change_of_a_constant_price_is_not_flagged():
    assert list_outliers([9.99] * 16 + [9.98]) == []
    assert list_outliers([9.99] * 16 + [99.9]) == [16]


def test_sensor_that_stops_does_not_make_the_other_season_an_outlier():
    rng = np.random.default_rng(0)
    season = 10 * np.sin(2 * np.pi * np.arange(365) / 365)
    values = season[:, None] + rng.normal(size=(365, 3))
    values[180:, 2] = np.nan
    assert len(list_outliers(values)) <= 7


def test_isolated_value_is_flagged_although_a_long_tail_raises_the_limit():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.standard_cauchy(2000), rng.uniform(-1, 1, 2000)])
    table[7] = [0, 4]
    result = po.explain(table)
    threshold = result.fit.threshold
    assert threshold.isolated_limit == result.limit[7] < result.distance[7] < threshold.limit
    assert result.is_outlier.mean() <= 0.021


def test_center_returns_toward_the_start_from_moderate_outliers():
    values = np.random.default_rng(0).normal(size=(2000, 4))
    values[:300] += 1.6
    fit = po.explain(values).fit
    assert fit.final_z[:300].mean() > 0.9
    start_mean, grown_mean = values[fit.raw_z].mean(axis=0), values[fit.final_z].mean(axis=0)
    np.testing.assert_allclose(fit.mean_c, 0.75 * start_mean + 0.25 * grown_mean)
    assert (np.abs(start_mean) < grown_mean / 2).all()


@pytest.mark.parametrize(
    ("name", "outliers", "max_rate"),
    [
        ("fixed-price", [11], 1 / 12),
        ("discrete-levels", [123], 0.03),
        ("rare-indicator", [], 0.03),
        ("clean-normal", [], 0.03),
        ("sparse-column", [], 0.03),
        ("debit-credit", [7], 1 / 30),
    ],
)
def test_sample_files_get_the_right_verdicts(name, outliers, max_rate):
    result = po.explain_file(INPUTS / name / "input.csv")
    assert result.is_outlier.iloc[outliers].all()
    assert result.is_outlier.mean() <= max_rate
    assert result.is_judged.all()


@given(
    st.integers(0, 10**6),
    st.sampled_from([8, 25, 120]),
    st.lists(st.sampled_from([*DISTRIBUTIONS, "constant"]), min_size=1, max_size=6),
    st.sampled_from([0, 0.15]),
)
def test_no_flag_depends_on_units_or_on_the_order_of_rows_and_columns(seed, n, names, missing_rate):
    rng = np.random.default_rng(seed)
    columns = [np.full(n, 2.5) if x == "constant" else DISTRIBUTIONS[x](rng, n) for x in names]
    values = np.column_stack(columns)
    values[rng.random(values.shape) < 0.03] *= 30
    values[6:][rng.random(values[6:].shape) < missing_rate] = np.nan
    rows, variables = rng.permutation(n), rng.permutation(len(names))
    units = 10 ** rng.uniform(-9, 9, len(names))
    expected = po.explain(values)
    actual = po.explain((values * units)[rows][:, variables])
    np.testing.assert_array_equal(actual.is_outlier, expected.is_outlier[rows])
    np.testing.assert_allclose(actual.limit_ratio, expected.limit_ratio[rows], rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("values", [[25] * 3, [20, 22, 25], [0] * 3, [5] * 3])
def test_few_other_values_do_not_become_levels_of_a_constant_price(values):
    assert list_outliers([2.5] * 197 + values) == [197, 198, 199]


def test_negated_table_has_the_same_distances_and_mirrored_counterfactuals():
    values = np.random.default_rng(0).lognormal(size=(101, 2))
    values[3, 0] = 1e4
    positive, negative = po.explain(values), po.explain(-values)
    np.testing.assert_allclose(negative.limit_ratio, positive.limit_ratio)
    expected = positive.find_counterfactuals(3)["expected"]
    np.testing.assert_allclose(negative.find_counterfactuals(3)["expected"], -expected)


def test_rows_that_share_missing_variables_get_the_distance_on_their_observed_block():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 4)) + rng.normal(size=(600, 1))
    values[:, 1:][rng.random((600, 3)) < 0.4] = np.nan
    result = po.explain(values, log_scale=False)
    cov, expected = result.fit.cov.to_numpy(), []
    for row in values - result.fit.mean_c.to_numpy():
        mask = ~np.isnan(row)
        expected.append(row[mask] @ np.linalg.solve(cov[np.ix_(mask, mask)], row[mask]))
    np.testing.assert_allclose(result.distance, expected, rtol=1e-7)

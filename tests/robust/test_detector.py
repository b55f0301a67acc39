import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import pyintout as po
from pyintout.robust.detector import fit_detector
from tests import synthetic
from tests.robust import naive

MASKED_DIRECTORY = Path(__file__).parents[1] / "data" / "masked"


def draw_points(n, p, seed=0):
    return po.IntData.from_points(np.random.default_rng(seed).normal(size=(n, p)))


def create_masked_data():
    """Return a table in which farness flags only some of eight rows shifted by 10σ."""
    points = np.random.default_rng(1).normal(size=(40, 2))
    points[:8, 0] += 10
    return po.int_data(np.hstack([points, points + 0.1]))


def create_constant_variable_data():
    data = synthetic.generate_intervals(40, 3, shifted=1)
    centers, ranges = data.center_values.copy(), data.range_values.copy()
    centers[:, 1], ranges[:, 1] = 0.1, 0.7
    return synthetic.replace_values(data, centers, ranges)


def create_few_distances_data():
    points = np.tile([[0.0, 1], [0, -1], [1, 0], [-1, 0]], (6, 1))
    return po.int_data(np.hstack([points, points + 1]))


def create_incomplete_data():
    data = synthetic.generate_intervals(60, 3, shifted=1)
    centers = np.where(np.arange(180).reshape(60, 3) % 8 == 7, np.nan, data.center_values)
    return synthetic.replace_values(data, centers)


TABLES = {
    "default": lambda: synthetic.generate_intervals(60, 4, shifted=3),
    "points": lambda: draw_points(200, 3),
    "incomplete": create_incomplete_data,
    "one_variable": lambda: synthetic.generate_intervals(30, 1, shifted=2),
    "few_rows": lambda: synthetic.generate_intervals(23, 4, shifted=2),
    "exact_fit": create_constant_variable_data,
    "few_distances": create_few_distances_data,
    "masking": create_masked_data,
}


@pytest.mark.parametrize("reason", TABLES)
def test_default_selects_the_rule_and_states_the_reason(reason):
    data = TABLES[reason]()
    result = po.explain(data)
    assert result.fit.threshold.reason == reason
    assert result.cutoff == ("farness" if reason == "default" else "calibrated")
    is_aida_available = reason not in ("default", "exact_fit", "few_distances")
    assert ("cutoff='farness'" in result.describe_rule()) == is_aida_available
    assert result.describe_rule() in repr(result)
    reloaded_fit = pickle.loads(pickle.dumps(result.fit))
    assert po.explain(data, fit=reloaded_fit).to_frame().equals(result.to_frame())


@pytest.mark.parametrize("case", synthetic.LATENT_CASES)
def test_new_row_limit_is_the_cross_validated_limit_unless_a_cutoff_is_named(case):
    data, new_data = (synthetic.generate_intervals(30, 4, case, seed) for seed in (0, 1))
    fit = po.imcd(data)
    farness_limit = po.int_outliers(fit.robust_dist).cutoff_value
    expected = naive.build_limit_function(data, fit.final_z.to_numpy(), shrinkage=0)(0.995)
    assert expected > farness_limit
    assert po.explain(new_data, fit=fit).cutoff_value == pytest.approx(expected, rel=1e-9)
    assert po.explain(new_data, fit=fit, cutoff="farness").cutoff_value == farness_limit
    assert po.explain(data, fit=fit).cutoff_value == farness_limit
    mixed = po.IntData.concat(
        [data[:1], po.int_data(new_data[:1].with_latent(data.latent), obs_names=["new"])]
    )
    np.testing.assert_allclose(po.explain(mixed, fit=fit).cutoff_value, [farness_limit, expected])


def test_fit_without_prediction_limit_uses_the_f_limit_for_new_rows():
    fit = replace(po.imcd(draw_points(20, 5)), prediction=None)
    h = fit.final_z.sum()
    expected = (h**2 - 1) * 5 / (h * (h - 5)) * stats.f.ppf(0.95, 5, h - 5)
    assert po.explain(draw_points(3, 5, seed=1), fit=fit).cutoff_value == pytest.approx(expected)


@pytest.mark.parametrize(("name", "count"), [("masked_outlier_12", 1), ("masked_outliers_40", 8)])
def test_outliers_that_saturate_farness_are_flagged(name, count):
    data = po.read_intervals(MASKED_DIRECTORY / f"{name}.csv")
    expected = np.arange(len(data)) < count
    np.testing.assert_array_equal(po.explain(data).is_outlier, expected)
    fit = po.imcd(data)
    assert (fit.farness_probs <= 0.95).all()
    np.testing.assert_array_equal(~fit.final_z, expected)
    raw_distances = po.imcd(data, cutoff="raw").robust_dist
    np.testing.assert_array_equal(po.int_outliers(raw_distances).is_outlier, expected)


def test_default_finds_outliers_that_farness_masks():
    data = create_masked_data()
    assert np.flatnonzero(po.explain(data).is_outlier).tolist() == list(range(8))
    assert not po.explain(data, cutoff="farness").is_outlier[:8].all()


@pytest.mark.parametrize("name", ["creditcard", "cars", "entrecampos"])
def test_default_keeps_aidas_results_on_published_tables(name):
    data = getattr(po.datasets, f"load_{name}")().int_data
    result, fit = po.explain(data), po.imcd(data)
    assert result.distance.equals(fit.robust_dist)
    assert result.is_outlier.equals(po.int_outliers(fit.robust_dist).is_outlier)


@pytest.mark.parametrize(
    "settings", [{"cutoff_lvl": 0.95}, {"m": 15}, {"imcd_cutoff": "farness"}, {"cutoff": "farness"}]
)
def test_naming_a_setting_selects_aidas_rule(settings):
    data = synthetic.generate_intervals(20, 4, shifted=1)
    result, fit = po.explain(data, fit=fit_detector(data, **settings)), po.imcd(data)
    assert result.distance.equals(fit.robust_dist)
    assert result.is_outlier.equals(po.int_outliers(fit.robust_dist).is_outlier)


@pytest.mark.parametrize("cutoff", ["adjbox", "chi-squared", "F-dist", "calibrated"])
def test_fit_of_an_explanation_keeps_its_cutoff(cutoff):
    data = synthetic.generate_intervals(40, 3, shifted=2)
    result = po.explain(data, cutoff=cutoff)
    assert po.explain(data, fit=result.fit).to_frame().equals(result.to_frame())
    expected = po.explain(data, cutoff=cutoff, cutoff_lvl=0.8).to_frame()
    assert po.explain(data, fit=result.fit, cutoff_lvl=0.8).to_frame().equals(expected)


@pytest.mark.parametrize("reason", TABLES)
def test_default_is_invariant_to_units(reason):
    data = TABLES[reason]()
    units = np.array([3e-40, 7e11, 0.1, 1])[: data.shape[1]]
    scaled = synthetic.replace_values(data, data.center_values * units, data.range_values * units)
    actual, expected = po.explain(scaled), po.explain(data)
    np.testing.assert_allclose(actual.distance, expected.distance, rtol=1e-9)
    np.testing.assert_allclose(actual.limit, expected.limit, rtol=1e-6)


def test_differences_by_rounding_are_not_outliers():
    prices = np.r_[np.full(20, 0.3), 0.1 + 0.2, 30.0]
    result = po.explain(po.IntData.from_points(prices[:, None]))
    assert np.flatnonzero(result.is_outlier).tolist() == [21]


def test_very_small_table_has_a_warning():
    with pytest.warns(po.PyintoutWarning, match="fewer than 6 rows"):
        assert po.explain(draw_points(4, 2)).notes


@pytest.mark.parametrize(
    ("n", "arguments", "message"),
    [
        (2, {}, "at least 3 rows with a value; got 2"),
        (30, {"cutoff": "raw"}, "cutoff must be one of"),
        (30, {"cutoff": "calibrated", "m": 20}, "m does not apply to cutoff='calibrated'"),
        (30, {"cutoff": "calibrated", "cutoff_lvl": 2}, "^cutoff_lvl must be a probability"),
        (30, {"imcd_cutoff_lvl": 2}, "^imcd_cutoff_lvl must be a probability"),
        (3, {"seed": 2**40}, "seed must"),
        (30, {"log_scale": [5]}, "log_scale has 5"),
        (30, {"log_scale": True}, "log_scale must be"),
        (30, {"log_scale": [0]}, "negative in over 5%"),
        (30, {"log_scale": [0], "cutoff": "farness"}, "log_scale applies only"),
    ],
)
def test_fit_detector_rejects_invalid_arguments(n, arguments, message):
    with pytest.raises(po.InputError, match=message):
        fit_detector(draw_points(n, 2), **arguments)


def test_calibrated_cutoff_rejects_an_imcd_fit():
    data = draw_points(30, 2)
    with pytest.raises(po.InputError, match="requires a calibrated fit"):
        po.explain(data, fit=po.imcd(data), cutoff="calibrated")


def test_error_from_farness_reweighting_suggests_a_setting_that_works():
    data = po.IntData.from_points(np.repeat([2.5, 250], [18, 12])[:, None])
    with pytest.raises(po.InputError, match="imcd_cutoff='raw'"):
        po.explain(data, cutoff="adjbox")
    assert fit_detector(data, cutoff="adjbox", imcd_cutoff="raw").threshold.cutoff == "adjbox"


@pytest.mark.filterwarnings("ignore:only extreme")
@pytest.mark.parametrize("p", [1, 4])
def test_three_rows_are_all_fitted_and_none_is_flagged(p):
    result = po.explain(draw_points(3, p))
    assert result.in_fit.all()
    assert not result.is_outlier.any()


@pytest.mark.parametrize("n", [8, 50])
def test_variance_that_underflows_is_an_error(n):
    data = po.IntData.from_points(draw_points(n, 2).center_values * [1, 1e-170])
    with pytest.raises(po.InputError, match="variable 1 differ by less than 1e-140"):
        po.explain(data)


@pytest.mark.parametrize(
    ("n", "p", "reason"), [(34, 5, "few_rows"), (84, 10, "few_rows"), (85, 10, "default")]
)
def test_intervals_need_more_rows_per_variable_as_variables_increase(n, p, reason):
    assert fit_detector(synthetic.generate_intervals(n, p)).threshold.reason == reason


def test_naming_aidas_cutoff_gives_aidas_numbers_for_ordinary_numbers():
    table = np.random.default_rng(0).lognormal(size=(100, 3))
    result, fit = po.explain(table, cutoff="farness"), po.imcd(po.IntData.from_points(table))
    assert result.fit.scales is None
    assert result.distance.equals(fit.robust_dist)
    assert result.is_outlier.equals(po.int_outliers(fit.robust_dist).is_outlier)


def test_level_alone_keeps_the_calibrated_fit_for_ordinary_numbers():
    result = po.explain(draw_points(100, 2), cutoff_lvl=0.9)
    assert (result.cutoff, result.cutoff_lvl) == ("calibrated", 0.9)


def test_fit_prints_the_rule_that_it_applies():
    fit = fit_detector(po.datasets.load_creditcard().int_data, cutoff="chi-squared")
    assert repr(fit).endswith("cutoff='chi-squared', cutoff_lvl=0.975, limit=12.83)")


def test_long_table_gets_the_cross_validated_limit_without_folds(monkeypatch):
    data = draw_points(25_000, 2)
    actual = po.imcd(data).prediction.compute_limit(0.995)
    monkeypatch.setattr("pyintout.robust.imcd._MAX_CROSS_VALIDATED_ROWS_PER_VARIABLE", np.inf)
    assert actual == pytest.approx(po.imcd(data).prediction.compute_limit(0.995), rel=1e-3)

"""The plots of each kind of explanation, and of variables on a log scale."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num

import pyintout as po
from pyintout import plots
from tests.plots.explanations import (
    KINDS,
    make_explanation,
    make_intervals,
    make_isolated_explanation,
    make_skewed_table,
)
from tests.plots.inspection import (
    get_cutoff_levels,
    get_legend_labels,
    get_points,
    get_scatter_layers,
    get_strings,
)

RANKING_PLOTS = {"plot_scores", "plot_dendrogram"}
NAMES = [name for name in plots.__all__ if name.islower() and name not in RANKING_PLOTS]
UNDEFINED_PLOTS = {
    ("plot_scatter_int", "one_variable"): "has one variable",
    ("plot_pairs_int", "one_variable"): "has one variable",
    ("plot_dist_dist", "wide"): "no classical covariance",
    ("plot_dist_dist", "grouped"): "one result of explain",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", NAMES)
def test_plot_has_finite_axis_limits_or_names_the_cause(name, kind):
    plot, result = getattr(plots, name), make_explanation(kind)
    if message := UNDEFINED_PLOTS.get((name, kind)):
        with pytest.raises(po.InputError, match=message):
            plot(result)
        return
    is_singular = name == "plot_dist_dist" and kind in ("constant", "skewed")
    with pytest.warns(po.PyintoutWarning, match="singular") if is_singular else nullcontext():
        ax = plot(result)
    assert ax.has_data()
    assert np.isfinite(ax.dataLim.extents).all()


def test_distance_plot_shows_incomplete_limits_and_unjudged_rows():
    result = make_explanation("incomplete")
    ax = plots.plot_interval_dist(result)
    days = date2num(result.data.index)
    assert get_cutoff_levels(ax) == [result.cutoff_value]
    (crosses,) = (line for line in ax.lines if line.get_marker() == "x")
    (ticks,) = (line for line in ax.lines if line.get_marker() == "_")
    assert list(crosses.get_xdata()) == [days[7]]
    np.testing.assert_array_equal(ticks.get_xdata(), days[[0, 5]])
    np.testing.assert_array_equal(ticks.get_ydata(), result.limit.iloc[[0, 5]])
    assert "1 not judged" in get_legend_labels(ax)


def test_distance_plot_divides_by_the_limit_of_each_group():
    result = make_explanation("grouped")
    ax = plots.plot_interval_dist(result)
    np.testing.assert_allclose(get_points(ax)[:, 1], (result.distance / result.limit).dropna())
    assert get_cutoff_levels(ax) == [1]
    ax = plots.plot_interval_dist(result, result)
    (ticks,) = (line for line in ax.lines if line.get_marker() == "_")
    np.testing.assert_array_equal(ticks.get_ydata(), result.limit.dropna())


def test_row_plots_omit_missing_variables_and_use_the_row_limit():
    result = make_explanation("incomplete")
    label = result.data.index[0]
    waterfall = plots.plot_bar_int_shapley(result, rows=[label])
    assert sorted(get_strings(waterfall.get_yticklabels())[:-1]) == ["v0", "v1", "v3"]
    assert get_cutoff_levels(waterfall, "x") == [result.limit[label]]
    heatmap = plots.plot_int_shapley_inter(result, row=label)
    assert get_strings(heatmap.get_yticklabels()) == ["v0", "v1", "v3"]
    shapley = heatmap.collections[0].get_array()[:, -1]
    np.testing.assert_allclose(shapley, result.shapley.loc[label].dropna())


@pytest.mark.parametrize("name", ["plot_counterfactual", "plot_int_shapley_inter"])
def test_unjudged_row_raises_input_error(name):
    with pytest.raises(po.InputError, match="only rows that were not judged"):
        getattr(plots, name)(make_explanation("incomplete"), row="2024-01-08")


def test_scatter_plot_counts_the_rows_with_missing_intervals():
    ax = plots.plot_scatter_int(make_explanation("incomplete"))
    assert sum(len(collection.get_paths()) for collection in ax.collections) == 78
    assert "2 with a missing value" in ax.get_title("right")


def test_wide_plots_keep_the_shifted_variable():
    ax = plots.plot_radar_int_shapley(make_explanation("wide"))
    assert (ax.get_title("right"), ax.texts[0].get_text()) == ("60 of 70 variables", "v0")


def test_counterfactual_plot_draws_standardized_observed_and_expected_bounds():
    result = make_explanation("calibrated")
    change = result.find_counterfactuals().iloc[0]
    ax = plots.plot_counterfactual(result)
    observed, expected, unchanged = (x.get_offsets()[:, 0] for x in get_scatter_layers(ax))
    center, scale = result.fit.mean_c["v0"], np.sqrt(result.fit.cov.loc["v0", "v0"])
    np.testing.assert_allclose(observed * scale + center, change[["lower", "upper"]].tolist())
    expected_bounds = change[["expected_lower", "expected_upper"]].tolist()
    np.testing.assert_allclose(expected * scale + center, expected_bounds)
    assert len(unchanged) == 6
    assert get_strings(ax.get_yticklabels())[0] == "v0"
    assert get_strings(ax.texts)[1] == "[{:g}, {:g}]".format(*np.round(expected_bounds, 2))
    assert get_legend_labels(ax) == ["Observed", "Expected", "Unchanged", "Typical"]


def test_counterfactual_plot_matches_variables_by_name():
    result = make_explanation("calibrated")
    reordered = po.explain(result.data.iloc[:, ::-1], fit=result.fit)
    expected, actual = (get_points(plots.plot_counterfactual(x)) for x in (result, reordered))
    np.testing.assert_allclose(actual, expected)


def test_counterfactual_plot_writes_points_as_numbers():
    result = make_explanation("points")
    observed, expected = map(float, get_strings(plots.plot_counterfactual(result).texts))
    assert observed == float(f"{result.data.center_values[0, 0]:.6g}")
    assert expected == round(result.find_counterfactuals()["expected"].iloc[0], 2)


def apply_logarithm(values, scale):
    """Return log(x + shift), continued along its tangent above the upper knot."""
    knot, shift = scale["upper_knot"], scale["shift"]
    return np.log(np.minimum(values, knot) + shift) + np.maximum(values - knot, 0) / (knot + shift)


def test_counterfactual_plot_standardizes_the_logarithm_and_annotates_in_input_units():
    result = make_explanation("skewed")
    change, fit = result.find_counterfactuals().iloc[0], result.fit
    ax = plots.plot_counterfactual(result)
    values = change[["value", "expected"]].to_numpy(float)
    logarithms = apply_logarithm(values, fit.scales.loc["v0"])
    expected_x = (logarithms - fit.mean_c["v0"]) / np.sqrt(fit.cov.loc["v0", "v0"])
    actual_x = [layer.get_offsets()[0, 0] for layer in get_scatter_layers(ax)[:2]]
    np.testing.assert_allclose(actual_x, expected_x)
    assert get_strings(ax.texts) == ["123457", f"{change['expected']:.0f}"]
    assert sorted(get_strings(ax.get_yticklabels())) == ["v0 (log)", "v1 (log)", "v2", "zero"]


def test_counterfactual_plot_expects_zero_for_a_variable_that_was_always_zero():
    row = make_skewed_table().iloc[[5]].assign(zero=0.25)
    ax = plots.plot_counterfactual(po.explain(row, fit=make_explanation("skewed").fit))
    assert get_strings(ax.texts) == ["0.25", "0"]


def test_variables_on_a_log_scale_get_logarithmic_axes_in_input_units():
    result = make_explanation("skewed")
    ax = plots.plot_scatter_int(result, variables=["v0", "v2"])
    assert (ax.get_xscale(), ax.get_yscale()) == ("symlog", "linear")
    np.testing.assert_array_equal(get_points(ax)[:, 0], np.sort(make_skewed_table()["v0"]))
    assert (ax.get_xticks() >= 0).all()
    assert plots.plot_intervals(result, variable="v1").get_yscale() == "symlog"
    assert plots.plot_intervals(result.data, variable="v1").get_yscale() == "linear"


def test_pairs_plot_has_ticks_at_equally_spaced_powers_of_ten():
    ax = plots.plot_pairs_int(make_explanation("skewed"))
    is_first_panel = ax.get_xticks() < 0.5
    ticks = np.array(get_strings(ax.get_xticklabels()))[is_first_panel].astype(float)
    slope, intercept = np.polyfit(np.log10(ticks), ax.get_xticks()[is_first_panel], 1)
    assert len(ticks) > 2
    np.testing.assert_allclose(slope * np.log10(ticks) + intercept, ax.get_xticks()[is_first_panel])
    x = get_points(ax)[:, 0]
    assert x[x < 0.5].max() == pytest.approx(slope * np.log10(123_456.7) + intercept)


def test_classical_distances_use_the_scales_of_the_fit():
    table = make_skewed_table()[["v0", "v1", "sparse"]]
    result = po.explain(table)
    logarithms = table[["v0", "v1"]].apply(
        lambda x: apply_logarithm(x, result.fit.scales.loc[x.name])
    )
    classical = po.imah_dist(po.IntData.from_points(logarithms), z=np.ones(200))
    np.testing.assert_allclose(get_points(plots.plot_dist_dist(result))[:, 0], np.sort(classical))


def test_limit_of_an_isolated_value_is_a_tick_and_not_a_second_line():
    result = make_isolated_explanation()
    threshold = result.fit.threshold
    for plot in (plots.plot_interval_dist, plots.plot_dist_dist, plots.plot_bar_int_shapley):
        ax = plot(result)
        (ticks,) = (line for line in ax.lines if line.get_marker() == "_")
        assert get_cutoff_levels(ax) == [threshold.limit]
        assert set(ticks.get_ydata()) == {threshold.isolated_limit}
        assert "Limit of the row" in get_legend_labels(ax)


def test_repeated_label_selects_its_farthest_row():
    table = make_intervals(is_points=True).lower[::-1]
    result = po.explain(table.set_axis(pd.Index([*"ab" * 40])))
    ax = plots.plot_counterfactual(result, "b")
    assert ax.get_title("left") == "b (40)"
    assert get_strings(ax.texts)[0] == f"{table.iloc[-1, 0]:.6g}"
    heatmap = plots.plot_int_shapley_inter(result, row="b").collections[0]
    np.testing.assert_allclose(heatmap.get_array()[:, -1], result.shapley.iloc[-1])


def test_timeline_marks_ordinary_numbers_with_repeated_dates():
    result = make_explanation("repeated")
    ax = plots.plot_timeline(result)
    assert get_legend_labels(ax)[0] == "Above expected"
    assert get_scatter_layers(ax)[0].get_offsets()[0].tolist() == [
        date2num(result.data.index[0]),
        0,
    ]


def test_timeline_marks_changed_and_missing_variables_by_date():
    result = make_explanation("incomplete")
    days = date2num(result.data.index)
    ax = plots.plot_timeline(result)
    missing, higher, *_ = (layer.get_offsets().tolist() for layer in get_scatter_layers(ax))
    assert missing == [[days[0], 2], [days[5], 1], *([days[7], j] for j in range(4))]
    assert [days[0], 0] in higher


def test_timeline_requires_date_labels():
    data = po.int_data(make_intervals(), obs_names=[f"row{i}" for i in range(80)])
    with pytest.raises(po.InputError, match="must be dates; got 'row0'"):
        plots.plot_timeline(po.explain(data))

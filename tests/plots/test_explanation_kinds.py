"""The plots of calibrated, incomplete, point, wide and grouped explanations."""

from contextlib import nullcontext

import numpy as np
import pytest
from matplotlib.dates import date2num

import pyintout as po
from pyintout import plots
from tests.plots.explanations import KINDS, make_explanation, make_intervals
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
    is_singular = (name, kind) == ("plot_dist_dist", "constant")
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
    assert observed == round(result.data.center_values[0, 0], 2)
    assert expected == round(result.find_counterfactuals()["expected_lower"].iloc[0], 2)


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

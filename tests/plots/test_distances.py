import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.dates import ConciseDateFormatter, num2date

import pyintout as po
from pyintout import plots
from tests.plots.inspection import (
    get_annotations,
    get_cutoff_levels,
    get_legend_labels,
    get_points,
    get_scatter_layers,
    get_strings,
)
from tests.synthetic import generate_intervals


def test_explanation_supplies_cutoff_colors_and_labels(result):
    ax = plots.plot_interval_dist(result)
    ascending = result.distance.sort_values()
    np.testing.assert_array_equal(get_points(ax), np.column_stack([np.arange(27), ascending]))
    assert get_strings(ax.get_xticklabels()) == list(ascending.index)
    assert get_cutoff_levels(ax) == [result.cutoff_value]
    assert get_legend_labels(ax) == ["Inlier", "Outlier", "farness at 0.9: 11.0"]
    assert get_annotations(ax) == {
        "MercedesClasseS": (26, ascending.iloc[26]),
        "MercedesSL": (25, ascending.iloc[25]),
    }
    assert [len(layer.get_offsets()) for layer in get_scatter_layers(ax)] == [25, 2]


def test_fit_draws_no_cutoff(result):
    # The fit's cutoff_value applies to the distances before reweighting.
    ax = plots.plot_interval_dist(result.fit, sort_obs=False)
    np.testing.assert_array_equal(get_points(ax)[:, 1], result.fit.robust_dist)
    assert get_cutoff_levels(ax) == []


@pytest.mark.parametrize(
    ("cutoff", "label", "entries", "lines"),
    [
        (5, None, ["Cutoff: 5.00"], [5]),
        ([5, 7], ["mild", "_far"], ["mild: 5.00", "_far: 7.00"], [5, 7]),
        ({"mild": 5, "far": 7}, None, ["mild: 5.00", "far: 7.00"], [5, 7]),
        ((0.5, 7), "adjbox", ["adjbox: 0.50, 7.00"], [0.5, 7]),
        ((-2, 7), "adjbox", ["adjbox: 7.00"], [7]),
    ],
)
def test_cutoffs_are_labeled_lines(cutoff, label, entries, lines):
    ax = plots.plot_interval_dist([1, 9, 3], cutoff, label)
    assert (get_legend_labels(ax), get_cutoff_levels(ax)) == (entries, lines)


def test_f_dist_draws_limits_for_rows_inside_and_outside_the_fit(result):
    verdicts = po.explain(result.data, fit=result.fit, cutoff="F-dist")
    limits = sorted(set(verdicts.cutoff_value))
    assert len(limits) == 2
    assert get_cutoff_levels(plots.plot_interval_dist(verdicts)) == limits
    renamed = plots.plot_interval_dist(verdicts, obs_names=range(27))
    assert get_cutoff_levels(renamed) == limits
    waterfall = plots.plot_bar_int_shapley(verdicts, rows="MercedesClasseS")
    assert get_cutoff_levels(waterfall, "x") == [verdicts.cutoff_value["MercedesClasseS"]]


def test_classes_are_aligned_by_label_and_colored_in_sorted_order():
    ax = plots.plot_interval_dist(
        pd.Series({"a": 1.0, "b": 2.0, "c": 3.0}),
        color_class=pd.Series({"z": "other", "c": "high", "b": "low", "a": "low"}),
        color_label="Level",
        palette=["red", "gray50"],
        shape_class=["x", "y", "x"],
    )
    layers = {x.get_offsets()[0, 1]: x for x in get_scatter_layers(ax)}
    colors = [to_hex(layers[y].get_facecolor()[0]) for y in (1, 2, 3)]
    assert colors == ["#808080", "#808080", "#ff0000"]
    vertex_counts = [len(layers[y].get_paths()[0]) for y in (1, 2, 3)]
    assert vertex_counts[0] == vertex_counts[2] != vertex_counts[1]
    assert get_legend_labels(ax) == ["Level:", "high", "low", "x", "y"]


def test_int_data_is_rejected_as_distances(cars):
    with pytest.raises(TypeError, match=r"pass explain\(data\)"):
        plots.plot_interval_dist(cars.int_data)


def test_missing_class_gets_a_legend_entry():
    assert get_legend_labels(plots.plot_interval_dist([1, 2], color_class=["a", None])) == [
        "a",
        "nan",
    ]


def test_point_labels_are_limited_to_the_farthest_rows():
    ax = plots.plot_interval_dist(np.arange(100), label_obs=np.arange(100) % 2 == 0)
    assert list(get_annotations(ax)) == [str(x) for x in range(98, 48, -2)]
    assert ax.get_title("right") == "25 of 50 labels shown"


def test_logarithmic_axis_has_no_negative_tick():
    assert plots.plot_interval_dist([0, 1, 1e14], log_scale=True).get_yticks().min() == 0


def test_date_labels_omit_midnight():
    ax = plots.plot_interval_dist(
        pd.Series([1, 2], pd.date_range("2020-01-01", periods=2)), sort_obs=True
    )
    assert get_strings(ax.get_xticklabels()) == ["2020-01-01", "2020-01-02"]


def test_dist_dist_estimates_the_classical_distances(result):
    classical = po.imah_dist(result.data, z=np.ones(27))
    expected = np.column_stack([classical, result.distance])[classical.argsort()]
    ax = plots.plot_dist_dist(result, 9, "classical")
    np.testing.assert_array_equal(get_points(ax), expected)
    assert (get_cutoff_levels(ax), get_cutoff_levels(ax, "x")) == ([result.cutoff_value], [9])
    shuffled = plots.plot_dist_dist(classical[::-1], rob_dist=result.fit)
    np.testing.assert_array_equal(get_points(shuffled), expected)


def test_dist_dist_takes_labels_from_either_argument_and_rejects_unequal_lengths():
    ax = plots.plot_dist_dist(pd.Series({"a": 1, "b": 2}), rob_dist=[3, 4], label_obs="b")
    assert get_annotations(ax) == {"b": (2, 4)}
    with pytest.raises(po.InputError, match="class_dist has 3 entries; expected 2"):
        plots.plot_dist_dist([1, 2, 3], rob_dist=[3, 4])


def test_dist_dist_requires_classical_distances_when_rows_are_too_few():
    data = generate_intervals()
    with pytest.raises(po.InputError, match="pass the classical distances"):
        plots.plot_dist_dist(po.explain(data.head(1), fit=po.imcd(data)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dist": [1, np.inf]}, "missing or infinite"),
        ({"dist": [np.nan, np.nan]}, "missing or infinite"),
        ({"dist": []}, "at least one value"),
        ({"dist": [[1, 2], [3, 4]]}, "one number per row"),
        ({"cutoff": [1, 2, 3], "cutoff_label": ["a", "b"]}, "2 labels for 3 cutoffs"),
        ({"color_class": ["a"]}, "color_class has 1 entries; expected 2"),
        ({"color_class": "kind"}, "one value for each"),
        ({"color_class": ["a", "b"], "palette": ["red"]}, "1 colors for 2"),
        ({"color_class": ["a", "b"], "palette": {"a": "red"}}, "no color for 'b'"),
        ({"dist": np.ones(99), "color_class": np.arange(99)}, "99 classes"),
        ({"label_obs": ["unknown"]}, "label_obs has an unknown row label"),
    ],
)
def test_invalid_arguments_raise_input_error(options, message):
    with pytest.raises(po.InputError, match=message):
        plots.plot_interval_dist(**{"dist": [1, 2], **options})


DAYS = pd.to_datetime(["2024-03-09", "2024-03-01", "2024-03-02"])


@pytest.mark.parametrize(
    "labels",
    [
        DAYS,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.to_period("D"),
        DAYS.date,
        DAYS.strftime("%Y-%m-%d"),
        pd.MultiIndex.from_arrays([["a", "b", "a"], DAYS]),
    ],
)
def test_date_labels_give_a_time_axis(labels):
    ax = plots.plot_interval_dist(pd.Series([1.0, 3.0, 2.0], labels))
    x, y = get_points(ax).T
    assert [time.day for time in num2date(x)] == [1, 2, 9]
    assert y.tolist() == [3, 2, 1]
    assert ax.get_ylim()[0] <= 0
    assert isinstance(ax.xaxis.get_major_formatter(), ConciseDateFormatter)


@pytest.mark.parametrize("labels", [["2024", "2025"], ["1_7", "1_8"], ["2024-02-28", "2024-02-31"]])
def test_other_labels_give_a_sorted_axis(labels):
    ax = plots.plot_interval_dist(pd.Series([3.0, 1.0], labels))
    assert get_strings(ax.get_xticklabels()) == labels[::-1]

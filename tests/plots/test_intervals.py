import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import QuadMesh
from matplotlib.colors import to_hex

import pyintout as po
from pyintout import plots
from tests.plots.inspection import get_annotations, get_legend_labels, get_points, get_strings
from tests.synthetic import generate_intervals

DATA = po.int_data(
    pd.DataFrame(
        {"x_min": [0, 4], "x_max": [2, 10], "y_min": [10, 30], "y_max": [20, 50]}, ["a", "b"]
    )
)


def get_vertices(collection):
    return [path.vertices.tolist() for path in collection.get_paths()]


def test_intervals_span_lower_to_upper_bound():
    vertical = plots.plot_intervals(DATA)
    assert get_vertices(vertical.collections[0]) == [[[0, 0], [0, 2]], [[1, 4], [1, 10]]]
    assert (get_strings(vertical.get_xticklabels()), vertical.get_ylabel()) == (["a", "b"], "x")
    horizontal = plots.plot_intervals(DATA, [1], "horizontal", variable="y")
    assert get_vertices(horizontal.collections[0]) == [[[30, 0], [50, 0]]]
    assert (get_strings(horizontal.get_yticklabels()), horizontal.get_xlabel()) == (["b"], "y")


@pytest.mark.parametrize(
    ("kind", "corners"),
    [
        ("rectangles", {(0, 10), (2, 10), (2, 20), (0, 20)}),
        ("crosses", {(0, 15), (2, 15), (1, 15), (1, 10), (1, 20)}),
        ("crosses2", {(0, 10), (2, 20), (1, 15), (0, 20), (2, 10)}),
    ],
)
def test_each_box_type_spans_the_bounds(kind, corners):
    ax = plots.plot_scatter_int(DATA, kind)
    assert set(map(tuple, get_vertices(ax.collections[0])[0])) == corners
    assert ax.viewLim.contains(0, 10)
    assert ax.viewLim.contains(10, 50)


def test_outliers_are_thicker_on_top_and_labeled():
    ax = plots.plot_scatter_int(
        DATA, palette={"a": "red"}, is_outlier=[True, False], variables=["y", "x"]
    )
    inliers, outliers = ax.collections
    assert to_hex(outliers.get_edgecolor()[0]) == "#ff0000"
    assert outliers.get_linewidth() > inliers.get_linewidth()
    assert outliers.zorder > inliers.zorder
    assert get_annotations(ax) == {"a": (20, 1)}


@pytest.mark.parametrize("palette", [["red", "blue"], [(1, 0, 0), (0, 0, 1)], np.eye(3)[::2]])
def test_palette_assigns_a_color_per_row(palette):
    edges = plots.plot_scatter_int(DATA, palette=palette).collections[0].get_edgecolor()
    assert list(map(to_hex, edges)) == ["#ff0000", "#0000ff"]


def test_zero_range_intervals_are_coordinates_as_points():
    data = po.int_data([[1, 2, 1, 2], [3, 4, 5, 6]])
    assert get_points(plots.plot_scatter_int(data)).tolist() == [[1, 2]]
    assert get_points(plots.plot_intervals(data)).tolist() == [[0, 1]]


def test_pairs_panel_matches_its_ticks():
    ax = plots.plot_pairs_int(DATA)
    corners = np.array(get_vertices(ax.collections[0])[1])[[0, 2]]
    for axis, coordinates, bounds in zip(
        (ax.xaxis, ax.yaxis), corners.T, ([4, 10], [30, 50]), strict=True
    ):
        values = list(map(float, get_strings(axis.get_ticklabels())))
        np.testing.assert_allclose(np.interp(bounds, values, axis.get_ticklocs()), coordinates)
    assert (np.abs(corners - [0, 1]) < 0.5).all()
    assert {x.get_text(): x.get_position() for x in ax.texts} == {"x": (0, 0), "y": (1, 1)}


def test_correlations_are_above_the_diagonal_and_are_aligned_by_name(result):
    cor = po.int_cor(cov=result.fit.cov)
    for ax in (
        plots.plot_pairs_int(result),
        plots.plot_pairs_int(result.data, corr=cor.iloc[::-1, ::-1]),
    ):
        (mesh,) = (x for x in ax.collections if isinstance(x, QuadMesh))
        np.testing.assert_allclose(mesh.get_array().filled(0), np.triu(cor, 1))
        assert {x.get_position(): x.get_text() for x in ax.texts}[3, 0] == "−0.90"
    with pytest.raises(po.InputError, match="corr must contain correlations"):
        plots.plot_pairs_int(result, corr=result.fit.cov)


def test_large_pairs_plot_keeps_outliers_and_notes_the_sampling():
    ax = plots.plot_pairs_int(generate_intervals(2000, 10), is_outlier=["row7", "row1001"])
    assert len(ax.collections[1].get_paths()) == 2 * 45
    assert len(ax.collections[0].get_paths()) <= 40_000
    assert "of 2,000 rows" in ax.get_title("right")
    assert get_legend_labels(ax) == ["Inlier", "Outlier"]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.plot_scatter_int(DATA["x"]), "plot_intervals"),
        (lambda: plots.plot_pairs_int(DATA["x"]), "plot_intervals"),
        (lambda: plots.plot_scatter_int(DATA, "circles"), "type must be one of"),
        (
            lambda: plots.plot_scatter_int(DATA, variables=["x", "z"]),
            "must name 2 of the variables",
        ),
        (lambda: plots.plot_intervals(DATA, [2]), "from 0 to 1"),
        (lambda: plots.plot_pairs_int(DATA, labels=["one"]), "1 names for 2"),
    ],
)
def test_invalid_arguments_raise_input_error(draw, message):
    with pytest.raises(po.InputError, match=message):
        draw()

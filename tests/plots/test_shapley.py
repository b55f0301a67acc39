import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pyintout as po
from pyintout import plots
from tests.plots.inspection import (
    get_annotations,
    get_cutoff_levels,
    get_legend_labels,
    get_points,
    get_strings,
)
from tests.synthetic import generate_intervals

VALUES = pd.DataFrame([[1, -2, 3, -0.5], [4, 5, -1, 0]], ["near", "far"], list("abcd"))


def get_bar_values(ax, attribute):
    return np.array([[getattr(x, f"get_{attribute}")() for x in part] for part in ax.containers]).T


def get_mesh(ax):
    return ax.collections[0]


def test_bars_stack_each_sign_from_zero_with_the_farthest_row_first():
    ax = plots.plot_bar_int_shapley(VALUES, [6, 7], ["mild", "far"])
    assert get_strings(ax.get_xticklabels()) == ["far", "near"]
    np.testing.assert_array_equal(get_bar_values(ax, "height"), VALUES[::-1])
    np.testing.assert_array_equal(get_bar_values(ax, "y"), [[0, 4, 0, 9], [0, 0, 1, -2]])
    assert [x[0, 1] for x in ax.collections[0].get_segments()] == [8, 1.5]
    assert get_legend_labels(ax) == [*"abcd", "Robust d²", "mild: 6.00", "far: 7.00"]


def test_rows_and_top_select_rows_and_note_the_omitted_ones(result):
    flagged = plots.plot_bar_int_shapley(result, rows=result, sort_obs=False)
    assert get_strings(flagged.get_xticklabels()) == ["MercedesSL", "MercedesClasseS"]
    assert flagged.get_title("right") == ""
    three = plots.plot_bar_int_shapley(result, top=3)
    assert get_strings(three.get_xticklabels()) == list(result.distance.nlargest(3).index)
    assert three.get_title("right") == "the 3 farthest of 27 rows"
    with pytest.raises(po.InputError, match="selects no row"):
        plots.plot_bar_int_shapley(result, rows=[])


def test_pooling_small_variables_preserves_the_total():
    values = np.tile(np.arange(30.0), (2, 1))
    ax = plots.plot_bar_int_shapley(values, plot_imah=False)
    assert get_legend_labels(ax) == [*map(str, range(20, 30)), "20 others"]
    np.testing.assert_array_equal(get_bar_values(ax, "height").sum(axis=1), values.sum(axis=1))


def test_one_row_is_a_waterfall_that_ends_at_its_distance():
    ax = plots.plot_bar_int_shapley(VALUES.loc["near"], 1)
    assert get_strings(ax.get_yticklabels()) == [*"cadb", "Robust d²"]
    assert get_bar_values(ax, "x").ravel().tolist() == [0, 3, 4, 3.5, 0]
    assert get_bar_values(ax, "width").ravel().tolist() == [3, 1, -0.5, -2, 1.5]
    assert get_strings(ax.texts) == ["+3.00", "+1.00", "−0.50", "−2.00", "1.50"]
    assert (ax.get_title("left"), get_cutoff_levels(ax, "x")) == ("near", [1])


@pytest.mark.parametrize(("case", "symbols"), [("U_id_symmetric", "CR"), ("General", "CR×")])
def test_decomposition_has_a_bar_for_each_term(case, symbols):
    result = po.explain(generate_intervals(case=case))
    farthest = result.distance.nlargest(2).index
    for source in (result, result.decomposition()):
        ax = plots.plot_bar_int_shapley_decomp(source, top=2)
        expected = result.decomposition(farthest).to_numpy().reshape(-1, 3)
        np.testing.assert_allclose(get_bar_values(ax, "height"), expected, atol=1e-12)
        assert get_strings(ax.get_xticklabels()) == list(farthest)
        assert get_strings(ax.get_xticklabels(minor=True)) == list(2 * symbols)


def test_beeswarm_keeps_values_in_their_column_and_separates_ties():
    values = np.random.default_rng(0).integers(-3, 9, (200, 3))
    x, y = get_points(plots.plot_beeswarm_int_shapley(values)).T
    for j in range(3):
        np.testing.assert_array_equal(np.sort(y[np.abs(x - j) < 0.45]), np.sort(values[:, j]))
    assert len(set(zip(x, y, strict=True))) == values.size


def test_beeswarm_labels_a_row_at_its_largest_visible_value():
    assert get_annotations(plots.plot_beeswarm_int_shapley(VALUES, label_obs="far"))["far"] == (
        1,
        5,
    )
    ax = plots.plot_beeswarm_int_shapley(VALUES, label_obs="far", y_limits=(-3, 4.5))
    assert (get_annotations(ax)["far"], ax.get_ylim()) == ((0, 4), (-3, 4.5))
    with pytest.raises(po.InputError, match="ascending order"):
        plots.plot_beeswarm_int_shapley(VALUES, y_limits=(2, 1))


def test_tile_color_scale_is_centered_on_zero():
    ax = plots.plot_tile_int_shapley(
        VALUES, ["near"], sort_var=True, sort_obs=True, show_values=True
    )
    expected = VALUES.loc[["far", "near"], list("abcd")].T
    np.testing.assert_array_equal(get_mesh(ax).get_array(), expected)
    assert get_mesh(ax).get_clim() == (-5, 5)
    assert {x.get_position(): x.get_text() for x in ax.texts}[1, 1] == "−2.00"
    assert [frame.get_x() for frame in ax.patches] == [0.5]
    reordered = plots.plot_tile_int_shapley(VALUES.iloc[:, ::-1], sort_var=True)
    assert get_strings(reordered.get_yticklabels()) == list("abcd")


def test_radar_preserves_the_sign():
    ax = plots.plot_radar_int_shapley(VALUES, sort_obs=True)
    far, near, zero_circle = ax.lines
    for line, row in ((far, "far"), (near, "near")):
        angles, radii = line.get_xydata()[line.get_markevery()].T
        np.testing.assert_allclose(angles, np.arange(4) * np.pi / 2)
        np.testing.assert_allclose(radii, VALUES.loc[row], atol=1e-12)
    assert set(zero_circle.get_ydata()) == {0}
    assert ax.get_ylim()[0] < -2
    assert get_legend_labels(ax) == ["far", "near", "Shapley value 0"]
    assert get_strings(ax.texts) == list("abcd")


def test_radar_shows_many_rows_as_their_range():
    ax = plots.plot_radar_int_shapley(np.arange(1000.0).repeat(3).reshape(-1, 3), top=1)
    assert get_legend_labels(ax)[:2] == ["999", "Range of 999 others"]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {0, 998}


def test_radar_insets_polar_axes_in_cartesian_axes():
    _, ax = plt.subplots()
    polar = plots.plot_radar_int_shapley(VALUES, ax=ax)
    assert (polar.name, ax.child_axes) == ("polar", [polar])


def test_interactions_are_written_in_their_cells_beside_the_shapley_values(result):
    inter = result.interactions()
    expected = np.column_stack([inter["Ferrari"], result.shapley.loc["Ferrari"]])
    for ax in (
        plots.plot_int_shapley_inter(result, row="Ferrari"),
        plots.plot_int_shapley_inter(inter, row="Ferrari"),
        plots.plot_int_shapley_inter(inter["Ferrari"], title="Ferrari"),
    ):
        np.testing.assert_allclose(get_mesh(ax).get_array(), expected, atol=1e-10)
        written = [float(text.replace("−", "-")) for text in get_strings(ax.texts)]
        np.testing.assert_allclose(written, expected.ravel(), rtol=0.005, atol=0.005)
        assert sum(get_mesh(ax).get_clim()) == 0
        assert get_strings(ax.get_xticklabels()) == [*result.data.columns, "Shapley"]
        assert ax.get_title("left") == "Ferrari"


def test_omitting_variables_preserves_the_shapley_values():
    matrix = np.array([[9, 1, -8], [1, 2, 0], [-8, 0, 3]])
    ax = plots.plot_int_shapley_inter(matrix, top=2)
    assert get_mesh(ax).get_array().tolist() == [[9, -8, 2], [-8, 3, -5]]
    assert ax.get_xlabel() == "The 2 strongest of 3 variables"

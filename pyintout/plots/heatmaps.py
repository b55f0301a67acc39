"""Shapley values and interactions as heat maps, with a color scale centered on zero."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import format_label
from pyintout.exceptions import InputError, Parameter
from pyintout.plots.inputs import (
    AnyExplanation,
    RowSelection,
    ShapleyValues,
    build_row_mask,
    get_outlier_flags,
    get_shapley_table,
    select_farthest_rows,
    select_largest_variables,
    select_one_row,
    sum_shapley_values,
    validate_table,
    validate_top,
)
from pyintout.plots.style import (
    DIVERGING_COLORMAP,
    LIGHT_GRAY,
    DrawCallback,
    add_note,
    add_title,
    get_text_color,
    prepare_axes,
)
from pyintout.plots.text import (
    CHARACTER_WIDTH,
    FONT_SIZE,
    MAX_LABEL_WIDTH,
    format_number,
    get_size_in_points,
    label_x_ticks,
    label_y_ticks,
    set_axis_labels,
)
from pyintout.shapley.results import Interactions

_MAX_TILE_VARIABLES = 100
_MIN_FONT_SIZE = 5
_MAX_ANNOTATED_CELLS = 2_500


def plot_tile_int_shapley(
    shapley: ShapleyValues,
    outliers: RowSelection | None = None,
    rotate_x: bool = True,
    abbrev_var: int = MAX_LABEL_WIDTH,
    abbrev_obs: int = MAX_LABEL_WIDTH,
    sort_var: bool = False,
    sort_obs: bool = False,
    show_values: bool = False,
    *,
    rows: RowSelection | None = None,
    top: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Color one tile per row and variable by its Shapley value; a missing value is gray.

    Beyond 100 variables, those with the largest values are drawn.

    Parameters
    ----------
    shapley : Explanation, DataFrame of shape (n, p), or one row of it
        The Shapley values.
    outliers : Outliers, labels or mask, optional
        The rows to outline; by default the outliers of an `Explanation`.
    sort_var : bool
        Whether the variables are sorted by descending total.
    show_values : bool
        Whether to write each value in its tile, if the tiles are large enough.
    rotate_x, abbrev_var, abbrev_obs, sort_obs, rows, top, ax
        As in `plot_bar_int_shapley`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> result = po.explain(po.datasets.load_creditcard().int_data)
    >>> ax = po.plots.plot_tile_int_shapley(result, sort_obs=True, show_values=True, top=12)
    """
    table = get_shapley_table(shapley, "shapley")
    outliers = get_outlier_flags(shapley, table.index) if outliers is None else outliers
    row_indices, row_note = select_farthest_rows(sum_shapley_values(table), rows, top, sort_obs)
    is_outlined = build_row_mask(outliers, table.index, "outliers")[row_indices]
    table = table.iloc[row_indices]
    variables, variable_note = select_largest_variables(table.to_numpy(), _MAX_TILE_VARIABLES)
    table = table.iloc[:, variables]
    if sort_var:
        table = table.iloc[:, np.argsort(-table.sum().to_numpy(), kind="stable")]
    row_count, variable_count = table.shape
    values = table.to_numpy().T
    color_limit = np.nanmax(np.abs(values))
    width = np.clip(3.5 + row_count * (0.45 if show_values else 0.2), 5, 20)

    ax = prepare_axes(ax, (width, np.clip(2.2 + 0.28 * variable_count, 3, 14)))
    mesh = draw_heatmap(ax, values, color_limit)
    mesh.set_cmap(mesh.get_cmap().with_extremes(bad=LIGHT_GRAY))
    _add_colorbar(ax, mesh, "Shapley value")
    if show_values:
        annotate_heatmap(ax, values, color_limit)
    add_note(ax, row_note, variable_note)
    if row_count > 1 and is_outlined.all():
        add_note(ax, "all are outliers")
    elif is_outlined.any():
        add_note(ax, "outliers are outlined")
        for x in np.flatnonzero(is_outlined):
            outline = Rectangle((x - 0.5, -0.5), 1, variable_count, fill=False, clip_on=False)
            outline.set_edgecolor(get_text_color())
            ax.add_artist(outline)
    label_x_ticks(ax, table.index, abbrev_obs, rotate_x)
    label_y_ticks(ax, table.columns, abbrev_var)
    return ax


def plot_int_shapley_inter(
    x: AnyExplanation | Interactions | ArrayLike,
    abbrev: int = 20,
    title: str | None = None,
    legend: bool = True,
    text_size: float | None = None,
    *,
    row: Hashable | None = None,
    top: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Draw one row's interactions as a heat map, beside the Shapley values to which they sum.

    Parameters
    ----------
    x : Explanation, Interactions or DataFrame of shape (p, p)
        The missing variables of an incomplete row are omitted.
    abbrev : int
        The maximum length of a variable name; 0 for no limit.
    title : str, optional
        By default the row label.
    legend : bool
        Whether to draw the color bar.
    text_size : float, optional
        The font size of the values, in points; by default the largest that fits the cells.
    row : label, optional
        The row of an `Explanation` or `Interactions`; by default the farthest. Of several rows
        with this label, the farthest is drawn.
    top : int
        The maximum number of variables; those with the largest interactions are drawn.
    ax : Axes, optional
        By default the axes of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> inter = po.int_shapley_interaction(po.datasets.load_creditcard().int_data)
    >>> ax = po.plots.plot_int_shapley_inter(inter["1_1"], title="1_1")
    >>> po.plots.plot_int_shapley_inter(inter).get_title("left")
    '1_7'
    """
    table, label = _select_interaction_matrix(x, row)
    is_observed = table.notna().any(axis=1).to_numpy()
    table = validate_table(table.iloc[is_observed, is_observed], "x")
    matrix = table.to_numpy()
    variables, _ = select_largest_variables(matrix.T, validate_top(top))
    variable_count = len(variables)
    names = table.columns[variables]
    shapley = matrix[variables].sum(axis=1)
    values = np.column_stack([matrix[np.ix_(variables, variables)], shapley])
    color_limit = np.abs(values).max()

    side = max(2.6, 0.42 * (variable_count + 1) + 1)
    ax = prepare_axes(ax, (side + 2.6, side + 0.9))
    mesh = draw_heatmap(ax, values, color_limit)
    ax.axvline(variable_count - 0.5, color=ax.get_facecolor(), linewidth=7)
    ax.axvline(variable_count - 0.5, color=get_text_color(), linewidth=0.8)
    if legend:
        _add_colorbar(ax, mesh, "Contribution to d²")
    annotate_heatmap(ax, values, color_limit, text_size)
    label_x_ticks(ax, pd.Index([*(format_label(name, abbrev) for name in names), "Shapley"]), 0)
    label_y_ticks(ax, names, abbrev)
    add_title(ax, format_label(label if title is None else title, 40))
    if variable_count < len(table):
        set_axis_labels(ax, f"The {variable_count} strongest of {len(table):,} variables")
    return ax


def _add_colorbar(ax: Axes, mesh: QuadMesh, label: str) -> None:
    aspect = max(12, get_size_in_points(ax)[1] / 11)
    colorbar = ax.figure.colorbar(mesh, ax=ax, fraction=0.05, pad=0.02, aspect=aspect)
    colorbar.set_label(label, size=FONT_SIZE)
    colorbar.ax.tick_params(labelsize=FONT_SIZE)
    colorbar.ax.spines[:].set_visible(False)


def _select_interaction_matrix(x: object, row: Hashable | None) -> tuple[pd.DataFrame, Hashable]:
    """Return one row's interaction matrix and its label."""
    if isinstance(x, AnyExplanation):
        is_selected = np.arange(len(x.data)) == select_one_row(x.limit_ratio, row)
        x, row = x.interactions(is_selected), None
    if isinstance(x, Interactions):
        matrices = x.to_numpy()
        index = select_one_row(pd.Series(np.nansum(matrices, axis=(1, 2)), x.index), row)
        return pd.DataFrame(matrices[index], x.columns, x.columns), x.index[index]
    table = validate_table(x, "x", allow_missing=True)
    if table.shape[0] != table.shape[1]:
        raise InputError(
            t"{Parameter('x')} must be one row's square interaction matrix; got shape {table.shape}"
        )
    if row is not None:
        raise InputError(
            t"{Parameter('row')} applies only to an Explanation or Interactions; "
            t"{Parameter('x')} is a single matrix"
        )
    return table, ""


def draw_heatmap(ax: Axes, values: FloatArray, color_limit: float) -> QuadMesh:
    """Draw `values` with row 0 at the top and cell centers at integer coordinates."""
    row_count, column_count = values.shape
    mesh = ax.pcolormesh(
        np.arange(column_count + 1) - 0.5,
        np.arange(row_count + 1) - 0.5,
        values,
        cmap=DIVERGING_COLORMAP,
        norm=Normalize(-(color_limit or 1), color_limit or 1),
        edgecolors=ax.get_facecolor(),
        linewidth=0.5 if max(values.shape) <= 100 else 0,
    )
    ax.set(xlim=(-0.5, column_count - 0.5), ylim=(row_count - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return mesh


def annotate_heatmap(
    ax: Axes, values: FloatArray, color_limit: float, font_size: float | None = None
) -> None:
    """Write each value that is not NaN in its cell; by default in the largest font that fits."""
    if values.size > _MAX_ANNOTATED_CELLS and font_size is None:
        return
    style: dict[str, Any] = {"ha": "center", "va": "center", "size": font_size, "in_layout": False}
    texts = []
    for (y, x), value in np.ndenumerate(values):
        if not np.isnan(value):
            color = "white" if abs(value) > 0.6 * color_limit else "black"
            texts.append(ax.text(x, y, format_number(value), color=color, **style))
    if texts and font_size is None:
        ax.add_artist(DrawCallback(partial(_fit_font_size, ax, texts)))


def _fit_font_size(ax: Axes, texts: list[Text], renderer: Any) -> None:
    """Fit the font size to the cells, and hide `texts` if it is too small."""
    corner, opposite_corner = ax.transData.transform([(0, 0), (1, 1)])
    width, height = np.abs(opposite_corner - corner) / renderer.points_to_pixels(1.0)
    character_count = max(len(text.get_text()) for text in texts) + 0.8
    font_size = min(FONT_SIZE + 1, width / (CHARACTER_WIDTH * character_count), 0.8 * height)
    for text in texts:
        text.set(fontsize=max(font_size, _MIN_FONT_SIZE), visible=font_size >= _MIN_FONT_SIZE)

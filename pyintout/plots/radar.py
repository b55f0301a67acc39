"""Each row's Shapley values as a closed curve on polar axes."""

from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.projections.polar import PolarAxes
from matplotlib.ticker import MaxNLocator

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import format_label, measure_width
from pyintout.plots.inputs import (
    Palette,
    RowSelection,
    ShapleyValues,
    get_shapley_table,
    select_farthest_rows,
    select_largest_variables,
    sum_shapley_values,
    validate_top,
)
from pyintout.plots.points import resolve_class_colors, resolve_row_colors
from pyintout.plots.style import (
    GRAY,
    LIGHT_GRAY,
    LegendEntry,
    add_legend,
    add_note,
    get_text_color,
    prepare_axes,
)
from pyintout.plots.text import CHARACTER_WIDTH, FONT_SIZE, MAX_LABEL_WIDTH, get_text_properties

_MAX_CURVES = 300
_MAX_SPOKES = 60
_MIN_CURVE_SEGMENTS = 72
# With more variables, each name is rotated along its spoke.
_MAX_HORIZONTAL_NAMES = 12


def plot_radar_int_shapley(
    shapley: ShapleyValues,
    palette: Palette | None = None,
    sort_obs: bool = False,
    *,
    rows: RowSelection | None = None,
    top: int = 4,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's Shapley values, one spoke per variable; a dashed circle marks zero.

    The farthest rows are colored and labeled, and the others are gray; beyond 300 rows, the others
    are drawn as their range. A missing variable is drawn at zero with no marker. Beyond 60
    variables, those with the largest values are drawn.

    Parameters
    ----------
    shapley : Explanation, DataFrame of shape (n, p), or one row of it
        The Shapley values.
    palette : color, list or dict, optional
        One color, one per row, or a dict for some rows.
    sort_obs : bool
        Whether the legend starts with the farthest row.
    rows : labels, mask or Outliers, optional
        The rows to draw; by default all.
    top : int
        The number of rows to label.
    ax : Axes, optional
        Polar axes. Other axes are hidden, and polar axes are inset in them.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> ax = po.plots.plot_radar_int_shapley(po.explain(po.datasets.load_creditcard().int_data))
    """
    table = get_shapley_table(shapley, "shapley")
    order, row_note = select_farthest_rows(sum_shapley_values(table), rows, len(table), sort=True)
    variables, variable_note = select_largest_variables(table.to_numpy()[order], _MAX_SPOKES)
    table = table.iloc[:, variables]
    values = table.fillna(0).to_numpy()
    spoke_count = len(variables)
    labeled_rows, other_rows = np.split(order, [validate_top(top, minimum=0)])
    labeled_rows = labeled_rows if sort_obs else np.sort(labeled_rows)
    colors = resolve_row_colors(GRAY if palette is None else palette, table.index, "palette")
    if palette is None:
        colors[labeled_rows] = resolve_class_colors(None, table.index[labeled_rows]).reshape(-1, 4)

    names = [format_label(name, 20) for name in table.columns]
    margin = 0.1 + max(map(measure_width, names)) * CHARACTER_WIDTH * FONT_SIZE / 72
    height = 5 + 2 * margin * (spoke_count > _MAX_HORIZONTAL_NAMES)
    polar = _prepare_polar_axes(ax, (7.2 + 2 * margin, height))
    # Curves are interpolated in polar coordinates: a chord between two zeros would look negative.
    segments_per_spoke = -(-_MIN_CURVE_SEGMENTS // spoke_count)
    steps = np.linspace(0, spoke_count, spoke_count * segments_per_spoke + 1)
    angles = steps * 2 * np.pi / spoke_count
    entries: list[LegendEntry] = []
    for row in labeled_rows:
        curve = _interpolate_curves(values[[row]], steps)[0]
        marker_indices = segments_per_spoke * np.flatnonzero(table.iloc[row].notna())
        style: dict[str, Any] = {"marker": "o", "markersize": 4, "markevery": marker_indices}
        (line,) = polar.plot(angles, curve, color=colors[row], zorder=3, **style)
        entries.append((line, format_label(table.index[row], MAX_LABEL_WIDTH)))
    if len(order) > _MAX_CURVES and len(other_rows):
        extremes = np.quantile(values[other_rows], [0, 1], axis=0)
        minimum, maximum = _interpolate_curves(extremes, steps)
        band = polar.fill_between(angles, minimum, maximum, color=LIGHT_GRAY, linewidth=0)
        entries.append((band, f"Range of {len(other_rows):,} others"))
    elif len(other_rows):
        radii = _interpolate_curves(values[other_rows], steps)
        curves = np.stack(np.broadcast_arrays(angles, radii), axis=-1)
        lines = LineCollection(list(curves), colors=colors[other_rows], linewidths=0.7, alpha=0.6)
        polar.add_collection(lines)
        unique_colors, counts = np.unique(colors[other_rows], axis=0, return_counts=True)
        handle = Line2D([], [], color=tuple(unique_colors[counts.argmax()]), linewidth=0.7)
        entries.append((handle, f"{len(other_rows):,} others"))
    zeros = np.zeros_like(angles)
    (circle,) = polar.plot(angles, zeros, color=get_text_color(), linestyle="--", linewidth=1)
    add_legend(polar, [*entries, (circle, "Shapley value 0")], gap=margin)
    add_note(polar, row_note, variable_note)
    spoke_angles = angles[:-1:segments_per_spoke]
    _draw_grid(polar, spoke_angles, values[order])
    _label_spokes(polar, spoke_angles, names)
    return polar


def _prepare_polar_axes(ax: Axes | None, size: tuple[float, float]) -> PolarAxes:
    if isinstance(ax, Axes) and not isinstance(ax, PolarAxes):
        ax.set_axis_off()
        ax = ax.inset_axes((0, 0, 1, 1), projection="polar")
    polar = cast("PolarAxes", prepare_axes(ax, size, "polar"))
    if ax is None:
        # The layout engine underestimates labels around a circle, which move as it shrinks.
        polar.figure.figure.set_layout_engine("constrained", w_pad=0.2, h_pad=0.1)
    # Leaves any unused width on the side of the legend.
    polar.set_anchor("W")
    return polar


def _interpolate_curves(values: FloatArray, steps: FloatArray) -> FloatArray:
    spokes = np.arange(values.shape[1])
    return np.array([np.interp(steps, spokes, row, period=len(spokes)) for row in values])


def _draw_grid(ax: PolarAxes, spoke_angles: FloatArray, values: FloatArray) -> None:
    minimum, maximum = min(values.min(), 0), max(values.max(), 0)
    span = (maximum - minimum) or 1
    ax.set_theta_zero_location("N")
    ax.set_theta_direction(-1)
    ax.set_ylim(minimum - 0.2 * span, maximum + 0.05 * span)
    ticks = np.asarray(MaxNLocator(5).tick_values(minimum, minimum + span))
    ax.set_yticks(ticks[(minimum - 0.1 * span <= ticks) & (ticks <= maximum)])
    ax.set_rlabel_position(180 / len(spoke_angles))
    ax.set_xticks(spoke_angles, [""] * len(spoke_angles))
    ax.tick_params(axis="y", labelsize=FONT_SIZE - 1)
    ax.grid(color=LIGHT_GRAY, linewidth=0.6)
    ax.spines["polar"].set_color(LIGHT_GRAY)


def _label_spokes(ax: PolarAxes, spoke_angles: FloatArray, names: list[str]) -> None:
    for angle, name in zip(spoke_angles, names, strict=True):
        unit_x, unit_y = np.round(np.sin(angle), 2), np.round(np.cos(angle), 2)
        style: dict[str, Any] = {"ha": "right" if unit_x < 0 else "left", "va": "center"}
        if len(names) > _MAX_HORIZONTAL_NAMES:
            rotation = (270 if unit_x < 0 else 90) - np.degrees(angle)
            style |= {"rotation": rotation, "rotation_mode": "anchor"}
        elif not unit_x:
            style = {"ha": "center", "va": "bottom" if unit_y > 0 else "top"}
        style |= get_text_properties(name)
        x, y = 0.5 + 0.52 * unit_x, 0.5 + 0.52 * unit_y
        ax.text(x, y, name, transform=ax.transAxes, size=FONT_SIZE, **style)

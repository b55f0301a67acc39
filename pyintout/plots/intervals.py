"""The intervals of one variable as lines, and of two as rectangles or crosses."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from numpy.typing import ArrayLike

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout._utils.messages import format_labels, validate_option
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.container import IntData, require_int_data
from pyintout.plots.inputs import (
    AnyExplanation,
    Palette,
    PerRowValues,
    RowSelection,
    build_row_mask,
    get_outlier_flags,
    list_fits,
)
from pyintout.plots.points import build_markers, label_points, resolve_row_colors, select_label_rows
from pyintout.plots.style import (
    MAX_VECTOR_MARKERS,
    LegendEntry,
    add_legend,
    add_note,
    prepare_axes,
    set_log_scale,
)
from pyintout.plots.text import describe_omitted, label_x_ticks, label_y_ticks, set_axis_labels

type Direction = Literal["vertical", "horizontal"]
type BoxType = Literal["rectangles", "crosses", "crosses2"]

MISSING_REASON = "with a missing value"
# The vertices of each shape, from (0, 0) at the lower bounds to (1, 1) at the upper bounds. A
# cross returns through its center, so it is a single polyline.
_UNIT_VERTICES = {
    "rectangles": [(0, 0), (1, 0), (1, 1), (0, 1)],
    "crosses": [(0, 0.5), (1, 0.5), (0.5, 0.5), (0.5, 0), (0.5, 1)],
    "crosses2": [(0, 0), (1, 1), (0.5, 0.5), (0, 1), (1, 0)],
}


def plot_intervals(
    x: IntData | AnyExplanation,
    casen: ArrayLike | None = None,
    layout: Direction = "vertical",
    *,
    variable: Hashable | None = None,
    palette: Palette | None = None,
    is_outlier: RowSelection | None = None,
    color_class: PerRowValues | None = None,
    color_label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one variable's intervals side by side, as R's ``plot(x)`` does.

    Parameters
    ----------
    x : IntData or Explanation
        The outliers of an `Explanation` are colored, and a variable that it has on a log scale
        gets a logarithmic axis if its values span two powers of ten.
    casen : array-like of int, optional
        The zero-based indices of the rows to draw; by default all.
    layout : {"vertical", "horizontal"}
        The direction of the intervals.
    variable : label, optional
        By default the first.
    palette, is_outlier, color_class, color_label, ax
        As in `plot_scatter_int`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> ax = po.plots.plot_intervals(po.datasets.load_cars().int_data, variable="Top Speed")
    """
    is_vertical = validate_option(layout, Direction, "layout") == "vertical"
    styled = StyledIntervals.from_arguments(x, palette, None, is_outlier, color_class, color_label)
    names = None if variable is None else [variable]
    indices = _get_variable_indices(styled.data, names, 1, "variable")
    data = styled.data.iloc[:, indices]
    rows = _validate_row_indices(casen, len(data))
    row_count = len(rows)
    bounds = np.column_stack([data.lower, data.upper])[rows]
    segments = np.stack(np.broadcast_arrays(np.arange(row_count)[:, None], bounds), axis=-1)
    segments = segments if is_vertical else segments[..., ::-1]
    outlier_mask = styled.is_outlier[rows]
    draw_order = np.argsort(outlier_mask, kind="stable")
    segments = segments[draw_order]
    colors = styled.edge_colors[rows][draw_order]
    line_width = np.clip(150 / row_count, 0.4, 4)
    line_widths = np.where(outlier_mask[draw_order], max(line_width, 1), line_width)
    is_rasterized = row_count > MAX_VECTOR_MARKERS

    length = np.clip(2.5 + 0.17 * row_count, 3.5, 9)
    ax = prepare_axes(ax, (length + 1.5, 4.5) if is_vertical else (7, length - 1))
    styled.set_scales(ax, "y" if is_vertical else "x", indices)
    lines = LineCollection(list(segments), colors=colors, linewidths=line_widths, capstyle="round")
    lines.set_rasterized(is_rasterized)
    ax.add_collection(lines)
    # A zero-range interval would be invisible.
    if (is_point := bounds[draw_order, 0] == bounds[draw_order, 1]).any():
        sizes = np.maximum(1.5 * line_widths[is_point], 2.5) ** 2
        point_x, point_y = segments[is_point, 0].T
        point_colors = colors[is_point]
        ax.scatter(point_x, point_y, sizes, point_colors, linewidths=0, rasterized=is_rasterized)
    ax.autoscale_view()
    add_legend(ax, styled.legend)
    add_note(ax, describe_omitted(np.isnan(bounds[:, 0]).sum(), MISSING_REASON))
    margin = max(0.7, row_count / 100)
    if is_vertical:
        ax.set_xlim(-margin, row_count - 1 + margin)
        label_x_ticks(ax, data.index[rows])
        set_axis_labels(ax, y=data.columns[0])
    else:
        ax.set_ylim(row_count - 1 + margin, -margin)
        label_y_ticks(ax, data.index[rows])
        set_axis_labels(ax, x=data.columns[0])
    return ax


def plot_scatter_int(
    data: IntData | AnyExplanation,
    type: BoxType = "rectangles",
    palette: Palette | None = None,
    fill_col: Palette | None = None,
    is_outlier: RowSelection | None = None,
    *,
    variables: Sequence[Hashable] | None = None,
    color_class: PerRowValues | None = None,
    color_label: str | None = None,
    label_obs: RowSelection | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's intervals of two variables as a rectangle or a cross.

    Parameters
    ----------
    data : IntData or Explanation
        The outliers of an `Explanation` are colored and labeled; its axes are as in
        `plot_intervals`.
    type : {"rectangles", "crosses", "crosses2"}
        ``"crosses"`` are parallel to the axes, and ``"crosses2"`` are the diagonals.
    palette : color, list or dict, optional
        One color, one per row, or a dict for some rows; with `color_class`, one per class.
    fill_col : color, list or dict, optional
        The fill color of the rectangles; by default their edge color.
    is_outlier : mask, labels or Outliers, optional
        The rows to draw on top, with thicker lines.
    variables : pair of labels, optional
        The variables on x and y; by default the first two.
    color_class : array-like of shape (n,), optional
        Each row's class. A pandas Series is aligned by label.
    color_label : str, optional
        The legend heading of the classes.
    label_obs : labels, mask or Outliers, optional
        The rows to label, up to 25; by default up to eight outliers.
    ax : Axes, optional
        By default the axes of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> cars = po.datasets.load_cars()
    >>> ax = po.plots.plot_scatter_int(cars.int_data, color_class=cars.microdata["class"])
    """
    validate_option(type, BoxType, "type")
    styled = StyledIntervals.from_arguments(
        data, palette, fill_col, is_outlier, color_class, color_label
    )
    indices = _get_variable_indices(styled.data, variables, 2, "variables")
    pair = styled.data.iloc[:, indices]
    label_mask, max_labels = select_label_rows(label_obs, styled.is_outlier, pair.index)
    centers = pd.DataFrame(pair.center_values)
    z_scores = (centers - centers.mean()) / centers.std(ddof=0)
    label_priority = z_scores.abs().max(axis=1).to_numpy()
    lower, upper = pair.lower.to_numpy(), pair.upper.to_numpy()

    ax = prepare_axes(ax, (7, 5))
    styled.set_scales(ax, "xy", indices)
    styled.draw_boxes(ax, type, np.arange(len(pair)), lower[:, None], upper[:, None])
    add_legend(ax, styled.legend)
    add_note(ax, describe_omitted(np.isnan(lower).any(axis=1).sum(), MISSING_REASON))
    # A label is anchored at a point on the right edge of its shape.
    anchor_y = upper[:, 1] if type == "crosses2" else pair.center_values[:, 1]
    label_points(ax, upper[:, 0], anchor_y, pair.index, label_priority, label_mask, max_labels)
    set_axis_labels(ax, *pair.columns)
    return ax


def _get_variable_indices(
    data: IntData, names: Sequence[Hashable] | None, count: int, parameter_name: str
) -> IndexArray:
    if data.shape[1] < count:
        raise InputError(t"{Parameter('data')} has one variable; draw it with plot_intervals")
    if names is None:
        return np.arange(count)
    indices = data.columns.get_indexer(pd.Index([names] if isinstance(names, str) else list(names)))
    if len(indices) != count or len(set(indices) - {-1}) != count:
        raise InputError(
            t"{Parameter(parameter_name)} must name {count} of the variables "
            t"{format_labels(data.columns, 12)}; got {names}"
        )
    return indices


def _validate_row_indices(casen: ArrayLike | None, row_count: int) -> IndexArray:
    indices = np.arange(row_count) if casen is None else np.asarray(casen).ravel()
    if not len(indices):
        raise InputError(t"{Parameter('casen')} selects no row, so there is nothing to draw")
    if indices.dtype.kind not in "iu" or not ((indices >= 0) & (indices < row_count)).all():
        raise InputError(
            t"{Parameter('casen')} must contain row indices from 0 to {row_count - 1}; "
            t"got {casen!r}"
        )
    return indices


@dataclass(frozen=True)
class StyledIntervals:
    """Interval data, with the outlier flag and the RGBA colors of each row.

    `log_thresholds` has, for each variable, the argument of `set_log_scale`, or NaN for none.
    """

    data: IntData
    is_outlier: BoolArray
    edge_colors: FloatArray
    fill_colors: FloatArray
    legend: list[LegendEntry]
    log_thresholds: FloatArray

    @classmethod
    def from_arguments(
        cls,
        source: IntData | AnyExplanation,
        palette: object,
        fill_col: object,
        is_outlier: object,
        color_class: object,
        color_label: str | None,
    ) -> Self:
        """Resolve the arguments that the interval plots share."""
        data = source.data if isinstance(source, AnyExplanation) else source
        data = require_int_data(data, allow_missing=True)
        is_outlier = get_outlier_flags(source, data.index) if is_outlier is None else is_outlier
        outlier_mask = build_row_mask(is_outlier, data.index, "is_outlier")
        if color_class is None and palette is None and is_outlier is not None:
            color_class = pd.Series(outlier_mask, data.index, name="is_outlier")
        markers = build_markers(data.index, color_class, color_label, palette)
        fill_colors = markers.colors
        if fill_col is not None:
            fill_colors = resolve_row_colors(fill_col, data.index, "fill_col")
        thresholds = np.full(data.shape[1], np.nan)
        if isinstance(source, AnyExplanation):
            thresholds = _find_log_thresholds(source)
        return cls(data, outlier_mask, markers.colors, fill_colors, markers.legend, thresholds)

    def set_scales(self, ax: Axes, axis_names: str, variables: IndexArray) -> None:
        """Give each axis of `axis_names` the scale of the corresponding one of `variables`."""
        for axis_name, threshold in zip(axis_names, self.log_thresholds[variables], strict=True):
            if not np.isnan(threshold):
                set_log_scale(ax, axis_name, threshold)

    def draw_boxes(
        self, ax: Axes, box_type: BoxType, rows: IndexArray, lower: FloatArray, upper: FloatArray
    ) -> None:
        """Draw `rows`, outliers on top. The bounds have shape (rows, panels, 2); NaN is skipped."""
        unit_vertices = np.array(_UNIT_VERTICES[box_type])
        panel_count = lower.shape[1]
        is_complete = ~np.isnan(lower).any(axis=2)
        for is_outlier in np.unique(self.is_outlier[rows]):
            in_layer = self.is_outlier[rows] == is_outlier
            box_mask = is_complete & in_layer[:, None]
            box_rows = rows[np.nonzero(box_mask)[0]]
            box_lower = lower[box_mask][:, None]
            box_upper = upper[box_mask][:, None]
            vertices: Any = box_lower * (1 - unit_vertices) + box_upper * unit_vertices
            # Opacity decreases with the row count, so overlapping boxes show the density.
            row_count = in_layer.sum()
            edge_alpha = float(np.clip(np.sqrt(25 / row_count), 0.2, 1))
            fill_alpha = 0.2 / row_count**0.75 if is_outlier else min(0.06, 2 / row_count)
            edge_colors = self.edge_colors[box_rows] * [1, 1, 1, edge_alpha]
            line_scale = max(edge_alpha / panel_count**0.2, 0.4)
            style: dict[str, Any] = {
                "rasterized": len(box_rows) > MAX_VECTOR_MARKERS,
                "zorder": 2 + is_outlier / 10,
            }
            line_width = (1.6 if is_outlier else 0.8) * line_scale
            boxes: PolyCollection | LineCollection
            if box_type == "rectangles":
                fill_colors = self.fill_colors[box_rows] * [1, 1, 1, fill_alpha]
                boxes = PolyCollection(vertices, edgecolors=edge_colors, facecolors=fill_colors)
            else:
                boxes = LineCollection(vertices, colors=edge_colors)
            boxes.set(linewidth=line_width, **style)
            ax.add_collection(boxes, autolim=False)
            # A box with zero width and height would be invisible.
            if (is_point := (box_lower == box_upper).all(axis=(1, 2))).any():
                x, y = box_lower[is_point, 0].T
                size = (36 if is_outlier else 20) * line_scale
                point_colors = self.edge_colors[box_rows[is_point]]
                ax.scatter(x, y, s=size, c=point_colors, linewidths=0, **style)
        if is_complete.any():
            ax.update_datalim([lower[is_complete].min(axis=0), upper[is_complete].max(axis=0)])
        ax.autoscale_view()


def _find_log_thresholds(result: AnyExplanation) -> FloatArray:
    """Return the power of ten above which each variable's axis is logarithmic, or NaN for none."""
    data = result.data
    widths = [x.shift + x.knot for fit in list_fits(result) if (x := fit.geometry.scales)]
    # Below this width, the logarithm of a fit is nearly linear.
    min_widths = np.fmin.reduce([np.full(data.shape[1], np.nan), *widths])
    thresholds = 10 ** np.floor(np.log10(min_widths))
    start, end = (np.log10(np.maximum(x, thresholds)) for x in (data.lower.min(), data.upper.max()))
    # A shorter axis would have fewer than two ticks.
    return np.where(np.floor(end) > np.ceil(start), thresholds, np.nan)

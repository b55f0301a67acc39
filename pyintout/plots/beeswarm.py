"""The Shapley values of all rows, as one beeswarm per variable."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyintout._utils.arrays import FloatArray, to_float_array
from pyintout.exceptions import InputError, Parameter
from pyintout.plots.inputs import (
    Palette,
    PerRowValues,
    RowSelection,
    ShapleyValues,
    get_outlier_flags,
    get_shapley_table,
)
from pyintout.plots.points import build_markers, label_points, select_label_rows
from pyintout.plots.style import LIGHT_GRAY, SHAPLEY_LABEL, add_legend, add_note, prepare_axes
from pyintout.plots.text import describe_omitted, label_x_ticks, set_axis_labels

_BIN_COUNT = 50
_MAX_HALF_WIDTH = 0.42


def plot_beeswarm_int_shapley(
    shapley: ShapleyValues,
    color_class: PerRowValues | None = None,
    color_label: str | None = None,
    palette: Palette | None = None,
    rotate_x: bool = True,
    shape_class: PerRowValues | None = None,
    shape_label: str | None = None,
    *,
    label_obs: RowSelection | None = None,
    y_limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot all Shapley values, offset horizontally where they would overlap.

    Parameters
    ----------
    shapley : Explanation, DataFrame of shape (n, p), or one row of it
        The outliers of an `Explanation` are colored and labeled.
    color_class, color_label, palette, shape_class, shape_label, ax
        As in `plot_interval_dist`.
    rotate_x : bool
        Whether names that would overlap are rotated instead of wrapped.
    label_obs : labels, mask or Outliers, optional
        The rows to label, each at its largest visible value.
    y_limits : (float, float), optional
        The visible range of values.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> result = po.explain(po.datasets.load_creditcard().int_data)
    >>> ax = po.plots.plot_beeswarm_int_shapley(result, y_limits=(-2, 10))
    """
    table = get_shapley_table(shapley, "shapley")
    index = table.index
    flags = get_outlier_flags(shapley, index)
    y = table.to_numpy()
    row_count, variable_count = y.shape
    color_class = flags if color_class is None else color_class
    markers = build_markers(index, color_class, color_label, palette, shape_class, shape_label)
    label_mask, max_labels = select_label_rows(label_obs, flags, index)
    if y_limits is None:
        y_min, y_max = min(np.nanmin(y), 0), max(np.nanmax(y), 0)
    else:
        y_min, y_max = _validate_y_limits(y_limits)
    bin_height = (y_max - y_min) / _BIN_COUNT or 1
    # Within a bin the rows are ordered by class, so that no class covers another.
    class_order = np.concatenate(markers.group_rows())
    x = np.empty_like(y)
    for j in range(variable_count):
        x[class_order, j] = j + _compute_offsets(y[class_order, j], bin_height, variable_count)

    ax = prepare_axes(ax, (np.clip(4 + 0.8 * variable_count, 6, 13), 5))
    ax.axhline(0, color=LIGHT_GRAY, linewidth=1, zorder=1)
    markers.draw_points(ax, x, y)
    ax.set_xlim(-0.6, variable_count - 0.4)
    if y_limits is not None:
        ax.set_ylim(y_min, y_max)
    add_legend(ax, markers.legend)
    add_note(ax, describe_omitted(np.isnan(y).all(axis=1).sum()))
    visible_magnitude = np.where((y_min <= y) & (y <= y_max), np.abs(y), -1)
    largest = np.arange(row_count), visible_magnitude.argmax(axis=1)
    priority = visible_magnitude[largest]
    label_mask &= priority >= 0
    label_points(ax, x[largest], y[largest], index, priority, label_mask, max_labels)
    label_x_ticks(ax, table.columns, rotate=rotate_x)
    set_axis_labels(ax, y=SHAPLEY_LABEL)
    return ax


def _compute_offsets(values: FloatArray, bin_height: float, variable_count: int) -> FloatArray:
    """Return horizontal offsets that separate the `values` within each bin; NaN where missing."""
    if np.isnan(values).all():
        return values
    bins = pd.Series(values).groupby(np.round(values / bin_height))
    index_in_bin = bins.cumcount().to_numpy()
    bin_size = bins.transform("size").to_numpy()
    # A full bin is compressed, to a width that still increases with its size.
    half_width = _MAX_HALF_WIDTH * np.sqrt(bin_size / np.nanmax(bin_size))
    spacing = np.minimum(0.014 * variable_count, 2 * half_width / bin_size)
    offsets: FloatArray = (index_in_bin - (bin_size - 1) / 2) * spacing
    return offsets


def _validate_y_limits(y_limits: object) -> tuple[float, float]:
    limits = to_float_array(y_limits, "y_limits")
    if limits.shape != (2,) or not np.isfinite(limits).all() or limits[0] >= limits[1]:
        raise InputError(
            t"{Parameter('y_limits')} must be two finite numbers in ascending order; "
            t"got {y_limits!r}"
        )
    return limits[0], limits[1]

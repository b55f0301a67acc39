"""Squared distances, against their cutoffs and against each other."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray
from pyintout._utils.labels import get_label_indices, is_default_index
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.intervals.container import IntData
from pyintout.plots.cutoffs import CutoffLabels, Cutoffs, draw_cutoffs, resolve_cutoffs
from pyintout.plots.inputs import (
    AnyExplanation,
    Palette,
    PerRowValues,
    RowSelection,
    align_per_row_values,
    get_outlier_flags,
    list_fits,
    validate_vector,
)
from pyintout.plots.points import build_markers, label_points, select_label_rows
from pyintout.plots.style import (
    DISTANCE_LABEL,
    GRAY,
    LIGHT_GRAY,
    MAX_VECTOR_MARKERS,
    LegendEntry,
    add_legend,
    add_note,
    prepare_axes,
    set_log_scale,
)
from pyintout.plots.text import MAX_TICK_LABELS, describe_omitted, label_x_ticks, set_axis_labels
from pyintout.plots.timeline import convert_to_coordinates, format_time_axis, parse_timestamps
from pyintout.robust.distances import imah_dist
from pyintout.robust.imcd import ImcdFit
from pyintout.shapley.explanation import Explanation
from pyintout.shapley.group_results import GroupedExplanation
from pyintout.tables.frames import to_pandas

type Distances = AnyExplanation | ImcdFit | ArrayLike


def plot_interval_dist(
    dist: Distances,
    cutoff: Cutoffs | None = None,
    cutoff_label: CutoffLabels | None = None,
    obs_names: ArrayLike | None = None,
    sort_obs: bool | None = None,
    color_class: PerRowValues | None = None,
    color_label: str | None = None,
    palette: Palette | None = None,
    shape_class: PerRowValues | None = None,
    shape_label: str | None = None,
    label_obs: RowSelection | None = None,
    *,
    log_scale: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot each row's squared distance, with cutoffs.

    If the row labels are dates, x is a time axis. A row with no distance is a cross on the x axis.

    Parameters
    ----------
    dist : Explanation, GroupedExplanation, ImcdFit or array-like of shape (n,)
        An explanation supplies the cutoff, and its outliers are colored and labeled. Without
        `cutoff`, the distances of a grouped one are divided by their limits.
    cutoff : float, Outliers, Explanation, or a list or dict of them, optional
        One line for each; the keys of a dict are their labels.
    cutoff_label : str or list of str, optional
        The legend labels of the cutoffs.
    obs_names : array-like of shape (n,), optional
        Replaces the row labels.
    sort_obs : bool, optional
        Whether the distances are sorted in ascending order. By default they are, unless the row
        labels are dates.
    color_class, shape_class : array-like of shape (n,), optional
        Each row's class. A pandas Series is aligned by label.
    color_label, shape_label : str, optional
        The legend headings of the classes.
    palette : list or dict, optional
        A color for each class, in sorted order or by name.
    label_obs : labels, mask or Outliers, optional
        The rows to label, up to the 25 farthest; by default the eight farthest outliers.
    log_scale : bool
        Whether the y axis is logarithmic above 1.
    ax : Axes, optional
        By default the axes of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> result = po.explain(po.datasets.load_creditcard().int_data)
    >>> ax = po.plots.plot_interval_dist(result, {"strict": 30, "default": result})
    """
    distance = _get_distances(dist, "dist")
    y_label = DISTANCE_LABEL
    if isinstance(dist, GroupedExplanation) and cutoff is None:
        distance = pd.Series(dist.limit_ratio.to_numpy(), distance.index)
        cutoff, cutoff_label, y_label = 1, cutoff_label or "Limit", "d² / limit of the group"
    values = np.asarray(distance, np.float64)
    index = _replace_labels(distance.index, obs_names)
    flags = get_outlier_flags(dist, index)
    color_class = flags if color_class is None else color_class
    markers = build_markers(index, color_class, color_label, palette, shape_class, shape_label)
    label_mask, max_labels = select_label_rows(label_obs, flags, index)
    cutoffs = resolve_cutoffs(cutoff, cutoff_label, distance.index, dist)
    timestamps = None if sort_obs else parse_timestamps(index)
    is_sorted = timestamps is None if sort_obs is None else sort_obs
    order = np.argsort(values, kind="stable") if is_sorted else np.arange(len(index))
    x = (
        np.argsort(order).astype(float)
        if timestamps is None
        else convert_to_coordinates(timestamps)
    )

    ax = prepare_axes(ax, (8, 4.5))
    if log_scale:
        set_log_scale(ax, "y", 1)
    markers.draw_points(ax, x, values)
    entries = markers.legend + _mark_unjudged_rows(ax, x[np.isnan(values)])
    add_legend(ax, entries + draw_cutoffs(ax, cutoffs, x))
    label_points(ax, x, values, index, values, label_mask, max_labels)
    if timestamps is not None:
        format_time_axis(ax, x)
    elif len(index) <= MAX_TICK_LABELS:
        label_x_ticks(ax, index[order])
    else:
        set_axis_labels(ax, "Rows, nearest first" if is_sorted else "Row index")
    # This comes last because `format_time_axis` resets the data limits.
    ax.update_datalim([(x.min() - 0.5, 0), (x.max() + 0.5, 0)])
    ax.margins(0.02, 0.06)
    if log_scale and ax.get_ylim()[0] < -0.5:
        # Over many decades, the margin would reach the tick at −1.
        ax.set_ylim(bottom=-0.5)
    set_axis_labels(ax, y=y_label)
    return ax


def plot_dist_dist(
    class_dist: Distances,
    class_cutoff: Cutoffs | None = None,
    class_cutoff_label: CutoffLabels | None = None,
    rob_dist: Distances | None = None,
    rob_cutoff: Cutoffs | None = None,
    rob_cutoff_label: CutoffLabels | None = None,
    obs_names: ArrayLike | None = None,
    *,
    color_class: PerRowValues | None = None,
    color_label: str | None = None,
    palette: Palette | None = None,
    shape_class: PerRowValues | None = None,
    shape_label: str | None = None,
    label_obs: RowSelection | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot robust against classical squared distances.

    Rows far above the diagonal are outliers that the classical estimate masks.

    Parameters
    ----------
    class_dist : array-like of shape (n,), or Explanation
        The classical distances. With only an `Explanation`, they are estimated from its complete
        rows, on the scales of its fit; there must be more such rows than variables.
    rob_dist : Explanation, ImcdFit or array-like of shape (n,)
        The robust distances.
    class_cutoff, class_cutoff_label, rob_cutoff, rob_cutoff_label : optional
        Vertical and horizontal lines, as `cutoff` and `cutoff_label` in `plot_interval_dist`.
    obs_names, color_class, color_label, palette, shape_class, shape_label, label_obs, ax
        As in `plot_interval_dist`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> ax = po.plots.plot_dist_dist(po.explain(po.datasets.load_creditcard().int_data))
    """
    if rob_dist is None:
        rob_dist = class_dist
        class_dist = _compute_classical_distances(rob_dist)
    robust = _get_distances(rob_dist, "rob_dist")
    classical = _get_distances(class_dist, "class_dist")
    order = get_label_indices(robust.index, classical.index, len(classical), "class_dist")
    x = np.asarray(classical, np.float64)[order]
    y = np.asarray(robust, np.float64)
    labels = classical.index[order] if is_default_index(robust.index) else robust.index
    index = _replace_labels(labels, obs_names)
    flags = get_outlier_flags(rob_dist, index)
    color_class = flags if color_class is None else color_class
    markers = build_markers(index, color_class, color_label, palette, shape_class, shape_label)
    label_mask, max_labels = select_label_rows(label_obs, flags, index)
    robust_cutoffs = resolve_cutoffs(rob_cutoff, rob_cutoff_label, robust.index, rob_dist)
    classical_cutoffs = resolve_cutoffs(class_cutoff, class_cutoff_label, labels)

    ax = prepare_axes(ax, (7.5, 5))
    diagonal = ax.axline((0, 0), slope=1, color=LIGHT_GRAY, linewidth=1, zorder=1)
    markers.draw_points(ax, x, y)
    lines = draw_cutoffs(ax, robust_cutoffs, x)
    lines += draw_cutoffs(ax, classical_cutoffs, y, vertical=True, first_style=len(robust_cutoffs))
    add_legend(ax, [*markers.legend, *lines, (diagonal, "Equal distances")])
    add_note(ax, describe_omitted(np.isnan(x + y).sum(), "incomplete rows omitted"))
    label_points(ax, x, y, index, y, label_mask, max_labels)
    set_axis_labels(ax, "Classical d²", "Robust d²")
    return ax


def _get_distances(dist: Distances, name: str) -> "pd.Series[float]":
    if isinstance(dist, AnyExplanation):
        return validate_vector(dist.distance, name)
    return validate_vector(dist.robust_dist if isinstance(dist, ImcdFit) else dist, name)


def _replace_labels(index: pd.Index, obs_names: object) -> pd.Index:
    if obs_names is None:
        return index
    labels = list(to_pandas(obs_names))  # type: ignore[call-overload]
    new_index: pd.Index = pd.Index(align_per_row_values(labels, index, "obs_names"))
    return new_index


def _mark_unjudged_rows(ax: Axes, x: FloatArray) -> list[LegendEntry]:
    if not len(x):
        return []
    (crosses,) = ax.plot(
        x,
        np.zeros(len(x)),
        transform=ax.get_xaxis_transform(),
        linestyle="",
        marker="x",
        markersize=5,
        color=GRAY,
        clip_on=False,
        rasterized=len(x) > MAX_VECTOR_MARKERS,
    )
    return [(crosses, describe_omitted(len(x)))]


def _compute_classical_distances(result: object) -> "pd.Series[float]":
    if not isinstance(result, Explanation):
        raise InputTypeError(
            t"plot_dist_dist requires {Parameter('class_dist')} and {Parameter('rob_dist')}, "
            t"or one result of explain"
        )
    data, geometry = result.data, list_fits(result)[0].geometry
    centers, ranges = geometry.scale_intervals(data.center_values, data.range_values)
    # A variable with too few values to fit is in neither distance.
    variables = np.flatnonzero(~geometry.find_missing(np.zeros(data.shape[1])))
    rows = np.flatnonzero(~np.isnan(centers[:, variables]).any(axis=1))
    row_count, variable_count = len(rows), len(variables)
    if row_count <= variable_count:
        raise InputError(
            t"{row_count} complete row(s) of {variable_count} variables give no classical "
            t"covariance; pass the classical distances as {Parameter('class_dist')}, and this "
            t"result as {Parameter('rob_dist')}"
        )
    cells, latent = np.ix_(rows, variables), geometry.latent.take(variables)
    scaled = IntData.from_centers(
        centers[cells], ranges[cells], latent, pd.Index(rows), data.columns[variables]
    )
    return imah_dist(scaled, z=np.ones(row_count)).reindex(range(len(data))).set_axis(data.index)

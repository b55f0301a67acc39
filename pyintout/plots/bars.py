"""Shapley values as bars that sum to d²: stacked, or as a waterfall for one row."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.messages import format_label
from pyintout.exceptions import InputTypeError, Parameter
from pyintout.plots.cutoffs import CutoffLabels, CutoffLines, Cutoffs, draw_cutoffs, resolve_cutoffs
from pyintout.plots.inputs import (
    AnyExplanation,
    Palette,
    RowSelection,
    ShapleyValues,
    get_shapley_table,
    select_farthest_rows,
    sum_shapley_values,
)
from pyintout.plots.points import resolve_class_colors
from pyintout.plots.style import (
    BLUE,
    COLORS,
    GRAY,
    LIGHT_GRAY,
    OUTLIER_COLOR,
    SHAPLEY_LABEL,
    LegendEntry,
    add_legend,
    add_note,
    add_title,
    get_text_color,
    prepare_axes,
)
from pyintout.plots.text import (
    FONT_SIZE,
    MAX_LABEL_WIDTH,
    format_number,
    label_x_ticks,
    label_y_ticks,
    set_axis_labels,
)
from pyintout.shapley.results import Decomposition

_TERM_SYMBOLS = {"Centers": "C", "Ranges": "R", "CentersRanges": "×"}
_TERM_NAMES = {"Centers": "centers", "Ranges": "ranges", "CentersRanges": "their product"}


class _VariableGroups(NamedTuple):
    """The segments of a bar: the column indices, name and RGBA color of each."""

    indices: list[IndexArray]
    names: list[str]
    colors: FloatArray


def plot_bar_int_shapley(
    x: ShapleyValues,
    cutoff_value: Cutoffs | None = None,
    cutoff_label: CutoffLabels | None = None,
    palette: Palette | None = None,
    abbrev_var: int = 20,
    abbrev_obs: int = 20,
    sort_obs: bool = True,
    plot_imah: bool = True,
    imah_label: str = "Robust d²",
    rotate_x: bool = True,
    *,
    rows: RowSelection | None = None,
    top: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Stack each row's Shapley values: positive ones upward, negative ones downward.

    A single row is drawn as a waterfall chart, with one bar per variable, that ends at its d².

    Parameters
    ----------
    x : Explanation, DataFrame of shape (n, p), or one row of it
        An `Explanation` supplies the cutoff.
    cutoff_value, cutoff_label : optional
        As `cutoff` and `cutoff_label` in `plot_interval_dist`.
    palette : list or dict, optional
        A color for each variable. Without it, if there are more than eleven variables, all but
        the ten with the largest values are pooled.
    abbrev_var, abbrev_obs : int
        The maximum length of a variable name and of a row label; 0 for no limit.
    sort_obs : bool
        Whether the rows are sorted by descending distance.
    plot_imah : bool
        Whether to mark each row's d², the sum of its values.
    imah_label : str
        The legend label of that marker.
    rotate_x : bool
        Whether labels that would overlap are rotated instead of wrapped.
    rows : labels, mask or Outliers, optional
        The rows to draw; by default all.
    top : int
        The maximum number of rows; the farthest are drawn.
    ax : Axes, optional
        By default the axes of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> result = po.explain(po.datasets.load_creditcard().int_data)
    >>> ax = po.plots.plot_bar_int_shapley(result, top=6)
    >>> ax = po.plots.plot_bar_int_shapley(result, rows="1_7")
    """
    table = get_shapley_table(x, "x")
    row_indices, note = select_farthest_rows(sum_shapley_values(table), rows, top, sort_obs)
    cutoffs = resolve_cutoffs(cutoff_value, cutoff_label, table.index, x, row_indices)
    table = table.iloc[row_indices]
    values = table.fillna(0).to_numpy()
    row_count = len(table)
    groups = _group_variables(values, table.columns, palette, abbrev_var)
    if row_count == 1:
        sums = [table.iloc[0, indices].sum(min_count=1) for indices in groups.indices]
        steps = pd.Series(sums, groups.names)
        # The pooled variables come last, whatever their sum; missing variables have no bar.
        order = np.lexsort((-steps.to_numpy(), np.array(list(map(len, groups.indices)))))
        order = order[steps.notna().to_numpy()[order]]
        colors = None if palette is None else groups.colors[order]
        ax = prepare_axes(ax, (6, 1.8 + 0.3 * len(order)))
        _draw_waterfall(ax, steps.iloc[order], colors, imah_label if plot_imah else None, cutoffs)
        add_title(ax, format_label(table.index[0], 2 * abbrev_obs))
        return ax

    ax = prepare_axes(ax, (np.clip(4 + 0.35 * row_count, 6, 11), 4.8))
    bar_x = np.arange(row_count, dtype=float)
    entries = _draw_stacked_bars(ax, bar_x, 0.75, values, groups)
    if plot_imah:
        entries.append(_mark_totals(ax, values.sum(axis=1), imah_label))
    add_legend(ax, entries + draw_cutoffs(ax, cutoffs, bar_x))
    label_x_ticks(ax, table.index, abbrev_obs, rotate_x)
    add_note(ax, note)
    return ax


def plot_bar_int_shapley_decomp(
    shapley_decomp: Decomposition | AnyExplanation,
    palette: Palette | None = None,
    rotate_x: bool = True,
    abbrev_obs: int = 20,
    sort_obs: bool = True,
    plot_imah: bool = False,
    *,
    rows: RowSelection | None = None,
    top: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draw one bar for each row's centers and one for its ranges, each stacked by variable.

    Unless the latent case is symmetric, a third bar shows their product.

    Parameters
    ----------
    shapley_decomp : Decomposition or Explanation
        The result of `int_shapley_decomp` or `explain`.
    palette, rotate_x, abbrev_obs, sort_obs, plot_imah, rows, top, ax
        As in `plot_bar_int_shapley`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> decomposition = po.int_shapley_decomp(po.datasets.load_creditcard().int_data)
    >>> ax = po.plots.plot_bar_int_shapley_decomp(decomposition, top=6)
    """
    decomposition, note = _select_decomposition(shapley_decomp, rows, top, sort_obs)
    values = np.nan_to_num(decomposition.to_numpy())
    row_count, term_count, variable_count = values.shape
    bar_values = values.reshape(-1, variable_count)
    groups = _group_variables(bar_values, decomposition.columns, palette, 20)
    bar_width = 0.81 / term_count
    term_offsets = bar_width * (np.arange(term_count) - (term_count - 1) / 2)
    bar_x = (np.arange(row_count)[:, None] + term_offsets).ravel()
    symbols = [_TERM_SYMBOLS[term] for term in decomposition.terms]

    ax = prepare_axes(ax, (np.clip(4 + 0.25 * row_count * term_count, 6, 11), 4.8))
    entries = _draw_stacked_bars(ax, bar_x, 0.9 * bar_width, bar_values, groups)
    if plot_imah:
        entries.append(_mark_totals(ax, values.sum(axis=(1, 2)), "Robust d²"))
    add_legend(ax, entries)
    label_x_ticks(ax, decomposition.index, abbrev_obs, rotate_x)
    # The minor tick of the second of three bars coincides with the major tick of the row.
    ax.xaxis.remove_overlapping_locs = False
    ax.set_xticks(bar_x, symbols * row_count, minor=True)
    ax.tick_params(axis="x", which="minor", length=0, labelsize=FONT_SIZE - 1)
    ax.tick_params(axis="x", which="major", length=0, pad=16)
    definitions = (f"{_TERM_SYMBOLS[term]}: {_TERM_NAMES[term]}" for term in decomposition.terms)
    set_axis_labels(ax, ", ".join(definitions))
    add_note(ax, note)
    return ax


def _select_decomposition(
    source: object, rows: object, top: int, sort: bool
) -> tuple[Decomposition, str]:
    if isinstance(source, AnyExplanation):
        row_indices, note = select_farthest_rows(source.distance, rows, top, sort)
        source = source.with_unique_labels()
        return source.decomposition(source.data.index[row_indices]), note
    if not isinstance(source, Decomposition):
        raise InputTypeError(
            t"{Parameter('shapley_decomp')} must be a result of int_shapley_decomp or explain; "
            t"got {type(source).__name__}. To draw one row, pass its label as {Parameter('rows')}"
        )
    distance = pd.Series(np.nansum(source.to_numpy(), axis=(1, 2)), source.index)
    row_indices, note = select_farthest_rows(distance, rows, top, sort)
    return source.iloc[row_indices], note


def _group_variables(
    values: FloatArray, columns: pd.Index, palette: object, max_name_width: int
) -> _VariableGroups:
    """Make one group per variable, pooling the smallest if the default palette is too short."""
    default_colors = [*COLORS, LIGHT_GRAY]
    named = np.arange(len(columns))
    if palette is None and len(columns) > len(default_colors):
        # Ranked by the maximum, so a variable that dominates a single row is not pooled.
        order = np.argsort(-np.abs(values).max(axis=0), kind="stable")
        named = np.sort(order[: len(COLORS)])
    indices = list(named[:, None])
    names = [format_label(name, max_name_width) for name in columns[named]]
    if len(pooled := np.setdiff1d(np.arange(len(columns)), named)):
        names.append(f"{len(pooled)} others")
        colors = resolve_class_colors(default_colors, pd.Index(names))
        return _VariableGroups([*indices, pooled], names, colors)
    colors = resolve_class_colors(default_colors if palette is None else palette, columns)
    return _VariableGroups(indices, names, colors)


def _draw_stacked_bars(
    ax: Axes, x: FloatArray, width: float, values: FloatArray, groups: _VariableGroups
) -> list[LegendEntry]:
    positive_total = np.zeros(len(values))
    negative_total = np.zeros(len(values))
    entries: list[LegendEntry] = []
    for indices, name, color in zip(*groups, strict=True):
        heights = values[:, indices].sum(axis=1)
        bottoms = np.where(heights < 0, negative_total, positive_total)
        for bar in ax.bar(x, heights, width, bottoms, color=color):
            bar.set_in_layout(False)
        positive_total += heights.clip(min=0)
        negative_total += heights.clip(max=0)
        entries.append((Patch(color=color), name))
    ax.axhline(0, color=GRAY, linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.02)
    set_axis_labels(ax, y=SHAPLEY_LABEL)
    return entries


def _mark_totals(ax: Axes, totals: FloatArray, label: str) -> LegendEntry:
    x = np.arange(len(totals))
    lines = ax.hlines(totals, x - 0.43, x + 0.43, color=get_text_color(), linewidth=2, zorder=3)
    return lines, format_label(label, MAX_LABEL_WIDTH)


def _draw_waterfall(
    ax: Axes,
    steps: "pd.Series[float]",
    colors: FloatArray | None,
    total_label: str | None,
    cutoffs: list[CutoffLines],
) -> None:
    """Start each step's bar at the end of the previous one; the default color shows its sign."""
    widths = np.asarray(steps, np.float64)
    names = list(steps.index)
    ends = widths.cumsum()
    starts = ends - widths
    sign_colors = [to_rgba(BLUE if width < 0 else OUTLIER_COLOR) for width in widths]
    bar_colors = sign_colors if colors is None else [*colors]
    texts = [("+" if width > 0 else "") + format_number(width) for width in widths]
    if total_label is not None:
        widths = np.append(widths, ends[-1])
        starts = np.append(starts, 0)
        names.append(format_label(total_label, MAX_LABEL_WIDTH))
        bar_colors.append(to_rgba(GRAY))
        texts.append(format_number(ends[-1]))
    y = np.arange(len(widths))
    ax.barh(y, widths, 0.7, starts, color=bar_colors)
    ax.vlines(ends[: len(y) - 1], y[:-1], y[1:], color=GRAY, linewidth=0.6, zorder=0)
    right_edges = starts + widths.clip(min=0)
    for bar_y, right_edge, text in zip(y, right_edges, texts, strict=True):
        ax.annotate(
            text,
            (right_edge, bar_y),
            (4, 0),
            textcoords="offset points",
            va="center",
            fontsize=FONT_SIZE,
            bbox={"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 1},
        )
    # Reserve space on the right for the last number, and at the top for the legend.
    ax.update_datalim([(1.14 * max(ends.max(), 0), 0)])
    ax.autoscale_view()
    entries = draw_cutoffs(ax, cutoffs, [0], vertical=True)
    ax.set_ylim(len(y) - 0.4, -0.6 - 0.9 * len(entries))
    add_legend(ax, entries, loc="upper right", borderaxespad=0, edgecolor="none", framealpha=1)
    label_y_ticks(ax, pd.Index(names), 0)
    set_axis_labels(ax, "Cumulative Shapley value")

"""One row's observed values or intervals against those expected from its other variables."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.messages import format_interval, format_label
from pyintout.intervals.geometry import Geometry
from pyintout.plots.inputs import (
    AnyExplanation,
    require_explanation,
    select_one_row,
    validate_top,
)
from pyintout.plots.style import (
    BLUE,
    GRAY,
    LIGHT_GRAY,
    OUTLIER_COLOR,
    LegendEntry,
    add_legend,
    add_note,
    add_title,
    prepare_axes,
)
from pyintout.plots.text import MAX_LABEL_WIDTH, describe_subset, label_y_ticks, set_axis_labels
from pyintout.robust.imcd import align_fit
from pyintout.shapley.explanation import Explanation

# The vertical offset of an observed and an expected interval from their variable's tick.
_PAIR_OFFSET = 0.2
_ANNOTATION_STYLE: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": 8}


def plot_counterfactual(
    result: AnyExplanation, row: Hashable | None = None, *, top: int = 8, ax: Axes | None = None
) -> Axes:
    """Draw one row's values or intervals, and the expected ones that bring it within its limit.

    The variables to change, from `Explanation.find_counterfactuals`, come first. All variables
    share one axis, in robust standard deviations from the fit's typical center, after the
    logarithm for a variable on a log scale. The annotations are in the data's units.

    Parameters
    ----------
    result : Explanation or GroupedExplanation
        The result of `explain` or `explain_groups`.
    row : label, optional
        By default the row that is farthest relative to its limit. Of several rows with this label,
        the farthest is drawn.
    top : int
        The maximum number of variables. After those to change come those with the largest
        Shapley values.
    ax : Axes, optional
        By default the axes of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> result = po.explain(po.datasets.load_creditcard().int_data)
    >>> po.plots.plot_counterfactual(result).get_title("left")
    '1_7'
    """
    index = select_one_row(require_explanation(result).limit_ratio, row)
    result = result.with_unique_labels()
    comparison = compare_values(result, index, find_changes(result, np.array([index])))
    return draw_counterfactual(comparison, result.data.index[index], top=top, ax=ax)


def find_changes(result: AnyExplanation, rows: IndexArray) -> pd.DataFrame:
    """Return the counterfactuals of `rows`, by row index and with bounds for ordinary numbers."""
    result = result.with_unique_labels()
    index = result.data.index
    changes = result.find_counterfactuals(index[rows])
    if "value" in changes:
        value, expected = changes["value"], changes["expected"]
        changes = changes.assign(
            lower=value, upper=value, expected_lower=expected, expected_upper=expected
        )
    return changes.set_axis(index.get_indexer(changes.index))


def compare_values(result: AnyExplanation, index: int, changes: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the judged variables of a row with a unique label, with those in `changes` first.

    ``Observed``, ``Expected`` and ``Typical`` are text in the data's units. Each has two bounds,
    such as ``Observed lower``, in robust standard deviations from the typical center. The other
    columns are ``shapley``, ``is_changed`` and ``is_log``.
    """
    row = result.data.iloc[[index]]
    row_fit = result.fit if isinstance(result, Explanation) else result.get_row_fit(row.index[0])
    fit = align_fit(row_fit, row)
    geometry, scales, deviations = fit.geometry, fit.geometry.scales, np.sqrt(fit.cov.diagonal())
    typical = geometry.mean_c + np.outer([-0.5, 0.5], geometry.mean_r)
    typical = scales.invert(typical) if scales else typical
    if fit.is_nonnegative is not None:
        typical = typical.clip(np.where(fit.is_nonnegative, 0, -np.inf))
    expected = np.full_like(typical, np.nan)
    variables = row.columns.to_flat_index().get_indexer(pd.Index(changes["variable"]))
    expected[:, variables] = changes[["expected_lower", "expected_upper"]].to_numpy().T
    observed = np.vstack([row.lower, row.upper])

    comparison = pd.DataFrame({"shapley": result.shapley.iloc[index]})
    comparison["is_changed"] = ~np.isnan(expected[0])
    comparison["is_log"] = ~np.isnan(scales.shift) if scales else False
    for kind, bounds in {"Observed": observed, "Expected": expected, "Typical": typical}.items():
        scaled = scales.apply(bounds) if scales else bounds
        comparison[[f"{kind} lower", f"{kind} upper"]] = ((scaled - geometry.mean_c) / deviations).T
        is_input = kind == "Observed" and row.is_points
        comparison[kind] = _format_bounds(bounds, geometry, deviations, is_input)
    comparison = comparison.dropna(subset="shapley")
    return comparison.sort_values(["is_changed", "shapley"], ascending=False, kind="stable")


def draw_counterfactual(
    comparison: pd.DataFrame, label: Hashable, *, top: int, ax: Axes | None
) -> Axes:
    """Draw the first `top` variables of a result of `compare_values`."""
    table = comparison.head(validate_top(top))
    is_changed = table["is_changed"].to_numpy()
    y = np.arange(len(table), dtype=float)
    observed, expected, typical = (
        table[[f"{kind} lower", f"{kind} upper"]].to_numpy()
        for kind in ("Observed", "Expected", "Typical")
    )

    ax = prepare_axes(ax, (8, 1.3 + 0.42 * len(table)))
    ax.barh(y, np.diff(typical).ravel(), 0.8, typical[:, 0], color=LIGHT_GRAY, alpha=0.5)
    ax.axvline(0, color=LIGHT_GRAY, linewidth=1, zorder=1)
    entries: list[LegendEntry] = []
    if is_changed.any():
        # A guide from the expected to the observed center shows which two belong together.
        guides = y[is_changed], expected[is_changed].mean(axis=1), observed[is_changed].mean(axis=1)
        ax.hlines(*guides, color=GRAY, linewidth=0.6, linestyle=":")
        for kind, bounds, pair_y, color in (
            ("Observed", observed[is_changed], y[is_changed] - _PAIR_OFFSET, OUTLIER_COLOR),
            ("Expected", expected[is_changed], y[is_changed] + _PAIR_OFFSET, BLUE),
        ):
            entries.append((_draw_intervals(ax, bounds, pair_y, color), kind))
            for text, x, text_y in zip(table[kind][is_changed], bounds[:, 1], pair_y, strict=True):
                ax.annotate(text, (x, text_y), (7, 0), **_ANNOTATION_STYLE)
    if not is_changed.all():
        handle = _draw_intervals(ax, observed[~is_changed], y[~is_changed], GRAY)
        entries.append((handle, "Unchanged" if is_changed.any() else "Observed"))
    if np.diff(typical).any():
        entries.append((Patch(color=LIGHT_GRAY, alpha=0.5), "Typical"))
    ax.use_sticky_edges = False
    x_min, x_max = min(ax.dataLim.x0, -1), max(ax.dataLim.x1, 1)
    # The right margin is for the annotations.
    right_margin = 0.36 if is_changed.any() else 0.04
    ax.set_xlim(x_min - 0.04 * (x_max - x_min), x_max + right_margin * (x_max - x_min))
    ax.set_ylim(len(table) - 0.5, -0.5)
    add_legend(ax, entries)
    names = [format_label(name, MAX_LABEL_WIDTH) for name in table.index]
    label_y_ticks(ax, pd.Index(names) + np.where(table["is_log"], " (log)", ""), 0)
    set_axis_labels(ax, "Robust standard deviations from the typical center")
    add_title(ax, format_label(label, 40))
    add_note(ax, describe_subset(len(table), len(comparison), "variables"))
    return ax


def _format_bounds(
    bounds: FloatArray, geometry: Geometry, deviations: FloatArray, is_input: bool
) -> list[str]:
    """Format 2 × p bounds to a hundredth of a standard deviation, in the data's units."""
    steps = deviations
    if scales := geometry.scales:
        # On a log scale, a standard deviation is proportional to the shifted value.
        factors = np.maximum(scales.sign * bounds[0], scales.knot) + scales.shift
        steps = np.where(np.isnan(factors), np.sign(scales.scale), factors) * deviations
    if is_input:
        # An ordinary number keeps six digits and its integer part, so that the user can find it.
        steps = np.minimum(steps, np.abs(bounds[0]) / 1000).clip(max=100)
    return [
        format_interval(lower, upper, step if step > 0 else None)
        for lower, upper, step in zip(*bounds, steps, strict=True)
    ]


def _draw_intervals(ax: Axes, bounds: FloatArray, y: FloatArray, color: str) -> Line2D:
    """Draw intervals with round ends, so that a zero range is a point; return a legend handle."""
    ax.hlines(y, bounds[:, 0], bounds[:, 1], color=color, linewidth=4, zorder=3)
    ax.scatter(bounds.ravel(), y.repeat(2), s=36, color=color, linewidths=0, zorder=3)
    if np.diff(bounds).any():
        return Line2D([], [], color=color, linewidth=4)
    return Line2D([], [], color=color, linestyle="", marker="o")

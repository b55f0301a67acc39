"""One row's observed intervals against the intervals expected from its other variables."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pyintout._utils.arrays import FloatArray
from pyintout._utils.labels import get_label_indices
from pyintout._utils.messages import format_interval, format_label
from pyintout.plots.inputs import (
    AnyExplanation,
    require_explanation,
    select_explained_row,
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
from pyintout.plots.text import FONT_SIZE, label_y_ticks, set_axis_labels
from pyintout.shapley.explanation import Explanation

# The vertical offset of an observed and an expected interval from their variable's tick.
_PAIR_OFFSET = 0.2


def plot_counterfactual(
    result: AnyExplanation, row: Hashable | None = None, *, top: int = 8, ax: Axes | None = None
) -> Axes:
    """Draw one row's intervals, and the expected intervals that bring it within its limit.

    The variables to change, from `Explanation.find_counterfactuals`, come first. All variables
    share one axis, in robust standard deviations from the fit's typical center; the annotations
    are in the data's units.

    Parameters
    ----------
    result : Explanation or GroupedExplanation
        The result of `explain` or `explain_groups`.
    row : label, optional
        By default the row that is farthest relative to its limit.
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
    label = select_explained_row(require_explanation(result), row)
    comparison = compare_intervals(result, label, result.find_counterfactuals([label]))
    return draw_counterfactual(comparison, label, top=top, ax=ax)


def compare_intervals(
    result: AnyExplanation, label: Hashable, changes: pd.DataFrame
) -> pd.DataFrame:
    """Tabulate the observed variables of row `label`, with those in `changes` first.

    The columns are the observed, expected and typical bounds, the robust standard deviation
    ``scale``, ``shapley`` and ``is_changed``.
    """
    row = result.data.loc[[label]]
    fit = result.fit if isinstance(result, Explanation) else result.get_row_fit(label)
    order = np.argsort(get_label_indices(fit.cov.columns, row.columns, row.shape[1], "data"))
    centers, ranges = fit.mean_c.to_numpy()[order], fit.mean_r.to_numpy()[order]
    columns = {
        "lower": row.lower.to_numpy()[0],
        "upper": row.upper.to_numpy()[0],
        "typical_lower": centers - ranges / 2,
        "typical_upper": centers + ranges / 2,
        "scale": np.sqrt(np.diag(fit.cov))[order],
        "shapley": result.shapley.loc[[label]].to_numpy()[0],
    }
    comparison = pd.DataFrame(columns, row.columns)
    if "expected" in changes:
        changes = changes.assign(
            expected_lower=changes["expected"], expected_upper=changes["expected"]
        )
    expected = changes.set_index("variable")[["expected_lower", "expected_upper"]]
    comparison = comparison.join(expected.astype(float)).dropna(subset="lower")
    comparison["is_changed"] = comparison["expected_lower"].notna()
    return comparison.sort_values(["is_changed", "shapley"], ascending=False, kind="stable")


def draw_counterfactual(
    comparison: pd.DataFrame, label: Hashable, *, top: int, ax: Axes | None
) -> Axes:
    """Draw the first `top` variables of a result of `compare_intervals`."""
    table = comparison.head(validate_top(top))
    is_changed = table["is_changed"].to_numpy()
    y = np.arange(len(table), dtype=float)
    typical = _standardize_bounds(table, "typical_")
    observed = _standardize_bounds(table, "")

    ax = prepare_axes(ax, (8, 1.3 + 0.42 * len(table)))
    ax.barh(y, np.diff(typical).ravel(), 0.8, typical[:, 0], color=LIGHT_GRAY, alpha=0.5)
    ax.axvline(0, color=LIGHT_GRAY, linewidth=1, zorder=1)
    entries: list[LegendEntry] = []
    if is_changed.any():
        changed = table[is_changed]
        # A guide from the expected to the observed center shows which two belong together.
        expected_x = _standardize_bounds(changed, "expected_").mean(axis=1)
        observed_x = observed[is_changed].mean(axis=1)
        ax.hlines(y[is_changed], expected_x, observed_x, color=GRAY, linewidth=0.6, linestyle=":")
        for prefix, offset, color, name in (
            ("", -_PAIR_OFFSET, OUTLIER_COLOR, "Observed"),
            ("expected_", _PAIR_OFFSET, BLUE, "Expected"),
        ):
            bounds = _standardize_bounds(changed, prefix)
            entries.append((_draw_intervals(ax, bounds, y[is_changed] + offset, color), name))
            _annotate_intervals(ax, changed, prefix, bounds[:, 1], y[is_changed] + offset)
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
    label_y_ticks(ax, table.index)
    set_axis_labels(ax, "Robust standard deviations from the typical center")
    add_title(ax, format_label(label, 40))
    if len(table) < len(comparison):
        add_note(ax, f"{len(table)} of {len(comparison):,} variables")
    return ax


def _standardize_bounds(table: pd.DataFrame, prefix: str) -> FloatArray:
    typical_center = (table["typical_lower"] + table["typical_upper"]) / 2
    bounds = table[[f"{prefix}lower", f"{prefix}upper"]]
    return bounds.sub(typical_center, axis=0).div(table["scale"], axis=0).to_numpy()


def _draw_intervals(ax: Axes, bounds: FloatArray, y: FloatArray, color: str) -> Line2D:
    """Draw intervals with round ends, so that a zero range is a point; return a legend handle."""
    ax.hlines(y, bounds[:, 0], bounds[:, 1], color=color, linewidth=4, zorder=3)
    ax.scatter(bounds.ravel(), y.repeat(2), s=36, color=color, linewidths=0, zorder=3)
    if np.diff(bounds).any():
        return Line2D([], [], color=color, linewidth=4)
    return Line2D([], [], color=color, linestyle="", marker="o")


def _annotate_intervals(
    ax: Axes, table: pd.DataFrame, prefix: str, x: FloatArray, y: FloatArray
) -> None:
    values = table[[f"{prefix}lower", f"{prefix}upper", "scale"]].to_numpy()
    for (lower, upper, scale), xy in zip(values, zip(x, y, strict=True), strict=True):
        ax.annotate(
            format_interval(lower, upper, scale),
            xy,
            (7, 0),
            textcoords="offset points",
            va="center",
            fontsize=FONT_SIZE - 1,
        )

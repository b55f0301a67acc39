"""The variables to change, and the missing ones, over time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, Parameter
from pyintout.plots.inputs import AnyExplanation, require_explanation, validate_top
from pyintout.plots.style import (
    BLUE,
    GRAY,
    LIGHT_GRAY,
    MAX_VECTOR_MARKERS,
    OUTLIER_COLOR,
    LegendEntry,
    add_legend,
    add_note,
    prepare_axes,
)
from pyintout.plots.text import label_y_ticks
from pyintout.plots.time_axis import convert_to_coordinates, format_time_axis, parse_timestamps

_MIN_SEARCHED_OUTLIERS = 10
_MAX_SEARCHED_OUTLIERS = 1_000
# Bounds the outlier count times p², which keeps the search for counterfactuals to seconds.
_MAX_SEARCH_SIZE = 1_000_000


def plot_timeline(result: AnyExplanation, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Mark, for each outlier's date, the variables that would have to change.

    A marker points up if the observed center is above the expected one, and down otherwise.
    Missing intervals are gray ticks. At most the 1,000 farthest outliers are drawn, and fewer
    beyond 30 variables.

    Parameters
    ----------
    result : Explanation or GroupedExplanation
        Its row labels, or one level of them, must be dates.
    top : int
        The maximum number of variables; those that change most often are drawn.
    ax : Axes, optional
        By default the axes of a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> ax = po.plots.plot_timeline(po.explain(po.datasets.load_entrecampos().int_data))
    """
    outliers = require_explanation(result).sort_outliers()[: get_max_searched_count(result)]
    changes = result.find_counterfactuals(result.data.index[outliers])
    return draw_timeline(result, changes, top=top, ax=ax)


def get_max_searched_count(result: AnyExplanation) -> int:
    """Return the number of outliers for which a plot or a report finds counterfactuals."""
    count = _MAX_SEARCH_SIZE // result.data.shape[1] ** 2
    return min(max(count, _MIN_SEARCHED_OUTLIERS), _MAX_SEARCHED_OUTLIERS)


def draw_timeline(
    result: AnyExplanation, changes: pd.DataFrame, *, top: int, ax: Axes | None
) -> Axes:
    """Draw `changes`, a result of ``result.find_counterfactuals``."""
    data = result.data
    timestamps = parse_timestamps(data.index)
    if timestamps is None:
        raise InputError(
            t"the row labels of {Parameter('result')} must be dates; "
            t"got {format_labels(data.index[:3])}"
        )
    row_x = convert_to_coordinates(timestamps)
    change_x = row_x[data.index.get_indexer(changes.index)]
    change_columns = data.columns.get_indexer(pd.Index(changes["variable"]))
    change_counts = np.bincount(change_columns, minlength=data.shape[1])
    variables = np.sort(np.argsort(-change_counts, kind="stable")[: validate_top(top)])
    variable_y = np.full(data.shape[1], np.nan)
    variable_y[variables] = np.arange(len(variables))
    observed_sum = changes["lower"] + changes["upper"]
    is_higher = (observed_sum > changes["expected_lower"] + changes["expected_upper"]).to_numpy(
        bool
    )
    missing_rows, missing_columns = np.nonzero(data.missing_mask)

    ax = prepare_axes(ax, (8, 1.3 + 0.3 * len(variables)))
    ax.hlines(variable_y[variables], row_x.min(), row_x.max(), color=LIGHT_GRAY, linewidth=0.6)

    def draw_markers(
        x: FloatArray, columns: IndexArray, marker: str, color: str, name: str
    ) -> list[LegendEntry]:
        if not len(x):
            return []
        points = ax.scatter(x, variable_y[columns], s=28, marker=marker, color=color, zorder=3)
        points.set(linewidth=0.7 * (marker == "|"), rasterized=len(x) > MAX_VECTOR_MARKERS)
        return [(points, name)]

    missing = draw_markers(row_x[missing_rows], missing_columns, "|", GRAY, "Missing")
    higher = draw_markers(
        change_x[is_higher], change_columns[is_higher], "^", OUTLIER_COLOR, "Above expected"
    )
    lower = draw_markers(
        change_x[~is_higher], change_columns[~is_higher], "v", BLUE, "Below expected"
    )
    add_legend(ax, higher + lower + missing)
    ax.set_ylim(len(variables) - 0.5, -0.5)
    format_time_axis(ax, row_x)
    label_y_ticks(ax, data.columns[variables])
    max_count = get_max_searched_count(result)
    if (outlier_count := int(result.is_outlier.sum())) > max_count:
        add_note(ax, f"the {max_count:,} farthest of {outlier_count:,} outliers")
    if len(variables) < data.shape[1]:
        add_note(ax, f"{len(variables)} of {data.shape[1]:,} variables")
    return ax

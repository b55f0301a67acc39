"""Rows over time: a date axis for their labels, and the variables to change by date."""

import matplotlib.dates as mdates
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, Parameter
from pyintout.plots.counterfactual import find_changes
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
from pyintout.plots.text import describe_subset, label_y_ticks

_MIN_SEARCHED_OUTLIERS = 10
_MAX_SEARCHED_OUTLIERS = 1_000
# Bounds the outlier count times p², which keeps the search for counterfactuals to seconds.
_MAX_SEARCH_SIZE = 1_000_000
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?"


def plot_timeline(result: AnyExplanation, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Mark, for each outlier's date, the variables that would have to change.

    A marker points up if the observed value or center is above the expected one, and down
    otherwise. Missing values are gray ticks. At most the 1,000 farthest outliers are drawn, and
    fewer beyond 30 variables.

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
    timestamps = parse_timestamps(require_explanation(result).data.index)
    if timestamps is None:
        raise InputError(
            t"the row labels of {Parameter('result')} must be dates; "
            t"got {format_labels(result.data.index[:3])}"
        )
    changes = find_changes(result, result.sort_outliers()[: get_max_searched_count(result)])
    return draw_timeline(result, timestamps, changes, top=top, ax=ax)


def get_max_searched_count(result: AnyExplanation) -> int:
    """Return the number of outliers for which a plot or a report finds counterfactuals."""
    count = _MAX_SEARCH_SIZE // result.data.shape[1] ** 2
    return min(max(count, _MIN_SEARCHED_OUTLIERS), _MAX_SEARCHED_OUTLIERS)


def draw_timeline(
    result: AnyExplanation,
    timestamps: pd.DatetimeIndex,
    changes: pd.DataFrame,
    *,
    top: int,
    ax: Axes | None,
) -> Axes:
    """Draw `changes`, a result of `find_changes`, at the `timestamps` of their rows."""
    data = result.data
    row_x = convert_to_coordinates(timestamps)
    change_x = row_x[changes.index]
    change_columns = data.columns.get_indexer(pd.Index(changes["variable"]))
    change_counts = np.bincount(change_columns, minlength=data.shape[1])
    variables = np.sort(np.argsort(-change_counts, kind="stable")[: validate_top(top)])
    variable_y = np.full(data.shape[1], np.nan)
    variable_y[variables] = np.arange(len(variables))
    expected_sums = changes["expected_lower"] + changes["expected_upper"]
    is_higher = (changes["lower"] + changes["upper"] > expected_sums).to_numpy(bool)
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
    max_count, outlier_count = get_max_searched_count(result), result.is_outlier.sum()
    add_note(ax, describe_subset(max_count, outlier_count, "outliers", "the {} farthest"))
    add_note(ax, describe_subset(len(variables), data.shape[1], "variables"))
    return ax


def parse_timestamps(labels: pd.Index) -> pd.DatetimeIndex | None:
    """Return each row's local time, or None if neither the labels nor any level are dates."""
    if isinstance(labels, pd.MultiIndex):
        levels = (parse_timestamps(labels.get_level_values(k)) for k in range(labels.nlevels))
        return next((level for level in levels if level is not None), None)
    if labels.hasnans or labels.empty:
        return None
    if isinstance(labels, pd.CategoricalIndex):
        labels = labels.astype(labels.categories.dtype)
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp()
    if isinstance(labels, pd.DatetimeIndex):
        return labels.tz_localize(None)
    if labels.inferred_type not in ("string", "date"):
        return None
    texts = labels.astype(str)
    # The first label rejects most other text without a pass over all labels.
    if not all(part.str.fullmatch(_ISO_DATE).all() for part in (texts[:1], texts)):
        return None
    timestamps = pd.to_datetime(texts, format="ISO8601", errors="coerce")
    return None if timestamps.hasnans else timestamps


def convert_to_coordinates(timestamps: pd.DatetimeIndex) -> FloatArray:
    """Return `timestamps` in Matplotlib's date units."""
    return np.asarray(mdates.date2num(timestamps.to_numpy()), np.float64)  # type: ignore[no-untyped-call]


def format_time_axis(ax: Axes, coordinates: FloatArray) -> None:
    """Make the x axis a date axis that spans `coordinates`."""
    # The timestamps are naive local times, so no time zone may shift them.
    ax.xaxis_date("UTC")
    locator = mdates.AutoDateLocator("UTC", minticks=3, maxticks=9)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(mdates.ConciseDateFormatter(locator, "UTC"))  # type: ignore[no-untyped-call]
    start, end = coordinates.min(), coordinates.max()
    margin = 0.02 * (end - start) or 2
    ax.set_xlim(start - margin, end + margin)

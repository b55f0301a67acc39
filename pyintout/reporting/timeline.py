"""The timeline of a result whose rows are labeled by dates."""

import numpy as np
import pandas as pd

from pyintout._utils.messages import format_label, format_labels
from pyintout.plots.inputs import AnyExplanation
from pyintout.plots.time_axis import parse_timestamps
from pyintout.plots.timeline import draw_timeline
from pyintout.reporting.figures import render_figure
from pyintout.reporting.page import MAX_ROWS, Section, Table

_MAX_VARIABLES = 20
# Allows for months of different lengths, and for daylight saving time.
_MAX_GAP_RATIO = 1.5


def build_timeline_sections(result: AnyExplanation, changes: pd.DataFrame) -> list[Section]:
    """Return the timeline section; none unless there are several dates and something to mark."""
    timestamps = parse_timestamps(result.data.index)
    if timestamps is None or timestamps.nunique() < 2:
        return []
    if changes.empty and not result.data.missing_mask.any():
        return []
    size = (9, 1.1 + 0.28 * min(result.data.shape[1], _MAX_VARIABLES))
    description = "The variables to change, and the missing ones, by date"
    figure = render_figure(draw_timeline, size, description, result, changes, top=_MAX_VARIABLES)
    text = "Each triangle marks a variable that would have to change on an outlier's date."
    table = _build_episode_table(result, timestamps, changes) if result.is_outlier.any() else None
    return [Section("Timeline", text, [figure], table)]


def _build_episode_table(
    result: AnyExplanation, timestamps: pd.DatetimeIndex, changes: pd.DataFrame
) -> Table:
    """List the runs of outliers in consecutive periods, longest first."""
    index = result.data.index
    rows = np.flatnonzero(result.is_outlier)
    period = np.median(np.diff(np.unique(timestamps)))
    outliers = pd.DataFrame(
        {
            "series": _get_series_names(index[rows]),
            "time": timestamps[rows],
            "ratio": result.limit_ratio.to_numpy()[rows],
        },
        rows,
    ).sort_values(["series", "time"], kind="stable")
    is_new_series = outliers["series"] != outliers["series"].shift()
    episode_ids = (is_new_series | (outliers["time"].diff() > _MAX_GAP_RATIO * period)).cumsum()
    episodes = outliers.groupby(episode_ids).agg(
        From=("time", "first"),
        To=("time", "last"),
        Series=("series", "first"),
        Outliers=("time", "size"),
        peak=("ratio", "max"),
    )
    episode_count = len(episodes)
    episodes = episodes.sort_values(["Outliers", "peak"], ascending=False).head(MAX_ROWS)
    change_episode_ids = episode_ids.loc[index.get_indexer(changes.index)].to_numpy()
    episodes["Variables to change"] = [
        format_labels(
            changes["variable"][change_episode_ids == key].value_counts().index, 4, style="prose"
        )
        for key in episodes.index
    ]
    if index.nlevels == 1:
        episodes = episodes.drop(columns="Series")
    episodes = episodes.rename(columns={"peak": "Largest d² / limit"}).set_index("From")
    caption = "Runs of outliers in consecutive periods, longest first."
    if len(episodes) < episode_count:
        caption += f" The first {len(episodes)} of {episode_count:,}."
    return Table.from_frame(episodes, caption, "From", decimals=[2] * episodes.shape[1])


def _get_series_names(labels: pd.Index) -> list[str]:
    """Return each label without its date levels; one time series has one name."""
    levels = (labels.get_level_values(k) for k in range(labels.nlevels))
    key_levels = [level for level in levels if parse_timestamps(level) is None]
    return [format_label(key) for key in zip(*key_levels, strict=True)] or [""] * len(labels)

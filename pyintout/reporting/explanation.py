"""The report of `explain` and `explain_groups`."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, IndexArray
from pyintout._utils.messages import format_cell, format_count, format_label, format_labels
from pyintout.intervals.latent.moments import Latent
from pyintout.plots.counterfactual import find_changes
from pyintout.plots.distances import plot_interval_dist
from pyintout.plots.inputs import AnyExplanation, list_fits
from pyintout.plots.timeline import draw_timeline, get_max_searched_count, parse_timestamps
from pyintout.reporting.cards import build_card, get_context_columns
from pyintout.reporting.figures import render_figure
from pyintout.reporting.page import (
    MAX_ROWS,
    EmbeddedFigure,
    Page,
    Section,
    Table,
    describe_data,
    describe_truncation,
)
from pyintout.robust.fit import ArrayFit
from pyintout.shapley.group_results import GroupedExplanation

# The complete lists of rows and groups stop here, at about 5 MB of HTML.
MAX_LISTED_ROWS = 20_000
_MAX_CARDS = 10
_MAX_UNUSED_COLUMNS = 50
_MAX_LATENT_VALUES = 2_000
# The distance plot is logarithmic if a distance exceeds this multiple of its limit.
_MIN_LOG_SCALE_RATIO = 8
_VERDICTS = {"": "within limit", "above": "outlier", "below": "outlier: below lower fence"}
_DISTANCE_DEFINITION = (
    "Each row is judged by d², its squared distance from the typical row under a robust fit."
)
_UNJUDGED_SECTION = "Rows that were not judged", "These rows are neither outliers nor inliers."
_INCOMPLETE_SECTION = (
    "Incomplete rows",
    "Each is judged on the variables that it has, against a limit that is scaled to their number.",
)
_CHANGES_TEXT = (
    "Each card starts with the fewest variables that would have to change to bring the row within "
    "its limit, and the values expected from its other variables."
)
_SHAPLEY_TEXT = (
    "The Shapley values split the row's d² among the variables. The heat map splits them further "
    "among pairs: a red pair departs from the typical row against its correlation, and a blue "
    "pair departs as its correlation predicts. The variable with the largest Shapley value is not "
    "always one to change."
)
_MAX_TIMELINE_VARIABLES = 20
# Allows for months of different lengths, and for daylight saving time.
_MAX_GAP_RATIO = 1.5


def build_explanation_page(
    result: AnyExplanation, format_message: Callable[[Warning], str]
) -> Page:
    """Build the page: the rule, the verdicts, a card per outlier, and the list of all rows."""
    input_index, timestamps = result.data.index, parse_timestamps(result.data.index)
    # The distance plot needs the input's labels for a time axis; everything else tells rows apart.
    plotted, result = result, result.with_unique_labels()
    verdicts, fits, outliers = result.to_frame(), list_fits(result), result.sort_outliers()
    is_judged = result.is_judged.to_numpy()
    is_incomplete = is_judged & result.data.missing_mask.any(axis=1)
    changes = find_changes(result, outliers[: get_max_searched_count(result)])
    title = "Outliers" if result.is_points else "Outliers in interval data"
    if result.data.shape[1] == 1:
        verdicts["top_variable"] = None
    group_sections = []
    if isinstance(result, GroupedExplanation):
        title += ", by group"
        group_sections.append(_build_group_section(result))
    sections = [
        Section(
            "Verdicts",
            _describe_method(result, fits, format_message),
            _render_distances(result if timestamps is None else plotted),
            _build_outlier_table(result, verdicts, outliers, changes) if len(outliers) else None,
        ),
        *_build_timeline_sections(result, input_index, timestamps, changes),
        *group_sections,
        *_build_subset_sections(verdicts[~is_judged], *_UNJUDGED_SECTION),
        *_build_card_sections(result, verdicts, outliers, changes),
        *_build_subset_sections(verdicts[is_incomplete], *_INCOMPLETE_SECTION),
        _build_row_list_section(verdicts),
    ]
    summary = _summarize_verdicts(len(outliers), is_judged, is_incomplete)
    return Page(title, summary, result.notes, sections, _list_settings(result, fits))


def _summarize_verdicts(outlier_count: int, is_judged: BoolArray, is_incomplete: BoolArray) -> str:
    predicate = "is an outlier" if outlier_count == 1 else "are outliers"
    summary = f"{outlier_count:,} of {format_count(len(is_judged), 'row')} {predicate}."
    if incomplete_count := int(is_incomplete.sum()):
        summary += f" {format_count(incomplete_count, 'row')} had to be judged on fewer variables."
    if unjudged_count := int((~is_judged).sum()):
        summary += f" {format_count(unjudged_count, 'row')} could not be judged."
    return summary


def _describe_method(
    result: AnyExplanation, fits: list[ArrayFit], format_message: Callable[[Warning], str]
) -> list[str]:
    """Return paragraphs on the rule, its limits, the result's remarks and the unused columns."""
    rule = result.describe_rule(format_message)
    thresholds = [fit.threshold for fit in fits if fit.threshold]
    if isinstance(result, GroupedExplanation):
        keys = format_labels(result.fit.key_names, 8, style="prose")
        rule = f"Each group of {keys} has its own fit and limit. {rule}"
    elif result.cutoff == "farness" and (result.limit == thresholds[0].limit).any():
        rate = 100 * (1 - result.cutoff_lvl)
        rule += f" This rule flags about {rate:.2g} % of the fitted rows even if they are clean."
    isolated_limits = [x.isolated_limit for x in thresholds if x.isolated_limit != x.limit]
    if result.limit.dropna().isin(isolated_limits).any():
        rule += (
            " A long tail of distances raises the limit, except for a row with an isolated value: "
            "one that is far beyond the other values of its variable."
        )
    unused_names = format_labels(result.unused_columns, _MAX_UNUSED_COLUMNS)
    unused = f"Columns not used: {unused_names}." if unused_names else ""
    return [_DISTANCE_DEFINITION, rule, *result.remarks, unused]


def _render_distances(result: AnyExplanation) -> list[EmbeddedFigure]:
    # The card of a single row already shows its distance against the limit.
    if result.is_judged.sum() < 2:
        return []
    log_scale = result.limit_ratio.max() > _MIN_LOG_SCALE_RATIO
    description = "Each row's d², and its limit"
    return [render_figure(plot_interval_dist, (9, 3.8), description, result, log_scale=log_scale)]


def _build_outlier_table(
    result: AnyExplanation, verdicts: pd.DataFrame, outliers: IndexArray, changes: pd.DataFrame
) -> Table:
    rows = outliers[:MAX_ROWS]
    cells = {"Variables to change": changes["variable"]}
    if "value" in changes:
        cells |= {name.title(): changes[name].map(format_cell) for name in ("value", "expected")}
    columns = {
        header: [format_labels(column[changes.index == row], 8, style="prose") for row in rows]
        for header, column in cells.items()
    }
    searched_count = get_max_searched_count(result)
    columns["Variables to change"][searched_count:] = ["not computed"] * len(rows[searched_count:])
    caption = "The outliers, by descending ratio of d² to the limit."
    caption += describe_truncation(len(rows), len(outliers))
    return _build_verdict_table(verdicts.iloc[rows], caption, columns)


def _build_group_section(result: GroupedExplanation) -> Section:
    groups = result.summarize_groups()
    order = np.lexsort((-groups["outlier_count"], groups["not_judged_reason"] == ""))
    rows = groups.iloc[order[:MAX_LISTED_ROWS]]
    headers = {
        "row_count": "Rows",
        "judged_count": "Judged",
        "outlier_count": "Outliers",
        "cutoff": "Cutoff",
        "not_judged_reason": "Not judged because",
    }
    frame = _drop_empty_columns(rows[list(headers)].rename(columns=headers))
    caption = "Groups that were not judged come first, then those with the most outliers."
    caption += describe_truncation(len(rows), len(groups))
    table = Table.from_frame(frame, caption, "Group")
    return Section(f"Groups ({len(groups):,})", table=table, is_collapsed=len(rows) > MAX_ROWS)


def _build_subset_sections(verdicts: pd.DataFrame, heading: str, text: str) -> list[Section]:
    if verdicts.empty:
        return []
    rows = verdicts.head(MAX_ROWS)
    table = _build_verdict_table(rows, describe_truncation(len(rows), len(verdicts)))
    return [Section(f"{heading} ({len(verdicts):,})", text, table=table)]


def _build_card_sections(
    result: AnyExplanation, verdicts: pd.DataFrame, outliers: IndexArray, changes: pd.DataFrame
) -> list[Section]:
    if not result.is_judged.any():
        return []
    rows = outliers[:_MAX_CARDS]
    heading = "What would have to change"
    if len(outliers) > len(rows):
        heading += f": the {len(rows)} farthest of {len(outliers):,} outliers"
    elif not len(rows):
        # Without outliers, the farthest row shows how close the data comes to the limit.
        heading = "The farthest row"
        rows = np.array([np.nanargmax(result.limit_ratio.to_numpy())])
    text = [_CHANGES_TEXT if len(outliers) else "", _SHAPLEY_TEXT]
    cards = [build_card(result, x, verdicts.iloc[x], changes[changes.index == x]) for x in rows]
    return [Section(heading, text if result.data.shape[1] > 1 else ""), *cards]


def _build_row_list_section(verdicts: pd.DataFrame) -> Section:
    heading = f"All rows ({len(verdicts):,})"
    if len(verdicts) > MAX_LISTED_ROWS:
        text = (
            f"A report lists every row only up to {MAX_LISTED_ROWS:,} rows. The result's table "
            "(to_frame in Python, --output on the command line) has all of them."
        )
        return Section(heading, text)
    return Section(
        heading, table=_build_verdict_table(verdicts, "In input order."), is_collapsed=True
    )


def _build_verdict_table(
    verdicts: pd.DataFrame, caption: str, changes: dict[str, list[str]] | None = None
) -> Table:
    reasons = verdicts["not_judged_reason"].astype(str)
    is_judged = reasons == ""
    context = verdicts[get_context_columns(verdicts.columns)]
    columns: dict[str, object] = {
        "Verdict": verdicts["side"].astype(str).map(_VERDICTS).where(is_judged, "not judged"),
        "Reason": reasons,
        "d²": verdicts["distance"],
        "Limit": verdicts["limit"],
        **(changes or {"Top variable": verdicts["top_variable"]}),
        "Top pair": verdicts["top_pair"],
        "Missing": verdicts["missing_variables"],
    }
    frame = _drop_empty_columns(pd.DataFrame(columns, verdicts.index))
    decimals = [None] * context.shape[1] + [2] * frame.shape[1]
    # Highlighting carries no information in a table of outliers alone.
    highlighted = () if changes else verdicts["is_outlier"]
    frame = pd.concat([context, frame], axis=1)
    return Table.from_frame(frame, caption, "Row", highlighted, decimals)


def _drop_empty_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.loc[:, (frame.notna() & (frame != "")).any()]


def _list_settings(result: AnyExplanation, fits: list[ArrayFit]) -> dict[str, str]:
    settings = {"Data": describe_data(result.data)}
    if not result.is_points:
        settings["Latent variables"] = _describe_latent(result.fit.latent or result.data.latent)
    if isinstance(result, GroupedExplanation):
        settings["Fit"] = f"one for each of {format_count(len(fits), 'group')}"
    else:
        (fit,) = fits
        method = "calibrated"
        if fit.cutoff != "calibrated":
            method = f"imcd(m={fit.m}, cutoff={fit.cutoff!r}, cutoff_lvl={fit.cutoff_lvl})"
        # Only a fit with scales uses incomplete rows.
        rows = format_count(len(fit.final_z), "row" if fit.geometry.scales else "complete row")
        settings["Fit"] = f"{method}; estimated from {fit.final_z.sum():,} of {rows}"
        settings["Verdicts"] = f"cutoff={result.cutoff!r}, cutoff_lvl={result.cutoff_lvl!r}"
    # A fit with scales draws no random numbers.
    if seeds := [fit.seed for fit in fits if not fit.geometry.scales]:
        settings["Seed"] = "none recorded" if seeds[0] is None else str(seeds[0])
    return settings


def _describe_latent(latent: Latent) -> str:
    text = f"latent_case={latent.case!r}, latent_dist={latent.dist!r}"
    parameters = [np.asarray(values) for values in latent.param]
    if sum(values.size for values in parameters) > _MAX_LATENT_VALUES:
        return text
    return f"{text}, latent_param={[values.tolist() for values in parameters]}"


def _build_timeline_sections(
    result: AnyExplanation,
    index: pd.Index,
    timestamps: pd.DatetimeIndex | None,
    changes: pd.DataFrame,
) -> list[Section]:
    """Return the timeline section; none unless there are several dates and something to mark."""
    if timestamps is None or timestamps.nunique() < 2:
        return []
    if changes.empty and not result.data.missing_mask.any():
        return []
    size = (9, 1.1 + 0.28 * min(result.data.shape[1], _MAX_TIMELINE_VARIABLES))
    description = "The variables to change, and the missing ones, by date"
    figure = render_figure(
        draw_timeline, size, description, result, timestamps, changes, top=_MAX_TIMELINE_VARIABLES
    )
    text = "Each triangle marks a variable that would have to change on an outlier's date."
    has_outliers = result.is_outlier.any()
    table = _build_episode_table(result, index, timestamps, changes) if has_outliers else None
    return [Section("Timeline", text, [figure], table)]


def _build_episode_table(
    result: AnyExplanation, index: pd.Index, timestamps: pd.DatetimeIndex, changes: pd.DataFrame
) -> Table:
    """List the runs of outliers in consecutive periods, longest first."""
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
    change_episode_ids = episode_ids.loc[changes.index].to_numpy()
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
    caption += describe_truncation(len(episodes), episode_count)
    return Table.from_frame(episodes, caption, "From", decimals=[2] * episodes.shape[1])


def _get_series_names(labels: pd.Index) -> list[str]:
    """Return each label without its date levels; one time series has one name."""
    levels = (labels.get_level_values(k) for k in range(labels.nlevels))
    key_levels = [level for level in levels if parse_timestamps(level) is None]
    return [format_label(key) for key in zip(*key_levels, strict=True)] or [""] * len(labels)

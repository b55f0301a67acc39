"""The report of a `Ranking`, or of the table of a ranking within groups or by neighbors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import IndexArray, to_float_array
from pyintout._utils.messages import format_cell, format_count, format_label
from pyintout.intervals.container import IntData
from pyintout.plots.ranking import plot_dendrogram, plot_scores
from pyintout.ranking.details import DETAIL_COLUMNS
from pyintout.ranking.neighbor_distance import CONTRIBUTION_PREFIX, NEIGHBOR_COLUMNS
from pyintout.ranking.result import Ranking, argsort_descending
from pyintout.reporting.figures import render_figure
from pyintout.reporting.page import (
    MAX_COLUMNS,
    MAX_ROWS,
    Page,
    Section,
    Table,
    describe_data,
    describe_truncation,
)

_HIGHLIGHTED_ROW_COUNT = 5
_MAX_DEVIATION_ROWS = 50
# The result columns in display order, each with its header and its number of decimals.
_RESULT_COLUMNS = {
    "score": ("Score", 4),
    "rank": ("Rank", None),
    "top_variable": ("Top variable", None),
    "value": ("Value", None),
    "median": ("Median", None),
    "expected": ("Expected", None),
    "neighbor_count": ("Neighbors", None),
    "robust_z": ("Robust z", 1),
    "group_size": ("Group size", None),
    "cluster_size": ("Cluster size", None),
    "merge_height": ("Merge height", None),
}
_SCORE_TEXT = (
    "A row scores high, up to 1, if the clustering keeps it in a small cluster until that joins a "
    "large one. The score orders rows for inspection; it is not a probability."
)
_DETAILS_TEXT = (
    "The robust z is the deviation from the median in robust standard deviations, for the variable "
    "in which the row deviates most. The cluster size and the merge height describe the merge that "
    "gave the score."
)
_NEIGHBORS_TEXT = (
    "The score is a row's mean distance to its nearest neighbors, in mean absolute deviations of "
    "the variables, so it is comparable across groups. The value is that of the variable that "
    "contributes most, and the expected value is the median of the neighbors' values."
)
_DEVIATIONS_TEXT = (
    "A score does not measure the size of a deviation, and a small group cannot reach a high "
    "score. This table orders the rows by their absolute robust z instead."
)


def build_ranking_page(result: Ranking) -> Page:
    """Return the page with the highest rows, their details and values, the scores and the tree."""
    has_details = isinstance(result.data, pd.DataFrame | IntData)
    table = result.to_frame(details=has_details)
    kept_count = 0 if result.kept_columns is None else result.kept_columns.shape[1]
    # The summary states the number of clustered rows, which is the same for all rows.
    results = table.iloc[:, kept_count:].drop(columns="group_size", errors="ignore")
    variables = result.data if result.test_data is None else result.test_data
    rows = _RowTables(results, table.iloc[:, :kept_count], variables, "Rank")
    dendrogram = render_figure(
        plot_dendrogram, (7.5, 4.2), "The dendrogram", result, top=_HIGHLIGHTED_ROW_COUNT
    )
    tree_section = Section(
        "The tree", "Rows that differ more merge at a greater height.", [dendrogram]
    )
    scope = "" if result.test_data is None else f", among {len(result.hie.labels):,} in all"
    inputs = {"Data": result.data, "Test data": result.test_data}
    return Page(
        "Outlier ranking",
        f"{format_count(len(table), 'row')} ranked{scope}. {rows.describe_top_row()}",
        rows.list_tie_notes(),
        [*rows.build_sections(), tree_section],
        {name: describe_data(data) for name, data in inputs.items() if data is not None}
        | _describe_options(result.options),
    )


def build_table_page(table: pd.DataFrame) -> Page:
    """Return the page with the highest rows of all groups, and every other column of `table`."""
    has_neighbors = set(NEIGHBOR_COLUMNS) <= set(table.columns)
    details = DETAIL_COLUMNS if set(DETAIL_COLUMNS) <= set(table.columns) else ()
    names = ["score", "rank", *(NEIGHBOR_COLUMNS if has_neighbors else details)]
    contributions = [x for x in table if has_neighbors and str(x).startswith(CONTRIBUTION_PREFIX)]
    variables = table[contributions] if len(contributions) > 1 else None
    kept = table.drop(columns=names + contributions)
    rows = _RowTables(table[names], kept, variables, "Rank in group")
    scored_count, notes = int(table["score"].count()), rows.list_tie_notes()
    scope = "" if has_neighbors else ", each within its group"
    summary = f"{format_count(scored_count, 'row')} ranked{scope}. {rows.describe_top_row()}"
    if has_neighbors:
        reasons = table["not_judged_reason"][table["score"].isna()].astype(str).value_counts()
        notes += [f"No score for {format_count(n, 'row')} {x}." for x, n in reasons.items()]
    elif scored_count < len(table):
        summary += (
            f" No score for {format_count(len(table) - scored_count, 'row')}: the group has too "
            "few rows, the key is missing, or values are missing or infinite."
        )
    return Page(
        "Outlier ranking by neighbors" if has_neighbors else "Outlier ranking within groups",
        summary,
        notes,
        rows.build_sections() if scored_count else [],
        {"Table": describe_data(table)} | _describe_options(table.attrs.get("options", {})),
    )


class _RowTables:
    """The result columns, the kept columns and the variables of the ranked rows."""

    def __init__(
        self, results: pd.DataFrame, kept: pd.DataFrame, variables: object, rank_header: str
    ) -> None:
        self._results = results
        self._kept = kept
        self._variables = variables
        self._rank_header = rank_header
        self._score_order = _find_highest_rows(results["score"], MAX_ROWS)
        self._has_deviations = "robust_z" in results and bool(results["robust_z"].notna().any())
        self._has_neighbors = "expected" in results
        has_top_variable = self._has_deviations or self._has_neighbors
        top_variables = results["top_variable"].dropna().unique() if has_top_variable else []
        # A variable that is the top one in every row is named in the headers instead.
        self._constant_variables = list(top_variables) if len(top_variables) == 1 else []

    def describe_top_row(self) -> str:
        """Return a sentence on the row with the highest score, or nothing if there is none."""
        if not len(self._score_order):
            return ""
        index = self._score_order[0]
        row = self._results.iloc[index]
        label = format_label(self._results.index[index])
        text = f"The highest score is {row['score']:.3f}, for row {label}"
        if self._has_neighbors:
            neighbors = format_count(row["neighbor_count"], "row")
            comparison = f"the median of the nearest {neighbors} is {format_cell(row['expected'])}"
        elif self._has_deviations and pd.notna(row["robust_z"]):
            comparison = f"the median is {format_cell(row['median'])}"
        else:
            return f"{text}."
        return (
            f"{text}: its {format_label(row['top_variable'])} is {format_cell(row['value'])}, and "
            f"{comparison}."
        )

    def list_tie_notes(self) -> list[str]:
        """Return a note if some of the highest tenth of the scores come from identical rows."""
        if "merge_height" not in self._results:
            return []
        top_rows = self._score_order[: len(self._results) // 10]
        tie_count = int((self._results["merge_height"].iloc[top_rows] == 0).sum())
        if not tie_count:
            return []
        return [
            f"{tie_count} of the {len(top_rows)} highest scores come from a merge at height 0, "
            "where a row joins identical rows. share_ties=True (--share-ties) ignores such merges."
        ]

    def build_sections(self) -> list[Section]:
        """Return the rows ordered by score and, unless that lists all of them, by deviation."""
        figure = render_figure(
            plot_scores,
            (7.5, 3.2),
            "The scores, highest first",
            self._results["score"],
            top=_HIGHLIGHTED_ROW_COUNT,
        )
        score_text = _NEIGHBORS_TEXT if self._has_neighbors else _SCORE_TEXT
        text = [score_text, _DETAILS_TEXT if self._has_deviations else ""]
        table = self._build_table(self._score_order, "Highest score first.")
        sections = [Section("Ranking", text, [figure], table)]
        if self._has_deviations and len(self._results) > MAX_ROWS:
            order = _find_highest_rows(self._results["robust_z"].abs(), _MAX_DEVIATION_ROWS)
            table = self._build_table(order, "Largest absolute robust z first.")
            sections.append(Section("Largest deviations", _DEVIATIONS_TEXT, table=table))
        return sections

    def _build_table(self, indices: IndexArray, caption: str) -> Table:
        caption += describe_truncation(len(indices), len(self._results), " rows")
        names = [name for name in _RESULT_COLUMNS if name in self._results]
        headers = {name: _RESULT_COLUMNS[name][0] for name in names} | {"rank": self._rank_header}
        for variable in self._constant_variables:
            names.remove("top_variable")
            headers |= {"value": str(variable), "median": f"Median {variable}"}
            headers["expected"] = f"Expected {variable}"
        results = self._results.iloc[indices][names].rename(columns=headers)
        kept = self._kept.iloc[indices, ~self._kept.columns.isin(self._constant_variables)]
        variables = self._select_variables(indices)
        if max(kept.shape[1], variables.shape[1]) > MAX_COLUMNS:
            shown_count = min(kept.shape[1], MAX_COLUMNS) + min(variables.shape[1], MAX_COLUMNS)
            input_count = kept.shape[1] + variables.shape[1]
            caption += f" {shown_count} of {input_count:,} input columns."
        kept = kept.iloc[:, :MAX_COLUMNS]
        parts = [results.iloc[:, :2], kept, results.iloc[:, 2:], variables.iloc[:, :MAX_COLUMNS]]
        frame = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
        decimals = [_RESULT_COLUMNS[name][1] for name in names]
        decimals[2:2] = [None] * kept.shape[1]
        is_highlighted = np.isin(indices, self._score_order[:_HIGHLIGHTED_ROW_COUNT])
        label_header = format_label(self._results.index.name or "Row")
        return Table.from_frame(
            frame.set_axis(results.index), caption, label_header, is_highlighted, decimals
        )

    def _select_variables(self, indices: IndexArray) -> pd.DataFrame:
        """Return the variables of the rows at `indices`, except those shown elsewhere."""
        if isinstance(self._variables, IntData):
            return self._variables.iloc[indices].to_frame()
        if isinstance(self._variables, pd.DataFrame):
            shown_names = [*self._kept.columns, *self._constant_variables]
            return self._variables.iloc[indices, ~self._variables.columns.isin(shown_names)]
        return pd.DataFrame(index=indices)


def _find_highest_rows(column: pd.Series, max_count: int) -> IndexArray:
    """Return the indices of the highest values that are not missing, highest first."""
    order = argsort_descending(to_float_array(column, str(column.name)))
    return order[: min(column.count(), max_count)]


def _describe_options(options: Mapping[str, Any]) -> dict[str, str]:
    text = ", ".join(f"{name}={value!r}" for name, value in options.items())
    return {"Options": text or "not recorded"}

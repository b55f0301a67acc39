"""The card of one outlier: its counterfactual, its Shapley values and its interactions."""

from collections.abc import Hashable
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.messages import format_cell, format_label, format_labels
from pyintout.plots.bars import plot_bar_int_shapley
from pyintout.plots.counterfactual import compare_values, draw_counterfactual
from pyintout.plots.heatmaps import plot_int_shapley_inter
from pyintout.plots.inputs import AnyExplanation
from pyintout.reporting.figures import render_figure
from pyintout.reporting.page import EmbeddedFigure, Section, Table, describe_truncation

_MAX_VARIABLES = 8
_MAX_DESCRIBED_CHANGES = 4
_MAX_HEADING_COLUMNS = 3


def build_card(
    result: AnyExplanation, index: int, verdict: "pd.Series[Any]", changes: pd.DataFrame
) -> Section:
    """Build the card of the row at `index` from its `verdict` and its counterfactual `changes`."""
    label, comparison = verdict.name, compare_values(result, index, changes)
    cells = verdict[get_context_columns(verdict.index)].dropna()
    context = [f"{format_label(name)} {format_cell(value)}" for name, value in cells.items()]
    heading = format_label(label)
    if context:
        heading += f" ({format_label(', '.join(context[:_MAX_HEADING_COLUMNS]))})"
    other_cells = ", ".join(context[_MAX_HEADING_COLUMNS:])
    paragraphs = [
        other_cells and f"Other columns: {other_cells}.",
        _describe_counterfactual(verdict, comparison, changes),
        _describe_contributions(verdict, len(comparison)),
    ]
    figures = _render_figures(result, label, comparison)
    return Section(heading, paragraphs, figures, _build_table(comparison), is_card=True)


def get_context_columns(columns: pd.Index) -> list[Any]:
    """Return the keys and the kept columns, which precede the verdicts in `columns`."""
    return list(takewhile(lambda name: name != "distance", columns))


def _describe_counterfactual(
    verdict: "pd.Series[Any]", comparison: pd.DataFrame, changes: pd.DataFrame
) -> str:
    distance, limit = (format_cell(verdict[name], 2) for name in ("distance", "limit"))
    if verdict["side"] == "below":
        return (
            f"Its d² is {distance}, below the lower fence of {limit}. It is flagged for being "
            "unusually close to the typical row, not for being far from it."
        )
    if changes.empty:
        return f"Its d² is {distance}, within the limit of {limit}."
    changed = comparison[comparison["is_changed"]]
    sentences = [
        _describe_change(name, values)
        for name, values in changed.head(_MAX_DESCRIBED_CHANGES).iterrows()
    ]
    subject = format_labels(changed.index, _MAX_VARIABLES, style="prose")
    if len(changed) < len(comparison):
        sentences.append(f"With {subject} as expected from the other variables,")
    else:
        sentences.append(f"With {subject} as in the typical row,")
    distance_after = format_cell(changes["distance_after"].min(), 2)
    sentences.append(f"d² would fall from {distance} to {distance_after}; the limit is {limit}.")
    return " ".join(sentences)


def _describe_change(name: Hashable, values: "pd.Series[Any]") -> str:
    lower_shift = values["Observed lower"] - values["Expected lower"]
    upper_shift = values["Observed upper"] - values["Expected upper"]
    observed, expected = values["Observed"], values["Expected"]
    # The center dominates the range if both bounds move in the same direction.
    if np.sign(lower_shift) * np.sign(upper_shift) >= 0:
        direction = "higher" if lower_shift + upper_shift > 0 else "lower"
    else:
        direction = "wider" if upper_shift > 0 else "narrower"
    return f"{format_label(name)} is {observed}, {direction} than the expected {expected}."


def _describe_contributions(verdict: "pd.Series[Any]", variable_count: int) -> str:
    sentences = []
    if variable_count > 1:
        sentences.append(
            f"{format_label(verdict['top_variable'])} has the largest Shapley value "
            f"({format_cell(verdict['top_shapley'], 2)})."
        )
    if pd.notna(verdict["top_pair"]):
        sentences.append(
            f"The pair {format_label(verdict['top_pair'])} has the largest positive interaction "
            f"({format_cell(verdict['top_interaction'], 2)})."
        )
    if verdict["missing_variables"]:
        sentences.append(
            f"The row is judged without {format_label(verdict['missing_variables'])}, against a "
            "limit for the number of its other variables."
        )
    return " ".join(sentences)


def _render_figures(
    result: AnyExplanation, label: Hashable, comparison: pd.DataFrame
) -> list[EmbeddedFigure]:
    name = format_label(label)
    variable_count = len(comparison)
    counterfactual = render_figure(
        draw_counterfactual,
        (8, 1.1 + 0.4 * min(variable_count, _MAX_VARIABLES)),
        f"Observed and expected values of {name}",
        comparison,
        label,
        top=_MAX_VARIABLES,
    )
    if variable_count == 1:
        return [counterfactual]
    size = (5.2, 2.4 + 0.26 * min(variable_count, 10))
    shapley = render_figure(
        plot_bar_int_shapley, size, f"Shapley values of {name}", result, rows=[label]
    )
    options = {"abbrev": 18, "legend": False, "row": label, "top": _MAX_VARIABLES}
    interactions = render_figure(
        plot_int_shapley_inter, size, f"Interactions of {name}", result, **options
    )
    return [counterfactual, shapley, interactions]


def _build_table(comparison: pd.DataFrame) -> Table:
    # Every variable to change is listed, however many there are.
    rows = comparison.head(max(_MAX_VARIABLES, int(comparison["is_changed"].sum())))
    frame = rows[["Observed", "Expected", "Typical"]]
    if len(comparison) > 1:
        frame["Shapley value"] = rows["shapley"]
    caption = describe_truncation(len(rows), len(comparison), " variables")
    return Table.from_frame(frame, caption, "Variable", rows["is_changed"], [2] * 4)

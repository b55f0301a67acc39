"""The card of one outlier: its counterfactual, its Shapley values and its interactions."""

from collections.abc import Hashable
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.messages import format_cell, format_interval, format_label, format_labels
from pyintout.plots.bars import plot_bar_int_shapley
from pyintout.plots.counterfactual import compare_intervals, draw_counterfactual
from pyintout.plots.heatmaps import plot_int_shapley_inter
from pyintout.plots.inputs import AnyExplanation
from pyintout.reporting.figures import render_figure
from pyintout.reporting.page import EmbeddedFigure, Section, Table

_MAX_VARIABLES = 8
_MAX_DESCRIBED_CHANGES = 4


def build_card(
    result: AnyExplanation, label: Hashable, verdict: "pd.Series[Any]", changes: pd.DataFrame
) -> Section:
    """Build the card of row `label` from its `verdict` and its counterfactual `changes`."""
    comparison = compare_intervals(result, label, changes)
    paragraphs = [
        _describe_counterfactual(verdict, comparison, changes),
        _describe_contributions(verdict),
    ]
    figures = _render_figures(result, label, comparison)
    keys = [f"{name} {verdict[name]}" for name in get_key_columns(verdict.index)]
    heading = format_label(label) + (f" ({format_label(', '.join(keys))})" if keys else "")
    return Section(heading, paragraphs, figures, _build_table(comparison), is_card=True)


def get_key_columns(columns: pd.Index) -> list[Any]:
    """Return the key columns of a grouped result, which precede the verdict `columns`."""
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
        sentences.append(f"With {subject} at the typical values of the fit,")
    distance_after = format_cell(changes["distance_after"].min(), 2)
    sentences.append(f"d² would fall from {distance} to {distance_after}; the limit is {limit}.")
    return " ".join(sentences)


def _describe_change(name: Hashable, values: "pd.Series[Any]") -> str:
    lower_shift = values["lower"] - values["expected_lower"]
    upper_shift = values["upper"] - values["expected_upper"]
    observed = format_interval(values["lower"], values["upper"], values["scale"])
    expected = format_interval(values["expected_lower"], values["expected_upper"], values["scale"])
    # The center dominates the range if both bounds move in the same direction.
    if np.sign(lower_shift) * np.sign(upper_shift) >= 0:
        direction = "higher" if lower_shift + upper_shift > 0 else "lower"
    else:
        direction = "wider" if upper_shift > 0 else "narrower"
    return f"{format_label(name)} is {observed}, {direction} than the expected {expected}."


def _describe_contributions(verdict: "pd.Series[Any]") -> str:
    sentences = [
        f"{format_label(verdict['top_variable'])} has the largest Shapley value "
        f"({format_cell(verdict['top_shapley'], 2)})."
    ]
    if pd.notna(verdict["top_pair"]):
        sentences.append(
            f"The pair {format_label(verdict['top_pair'])} has the largest positive interaction "
            f"({format_cell(verdict['top_interaction'], 2)})."
        )
    if verdict["missing_variables"]:
        sentences.append(
            f"The row is missing {format_label(verdict['missing_variables'])}, so it is judged on "
            "its other variables, against a limit for their number."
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

    def format_column(prefix: str) -> list[str]:
        values = rows[[f"{prefix}lower", f"{prefix}upper", "scale"]].to_numpy()
        return [format_interval(*row) for row in values]

    columns = {
        "Observed": format_column(""),
        "Expected": format_column("expected_"),
        "Typical": format_column("typical_"),
        "Shapley value": rows["shapley"],
    }
    caption = (
        f"{len(rows)} of {len(comparison):,} variables." if len(rows) < len(comparison) else ""
    )
    frame = pd.DataFrame(columns, rows.index)
    return Table.from_frame(frame, caption, "Variable", rows["is_changed"], [None, None, None, 2])

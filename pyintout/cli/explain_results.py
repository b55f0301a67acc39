"""Print the summary of ``pyintout explain``, and write its files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from pyintout._utils.messages import format_cell, format_labels
from pyintout.cli.messages import format_message, print_stderr, show_spinner
from pyintout.cli.outputs import OutputOptions, move_labels_to_columns, write_rows
from pyintout.exceptions import PyintoutWarning
from pyintout.io.analysis import Analysis
lazy from pyintout.io.fit_files import write_fit

_MAX_DESCRIBED_OUTLIERS = 3
# With more variables, the search for counterfactuals would delay the result.
_MAX_DESCRIBED_VARIABLES = 100
_MAX_LISTED_REASONS = 3


def write_results(
    analysis: Analysis,
    outputs: OutputOptions,
    counterfactuals_path: Path | None,
    interactions_path: Path | None,
    fit_path: Path | None,
) -> None:
    """Print the summary, write the files, and print the table last, as a pipe may be closed."""
    result = analysis.result
    with show_spinner("explaining"):
        table = result.to_frame()
    outliers = table.index[result.sort_outliers()]
    labels = f": {format_labels(outliers)}" if len(outliers) else ""
    print_stderr(f"{result.describe_verdicts()}{labels}")
    for line in (result.describe_rule(format_message), *result.remarks):
        print_stderr(f"  {line}")
    if result.data.shape[1] <= _MAX_DESCRIBED_VARIABLES:
        unique = result.with_unique_labels()
        rows = unique.data.index[result.sort_outliers()[:_MAX_DESCRIBED_OUTLIERS]]
        _print_changes(unique.find_counterfactuals(rows))
    _print_incomplete_rows(table)

    if counterfactuals_path or interactions_path:
        # The label columns get the same names as in the table of verdicts.
        label_names = move_labels_to_columns(table[[]]).columns
    if counterfactuals_path:
        with show_spinner("finding counterfactuals"):
            counterfactuals = result.find_counterfactuals()
        write_rows(counterfactuals.rename_axis(list(label_names)), counterfactuals_path)
    if interactions_path:
        index = table.index.set_names(list(label_names))
        frames = _set_label_index(result.iter_interaction_frames(), index, result.data.shape[1])
        write_rows(frames, interactions_path)
    if fit_path:
        write_fit(result.fit, fit_path, settings=analysis.settings.to_stored())
        print_stderr(f"wrote the fit to {fit_path}")
    outputs.deliver(
        result,
        table,
        pd.concat([result.is_outlier, result.limit_ratio], axis=1),
        _select_terminal_columns(table, outputs.top),
        len(outliers),
        settings=_describe_inputs(analysis),
    )


def _print_changes(counterfactuals: pd.DataFrame) -> None:
    for label, changes in counterfactuals.groupby(
        counterfactuals.index.to_flat_index(), sort=False
    ):
        text = format_labels(changes["variable"])
        if "expected" in changes:
            values = changes[["value", "expected"]].map(format_cell, digits=4)
            parts = map(
                "{} is {}, expected {}".format, changes["variable"], *values.T.values, strict=True
            )
            text = format_labels(parts, style="semicolons")
        print_stderr(f"  to change in {format_labels([label])}: {text}")


def _print_incomplete_rows(table: pd.DataFrame) -> None:
    is_judged = table["distance"].notna()
    if len(labels := table.index[is_judged & (table["missing_variables"] != "")]):
        print_stderr(
            f"{len(labels):,} incomplete, judged on the observed variables: {format_labels(labels)}"
        )
    reasons = table["not_judged_reason"][~is_judged]
    reason_counts = reasons.astype(str).value_counts()
    for reason, count in reason_counts.head(_MAX_LISTED_REASONS).items():
        labels = reasons.index[reasons == reason]
        print_stderr(f"{count:,} not judged ({reason}): {format_labels(labels)}")
    if other_count := reason_counts.iloc[_MAX_LISTED_REASONS:].sum():
        print_stderr(f"{other_count:,} not judged for other reasons; see not_judged_reason")


def _set_label_index(
    frames: Iterable[pd.DataFrame], labels: pd.Index, p: int
) -> Iterator[pd.DataFrame]:
    """Replace the ``row`` column of consecutive long-form frames by the levels of `labels`."""
    start = 0
    for frame in frames:
        stop = start + len(frame) // p**2
        yield frame.drop(columns="row").set_axis(labels[start:stop].repeat(p**2))
        start = stop


def _select_terminal_columns(table: pd.DataFrame, top: int | None) -> list[str]:
    # The keys and the kept columns come before the verdict columns.
    columns = [*table.columns[: table.columns.tolist().index("distance")], "distance", "limit"]
    columns += ["is_outlier"] if top else []
    columns += ["side"] if (table["side"] == "below").any() else []
    if table["top_variable"].nunique() > 1 or table["top_pair"].notna().any():
        columns += ["top_variable", "top_pair", "top_interaction"]
    if (table["missing_variables"][table["is_outlier"] | bool(top)] != "").any():
        columns.append("missing_variables")
    return columns


def _describe_inputs(analysis: Analysis) -> dict[str, str]:
    """Return the entries that the report adds to those of the result."""
    entries = {}
    for number, (path, schema) in enumerate(analysis.schemas.items()):
        lines = (f"{name}: {text}" for name, text in schema.describe().items())
        entries[f"Schema of {'the test file ' * number}{Path(path).name}"] = "\n".join(lines)
    if arguments := analysis.settings.describe():
        entries["Input settings"] = format_message(PyintoutWarning(arguments))
    return entries

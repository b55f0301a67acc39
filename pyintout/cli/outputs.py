"""Deliver a result to a terminal, a pipe, files and a report."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from pyintout._utils.files import check_output_paths
from pyintout._utils.labels import is_default_index
from pyintout._utils.messages import format_cell, format_count
from pyintout.cli.messages import (
    escape_control_characters,
    format_message,
    get_reported_warnings,
    print_stderr,
    show_spinner,
)
from pyintout.exceptions import InputError
from pyintout.io.writing import Blocks, check_format, write_csv, write_table
lazy from pyintout.reporting.write import report as write_report

# Anything that `pyintout.report` accepts.
type Result = Any

_MAX_TERMINAL_ROWS = 15
_MAX_COLUMN_WIDTH = 40
# Text wraps, but not to a width of less than one or two words.
_MIN_WRAPPED_WIDTH = 16
_COLUMN_SPACING = 2


@dataclass(frozen=True)
class OutputOptions:
    """The destinations of a result. The paths are checked on construction, before any work.

    `extra_tables` are further CSV, JSON or Parquet files, for `write_rows`. `extra_files` are
    files that the command writes itself. None stands for an option that was not given.
    """

    output: Path | None
    report: Path | None
    top: int | None
    inputs: list[Path]
    command: str
    extra_tables: Sequence[Path | None] = ()
    extra_files: Sequence[Path | None] = ()

    def __post_init__(self) -> None:
        if self.top is not None and self.top < 1:
            raise InputError(f"--top must be at least 1; got {self.top}")
        table_paths = list(filter(None, (self.output, *self.extra_tables)))
        check_output_paths(
            [*table_paths, *filter(None, (self.report, *self.extra_files))], self.inputs
        )
        for path in table_paths:
            check_format(path)
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"cannot write {self.report}: a report's name must end in .html")

    def deliver(
        self,
        result: Result,
        table: pd.DataFrame,
        sort_keys: pd.DataFrame,
        terminal_columns: Sequence[str],
        notable_row_count: int,
        *,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        """Write the files, then print: to a pipe every row, to a terminal the highest rows.

        The rows are ordered by descending `sort_keys`. The report lists `settings`, and the
        warnings of the command so far.
        """
        if self.output:
            write_rows(table, self.output)
        label_count = table.index.nlevels
        table = move_labels_to_columns(table)
        if self.report:
            with show_spinner(f"writing {self.report}"):
                write_report(
                    result,
                    self.report,
                    inputs=self.inputs,
                    command=self.command,
                    warnings=get_reported_warnings(),
                    settings=dict(settings or {}),
                    format_message=format_message,
                )
            print_stderr(f"wrote the report to {self.report}")
        if sys.stdout.isatty():
            row_count = self.top or min(notable_row_count, _MAX_TERMINAL_ROWS)
            rows = _select_highest_rows(table, sort_keys, row_count)
            if not rows.empty:
                print_table(rows[[*table.columns[:label_count], *terminal_columns]])
            if len(rows) < notable_row_count and not (self.top or self.output):
                print_stderr("For more rows, use --top N; for all, --output FILE or a pipe.")
        elif self.top:
            write_csv([_select_highest_rows(table, sort_keys, self.top)], sys.stdout.buffer)
        elif not self.output:
            write_csv([table], sys.stdout.buffer)


def write_rows(table: pd.DataFrame | Blocks, path: Path) -> None:
    """Write a table, or one or more blocks of its rows, with the index as the first columns."""
    blocks = [table] if isinstance(table, pd.DataFrame) else table
    with show_spinner(f"writing {path}"):
        row_count = write_table(map(move_labels_to_columns, blocks), path)
    print_stderr(f"wrote {format_count(row_count, 'row')} to {path}")


def move_labels_to_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with each index level as a leading column, under a unique name."""
    names: list[str] = []
    for level_name in table.index.names:
        name = str(level_name or ("row" if is_default_index(table.index) else "label"))
        while name in table.columns or name in names:
            name += "_"
        names.append(name)
    return table.reset_index(names=names)


def _select_highest_rows(table: pd.DataFrame, keys: pd.DataFrame, count: int) -> pd.DataFrame:
    keys = keys.reset_index(drop=True)
    order = keys.sort_values(list(keys.columns), ascending=False, kind="stable").index
    return table.iloc[order[:count]]


def print_table(table: pd.DataFrame) -> None:
    """Print `table` without markup or truncation; if it is too wide, print one cell per line."""
    console = Console()
    names = [escape_control_characters(str(name)) for name in table.columns]
    rows = [
        [
            escape_control_characters(cell)
            if isinstance(cell, str)
            else format_cell(cell, digits=4)
            for cell in row
        ]
        for row in table.itertuples(index=False)
    ]
    is_numeric = [dtype.kind in "iuf" for dtype in table.dtypes]
    widths = [
        min(max(Text(cell).cell_len for cell in column), _MAX_COLUMN_WIDTH)
        for column in zip(names, *rows, strict=True)
    ]
    min_width = _COLUMN_SPACING * (len(widths) - 1) + sum(
        width if is_number else min(width, _MIN_WRAPPED_WIDTH)
        for width, is_number in zip(widths, is_numeric, strict=True)
    )
    if min_width > console.width:
        _print_records(console, names, rows)
        return
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name, width, is_number in zip(names, widths, is_numeric, strict=True):
        grid.add_column(
            Text(name),
            justify="right" if is_number else "left",
            no_wrap=is_number,
            overflow="fold",
            max_width=width,
        )
    for row in rows:
        grid.add_row(*map(Text, row))
    console.print(grid)


def _print_records(console: Console, names: list[str], rows: list[list[str]]) -> None:
    for label, *cells in rows:
        console.print(Text(f"{names[0]} {label}", "bold"))
        for name, cell in zip(names[1:], cells, strict=True):
            if cell:
                console.print(Text(f"  {name}: {cell}"))

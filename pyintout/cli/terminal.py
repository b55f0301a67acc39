"""A short table for a terminal of any width."""

import pandas as pd
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from pyintout._utils.messages import format_cell
from pyintout.cli.messages import escape_control_characters

_MAX_COLUMN_WIDTH = 40
# Text wraps, but not to a width of less than one or two words.
_MIN_WRAPPED_WIDTH = 16
_COLUMN_SPACING = 2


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

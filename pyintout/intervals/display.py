"""Format arrays of bounds for a terminal or a notebook, within pandas' display options."""

import html
from collections.abc import Callable

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.messages import format_interval
from pyintout.intervals.latent.moments import Latent


def format_visible_cells(
    get_bounds: Callable[[IndexArray], tuple[FloatArray, FloatArray]],
    index: pd.Index,
    columns: pd.Index,
    is_points: bool,
) -> pd.DataFrame:
    """Format the rows that pandas displays, and enough more for it to print an ellipsis."""
    row_count = len(index)
    rows = np.arange(row_count)
    if max_rows := _get_max_rows(row_count):
        edge_count = max_rows // 2 + 1
        rows = np.union1d(rows[:edge_count], rows[-edge_count:])
    digits = pd.get_option("display.precision") + 1
    format_cells = np.frompyfunc(
        lambda lower, upper: (
            format_interval(lower, upper, digits=digits, collapse=is_points) or "NaN"
        ),
        2,
        1,
    )
    return pd.DataFrame(format_cells(*get_bounds(rows)), index[rows], columns)


def format_footer(shape: tuple[int, int], latent: Latent, is_points: bool) -> str:
    """Return the table's size and its latent settings, which do not apply to points."""
    row_count, variable_count = shape
    if is_points:
        return f"{row_count} rows x {variable_count} variables; points"
    names = latent.dist if isinstance(latent.dist, tuple) else [latent.dist or "given parameters"]
    distributions = "/".join(dict.fromkeys(names))
    return f"{row_count} rows x {variable_count} intervals; latent: {latent.case}, {distributions}"


def render_text(cells: pd.DataFrame, row_count: int, footer: str) -> str:
    """Return the visible `cells` of a table with `row_count` rows as aligned text."""
    table = cells.to_string(
        max_rows=_get_max_rows(row_count),
        max_cols=pd.get_option("display.max_columns"),
        line_width=pd.get_option("display.width"),
    )
    return f"{table}\n\n[{footer}]"


def render_html(cells: pd.DataFrame, row_count: int, footer: str) -> str:
    """Return the visible `cells` of a table with `row_count` rows as escaped HTML."""
    max_columns = pd.get_option("display.max_columns") or None
    table = cells.to_html(max_rows=_get_max_rows(row_count), max_cols=max_columns, border=0)
    return f"<div>{table}<p>{html.escape(footer)}</p></div>"


def _get_max_rows(row_count: int) -> int | None:
    """Return the number of rows to display, or None if the table is not truncated."""
    max_rows = pd.get_option("display.max_rows")
    if not max_rows or row_count <= max_rows:
        return None
    return int(min(pd.get_option("display.min_rows") or max_rows, max_rows))

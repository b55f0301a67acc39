"""Find the header in the first rows of a text file or a worksheet."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest

import pandas as pd

from pyintout._utils.messages import format_labels, warn
from pyintout.exceptions import InputError, InterfaceText, Parameter
from pyintout.tables.cells import KNOWN_UNIT, MISSING_TEXT, is_value_text, split_unit
from pyintout.tables.schema import ReadOptions

type Row = Sequence[str]

NO_HEADER = InterfaceText("header=False", "--no-header")

# The line below the names in the output of SQL clients, and in Markdown.
_RULER = re.compile(r"[+:| ]*-[-+:| ]*")
_UNIT_SYNTAX = re.compile(r"[^\d]*(?:[^\W\d]\^?-?\d[^\d]*)*")


@dataclass(frozen=True)
class Header:
    """The column names and units, and the indices of their rows and of the first row of data."""

    names: list[str]
    row_indices: list[int]
    data_start: int
    units: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RawTable:
    """The cells below the header, under their column names.

    A text file or a worksheet has a `header`, "" for an empty cell, and line numbers as its index.
    `field_counts` maps each line with too few or too many fields to its field count.
    """

    cells: pd.DataFrame
    header: Header | None = None
    delimiter: str | None = None
    field_counts: Mapping[int, int] = field(default_factory=dict)


def sample_rows(rows: Iterable[Sequence[object]], skip_rows: int | None) -> list[Row]:
    """Return enough leading rows to infer the layout from, as stripped text."""
    sample: list[Row] = []
    row_count = cell_count = 0
    for row in rows:
        sample.append([str(cell).strip() for cell in row])
        if any(sample[-1]) and len(sample) > (skip_rows or 0):
            row_count += 1
            cell_count += len(row)
        if row_count >= 200 or (row_count >= 60 and cell_count >= 5000):
            break
    return sample


def select_body_rows(rows: Sequence[Row]) -> Sequence[Row]:
    """Return the rows that are assumed to be data: the lower half, without notes below it."""
    indices = (i for i in range(len(rows) - 1, 0, -1) if re.search(r"\d", "".join(rows[i])))
    end = next(indices, len(rows) - 1) + 1
    return rows[end // 2 : end]


def find_header(rows: Sequence[Row], options: ReadOptions) -> Header:
    """Return the header: the row of names, and the adjacent rows of levels or units."""
    indices = [index for index in range(options.skip_rows or 0, len(rows)) if any(rows[index])]
    if len(indices) < 1 + options.header:
        raise InputError("it has a header but no data" if indices else "it is empty")
    body = _BodySample(select_body_rows([rows[index] for index in indices]), options.na_values)
    if not options.header:
        return _generate_header(body.width, indices[0])
    data_start = next((index for index in indices if body.is_data(rows[index])), len(rows))
    if options.skip_rows is not None:
        return _extend_header(rows, indices, body)
    candidates = [i for i in indices if i < data_start and body.is_wide(rows[i])]
    if not candidates:
        if data_start == len(rows):
            raise InputError("it has no data")
        header = _parse_numeric_header(rows, data_start, body)
    else:
        # A blank line separates a title from the header. A table of text has no such preference,
        # since all its rows are candidates.
        blank_counts = list(accumulate(not any(row) and data_start < len(rows) for row in rows))
        start = max(candidates, key=lambda i: (*body.score_header(rows[i]), blank_counts[i], -i))
        if start - 1 in indices and body.is_upper_level(*rows[start - 1 : start + 2]):
            start -= 1
        header = _extend_header(rows, indices[indices.index(start) :], body)
        # A row such as "?,5.1" has too few values to count as data, but has no names either.
        cells = "".join(body.get_value_cells(header.names))
        if start == 0 and body.count_values(header.names) and not any(map(str.isalpha, cells)):
            header = _parse_numeric_header(rows, start, body)
    _check_single_table(rows, header, body, options)
    return header


class _BodySample:
    """The sampled rows that are assumed to be data."""

    def __init__(self, rows: Sequence[Row], na_values: Iterable[str]) -> None:
        self.missing_text = MISSING_TEXT.union(na_values)
        self.width = Counter(map(len, rows)).most_common(1)[0][0]
        self.filled_count = max(sum(map(bool, row)) for row in rows)
        self.has_numeric_labels = all(row[0][:1].isdigit() for row in rows)
        # The units in each column that is mostly values, by column index.
        self.value_units: dict[int, set[str]] = {}
        for index, cells in enumerate(zip_longest(*rows, fillvalue="")):
            filled = [cell for cell in cells if cell not in self.missing_text][:20]
            values = list(filter(is_value_text, filled))
            if 0 < len(filled) <= 2 * len(values):
                self.value_units[index] = {"", *(split_unit(cell)[1] for cell in values)}

    def get_value_cells(self, row: Row) -> list[str]:
        """Return the cells of `row` in the value columns."""
        return [row[index] for index in self.value_units if index < len(row)]

    def count_values(self, row: Row) -> int:
        """Count the values in `row`; a name such as ``2024 min`` has the wrong unit to be one."""
        return sum(
            is_value_text(row[index]) and split_unit(row[index])[1] in units
            for index, units in self.value_units.items()
            if index < len(row)
        )

    def is_data(self, row: Row) -> bool:
        return len(row) == self.width and 2 * self.count_values(row) > len(self.value_units)

    def is_wide(self, row: Row) -> bool:
        """Return whether `row` has enough cells to be a header rather than a title."""
        minimum = min(self.filled_count - 1, self.filled_count // 2 + 1)
        # The cells above row labels may be empty.
        corner_count = row.index(next(filter(None, row))) if row[-1] else 0
        filled_count = corner_count + sum(map(bool, row))
        return filled_count >= minimum and any(cell not in MISSING_TEXT for cell in row)

    def is_names(self, row: Row) -> bool:
        """Return whether every value column has text in `row`."""
        cells = self.get_value_cells(row)
        is_filled = len(cells) == len(self.value_units) and self.missing_text.isdisjoint(cells)
        return bool(cells) and is_filled and not any(map(is_value_text, cells))

    def score_header(self, row: Row) -> tuple[int, ...]:
        """Return a sort key that is greatest for the most plausible row of names."""
        is_comment = row[0].startswith(("# ", "sep="))
        fits_width = not any(row[self.width :])
        return fits_width, -self.count_values(row), sum(map(bool, row[1:])), not is_comment

    def is_upper_level(self, row: Row, names: Row, next_row: Row = ()) -> bool:
        """Return whether `row` has the merged cells above `names` such as min, max, min, max."""
        has_index_names = not (row[0] or names[0]) and _is_index_names(next_row)
        is_merged = _has_duplicates(names) or has_index_names
        has_names = any(self.get_value_cells(row)) and not self.count_values(row)
        return is_merged and has_names and len(row) == len(names)

    def is_units(self, row: Row) -> bool:
        """Return whether `row` has units in the value columns, and no row label."""
        units = [x for x in self.get_value_cells(row) if x == "-" or x not in self.missing_text]
        labels = {cell.lower() for j, cell in enumerate(row) if j not in self.value_units}
        # Without a label column, only a known unit distinguishes the row from invalid data.
        return (
            labels <= MISSING_TEXT | {"unit", "units"}
            and all(_UNIT_SYNTAX.fullmatch(cell) and not is_value_text(cell) for cell in units)
            and any(labels or KNOWN_UNIT.fullmatch(x) or set(x) & set("/[(") for x in units)
        )


def _extend_header(rows: Sequence[Row], indices: list[int], body: _BodySample) -> Header:
    """Return the header that starts at ``indices[0]``; `indices` are the non-blank rows."""
    if len(indices) < 2:
        raise InputError("it has a header but no data")
    levels = [rows[indices[0]]]
    names = list(levels[0])
    lower_rows = [rows[index] for index in indices[1:8]]
    while len(lower_rows) > 1 and any(body.get_value_cells(row := lower_rows[0])):
        # A blank first name is the header of the row names; any other is part of a merged cell.
        is_subheader = not row[0] or (_has_duplicates(row) and body.is_names(row))
        has_merged_cells = is_subheader and not all(body.get_value_cells(["_", *names[1:]]))
        # "Ticker" and "Date" are not row labels if those are dates or numbers.
        is_named_level = body.has_numeric_labels and row[0][:1].isalpha() and body.is_names(row)
        has_index_names = is_named_level and _is_index_names(lower_rows[1])
        is_level = _has_duplicates(names) or has_merged_cells or has_index_names
        if not is_level or body.count_values(row) or len(row) != len(names):
            break
        levels.append(lower_rows.pop(0))
        names = _join_levels(levels)
    row_count = len(levels)
    has_named_index = levels[0][0] and not levels[-1][0]
    if row_count > 1 and not has_named_index and _is_index_names(lower_rows[0]):
        index_names = list(filter(None, lower_rows[0]))
        names[: len(index_names)] = index_names
        row_count += 1
    elif _RULER.fullmatch("".join(lower_rows[0])):
        warn(f"line {indices[row_count] + 1} has only dashes, and is not read as data")
        row_count += 1
    elif body.is_units(units := lower_rows[0]):
        warn(f"line {indices[row_count] + 1} is read as units, not data: {format_labels(units)}")
        return Header(names, indices[: row_count + 1], indices[row_count] + 1, list(units))
    return Header(names, indices[:row_count], indices[row_count - 1] + 1)


def _check_single_table(
    rows: Sequence[Row], header: Header, body: _BodySample, options: ReadOptions
) -> None:
    """Raise `InputError` if there are data rows above the header, or a second header below it."""
    start = min(header.row_indices, default=0)
    if sum(sum(map(is_value_text, row)) > 1 for row in rows[:start]) > 1:
        raise InputError(
            t"there are rows of numbers above the header at line {start + 1}; "
            t"to skip them, pass {Parameter('skip_rows', start)}"
        )
    for index, row in enumerate(rows[:start]):
        is_title = any(" " in cell or ":" in cell for cell in row) or not any(row[1:])
        is_header = not is_title and len(row) == body.width and body.is_names(row)
        if is_header and not any(map(any, rows[index + 1 : start])):
            raise InputError(
                t"the header may be line {start + 1} or line {index + 1}; pass "
                t"{Parameter('skip_rows', start)} or {Parameter('skip_rows', index)}"
            )
    header_rows = [rows[index] for index in header.row_indices]
    for index in range(header.data_start, len(rows) - 1 if options.skip_footer is None else 0):
        row = rows[index]
        is_distinct = len(set(body.get_value_cells(row))) == len(body.value_units) > 1
        is_repeated = [cell.lstrip("\ufeff") for cell in row] in header_rows
        if is_distinct and not is_repeated and body.is_names(row) and body.is_data(rows[index + 1]):
            raise InputError(
                t"line {index + 1} looks like a second header: {format_labels(row)}. To read the "
                t"table below it, pass {Parameter('skip_rows', index)}; if those cells are "
                t"missing values, pass {Parameter('na_values', body.get_value_cells(row))}"
            )


def _parse_numeric_header(rows: Sequence[Row], index: int, body: _BodySample) -> Header:
    """Distinguish names such as years from the first row of a table without a header."""
    row, lower_rows = rows[index], list(filter(any, rows[index + 1 :]))
    numbers = list(filter(is_value_text, row))
    is_range = len(numbers) > 1 and numbers == [str(j) for j in range(len(numbers))]
    is_years = len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers)
    has_decimals = 0 in body.value_units and any("." in other[0] for other in lower_rows)
    if not (row[0] or has_decimals) or is_range or (is_years and not _has_duplicates(row)):
        return Header(list(row), [index], index + 1)
    # A name does not recur in its own column, as a category does.
    recurs = [
        any(cell in other[j : j + 1] for other in lower_rows if other != row)
        for j, cell in enumerate(row)
        if not is_value_text(cell)
    ]
    is_data = all(recurs) and all(row) and (recurs or not all(map(str.isdecimal, row)))
    if index == 0 and is_data:
        warn("the file has no header, so its columns are named V1, V2, …")
        return _generate_header(len(row), index)
    skip_rows = Parameter("skip_rows", index)
    raise InputError(
        t"line {index + 1} has numbers instead of column names: {format_labels(row)}. If it is "
        t"data, pass {NO_HEADER}{t' {skip_rows}' if index else ''}; if these are the names, pass "
        t"{skip_rows}"
    )


def _generate_header(column_count: int, data_start: int) -> Header:
    return Header([f"V{index + 1}" for index in range(column_count)], [], data_start)


def _join_levels(levels: Sequence[Row]) -> list[str]:
    """Join a header such as ``Food`` above ``min`` and ``max``; a merged cell spans its blanks."""
    names = []
    group = ""
    for top, *lower_cells in zip_longest(*levels, fillvalue=""):
        group = top or (group if lower_cells[0] else "")
        names.append(" ".join(filter(None, [group, *lower_cells])))
    return names


def _is_index_names(row: Row) -> bool:
    """Return whether `row` is like ``Date,,,``, which pandas writes below a multi-row header."""
    names = list(filter(None, row))
    return 0 < len(names) < len(row) and all(name[:1].isalpha() for name in row[: len(names)])


def _has_duplicates(row: Row) -> bool:
    names = list(filter(None, row))
    # RSDA's format repeats names.
    return len(set(names)) < len(names) and "$I" not in names

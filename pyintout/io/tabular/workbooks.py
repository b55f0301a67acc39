"""Read the cells of one worksheet of an Excel workbook."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from pyintout._utils.memory import check_available_memory
from pyintout._utils.messages import format_labels, warn
from pyintout._utils.optional_dependencies import import_optional
from pyintout.exceptions import InputError, Parameter
from pyintout.io.tabular.header import RawTable, find_header, sample_rows
from pyintout.tables.cells import LINE_INDEX_NAME, is_value_text
from pyintout.tables.schema import ReadOptions

# The value of a formula cell in a workbook that no spreadsheet program has calculated.
UNCALCULATED_FORMULA = "\0formula"

# XML errors derive from SyntaxError.
_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError)
_MEMORY_PER_XML_BYTE = 6
_MEMORY_PER_CELL = 60
_SIZE_HINT = "Save it as CSV or Parquet."


def read_workbook(path: Path, options: ReadOptions) -> RawTable:
    """Return the cells of `options.sheet`, or of the first visible worksheet with numbers."""
    openpyxl = import_optional("openpyxl", "excel")
    merged_ranges: list[Any] = []
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            xml_size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            check_available_memory(_MEMORY_PER_XML_BYTE * xml_size, f"reading {path}", _SIZE_HINT)
            # openpyxl warns of styles and extensions, which contain no data.
            warnings.filterwarnings("ignore", module=r"openpyxl\.")
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            worksheet = _select_worksheet(workbook, options.sheet)
            rows = dict(_iter_rows(worksheet, merged_ranges))
    except _CORRUPTION_ERRORS:
        raise InputError("it is corrupt, password-protected, or not an .xlsx workbook") from None
    # Only the rows and columns with values are allocated, however far apart they are.
    columns = sorted({column for row in rows.values() for column in row})
    cell_count = len(rows) * len(columns)
    check_available_memory(_MEMORY_PER_CELL * cell_count, f"reading {path}", _SIZE_HINT)
    dense_rows = (
        [rows[line].get(column, "") for column in columns] if line in rows else []
        for line in range(1, max(rows, default=0) + 1)
    )
    header = find_header(sample_rows(dense_rows, options.skip_rows), options)
    lines = pd.Index([line for line in rows if line > header.data_start], name=LINE_INDEX_NAME)
    body = [[rows[line].get(column, "") for column in columns] for line in lines]
    cells = pd.DataFrame(body, lines, columns, dtype=object)
    for merged in merged_ranges:
        if merged.min_row in cells.index and merged.min_col in cells.columns:
            value: Any = cells.at[merged.min_row, merged.min_col]
            start, end = lines.searchsorted([merged.min_row, merged.max_row + 1])
            cells.iloc[start:end, columns.index(merged.min_col)] = value
    return RawTable(cells.set_axis(header.names, axis=1), header)


def _select_worksheet(workbook: Any, title: str | None) -> Any:
    titles = [worksheet.title for worksheet in workbook.worksheets]
    if title is not None:
        if title not in titles:
            raise InputError(f"it has no sheet '{title}'; it has {format_labels(titles, 20)}")
        return workbook[title]
    titles = [title for title in titles if workbook[title].sheet_state == "visible"]
    # A cover sheet has at most two numbers.
    first, *others = [title for title in titles if _count_values(workbook[title]) > 2] or [
        titles[0]
    ]
    if others:
        warn(
            t"read the sheet '{first}'; to read {format_labels(others)} instead, "
            t"pass {Parameter('sheet', others[0])}"
        )
    return workbook[first]


def _count_values(worksheet: Any) -> int:
    with closing(_iter_rows(worksheet, [])) as rows:  # type: ignore[type-var]
        cells = (cell for _, row in islice(rows, 200) for cell in row.values())
        return sum(cell == UNCALCULATED_FORMULA or is_value_text(str(cell)) for cell in cells)


def _iter_rows(worksheet: Any, merged_ranges: list[Any]) -> Iterator[tuple[int, dict[int, object]]]:
    """Yield each non-empty row's number and its values by column; then fill `merged_ranges`.

    This uses openpyxl's internal parser: its public reader pads rows to their last formatted cell,
    and exposes neither merged cells nor formulas beside their values.
    """
    reader = import_optional("openpyxl.worksheet._reader", "excel")
    workbook = worksheet.parent
    padded_widths = {
        style_id: len(text)
        for style_id in range(len(workbook._cell_styles))
        if re.fullmatch("00+", text := _get_number_format(worksheet, style_id))
    }

    class Parser(reader.WorkSheetParser):  # type: ignore[misc, name-defined]
        def parse_cell(self, element: Any) -> tuple[int, object]:
            cell = super().parse_cell(element)
            value = cell["value"]
            if value is None and element.get("t") != "str":
                is_formula = element.find(reader.FORMULA_TAG) is not None
                value = UNCALCULATED_FORMULA if is_formula else None
            elif type(value) is int and cell["style_id"] in padded_widths:
                value = str(value).zfill(padded_widths[cell["style_id"]])
            return cell["column"], value

    formats = workbook.epoch, workbook._date_formats, workbook._timedelta_formats
    with worksheet._get_source() as source:
        parser = Parser(source, worksheet._shared_strings, True, *formats)
        for line, cells in parser.parse():
            if row := {column: value for column, value in cells if value not in (None, "")}:
                yield line, row
    merged_ranges += parser.merged_cells.mergeCell if parser.merged_cells else []


def _get_number_format(worksheet: Any, style_id: int) -> str:
    cell_class = import_optional("openpyxl.cell.read_only", "excel").ReadOnlyCell
    return str(cell_class(worksheet, 1, 1, None, style_id=style_id).number_format)

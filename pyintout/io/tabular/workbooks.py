"""Read the cells of one worksheet of an Excel workbook."""

import fnmatch
import io
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from pyintout._utils.memory import check_available_memory
from pyintout._utils.messages import format_labels, warn
from pyintout._utils.optional_dependencies import import_optional
from pyintout.exceptions import InputError, Parameter
from pyintout.io.tabular.header import RawTable, find_header, sample_rows
from pyintout.tables.cells import LINE_INDEX_NAME, is_value_text
from pyintout.tables.frames import UnreadableValue
from pyintout.tables.schema import ReadOptions

type _Rows = dict[int, dict[int, object]]
# The first and last line of a range of merged cells, and its first column.
type _MergedRange = tuple[int, int, int]

_UNCALCULATED_FORMULA = UnreadableValue(
    "formulas with no stored value", "recalculate the workbook in a spreadsheet program and save it"
)
# XML errors derive from SyntaxError.
_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError)
_CORRUPTION_MESSAGE = (
    "it is corrupt, password-protected, or not an Excel workbook; if a spreadsheet program opens "
    "it, save it as .xlsx or CSV"
)
_MEMORY_PER_XML_BYTE = 6
_MEMORY_PER_XLS_BYTE = 30
_MEMORY_PER_CELL = 60
_PREVIEW_ROW_COUNT = 200
_SIZE_HINT = "Save it as CSV or Parquet."


@dataclass(frozen=True)
class _Worksheet:
    """`read` returns the non-empty rows, up to a count, by line and column, and merged ranges."""

    title: str
    is_visible: bool
    read: Callable[[int | None], tuple[_Rows, list[_MergedRange]]]


def read_workbook(path: Path, options: ReadOptions) -> RawTable:
    """Return the cells of `options.sheet`, or of the first visible worksheet with numbers."""
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            # openpyxl warns of styles and extensions, which contain no data.
            warnings.filterwarnings("ignore", module=r"openpyxl\.")
            # Exports often have the extension of the other format.
            open_workbook = _open_xlsx if file.peek(2).startswith(b"PK") else _open_xls
            worksheets = open_workbook(file, f"reading {path}")
            rows, merged_ranges = _select_worksheet(worksheets, options.sheet).read(None)
    except _CORRUPTION_ERRORS:
        raise InputError(_CORRUPTION_MESSAGE) from None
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
    for first_line, last_line, column in merged_ranges:
        if first_line in cells.index and column in cells.columns:
            value: Any = cells.at[first_line, column]
            start, end = lines.searchsorted([first_line, last_line + 1])
            cells.iloc[start:end, columns.index(column)] = value
    return RawTable(cells.set_axis(header.names, axis=1), header)


def _select_worksheet(worksheets: list[_Worksheet], title: str | None) -> _Worksheet:
    by_title = {worksheet.title: worksheet for worksheet in worksheets}
    if title is not None:
        if title not in by_title:
            raise InputError(f"it has no sheet '{title}'; it has {format_labels(by_title, 20)}")
        return by_title[title]
    titles = [worksheet.title for worksheet in worksheets if worksheet.is_visible]
    # A cover sheet has at most two numbers.
    first, *others = [x for x in titles if _count_values(by_title[x]) > 2] or [titles[0]]
    if others:
        warn(
            t"read the sheet '{first}'; to read {format_labels(others)} instead, "
            t"pass {Parameter('sheet', others[0])}"
        )
    return by_title[first]


def _count_values(worksheet: _Worksheet) -> int:
    rows, _ = worksheet.read(_PREVIEW_ROW_COUNT)
    cells = (cell for row in rows.values() for cell in row.values())
    return sum(cell is _UNCALCULATED_FORMULA or is_value_text(str(cell)) for cell in cells)


def _pad_integer(value: object, number_format: str) -> object:
    """Return an integer as text if its format has leading zeros, as that of a code does."""
    is_padded = type(value) is int and len(number_format) > 1 and not number_format.strip("0")
    return str(value).zfill(len(number_format)) if is_padded else value


def _open_xlsx(file: BinaryIO, description: str) -> list[_Worksheet]:
    openpyxl = import_optional("openpyxl", "excel")
    archive = zipfile.ZipFile(file)
    xml_size = sum(member.file_size for member in archive.infolist())
    check_available_memory(_MEMORY_PER_XML_BYTE * xml_size, description, _SIZE_HINT)
    # openpyxl finds no sheet in Strict Open XML, and reports fullCalcOnLoad even if it is absent.
    names = fnmatch.filter(archive.namelist(), "*workbook*.xml")
    settings = b"".join(map(archive.read, names))
    if b"//purl.oclc.org/ooxml/spreadsheetml/main" in settings:
        raise InputError("Strict Open XML is not supported; save it as an ordinary Excel workbook")
    needs_calculation = bool(re.search(rb"fullCalcOnLoad=.(1|true)", settings))
    workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
    return [
        _Worksheet(x.title, x.sheet_state == "visible", partial(_read_xlsx, x, needs_calculation))
        for x in workbook.worksheets
    ]


def _read_xlsx(
    worksheet: Any, needs_calculation: bool, max_row_count: int | None
) -> tuple[_Rows, list[_MergedRange]]:
    """Read a worksheet with openpyxl's internal parser.

    Its public reader pads rows to their last formatted cell, and exposes neither merged cells nor
    formulas beside their values.
    """
    reader = import_optional("openpyxl.worksheet._reader", "excel")
    cell_class = import_optional("openpyxl.cell.read_only", "excel").ReadOnlyCell
    range_class = import_optional("openpyxl.worksheet.cell_range", "excel").CellRange
    workbook = worksheet.parent
    number_formats = {
        style_id: str(cell_class(worksheet, 1, 1, None, style_id=style_id).number_format)
        for style_id in range(len(workbook._cell_styles))
    }
    formulas: list[tuple[int, int, int]] = []
    calculated_columns: set[int] = set()

    class Parser(reader.WorkSheetParser):  # type: ignore[misc, name-defined]
        def parse_cell(self, element: Any) -> tuple[int, object]:
            cell = super().parse_cell(element)
            value, column = cell["value"], cell["column"]
            if (formula := element.find(reader.FORMULA_TAG)) is not None:
                if value is None and element.get("t") != "str":
                    return column, _UNCALCULATED_FORMULA
                if not needs_calculation or element.findtext(reader.VALUE_TAG) != "0":
                    calculated_columns.add(column)
                # Only the first cell of an array formula has a formula element.
                is_array = formula.get("t") == "array"
                last_column = range_class(formula.get("ref")).max_col if is_array else column
                formulas.append((cell["row"], column, last_column))
            return column, _pad_integer(value, number_formats.get(cell["style_id"], ""))

    formats = workbook.epoch, workbook._date_formats, workbook._timedelta_formats
    with worksheet._get_source() as source:
        parser = Parser(source, worksheet._shared_strings, True, *formats)
        rows = _collect_rows(parser.parse(), max_row_count)
    # A writer that cannot calculate stores 0 for each formula, unless it is given the results.
    for line, column, last_column in formulas:
        if column not in calculated_columns:
            rows[line] |= dict.fromkeys(range(column, last_column + 1), _UNCALCULATED_FORMULA)
    merged_cells = parser.merged_cells.mergeCell if parser.merged_cells else []
    return rows, [(x.min_row, x.max_row, x.min_col) for x in merged_cells]


def _open_xls(file: BinaryIO, description: str) -> list[_Worksheet]:
    xlrd = import_optional("xlrd", "excel")
    size = os.fstat(file.fileno()).st_size
    check_available_memory(_MEMORY_PER_XLS_BYTE * size, description, _SIZE_HINT)
    content = file.read()
    try:
        # xlrd logs to standard output by default.
        workbook = xlrd.open_workbook(
            file_contents=content, logfile=io.StringIO(), formatting_info=True, ragged_rows=True
        )
    except MemoryError:
        raise
    except Exception:  # xlrd raises many built-in types of error for a corrupt file.
        raise InputError(_CORRUPTION_MESSAGE) from None
    return [_Worksheet(x.name, not x.visibility, partial(_read_xls, x)) for x in workbook.sheets()]


def _read_xls(worksheet: Any, max_row_count: int | None) -> tuple[_Rows, list[_MergedRange]]:
    """Read a worksheet of Excel 97 to 2003, with the values that openpyxl gives for .xlsx."""
    xlrd, workbook = import_optional("xlrd", "excel"), worksheet.book
    dates = import_optional("openpyxl.utils.datetime", "excel")
    is_duration = import_optional("openpyxl.styles.numbers", "excel").is_timedelta_format
    epoch = dates.MAC_EPOCH if workbook.datemode else dates.WINDOWS_EPOCH

    def convert_cell(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if not isinstance(cell.value, float):
            return cell.value
        number_format = workbook.format_map[workbook.xf_list[cell.xf_index].format_key].format_str
        if cell.ctype == xlrd.XL_CELL_DATE:
            try:
                return dates.from_excel(cell.value, epoch, is_duration(number_format))
            except OverflowError, ValueError:
                return "#VALUE!"
        is_integer = cell.value.is_integer() and abs(cell.value) < 2**53
        return _pad_integer(int(cell.value), number_format or "") if is_integer else cell.value

    rows = (enumerate(map(convert_cell, cells)) for cells in worksheet.get_rows())
    merged_ranges = [(start + 1, end, column) for start, end, column, _ in worksheet.merged_cells]
    return _collect_rows(enumerate(rows, 1), max_row_count), merged_ranges


def _collect_rows(
    rows: Iterable[tuple[int, Iterable[tuple[int, object]]]], max_count: int | None
) -> _Rows:
    """Return the first `max_count` rows that have a value, without their empty cells."""
    values = ((line, {j: x for j, x in cells if x not in (None, "")}) for line, cells in rows)
    return dict(islice(((line, row) for line, row in values if row), max_count))

"""Split a delimited text file into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import batched, islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from pyintout._utils.files import read_decompressed
from pyintout._utils.memory import check_available_memory
from pyintout.exceptions import InputError, Parameter
from pyintout.io.tabular.header import (
    Header,
    RawTable,
    Row,
    find_header,
    sample_rows,
    select_body_rows,
)
from pyintout.tables.cells import LINE_INDEX_NAME, describe_cell, is_value_text
from pyintout.tables.schema import ReadOptions

_MEMORY_PER_BYTE = 4
_MEMORY_PER_CELL = 40
_SIZE_HINT = "Split the file, or use Dask."
_BATCH_CELL_COUNT = 100_000
_UNQUOTED_INTERVAL = re.compile(rb'(?<![^,\n\r ])\[[^]["\n,]+,[^]["\n,]+\]')


@dataclass(frozen=True)
class _Source:
    """The content of a file, which can be read repeatedly even if the file is a pipe."""

    content: bytes
    encoding: str
    delimiter: str = ","

    def has_quotes_below(self, line_count: int) -> bool:
        """Return whether there may be a quote below the first `line_count` lines."""
        end = self.content.rfind(b'"') + 1
        return end > 2**16 or len(self.content[:end].splitlines()) > line_count

    def create_reader(self) -> Any:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        text = io.TextIOWrapper(io.BytesIO(self.content), encoding)
        return csv.reader(text, delimiter=self.delimiter, skipinitialspace=True)


def read_delimited(path: Path, options: ReadOptions) -> RawTable:
    """Return the cells of a text file, which may be compressed, as text."""
    content = read_decompressed(path, _MEMORY_PER_BYTE, _SIZE_HINT)
    try:
        source, rows = _infer_delimiter(_Source(content, options.get_codec_name()), options)
        _check_cell_count(source, path)
        header = _add_row_names(find_header(rows, options), rows, source)
        table, field_counts = _split_body(source, header, rows)
    except UnicodeError:
        raise InputError(
            t"it is not {options.get_codec_name().upper()} text. Save it as CSV UTF-8, or pass "
            t"its encoding, such as {Parameter('encoding', 'cp1252')} or utf-16"
        ) from None
    except csv.Error as error:
        raise InputError(f"it is malformed, or has an unclosed quote ({error})") from None
    cells = table.to_pandas().set_axis(header.names, axis=1)
    first_line = header.data_start + 1
    cells.index = pd.RangeIndex(first_line, first_line + len(cells), name=LINE_INDEX_NAME)
    # Only a quoted line break makes the lines outnumber the rows.
    last_line = first_line + len(cells) - 1
    if source.has_quotes_below(header.data_start) and content.count(b"\n", 0, -1) + 1 != last_line:
        _check_quotes(cells, source.delimiter)
    return RawTable(cells, header, source.delimiter if cells.shape[1] > 1 else None, field_counts)


def _infer_delimiter(source: _Source, options: ReadOptions) -> tuple[_Source, list[Row]]:
    """Choose the delimiter with which most of the text is values; return the first rows too."""
    # A single column is read with tabs, which do not split it.
    best_score, best_delimiter = (-1, 0), "\t"
    is_confirmed = False
    for delimiter in "\t;|, ":
        if delimiter == " " and is_confirmed:
            break
        with suppress(csv.Error):
            reader = replace(source, delimiter=delimiter).create_reader()
            rows = sample_rows(reader, options.skip_rows)[options.skip_rows :]
            score = _score_delimiter(list(filter(any, rows)), delimiter)
            # Commas split 12;3,5;7 into two intervals, but do not split its header as evenly.
            if score > best_score and score[1] >= best_score[1]:
                best_score, best_delimiter = score, delimiter
                # Commas may be decimal separators between spaces, unless they split the header.
                is_confirmed = delimiter != "," or any(map(_is_split_text, rows))
    source = replace(source, delimiter=best_delimiter)
    rows = sample_rows(source.create_reader(), options.skip_rows)
    last_row = next(filter(any, reversed(rows)), [])
    if best_delimiter == "," and any(x[:1] == "[" and is_value_text(x[1:]) for x in last_row):
        source = replace(source, content=_UNQUOTED_INTERVAL.sub(rb'"\g<0>"', source.content))
        rows = sample_rows(source.create_reader(), options.skip_rows)
    return source, rows


def _is_split_text(row: Row) -> bool:
    return len(row) > 1 and not any(cell[:1].isdigit() for cell in row)


def _score_delimiter(rows: Sequence[Row], delimiter: str) -> tuple[int, int]:
    """Return the length of the text that is values, and the number of rows of equal width."""
    lower_half = select_body_rows(rows)
    if 2 * sum(len(row) > 1 for row in lower_half) < max(1, len(lower_half)):
        return -1, 0
    if len(rows[0]) == 1 and all(is_value_text(delimiter.join(row)) for row in rows[1:]):
        return -1, 0
    values = (cell for row in lower_half[:20] for cell in row[:50] if is_value_text(cell))
    # In "54, 50.7", the comma is the delimiter and not part of a number.
    values = (cell for cell in values if not cell.endswith(","))
    return sum(map(len, values)), max(Counter(map(len, rows)).values())


def _check_cell_count(source: _Source, path: Path) -> None:
    """Check the memory for all cells, whose number is extrapolated from the middle megabyte."""
    size = len(source.content)
    start = max(0, size // 2 - 2**19)
    chunk = source.content[start : start + 2**20]
    separator_count = chunk.count(b"\n") + chunk.count(source.delimiter.encode())
    cell_count = separator_count * size // max(1, len(chunk))
    byte_count = _MEMORY_PER_CELL * cell_count + (_MEMORY_PER_BYTE - 1) * size
    check_available_memory(byte_count, f"reading {path}", _SIZE_HINT)


def _add_row_names(header: Header, rows: Sequence[Row], source: _Source) -> Header:
    """Add an empty name for the row names, for which R's ``write.table`` writes no field."""
    body = list(filter(any, rows[header.data_start :]))
    has_extra_field = all(len(row) == len(header.names) + 1 for row in body)
    is_unique = len({row[0] for row in body}) == len(body)
    if not (has_extra_field and is_unique and any(row[-1] for row in body)):
        return header
    # Between commas, an extra field may be a decimal comma, unless the label is quoted as in R.
    if source.delimiter == "," and f'\n"{body[0][0]}",'.encode() not in source.content:
        return header
    return replace(header, names=["", *header.names])


def _split_body(
    source: _Source, header: Header, rows: list[Row]
) -> tuple[pa.Table, dict[int, int]]:
    """Return the cells below the header, and the field count of each ragged line."""
    reader = source.create_reader()
    for _ in islice(reader, header.data_start):
        pass
    names = [str(index) for index in range(len(header.names))]
    # Arrow is many times faster, but handles neither padding with spaces nor ragged rows.
    is_padded = (
        source.delimiter == " " or f'{source.delimiter} "'.encode() in source.content[: 2**20]
    )
    if not is_padded and all(len(row) in (0, len(names)) for row in rows[header.data_start :]):
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.BufferReader(source.content),
                pyarrow.csv.ReadOptions(
                    skip_rows=reader.line_num, column_names=names, encoding=source.encoding
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=source.delimiter,
                    newlines_in_values=source.has_quotes_below(reader.line_num),
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(default_column_type=pa.large_string()),
            ), {}
    width = len(names)
    min_width = max((index + 1 for index, name in enumerate(header.names) if name), default=0)
    schema = pa.schema(dict.fromkeys(names, pa.large_string()))
    field_counts, tables = {}, [schema.empty_table()]
    numbered_rows = enumerate(reader, header.data_start + 1)
    for batch in batched(numbered_rows, _BATCH_CELL_COUNT // width + 1, strict=False):
        for line, row in batch:
            if len(row) != width:
                if len(row) < min_width or any(map(str.strip, row[width:])):
                    field_counts[line] = len(row)
                    row[width - 1 :] = [source.delimiter.join(row[width - 1 :])]
                row[:] = [*row, *[""] * width][:width]
        columns = zip(*(row for _, row in batch), strict=True)
        tables.append(pa.table(list(map(list, columns)), schema=schema))
    return pa.concat_tables(tables), field_counts


def _check_quotes(cells: pd.DataFrame, delimiter: str) -> None:
    """Raise `InputError` if a stray quote, such as a ditto mark, merged rows into one cell."""
    for _, column in cells.items():
        multiline = column[column.str.contains("\n", regex=False)]
        for index, text in enumerate(multiline.str.rstrip("\r\n")):
            if text.count(delimiter) >= text.count("\n") * (cells.shape[1] - 1) > 0:
                raise InputError(
                    f"{describe_cell(multiline.str[:40], index)} has an unclosed quote that merges "
                    'several rows; remove the quote, or write it as """"'
                )

"""Write a table of results as CSV, JSON or Parquet."""

import re
from collections.abc import Buffer, Iterable, Iterator
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import msgspec
lazy import pyarrow.parquet as pq

from pyintout._utils.arrays import FloatArray, iter_row_blocks
from pyintout._utils.files import write_atomically
from pyintout._utils.threads import iter_in_threads
from pyintout.exceptions import InputError

type Blocks = Iterable[pd.DataFrame]

# Text that a spreadsheet would evaluate; a plain number such as -5 is not.
_FORMULA = re.compile(r"(?![-+]?\d*\.?\d+$)\s*[-+=@]|[\t\r]")
# A spreadsheet may split at a semicolon or a tab, and find a formula after it.
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]')
# An RE2 pattern that matches at least the strings that either pattern above does.
_SPECIAL_TEXT = r'^[\pZ\pC+=@-]|[,;"\t\r\n]'
# Within this range of magnitudes, Arrow and Python both write a float without an exponent.
_MIN_POSITIONAL, _MAX_POSITIONAL = 1e-4, 1e10


def check_format(path: str | PathLike[str]) -> None:
    """Raise InputError unless the extension of `path` is a format that `write_table` writes."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"cannot write {path}: its name must end in .csv, .json or .parquet")


def write_table(table: pd.DataFrame | Blocks, path: str | PathLike[str]) -> int:
    """Write the columns, but not the index, atomically; return the number of rows.

    `table` may be an iterable of one or more blocks of rows, with the same columns and types.
    Only one block is in memory at a time. The extension of `path` selects the format.
    """
    check_format(path)
    row_count = 0

    def iter_blocks() -> Iterator[pd.DataFrame]:
        nonlocal row_count
        for block in [table] if isinstance(table, pd.DataFrame) else table:
            row_count += len(block)
            yield block

    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        _WRITERS[Path(path).suffix.lower()](iter_blocks(), file)
    return row_count


def write_csv(blocks: Blocks, file: BinaryIO) -> None:
    """Write exact numbers, and an apostrophe before text that a spreadsheet would evaluate."""
    for number, block in enumerate(blocks):
        if number == 0:
            file.write((",".join(map(_format_csv_cell, block.columns)) + "\n").encode())
        format_rows = partial(_format_csv_rows, _format_dates(block))
        file.writelines(iter_in_threads(format_rows, list(iter_row_blocks(*block.shape))))


def _write_json(blocks: Blocks, file: BinaryIO) -> None:
    """Write a list of records. pandas' own writer keeps at most 15 digits."""
    file.write(b"[")
    start = 1  # The first record has no comma before it.
    for block in blocks:
        keys = [msgspec.json.encode(str(name)).replace(b"%", b"%%") for name in block.columns]
        template = b",\n{" + b", ".join(key + b": %b" for key in keys) + b"}"
        columns = _format_dates(block)
        for rows in iter_row_blocks(*block.shape):
            records = zip(*(_format_json_cells(x.iloc[rows]) for x in columns), strict=True)
            file.write(b"".join([template % record for record in records])[start:])
            start = 0
    file.write(b"\n]\n")


def _format_json_cells(column: "pd.Series[Any]") -> list[bytes]:
    encoder = msgspec.json.Encoder(
        enc_hook=lambda x: x.item() if isinstance(x, np.number) else str(x)
    )
    cells = column.astype(object).where(column.notna(), None).tolist()
    texts = encoder.encode_lines(cells).splitlines()
    # JSON has no infinity, but parsers round this number to it.
    for index in np.flatnonzero(column.isin([np.inf, -np.inf])):
        texts[index] = b"1e999" if cells[index] > 0 else b"-1e999"
    return texts


def _write_parquet(blocks: Blocks, file: BinaryIO) -> None:
    tables = map(_to_arrow_table, blocks)
    first_table = next(tables)
    with pq.ParquetWriter(file, first_table.schema) as writer:
        writer.write_table(first_table)
        for table in tables:
            writer.write_table(table.cast(first_table.schema))


def _to_arrow_table(block: pd.DataFrame) -> pa.Table:
    """Convert `block`; a column of mixed types, or with no value to infer one from, is text."""
    text_types = {
        name: "str"
        for name, column in block.items()
        if column.dtype == object
        and pd.api.types.infer_dtype(column).startswith(("mixed", "empty"))
    }
    return pa.Table.from_pandas(block.astype(text_types), preserve_index=False)


def _format_dates(table: pd.DataFrame) -> "list[pd.Series[Any]]":
    """Return the columns, with dates as text. pandas chooses one format for all rows of a call."""
    columns = []
    for _, column in table.items():
        dtype = getattr(column.dtype, "categories", column).dtype
        if dtype.kind in "mM":
            codes, dates = pd.factorize(column.astype(dtype))
            columns.append(pd.Series(pd.Categorical.from_codes(codes, dates.astype(str))))
        else:
            columns.append(column)
    return columns


def _format_csv_rows(columns: "list[pd.Series[Any]]", rows: slice) -> Buffer:
    *cells, last_cells = (_format_column(column.iloc[rows]) for column in columns)
    join = partial(pc.binary_join_element_wise, null_handling="replace")
    lines = join(*cells, join(last_cells, "\n", ""), ",")
    text: Buffer = lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]
    return text


def _format_column(column: "pd.Series[Any]") -> pa.StringArray:
    """Return the text of each cell, or null for a missing value."""
    if column.dtype.kind == "f":
        return _format_floats(column.to_numpy(np.float64, na_value=np.nan))
    if column.dtype.kind in "iu":
        return _to_arrow_array(column).cast(pa.string())
    if isinstance(column.dtype, pd.StringDtype):
        encoded = _to_arrow_array(column).dictionary_encode()
        texts = encoded.dictionary.cast(pa.string())
        is_special = pc.match_substring_regex(texts, _SPECIAL_TEXT)
        return _replace_cells(texts, is_special, texts.filter(is_special).to_pylist()).take(
            encoded.indices
        )
    codes, distinct_cells = pd.factorize(column)
    texts = pa.array(map(_format_csv_cell, distinct_cells.tolist()), pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _to_arrow_array(values: "pd.Series[Any]") -> pa.Array:
    array = pa.array(values)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _format_floats(values: FloatArray) -> pa.StringArray:
    """Return Python's `repr` of each value. Arrow writes the same digits, and releases the GIL."""
    bits = values.view(np.int64)
    if len(values) > 1 and (bits == bits[0]).all():
        return pa.repeat(_format_floats(values[:1])[0], len(values))
    texts = pa.array(values, from_pandas=True).cast(pa.string())
    if (is_integral := values == np.trunc(values)).any():
        texts = pc.binary_join_element_wise(texts, pc.if_else(is_integral, ".0", ""), "")
    magnitudes = np.abs(values)
    is_extreme = (magnitudes >= _MAX_POSITIONAL) | ((magnitudes < _MIN_POSITIONAL) & ~is_integral)
    return _replace_cells(texts, pa.array(is_extreme), values[is_extreme].tolist())


def _replace_cells(
    texts: pa.StringArray, mask: pa.BooleanArray, cells: list[Any]
) -> pa.StringArray:
    if not cells:
        return texts
    return pc.replace_with_mask(texts, mask, pa.array(map(_format_csv_cell, cells), pa.string()))


def _format_csv_cell(cell: object) -> str:
    text = str(cell)
    if isinstance(cell, str) and _FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


_WRITERS = {".csv": write_csv, ".json": _write_json, ".parquet": _write_parquet}

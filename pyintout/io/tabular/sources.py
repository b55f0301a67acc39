"""Read the cells of a file in any supported format."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.dataset as ds
lazy from pyarrow.fs import LocalFileSystem

from pyintout._utils.memory import check_available_memory
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, Parameter
from pyintout.io.tabular.delimited import read_delimited
from pyintout.io.tabular.header import NO_HEADER, RawTable
from pyintout.io.tabular.workbooks import read_workbook
from pyintout.tables.frames import convert_arrow_table, remove_outdated_metadata
from pyintout.tables.schema import ReadOptions
lazy from pyintout.io.r.files import read_r

_FORMATS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls"], "Excel"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".rds", ".rda", ".rdata"], "R"),
}
_UNSUPPORTED_SUFFIXES = (".xlsb", ".ods", ".numbers", ".json", ".zip", ".feather", ".pkl")
_OPTION_FORMATS = {"sheet": ("Excel", "R"), "skip_rows": ("text", "Excel"), "encoding": ("text",)}
# The table formats whose log says which Parquet files are current, and the path of that log.
_LOG_PATTERNS = {
    "Delta Lake": "_delta_log",
    "Apache Hudi": ".hoodie",
    "Apache Iceberg": "metadata/*.metadata.json*",
}
_MEMORY_PER_VALUE = 32
_SIZE_HINT = "Split the file, or use Dask."


def check_format_options(path: Path, options: ReadOptions) -> None:
    """Raise `InputError` for an option that the format of `path` would ignore."""
    for name, formats in _OPTION_FORMATS.items():
        if getattr(options, name) is not None and _get_format(path) not in formats:
            raise InputError(t"{Parameter(name)} applies only to {' and '.join(formats)} files")
    if not options.header and _get_format(path) not in ("text", "Excel"):
        raise InputError(t"{NO_HEADER} applies only to text and Excel files")


def read_source(path: Path, options: ReadOptions) -> object:
    """Return a `RawTable`, or the object in an R file if that is not a table."""
    if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{path.suffix} files are not supported; save it as CSV, .xlsx or Parquet")
    match _get_format(path):
        case "Excel":
            return read_workbook(path, options)
        case "Parquet":
            return RawTable(_read_parquet(path))
        case "R":
            return _read_r_object(path, options.sheet)
    return read_delimited(path, options)


def _get_format(path: Path) -> str:
    return "Parquet" if path.is_dir() else _FORMATS.get(path.suffix.lower(), "text")


def _read_r_object(path: Path, name: str | None) -> object:
    value = read_r(path, names=name)
    if isinstance(value, dict):
        if path.suffix.lower() == ".rds":
            hint = "; to replay a recorded call, use verify" if "fun" in value else ""
            raise InputError(f"it contains a list of {format_labels(value)}, not a table{hint}")
        if len(value) > 1:
            raise InputError(
                t"it contains {format_labels(value, 20)}; select one with {Parameter('sheet')}"
            )
        value = next(iter(value.values()), None)
    if value is None:
        raise InputError("it has no data")
    if isinstance(value, pd.Series):
        value = value.to_frame("value")
    if isinstance(value, np.ndarray) and value.ndim <= 2:
        value = pd.DataFrame(value).rename(columns=lambda index: f"V{index + 1}")
    return RawTable(value) if isinstance(value, pd.DataFrame) else value


def _read_parquet(path: Path) -> pd.DataFrame:
    path.stat()  # Arrow's error for a missing file does not state the cause.
    if path.is_dir():
        _check_no_table_log(path.resolve())
    try:
        frame = convert_arrow_table(_read_arrow_table(path))
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OSError) as error:
        raise InputError(f"it is not valid Parquet ({error})") from None
    # Parts often store their own row numbers, which repeat.
    is_row_numbers = frame.index.name in (None, "__null_dask_index__") and frame.index.nlevels == 1
    if is_row_numbers and frame.index.dtype.kind == "i" and not frame.index.is_unique:
        return frame.reset_index(drop=True)
    return frame.rename_axis(None) if is_row_numbers else frame


def _check_no_table_log(path: Path) -> None:
    """Raise `InputError` if a directory is, contains or is part of a table that keeps a log."""
    for directory in chain(path.parents, (directory for directory, _, _ in path.walk())):
        for name, pattern in _LOG_PATTERNS.items():
            if any(directory.glob(pattern)):
                raise InputError(
                    f"the directory '{directory}' is a table in the {name} format, whose files "
                    "include deleted and superseded rows; export its current rows as Parquet"
                )


def _open_dataset(path: str | Path, dictionary_columns: Sequence[str] = ()) -> Any:
    # In nanoseconds, Spark's INT96 timestamps overflow outside the years 1677 to 2262.
    file_format = ds.ParquetFileFormat(
        dictionary_columns=list(dictionary_columns),
        coerce_int96_timestamp_unit="us",
        arrow_extensions_enabled=True,
    )
    # Without a file system, Arrow parses a path with a colon as a URI.
    return ds.dataset(path, format=file_format, filesystem=LocalFileSystem())


def _read_arrow_table(path: Path) -> pa.Table:
    """Read a file or a directory of parts, after checking its size in memory."""
    fragments = list(_open_dataset(path.absolute()).get_fragments())
    if not fragments:
        raise InputError("it is a directory with no Parquet files")
    groups = [x.metadata.row_group(i) for x in fragments for i in range(x.metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    size = sum(_MEMORY_PER_VALUE * x.num_values + 2 * x.total_uncompressed_size for x in chunks)
    check_available_memory(size, f"reading {path}", _SIZE_HINT)

    # Text stays dictionary-encoded until its decoded size is known.
    schemas = [fragment.physical_schema for fragment in fragments]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    text_names = [x.name for x in schema if x.type in (pa.string(), pa.large_string(), pa.binary())]
    tables = []
    for fragment in sorted(fragments, key=lambda fragment: _split_digits(fragment.path)):
        table = _open_dataset(fragment.path, text_names).to_table()
        for name in set(text_names).intersection(table.column_names):
            for chunk in table[name].chunks if pa.types.is_dictionary(table[name].type) else []:
                lengths = pc.binary_length(chunk.dictionary).take(chunk.indices)
                size += 2 * (pc.sum(lengths).as_py() or 0)
        check_available_memory(size, f"reading {path}", _SIZE_HINT)
        table = remove_outdated_metadata(table.cast(fragment.physical_schema))
        # The keys in directory names such as site=007 are labels, so they stay text.
        for directory in Path(fragment.path).relative_to(path.absolute()).parts[:-1]:
            name, separator, value = map(unquote, directory.partition("="))
            if separator and name not in table.column_names:
                key = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, "string")
                table = table.append_column(name, pa.repeat(key, len(table)).dictionary_encode())
        tables.append(table)
    return pa.concat_tables(tables, promote_options="permissive")


def _split_digits(text: str) -> list[str | int]:
    """Return a sort key with which part.2 precedes part.10."""
    return [int(x) if index % 2 else x for index, x in enumerate(re.split("([0-9]+)", text))]

"""Read a file in three steps: read its cells, infer one schema, and apply it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from pyintout._utils.labels import is_default_index
from pyintout._utils.messages import format_count
from pyintout.exceptions import InputError, Parameter, TooLargeError
from pyintout.intervals.construct import int_data
from pyintout.intervals.container import IntData
from pyintout.intervals.latent_param import resolve_latent
from pyintout.intervals.layouts import Seq, create_layout
from pyintout.io.tabular.columns import (
    check_readable_cells,
    convert_column,
    find_column,
    infer_variables,
    list_typed_variables,
    match_variables,
    parse_kept_column,
    parse_keys,
    select_labels,
)
from pyintout.io.tabular.header import RawTable
from pyintout.io.tabular.sources import check_format_options, read_source
from pyintout.io.tabular.values import ValueParser, mask_missing_text
from pyintout.tables.cells import DecimalSeparator
from pyintout.tables.keys import build_ambiguous_kept_error
from pyintout.tables.row_labels import classify_identifier, is_row_names_header
from pyintout.tables.schema import ReadOptions, RequestedKind, Schema, Variable
lazy from pyintout.ranking.distances import Dist


@dataclass(frozen=True)
class Dataset:
    """The data in a file, its key columns and kept columns with the same rows, and its schema."""

    data: IntData | pd.DataFrame | Dist
    keys: pd.DataFrame
    kept: pd.DataFrame
    schema: Schema

    def log_summary(self, name: str, log: Callable[[str], None]) -> None:
        """Pass the row count and each line of the schema to `log`."""
        log(f"{name}: {format_count(len(self.keys), 'row')}")
        if self.schema.kind != "distances":
            for topic, text in self.schema.describe().items():
                log(f"  {topic}: {text}")

    def get_kept_columns(self) -> pd.DataFrame | None:
        """Return the kept columns other than the keys and the label; None if there are none."""
        excluded_names = list(self.keys.columns)
        if len(self.schema.label_columns) == 1:  # The output already starts with that column.
            excluded_names += self.schema.label_columns
        kept = self.kept.drop(columns=excluded_names, errors="ignore")
        return kept if kept.shape[1] else None

    def check_kept_columns(self, is_variable: Callable[[pd.Series], bool]) -> None:
        """Raise `InputError` if a kept column would otherwise have been a variable."""
        reserved_names = {*self.keys.columns, *self.schema.label_columns}
        ambiguous_names = [
            name
            for name, column in self.kept.items()
            if name not in reserved_names
            if is_variable(column) and classify_identifier(column) != "certain"
        ]
        if ambiguous_names:
            names = [variable.name for variable in self.schema.variables]
            raise build_ambiguous_kept_error(names, ambiguous_names)


def read_table(
    path: str | PathLike[str],
    *,
    id: str | Iterable[str] | None = None,
    columns: str | Iterable[str] | None = None,
    sheet: str | None = None,
    skip_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: DecimalSeparator | None = None,
    encoding: str | None = None,
    na_values: str | float | Iterable[str | float] | None = None,
    header: bool = True,
    derive: str | Iterable[str] | Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or R file as the commands do, with all its columns.

    Numbers lose their units, and dates become datetimes unless they are ambiguous or have a UTC
    offset. Other text, including an identifier such as ``007``, keeps its spelling.

    Parameters
    ----------
    path : str or path-like
        The extension selects the format. A directory is partitioned Parquet, and a file with an
        unknown extension is delimited text, which may be compressed.
    id : str or list of str, optional
        The column that becomes the index; the cells of several columns are joined by ``_``. By
        default the file's row names, if it has any.
    columns : str or list of str, optional
        The columns to read, in this order.
    sheet : str, optional
        The sheet of a workbook, or the object in an ``.RData`` file.
    skip_rows : int, optional
        The number of lines above the header. By default a title is recognized.
    skip_footer : int, optional
        The number of non-blank rows to skip at the end. By default notes and summary rows are
        recognized; with 0, every row is data.
    decimal : {".", ","}, optional
        The decimal separator, needed only where it is ambiguous, as in ``1,234``.
    encoding : str, optional
        The encoding of a text file that is not UTF-8.
    na_values : str, float or list, optional
        Additional markers of missing values, such as ``-999`` or ``"n.d."``. Include ``"none"`` to
        state that other repeated extreme values are data.
    header : bool, default True
        If False, the first row after `skip_rows` is data, and the columns are named V1, V2, …
    derive : str, list of str or dict, optional
        Columns to compute, as ``"price=Val/Quant"`` or ``{"price": "Val/Quant"}``. A formula has
        column names, numbers, ``+ - * /``, parentheses and ``log``; a name with spaces goes in
        backticks. A division by zero gives a missing value and a warning.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    InputError
        If the file has an invalid cell in a column of numbers, or is ambiguous.

    Examples
    --------
    >>> import pathlib, tempfile, pyintout as po
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "sales.csv")
    ...     _ = path.write_text("store;day;total;count\\n007;2024-01-31;$4,50;2\\n")
    ...     po.read_table(path, derive="price=total/count")
      store        day  total  count  price
    0   007 2024-01-31    4.5      2   2.25
    """  # noqa: D301
    options = ReadOptions.from_arguments(
        id=id,
        columns=columns,
        sheet=sheet,
        skip_rows=skip_rows,
        skip_footer=skip_footer,
        decimal=decimal,
        encoding=encoding,
        na_values=na_values,
        header=header,
        derive=derive,
    )
    with _name_file_in_errors(path := Path(path)):
        check_format_options(path, options)
        source = read_source(path, options)
        if isinstance(source, RawTable):
            return _create_frame(source, options)
        data = _convert_r_object(source, "auto", options, {}, None).data
        return cast("IntData | Dist", data).to_frame()


def read_intervals(
    path: str | PathLike[str],
    *,
    id: str | Iterable[str] | None = None,
    columns: str | Iterable[str] | None = None,
    sort_bounds: bool = False,
    seq: Seq | None = None,
    sheet: str | None = None,
    skip_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: DecimalSeparator | None = None,
    encoding: str | None = None,
    na_values: str | float | Iterable[str | float] | None = None,
    header: bool = True,
    derive: str | Iterable[str] | Mapping[str, str] | None = None,
    **latent: Any,
) -> IntData:
    """Read interval data from a CSV, TSV, Excel, Parquet or R file.

    A variable is a pair of columns such as ``x_min`` and ``x_max``, or a column of cells such as
    ``[1.5, 2]``. Other columns, such as a class or a count, are not used. An interval with a
    missing bound is missing.

    Parameters
    ----------
    path : str or path-like
        The extension selects the format. A directory is partitioned Parquet, and a file with an
        unknown extension is delimited text, which may be compressed.
    id : str or list of str, optional
        The column of row labels; the cells of several columns are joined by ``_``. By default the
        row names, or the first unique column of text, dates or identifiers.
    columns : str or list of str, optional
        The variables to read, in this order, by their own names or by their columns' names.
    sort_bounds : bool, default False
        Swap the bounds of a reversed interval, which is otherwise an error.
    seq : {"AllLb_AllUb", "AllCen_AllRng", "LbUb_VarbyVar", "CenRng_VarbyVar"}, optional
        The order of columns whose names do not identify the pairs, as in `int_data`.
    sheet, skip_rows, skip_footer, decimal, encoding, na_values, header, derive : optional
        As in `read_table`.
    **latent
        The latent options of `int_data`, such as ``latent_dist``. Without them an ``intData``
        object from R keeps its own.

    Returns
    -------
    IntData

    Raises
    ------
    InputError
        If the file has no intervals, has an invalid cell, or is ambiguous.

    Examples
    --------
    >>> import pathlib, tempfile, pyintout as po
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "sites.csv")
    ...     _ = path.write_text("site;Min. heat;Max. heat\\n007;1,5;3\\n008;2;4,25\\n")
    ...     po.read_intervals(path, latent_dist="Triang")
               heat
    site
    007    [1.5, 3]
    008   [2, 4.25]
    <BLANKLINE>
    [2 rows x 1 intervals; latent: U_id_symmetric, Triang]
    """  # noqa: D301
    options = ReadOptions.from_arguments(
        id=id,
        columns=columns,
        seq=seq,
        sort_bounds=sort_bounds,
        sheet=sheet,
        skip_rows=skip_rows,
        skip_footer=skip_footer,
        decimal=decimal,
        encoding=encoding,
        na_values=na_values,
        header=header,
        derive=derive,
    )
    return cast(IntData, read_dataset(path, "intervals", options, latent=latent).data)


def read_dataset(
    path: str | PathLike[str],
    kind: RequestedKind,
    options: ReadOptions,
    *,
    keys: Sequence[str] = (),
    time_key: str | None = None,
    keep_columns: Sequence[str] = (),
    latent: Mapping[str, Any] | None = None,
    schema: Schema | None = None,
) -> Dataset:
    """Read a file as `kind`.

    `keys` and `keep_columns` name columns that are returned beside the variables, and `time_key`
    is a key to parse as timestamps. `latent` has the latent options of `int_data`. With the
    `schema` of another file, the variables are the same, and a contradiction is an `InputError`.
    """
    with _name_file_in_errors(path := Path(path)):
        if schema is None:
            check_format_options(path, options)
        else:
            kind, options = schema.kind, _merge_options(options, schema)
        source = read_source(path, options)
        if isinstance(source, RawTable):
            return _create_dataset(
                source, kind, options, keys, time_key, keep_columns, latent or {}, schema
            )
        _check_no_columns(by=keys, keep_columns=keep_columns)
        return _convert_r_object(source, kind, options, latent or {}, schema)


def select_intervals(data: IntData, options: ReadOptions, latent: Mapping[str, Any]) -> Dataset:
    """Apply `options.columns` and the latent options to existing interval data."""
    _check_no_columns(derive=options.derive)
    names = {str(name): name for name in data.columns}
    if options.columns:
        data = data[[names[find_column(name, names)] for name in options.columns]]
    variables = tuple(Variable(str(name), "cells", (str(name),)) for name in data.columns)
    schema = Schema(kind="intervals", variables=variables, options=options)
    empty = pd.DataFrame(index=data.index)
    return Dataset(int_data(data, **latent) if latent else data, empty, empty, schema)


@contextmanager
def _name_file_in_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        is_named = re.match(rf"(?:\S+ ){{0,3}}{re.escape(str(path))}[ :;]", str(error))
        if is_named or isinstance(error, TooLargeError):
            raise
        raise InputError(t"cannot read {path}: {error}") from None


def _check_no_columns(**options: Sequence[str]) -> None:
    """Raise `InputError` if one of `options`, which name a table's columns, is set."""
    for name in filter(options.get, options):
        raise InputError(
            t"it is an object with its own row labels and variables; omit {Parameter(name)}"
        )


def _merge_options(options: ReadOptions, schema: Schema) -> ReadOptions:
    for name, attribute in {"columns": "columns", "seq": "seq", "derive": "formulas"}.items():
        value = getattr(options, attribute)
        if value and value != getattr(schema.options, attribute):
            raise InputError(t"the variables are fixed by the first file; omit {Parameter(name)}")
    return options.merge_defaults(schema.options)


def _convert_r_object(
    value: object, kind: str, options: ReadOptions, latent: Mapping[str, Any], schema: Schema | None
) -> Dataset:
    _check_no_columns(id=options.id, derive=options.derive)
    if isinstance(value, IntData) and kind in ("intervals", "table", "auto"):
        if schema:
            options = replace(options, columns=tuple(x.name for x in schema.variables))
        return select_intervals(value, options, latent)
    if isinstance(value, Dist) and kind in ("distances", "auto"):
        empty = pd.DataFrame(index=value.labels)
        return Dataset(value, empty, empty, Schema(kind="distances", variables=()))
    raise InputError(f"it contains {type(value).__name__}, not a table of {kind}")


def _create_frame(table: RawTable, options: ReadOptions) -> pd.DataFrame:
    parser = ValueParser(table, options, None, options.columns)
    cells, id_names = parser.cells, parser.find_columns(options.id)
    # Which other column is unique depends on the rows, so only row names become the index.
    other_names = {name for name in cells.columns if not is_row_names_header(name)}
    label_names, labels = select_labels(cells, id_names, other_names, None)
    names = parser.find_columns(options.columns) or [
        name for name in cells.columns if name and name not in label_names
    ]
    check_readable_cells(cells[[*id_names, *names]])
    cells = mask_missing_text(cells[list(dict.fromkeys(names))], options.na_values)
    arrays, variables = parser.parse_variables(cells, list_typed_variables(cells))
    parser.check_numbers(cells[[]])
    values = {x.name: parts[0] for x, parts in zip(variables, arrays, strict=True)}
    return pd.DataFrame({x: convert_column(cells[x], values.get(x)) for x in cells.columns}, labels)


def _create_dataset(
    table: RawTable,
    kind: RequestedKind,
    options: ReadOptions,
    keys: Sequence[str],
    time_key: str | None,
    keep_columns: Sequence[str],
    latent: Mapping[str, Any],
    reference: Schema | None,
) -> Dataset:
    parser = ValueParser(table, options, reference, [*keys, *keep_columns])
    cells = parser.cells
    key_names, kept_names, id_names = map(parser.find_columns, (keys, keep_columns, options.id))
    for name in {x.casefold() for x in key_names} & {x.casefold() for x in options.columns}:
        raise InputError(t"'{name}' cannot be in both {Parameter('by')} and {Parameter('columns')}")
    is_selected = bool(options.columns or reference)
    check_readable_cells(cells[[*key_names, *id_names, *kept_names]] if is_selected else cells)

    reserved_names = {*key_names, *id_names, *(() if is_selected else kept_names)}
    candidates = mask_missing_text(cells.drop(columns=list(reserved_names)), options.na_values)
    if reference:
        kind, variables = reference.kind, match_variables(candidates, reference)
    else:
        kind, variables = infer_variables(candidates, kind, options)
    used_names = [name for variable in variables for name in variable.columns]
    label_names, labels = select_labels(cells, id_names, {*key_names, *used_names}, reference)
    key_frame, key_schemas = parse_keys(cells[key_names], time_key, options.time_zone, reference)
    expected = reference.variables if reference else ()
    arrays, parsed_variables = parser.parse_variables(candidates, variables, expected)
    if kind != "distances":
        parser.check_numbers(key_frame)
    operand_names = [operand.columns[0] for operand in parser.operands.values()]
    listed_names = {*used_names, *operand_names, *key_names, *kept_names, *label_names, ""}
    schema = Schema(
        kind=kind,
        variables=parsed_variables,
        options=options,
        operands=tuple(parser.operands.values()),
        keys=key_schemas,
        label_columns=tuple(label_names),
        unused_columns=tuple(name for name in cells.columns if name not in listed_names),
        delimiter=table.delimiter,
        header_lines=tuple(index + 1 for index in table.header.row_indices) if table.header else (),
        footer=tuple(parser.footer),
        decimal=parser.decimal,
    )
    kept = {name: parse_kept_column(cells[name], schema.decimal) for name in kept_names}
    data = _create_data(arrays, labels, schema, latent)
    return Dataset(data, key_frame.set_axis(labels), pd.DataFrame(kept, labels), schema)


def _create_data(
    arrays: list[list[Any]], labels: pd.Index, schema: Schema, latent: Mapping[str, Any]
) -> IntData | pd.DataFrame | Dist:
    names = pd.Index([variable.name for variable in schema.variables])
    if schema.kind != "intervals":
        frame = pd.DataFrame({name: x[0] for name, x in zip(names, arrays, strict=True)}, labels)
        return _create_distances(frame) if schema.kind == "distances" else frame
    first, second = (np.array(side).T for side in zip(*arrays, strict=True))
    layout = create_layout(first, second, [x.role for x in schema.variables], labels, names)
    first, second = layout.first, layout.second
    if schema.options.sort_bounds and not layout.is_centered:
        first, second = np.minimum(first, second), np.maximum(first, second)
    create = IntData.from_centers if layout.is_centered else IntData.from_bounds
    data = create(first, second, resolve_latent(names), labels, names, allow_missing=True)
    return int_data(data, **latent) if latent else data


def _create_distances(square: pd.DataFrame) -> Dist:
    """Convert a square table, of which one triangle may be empty."""
    if len(square) != square.shape[1]:
        raise InputError(
            t"{Parameter('distances')} needs a square table; got {len(square):,} rows and "
            t"{square.shape[1]:,} columns of numbers"
        )
    labels = square.columns if is_default_index(square.index) else square.index
    if set(names := labels.astype(str)) == set(square.columns):
        square = square[names]
    values = square.to_numpy()
    values = np.where(np.isnan(values), values.T, values)
    values[np.isnan(values) & np.eye(len(values), dtype=bool)] = 0
    return Dist.from_square(pd.DataFrame(values, labels, labels))

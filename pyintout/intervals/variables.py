"""Split any table into the variables to explain, and the columns that accompany them."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.groups import to_record_frame
from pyintout._utils.messages import format_labels
from pyintout._utils.optional_dependencies import is_dask_collection
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.intervals.construct import int_data
from pyintout.intervals.container import IntData, require_int_data
from pyintout.intervals.latent.moments import Latent
from pyintout.intervals.layouts import GENERATED_NAME, find_named_pairs, get_column_indices
from pyintout.tables.cells import classify_column, parse_number_column
from pyintout.tables.frames import to_pandas
from pyintout.tables.keys import (
    build_ambiguous_kept_error,
    select_kept_columns,
    split_keys,
    validate_column_names,
)
from pyintout.tables.row_labels import classify_identifier

type Table = IntData | pd.DataFrame | pd.Series | ArrayLike
type ColumnNames = Hashable | Sequence[Hashable]


@dataclass(frozen=True)
class Variables:
    """The variables of a table, its keys and kept columns, and the names of all other columns.

    All have the table's index, even if that repeats labels.
    """

    data: IntData
    keys: pd.DataFrame
    kept: pd.DataFrame | None
    unused_columns: tuple[Hashable, ...]


def read_variables(
    data: object,
    by: object = None,
    *,
    points: bool = False,
    columns: ColumnNames | None = None,
    keep_columns: object = None,
    fit_columns: pd.Index | None = None,
) -> Variables:
    """Read `data` with the arguments of `explain_groups`.

    Without `columns`, the variables are `fit_columns` if `data` has them all.
    """
    table = _convert_table(data)
    kept, kept_names = select_kept_columns(table, keep_columns)
    keys = table.iloc[:, :0]
    if by is not None:
        table, keys = split_keys(
            table, by, is_labeled=isinstance(data, IntData | pd.DataFrame | pd.Series)
        )
    if isinstance(data, IntData):
        if points and not data.is_points:
            raise InputError(t"{Parameter('points')} does not apply to an IntData of intervals")
        if columns is not None:
            data = data[validate_column_names(columns, data.columns, "columns")]
        return Variables(data, keys, kept, ())
    # An IntData is built with unique labels.
    variables, used_names = _read_columns(
        table.reset_index(drop=True), points, columns, fit_columns, kept_names
    )
    unused_names = [x for x in table.columns if x not in used_names and x not in kept_names]
    return Variables(replace(variables, index=table.index.copy()), keys, kept, tuple(unused_names))


def may_contain_intervals(table: object) -> bool:
    """Return False for a DataFrame whose columns have real names, none of them of a bound."""
    if not isinstance(table, pd.DataFrame) or table.columns.has_duplicates:
        return True
    if all(GENERATED_NAME.fullmatch(str(name).upper()) for name in table.columns):
        return True
    return bool(find_named_pairs(table, [classify_column(x) for _, x in table.items()]))


def _convert_table(data: object) -> pd.DataFrame:
    if isinstance(data, IntData):
        return pd.DataFrame(index=require_int_data(data, allow_missing=True).index)
    if isinstance(data, str | os.PathLike):
        raise InputTypeError(t"{Parameter('data')} must be a table; for a file, use explain_file")
    if is_dask_collection(data):
        raise InputTypeError(
            t"{Parameter('data')} is a Dask collection; compute it, or use explain_groups"
        )
    table = to_record_frame(to_pandas(data), "data")
    if not table.columns.is_unique:
        duplicates = format_labels(table.columns[table.columns.duplicated()])
        raise InputError(t"{Parameter('data')} repeats the columns {duplicates}")
    return table


def _read_columns(
    table: pd.DataFrame,
    points: bool,
    columns: ColumnNames | None,
    fit_columns: pd.Index | None,
    kept_names: list[Hashable],
) -> tuple[IntData, set[Hashable]]:
    """Return the variables, and the names of the columns that they are read from."""
    types = {name: classify_column(column) for name, column in table.items()}
    if fit_columns is not None:
        # In a short batch, a variable's column may have no value and so no numeric dtype.
        types = {name: "number" if kind == "empty" else kind for name, kind in types.items()}
        table = table.astype(
            {
                x: float
                for x, column in table.items()
                if column.dtype == object and column.isna().all()
            }
        )
    # Pairing by position could read two ordinary variables as one interval.
    pairs = [] if points else find_named_pairs(table, list(types.values()))
    sources: dict[Any, list[Any]] = {name: [name] for name in table.columns}
    sources |= {x.name: list(table.columns[sorted({x.first, x.second})]) for x in pairs}
    if columns is None and fit_columns is not None and all(x in sources for x in fit_columns):
        names = [x for name in sources if name in fit_columns for x in sources[name]]
        is_plain = all(types.get(x) != "interval" and sources[x] == [x] for x in fit_columns)
        return _read_columns(table[names], points or is_plain, list(table[names]), None, [])
    if columns is not None:
        available = pd.Index(list(sources), tupleize_cols=False)
        requested = validate_column_names(columns, available, "columns")
        names = list(dict.fromkeys(x for name in requested for x in sources[name]))
        table = table[names]
        pairs = pairs and find_named_pairs(table, [types[name] for name in names])
    if not pairs:
        if columns is None:
            table = table[_list_number_columns(table, types, kept_names)]
        return _read_points(table), set(table.columns)
    used_names: set[Hashable] = set(table.columns[list(get_column_indices(pairs))])
    if columns is not None and (plain_names := [x for x in table if x not in used_names]):
        raise InputError(
            t"{Parameter('columns')} has intervals and also {format_labels(plain_names)}; select "
            t"one kind, or pass {Parameter('points', True)} to read each column as a variable"
        )
    table = table.drop(
        columns=[name for name in kept_names if name in table and name not in used_names]
    )
    return int_data(table, allow_missing=True), used_names


def _list_number_columns(
    table: pd.DataFrame, types: dict[Hashable, Any], kept_names: list[Hashable]
) -> list[Hashable]:
    """Return the default variables among ordinary columns: numbers and booleans but identifiers."""
    names = [
        name
        for name, column in table.items()
        if types[name] in ("number", "interval") or column.dtype.kind == "b"
        if column.notna().any() or not len(column)
        if not (isinstance(name, str) and classify_identifier(column) == "certain")
    ]
    if not names:
        raise InputError(
            f"data has no numeric column; it has {format_labels(table.columns) or 'none'}"
        )
    other_names = [name for name in names if name not in kept_names]
    if 0 < len(other_names) < len(names):
        raise build_ambiguous_kept_error(other_names, [x for x in names if x in kept_names])
    return names


def _read_points(table: pd.DataFrame) -> IntData:
    values = np.empty(table.shape[::-1])
    for index, (name, column) in enumerate(table.items()):
        if classify_column(column) == "interval":
            raise InputError(t"column {name!r} contains intervals; omit {Parameter('points')}")
        try:
            is_boolean = column.dtype.kind == "b"
            values[index] = parse_number_column(column.astype("Float64") if is_boolean else column)
        except InputError as error:
            raise type(error)(
                t"{error}. To omit it, name the variables in {Parameter('columns')}"
            ) from None
    latent = Latent.build_uniform(table.shape[1])
    return IntData.from_centers(
        values.T, np.zeros(table.shape), latent, table.index, table.columns, allow_missing=True
    )

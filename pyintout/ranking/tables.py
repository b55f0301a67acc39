"""Validate users' tables, convert their columns to floats, and append test rows."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from narwhals.typing import IntoDataFrame, IntoSeries

from pyintout._utils.arrays import FloatArray, to_float_array
from pyintout._utils.labels import get_label_indices, is_default_index
from pyintout._utils.messages import format_labels
from pyintout._utils.optional_dependencies import is_dask_collection
from pyintout.exceptions import InputError, InputTypeError, InterfaceText, Parameter
from pyintout.intervals.container import IntData
from pyintout.tables.frames import to_pandas

type TableLike = IntoDataFrame | IntoSeries | ArrayLike | Mapping[Hashable, ArrayLike]

_NUMERIC_INFERRED_TYPES = {
    "integer",
    "floating",
    "mixed-integer-float",
    "decimal",
    "boolean",
    "empty",
}
# float64 represents every integer up to this magnitude.
_MAX_EXACT_INTEGER = 2**53
_MAX_SMALL_ROW_COUNT = 1_000


def to_table(data: object, name: str, *, copy: bool = False) -> pd.DataFrame:
    """Return `convert_table` of `data`, which must have rows and columns."""
    table = convert_table(data, name, copy=copy)
    row_count, column_count = table.shape
    if not row_count:
        raise InputError(t"{Parameter(name)} has no rows")
    if not column_count:
        raise InputError(t"{Parameter(name)} has no columns")
    return table


def convert_table(data: object, name: str, *, copy: bool = False) -> pd.DataFrame:
    """Return `data` as a DataFrame, which may share its memory unless `copy` is set.

    A vector is one column.
    """
    if isinstance(data, pd.DataFrame):
        return data.copy() if copy else data
    if isinstance(data, np.ndarray) and data.dtype.kind in "biuf" and data.ndim in (1, 2):
        return pd.DataFrame(data.copy() if copy else data, copy=False)
    if isinstance(data, IntData):
        raise InputTypeError(
            t"{Parameter(name)} contains intervals, but plain values are required here. Pass its "
            t".centers, or pass intervals as the data of outliers_ranking"
        )
    if is_dask_collection(data):
        raise InputTypeError(
            t"{Parameter(name)} is a Dask collection. Compute it first, or pass a Dask DataFrame "
            t"as the data of outliers_ranking_by or rank_by_neighbors"
        )
    converted = to_pandas(data)
    try:
        return pd.DataFrame(converted, copy=copy)  # type: ignore[call-overload,no-any-return]
    except (TypeError, ValueError) as error:
        raise InputTypeError(
            t"{Parameter(name)} must be a DataFrame, a matrix or a vector; "
            t"got {type(data).__name__} ({error})"
        ) from None


def contains_numbers(column: pd.Series) -> bool:
    """Return whether `column` contains numbers or booleans, including Python and Arrow decimals."""
    if column.dtype.kind in "biuf":
        return True
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return pd.api.types.infer_dtype(column) in _NUMERIC_INFERRED_TYPES and (
        column.dtype == object or isinstance(column.dtype, pd.ArrowDtype)
    )


def contains_categories(column: pd.Series) -> bool:
    """Return whether `column` is categorical or contains text."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    return is_categorical or pd.api.types.infer_dtype(column) == "string"


def check_column_type(column: pd.Series) -> None:
    """Raise `InputTypeError` if no distance supports the type of `column`."""
    if contains_numbers(column) or contains_categories(column):
        return
    inferred_type = pd.api.types.infer_dtype(column)
    hint = "Convert it to numbers, text, categories or booleans, or exclude it"
    if inferred_type == "interval":
        hint = "Build interval data with int_data(table), and rank that"
    elif inferred_type.startswith(("date", "time", "period")):
        hint = "Convert it to numbers, such as days since the first value, or exclude it"
    raise InputTypeError(t"column {column.name!r} contains {inferred_type} values. {hint}")


def to_numeric_columns(table: pd.DataFrame, *, is_gower_available: bool = True) -> FloatArray:
    """Return a numeric table as a new p × n array, with NaN for missing values.

    `is_gower_available` says whether the error for categories may suggest Gower's distance.
    """
    # Reading the dtypes would take a fifth of a small ranking's time. A read-only result with
    # several columns is a view of one NumPy array, so it has the dtype of every column.
    if len(table) <= _MAX_SMALL_ROW_COUNT:
        values = table.to_numpy()
        if values.dtype == np.float64 and values.shape[1] > 1 and not values.flags.writeable:
            return np.array(values.T, order="C")
    dtypes = set(table.dtypes.tolist())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        columns = np.array(table.to_numpy(np.float64).T, order="C")
        if any(dtype.kind in "iu" for dtype in dtypes):
            for index, float_values in enumerate(columns):
                if (np.abs(float_values) >= _MAX_EXACT_INTEGER).any():
                    _check_exact_conversion(table.iloc[:, index], float_values)
        return columns
    non_numeric = [column for _, column in table.items() if not contains_numbers(column)]
    for column in non_numeric:
        check_column_type(column)
    if non_numeric:
        raise _build_non_numeric_error(non_numeric, is_gower_available)
    return np.array([to_float_column(column) for _, column in table.items()])


def to_float_column(column: pd.Series) -> FloatArray:
    """Return a column that `contains_numbers` as floats, with NaN for missing values."""
    # Arrow's cast from decimal to float is not correctly rounded, which would change ties.
    source = column.astype(object) if column.dtype.kind == "O" else column
    values = to_float_array(source, f"column {column.name!r}")
    _check_exact_conversion(source, values)
    return values


def _check_exact_conversion(column: pd.Series, values: FloatArray) -> None:
    """Raise `InputError` if `values` rounds away whole units of the numbers in `column`."""
    if column.dtype.kind in "bf":
        return
    is_large = np.isfinite(values) & (np.abs(values) >= _MAX_EXACT_INTEGER)
    for original, converted in zip(column[is_large].tolist(), values[is_large], strict=True):
        if int(original) != int(converted):
            raise InputError(
                t"column {column.name!r} contains {original}, which exceeds 2**53 and would be "
                t"rounded to {int(converted)}. Subtract an offset such as the column's minimum, "
                t"convert the column to float to accept the rounding, or exclude it"
            )


def _build_non_numeric_error(columns: list[pd.Series], is_gower_available: bool) -> InputTypeError:
    for column in columns:
        values = column.dropna().astype(object)
        is_number = pd.to_numeric(values, errors="coerce").notna()
        if not isinstance(column.dtype, pd.CategoricalDtype) and is_number.mean() > 0.5:
            # Gower's distance would treat each distinct number as a category.
            invalid = format_labels(values[~is_number].unique(), 3)
            return InputTypeError(
                t"column {column.name!r} contains numbers stored as text"
                t"{f', and also {invalid}' if invalid else ''}. Convert it with pd.to_numeric, "
                t"or exclude it"
            )
    gower = t"{Parameter('clus', 'gower', key='dist')}{InterfaceText(', or daisy', '')}"
    alternative = t", or compare categories with Gower's distance: {gower}"
    # Dask's metadata has no values to inspect, and Dask stores Python decimals as text.
    conversion = "" if len(columns[0]) else "Convert numbers stored as text with astype(float). "
    return InputTypeError(
        t"these columns are not numeric: {format_labels(column.name for column in columns)}. "
        t"{conversion}Exclude them{alternative if is_gower_available else ''}"
    )


def stack_tables(data: pd.DataFrame, test_data: pd.DataFrame | None) -> pd.DataFrame:
    """Append the rows of `test_data`, if any, to `data`, with the columns matched by name."""
    if test_data is None:
        return data
    if test_data.shape[1] == 1 < data.shape[1]:
        raise InputError(
            t"{Parameter('test_data')} has 1 column, but data has {data.shape[1]}. A vector is "
            t"one column: pass a single row as a table, such as x[[i]] or frame.iloc[[i]]"
        )
    order = get_label_indices(data.columns, test_data.columns, test_data.shape[1], "test_data")
    columns = [
        _stack_columns(data.iloc[:, index], test_data.iloc[:, test_index])
        for index, test_index in enumerate(order)
    ]
    table = pd.concat(columns, axis=1).set_axis(data.columns, axis=1)
    return table.set_axis(stack_labels(data.index, test_data.index))


def stack_variables(data: Any, test_data: Any, **interval_parts: str) -> pd.DataFrame:
    """Return `stack_tables` of two tables or two `IntData`.

    `interval_parts` maps each suffix of an interval's columns to its attribute of `IntData`.
    """

    def split_intervals(rows: Any) -> Any:
        if not isinstance(rows, IntData):
            return rows
        parts = interval_parts.items()
        return pd.concat([getattr(rows, x).add_suffix(f" {suffix}") for suffix, x in parts], axis=1)

    return stack_tables(split_intervals(data), split_intervals(test_data))


def stack_labels(first: pd.Index, second: pd.Index) -> pd.Index:
    """Concatenate two sets of row labels. Two default indexes give one default index."""
    if is_default_index(first) and is_default_index(second):
        return pd.RangeIndex(len(first) + len(second))
    return first.append(second)


def _stack_columns(column: pd.Series, test_column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        # pandas would convert different sets of categories to plain values, and lose the order.
        column = column.cat.add_categories(_find_new_categories(column, test_column))
        test_column = test_column.astype(object).astype(column.dtype)
    elif column.dtype != test_column.dtype:
        if isinstance(test_column.dtype, pd.CategoricalDtype):
            test_column = test_column.astype(object)
        _check_compatible_types(column, test_column, column.name)
        parts = [part for part in (column, test_column) if part.notna().any()]
        inferred_types = {pd.api.types.infer_dtype(part) for part in parts}
        is_numeric = all(map(contains_numbers, parts))
        # Booleans keep their type for Gower's distance, and integer keys their precision.
        if is_numeric and inferred_types not in ({"boolean"}, {"integer"}):
            floats = [to_float_column(part.astype(object)) for part in (column, test_column)]
            return pd.Series(np.concatenate(floats))
        column, test_column = column.astype(object), test_column.astype(object)
    return pd.concat([column, test_column], ignore_index=True)


def _find_new_categories(column: pd.Series, test_column: pd.Series) -> pd.Index:
    test_values = pd.Index(test_column.dropna().unique().tolist())
    _check_compatible_types(column.cat.categories.to_series(), test_values.to_series(), column.name)
    new_categories: pd.Index = test_values.difference(column.cat.categories, sort=False)
    if len(new_categories) and column.cat.ordered:
        raise InputError(
            t"{Parameter('test_data')} has {format_labels(new_categories)} in the ordered column "
            t"{column.name!r}, which is not among its categories in data. Use the same "
            t"categories in both tables"
        )
    return new_categories


def _check_compatible_types(column: pd.Series, test_column: pd.Series, name: Hashable) -> None:
    if not (column.notna().any() and test_column.notna().any()):
        return
    kinds = [(contains_numbers(part), contains_categories(part)) for part in (column, test_column)]
    if kinds[0] != kinds[1]:
        raise InputTypeError(
            t"column {name!r} has type {column.dtype} in data but {test_column.dtype} in "
            t"{Parameter('test_data')}. Convert one of them"
        )

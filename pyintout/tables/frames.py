"""The single entry point for in-memory tables of any library."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
lazy import narwhals as nw
lazy import pyarrow as pa
lazy from pyarrow.pandas_compat import get_logical_type

from pyintout._utils.optional_dependencies import is_dask_collection

_PASS_THROUGH_TYPES = (np.ndarray, np.generic, pd.Index, list, tuple, dict, str, int, float)


@dataclass(frozen=True)
class UnreadableValue:
    """A cell that a file does not define a value for. It is an error only if its column is used."""

    description: str
    hint: str

    def __repr__(self) -> str:
        return f"<{self.description}>"

    def __float__(self) -> NoReturn:
        raise TypeError(f"it has {self.description}; {self.hint}")


def to_pandas(data: object) -> object:
    """Convert a Polars or Arrow table or column to pandas; return any other value unchanged.

    Names, types and a pandas index stored in Arrow metadata are preserved. A lazy frame is
    collected, except for a Dask collection. Decimal columns become numbers, in pandas input too.

    Examples
    --------
    >>> import pyarrow as pa
    >>> to_pandas(pa.table({"x_min": [1.5], "x_max": [2.5]}))
       x_min  x_max
    0    1.5    2.5
    """
    if data is None or isinstance(data, _PASS_THROUGH_TYPES) or is_dask_collection(data):
        return data
    if isinstance(data, pd.DataFrame):
        return _convert_decimal_columns(data)
    if isinstance(data, pd.Series):
        return _convert_decimals(data)
    if isinstance(data, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        return convert_arrow_table(data if isinstance(data, pa.Table) else pa.table(data))
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return convert_arrow_table(pa.table({"": data})).iloc[:, 0].rename(None)
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.Series):
        column = _convert_narwhals_frame(wrapped.to_frame()).iloc[:, 0]
        return column.rename(wrapped.name or None)
    if isinstance(wrapped, nw.LazyFrame):
        wrapped = wrapped.collect()
    return _convert_narwhals_frame(wrapped) if isinstance(wrapped, nw.DataFrame) else data


def _convert_narwhals_frame(frame: nw.DataFrame[Any]) -> pd.DataFrame:
    objects = {}
    for name, dtype in frame.schema.items():
        # Arrow has no 128-bit integers, but its decimals hold 38 digits.
        if dtype in (nw.Int128, nw.UInt128):
            frame = frame.with_columns(frame[name].cast(nw.Decimal(38, 0)))
        # Arrow would receive the addresses of Python objects, so a placeholder takes their column.
        elif dtype == nw.Object:
            objects[name] = pd.Series(frame[name].to_list(), dtype=object).infer_objects()
            frame = frame.with_columns(frame[name].is_null())
    converted = convert_arrow_table(frame.to_arrow())
    for name, column in objects.items():
        converted[name] = _convert_decimals(column).array
    return converted


def convert_arrow_table(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas; integer and boolean columns with nulls get nullable dtypes."""
    nullable_dtypes = {
        pa.bool_(): pd.BooleanDtype(),
        **dict.fromkeys([pa.int8(), pa.int16(), pa.int32(), pa.int64()], pd.Int64Dtype()),
        **dict.fromkeys([pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()], pd.UInt64Dtype()),
    }
    for index, column in enumerate(table.columns):
        if (converted := _cast_column(column)) is not column:
            table = table.set_column(index, table.column_names[index], converted)
    frame: pd.DataFrame = remove_outdated_metadata(table).to_pandas(date_as_object=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        is_nullable = column.null_count and column.type in nullable_dtypes
        if is_nullable and frame.columns.is_unique and name in frame.columns:
            frame[name] = column.to_pandas(types_mapper=nullable_dtypes.get).array
    return frame


def remove_outdated_metadata(table: pa.Table) -> pa.Table:
    """Remove the pandas metadata that `table` contradicts; Arrow's operations do not update it."""
    if (metadata := table.schema.pandas_metadata) is None:
        return table
    types = {field.name: get_logical_type(field.type) for field in table.schema}
    for column in metadata["columns"]:
        if types.pop(column.get("field_name", column["name"]), None) != column["pandas_type"]:
            column.update(pandas_type="object", numpy_type="object", metadata=None)
    # The name of an added column need not have the type or the levels of the other names.
    if types:
        metadata["column_indexes"] = []
    metadata["index_columns"] = [
        index
        for index in metadata["index_columns"]
        if isinstance(index, str)
        or len(range(index["start"], index["stop"], index["step"])) == len(table)
    ]
    return table.replace_schema_metadata({"pandas": json.dumps(metadata)})


def _convert_decimal_columns(frame: pd.DataFrame) -> pd.DataFrame:
    converted = frame
    for index, dtype in enumerate(frame.dtypes.tolist()):
        if dtype.kind == "O" and not isinstance(dtype, pd.StringDtype | pd.CategoricalDtype):
            column = frame.iloc[:, index]
            if (numbers := _convert_decimals(column)) is not column:
                converted = converted.copy(deep=False)
                converted.isetitem(index, numbers.array)
    return converted


def _convert_decimals(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O" or pd.api.types.infer_dtype(column) != "decimal":
        return column
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column.astype("Float64").astype(np.float64)
    numbers = convert_arrow_table(pa.table({"": pa.array(column)})).iloc[:, 0]
    return pd.Series(numbers.array, column.index, name=column.name)


def _cast_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast decimals to numbers, and UUIDs and bytes to text, which is hexadecimal unless UTF-8."""
    if pa.types.is_decimal(column.type):
        return _cast_decimals(column)
    if column.type == pa.uuid():
        return pa.chunked_array([[x and str(x) for x in column.to_pylist()]], pa.large_string())
    if column.type == pa.time64("ns"):
        return column.cast(pa.time64("us"), safe=False)  # The resolution of datetime.time.
    value_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    binary_types = pa.binary(), pa.large_binary(), pa.binary_view()
    if value_type in binary_types or pa.types.is_fixed_size_binary(value_type):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.large_string())
        texts = [None if x is None else x.hex() for x in column.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())
    return column


def _cast_decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    # Decimals of scale 0 are often identifiers, which float64 would merge beyond 2**53.
    if column.type.scale == 0:
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    # Arrow's direct cast to float64 is not correctly rounded; its text parser is.
    return column.cast(pa.string()).cast(pa.float64())

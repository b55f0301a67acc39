"""R's vectors, matrices, data frames and time series as NumPy and pandas objects."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pyintout.io.r.times import TIME_CLASSES, convert_times, convert_xts_index
from pyintout.io.r.values import NULL, RValue

# The classes whose values a NumPy array cannot represent.
_PANDAS_CLASSES = frozenset({"factor", "POSIXct", "POSIXlt", "yearmon", "yearqtr"})
_SCALAR_TYPES: dict[str, type] = {"logical": bool, "integer": int, "double": float}


def convert_by_structure(value: RValue, convert: Callable[[RValue], Any] | None = None) -> Any:
    """Convert by structure alone; `convert` is applied to the elements of a list.

    A vector of one element becomes a scalar, and one with names a Series. A matrix with names
    becomes a DataFrame. A list with distinct names and an S4 object become a dict.
    """
    if value.kind in ("NULL", "code"):
        return None
    if _is_plain_scalar(value):
        return _SCALAR_TYPES.get(value.kind, str)(value.items[0])
    classes = value.classes
    if "data.frame" in classes:
        return convert_data_frame(value)
    if value.kind in ("list", "pairlist", "S4") and "POSIXlt" not in classes:
        convert, members = convert or convert_by_structure, value.members
        if value.kind == "S4" or ("" not in members and 0 < len(members) == len(value.items)):
            return {name: convert(member) for name, member in members.items()}
        return [convert(item) for item in value.items]
    elements, shape, axis_names = _convert_elements(value), get_shape(value), _get_axis_names(value)
    is_labeled = "zoo" in classes or any(names.kind != "NULL" for names in axis_names)
    if is_labeled and len(shape) == 1:
        return pd.Series(elements, get_row_labels(value))
    if is_labeled and len(shape) == 2:
        columns = convert_labels(axis_names[1], shape[1])
        return pd.DataFrame(_to_array(elements, shape), get_row_labels(value), columns)
    if shape == (1,):
        return pd.Series(elements).tolist()[0]
    is_pandas_type = not _PANDAS_CLASSES.isdisjoint(classes) or value.kind == "complex"
    return elements if is_pandas_type and len(shape) == 1 else _to_array(elements, shape)


def get_shape(value: RValue) -> tuple[int, ...]:
    """Return R's ``dim``, or the length."""
    if "POSIXlt" in value.classes:
        return (max(len(field.items) for field in value.items),)
    return tuple(map(int, value.attribute("dim").items)) or (len(value.items),)


def get_row_labels(value: RValue) -> pd.Index:
    """Return the labels of a vector, or of the rows of a matrix, data frame or time series."""
    classes = value.classes
    if "xts" in classes:
        return convert_xts_index(value)
    if "data.frame" not in classes:
        names = value.attribute("index") if "zoo" in classes else _get_axis_names(value)[0]
        return convert_labels(names, get_shape(value)[0])
    row_names = value.attribute("row.names")
    # R writes the row names 1…n as (NA, ±n).
    if row_names.kind == "integer" and np.isnan(row_names.items[:1]).any():
        index: pd.Index = pd.RangeIndex(int(abs(row_names.items[1])))
    else:
        index = convert_labels(row_names, len(row_names.items))
    # Selecting rows of an RSDA table does not update its concept.
    if len((concept := value.attribute("concept")).items) == len(index):
        concepts = convert_labels(concept, len(index))
        return index if isinstance(concepts, pd.RangeIndex) else concepts
    return index


def convert_labels(names: RValue, size: int) -> pd.Index:
    """Return R's names as an index; no names, or R's default 1, 2, 3, …, give a RangeIndex."""
    items = names.items
    if names.kind == "character":
        is_default = all(name == str(number) for number, name in enumerate(items, 1))
        return pd.RangeIndex(size) if is_default else pd.Index(items)
    if len(items) == 0:
        return pd.RangeIndex(size)
    if not names.classes and (np.isnan(items[0]) or np.array_equal(items, np.arange(1, size + 1))):
        return pd.RangeIndex(size)
    index: pd.Index = pd.Index(_convert_elements(names))
    return index


def convert_data_frame(value: RValue) -> pd.DataFrame:
    """Convert a data frame, a tibble or an RSDA table."""
    index, columns = get_row_labels(value), list(_iter_columns(value))
    frame = pd.DataFrame(dict(enumerate(cells for _, cells in columns)), pd.RangeIndex(len(index)))
    frame.index, frame.columns = index, pd.Index([name for name, _ in columns])
    return frame


def _is_plain_scalar(value: RValue) -> bool:
    if value.attributes or len(value.items) != 1:
        return False
    if value.kind == "character":
        return value.items[0] is not None
    return value.kind in _SCALAR_TYPES and value.items[0] == value.items[0]


def _get_axis_names(value: RValue) -> list[RValue]:
    if "POSIXlt" in value.classes:
        return [value.members["year"].attribute("names")]
    if dimnames := value.attribute("dimnames").items:
        return list(dimnames)
    dimension_count = len(get_shape(value))
    return [value.attribute("names")] if dimension_count == 1 else [NULL] * dimension_count


def _iter_columns(frame: RValue) -> Iterator[tuple[str, Any]]:
    """Yield each name and column; a nested matrix or data frame is flattened, as R prints it."""
    for name, column in zip(frame.names, frame.items, strict=True):
        if "data.frame" in column.classes:
            yield from ((f"{name}.{suffix}", cells) for suffix, cells in _iter_columns(column))
        elif column.kind == "list" and "POSIXlt" not in column.classes:
            yield name, pd.Series(list(map(convert_by_structure, column.items)), dtype=object)
        elif len(shape := get_shape(column)) == 2:
            row_count, column_count = shape
            suffixes = _get_axis_names(column)[1].items or range(1, column_count + 1)
            elements = _convert_elements(column)
            for number, suffix in enumerate(suffixes):
                cells = elements[number * row_count : (number + 1) * row_count]
                yield f"{name}.{suffix}" if column_count > 1 else name, cells
        elif column.kind == "complex":
            yield name, _convert_intervals(column.items)
        else:
            yield name, _convert_elements(column)


def _convert_elements(value: RValue) -> Any:
    items, classes = value.items, value.classes
    if value.kind == "character":
        return np.array(items, dtype=object)
    if value.kind == "complex":
        return _convert_intervals(items) if "symbolic_interval" in classes else items
    if "integer64" in classes:
        integers = items.view(np.int64)
        return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
    if "factor" in classes:
        # A level may itself be NA, which pandas does not allow.
        levels = pd.Index(value.attribute("levels").items)
        level_codes = np.append(-1, levels.dropna().get_indexer(levels))
        codes = level_codes[np.nan_to_num(items).astype(np.intp)]
        return pd.Categorical.from_codes(codes, levels.dropna(), "ordered" in classes)
    if not TIME_CLASSES.isdisjoint(classes):
        return convert_times(value)
    if value.kind == "double":
        return items
    if np.isnan(items).any():
        return pd.array(items, dtype="boolean" if value.kind == "logical" else "Int64")
    return items.astype(bool if value.kind == "logical" else np.int64)


def _to_array(elements: Any, shape: tuple[int, ...]) -> Any:
    is_nullable = isinstance(elements, pd.arrays.BooleanArray | pd.arrays.IntegerArray)
    flat = elements.to_numpy(np.float64, na_value=np.nan) if is_nullable else np.asarray(elements)
    return flat.reshape(shape, order="F")


def _convert_intervals(numbers: Any) -> Any:
    """Convert RSDA's representation, min + max·i."""
    is_missing = np.isnan(numbers)
    lower, upper = (np.where(is_missing, np.nan, part) for part in (numbers.real, numbers.imag))
    if (lower > upper).any():
        # pandas has no reversed interval. Given text, `int_data` names the cell in its error.
        cells = [f"[{a!r}, {b!r}]" for a, b in zip(lower.tolist(), upper.tolist(), strict=True)]
        return np.where(is_missing, np.array(None), np.array(cells, dtype=object))
    return pd.arrays.IntervalArray.from_arrays(lower, upper, closed="both")

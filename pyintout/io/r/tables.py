"""R's vectors, matrices, data frames and time series as NumPy and pandas objects."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from pyintout.io.r.times import TIME_CLASSES, convert_times, convert_xts_index
from pyintout.io.r.values import NULL, RValue
from pyintout.tables.frames import UnreadableValue

# The classes whose values a NumPy array cannot represent.
_PANDAS_CLASSES = frozenset({"factor", "POSIXct", "POSIXlt", "yearmon", "yearqtr"})
# The classes that are converted. As in R, a class that extends one of them is read like it.
_CONVERTED_CLASSES = TIME_CLASSES | {
    "factor",
    "integer64",
    "Period",
    "zoo",
    "dist",
    "dissimilarity",
}
# The classes whose stored numbers are their values, but which a subclass may give another meaning.
_PLAIN_CLASSES = frozenset({
    *("numeric", "double", "integer", "logical", "matrix", "array", "AsIs", "table", "xtabs"),
    *("ts", "mts", "units", "Duration", "Interval", "ITime"),
    *("labelled", "labelled_spss", "haven_labelled", "haven_labelled_spss"),
    *("vctrs_vctr", "pillar_vctr", "pillar_num", "formattable"),
})  # fmt: skip
# The seconds in each slot of lubridate's Period, whose year has 365.25 days.
_PERIOD_SECONDS = {"minute": 60, "hour": 3600, "day": 86400, "month": 2629800, "year": 31557600}
_SCALAR_TYPES: dict[str, type] = {"logical": bool, "integer": int, "double": float}


def convert_by_structure(value: RValue, convert: Callable[[RValue], Any] | None = None) -> Any:
    """Convert by structure alone; `convert` is applied to the elements of a list.

    A vector of one element becomes a scalar, and one with names a Series. A matrix with names
    becomes a DataFrame. A list with distinct names and an S4 object become a dict.
    """
    if value.kind in ("NULL", "code", "raw"):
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


def has_unknown_class(value: RValue) -> bool:
    """Return whether `value` stores numbers to which its class may give another meaning."""
    classes = value.classes
    return (
        value.kind in ("logical", "integer", "double", "raw")
        and not _PLAIN_CLASSES.issuperset(classes)
        and _CONVERTED_CLASSES.isdisjoint(classes)
    )


def mark_unknown_class(value: RValue, shape: tuple[int, ...] | None = None) -> Any:
    """Return an array of `UnreadableValue`, by default with the shape of `value`."""
    description = f"values of the unsupported R class '{[*value.classes, value.kind][0]}'"
    cell = UnreadableValue(description, "convert them in R, as with as.numeric()")
    return np.full(shape or get_shape(value), np.array(cell))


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
    index = get_row_labels(value)
    columns = list(_iter_columns(value, len(index)))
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


def _iter_columns(frame: RValue, row_count: int) -> Iterator[tuple[str, Any]]:
    """Yield each name and column; a nested matrix or data frame is flattened, as R prints it."""
    for name, column in zip(frame.names, frame.items, strict=True):
        if "data.frame" in column.classes:
            for inner_name, cells in _iter_columns(column, row_count):
                yield f"{name}.{inner_name}", cells
        elif not _is_readable_column(column, row_count):
            yield name, mark_unknown_class(column, (row_count,))
        elif column.kind == "list" and "POSIXlt" not in column.classes:
            yield name, pd.Series(list(map(convert_by_structure, column.items)), dtype=object)
        elif len(shape := get_shape(column)) == 2:
            column_count = shape[1]
            suffixes = _get_axis_names(column)[1].items or range(1, column_count + 1)
            elements = _convert_elements(column)
            for number, suffix in enumerate(suffixes):
                cells = elements[number * row_count : (number + 1) * row_count]
                yield f"{name}.{suffix}" if column_count > 1 else name, cells
        elif column.kind == "complex":
            yield name, _convert_intervals(column.items)
        else:
            yield name, _convert_elements(column)


def _is_readable_column(column: RValue, row_count: int) -> bool:
    if column.kind == "list" and column.classes and "POSIXlt" not in column.classes:
        # A record class, like POSIXlt, has one element per field instead of one per row.
        return "vctrs_rcrd" not in column.classes and len(column.items) == row_count
    return column.kind not in ("S4", "code") and not has_unknown_class(column)


def _mask_declared_missing(value: RValue) -> Any:
    """Return the elements, with NA for those that haven declares missing, as SPSS does."""
    markers, limits = (value.attribute(name).items for name in ("na_values", "na_range"))
    if value.kind == "character":
        return [
            None if x is None or x in markers or (limits and limits[0] <= x <= limits[1]) else x
            for x in value.items
        ]
    missing_mask = np.isin(value.items, markers)
    if len(limits):
        missing_mask |= (limits[0] <= value.items) & (value.items <= limits[1])
    return np.where(missing_mask, np.nan, value.items)


def _convert_elements(value: RValue) -> Any:
    items, classes = value.items, value.classes
    if "haven_labelled_spss" in classes or "labelled_spss" in classes:
        items = _mask_declared_missing(value)
    if value.kind == "character":
        return np.array(items, dtype=object)
    if "Period" in classes:
        return sum((value.attribute(x).items * size for x, size in _PERIOD_SECONDS.items()), items)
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

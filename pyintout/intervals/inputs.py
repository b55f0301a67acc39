"""Read and validate the labels and values from which interval data is built."""

import os

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, to_float_array
from pyintout._utils.labels import align_vector
from pyintout._utils.messages import format_labels, warn
from pyintout.exceptions import InputError, InputTypeError, InterfaceText, Message, Parameter
from pyintout.tables.cells import classify_column, parse_number_column
from pyintout.tables.frames import to_pandas
from pyintout.tables.row_labels import classify_identifier, find_label_column

# Squares, and sums of very many squares, must not overflow.
MAX_ABSOLUTE_VALUE = 1e140
_MAX_LISTED_VARIABLES = 3
_MISSING_HINT = InterfaceText("pass allow_missing=True", "fill or remove these rows")


def read_points(table: object) -> tuple[FloatArray, pd.Index, pd.Index]:
    """Return the n × p values of the numeric columns, the row labels and the variable names."""
    frame = to_frame(table, "table", allow_vector=True)
    indices: list[int] = []
    identifier_indices: list[int] = []
    for index, (name, column) in enumerate(frame.items()):
        column_type = classify_column(column)
        if column_type == "interval":
            raise InputError(f"column {name!r} contains intervals: read the table with int_data")
        if column_type == "number":
            is_identifier = isinstance(name, str) and classify_identifier(column) == "certain"
            (identifier_indices if is_identifier else indices).append(index)
    if not indices:
        raise InputError(f"table has no numeric column; it has {format_labels(frame.columns)}")
    label_index, labels = find_label_column(frame, indices)
    if ignored_indices := [index for index in identifier_indices if index != label_index]:
        warn(
            f"column {format_labels(frame.columns[ignored_indices])} is an identifier and is "
            "ignored; rename it if it is a variable"
        )
    values = np.column_stack([parse_number_column(frame.iloc[:, index]) for index in indices])
    return values, labels, frame.columns[indices]


def to_frame(table: object, name: str, *, allow_vector: bool = False) -> pd.DataFrame:
    """Return the argument `name`, a table of any library or an array of numbers, as a DataFrame."""
    table = to_pandas(table)
    if isinstance(table, pd.DataFrame | pd.Series | dict):
        return pd.DataFrame(table)
    if isinstance(table, str | os.PathLike):
        raise InputTypeError(
            t"{Parameter(name)} must be a table, not a path; read {table!r} first, as with "
            t"read_intervals"
        )
    values = to_float_array(table, name)
    if values.ndim != 2 and not (allow_vector and values.ndim == 1):
        raise InputError(
            t"{Parameter(name)} must be a table of rows and columns; got shape {values.shape}"
        )
    return pd.DataFrame(values, copy=False)


def check_labels(shape: tuple[int, ...], index: pd.Index, columns: pd.Index) -> None:
    """Raise InputError unless `shape` is non-empty and has one unique label per row and column."""
    if 0 in shape:
        raise InputError(f"interval data needs at least one row and one variable; got {shape}")
    for labels, size, description in (
        (index, shape[0], "row label"),
        (columns, shape[1], "variable name"),
    ):
        if len(labels) != size:
            raise InputError(f"got {len(labels)} {description}s where {size} are needed")
        if not labels.is_unique:
            duplicates = format_labels(labels[labels.duplicated()].unique())
            raise InputError(f"each {description} must be unique; repeated: {duplicates}")


def check_finite(
    values: FloatArray,
    description: str,
    index: pd.Index,
    columns: pd.Index,
    *,
    allow_missing: bool = False,
    missing_hint: Message = "",
) -> None:
    """Raise InputError if a value is infinite, too large to square, or NaN where not allowed."""
    if -MAX_ABSOLUTE_VALUE <= values.min() <= values.max() <= MAX_ABSOLUTE_VALUE:
        return
    problem = f"{'infinite' if allow_missing else 'missing or infinite'} {description}"
    check_cells(np.isinf(values), problem, index, columns)
    if not allow_missing:
        check_cells(np.isnan(values), problem, index, columns, missing_hint)
    problem = f"{description} beyond ±{MAX_ABSOLUTE_VALUE:g}"
    check_cells(np.abs(values) > MAX_ABSOLUTE_VALUE, problem, index, columns, "rescale it")


def check_cells(
    invalid_mask: BoolArray,
    problem: Message,
    index: pd.Index,
    columns: pd.Index,
    hint: Message = "",
) -> None:
    """Raise InputError that names the cells of `invalid_mask`, if it has any."""
    if not invalid_mask.any():
        return
    variables = np.flatnonzero(invalid_mask.any(axis=0))
    locations = [
        f"{format_labels([columns[j]])} at row {format_labels(index[invalid_mask[:, j]])}"
        for j in variables[:_MAX_LISTED_VARIABLES]
    ]
    if len(variables) > _MAX_LISTED_VARIABLES:
        locations.append(f"and in {len(variables) - _MAX_LISTED_VARIABLES} more variables")
    suffix = t". To continue, {hint}" if hint else ""
    raise InputError(t"{problem} in {'; '.join(locations)}{suffix}")


def validate_value_pair(
    first: FloatArray,
    second: FloatArray,
    description: str,
    index: pd.Index,
    columns: pd.Index,
    allow_missing: bool,
) -> tuple[FloatArray, FloatArray]:
    """Return validated copies of two n × p arrays, each NaN where either is."""
    first, second = (np.array(values, np.float64, order="C") for values in (first, second))
    for values in (first, second):
        check_labels(values.shape, index, columns)
        check_finite(
            values,
            description,
            index,
            columns,
            allow_missing=allow_missing,
            missing_hint=t"{_MISSING_HINT}",
        )
    if allow_missing:
        missing_mask = np.isnan(first) | np.isnan(second)
        first[missing_mask] = second[missing_mask] = np.nan
    return first, second


def validate_record_counts(nb_micro_units: ArrayLike | None, index: pd.Index) -> IndexArray | None:
    """Return one non-negative integer per row, or None if `nb_micro_units` is None or empty."""
    if nb_micro_units is None or np.size(nb_micro_units) == 0:
        return None
    counts = align_vector(nb_micro_units, index, "nb_micro_units")
    if (counts < 0).any() or (counts % 1).any():
        raise InputError("nb_micro_units must contain only non-negative integers")
    return counts.astype(np.intp)

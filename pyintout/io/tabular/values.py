"""Parse the cells of the variables: the decimal separator, units and missing values."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import format_labels
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError, Parameter
from pyintout.tables.cells import (
    BOOLEAN_TEXT,
    MISSING_TEXT,
    DecimalSeparator,
    describe_cell,
    describe_unit,
    infer_decimal_separator,
    parse_number,
    parse_quantity_column,
    split_interval_column,
    to_text,
)
from pyintout.tables.column_names import pair_columns
from pyintout.tables.row_labels import normalize_categories
from pyintout.tables.schema import Schema, Variable

# In `na_values`, this states that numbers such as -999 are data unless they are listed too.
_NO_PLACEHOLDERS = "none"
_NINES = [float("9" * count + tail) for count in range(2, 10) for tail in ("", ".9", ".99", ".999")]
_INTEGER_LIMITS = [-(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1]
# The fill values of CMIP, netCDF and GDAL, as text and as float32.
_FILL_VALUES = [y for x in (1e20, 9.96921e36, -3.4028235e38) for y in (x, float(np.float32(x)))]
_PLACEHOLDERS = frozenset(
    [*_NINES, *(-x for x in _NINES), -8888, -7777, -999.25, *_INTEGER_LIMITS, *_FILL_VALUES]
)
_MIN_THREADED_ROW_COUNT = 100_000
_MAX_EXACT_INTEGER = 2**53


def parse_variables(cells: pd.DataFrame, schema: Schema) -> tuple[list[list[Any]], Schema]:
    """Return each variable's arrays, and `schema` with the decimal separator and the units.

    An interval variable has two arrays, and any other has one.
    """
    na_values = schema.options.na_values
    columns = [_get_columns(cells, variable) for variable in schema.variables]
    numeric_columns = [
        column
        for variable, variable_columns in zip(schema.variables, columns, strict=True)
        for column in variable_columns
        if variable.role not in ("text", "boolean")
    ]
    hint = t"pass {Parameter('decimal', '.')} or {Parameter('decimal', ',')}"
    decimal = schema.decimal or infer_decimal_separator(numeric_columns, hint, schema.delimiter)
    results = map_in_threads(
        lambda task: _parse_variable(*task, decimal or ".", na_values),
        list(zip(schema.variables, columns, strict=True)),
        None if len(cells) >= _MIN_THREADED_ROW_COUNT else 1,
    )
    arrays, variables = map(list, zip(*results, strict=True))
    if _NO_PLACEHOLDERS not in na_values and schema.kind != "distances":
        _check_placeholders(arrays, variables, na_values)
    return arrays, replace(schema, variables=tuple(variables), decimal=decimal)


def add_header_unit(variable: Variable, units: Mapping[str, str]) -> Variable:
    """Return `variable` with its unit from a row of units, which `units` has by column name."""
    texts = [units.get(name, "") for name in variable.columns]
    # Cells such as "lower" and "upper" describe the bounds, and are not units.
    is_pair = len(set(texts)) > 1 and pair_columns(texts)
    return replace(variable, header_unit="" if is_pair else _get_common_unit(variable, texts))


def check_units(actual: Variable, expected: Variable) -> None:
    """Raise `InputError` if a variable's unit differs from its unit in the first file."""
    actual_unit = actual.unit or actual.header_unit
    expected_unit = expected.unit or expected.header_unit
    # A row of units may be omitted, but a unit in the cells may not.
    is_comparable = actual.unit or expected.unit or (actual_unit and expected_unit)
    if is_comparable and actual_unit != expected_unit:
        raise InputError(
            f"'{actual.name}' has {describe_unit(actual_unit)}, but has "
            f"{describe_unit(expected_unit)} in the first file; write both files in one unit"
        )


def mask_missing_text(cells: pd.DataFrame, na_values: Sequence[str]) -> pd.DataFrame:
    """Return `cells` with the text cells that equal one of `na_values` set to missing."""
    cells = cells.copy(deep=False)
    for name, column in cells.items() if na_values else []:
        if column.dtype.kind == "O":
            cells[name] = column.mask(to_text(column).isin(na_values))
    return cells


def _get_columns(cells: pd.DataFrame, variable: Variable) -> Sequence[pd.Series]:
    columns = [cells[name] for name in variable.columns]
    return split_interval_column(columns[0]) if variable.role == "cells" else columns


def _parse_variable(
    variable: Variable,
    columns: Sequence[pd.Series],
    decimal: DecimalSeparator,
    na_values: Sequence[str],
) -> tuple[list[Any], Variable]:
    if variable.role in ("text", "boolean"):
        return [_parse_categories(columns[0], variable.role == "boolean")], variable
    parsed = [_parse_numbers(column, decimal, na_values) for column in columns]
    unit = _get_common_unit(variable, (unit for _, unit in parsed))
    return [values for values, _ in parsed], replace(variable, unit=unit)


def _get_common_unit(variable: Variable, column_units: Iterable[str]) -> str:
    units = list(dict.fromkeys(filter(None, column_units)))
    if len(units) > 1:
        raise InputError(
            f"'{variable.columns[0]}' is in '{units[0]}' and '{variable.columns[-1]}' in "
            f"'{units[1]}'; write both bounds of an interval in one unit"
        )
    return "".join(units)


def _parse_numbers(
    column: pd.Series, decimal: DecimalSeparator, na_values: Sequence[str]
) -> tuple[FloatArray, str]:
    hint = t"; if it marks a missing value, add it to {Parameter('na_values')}"
    values, unit = parse_quantity_column(column, decimal, hint)
    if na_values:
        # The command line splits -999,9 into the markers -999 and 9.
        for text in map(",".join, pairwise(na_values)) if decimal == "," else []:
            if (values == parse_number(text, ",")).any():
                raise InputError(
                    t"{text} in {Parameter('na_values')} may be two markers or one number in "
                    t"column '{column.name}'; write the number as {text.replace(',', '.')}, or "
                    t"reverse the two markers"
                )
        parsed = (parse_number(text, ".") for text in na_values)
        values = np.where(np.isin(values, [x for x in parsed if x is not None]), np.nan, values)
    if (is_large := np.abs(values) >= _MAX_EXACT_INTEGER).any():
        integers = to_text(column[is_large])
        is_integer = integers.str.fullmatch(r"-?[0-9]+").to_numpy()
        if integers[is_integer].nunique() > len(np.unique(values[is_large][is_integer])):
            raise InputError(
                f"{describe_cell(integers, 0)} is beyond 2**53, where different integers become "
                "equal floats; subtract an offset from the column"
            )
    return values, unit


def _parse_categories(column: pd.Series, is_boolean: bool) -> Any:
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    text = to_text(column)
    if not is_boolean:
        return normalize_categories(text.mask(text.isin(["", "NA"]))).array
    values = text.str.lower().map(BOOLEAN_TEXT).astype("boolean")
    if (is_invalid := values.isna() & ~text.isin(MISSING_TEXT)).any():
        raise InputError(f"{describe_cell(column, int(is_invalid.argmax()))} is not true or false")
    return values.array


def _check_placeholders(
    arrays: list[list[Any]], variables: list[Variable], na_values: Sequence[str]
) -> None:
    """Raise `InputError` if a value such as -999 repeats, far outside the rest of its column."""
    counts: Counter[float] = Counter()
    names: dict[float, str] = {}
    for variable, variable_arrays in zip(variables, arrays, strict=True):
        for values in variable_arrays if variable.role not in ("text", "boolean") else []:
            if _PLACEHOLDERS.isdisjoint([np.fmin.reduce(values), np.fmax.reduce(values)]):
                continue
            is_suspect = np.isin(values, list(_PLACEHOLDERS))
            others = values[~is_suspect & ~np.isnan(values)]
            for value, count in Counter(values[is_suspect].tolist()).items():
                if (others / value < 0.5).all() and (len(others) or value < 0):
                    # 99 is common as data, so it must repeat within one column.
                    counts[value] += count if count > 1 or not 0 < value < 999 else 0
                    names.setdefault(value, variable.name)
    if repeated := [value for value, count in counts.items() if count > 1]:
        texts = [str(value).removesuffix(".0") for value in repeated]
        raise InputError(
            t"{', '.join(texts)} occurs repeatedly, far outside the other values of "
            t"{format_labels(dict.fromkeys(names[value] for value in repeated))}. If it marks "
            t"missing values, pass {Parameter('na_values', [*na_values, *texts])}; if it is data, "
            t"pass {Parameter('na_values', [*na_values, _NO_PLACEHOLDERS])}"
        )

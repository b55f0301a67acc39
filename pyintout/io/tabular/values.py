"""Parse the cells in use: the decimal separator, units, missing values and derived columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import format_count, format_labels, warn
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError, Parameter
from pyintout.io.tabular.cleaning import check_end_rows, remove_non_data_rows
from pyintout.io.tabular.columns import check_readable_cells, find_column, rename_columns
from pyintout.io.tabular.header import RawTable
from pyintout.tables.cells import (
    BOOLEAN_TEXT,
    MISSING_TEXT,
    DecimalSeparator,
    describe_cell,
    describe_unit,
    infer_decimal_separator,
    is_numeric_text,
    parse_number,
    parse_quantity_column,
    split_interval_column,
    to_text,
)
from pyintout.tables.column_names import pair_columns
from pyintout.tables.formulas import Formula
from pyintout.tables.row_labels import normalize_categories
from pyintout.tables.schema import ReadOptions, Schema, Variable

# In `na_values`, this states that numbers such as -999 are data unless they are listed too.
_NO_MARKERS = "none"
_NINES = [float("9" * count + tail) for count in range(2, 10) for tail in ("", ".9", ".99", ".999")]
_INTEGER_LIMITS = [-(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1]
# The fill values of CMIP, netCDF and GDAL, as text and as float32.
_FILL_VALUES = [y for x in (1e20, 9.96921e36, -3.4028235e38) for y in (x, float(np.float32(x)))]
_CONVENTIONAL_MARKERS = frozenset(
    [*_NINES, *(-x for x in _NINES), -8888, -7777, -999.25, *_INTEGER_LIMITS, *_FILL_VALUES]
)
_MIN_DISTINCT_COUNT = 10
_MIN_THREADED_ROW_COUNT = 100_000
_MAX_EXACT_INTEGER = 2**53


class ValueParser:
    """Parses the data rows of one file, all with one decimal separator.

    `reference` is the schema of the first file, if this is a second one. `cells` has the data rows
    with the derived columns, and a stored index that is among `requested_names`.
    """

    def __init__(
        self,
        table: RawTable,
        options: ReadOptions,
        reference: Schema | None,
        requested_names: Sequence[str],
    ) -> None:
        cells, self.footer = remove_non_data_rows(table, options.skip_footer)
        if reference:
            reference.check_layout(table.delimiter, self.footer)
        self.cells = rename_columns(cells, [*options.id, *requested_names])
        self.decimal = options.decimal or (reference.decimal if reference else None)
        self.operands: dict[str, Variable] = {}
        self._options = options
        self._reference = reference
        self._delimiter = table.delimiter
        self._derived_names: set[str] = set()
        # The file's own numbers that were parsed, by column name and side.
        self._numbers: dict[tuple[str, int], FloatArray] = {}
        header = table.header
        self._header_units = dict(zip(header.names, header.units, strict=False)) if header else {}
        for formula in options.formulas:
            self._add_derived_column(formula)

    def find_columns(self, names: Iterable[str]) -> list[str]:
        """Return the file's spelling of `names`."""
        return [find_column(name, self.cells.columns) for name in names]

    def parse_variables(
        self, cells: pd.DataFrame, variables: Sequence[Variable], expected: Sequence[Variable] = ()
    ) -> tuple[list[list[Any]], tuple[Variable, ...]]:
        """Return each variable's arrays, two for an interval, and the variables with their units.

        A unit must equal that of the `expected` variable of the same name.
        """
        check_readable_cells(cells[[name for variable in variables for name in variable.columns]])
        tasks = [(variable, _get_columns(cells, variable)) for variable in variables]
        numeric_columns = [x for variable, columns in tasks if variable.is_numeric for x in columns]
        hint = t"pass {Parameter('decimal', '.')} or {Parameter('decimal', ',')}"
        self.decimal = self.decimal or infer_decimal_separator(
            numeric_columns, hint, self._delimiter
        )
        job_count = None if len(cells) >= _MIN_THREADED_ROW_COUNT else 1
        results = map_in_threads(lambda task: self._parse_variable(*task), tasks, job_count)
        expected_by_name = {variable.name: variable for variable in expected}
        for arrays, variable in results:
            if variable.name in expected_by_name and not pd.isna(arrays[0]).all():
                _check_units(variable, expected_by_name[variable.name])
            for side, values in enumerate(arrays if variable.is_numeric else []):
                name = variable.columns[-side]
                if name not in self._derived_names:
                    self._numbers[name, side] = values
        return [arrays for arrays, _ in results], tuple(variable for _, variable in results)

    def check_numbers(self, keys: pd.DataFrame) -> None:
        """Raise `InputError` if the parsed numbers have an undeclared marker or a summary row."""
        if _NO_MARKERS not in self._options.na_values:
            self._check_markers(keys)
        if self._options.skip_footer != 0:
            check_end_rows(self._numbers.values(), len(self.footer))

    def _add_derived_column(self, formula: Formula) -> None:
        if formula.name in self.cells.columns:
            raise InputError(
                t"{Parameter('derive')} defines '{formula.name}', which is already a column; "
                t"choose another name"
            )
        names = self.find_columns(formula.operands)
        arrays, operands = self.parse_variables(
            mask_missing_text(self.cells[list(dict.fromkeys(names))], self._options.na_values),
            [Variable(x, "number", (y,)) for x, y in zip(formula.operands, names, strict=True)],
            self._reference.operands if self._reference else (),
        )
        self.operands |= {operand.name: operand for operand in operands}
        columns = {x.name: values for x, (values,) in zip(operands, arrays, strict=True)}
        self.cells[formula.name] = values = formula.evaluate(columns)
        self._derived_names.add(formula.name)
        is_undefined = np.isnan(values) & ~np.isnan(list(columns.values())).any(axis=0)
        if undefined_count := int(is_undefined.sum()):
            warn(
                f"'{formula.name}' is missing in {format_count(undefined_count, 'row')}, "
                "where its formula divides by zero, takes the log of a value <= 0 or overflows"
            )

    def _check_markers(self, keys: pd.DataFrame) -> None:
        """Raise `InputError` if one value repeats far outside the rest of its column."""
        na_values = self._options.na_values
        counts: Counter[float] = Counter()
        names: dict[float, str] = {}
        for (name, _), values in self._numbers.items():
            markers = _count_conventional_markers(values)
            # In a second file, any other extreme value is what the comparison is meant to flag.
            markers |= {} if self._reference else _count_isolated_extremes(values, keys)
            counts.update(markers)
            names = dict.fromkeys(markers, name) | names
        if repeated := [value for value, count in counts.items() if count > 1]:
            texts = [str(value).removesuffix(".0") for value in repeated]
            raise InputError(
                t"{', '.join(texts)} occurs repeatedly, far outside the other values of "
                t"{format_labels(dict.fromkeys(names[value] for value in repeated))}. If it marks "
                t"missing values, pass {Parameter('na_values', [*na_values, *texts])}; if it is "
                t"data, pass {Parameter('na_values', [*na_values, _NO_MARKERS])}"
            )

    def _parse_variable(
        self, variable: Variable, columns: Sequence[pd.Series]
    ) -> tuple[list[Any], Variable]:
        if not variable.is_numeric:
            return [_parse_categories(columns[0], variable.role == "boolean")], variable
        parsed = [
            (column.to_numpy(), "")
            if column.name in self._derived_names
            else _parse_numbers(column, self.decimal or ".", self._options.na_values)
            for column in columns
        ]
        header_units = [self._header_units.get(name, "") for name in variable.columns]
        # Cells such as "lower" and "upper" describe the bounds, and are not units.
        is_pair = len(set(header_units)) > 1 and pair_columns(header_units)
        return [values for values, _ in parsed], replace(
            variable,
            unit=_get_common_unit(variable, (unit for _, unit in parsed)),
            header_unit="" if is_pair else _get_common_unit(variable, header_units),
        )


def mask_missing_text(cells: pd.DataFrame, na_values: Sequence[str]) -> pd.DataFrame:
    """Return `cells` with the text cells that equal one of `na_values` set to missing."""
    cells = cells.copy(deep=False)
    for name, column in cells.items() if na_values else []:
        if column.dtype.kind == "O":
            # A symbol may have status letters, as in Eurostat's ": c".
            text = to_text(column)
            symbols = text.str.replace(r"^([:.?*-]+) @?[A-Za-z]{1,3}$", r"\1", regex=True)
            cells[name] = column.mask(text.isin(na_values) | symbols.isin(na_values))
    return cells


def _check_units(actual: Variable, expected: Variable) -> None:
    actual_unit = actual.unit or actual.header_unit
    expected_unit = expected.unit or expected.header_unit
    # A row of units may be omitted, but a unit in the cells may not.
    is_comparable = actual.unit or expected.unit or (actual_unit and expected_unit)
    if is_comparable and actual_unit != expected_unit:
        raise InputError(
            f"'{actual.name}' has {describe_unit(actual_unit)}, but has "
            f"{describe_unit(expected_unit)} in the first file; write both files in one unit"
        )


def _get_columns(cells: pd.DataFrame, variable: Variable) -> Sequence[pd.Series]:
    columns = [cells[name] for name in variable.columns]
    return split_interval_column(columns[0]) if variable.role == "cells" else columns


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
    if isinstance(last_cell := column.iloc[-1], str) and not is_numeric_text(last_cell.strip()):
        hint += t"; if it is below the table, pass {Parameter('skip_footer')}"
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


def _count_conventional_markers(values: FloatArray) -> dict[float, int]:
    """Count the values such as -999 that are at least twice as far out as all others."""
    if _CONVENTIONAL_MARKERS.isdisjoint([np.fmin.reduce(values), np.fmax.reduce(values)]):
        return {}
    is_suspect = np.isin(values, list(_CONVENTIONAL_MARKERS))
    others = values[~is_suspect & ~np.isnan(values)]
    return {
        value: count
        for value, count in Counter(values[is_suspect].tolist()).items()
        if (others / value < 0.5).all() and (len(others) or value < 0)
        # 99 is common as data, so it must repeat within one column.
        if count > 1 or not 0 < value < 999
    }


def _count_isolated_extremes(values: FloatArray, keys: pd.DataFrame) -> dict[float, int]:
    """Count the minimum or maximum if it is frequent, and far from the continuous other values.

    A few equal extreme values are left to be reported as outliers, and a value that fills most of
    its group is that group's level, such as a fixed price.
    """
    counts = {}
    for value in (float(np.fmin.reduce(values)), float(np.fmax.reduce(values))):
        is_value = values == value
        count = int(is_value.sum())
        # A computed value, such as the logarithm of 0 + 0.1, has many decimals.
        if count < 3 or value == 0 or not np.isfinite(value) or value != round(value, 2):
            continue
        others = values[~is_value & np.isfinite(values)]
        if len(others) < _MIN_DISTINCT_COUNT:
            continue
        distances = np.abs(others - value)
        is_only_negative = value < 0 <= others.min()
        # The gap exceeds the others' range; for the only negative value, their nearer half.
        extent = np.median(distances) if is_only_negative else distances.max()
        if extent >= 2 * distances.min():
            continue
        level_counts = np.unique_counts(others).counts
        if len(level_counts) < _MIN_DISTINCT_COUNT or 2 * level_counts.max() > len(others):
            continue
        groups = [column.array for _, column in keys.items()] or np.zeros(len(values))
        fractions = pd.Series(is_value).groupby(groups, dropna=False).transform("mean")
        if is_only_negative or (fractions[is_value] < 0.5).sum() >= max(5, len(values) / 50):
            counts[value] = count
    return counts

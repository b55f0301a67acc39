"""Decide which columns of a file are variables, row labels, keys and kept columns."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import format_labels, warn
from pyintout.exceptions import InputError, InterfaceText, Parameter
from pyintout.intervals import layouts
from pyintout.tables.cells import (
    LINE_INDEX_NAME,
    MISSING_TEXT,
    ColumnType,
    DecimalSeparator,
    classify_column,
    is_mostly_numeric,
    parse_number_column,
    parse_quantity_column,
    sample_cells,
    to_text,
)
from pyintout.tables.column_names import ColumnPair
from pyintout.tables.frames import UnreadableValue
from pyintout.tables.row_labels import (
    classify_identifier,
    find_label_column,
    format_time_zone,
    normalize_categories,
    parse_labels,
    parse_time_zone,
    parse_timestamps,
    parse_utc_offsets,
)
from pyintout.tables.schema import DataKind, Key, ReadOptions, RequestedKind, Schema, Variable

# A full date, and a time without a UTC offset, which `parse_timestamps` would discard.
_DATE_TEXT = re.compile(r"(?:\d{4}[-/.]\d+[-/.]\d+|\d+[-/. ]\w+[-/. ]\d{4})(?:[ T][\d:.]+)?")
_OTHER_TABLES_HINT = InterfaceText(
    "for ordinary numbers use IntData.from_points, and for raw records micro2int_data",
    "with explain, use --points for ordinary numbers, and --by to aggregate raw records",
)


def infer_variables(
    cells: pd.DataFrame, kind: RequestedKind, options: ReadOptions
) -> tuple[DataKind, list[Variable]]:
    """Return the kind of data and its variables; `cells` has no key or `id` column."""
    types = {str(name): classify_column(column) for name, column in cells.items()}
    if kind == "distances":
        names = [name for name in types if name and types[name] in ("number", "empty")]
        # One column more than rows means that the first has numeric labels.
        names = names[1:] if len(names) == len(cells) + 1 else names
        if not names:
            raise InputError("it has no column of distances")
        return kind, [Variable(name, "number", (name,)) for name in names]
    allows_intervals = kind in ("intervals", "table", "auto")
    if allows_intervals and options.seq:
        return "intervals", _pair_by_order(cells, types, options)
    if options.columns:
        cells = cells[_resolve_columns(cells, types, options, allows_intervals)]
        types = {name: types[name] for name in cells.columns}
    if allows_intervals or (kind == "records" and not options.columns):
        pairs = layouts.find_named_pairs(cells, list(types.values()), options.decimal)
        variables = [_create_variable(pair, cells.columns) for pair in pairs]
        paired_names = {name for variable in variables for name in variable.columns}
        other_names = [name for name in types if name not in paired_names]
        if kind == "intervals" or (kind == "table" and pairs):
            _check_intervals(cells.columns, list(types.values()), pairs, options)
            return "intervals", variables
        if pairs and kind == "records":
            raise InputError(
                t"it already has intervals ({format_labels(x.name for x in variables)}), but "
                t"{Parameter('by')} aggregates raw records; omit it or, to aggregate the bounds as "
                t"variables of their own, name them in {Parameter('columns')}"
            )
        if pairs and not (options.columns and other_names):
            _check_no_plain_numbers(cells[other_names], types, variables)
            return "intervals", variables
    kind = "numbers" if kind == "table" else kind
    if kind in ("auto", "mixed") and not (options.columns or options.id):
        # Text is a variable here, except for the column that labels the rows.
        numeric_indices = {j for j, name in enumerate(types) if types[name] != "text"}
        if (label_index := find_label_column(cells, numeric_indices)[0]) is not None:
            del types[cells.columns[label_index]]
    names = list(types) if options.columns else _select_plain_columns(cells, types, kind)
    return "numbers" if kind == "auto" else kind, _assign_roles(names, types, kind)


def match_variables(cells: pd.DataFrame, reference: Schema) -> list[Variable]:
    """Find the first file's variables: by their columns, or else by their names."""
    try:
        return [
            replace(x, columns=tuple(find_column(name, cells.columns) for name in x.columns))
            for x in reference.variables
        ]
    except InputError:
        if reference.kind == "intervals":
            names = tuple(variable.name for variable in reference.variables)
            with suppress(InputError):
                _, variables = infer_variables(cells, "intervals", ReadOptions(columns=names))
                return [replace(x, name=name) for x, name in zip(variables, names, strict=True)]
        raise


def list_typed_variables(cells: pd.DataFrame) -> list[Variable]:
    """Return a variable for each column of booleans, or of numbers that are not identifiers."""
    types = {str(name): classify_column(column) for name, column in cells.items()}
    names = [
        name
        for name in types
        if types[name] in ("boolean", "empty")
        or (types[name] == "number" and classify_identifier(cells[name]) != "certain")
    ]
    return _assign_roles(names, types, "numbers")


def find_column(name: str, names: Iterable[str]) -> str:
    """Return the element of `names` that equals `name`, ignoring case if that is unambiguous."""
    names = list(names)
    matches = [name] if name in names else [x for x in names if x.casefold() == name.casefold()]
    if len(matches) != 1:
        raise InputError(f"there is no column '{name}' among {format_labels(names, 20)}")
    return matches[0]


def _create_variable(pair: ColumnPair, names: pd.Index) -> Variable:
    columns = tuple(dict.fromkeys([names[pair.first], names[pair.second]]))
    return Variable("–".join(columns) if pair.name is None else str(pair.name), pair.kind, columns)


def _resolve_columns(
    cells: pd.DataFrame, types: dict[str, ColumnType], options: ReadOptions, allow_variables: bool
) -> list[str]:
    """Return the columns that `options.columns` names, directly or by their variable."""
    choices: dict[str, tuple[str, ...]] = {name: (name,) for name in types}
    # Selecting columns is the remedy for names that can be paired in several ways.
    with suppress(InputError):
        for pair in (
            layouts.find_named_pairs(cells, list(types.values())) if allow_variables else []
        ):
            variable = _create_variable(pair, cells.columns)
            # Beside x_min and x_max, the name x selects the column x if there is one.
            if variable.name not in types or set(variable.columns).isdisjoint(options.columns):
                choices[variable.name] = variable.columns
    groups = (choices[find_column(name, choices)] for name in options.columns)
    return list(dict.fromkeys(name for group in groups for name in group))


def _pair_by_order(
    cells: pd.DataFrame, types: dict[str, ColumnType], options: ReadOptions
) -> list[Variable]:
    selected_names = [find_column(name, types) for name in options.columns]
    names = pd.Index(selected_names or _select_plain_columns(cells, types, "records"))
    pairs = layouts.find_positional_pairs(names, list(range(len(names))), options.seq)  # type: ignore[arg-type]
    return [_create_variable(pair, names) for pair in pairs]


def _check_intervals(
    names: pd.Index, types: list[ColumnType], pairs: list[ColumnPair], options: ReadOptions
) -> None:
    selection = Parameter("columns", [str(pair.name) for pair in pairs])
    layouts.check_unpaired_columns(names, types, pairs, t"pass {selection}")
    unused_names = names.delete(list(layouts.get_column_indices(pairs)))
    if not pairs or (options.columns and len(unused_names)):
        raise InputError(
            t"found no intervals in {format_labels(unused_names, 8)}. Name each pair of columns as "
            t"in x_min and x_max, or pass their order as {Parameter('seq')}; {_OTHER_TABLES_HINT}"
        )


def _check_no_plain_numbers(
    cells: pd.DataFrame, types: dict[str, ColumnType], variables: Sequence[Variable]
) -> None:
    names = [
        x
        for x in cells.columns
        if types[x] == "number" and classify_identifier(cells[x]) != "certain"
    ]
    if names:
        bounds = [name for x in variables if x.role != "cells" for name in x.columns]
        raise InputError(
            t"it has both intervals and plain numbers ({format_labels(names)}). For the intervals, "
            t"pass {Parameter('columns', [x.name for x in variables])}; for plain numbers, "
            t"{Parameter('columns', [*bounds, *names])}"
        )


def _select_plain_columns(
    cells: pd.DataFrame, types: dict[str, ColumnType], kind: str
) -> list[str]:
    """Return the columns to use by default; raise for one that may be an identifier."""
    excluded_types = {"empty"} | {"records": {"text", "boolean"}, "numbers": {"text"}}.get(
        kind, set()
    )
    names = [name for name in types if types[name] not in excluded_types]
    certainties = {name: classify_identifier(cells[name]) for name in names}
    names = [name for name in names if certainties[name] != "certain"]
    numeric_names = [name for name in names if types[name] == "number"]
    for name in numeric_names if len(numeric_names) > 1 else []:
        if certainties[name] or _is_row_counter(cells[name], name == cells.columns[0]):
            raise InputError(
                t"column '{name}' may identify the rows or be a measurement. To use it, pass "
                t"{Parameter('columns', numeric_names)}; otherwise omit it there, or pass "
                t"{Parameter('id', name)}"
            )
    if not names:
        raise InputError(t"it has no column of measurements; name some in {Parameter('columns')}")
    return names


def _is_row_counter(column: pd.Series, is_first: bool) -> bool:
    """Return whether the column has consecutive integers, or is first and has increasing ones."""
    if len(column) < 5:
        return False
    values: FloatArray
    try:
        for part in (column[:5], column):
            values = parse_number_column(part)
            if not np.isfinite(values).all() or (values != np.floor(values)).any():
                return False
    except InputError:
        return False
    is_consecutive = np.ptp(values) == len(values) - 1 and pd.Index(values).is_unique
    return bool(is_consecutive or (is_first and (np.diff(values) > 0).all()))


def _assign_roles(
    names: Collection[str], types: dict[str, ColumnType], kind: str
) -> list[Variable]:
    numeric_names = [name for name in names if types[name] in ("number", "boolean")]
    selection = Parameter("columns", numeric_names) if numeric_names else Parameter("columns")
    for name in names:
        if types[name] in ("nested", "interval"):
            content = "intervals" if types[name] == "interval" else "lists or records"
            raise InputError(
                t"column '{name}' contains {content} instead of plain values; pass {selection}"
            )
    text_names = [name for name in names if types[name] == "text"]
    if kind == "auto" and text_names:
        gower = Parameter("clus", "gower", key="dist")
        hint = t", or omit it with {selection}" if numeric_names else t""
        raise InputError(
            t"found text, not numbers, in {format_labels(text_names)}. "
            t"Compare it too with {gower}{hint}"
        )
    roles: dict[ColumnType, Literal["boolean", "text"]] = {"boolean": "boolean"}
    roles |= {"text": "text"} if kind == "mixed" else {}
    return [Variable(name, roles.get(types[name], "number"), (name,)) for name in names]


def rename_columns(cells: pd.DataFrame, requested_names: Sequence[str]) -> pd.DataFrame:
    """Give each column a unique text name, and drop those with neither a name nor values.

    A stored index becomes a column if it is requested by name or has several levels.
    """
    is_requested = str(cells.index.name).casefold() in map(str.casefold, requested_names)
    is_stored = cells.index.name != LINE_INDEX_NAME and cells.index.name not in cells.columns
    if cells.index.nlevels > 1 or (is_requested and is_stored):
        cells = cells.reset_index(allow_duplicates=True)
    names = {}
    for index, label in enumerate(cells.columns):
        name = " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        if name:
            names[index] = name
        elif classify_column(column := cells.iloc[:, index]) != "empty":
            # An empty first name is kept, since it marks the row names.
            is_label = not is_mostly_numeric(column) or classify_identifier(column)
            is_row_names = not names and is_label and column.is_unique
            names[index] = "" if is_row_names else f"column {index + 1}"
    new_names = pd.Index(list(names.values()))
    if not new_names.is_unique:
        repeated = format_labels(new_names[new_names.duplicated()].unique())
        raise InputError(f"more than one column is named {repeated}; give each a unique name")
    return cells.iloc[:, list(names)].set_axis(new_names, axis=1)


def check_readable_cells(cells: pd.DataFrame) -> None:
    """Raise `InputError` if a cell has no defined value, as an uncalculated formula has not."""
    for name, column in cells.loc[:, cells.dtypes == "object"].items():
        for cell in column.to_numpy():
            if isinstance(cell, UnreadableValue):
                raise InputError(
                    t"column '{name}' has {cell.description}; {cell.hint}, or select other columns "
                    t"with {Parameter('columns')}"
                )


def select_labels(
    cells: pd.DataFrame, id_names: list[str], used_names: set[str], reference: Schema | None
) -> tuple[list[str], pd.Index]:
    """Return the names of the label columns, and the row labels."""
    if len(id_names) == 1:
        return id_names, pd.Index(parse_labels(cells[id_names[0]])[0])
    if id_names:
        parts = (to_text(cells[name]) for name in id_names)
        joined = reduce(lambda left, right: left + "_" + right, parts)
        return id_names, pd.Index(joined, name="_".join(id_names))
    names = cells.columns.tolist()
    if reference and set(reference.label_columns) & set(names):
        used_names = used_names | set(names).difference(reference.label_columns)
    used_indices = {index for index, name in enumerate(names) if name in used_names}
    index, labels = find_label_column(cells, used_indices)
    return [] if index is None else [names[index]], labels


def parse_keys(
    cells: pd.DataFrame, time_key: str | None, time_zone: str | None, reference: Schema | None
) -> tuple[pd.DataFrame, tuple[Key, ...]]:
    """Parse the key columns, with the types that they have in `reference`."""
    reference_keys = {key.column.casefold(): key for key in reference.keys} if reference else {}
    columns, keys = {}, []
    for name in cells.columns:
        expected = reference_keys.get(name.casefold())
        if time_key is not None and name.casefold() == time_key.casefold():
            columns[name], key = _parse_time_key(cells[name], time_zone, expected)
            keys.append(key)
        else:
            labels, label_type = parse_labels(
                cells[name], expected.label_type if expected else None
            )
            columns[name] = normalize_categories(labels)
            keys.append(Key(name, label_type, padded_width=_measure_padding(labels, expected)))
    frame = pd.DataFrame({name: column.array for name, column in columns.items()}, cells.index)
    return frame, tuple(keys)


def _parse_time_key(
    column: pd.Series, time_zone: str | None, expected: Key | None
) -> tuple[pd.Series, Key]:
    """Return timestamps in `time_zone`, or else in the zone in which the first file was cut."""
    times, date_format = parse_timestamps(column, expected.date_format if expected else None)
    if expected and expected.time_zone and time_zone not in (None, expected.time_zone):
        raise InputError(
            t"the first file's periods are cut in {expected.time_zone}; "
            t"omit {Parameter('time_zone')}"
        )
    time_zone = time_zone or (expected.time_zone if expected else None)
    try:
        zone = parse_time_zone(time_zone) if time_zone else None
    except ValueError, OSError, KeyError:
        raise InputError(
            t"{Parameter('time_zone')} must be a name such as Europe/Berlin, or an offset such as "
            t"+01:00; got {time_zone!r}"
        ) from None
    if own_zone := getattr(times.dt, "tz", None):
        wall_times = times.dt.tz_localize(None)
        offsets = (wall_times - times.dt.tz_convert(None)).dt.total_seconds() / 60
        times = times.dt.tz_convert(zone) if zone else times
        time_zone = time_zone or format_time_zone(own_zone)
    else:
        offsets = parse_utc_offsets(column[: 0 if column.dtype.kind == "M" else None])
        if zone and offsets.notna().any():
            instants = (times - pd.to_timedelta(offsets, "min")).dt.tz_localize("UTC")
            times = instants.dt.tz_convert(zone).dt.tz_localize(None).fillna(times)
    utc_offsets = tuple(sorted(map(int, offsets.dropna().unique())))
    if not zone and expected and expected.utc_offsets:
        _check_utc_offsets(utc_offsets, expected.utc_offsets, column.name)
    time_zone = time_zone or ("UTC" if utc_offsets == (0,) else None)
    return times, Key(str(column.name), "date", date_format, 0, time_zone, utc_offsets)


def _check_utc_offsets(actual: tuple[int, ...], expected: tuple[int, ...], name: object) -> None:
    """Raise `InputError` for other offsets, or warn if daylight saving time may explain them."""
    hint = t"name the first file's zone, as in {Parameter('time_zone', 'Europe/Berlin')}"
    is_utc = actual == (0,) and 0 not in expected
    if is_utc or any(min(abs(x - y) for y in expected) > 60 for x in actual):
        raise InputError(
            t"the timestamps in column '{name}' have other UTC offsets than the first file's, so "
            t"their periods would start at other times; {hint}"
        )
    if not set(actual) <= set(expected):
        warn(
            t"the timestamps in column '{name}' have a UTC offset that the first file does not, "
            t"and are cut as written; unless that is daylight saving time, {hint}"
        )


def _measure_padding(keys: pd.Series, expected: Key | None) -> int:
    """Return the `padded_width` of `keys`; warn if their leading zeros contradict `expected`."""
    if keys.dtype.kind != "O":
        return 0
    texts = to_text(keys.drop_duplicates())
    numbers = texts[texts.str.fullmatch("[0-9]+")]
    changed = padded = numbers[numbers.str.match("0.")]
    if not expected or expected.label_type != "integer":
        changed = numbers[numbers.str.len() < (expected.padded_width if expected else 0)]
    if len(changed):
        warn(
            f"the keys {format_labels(changed)} in column '{keys.name}' differ from the first "
            "file's in their leading zeros, so they are other groups; save both with the zeros"
        )
    return min(map(len, numbers)) if len(padded) else 0


def convert_column(column: pd.Series, values: Any) -> Any:
    """Return the parsed `values`, as integers if the cells are; if None, the cells as labels."""
    if isinstance(values, np.ndarray):
        is_integer = (values == np.floor(values)).all()
        integers, label_type = parse_labels(column) if is_integer else (column, None)
        return integers.array if label_type == "integer" else values
    if values is not None:
        return values
    if classify_column(column) == "nested" or not pd.api.types.is_string_dtype(column.dtype):
        return column.array
    sample = sample_cells(column)
    if sample and all(text.removeprefix("-")[:1].isdigit() for text in sample):
        # NA is a missing date or integer, but among text it may be a name.
        labels, label_type = parse_labels(column.mask(to_text(column).isin(MISSING_TEXT)))
        if label_type != "text":
            return labels.array
        with suppress(InputError):
            if all(map(_DATE_TEXT.fullmatch, sample)):
                return parse_timestamps(column, None)[0].array
    return parse_labels(column, "text")[0].array


def parse_kept_column(column: pd.Series, decimal: DecimalSeparator | None) -> Any:
    """Return a column to copy to the output: as numbers if no digit or unit is lost."""
    labels, label_type = parse_labels(column)
    if label_type == "text" and is_mostly_numeric(column) and not classify_identifier(column):
        with suppress(InputError):
            values, unit = parse_quantity_column(column, "," if decimal == "," else None)
            return labels.array if unit else values
    return labels.array

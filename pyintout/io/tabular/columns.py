"""The columns of a file that are not variables: names, row labels, keys and kept columns."""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import pandas as pd

from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError
from pyintout.io.tabular.workbooks import UNCALCULATED_FORMULA
from pyintout.tables.cell_syntax import DecimalSeparator
from pyintout.tables.cells import (
    LINE_INDEX_NAME,
    classify_column,
    is_mostly_numeric,
    parse_quantity_column,
    to_text,
)
from pyintout.tables.row_labels import (
    classify_identifier,
    find_label_column,
    normalize_categories,
    parse_labels,
    parse_timestamps,
)
from pyintout.tables.schema import Key, Schema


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


def check_formulas(cells: pd.DataFrame) -> None:
    """Raise `InputError` if a workbook's cell has a formula but no value."""
    for name, column in cells.loc[:, cells.dtypes == "object"].items():
        if cells.index.name == LINE_INDEX_NAME and any(x is UNCALCULATED_FORMULA for x in column):
            raise InputError(
                f"the formulas in column '{name}' have no stored value; open the workbook in a "
                "spreadsheet program and save it"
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
    cells: pd.DataFrame, time_key: str | None, reference: Schema | None
) -> tuple[pd.DataFrame, tuple[Key, ...]]:
    """Parse the key columns, with the types that they have in `reference`."""
    reference_keys = {key.column.casefold(): key for key in reference.keys} if reference else {}
    columns, keys = {}, []
    for name in cells.columns:
        expected = reference_keys.get(name.casefold())
        if time_key is not None and name.casefold() == time_key.casefold():
            date_format = expected.date_format if expected else None
            columns[name], date_format = parse_timestamps(cells[name], date_format)
            keys.append(Key(name, "date", date_format))
        else:
            labels, label_type = parse_labels(
                cells[name], expected.label_type if expected else None
            )
            columns[name] = normalize_categories(labels)
            keys.append(Key(name, label_type))
    frame = pd.DataFrame({name: column.array for name, column in columns.items()}, cells.index)
    return frame, tuple(keys)


def parse_kept_column(column: pd.Series, decimal: DecimalSeparator | None) -> Any:
    """Return a column to copy to the output: as numbers if no digit or unit is lost."""
    labels, label_type = parse_labels(column)
    if label_type == "text" and is_mostly_numeric(column) and not classify_identifier(column):
        with suppress(InputError):
            values, unit = parse_quantity_column(column, "," if decimal == "," else None)
            return labels.array if unit else values
    return labels.array

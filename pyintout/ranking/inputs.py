"""Select the columns to rank on and the columns to keep."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from pyintout._utils.labels import is_default_index
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.intervals.container import IntData
from pyintout.ranking.tables import contains_categories, contains_numbers
from pyintout.tables.keys import (
    build_ambiguous_kept_error,
    select_kept_columns,
    validate_column_names,
)

type ColumnNames = Hashable | Sequence[Hashable]


class Selection(NamedTuple):
    """The variables of `data` and `test_data`, and the kept columns of the ranked rows."""

    data: Any  # A DataFrame, an `IntData` or a `Dist`.
    test_data: Any
    kept: pd.DataFrame | None


def convert_inputs(
    data: object, test_data: object, convert: Callable[[object, str], pd.DataFrame]
) -> tuple[Any, Any]:
    """Return two `IntData`, or two tables by `convert`. `test_data` may be None."""
    if isinstance(data, IntData):
        if not isinstance(test_data, IntData | None):
            raise InputTypeError(
                t"data contains intervals, so {Parameter('test_data')} must be an IntData too; "
                t"build it with int_data"
            )
        if test_data is not None and not len(test_data):
            raise InputError(t"{Parameter('test_data')} has no rows")
        return data, test_data
    table = convert(data, "data")
    if test_data is None:
        return table, None
    test_table = convert(test_data, "test_data")
    # Unlabeled test columns take the names of those of `data`, by position.
    is_unlabeled = is_default_index(test_table.columns) and test_table.shape[1] == table.shape[1]
    if is_unlabeled and not test_table.columns.isin(table.columns).all():
        test_table = test_table.set_axis(table.columns, axis=1)
    return table, test_table


def get_plain_columns(data: pd.DataFrame | IntData) -> pd.DataFrame:
    """Return the columns that can be keys or be kept. An `IntData` has only its index."""
    return pd.DataFrame(index=data.index) if isinstance(data, IntData) else data


def select_columns(
    data: Any,
    test_data: Any,
    columns: ColumnNames | None,
    keep_columns: object,
    dist: str | None,
    key_names: Sequence[Hashable] = (),
) -> Selection:
    """Apply `columns` and `keep_columns` to the result of `convert_inputs`.

    The default variables exclude `key_names`, and kept columns that the distance `dist` cannot use.
    """
    ranked, ranked_name = (data, "data") if test_data is None else (test_data, "test_data")
    kept, kept_names = select_kept_columns(get_plain_columns(ranked), keep_columns, ranked_name)
    if columns is not None:
        names = validate_column_names(columns, data.columns, "columns")
        if test_data is not None:
            validate_column_names(names, test_data.columns, "columns", "test_data")
            test_data = test_data.loc[:, names]
    elif isinstance(data, IntData) or not (key_names or kept_names):
        return Selection(data, test_data, kept)
    else:
        names = list(dict.fromkeys(_get_default_variables(data, key_names, kept_names, dist)))
        if test_data is not None:
            excluded = [name for name in (*key_names, *kept_names) if name not in names]
            test_data = test_data.loc[:, ~test_data.columns.isin(excluded)]
    if not names:
        raise InputError(t"there is no column to rank on; name one in {Parameter('columns')}")
    return Selection(data.loc[:, names], test_data, kept)


def _get_default_variables(
    data: pd.DataFrame,
    key_names: Sequence[Hashable],
    kept_names: list[Hashable],
    dist: str | None,
) -> list[Hashable]:
    """Return the columns other than the keys and the kept columns that cannot be ranked on."""
    names = [name for name in data if name not in key_names and name not in kept_names]
    ambiguous_names = [
        name
        for name, column in data.items()
        if name in kept_names and name not in key_names and is_rankable_column(column, dist)
    ]
    if names and ambiguous_names:
        raise build_ambiguous_kept_error(names, ambiguous_names)
    return names or ambiguous_names


def is_rankable_column(column: pd.Series, dist: str | None) -> bool:
    """Return whether the distance named `dist` supports the type of `column`."""
    return contains_numbers(column) or (dist == "gower" and contains_categories(column))

"""Convert the arguments of a grouped ranking to coordinates and keys."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.container import IntData
from pyintout.ranking.config import RankingConfig
from pyintout.ranking.details import stack_variables
from pyintout.ranking.group_results import GroupedRows
from pyintout.ranking.inputs import (
    ColumnNames,
    Selection,
    build_interval_coordinates,
    label_test_columns,
    select_interval_columns,
    select_table_columns,
)
from pyintout.ranking.tables import convert_table, stack_tables
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.random import RRandom
from pyintout.tables.keys import split_keys


def prepare_table_groups(
    data: object,
    test_data: object,
    by: object,
    test_by: object,
    columns: ColumnNames | None,
    keep_columns: object,
    details: bool,
    config: RankingConfig,
) -> tuple[GroupedRows, Selection[Any]]:
    """Return the rows to cluster and the selected columns, for plain values."""
    table = convert_table(data, "data")
    keys, key_names = _extract_keys(data, table, by, ("data", "by"))
    test_table = None
    if test_data is not None:
        test_table = label_test_columns(table, convert_table(test_data, "test_data"))
        if test_by is None:
            test_by = _get_test_key_names(keys, key_names, test_table)
        test_keys, _ = _extract_keys(test_data, test_table, test_by, ("test_data", "test_by"))
        keys = _stack_keys(keys, test_keys)
    selection = select_table_columns(table, test_table, columns, keep_columns, config, key_names)
    values = ranked = selection.data
    if not values.shape[1]:
        raise InputError(t"{Parameter('data')} has no columns")
    if selection.test_data is not None:
        ranked = selection.test_data
        values = stack_tables(values, ranked)
    variables = stack_variables(values, None) if details else None
    return GroupedRows(config.encode_table(values), keys, ranked.index, variables), selection


def prepare_interval_groups(
    data: IntData,
    test_data: object,
    by: object,
    test_by: object,
    columns: ColumnNames | None,
    keep_columns: object,
    details: bool,
    config: RankingConfig,
    fit: ImcdFit | None,
    seed: int | RRandom,
) -> tuple[GroupedRows, Selection[Any]]:
    """Return the rows to cluster and the selected columns, for intervals."""
    selection = select_interval_columns(data, test_data, columns, keep_columns)
    data, test_data = selection.data, selection.test_data
    keys = _extract_interval_keys(data, by, ("data", "by"))
    is_complete = _find_complete_intervals(data)
    complete_data = data.iloc[is_complete]
    complete_test_data = None
    if test_data is not None:
        if test_by is None:
            raise _build_missing_test_by_error()
        keys = _stack_keys(
            keys, _extract_interval_keys(test_data, test_by, ("test_data", "test_by"))
        )
        is_test_complete = _find_complete_intervals(test_data)
        is_complete = np.concatenate([is_complete, is_test_complete])
        if is_test_complete.any():
            complete_test_data = test_data.iloc[is_test_complete]
    coordinates = build_interval_coordinates(complete_data, complete_test_data, config, fit, seed)
    # An incomplete row becomes a point without values, which is never clustered.
    points = np.full((len(coordinates.columns), len(is_complete)), np.nan)
    points[:, is_complete] = coordinates.columns
    rows = GroupedRows(
        coordinates._replace(columns=points),
        keys,
        (data if test_data is None else test_data).index,
        stack_variables(data, test_data) if details else None,
        "with a missing interval",
    )
    return rows, selection


def _extract_keys(
    source: object, table: pd.DataFrame, by: object, parameter_names: tuple[str, str]
) -> tuple[pd.DataFrame, list[Hashable]]:
    """Return the keys on the index of `table`, and the columns of `table` that are keys.

    `source` is the argument that `table` was converted from.
    """
    is_labeled = isinstance(source, pd.DataFrame | pd.Series)
    values, keys = split_keys(table, by, parameter_names, is_labeled=is_labeled)
    return keys, list(table.columns.difference(values.columns, sort=False))


def _extract_interval_keys(
    data: IntData, by: object, parameter_names: tuple[str, str]
) -> pd.DataFrame:
    return split_keys(pd.DataFrame(index=data.index), by, parameter_names)[1]


def _get_test_key_names(
    keys: pd.DataFrame, key_names: list[Hashable], test_table: pd.DataFrame
) -> list[Hashable]:
    if len(key_names) < keys.shape[1]:
        raise _build_missing_test_by_error()
    missing_names = [name for name in keys.columns if name not in test_table.columns]
    if missing_names:
        raise InputError(
            t"{Parameter('by')} has {format_labels(missing_names)}, but "
            t"{Parameter('test_data')} has {format_labels(test_table.columns, 10)}"
        )
    return list(keys.columns)


def _build_missing_test_by_error() -> InputError:
    return InputError(
        t"{Parameter('by')} gives labels instead of column names, so {Parameter('test_by')} must "
        t"give one label for each row of {Parameter('test_data')}"
    )


def _stack_keys(keys: pd.DataFrame, test_keys: pd.DataFrame) -> pd.DataFrame:
    """Append `test_keys`, matched by name if the names are the same and otherwise by position."""
    if test_keys.shape[1] != keys.shape[1]:
        raise InputError(
            t"{Parameter('by')} has {keys.shape[1]} keys, but {Parameter('test_by')} has "
            t"{test_keys.shape[1]}"
        )
    if keys.columns.is_unique and set(test_keys.columns) == set(keys.columns):
        test_keys = test_keys.iloc[:, test_keys.columns.get_indexer(keys.columns)]
    keys, test_keys = keys.copy(deep=False), test_keys.set_axis(keys.columns, axis=1)
    for index, (_, key) in enumerate(keys.items()):
        test_key = test_keys.iloc[:, index]
        if isinstance(key.dtype, pd.CategoricalDtype):
            # The order of categories does not affect grouping, so new keys are allowed.
            keys.isetitem(index, key.cat.as_unordered().array)
        elif key.dtype.kind in "iu" and _contains_new_text_keys(test_key):
            keys.isetitem(index, key.astype(str).array)
            test_keys.isetitem(index, test_key.astype(str).array)
    return stack_tables(keys, test_keys).set_axis(keys.index.append(test_keys.index))


def _contains_new_text_keys(key: pd.Series) -> bool:
    """Return whether `key` has text such as ``"A7"``, and otherwise only integers."""
    inferred_type = pd.api.types.infer_dtype(key)
    if inferred_type == "string":
        return bool(pd.to_numeric(key, errors="coerce").isna().all())
    return inferred_type == "mixed-integer"


def _find_complete_intervals(data: IntData) -> BoolArray:
    return np.asarray(~data.missing_mask.any(axis=1))

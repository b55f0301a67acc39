"""`explain_groups`: one fit per group, in memory or on Dask."""

from collections.abc import Hashable
from functools import partial
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy import dask.dataframe as dd

from pyintout._utils.groups import GroupKeys, to_record_frame
from pyintout._utils.messages import format_labels, warn
from pyintout._utils.optional_dependencies import is_dask_collection
from pyintout.exceptions import InputError, InputTypeError, Parameter, PyintoutWarning
from pyintout.intervals.construct import int_data
from pyintout.intervals.container import IntData, require_int_data
from pyintout.intervals.layouts import find_named_pairs
from pyintout.robust.random import RRandom, Seed
from pyintout.robust.thresholds import VerdictCutoff
from pyintout.shapley.group_fits import GroupFits
from pyintout.shapley.group_results import GroupedExplanation, get_key_output_names
from pyintout.shapley.group_summary import collect_warnings
from pyintout.shapley.group_verdicts import (
    Grouping,
    MatchedFits,
    fit_groups,
    judge_groups,
    match_fits,
    override_thresholds,
)
from pyintout.shapley.verdicts import RowVerdicts
from pyintout.tables.cells import classify_column
from pyintout.tables.frames import to_pandas
from pyintout.tables.keys import split_keys
lazy from pyintout._utils.partitions import transform_groups, validate_dask_keys


@overload
def explain_groups(
    data: dd.DataFrame,
    by: GroupKeys | None = None,
    *,
    fit: GroupFits | None = None,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
    points: bool = False,
) -> dd.DataFrame: ...
@overload
def explain_groups(
    data: IntData | pd.DataFrame | ArrayLike,
    by: GroupKeys | None = None,
    *,
    fit: GroupFits | None = None,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
    points: bool = False,
) -> GroupedExplanation: ...
def explain_groups(
    data: IntData | pd.DataFrame | ArrayLike | dd.DataFrame,
    by: GroupKeys | None = None,
    *,
    fit: GroupFits | None = None,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
    points: bool = False,
) -> GroupedExplanation | dd.DataFrame:
    """Run `explain` within each group of rows, such as each region or each product.

    A group that cannot be fitted never stops the others. Its rows are listed as not judged with
    the reason, as are rows with a missing key and rows of a group that `fit` does not have.

    Parameters
    ----------
    data : IntData, DataFrame or Dask DataFrame
        A table, from pandas, Polars, Arrow or Dask, has the key columns, and interval columns that
        `int_data` pairs by name. It may have missing values, and its index labels the rows.
    by : name, list of names, or one label per row
        Column names or index levels; Dask takes only column names. By default the key names of
        `fit`.
    fit : GroupFits, optional
        The ``fit`` of an earlier result, to judge rows without fitting again.
    cutoff, cutoff_lvl, seed
        As in `explain`. An integer seed applies to each group, so a group's result equals that of
        `explain` on its rows.
    points : bool, default False
        Read a table's numeric columns with `IntData.from_points` instead of as intervals.

    Returns
    -------
    GroupedExplanation
        With Dask input, its ``to_frame()`` as a lazy Dask DataFrame, which has the index and the
        partitions of `data`.

    Examples
    --------
    >>> import pandas as pd
    >>> prices = [5, 6, 4, 5, 6, 4, 5, 60, 58, 61, 60, 63, 59, 62]
    >>> sales = pd.DataFrame({"item": ["a"] * 8 + ["b"] * 6, "price": prices})
    >>> table = explain_groups(sales, "item", points=True).to_frame()
    >>> table.loc[table["is_outlier"], ["item", "top_variable"]]
      item top_variable
    7    a        price
    """
    if fit is not None and not isinstance(fit, GroupFits):
        raise InputTypeError(
            t"{Parameter('fit')} must be the fit of explain_groups, not {type(fit).__name__}; "
            t"apply a single fit with explain"
        )
    if by is None:
        if fit is None or None in fit.key_names:
            raise InputError(t"{Parameter('by')} is required, unless the fit has named keys")
        by = fit.key_names
    if fit is not None:
        fit = override_thresholds(fit, cutoff, cutoff_lvl)
    options: dict[str, Any] = {"fit": fit, "cutoff": cutoff, "cutoff_lvl": cutoff_lvl, "seed": seed}
    if is_dask_collection(data):
        if isinstance(seed, RRandom):
            raise InputTypeError(t"with a Dask DataFrame, {Parameter('seed')} must be an integer")
        return _plan_dask_explanation(data, by, points, options)
    if isinstance(data, IntData):
        intervals, keys = data, _get_int_data_keys(data, by)
        if points and not data.is_points:
            raise InputError(t"{Parameter('points')} does not apply to an IntData of intervals")
    else:
        table, keys = _split_table(data, by)
        intervals = _read_table(table, points, table.index)
    grouping, fit, matched, verdicts = _judge_rows(intervals, keys, intervals.index, **options)
    messages = collect_warnings(intervals, grouping, matched)
    for message in messages:
        warn(message)
    notes = tuple(str(PyintoutWarning(message)) for message in messages)
    keys = keys.set_axis(intervals.index)
    distance = pd.Series(verdicts.distances, intervals.index, name="distance")
    limits = verdicts.lower_limits, verdicts.upper_limits
    return GroupedExplanation(
        intervals, keys, fit, distance, notes, grouping, matched, verdicts, limits
    )


def _get_int_data_keys(data: IntData, by: GroupKeys) -> pd.DataFrame:
    return split_keys(pd.DataFrame(index=require_int_data(data, allow_missing=True).index), by)[1]


def _split_table(data: object, by: GroupKeys) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = to_record_frame(to_pandas(data), "data")
    if not table.index.is_unique:
        raise InputError("the index of data repeats labels: call reset_index() first")
    return split_keys(table, by, is_labeled=isinstance(data, pd.DataFrame | pd.Series))


def _read_table(table: pd.DataFrame, points: bool, index: pd.Index) -> IntData:
    """Read the variables of `table`, labeled by `index` and never by a text column."""
    column_types = [classify_column(column) for _, column in table.items()]
    # Pairing by position could read two ordinary variables as one interval.
    if not points and not find_named_pairs(table, column_types):
        raise InputError(
            t"data has no interval columns, such as x_min and x_max. For ordinary numbers pass "
            t"{Parameter('points', True)}; for other layouts, build an IntData with int_data"
        )
    read = IntData.from_points if points else int_data
    data = read(table.set_axis(index), allow_missing=True)
    return data.relabelled(index, data.columns)


def _judge_rows(
    data: IntData,
    keys: pd.DataFrame,
    labels: pd.Index,
    *,
    fit: GroupFits | None,
    cutoff: VerdictCutoff | None,
    cutoff_lvl: float | None,
    seed: Seed,
) -> tuple[Grouping, GroupFits, MatchedFits, RowVerdicts]:
    """Fit unless `fit` is given, and judge; `labels` identify the rows of a given fit."""
    grouping = Grouping.from_keys(keys)
    if fit is None:
        fit, labels = fit_groups(data, grouping, cutoff, cutoff_lvl, seed), data.index
    matched = match_fits(fit, grouping.groups, data.columns)
    verdicts = judge_groups(data, grouping, matched, fit.row_labels.get_indexer(labels))
    return grouping, fit, matched, verdicts


def _plan_dask_explanation(
    data: Any, by: GroupKeys, points: bool, options: dict[str, Any]
) -> dd.DataFrame:
    """Validate the arguments on Dask's placeholder rows, and return the lazy result."""
    key_names = validate_dask_keys(data, by)
    placeholder = data._meta_nonempty.reset_index(drop=True)
    intervals = _read_table(placeholder.drop(columns=key_names), points, placeholder.index)
    keys, index = placeholder[key_names], intervals.index
    *_, verdicts = _judge_rows(intervals, keys, index, **options)
    meta = verdicts.to_frame(index, intervals.columns).iloc[:0]
    output_names = get_key_output_names(key_names, meta.columns)
    return transform_groups(
        data,
        key_names,
        list(data.columns.drop(key_names)),
        partial(_explain_partition, key_names, intervals.columns, points, options),
        meta,
        keep_columns=dict(zip(key_names, output_names, strict=True)),
    )


def _explain_partition(
    key_names: list[Hashable],
    columns: pd.Index,
    points: bool,
    options: dict[str, Any],
    partition: pd.DataFrame,
) -> pd.DataFrame:
    if partition.empty:
        empty = RowVerdicts.create_unjudged(np.empty((0, len(columns))), "")
        return empty.to_frame(partition.index, columns)
    # The index may repeat across Dask's input partitions.
    index = partition.index if partition.index.is_unique else pd.RangeIndex(len(partition))
    data = _read_table(partition.drop(columns=key_names), points, index)
    if not data.columns.equals(columns):
        raise InputError(
            f"with a Dask DataFrame, the variables must have numeric dtypes; convert "
            f"{format_labels(data.columns.symmetric_difference(columns))}"
        )
    keys = partition[key_names]
    *_, verdicts = _judge_rows(data, keys, partition.index, **options)
    return verdicts.to_frame(partition.index, columns)

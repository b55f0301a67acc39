"""`explain_groups`: one fit per group, in memory or on Dask."""

from collections.abc import Hashable
from functools import partial
from typing import Any, overload

import numpy as np
import pandas as pd
lazy import dask.dataframe as dd

from pyintout._utils.arrays import IndexArray, to_float_array
from pyintout._utils.groups import GroupKeys, factorize_groups, normalize_group_labels
from pyintout._utils.messages import format_count, format_labels, warn
from pyintout._utils.optional_dependencies import is_dask_collection
from pyintout.exceptions import InputError, InputTypeError, Message, Parameter, PyintoutWarning
from pyintout.intervals.container import IntData
from pyintout.intervals.variables import ColumnNames, Table, Variables, read_variables
from pyintout.robust.detector import FitOptions, fit_table
from pyintout.robust.fit import ArrayFit, Observations
from pyintout.robust.random import RRandom, Seed
from pyintout.robust.rules import Verdicts, judge_rows, list_fit_problems
from pyintout.robust.thresholds import VerdictCutoff
from pyintout.shapley.group_fits import UNKNOWN_GROUP_REASON, GroupFits, describe_failure
from pyintout.shapley.group_results import GroupedExplanation, iter_group_rows
from pyintout.tables.keys import validate_column_names
from pyintout.tables.scales import (
    LogMode,
    LogScale,
    choose_group_log_modes,
    is_automatic,
    summarize_groups,
)
lazy from pyintout._utils.partitions import transform_groups, validate_dask_keys

_UNFITTED_PROBLEM = "no row is judged, because the group cannot be fitted (see not_judged_reason)"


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
    columns: ColumnNames | None = None,
    keep_columns: ColumnNames | pd.DataFrame | None = None,
    log_scale: LogScale = "auto",
) -> dd.DataFrame: ...
@overload
def explain_groups(
    data: Table,
    by: GroupKeys | None = None,
    *,
    fit: GroupFits | None = None,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
    points: bool = False,
    columns: ColumnNames | None = None,
    keep_columns: ColumnNames | pd.DataFrame | None = None,
    log_scale: LogScale = "auto",
) -> GroupedExplanation: ...
def explain_groups(
    data: "Table | dd.DataFrame",
    by: GroupKeys | None = None,
    *,
    fit: GroupFits | None = None,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
    points: bool = False,
    columns: ColumnNames | None = None,
    keep_columns: ColumnNames | pd.DataFrame | None = None,
    log_scale: LogScale = "auto",
) -> "GroupedExplanation | dd.DataFrame":
    """Run `explain` within each group of rows, such as each region or each product.

    A group that cannot be fitted never stops the others. Its rows are listed as not judged with
    the reason, as are rows with a missing key and rows of a group that `fit` does not have.

    Parameters
    ----------
    data : IntData, DataFrame or Dask DataFrame
        A table as in `explain`, with the key columns.
    by : name, list of names, or one label per row
        Column names or index levels; Dask takes only column names. By default the key names of
        `fit`.
    fit : GroupFits, optional
        The ``fit`` of an earlier result, to judge rows without fitting again.
    cutoff, cutoff_lvl, seed, points, columns, keep_columns
        As in `explain`. An integer seed applies to each group.
    log_scale : "auto", False, or names of variables
        As in `explain`. By default, a positive variable whose level and spread differ among the
        groups takes the plain logarithm in all of them; otherwise each group decides.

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
    >>> table = explain_groups(sales, "item").to_frame()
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
    options = FitOptions(cutoff=cutoff, cutoff_lvl=cutoff_lvl, seed=seed, log_scale=log_scale)
    if fit is not None:
        options.check_fit_given()
        fit = fit.with_cutoff(cutoff, cutoff_lvl)
    fit_columns = None if fit is None else fit.columns
    selection = {"points": points, "columns": columns, "fit_columns": fit_columns}
    if is_dask_collection(data):
        return _plan_dask_explanation(data, by, selection, keep_columns, fit, options)
    variables = read_variables(data, by, keep_columns=keep_columns, **selection)  # type: ignore[arg-type]
    result, messages = _explain_variables(variables, fit, options)
    for message in messages:
        warn(message)
    return result


def _explain_variables(
    variables: Variables,
    fit: GroupFits | None,
    options: FitOptions,
    log_modes: list[LogMode] | None = None,
) -> tuple[GroupedExplanation, list[Message]]:
    """Fit unless `fit` is given, and judge; return the result and its warnings."""
    data = variables.data
    codes, groups = factorize_groups(variables.keys, ("data", "by"))
    groups = normalize_group_labels(groups)
    if fit is None:
        log_modes = log_modes or options.validate(data).resolve_log_modes(data, codes)
        fit = fits = _fit_groups(data, codes, groups, options, log_modes)
    else:
        fits = fit.select_groups(groups, data.columns)

    distances, lower_limits, upper_limits = np.full((3, len(data)), np.nan)
    verdicts = Verdicts(distances, lower_limits, upper_limits, np.zeros(len(data), dtype=bool))
    problems: dict[str, tuple[Message, list[int]]] = {}
    for code, rows in iter_group_rows(codes):
        if array_fit := fits.array_fits[code]:
            centers = data.center_values[rows]
            part = judge_rows(array_fit, centers, data.range_values[rows])
            for target, values in zip(verdicts, part, strict=True):
                target[rows] = values
            group_problems = list_fit_problems(array_fit, centers, part)
        elif fits.reasons[code] == UNKNOWN_GROUP_REASON:
            group_problems = ["no row is judged, because the fit does not have the group"]
        else:
            group_problems = [_UNFITTED_PROBLEM]
        for problem in group_problems:
            problems.setdefault(str(PyintoutWarning(problem)), (problem, []))[1].append(code)

    messages: list[Message] = []
    row_counts = np.bincount(codes + 1, minlength=len(groups) + 1)
    if row_counts[0]:
        labels = format_labels(data.index[codes < 0])
        messages.append(t"rows with no value for {Parameter('by')} are not judged: {labels}")
    for problem, problem_codes in problems.values():
        size = format_count(int(row_counts[1:][problem_codes].sum()), "row")
        scope = f"{len(problem_codes):,} of {format_count(len(groups), 'group')} ({size})"
        messages.append(t"in {scope}, {problem}: {format_labels(groups[problem_codes])}")
    result = GroupedExplanation(
        data=data,
        keys=variables.keys,
        fit=fit,
        distance=pd.Series(verdicts.distances, data.index, name="distance"),
        in_fit=pd.Series(verdicts.in_fit, data.index, name="in_fit"),
        notes=tuple(str(PyintoutWarning(message)) for message in messages),
        kept_columns=variables.kept,
        unused_columns=variables.unused_columns,
        _limits=(verdicts.lower_limits, verdicts.upper_limits),
        _fits=fits,
        _codes=codes,
    )
    return result, messages


def _fit_groups(
    data: IntData,
    codes: IndexArray,
    groups: pd.Index,
    options: FitOptions,
    log_modes: list[LogMode],
) -> GroupFits:
    fits: list[ArrayFit | None] = [None] * len(groups)
    reasons, fitted_rows, columns = [""] * len(groups), [np.arange(0)], data.columns
    for code, rows in iter_group_rows(codes):
        group = Observations(
            data.center_values[rows], data.range_values[rows], data.latent, columns
        )
        try:
            fits[code], row_mask = fit_table(group, options, log_modes)
        except InputError as error:
            reasons[code] = describe_failure(error)
        else:
            fitted_rows.append(rows[row_mask])
    labels = data.index[np.concatenate(fitted_rows)]
    return GroupFits(groups, columns, data.latent, tuple(fits), tuple(reasons), labels)


def _plan_dask_explanation(
    data: Any,
    by: GroupKeys,
    selection: dict[str, Any],
    keep_columns: object,
    fit: GroupFits | None,
    options: FitOptions,
) -> dd.DataFrame:
    """Validate the arguments on Dask's placeholder rows, and return the lazy result."""
    if isinstance(options.seed, RRandom):
        raise InputTypeError(t"with a Dask DataFrame, {Parameter('seed')} must be an integer")
    key_names, kept_names = validate_dask_keys(data, by), []
    if keep_columns is not None:
        kept_names = validate_column_names(keep_columns, data.columns, "keep_columns")
    placeholder = data._meta_nonempty.reset_index(drop=True)
    variables = read_variables(placeholder, key_names, keep_columns=kept_names, **selection)
    table = _explain_variables(variables, fit, options)[0].to_frame().iloc[:0]
    context_names = list(dict.fromkeys([*key_names, *kept_names]))
    meta, names = table.iloc[:, len(context_names) :], variables.data.columns
    input_names = [x for x in data.columns if x not in (*key_names, *variables.unused_columns)]
    summary = None
    if fit is None and is_automatic(options.log_scale) and names.isin(input_names).all():
        # Whether a variable is multiplicative depends on the groups of all partitions.
        summarize = partial(_summarize_partition, key_names)
        shuffled = data[[*key_names, *names]].shuffle(key_names)
        summary = shuffled.map_partitions(summarize, meta=summarize(shuffled._meta))
        summary = summary.repartition(npartitions=1)
    selection = selection | {"fit_columns": names}
    return transform_groups(
        data,
        key_names,
        input_names,
        partial(_explain_partition, key_names, selection, fit, options, meta),
        meta,
        keep_columns=dict(zip(context_names, table.columns, strict=False)),
        shared=summary,
    )


def _summarize_partition(key_names: list[Hashable], partition: pd.DataFrame) -> pd.DataFrame:
    codes, _ = factorize_groups(partition[key_names], ("data", "by"))
    return summarize_groups(to_float_array(partition.drop(columns=key_names), "data"), codes)


def _explain_partition(
    key_names: list[Hashable],
    selection: dict[str, Any],
    fit: GroupFits | None,
    options: FitOptions,
    meta: pd.DataFrame,
    partition: pd.DataFrame,
    shared: pd.DataFrame | None = None,
) -> pd.DataFrame:
    if partition.empty:
        return meta
    log_modes = None if shared is None else choose_group_log_modes(shared)
    variables = read_variables(partition, key_names, **selection)
    result, _ = _explain_variables(variables, fit, options, log_modes)
    return result.to_frame().iloc[:, -meta.shape[1] :]

"""What every ranking within groups shares: its inputs, its result table, and its Dask graph."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy import dask.dataframe as dd

from pyintout._utils.arrays import BoolArray, IndexArray, validate_integer
from pyintout._utils.groups import factorize_groups
from pyintout._utils.messages import format_labels, warn
from pyintout._utils.optional_dependencies import is_dask_collection
from pyintout._utils.threads import count_usable_cores
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.intervals.container import IntData
from pyintout.ranking.distances import Dist
from pyintout.ranking.inputs import (
    ColumnNames,
    Selection,
    convert_inputs,
    get_plain_columns,
    select_columns,
)
from pyintout.ranking.tables import convert_table, stack_tables
from pyintout.tables.keys import (
    get_kept_output_names,
    prepend_kept_columns,
    split_keys,
    validate_column_names,
)
lazy from pyintout._utils.partitions import get_dask_meta, transform_groups, validate_dask_keys

# An alias is evaluated lazily, so inspecting a signature does not require Dask.
type DaskFrame = dd.DataFrame

MISSING_KEY_REASON = "with a missing key"


@dataclass(frozen=True)
class GroupedRows:
    """The rows of `data` followed by those of `test_data`, and the group of each."""

    selection: Selection
    key_names: list[Hashable]
    groups: IndexArray  # Indices into `group_labels`; -1 for a missing key.
    group_labels: pd.Index

    @property
    def has_test_data(self) -> bool:
        """Whether the rows of `data` are only the reference for the ranked rows."""
        return self.selection.test_data is not None

    @property
    def start(self) -> int:
        """The index of the first ranked row."""
        return len(self.selection.data) if self.has_test_data else 0

    def build_result(self, columns: Mapping[str, Any], options: dict[str, object]) -> pd.DataFrame:
        """Return the ranked rows' kept columns and `columns`, with `options` in ``attrs``."""
        data, test_data, kept = self.selection
        index = (data if test_data is None else test_data).index
        table = prepend_kept_columns(pd.DataFrame(columns, index, copy=False), kept)
        names = {
            "by": [str(name) for name in self.key_names if name is not None],
            "columns": [str(name) for name in data.columns],
        }
        table.attrs = {"options": options | names}
        return table

    def warn_about_unscored_rows(self, reason_indices: IndexArray, reasons: list[str]) -> None:
        """Count the ranked rows by reason, and name their groups. Index -1 is a scored row."""
        groups, descriptions = self.groups[self.start :], []
        for index in np.unique(reason_indices[reason_indices >= 0]):
            mask: BoolArray = reason_indices == index
            labels = self.group_labels[np.unique(groups[mask & (groups >= 0)])]
            detail = f" ({format_labels(labels, 3)})" if self.key_names and len(labels) else ""
            descriptions.append(f"{mask.sum():,} {reasons[index]}{detail}")
        if descriptions:
            warn(
                t"{np.count_nonzero(reason_indices >= 0):,} of {len(groups):,} rows have no score: "
                t"{'; '.join(descriptions)}"
            )


@dataclass(frozen=True, kw_only=True)
class GroupedInput:
    """The arguments that say which rows to rank, on which columns, and within which groups.

    `by` is None for one group. `dist` names the distance, which decides the usable column types.
    """

    data: Any
    by: object
    test_data: Any = None
    test_by: object = None
    columns: ColumnNames | None = None
    keep_columns: object = None
    dist: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.data, Dist):
            subject = "the neighbor distance" if self.by is None else Parameter("by")
            raise InputTypeError(t"{subject} does not apply to precomputed distances")
        if self.test_by is not None and (self.test_data is None or self.by is None):
            required = Parameter("test_data" if self.test_data is None else "by")
            raise InputError(t"{Parameter('test_by')} applies only with {required}")

    def load_rows(self) -> GroupedRows:
        """Convert in-memory arguments, select the columns, and number the groups."""
        data, test_data = convert_inputs(self.data, self.test_data, convert_table)
        keys, key_names = _extract_keys(self.data, data, self.by, ("data", "by"))
        selection = select_columns(
            data, test_data, self.columns, self.keep_columns, self.dist, key_names
        )
        if not selection.data.shape[1]:
            raise InputError(t"{Parameter('data')} has no columns")
        if self.by is None:
            row_count = len(data) + (0 if test_data is None else len(test_data))
            return GroupedRows(selection, [], np.zeros(row_count, np.intp), pd.RangeIndex(1))
        if test_data is not None:
            test_by = self.test_by
            if test_by is None:
                test_by = _get_test_key_names(keys, key_names, test_data)
            test_keys, _ = _extract_keys(
                self.test_data, test_data, test_by, ("test_data", "test_by")
            )
            keys = _stack_keys(keys, test_keys)
        return GroupedRows(selection, list(keys.columns), *factorize_groups(keys, ("data", "by")))

    def map_partitions(
        self,
        rank: Callable[..., pd.DataFrame],
        summarize: Callable[[GroupedRows], pd.DataFrame] | None = None,
    ) -> DaskFrame:
        """Return the lazy results of calling `rank` on `GroupedRows` with whole groups.

        `summarize` computes what the groups share. It receives all rows of `data` with one variable
        at a time, and `rank` receives its results, concatenated, as the argument ``shared``.
        """
        data, test_data = self.data, self.test_data
        key_names = validate_dask_keys(data, self.by) if self.by is not None else []
        if self.test_by is not None:
            raise InputError(
                t"with a Dask DataFrame, {Parameter('test_by')} does not apply: "
                t"{Parameter('by')} names the columns of both tables"
            )
        kept = self.keep_columns
        if isinstance(kept, pd.DataFrame | pd.Series) or is_dask_collection(kept):
            raise InputTypeError(
                t"with a Dask DataFrame, {Parameter('keep_columns')} must be column names"
            )
        if test_data is not None and not is_dask_collection(test_data):
            test_data = dd.from_pandas(convert_table(test_data, "test_data"), 1, sort=False)  # type: ignore[no-untyped-call]
        test_meta = None if test_data is None else get_dask_meta(test_data, "test_data")
        # The empty frames reveal invalid arguments and column types before any work starts.
        selection = (
            replace(self, data=get_dask_meta(data), test_data=test_meta).load_rows().selection
        )
        names = list(selection.data.columns)
        shared = None
        if summarize is not None:
            summaries = [
                data[list(dict.fromkeys([*key_names, name]))]
                .repartition(npartitions=1)
                .map_partitions(
                    function := partial(_apply_to_groups, summarize, key_names, [name]),
                    meta=function(data._meta),
                )
                for name in names
            ]
            shared = dd.concat(summaries).repartition(npartitions=1)  # type: ignore[no-untyped-call]
        ranked, reference = (data, None) if test_data is None else (test_data, data)
        rank_partition = partial(_apply_to_groups, rank, key_names, names)
        meta = rank_partition(ranked._meta, None if reference is None else data._meta)
        kept_names = [] if selection.kept is None else list(selection.kept.columns)
        output_names = get_kept_output_names(kept_names, meta.columns)
        return transform_groups(
            ranked,
            key_names,
            names,
            rank_partition,
            meta,
            keep_columns=dict(zip(kept_names, output_names, strict=True)),
            reference=reference,
            shared=shared,
        )


def resolve_thread_count(n_jobs: int | None, data: object) -> int:
    """Return the number of threads. Dask runs one task per core, so its default is 1."""
    if n_jobs is None:
        return 1 if is_dask_collection(data) else count_usable_cores()
    count = validate_integer(n_jobs, "n_jobs")
    if count < 1 and count != -1:
        raise InputError(
            t"{Parameter('n_jobs')} must be at least 1, or -1 for one thread per core; got {n_jobs}"
        )
    return count_usable_cores() if count == -1 else count


def find_reasons(masks_by_reason: Mapping[str, BoolArray]) -> IndexArray:
    """Return the index of the first mask that is true for each row, or -1."""
    return np.select(list(masks_by_reason.values()), range(len(masks_by_reason)), -1)


def _apply_to_groups(
    function: Callable[..., pd.DataFrame],
    key_names: list[Hashable],
    column_names: list[Hashable],
    ranked: pd.DataFrame,
    reference: pd.DataFrame | None = None,
    **options: pd.DataFrame,
) -> pd.DataFrame:
    data, test_data = (ranked, None) if reference is None else (reference, ranked)
    inputs = GroupedInput(
        data=data, by=key_names or None, test_data=test_data, columns=column_names
    )
    result = function(inputs.load_rows(), **options)
    result.attrs = {}
    return result


def _extract_keys(
    argument: object, data: pd.DataFrame | IntData, by: object, parameter_names: tuple[str, str]
) -> tuple[pd.DataFrame, list[Hashable]]:
    """Return the keys of `data`, and the names of those that are its columns or index levels.

    `argument` is what `data` was converted from.
    """
    if by is None:
        return pd.DataFrame(), []
    table = get_plain_columns(data)
    is_labeled = isinstance(argument, pd.DataFrame | pd.Series | IntData)
    values, keys = split_keys(table, by, parameter_names, is_labeled=is_labeled)
    level_names = [
        name
        for name, key in keys.items()
        if name is not None
        and name in table.index.names
        and name not in table
        and table.index.get_level_values(name).equals(pd.Index(key))  # type: ignore[arg-type]
    ]
    return keys, [*table.columns.difference(values.columns, sort=False), *level_names]


def _get_test_key_names(
    keys: pd.DataFrame, key_names: list[Hashable], test_data: pd.DataFrame | IntData
) -> list[Hashable]:
    if len(key_names) < keys.shape[1]:
        raise InputError(
            t"{Parameter('by')} gives labels instead of column names, so {Parameter('test_by')} "
            t"must give one label for each row of {Parameter('test_data')}"
        )
    table = get_plain_columns(test_data)
    available = pd.Index([*table.columns, *filter(None, table.index.names)])
    return validate_column_names(list(keys.columns), available, "by", "test_data")


def _stack_keys(keys: pd.DataFrame, test_keys: pd.DataFrame) -> pd.DataFrame:
    """Append `test_keys`, matched by name if the names are the same and otherwise by position."""
    if test_keys.shape[1] != keys.shape[1]:
        raise InputError(
            t"{Parameter('by')} has {keys.shape[1]} keys, but {Parameter('test_by')} has "
            t"{test_keys.shape[1]}"
        )
    if keys.columns.is_unique and set(test_keys.columns) == set(keys.columns):
        test_keys = test_keys.iloc[:, test_keys.columns.get_indexer(keys.columns)]
    keys = keys.reset_index(drop=True)
    test_keys = test_keys.set_axis(keys.columns, axis=1).reset_index(drop=True)
    for index, (_, key) in enumerate(keys.items()):
        test_key = test_keys.iloc[:, index]
        if isinstance(key.dtype, pd.CategoricalDtype):
            # The order of categories does not affect grouping, so new keys are allowed.
            keys.isetitem(index, key.cat.as_unordered().array)
        elif key.dtype.kind in "iu" and _contains_new_text_keys(test_key):
            keys.isetitem(index, key.astype(str).array)
            test_keys.isetitem(index, test_key.astype(str).array)
    return stack_tables(keys, test_keys)


def _contains_new_text_keys(key: pd.Series) -> bool:
    """Return whether `key` has text such as ``"A7"``, and otherwise only integers."""
    inferred_type = pd.api.types.infer_dtype(key)
    if inferred_type == "string":
        return bool(pd.to_numeric(key, errors="coerce").isna().all())
    return inferred_type == "mixed-integer"

"""Apply a function to whole groups of a Dask DataFrame, and return its results in row order.

This module imports Dask, so import it with ``lazy from``.
"""

# mypy: allow-untyped-calls

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask._collections import new_collection
from dask.dataframe.dask_expr._cumulative import CumulativeAggregations
from dask.dataframe.dask_expr._expr import Partitions

from pyintout._utils.groups import get_key_names
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, InputTypeError, Parameter

# The origin of each row. Row order breaks ties, and a shuffle does not preserve it.
_PARTITION = "__partition__"
_POSITION = "__position__"


def validate_dask_keys(data: object, by: object, name: str = "data") -> list[Hashable]:
    """Return the columns that `by` names in `data`, which must be a Dask DataFrame."""
    if not isinstance(data, dd.DataFrame):
        raise InputTypeError(
            t"{Parameter(name)} must be a Dask DataFrame or an in-memory table; "
            t"got a Dask {type(data).__name__}"
        )
    key_names = get_key_names(data.columns, by, (name, "by"))
    if key_names is None:
        raise InputError(
            t"with a Dask DataFrame, {Parameter('by')} must name columns among "
            t"{format_labels(data.columns, 10)}"
        )
    return key_names


def transform_groups(
    data: dd.DataFrame,
    key_names: Sequence[Hashable],
    column_names: Sequence[Hashable],
    function: Callable[..., pd.DataFrame],
    meta: pd.DataFrame,
    *,
    keep_columns: Mapping[Hashable, Hashable] | None = None,
    reference: dd.DataFrame | None = None,
) -> dd.DataFrame:
    """Return the lazy results of `function`, with the index and the partitions of `data`.

    Parameters
    ----------
    data : Dask DataFrame
    key_names, column_names : sequence of column names
        The columns that define the groups, and the other columns that `function` needs.
    function : callable
        Receives zero or more whole groups as one pandas DataFrame, in the row order and with the
        index of `data`. Returns one row for each input row, in the same order.
    meta : DataFrame
        The columns and dtypes that `function` returns.
    keep_columns : mapping, optional
        Columns of `data` to insert before those of `meta`, each mapped to its output name.
    reference : Dask DataFrame, optional
        Rows that produce no output. `function` receives those with the same keys as a second
        argument.
    """
    keep_columns = dict(keep_columns or {})
    input_names = list(dict.fromkeys([*key_names, *column_names]))
    source = data[list(dict.fromkeys([*input_names, *keep_columns]))]
    empty_results = meta.iloc[:0].assign(**{_POSITION: np.arange(0)})
    output_meta = _restore_partition(source._meta, empty_results, keep_columns)
    build_pipeline = partial(
        _build_pipeline,
        key_names=list(key_names),
        input_names=input_names,
        function=function,
        result_meta=empty_results.assign(**{_PARTITION: np.arange(0)}),
        keep_columns=keep_columns,
        reference=reference,
    )
    transform: dd.DataFrame = new_collection(GroupTransform(source, build_pipeline, output_meta))
    return transform


class GroupTransform(CumulativeAggregations):
    """An expression with one output row per input row, which depends on all partitions.

    Dask combines two collections row by row only if it considers them co-aligned. Otherwise it
    joins them on the index, which pairs the wrong rows if labels repeat across partitions. The
    base class is its only co-aligned expression that is not computed one partition at a time.
    """

    _parameters: ClassVar[list[str]] = ["frame", "build_pipeline", "output_meta"]

    @property
    def _meta(self) -> Any:
        return self.output_meta

    def _divisions(self) -> Any:
        return self.frame.divisions

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        # Unlike the base class, this cannot pass a projection on to its input.
        if not isinstance(parent, Partitions):
            return None
        # The optimizer may fuse input files later, which would renumber the selected partitions.
        source = new_collection(self.frame)
        partitions = source.to_delayed(optimize_graph=False)
        fixed = dd.from_delayed(partitions, source._meta, source.divisions, verify_meta=False)
        return Partitions(self.build_pipeline(fixed).expr, parent.partitions)

    def _lower(self) -> Any:
        # The partition count is final only at this stage, after input files have been fused.
        return self.build_pipeline(new_collection(self.frame)).expr


def _build_pipeline(
    source: Any,
    key_names: list[Hashable],
    input_names: list[Hashable],
    function: Callable[..., pd.DataFrame],
    result_meta: pd.DataFrame,
    keep_columns: dict[Hashable, Hashable],
    reference: Any,
) -> Any:
    """Shuffle by group, apply `function`, and shuffle each result back to its input partition."""
    frames = [source] if reference is None else [source, reference[input_names].optimize()]
    partition_count = max(frame.npartitions for frame in frames)
    shuffled = [
        frame.map_partitions(
            _add_origin, input_names, meta=_add_origin(frame._meta, input_names)
        ).shuffle(key_names, npartitions=partition_count)
        for frame in frames
    ]
    options = {"align_dataframes": False, "enforce_metadata": False}
    results = dd.map_partitions(
        partial(_apply_function, function), *shuffled, meta=result_meta, **options
    )
    returned = results.set_index(_PARTITION, divisions=list(range(source.npartitions + 1)))
    output_meta = _restore_partition(source._meta, returned._meta, keep_columns)
    return dd.map_partitions(
        partial(_restore_partition, keep_columns=keep_columns),
        source,
        returned,
        meta=output_meta,
        **options,
    )


def _add_origin(
    partition: pd.DataFrame,
    input_names: list[Hashable],
    partition_info: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Add the partition number, which Dask passes in `partition_info`, and each row's position."""
    number = partition_info["number"] if partition_info else 0
    origin = {_PARTITION: np.full(len(partition), number), _POSITION: np.arange(len(partition))}
    return partition[input_names].assign(**origin)


def _apply_function(function: Callable[..., pd.DataFrame], *frames: pd.DataFrame) -> pd.DataFrame:
    origin_names = [_PARTITION, _POSITION]
    ordered = [frame.sort_values(origin_names) for frame in frames]
    results = function(*(frame.drop(columns=origin_names) for frame in ordered))
    origin = {name: ordered[0][name].to_numpy() for name in (_POSITION, _PARTITION)}
    return results.reset_index(drop=True).assign(**origin)


def _restore_partition(
    partition: pd.DataFrame, results: pd.DataFrame, keep_columns: dict[Hashable, Hashable]
) -> pd.DataFrame:
    """Return the kept columns of `partition` and its `results`, in its row order."""
    results = results.sort_values(_POSITION).drop(columns=_POSITION).reset_index(drop=True)
    kept = partition[list(keep_columns)].rename(columns=keep_columns).reset_index(drop=True)
    return pd.concat([kept, results], axis=1).set_axis(partition.index)

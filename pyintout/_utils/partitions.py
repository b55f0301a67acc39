"""Apply a function to whole groups of a Dask DataFrame, and return its results in row order.

This module imports Dask, so import it with ``lazy from``.
"""

# mypy: allow-untyped-calls

import datetime
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, ClassVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask._collections import new_collection
from dask.dataframe.dask_expr._cumulative import CumulativeAggregations
from dask.dataframe.dask_expr._expr import Partitions

from pyintout._utils.arrays import IndexArray
from pyintout._utils.groups import get_key_names
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, InputTypeError, Parameter

# The origin of each row. Row order breaks ties, and a shuffle does not preserve it.
_PARTITION = "__partition__"
_POSITION = "__position__"
_KEY_HASH = "__key_hash__"


def get_dask_meta(data: object, name: str = "data") -> pd.DataFrame:
    """Return the empty frame with the columns of `data`, which must be a Dask DataFrame."""
    if not isinstance(data, dd.DataFrame):
        raise InputTypeError(
            t"{Parameter(name)} must be a Dask DataFrame or an in-memory table; "
            t"got a Dask {type(data).__name__}"
        )
    meta: pd.DataFrame = data._meta
    return meta


def validate_dask_keys(data: object, by: object, name: str = "data") -> list[Hashable]:
    """Return the columns that `by` names in `data`, which must be a Dask DataFrame."""
    columns = get_dask_meta(data, name).columns
    key_names = get_key_names(columns, by, (name, "by"))
    if key_names is None:
        raise InputError(
            t"with a Dask DataFrame, {Parameter('by')} must name columns among "
            t"{format_labels(columns, 10)}"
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
    shared: dd.DataFrame | None = None,
) -> dd.DataFrame:
    """Return the lazy results of `function`, with the index and the partitions of `data`.

    Parameters
    ----------
    data : Dask DataFrame
    key_names, column_names : sequence of column names
        The columns that define the groups, and the other columns that `function` needs. With no
        key, all rows are one group.
    function : callable
        Receives zero or more whole groups as one pandas DataFrame, in the row order and with the
        index of `data`. Returns one row for each input row, in the same order.
    meta : DataFrame
        The columns and dtypes that `function` returns.
    keep_columns : mapping, optional
        Columns of `data` to insert before those of `meta`, each mapped to its output name.
    reference : Dask DataFrame, optional
        Rows that produce no output. `function` receives those with the same keys as a second
        argument. The dtypes of their keys may differ from those of `data`.
    shared : Dask DataFrame, optional
        One partition, which every call of `function` receives as the keyword argument ``shared``.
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
        shared=shared,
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
    shared: Any,
) -> Any:
    """Shuffle by group, apply `function`, and shuffle each result back to its input partition."""
    frames = [source] if reference is None else [source, reference[input_names].optimize()]
    partition_count = max(frame.npartitions for frame in frames)
    # Dask hashes a key's storage, so equal keys of two dtypes would reach different partitions.
    hashed_names = key_names if reference is not None or not key_names else None
    shuffled = [
        frame.map_partitions(
            _add_origin,
            input_names,
            hashed_names,
            meta=_add_origin(frame._meta, input_names, hashed_names),
        ).shuffle(key_names if hashed_names is None else _KEY_HASH, npartitions=partition_count)
        for frame in frames
    ]
    options = {"align_dataframes": False, "enforce_metadata": False}
    results = dd.map_partitions(
        partial(_apply_function, function, input_names),
        *shuffled,
        *[None] * (2 - len(frames)),
        shared,
        meta=result_meta,
        **options,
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
    hashed_names: list[Hashable] | None,
    partition_info: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Add the partition number, which Dask passes in `partition_info`, and each row's position."""
    number = partition_info["number"] if partition_info else 0
    origin = {_PARTITION: np.full(len(partition), number), _POSITION: np.arange(len(partition))}
    if hashed_names is not None:
        origin[_KEY_HASH] = _hash_keys(partition[hashed_names])
    return partition[input_names].assign(**origin)


def _hash_keys(keys: pd.DataFrame) -> IndexArray:
    """Return a hash of each row that depends on its values, and not on their dtypes."""
    hashes = np.zeros(len(keys), np.uint64)
    for _, key in keys.items():
        codes, values = pd.factorize(key)
        # The last text is that of a missing key, whose code is -1.
        texts = np.array([*map(_format_key, values.tolist()), ""], object)
        hashes = 31 * hashes + pd.util.hash_array(texts, categorize=False)[codes]
    return hashes.view(np.int64)


def _format_key(value: object) -> str:
    """Return the same text for equal values. Different values may share a text."""
    if isinstance(value, numbers.Real | Decimal):
        return f"{float(value):z.17g}"
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return str(value).removesuffix(" 00:00:00")


def _apply_function(
    function: Callable[..., pd.DataFrame],
    input_names: list[Hashable],
    data: pd.DataFrame,
    reference: pd.DataFrame | None,
    shared: pd.DataFrame | None,
) -> pd.DataFrame:
    frames = [data] if reference is None else [data, reference]
    ordered = [frame.sort_values([_PARTITION, _POSITION]) for frame in frames]
    options = {} if shared is None else {"shared": shared}
    results = function(*(frame[input_names] for frame in ordered), **options)
    origin = {name: ordered[0][name].to_numpy() for name in (_POSITION, _PARTITION)}
    return results.reset_index(drop=True).assign(**origin)


def _restore_partition(
    partition: pd.DataFrame, results: pd.DataFrame, keep_columns: dict[Hashable, Hashable]
) -> pd.DataFrame:
    """Return the kept columns of `partition` and its `results`, in its row order."""
    results = results.sort_values(_POSITION).drop(columns=_POSITION).reset_index(drop=True)
    kept = partition[list(keep_columns)].rename(columns=keep_columns).reset_index(drop=True)
    return pd.concat([kept, results], axis=1).set_axis(partition.index)

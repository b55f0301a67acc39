"""Grouped records in a Dask DataFrame. Each partition runs the in-memory code."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd
lazy import dask.dataframe as dd
lazy from dask.base import compute, tokenize
lazy from dask.dataframe.dispatch import concat as concat_partitions
lazy from dask.delayed import delayed

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.groups import factorize_groups, get_key_names
from pyintout.exceptions import InputError, InputTypeError
from pyintout.intervals.latent.estimation import LatentSample
from pyintout.intervals.microdata import periods
from pyintout.intervals.microdata.records import GroupSummary, Records, compute_extremes

type PartitionReader = Callable[[pd.DataFrame], Records]

_MERGE_FAN_IN = 8
_KEY_COLUMN = "__agrby__"


class DaskRecords:
    """The methods of `Records`, computed on the current Dask cluster."""

    def __init__(self, microdata: Any, agrby: Any) -> None:
        if not isinstance(microdata, dd.DataFrame):
            raise InputTypeError(
                f"microdata must be a Dask DataFrame, not {type(microdata).__name__}"
            )
        self._series_name = getattr(agrby, "name", None)
        if isinstance(agrby, dd.Series):
            # The token distinguishes a column passed as itself from a Series computed from it.
            name = self._series_name
            is_column = name in microdata.columns and tokenize(agrby) == tokenize(microdata[name])
            microdata = microdata if is_column else microdata.assign(**{_KEY_COLUMN: agrby})
            agrby = name if is_column else _KEY_COLUMN
        self._frame, self._agrby = microdata, agrby
        self._key_columns = _get_key_columns(microdata, agrby)
        self.columns: pd.Index = microdata.columns.drop(self._key_columns)

    def summarize(self) -> GroupSummary:
        """Aggregate by minimum and maximum."""
        summary = self._summary
        if self._key_columns == [_KEY_COLUMN]:
            return replace(summary, groups=summary.groups.rename(self._series_name))
        return summary

    def compute_trimmed_bounds(
        self, probabilities: tuple[float, float]
    ) -> tuple[FloatArray, FloatArray]:
        """Shuffle each group's records into one partition, since quantiles do not merge."""
        groups = self._summary.groups
        variables = dict.fromkeys(map(str, range(len(self.columns))), 0.0)
        meta = pd.DataFrame({**variables, _KEY_COLUMN: 0}, index=[0]).iloc[:0]
        parts = _map_partitions(self._frame, _encode_groups, self._reader, groups, meta.columns)
        shuffled = dd.from_delayed(parts, meta=meta).shuffle(_KEY_COLUMN, ignore_index=True)
        lower, upper = np.empty((2, len(groups), len(self.columns)))
        for codes, low, high in _compute_all(
            _map_partitions(shuffled, _trim_groups, probabilities)
        ):
            lower[codes], upper[codes] = low, high
        return lower, upper

    def build_latent_sample(
        self, lower: FloatArray, upper: FloatArray, endpoint_tol: float
    ) -> LatentSample:
        """Return the latent values within the bounds; a column is read only when it is needed."""

        def gather(function: Callable[..., FloatArray], variables: list[int]) -> Sequence[Any]:
            frame = self._frame[[*self._key_columns, *self.columns[variables]]]
            bounds = lower[:, variables], upper[:, variables]
            arguments = self._reader, self._summary.groups, *bounds, endpoint_tol
            return _compute_all(_map_partitions(frame, function, *arguments))

        return LatentSample(
            lambda j: np.concatenate(gather(_compute_latent_values, [j])),
            lambda: np.sum(gather(_compute_latent_sums, list(range(len(self.columns)))), axis=0),
        )

    @cached_property
    def _reader(self) -> PartitionReader:
        if not periods.contains_grouper(self._agrby):
            return partial(Records.read, agrby=self._key_columns)
        keys = periods.list_keys(self._agrby)
        time_spans = [self._compute_time_span(key) for key in keys]
        return partial(Records.read, agrby=keys, time_spans=time_spans)

    @cached_property
    def _summary(self) -> GroupSummary:
        parts = _map_partitions(self._frame, _summarize_partition, self._reader)
        while len(parts) > 1:
            batches = batched(parts, _MERGE_FAN_IN, strict=False)
            parts = [delayed(_merge_summaries)(list(batch)) for batch in batches]
        summary: GroupSummary = parts[0].compute()
        return summary

    def _compute_time_span(self, key: object) -> periods.TimeSpan:
        if not periods.has_frequency(key):
            return ()
        parts = _map_partitions(self._frame[self._key_columns], _find_time_span, key)
        times = [time for span in _compute_all(parts) for time in span]
        return (min(times), max(times)) if times else ()


def _get_key_columns(microdata: Any, agrby: Any) -> list[Hashable]:
    if periods.contains_grouper(agrby):
        names = [periods.get_key_name(microdata._meta, key) for key in periods.list_keys(agrby)]
        return [name for name in dict.fromkeys(names) if name in microdata.columns]
    key_names = get_key_names(microdata.columns, agrby)
    if key_names is None:
        raise InputError(
            "with a Dask DataFrame, agrby must be a Dask Series, a Grouper, or name columns among "
            f"{list(microdata.columns)}; got {agrby!r:.60}"
        )
    return key_names


def _map_partitions(frame: Any, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Return a delayed call per partition, with one copy of `arguments` in the graph."""
    shared = [delayed([argument], traverse=False)[0] for argument in arguments]
    return [delayed(function)(partition, *shared) for partition in frame.to_delayed()]


def _compute_all(parts: list[Any]) -> Sequence[Any]:
    results: Sequence[Any] = compute(*parts)  # type: ignore[no-untyped-call]
    return results


def _find_time_span(partition: pd.DataFrame, key: object) -> periods.TimeSpan:
    timestamps = periods.read_key(partition, key).dropna()
    return (timestamps.min(), timestamps.max()) if len(timestamps) else ()


def _summarize_partition(partition: pd.DataFrame, read: PartitionReader) -> GroupSummary:
    return read(partition).summarize()


def _merge_summaries(parts: list[GroupSummary]) -> GroupSummary:
    names = parts[0].groups.names
    key_indices: Any = list(range(len(names))) if len(names) > 1 else 0
    key_frames = [part.groups.to_frame(index=False, name=key_indices) for part in parts]
    # Dask's concat unites the partitions' categories, as it does in `compute`.
    key_frames = [frame for frame in key_frames if len(frame)] or key_frames[:1]
    keys = concat_partitions(key_frames)  # type: ignore[no-untyped-call]
    codes, groups = factorize_groups(keys)
    lower = np.concatenate([part.lower for part in parts])
    upper = np.concatenate([part.upper for part in parts])
    value_counts = np.zeros((len(groups), lower.shape[1]), np.intp)
    np.add.at(value_counts, codes, np.concatenate([part.value_counts for part in parts]))
    sizes = np.zeros(len(groups), np.intp)
    np.add.at(sizes, codes, np.concatenate([part.sizes for part in parts]))
    return GroupSummary(
        groups.set_names(names),
        compute_extremes(codes, len(groups), list(lower.T))[0],
        compute_extremes(codes, len(groups), list(upper.T))[1],
        value_counts,
        sizes,
        parts[0].blank_rows.append([part.blank_rows for part in parts[1:]]),
    )


def _encode_groups(
    partition: pd.DataFrame, read: PartitionReader, groups: pd.Index, columns: pd.Index
) -> pd.DataFrame:
    """Replace the keys with group codes, which shuffle quickly whatever the keys' type."""
    records = read(partition)
    labeled_mask = records.codes >= 0
    codes = groups.get_indexer(records.groups)[records.codes[labeled_mask]]
    arrays = [*(values[labeled_mask] for values in records.variables), codes]
    return pd.DataFrame(dict(zip(columns, arrays, strict=True)))


def _trim_groups(
    partition: pd.DataFrame, probabilities: tuple[float, float]
) -> tuple[IndexArray, FloatArray, FloatArray]:
    records = Records.read(partition, _KEY_COLUMN)
    return records.groups.to_numpy(), *records.compute_trimmed_bounds(probabilities)


def _build_latent_sample(
    partition: pd.DataFrame,
    read: PartitionReader,
    groups: pd.Index,
    lower: FloatArray,
    upper: FloatArray,
    endpoint_tol: float,
) -> LatentSample:
    records = read(partition)
    group_indices = groups.get_indexer(records.groups)
    return records.build_latent_sample(lower[group_indices], upper[group_indices], endpoint_tol)


def _compute_latent_values(*arguments: Any) -> FloatArray:
    return _build_latent_sample(*arguments).get_values(0)


def _compute_latent_sums(*arguments: Any) -> FloatArray:
    return _build_latent_sample(*arguments).compute_sums()

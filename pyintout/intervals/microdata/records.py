"""Grouped records in memory: a whole table of microdata, or one partition of it.

Groups are numbered from 0 by `codes`. A group with no value has the bounds (inf, −inf).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, iter_row_blocks
from pyintout._utils.groups import factorize_groups, to_record_frame
from pyintout._utils.messages import format_labels
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.intervals.container import IntData
from pyintout.intervals.latent.estimation import LatentSample
from pyintout.intervals.microdata.periods import TimeSpan, contains_grouper, split_period_keys
from pyintout.tables.cells import parse_number_column
from pyintout.tables.frames import to_pandas
from pyintout.tables.keys import split_keys

_AGRBY = Parameter("agrby")
# Below this many records, starting threads costs more than they save.
_MIN_THREADED_RECORDS = 50_000
_MIN_MEAN_RUN_LENGTH = 16
_CENTER_ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class GroupSummary:
    """The keys, extremes and counts of each group, and the labels of the blank rows.

    `lower`, `upper` and `value_counts` are n_groups × p. `sizes` does not count blank rows.
    """

    groups: pd.Index
    lower: FloatArray
    upper: FloatArray
    value_counts: IndexArray
    sizes: IndexArray
    blank_rows: pd.Index


@dataclass(frozen=True)
class Records:
    """Records with their group codes. Only a blank row may have no group, coded −1."""

    index: pd.Index
    columns: pd.Index
    variables: list[FloatArray]
    codes: IndexArray
    groups: pd.Index
    blank_mask: BoolArray

    @classmethod
    def read(cls, microdata: object, agrby: Any, time_spans: list[TimeSpan] | None = None) -> Self:
        """Validate the records and number their groups."""
        table, keys = _split_records(microdata, agrby, time_spans)
        if not table.shape[1]:
            raise InputError(t"microdata has no column to aggregate, beside those in {_AGRBY}")
        variables = [_parse_variable(column) for _, column in table.items()]
        blank_mask = np.isnan(variables[0])
        for values in variables[1:]:
            if blank_mask.any():
                blank_mask &= np.isnan(values)
        codes, groups = factorize_groups(keys)
        unlabeled_mask = (codes < 0) & ~blank_mask
        if unlabeled_mask.any():
            raise InputError(
                t"{_AGRBY} has no label at row {format_labels(table.index[unlabeled_mask])}: "
                t"give these rows a group, or drop them"
            )
        return cls(table.index, table.columns, variables, codes, groups, blank_mask)

    def summarize(self) -> GroupSummary:
        """Aggregate by minimum and maximum."""
        lower, upper = compute_extremes(self.codes, len(self.groups), self.variables)

        def count_rows(rows: slice | BoolArray) -> IndexArray:
            return np.bincount(self.codes[rows] + 1, minlength=len(self.groups) + 1)[1:]

        row_counts = count_rows(slice(None))
        value_counts = np.column_stack(
            [row_counts - count_rows(np.isnan(x)) for x in self.variables]
        )
        sizes = row_counts - count_rows(self.blank_mask)
        return GroupSummary(
            self.groups, lower, upper, value_counts, sizes, self.index[self.blank_mask]
        )

    def compute_trimmed_bounds(
        self, probabilities: tuple[float, float]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the extremes of the values within each group's quantiles."""
        # Rows with no group form one extra group, which is discarded.
        group_count = len(self.groups) + 1
        codes = np.where(self.codes < 0, group_count - 1, self.codes)
        lower, upper = _create_empty_bounds(group_count, len(self.variables))

        def trim_groups(groups: IndexArray, rows: IndexArray, padding: IndexArray, j: int) -> None:
            table = self.variables[j][rows]
            table.reshape(-1)[padding] = np.nan
            table.sort(axis=1)
            counts = np.count_nonzero(~np.isnan(table), axis=1)
            low, high = (_compute_quantiles(table, counts, p)[:, None] for p in probabilities)
            first = np.count_nonzero(table < low, axis=1)
            last = np.count_nonzero(table <= high, axis=1) - 1
            nonempty = np.flatnonzero(first <= last)
            lower[groups[nonempty], j] = table[nonempty, first[nonempty]]
            upper[groups[nonempty], j] = table[nonempty, last[nonempty]]

        tasks = list(product(range(len(self.variables)), _iter_padded_groups(codes, group_count)))
        thread_count = None if len(codes) > _MIN_THREADED_RECORDS else 1
        map_in_threads(lambda task: trim_groups(*task[1], task[0]), tasks, thread_count)
        return lower[:-1], upper[:-1]

    def build_latent_sample(
        self, lower: FloatArray, upper: FloatArray, endpoint_tol: float
    ) -> LatentSample:
        """Return the latent values within the bounds, which are NaN for an excluded group."""

        def compute_column(j: int) -> FloatArray:
            values, low, high = self.variables[j], lower[:, j], upper[:, j]
            inside_mask = np.append(low, np.nan)[self.codes] <= values
            inside_mask &= values <= np.append(high, np.nan)[self.codes]
            centers, ranges = (low + high) / 2, high - low
            return compute_latent_values(
                values[inside_mask], self.codes[inside_mask], centers, ranges, endpoint_tol
            )

        return LatentSample.from_columns(compute_column, len(self.variables))


def _split_records(
    microdata: object, agrby: Any, time_spans: list[TimeSpan] | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    if isinstance(microdata, IntData):
        raise InputTypeError("microdata must be raw records; an IntData is already aggregated")
    table = to_record_frame(to_pandas(microdata), "microdata")
    if contains_grouper(agrby):
        return split_period_keys(table, agrby, time_spans)
    is_labeled = isinstance(microdata, pd.DataFrame | pd.Series)
    return split_keys(table, agrby, ("microdata", "agrby"), is_labeled=is_labeled)


def _parse_variable(column: "pd.Series[Any]") -> FloatArray:
    name = format_labels([column.name])
    if isinstance(column.dtype, pd.IntervalDtype):
        raise InputError(f"column {name} already contains intervals: read it with int_data")
    try:
        values = parse_number_column(column)
    except InputError as error:
        raise type(error)(t"{error}. Leave the column out, or name it in {_AGRBY}") from None
    infinite_mask = np.isinf(values)
    if infinite_mask.any():
        raise InputError(
            f"microdata is infinite in {name} at row {format_labels(column.index[infinite_mask])}: "
            "correct it, or replace it with NaN to skip it"
        )
    return values


def compute_extremes(
    codes: IndexArray, group_count: int, variables: Sequence[FloatArray]
) -> tuple[FloatArray, FloatArray]:
    """Return each group's minimum and maximum, both group_count × p, skipping NaN."""
    lower, upper = _create_empty_bounds(group_count, len(variables))
    is_run_start = np.concatenate([[True], codes[1:] != codes[:-1]])
    if np.count_nonzero(is_run_start) * _MIN_MEAN_RUN_LENGTH <= len(codes):
        # Records in time order form long runs of one group, which reduce several times faster.
        starts = np.flatnonzero(is_run_start)
        labeled_mask = codes[starts] >= 0
        groups = codes[starts[labeled_mask]]
        for j, values in enumerate(variables):
            np.fmin.at(lower[:, j], groups, np.fmin.reduceat(values, starts)[labeled_mask])
            np.fmax.at(upper[:, j], groups, np.fmax.reduceat(values, starts)[labeled_mask])
        return lower, upper
    for j, values in enumerate(variables):
        for block in iter_row_blocks(len(codes), 1):
            groups, part = codes[block], np.ascontiguousarray(values[block])
            # This is twice as fast as fmin and fmax, which would skip NaN themselves.
            if (missing_mask := np.isnan(part)).any():
                groups, part = groups[~missing_mask], part[~missing_mask]
            np.minimum.at(lower[:, j], groups, part)
            np.maximum.at(upper[:, j], groups, part)
    return lower, upper


def compute_latent_values(
    values: FloatArray,
    codes: IndexArray,
    centers: FloatArray,
    ranges: FloatArray,
    endpoint_tol: float,
) -> FloatArray:
    """Return U = 2(x − c)/r for one variable: NaN at the endpoints, and where r = 0.

    The code −1 marks a record with no interval.
    """
    centers, ranges = np.append(centers, 0), np.append(np.where(ranges > 0, ranges, np.nan), np.nan)
    # Far from zero, the rounding of the center alone moves an endpoint by more than the tolerance.
    tolerances = endpoint_tol + _CENTER_ROUNDING * (np.abs(centers) / ranges) * (endpoint_tol > 0)
    latent = np.empty(len(codes))
    for block in iter_row_blocks(len(codes), 4):
        groups = codes[block]
        u = 2 * (values[block] - centers[groups]) / ranges[groups]
        latent[block] = np.where(np.abs(np.abs(u) - 1) <= tolerances[groups], np.nan, u)
    return latent


def _create_empty_bounds(group_count: int, p: int) -> tuple[FloatArray, FloatArray]:
    lower = np.full((group_count, p), np.inf, order="F")
    return lower, -lower


def _iter_padded_groups(
    codes: IndexArray, group_count: int
) -> Iterator[tuple[IndexArray, IndexArray, IndexArray]]:
    """Arrange groups of similar size as the rows of tables, which NumPy sorts in one call each.

    Yield a table's groups, the record in each cell, and the flat indices of the padding.
    """
    # Sorting codes and indices packed into one integer is much faster than argsort.
    shift = len(codes).bit_length()
    records = np.sort(codes << shift | np.arange(len(codes))) & ((1 << shift) - 1)
    sizes = np.bincount(codes, minlength=group_count)
    starts = np.cumsum(sizes) - sizes
    size_classes = np.frexp(sizes)[1]
    for size_class in np.unique(size_classes[sizes > 0]):
        class_groups = np.flatnonzero(size_classes == size_class)
        for block in iter_row_blocks(len(class_groups), int(sizes[class_groups].max())):
            groups = class_groups[block]
            cells = np.arange(sizes[groups].max())
            rows = records.take(starts[groups, None] + cells, mode="clip")
            yield groups, rows, np.flatnonzero(cells >= sizes[groups, None])


def _compute_quantiles(
    sorted_rows: FloatArray, counts: IndexArray, probability: float
) -> FloatArray:
    """Return type-7 quantiles of rows, rounded as in R: the last bit decides what is trimmed."""
    position = 1 + np.maximum(counts - 1, 0) * probability
    rows, weight = np.arange(len(counts)), position % 1
    below = sorted_rows[rows, np.floor(position).astype(np.intp) - 1]
    above = sorted_rows[rows, np.ceil(position).astype(np.intp) - 1]
    return np.where(below == above, below, (1 - weight) * below + weight * above)

"""Grouped records in memory: a whole table of microdata, or one partition of it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout._utils.groups import factorize_groups, to_record_frame
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.intervals.container import IntData
from pyintout.intervals.latent.sample import LatentSample
from pyintout.intervals.microdata.bounds import (
    compute_extremes,
    compute_latent_values,
    compute_trimmed_extremes,
    count_missing_values,
)
from pyintout.intervals.microdata.periods import TimeSpan, contains_grouper, split_period_keys
from pyintout.tables.cells import parse_number_column
from pyintout.tables.frames import to_pandas
from pyintout.tables.keys import split_keys

_AGRBY = Parameter("agrby")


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
        group_count = len(self.groups)
        lower, upper = compute_extremes(self.codes, group_count, self.variables)
        row_counts = np.bincount(self.codes + 1, minlength=group_count + 1)[1:]
        missing_counts = count_missing_values(self.codes, group_count, self.variables)
        blank_counts = np.bincount(self.codes[self.blank_mask] + 1, minlength=group_count + 1)[1:]
        return GroupSummary(
            self.groups,
            lower,
            upper,
            row_counts[:, None] - missing_counts,
            row_counts - blank_counts,
            self.index[self.blank_mask],
        )

    def compute_trimmed_bounds(
        self, probabilities: tuple[float, float]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the extremes of the values within each group's quantiles."""
        # Rows with no group form one extra group, which is discarded.
        group_count = len(self.groups)
        codes = np.where(self.codes < 0, group_count, self.codes)
        lower, upper = compute_trimmed_extremes(
            codes, group_count + 1, self.variables, probabilities
        )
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

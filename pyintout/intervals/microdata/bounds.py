"""The bounds of groups and the latent values within them, on arrays.

Groups are numbered from 0 by `codes`. A group with no value has the bounds (inf, −inf).
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray, iter_row_blocks, validate_real
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError, Parameter

# Below this many records, starting threads costs more than they save.
_MIN_THREADED_RECORDS = 50_000
_MIN_MEAN_RUN_LENGTH = 16
_CENTER_ROUNDING = 4 * np.finfo(np.float64).eps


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


def count_missing_values(
    codes: IndexArray, group_count: int, variables: Sequence[FloatArray]
) -> IndexArray:
    """Return the number of NaN values per group and variable, ignoring the code −1."""
    counts = [np.bincount(codes[np.isnan(x)] + 1, minlength=group_count + 1) for x in variables]
    return np.column_stack(counts)[1:]


def compute_trimmed_extremes(
    codes: IndexArray,
    group_count: int,
    variables: Sequence[FloatArray],
    probabilities: tuple[float, float],
) -> tuple[FloatArray, FloatArray]:
    """Return the extremes of the values that lie within each group's two quantiles."""
    lower, upper = _create_empty_bounds(group_count, len(variables))

    def trim_groups(groups: IndexArray, rows: IndexArray, padding: IndexArray, j: int) -> None:
        table = variables[j][rows]
        table.reshape(-1)[padding] = np.nan
        table.sort(axis=1)
        counts = np.count_nonzero(~np.isnan(table), axis=1)
        low, high = (_compute_quantiles(table, counts, p)[:, None] for p in probabilities)
        first = np.count_nonzero(table < low, axis=1)
        last = np.count_nonzero(table <= high, axis=1) - 1
        nonempty = np.flatnonzero(first <= last)
        lower[groups[nonempty], j] = table[nonempty, first[nonempty]]
        upper[groups[nonempty], j] = table[nonempty, last[nonempty]]

    tables = list(_iter_padded_groups(codes, group_count))
    tasks = [partial(trim_groups, *table, j) for j in range(len(variables)) for table in tables]
    map_in_threads(lambda task: task(), tasks, None if len(codes) > _MIN_THREADED_RECORDS else 1)
    return lower, upper


def check_endpoint_tolerance(endpoint_tol: float) -> None:
    """Raise InputError unless `endpoint_tol` is in [0, 1)."""
    if not 0 <= validate_real(endpoint_tol, "endpoint_tol") < 1:
        raise InputError(
            t"{Parameter('endpoint_tol')} must be at least 0 and below 1; got {endpoint_tol!r}"
        )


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
    return np.full((group_count, p), np.inf, order="F"), np.full(
        (group_count, p), -np.inf, order="F"
    )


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

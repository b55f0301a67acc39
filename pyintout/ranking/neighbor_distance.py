"""Rank rows by their mean distance to their nearest neighbors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from pyintout._utils.arrays import (
    RELATIVE_ROUNDING,
    TIE_FACTOR,
    BoolArray,
    FloatArray,
    IndexArray,
    argsort_codes,
    validate_integer,
)
from pyintout._utils.memory import check_available_memory
from pyintout._utils.optional_dependencies import is_dask_collection
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.container import IntData
from pyintout.ranking.details import aggregate_groups, take_variable_names
from pyintout.ranking.groups import (
    MISSING_KEY_REASON,
    DaskFrame,
    GroupedInput,
    GroupedRows,
    find_reasons,
    resolve_thread_count,
)
from pyintout.ranking.inputs import ColumnNames
from pyintout.ranking.neighbors import (
    MAX_TREE_COLUMNS,
    Neighborhoods,
    find_distinct_rows,
    take_from_rows,
    visit_neighborhoods,
)
from pyintout.ranking.tables import TableLike, stack_variables, to_numeric_columns
from pyintout.tables.keys import validate_column_names
from pyintout.tables.scales import (
    NONZERO_SCORE,
    Logarithms,
    LogScale,
    check_log_scale,
    estimate_logarithms,
    is_automatic,
    resolve_log_modes,
)

NEIGHBOR_COLUMNS = (
    "group_size",
    "neighbor_count",
    "top_variable",
    "value",
    "expected",
    "not_judged_reason",
)
CONTRIBUTION_PREFIX = "contribution_"

_MAX_DEFAULT_K = 100
# Groups share a search, in which an extra coordinate sets them farther apart than any two rows.
_MAX_COORDINATE, _GROUP_SPACING = 1e100, 1e150
# The rows of a batch of groups. Over all pairs, a batch of several groups wastes comparisons.
_TREE_BATCH_ROWS, _EXHAUSTIVE_BATCH_ROWS = 1 << 14, 1 << 8


def rank_by_neighbors(
    data: TableLike | IntData | DaskFrame,
    by: ColumnNames | TableLike | None = None,
    *,
    test_data: TableLike | IntData | DaskFrame | None = None,
    test_by: TableLike | None = None,
    columns: ColumnNames | None = None,
    keep_columns: ColumnNames | TableLike | None = None,
    k: int | None = None,
    log_scale: LogScale = "auto",
    n_jobs: int | None = None,
) -> pd.DataFrame | Any:
    """Score each row by its mean Manhattan distance to the `k` nearest other rows of its group.

    Each variable is divided by its mean absolute deviation from the group medians, over all groups
    together, so scores are comparable across groups. No result depends on a variable's unit or on
    the order of the rows. A row with missing values is scored on the variables that it has.

    Parameters
    ----------
    data : DataFrame, array_like of shape (n, p) or (n,), IntData or Dask DataFrame
        Numbers, from pandas, Polars or Arrow. An interval counts as its two bounds.
    by : name, list of names, or one label per row, optional
        The groups, as in `outliers_ranking_by`. By default the table is one group.
    test_data : like `data`, optional
        Rank these rows instead, each against the rows of `data` that have the same keys. Their
        scores do not depend on each other.
    test_by, columns, keep_columns, n_jobs
        As in `outliers_ranking_by`.
    k : int, optional
        The number of neighbors, or all other rows in a smaller group. By default the square root
        of the group's size, rounded up, and at most 100.
    log_scale : "auto", False, or names of variables
        The variables to take logarithms of. ``"auto"`` selects the positive ones that are skewed,
        or whose level differs among the groups.

    Returns
    -------
    DataFrame
        On the index of `data` or `test_data`; lazy with Dask input. After the kept columns:

        - ``score``, and ``rank`` within the group: 1 is the most outlying, and equal scores share
          a rank.
        - ``group_size``, ``neighbor_count``: the group's usable rows in `data`, and its `k`.
        - ``top_variable``: the variable that contributes most. ``value`` is the row's value of it,
          and ``expected`` the median of the neighbors' values, both in the input's units.
        - ``not_judged_reason``: why the score is missing, or else empty. One warning counts these.
        - ``contribution_<name>`` for each variable. They add up to the score.

    Examples
    --------
    >>> import pandas as pd, pyintout as po
    >>> sales = pd.DataFrame({"item": list("aaaabbb"), "price": [5, 6, 4, 60, 2, 90, 91]})
    >>> ranked = po.rank_by_neighbors(sales, "item", keep_columns="item")
    >>> ranked.nlargest(2, "score")[["item", "score", "value", "expected"]].round(2)
      item  score  value  expected
    4    b   3.98    2.0      90.5
    3    a   2.50   60.0       5.5
    """
    if k is not None and (k := validate_integer(k, "k")) < 1:
        raise InputError(t"{Parameter('k')} must be at least 1; got {k}")
    check_log_scale(log_scale)
    if log_scale is not False and not is_automatic(log_scale):
        is_one_name = isinstance(log_scale, str) or not isinstance(log_scale, Iterable)
        log_scale = [log_scale] if is_one_name else list(cast(Any, log_scale))
    inputs = GroupedInput(
        data=data,
        by=by,
        test_data=test_data,
        test_by=test_by,
        columns=columns,
        keep_columns=keep_columns,
    )
    thread_count = resolve_thread_count(n_jobs, data)
    rank = partial(_rank_groups, k=k, log_scale=log_scale, thread_count=thread_count)
    if is_dask_collection(data):
        return inputs.map_partitions(rank, partial(_summarize_variable, log_scale=log_scale))
    return rank(inputs.load_rows())


@dataclass(frozen=True)
class _Variables:
    """The values of the rows of `data` and `test_data`, and the medians of those of `data`."""

    names: pd.Index
    values: FloatArray  # n × p, with NaN also for an infinite value.
    has_infinity: BoolArray
    groups: IndexArray
    reference_count: int
    medians: FloatArray  # One row per group, and a last one of NaN for group -1.

    @classmethod
    def from_rows(cls, rows: GroupedRows) -> Self:
        data, test_data, _ = rows.selection
        # Each name is part of a result column's name, where 1 and "1" are equal.
        if len(set(map(str, data.columns))) < data.shape[1]:
            raise InputError(t"{Parameter('data')} repeats column names; rename them")
        table = stack_variables(data, test_data, min="lower", max="upper")
        # The values, their copies in a search, the contributions and the result.
        check_available_memory(
            8 * len(table) * (10 * table.shape[1] + 16), "the ranking", "Rank fewer rows at a time."
        )
        values = to_numeric_columns(table, is_gower_available=False).T
        is_infinite = np.isinf(values)
        values[is_infinite] = np.nan
        size, groups = len(data), rows.groups
        medians = aggregate_groups(values[:size], groups[:size], len(rows.group_labels), "median")
        return cls(table.columns, values, is_infinite.any(axis=1), groups, size, medians)

    def estimate_scales(self, log_scale: LogScale) -> pd.DataFrame:
        """Return each variable's logarithm and scale, from the rows of `data` that have a key."""
        rows = np.flatnonzero(self.groups[: self.reference_count] >= 0)
        values, groups = self.values[rows], self.groups[rows]
        if not len(rows):
            return pd.DataFrame(np.nan, self.names, ["shift", "knot", "scale"])
        modes = resolve_log_modes(log_scale, values, self.names, groups)
        logarithms = estimate_logarithms(values, modes)
        deviations = np.abs(_compute_deviations(values, self.medians[groups], logarithms))
        # Sorting makes the rounding of the sum independent of the row order.
        scales = [np.sum(x / len(x)) for x in (np.sort(x[~np.isnan(x)]) for x in deviations.T)]
        columns = {"shift": logarithms.shift, "knot": logarithms.knot, "scale": scales}
        return pd.DataFrame(columns, self.names)


def _compute_deviations(
    values: FloatArray, medians: FloatArray, logarithms: Logarithms
) -> FloatArray:
    with np.errstate(over="ignore", invalid="ignore"):
        is_rounding = np.abs(values - medians) <= RELATIVE_ROUNDING * np.abs(medians)
        deviations = np.where(is_rounding, 0, logarithms.apply(values) - logarithms.apply(medians))
    return deviations.clip(-np.finfo(float).max, np.finfo(float).max)


def _summarize_variable(rows: GroupedRows, log_scale: LogScale) -> pd.DataFrame:
    """Return the scale of the one variable of `rows`, whatever others `log_scale` names."""
    variables = _Variables.from_rows(rows)
    if isinstance(log_scale, list):
        log_scale = [name for name in log_scale if name in variables.names]
    return variables.estimate_scales(log_scale).reset_index(drop=True)


def _rank_groups(
    rows: GroupedRows,
    *,
    k: int | None,
    log_scale: LogScale,
    thread_count: int,
    shared: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return the result table. `shared` has the scales, if `rows` are only some of the groups."""
    options: dict[str, object] = {"method": "neighbors", "k": k or "auto", "log_scale": log_scale}
    if isinstance(log_scale, list):
        # Parquet stores ``attrs`` as JSON, which has no NumPy scalars or timestamps.
        options["log_scale"] = list(map(str, log_scale))
        log_scale = validate_column_names(log_scale, rows.selection.data.columns, "log_scale")
        if isinstance(rows.selection.data, IntData):
            log_scale = [f"{name} {bound}" for name in log_scale for bound in ("min", "max")]
    variables = _Variables.from_rows(rows)
    scales = variables.estimate_scales(log_scale) if shared is None else shared
    options["logarithms"] = list(map(str, variables.names[scales["shift"].notna().to_numpy()]))

    values, groups, start = variables.values, rows.groups, rows.start
    # A value cannot be compared if no row of its group in `data` has that variable.
    values[np.isnan(variables.medians)[groups]] = np.nan
    is_empty = np.isnan(values).all(axis=1)
    is_usable = (groups >= 0) & ~is_empty & ~variables.has_infinity
    reference = slice(variables.reference_count)
    sizes = np.bincount(groups[reference][is_usable[reference]], minlength=len(variables.medians))
    default_k = np.minimum(np.ceil(np.sqrt(sizes)), _MAX_DEFAULT_K)
    max_k = np.maximum(sizes - (not rows.has_test_data), 0)
    neighbor_counts = np.minimum(default_k if k is None else min(k, len(values)), max_k).astype(int)
    masks = {
        MISSING_KEY_REASON: groups[start:] < 0,
        "with an infinite value": variables.has_infinity[start:],
        "with no row to compare with": neighbor_counts[groups[start:]] == 0,
        "with no value to compare": is_empty[start:],
    }
    reason_indices = find_reasons(masks)
    rows.warn_about_unscored_rows(reason_indices, list(masks))

    scorer = _Scorer(variables, scales, rows.has_test_data)
    is_ranked_group = np.bincount(groups[start:][reason_indices < 0], minlength=len(sizes)) > 0
    scorer.score_groups(is_usable & is_ranked_group[groups], neighbor_counts, thread_count)
    contributions, top_indices = scorer.contributions, scorer.top_indices
    scores = np.where(reason_indices < 0, np.nansum(contributions, axis=1), np.nan)
    ranks = pd.Series(scores).groupby(groups[start:]).rank("min", ascending=False)
    top_values = values[start:][np.arange(len(scores)), top_indices]
    columns = {
        "score": scores,
        "rank": ranks.astype("Int64").array,
        "group_size": sizes[groups[start:]].astype(np.int64),
        "neighbor_count": np.where(reason_indices < 0, neighbor_counts[groups[start:]], 0),
        "top_variable": take_variable_names(variables.names, top_indices),
        "value": np.where(top_indices >= 0, top_values, np.nan),
        "expected": scorer.expected,
        "not_judged_reason": pd.Categorical.from_codes(reason_indices + 1, pd.Index(["", *masks])),
    }
    for name, contribution in zip(variables.names, contributions.T, strict=True):
        columns[f"{CONTRIBUTION_PREFIX}{name}"] = contribution
    return rows.build_result(columns, options)


class _Scorer:
    """Fills in the ranked rows' contributions, top variables and expected values."""

    def __init__(self, variables: _Variables, scales: pd.DataFrame, has_test_data: bool) -> None:
        self._variables = variables
        self._logarithms = Logarithms(scales["shift"].to_numpy(), scales["knot"].to_numpy())
        self._scales = scales["scale"].to_numpy()
        self._has_test_data = has_test_data
        self._start = variables.reference_count if has_test_data else 0
        self.contributions = np.full(variables.values[self._start :].shape, np.nan)
        self.top_indices = np.full(len(self.contributions), -1)
        self.expected = np.full(len(self.contributions), np.nan)

    def score_groups(self, mask: BoolArray, neighbor_counts: IndexArray, thread_count: int) -> None:
        """Score the rows in `mask`: large batches on all threads, and small ones on one each."""
        batches = list(self._iter_batches(np.flatnonzero(mask), neighbor_counts))
        max_row_count = np.count_nonzero(mask) / (4 * thread_count)
        for rows, k in batches:
            if len(rows) > max_row_count:
                self._score_batch(rows, k, thread_count)
        small_batches = [batch for batch in batches if len(batch[0]) <= max_row_count]
        map_in_threads(lambda batch: self._score_batch(*batch, 1), small_batches, thread_count)

    def _iter_batches(
        self, rows: IndexArray, neighbor_counts: IndexArray
    ) -> Iterator[tuple[IndexArray, int]]:
        """Yield the rows of whole groups that have the same number of neighbors, with it."""
        groups = self._variables.groups[rows]
        order = np.argsort(neighbor_counts, kind="stable")
        sizes = np.bincount(groups, minlength=len(order))[order]
        is_narrow = self.contributions.shape[1] < MAX_TREE_COLUMNS
        chunks = sizes.cumsum() // (_TREE_BATCH_ROWS if is_narrow else _EXHAUSTIVE_BATCH_ROWS)
        # Neither term decreases, so their sum changes wherever one of them does.
        batch_numbers = (chunks + neighbor_counts[order])[order.argsort()]
        for indices in _split_by_code(batch_numbers[groups]):
            yield rows[indices], int(neighbor_counts[groups[indices[0]]])

    def _score_batch(self, rows: IndexArray, k: int, thread_count: int) -> None:
        ranked_rows = rows[rows >= self._start]
        values, points, indices, counts = self._encode(rows[rows < self._variables.reference_count])
        queries = points
        if self._has_test_data:
            _, queries, indices, _ = self._encode(ranked_rows)
        is_observed = ~np.isnan(queries)
        if (is_missing := np.isnan(points)).any():
            points = np.where(is_missing, 0, points)  # The group's median.
        contributions = np.full(queries.shape, np.nan)
        top_indices, expected = np.empty(len(queries), np.intp), np.empty(len(queries))
        pattern_codes = np.zeros(len(queries), np.intp)
        if not is_observed.all():
            pattern_codes = find_distinct_rows(np.packbits(is_observed, axis=1).astype(float))[1]

        def explain_block(block: Neighborhoods) -> None:
            weights, targets = _compute_weights(block, k), subset[block.queries]
            differences = coordinates.take(block.indices, axis=0)
            differences -= subset_queries[block.queries, np.newaxis, 1:]
            means = np.einsum("mw,mwp->mp", weights, np.abs(differences, out=differences)) / k
            contributions[np.ix_(targets, columns[1:])] = means
            # Contributions that differ only by rounding tie, and the first variable wins.
            is_top = means * TIE_FACTOR >= means.max(axis=1, keepdims=True)
            top_indices[targets] = top = columns[1:][is_top.argmax(axis=1)] - 1
            expected[targets] = _compute_medians(values[block.indices, top[:, None]], weights, k)

        for subset in _split_by_code(pattern_codes):
            columns = np.flatnonzero(is_observed[subset[0]])
            if len(subset) == len(queries) and len(columns) == points.shape[1]:
                subspace, subset_queries = points, queries
            else:
                subspace, subset_queries = points[:, columns], queries[np.ix_(subset, columns)]
            coordinates = np.ascontiguousarray(subspace[:, 1:])
            visit_neighborhoods(
                explain_block,
                subspace,
                counts,
                subset_queries,
                k,
                degree=1,
                is_own_row_excluded=not self._has_test_data,
                thread_count=thread_count,
            )
        targets = ranked_rows - self._start
        self.contributions[targets] = contributions[indices, 1:]
        self.top_indices[targets], self.expected[targets] = top_indices[indices], expected[indices]

    def _encode(self, rows: IndexArray) -> tuple[FloatArray, FloatArray, IndexArray, IndexArray]:
        """Return the distinct rows' values and coordinates, each row's index, and their counts.

        A missing value is the group's median, and a missing coordinate NaN. The first coordinate
        separates the groups.
        """
        keyed = np.column_stack([self._variables.groups[rows], self._variables.values[rows]])
        distinct, indices, counts = find_distinct_rows(keyed)
        values, medians = distinct[:, 1:], self._variables.medians[distinct[:, 0].astype(int)]
        deviations = _compute_deviations(values, medians, self._logarithms)
        with np.errstate(all="ignore"):
            # A variable that never deviates in `data` has no unit for a deviation in `test_data`.
            coordinates = np.where(
                self._scales > 0, deviations / self._scales, NONZERO_SCORE * np.sign(deviations)
            ).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
        points = np.column_stack([_GROUP_SPACING * distinct[:, 0], coordinates])
        return np.where(np.isnan(values), medians, values), points, indices, counts


def _split_by_code(codes: IndexArray) -> list[IndexArray]:
    """Return the indices of each distinct code."""
    order = argsort_codes(codes)
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(codes) else []


def _compute_weights(block: Neighborhoods, k: int) -> FloatArray:
    """Return weights that add up to `k`. The rows that tie with the k-th share what remains."""
    nearer_counts = block.counts * (block.distances * TIE_FACTOR < block.radii)
    tied_counts = block.counts * (block.distances <= block.radii * TIE_FACTOR) - nearer_counts
    fractions = (k - nearer_counts.sum(axis=1)) / tied_counts.sum(axis=1)
    weights: FloatArray = nearer_counts + tied_counts * fractions[:, np.newaxis]
    return weights


def _compute_medians(values: FloatArray, weights: FloatArray, total: int) -> FloatArray:
    """Return the median of each row of `values`, whose `weights` add up to `total`."""
    order, rows = values.argsort(axis=1), np.arange(len(values))
    cumulative = take_from_rows(weights, order).cumsum(axis=1)
    lower, upper = (
        values[rows, order[rows, (cumulative > total / 2 * factor).argmax(axis=1)]]
        for factor in (1 / TIE_FACTOR, TIE_FACTOR)
    )
    medians: FloatArray = lower / 2 + upper / 2
    return medians

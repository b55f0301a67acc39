"""The columns that explain a score: its merge, and the variable that deviates most."""

from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout.ranking.distances import Dist
from pyintout.ranking.tables import contains_numbers, stack_variables, to_numeric_columns

DETAIL_COLUMNS = (
    "group_size",
    "cluster_size",
    "merge_height",
    "top_variable",
    "value",
    "median",
    "robust_z",
)

# Each factor makes its statistic estimate the standard deviation of normal data.
_MEDIAN_DEVIATION_FACTOR = 1.482602218505602
_MEAN_DEVIATION_FACTOR = 1.2533141373155003
# Relative differences up to this are rounding errors, as between 0.3 / 3 and 0.1.
_ROUNDING_TOLERANCE = 4 * np.finfo(np.float64).eps


def compute_details(
    scoring: FloatArray,
    data: object,
    test_data: object,
    groups: IndexArray,
    group_sizes: IndexArray,
    start: int,
) -> dict[str, Any]:
    """Return `DETAIL_COLUMNS` for the rows from index `start` on.

    `scoring` is the result of `score_rows`. It and `groups` cover the rows of `data` and of
    `test_data`. Group -1 has the rows with a missing key.
    """
    table = pd.DataFrame(index=range(len(groups)))
    if not isinstance(data, Dist | None):
        table = stack_variables(data, test_data, center="centers", range="ranges")
    variables = table.loc[:, [contains_numbers(column) for _, column in table.items()]]
    cluster_sizes = scoring[start:, 1]
    has_no_merge = np.isnan(cluster_sizes)
    return {
        "group_size": group_sizes[groups[start:]].astype(np.int64),
        "cluster_size": pd.arrays.IntegerArray(
            np.where(has_no_merge, 0, cluster_sizes).astype(np.int64), has_no_merge
        ),
        "merge_height": scoring[start:, 2].copy(),
        **_find_top_variables(variables, groups, start),
    }


def take_variable_names(columns: pd.Index, indices: IndexArray) -> Any:
    """Return an array of the names at `indices`, with a missing value for -1."""
    names: pd.Index = columns.to_flat_index()
    if not len(names):
        names = names.astype(str)
    elif names.dtype.kind in "iu":
        names = names.astype("Int64")
    return names.array.take(indices, allow_fill=True)


def aggregate_groups(values: FloatArray, groups: IndexArray, count: int, name: str) -> FloatArray:
    """Return the statistic `name` of each of `count` groups, and then NaN for group -1."""
    # Categorical keys spare pandas from factorizing the groups.
    keys = pd.CategoricalIndex(pd.Categorical.from_codes(groups, pd.RangeIndex(count + 1)))
    statistics = pd.DataFrame(values, copy=False).groupby(keys, observed=False).agg(name)
    return np.asarray(statistics, np.float64).reshape(count + 1, *values.shape[1:])


def _find_top_variables(variables: pd.DataFrame, groups: IndexArray, start: int) -> dict[str, Any]:
    """Return each row's variable of largest absolute robust z; the first one wins a tie."""
    row_count = len(groups) - start
    top_indices = np.full(row_count, -1)
    statistics = {name: np.full(row_count, np.nan) for name in ("value", "median", "robust_z")}
    for index, column in enumerate(to_numeric_columns(variables)):
        values = np.where(np.isfinite(column) & (groups >= 0), column, np.nan)
        medians, z_scores = _compute_robust_z(values, groups)
        largest = np.nan_to_num(np.abs(statistics["robust_z"]), nan=-1)
        is_larger = np.abs(z_scores[start:]) > largest
        top_indices[is_larger] = index
        for target, source in zip(statistics.values(), (values, medians, z_scores), strict=True):
            np.copyto(target, source[start:], where=is_larger)
    return {"top_variable": take_variable_names(variables.columns, top_indices), **statistics}


def _compute_robust_z(values: FloatArray, groups: IndexArray) -> tuple[FloatArray, FloatArray]:
    """Return the median of each value's group, and the value's robust z.

    The scale is the median absolute deviation. That is 0 if most values are equal, and the mean
    absolute deviation then replaces it.
    """
    count = int(groups.max(initial=0)) + 1
    medians = aggregate_groups(values, groups, count, "median")[groups]
    deviations = values - medians
    deviations[np.abs(deviations) <= _ROUNDING_TOLERANCE * np.abs(medians)] = 0
    scales = _MEDIAN_DEVIATION_FACTOR * aggregate_groups(abs(deviations), groups, count, "median")
    fallback_scales = _MEAN_DEVIATION_FACTOR * aggregate_groups(
        abs(deviations), groups, count, "mean"
    )
    scales = np.where(scales > 0, scales, fallback_scales)
    return medians, deviations / np.where(scales > 0, scales, 1)[groups]

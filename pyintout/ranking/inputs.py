"""Select the columns to rank on and the columns to keep, and convert the former to coordinates."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyintout._utils.labels import is_default_index
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.intervals.container import IntData, require_int_data
from pyintout.ranking.config import RankingConfig
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.metrics import build_metric_coordinates
from pyintout.ranking.tables import contains_categories, contains_numbers
from pyintout.robust.distances import IntervalMetric, embed_intervals
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.random import RRandom
from pyintout.tables.keys import (
    build_ambiguous_kept_error,
    select_kept_columns,
    validate_column_names,
)

type ColumnNames = Hashable | Sequence[Hashable]


class Selection[Rows](NamedTuple):
    """The variables of `data` and `test_data`, and the kept columns of the ranked rows."""

    data: Rows
    test_data: Rows | None
    kept: pd.DataFrame | None


def select_columns(
    data: pd.DataFrame | IntData,
    test_data: Any,
    columns: ColumnNames | None,
    keep_columns: object,
    dist: str | None,
    key_names: Sequence[Hashable] = (),
) -> Selection[Any]:
    """Apply `columns` and `keep_columns`.

    The default variables exclude `key_names`, and kept columns that the distance `dist` cannot use.
    """
    if isinstance(data, IntData):
        return _select_interval_columns(data, test_data, columns, keep_columns)
    if columns is None and keep_columns is None and not key_names:
        return Selection(data, test_data, None)
    ranked, ranked_name = (data, "data") if test_data is None else (test_data, "test_data")
    kept, kept_names = select_kept_columns(ranked, keep_columns, ranked_name)
    if columns is None:
        names = list(dict.fromkeys(_get_default_variables(data, key_names, kept_names, dist)))
    else:
        names = validate_column_names(columns, data.columns, "columns")
    if not names:
        raise InputError(t"there is no column to rank on; name one in {Parameter('columns')}")
    if test_data is not None:
        if columns is not None:
            test_data = test_data[
                validate_column_names(names, test_data.columns, "columns", "test_data")
            ]
        else:
            excluded = [name for name in (*key_names, *kept_names) if name not in names]
            test_data = test_data.loc[:, ~test_data.columns.isin(excluded)]
    return Selection(data.loc[:, names], test_data, kept)


def _select_interval_columns(
    data: IntData, test_data: object, columns: ColumnNames | None, keep_columns: object
) -> Selection[IntData]:
    """Apply `columns` and `keep_columns` to interval data."""
    if test_data is not None:
        if not isinstance(test_data, IntData):
            raise InputTypeError(
                t"data contains intervals, so {Parameter('test_data')} must be an IntData too; "
                t"build it with int_data"
            )
        if not len(test_data):
            raise InputError(t"{Parameter('test_data')} has no rows")
    ranked, ranked_name = (data, "data") if test_data is None else (test_data, "test_data")
    kept, _ = select_kept_columns(pd.DataFrame(index=ranked.index), keep_columns, ranked_name)
    if columns is not None:
        names = validate_column_names(columns, data.columns, "columns")
        data = data.loc[:, names]
        if test_data is not None:
            validate_column_names(names, test_data.columns, "columns", "test_data")
            test_data = test_data.loc[:, names]
    return Selection(data, test_data, kept)


def label_test_columns(data: pd.DataFrame, test_data: pd.DataFrame) -> pd.DataFrame:
    """Give unlabeled `test_data` the column names of `data`, by position."""
    is_unlabeled = is_default_index(test_data.columns) and test_data.shape[1] == data.shape[1]
    if is_unlabeled and not test_data.columns.isin(data.columns).all():
        return test_data.set_axis(data.columns, axis=1)
    return test_data


def check_fit_applies(fit: ImcdFit | None, config: RankingConfig) -> None:
    """Raise `InputError` if `fit` would be ignored."""
    if fit is not None and config.dist != "imah":
        raise InputError(
            t"{Parameter('fit')} applies only to intervals with "
            t"{Parameter('clus', 'imah', key='dist')}"
        )


def build_interval_coordinates(
    data: IntData,
    test_data: IntData | None,
    config: RankingConfig,
    fit: ImcdFit | None,
    seed: int | RRandom,
) -> Coordinates:
    """Return points whose Euclidean distances equal the distances between the intervals."""
    metric: IntervalMetric = "imah" if config.dist == "imah" else "mallows"
    points = embed_intervals(require_int_data(data), metric, fit=fit, seed=seed, others=test_data)
    columns = np.array(points.T, order="C")
    return config.apply_power(build_metric_coordinates(columns, "euclidean"))


def list_options(
    config: RankingConfig, fit: ImcdFit | None, seed: int | RRandom
) -> dict[str, object]:
    """Return the settings that affect the scores."""
    options = config.get_options()
    if config.dist == "imah" and fit is None and isinstance(seed, int):
        options["seed"] = seed
    return options


def _get_default_variables(
    data: pd.DataFrame,
    key_names: Sequence[Hashable],
    kept_names: list[Hashable],
    dist: str | None,
) -> list[Hashable]:
    """Return the columns other than the keys and the kept columns that cannot be ranked on."""
    names = []
    ambiguous_names = []
    for name, column in data.items():
        if name in key_names:
            continue
        if name not in kept_names:
            names.append(name)
        elif is_rankable_column(column, dist):
            ambiguous_names.append(name)
    if names and ambiguous_names:
        raise build_ambiguous_kept_error(names, ambiguous_names)
    return names or ambiguous_names


def is_rankable_column(column: pd.Series, dist: str | None) -> bool:
    """Return whether the distance named `dist` supports the type of `column`."""
    return contains_numbers(column) or (dist == "gower" and contains_categories(column))

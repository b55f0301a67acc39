"""Resolve a grouping argument to key columns, and number the groups."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import IndexArray
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, InputTypeError, Parameter

type GroupKeys = Hashable | Sequence[Hashable] | ArrayLike | pd.DataFrame | Mapping[Any, Hashable]

# The names of the caller's table parameter and grouping parameter, for messages.
_PARAMETER_NAMES = ("microdata", "agrby")


def get_key_names(
    columns: pd.Index, agrby: Any, names: tuple[str, str] = _PARAMETER_NAMES
) -> list[Hashable] | None:
    """Return the columns that `agrby` names, or None if it is one label per row."""
    data, by = names[0], Parameter(names[1])
    if not columns.is_unique:
        duplicates = format_labels(columns[columns.duplicated()])
        raise InputError(f"{data} repeats the columns {duplicates}")
    if pd.api.types.is_scalar(agrby):
        if agrby not in columns:
            raise InputError(t"{by} is {agrby!r}, but {data} has {format_labels(columns, 10)}")
        return [agrby]
    is_names = (
        isinstance(agrby, list | tuple)
        and 0 < len(agrby) <= len(columns)
        and all(pd.api.types.is_hashable(name) and name in columns for name in agrby)
        and len(set(agrby)) == len(agrby)
    )
    return list(agrby) if is_names else None


def factorize_groups(
    keys: pd.DataFrame, names: tuple[str, str] = _PARAMETER_NAMES
) -> tuple[IndexArray, pd.Index]:
    """Return each row's group, or −1 if a key is missing, and the groups' keys in order.

    The order is that of a categorical's levels, and otherwise sorted; several keys sort as tuples.
    """
    codes, first_level = _factorize_key(keys.iloc[:, 0], names[1])
    if keys.shape[1] == 1:
        return codes, first_level
    levels, level_codes = [first_level], [np.arange(len(first_level))]
    for k in range(1, keys.shape[1]):
        inner_codes, level = _factorize_key(keys.iloc[:, k], names[1])
        labeled_mask = (codes >= 0) & (inner_codes >= 0)
        combined_codes = (codes * len(level) + inner_codes)[labeled_mask]
        codes = np.full(len(keys), -1)
        codes[labeled_mask], pairs = pd.factorize(combined_codes, sort=True)
        level_codes = [*(outer[pairs // len(level)] for outer in level_codes), pairs % len(level)]
        levels.append(level)
    arrays = [level.take(indices) for level, indices in zip(levels, level_codes, strict=True)]
    return codes, pd.MultiIndex.from_arrays(arrays)


def normalize_group_labels(groups: pd.Index) -> pd.Index:
    """Return the groups' keys with the same dtypes whether or not Dask has converted them."""
    if isinstance(groups, pd.MultiIndex):
        levels = [groups.get_level_values(k) for k in range(groups.nlevels)]
        return pd.MultiIndex.from_arrays([normalize_group_labels(level) for level in levels])
    if isinstance(groups, pd.CategoricalIndex):
        groups = groups.astype(groups.categories.dtype)
    return groups.astype("str") if groups.dtype.name == "string" else groups


def format_group_labels(groups: pd.Index) -> pd.Index:
    """Return one flat label per group, joining several keys with ``_``."""
    if not isinstance(groups, pd.MultiIndex):
        return normalize_group_labels(groups)
    labels, *other_keys = (
        level.astype(str).take(codes)
        for level, codes in zip(groups.levels, groups.codes, strict=True)
    )
    for key in other_keys:
        labels = labels + "_" + key
    if not labels.is_unique:
        raise InputError(
            t"different values of {Parameter('agrby')} join to the same label, "
            t"{format_labels(labels[labels.duplicated()])}: remove the underscores from the keys"
        )
    return labels.rename(None)


def to_record_frame(table: Any, name: str) -> pd.DataFrame:
    """Return a DataFrame unchanged, and an array as a DataFrame; `name` is for the message."""
    if isinstance(table, pd.DataFrame):
        return table
    if not pd.api.types.is_list_like(table, allow_sets=False):
        raise InputTypeError(f"{name} must be a DataFrame or an array, not {type(table).__name__}")
    return pd.DataFrame(table, copy=False)


def _factorize_key(key: "pd.Series[Any]", name: str) -> tuple[IndexArray, pd.Index]:
    is_ordinal = isinstance(key.dtype, np.dtype | pd.DatetimeTZDtype) and key.dtype.kind in "iuM"
    if is_ordinal and len(key) and key.is_monotonic_increasing:
        # Sorted keys, such as periods, need no hash table.
        values = key.to_numpy(key.dtype.base)  # type: ignore[union-attr]
        starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
        codes = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(key)))
        return codes, pd.Index(key.array[starts]).set_names([key.name])
    try:
        codes, uniques = pd.factorize(key, sort=True)
    except TypeError as error:
        raise InputTypeError(
            t"the labels in {Parameter(name)} must be of one sortable type: {error}"
        ) from None
    return codes, uniques.set_names([key.name])

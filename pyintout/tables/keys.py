"""Resolve a `by` argument to key columns. Every grouped function calls `split_keys`."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from pyintout._utils.groups import get_key_names
from pyintout._utils.labels import get_label_indices
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.tables.frames import to_pandas


def split_keys(
    table: pd.DataFrame,
    by: Any,
    names: tuple[str, str] = ("data", "by"),
    *,
    is_labeled: bool = True,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the columns of `table` that are not keys, and the keys, both on its index.

    Parameters
    ----------
    table : DataFrame
        Its index may repeat. For an `IntData`, pass an empty table with its index.
    by
        Names of columns or of index levels, or one label per row; a label may be missing.
    names : tuple of str
        The caller's names for `table` and `by`, for messages.
    is_labeled : bool
        Whether the index of `table` is the user's. If so, pandas labels are aligned with it.
        Otherwise, and for labels without an index, rows are paired by position.
    """
    levels: list[Hashable] = [x for x in table.index.names if x is not None and x not in table]
    candidates = table.columns.append(pd.Index(levels)) if levels else table.columns
    if pd.api.types.is_scalar(by) and not table.shape[1] and by not in levels:
        raise InputError(
            t"{Parameter(names[1])} must be one label for each of the {len(table):,} rows, or name "
            t"a level of the index; got {by!r}, and the index has "
            t"{format_labels(levels) or 'no named level'}"
        )
    if key_names := get_key_names(candidates, by, names):
        keys = [
            table.index.get_level_values(name).array if name in levels else table[name].array  # type: ignore[arg-type]
            for name in key_names
        ]
        key_frame = pd.DataFrame(dict(zip(key_names, keys, strict=True)), table.index, copy=False)
        return table.drop(columns=[x for x in key_names if x not in levels]), key_frame
    key_frame = _align_labels(table, by, names, is_labeled)
    # As in pandas, a column passed as itself is a key, and not also a variable.
    column_names = [x for x, key in key_frame.items() if x in table and key.equals(table[x])]
    return table.drop(columns=column_names), key_frame


def _align_labels(
    table: pd.DataFrame, labels: Any, names: tuple[str, str], is_labeled: bool
) -> pd.DataFrame:
    keys, has_index = _to_key_frame(labels, names[1])
    if len(keys) != len(table):
        could_be_names = len(keys) <= table.shape[1]
        unknown_names = [x for x in keys.iloc[:, 0] if x not in table] if could_be_names else []
        detail = (
            f"{names[0]} has no column {format_labels(unknown_names)}"
            if unknown_names
            else f"got {len(keys):,} labels"
        )
        raise InputError(
            t"{Parameter(names[1])} must be column names, or one label for each of the "
            t"{len(table):,} rows; {detail}"
        )
    if has_index and is_labeled and not keys.index.equals(table.index):
        keys = keys.iloc[get_label_indices(table.index, keys.index, len(keys), names[1])]
    return keys.set_axis(table.index)


def _to_key_frame(labels: Any, name: str) -> tuple[pd.DataFrame, bool]:
    """Return one column per key, and whether its index identifies the rows."""
    if isinstance(labels, list) and labels and isinstance(to_pandas(labels[0]), pd.Series):
        parts = [_to_key_frame(key, name) for key in labels]
        has_index = all(has_index for _, has_index in parts)
        frames = [frame if has_index else frame.reset_index(drop=True) for frame, _ in parts]
        return pd.concat(frames, axis=1), has_index
    has_index = isinstance(labels, pd.DataFrame | pd.Series | dict)
    labels = to_pandas(labels)
    if isinstance(labels, pd.DataFrame) and labels.shape[1]:
        return labels, has_index
    if isinstance(labels, pd.Index):
        return labels.to_frame(index=False).set_axis(labels.names, axis=1), False
    if not pd.api.types.is_list_like(labels, allow_sets=False) or getattr(labels, "ndim", 1) != 1:
        raise InputTypeError(
            t"{Parameter(name)} must be column names, or one label per row; got {labels!r:.60}"
        )
    key = pd.Series(labels, copy=False)
    return key.to_frame(key.name), has_index

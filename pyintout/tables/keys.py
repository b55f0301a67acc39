"""The columns that accompany the variables: the keys of `by`, and `keep_columns`."""

from collections.abc import Hashable, Iterable, Sequence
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


def validate_column_names(
    requested: Any, available: pd.Index, parameter_name: str, table_name: str = "data"
) -> list[Hashable]:
    """Return one name or several as a list without repeats, if all are in `available`."""
    names = list(requested) if pd.api.types.is_list_like(requested) else [requested]
    missing = [x for x in names if not pd.api.types.is_hashable(x) or x not in available]
    if missing:
        raise InputError(
            t"{Parameter(parameter_name)} has {format_labels(missing)}, but "
            t"{Parameter(table_name)} has {format_labels(available, 10)}"
        )
    return list(dict.fromkeys(names))


def select_kept_columns(
    table: pd.DataFrame, keep_columns: object, table_name: str = "data"
) -> tuple[pd.DataFrame | None, list[Hashable]]:
    """Return the kept columns on the index of `table`, and those that are named in `table`.

    `keep_columns` is None, column names, or a table or column with one row per row of `table`.
    For an `IntData`, pass an empty table with its index.
    """
    if keep_columns is None:
        return None, []
    kept = to_pandas(keep_columns)
    if isinstance(kept, pd.DataFrame | pd.Series):
        labels = kept.index if isinstance(keep_columns, pd.DataFrame | pd.Series) else None
        rows = get_label_indices(table.index, labels, len(kept), "keep_columns")
        return pd.DataFrame(kept).iloc[rows].set_axis(table.index), []
    if not table.shape[1]:
        raise InputTypeError(
            t"with intervals or distances, {Parameter('keep_columns')} must be a table with one "
            t"row for each row of {Parameter(table_name)}; got {keep_columns!r:.60}"
        )
    names = validate_column_names(keep_columns, table.columns, "keep_columns", table_name)
    return table[names], names


def build_ambiguous_kept_error(
    names: Sequence[Hashable], kept_names: Sequence[Hashable]
) -> InputError:
    """Return the error for kept columns that may or may not be variables, beside `names`."""
    return InputError(
        t"{Parameter('keep_columns')} has {format_labels(kept_names)}, which could also be "
        t"a variable. Name the variables: {Parameter('columns', list(names))} or "
        t"{Parameter('columns', [*names, *kept_names])}"
    )


def get_kept_output_names(
    kept_names: Iterable[Hashable], result_names: Iterable[Hashable]
) -> list[Hashable]:
    """Return the kept columns' names, with ``_`` appended to those that are in `result_names`."""
    kept_names = list(kept_names)
    reserved_names = set(result_names)
    output_names = []
    for name in kept_names:
        if name in reserved_names:
            while name in reserved_names or name in kept_names:
                name = f"{name}_"
        output_names.append(name)
    return output_names


def prepend_kept_columns(results: pd.DataFrame, kept: pd.DataFrame | None) -> pd.DataFrame:
    """Return the columns of `kept` followed by those of `results`, with rows paired by position."""
    if kept is None:
        return results
    names = get_kept_output_names(kept.columns, results.columns)
    parts = [kept.set_axis(names, axis=1), results]
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return table.set_axis(results.index)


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

"""Labeled data: align input by label, select as pandas does, and copy pandas attributes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, to_float_array
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, Parameter, Subject, to_message_part


def is_default_index(labels: pd.Index) -> bool:
    """Return whether `labels` are pandas' default, 0, 1, 2, …."""
    return labels.dtype.kind in "iu" and labels.equals(pd.RangeIndex(len(labels)))


def get_label_indices(
    expected_labels: pd.Index, input_labels: pd.Index | None, size: int, name: Subject
) -> IndexArray:
    """Return the index of each expected label among the `size` entries of an input.

    If either side has no labels, the entries are matched by position.
    """
    subject, expected_size = to_message_part(name), len(expected_labels)
    if input_labels is not None and _is_matched_by_label(expected_labels, input_labels):
        if not input_labels.is_unique:
            duplicates = input_labels[input_labels.duplicated()].unique()
            raise InputError(t"{subject} repeats {format_labels(duplicates)}")
        indices = input_labels.get_indexer(expected_labels)
        if (indices < 0).any():
            raise InputError(
                t"{subject} is missing {format_labels(expected_labels[indices < 0])}; "
                t"it has {format_labels(input_labels)}"
            )
        if size == expected_size:
            return indices
        if len(extra_labels := input_labels.difference(expected_labels, sort=False)):
            raise InputError(
                t"{subject} has {size} entries; expected {expected_size}, "
                t"without {format_labels(extra_labels)}"
            )
    if size != expected_size:
        raise InputError(t"{subject} has {size} entries; expected {expected_size}")
    return np.arange(size)


def align_vector(values: Any, labels: pd.Index, name: Subject) -> FloatArray:
    """Return one finite number per label."""
    if isinstance(values, dict):
        values = pd.Series(values)
    elif isinstance(values, pd.DataFrame) and 1 in values.shape:
        values = values.iloc[:, 0] if values.shape[1] == 1 < len(labels) else values.iloc[0]
    vector = np.atleast_1d(to_float_array(values, name).squeeze())
    if vector.ndim != 1:
        raise InputError(
            t"{to_message_part(name)} must be a vector of {len(labels)}; got shape {vector.shape}"
        )
    input_labels = values.index if isinstance(values, pd.Series) else None
    indices = get_label_indices(labels, input_labels, len(vector), name)
    return _validate_finite(vector[indices], name)


def align_matrix(values: Any, labels: pd.Index, name: Subject) -> FloatArray:
    """Return a finite square matrix with one row and one column per label."""
    matrix = np.atleast_2d(to_float_array(values, name))
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            t"{to_message_part(name)} must be a square matrix; got shape {matrix.shape}"
        )
    rows = columns = None
    if isinstance(values, pd.DataFrame):
        # A matrix labeled on one axis only has the same order on the other.
        rows = values.columns if is_default_index(values.index) else values.index
        columns = rows if is_default_index(values.columns) else values.columns
    indices = [get_label_indices(labels, axis, len(matrix), name) for axis in (rows, columns)]
    return _validate_finite(matrix[np.ix_(*indices)], name)


def align_subset_mask(z: Any, labels: pd.Index) -> BoolArray:
    """Return R's 0/1 vector `z` as a mask over the labeled rows."""
    flags = align_vector(z, labels, "z")
    subset_mask: BoolArray = flags == 1
    if (is_invalid := ~subset_mask & (flags != 0)).any():
        raise InputError(
            t"{Parameter('z')} must contain only 0, 1 or booleans; "
            t"got {flags[is_invalid][0]} at index {format_labels(labels[is_invalid][:1])}"
        )
    if not subset_mask.any():
        raise InputError(t"{Parameter('z')} selects no row")
    return subset_mask


def _is_matched_by_label(expected_labels: pd.Index, input_labels: pd.Index) -> bool:
    if input_labels.equals(expected_labels):
        return False
    if len(input_labels) == len(expected_labels) and expected_labels.isin(input_labels).all():
        return True
    return not (is_default_index(input_labels) or is_default_index(expected_labels))


def _validate_finite(values: FloatArray, name: Subject) -> FloatArray:
    if not np.isfinite(values).all():
        raise InputError(t"{to_message_part(name)} has a missing or infinite value")
    return values


def select_indices(labels: pd.Index, key: Any, *, by_label: bool = True) -> IndexArray:
    """Return the indices that pandas selects for `key`: a label, list, slice or mask."""
    all_indices = pd.Series(np.arange(len(labels)), labels)
    if by_label and _is_tuple_label(key, labels):
        key = [key]
    indices = all_indices.loc[key] if by_label else all_indices.iloc[key]
    return np.atleast_1d(np.asarray(indices, dtype=np.intp))


def _is_tuple_label(key: Any, labels: pd.Index) -> bool:
    is_flat = isinstance(key, tuple) and all(map(pd.api.types.is_scalar, key))
    return is_flat and key in labels.to_flat_index()


@dataclass(frozen=True)
class Indexer[Selected]:
    """Convert ``[rows]`` or ``[rows, columns]`` to indices, and pass them to `take`."""

    take: Callable[[IndexArray, IndexArray], Selected]
    index: pd.Index
    columns: pd.Index
    by_label: bool

    def __getitem__(self, key: Any) -> Selected:
        has_two_axes = isinstance(key, tuple) and len(key) == 2
        if not has_two_axes or (self.by_label and _is_tuple_label(key, self.index)):
            key = key, slice(None)
        rows, columns = key
        return self.take(
            select_indices(self.index, rows, by_label=self.by_label),
            select_indices(self.columns, columns, by_label=self.by_label),
        )


@dataclass(frozen=True)
class RowIndexer[Selected]:
    """Convert ``[rows]`` to indices, and pass them to `take`."""

    take: Callable[[IndexArray], Selected]
    index: pd.Index
    by_label: bool

    def __getitem__(self, key: Any) -> Selected:
        return self.take(select_indices(self.index, key, by_label=self.by_label))


class CopyOnAccessMixin:
    """Return copies of pandas attributes, so that ``d = fit.robust_dist; d **= 0.5`` is safe."""

    # Hidden from type checkers, which would otherwise accept any attribute name.
    if not TYPE_CHECKING:

        def __getattribute__(self, name):
            value = object.__getattribute__(self, name)
            return value.copy() if isinstance(value, pd.Series | pd.DataFrame | pd.Index) else value

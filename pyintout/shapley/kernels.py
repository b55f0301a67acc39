"""Shapley values, their decomposition and their interactions, on plain arrays.

With G = Σ⁻¹∘K (see `pyintout.intervals.geometry`), the values φ are the row sums of G, and the
interactions are 2G − diag(φ). Each kernel fills `out` for one block of rows.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray, IndexArray, iter_row_blocks, validate_integer
from pyintout._utils.memory import check_available_memory
from pyintout._utils.messages import validate_option
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.geometry import Geometry, Kernel, multiply_rows, sum_contributions

type PairOrder = Literal["positive", "absolute"]
# For each row, k pairs coded as ``first * p + second``, and their interactions.
type TopPairs = tuple[IndexArray, FloatArray]

_BYTES_PER_PAIR = 96


def allocate_result(row_count: int, shape: tuple[int, ...]) -> FloatArray:
    """Return an uninitialized array of `shape` for each row, or raise `TooLargeError`."""
    dimensions = " × ".join(f"{length:,}" for length in (row_count, *shape))
    check_available_memory(
        8 * row_count * math.prod(shape),
        f"a result of {dimensions} values",
        "Select fewer rows. An Explanation's top_pairs and iter_interaction_frames work in blocks.",
    )
    return np.empty((row_count, *shape))


def apply_in_blocks(
    kernel: Kernel,
    geometry: Geometry,
    centers: FloatArray,
    ranges: FloatArray,
    shape: tuple[int, ...],
) -> FloatArray:
    """Return the kernel's result, of `shape` for each row, with NaN for a missing variable."""
    out = allocate_result(len(centers), shape)

    def fill_block(rows: slice) -> None:
        missing_mask = geometry.apply_kernel(kernel, centers[rows], ranges[rows], out[rows])
        if missing_mask is not None:
            np.moveaxis(out[rows], -1, 1)[missing_mask] = np.nan
            if kernel is fill_interactions:
                out[rows][missing_mask] = np.nan

    map_in_threads(fill_block, list(iter_row_blocks(len(centers), math.prod(shape))))
    return out


def fill_shapley_values(
    geometry: Geometry, offsets: FloatArray, spreads: FloatArray, out: FloatArray
) -> None:
    """Fill n × p Shapley values."""
    out[:] = geometry.compute_contributions(offsets, spreads)
    sum_contributions(out)  # Raises if a sum overflows or is negative.


def fill_decomposition(
    geometry: Geometry, offsets: FloatArray, spreads: FloatArray, out: FloatArray
) -> None:
    """Fill n × terms × p values: centers, ranges and, with three terms, their cross term."""
    precision, latent = geometry.precision, geometry.latent
    latent_shifts = spreads * latent.means
    shifts = offsets - latent_shifts
    weighted_shifts = multiply_rows(shifts, precision)
    out[:, 0] = shifts * weighted_shifts
    out[:, 1] = spreads * multiply_rows(spreads, precision * latent.second_moments)
    if out.shape[1] == 3:
        out[:, 2] = (
            shifts * multiply_rows(latent_shifts, precision) + latent_shifts * weighted_shifts
        )
    sum_contributions(out.reshape(len(out), -1))


def fill_interactions(
    geometry: Geometry, offsets: FloatArray, spreads: FloatArray, out: FloatArray
) -> None:
    """Fill n × p × p interactions."""
    shapley_values = geometry.compute_contributions(offsets, spreads)
    sum_contributions(shapley_values)
    n, p = offsets.shape
    entries = out.reshape(n, p * p)
    np.einsum("ij,ik->ijk", offsets, offsets, out=out)
    entries *= 2 * geometry.precision.reshape(-1, p * p)
    if spreads.any():
        spread_terms = np.einsum("ij,ik->ijk", spreads, spreads).reshape(n, p * p)
        spread_terms *= 2 * geometry.spread_precision.reshape(-1, p * p)
        entries += spread_terms
    entries[:, :: p + 1] -= shapley_values


def select_top_pairs(
    get_matrices: Callable[[slice], FloatArray], n: int, p: int, k: int, order: PairOrder
) -> TopPairs:
    """Return each row's `k` top pairs, from the interactions of one block of rows at a time.

    Where a row has fewer than `k` eligible pairs, the code is −1 and the interaction is NaN.
    """
    all_codes = _get_pair_codes(p)
    codes, interactions = np.full((n, k), -1, dtype=np.intp), np.full((n, k), np.nan)

    def fill_block(rows: slice) -> None:
        entries = get_matrices(rows).reshape(-1, p * p).take(all_codes, axis=1)
        # fmax replaces the NaN of a missing variable with a key that is never eligible.
        keys = np.fmax(np.abs(entries), -1) if order == "absolute" else np.fmax(entries, 0)
        if k == 1:
            top = keys.argmax(axis=1, keepdims=True)
        else:
            top = np.argsort(-keys, axis=1, kind="stable")[:, :k]
        values = entries[np.arange(len(entries))[:, None], top]
        is_eligible = ~np.isnan(values) if order == "absolute" else values > 0
        codes[rows] = np.where(is_eligible, all_codes[top], -1)
        interactions[rows] = np.where(is_eligible, values, np.nan)

    if p > 1:
        map_in_threads(fill_block, list(iter_row_blocks(n, p * p)))
    return codes, interactions


def build_top_pairs_frame(
    select: Callable[[int, PairOrder], TopPairs],
    index: pd.Index,
    columns: pd.Index,
    k: int,
    order: PairOrder,
) -> pd.DataFrame:
    """List each row's `k` top pairs, or all its pairs if there are fewer."""
    validate_option(order, PairOrder, "order")
    if validate_integer(k, "k") < 1:
        raise InputError(t"{Parameter('k')} must be at least 1; got {k}")
    n, p = len(index), len(columns)
    k = min(int(k), p * (p - 1) // 2)
    check_available_memory(
        _BYTES_PER_PAIR * n * k, f"{k} pairs for each of {n:,} rows", t"Decrease {Parameter('k')}."
    )
    codes, interactions = select(k, order)
    codes = codes.ravel()
    table = {
        "variable_1": take_labels(columns, codes // p),
        "variable_2": take_labels(columns, np.where(codes < 0, -1, codes % p)),
        "interaction": interactions.ravel(),
    }
    return pd.DataFrame(table, index=index.repeat(k))


def take_labels(labels: pd.Index, indices: IndexArray) -> pd.Index:
    """Return ``labels[indices]``, with a missing value for −1."""
    labels = labels.to_flat_index()
    if (indices >= 0).all():
        return labels[indices]
    # An integer index cannot contain a missing value.
    nullable_labels = labels.astype(object) if labels.dtype.kind in "iub" else labels
    return nullable_labels.take(indices, allow_fill=True, fill_value=np.nan)


@lru_cache(maxsize=1)
def _get_pair_codes(p: int) -> IndexArray:
    first, second = np.triu_indices(p, 1)
    codes: IndexArray = first * p + second
    return codes

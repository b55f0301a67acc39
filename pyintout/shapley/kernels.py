"""Shapley values, their decomposition and their interactions, on plain arrays.

With G = Σ⁻¹∘K (see `pyintout.intervals.geometry`), the values φ are the row sums of G, and the
interactions are 2G − diag(φ). Each kernel fills `out` for one block of complete rows.
"""

import math
from collections.abc import Callable

import numpy as np

from pyintout._utils.arrays import FloatArray, iter_row_blocks
from pyintout._utils.memory import check_available_memory
from pyintout._utils.threads import map_in_threads
from pyintout.intervals.geometry import Geometry, sum_contributions
from pyintout.shapley.incomplete import iter_missing_patterns

type Kernel = Callable[[Geometry, FloatArray, FloatArray, FloatArray], None]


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
    """Return the kernel's result, of `shape` for each row, allocating no other large array."""
    out = allocate_result(len(centers), shape)
    map_in_threads(
        lambda rows: apply_kernel(kernel, geometry, centers[rows], ranges[rows], out[rows]),
        list(iter_row_blocks(len(centers), math.prod(shape))),
    )
    return out


def apply_kernel(
    kernel: Kernel, geometry: Geometry, centers: FloatArray, ranges: FloatArray, out: FloatArray
) -> FloatArray:
    """Fill and return `out` for one block of rows, with NaN for their missing variables."""
    if not np.isnan(centers).any():
        kernel(geometry, centers, ranges, out)
        return out
    for pattern in iter_missing_patterns(geometry, centers, ranges):
        values = np.empty((len(pattern.rows), *out.shape[1:]))
        kernel(pattern.geometry, pattern.centers, pattern.ranges, values)
        values[..., pattern.missing_mask] = np.nan
        if kernel is fill_interactions:
            values[:, pattern.missing_mask] = np.nan
        out[pattern.rows] = values
    return out


def fill_shapley_values(
    geometry: Geometry, centers: FloatArray, ranges: FloatArray, out: FloatArray
) -> None:
    """Fill n × p Shapley values."""
    out[:] = geometry.compute_contributions(*geometry.compute_deviations(centers, ranges))
    sum_contributions(out)  # Raises if a sum overflows or is negative.


def fill_decomposition(
    geometry: Geometry, centers: FloatArray, ranges: FloatArray, out: FloatArray
) -> None:
    """Fill n × terms × p values: centers, ranges and, with three terms, their cross term."""
    precision, latent = geometry.precision, geometry.latent
    shifts = centers - geometry.mean_c
    spreads = (ranges - geometry.mean_r) / 2
    weighted_shifts = shifts @ precision
    out[:, 0] = shifts * weighted_shifts
    out[:, 1] = spreads * (spreads @ (precision * latent.second_moments))
    if out.shape[1] == 3:
        latent_shifts = spreads * latent.means
        out[:, 2] = shifts * (latent_shifts @ precision) + latent_shifts * weighted_shifts
    sum_contributions(out.reshape(len(out), -1))


def fill_interactions(
    geometry: Geometry, centers: FloatArray, ranges: FloatArray, out: FloatArray
) -> None:
    """Fill n × p × p interactions."""
    offsets, spreads = geometry.compute_deviations(centers, ranges)
    shapley_values = geometry.compute_contributions(offsets, spreads)
    sum_contributions(shapley_values)
    n, p = offsets.shape
    entries = out.reshape(n, p * p)
    np.einsum("ij,ik->ijk", offsets, offsets, out=out)
    entries *= 2 * geometry.precision.ravel()
    spread_terms = np.einsum("ij,ik->ijk", spreads, spreads).reshape(n, p * p)
    spread_terms *= 2 * geometry.spread_precision.ravel()
    entries += spread_terms
    entries[:, :: p + 1] -= shapley_values

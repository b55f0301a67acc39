"""The geometry shared by the three latent cases, on plain arrays.

With a = c − μ_c, b = r − μ_r, the *offset* y = a + ψ∘b/2 and the *spread* h = b/2,

    K = y yᵀ + V∘(h hᵀ),    where V = E − ψ ψᵀ is the latent covariance.

The covariance Σ is the mean of K over rows, and d² is the sum of Σ⁻¹∘K.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, iter_row_blocks
from pyintout._utils.messages import warn
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.latent.moments import Latent
from pyintout.tables.scales import Scales

# Fills its last argument from a geometry, and the offsets and spreads of one block of rows.
type Kernel = Callable[[Geometry, FloatArray, FloatArray, FloatArray], None]

# On the correlation scale, so that no unit matters; anything smaller is rounding noise.
SINGULAR_EIGENVALUE = 1e-13
_MAX_ASYMMETRY = 1e-8
# Relative to the diagonal, so that the blocks of a pseudo-inverse can be inverted.
_RIDGE = 1e-14


@dataclass(frozen=True)
class Geometry:
    """A barycenter and an inverse covariance, of the variables after `scales` if it is set.

    `precision` is p × p, except in the geometries of `iter_marginals`, which have one per row.
    """

    latent: Latent
    mean_c: FloatArray
    mean_r: FloatArray
    precision: FloatArray
    scales: Scales | None = None

    @property
    def spread_precision(self) -> FloatArray:
        """The matrix of the spreads' quadratic form, Σ⁻¹∘V."""
        return self.precision * self.latent.covariance

    def find_missing(self, centers: FloatArray) -> BoolArray:
        """Mark the intervals that are missing, or whose variable had too few values to fit."""
        missing_mask = np.isnan(centers)
        return missing_mask | np.isnan(self.scales.scale) if self.scales else missing_mask

    def scale_intervals(
        self, centers: FloatArray, ranges: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the centers and the ranges after `scales`."""
        return self.scales.apply_to_intervals(centers, ranges) if self.scales else (centers, ranges)

    def compute_deviations(
        self, centers: FloatArray, ranges: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the rows' offsets and spreads."""
        centers, ranges = self.scale_intervals(centers, ranges)
        return compute_deviations(centers, ranges, self.mean_c, self.mean_r, self.latent)

    def compute_contributions(self, offsets: FloatArray, spreads: FloatArray) -> FloatArray:
        """Return the row sums of Σ⁻¹∘K, n × p: the Shapley values, which add up to d²."""
        contributions = multiply_rows(offsets, self.precision)
        contributions *= offsets
        if spreads.any():
            contributions += spreads * multiply_rows(spreads, self.spread_precision)
        return contributions

    def compute_squared_distances(self, centers: FloatArray, ranges: FloatArray) -> FloatArray:
        """Return each row's d² on its observed variables, or NaN if it has none."""
        distances = np.empty(len(centers))
        for rows in iter_row_blocks(*centers.shape):
            missing_mask = self.apply_kernel(
                _fill_distances, centers[rows], ranges[rows], distances[rows]
            )
            if missing_mask is not None:
                distances[rows][missing_mask.all(axis=1)] = np.nan
        return distances

    def apply_kernel(
        self, kernel: Kernel, centers: FloatArray, ranges: FloatArray, out: FloatArray
    ) -> BoolArray | None:
        """Fill `out` from each row's observed variables; return the missing ones, if any."""
        offsets, spreads = self.compute_deviations(centers, ranges)
        missing_mask = np.isnan(offsets)
        if not missing_mask.any():
            kernel(self, offsets, spreads, out)
            return None
        offsets[missing_mask] = spreads[missing_mask] = 0
        kernel(self, offsets, spreads, out)
        # A row with no variable needs no marginal, since the caller discards its result.
        for rows, geometry in self.iter_marginals(
            missing_mask & ~missing_mask.all(axis=1)[:, None]
        ):
            values = np.empty((len(rows), *out.shape[1:]))
            kernel(geometry, offsets[rows], spreads[rows], values)
            out[rows] = values
        return missing_mask

    def iter_marginals(self, missing_mask: BoolArray) -> Iterator[tuple[IndexArray, Self]]:
        """Yield blocks of incomplete rows, with the inverse of each row's observed block of Σ.

        That is a Schur complement of Σ⁻¹, which avoids inverting Σ again.
        """
        if not missing_mask.any():
            return
        blocks = iter_missing_blocks(self.precision, missing_mask, self.precision.size)
        for rows, variables, inverses in blocks:
            cross = self.precision[variables]
            yield rows, replace(self, precision=self.precision - cross.mT @ (inverses @ cross))

    def compute_coordinates(
        self, centers: FloatArray, ranges: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return arrays u and v such that d² between two rows is ``|Δu|² − |Δv|²``.

        v has no column unless given latent parameters make V indefinite.
        """
        parts, signs = [], []
        forms = (self.precision, self.spread_precision)
        for values, form in zip(self.compute_deviations(centers, ranges), forms, strict=True):
            scale, eigenvalues, vectors = compute_scaled_eigendecomposition(form)
            nonzero_mask = np.abs(eigenvalues) > np.finfo(float).eps * len(form)
            root = (
                scale[:, None]
                * vectors[:, nonzero_mask]
                * np.sqrt(np.abs(eigenvalues[nonzero_mask]))
            )
            # A variable that was not fitted is NaN, and adds nothing.
            # Unlike BLAS, einsum treats every row alike, so equal rows stay exactly equal.
            parts.append(np.einsum("ij,jk->ik", np.nan_to_num(values), root))
            signs.append(eigenvalues[nonzero_mask] > 0)
        coordinates, positive_mask = np.hstack(parts), np.concatenate(signs)
        return coordinates.compress(positive_mask, axis=1), coordinates.compress(
            ~positive_mask, axis=1
        )


def iter_missing_blocks(
    precision: FloatArray, missing_mask: BoolArray, values_per_row: int = 0
) -> Iterator[tuple[IndexArray, IndexArray, FloatArray]]:
    """Yield r rows that each miss k variables, those r × k, and their conditional covariances."""
    counts = np.count_nonzero(missing_mask, axis=1)
    diagonal = precision.diagonal()
    precision = precision + np.diag(np.where(diagonal > 0, _RIDGE * diagonal, 1))
    for count in (np.flatnonzero(np.bincount(counts)[1:]) + 1).tolist():
        rows = np.flatnonzero(counts == count)
        for block in iter_row_blocks(len(rows), max(values_per_row, count**2)):
            patterns, indices = _find_patterns(missing_mask[rows[block]])
            variables = patterns.nonzero()[1].reshape(-1, count)
            blocks = precision[variables[:, :, None], variables[:, None, :]]
            covs = 1 / blocks if count == 1 else np.linalg.inv(blocks)
            yield rows[block], variables[indices], covs[indices]


def _find_patterns(mask: BoolArray) -> tuple[BoolArray, IndexArray | slice]:
    """Return the distinct rows of a long, narrow `mask`, or else all; and each row's index."""
    n, p = mask.shape
    if n < 1 << p:
        return mask, slice(None)
    codes = mask @ (bits := 1 << np.arange(p))
    is_present = np.bincount(codes) > 0
    return np.flatnonzero(is_present)[:, None] & bits > 0, is_present.cumsum()[codes] - 1


def multiply_rows(rows: FloatArray, matrix: FloatArray) -> FloatArray:
    """Multiply n × p rows by one p × p matrix, or each by its own."""
    return rows @ matrix if matrix.ndim == 2 else np.vecmat(rows, matrix)


def _fill_distances(
    geometry: Geometry, offsets: FloatArray, spreads: FloatArray, out: FloatArray
) -> None:
    out[:] = sum_contributions(geometry.compute_contributions(offsets, spreads))


def compute_deviations(
    centers: FloatArray, ranges: FloatArray, mean_c: FloatArray, mean_r: FloatArray, latent: Latent
) -> tuple[FloatArray, FloatArray]:
    """Return the offsets and spreads about a barycenter, each n × p."""
    spreads = ranges - mean_r
    spreads /= 2
    offsets = centers - mean_c
    if latent.means.any():
        offsets += spreads * latent.means
    return offsets, spreads


def sum_contributions(contributions: FloatArray) -> FloatArray:
    """Return each row's d²; raise InputError if it overflows or is negative beyond rounding."""
    sums: FloatArray = contributions @ np.ones(contributions.shape[1])
    if not np.isfinite(sums).all():
        raise InputError("a squared distance overflows: cov is too small for the scale of the data")
    if (negative_mask := sums < 0).any():
        if (sums[negative_mask] < -1e-9 * np.abs(contributions[negative_mask]).sum(axis=1)).any():
            raise build_negative_distance_error()
        sums[negative_mask] = 0
    return sums


def build_negative_distance_error() -> InputError:
    """Return the error for a negative d², whose only cause is an indefinite latent covariance."""
    return InputError(
        t"a squared distance is negative, because E − ψψᵀ in {Parameter('latent_param')} is not "
        t"positive semi-definite; estimate the latent parameters again from the microdata"
    )


def compute_subset_means(values: FloatArray, subset: BoolArray) -> FloatArray:
    """Return the column means over a subset; a constant column's mean is exact."""
    origin = values[subset.argmax()]
    total = sum(subset[rows] @ (values[rows] - origin) for rows in iter_row_blocks(*values.shape))
    means: FloatArray = origin + total / np.count_nonzero(subset)
    return means


def compute_subset_moments(
    centers: FloatArray, ranges: FloatArray, latent: Latent, subset: BoolArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return μ_c, μ_r and Σ of a subset, dividing by its size."""
    mean_c, mean_r = compute_subset_means(centers, subset), compute_subset_means(ranges, subset)
    scatter = np.zeros_like(latent.second_moments)
    for rows in iter_row_blocks(*centers.shape):
        block_centers = centers[rows].compress(subset[rows], axis=0)
        block_ranges = ranges[rows].compress(subset[rows], axis=0)
        offsets, spreads = compute_deviations(block_centers, block_ranges, mean_c, mean_r, latent)
        scatter += offsets.T @ offsets + latent.covariance * (spreads.T @ spreads)
    return mean_c, mean_r, scatter / np.count_nonzero(subset)


def compute_scaled_eigendecomposition(
    matrix: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the scale that gives a symmetric matrix a unit diagonal, and its eigenpairs then."""
    scale = np.sqrt(np.abs(np.diag(matrix)))
    scale[scale == 0] = 1
    eigenvalues, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    return scale, eigenvalues, vectors


def check_covariance(cov: FloatArray, name: str) -> None:
    """Raise InputError unless `cov` is symmetric and positive semi-definite, up to rounding."""
    scale, eigenvalues, _ = compute_scaled_eigendecomposition(cov)
    if np.abs((cov - cov.T) / scale / scale[:, None]).max() > _MAX_ASYMMETRY:
        raise InputError(f"{name} must be symmetric")
    if eigenvalues[0] < -SINGULAR_EIGENVALUE * len(cov):
        raise InputError(
            f"{name} must be positive semi-definite; as a correlation matrix it has the "
            f"eigenvalue {eigenvalues[0]:.3g}"
        )


def invert_covariance(cov: FloatArray) -> FloatArray:
    """Return Σ⁻¹, or with a warning the Moore–Penrose inverse of a singular Σ."""
    scale, eigenvalues, vectors = compute_scaled_eigendecomposition((cov + cov.T) / 2)
    nonzero_mask = eigenvalues > SINGULAR_EIGENVALUE
    if nonzero_mask.all():
        root = vectors / np.sqrt(eigenvalues) / scale[:, None]
    else:
        warn(
            f"the covariance matrix is singular (rank {nonzero_mask.sum()} of {len(cov)}), "
            "so its pseudo-inverse is used"
        )
        factor = scale[:, None] * vectors[:, nonzero_mask] * np.sqrt(eigenvalues[nonzero_mask])
        root = np.asarray(np.linalg.pinv(factor, rcond=0).T, dtype=np.float64)
    precision: FloatArray = root @ root.T
    return precision

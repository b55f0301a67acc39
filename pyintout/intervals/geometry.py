"""The geometry shared by the three latent cases, on plain arrays.

With a = c − μ_c, b = r − μ_r, the *offset* y = a + ψ∘b/2 and the *spread* h = b/2,

    K = y yᵀ + V∘(h hᵀ),    where V = E − ψ ψᵀ is the latent covariance.

The covariance Σ is the mean of K over rows, and d² is the sum of Σ⁻¹∘K.
"""

from dataclasses import dataclass

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray, iter_row_blocks
from pyintout._utils.messages import warn
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.latent.moments import Latent

# On the correlation scale, so that no unit matters; anything smaller is rounding noise.
SINGULAR_EIGENVALUE = 1e-13
_MAX_ASYMMETRY = 1e-8


@dataclass(frozen=True)
class Geometry:
    """A barycenter and an inverse covariance, under given latent moments."""

    latent: Latent
    mean_c: FloatArray
    mean_r: FloatArray
    precision: FloatArray

    @property
    def spread_precision(self) -> FloatArray:
        """The matrix of the spreads' quadratic form, Σ⁻¹∘V."""
        return self.precision * self.latent.covariance

    def compute_deviations(
        self, centers: FloatArray, ranges: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the rows' offsets and spreads."""
        return compute_deviations(centers, ranges, self.mean_c, self.mean_r, self.latent)

    def compute_contributions(self, offsets: FloatArray, spreads: FloatArray) -> FloatArray:
        """Return the row sums of Σ⁻¹∘K, n × p: the Shapley values, which add up to d²."""
        contributions: FloatArray = offsets @ self.precision
        contributions *= offsets
        contributions += spreads * (spreads @ self.spread_precision)
        return contributions

    def compute_squared_distances(self, centers: FloatArray, ranges: FloatArray) -> FloatArray:
        """Return each row's d², with rounding below zero removed."""
        distances = np.empty(len(centers))
        for rows in iter_row_blocks(*centers.shape):
            contributions = self.compute_contributions(
                *self.compute_deviations(centers[rows], ranges[rows])
            )
            distances[rows] = sum_contributions(contributions)
        return distances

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
            # Unlike BLAS, einsum treats every row alike, so equal rows stay exactly equal.
            parts.append(np.einsum("ij,jk->ik", values, root))
            signs.append(eigenvalues[nonzero_mask] > 0)
        coordinates, positive_mask = np.hstack(parts), np.concatenate(signs)
        return coordinates.compress(positive_mask, axis=1), coordinates.compress(
            ~positive_mask, axis=1
        )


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
    negative_mask = sums < 0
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

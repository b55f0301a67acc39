"""Detect a subset whose covariance is singular, and name the variables that cause it."""

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.geometry import (
    SINGULAR_EIGENVALUE,
    compute_deviations,
    compute_scaled_eigendecomposition,
)
from pyintout.robust.fit import Observations

_NEGLIGIBLE_LOADING = 3e-5
# The search compares sums of raw moments, which cannot rank subsets that are nearer to singular.
_MIN_SEARCH_EIGENVALUE = 100 * SINGULAR_EIGENVALUE


class ExactFitError(InputError):
    """The rows that IMCD selects lie in a hyperplane, so their covariance is singular."""


def check_repeated_intervals(observations: Observations, m: int) -> None:
    """Raise `ExactFitError`, before any search, if `m` rows have one interval in a variable."""
    centers, ranges = observations.centers, observations.ranges
    n, p = observations.shape
    # A value that occurs in m of n rows is the median of any 2(n − m) + 1 rows.
    sample_size = min(n, 2 * (n - m) + 1)
    candidates = np.partition(centers[:sample_size], sample_size // 2, axis=0)[sample_size // 2]
    for j in np.flatnonzero(np.count_nonzero(centers == candidates, axis=0) >= m):
        equal_mask = centers[:, j] == candidates[j]
        equal_mask &= ranges[:, j] == np.median(ranges[equal_mask, j])
        if np.count_nonzero(equal_mask) >= m:
            raise _build_error(observations, np.arange(p) == j, equal_mask, is_reweighted=False)


def check_invertible(
    observations: Observations,
    subset_mask: BoolArray,
    moments: tuple[FloatArray, FloatArray, FloatArray],
    *,
    is_reweighted: bool,
) -> None:
    """Raise `ExactFitError` if the covariance in the subset's `moments` is singular."""
    mean_c, mean_r, cov = moments
    scale, eigenvalues, vectors = compute_scaled_eigendecomposition(cov)
    resolution = 4 * np.finfo(float).eps * (np.abs(mean_c) + mean_r)
    constant_mask = np.sqrt(np.abs(np.diag(cov))) <= resolution
    is_search_result = not (is_reweighted or subset_mask.all())
    min_eigenvalue = _MIN_SEARCH_EIGENVALUE if is_search_result else SINGULAR_EIGENVALUE
    if constant_mask.any():
        variable_mask = np.arange(len(cov)) == constant_mask.argmax()
        normal, tolerance = variable_mask.astype(float), 4 * resolution[constant_mask.argmax()]
    elif eigenvalues[0] > min_eigenvalue:
        return
    else:
        variable_mask = np.abs(vectors[:, 0]) > _NEGLIGIBLE_LOADING
        normal, tolerance = vectors[:, 0] / scale, _NEGLIGIBLE_LOADING
    latent = observations.latent
    offsets, spreads = compute_deviations(
        observations.centers, observations.ranges, mean_c, mean_r, latent
    )
    spreads *= normal
    spread_squares = np.einsum("ij,ij->i", spreads @ latent.covariance, spreads)
    plane_mask = (offsets @ normal) ** 2 + spread_squares <= tolerance**2
    plane_mask |= subset_mask
    raise _build_error(observations, variable_mask, plane_mask, is_reweighted=is_reweighted)


def _build_error(
    observations: Observations,
    variable_mask: BoolArray,
    plane_mask: BoolArray,
    *,
    is_reweighted: bool,
) -> ExactFitError:
    index, names = observations.index, observations.format_variables(variable_mask)
    if np.count_nonzero(variable_mask) == 1:
        cause, hint = f"variable {names} is constant", "drop it"
    else:
        cause, hint = f"variables {names} are collinear", "drop one of them"
    plane_count, row_count = np.count_nonzero(plane_mask), len(plane_mask)
    if plane_count == row_count:
        return ExactFitError(f"IMCD requires an invertible covariance, but {cause}; {hint}")
    stage = " after reweighting" if is_reweighted else ""
    other_rows = "" if index is None else f", all but {format_labels(index[~plane_mask])}"
    return ExactFitError(
        t"IMCD found an exact fit{stage}: {cause} in {plane_count} of {row_count} rows"
        t"{other_rows}. Use {Parameter('m')} ≥ {plane_count + 1} with "
        t"{Parameter('cutoff', 'raw')}, so that the fit includes another row, or {hint}"
    )

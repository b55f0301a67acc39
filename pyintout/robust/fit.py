"""The stages of IMCD, on plain arrays."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray, validate_integer
from pyintout._utils.messages import validate_option
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.geometry import Geometry, compute_subset_moments, invert_covariance
from pyintout.robust.calibration import (
    PredictionLimit,
    estimate_prediction_limit,
)
from pyintout.robust.exact_fit import check_invertible, check_repeated_intervals
from pyintout.robust.observations import Observations, SubsetFit
from pyintout.robust.random import RRandom, Seed, check_seed
from pyintout.robust.search import find_best_subset
from pyintout.robust.thresholds import CutoffValue, Threshold, apply_cutoff, validate_level

type ImcdCutoff = Literal["farness", "adjbox", "chi-squared", "F-dist", "raw"]

_RAW_F_DIST_LEVEL = 0.975


@dataclass(frozen=True, eq=False, kw_only=True)
class ArrayFit:
    """The fields of `ImcdFit` without labels; `geometry` has the barycenter and Σ⁻¹."""

    geometry: Geometry
    cov: FloatArray
    final_z: BoolArray
    raw_z: BoolArray
    robust_dist: FloatArray
    cutoff: ImcdCutoff | Literal["calibrated"]
    cutoff_lvl: float | None = None
    cutoff_value: CutoffValue | None = None
    farness_probs: FloatArray | None = None
    m: int | None
    seed: int | None
    prediction: PredictionLimit | None
    threshold: Threshold | None = None


@dataclass(frozen=True)
class RawFit:
    """The result of IMCD's subset search; `seed` is None for an `RRandom`."""

    subset: SubsetFit
    m: int
    seed: int | None


def fit_imcd_arrays(
    observations: Observations,
    m: int | None = None,
    cutoff: ImcdCutoff = "farness",
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
) -> ArrayFit:
    """Validate the arguments of `imcd`, search for the subset, and reweight."""
    n, p = observations.shape
    subset_size = validate_subset_size(m, n, p)
    level = validate_reweighting_level(cutoff, cutoff_lvl)
    if cutoff == "F-dist" and p == 1 and subset_size < n:
        raise InputError(
            t"IMCD cannot reweight one variable with {Parameter('cutoff', 'F-dist')}; fit with "
            t"another cutoff, and then use 'F-dist' in int_outliers or explain"
        )
    return reweight_fit(observations, fit_raw(observations, subset_size, seed), cutoff, level)


def fit_raw(observations: Observations, m: int, seed: Seed) -> RawFit:
    """Fit the `m` rows whose covariance has the smallest determinant."""
    recorded_seed = None if isinstance(seed, RRandom) else check_seed(seed)
    check_repeated_intervals(observations, m)
    subset_mask = np.ones(observations.shape[0], dtype=bool)
    if m < len(subset_mask):
        subset_mask = find_best_subset(observations, m, seed)
    return RawFit(_fit_subset(observations, subset_mask, is_reweighted=False), m, recorded_seed)


def reweight_fit(
    observations: Observations, raw_fit: RawFit, cutoff: ImcdCutoff, level: float | None
) -> ArrayFit:
    """Refit on the rows that `cutoff` does not flag under `raw_fit`."""
    n, p = observations.shape
    fit, cutoff_value, probabilities = raw_fit.subset, None, None
    if cutoff != "raw":
        assert level is not None
        threshold, is_outlier, probabilities = apply_cutoff(
            fit.distances, cutoff, level, p, fit.mask, is_raw_fit=True
        )
        inlier_count = n - np.count_nonzero(is_outlier)
        if inlier_count < 2:
            raise InputError(
                t"{Parameter('cutoff_lvl', level)} keeps {inlier_count} of {n} rows; increase it"
            )
        cutoff_value = threshold.cutoff_value
        fit = _fit_subset(observations, ~is_outlier, is_reweighted=True)
    return ArrayFit(
        geometry=fit.geometry,
        cov=fit.cov,
        final_z=fit.mask,
        raw_z=raw_fit.subset.mask,
        robust_dist=fit.distances,
        cutoff=cutoff,
        cutoff_lvl=level,
        cutoff_value=cutoff_value,
        farness_probs=probabilities,
        m=raw_fit.m,
        seed=raw_fit.seed,
        prediction=estimate_prediction_limit(observations, fit, fit.cov, shrinkage=0),
    )


def validate_subset_size(m: int | None, n: int, p: int) -> int:
    """Return `m`, or ⌊0.75 n⌋ for None or 0, if it is in (p, n]."""
    if p >= n:
        raise InputError(
            f"IMCD requires more rows than variables, and there are {n} rows for {p} variables; "
            "mallows_dist and the default of explain accept such a table"
        )
    requirement = t"{Parameter('m')} must be an integer from p + 1 = {p + 1} to n = {n}"
    try:
        requested_size = 0 if m is None else validate_integer(m, "m")
    except InputError as error:
        raise type(error)(t"{requirement}; got {m!r}") from None
    subset_size = requested_size or get_default_subset_size(n)
    if not p < subset_size <= n:
        source = "got" if requested_size else "the default, ⌊0.75 n⌋, is"
        raise InputError(t"{requirement}; {source} {subset_size}")
    return subset_size


def get_default_subset_size(n: int) -> int:
    """Return ⌊0.75 n⌋."""
    return 3 * n // 4


def validate_reweighting_level(cutoff: ImcdCutoff, cutoff_lvl: float | None) -> float | None:
    """Return the level of IMCD's reweighting step, which is None for ``"raw"``."""
    if validate_option(cutoff, ImcdCutoff, "cutoff") == "raw":
        return None
    if cutoff == "F-dist" and cutoff_lvl is None:
        return _RAW_F_DIST_LEVEL
    return validate_level(cutoff, cutoff_lvl)


def _fit_subset(
    observations: Observations, subset_mask: BoolArray, *, is_reweighted: bool
) -> SubsetFit:
    centers, ranges, latent = observations.centers, observations.ranges, observations.latent
    moments = mean_c, mean_r, cov = compute_subset_moments(centers, ranges, latent, subset_mask)
    check_invertible(observations, subset_mask, moments, is_reweighted=is_reweighted)
    geometry = Geometry(latent, mean_c, mean_r, invert_covariance(cov))
    distances = geometry.compute_squared_distances(centers, ranges)
    return SubsetFit(subset_mask, geometry, cov, distances)

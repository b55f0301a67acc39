"""Detectors of the known differences that no argument can emulate.

Each requires an input of the affected kind, and a mismatch confined to the affected entries.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout.intervals.container import IntData
from pyintout.intervals.covariance import int_cov, int_cov_z
from pyintout.io.r.tables import convert_by_structure
from pyintout.io.r.values import NULL
from pyintout.parity.calls import FUNCTIONS, RCall
from pyintout.parity.comparison import TOLERANCE, Difference
from pyintout.parity.replay import Replay

_MAX_LOG_DOUBLE = np.log(np.finfo(float).max)
_FARNESS_SUBSAMPLE_SIZE = 25_000
_SAMPLING_ERROR = 0.02
_ROUNDING_ERROR = 1e-15
# The error of R's numerical integrals and likelihood search, without and with a KDE.
_INTEGRAL_ERROR, _KDE_INTEGRAL_ERROR = 5e-4, 5e-3


def _select_variables(replay: Replay, dist: str) -> Any:
    """Return a mask of the variables whose moments R computed from the distribution `dist`."""
    if "latent_param" in replay.arguments or "LatentParam" not in replay.call.value.members:
        return np.zeros(1, dtype=bool)
    size = len(np.atleast_1d(replay.result.latent_param[0]))
    return np.broadcast_to(np.array(replay.result.latent_dist) == dist, size)


def _get_r_moments(replay: Replay) -> list[Any]:
    parts = replay.call.value.members.get("LatentParam", NULL).items
    return [np.asarray(convert_by_structure(part), dtype=float) for part in parts]


def _is_within(difference: Difference, tolerances: Any) -> bool:
    return np.ndim(difference.failures) > 0 and bool(np.all(difference.failures <= tolerances))


def detect_beta_moment(replay: Replay, difference: Difference) -> bool:
    """Return whether only Beta moments differ: E(U²) by R's formula, others slightly."""
    if not (beta := _select_variables(replay, "Beta")).any():
        return False
    kde = _select_variables(replay, "KDE")
    tolerances = (beta | beta[:, None]) * np.where(
        kde | kde[:, None], _KDE_INTEGRAL_ERROR, _INTEGRAL_ERROR
    )
    if difference.field == "LatentParam[[1]]":
        if not _is_within(difference, np.where(np.diag(beta), np.inf, tolerances)):
            return False
        factor = 1 if replay.result.latent_case == "General" else 4
        squares, means, expected = (
            np.diag(np.atleast_2d(part))[beta]
            for part in (*(*replay.result.latent_param, 0.0)[:2], _get_r_moments(replay)[0])
        )
        return _matches_r_beta_formula(factor * expected, factor * squares, means)
    if not replay.arguments.get("estimate_dist_param"):
        return False
    if difference.field == "LatentParam[[2]]":
        return _is_within(difference, tolerances)
    return difference.field.startswith("BetaParam") and difference.relative < 10 * _INTEGRAL_ERROR


def _matches_r_beta_formula(expected: FloatArray, squares: FloatArray, means: FloatArray) -> bool:
    """Return whether `expected` is R's E(U²) for Betas with these true moments."""
    total = (1 - squares) / (squares - means**2)
    smaller, gap = total * (1 - np.abs(means)) / 2, total * np.abs(means)
    # Reciprocals, because R's variance is infinite where a + b = 1.
    precision = total * (total - 1) / (2 * smaller * (1 + gap))
    with np.errstate(divide="ignore"):
        return np.allclose(1 / (expected - means**2), precision, rtol=_INTEGRAL_ERROR, atol=1e-9)


def detect_triangular_moment(replay: Replay, difference: Difference) -> bool:
    """Return whether only triangular cross moments differ, and R's are too small."""
    triangular = _select_variables(replay, "Triang")
    pairs = triangular & triangular[:, None] & ~np.diag(triangular)
    if difference.field != "LatentParam[[1]]" or not _is_within(
        difference, np.where(pairs, np.inf, 0)
    ):
        return False
    expected, actual = _get_r_moments(replay)[0][pairs], replay.result.latent_param[0][pairs]
    return bool(np.all((expected > -_INTEGRAL_ERROR) & (expected < actual + _INTEGRAL_ERROR)))


def detect_kde_infeasible(replay: Replay, difference: Difference) -> bool:
    """Return whether R's estimated moments have a negative variance in some direction."""
    if difference.field != "LatentParam[[1]]" or not _select_variables(replay, "KDE").any():
        return False
    moments, means = (*_get_r_moments(replay), np.zeros(0))[:2]
    if not moments.shape == means.shape == np.shape(difference.failures):
        return False
    covariance = moments - np.outer(np.diag(means), np.diag(means))
    if not np.isfinite(covariance).all():
        return True
    cross_moments = np.where(np.eye(len(moments)), 0, np.inf)
    return bool(np.linalg.eigvalsh(covariance)[0] < 0) and _is_within(difference, cross_moments)


def detect_latent_shape(replay: Replay, difference: Difference) -> bool:
    """Return whether the moments differ only where R's are missing or of the wrong shape."""
    if not difference.field.startswith("LatentParam") or "latent_param" in replay.arguments:
        return False
    if replay.result.latent_case == "U_id":
        return difference.where == "shape"
    moments = _get_r_moments(replay)[difference.field == "LatentParam[[2]]"]
    return _is_within(difference, np.where(np.isnan(moments), np.inf, 0))


def detect_pairing(replay: Replay, difference: Difference) -> bool:
    """Return whether R's intervals are those of its default layout, reversed ones included."""
    if replay.call.function_name != "intData" or "seq" in replay.arguments:
        return False
    numbers = pd.DataFrame(replay.arguments["macrodata"]).select_dtypes("number").to_numpy(float)
    if difference.field not in ("Centers", "Ranges") or numbers.shape[1] % 2:
        return False
    lower, upper = np.hsplit(numbers, 2)
    values = upper - lower if difference.field == "Ranges" else (lower + upper) / 2
    expected = convert_by_structure(replay.call.value.members[difference.field])
    actual = getattr(replay.result, difference.field.lower())
    is_other_pairing = not (np.array_equal(actual, values) or difference.where.startswith("label"))
    return is_other_pairing and np.array_equal(expected, values)


def detect_case_of_matrices(replay: Replay, difference: Difference) -> bool:
    """Return whether R named the wrong case for two matrices."""
    answers = (difference.field, difference.r, difference.python)
    return answers == ("LatentCase", "U_id", "General") and "latent_case" not in replay.arguments


def _compute_classical_cov(replay: Replay) -> FloatArray | None:
    """Return the data's covariance, if R's value depends on a covariance."""
    data, name = replay.arguments.get("data"), replay.call.function_name
    uses_cov = FUNCTIONS[name].is_random or name == "int_cov_z"
    is_valid = uses_cov and isinstance(data, IntData) and len(data) > 1
    return int_cov(data).to_numpy() if is_valid else None


def detect_shift(replay: Replay, difference: Difference) -> bool:
    """Return whether summing raw squares would lose as many digits as differ."""
    if _compute_classical_cov(replay) is None or "cov" in replay.arguments:
        return False
    data = replay.arguments["data"]
    subset = np.asarray(replay.arguments.get("z", getattr(replay.result, "final_z", 1))) > 0
    subset = np.broadcast_to(subset, len(data))
    squares = (data.center_values[subset] ** 2 + data.range_values[subset] ** 2).mean(axis=0)
    errors = 1000 * np.finfo(float).eps * squares
    if replay.call.function_name == "int_cov_z":
        return _is_within(difference, np.sqrt(np.outer(errors, errors)))
    variances = np.diag(int_cov_z(subset, data))
    return bool(variances.all() and difference.relative < np.max(errors / variances))


def detect_determinant(replay: Replay, difference: Difference) -> bool:
    """Return whether R searched subsets whose determinants are beyond a double's range."""
    has_searched = (
        FUNCTIONS[replay.call.function_name].is_random
        and not {"z", "cov"} & replay.arguments.keys()
    )
    if (cov := _compute_classical_cov(replay)) is None or not has_searched:
        return False
    is_beyond_range = _MAX_LOG_DOUBLE < abs(np.linalg.slogdet(cov)[1]) < np.inf
    return bool(is_beyond_range) and _is_within(difference, np.inf)


def detect_small_unit(replay: Replay, difference: Difference) -> bool:
    """Return whether one variance is lost in the rounding of another."""
    if (cov := _compute_classical_cov(replay)) is None or replay.call.function_name == "int_cov_z":
        return False
    variances = np.diag(np.atleast_2d(replay.arguments.get("cov", cov)))
    return bool(0 < variances.min() < 1e-14 * variances.max()) and _is_within(difference, np.inf)


def detect_one_variable(replay: Replay, difference: Difference) -> bool:
    """Return whether R's interactions of a single variable are 2d² − 1."""
    if replay.call.function_name != "int_Shapley_interaction" or len(replay.result.columns) != 1:
        return False
    expected = np.concatenate([matrix.items for matrix in replay.call.value.items])
    return _is_within(difference, np.inf) and np.allclose(
        expected + 1, 2 * replay.result.to_numpy().ravel(), rtol=TOLERANCE, atol=_ROUNDING_ERROR
    )


def detect_subsetting(replay: Replay, difference: Difference) -> bool:
    """Return whether R lost the counts of records."""
    is_lost = (difference.field, difference.r) == ("NbMicroUnits", "0")
    return is_lost and replay.call.function_name in ("head", "tail", "rbind")


def detect_vectors(replay: Replay, difference: Difference) -> bool:
    """Return whether both tables were vectors, and R scored nothing."""
    if any(getattr(replay.arguments.get(name), "ndim", 0) != 1 for name in ("test_data", "data")):
        return False
    return not np.any(np.nan_to_num(replay.call.value.members.get("prob.outliers", NULL).items))


def detect_farness_subsample(replay: Replay, difference: Difference) -> bool:
    """Return whether farness had more distances than R uses, and the probabilities are close."""
    actual = getattr(replay.result, "farness_probs", None)
    if actual is None or len(actual) <= _FARNESS_SUBSAMPLE_SIZE:
        return False
    if difference.field != "outliers_names" and not _is_within(difference, np.inf):
        return False
    expected = replay.call.value.members.get("farness_probs", replay.call.value).items
    return len(expected) == len(actual) and 0 < np.abs(expected - actual).max() < _SAMPLING_ERROR


def detect_lof_duplicates(replay: Replay, difference: Difference) -> bool:
    """Return whether R has NaN for rows with at least k copies, and agrees elsewhere."""
    if replay.call.function_name != "lofactor" or not _is_within(difference, np.inf):
        return False
    rows = np.c_[np.asarray(replay.arguments["data"], float)]
    _, inverse, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    is_affected = np.isnan(replay.call.value.items) & (counts[inverse] > replay.arguments["k"])
    return _is_within(difference, np.where(is_affected, np.inf, 0))


def detect_lof_not_finite(replay: Replay, difference: Difference) -> bool:
    """Return whether R has no factor at all, for data whose squares are not all finite."""
    if replay.call.function_name != "lofactor" or not np.isnan(replay.call.value.items).all():
        return False
    with np.errstate(over="ignore"):
        return not 0 < np.max(np.asarray(replay.arguments["data"], float) ** 2) < np.inf


def detect_lof_one_neighbor(replay: Replay, difference: Difference) -> bool:
    """Return whether k is 1, and R's factors follow from its reachability of one neighbor."""
    return replay.arguments.get("k") == 1 and detect_lof_tie(replay, difference)


def detect_lof_tie(replay: Replay, difference: Difference) -> bool:
    """Return whether Python's factors follow the definition, and R's some rounding of ties."""
    if replay.call.function_name != "lofactor" or not _is_within(difference, np.inf):
        return False
    rows, k = np.c_[np.asarray(replay.arguments["data"], float)], replay.arguments["k"]
    if not np.isfinite(rows).all():
        return False
    with np.errstate(all="ignore"):
        return _are_possible_factors(
            replay.result.to_numpy(), rows, k, emulates_r=False
        ) and _are_possible_factors(replay.call.value.items, rows, k, emulates_r=True)


class _Neighborhood(NamedTuple):
    """A row's neighbors; rounding may exclude those of `tied_mask`, as long as k remain."""

    indices: IndexArray
    distances: FloatArray
    radius: float
    tied_mask: BoolArray

    def compute_mean_bounds(self, values: FloatArray, k: int) -> tuple[float, float]:
        """Return the least and the greatest mean of the neighbors' `values`."""
        certain, tied = values[~self.tied_mask], np.sort(values[self.tied_mask])
        sums = np.cumsum([np.r_[certain, tied], np.r_[certain, tied[::-1]]], axis=1)
        means = (sums / np.arange(1, len(values) + 1))[:, max(k, len(certain)) - 1 :]
        return means.min(), means.max()


def _find_neighborhood(rows: FloatArray, index: int, k: int, tolerance: float) -> _Neighborhood:
    distances = np.sqrt(np.square(rows - rows[index]).cumsum(axis=1)[:, -1])
    distances[index] = np.inf
    radius = np.partition(distances, k - 1)[k - 1]
    indices = np.flatnonzero(distances <= radius * (1 + tolerance))
    distances = distances[indices]
    return _Neighborhood(indices, distances, radius, distances > radius * (1 - tolerance))


def _are_possible_factors(
    factors: FloatArray, rows: FloatArray, k: int, *, emulates_r: bool
) -> bool:
    """Return whether each factor is within its bounds, which are equal where no tie reaches."""
    # R's order of summation varies, which does not matter for integers or for two squares.
    tolerance = _ROUNDING_ERROR * (emulates_r and rows.shape[1] > 2 and bool((rows % 1).any()))
    neighborhoods = [_find_neighborhood(rows, index, k, tolerance) for index in range(len(rows))]
    radii = np.array([x.radius for x in neighborhoods])
    reachabilities = np.array(
        [x.compute_mean_bounds(np.maximum(x.distances, radii[x.indices]), k) for x in neighborhoods]
    )
    for index, x in enumerate(neighborhoods if emulates_r and k == 1 else ()):
        # As observed in R, for a row that has one neighbor, or may have one after rounding.
        rounded = np.outer(radii[x.indices], [1 - tolerance, 1 + tolerance])
        values = np.floor(rounded).ravel() * max(x.radius, 1)
        if len(x.indices) > 1:
            values = np.r_[values if x.tied_mask.any() else [], reachabilities[index]]
        reachabilities[index] = values.min(), values.max()
    high, low = 1 / reachabilities.T
    min_means = np.array([x.compute_mean_bounds(low[x.indices], k)[0] for x in neighborhoods])
    max_means = np.array([x.compute_mean_bounds(high[x.indices], k)[1] for x in neighborhoods])
    # The ratio of two infinite densities is NaN in R, and 1 in Python.
    is_undefined = np.isinf(high) & np.isinf(max_means)
    is_undefined &= np.isnan(factors) if emulates_r else factors == 1
    is_above = factors >= np.fmin(min_means / high, np.inf) * (1 - TOLERANCE)
    is_below = factors <= np.fmax(max_means / low, 0) * (1 + TOLERANCE)
    return bool((is_undefined | (is_above & is_below)).all())


def detect_negative_ranges(call: RCall) -> bool:
    """Return whether R built intervals with a negative range."""
    if call.function_name != "intData" or "Ranges" not in call.value.members:
        return False
    return bool((np.asarray(convert_by_structure(call.value.members["Ranges"]), float) < 0).any())

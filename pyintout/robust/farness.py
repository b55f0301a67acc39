"""Farness: the probability of each distance under a robust fit to all the distances."""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from scipy import special

from pyintout._utils.arrays import FloatArray, copy_read_only, to_float_array, validate_real
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, Message, Parameter
from pyintout.robust import yeo_johnson
from pyintout.tables.frames import to_pandas

ZERO_DISTANCE = 1e-10
_MAD_TO_SIGMA = 1.4826
_MIN_DISTINCT_DISTANCES = 6
_RELATIVE_ROUNDING = 1e-12
_CUTOFF_HINT = t"set {Parameter('cutoff')} to 'adjbox', 'chi-squared' or 'F-dist' instead"
_REWEIGHTING_HINT = t"skip IMCD's reweighting step with {Parameter('cutoff', 'raw')}"
# The standard library's normal distribution is as accurate as SciPy's, and importing
# scipy.special takes ten times as long as `imcd` on a small table.
_MIN_SCIPY_SIZE = 20_000


class DegenerateDistancesError(InputError):
    """The distances have too few distinct values for farness."""


@dataclass(frozen=True, eq=False)
class Farness:
    """The result of `farness`.

    Attributes
    ----------
    farness_probs : Series
        Each distance's probability, from 0 to 1.
    cutoff_value : float or None
        The distance at the requested probability.
    """

    farness_probs: "pd.Series[float]"
    cutoff_value: float | None = None


def farness(dist: ArrayLike, cutoff_value: float | None = None) -> Farness:
    """Convert distances to probabilities, through a robust transform to normality.

    Parameters
    ----------
    dist : array-like of shape (n,)
        Finite, non-negative distances, with at least six distinct positive values.
    cutoff_value : float, optional
        A probability to convert back to a distance.

    Returns
    -------
    Farness

    References
    ----------
    Raymaekers and Rousseeuw (2021), Transforming variables to central normality.

    Examples
    --------
    >>> import pyintout as po
    >>> po.farness([1, 2, 3, 4, 5, 6, 7, 50]).farness_probs.idxmax()
    7
    """
    distances, index = validate_distances(dist, "dist")
    level = None if cutoff_value is None else validate_probability(cutoff_value, "cutoff_value")
    probabilities, limit = compute_farness(distances, level)
    return Farness(pd.Series(probabilities, index, name="farness_probs"), limit)


def compute_farness(
    distances: FloatArray, level: float | None, *, is_raw_fit: bool = False
) -> tuple[FloatArray, float | None]:
    """Return the probabilities, and the distance at `level`, clipped where the transform is."""
    order = np.argsort(distances)
    order = order[np.count_nonzero(distances <= ZERO_DISTANCE) :]
    ascending = distances[order]
    _check_distinct_values(ascending, _REWEIGHTING_HINT if is_raw_fit else _CUTOFF_HINT)
    location, scale = _estimate_location_and_scale(ascending)
    standardized = (ascending - location) / scale
    normal_quantiles = _compute_plotting_quantiles(len(standardized))
    with np.errstate(all="ignore"):
        power = yeo_johnson.estimate_power(standardized, normal_quantiles)
        transformed = yeo_johnson.transform(standardized, power)
        center, spread = _estimate_location_and_scale(transformed)
        probabilities = np.zeros(len(distances))
        probabilities[order] = _compute_normal_probabilities((transformed - center) / spread)
    if level is None:
        return probabilities, None
    target = center + spread * NormalDist().inv_cdf(level)
    lower_bound, upper_bound = yeo_johnson.get_transform_range(power)
    clipped_target = min(max(target, 0.95 * lower_bound), 0.95 * upper_bound)
    limit = location + scale * yeo_johnson.invert(clipped_target, power)
    # A distance whose probability is exactly `level` must not exceed the limit by rounding.
    largest_inlier = distances.max(initial=-np.inf, where=probabilities <= level)
    if limit < largest_inlier <= limit * (1 + _RELATIVE_ROUNDING):
        limit = float(largest_inlier)
    return probabilities, limit


def validate_distances(distances: object, name: str) -> tuple[FloatArray, pd.Index]:
    """Return the argument `name` as a vector of distances, and its labels."""
    distances = to_pandas(distances)
    if isinstance(distances, pd.DataFrame) and distances.shape[1] == 1:
        distances = distances.iloc[:, 0]
    values = to_float_array(distances, name)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or not len(values):
        raise InputError(
            t"{Parameter(name)} must be a vector with one distance per row; "
            t"got shape {values.shape}"
        )
    index = distances.index if isinstance(distances, pd.Series) else pd.RangeIndex(len(values))
    invalid_mask = ~(np.isfinite(values) & (values >= 0))
    if invalid_mask.any():
        raise InputError(
            t"{Parameter(name)} is missing, negative or infinite at row "
            t"{format_labels(index[invalid_mask])}"
        )
    return values, index


def validate_probability(value: float, name: str) -> float:
    """Return the argument `name` if it is strictly between 0 and 1."""
    probability = validate_real(value, name)
    if not 0 < probability < 1:
        raise InputError(
            t"{Parameter(name)} must be a probability strictly between 0 and 1; got {value}"
        )
    return probability


def _check_distinct_values(ascending: FloatArray, hint: Message) -> None:
    """Raise `DegenerateDistancesError` on too many ties, counting differences by rounding."""
    run_starts = np.flatnonzero(np.diff(ascending, prepend=0) > _RELATIVE_ROUNDING * ascending)
    if len(run_starts) < _MIN_DISTINCT_DISTANCES:
        raise DegenerateDistancesError(
            t"farness requires more than five distinct positive distances, and there are "
            t"{len(run_starts)}; {hint}"
        )
    longest_run = np.diff(run_starts, append=len(ascending)).max()
    if 2 * longest_run > len(ascending):
        raise DegenerateDistancesError(
            t"farness requires distances that vary, but more than half are equal "
            t"({longest_run} of {len(ascending)}); {hint}"
        )


def _estimate_location_and_scale(ascending: FloatArray) -> tuple[float, float]:
    median = yeo_johnson.compute_sorted_median(ascending)
    scale = _MAD_TO_SIGMA * yeo_johnson.compute_median_deviation(ascending, median)
    return median, scale if scale >= ZERO_DISTANCE else float(ascending.std(ddof=1))


# One fit runs farness twice on the same number of distances.
@lru_cache(maxsize=1)
def _compute_plotting_quantiles(count: int) -> FloatArray:
    """Return the normal quantiles at the plotting positions ``(i − ⅓)/(count + ⅓)``."""
    levels = (np.arange(1, count + 1) - 1 / 3) / (count + 1 / 3)
    if count >= _MIN_SCIPY_SIZE:
        return copy_read_only(special.ndtri(levels))
    return copy_read_only(list(map(NormalDist().inv_cdf, levels.tolist())))


def _compute_normal_probabilities(scores: FloatArray) -> FloatArray:
    """Return the cumulative probability at each score."""
    if len(scores) >= _MIN_SCIPY_SIZE:
        return np.asarray(special.ndtr(scores))
    doubled = map(math.erfc, (scores / -math.sqrt(2)).tolist())
    return np.fromiter(doubled, np.float64, len(scores)) / 2

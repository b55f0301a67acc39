"""The Yeo–Johnson transform, with the robust λ of Raymaekers and Rousseeuw (2021).

Every array of values in this module is sorted ascending; the transform is monotonic.
"""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyintout._utils.arrays import FloatArray

_MAD_TO_SIGMA = 1.482602218505602
_HUBER_K = 1.5
_HUBER_CONSISTENCY = 0.5 * 1.556931
_BIWEIGHT_C = 0.5
_CENTRAL_LIMIT = 2.5758293035489004  # sqrt of the 0.99 quantile of χ² with one degree of freedom
_MAX_INTERVAL_EXPANSIONS = 5
_GOLDEN = (3 - math.sqrt(5)) / 2
_RELATIVE_STEP = math.sqrt(sys.float_info.epsilon)
_TOLERANCE = sys.float_info.epsilon**0.25
_MAX_FLOAT = sys.float_info.max


class _Sample(NamedTuple):
    """Sorted values x, with ``log(1 + |x|)``, the number of negative x, and normal quantiles."""

    values: FloatArray
    logs: FloatArray
    negative_count: int
    normal_quantiles: FloatArray


def transform(values: FloatArray, power: float) -> FloatArray:
    """Apply the transform with λ = `power`."""
    return _transform_logs(np.log1p(np.abs(values)), int(values.searchsorted(0)), power)


def invert(value: float, power: float) -> float:
    """Invert the transform for a value inside its range."""
    sign, exponent = (-1.0, 2 - power) if value < 0 else (1.0, power)
    magnitude = abs(value)
    return sign * math.expm1(math.log1p(magnitude * exponent) / exponent if exponent else magnitude)


def get_transform_range(power: float) -> tuple[float, float]:
    """Return the limits of the transform, one of which is finite if λ < 0 or λ > 2."""
    return 1 / (2 - power) if power > 2 else -math.inf, -1 / power if power < 0 else math.inf


def compute_sorted_median(values: FloatArray) -> float:
    """Return the median."""
    return float(values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2


def compute_median_deviation(values: FloatArray, center: float) -> float:
    """Return the median of ``|values − center|``, in logarithmic time."""
    n = len(values)
    lower = _find_radius(values, center, (n + 1) // 2)
    return lower if n % 2 else (lower + _find_radius(values, center, n // 2 + 1)) / 2


def estimate_power(values: FloatArray, normal_quantiles: FloatArray) -> float:
    """Return the λ that makes the bulk of standardized values most nearly normal.

    An extreme λ can overflow; its loss is then infinite, so the search rejects it.
    """
    negative_count = int(np.count_nonzero(values < 0))
    sample = _Sample(values, np.log1p(np.abs(values)), negative_count, normal_quantiles)
    low, high = -4.0, 6.0
    for _ in range(_MAX_INTERVAL_EXPANSIONS):
        power = minimize(_compute_biweight_loss, low, high, sample)
        power = _maximize_likelihood(sample, _transform_rectified(sample, power), low, high)
        transformed = _transform_logs(sample.logs, negative_count, power)
        power = _maximize_likelihood(sample, transformed, low, high)
        margin = 0.05 * (high - low)
        if power < low + margin:
            low = 1 - 2 * (1 - low)
        elif power > high - margin:
            high = 1 + 2 * (high - 1)
        else:
            break
    return power


def _find_radius(values: FloatArray, center: float, count: int) -> float:
    """Return the distance from `center` that includes `count` values, which are consecutive."""
    low, high = 0, len(values) - count
    while low < high:
        start = (low + high) // 2
        if center - values[start] > values[start + count] - center:
            low = start + 1
        else:
            high = start
    return float(max(center - values[low], values[low + count - 1] - center))


def _transform_rectified(sample: _Sample, power: float) -> FloatArray:
    """Transform, and continue along the tangent in the compressed tail."""
    values = sample.values
    result = _transform_logs(sample.logs, sample.negative_count, power)
    if power == 1:
        return result
    lower_bound, upper_bound = get_transform_range(power)
    quartile_rank = -(-len(values) // 4)
    target = 1.5 * float(result[-quartile_rank if power < 1 else quartile_rank - 1])
    target = min(max(target, lower_bound + 1e-5), upper_bound - 1e-5)
    change_value = min(max(target, float(result[0])), float(result[-1]))
    is_in_range = lower_bound < change_value < upper_bound
    change_point = invert(change_value, power) if is_in_range else float(values[0])
    slope = (1 + abs(change_point)) ** (power - 1 if change_point >= 0 else 1 - power)
    change_index = int(np.searchsorted(values, change_point))
    start, stop = (change_index, len(values)) if power < 1 else (0, change_index)
    result[start:stop] = change_value + (values[start:stop] - change_point) * slope
    return result


def _compute_biweight_loss(power: float, sample: _Sample) -> float:
    residuals = _standardize_huber(_transform_rectified(sample, power)) - sample.normal_quantiles
    weights = np.maximum(1 - residuals * residuals / _BIWEIGHT_C**2, 0)
    return float(1 - _compute_dot(weights * weights, weights) / len(residuals))


def _maximize_likelihood(
    sample: _Sample, transformed: FloatArray, low: float, high: float
) -> float:
    """Maximize the likelihood of the values that `transformed` puts near the center."""
    central_mask = np.abs(_standardize_huber(transformed)) <= _CENTRAL_LIMIT
    logs = sample.logs[central_mask]
    negative_count = int(np.count_nonzero(central_mask[: sample.negative_count]))
    signed_log_sum = logs[negative_count:].sum() - logs[:negative_count].sum()
    return minimize(_compute_deviance, low, high, (logs, negative_count, signed_log_sum))


def _compute_deviance(power: float, central_sample: tuple[FloatArray, int, float]) -> float:
    logs, negative_count, signed_log_sum = central_sample
    n = len(logs)
    transformed = _transform_logs(logs, negative_count, power)
    residuals = transformed - transformed.sum() / n
    variance = _compute_dot(residuals, residuals) / n
    return float(n / 2 * np.log(variance) - (power - 1) * signed_log_sum)


def _transform_logs(logs: FloatArray, negative_count: int, power: float) -> FloatArray:
    """Transform, given ``log(1 + |x|)`` and the number of negative x."""
    result = np.empty_like(logs)
    for start, stop, exponent, sign in (
        (0, negative_count, 2.0 - power, -1.0),
        (negative_count, len(logs), float(power), 1.0),
    ):
        side = logs[start:stop]
        result[start:stop] = (
            np.expm1(exponent * side) / (sign * exponent) if exponent else sign * side
        )
    return result


def _standardize_huber(values: FloatArray) -> FloatArray:
    median = compute_sorted_median(values)
    limit = _HUBER_K * _MAD_TO_SIGMA * compute_median_deviation(values, median)
    weights = limit / np.maximum(np.abs(values - median), limit)
    location = float(_compute_dot(weights, values) / weights.sum())
    residuals = values - location
    limit = _HUBER_K * _MAD_TO_SIGMA * compute_median_deviation(values, location)
    clipped = np.minimum(np.abs(residuals), limit)
    return residuals / math.sqrt(_compute_dot(clipped, clipped) / len(values) / _HUBER_CONSISTENCY)


def _compute_dot(first: FloatArray, second: FloatArray) -> np.float64:
    """Return the dot product of two vectors."""
    # BLAS would start threads for each of these many short products, and stall on a busy machine.
    return np.float64(np.einsum("i,i", first, second))


def minimize[Data](
    function: Callable[[float, Data], float], low: float, high: float, data: Data
) -> float:
    """Return a local minimizer of ``function(x, data)`` in (`low`, `high`).

    This is Brent's (1973) method with the constants of R's ``optimize``. SciPy's version rounds the
    machine epsilon to 2.2e-16, which moves some farness cutoffs more than 1e-9 from R's.
    """
    best = second = third = low + _GOLDEN * (high - low)
    f_best = f_second = f_third = _replace_non_finite(function(best, data))
    step = previous_step = 0.0
    while True:
        middle = (low + high) / 2
        min_step = _RELATIVE_STEP * abs(best) + _TOLERANCE / 3
        if abs(best - middle) <= 2 * min_step - (high - low) / 2:
            return best

        # The vertex of the parabola through the three points is at best + p/q.
        p = q = max_step = 0.0
        if abs(previous_step) > min_step:
            r, s = (best - second) * (f_best - f_third), (best - third) * (f_best - f_second)
            p, q = (best - third) * s - (best - second) * r, 2 * (s - r)
            p, q = (-p, q) if q > 0 else (p, -q)
            max_step, previous_step = previous_step / 2, step
        if abs(p) < abs(q * max_step) and q * (low - best) < p < q * (high - best):
            step = p / q
            if min(best + step - low, high - (best + step)) < 2 * min_step:
                step = min_step if best < middle else -min_step
        else:
            previous_step = (high if best < middle else low) - best
            step = _GOLDEN * previous_step

        trial = best + (step if abs(step) >= min_step else min_step if step > 0 else -min_step)
        f_trial = _replace_non_finite(function(trial, data))
        if f_trial <= f_best:
            low, high = (low, best) if trial < best else (best, high)
            best, second, third = trial, best, second
            f_best, f_second, f_third = f_trial, f_best, f_second
            continue
        low, high = (trial, high) if trial < best else (low, trial)
        if f_trial <= f_second or second == best:
            second, third, f_second, f_third = trial, second, f_trial, f_second
        elif f_trial <= f_third or third in (best, second):
            third, f_third = trial, f_trial


def _replace_non_finite(value: float) -> float:
    return value if math.isfinite(value) else _MAX_FLOAT

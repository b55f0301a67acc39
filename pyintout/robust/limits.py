"""Limits for d²: from its distribution on normal data, and from the adjusted boxplot."""

import math
from bisect import bisect_left
from functools import lru_cache

import numpy as np
lazy from scipy import special

from pyintout._utils.arrays import FloatArray
from pyintout.exceptions import InputError, Parameter
from pyintout.robust.yeo_johnson import compute_sorted_median

_INFINITY_BITS = 0x7FF0000000000000


@lru_cache
def compute_chi_squared_limit(level: float, p: float) -> float:
    """Return the χ² quantile with `p` degrees of freedom."""
    return float(2 * special.gammaincinv(p / 2, level))


def compute_hardin_rocke_limit(level: float, n: int, m: int, p: int) -> float:
    """Return the scaled F quantile for distances under the raw fit on `m` of `n` rows."""
    fraction = m / n
    asymptotic_degrees = n - 1 if m == n else _compute_wishart_degrees(n, fraction, p)
    # Green and Martin's small-sample correction.
    numerator = 12.745653 - 14.545559 * fraction + 0.1274 * p
    degrees = asymptotic_degrees * math.exp(numerator / n ** (0.559217 + 0.14904 * fraction))
    if not degrees > p - 1:
        raise InputError(
            t"{Parameter('cutoff', 'F-dist')} has no degrees of freedom with n = {n}, m = {m} "
            t"and p = {p}; use another cutoff"
        )
    return float(degrees * p / (degrees - p + 1) * special.fdtri(p, degrees - p + 1, level))


def compute_cerioli_limits(level: float, h: int, p: int) -> tuple[float, float]:
    """Return Cerioli's (2010) limits for one of the `h` rows in a fit, and for any other row."""
    if h < p + 2:
        raise InputError(
            t"{Parameter('cutoff', 'F-dist')} requires at least p + 2 = {p + 2} rows in the fit "
            t"(z); got {h}"
        )
    inside_limit = (h - 1) ** 2 / h * special.betaincinv(p / 2, (h - p - 1) / 2, level)
    outside_limit = (h**2 - 1) * p / (h * (h - p)) * special.fdtri(p, h - p, level)
    return float(inside_limit), float(outside_limit)


def _compute_wishart_degrees(n: int, fraction: float, p: int) -> float:
    """Return the asymptotic degrees of freedom of the MCD scatter.

    The names are those of Croux and Haesbroeck (1999).
    """
    q = compute_chi_squared_limit(fraction, p)
    c2 = -float(special.chdtr(p + 2, q)) / 2
    c3 = -float(special.chdtr(p + 4, q)) / 2
    consistency = fraction / (-2 * c2)
    b1 = -2 * consistency * c3 / fraction
    b2 = 0.5 + consistency / fraction * (c3 - q / p * (c2 + fraction / 2))
    v1 = fraction * b1**2 * ((1 - fraction) * (consistency * q / p - 1) ** 2 - 1)
    v1 -= 2 * c3 * consistency**2 * (3 * (b1 - p * b2) ** 2 + (p + 2) * b2 * (2 * b1 - p * b2))
    return 2 * n * (b1 * (b1 - p * b2) * fraction) ** 2 / v1


def compute_fences(values: FloatArray, coefficient: float) -> tuple[float, float]:
    """Return the fences of the adjusted boxplot of Hubert and Vandervieren (2008)."""
    ascending = np.sort(values)
    half = (len(values) + 1) // 2
    lower, upper = compute_sorted_median(ascending[:half]), compute_sorted_median(ascending[-half:])
    skew = compute_medcouple(ascending)
    lower_exponent, upper_exponent = (-4, 3) if skew >= 0 else (-3, 4)
    whisker_length = coefficient * (upper - lower)
    lower_fence = lower - whisker_length * math.exp(lower_exponent * skew)
    upper_fence = upper + whisker_length * math.exp(upper_exponent * skew)
    return lower_fence, upper_fence


def compute_medcouple(ascending: FloatArray) -> float:
    """Return the median of ``(a − b)/(a + b)`` over gaps a above and b below the median.

    That kernel increases with a/b, so bisection on the ratio finds its order statistics without
    enumerating all n²/4 combinations.
    """
    gaps = ascending - compute_sorted_median(ascending)
    above, below = gaps[gaps > 0], -gaps[gaps < 0][::-1]
    tie_count = len(gaps) - len(above) - len(below)
    # Pairs of two medians count as −1, 0 and 1 in a symmetric pattern.
    minimum_pair_count = tie_count * len(below) + tie_count * (tie_count - 1) // 2
    pair_count = (len(above) + tie_count) * (len(below) + tie_count)

    def decode_ratio(bits: int) -> float:
        return float(np.int64(bits).view(np.float64))

    def count_pairs(bits: int) -> int:
        ratio = decode_ratio(bits)
        count = above.searchsorted(ratio * below, "right").sum()
        return int(minimum_pair_count + count + tie_count * (ratio >= 1))

    def select_kernel_value(rank: int) -> float:
        # Positive floats are ordered as their bits are, so bisection finds the exact ratio.
        with np.errstate(over="ignore"):
            bits = bisect_left(range(_INFINITY_BITS), rank, key=count_pairs)
        return 1 - 2 / (decode_ratio(bits) + 1)

    # robustbase averages the two middle values only for small samples.
    if len(gaps) <= 100 and pair_count % 2 == 0:
        return (select_kernel_value(pair_count // 2) + select_kernel_value(pair_count // 2 + 1)) / 2
    return select_kernel_value((pair_count + 1) // 2)

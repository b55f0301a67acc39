"""Nonparametric latent distributions: a kernel density estimate, or the empirical distribution."""

# ruff: noqa: D102 (the methods are those of `Distribution`)

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermeval
lazy from pyvinecopulib.core import Kde1d

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import warn
from pyintout.intervals.latent.distributions import (
    Distribution,
    StepDistribution,
    compute_second_moments,
)
from pyintout.intervals.latent.moments import compute_covariance_limits

# Merging a sample into this many steps moves a cross moment by about 1e-7.
_MAX_STEPS = 4096
_CDF_POINTS = 2048
_TOLERANCE = 1e-12
# A smaller standard deviation is lost in the rounding of E(U²).
_MIN_STANDARD_DEVIATION = 1e-6
_BIN_COUNT = 400
_NORMAL_IQR = 1.349
_GAUSSIAN_PEAK = 1 / math.sqrt(2 * math.pi)

type BandwidthSelector = Callable[[FloatArray], float]

_bandwidth_selector: ContextVar[BandwidthSelector] = ContextVar("bandwidth_selector")


@dataclass(frozen=True, eq=False)
class Kde:
    """A sample's own moments, with the quantile function of its kernel density estimate.

    It keeps tables of a fixed size, so that one variable's sample is in memory at a time.
    """

    mean: float
    second_moment: float
    empirical: StepDistribution
    grid: FloatArray
    cdf: FloatArray

    breaks = np.linspace(0, 1, 257)

    def compute_quantiles(self, t: FloatArray) -> FloatArray:
        return np.interp(t, self.cdf, self.grid)


@contextmanager
def override_bandwidth(selector: BandwidthSelector) -> Iterator[None]:
    """Use `selector(sorted_values)` as the bandwidth of this thread's fits, to emulate R."""
    with _bandwidth_selector.set(selector):
        yield


def fit_kde(values: FloatArray) -> Distribution:
    """Fit R's ``kde1d``, with its defaults, to a sample with no missing value."""
    # Sorted, the result does not depend on how the rows were ordered or partitioned.
    values = np.sort(values)
    if values.std() <= _MIN_STANDARD_DEVIATION:
        return StepDistribution.from_constant(float(values.mean()))
    density = Kde1d(bandwidth=_bandwidth_selector.get(select_bandwidth)(values))
    density.fit(values)
    grid = np.linspace(density.grid_points[0], density.grid_points[-1], _CDF_POINTS)
    empirical, cdf = _build_empirical(values), np.maximum.accumulate(density.cdf(grid))
    return Kde(empirical.mean, empirical.second_moment, empirical, grid, cdf)


def compute_feasible_moments(distributions: Sequence[Distribution]) -> FloatArray:
    """Return E, from the samples' own quantiles if the kernel estimates are infeasible."""
    moments = compute_second_moments(distributions)
    samples = [dist.empirical for dist in distributions if isinstance(dist, Kde)]
    if not samples:
        return moments
    # Two points have no density to estimate, though the fit to them can look feasible.
    has_two_valued_sample = any(len(np.unique(sample.values.round(9))) <= 2 for sample in samples)
    if not has_two_valued_sample and _is_feasible(
        moments, np.array([dist.mean for dist in distributions])
    ):
        return moments
    empirical = compute_second_moments(
        [x.empirical if isinstance(x, Kde) else x for x in distributions]
    )
    if not np.array_equal(empirical, moments):
        warn(
            "the latent values are too few, too discrete or too alike for kernel density "
            "estimates, so their cross moments come from the empirical quantiles"
        )
    return empirical


def _build_empirical(sorted_values: FloatArray) -> StepDistribution:
    n = len(sorted_values)
    starts = np.flatnonzero(sorted_values[1:] != sorted_values[:-1]) + 1
    if len(starts) < _MAX_STEPS:
        values = sorted_values[np.r_[0, starts]]
    else:
        # Averaging within steps only lowers the variance, so E stays feasible.
        edges = np.arange(_MAX_STEPS + 1) * n // _MAX_STEPS
        values, starts = np.add.reduceat(sorted_values, edges[:-1]) / np.diff(edges), edges[1:-1]
    return StepDistribution(
        float(sorted_values.mean()), float(np.square(sorted_values).mean()), values, starts / n
    )


def _is_feasible(moments: FloatArray, means: FloatArray) -> bool:
    covariances, limits = compute_covariance_limits(moments, means)
    return bool(
        (np.abs(covariances) <= limits + _TOLERANCE).all()
        and np.linalg.eigvalsh(moments)[0] >= -_TOLERANCE
    )


def select_bandwidth(values: FloatArray) -> float:
    """Return the plug-in bandwidth of a non-constant sample, or the fallback if there is none.

    The rule is that of R's ``kde1d`` 1.1, for its default log-quadratic estimator. pyvinecopulib
    1.0 bins the sample maximum and R does not, so their own bandwidths differ by O(1/n).
    """
    with np.errstate(all="ignore"):
        bandwidth = _compute_plug_in_bandwidth(values)
    return bandwidth if 0 < bandwidth < math.inf else compute_fallback_bandwidth(values)


def compute_fallback_bandwidth(values: FloatArray) -> float:
    """Return the normal-reference bandwidth, which R uses where the plug-in rule gives NaN."""
    return float(4 * 1.06 * _estimate_scale(values) * len(values) ** (-1 / 9))


def _compute_plug_in_bandwidth(values: FloatArray) -> float:
    sample_size = len(values)
    counts, bin_width = _bin_linearly(values)
    occupied_mask = counts > 0

    def estimate_derivative(order: int, bandwidth: float) -> FloatArray:
        sums = _convolve_kernel_derivative(counts, bin_width, order, bandwidth)
        derivative: FloatArray = sums[occupied_mask] / counts.sum()
        return derivative

    def compute_pilot_bandwidth(order: int, functional: float) -> float:
        kernel_at_zero = _evaluate_kernel_derivative(np.zeros(1), order)[0]
        return float((-2 * kernel_at_zero / (functional * sample_size)) ** (1 / (order + 3)))

    weights = counts[occupied_mask] / counts.sum()
    normal_constant = math.factorial(12) / (math.factorial(6) * math.sqrt(math.pi))
    psi_12 = normal_constant / (2 * _estimate_scale(values)) ** 13
    psi_10 = weights @ estimate_derivative(10, compute_pilot_bandwidth(10, psi_12))
    pilot_bandwidth = compute_pilot_bandwidth(8, float(psi_10))
    if not 0 < pilot_bandwidth < math.inf:
        return math.nan
    f0, f1, f2, f4 = (estimate_derivative(order, pilot_bandwidth) for order in (0, 1, 2, 4))
    bias = (f4 - 3 * f2**2 / f0 + 2 * f1**4 / f0**3) / 8
    squared_bias = weights @ (bias**2 / f0)
    variance_constant = 27 / (32 * math.sqrt(math.pi))
    return float((variance_constant / (8 * sample_size * squared_bias)) ** (1 / 9))


def _estimate_scale(values: FloatArray) -> np.float64:
    standard_deviation = values.std(ddof=1)
    lower_quartile, upper_quartile = np.quantile(values, [0.25, 0.75])
    scale = min((upper_quartile - lower_quartile) / _NORMAL_IQR, standard_deviation)
    return np.float64(scale or standard_deviation)


def _bin_linearly(values: FloatArray) -> tuple[FloatArray, float]:
    """Return the weights on an even grid over the sample, and its spacing.

    As in R, values on the last grid point are dropped.
    """
    minimum = values.min()
    bin_width = (values.max() - minimum) / _BIN_COUNT
    coordinates = (values - minimum) / bin_width
    coordinates = coordinates[coordinates < _BIN_COUNT]
    bins = coordinates.astype(np.intp)
    fractions = coordinates - bins
    left_weights = np.bincount(bins, 1 - fractions, _BIN_COUNT + 1)
    right_weights = np.bincount(bins + 1, fractions, _BIN_COUNT + 1)
    return np.asarray(left_weights + right_weights, np.float64), float(bin_width)


def _convolve_kernel_derivative(
    counts: FloatArray, bin_width: float, order: int, bandwidth: float
) -> FloatArray:
    radius = int(min((4 + order) * bandwidth / bin_width, len(counts)))
    offsets = np.arange(-radius, radius + 1) * bin_width / bandwidth
    kernel = _evaluate_kernel_derivative(offsets, order) / np.float64(bandwidth) ** (order + 1)
    return np.convolve(counts, kernel)[radius : radius + len(counts)]


def _evaluate_kernel_derivative(x: FloatArray, order: int) -> FloatArray:
    hermite = hermeval(x, [0] * order + [1])
    derivative: FloatArray = (-1) ** order * hermite * _GAUSSIAN_PEAK * np.exp(-(x**2) / 2)
    return derivative

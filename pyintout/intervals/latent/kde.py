"""Nonparametric latent distributions: a kernel density estimate, or the empirical distribution."""

# ruff: noqa: D102 (the methods are those of `Distribution`)

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
lazy from pyvinecopulib.core import Kde1d

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import warn
from pyintout.intervals.latent.bandwidth import select_bandwidth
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

type BandwidthSelector = Callable[[FloatArray], float]

_bandwidth_selector: ContextVar[BandwidthSelector] = ContextVar(
    "bandwidth_selector", default=select_bandwidth
)


@dataclass(frozen=True, eq=False)
class Kde:
    """A sample's own moments, with the quantile function of its kernel density estimate.

    It keeps tables of a fixed size, so that one variable's sample is in memory at a time.
    """

    empirical: StepDistribution
    grid: FloatArray
    cdf: FloatArray

    breaks = np.linspace(0, 1, 257)

    @property
    def mean(self) -> float:
        return self.empirical.mean

    @property
    def second_moment(self) -> float:
        return self.empirical.second_moment

    def compute_quantiles(self, t: FloatArray) -> FloatArray:
        return np.interp(t, self.cdf, self.grid)


@contextmanager
def override_bandwidth(selector: BandwidthSelector) -> Iterator[None]:
    """Use `selector(sorted_values)` as the bandwidth of this thread's fits, to emulate R."""
    with _bandwidth_selector.set(selector):
        yield


def fit_kde(values: FloatArray) -> Distribution:
    """Fit R's ``kde1d``, with its defaults, to a sample with no missing value."""
    # Sorted, the result does not depend on how the rows were sorted_values or partitioned.
    values = np.sort(values)
    if values.std() <= _MIN_STANDARD_DEVIATION:
        return StepDistribution.from_constant(float(values.mean()))
    density = Kde1d(bandwidth=_bandwidth_selector.get()(values))
    density.fit(values)
    grid = np.linspace(density.grid_points[0], density.grid_points[-1], _CDF_POINTS)
    return Kde(_build_empirical(values), grid, np.maximum.accumulate(density.cdf(grid)))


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

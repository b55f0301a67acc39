"""Latent distributions on [-1, 1], each defined by its two moments and its quantile function."""

# ruff: noqa: D102 (the methods are those of `Distribution`)

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
lazy from scipy.special import betaincinv, ndtri

from pyintout._utils.arrays import FloatArray, iter_row_blocks

# Subintervals that halve towards a point integrate a root singularity there to rounding error.
_GEOMETRIC_STEPS = 0.5 ** np.arange(1, 41)
_BASE_BREAKS = np.concatenate([np.linspace(0, 1, 33), _GEOMETRIC_STEPS, 1 - _GEOMETRIC_STEPS])
_NO_BREAKS = np.empty(0)
_NODES_PER_PIECE = 8


class Distribution(Protocol):
    """What the interval formulas need of a latent variable U."""

    @property
    def mean(self) -> float:
        """E(U)."""

    @property
    def second_moment(self) -> float:
        """E(U²)."""

    @property
    def breaks(self) -> FloatArray:
        """Probabilities that cut the quantile function into smooth pieces."""

    def compute_quantiles(self, t: FloatArray) -> FloatArray:
        """Return the quantiles at probabilities strictly between 0 and 1."""


@dataclass(frozen=True)
class Uniform:
    """Uniform on [-1, 1]."""

    mean = 0.0
    second_moment = 1 / 3
    breaks = _NO_BREAKS

    def compute_quantiles(self, t: FloatArray) -> FloatArray:
        return 2 * t - 1


@dataclass(frozen=True)
class InverseTriangular:
    """Density |u|."""

    mean = 0.0
    second_moment = 1 / 2
    breaks = np.concatenate([0.5 - _GEOMETRIC_STEPS, 0.5 + _GEOMETRIC_STEPS])

    def compute_quantiles(self, t: FloatArray) -> FloatArray:
        return np.copysign(np.sqrt(np.abs(2 * t - 1)), t - 0.5)


@dataclass(frozen=True)
class TruncatedNormal:
    """Normal with σ = 1/3, truncated to [-1, 1]."""

    mass = math.erf(3 / math.sqrt(2))
    mean = 0.0
    second_moment = (1 - 6 * math.exp(-4.5) / math.sqrt(2 * math.pi) / mass) / 9
    breaks = _NO_BREAKS

    def compute_quantiles(self, t: FloatArray) -> FloatArray:
        return ndtri(0.5 + (t - 0.5) * self.mass) / 3


@dataclass(frozen=True)
class Triangular:
    """Triangular with its peak at `mode`."""

    mode: float

    @property
    def mean(self) -> float:
        return self.mode / 3

    @property
    def second_moment(self) -> float:
        return (1 + self.mode**2) / 6

    @property
    def breaks(self) -> FloatArray:
        return np.array([(1 + self.mode) / 2])

    def compute_quantiles(self, t: FloatArray) -> FloatArray:
        rising = np.sqrt(2 * t * (1 + self.mode)) - 1
        falling = 1 - np.sqrt(2 * (1 - t) * (1 - self.mode))
        return np.where(t < (1 + self.mode) / 2, rising, falling)


@dataclass(frozen=True)
class Beta:
    """2·Beta(a, b) − 1."""

    a: float
    b: float

    @property
    def mean(self) -> float:
        return (self.a - self.b) / (self.a + self.b)

    @property
    def second_moment(self) -> float:
        return self.mean**2 + (1 - self.mean**2) / (self.a + self.b + 1)

    @property
    def breaks(self) -> FloatArray:
        # With a small shape, the quantile function rises from −1 to 1 over this width.
        width = 1 / (1 / self.a + 1 / self.b)
        if width > 1 / 16:
            return _NO_BREAKS
        steps = width * 2.0 ** np.arange(6)
        around: FloatArray = (1 - self.mean) / 2 + np.concatenate([-steps, steps])
        return around.clip(0, 1)

    def compute_quantiles(self, t: FloatArray) -> FloatArray:
        return 2 * betaincinv(self.a, self.b, t) - 1


@dataclass(frozen=True, eq=False)
class StepDistribution:
    """A step quantile function, which moves to the next of `values` at each of `breaks`."""

    mean: float
    second_moment: float
    values: FloatArray
    breaks: FloatArray

    @classmethod
    def from_constant(cls, value: float) -> StepDistribution:
        """Put all the mass on one value."""
        return cls(value, value**2, np.array([value]), _NO_BREAKS)

    def compute_quantiles(self, t: FloatArray) -> FloatArray:
        return self.values[np.searchsorted(self.breaks, t)]


def compute_second_moments(distributions: Sequence[Distribution]) -> FloatArray:
    """Return E, the integrals over (0, 1) of the products of the quantile functions."""
    indices = {dist: k for k, dist in enumerate(dict.fromkeys(distributions))}
    moments = _integrate_products(list(indices)) if len(indices) > 1 else np.empty((1, 1))
    np.fill_diagonal(moments, [dist.second_moment for dist in indices])
    order = [indices[dist] for dist in distributions]
    return moments[np.ix_(order, order)]


def _integrate_products(distributions: Sequence[Distribution]) -> FloatArray:
    """Apply Gauss–Legendre's rule to each piece on which every quantile function is smooth."""
    edges = np.unique(np.concatenate([_BASE_BREAKS, *(dist.breaks for dist in distributions)]))
    only_steps = all(isinstance(dist, StepDistribution) for dist in distributions)
    nodes, weights = np.polynomial.legendre.leggauss(1 if only_steps else _NODES_PER_PIECE)
    half_widths = np.diff(edges)[:, None] / 2
    t = (edges[:-1, None] + half_widths * (1 + nodes)).ravel()
    root_weights = np.sqrt(half_widths * weights).ravel()
    moments = np.zeros((len(distributions), len(distributions)))
    for block in iter_row_blocks(len(t), _NODES_PER_PIECE):
        weighted = (
            np.array([x.compute_quantiles(t[block]) for x in distributions]) * root_weights[block]
        )
        moments += weighted @ weighted.T
    # A constant has no covariance, even with a kernel estimate whose mean is slightly off.
    constant = np.array(
        [isinstance(x, StepDistribution) and len(x.values) == 1 for x in distributions]
    )
    means = np.array([dist.mean for dist in distributions])
    return np.where(constant | constant[:, None], np.outer(means, means), moments)

"""Seeded tables with known outliers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

import pyintout as po

type Distribution = Literal[
    "normal", "incomplete normal", "lognormal", "count", "0/1", "mostly zero", "t3"
]

CORRELATIONS = (0, 0.5, 0.9)


@dataclass(frozen=True)
class Sample:
    """A table to fit, the true outliers among the rows to judge, and those rows if they differ."""

    data: po.IntData
    is_outlier: np.ndarray
    judged_data: po.IntData | None = None


def compute_mixing_matrix(p: int, correlation: float) -> np.ndarray:
    """Return the Cholesky factor of `correlation` to the power of the columns' lag."""
    lags = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    return np.linalg.cholesky(correlation**lags).T


def draw_centers(
    rng: np.random.Generator, n: int, p: int, design: int, distribution: Distribution
) -> np.ndarray:
    """Draw from `distribution`; `design`, from 0 to 2, selects its correlation or frequency."""
    normals = rng.normal(size=(n, p)) @ compute_mixing_matrix(p, CORRELATIONS[design])
    match distribution:
        case "incomplete normal":
            return np.where(rng.random((n, p)) < 0.2, np.nan, normals)
        case "lognormal":
            return np.exp(normals)
        case "count":
            return rng.poisson((0.2, 1, 5)[design], (n, p)).astype(float)
        case "0/1":
            return 1.0 * (rng.random((n, p)) < (0.03, 0.1, 0.3)[design])
        case "mostly zero":
            return np.exp(normals) * (rng.random((n, p)) < 0.2)
        case "t3":
            return normals / np.sqrt(rng.chisquare(3, (n, 1)) / 3)
    # A positive variable could take a logarithm, and one near zero could not.
    return normals + rng.choice([0, 4, 10])


def build_data(rng: np.random.Generator, centers: np.ndarray, is_points: bool) -> po.IntData:
    """Return points, or intervals with independent normal ranges."""
    if is_points:
        return po.IntData.from_points(centers)
    ranges = np.abs(rng.normal(3, 0.5, centers.shape))
    return po.int_data(np.hstack([centers, ranges]), "AllCen_AllRng")


def draw_clean_sample(
    repeat: int, n: int, p: int, distribution: Distribution = "normal", *, is_points: bool = True
) -> Sample:
    """Draw `n` rows to fit; they and 300 new rows are judged."""
    rng = np.random.default_rng([repeat, n, p])
    data = build_data(rng, draw_centers(rng, n + 300, p, repeat % 3, distribution), is_points)
    return Sample(data[:n], np.zeros(n + 300, dtype=bool), data)


def draw_shifted_sample(repeat: int, n: int, p: int, outlier_count: int) -> Sample:
    """Draw normal rows, of which the first are shifted by 10 to 20σ.

    `repeat` cycles through points or intervals, the correlations, and outliers that are all
    shifted in one variable or each in its own random direction. A shift is in standard deviations
    of that variable, or a Mahalanobis distance.
    """
    rng = np.random.default_rng([repeat, n, p])
    centers = draw_centers(rng, n, p, repeat % 3, "normal")
    directions = rng.normal(size=(outlier_count, p))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    directions = directions @ compute_mixing_matrix(p, CORRELATIONS[repeat % 3])
    if repeat % 4 < 2:
        directions[:] = np.arange(p) == rng.integers(p)
    centers[:outlier_count] += rng.uniform(10, 20, (outlier_count, 1)) * directions
    return Sample(build_data(rng, centers, repeat % 2 == 1), np.arange(n) < outlier_count)


def draw_constant_sample(repeat: int, n: int, p: int, outlier_count: int) -> Sample:
    """Draw points or intervals whose first variable is at 2.5, but at 1e6 in the first rows."""
    rng = np.random.default_rng([repeat, n, p])
    centers = draw_centers(rng, n, p, repeat % 3, "normal")
    ranges = np.abs(rng.normal(3, 0.5, (n, p)))
    centers[:, 0], ranges[:, 0] = np.where(np.arange(n) < outlier_count, 1e6, 2.5), 1
    data = po.int_data(np.hstack([centers, ranges * (repeat % 2)]), "AllCen_AllRng")
    return Sample(data, np.arange(n) < outlier_count)

"""Seeded tables with known outliers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn import datasets

import pyintout as po

type Distribution = Literal["normal", "lognormal", "t3"]


@dataclass(frozen=True)
class Sample:
    """A table to fit, the true outliers among the rows to judge, and optionally new rows."""

    data: po.IntData
    is_outlier: np.ndarray
    new_data: po.IntData | None = None


def compute_mixing_matrix(p: int, correlation: float) -> np.ndarray:
    """Return the Cholesky factor of `correlation` to the power of the columns' lag."""
    lags = np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
    return np.linalg.cholesky(correlation**lags).T


def draw_centers(
    rng: np.random.Generator, n: int, p: int, correlation: float, distribution: Distribution
) -> np.ndarray:
    """Draw correlated unit-variance normals, and transform them to `distribution`."""
    centers = rng.normal(size=(n, p)) @ compute_mixing_matrix(p, correlation)
    if distribution == "lognormal":
        return np.exp(centers)
    return centers / np.sqrt(rng.chisquare(3, (n, 1)) / 3) if distribution == "t3" else centers


def build_data(rng: np.random.Generator, centers: np.ndarray, is_points: bool) -> po.IntData:
    """Return points, or intervals with independent normal ranges."""
    if is_points:
        return po.IntData.from_points(centers)
    ranges = np.abs(rng.normal(3, 0.5, centers.shape))
    return po.int_data(np.hstack([centers, ranges]), "AllCen_AllRng")


def draw_sample(
    repeat: int,
    n: int,
    p: int,
    *,
    distribution: Distribution = "normal",
    outlier_count: int = 0,
    shift_range: tuple[float, float] = (0, 0),
    new_row_count: int = 0,
) -> Sample:
    """Draw one table; `repeat` cycles through the designs.

    The designs are intervals or points; correlation 0, 0.5 or 0.9; and outliers that are all
    shifted in one variable, or each in its own random direction. Each outlier's shift is uniform
    in `shift_range`, in standard deviations of that variable or as a Mahalanobis distance.
    """
    rng = np.random.default_rng([repeat, n, p])
    is_points, is_cluster = repeat % 2 == 1, repeat % 4 < 2
    correlation = (0, 0.5, 0.9)[repeat % 3]
    centers = draw_centers(rng, n + new_row_count, p, correlation, distribution)
    directions = rng.normal(size=(outlier_count, p))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    directions = directions @ compute_mixing_matrix(p, correlation)
    if is_cluster:
        directions[:] = np.arange(p) == rng.integers(p)
    centers[:outlier_count] += rng.uniform(*shift_range, (outlier_count, 1)) * directions
    data = build_data(rng, centers, is_points)
    if new_row_count:
        return Sample(data[:n], np.zeros(new_row_count, dtype=bool), data[n:])
    return Sample(data, np.arange(n) < outlier_count)


def draw_labeled_sample(repeat: int, name: str) -> Sample:
    """Return one class of a scikit-learn data set, plus a tenth as many rows of other classes."""
    rng = np.random.default_rng(repeat)
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    is_inlier = labels == repeat % (labels.max() + 1)
    inliers = features[is_inlier]
    outliers = rng.choice(features[~is_inlier], len(inliers) // 10, replace=False)
    points = np.vstack([outliers, inliers])
    return Sample(po.IntData.from_points(points), np.arange(len(points)) < len(outliers))

"""Seeded inputs of any size."""

import numpy as np
import pandas as pd

import pyintout as po


def generate_intervals(n: int, p: int) -> po.IntData:
    """Draw correlated centers and gamma ranges, and shift the first twentieth of the rows."""
    rng = np.random.default_rng(n + p)
    centers = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    centers[: n // 20, ::2] += 10
    table = np.hstack([centers, rng.gamma(3, 0.5, (n, p))])
    return po.int_data(table, "AllCen_AllRng", var_names=[f"v{j}" for j in range(p)])


def generate_points(n: int, p: int) -> np.ndarray:
    """Draw standard normal rows."""
    return np.random.default_rng(n + p).normal(size=(n, p))


def generate_records(n: int, p: int, group_size: int = 50) -> tuple[pd.DataFrame, np.ndarray]:
    """Draw microdata, and a random group for each row."""
    groups = np.random.default_rng(n).integers(0, n // group_size, n)
    return pd.DataFrame(generate_points(n, p)).add_prefix("v"), groups

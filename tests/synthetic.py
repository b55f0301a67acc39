"""Synthetic interval data for tests."""

import numpy as np
import pandas as pd

import pyintout as po

LATENT_CASES = ["U_id_symmetric", "U_id", "General"]


def generate_latent_param(case, p, rng):
    if case == "U_id_symmetric":
        return [0.07]
    if case == "U_id":
        return [0.07, -0.2]
    quantiles = np.sort(2 * rng.beta(rng.uniform(1, 4, p), 2, (200, p)) - 1, axis=0)
    return [quantiles.T @ quantiles / 200, np.diag(quantiles.mean(axis=0))]


def generate_intervals(n=40, p=3, case="General", seed=0, shifted=0):
    """Correlated centers and skewed ranges; the first `shifted` rows are shifted outliers."""
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(n, p)) @ (np.eye(p) + rng.uniform(0, 0.5, (p, p)))
    centers[:shifted] += 15
    return po.int_data(
        np.hstack([centers, rng.gamma(3, 0.5, (n, p))]),
        "AllCen_AllRng",
        generate_latent_param(case, p, rng),
        var_names=[f"v{j}" for j in range(p)],
        obs_names=pd.Index([f"row{i}" for i in range(n)]),
    )


def replace_values(data, centers=None, ranges=None):
    """Return `data` with other centers or ranges, and the same labels and latent moments."""
    return po.IntData.from_centers(
        data.center_values if centers is None else centers,
        data.range_values if ranges is None else ranges,
        data.latent,
        data.index,
        data.columns,
        allow_missing=True,
    )

"""An explanation of each kind that the plots and the report must support."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

import pyintout as po
from pyintout.shapley.groups import explain_groups

KINDS = ["calibrated", "incomplete", "points", "wide", "constant", "one_variable", "grouped"]
KINDS += ["skewed", "repeated"]


def make_intervals(row_count=80, variable_count=4, missing_cells=(), is_points=False):
    """Return daily rows with correlation 0.9, in which variable 0 of row 0 is shifted upward."""
    rng = np.random.default_rng(0)
    shape = row_count, variable_count
    centers = 10 + 3 * rng.normal(size=(row_count, 1)) + rng.normal(size=shape)
    centers[0, 0] += 30
    ranges = np.zeros(shape) if is_points else rng.uniform(1, 2, shape)
    for cell in missing_cells:
        centers[cell] = np.nan
    return build_intervals(centers, ranges)


def build_intervals(centers, ranges):
    index = pd.date_range("2024-01-01", periods=len(centers))
    columns = pd.Index([f"v{j}" for j in range(centers.shape[1])])
    latent = po.IntData.from_points(pd.DataFrame(0.0, [0], columns)).latent
    return po.IntData.from_centers(centers, ranges, latent, index, columns, allow_missing=True)


def make_skewed_table():
    """Return daily ordinary numbers, in which the lognormal v0 of row 0 is far too high.

    `zero` is 0 throughout, and `sparse` has too few values to fit.
    """
    rng = np.random.default_rng(0)
    values = np.exp(2 * rng.normal(size=(200, 1)) + 0.3 * rng.normal(size=(200, 2))) * [50, 0.01]
    table = pd.DataFrame(values, pd.date_range("2024-01-01", periods=200), ["v0", "v1"])
    table.iloc[0, 0] = 123_456.7
    sparse = [1, 2, *[np.nan] * 198]
    return table.assign(v2=rng.normal(size=200), zero=0.0, sparse=sparse, shop="north", note="a")


def make_isolated_explanation():
    """Return an explanation whose long tail raises the limit, but not for the isolated row 0."""
    values = np.random.default_rng(0).standard_t(3, (1000, 2))
    values[0, 0] = 500
    return po.explain(values)


@cache
def make_explanation(kind):
    """Return an explanation in which the first row, 2024-01-01, is an outlier."""
    if kind == "grouped":
        # The last row is a group of its own, which cannot be fitted.
        sites = pd.Series([*"ab" * 40, "c"], name="site")
        data = make_intervals(81, 3, [(4, 1)])
        with warnings.catch_warnings(action="ignore", category=po.PyintoutWarning):
            return explain_groups(data, sites.set_axis(data.index))
    if kind == "skewed":
        return po.explain(make_skewed_table(), keep_columns="shop")
    if kind == "repeated":
        table = make_intervals(is_points=True).lower
        return po.explain(table.set_axis(table.index[:40].repeat(2)))
    if kind == "constant":
        data = make_intervals()
        centers, ranges = data.center_values.copy(), data.range_values.copy()
        centers[:, 3], ranges[:, 3] = 5, 0
        return po.explain(build_intervals(centers, ranges))
    arguments = {
        "calibrated": (16, 4),
        "incomplete": (80, 4, [(0, 2), (5, 1), (7, slice(None))]),
        "points": (80, 4, [], True),
        "wide": (20, 70),
        "one_variable": (40, 1),
    }
    return po.explain(make_intervals(*arguments[kind]))

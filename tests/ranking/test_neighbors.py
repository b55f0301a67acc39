import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import LocalOutlierFactor

import pyintout as po
from pyintout._utils import memory
from pyintout.ranking import neighbors


def compute_naive_factors(points, k):
    distances = np.sqrt(np.square(points[:, None] - points).cumsum(axis=2)[..., -1])
    np.fill_diagonal(distances, np.inf)
    radii = np.sort(distances)[:, k - 1]
    is_neighbor = distances <= radii[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        densities = 1 / np.mean(np.maximum(distances, radii), axis=1, where=is_neighbor)
        ratios = densities / densities[:, None]
    return np.where(radii > 0, np.mean(ratios, axis=1, where=is_neighbor), 1)


# The expected values are those of DMwR2 0.0.2.
@pytest.mark.parametrize(
    ("values", "k", "expected"),
    [
        ([0, 1, 2, 3, 4, 10], 2, [1.25, 1.25, 0.6666666667, 1.25, 1.25, 4.3333333333]),
        ([0, 0, 0, 1, 3, 4, 10], 3, [1, 1, 1, 1, 2.566666667, 3.12, 3.938271605]),
        ([0, 0, 1, 3, 4, 10], 2, [1, 1, 1, 1.75, 1.75, 2.6]),
    ],
)
def test_lofactor_matches_r_with_ties_and_duplicates(values, k, expected):
    np.testing.assert_allclose(po.lofactor(values, k), expected, rtol=1e-9)


def test_lofactor_is_one_for_more_than_k_identical_rows():
    factors = po.lofactor([0, 0, 0, 1, 3, 4, 10], 2)
    np.testing.assert_allclose(factors, [1, 1, 1, np.inf, 1.75, 1.75, 2.6])


@pytest.mark.parametrize("column_count", [1, 2, 5, 30])
@pytest.mark.parametrize("level_count", [2, 6, 1000])
@pytest.mark.parametrize("uses_tree", [False, True])
def test_lofactor_matches_the_definition(column_count, level_count, uses_tree, monkeypatch):
    monkeypatch.setattr(neighbors, "_is_tree_faster", lambda *_: uses_tree)
    rng = np.random.default_rng([column_count, level_count])
    for row_count in (2, 9, 150):
        points = rng.integers(level_count, size=(row_count, column_count)) * 0.1
        points[::3] += 1e7  # A far cluster makes the matrix product inaccurate.
        for k in {1, min(7, row_count - 1), row_count - 1}:
            expected = compute_naive_factors(points, k)
            np.testing.assert_allclose(po.lofactor(points, k), expected, rtol=1e-12)


@pytest.mark.parametrize("column_count", [3, 20])
@pytest.mark.parametrize("k", [1, 40])
def test_lofactor_matches_scikit_learn_without_ties(column_count, k):
    points = np.random.default_rng(0).normal(scale=100, size=(2500, column_count))
    expected = -LocalOutlierFactor(k).fit(points).negative_outlier_factor_
    np.testing.assert_allclose(po.lofactor(points, k), expected, rtol=1e-7)


@pytest.mark.parametrize("outlier", [1e3, 1e21, 1e60])
def test_lofactor_is_exact_where_single_precision_rounds_or_underflows(outlier):
    rng = np.random.default_rng(0)
    points = rng.integers(3, size=(400, 30)) + rng.normal(scale=1e-8, size=(400, 30))
    points[0] = outlier
    np.testing.assert_allclose(po.lofactor(points, 5), compute_naive_factors(points, 5), rtol=1e-12)


def test_lofactor_ignores_row_order_and_extreme_magnitudes():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.integers(5, size=(80, 6)) * 0.3)
    expected = po.lofactor(table, 4)
    shuffled = po.lofactor(table.sample(frac=1, random_state=0), 4)
    pd.testing.assert_series_equal(shuffled.sort_index(), expected, check_exact=True)
    for exponent in (-700, 700):
        pd.testing.assert_series_equal(po.lofactor(table * 2.0**exponent, 4), expected)


def test_lofactor_skips_incomplete_rows_with_a_warning():
    values = pd.Series([0, np.inf, 1, 3, np.nan, 4, 10], list("abcdefg"))
    with pytest.warns(po.PyintoutWarning, match="2 of 7 rows .* 'b', 'e'"):
        factors = po.lofactor(values, 2)
    expected = pd.Series([1, np.nan, 1, 1, np.nan, 1, 2.6], values.index, name="lofactor")
    pd.testing.assert_series_equal(factors, expected)


@pytest.mark.parametrize(
    ("data", "k", "message"),
    [
        ([1, 2, 3], 0, "at least 1"),
        ([1, 2, np.nan], 2, "complete rows, 2; got 2"),
        ([1, 2, 3, 4], 2.5, "must be an integer"),
        ([], 1, "no rows"),
        ({"a": [1, 2, 3], "b": list("xyz")}, 1, "not numeric: 'b'"),
        (po.Dist([1.0, 2.0, 3.0]), 1, "not distances"),
    ],
)
def test_lofactor_rejects_invalid_input(data, k, message):
    with pytest.raises(po.InputError, match=message):
        po.lofactor(data, k)


def test_lofactor_rejects_neighborhoods_that_exceed_memory(monkeypatch):
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 10**8)
    with pytest.raises(po.TooLargeError, match="k=5000"):
        po.lofactor(np.arange(10_000), 5000)

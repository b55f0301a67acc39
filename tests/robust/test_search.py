from itertools import combinations

import numpy as np
import pytest

import pyintout as po
from pyintout.robust import search
from pyintout.robust.fit import Observations
from tests.robust import naive
from tests.synthetic import LATENT_CASES, generate_intervals, replace_values


def standardize(data):
    return search.standardize(Observations.from_int_data(data))


@pytest.mark.parametrize("case", LATENT_CASES)
def test_batched_fits_equal_one_fit_at_a_time(case):
    data = generate_intervals(case=case)
    subsets = np.random.default_rng(0).random((4, len(data))) < 0.5
    rows = standardize(data)
    fits = rows.fit(rows.sum_features(subsets))
    expected = [naive.fit_subset(data, subset) for subset in subsets]
    np.testing.assert_allclose(
        rows.compute_distances(fits), [naive.compute_distances(data, *x) for x in expected]
    )
    # The change of units moves every log determinant alike.
    log_dets = [np.linalg.slogdet(x[2])[1] for x in expected]
    np.testing.assert_allclose(np.diff(fits.log_dets), np.diff(log_dets))


def test_nearest_takes_the_lower_row_on_ties():
    distances = np.random.default_rng(0).integers(0, 4, (30, 12)).astype(float)
    expected = np.argsort(np.argsort(distances, axis=1, kind="stable"), axis=1) < 7
    assert np.array_equal(search.select_nearest(distances, 7), expected)


@pytest.mark.parametrize("case", LATENT_CASES)
def test_finds_the_best_of_all_subsets(case):
    data = generate_intervals(11, 2, case)
    best = min(
        combinations(range(11), 8), key=lambda x: np.linalg.det(naive.fit_subset(data, [*x])[2])
    )
    assert tuple(np.flatnonzero(po.imcd(data, 8, "raw").raw_z)) == best


@pytest.mark.parametrize(("p", "seed", "copies"), [(1, 0, 1), (3, 1, 1), (6, 2, 1), (3, 3, 4)])
def test_steps_on_a_band_equal_steps_on_all_rows(p, seed, copies, monkeypatch):
    part = generate_intervals(12000 // copies, p, seed=seed, shifted=300)
    data = po.IntData.concat([part] * copies, ignore_index=True)
    steps, step = [], search._Band.run_c_step

    def run_checked_step(band, fits):
        sums = step(band, fits)
        np.testing.assert_allclose(sums, standardize(data).run_c_step(fits, 9000), atol=1e-9)
        steps.append(len(band.rows))
        return sums

    monkeypatch.setattr(search._Band, "run_c_step", run_checked_step)
    banded = po.imcd(data, cutoff="raw").raw_z
    assert min(steps) < len(data) / 4
    monkeypatch.setattr(search, "_MIN_BAND_ROWS", np.inf)
    monkeypatch.setattr(search, "_MAX_CACHED_FEATURES", 0)
    assert banded.equals(po.imcd(data, cutoff="raw").raw_z)


@pytest.mark.parametrize("n", [40, 700])
def test_singular_starts_are_extended(n):
    data = generate_intervals(n)
    centers, ranges = data.center_values.copy(), data.range_values.copy()
    centers[: n * 6 // 10, 0] = ranges[: n * 6 // 10, 0] = 0
    data = replace_values(data, centers, ranges)
    fit = po.imcd(data, cutoff="raw")
    nearest = np.argsort(
        naive.compute_distances(data, *naive.fit_subset(data, fit.raw_z.to_numpy()))
    )[: fit.m]
    assert fit.raw_z.iloc[nearest].all()


@pytest.mark.parametrize("size", [1e9, 1e30, 1e100])
@pytest.mark.parametrize("count", [1, 9])
def test_huge_outliers_do_not_cause_an_exact_fit_error(size, count):
    data = generate_intervals()
    centers = data.center_values.copy()
    centers[:count] += size
    assert not po.imcd(replace_values(data, centers)).final_z.iloc[:count].any()


def test_blocks_too_small_for_the_variables_fall_back_to_all_rows():
    assert po.imcd(generate_intervals(650, 3), m=9, cutoff="raw").raw_z.sum() == 9


def test_starts_on_all_rows_of_a_long_table_count_towards_memory(monkeypatch):
    monkeypatch.setattr("pyintout._utils.memory.get_available_bytes", lambda: 50_000_000)
    data = generate_intervals(n=20_000)
    assert po.imcd(data).m == 15_000
    with pytest.raises(po.TooLargeError, match="IMCD on 20,000 rows"):
        po.imcd(data, m=100)

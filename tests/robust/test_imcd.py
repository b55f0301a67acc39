import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyintout as po
from tests.robust import naive
from tests.synthetic import LATENT_CASES, generate_intervals, replace_values


@pytest.mark.parametrize("cutoff", ["farness", "adjbox", "chi-squared", "F-dist", "raw"])
@pytest.mark.parametrize("case", LATENT_CASES)
def test_refits_without_the_outliers(case, cutoff):
    data = generate_intervals(60, case=case, shifted=4)
    fit = po.imcd(data, cutoff=cutoff, cor=True)
    assert not fit.final_z.iloc[:4].any()
    expected = naive.fit_subset(data, fit.final_z.to_numpy())
    for actual, expected_value in zip((fit.mean_c, fit.mean_r, fit.cov), expected, strict=True):
        np.testing.assert_allclose(actual, expected_value)
    np.testing.assert_allclose(fit.robust_dist, naive.compute_distances(data, *expected))
    assert fit.cor.equals(po.int_cor(cov=fit.cov))
    assert (fit.latent_case, fit.m, fit.raw_z.sum()) == (case, 45, 45)


def test_fit_is_invariant_to_shift():
    data = generate_intervals()
    data = replace_values(data, (data.center_values + 1e8) - 1e8)
    fit, moved = po.imcd(data), po.imcd(replace_values(data, data.center_values + 1e8))
    assert moved.raw_z.equals(fit.raw_z)
    np.testing.assert_allclose(moved.cov, fit.cov, rtol=1e-12)
    # A mean near 1e8 can only be stored to the nearest 1.5e-8, like the data itself.
    np.testing.assert_allclose(
        moved.robust_dist**0.5, fit.robust_dist**0.5, atol=np.spacing(1e8), rtol=0
    )


@pytest.mark.parametrize(
    ("p", "unit"), [(40, 1e8), (40, 1e-5), (3, [1e-8, 1, 1]), (3, [1e-100, 1e100, 1])]
)
def test_fit_is_invariant_to_unit(p, unit):
    data = generate_intervals(200, p)
    fit = po.imcd(data)
    scaled = po.imcd(replace_values(data, data.center_values * unit, data.range_values * unit))
    assert scaled.raw_z.equals(fit.raw_z)
    np.testing.assert_allclose(scaled.robust_dist, fit.robust_dist, rtol=1e-9)


def test_rrandom_seed_advances_its_stream():
    data, stream, reference = generate_intervals(), po.RRandom(4), po.RRandom(4)
    assert po.imcd(data, seed=stream).robust_dist.equals(po.imcd(data, seed=4).robust_dist)
    reference.samples(40, 4, 500)
    assert np.array_equal(stream.sample(40), reference.sample(40))


def test_threads_and_pickling_give_the_same_fit():
    data = generate_intervals(700)
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(po.imcd, [data] * 4))
    fits.append(pickle.loads(pickle.dumps(fits[0])))
    for fit in fits:
        np.testing.assert_allclose(po.imah_dist(data, fit=fit), fits[0].robust_dist, rtol=1e-12)


@pytest.mark.parametrize("case", LATENT_CASES)
def test_one_variable(case):
    data = generate_intervals(50, 1, case, shifted=2)
    assert not po.imcd(data).final_z.iloc[:2].any()
    assert po.imcd(data, m=50, cutoff="F-dist").raw_z.all()
    with pytest.raises(ValueError, match=r"one variable.*int_outliers"):
        po.imcd(data, cutoff="F-dist")


@pytest.mark.parametrize("m", [3, 41, -1, 20.5, "20", True])
def test_invalid_m_error_states_the_valid_range(m):
    with pytest.raises((TypeError, ValueError), match=r"from p \+ 1 = 4 to n = 40"):
        po.imcd(generate_intervals(), m)


def test_too_few_rows_error_suggests_mallows_dist():
    with pytest.raises(ValueError, match="mallows_dist"):
        po.imcd(generate_intervals(3, 3))


def create_repeated_interval_data(n, count):
    data = generate_intervals(n)
    centers, ranges = data.center_values.copy(), data.range_values.copy()
    centers[:count, 1], ranges[:count, 1] = 0.1, 0.7
    return replace_values(data, centers, ranges)


@pytest.mark.parametrize("n", [40, 700])
def test_rejects_a_constant_variable(n):
    with pytest.raises(ValueError, match="variable 'v1' is constant; drop it"):
        po.imcd(create_repeated_interval_data(n, n))


@pytest.mark.parametrize("n", [40, 700])
def test_rejects_collinear_variables(n):
    data = generate_intervals(n, case="U_id")
    centers, ranges = data.center_values.copy(), data.range_values.copy()
    centers[:, 2], ranges[:, 2] = 3 * centers[:, 0] + 1, 3 * ranges[:, 0]
    with pytest.raises(ValueError, match="variables 'v0', 'v2' are collinear; drop one"):
        po.imcd(replace_values(data, centers, ranges))
    centers[-2:, 2] += 5
    with pytest.raises(ValueError, match=f"collinear in {n - 2} of {n} rows, all but 'row{n - 2}'"):
        po.imcd(replace_values(data, centers, ranges))


def test_an_exact_fit_names_the_variable_the_rows_and_an_m_that_works():
    data = create_repeated_interval_data(40, 37)
    with pytest.raises(ValueError, match=r"'v1' is constant in 37 .*'row37', 'row38'.*m ≥ 38"):
        po.imcd(data)
    assert po.imcd(data, 38, "raw").raw_z.sum() == 38


def test_rejects_an_exact_fit_after_reweighting():
    with pytest.raises(ValueError, match="after reweighting: variable 'v1' is constant in 37"):
        po.imcd(create_repeated_interval_data(40, 37), 38, "chi-squared")


def test_rejects_identical_rows():
    data = generate_intervals().iloc[:10]
    copies = po.IntData.concat([data.head(1)] * 30 + [data], ignore_index=True)
    with pytest.raises(ValueError, match=r"exact fit.*31 of 40"):
        po.imcd(copies)


def test_warns_when_a_small_table_flags_exactly_the_excluded_rows():
    with pytest.warns(po.PyintoutWarning, match="exactly the n − m") as caught:
        fit = po.imcd(generate_intervals(16, 10), cutoff="chi-squared")
    assert fit.final_z.equals(fit.raw_z)
    assert [warning.filename for warning in caught] == [__file__]


def test_chi_squared_flags_about_an_eighth_of_clean_data():
    centers = np.random.default_rng(0).normal(size=(4000, 5))
    fit = po.imcd(po.int_data(np.hstack([centers, centers])), cutoff="chi-squared")
    assert 0.08 < 1 - fit.final_z.mean() < 0.16


@pytest.mark.parametrize("noise_scale", [1e-3, 1e-4, 1e-5, 1e-6, 1e-7])
def test_nearly_collinear_centers_give_the_right_subset_or_an_error(noise_scale):
    centers = generate_intervals(80).center_values.copy()
    expected = po.imcd(po.int_data(np.hstack([centers, centers]))).raw_z
    centers[:, 2] = centers[:, 0] + noise_scale * centers[:, 2]
    data = po.int_data(np.hstack([centers, centers]))
    if noise_scale >= 1e-5:
        assert po.imcd(data).raw_z.equals(expected)
    else:
        with pytest.raises(ValueError, match="variables 0, 2 are collinear; drop one"):
            po.imcd(data)

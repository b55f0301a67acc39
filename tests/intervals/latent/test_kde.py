import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyvinecopulib.core import Kde1d
from scipy import stats

import pyintout as po
from pyintout.intervals.latent.kde import select_bandwidth

T = (np.arange(20_000) + 0.5) / 20_000


def build_table(*samples):
    return pd.DataFrame({j: pd.Series(sample, dtype=float) for j, sample in enumerate(samples)})


def estimate_moments(*samples, dist="KDE", **options):
    second, means = po.get_latent_param(
        "General", dist, umicro=build_table(*samples), **options
    ).latent_param
    return second, np.diag(means)


def compute_empirical_product(x, y):
    size = math.lcm(len(x), len(y))
    return np.mean(np.repeat(np.sort(x), size // len(x)) * np.repeat(np.sort(y), size // len(y)))


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return 2 * rng.beta(1, 4, 300) - 1, 2 * rng.beta(3, 2, 200) - 1


def compute_smoothed_quantiles(values):
    density = Kde1d(bandwidth=select_bandwidth(values))
    density.fit(values)
    return density.icdf(T)


def test_kde_uses_sample_marginals_and_smoothed_cross_moments(samples):
    second, means = estimate_moments(*samples)
    np.testing.assert_allclose(means, [x.mean() for x in samples], atol=1e-15)
    np.testing.assert_allclose(np.diag(second), [np.mean(x**2) for x in samples], atol=1e-15)
    first_quantiles, second_quantiles = (compute_smoothed_quantiles(x) for x in samples)
    assert second[0, 1] == pytest.approx(np.mean(first_quantiles * second_quantiles), abs=1e-5)


def test_kde_combines_with_parametric_distribution(samples):
    second, _ = estimate_moments(*samples, dist=["KDE", "Beta"], beta_param_a=4, beta_param_b=1.5)
    expected = np.mean(compute_smoothed_quantiles(samples[0]) * stats.beta(4, 1.5, -1, 2).ppf(T))
    assert second[0, 1] == pytest.approx(expected, abs=1e-5)


def test_two_values_fall_back_to_empirical_quantiles():
    with pytest.warns(po.PyintoutWarning, match="empirical quantiles"):
        second, _ = estimate_moments([-0.5, 0.5], [-0.5, 0.5])
    np.testing.assert_allclose(second, 0.25, atol=1e-15)


def test_infeasible_kernel_estimates_fall_back():
    peaked = np.r_[np.random.default_rng(0).normal(0, 0.02, 200), -0.5, 0.4]
    smoothed = compute_smoothed_quantiles(peaked)
    assert np.mean(smoothed**2) > np.mean(peaked**2)
    with pytest.warns(po.PyintoutWarning, match="empirical quantiles"):
        second, _ = estimate_moments(peaked, peaked)
    np.testing.assert_allclose(second, np.mean(peaked**2), atol=1e-15)


@pytest.mark.parametrize(("n", "error"), [(300, 1e-14), (30_000, 1e-6)])
def test_all_cross_moments_fall_back_together(n, error):
    rng = np.random.default_rng(1)
    normal = rng.normal(0, 0.2, n)
    columns = [rng.choice([-1 / 3, 1 / 3], n // 3), normal, rng.permutation(normal)[: n // 2]]
    with pytest.warns(po.PyintoutWarning, match="empirical quantiles"):
        second, _ = estimate_moments(*columns)
    expected = [[compute_empirical_product(x, y) for y in columns] for x in columns]
    np.testing.assert_allclose(second, expected, rtol=0, atol=error)


def test_empirical_quantiles_combine_with_parametric_distribution():
    with pytest.warns(po.PyintoutWarning, match="empirical quantiles"):
        second, _ = estimate_moments([-0.5, 0.5], [-0.5, 0.5], [], dist=["KDE", "KDE", "Unif"])
    assert second[0, 2] == pytest.approx(0.25, abs=1e-14)


def test_discrete_and_normal_columns_give_feasible_moments():
    rng = np.random.default_rng(2)
    records = pd.DataFrame({"rating": rng.integers(1, 5, 600), "size": rng.normal(size=600)})
    with pytest.warns(po.PyintoutWarning, match="empirical quantiles"):
        data = po.micro2int_data(records, np.arange(600) % 10, latent_case="General")
    assert np.linalg.eigvalsh(data.latent.second_moments)[0] > 0


@pytest.mark.parametrize("constant", [[0.3], [0.3] * 9, [0.3, 0.1 + 0.2, 0.3 - 1e-12]])
def test_a_constant_sample_has_no_covariance(constant, samples):
    second, means = estimate_moments(constant, samples[0])
    assert second[0] == pytest.approx([0.09, 0.3 * means[1]], abs=1e-12)


@pytest.mark.parametrize("dist", ["KDE", "Triang", "Beta"])
def test_an_empty_sample_is_uniform(dist, samples):
    umicro = build_table([], samples[1])
    with pytest.warns(po.PyintoutWarning, match="variable 0, so 'Unif'"):
        actual = po.get_latent_param("General", dist, umicro=umicro, estimate_dist_param=True)
    assert actual.latent_dist == ("Unif", dist)
    assert actual.latent_param[0][0, 0] == 1 / 3


def test_an_empty_sample_needs_no_warning_if_its_ranges_are_zero(samples):
    records = pd.DataFrame({"flat": 2.0, "x": samples[0]})
    groups = np.arange(300) % 5
    data = po.micro2int_data(records, groups, latent_case="General")
    assert data.latent_dist == ("Unif", "KDE")
    umicro = po.get_latent_var(records, data, groups)
    assert po.int_data(data, latent_case="General", umicro=umicro) == data


clustered = st.builds(
    lambda center, scale, noise: [center + scale * x for x in noise],
    st.floats(-0.5, 0.5),
    st.sampled_from([0.5, 1e-3, 1e-6, 1e-8, 1e-14]),
    st.lists(st.floats(-1, 1) | st.sampled_from([-0.5, 0, 0.5]), max_size=30),
)


@given(st.lists(clustered, min_size=2, max_size=4))
def test_any_samples_give_moments_that_int_data_accepts(columns):
    with warnings.catch_warnings(action="ignore", category=po.PyintoutWarning):
        second, means = estimate_moments(*columns)
    assert np.linalg.eigvalsh(second)[0] > -1e-11
    data = po.int_data(np.zeros((1, 2 * len(columns))), latent_param=[second, np.diag(means)])
    np.testing.assert_array_equal(data.latent.second_moments, second)

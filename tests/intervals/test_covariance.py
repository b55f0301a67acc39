import numpy as np
import pandas as pd
import pytest

import pyintout as po
from tests.robust import naive
from tests.synthetic import LATENT_CASES, generate_intervals, replace_values

DATA = generate_intervals()
Z = np.arange(40) % 4 > 0


@pytest.mark.parametrize("case", LATENT_CASES)
def test_data_and_its_covariance_blocks_give_the_same_matrix(case):
    data = generate_intervals(case=case)
    blocks = np.cov(np.hstack([data.center_values, data.range_values]).T)
    actual = po.int_cov(None, blocks[:3, :3], blocks[3:, 3:], blocks[:3, 3:], data.latent_param)
    np.testing.assert_allclose(actual, po.int_cov(data))
    np.testing.assert_allclose(actual * 39 / 40, naive.fit_subset(data, slice(None))[2])


def test_subset_moments_divide_by_the_subsets_size():
    mean_c, _, cov = naive.fit_subset(DATA, Z)
    np.testing.assert_allclose(po.int_mean_z(Z, DATA.centers), mean_c)
    np.testing.assert_allclose(po.int_cov_z(pd.Series(Z, DATA.index)[::-1], DATA), cov)


def test_a_shift_changes_no_covariance():
    far = replace_values(DATA, DATA.center_values + 1e8)
    near = replace_values(DATA, far.center_values - 1e8)
    np.testing.assert_allclose(po.int_cov_z(Z, far), po.int_cov_z(Z, near), rtol=1e-12)


def test_the_barycenter_keeps_the_latent_settings():
    mean = po.int_mean(DATA)
    np.testing.assert_allclose(mean.lower.iloc[0], DATA.lower.mean())
    assert mean.latent is DATA.latent


def test_correlation():
    cov = po.int_cov(DATA)
    expected = cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov)))
    pd.testing.assert_frame_equal(po.int_cor(DATA), expected)
    pd.testing.assert_frame_equal(po.int_cor(cov=cov), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give either data, or"),
        ({"data": DATA, "latent_param": [0.1]}, "not both"),
        ({"data": DATA, "cov": np.eye(3)}, "not both"),
        ({"data": DATA.head(1)}, "at least 2"),
        ({"sigma_cc": 1, "sigma_rr": 1, "latent_param": [0.1, 0.2]}, "sigma_cr is needed"),
        ({"cov": np.diag([1, 0])}, "constant variable has no correlation: 1"),
    ],
)
def test_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        po.int_cor(**arguments)


def test_z_is_aligned_by_position_for_an_array():
    assert po.int_mean_z(pd.Series([1, 0, 0], [2, 0, 1]), np.array([5, 6, 7])).item() == 5

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pyintout.tables.scales import LogMode, estimate_scales, find_separated_set, get_quantile

NORMAL = stats.norm.ppf((np.arange(400) + 0.5) / 400)


def estimate(values, mode=LogMode.AUTO):
    return estimate_scales(np.asarray(values, float)[:, None], [mode])[0]


def compute_scores(scales, values):
    return ((scales.apply(np.asarray(values, float)[:, None]) - scales.center) / scales.scale)[:, 0]


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=20), st.floats(0, 1))
def test_quantile_equals_numpys(values, level):
    ascending = np.sort(np.array(values, float))
    assert get_quantile(ascending, level) == pytest.approx(np.quantile(ascending, level), abs=1e-12)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=60), st.integers(0, 100))
def test_separated_set_equals_its_definition(values, start):
    ascending, expected = np.sort(np.array(values, float)), len(values)
    for value in ascending[ascending > start][::-1]:
        is_large = (ascending >= value).sum() > 15
        ratio, factor = (1.4, 10) if is_large else (1.25, 4)
        gap_count = ((ascending * ratio > value + 1e-6) & (ascending < value)).sum()
        if factor * gap_count <= ((ascending >= value) & (ascending <= 1.25**2 * value)).sum():
            expected = (ascending < value).sum()
    assert find_separated_set(ascending, start, 1.25) == expected


def test_normal_variable_gets_its_mean_and_standard_deviation():
    scales = estimate(50 + 3 * NORMAL)
    assert np.isnan(scales.shift)
    assert (scales.center, scales.scale) == pytest.approx((50, 3), rel=0.01)


@pytest.mark.parametrize("shift", [0, 0.05])
def test_shifted_lognormal_variable_becomes_normal(shift):
    values = np.exp(0.8 * NORMAL) - shift
    scales = estimate(values)
    assert scales.shift == pytest.approx(shift, abs=0.01)
    np.testing.assert_allclose(compute_scores(scales, values), NORMAL, atol=0.1)


def test_logarithm_is_invertible_and_puts_negative_values_far_out():
    scales, values = estimate(np.exp(NORMAL)), np.array([-999, -1e-3, 0, 1e-9, 0.5, 1e12])
    np.testing.assert_allclose(scales.invert(scales.apply(values)), values, atol=1e-15)
    assert compute_scores(scales, values)[0] < -1e6


@pytest.mark.parametrize("frequency", [0.02, 0.1, 0.3])
def test_rare_value_of_an_indicator_gets_the_normal_score_of_its_frequency(frequency):
    scales = estimate(7.0 * (np.arange(200) < 200 * frequency))
    assert compute_scores(scales, [7]) == pytest.approx(stats.norm.isf(frequency / 2))


@pytest.mark.parametrize("mode", LogMode)
def test_constant_variable_is_scaled_by_a_twentieth_of_its_value(mode):
    scales = estimate([2.5] * 11 + [1e6], mode)
    assert compute_scores(scales, [2.5, 2.525]) == pytest.approx([0, 0.2], rel=0.01)


def test_automatic_logarithm_does_not_hide_a_gross_value():
    values = np.exp(NORMAL)
    gross = 6 * values.max()
    assert compute_scores(estimate(values, LogMode.ALWAYS), [gross]) < 5
    for fitted_values in (values, [*values, gross]):
        assert compute_scores(estimate(fitted_values), [gross]) > 7

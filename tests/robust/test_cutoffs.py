import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pyintout as po
from pyintout.robust import limits, yeo_johnson
from tests.robust import naive

DISTANCES = pd.Series(np.random.default_rng(0).chisquare(4, 80)).rename(lambda i: f"row{i}")
TIED_VALUES = st.lists(st.integers(0, 12).map(float), min_size=1, max_size=40).map(np.sort)


@given(TIED_VALUES)
def test_medcouple_equals_the_median_of_all_pairs(values):
    assert limits.compute_medcouple(values) == pytest.approx(
        naive.compute_medcouple(values), abs=1e-14
    )


@given(TIED_VALUES, st.floats(-2, 14))
def test_median_deviation_equals_numpys(values, center):
    assert yeo_johnson.compute_median_deviation(values, center) == np.median(
        np.abs(values - center)
    )


@pytest.mark.parametrize("power", [-2, 0, 0.5, 1, 2, 3.5])
def test_yeo_johnson_equals_scipys_and_inverts(power):
    values = np.linspace(-3, 4, 15)
    transformed = yeo_johnson.transform(values, power)
    np.testing.assert_allclose(transformed, stats.yeojohnson(values, power))
    np.testing.assert_allclose([yeo_johnson.invert(y, power) for y in transformed], values)


@pytest.mark.parametrize(("target", "expected"), [(1.3, 1.3), (-9, -4), (9, 6)])
def test_brent_finds_the_minimum_within_its_bounds(target, expected):
    assert yeo_johnson.minimize(
        lambda x, center: np.cosh(x - center), -4, 6, target
    ) == pytest.approx(expected, abs=2e-4)


def test_the_farness_cutoff_is_the_distance_at_that_probability():
    probabilities = po.farness(DISTANCES).farness_probs
    assert po.farness(DISTANCES, probabilities["row5"]).cutoff_value == pytest.approx(
        DISTANCES["row5"]
    )


def test_zero_distances_are_excluded_from_farness():
    padded = po.farness([0, 1e-11, *DISTANCES]).farness_probs
    assert padded.tolist() == [0, 0, *po.farness(DISTANCES).farness_probs]


def test_farness_uses_every_value_of_a_long_vector():
    values = np.random.default_rng(1).chisquare(3, 26000)
    assert po.farness(values, 0.9).cutoff_value == po.farness(values[::-1], 0.9).cutoff_value


@given(st.lists(st.floats(0, 1e100) | st.floats(0, 9) | st.integers(0, 9), min_size=6, max_size=30))
def test_farness_is_an_increasing_probability_or_a_clear_error(values):
    try:
        result = po.farness(sorted(values), 0.95)
    except ValueError as error:
        assert "'adjbox'" in str(error)  # noqa: PT017
        return
    assert result.farness_probs.between(0, 1).all()
    assert result.farness_probs.is_monotonic_increasing
    assert np.isfinite(result.cutoff_value)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*range(1, 9), np.nan], "missing, negative or infinite at row 8"),
        ([*range(1, 9), -1], "missing, negative or infinite at row 8"),
        ([*range(1, 9), np.inf], "missing, negative or infinite at row 8"),
        ([1, 2, 3, 4, 5] * 4, "five distinct.*'adjbox', 'chi-squared' or 'F-dist'"),
        ([*range(1, 9), *[3] * 8], "more than half are equal.*'adjbox'"),
        ([], "must be a vector"),
    ],
)
def test_farness_rejects_invalid_distances(values, message):
    with pytest.raises(ValueError, match=message):
        po.farness(values)


def test_adjbox_is_two_sided():
    result = po.int_outliers([0.0, *np.linspace(10, 11, 20), 30], "adjbox")
    assert result.outliers_names == [0, 21]


def test_f_dist_limit_is_lower_for_rows_in_the_fit():
    z = pd.Series(np.arange(80) < 60, DISTANCES.index)
    limits = po.int_outliers(DISTANCES, "F-dist", p=4, z=z[::-1]).cutoff_value
    assert limits["row0"] == pytest.approx(59**2 / 60 * stats.beta.ppf(0.95, 2, 27.5))
    assert limits["row79"] == pytest.approx(3599 * 4 / (60 * 56) * stats.f.ppf(0.95, 4, 56))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cutoff": "raw"}, "cutoff must be one of"),
        ({"cutoff": "chi-squared"}, "requires p"),
        ({"cutoff": "F-dist", "p": 4}, "requires z"),
        ({"cutoff": "F-dist", "p": 4, "z": np.arange(80) < 5}, "at least p \\+ 2"),
        ({"cutoff_lvl": 95}, "between 0 and 1"),
        ({"cutoff": "adjbox", "cutoff_lvl": 0}, "must be positive"),
    ],
)
def test_int_outliers_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        po.int_outliers(DISTANCES, **arguments)


def test_distance_whose_probability_equals_the_level_is_not_flagged():
    for size in range(21, 61, 2):
        result = po.int_outliers(DISTANCES[:size], cutoff_lvl=0.5)
        assert len(result.outliers_names) == size // 2

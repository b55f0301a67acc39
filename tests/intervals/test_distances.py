import numpy as np
import pytest

import pyintout as po
from tests.synthetic import generate_intervals


def test_mallows_is_the_integral_of_squared_quantile_differences():
    data = po.int_data([[1, 4], [-2, 9]])
    levels = (np.arange(100000) + 0.5) / 100000
    expected = np.mean(((1 + 3 * levels) - (-2 + 11 * levels)) ** 2)
    assert po.mallows_dist(data, mean=data.tail(1)).tolist() == pytest.approx([expected, 0])


@pytest.mark.parametrize("given", ["mean_c", "mean_r"])
def test_mallows_defaults_omitted_mean_to_sample_mean(given):
    data = generate_intervals()
    both = {"mean_c": data.centers.mean(), "mean_r": data.ranges.mean(), given: [1, 2, 3]}
    actual = po.mallows_dist(data, **{given: [1, 2, 3]})
    np.testing.assert_allclose(actual, po.mallows_dist(data, **both))
    assert not np.allclose(actual, po.mallows_dist(data))


def test_dataframe_error_names_int_data():
    with pytest.raises(TypeError, match="build one with int_data"):
        po.mallows_dist(np.ones((3, 2)))


def test_a_gross_row_does_not_change_the_mallows_distances_of_the_others():
    lower = np.random.default_rng(0).normal(size=(20, 2))
    bounds = np.c_[lower, lower + np.arange(20)[:, None] / 7]
    expected, actual = (
        po.outliers_ranking(po.int_data(x), clus={"dist": "mallows"}).dist.to_frame().iloc[:20, :20]
        for x in (bounds, np.r_[bounds, bounds[:1] + 1e12])
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-13)

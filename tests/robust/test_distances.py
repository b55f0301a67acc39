from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import pyintout as po
from pyintout.robust.distances import embed_intervals
from tests.robust import naive
from tests.synthetic import LATENT_CASES, generate_intervals, replace_values

DATA = generate_intervals()
FIT = po.imcd(DATA)
ESTIMATES = {"mean_c": FIT.mean_c, "mean_r": FIT.mean_r, "cov": FIT.cov}


@pytest.mark.parametrize("case", LATENT_CASES)
def test_z_estimates_barycenter_and_covariance_from_the_subset(case):
    data, z = generate_intervals(case=case), np.arange(40) % 3 > 0
    np.testing.assert_allclose(
        po.imah_dist(data, z), naive.compute_distances(data, *naive.fit_subset(data, z))
    )


@pytest.mark.parametrize("names", [[], ["mean_c"], ["mean_r"], ["cov"], ["mean_c", "cov"]])
def test_omitted_estimates_come_from_imcd(names):
    doubled = {name: 2 * ESTIMATES[name] for name in names}
    expected = naive.compute_distances(
        DATA, *(x.to_numpy() for x in (ESTIMATES | doubled).values())
    )
    np.testing.assert_allclose(po.imah_dist(DATA, **doubled), expected)


def test_mean_overrides_mean_c_and_mean_r():
    actual = po.imah_dist(DATA, mean_c=[9, 9, 9], cov=np.eye(3), mean=po.int_mean(DATA))
    np.testing.assert_allclose(actual, po.mallows_dist(DATA))


def test_labeled_estimates_and_new_data_are_aligned_by_name():
    order = ["v2", "v0", "v1"]
    for actual in (po.imah_dist(DATA[order], fit=FIT), po.imah_dist(DATA[order], **ESTIMATES)):
        np.testing.assert_allclose(actual, FIT.robust_dist)


def test_a_missing_name_is_an_error():
    with pytest.raises(ValueError, match="data is missing 'v1'"):
        po.imah_dist(DATA[["v0", "v2"]], fit=FIT)
    with pytest.raises(ValueError, match="mean_c is missing 'v0'"):
        po.imah_dist(DATA, mean_c=FIT.mean_c.rename({"v0": "x"}))


def test_fit_supplies_its_latent_parameters_unless_it_has_none():
    uniform = po.int_data(DATA.to_frame())
    np.testing.assert_allclose(po.imah_dist(uniform, fit=FIT), FIT.robust_dist)
    from_r = replace(FIT, latent=None)
    np.testing.assert_allclose(
        po.imah_dist(uniform, fit=from_r), po.imah_dist(uniform, **ESTIMATES)
    )


def test_a_tiny_unit_is_not_dropped():
    unit = np.array([1e-8, 1, 1])
    scaled = replace_values(DATA, DATA.center_values * unit, DATA.range_values * unit)
    actual = po.imah_dist(
        scaled, None, FIT.mean_c * unit, FIT.mean_r * unit, FIT.cov * np.outer(unit, unit)
    )
    np.testing.assert_allclose(actual, FIT.robust_dist)


def test_a_singular_cov_gets_the_pseudo_inverse_and_one_warning():
    cov = np.array([[1.0, 2, 0], [2, 4, 0], [0, 0, 3]])
    with pytest.warns(po.PyintoutWarning, match="rank 2 of 3") as caught:
        actual = po.imah_dist(DATA, None, [0, 0, 0], [0, 0, 0], cov)
    rows = zip(DATA.center_values, DATA.range_values, strict=True)
    expected = [
        (np.linalg.pinv(cov) * naive.compute_moment_matrix(*row, DATA.latent)).sum() for row in rows
    ]
    np.testing.assert_allclose(actual, expected)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cov": np.triu(np.ones((3, 3)))}, "cov must be symmetric"),
        ({"cov": np.diag([1, -1e-30, 1])}, "positive semi-definite"),
        ({"cov": 2 - np.eye(3)}, "positive semi-definite"),
        ({"cov": np.eye(2)}, "cov has 2 entries; expected 3"),
        ({"cov": np.full((3, 3), np.nan)}, "cov has a missing"),
        ({"mean_c": [0, 0]}, "mean_c has 2 entries; expected 3"),
        ({"mean_r": [1, -1, 1]}, "negative range for 'v1'"),
        ({"mean": DATA}, "mean must have one row"),
        ({"z": np.arange(40)}, "only 0, 1 or booleans"),
        ({"z": np.zeros(40)}, "selects no row"),
        ({"z": np.ones(40), "cov": np.eye(3)}, "cannot be combined"),
    ],
)
def test_imah_dist_rejects_invalid_estimates(arguments, message):
    with pytest.raises(ValueError, match=message):
        po.imah_dist(DATA, **arguments)


def test_a_negative_squared_distance_is_an_error():
    moments = np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]) / 3
    rows = [[0, 0, 0, 1, 1, 1], [0, 0, 0, 2, 0, 2]]
    data = po.int_data(rows, "AllCen_AllRng", [moments, np.zeros((3, 3))])
    cov = np.linalg.inv(0.99 + 0.01 * np.eye(3))
    for function in (
        po.imah_dist,
        po.int_shapley,
        po.int_shapley_decomp,
        po.int_shapley_interaction,
    ):
        with pytest.raises(ValueError, match="is negative"):
            function(data, mean=data.head(1), cov=cov)
    with pytest.raises(ValueError, match="is negative"):
        po.imah_dist_pairs(data, cov)


@pytest.mark.parametrize("case", LATENT_CASES)
def test_pairwise_distances_equal_distances_from_each_row(case):
    data = generate_intervals(12, case=case)
    pairs = po.imah_dist_pairs(data, FIT.cov)
    for label in data.index:
        expected = po.imah_dist(data, cov=FIT.cov, mean=data.loc[label])
        np.testing.assert_allclose(pairs[label], expected)
    assert pairs.equals(pairs.T)


def test_the_embedding_keeps_distances_and_equal_rows():
    points = embed_intervals(DATA, "imah", fit=FIT, others=DATA[["v2", "v1", "v0"]].head(7))
    assert np.array_equal(points[40:], points[:7])
    np.testing.assert_allclose(squareform(pdist(points[:40])) ** 2, po.imah_dist_pairs(DATA))


def test_pairwise_matrix_beyond_available_memory_is_rejected():
    with pytest.raises(po.TooLargeError, match=r"32,000\.00 GB.*selection of rows"):
        po.imah_dist_pairs(po.int_data(np.zeros((2_000_000, 2))))


def test_a_constant_latent_variable_has_zero_variance_despite_rounding():
    # In floats, 4 × 0.0025 is a little less than 0.1².
    data = po.int_data(DATA, latent_param=[0.0025, 0.1])
    points = data.center_values + 0.1 * data.range_values / 2
    np.testing.assert_allclose(pdist(embed_intervals(data, "mallows")), pdist(points))


def test_gross_row_does_not_cost_other_pairs_their_digits():
    data = generate_intervals(20)
    centers = data.center_values.copy()
    centers[0] += 1e11
    actual, expected = (
        po.imah_dist_pairs(x, cov=np.eye(3)).iloc[1:, 1:]
        for x in (replace_values(data, centers), data)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-12)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy

import pyintout as po
from pyintout.ranking.codes import LINKAGES
from tests.ranking import naive

metrics = st.sampled_from(["euclidean", "manhattan", "maximum", "binary"])


def assert_hclust_matches_naive(d, method):
    tree, (merge, height) = po.hclust(d, method), naive.run_hclust(d.to_frame().to_numpy(), method)
    assert tree.merge.tolist() == merge
    assert tree.height.tolist() == height


def assert_diana_matches_naive(d):
    tree, (order, height) = po.diana(d), naive.run_diana(d.to_frame().to_numpy())
    assert tree.order.tolist() == order
    assert tree.height.tolist() == height
    assert tree.merge.tolist() == naive.build_merge_table(order, height)


@pytest.mark.parametrize("method", LINKAGES)
@given(x=naive.generate_tables(), metric=metrics)
def test_hclust_equals_the_eager_search(method, x, metric):
    assert_hclust_matches_naive(po.dist(x, metric), method)


@settings(max_examples=150)
@given(x=naive.generate_tables(), metric=metrics)
def test_diana_equals_recomputing_every_sum(x, metric):
    assert_diana_matches_naive(po.dist(x, metric))


@pytest.mark.parametrize("seed", range(25))
def test_ties_in_non_metric_distances(seed):
    d = po.Dist(np.random.default_rng(seed).integers(0, 2 + seed % 5, 40 * 39 // 2) * 0.1)
    assert_diana_matches_naive(d)
    for method in LINKAGES:
        assert_hclust_matches_naive(d, method)


@pytest.mark.parametrize(
    ("linkage_name", "scipy_name"),
    [("ward.D2", "ward"), ("single", "single"), ("mcquitty", "weighted")],
)
def test_equals_scipy_without_ties_across_several_kernel_calls(linkage_name, scipy_name):
    d = po.dist(np.random.default_rng(0).normal(size=(3000, 3)))
    tree, expected = po.hclust(d, linkage_name), hierarchy.linkage(np.array(d), scipy_name)
    linkage = tree.to_linkage()
    assert_array_equal(tree.order, hierarchy.leaves_list(linkage))
    linkage[:, :2].sort(axis=1)
    assert_allclose(linkage, expected, rtol=1e-12)


def test_diana_heights_are_diameters_across_several_kernel_calls():
    x = np.random.default_rng(0).normal(size=2500)
    tree = po.diana(po.dist(x, "manhattan"))
    spans = [(value, value) for value in x]
    for left, right, height, _ in tree.to_linkage():
        ends = spans[int(left)] + spans[int(right)]
        spans.append((min(ends), max(ends)))
        assert height == max(ends) - min(ends)


@pytest.mark.parametrize(
    ("method", "expected"), [("centroid", [1, 2.25, 5]), ("median", [1, 2.25, 4.5625])]
)
def test_centroid_and_median_do_not_square(method, expected):
    assert_allclose(po.hclust(po.dist([0, 1, 3, 7]), method).height, expected, rtol=1e-15)


def test_two_rows_cluster_without_modifying_distances():
    d = po.Dist([3.0], ["a", "b"])
    for tree in (po.hclust(d, "ward.D2"), po.diana(d)):
        assert (tree.merge.tolist(), tree.height.tolist()) == ([[-1, -2]], [3])
        assert tree.labels.tolist() == ["a", "b"]
    assert d.to_numpy().tolist() == [3]


@pytest.mark.parametrize("build", [po.hclust, po.diana])
@pytest.mark.parametrize(
    ("d", "error", "message"),
    [
        (po.Dist([1, 2, np.nan], list("abc")), ValueError, "'b' and 'c' have no distance"),
        (po.Dist([1, np.inf, 2], list("abc")), ValueError, "'a' and 'c' are inf apart"),
        (po.Dist([1e200, 1, 2]), ValueError, "rescale"),
        (po.Dist([-1, 1, 2]), ValueError, "negative"),
        (po.Dist([]), ValueError, "at least 2 rows"),
        (np.ones(3), TypeError, "must be a Dist"),
    ],
)
def test_invalid_distances_raise(build, d, error, message):
    with pytest.raises(error, match=message):
        build(d)


@pytest.mark.parametrize(
    ("merge", "order", "message"),
    [
        ([[-1, -2]], [0, 1, 2], "n - 1 merges"),
        ([[-1, -2], [-3, 1]], [1, 2, 3], "from 0 to 2"),
        ([[-1, -2], [-2, 1]], [0, 1, 2], "each row"),
        ([[-1, 1], [-2, -3]], [0, 1, 2], "earlier step"),
    ],
)
def test_tree_constructor_validates_arguments(merge, order, message):
    with pytest.raises(ValueError, match=message):
        po.Tree(merge, [1, 2], order)

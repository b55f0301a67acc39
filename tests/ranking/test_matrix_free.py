"""Clustering without the matrix must give the matrix kernel's tree, bit for bit."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pyintout as po
from pyintout._utils import jit
from pyintout._utils.threads import WorkerPool
from pyintout.estimators import ORH
from pyintout.ranking import clustering
from pyintout.ranking.codes import LINKAGES, SINGLE
from pyintout.ranking.matrix_free import cluster_distances, reducible, spatial
from pyintout.ranking.matrix_free.single import run_single_linkage
from pyintout.ranking.metrics import build_metric_coordinates
from tests.ranking import naive

COVERED_LINKAGES = LINKAGES[:6]
NORMS = [
    ("euclidean", 2),
    ("manhattan", 2),
    ("maximum", 2),
    *(("minkowski", p) for p in (1.5, 2, 3)),
]
SHAPES = naive.SHAPES | {
    "grid": lambda rng, n, p: rng.integers(0, 12, (n, p)).astype(float),
    "rounded": lambda rng, n, p: rng.normal(size=(n, p)).round(1),
    "sorted": lambda rng, n, p: np.sort(rng.integers(0, 30, (n, p)), axis=0) / 3,
    # Centroids are less precise than the differences between rows.
    "large offset": lambda rng, n, p: 1e15 + rng.integers(0, 30, (n, p)),
}


@pytest.fixture(scope="module", autouse=True)
def use_compiled_kernels():
    jit.declare_work(jit.MAX_INTERPRETED_WORK)


def assert_matches_matrix(x, method, metric="euclidean", p=2, matrix_cluster_count=1):
    rows, linkage = build_metric_coordinates(x.T.copy(), metric, float(p)), LINKAGES.index(method)
    with WorkerPool(2) as pool:
        if linkage == SINGLE:
            actual = run_single_linkage(rows, pool)
        else:
            actual = reducible.run_reducible_linkage(rows, linkage, pool, matrix_cluster_count)
    expected = po.hclust(po.dist(x, metric, p), method)
    assert_array_equal(actual.merge, expected.merge)
    assert_array_equal(actual.height, expected.height)


@pytest.mark.parametrize("method", COVERED_LINKAGES)
@pytest.mark.parametrize(("metric", "p"), NORMS)
@settings(max_examples=22)
@given(shape=st.sampled_from(list(SHAPES)), seed=st.integers(0, 2**32))
def test_tree_is_identical_to_matrix_tree(method, metric, p, shape, seed):
    rng = np.random.default_rng(seed)
    x = SHAPES[shape](
        rng, rng.integers(3, 40 if shape == "equidistant" else 150), rng.integers(1, 6)
    )
    with (
        mock.patch.object(cluster_distances, "STRIP_WIDTH", int(rng.choice([3, 16, 256]))),
        mock.patch.object(spatial, "TILE_SIZE", int(rng.choice([2, 8, 64]))),
        mock.patch.multiple(
            reducible,
            INDEXED_EDGES_PER_CLUSTER=int(rng.choice([1, 5])),
            EXACT_EDGES_PER_CLUSTER=2,
            MAX_INDEXED_COLUMNS=int(rng.choice([0, 99, 99])),
        ),
    ):
        assert_matches_matrix(x, method, metric, p, int(rng.choice([1, 1, len(x) // 3, len(x)])))


@pytest.mark.parametrize(
    ("seed", "method", "metric", "matrix_cluster_count"),
    [
        (61, "average", "manhattan", 150),
        (37, "average", "manhattan", 1),
        (50, "average", "euclidean", 40),
        (163, "mcquitty", "manhattan", 1),
        (642, "ward.D", "maximum", 40),
        (783, "ward.D", "maximum", 1),
    ],
)
def test_tie_created_by_rounding_keeps_stored_neighbor(seed, method, metric, matrix_cluster_count):
    x = np.random.default_rng(seed).integers(0, 3 + seed % 5, (150, 2 + seed % 4)) * 0.1
    assert_matches_matrix(x, method, metric, 2, matrix_cluster_count)
    with (
        mock.patch.object(
            reducible, "resolve_tie", lambda _forest, _count, _node, first, *_: first
        ),
        pytest.raises(AssertionError),
    ):
        assert_matches_matrix(x, method, metric, 2, matrix_cluster_count)


@pytest.mark.parametrize("method", COVERED_LINKAGES)
@pytest.mark.parametrize("shape", ["continuous", "rounded", "heavy tails"])
def test_tree_is_identical_with_default_settings(method, shape):
    x = SHAPES[shape](np.random.default_rng(0), 2600, 3)
    actual, expected = (
        po.outliers_ranking(x, clus={"meth": method}).hie,
        po.hclust(po.dist(x), method),
    )
    for field in ("merge", "height", "order"):
        assert_array_equal(getattr(actual, field), getattr(expected, field))


@pytest.mark.parametrize("method", ["ward.D", "single", "average"])
def test_equidistant_rows_and_identical_rows(method):
    bits = (np.arange(1024)[:, None] >> np.arange(10)) % 2
    assert_matches_matrix(bits * 0.7, method, "maximum", matrix_cluster_count=100)
    assert_matches_matrix(np.where(bits == 0, 0.0, -0.0), method)


def test_many_columns():
    x = np.random.default_rng(0).normal(size=(1500, 30)).round()
    assert_matches_matrix(x, "ward.D", matrix_cluster_count=400)


@pytest.mark.parametrize(
    "rank",
    [
        po.outliers_ranking,
        lambda x: po.outliers_ranking_by(x, np.arange(len(x)) < 10),
        lambda x: po.outliers_ranking(po.int_data(np.hstack([x, abs(x)]), "AllCen_AllRng")),
        lambda x: ORH().fit_predict(x),
    ],
)
def test_every_entry_point_avoids_the_matrix(rank, monkeypatch):
    sizes, run_agglomeration = [], clustering.run_agglomeration

    def record_size(source, *arguments):
        sizes.append(source.n_rows)
        return run_agglomeration(source, *arguments)

    monkeypatch.setattr(clustering, "run_agglomeration", record_size)
    rank(np.random.default_rng(0).normal(size=(3000, 2)))
    assert max(sizes, default=0) <= 10


@pytest.mark.parametrize(
    ("value", "options", "setting"),
    [
        (1, {"clus": {"meth": "centroid"}}, "clus={'meth': 'centroid'}"),
        (1, {"clus": {"meth": "median"}}, "clus={'meth': 'median'}"),
        (1, {"clus": {"alg": "diana"}}, "clus={'alg': 'diana'}"),
        (1, {"clus": {"dist": "canberra"}}, "clus={'dist': 'canberra'}"),
        (1, {"clus": {"dist": "binary"}}, "clus={'dist': 'binary'}"),
        (1, {"clus": {"dist": "gower"}}, "clus={'dist': 'gower'}"),
        (1, {"clus": {"dist": "minkowski", "p": 0.5}}, "clus={'p': 0.5}"),
        (1, {"power": 2}, "power=2"),
        (np.nan, {}, "missing or infinite values"),
        (1e200, {}, "values as large as 1e+200"),
    ],
)
def test_memory_error_names_setting_that_needs_matrix(value, options, setting):
    table = pd.DataFrame(np.ones((2_000_000, 1)))
    table.iloc[0] = value
    with pytest.raises(po.TooLargeError, match="distance matrix of 2,000,000 rows") as error:
        po.outliers_ranking(table, **options)
    assert f"because of {setting}" in str(error.value)


@pytest.mark.parametrize("method", ["ward.D", "single"])
def test_progress_sums_to_row_count(method):
    rows, counts = (
        build_metric_coordinates(np.random.default_rng(0).random((2, 4000)), "euclidean"),
        [],
    )
    clustering.cluster_rows(rows, method, range(4000), counts.append)
    assert sum(counts) == 4000
    assert min(counts) >= 0
    assert np.count_nonzero(counts) > 1

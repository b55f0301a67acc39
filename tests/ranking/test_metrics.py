import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist

import pyintout as po
from tests.ranking import naive

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("metric", "p"),
    [*((name, 2) for name in naive.METRICS), *(("minkowski", p) for p in (0.5, 1, 3))],
)
@given(x=naive.generate_tables(max_rows=12), missing=st.sampled_from([0, 0.3]))
def test_equals_the_definition_bit_for_bit(metric, p, x, missing):
    x[np.random.default_rng(0).random(x.shape) < missing] = NAN
    assert_array_equal(po.dist(x, metric, p).to_numpy(), naive.compute_condensed(x, metric, p))


def test_blocks_and_tiles_cover_every_pair():
    x = np.random.default_rng(0).integers(0, 99, (1300, 3))
    assert_array_equal(po.dist(x, "manhattan").to_numpy(), pdist(x, "cityblock"))


@pytest.mark.parametrize(
    ("metric", "rows", "expected"),
    [
        ("euclidean", [[1, 1, 1], [1, NAN, 3]], 2.44949),
        ("euclidean", [[INF, 1], [INF, 3]], 2.828427),
        ("euclidean", [[INF, 1], [2, 3]], INF),
        ("maximum", [[INF, 1], [INF, 3]], 2),
        ("maximum", [[NAN, 0], [1, NAN]], NAN),
        ("canberra", [[0, 1, 2], [0, 3, 2]], 0.75),
        ("canberra", [[INF, 1], [2, 3]], 1.5),
        ("canberra", [[1e-310, 1], [0, 3]], 1),
        ("canberra", [[0, 0], [0, 0]], NAN),
        ("binary", [[0, 0], [0, 0]], 0),
        ("binary", [[INF, 1], [0, 3]], 0),
        ("binary", [[NAN, 0], [1, NAN]], NAN),
    ],
)
def test_special_values_count_as_in_r(metric, rows, expected):
    assert po.dist(rows, metric).to_numpy() == pytest.approx([expected], abs=1e-6, nan_ok=True)


def test_every_container_gives_equal_distances_and_is_not_modified():
    x = np.array([[1, 0], [4, NAN], [9, 1], [2, 1]])
    read_only, frame = x.copy(), pd.DataFrame(x)
    read_only.setflags(write=False)
    forms = [
        read_only,
        x.astype(np.float32),
        np.asfortranarray(x),
        np.repeat(x, 2, axis=1)[:, ::2],
        np.ma.masked_equal(np.nan_to_num(x, nan=-1).astype(int), -1),
        [[1, 0], [4, None], [9, 1], [2, 1]],
        frame.astype({0: "Int8", 1: "boolean"}),
        frame.astype("Float64").astype(object),
        frame.astype("float64[pyarrow]"),
        pl.DataFrame({"a": [1, 4, 9, 2], "b": [0, None, 1, 1]}),
        pa.table({"a": [1, 4, 9, 2], "b": [0, None, 1, 1]}),
    ]
    for form in forms:
        assert_array_equal(po.dist(form).to_numpy(), naive.compute_condensed(x, "euclidean"))
    assert_array_equal(x, read_only)


def test_keeps_labels():
    assert po.dist(pd.Series([1, 2], ["a", "b"])).labels.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1, 2], "cosine"), ValueError, "method must be one of 'euclidean'"),
        (([1, 2], "minkowski", 0), ValueError, "p must be positive"),
        (([1, 2], "manhattan", 3), ValueError, "applies only to .*minkowski"),
        (([],), ValueError, "no rows"),
        ((np.empty((3, 0)),), ValueError, "no columns"),
        (("sales.csv",), TypeError, "must be a DataFrame"),
        ((np.zeros((2, 2, 2)),), TypeError, "must be a DataFrame"),
        (([1j, 2],), TypeError, "contains complex values"),
        ((pd.Series(pd.date_range("2020", periods=3)),), TypeError, "days since the first"),
        ((pd.Series(pd.interval_range(0, 3)),), TypeError, "int_data"),
        ((pd.Series([1, 2], dtype="category"),), TypeError, "gower"),
    ],
)
def test_invalid_arguments_raise(arguments, error, message):
    with pytest.raises(error, match=message):
        po.dist(*arguments)


@pytest.mark.parametrize(
    "run",
    [
        lambda x: po.dist(x),
        lambda x: po.daisy(x),
        lambda x: po.dist(x * 1e60, "minkowski", 3),
        lambda x: po.outliers_ranking(x),
        lambda x: po.outliers_ranking(np.column_stack([np.ones(5), x])),
        lambda x: po.outliers_ranking(np.append(x, 1)),
        lambda x: po.outliers_ranking(x * 1e70, power=4),
        lambda x: po.outliers_ranking(x, clus={"dist": "manhattan", "meth": "ward.D2"}),
        lambda x: po.outliers_ranking_by(np.tile(x, 2), np.repeat([0, 1], 5)),
        lambda x: po.hclust(po.dist(x, "manhattan"), "ward.D2"),
    ],
)
def test_differences_that_underflow_raise(run):
    with pytest.raises(po.InputError, match=r"underflows.*rescale"):
        run(np.array([1, 2, 4, 50, 8]) * 1e-170)


def test_tiny_values_that_do_not_underflow_rank_as_scaled_ones():
    x = np.array([1.0, 2, 4, 50, 8])
    expected = po.outliers_ranking(x).prob_outliers
    for data, metric in [
        (x * 2.0**-570, "manhattan"),
        (x * 2.0**-500, "euclidean"),
        (np.column_stack([x, x * 1e-170]), "euclidean"),
    ]:
        assert_array_equal(po.outliers_ranking(data, clus={"dist": metric}).prob_outliers, expected)

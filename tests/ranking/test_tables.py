from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import pyintout as po

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(30, 3)) * [1, 10, 100], columns=list("abc"))
ITEMS = TABLE.assign(item=list("xyz") * 10)
each_library = pytest.mark.parametrize(
    "convert", [pl.from_pandas, lambda table: pa.table(table.to_dict("list"))], ids=["pl", "pa"]
)


@each_library
def test_test_data_is_matched_by_name(convert):
    expected = po.outliers_ranking(TABLE[:20], TABLE[20:].reset_index(drop=True))
    for data in (TABLE[:20], convert(TABLE[:20])):
        actual = po.outliers_ranking(data, convert(TABLE[20:][["c", "a", "b"]]))
        assert_frame_equal(actual.to_frame(details=True), expected.to_frame(details=True))
    with pytest.raises(po.InputError, match="test_data is missing 'b'"):
        po.outliers_ranking(convert(TABLE), convert(TABLE.rename(columns={"b": "z"})))


@each_library
def test_groups_take_names_or_columns(convert):
    expected = po.outliers_ranking_by(ITEMS, "item", details=True)
    data = convert(ITEMS)
    for by in ("item", data["item"], [data["item"]]):
        assert_frame_equal(
            po.outliers_ranking_by(data, by, columns=list("abc"), details=True), expected
        )
    actual = po.outliers_ranking_by(
        convert(ITEMS[:20]), "item", test_data=convert(ITEMS[20:].iloc[:, ::-1])
    )
    assert_array_equal(actual["score"], expected["score"][20:])


@each_library
def test_a_column_without_an_index_is_aligned_by_position(convert):
    shuffled = ITEMS.sample(frac=1, random_state=0)
    labels = convert(shuffled)["item"]
    actual = po.outliers_ranking_by(shuffled[["a"]], labels, keep_columns=convert(shuffled))
    expected = po.outliers_ranking_by(shuffled, "item", columns="a", keep_columns=list(ITEMS))
    assert_frame_equal(actual, expected)


@each_library
def test_daisy_keeps_names_and_types(convert):
    table = ITEMS.assign(flag=TABLE["a"] > 0)
    options = {"weights": {"item": 3, "flag": 2, "a": 1, "b": 1, "c": 1}}
    assert_array_equal(po.daisy(convert(table), **options), po.daisy(table, **options))


def test_decimal_columns_rank_as_their_floats():
    decimals = [Decimal(int(cents)) / 100 for cents in RNG.integers(0, 300, 200)]
    column = pa.array(decimals, pa.decimal128(9, 2))
    expected = po.dist(list(map(float, decimals)))
    for data in (
        pa.table({"price": column}),
        pl.DataFrame({"price": column}),
        pd.DataFrame({"price": pd.arrays.ArrowExtensionArray(column)}),
        decimals,
    ):
        assert_array_equal(po.outliers_ranking(data).dist, expected)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64", "int64[pyarrow]", object])
@pytest.mark.parametrize(
    "function",
    [
        po.outliers_ranking,
        po.dist,
        lambda table: po.daisy(table, "gower"),
        lambda table: po.outliers_ranking_by(table, [0] * 5),
        lambda table: po.outliers_ranking(table.assign(time=0.5), table),
    ],
)
def test_integers_that_float64_would_round_raise(function, dtype):
    times = pd.Series([2**60 + offset for offset in (0, 1, 50, 2, 4)], dtype=dtype)
    with pytest.raises(po.InputError, match=f"'time' contains {2**60 + 1}, which exceeds"):
        function(pd.DataFrame({"time": times, "x": 0.5}))


def test_large_integers_that_float64_represents_are_ranked():
    offsets = np.array([0, 1, 50, 2, 4])
    actual = po.outliers_ranking(2**60 + 1024 * offsets)
    assert_array_equal(actual.prob_outliers, po.outliers_ranking(offsets).prob_outliers)


def test_large_integer_keys_stay_distinct():
    data = pd.DataFrame({"key": [2**60] * 3 + [2**60 + 1] * 4, "x": range(7)})
    test_data = pd.DataFrame({"key": pd.array([2**60 + 1], "Int64"), "x": [9]})
    actual = po.outliers_ranking_by(data, "key", test_data=test_data, details=True)
    assert actual["group_size"].tolist() == [5]


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_categories_of_floats_are_not_ranked_as_numbers(names):
    with pytest.raises(po.InputError, match="not numeric: 'a'"):
        po.outliers_ranking(TABLE[names].astype({"a": "category"}))

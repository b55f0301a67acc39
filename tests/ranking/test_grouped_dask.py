from decimal import Decimal
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import pyintout as po
from pyintout.exceptions import InputTypeError
from tests.ranking.test_grouped import make_sales

pytestmark = pytest.mark.usefixtures("dask_client")


@pytest.fixture(scope="module")
def table():
    data = make_sales(3000)
    return data.assign(shop=np.arange(3000) % 2, note=data["units"].astype(str) + " units")


@pytest.fixture(scope="module")
def parquet_frame(table, tmp_path_factory):
    """Twelve files, one of them empty. Groups and row labels repeat across the files."""
    directory = tmp_path_factory.mktemp("sales")
    boundaries = [0, 700, 700, 710, *range(1000, 3001, 250)]
    for number, (start, stop) in enumerate(pairwise(boundaries)):
        table.iloc[start:stop].to_parquet(directory / f"part{number}.parquet")
    return dd.read_parquet(directory)


@pytest.mark.parametrize(
    "options",
    [
        {"by": "item", "columns": ["units", "price"]},
        {"by": ["item", "shop"], "clus": {"dist": "gower", "meth": "average"}, "share_ties": True},
        {"by": "item", "columns": "price", "keep_columns": ["shop", "price"], "details": True},
    ],
)
def test_equals_the_result_in_memory_ties_included(table, parquet_frame, options):
    lazy = po.outliers_ranking_by(parquet_frame, **options)
    assert isinstance(lazy, dd.DataFrame)
    expected = po.outliers_ranking_by(table, **options)
    assert lazy.dtypes.equals(expected.dtypes)
    assert_frame_equal(lazy.compute(), expected, check_exact=True)


def test_assign_pairs_scores_with_rows_when_the_index_repeats(table, tmp_path):
    dd.from_pandas(table, 12, sort=False).to_parquet(tmp_path, write_index=False)
    frame = dd.read_parquet(tmp_path)
    ranked = po.outliers_ranking_by(frame, "item", columns="price")
    actual = frame.assign(score=ranked["score"]).compute()
    expected = po.outliers_ranking_by(table, "item", columns="price", keep_columns="units")
    assert not actual.index.is_unique
    assert (
        actual[["units", "score"]].to_numpy().tolist() == expected.iloc[:, :2].to_numpy().tolist()
    )


@pytest.mark.parametrize("partition_count", [None, 12])
def test_test_rows_equal_the_result_in_memory(table, parquet_frame, partition_count):
    test_data = make_sales(60, seed=1).assign(day=np.arange(60))
    options = {"by": "item", "columns": "price", "keep_columns": "day", "details": True}
    expected = po.outliers_ranking_by(table, test_data=test_data, **options)
    if partition_count:
        test_data = dd.from_pandas(test_data, partition_count, sort=False)
    actual = po.outliers_ranking_by(parquet_frame, test_data=test_data, **options).compute()
    assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.parametrize("read_options", [{}, {"dtype_backend": "pyarrow"}])
def test_decimal_columns_rank_as_their_floats(table, tmp_path, read_options):
    prices = [Decimal(f"{price:.2f}") for price in table["price"]]
    stored = pa.table({"item": table["item"], "price": pa.array(prices, pa.decimal128(9, 2))})
    for number in range(12):
        pq.write_table(stored.slice(250 * number, 250), tmp_path / f"part{number}.parquet")
    actual = po.outliers_ranking_by(dd.read_parquet(tmp_path, **read_options), "item").compute()
    expected = po.outliers_ranking_by(list(map(float, prices)), table["item"])
    assert actual["score"].tolist() == expected["score"].tolist()


def test_unscored_rows_keep_their_position(table):
    table = table.assign(price=table["price"].mask(table["units"] == 1))
    with pytest.warns(po.PyintoutWarning):
        expected = po.outliers_ranking_by(table, "item", columns="price")
    data = dd.from_pandas(table, npartitions=3, sort=False)
    assert_frame_equal(po.outliers_ranking_by(data, "item", columns="price").compute(), expected)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "item"}, InputTypeError, "'note'.*gower"),
        ({"by": [1, 2, 3]}, po.InputError, "must name columns"),
        ({"by": "item", "columns": "cost"}, po.InputError, "columns has 'cost'"),
        ({"by": "item", "verb": True}, po.InputError, "progress bar"),
    ],
)
def test_invalid_arguments_raise_before_computing(parquet_frame, options, error, message):
    with pytest.raises(error, match=message):
        po.outliers_ranking_by(parquet_frame, **options)


def test_ungrouped_ranking_suggests_the_grouped_function(parquet_frame):
    with pytest.raises(InputTypeError, match="outliers_ranking_by"):
        po.outliers_ranking(parquet_frame)

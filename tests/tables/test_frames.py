import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from pyintout.tables.frames import to_pandas

COLUMNS = {"a_min": [1.0, 2.0], "a_max": [3.0, 4.0], "count": [1, 2], "site": ["u", "v"]}
DECIMALS = [Decimal("0.30"), Decimal("1234567.89"), None]


@pytest.mark.parametrize("create_table", [pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch])
def test_to_pandas_preserves_names_and_types(create_table):
    assert_frame_equal(to_pandas(create_table(COLUMNS)), pd.DataFrame(COLUMNS))


@pytest.mark.parametrize(
    ("column", "name"),
    [(pl.Series("x", [1.5]), "x"), (pl.Series([1.5]), None), (pa.array([1.5]), None)],
)
def test_to_pandas_converts_columns(column, name):
    assert_series_equal(to_pandas(column), pd.Series([1.5], name=name))


def test_to_pandas_preserves_nullable_date_and_categorical_types():
    table = pl.DataFrame(
        {
            "id": [2**53 + 1, None],
            "paid": [True, None],
            "day": [datetime.date(2024, 1, 2), None],
            "size": pl.Series(["large", "small"], dtype=pl.Enum(["small", "large"])),
            "kind": pl.Series(["u", None], dtype=pl.Categorical),
        }
    )
    frame = to_pandas(table)
    assert frame["id"].tolist() == [2**53 + 1, pd.NA]
    assert [dtype.kind for dtype in frame.dtypes[:3]] == ["i", "b", "M"]
    assert frame["size"].cat.categories.tolist() == ["small", "large"]
    assert frame["kind"].dtype == "category"


def test_to_pandas_restores_index_from_arrow_metadata():
    frame = pd.DataFrame(COLUMNS).set_index("site")
    assert_frame_equal(to_pandas(pa.Table.from_pandas(frame)), frame)


@pytest.mark.parametrize(
    "table",
    [
        pa.table({"price": DECIMALS}),
        pl.DataFrame({"price": DECIMALS}),
        pd.DataFrame({"price": DECIMALS}),
        pa.table({"price": DECIMALS}).to_pandas(types_mapper=pd.ArrowDtype),
        pa.Table.from_pandas(pd.DataFrame({"price": DECIMALS})),
        pa.table(pa.table({"price": DECIMALS}).to_pandas(types_mapper=pd.ArrowDtype)),
    ],
)
def test_to_pandas_rounds_decimals_correctly(table):
    expected = pd.DataFrame({"price": [0.3, 1234567.89, np.nan]})
    assert_frame_equal(to_pandas(table), expected, check_exact=True)


def test_to_pandas_does_not_modify_input():
    frame = pd.DataFrame({"price": DECIMALS})
    to_pandas(frame)
    assert frame["price"].tolist() == DECIMALS


@pytest.mark.parametrize("value", [None, np.ones(2), [1], "x", pd.DataFrame(COLUMNS), object()])
def test_to_pandas_returns_other_values_unchanged(value):
    assert to_pandas(value) is value


def test_polars_int128_becomes_int64():
    frame = pl.DataFrame({"x": [1, 2**60 + 1]}).cast(pl.Int128)
    assert to_pandas(frame)["x"].tolist() == to_pandas(frame["x"]).tolist() == [1, 2**60 + 1]


def test_arrow_table_keeps_repeated_names():
    assert to_pandas(pa.table([[1], [2]], names=["x", "x"])).columns.tolist() == ["x", "x"]

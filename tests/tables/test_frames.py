import datetime
import uuid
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


def test_polars_object_columns_keep_their_values():
    objects = {"id": [uuid.UUID(int=1), None], "x": [1.5, 2.5], "price": DECIMALS[:2]}
    frame = pl.DataFrame([pl.Series(name, x, pl.Object) for name, x in objects.items()])
    expected = pd.DataFrame(objects).astype({"price": float}).assign(y=[1, 2])
    assert_frame_equal(to_pandas(frame.with_columns(y=pl.Series([1, 2]))), expected)
    assert_series_equal(to_pandas(frame["x"]), expected["x"])


def test_arrow_uuid_column_is_text():
    column = to_pandas(pa.array([uuid.UUID(int=0).bytes, None], pa.uuid()))
    assert column.fillna("").tolist() == [str(uuid.UUID(int=0)), ""]


@pytest.mark.parametrize("values", [[0.5, 1.5], ["a", "b"], [datetime.datetime(2024, 1, 1)] * 2])
@pytest.mark.parametrize(
    "dtype", ["Int64", "boolean", "int64[pyarrow]", "string", "datetime64[us, Asia/Tokyo]"]
)
def test_outdated_pandas_metadata_does_not_convert_a_replaced_column(dtype, values):
    frame = pd.DataFrame({"x": [0, 1]}, pd.Index(["u", "v"], name="site")).astype(dtype)
    converted = to_pandas(pa.table(frame).set_column(0, "x", pa.array(values)))
    assert converted["x"].to_dict() == dict(zip("uv", values, strict=True))


@pytest.mark.parametrize("names", [pd.Index([0]), pd.MultiIndex.from_tuples([("x", "min")])])
def test_outdated_pandas_metadata_does_not_convert_an_added_name(names):
    table = pa.table(pd.DataFrame([[1.5]], columns=names)).append_column("y z", pa.array([2.5]))
    assert to_pandas(table)["y z"].tolist() == [2.5]


def test_current_pandas_metadata_is_applied():
    times = pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo")
    columns = [
        pd.array([1, 2], "Int32"),
        pd.array([1.5, None], "Float64"),
        pd.array(["a", None], "string"),
        pd.Categorical(["b", "a"], ["b", "a"], ordered=True),
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.interval_range(0.0, 2.0, closed="both"),
        times,
    ]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(pd.RangeIndex(5, 7, name="year"))
    assert_frame_equal(to_pandas(pa.table(frame)), frame)


def test_arrow_values_that_pandas_cannot_represent():
    columns = {
        "hash": pa.array([b"\xff"]).dictionary_encode(),
        "time": pa.array([1001], "time64[ns]"),
    }
    assert to_pandas(pa.table(columns)).iloc[0].tolist() == ["ff", datetime.time(microsecond=1)]

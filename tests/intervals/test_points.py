import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pyintout as po

TABLE = pd.DataFrame({"item": ["a", "b", "c"], "price": [9.5, 12, 7], "quantity": [1, 5, 2]})


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_from_points_keeps_names_and_infers_labels(convert):
    data = po.IntData.from_points(convert(TABLE))
    expected = TABLE.set_index("item").astype(float)
    for table in (data.centers, data.lower, data.upper):
        pd.testing.assert_frame_equal(table, expected)
    assert data.is_points


def test_from_points_accepts_arrays_and_copies_them():
    values = np.arange(6.0).reshape(3, 2)
    data = po.IntData.from_points(values)
    values[0, 0] = 99
    assert data.center_values[0, 0] == 0
    assert po.IntData.from_points([1, 2, 3]).shape == (3, 1)


def test_identifier_columns_are_not_variables():
    table = TABLE.drop(columns="item").assign(id=[7, 8, 9], shop_id=[1, 1, 2])
    with pytest.warns(po.PyintoutWarning, match="'shop_id' is an identifier"):
        data = po.IntData.from_points(table)
    assert (list(data.index), list(data.columns)) == ([7, 8, 9], ["price", "quantity"])


def test_points_have_the_ordinary_covariance():
    pd.testing.assert_frame_equal(
        po.int_cov(po.IntData.from_points(TABLE)), TABLE.cov(numeric_only=True)
    )


def test_points_print_as_numbers():
    text = repr(po.IntData.from_points(TABLE))
    assert text.splitlines()[2].split() == ["a", "9.5", "1"]
    assert text.endswith("[3 rows x 2 variables; points]")
    assert not po.int_data([[0, 0], [1, 2]]).is_points


def test_from_points_keeps_missing_values_by_default():
    table = TABLE.assign(price=[9.5, None, 7])
    data = po.IntData.from_points(table)
    assert data.is_points
    assert list(data.dropna().index) == ["a", "c"]
    with pytest.raises(po.InputError, match=r"'price' at row 'b'.*allow_missing"):
        po.IntData.from_points(table, allow_missing=False)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE[["item"]], "no numeric column"),
        (TABLE.assign(price=["9.5", "12", "<5"]), "'<5'"),
        (TABLE.assign(price=pd.interval_range(0, 3)), "'price'.*intervals"),
        (TABLE.set_axis([1, 1, 2]), "must be unique"),
        (TABLE[:0], "at least one row"),
        ("prices.csv", "not a path"),
        (np.zeros((2, 2, 2)), "shape"),
    ],
)
def test_from_points_rejects_invalid_tables(table, message):
    with pytest.raises(po.InputError, match=message):
        po.IntData.from_points(table)

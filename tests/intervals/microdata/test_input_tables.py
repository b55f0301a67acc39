"""Missing intervals, other data frame libraries, and tables that already contain intervals."""

from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pyintout as po

RECORDS = pd.DataFrame(
    {
        "site": list("aaaabbbbcccc"),
        "x": [1, 2, 4, 7, 3, 4, 8, 9, 5, 6, 8, 11],
        "y": [2, 3, 5, 9, 1, 3, np.nan, np.nan, 4, 5, 7, 12],
    }
)


def test_min_count_makes_sparse_variables_missing():
    data = po.micro2int_data(RECORDS, "site", min_count=3, allow_missing=True)
    assert data.isna().to_numpy().tolist() == [[False, False], [False, True], [False, False]]
    assert data.upper.loc["b", "x"] == 9
    assert not po.micro2int_data(RECORDS, "site", min_count=2).missing_mask.any()


def test_allow_missing_does_not_change_complete_groups():
    options = {"min_count": 3, "latent_case": "U_id", "latent_dist": "KDE"}
    with pytest.warns(po.PyintoutWarning, match="fewer than min_count=3 values in 'y': 'b'"):
        expected = po.micro2int_data(RECORDS, "site", **options)
    assert po.micro2int_data(RECORDS, "site", allow_missing=True, **options).dropna() == expected


def test_allow_missing_keeps_a_group_with_no_value():
    records = pd.concat([RECORDS, pd.DataFrame({"site": ["d"]})], ignore_index=True)
    with pytest.warns(po.PyintoutWarning, match="rows that have no value: 12"):
        data = po.micro2int_data(records, "site", allow_missing=True)
    assert data.isna().loc["d"].all()
    assert data.nb_micro_units.tolist() == [4, 4, 4, 0]


def test_allow_missing_accepts_records_with_no_value_at_all():
    with pytest.warns(po.PyintoutWarning, match="rows that have no value"):
        data = po.micro2int_data(RECORDS.assign(x=np.nan, y=None), "site", allow_missing=True)
    assert data.missing_mask.all()
    assert list(data.index) == ["a", "b", "c"]


@pytest.mark.parametrize("min_count", [0, 1.5, "2", True])
def test_rejects_invalid_min_count(min_count):
    with pytest.raises(po.InputError, match="min_count"):
        po.micro2int_data(RECORDS, "site", min_count=min_count)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_accepts_polars_and_arrow(convert):
    table, expected = convert(RECORDS), po.micro2int_data(RECORDS, "site")
    reindexed = RECORDS.set_axis(range(11, -1, -1))
    for records, keys in [(table, "site"), (reindexed[["x", "y"]], table["site"])]:
        assert po.micro2int_data(records, keys) == expected
    umicro = po.get_latent_var(table, expected, "site")
    pd.testing.assert_frame_equal(umicro, po.get_latent_var(RECORDS, expected, "site"))
    options = {"latent_case": "U_id", "latent_dist": "KDE"}
    actual = po.get_latent_param(umicro=convert(umicro), **options)
    assert actual.latent_param == po.get_latent_param(umicro=umicro, **options).latent_param
    cov = po.int_cov(expected)
    pd.testing.assert_frame_equal(
        po.int_cor(cov=convert(cov.reset_index(drop=True))), po.int_cor(expected)
    )
    assert po.int_mean_z([1] * 12, convert(RECORDS[["x"]])).index.tolist() == ["x"]


def test_accepts_arrow_decimals_in_memory_and_on_dask():
    values = [Decimal(x) / 10 for x in RECORDS["x"].tolist()]
    table = RECORDS.assign(x=pd.array(values, pd.ArrowDtype(pa.decimal128(9, 2))))
    expected = po.micro2int_data(RECORDS.assign(x=RECORDS["x"] / 10), "site", (0, 0.9))
    for records in (table, pa.Table.from_pandas(table), dd.from_pandas(table, npartitions=3)):
        assert po.micro2int_data(records, "site", (0, 0.9)) == expected


@pytest.mark.parametrize("names", [("x_min", "x_max"), ("x_center", "x_range")])
def test_rejects_columns_that_form_an_interval(names):
    table = pd.DataFrame({"site": RECORDS["site"], names[0]: RECORDS["x"], names[1]: 20})
    for records in (table, dd.from_pandas(table, npartitions=2)):
        with pytest.raises(po.InputError, match=r"already form an interval.*bounds_as_variables"):
            po.micro2int_data(records, "site")
    assert tuple(po.micro2int_data(table, "site", bounds_as_variables=True).columns) == names


def test_accepts_bound_names_that_the_values_contradict():
    table = RECORDS.assign(y=0).rename(columns={"x": "low", "y": "high"})
    assert po.micro2int_data(table, "site").shape == (3, 2)


def test_rejects_interval_cells_and_int_data():
    data = po.micro2int_data(RECORDS, "site")
    with pytest.raises(po.InputError, match="'x' already contains intervals"):
        po.micro2int_data(data.to_frame(), [0, 0, 1])
    with pytest.raises(TypeError, match="already aggregated"):
        po.micro2int_data(data, [0, 0, 1])

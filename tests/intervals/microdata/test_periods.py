import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pyintout as po

DAILY = pd.Grouper(key="time", freq="D")
OPTIONS = [
    {"freq": "D"},
    {"freq": "5h"},
    {"freq": "2W"},
    {"freq": "ME"},
    {"freq": "3D", "closed": "right", "label": "right"},
    {"freq": "24h", "offset": "6h"},
    {"freq": "7h", "origin": "end"},
]


@pytest.fixture(scope="module")
def readings():
    rng = np.random.default_rng(0)
    offsets = pd.to_timedelta(rng.integers(0, 90 * 24, 600), unit="h")
    times = pd.Timestamp("2024-02-10", tz="Europe/Lisbon") + offsets
    columns = {"site": rng.choice(["a", "b"], 600), "time": times, "heat": rng.normal(size=600)}
    return pd.DataFrame(columns)


@pytest.mark.parametrize("other_keys", [[], ["site"]])
@pytest.mark.parametrize("options", OPTIONS)
def test_periods_equal_pandas_groupby(readings, options, other_keys):
    table = readings[[*other_keys, "time", "heat"]]
    keys = [*other_keys, pd.Grouper(key="time", **options)]
    expected = table.sort_values("time").groupby(keys)["heat"].agg(["min", "max"]).dropna()
    data = po.micro2int_data(table, keys)
    assert data.index.equals(expected.index)
    assert po.micro2int_data(table.sort_values("time"), keys) == data
    assert data.index.names == expected.index.names
    np.testing.assert_array_equal(np.hstack([data.lower, data.upper]), expected)


@pytest.mark.parametrize("options", OPTIONS[1:3] + OPTIONS[-1:])
def test_dask_periods_do_not_depend_on_partitions(readings, options):
    table = readings.sort_values("time", ignore_index=True)
    keys = ["site", pd.Grouper(key="time", **options)]
    settings = {"agrcrt": (0, 0.9), "min_count": 2, "allow_missing": True}
    settings |= {"latent_case": "U_id", "latent_dist": "KDE"}
    actual = po.micro2int_data(dd.from_pandas(table, npartitions=12), keys, **settings)
    expected = po.micro2int_data(table, keys, **settings)
    assert actual == expected
    assert actual.nb_micro_units.equals(expected.nb_micro_units)


def test_grouper_accepts_index_text_and_other_libraries(readings):
    table = readings[["time", "heat"]].assign(time=readings["time"].dt.tz_localize(None))
    expected = po.micro2int_data(table, DAILY)
    assert isinstance(expected.index, pd.DatetimeIndex)
    for records in (
        table.astype({"time": str}),
        table.assign(time=table["time"].dt.date),
        table.assign(time=table["time"].dt.to_period("h")),
        table.convert_dtypes(dtype_backend="pyarrow"),
        table.set_index("time"),
        pl.from_pandas(table),
        pa.Table.from_pandas(table),
    ):
        assert po.micro2int_data(records, DAILY) == expected
    indexed = table.set_index("time").sort_index()
    for records in (indexed, indexed["heat"], dd.from_pandas(indexed, npartitions=3)):
        assert po.micro2int_data(records, pd.Grouper(freq="D")) == expected


def test_join_keys_selects_flat_or_multi_index(readings):
    joined = po.micro2int_data(readings, ["site", DAILY], join_keys=True)
    assert joined.index[0].startswith("a_2024-02-10")
    table = readings.assign(time=readings["time"].dt.month)
    assert po.micro2int_data(table, ["site", "time"], join_keys=False).index[0] == ("a", 2)


def test_get_latent_var_accepts_a_grouper(readings):
    keys = ["site", pd.Grouper(key="time", freq="MS")]
    data = po.micro2int_data(readings, keys)
    assert po.get_latent_var(readings, data, keys)["heat"].isna().sum() == 2 * len(data)


@pytest.mark.parametrize(
    ("times", "grouper", "message"),
    [
        (["01/02/2024", "02/02/2024"], DAILY, "ISO 8601.*'01/02/2024'"),
        ([20240101, 20240102], DAILY, "dtype int64"),
        (["2024-01-01T00:00+01:00", "2024-07-01T00:00+02:00"], DAILY, "mixes UTC offsets"),
        (["2024-01-01", None], DAILY, "no label at row 1"),
        (["2024-01-01"] * 2, pd.Grouper(key="day", freq="D"), "names 'day'"),
        (["2024-01-01"] * 2, pd.Grouper(freq="D"), "the index must contain dates"),
        (["2000-01-01", "2024-01-01"], pd.Grouper(key="time", freq="ms"), "GB of memory"),
    ],
)
def test_rejects_invalid_timestamps(times, grouper, message):
    with pytest.raises(po.InputError, match=message):
        po.micro2int_data(pd.DataFrame({"time": times, "heat": [1, 2]}), grouper)

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyintout as po
from pyintout.io.r.tables import convert_by_structure
from pyintout.io.r.values import RValue

FILES = Path(__file__).parents[2] / "data" / "r"
TIMES = po.read_r(FILES / "times.rds")


@pytest.mark.parametrize("name", TIMES)
def test_times_have_the_clock_time_and_instant_that_r_gives(name):
    actual, expected = TIMES[name]["table"]["time"], TIMES[name]
    text = actual.dt.strftime("%Y-%m-%d %H:%M:%S")
    assert [None if pd.isna(cell) else cell for cell in text] == list(expected["text"])
    if name.endswith(("M10.5.0/3", "AAA5BBB")):
        assert actual.dt.tz is None
    else:
        seconds = (actual - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        assert_array_equal(seconds, expected["seconds"])


@pytest.mark.parametrize(
    ("zone", "expected"), [("Europe/Berlin", "2024-07-01 00:00"), ("EST5", "2024-06-30 17:00")]
)
def test_an_empty_tzone_is_the_local_zone(monkeypatch, zone, expected):
    monkeypatch.setenv("TZ", zone)
    assert f"{po.read_r(FILES / 'local_intervals.rds')['day'][0]:%Y-%m-%d %H:%M}" == expected


def test_the_system_zone_applies_without_tz(monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "Asia/Tokyo")
    assert po.read_r(FILES / "local_intervals.rds")["day"][0].hour == 7


@pytest.mark.parametrize(
    ("name", "expected"),
    [("tz_gmt_plus_1.rds", "2024-07-01 01:30Z"), ("tz_utc_minus_5.rds", "2024-06-30 19:30Z")],
)
def test_posix_offsets_are_west_of_greenwich(name, expected):
    actual = po.read_r(FILES / name)["t"][0]
    assert (actual, f"{actual:%H:%M}") == (pd.Timestamp(expected), "00:30")


def test_an_unknown_zone_is_utc_with_a_warning():
    attributes = {"class": RValue("character", ["POSIXct"]), "tzone": RValue("character", ["Mars"])}
    with pytest.warns(po.PyintoutWarning, match="'Mars' is unknown"):
        actual = convert_by_structure(RValue("double", np.zeros(1), attributes))
    assert actual == pd.Timestamp(0, tz="UTC")


def test_a_posixlt_column_with_as_many_rows_as_fields():
    expected = pd.date_range("2024-07-01", periods=9, tz="Europe/Berlin")
    assert po.read_r(FILES / "posixlt9.rds")["t"].tolist() == expected.tolist()


@pytest.mark.parametrize("package", ["xts", "zoo"])
@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("date", ["2024-02-29", "2024-07-01"]),
        ("time", ["2024-02-29 00:30:00+09:00", "2024-07-01 00:30:00+09:00"]),
        ("month", ["2024-02", "2024-07"]),
        ("quarter", ["2024Q1", "2024Q3"]),
    ],
)
def test_a_time_series_is_labeled_by_its_index(package, index, expected):
    actual = po.read_r(FILES / "series.rds")[package][index]
    assert actual.index.astype(str).tolist() == expected
    assert actual.to_dict("list") == {"low": [1, 2], "high": [3, 4]}


def test_a_zoo_series_needs_no_column_names():
    series = po.read_r(FILES / "series.rds")
    assert series["vector"]["2024-07-01"] == 2.5
    assert series["numeric"].loc[20].tolist() == [2, 4]


def test_xts_intervals_equal_those_of_the_data_frame():
    actual = po.read_intervals(FILES / "xts_prices.rds")
    expected = po.read_intervals(FILES / "xts_prices_as_table.rds")
    assert actual.index.astype(str).tolist() == expected.index.astype(str).tolist()
    assert_array_equal(actual.upper, expected.upper)

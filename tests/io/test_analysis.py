"""`explain_file`, and the statuses and time zones of a scheduled job."""

import numpy as np
import pandas as pd
import pytest

import pyintout as po

DAILY = {"by": "time", "frequency": "D"}


@pytest.fixture(autouse=True)
def change_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def write_readings(path, zone="Europe/Berlin", start="2024-03-01", day_count=60):
    """Write hourly readings of whole Berlin days, with their timestamps in `zone`."""
    times = pd.date_range(start, periods=24 * day_count, freq="h", tz="Europe/Berlin")
    values = np.random.default_rng(0).normal(size=(len(times), 2))
    table = pd.DataFrame(values, columns=["heat", "load"]).assign(time=times.tz_convert(zone))
    table.to_parquet(path) if path.endswith("parquet") else table.to_csv(path, index=False)


def test_saved_fit_applies_its_input_settings():
    rng = np.random.default_rng(0)
    sales = pd.DataFrame(
        {"product": list("ab") * 30, "seller": "x", "count": rng.integers(1, 9, 60)}
    )
    sales["value"] = sales["count"] * rng.uniform(4, 5, 60)
    sales.to_csv("history.csv", index=False)
    sales[:2].assign(value=sales["value"] * [1, 50, *[1] * 58]).to_csv("today.csv", index=False)
    options = {"derive": "price=value/count", "columns": "price", "fit_by": "product"}
    result = po.explain_file("history.csv", save_fit="fit.json", **options)
    expected = po.explain_groups(
        sales.assign(price=sales["value"] / sales["count"]), "product", columns="price"
    )
    np.testing.assert_allclose(result.distance, expected.distance)
    assert "seller" in result.unused_columns
    table = po.explain_file("today.csv", fit="fit.json", keep_columns="seller").to_frame()
    assert table[["seller", "is_outlier"]].values.tolist() == [["x", False], ["x", True]]
    tested = po.explain_file("history.csv", test_data="today.csv", keep_columns="seller", **options)
    assert tested.to_frame().equals(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": True, "by": "time"}, "For a fit per group, use fit_by"),
        ({"frequency": "D"}, "frequency applies only to raw records"),
        ({"save_fit": "history.csv"}, "it is an input"),
        ({"sheets": "a"}, "no option 'sheets'"),
        ({**DAILY, "time_zone": "Berlin"}, "time_zone must be a name"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    write_readings("history.csv")
    with pytest.raises(po.InputError, match=message):
        po.explain_file("history.csv", **options)


@pytest.mark.parametrize("today", ["today.csv", "today.parquet"])
@pytest.mark.parametrize(
    ("history", "options"),
    [("history.parquet", {}), ("history.csv", {"time_zone": "Europe/Berlin"})],
)
def test_periods_are_cut_in_the_time_zone_of_the_fit(history, options, today):
    write_readings(history)
    write_readings(today, "UTC")
    expected = po.explain_file(history, save_fit="fit.json", **DAILY, **options)
    actual = po.explain_file(today, fit="fit.json")
    np.testing.assert_array_equal(actual.distance, expected.distance)


def test_offsets_that_identify_no_zone_must_match_up_to_daylight_saving_time():
    write_readings("history.csv", start="2024-01-01")
    expected = po.explain_file("history.csv", save_fit="fit.json", **DAILY)
    write_readings("summer.csv", start="2024-06-01")
    with pytest.warns(po.PyintoutWarning, match="unless that is daylight saving time"):
        summer = po.explain_file("summer.csv", fit="fit.json")
    np.testing.assert_array_equal(summer.distance, expected.distance)
    write_readings("utc.csv", "UTC", start="2024-06-01")
    with pytest.raises(po.InputError, match=r"other UTC offsets.*time_zone='Europe/Berlin'"):
        po.explain_file("utc.csv", fit="fit.json")
    actual = po.explain_file("utc.csv", fit="fit.json", time_zone="Europe/Berlin")
    np.testing.assert_array_equal(actual.distance, expected.distance)

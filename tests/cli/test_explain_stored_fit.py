"""``--save-fit``, ``--fit`` and ``--fail-on-outlier``, on readings that are aggregated by day."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyintout as po

DAILY = "--by", "time", "--frequency", "D", "--min-count", 12


def make_readings(start, day_count, seed=0):
    """Return hourly readings of two correlated variables."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(start, periods=24 * day_count, freq="h")
    level = rng.normal(size=day_count).repeat(24)
    values = 20 + level[:, None] + rng.normal(size=(len(times), 2))
    return pd.DataFrame({"time": times, "heat": values[:, 0], "load": values[:, 1]})


def aggregate_days(readings):
    days = pd.Grouper(key="time", freq="D")
    return po.micro2int_data(readings, days, min_count=12, allow_missing=True)


@pytest.fixture
def history(run):
    """Write history.csv and fit.json; return the readings."""
    readings = make_readings("2024-01-01", 60)
    readings.to_csv("history.csv", index=False)
    assert run("explain", "history.csv", *DAILY, "--save-fit", "fit.json").status == 0
    return readings


def test_stored_fit_reproduces_the_fitted_rows(run, history):
    expected = run("explain", "history.csv", *DAILY).out
    assert run("explain", "history.csv", "--fit", "fit.json").out == expected
    assert run("explain", "history.csv", "--fit", "fit.json", *DAILY).out == expected


def test_stored_fit_matches_the_test_option_and_the_library(run, history):
    today = make_readings("2024-06-01", 3, seed=1)
    today.iloc[:, ::-1].assign(unused=1.5).to_csv("today.csv", index=False)
    process = run("explain", "today.csv", "--fit", "fit.json")
    assert process.out == run("explain", "history.csv", *DAILY, "--test", "today.csv").out
    expected = po.explain(aggregate_days(today), fit=po.explain(aggregate_days(history)).fit)
    assert process.table().index.tolist() == ["2024-06-01", "2024-06-02", "2024-06-03"]
    assert_array_equal(process.table()["distance"], expected.distance)
    assert_array_equal(process.table()["limit"], expected.limit)
    assert "fit.json with --by time --frequency D --min-count 12" in process.err


@pytest.mark.parametrize(("shift", "status"), [(0, 0), (50, 1)])
def test_fail_on_outlier_sets_the_status_after_writing_the_output(run, history, shift, status):
    today = make_readings("2024-06-01", 1, seed=1)
    today.assign(heat=today["heat"] + shift).to_csv("today.csv", index=False)
    command = "explain", "today.csv", "--fit", "fit.json", "-o", "out.csv"
    assert run(*command, "--fail-on-outlier").status == status
    assert pd.read_csv("out.csv")["is_outlier"].tolist() == [bool(status)]
    assert run(*command).status == 0


def test_stored_min_count_makes_a_short_day_incomplete(run, history):
    today = make_readings("2024-06-01", 2, seed=1)[:30]
    today.loc[6:23, "load"] = np.nan
    today.to_csv("today.csv", index=False)
    table = run("explain", "today.csv", "--fit", "fit.json").table()
    assert table["missing_variables"].tolist() == ["load", "heat, load"]
    assert table["distance"].notna().tolist() == [True, False]


def test_stored_schema_decides_the_decimal_separator(run):
    table = pd.DataFrame({"x": np.linspace(1400, 1600, 20).round(1), "y": np.tile([1.5, 2], 10)})
    table.to_csv("history.csv", sep=";", decimal=",", index=False)
    run("explain", "history.csv", "--points", "--save-fit", "fit.json")
    Path("today.csv").write_text("x;y\n1.500;2\n")
    assert run("explain", "today.csv", "--fit", "fit.json", "--fail-on-outlier").status == 0


def test_cutoff_overrides_the_stored_one(run, history):
    table = run("explain", "history.csv", "--fit", "fit.json", "--cutoff", "chi-squared").table()
    expected = po.explain(aggregate_days(history), cutoff="chi-squared")
    assert_array_equal(table["limit"], expected.limit)


def test_grouped_fit_lists_an_unknown_group_as_not_judged(run):
    sites = [make_readings("2024-01-01", 20, k).assign(site=name) for k, name in enumerate("ab")]
    pd.concat(sites).to_csv("history.csv", index=False)
    fitted = run("explain", "history.csv", *DAILY, "--fit-by", "site", "--save-fit", "fit.json")
    assert run("explain", "history.csv", "--fit", "fit.json").out == fitted.out
    today = make_readings("2024-06-01", 1)
    pd.concat([today.assign(site="b"), today.assign(site="c")]).to_csv("today.csv", index=False)
    table = run("explain", "today.csv", "--fit", "fit.json").table()
    assert table["distance"].notna().to_dict() == {"b": True, "c": False}


@pytest.mark.parametrize(
    ("by", "time_format"),
    [
        ("time,site", "%Y-%m-%d %H:%M"),
        ("site,time", "%Y-%m-%d %H:%M"),
        ("site,time", "%d/%m/%Y %H:%M"),
    ],
)
def test_frequency_applies_to_the_timestamps_beside_another_key(run, by, time_format):
    sites = [make_readings("2024-01-01", 20, k).assign(site=name) for k, name in enumerate("ab")]
    readings = pd.concat(sites, ignore_index=True)
    readings.to_csv("history.csv", index=False, date_format=time_format)
    process = run(
        "explain", "history.csv", "--by", by, "--frequency", "D", "--save-fit", "fit.json"
    )
    keys = [pd.Grouper(key=key, freq="D") if key == "time" else key for key in by.split(",")]
    expected = po.explain(po.micro2int_data(readings, keys))
    assert_array_equal(process.table()["distance"], expected.distance)
    # On its own, 02/01/2024 is ambiguous; the stored schema has the order of day and month.
    readings[24:48].to_csv("today.csv", index=False, date_format=time_format)
    assert "2024-01-02" in run("explain", "today.csv", "--fit", "fit.json").out


def test_fit_from_python_takes_the_aggregation_from_the_options(run, history):
    po.write_fit(po.explain(aggregate_days(history)).fit, "python.json")
    history.assign(unused=np.linspace(0, 1, len(history))).to_csv("wide.csv", index=False)
    expected = run("explain", "history.csv", "--fit", "fit.json").out
    assert run("explain", "wide.csv", "--fit", "python.json", *DAILY).out == expected
    process = run("explain", "wide.csv", "--fit", "python.json", *DAILY, "--fit-by", "unused")
    assert "has no input settings" in run("explain", "wide.csv", "--fit", "python.json").err
    assert "single fit" in process.error()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--frequency W", "--frequency differs from the settings in fit.json (--by time"),
        ("--points", "--points differs"),
        ("--columns heat", "--columns does not apply"),
        ("--id time", "--id does not apply to raw records"),
    ],
)
def test_option_that_contradicts_the_stored_settings_is_rejected(run, history, options, message):
    assert message in run("explain", "history.csv", "--fit", "fit.json", *options.split()).error()


def test_file_without_a_fitted_variable_is_rejected(run, history):
    history.drop(columns="load").to_csv("today.csv", index=False)
    assert "'load'" in run("explain", "today.csv", "--fit", "fit.json").error()


@pytest.mark.parametrize(
    "change", [{"by": "time"}, {"by": []}, {"min_count": "12"}, {"schema": {}}, {"unknown": 1}]
)
def test_damaged_settings_are_rejected(run, history, change):
    document = json.loads(Path("fit.json").read_text())
    document["settings"]["pyintout explain"] |= change
    Path("fit.json").write_text(json.dumps(document))
    assert "fit.json is damaged" in run("explain", "history.csv", "--fit", "fit.json").error()


def test_fail_on_outlier_gives_status_3_for_a_day_that_is_not_judged(run, history):
    make_readings("2024-06-01", 1).head(5).assign(heat=1e6).to_csv("today.csv", index=False)
    assert run("explain", "today.csv", "--fit", "fit.json", "--fail-on-outlier").status == 3
    assert run("explain", "today.csv", "--fit", "fit.json").status == 0


@pytest.mark.parametrize(
    ("rows", "status"),
    [("007,5\n", 0), ("7,5\n", 3), ("007,\n", 3), ("7,5\n007,900\n", 1), ("", 2)],
)
def test_fail_on_outlier_never_succeeds_without_judging_every_row(run, rows, status):
    Path("history.csv").write_text("store,sales\n" + "007,4\n007,5\n007,6\n012,8\n012,9\n" * 5)
    run("explain", "history.csv", "--fit-by", "store", "--save-fit", "fit.json")
    Path("today.csv").write_text("store,sales\n" + rows)
    assert run("explain", "today.csv", "--fit", "fit.json", "--fail-on-outlier").status == status


def test_top_orders_groups_by_the_ratio_to_their_limits(run):
    rng = np.random.default_rng(0)
    values = [*rng.normal(size=7), 25, *rng.normal(size=299), 20]
    table = pd.DataFrame({"store": ["small"] * 8 + ["large"] * 300, "sales": values})
    table.to_csv("sales.csv", index=False)
    top = run("explain", "sales.csv", "--fit-by", "store", "--top", 2).table()
    assert top["store"].tolist() == ["large", "small"]
    assert top["distance"].is_monotonic_increasing


def test_interactions_have_the_labels_of_their_rows_even_if_those_repeat(run):
    make_readings("2024-01-01", 1).assign(time=list("ab") * 12).to_csv("rows.csv", index=False)
    assert run("explain", "rows.csv", "--id", "time", "--interactions", "out.csv").status == 0
    assert pd.read_csv("out.csv")["time"].tolist() == list("aaaabbbb") * 12

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyintout as po
from pyintout.reporting import explanation as explanation_report
from tests.reporting.parsing import ParsedReport

CARDS = po.datasets.load_creditcard()
VARIABLES = list(CARDS.int_data.columns)


def assert_matches_result(table, result):
    expected = result.to_frame()
    assert table.columns.tolist() == expected.columns.tolist()
    assert table.index.astype(str).tolist() == expected.index.astype(str).tolist()
    numeric = expected.select_dtypes(["number", "bool"]).columns
    assert_array_equal(table[numeric].astype(float), expected[numeric].astype(float))


def test_terminal_gets_the_outliers_and_their_top_pairs(run):
    expected = po.explain(CARDS.int_data).to_frame().query("is_outlier")
    process = run("explain", "--example", "creditcard", terminal=100)
    rows = process.out.splitlines()[2:]
    assert len(rows) == len(expected) > 0
    for row, (label, pair) in zip(rows, expected["top_pair"].items(), strict=True):
        assert row.startswith(label)
        assert pair in row
    assert f"{len(expected)} of 36 rows flagged" in process.err
    assert "Rule: AIDA's" in process.err
    assert "to change in '1_7': 'Clothes'" in process.err


def test_pipe_gets_every_row_at_full_precision(run):
    table = run("explain", "--example", "creditcard").table()
    assert_matches_result(table, po.explain(CARDS.int_data))


def test_options_are_passed_to_the_library(run):
    CARDS.min_max.to_csv("cards.csv")
    process = run(
        *("explain", "cards.csv", "--columns", "Gas,Food", "--columns", "Travel", "--seed", 7),
        *("--m", 30, "--imcd-cutoff", "adjbox", "--imcd-cutoff-lvl", 1),
        *("--cutoff", "chi-squared", "--cutoff-lvl", 0.9),
        *("--latent-dist", "Triang,Beta,Unif", "--triang-param", 0.2, "--beta-param-b", "1,3,1"),
    )
    latent = {"latent_dist": ["Triang", "Beta", "Unif"], "triang_param": 0.2}
    data = po.int_data(CARDS.int_data[["Gas", "Food", "Travel"]], beta_param_b=[1, 3, 1], **latent)
    fit = po.imcd(data, 30, "adjbox", 1, seed=7)
    expected = po.explain(data, fit=fit, cutoff="chi-squared", cutoff_lvl=0.9)
    assert_matches_result(process.table(), expected)
    assert "Gas = [Gas min, Gas max]; Food = [Food min, Food max]" in process.err
    assert "not used: Social min; Social max; Clothes min; Clothes max" in process.err


def test_default_verdict_finds_a_masked_outlier_and_names_the_option_for_aidas_rule(run):
    table = CARDS.min_max[:12].copy()
    table.iloc[0, :2] += 5000
    table.to_csv("few.csv")
    process = run("explain", "few.csv")
    assert_matches_result(process.table(), po.explain(po.int_data(table)))
    assert process.table()["is_outlier"].iloc[0]
    assert "calibrated fit at 0.995, because there are too few rows" in process.err
    assert "For AIDA's rule, pass --cutoff farness." in process.err
    assert "(farness at 0.95)" in run("explain", "few.csv", "--cutoff", "farness").err


def test_raw_records_are_aggregated(run):
    CARDS.microdata.assign(note="paid").to_csv("raw.csv", index=False)
    process = run(
        *("explain", "raw.csv", "--by", "Name,Month", "--trim", "0.05,0.95"),
        *("--latent-dist", "Beta", "--estimate-dist-param"),
    )
    data = po.micro2int_data(
        CARDS.microdata, ["Name", "Month"], (0.05, 0.95), None, None, "Beta", 0, 1, 1, True
    )
    assert_matches_result(process.table(), po.explain(data))
    assert "not used: note" in process.err


def test_test_rows_are_judged_by_the_fit(run):
    CARDS.min_max[3:].to_csv("old.csv")
    CARDS.min_max.iloc[:1, ::-1].assign(x_min=0, x_max=1).to_csv("new.csv")
    process = run("explain", "old.csv", "--test", "new.csv", "--latent-dist", "Triang")
    data = CARDS.int_data
    expected = po.explain(data.iloc[:1], fit=po.explain(data.iloc[3:]).fit)
    assert_matches_result(process.table(), expected)


def test_test_rows_are_judged_by_the_fit_to_an_example(run):
    CARDS.min_max.iloc[:2, ::-1].assign(x_min=0, x_max=1).to_csv("new.csv")
    table = run("explain", "--example", "creditcard", "--test", "new.csv").table()
    expected = po.explain(CARDS.int_data.iloc[:2], fit=po.explain(CARDS.int_data).fit)
    assert_matches_result(table, expected)


def test_incomplete_and_empty_rows_are_listed(run):
    table = CARDS.min_max.copy()
    table.loc["1_2", "Food max"] = table.loc["2_5"] = float("nan")
    table.to_csv("gaps.csv")
    process = run("explain", "gaps.csv")
    assert_matches_result(process.table(), po.explain(po.int_data(table, allow_missing=True)))
    assert "1 incomplete, judged on the observed variables: '1_2'" in process.err
    assert "1 not judged (all variables are missing): '2_5'" in process.err


def test_points_are_explained(run):
    table = CARDS.microdata[VARIABLES][:100]
    table.to_csv("points.csv", index=False)
    expected = po.explain(po.IntData.from_points(table))
    assert_matches_result(run("explain", "points.csv").table(), expected)
    assert_matches_result(run("explain", "points.csv", "--points").table(), expected)


def test_fit_by_fits_each_group_of_points(run):
    CARDS.microdata.to_csv("raw.csv", index=False)
    process = run("explain", "raw.csv", "--points", "--columns", "Food,Gas", "--fit-by", "Name")
    data = po.IntData.from_points(CARDS.microdata[["Food", "Gas"]])
    assert_matches_result(process.table(), po.explain_groups(data, CARDS.microdata["Name"]))
    assert "3 groups" in process.err


@pytest.mark.parametrize("by", ["Month", "Name,Month"])
def test_fit_by_is_also_a_key_of_the_aggregation(run, by):
    CARDS.microdata.to_csv("raw.csv", index=False)
    table = run("explain", "raw.csv", "--by", by, "--fit-by", "Name").table()
    data = po.micro2int_data(CARDS.microdata, ["Name", "Month"], join_keys=False)
    expected = po.explain_groups(data, "Name").distance
    assert list(zip(table.index, table["Month"], strict=True)) == expected.index.tolist()
    assert_array_equal(table["distance"], expected)


def test_interactions_and_counterfactuals_are_written_in_long_form(run):
    process = run(
        *("explain", "--example", "creditcard", "-o", "verdicts.csv"),
        *("--interactions", "interactions.csv", "--counterfactuals", "changes.json"),
    )
    result = po.explain(CARDS.int_data)
    interactions = pd.read_csv("interactions.csv")
    expected = result.interactions().to_frame().rename(columns={"row": "label"})
    assert process.status == 0
    assert interactions.to_dict("list") == expected.to_dict("list")
    changes = pd.read_json("changes.json", dtype=False, precise_float=True).set_index("label")
    assert changes.to_dict("index") == result.find_counterfactuals().to_dict("index")


def test_long_form_files_have_one_column_per_label_level(run):
    CARDS.microdata.to_csv("raw.csv", index=False)
    options = "--interactions", "interactions.csv", "--counterfactuals", "changes.csv"
    assert run("explain", "raw.csv", "--by", "Month", "--fit-by", "Name", *options).status == 0
    interactions = pd.read_csv("interactions.csv")
    assert interactions.groupby(["Name", "Month"]).size().tolist() == [25] * 36
    assert pd.read_csv("changes.csv").columns[:3].tolist() == ["Name", "Month", "variable"]


def test_report_has_the_schema_and_each_warning_once_in_terms_of_flags(run, tmp_path, monkeypatch):
    monkeypatch.setattr(explanation_report, "_MAX_CARDS", 1)
    CARDS.min_max[:9].to_csv("few.csv")
    process = run("explain", "few.csv", "--cutoff", "chi-squared", "--report", "out.html")
    (warning,) = (line for line in process.err.splitlines() if line.startswith("warning: "))
    assert ".py" not in process.err
    assert (tmp_path / "out.html").read_text("utf-8").count('class="note"') == 1
    text = ParsedReport(tmp_path / "out.html").text
    assert warning.removeprefix("warning: ")[1:] in text
    assert "Food = [Food min, Food max]" in text
    run("explain", "few.csv", "--report", "out.html")
    assert "pass --cutoff farness" in ParsedReport(tmp_path / "out.html").text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "give either a file or --example"),
        ("absent.csv", "absent.csv: No such file"),
        ("reversed.csv", "--sort-bounds"),
        ("cards.csv --by label", "interval"),
        ("raw.csv --by Name --trim 0.9,0.1", "--trim must be"),
        ("raw.csv --by Name --min-count 0", "--min-count must be at least 1"),
        ("raw.csv --by Name --fit-by Name", "otherwise a group has one row"),
        ("raw.csv --by Name,Month --frequency D", "'Month'"),
        ("raw.csv --by Name --frequency daily", "--frequency must be a pandas frequency"),
        ("raw.csv --by Name --frequency 0D", "--frequency must be a pandas frequency"),
        ("--example cars --cutoff-lvl 2", "--cutoff-lvl"),
        ("--example cars --imcd-cutoff-lvl 2", "--imcd-cutoff-lvl"),
        ("--example cars --latent-dist Normal", "--latent-dist must be one of"),
        ("--example cars --latent-dist KDE", "--by"),
        ("--example cars --m 3", "--m must be"),
        ("--example cars --triang-param x", "--triang-param"),
        ("--example cars --latent-param [0.05", "JSON"),
        ("--example cars -o out.csv --interactions out.csv", "two outputs"),
        ("cards.csv --save-fit cards.csv", "it is an input"),
    ],
)
def test_invalid_input_gives_one_message_in_terms_of_flags(run, command, message):
    CARDS.microdata.to_csv("raw.csv", index=False)
    CARDS.min_max.to_csv("cards.csv", index_label="label")
    pd.DataFrame({"low": [2], "high": [1]}).to_csv("reversed.csv", index=False)
    assert message in run("explain", *command.split()).error()


@pytest.mark.parametrize(
    "command",
    [
        "--example cars --trim 0.1,0.9",
        "--example cars --points",
        "--example cars --fit-by class",
        "--example cars --skip-rows 0",
        "--example cars --na-values -999",
        "cards.csv --frequency D",
        "cards.csv --min-count 3",
        "cards.csv --triang-param 0.2",
        "cards.csv --latent-dist Triang --beta-param-a 2",
        "cards.csv --imcd-cutoff raw --imcd-cutoff-lvl 0.9",
        "cards.csv --cutoff calibrated --m 30",
        "cards.csv --fit-by label --m 30",
        "cards.csv --fit fit.json --seed 0",
        "cards.csv --fit fit.json --test cards.csv",
        "cards.csv --fit fit.json --latent-dist Triang",
        "raw.csv --points --by Name",
        "raw.csv --points --latent-dist Triang",
        "raw.csv --by Name,Month --id Name",
        "raw.csv --by Name,Month --estimate-dist-param",
        "raw.csv --by Name,Month --endpoint-tol 0",
        "raw.csv --by Name,Month --latent-param [0.05] --estimate-dist-param",
        "raw.csv --by Name,Month --latent-dist Triang --estimate-dist-param --triang-param 0",
    ],
)
def test_option_that_would_be_ignored_is_rejected(run, command):
    CARDS.microdata.to_csv("raw.csv", index=False)
    CARDS.min_max.to_csv("cards.csv", index_label="label")
    last_flag = [word for word in command.split() if word.startswith("--")][-1]
    assert f": {last_flag} " in run("explain", *command.split()).error()

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import pyintout as po

VALUES = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["x", "y"])
KINDS = list("aab") * 4


def assert_same_ranking(table, result):
    expected = result if isinstance(result, pd.DataFrame) else result.to_frame()
    assert_array_equal(table[["score", "rank"]], expected.astype(float))


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--alg diana --power 2", {"clus": {"alg": "diana"}, "power": 2}),
        ("--dist minkowski --p 5", {"clus": {"dist": "minkowski", "p": 5}}),
        ("--meth single --share-ties", {"clus": {"meth": "single"}, "share_ties": True}),
        ("--method sigmoid --sz-perc 0.4", {"method": "sigmoid", "method_pars": {"sz_perc": 0.4}}),
    ],
)
def test_options_apply_to_the_ranking(run, arguments, options):
    VALUES.to_csv("v.csv")
    result = run("rank", "v.csv", *arguments.split())
    assert_same_ranking(result.table(), po.outliers_ranking(VALUES, **options))


def test_top_puts_the_most_outlying_first(run):
    VALUES.to_csv("v.csv")
    top = run("rank", "v.csv", "--top", 3).table()
    assert_array_equal(top.index, po.outliers_ranking(VALUES).rank_outliers[:3])


@pytest.mark.parametrize(
    ("name", "cells"),
    [("id", [5, 900, 12] * 4), ("StoreID", range(12)), ("store", [f"{k:03}" for k in range(12)])],
)
def test_an_id_column_is_not_ranked(run, name, cells):
    VALUES.assign(**{name: cells}).to_csv("v.csv", index=False)
    result = run("rank", "v.csv")
    assert_same_ranking(result.table(), po.outliers_ranking(VALUES))
    assert "columns: x; y\n" in result.err


def test_a_possible_id_column_requires_an_option(run):
    table = VALUES.assign(customer=np.arange(12) ** 2)[["customer", "x", "y"]]
    table.to_csv("v.csv", index=False)
    assert "--id customer" in run("rank", "v.csv").error()
    assert_same_ranking(
        run("rank", "v.csv", "--id", "customer").table(), po.outliers_ranking(VALUES)
    )
    selected = run("rank", "v.csv", "--columns", "customer,x,y")
    assert_same_ranking(selected.table(), po.outliers_ranking(table))


def test_text_requires_gower(run):
    mixed = VALUES.assign(kind=[*KINDS[:-1], None], paid=VALUES["x"] > 0)
    mixed.to_csv("v.csv", index=False, na_rep="NA")
    assert "--dist gower, or omit it with --columns x,y,paid" in run("rank", "v.csv").error()
    expected = po.outliers_ranking(mixed, clus={"dist": "gower"})
    assert_same_ranking(run("rank", "v.csv", "--dist", "gower").table(), expected)


def test_by_ranks_within_groups(run):
    table = VALUES.assign(kind=[*KINDS[:-1], "NA"])
    table.to_csv("v.csv", index=False)
    result = run("rank", "v.csv", "--by", "kind")
    with pytest.warns(po.PyintoutWarning):
        assert_same_ranking(result.table(), po.outliers_ranking_by(table, "kind"))
    assert result.out.splitlines()[::12] == ["row,kind,score,rank", "11,NA,,"]
    assert "ranked 11 of 12 rows" in result.err


def test_group_keys_are_normalized_but_case_sensitive(run):
    kinds = ["é", "e\u0301", "é"] * 3 + ["É"] * 3
    VALUES.assign(kind=kinds).to_csv("v.csv", index=False)
    result = run("rank", "v.csv", "--by", "kind")
    assert result.table()["rank"].max() == 9
    assert "warning: 'é' and 'É' in column 'kind' count as different" in result.err


def test_a_row_of_na_is_counted_and_a_blank_row_is_not(run):
    Path("v.csv").write_text("x,y\n1,2\n,\nNA,NA\n5,3\n9,1\n")
    assert "the rows 0 and 1 have no distance" in run("rank", "v.csv").error()


def test_test_file_rows_are_matched_by_name(run):
    VALUES[:8].to_csv("old.csv", index=False)
    VALUES[8:][["y", "x"]].assign(note="new").to_csv("new.csv", index=False)
    result = run("rank", "old.csv", "--test", "new.csv")
    assert_same_ranking(result.table(), po.outliers_ranking(VALUES[:8], VALUES[8:]))


def test_interval_files_are_ranked_as_intervals(run):
    cards = po.datasets.load_creditcard()
    cards.min_max.assign(person=np.repeat([1, 2, 3], 12)).to_csv("cards.csv")
    cards.min_max.to_csv("bounds.csv")
    data = po.int_data(cards.min_max)
    assert_same_ranking(run("rank", "bounds.csv").table(), po.outliers_ranking(data))
    robust = run("rank", "cards.csv", "--dist", "imah", "--latent-dist", "Triang", "--seed", 3)
    assert_same_ranking(
        robust.table(), po.outliers_ranking(cards.int_data, clus={"dist": "imah"}, seed=3)
    )
    grouped = run("rank", "cards.csv", "--by", "person").table()
    assert_same_ranking(grouped[:12], po.outliers_ranking(data.iloc[:12]))
    plain = run("rank", "cards.csv", "--columns", "Food min,Gas max")
    assert_same_ranking(plain.table(), po.outliers_ranking(cards.min_max[["Food min", "Gas max"]]))


@pytest.mark.parametrize("form", ["square", "lower", "shuffled", "numbered", "bare"])
def test_a_distance_table_is_read_in_each_form(run, form):
    square = po.dist(VALUES.set_axis(list("abcdefghijkl"))).to_frame()
    if form == "lower":
        square = square.where(np.tri(12, k=-1, dtype=bool))
    elif form == "shuffled":
        square = square.iloc[:, ::-1]
    elif form == "numbered":
        square = pd.DataFrame(square.to_numpy(), range(1, 13), range(1, 13))
    square.to_csv("d.csv", index=form != "bare", header=form != "bare")
    assert_same_ranking(run("rank", "d.csv", "--distances").table(), po.outliers_ranking(VALUES))
    if form == "square":
        assert "use --distances" in run("rank", "d.csv").error()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method linear", "--sz-perc 0.05"),
        ("--sz-perc 0.1", "--sz-perc applies only"),
        ("--alg agnes", '--alg cannot be "agnes"'),
        ("--meth near", "--meth must be one of"),
        ("--columns z", "no column 'z' among 'x', 'y'"),
        ("--distances", "needs a square table"),
        ("--dist mallows", "found no intervals"),
        ("--keep-columns z", "no column 'z'"),
        ("--keep-columns y", "--columns x or --columns x,y"),
        ("--n-jobs 2", "--n-jobs applies only with --by"),
        ("--top 0", "--top must be at least 1"),
    ],
)
def test_bad_input_gives_one_message_in_terms_of_options(run, arguments, message):
    VALUES.to_csv("v.csv", index=False)
    assert message in run("rank", "v.csv", *arguments.split()).error()


def test_the_index_of_a_parquet_file_can_be_named(run):
    VALUES.set_axis(pd.Index(KINDS, name="kind")).to_parquet("v.parquet")
    expected = po.outliers_ranking_by(VALUES, KINDS)
    assert_same_ranking(run("rank", "v.parquet", "--by", "kind").table(), expected)
    VALUES.set_axis(pd.Index(range(50, 62), name="who")).to_parquet("v.parquet")
    assert run("rank", "v.parquet", "--id", "who").table().index.tolist() == list(range(50, 62))


def test_a_key_may_be_called_self(run):
    VALUES.assign(kind=KINDS).rename(columns={"kind": "self"}).to_csv("v.csv")
    assert_same_ranking(
        run("rank", "v.csv", "--by", "self").table(), po.outliers_ranking_by(VALUES, KINDS)
    )


def test_the_report_of_groups_records_the_options(run):
    VALUES.assign(kind=KINDS).to_csv("v.csv")
    run("rank", "v.csv", "--by", "kind", "--report", "r.html").table()
    assert "ward.D" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("by", [[], ["--by", "kind"]])
def test_details_and_kept_columns_equal_the_library(run, by):
    table = VALUES.assign(kind=KINDS, value=np.arange(12) * 1.5)
    table.to_csv("v.csv", index=False)
    arguments = ["--columns", "x,y", "--keep-columns", "kind,value,x", "--details"]
    actual = run("rank", "v.csv", *by, *arguments).table()
    options = {"columns": ["x", "y"], "keep_columns": ["kind", "value", "x"]}
    if by:
        expected = po.outliers_ranking_by(table, "kind", details=True, **options)
    else:
        expected = po.outliers_ranking(table, **options).to_frame(details=True)
    assert actual.columns[:4].tolist() == ["kind", "value_", "x", "score"]
    assert_frame_equal(actual, expected, check_dtype=False, check_names=False)


def test_keeping_text_or_an_id_does_not_change_the_variables(run):
    VALUES.assign(kind=KINDS, id=[5, 900, 12] * 4).to_csv("v.csv", index=False)
    actual = run("rank", "v.csv", "--keep-columns", "kind,id").table()
    assert_same_ranking(actual, po.outliers_ranking(VALUES))
    assert actual["kind"].tolist() == KINDS


def test_a_report_has_details_without_changing_the_output(run):
    VALUES.assign(kind=KINDS, value="text").to_csv("v.csv", index=False)
    arguments = ["rank", "v.csv", "--by", "kind", "--keep-columns", "value"]
    assert run(*arguments, "--report", "r.html").out == run(*arguments).out != ""
    assert "Robust z" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("test_keys", [["7", "8"], ["7", "new"], ["A7", "new"]])
def test_a_test_file_is_ranked_within_groups(run, test_keys):
    data = VALUES.assign(item=["7", "7", "8"] * 4)
    test_data = pd.DataFrame({"note": ["a", "a"], "item": test_keys, "y": 0.5, "x": [9.5, 0.5]})
    data.to_csv("history.csv", index=False)
    test_data.to_csv("today.csv", index=False)
    arguments = ["--by", "item", "--columns", "x,y", "--keep-columns", "note"]
    actual = run("rank", "history.csv", "--test", "today.csv", *arguments).table()
    with warnings.catch_warnings(action="ignore", category=po.PyintoutWarning):
        expected = po.outliers_ranking_by(data, "item", columns=["x", "y"], test_data=test_data)
    assert actual.columns.tolist() == ["item", "note", "score", "rank"]
    assert_same_ranking(actual, expected)


def test_interval_test_rows_are_ranked_within_groups(run):
    bounds = po.datasets.load_creditcard().min_max.assign(person=np.tile([1, 2, 3], 12))
    bounds[:30].to_csv("history.csv")
    bounds[30:].to_csv("today.csv")
    actual = run("rank", "history.csv", "--test", "today.csv", "--by", "person").table()
    expected = po.outliers_ranking_by(po.int_data(bounds.iloc[:, :-1]), bounds["person"])
    assert_allclose(actual["score"], expected["score"][30:])


def test_a_test_file_is_read_with_the_schema_of_the_first_file(run):
    Path("history.csv").write_text("mass;x\n1.200,5 g;1\n1.400,5 g;2\n1.600,5 g;3\n")
    Path("today.csv").write_text("mass;x\n1.500 g;2\n")
    actual = run("rank", "history.csv", "--test", "today.csv", "--details").table()
    assert actual[["top_variable", "value"]].to_numpy().tolist() == [["mass", 1500]]
    Path("today.csv").write_text("mass;x\n1,5 kg;2\n")
    assert "kg" in run("rank", "history.csv", "--test", "today.csv").error()


def test_intervals_beside_plain_numbers_require_columns(run):
    table = VALUES.assign(t_min=VALUES["x"] ** 2, t_max=VALUES["y"] ** 2 + 20)
    table.to_csv("v.csv", index=False)
    message = run("rank", "v.csv").error()
    assert "--columns t;" in message
    assert "--columns t_min,t_max,x,y" in message
    expected = po.outliers_ranking(po.int_data(table[["t_min", "t_max"]]))
    assert_same_ranking(run("rank", "v.csv", "--columns", "t").table(), expected)
    actual = run("rank", "v.csv", "--columns", "t_min,t_max,x,y").table()
    assert_same_ranking(actual, po.outliers_ranking(table))


@pytest.mark.parametrize("arguments", [[], ["--dist", "gower"], ["--dist", "manhattan"]])
def test_a_mostly_numeric_column_is_never_treated_as_text(run, arguments):
    Path("v.csv").write_text("x,views\n1.5,120\n2.5,340\n0.5,42.8K\n3.5,120\n1.5,95\n")
    message = run("rank", "v.csv", *arguments).error()
    assert "42.8K" in message
    assert "gower" not in message.lower()


def test_a_kept_column_that_labels_the_rows_is_written_once(run):
    VALUES.assign(name=list("abcdefghijkl"), kind=KINDS).to_csv("v.csv", index=False)
    result = run("rank", "v.csv", "--columns", "x", "--keep-columns", "name,kind")
    assert result.out.splitlines()[0] == "name,kind,score,rank"


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("-k 2 --log-scale none --n-jobs 1", {"k": 2, "log_scale": False}),
        ("--log-scale y --test v.csv", {"log_scale": "y", "test_data": np.exp(VALUES)}),
    ],
)
def test_neighbors_give_the_library_result(run, arguments, options):
    np.exp(VALUES).to_csv("v.csv")
    table = run("rank", "v.csv", "--method", "neighbors", *arguments.split()).table()
    expected = po.rank_by_neighbors(np.exp(VALUES), **options)
    assert list(table.columns) == list(expected.columns)
    assert_allclose(table[["score", "expected"]], expected[["score", "expected"]])


def test_neighbors_list_the_worst_rows_of_all_groups(run):
    prices = [10, 11, 12, 10, 11, 40, 500, 510, 505, 5]
    pd.DataFrame({"item": list("aaaaaabbbb"), "value": prices, "units": 1}).to_csv("s.csv")
    arguments = "--by item --derive price=value/units --columns price --method neighbors --top 2"
    result = run("rank", "s.csv", *arguments.split(), "--report", "r.html")
    assert result.table()[["item", "value", "expected"]].to_numpy().tolist() == [
        ["b", 5, 502.5],
        ["a", 40, 11],
    ]
    assert "on a log scale: price" in result.err
    assert "its price is 5, and the median of the nearest 2 rows is 502.5" in Path(
        "r.html"
    ).read_text("utf-8")
    header = run("rank", "s.csv", *arguments.split(), terminal=100).out.split("\n")[0]
    assert header.split()[-3:] == ["top_variable", "value", "expected"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-k 3", "-k applies only to --method neighbors"),
        ("--log-scale x", "--log-scale applies only"),
        ("--method neighbors --meth single", "--meth does not apply"),
        ("--method neighbors --sz-perc 0.1", "--sz-perc applies only"),
        ("--method neighbors -k 0", "-k must be at least 1"),
        ("--method neighbors --log-scale z", "--log-scale has 'z'"),
    ],
)
def test_options_of_another_method_are_errors(run, arguments, message):
    VALUES.to_csv("v.csv")
    assert message in run("rank", "v.csv", *arguments.split()).error()

import numpy as np
import pandas as pd
import pytest

import pyintout as po
from tests.reporting.parsing import ParsedReport

DEVIATION_HEADERS = ["Top variable", "Value", "Median", "Robust z"]
MERGE_HEADERS = ["Cluster size", "Merge height"]


@pytest.fixture
def write_report(tmp_path):
    return lambda result: ParsedReport(po.report(result, tmp_path / "report.html"))


def test_a_ranking_lists_kept_columns_details_and_variables(write_report):
    test_data = pd.DataFrame({"x": [8, 50], "y": [3, 0], "shop": ["north", "<b>south</b>"]})
    data = {"x": [1, 2, 4], "y": [0, 0, 0]}
    page = write_report(po.outliers_ranking(data, test_data, keep_columns="shop"))
    header, first_row, _ = page.tables[0]
    assert header == ["Row", "Score", "Rank", "shop", *DEVIATION_HEADERS, *MERGE_HEADERS, *"xy"]
    assert first_row[:9] == ["1", "0.6000", "1", "<b>south</b>", "x", "50", "4", "10.3", "1"]
    assert "2 rows ranked, among 5 in all" in page.text
    assert "row 1: its x is 50, and the median is 4." in page.text
    assert "meth='ward.D'" in page.text


def test_intervals_are_listed_as_intervals(write_report):
    page = write_report(po.outliers_ranking(po.datasets.load_creditcard().int_data))
    assert page.tables[0][1][3].endswith((" center", " range"))
    assert page.tables[0][1][-1].startswith("[")


def test_distances_have_no_deviations(write_report):
    page = write_report(po.outliers_ranking(po.dist([1, 2, 3, 9])))
    assert "distances between 4 rows" in page.text
    assert page.tables[0][0] == ["Row", "Score", "Rank"]


def test_a_grouped_ranking_lists_added_columns_and_counts_missing_scores(write_report):
    sales = pd.DataFrame({"item": list("aaaab"), "value": [5, 6, 4, 60, 2]})
    with pytest.warns(po.PyintoutWarning):
        table = po.outliers_ranking_by(sales, "item").assign(**sales)
    page = write_report(table)
    assert page.tables[0][:2] == [
        ["Row", "Score", "Rank in group", "item", "value"],
        ["3", "0.5000", "1", "a", "60"],
    ]
    assert "by=['item']" in page.text
    assert "No score for 1 row:" in page.text
    assert write_report(table.tail(1)).tables == []


def test_a_large_deviation_in_a_small_group_is_listed_despite_its_score(write_report):
    prices = [*np.random.default_rng(0).normal(10, 1, 2000), 9, 10, 11, 7700]
    sales = pd.DataFrame({"item": ["common"] * 2000 + ["rare"] * 4, "price": prices})
    table = po.outliers_ranking_by(sales, "item", keep_columns="item", details=True)
    by_score, by_deviation = write_report(table).tables
    assert by_score[0][3:] == [
        "item",
        "price",
        "Median price",
        "Robust z",
        "Group size",
        *MERGE_HEADERS,
    ]
    assert "2003" not in [row[0] for row in by_score]
    assert by_deviation[1][:6] == ["2003", "0.5000", "1", "rare", "7700", "10.5"]


def test_high_scores_of_identical_rows_get_a_note(write_report):
    values = [*[5] * 40, *range(10, 50)]
    assert "8 of the 8 highest scores come from" in write_report(po.outliers_ranking(values)).text
    assert "height 0" not in write_report(po.outliers_ranking(values, share_ties=True)).text


def test_a_neighbor_ranking_lists_expected_values_contributions_and_reasons(write_report):
    sales = pd.DataFrame({"item": list("aaaab"), "x": [5, 6, 4, 60, 2], "y": [1, 2, 1, 1, 0]})
    with pytest.warns(po.PyintoutWarning):
        table = po.rank_by_neighbors(sales, "item", keep_columns="item")
    page = write_report(table)
    header, first_row, *_ = page.tables[0]
    assert header[3:9] == ["item", "Top variable", "Value", "Expected", "Neighbors", "Group size"]
    assert header[9:] == ["contribution_x", "contribution_y"]
    assert "No score for 1 row with no row to compare with." in page.text
    top_row = table.loc[table["score"].idxmax()]
    assert first_row[4:7] == [
        top_row["top_variable"],
        *(f"{top_row[x]:g}" for x in ("value", "expected")),
    ]
    assert write_report(table.tail(1)).tables == []

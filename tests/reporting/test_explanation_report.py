from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pyintout as po
from pyintout.reporting import cards, explanation
from tests.plots.explanations import (
    KINDS,
    build_intervals,
    make_explanation,
    make_intervals,
    make_isolated_explanation,
    make_skewed_table,
)
from tests.reporting.parsing import ParsedReport
from tests.synthetic import generate_intervals, replace_values


@pytest.fixture
def write_report(tmp_path, monkeypatch):
    """Write and parse a report. Unless `figures` is set, the cards have none, for speed."""

    def write_report(result, figures=False):
        if not figures:
            monkeypatch.setattr(cards, "_render_figures", lambda *_: [])
        return ParsedReport(po.report(result, tmp_path / "out.html"))

    return write_report


@pytest.fixture(scope="module")
def creditcard():
    return po.explain(po.datasets.load_creditcard().int_data, seed=42)


def test_report_has_verdicts_counterfactual_and_settings(creditcard, write_report):
    page = write_report(creditcard, figures=True)
    distance, limit = f"{creditcard.distance['1_7']:.2f}", f"{creditcard.cutoff_value:.2f}"
    ((_, change),) = creditcard.find_counterfactuals().iterrows()
    assert "1 of 36 rows is an outlier" in page.text
    assert "Rule: AIDA's" in page.text
    assert page.tables[0][1][:5] == ["1_7", "outlier", distance, limit, change["variable"]]
    assert f"d² would fall from {distance} to {change['distance_after']:.2f}" in page.text
    assert page.text.index("d² would fall") < page.text.index("has the largest Shapley value")
    assert len(page.figures) == 4
    assert "Expected" in page.figures[1]
    assert all("1_7" in figure for figure in page.figures)
    assert "m=27, cutoff='farness', cutoff_lvl=0.95" in page.text
    assert f"latent_param={creditcard.data.latent_param}" in page.text
    assert "Seed42" in page.text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_report_lists_every_row_with_its_verdict(kind, write_report, monkeypatch):
    monkeypatch.setattr(explanation, "_MAX_CARDS", 1)
    result = make_explanation(kind)
    page = write_report(result, figures=True)
    rows = page.get_records(f"All rows ({len(result.data)})")
    assert [row["Row"][:10] for row in rows] == list(result.data.index.strftime("%Y-%m-%d"))
    assert [row["Verdict"] == "outlier" for row in rows] == result.is_outlier.tolist()
    assert [row["Verdict"] != "not judged" for row in rows] == result.is_judged.tolist()
    first_outlier = page.get_records("Verdicts")[0]
    assert (first_outlier["Row"], first_outlier["Variables to change"]) == ("2024-01-01", "v0")
    assert "nan" not in page.text.lower().split()


def test_report_states_the_calibrated_rule_and_how_to_get_aidas(write_report):
    text = write_report(make_explanation("calibrated")).text
    assert "calibrated fit at 0.995, because there are too few rows per variable" in text
    assert "pass cutoff='farness'" in text
    assert "flags about" not in text


def test_false_alarm_rate_is_stated_only_for_fitted_rows(creditcard, write_report):
    assert "flags about 5 % of the fitted rows" in write_report(creditcard).text
    new_rows = replace_values(creditcard.data, creditcard.data.center_values + 0.1)
    text = write_report(po.explain(new_rows, fit=creditcard.fit)).text
    assert "flags about" not in text
    assert "New rows have a higher limit" in text


def test_incomplete_and_unjudged_rows_have_their_own_sections(write_report):
    result = make_explanation("incomplete")
    page = write_report(result)
    (unjudged,) = page.get_records("Rows that were not judged (1)")
    assert unjudged["Row"] == "2024-01-08"
    assert unjudged["Reason"] == result.to_frame()["not_judged_reason"].iloc[7]
    assert [row["Missing"] for row in page.get_records("Incomplete rows (2)")] == ["v2", "v1"]
    assert "The row is judged without v2" in page.text


def test_report_with_no_judged_row_has_no_card(write_report):
    result = make_explanation("incomplete")
    page = write_report(po.explain(result.data.iloc[[7]], fit=result.fit))
    assert "1 row could not be judged." in page.text
    assert (page.figures, "h3" in page.tags) == ([], False)


def test_points_are_printed_as_numbers(write_report):
    result = make_explanation("points")
    variables = write_report(result).get_records("2024-01-01")
    assert float(variables[0]["Observed"]) == float(f"{result.data.center_values[0, 0]:.6g}")
    assert not any("[" in cell for row in variables for cell in row.values())


def test_log_scale_variables_are_printed_in_input_units(write_report):
    result = make_explanation("skewed")
    page, fit = write_report(result), result.fit
    expected = result.find_counterfactuals()["expected"].iloc[0]
    outlier = page.get_records("Verdicts")[0]
    assert (outlier["Value"], outlier["Expected"]) == ("123457", f"{expected:.6g}")
    card = {row["Variable"]: row for row in page.get_records("2024-01-01 (shop north)")}
    assert set(card) == {"v0", "v1", "v2", "zero"}
    assert card["zero"]["Typical"] == "0"
    for name in ("v0", "v1"):
        typical = np.exp(fit.mean_c[name]) - fit.scales.loc[name, "shift"]
        assert float(card[name]["Typical"]) == pytest.approx(typical, rel=0.01)
    assert f"v0 is 123457, higher than the expected {expected:.0f}." in page.text


def test_nonnegative_variable_has_no_negative_typical_value(write_report):
    result = po.explain(make_skewed_table()[["v0", "v1"]], log_scale=False)
    fit = replace(result.fit, mean_c=result.fit.mean_c * [1, -1])
    page = write_report(po.explain(result.data.head(1), fit=fit))
    card = {row["Variable"]: row for row in page.get_records("2024-01-01")}
    assert card["v1"]["Typical"] == "0"


def test_report_has_remarks_unused_columns_and_kept_columns(write_report):
    result = make_explanation("skewed")
    page = write_report(result)
    assert "On a log scale: 'v0' and 'v1'." in page.text
    assert all(remark in page.text for remark in result.remarks)
    assert "Columns not used: 'note'." in page.text
    for heading in ("Verdicts", "All rows (200)"):
        assert page.get_records(heading)[0]["shop"] == "north"


def test_card_lists_the_kept_columns_that_its_heading_omits(write_report):
    table = make_skewed_table()[["v0", "v1"]]
    kept = pd.DataFrame({"a": "x", "b": None, "c": 1 / 3, "d": 4, "distance": "far"}, table.index)
    page = write_report(po.explain(table, keep_columns=kept))
    assert "2024-01-01 (a x, c 0.333333, d 4)" in page.sections
    assert "Other columns: distance_ far." in page.text


@pytest.mark.parametrize("is_grouped", [False, True])
def test_one_variable_has_no_shapley_values_or_pairs(is_grouped, write_report):
    table = pd.DataFrame({"price": [2.5] * 11 + [1e6]})
    result = po.explain_groups(table, ["a"] * 12) if is_grouped else po.explain(table)
    page = write_report(result, figures=True)
    assert "price is 1000000, higher than the expected 2.5." in page.text
    assert len(page.figures) == 2
    assert [x for x in ("Shapley", "pair", "Top variable", "Seed") if x in page.text] == []


def test_settings_count_the_fitted_rows_and_only_imcd_has_a_seed(write_report):
    imcd_result = make_explanation("incomplete")
    text = write_report(imcd_result).text
    assert "of 77 complete rows" in text
    assert "Seed0" in text
    text = write_report(po.explain(imcd_result.data, cutoff="calibrated")).text
    assert "of 79 rows" in text
    assert [x for x in ("Seed", "not part of the fit") if x in text] == []


def test_limit_of_isolated_values_is_described_only_if_a_row_has_it(write_report):
    assert "isolated value" in write_report(make_isolated_explanation()).text
    assert "isolated value" not in write_report(make_explanation("skewed")).text


def test_rows_with_the_same_label_have_their_own_cards_on_one_time_axis(write_report):
    table = make_intervals(is_points=True).lower
    table.iloc[1, 2] -= 20
    page = write_report(po.explain(table.set_axis(table.index[:40].repeat(2))))
    changes = [page.get_records(x)[0]["Variable"] for x in ("2024-01-01", "2024-01-01 (2)")]
    assert changes == ["v0", "v2"]
    episode = page.get_records("Timeline")[0]
    assert (episode["From"], episode["Outliers"]) == ("2024-01-01", "2")
    assert "Feb" in page.figures[0]


def test_grouped_report_lists_each_group_and_its_key_column(write_report):
    result = make_explanation("grouped")
    page = write_report(result)
    groups = page.get_records("Groups (3)")
    assert (groups[0]["Group"], groups[0]["Judged"]) == ("c", "0")
    assert groups[0]["Not judged because"]
    assert sum(int(group["Outliers"]) for group in groups) == result.is_outlier.sum()
    assert [row["site"] for row in page.get_records("All rows (81)")] == [*"ab" * 40, "c"]
    assert "2024-01-01 (site a)" in page.sections


def test_timeline_lists_runs_of_consecutive_outliers(write_report):
    history = make_intervals()
    fit = po.explain(history).fit
    centers = np.tile(fit.mean_c, (10, 1))
    centers[[2, 3, 4, 8], [1, 1, 1, 2]] += [40, 50, 60, -40]
    data = build_intervals(centers, np.tile(fit.mean_r, (10, 1)))
    # With 2024-01-06 to 2024-01-08 absent, the outliers are adjacent rows but not adjacent days.
    page = write_report(po.explain(data.iloc[[0, 1, 2, 3, 4, 8]], fit=fit))
    columns = ["From", "To", "Outliers", "Variables to change"]
    assert pd.DataFrame(page.get_records("Timeline"))[columns].to_numpy().tolist() == [
        ["2024-01-03", "2024-01-05", "3", "v1"],
        ["2024-01-09", "2024-01-09", "1", "v2"],
    ]


@pytest.mark.parametrize(
    ("shift", "width", "direction"),
    [(30, 40, "higher"), (-30, 40, "lower"), (0, 140, "wider"), (0, 0, "narrower")],
)
def test_sentence_states_the_direction_of_the_change(shift, width, direction, write_report):
    data = generate_intervals(p=1, case="U_id_symmetric")
    fit = po.imcd(replace_values(data, ranges=data.range_values + 38))
    row = replace_values(data.head(1), fit.mean_c.to_numpy()[None] + shift, np.array([[width]]))
    assert f"{direction} than the expected" in write_report(po.explain(row, fit=fit)).text


def test_row_below_the_lower_fence_is_described_as_central(write_report):
    data = generate_intervals(300, 8, "U_id_symmetric")
    fit = po.imcd(data)
    center = replace_values(data.head(1), fit.mean_c.to_numpy()[None], fit.mean_r.to_numpy()[None])
    page = write_report(po.explain(center, fit=fit, cutoff="adjbox"), figures=True)
    assert page.tables[0][1][1] == "outlier: below lower fence"
    assert "unusually close to the typical row" in page.text


def test_farthest_row_gets_a_card_if_there_is_no_outlier(creditcard, write_report):
    page = write_report(po.explain(creditcard.data.loc[["1_1", "1_2"]], fit=creditcard.fit))
    assert "0 of 2 rows are outliers" in page.text
    assert "The farthest row" in page.text
    assert "within the limit of" in page.text


def test_report_repeats_the_warnings_of_the_result(write_report):
    with pytest.warns(po.PyintoutWarning):
        result = po.explain(
            generate_intervals(7, 4, "U_id_symmetric", shifted=2), cutoff="chi-squared"
        )
    assert result.notes[0][1:] in write_report(result).text


def test_report_size_is_bounded(tmp_path):
    result = po.explain(generate_intervals(20_001, 1, "U_id_symmetric", shifted=500))
    page = ParsedReport(path := po.report(result, tmp_path / "out.html"))
    assert (len(page.tables[0]), len(page.figures)) == (201, 11)
    assert f"The first 200 of {result.is_outlier.sum()}" in page.text
    assert "All rows (20,001)" in page.text
    assert path.stat().st_size < 1_000_000

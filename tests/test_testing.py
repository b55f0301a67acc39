"""`compare_results` and `assert_matches_r`, as a team would use them on its port."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pyintout as po
from pyintout.io.r.values import RValue
from pyintout.parity.calls import RCall
from pyintout.parity.recording import RecordedCall, read_recording
from pyintout.parity.results import compare_results
from pyintout.testing import assert_matches_r
from r_reference import fixtures
from r_reference.cases import ALL_GROUPS, EARLIER_GROUPS, GROUPS

RECORDINGS = Path(__file__).parent / "data" / "recordings"
INTERVAL_CALLS = read_recording(RECORDINGS / "intervals.rds")


@pytest.mark.parametrize(
    "group", sorted((GROUPS | EARLIER_GROUPS).keys() - {"faults", "microdata"})
)
def test_every_kind_of_result_matches_the_converted_r_value(group):
    for case in (case for case in ALL_GROUPS[group] if not case.known_differences):
        call = load_call(group, case.name)
        # Only the call shows the magnitudes that cancel in a mean.
        assert_matches_r(call.replay(), call if case.name == "mean_centered" else call.value)


def test_a_port_of_the_holdout_loop_matches():
    for call in read_recording(RECORDINGS / "holdouts.rds"):
        data, test_data = call.arguments["data"], call.arguments["test_data"]
        ranking = po.outliers_ranking(data, test_data, clus={"meth": "average"})
        assert_matches_r(ranking, call)
        assert_matches_r(ranking, call.value)
        assert_matches_r(ranking.prob_outliers, call.value.prob_outliers)
    with pytest.raises(AssertionError, match=r"at line 10\n(.*\n)*hie\$height"):
        assert_matches_r(po.outliers_ranking(data, test_data), call)


def test_other_rows_are_reported_first_as_other_input():
    call = read_recording(RECORDINGS / "holdouts.rds")[0]
    rows = pd.concat([call.arguments["data"], call.arguments["test_data"]]).sort_index()
    ranking = po.outliers_ranking(rows[5:], rows[:5], clus={"meth": "average"})
    with pytest.raises(AssertionError, match=r"line 10\nthe inputs differ.*call\.arguments"):
        assert_matches_r(ranking, call)


def load_holdout_groups():
    """Return R's calls for one split, and its two tables with pandas' row numbers."""
    calls = read_recording(RECORDINGS / "holdouts.rds")[:6]
    data, test_data = (
        pd.concat([x.arguments[name].assign(product=k) for k, x in enumerate(calls)])
        for name in ("data", "test_data")
    )
    return calls, *(table.set_axis(table.index - 1) for table in (data, test_data))


def rank_holdouts(data, test_data, **options):
    clus = {"meth": "average"}
    return po.outliers_ranking_by(data, "product", clus=clus, test_data=test_data, **options)


def test_a_grouped_table_matches_the_list_of_r_calls():
    calls, data, test_data = load_holdout_groups()
    table = rank_holdouts(data, test_data)
    values = [call.value for call in calls]
    for expected in (calls, calls[::-1], values, dict(enumerate(values))):
        assert_matches_r(table, expected)
        assert_matches_r(table.set_axis(table.index + 1).rename_axis("id")[::-1], expected)
    first = table.index[0]
    for wrong_table in (
        table.assign(score=table["score"] * (1 + 1e-6)),
        table.assign(rank=table["rank"].mask(table.index == first, 9)),
        table.assign(score=table["score"].mask(table.index == first)),
        table.drop(first),
        table.set_axis(table.index[::-1]),
        table.rename_axis("id"),
        pd.concat([table, table[:1].set_axis([999])]),
    ):
        assert not compare_results(wrong_table, calls)
    assert not compare_results(table, calls[1:])
    with pytest.raises(AssertionError, match="result\nthe inputs differ"):
        assert_matches_r(rank_holdouts(test_data, data), calls)
    with pytest.raises(po.InputError, match="columns score and rank"):
        compare_results(table[["score"]], calls)


def test_groups_whose_rows_r_numbered_anew_are_matched_by_their_keys():
    calls, data, test_data = load_holdout_groups()
    values = [
        po.Ranking(call.value.prob_outliers.to_numpy(), call.value.hie, None) for call in calls
    ]
    table = rank_holdouts(data, test_data, keep_columns="product")
    assert_matches_r(table, values)
    assert not compare_results(table, values[::-1])
    assert not compare_results(table, values[1:])
    with pytest.raises(po.InputError, match="keep_columns"):
        compare_results(table.drop(columns="product"), values)


def load_call(group, name):
    return RecordedCall(RCall.from_record(fixtures.load_record(group, name)))


def test_shapley_values_beside_a_gross_outlier_are_compared():
    call = load_call("shapley", "int_Shapley_gross_outlier")
    values = call.replay()
    for expected in (call, call.value):
        assert not compare_results(values.mul(np.arange(30) == 0, axis=0), expected)
        assert not compare_results(values.mul(1 + 1e-6 * (np.arange(30) == 7), axis=0), expected)


def test_unnamed_outlier_factors_must_have_the_labels_of_the_input():
    call = load_call("lofactor", "vector")
    (data, k), ids = call._call.raw_arguments, list("abcdef")
    named_data = replace(data[1], attributes={"names": RValue("character", ids)})
    call = RecordedCall(replace(call._call, raw_arguments=[("data", named_data), k]))
    assert compare_results(call.replay().set_axis(ids), call)
    assert not compare_results(call.replay().set_axis(ids[::-1]), call)


def test_a_wrong_or_missing_member_fails():
    call = load_call("imcd", "cor")
    for name in ("cor", "farness_probs", "cutoff_value"):
        for expected in (call, call.value):
            assert not compare_results(replace(call.replay(), **{name: None}), expected)
    fit = call.replay()
    assert not compare_results(replace(fit, mean_c=fit.mean_c.set_axis(fit.cov.index[::-1])), call)
    call = load_call("outliers", "adjbox")
    for names in ([], ["u1", "u2"], call.value.outliers_names[::-1]):
        for expected in (call, call.value):
            assert not compare_results(replace(call.replay(), outliers_names=names), expected)


def test_a_field_that_is_not_compared_gives_a_warning():
    call = load_call("outliers", "farness")
    with pytest.warns(po.PyintoutWarning, match="not compared.*farness_probs"):
        assert_matches_r(call.replay(), replace(call.value, farness_probs=None))


def test_the_comparison_is_that_of_verify():
    audit = po.verify(RECORDINGS / "intervals.rds")
    for call, verification in zip(INTERVAL_CALLS, audit, strict=True):
        for expected in (call, call.value):
            table = compare_results(call.replay(), expected).to_frame()
            assert table["verdict"].equals(verification.to_frame()["verdict"])
        assert compare_results(call.replay(), call).to_frame().equals(verification.to_frame())


def test_a_changed_value_or_label_fails():
    call = INTERVAL_CALLS[1]
    fit = call.replay()
    for distances in (fit.robust_dist * (1 + 1e-7), fit.robust_dist.rename({"u3": "x"})):
        for expected in (call, call.value):
            with pytest.raises(AssertionError, match="robust_dist at"):
                assert_matches_r(replace(fit, robust_dist=distances), expected)
    assert_matches_r(fit.robust_dist * (1 + 1e-7), call.value.robust_dist, tolerance=1e-6)


def test_a_known_difference_is_named_only_for_a_faithful_port():
    call = INTERVAL_CALLS[-1]
    with pytest.raises(AssertionError, match=r"note: R's E\(U²\) of a Beta"):
        assert_matches_r(call.replay(), call)
    wrong_port = po.get_latent_param("U_id", "Beta", 0, 2, 6, p=1)
    assert compare_results(wrong_port, call).verdict == "differs"


def test_a_polars_column_is_compared_by_position():
    distances = INTERVAL_CALLS[1].value.robust_dist
    assert compare_results(pl.Series(distances.to_numpy()), distances.to_numpy())


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (INTERVAL_CALLS[1].value, INTERVAL_CALLS[4].value, "has type ImcdFit.*has type Outliers"),
        (INTERVAL_CALLS[1].value, INTERVAL_CALLS[4], "has type ImcdFit.*has type Outliers"),
        ([1.0], INTERVAL_CALLS[1], "has type list"),
        (None, None, "actual must be the result"),
        ([1.0], INTERVAL_CALLS, "got Recording"),
        ([1.0], read_recording(RECORDINGS / "edge_cases.rds")[-1], "R stopped"),
    ],
)
def test_results_that_cannot_be_compared_are_rejected(actual, expected, message):
    with pytest.raises(po.InputError, match=message):
        compare_results(actual, expected)

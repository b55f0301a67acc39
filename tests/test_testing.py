"""`compare_results` and `assert_matches_r`, as a team would use them on its port."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import pyintout as po
from pyintout.io.r.objects import to_python
from pyintout.parity.calls import RCall
from pyintout.parity.recording import RecordedCall, read_recording
from pyintout.parity.results import compare_results
from pyintout.testing import assert_matches_r
from r_reference import fixtures
from r_reference.cases import GROUPS

RECORDINGS = Path(__file__).parent / "data" / "recordings"
INTERVAL_CALLS = read_recording(RECORDINGS / "intervals.rds")


@pytest.mark.parametrize("group", [name for name in GROUPS if name not in ("faults", "microdata")])
def test_every_kind_of_result_matches_the_converted_r_value(group):
    for case in GROUPS[group]:
        record = fixtures.load_record(group, case.name)
        call = RecordedCall(RCall.from_record(record))
        assert_matches_r(call.replay(), to_python(record.members["value"]))


def test_a_port_of_the_holdout_loop_matches():
    for call in read_recording(RECORDINGS / "holdouts.rds"):
        data, test_data = call.arguments["data"], call.arguments["test_data"]
        ranking = po.outliers_ranking(data, test_data, clus={"meth": "average"})
        assert_matches_r(ranking, call)
        assert_matches_r(ranking, call.value)
        assert_matches_r(ranking.prob_outliers, call.value.prob_outliers)
    with pytest.raises(AssertionError, match=r"at line 10\n(.*\n)*hie\$height"):
        assert_matches_r(po.outliers_ranking(data, test_data), call)


def test_the_comparison_is_that_of_verify():
    audit = po.verify(RECORDINGS / "intervals.rds")
    for call, verification in zip(INTERVAL_CALLS, audit, strict=True):
        for expected in (call, call.value):
            table = compare_results(call.replay(), expected).to_frame()
            assert table[["relative", "verdict"]].equals(
                verification.to_frame()[["relative", "verdict"]]
            )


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
        (INTERVAL_CALLS[1].value, INTERVAL_CALLS[4], "has no mean_IMCD_c"),
        ([1.0], INTERVAL_CALLS[1], "has type list"),
        (None, None, "actual must be the result"),
        ([1.0], INTERVAL_CALLS, "got Recording"),
        ([1.0], read_recording(RECORDINGS / "edge_cases.rds")[-1], "R stopped"),
    ],
)
def test_results_that_cannot_be_compared_are_rejected(actual, expected, message):
    with pytest.raises(po.InputError, match=message):
        compare_results(actual, expected)

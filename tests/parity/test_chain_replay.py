"""Later calls replayed on Python's own results, and the conclusions that change."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pyintout as po
from pyintout.io.r.values import RValue
from pyintout.parity import audit as audit_module
from pyintout.parity.calls import RCall
from pyintout.parity.recording import RECORDER_PATH, read_calls
from pyintout.parity.replay import ChainReplay
from r_reference import fixtures

EXAMPLE_PATH = RECORDER_PATH.with_name("example.rds")
RECORDINGS = Path(__file__).parents[1] / "data" / "recordings"


def build_vector(values):
    return RValue("double", np.array(values, dtype=float))


def test_a_known_difference_changes_a_flag_two_calls_later():
    audit = po.verify(EXAMPLE_PATH)
    assert [x.verdict for x in audit] == ["known difference", "reproduced", "reproduced"]
    assert not audit.accepted
    ranks, flags = audit.changed_conclusions

    aggregation, r_fit, r_flags = po.read_recording(EXAMPLE_PATH)
    distances = po.imcd(po.micro2int_data(**aggregation.arguments)).robust_dist
    assert (ranks.fun, ranks.kind, ranks.causes) == ("IMCD", "top ranks", (1,))
    assert ranks.r == r_fit.value.robust_dist.nlargest(10).index.tolist()
    assert ranks.python == distances.nlargest(10).index.tolist()
    assert (flags.number, flags.line, flags.kind, flags.causes) == (3, 9, "flagged rows", (1,))
    assert flags.r == r_flags.value.outliers_names
    assert flags.python == po.int_outliers(distances, cutoff_lvl=0.9).outliers_names
    assert str(flags) == "flagged rows: 0 in R and 1 in Python; only Python flags 'shop20'"
    assert pickle.loads(pickle.dumps(audit)).changed_conclusions == [ranks, flags]


def test_an_approximate_result_is_followed_through_fields_up_to_r_code():
    audit = po.verify(RECORDINGS / "chain.rds")
    assert (audit.reproduced, audit.changed_conclusions) == (True, [])
    assert audit.summary == (
        "10 of 10 calls reproduced; conclusions not fully checked: the chain stops at R code "
        "before 3 calls"
    )
    entries = json.loads(json.dumps(audit.to_dicts()))
    assert [x["call"] for x in entries if x["affected_by"] == [2]] == [3, 4, 5, 6, 10]
    stops = {x["call"]: x["chain_stops_at"] for x in entries if x["chain_stops_at"]}
    assert stops == {8: ["robust_dist"], 9: ["robust_dist"], 10: ["cov"]}
    # The two calls in the loop share a line.
    assert repr(audit).count("the chain stops here") == 2


def test_the_summary_reports_no_change_only_if_every_conclusion_was_compared():
    source, calls = read_calls(RECORDINGS / "chain.rds", "read")

    def get_summary(calls):
        outcomes = audit_module._verify_calls(source, calls, lambda step_count: None)
        return audit_module._build_audit(list(outcomes)).summary

    assert get_summary(calls[:6]) == "6 of 6 calls reproduced; no conclusion changes"
    rejected_call = RCall.from_record(fixtures.load_record("faults", "negative_ranges"))
    assert get_summary([*calls[:6], rejected_call]).endswith(
        "conclusions not fully checked: the chain stops at R code before 1 call, and Python "
        "rejects the arguments of 1 call"
    )


def test_a_changed_conclusion_fails_although_every_call_reproduces(monkeypatch):
    replay_and_verify = audit_module.replay_and_verify

    def replace_latent_moments(call, source, number):
        verification, result = replay_and_verify(call, source, number)
        if number == 2:
            result = po.get_latent_param("General", ["Triang", "Triang"], [0.9, -0.9], p=2)
        return verification, result

    monkeypatch.setattr(audit_module, "replay_and_verify", replace_latent_moments)
    audit = po.verify(RECORDINGS / "chain.rds")
    assert all(audit)
    assert (audit.reproduced, audit.accepted) == (False, False)
    changes = {(x.fun, x.kind) for x in audit.changed_conclusions}
    assert changes >= {("int_Shapley", "top ranks"), ("int_Shapley", "top variables")}
    assert "Mallows_dist" not in dict(changes)


def test_a_difference_does_not_reach_another_file():
    audit = po.verify([EXAMPLE_PATH, RECORDINGS / "holdouts.rds"])
    assert not any(x["affected_by"] or x["chain_stops_at"] for x in audit.to_dicts()[3:])


def test_a_call_that_python_rejects_on_its_own_result_is_a_change():
    source, calls = read_calls(EXAMPLE_PATH, "read")
    chain = ChainReplay(source.path, calls)
    chain.advance(1, po.read_recording(EXAMPLE_PATH)[0].value.head(1), differs=True)
    (change,) = chain.advance(2, None, differs=False).changes
    assert change.kind == "error"
    assert "Python stops with the error" in str(change)


@pytest.mark.parametrize(
    ("r_scores", "scores", "expected"),
    [
        ([1, 3, 2], [1, 2, 3], [([1, 2, 0], [2, 1, 0])]),
        ([1, 3, 2], [1, 30, 2], []),
        ([1, 2, 2], [1, 2, 2 + 1e-14], []),
        ([1, np.nan, 2], [1, 5, 2], [([2, 0, 1], [1, 2, 0])]),
        ([1, 2], [1, 2, 3], [([1, 0], [2, 1, 0])]),
        ([*range(12, 2, -1), 1, 2], [*range(12, 2, -1), 2, 1], []),
    ],
)
def test_the_top_ranks_of_the_call_that_differs_are_compared(r_scores, scores, expected):
    chain = ChainReplay(Path("run.rds"), [RCall("lofactor", [], build_vector(r_scores))])
    step = chain.advance(1, np.array(scores, dtype=float), differs=True)
    assert [(change.r, change.python) for change in step.changes] == expected


def test_a_ranking_is_replayed_on_distances_that_differ():
    source, calls = read_calls(RECORDINGS / "edge_cases.rds", "read")
    distances = calls[0].value
    ranking = po.outliers_ranking(po.read_recording(source.path)[0].value)
    scores = {"names": RValue("character", ["prob.outliers"])}
    value = RValue("list", [build_vector(ranking.prob_outliers)], scores)
    ranking_call = replace(calls[0], function_name="outliers.ranking", value=value)
    ranking_call = replace(ranking_call, raw_arguments=[("data", distances)])
    chain = ChainReplay(source.path, [calls[0], ranking_call])
    own_distances = po.dist([50, 1, 2, 4, 8])
    assert chain.advance(1, own_distances, differs=True) is None
    (change,) = chain.advance(2, ranking, differs=False).changes
    assert change.r == ranking.rank_outliers.tolist()
    assert change.python == po.outliers_ranking(own_distances).rank_outliers.tolist()

"""Every result in the fixtures, replayed with no R."""

from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import pyintout as po
from pyintout.io.r.objects import to_python
from pyintout.parity.calls import FUNCTIONS, RCall
from pyintout.parity.known_differences import KNOWN_DIFFERENCES
from pyintout.parity.replay import compare_with_call
from pyintout.parity.verification import verify_call
from pyintout.robust import yeo_johnson
from pyintout.testing import assert_matches_r
from r_reference import bridge, fixtures
from r_reference.agreement import describe_record_mismatches
from r_reference.cases import ALL_GROUPS, EARLIER_GROUPS, GROUPS

CASES = [(group, case) for group, cases in (GROUPS | EARLIER_GROUPS).items() for case in cases]


def parametrize_cases(*, is_different):
    cases = [(group, case) for group, case in CASES if bool(case.known_differences) == is_different]
    return pytest.mark.parametrize(
        ("group", "case"), cases, ids=[f"{group}/{case.name}" for group, case in cases]
    )


def load_call(group, name):
    return RCall.from_record(fixtures.load_record(group, name))


@parametrize_cases(is_different=False)
def test_result_equals_the_fixture(group, case):
    assert describe_record_mismatches(fixtures.load_record(group, case.name)) == []


@parametrize_cases(is_different=True)
def test_result_differs_for_the_known_reason(group, case):
    verification = verify_call(load_call(group, case.name))
    assert not verification.reproduced, "R now agrees with us: remove this known difference"
    assert tuple(verification.explanations) == case.known_differences, verification.to_frame()


@pytest.mark.parametrize("metric", ["mallows", "imah"])
@pytest.mark.parametrize("name", ["cards", "general"])
def test_intervals_rank_as_r_ranks_the_roots_of_their_distances(metric, name):
    data = to_python(fixtures.decode_value({"input": name}))
    actual = po.outliers_ranking(data, clus={"dist": metric}, seed=1)
    differences = compare_with_call(load_call("ranking", f"intervals_{metric}_{name}"), actual)
    assert [difference for difference in differences if not difference.agrees] == []


def test_the_seed_changes_the_r_result_in_the_cases_that_test_it():
    runs = [load_call("imcd", f"seed_{seed}") for seed in (1, 2, 3, 4)]
    assert len({tuple(run.value.members["final_z"].items) for run in runs}) > 1
    large = load_call("imcd", "large_seed_sensitive")
    other = po.imcd(to_python(large.match_arguments()["data"]), cutoff="raw", seed=large.seed + 1)
    assert not np.array_equal(other.final_z, large.value.members["final_z"].items)


def test_every_function_and_known_difference_has_a_case():
    called = {load_call(group, case.name).function_name for group, case in CASES}
    assert FUNCTIONS.keys() == called
    covered = {name for _, case in CASES for name in case.known_differences}
    # These have tests of their own: they depend on the record, the platform or a large input.
    assert KNOWN_DIFFERENCES.keys() - covered == {
        *("no_seed", "other_generator", "rounded_tie", "farness_subsample")
    }


def test_every_known_difference_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "r-differences.md").read_text("utf-8")
    assert [name for name in KNOWN_DIFFERENCES if f"`{name}`" not in page] == []


def test_scipy_brent_would_miss_the_r_cutoff(monkeypatch):
    def minimize_with_scipy(function, low, high, data):
        options = {"xatol": np.finfo(float).eps ** 0.25}
        return minimize_scalar(function, None, (low, high), (data,), "bounded", options=options).x

    call = load_call("outliers", "brent_sensitive")
    assert verify_call(call).reproduced
    monkeypatch.setattr(yeo_johnson, "minimize", minimize_with_scipy)
    assert verify_call(call).to_frame().loc["cutoff_value", "relative"] > 1e-9


@pytest.mark.parametrize("name", [case.name for case in ALL_GROUPS["points"]])
def test_points_get_the_values_of_shapley_outlier(name):
    record = fixtures.load_record("points", name).members
    points, mean, cov = (np.asarray(to_python(value)) for value in record["args"].items)
    data = po.IntData.from_points(points)
    geometry = {"mean_c": mean, "mean_r": np.zeros(len(mean)), "cov": cov}
    shapley, interactions = record["value"].items
    assert_matches_r(po.int_shapley(data, **geometry).to_numpy(), np.asarray(to_python(shapley)))
    assert_matches_r(
        po.int_shapley_interaction(data, **geometry).to_numpy(),
        np.stack([to_python(matrix) for matrix in interactions.items]),
    )


def test_the_fixtures_are_those_that_r_wrote_for_these_cases():
    manifest = fixtures.load_file("manifest")
    assert manifest["cases"] == fixtures.list_cases()
    assert len(manifest["cases"]) == sum(map(len, ALL_GROUPS.values()))
    files = {path.stem: path.read_text("utf-8") for path in fixtures.DIRECTORY.glob("*.json")}
    assert sum(map(len, files.values())) < 5e6
    del files["manifest"]
    assert manifest["sha256"] == {
        name: fixtures.compute_checksum(text) for name, text in files.items()
    }


def test_the_fixtures_come_from_the_pinned_versions():
    directory, versions = Path(fixtures.__file__).parent, fixtures.load_file("manifest")["versions"]
    for name, package in bridge.ORIGINALS.items():
        assert versions[name] == package["version"]
    for group, case in CASES:
        version = group.removeprefix("aida-") if group in EARLIER_GROUPS else versions["AIDA"]
        assert fixtures.load_file(group)[case.name]["list"]["versions"]["character"] == [version]
    environment = (directory / "environment.yml").read_text("utf-8")
    assert f"r-base={versions['R']}\n" in environment
    assert f"rpy2=={versions['rpy2']}\n" in environment

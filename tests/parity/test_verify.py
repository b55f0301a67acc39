import copy
import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rdata

import pyintout as po
from pyintout.io.r.objects import to_python
from pyintout.io.r.values import RValue
from pyintout.parity.arguments import convert_arguments
from pyintout.parity.calls import RCall
from pyintout.parity.known_differences import diagnose_mismatch
from pyintout.parity.verification import verify_call
from r_reference import fixtures

R_DIRECTORY = Path(__file__).parents[1] / "data" / "r"


def load_editable(group, name):
    """Return a case's record to change, and a function that verifies it."""
    record = copy.deepcopy(fixtures.load_file(group)[name])
    return record["list"], lambda: verify_call(RCall.from_record(fixtures.decode_value(record)))


@pytest.mark.parametrize(
    "name",
    ["keep_degenerate", "remove_degenerate", "imcd_one_variable", "imcd_zero_range", "abbreviated"],
)
def test_recorded_runs_reproduce(name):
    verification = po.verify(R_DIRECTORY / f"run_{name}.rds")
    assert verification.reproduced, verification
    assert verification.notes == []
    assert set(verification.to_frame()["verdict"]) == {"reproduced"}


def test_a_mismatch_is_located_explained_and_ready_for_json():
    verification = po.verify(R_DIRECTORY / "run_beta.rds")
    assert not verification
    row = verification.to_frame().loc["LatentParam[[1]]"]
    assert row["verdict"] == "differs"
    assert (4 * row["r"], 4 * row["python"]) == pytest.approx((0.5646, 2 / 7), abs=1e-4)
    assert "Beta" in repr(verification)
    assert verification.versions["AIDA"] == "0.2.0"
    infinite = load_editable("faults", "beta_0.5_0.5")[1]().to_dict()
    assert json.loads(json.dumps(infinite, allow_nan=False)) == infinite


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("beta_2_5", ["LatentParam", "list", 0]),
        ("beta_2_5", ["LatentParam", "list", 1]),
        ("triangular_-0.5_0.3", ["LatentParam", "list", 0]),
        ("endpoints", ["Centers", "list", "Food.Centers"]),
        ("lof_duplicates", []),
        ("lof_one_neighbor", []),
        ("beta_2_5", ["BetaParam.a"]),
        ("degenerate", ["Ranges", "list", "a.Ranges"]),
        ("minkowski", ["prob.outliers"]),
        ("one_variable", ["1"]),
        ("vectors", ["prob.outliers"]),
        ("pairing_reversed", ["Centers", "list", "I1.Centers"]),
        ("matrices_without_case", ["LatentParam", "list", 0]),
        ("kde_bandwidth", ["LatentParam", "list", 0]),
        ("farness_tie", ["cutoff_value"]),
        ("saturated_imcd", ["robust_dist"]),
        ("saturated_outliers", ["cutoff_value"]),
    ],
)
def test_a_known_difference_is_not_reported_if_anything_else_differs_too(name, path):
    record, verify = load_editable("aida-0.2.0" if name == "degenerate" else "faults", name)
    assert verify().explanations
    node = next(iter(record["value"].values()))
    node = node if path and path[0] in node else record["value"]
    for key in path:
        node = node[key]
    node["double"][0 if path else -1] += 0.01
    assert not verify().reproduced
    assert verify().explanations == {}


@pytest.mark.parametrize("name", ["lof_one_neighbor", "lof_tie"])
def test_a_known_difference_of_lofactor_does_not_cover_a_wrong_result(name):
    call = RCall.from_record(fixtures.load_record("faults", name))
    arguments = convert_arguments(call)
    factors = po.lofactor(**arguments)
    assert list(diagnose_mismatch(call, arguments, factors)) == [name]
    other_factors = po.lofactor(arguments["data"], arguments["k"] + 1)
    is_first = np.arange(len(factors)) == 0
    for wrong_factors in (other_factors, factors * (1 + 1e-6), factors.mask(is_first, 9)):
        assert diagnose_mismatch(call, arguments, wrong_factors) == {}
    scaled_value = replace(call.value, items=call.value.items * 1.01)
    assert verify_call(replace(call, value=scaled_value)).verdict == "differs"


def test_other_labels_are_not_reported_as_another_pairing():
    call = RCall.from_record(fixtures.load_record("faults", "matrices_without_case"))
    centers = call.value.members["Centers"]
    names = RValue("character", [f"other_{name}" for name in centers.names])
    centers = replace(centers, attributes={**centers.attributes, "names": names})
    value = replace(call.value, attributes={**call.value.attributes, "Centers": centers})
    assert verify_call(replace(call, value=value)).verdict == "differs"


def test_the_older_default_is_not_reported_for_a_newer_aida():
    call = RCall.from_record(fixtures.load_record("aida-0.2.0", "degenerate"))
    assert verify_call(replace(call, versions={"AIDA": "0.2.1"})).explanations == {}


@pytest.mark.parametrize(
    ("group", "name"),
    [("imcd", "general_farness"), ("outliers", "farness"), ("ranking", "test_data")],
)
def test_an_added_or_dropped_field_is_reported_as_not_compared(group, name):
    original = fixtures.load_file(group)[name]["list"]["value"]["list"]
    for dropped in original.keys() - {"dist", "outliers_names"}:
        record, verify = load_editable(group, name)
        members = record["value"]["list"]
        del members[dropped]
        members["added"] = {"double": [1.0]}
        verification = verify()
        assert verification.reproduced
        assert verification.not_compared == (dropped, "added")
        assert verification.to_frame().loc[dropped, "verdict"] == "not compared"
        assert verification.to_dict()["not_compared"] == [dropped, "added"]
        assert to_python(fixtures.decode_value(record["value"])) is not None
        # The other fields are still compared.
        numbers = next(x[k] for x in members.values() for k in ("double", "integer") if k in x)
        numbers[0] += 1
        assert verify().verdict == "differs"


def test_a_missing_seed_is_reported_only_where_it_matters():
    record, verify = load_editable("imcd", "general_farness")
    del record["seed"]
    assert verify().reproduced
    verdicts = []
    for seed in (1, 2, 3, 4):
        record, verify = load_editable("imcd", f"seed_{seed}")
        del record["seed"]
        verdicts.append(tuple(verify().explanations))
    assert ("no_seed",) in verdicts


def test_clus_is_read_as_r_reads_it():
    record, verify = load_editable("ranking", "manhattan_average_sizeDiff")
    settings = {"distance": "man", "algorithm": "hclust", "method": "ave"}
    record["args"]["list"][-1] = {"list": {k: {"character": [v]} for k, v in settings.items()}}
    assert verify().reproduced


DISTANCES = np.arange(1.0, 20)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (DISTANCES, "has no 'fun', 'args', 'value'"),
        ({"fun": "farness", "args": [DISTANCES]}, "has no 'value'"),
        ({"fun": "system", "args": ["ls"], "value": 0}, "'system' is not a ported function"),
        ({"fun": 1, "args": [], "value": 0}, "fun must be a string"),
        ({"fun": "farness", "args": {"x": DISTANCES}, "value": 0}, "'x' matches no single"),
        ({"fun": "IMCD", "args": {"cut": "raw"}, "value": 0}, "'cut' matches no single"),
        ({"fun": "farness", "args": [DISTANCES, 0.5, 1], "value": 0}, "extra positional"),
        ({"fun": "farness", "args": [], "value": 0}, "'dist'"),
        ({"fun": "farness", "args": [DISTANCES], "seed": "a", "value": 0}, "seed must be"),
        ({"fun": "farness", "args": [-DISTANCES], "value": 0}, "negative"),
        ({"fun": "IMCD", "args": [DISTANCES], "value": 0}, "must be an IntData"),
        ({"fun": "int_outliers", "args": [DISTANCES], "value": 0}, "value has no is_outlier"),
    ],
)
def test_unusable_records_are_rejected(tmp_path, record, message):
    rdata.write_rds(tmp_path / "run.rds", record)
    with pytest.raises(po.InputError, match=f"cannot verify .*{message}"):
        po.verify(tmp_path / "run.rds")


def test_code_among_the_arguments_is_rejected():
    record, verify = load_editable("outliers", "probabilities")
    record["args"]["list"][0] = {"code": []}
    with pytest.raises(po.InputError, match="R code, which is never run"):
        verify()


@pytest.mark.parametrize(
    ("group", "name", "is_estimated"),
    [("microdata", "kde_intData", True), ("intervals", "given_General", False)],
)
def test_only_estimated_cross_moments_have_the_wider_tolerance(group, name, is_estimated):
    record, verify = load_editable(group, name)
    moments = record["value"]["LatentParam"]["list"][0]["double"]
    moments[1] += 1e-4
    assert verify().reproduced == is_estimated
    moments[0] += 1e-4
    assert not verify().reproduced


def test_a_latent_moment_is_located_by_its_variables():
    table = load_editable("faults", "endpoints")[1]().to_frame()
    assert table.loc["LatentParam[[1]]", "where"] == "Clothes, Clothes"


def test_a_malformed_object_is_unusable_input(tmp_path):
    content = gzip.decompress((R_DIRECTORY / "run_keep_degenerate.rds").read_bytes())
    (tmp_path / "run.rds").write_bytes(content.replace(b"levels", b"lovels"))
    with pytest.raises(po.InputError, match="does not have the structure"):
        po.verify(tmp_path / "run.rds")

"""Recordings of whole scripts, read and verified with no R."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rdata

import pyintout as po
from pyintout.parity import audit as audit_module

RECORDINGS = Path(__file__).parents[1] / "data" / "recordings"
R_DIRECTORY = RECORDINGS.parent / "r"


def test_a_loop_with_random_holdouts_reproduces():
    audit = po.verify(RECORDINGS / "holdouts.rds")
    assert audit
    assert audit.summary == "18 of 18 calls reproduced"
    assert audit.summarize_functions().loc["outliers.ranking", "reproduced"] == 18
    assert audit.to_frame()[["call", "line"]].to_numpy().tolist() == [
        [k + 1, 10] for k in range(18)
    ]


def test_recording_does_not_repeat_the_holdouts():
    calls = po.read_recording(RECORDINGS / "holdouts.rds")
    assert len({tuple(call.arguments["test_data"].index) for call in calls}) == 18


def test_each_fit_needs_its_own_saved_random_state():
    fits = [x for x in po.read_recording(RECORDINGS / "intervals.rds") if x.function_name == "IMCD"]
    for call in fits:
        assert po.imcd(**call.arguments).final_z.equals(call.value.final_z)
    reseeded = [po.imcd(**call.arguments | {"seed": 1}).final_z for call in fits]
    assert not all(z.equals(call.value.final_z) for z, call in zip(reseeded, fits, strict=True))


def test_arguments_and_values_are_pyintout_objects():
    recording = po.read_recording(RECORDINGS / "intervals.rds")
    assert [type(call.value).__name__ for call in recording] == [
        *("IntData", "ImcdFit", "ImcdFit", "ImcdFit", "Outliers", "DataFrame", "Interactions"),
        "LatentParameters",
    ]
    assert recording[1].arguments["data"] == recording[0].value
    assert recording[1].code == 'IMCD(x, m = sample(28:30, 1), cutoff = "raw")'
    assert [call.line for call in recording[:3]] == [6, 8, 8]
    assert not po.read_recording(RECORDINGS / "holdouts.rds")[0].value.has_dist


def test_a_shared_argument_is_stored_once():
    members = po.read_r(RECORDINGS / "intervals.rds")
    assert sum(isinstance(x, po.IntData) and len(x) == 40 for x in members["objects"]) == 1


def test_the_source_has_both_hashes_and_the_r_environment():
    source = po.read_recording(RECORDINGS / "intervals.rds").source
    assert [source.sha256, source.script_sha256] == [
        hashlib.sha256((RECORDINGS / f"intervals.{suffix}").read_bytes()).hexdigest()
        for suffix in ("rds", "R")
    ]
    assert (source.versions["AIDA"], source.exit_status) == ("0.2.0", 0)
    assert source.platform.startswith("x86_64")


def test_a_failed_script_keeps_its_calls_and_their_errors():
    audit = po.verify(RECORDINGS / "edge_cases.rds")
    assert audit.sources[0].exit_status == 1
    assert audit.to_frame()["line"].tolist() == [4, 4, 7, 9, 9, 11, 11, 14, 20, 21, 22, 23, 26, 26]
    exceptions = {x.line: (x.verdict, *x.explanations) for x in audit if not x.reproduced}
    assert exceptions == {20: ("unusable",), 22: ("known difference", "r_error")}
    assert "NA/NaN/Inf" in audit[-1].to_frame().loc["error", "r"]
    assert json.loads(json.dumps(audit.to_dicts(), allow_nan=False))[8]["reproduced"] is None


def test_another_generator_is_reported():
    _, independent, parallel, rounding, deterministic = po.verify(RECORDINGS / "generators.rds")
    assert independent.reproduced
    assert "L'Ecuyer-CMRG" in independent.explanations["other_generator"]
    assert "needs the generator L'Ecuyer-CMRG" in parallel.error
    assert "sample.kind = 'Rounding'" in rounding.error
    assert (deterministic.reproduced, deterministic.notes) == (True, [])


def test_a_directory_combines_recordings_records_and_unusable_files(tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(RECORDINGS / "holdouts.rds", tmp_path / "holdouts.RDS")
    shutil.copy(R_DIRECTORY / "run_beta.rds", tmp_path / "old")
    (tmp_path / "truncated.rds").write_bytes((RECORDINGS / "holdouts.rds").read_bytes()[:900])
    (tmp_path / "notes.txt").write_text("not a record")
    audit = po.verify([tmp_path, tmp_path / "holdouts.RDS"])
    assert not audit
    assert audit.summary == "18 of 19 calls reproduced; 1 with a known difference; 1 unusable file"


def test_nothing_to_verify_is_not_a_success(tmp_path):
    assert "contains no .rds file" in po.verify(tmp_path)[0].error
    with pytest.raises(po.InputError, match="path is empty"):
        po.verify([])
    table = {"fun": np.array([], dtype=float)}
    recording = {"version": 1, "script": "a.R", "calls": table, "arguments": table, "objects": []}
    rdata.write_rds(tmp_path / "run.rds", recording)
    with pytest.raises(po.InputError, match=r"a\.R made no call"):
        po.verify(tmp_path / "run.rds")


def test_a_later_format_version_is_rejected(tmp_path):
    rdata.write_rds(tmp_path / "run.rds", {"version": 2, "calls": []})
    with pytest.raises(po.InputError, match=r"format version is 2.*upgrade pyintout"):
        po.read_recording(tmp_path / "run.rds")


def test_an_internal_error_in_one_call_does_not_stop_the_others(monkeypatch):
    verify_call = audit_module.verify_call

    def fail_on_second_call(call, source, number):
        return 1 / 0 if number == 2 else verify_call(call, source, number)

    monkeypatch.setattr(audit_module, "verify_call", fail_on_second_call)
    audit = po.verify(RECORDINGS / "holdouts.rds")
    assert audit.summary == "17 of 18 calls reproduced; 1 unusable"
    assert audit[1].error.startswith("internal error in pyintout: ZeroDivisionError")

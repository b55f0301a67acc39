"""Recordings of whole scripts, read and verified with no R."""

import hashlib
import json
import pickle
import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import rdata

import pyintout as po
from pyintout.io.r.values import RValue
from pyintout.parity import audit as audit_module
from pyintout.parity import recording as recording_module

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
    replay_and_verify = audit_module.replay_and_verify

    def fail_on_second_call(call, source, number):
        return 1 / 0 if number == 2 else replay_and_verify(call, source, number)

    monkeypatch.setattr(audit_module, "replay_and_verify", fail_on_second_call)
    audit = po.verify(RECORDINGS / "holdouts.rds")
    assert audit.summary == "17 of 18 calls reproduced; 1 unusable"
    assert audit[1].error.startswith("internal error in pyintout: ZeroDivisionError")


def test_other_functions_of_the_packages_are_named():
    audit = po.verify(RECORDINGS / "unchecked.rds")
    assert [x.fun for x in audit] == ["lofactor", "outliers.ranking"]
    assert audit.summary == "2 of 2 calls reproduced; functions not checked: SoftMax, knnImputation"
    assert audit.to_dicts()[0]["unchecked_functions"] == ["knnImputation", "SoftMax"]
    assert po.verify(RECORDINGS / "holdouts.rds").to_dicts()[0]["unchecked_functions"] is None


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        ({"exit_status": 1}, "exited with status 1"),
        ({"exit_status": 137}, "exited with status 137"),
        ({"exit_status": None}, "exited with an unknown status"),
        ({"failure": "had the uncaught error: x"}, "had the uncaught error: x"),
    ],
)
def test_a_failed_script_does_not_reproduce_although_its_calls_do(monkeypatch, outcome, reason):
    source, calls = recording_module.read_calls(RECORDINGS / "holdouts.rds", "read")
    monkeypatch.setattr(audit_module, "read_calls", lambda *_: (replace(source, **outcome), calls))
    audit = po.verify(source.path)
    assert all(audit)
    assert (bool(audit), audit.reproduced, audit.accepted) == (False, False, False)
    assert audit.summary == "18 of 18 calls reproduced; 1 incomplete recording"
    entry = audit.to_dicts()[-1]
    assert entry["reproduced"] is None
    assert entry["error"].endswith(f"holdouts.rds is incomplete: holdouts.R {reason}")


def test_a_field_that_was_not_compared_is_named_in_every_output(monkeypatch, tmp_path):
    source, calls = recording_module.read_calls(RECORDINGS / "intervals.rds", "read")
    value = calls[4].value
    names = RValue("character", [*value.names, "added"])
    extended = RValue("list", [*value.items, RValue("double", np.ones(1))], {"names": names})
    calls = [replace(calls[4], value=extended)]
    monkeypatch.setattr(audit_module, "read_calls", lambda *_: (source, calls))
    audit = po.verify(source.path)
    assert audit.summary == "1 of 1 call reproduced; fields not compared: added"
    assert audit.to_dicts()[0]["not_compared"] == ["added"]
    page = po.report(audit, tmp_path / "audit.html").read_text("utf-8")
    assert "Fields of int_outliers that were not compared: added." in page


def test_audits_and_recordings_that_the_last_release_pickled_open():
    stored = pickle.loads((RECORDINGS.parent / "stored" / "recordings_5a15ff0.pickle").read_bytes())
    audit, recording = stored["audit"], stored["recording"]
    assert repr(audit).endswith("\n7 of 8 calls reproduced; 1 with a known difference")
    current = po.verify(RECORDINGS / "intervals.rds")
    assert audit.to_frame()["verdict"].equals(current.to_frame()["verdict"])
    assert audit.to_dicts()[0].keys() == current.to_dicts()[0].keys()
    # That release did not follow a difference, so its audit cannot show that no conclusion changes.
    assert (audit.changed_conclusions, audit.accepted, current.accepted) == ([], False, True)
    assert stored["failed_audit"].summary.endswith("1 incomplete recording")
    assert recording.source.describe_failure() is None
    assert all(po.compare_results(call.replay(), call) for call in recording[:7])
    assert recording[4].value.is_outlier.equals(recording[4].replay().is_outlier)


def test_rscript_is_found_where_the_windows_installer_puts_it(tmp_path, monkeypatch):
    def install(directory):
        path = tmp_path / directory / "bin" / "Rscript.exe"
        path.parent.mkdir(parents=True)
        path.touch()
        return str(path)

    def open_key(root, name):
        if (root, name) not in registry:
            raise FileNotFoundError
        return nullcontext(registry[root, name])

    registry = {}
    winreg = SimpleNamespace(
        HKEY_CURRENT_USER="user",
        HKEY_LOCAL_MACHINE="machine",
        OpenKey=open_key,
        QueryValueEx=lambda key, name: (key[name], 1),
    )
    monkeypatch.setitem(vars(recording_module), "winreg", winreg)
    monkeypatch.setattr(recording_module, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "system"))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "user"))
    assert recording_module._find_rscript() is None
    install("system/R/R-4.9.1")
    assert install("user/Programs/R/R-4.10.0") == recording_module._find_rscript()
    registry["machine", r"Software\R-core\R"] = {"InstallPath": str(tmp_path / "custom")}
    assert "R-4.10.0" in recording_module._find_rscript()
    assert install("custom") == recording_module._find_rscript()

import json
import shutil
from pathlib import Path

import pytest

from pyintout.parity import recording
from pyintout.parity.recording import RECORDER_PATH

R_DIRECTORY = Path(__file__).parents[1] / "data" / "r"
RECORDINGS = R_DIRECTORY.parent / "recordings"
SAME, DIFFERENT = R_DIRECTORY / "run_keep_degenerate.rds", R_DIRECTORY / "run_beta.rds"


def test_a_single_record_lists_its_fields(run):
    result = run("verify", SAME)
    assert result.status == 0
    assert "micro2intData: reproduced" in result.out
    assert "Centers" in result.out


def test_a_recording_prints_a_line_per_function_and_a_total(run):
    result = run("verify", RECORDINGS / "holdouts.rds")
    assert (result.status, result.err) == (0, "")
    assert result.out.splitlines() == [
        "outliers.ranking  18 of 18 reproduced, worst relative difference 0",
        "18 of 18 calls reproduced",
    ]


def test_a_difference_is_located_and_explained(run):
    result = run("verify", SAME, RECORDINGS / "intervals.rds")
    assert result.status == 1
    assert "call 8, line 14: get_latent_param: DIFFERS" in result.out
    assert "R has 0.141156462585034, and Python has 0.0714285714285714" in result.out
    assert "note: " in result.out
    assert result.out.endswith("8 of 9 calls reproduced; 1 with a known difference\n")


def test_an_unusable_file_does_not_stop_the_rest(run):
    result = run("verify", "absent.rds", R_DIRECTORY / "rsda_table.rds", DIFFERENT, SAME, "--json")
    assert result.status == 2
    entries = json.loads(result.out)
    assert [entry["reproduced"] for entry in entries] == [None, None, False, True]
    assert "absent.rds: No such file" in entries[0]["error"]
    assert result.err.count("error: ") == 2


def test_an_unusable_call_does_not_stop_the_rest(run):
    result = run("verify", RECORDINGS / "edge_cases.rds")
    assert result.status == 2
    assert "call 9, line 20: dist: R did not finish" in result.err
    assert "edge_cases.rds is incomplete: edge_cases.R exited with status 1" in result.err
    assert "12 of 14 calls reproduced" in result.out


@pytest.mark.parametrize(
    ("path", "status", "accepting_status"),
    [
        (RECORDINGS / "chain.rds", 0, 0),
        (RECORDINGS / "intervals.rds", 1, 0),
        (RECORDER_PATH.with_name("example.rds"), 1, 1),
        (RECORDINGS / "failed.rds", 2, 2),
    ],
    ids=["reproduced", "known", "changed conclusion", "failed script"],
)
def test_accept_known_passes_only_harmless_known_differences(run, path, status, accepting_status):
    assert run("verify", path).status == status
    assert run("verify", path, "--accept-known").status == accepting_status


def test_a_changed_conclusion_is_printed_and_is_in_the_json(run):
    path = RECORDER_PATH.with_name("example.rds")
    output = run("verify", path).out
    assert "call 3, line 9: int_outliers: CHANGED by call 1: flagged rows: " in output
    assert output.endswith("1 with a known difference; 2 changed conclusions\n")
    entry = json.loads(run("verify", path, "--json").out)[2]
    assert entry["changed_conclusions"] == [{"kind": "flagged rows", "r": [], "python": ["shop20"]}]


def test_the_report_is_written_even_if_no_file_is_usable(run):
    assert run("verify", "absent.rds", "--report", "audit.html").status == 2
    assert "1 unusable file" in Path("audit.html").read_text("utf-8")


def test_the_report_cannot_overwrite_a_recording(run):
    shutil.copy(SAME, "run.rds")
    result = run("verify", ".", "--report", "run.rds")
    assert (result.status, result.out) == (2, "")
    assert Path("run.rds").read_bytes() == SAME.read_bytes()


def test_help_shows_the_paths_argument_once(run):
    usage = next(line for line in run("verify", "--help").out.splitlines() if "Usage" in line)
    assert usage.count("...") == 1


def test_record_prints_the_recorder(run):
    assert "Rscript record.R analysis.R run.rds" in run("record", "--print-recorder").out


def test_record_writes_the_recorder(run):
    assert run("record", "--print-recorder", "-o", "record.R") == (0, "", "")
    assert Path("record.R").read_bytes() == RECORDER_PATH.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--print-recorder", "record.R"], "takes no script"),
        (["--print-recorder", "-o", "run.rds"], "must end in .R"),
        (["script.R"], "--output"),
        (["-o", "run.rds"], "SCRIPT.R"),
    ],
)
def test_record_rejects_incomplete_or_conflicting_options(run, arguments, message):
    result = run("record", *arguments)
    assert (result.status, message in result.err) == (2, True)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("script", "output", "message"),
    [
        ("absent.R", "run.rds", "absent.R: it is not a file"),
        ("script.R", "script.R", "must end in .rds"),
        ("script.R", "run.rds", "Rscript is not on PATH"),
    ],
)
def test_record_rejects_bad_input_before_running(run, monkeypatch, script, output, message):
    Path("script.R").write_text("1")
    monkeypatch.setattr(recording, "_find_rscript", lambda: None)
    result = run("record", script, "-o", output)
    assert result.status == 2
    assert message in result.err
    assert [path.name for path in Path().iterdir()] == ["script.R"]

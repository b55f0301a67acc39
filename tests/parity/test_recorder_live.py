"""record.R, run by the installed Rscript."""

import hashlib
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyintout as po
from pyintout.parity.calls import FUNCTIONS
from pyintout.parity.recording import RECORDER_PATH

pytestmark = pytest.mark.live

RECORDINGS = Path(__file__).parents[1] / "data" / "recordings"
RECORD_COMMAND = (sys.executable, "-m", "pyintout", "record")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_process(*command, stdin=""):
    process = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600)
    return process.returncode, process.stdout, process.stderr


def record_code(code):
    Path("script.R").write_text(code)
    run_process("Rscript", RECORDER_PATH, "script.R", "run.rds")
    return po.read_recording("run.rds")


def run_with_record_function(code):
    Path("script.R").write_text(f"source('{RECORDER_PATH.as_posix()}')\n{code}")
    status, _, stderr = run_process("Rscript", "script.R")
    assert status == 0, stderr


@pytest.mark.parametrize(
    "script",
    [*sorted(RECORDINGS.glob("*.R")), RECORDER_PATH.with_name("example.R")],
    ids=lambda path: path.stem,
)
def test_output_and_exit_status_equal_those_of_a_plain_run(script):
    arguments = ("two words", "--flag", "$HOME")
    actual = run_process(*RECORD_COMMAND, script, "-o", "run.rds", "--", *arguments)
    assert actual == run_process("Rscript", script, *arguments)
    columns = ["line", "function", "verdict", "note"]
    expected = po.verify(script.with_suffix(".rds")).to_frame()[columns]
    assert po.verify("run.rds").to_frame()[columns].equals(expected)


def test_the_recorder_runs_alone_and_passes_on_the_streams_and_the_status(tmp_path):
    (tmp_path / "a b").mkdir()
    recorder = shutil.copy(RECORDER_PATH, tmp_path / "a b")
    Path("my script.R").write_text(
        "cat(sum(dist(scan(file('stdin'), quiet = TRUE)))); q(status = 7)"
    )
    assert run_process("Rscript", recorder, "my script.R", "run.rds", stdin="1 4") == (7, "3", "")
    assert po.verify("run.rds").summary == "1 of 1 call reproduced; 1 incomplete recording"


def test_the_recorder_covers_every_ported_function_but_the_generics():
    generics = {"Centers", "Ranges", "LogRanges", "LowerBounds", "UpperBounds"}
    source = RECORDER_PATH.read_text("utf-8")
    unlisted = {name for name in FUNCTIONS if f'"{name}"' not in source}
    assert unlisted == generics | {"head", "tail", "rbind"}


@pytest.mark.parametrize("size", [0, 55, 56, 64, 300])
def test_the_script_hash_is_sha256(size):
    digest = hashlib.sha256(b"#" * size).hexdigest()
    assert record_code("#" * size).source.script_sha256 == digest


@pytest.mark.parametrize(
    "code",
    [
        "stop('failed')",
        "quit(status = 3)",
        "tools::pskill(Sys.getpid(), 9)",
        "tools::pskill(Sys.getpid(), 15)",
        "tree <- hclust(",
        "options(error = traceback)\nstop('failed')",
        "options(error = function() quit(status = 0))\nstop('failed')",
    ],
)
def test_a_script_that_fails_keeps_its_calls_but_does_not_reproduce(code):
    assert [call.line for call in record_code(f"d <- dist(1:3)\n{code}")] in ([1], [None])
    audit = po.verify("run.rds")
    assert (audit.reproduced, audit.accepted) == (False, False)
    assert audit.summary == "1 of 1 call reproduced; 1 incomplete recording"


def test_an_error_that_the_script_handles_is_no_failure():
    record_code(
        """options(error = traceback); d <- dist(1:3); try(stop("a"))
        tryCatch(stop("b"), error = message); tryCatch(stop("c"), error = warning); quit()"""
    )
    assert po.verify("run.rds").reproduced


@pytest.mark.skipif(sys.platform == "win32", reason="needs TMPDIR")
def test_a_call_that_was_saved_in_part_makes_the_recording_incomplete(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    recording = record_code(
        """d <- dist(1:3); d <- dist(1:4); path <- Sys.glob("Rtmp*/spool*/calls-*")
        writeBin(readBin(path, "raw", file.size(path) - 10), path)"""
    )
    assert (len(recording), recording.source.exit_status) == (1, 0)
    assert not po.verify("run.rds").reproduced


def test_only_functions_that_the_script_calls_are_named_as_unchecked():
    recording = record_code(
        """suppressMessages(library(AIDA)); data(intCars); x <- intCars$intData[, 1:2]
        fit <- IMCD(x); centers <- Centers(x)
        if (FALSE) plot_pairs_int(x)
        pdf(NULL); plot_scatter_int(x)
        table <- DMwR2::centralImputation(data.frame(a = c(1, NA, 3)))"""
    )
    assert recording.source.unchecked_functions == ("plot_scatter_int", "centralImputation")


def test_every_function_of_the_installed_aida_that_is_ported_is_recorded():
    recording = record_code(
        """suppressMessages(library(AIDA)); x <- intData(data.frame(1:4, c(2, 1, 5, 3), 6:9, 9:6))
        for (name in intersect(c("int_cov", "int_mean", "int_cor"), ls("package:AIDA"))) {
          value <- get(name)(x)
        }"""
    )
    names = ["intData", "int_cov", "int_mean", "int_cor"]
    is_latest = recording.source.versions["AIDA"] not in ("0.2.0", "0.2.1")
    assert [call.function_name for call in recording] == names[: 4 if is_latest else 2]
    assert po.verify("run.rds").reproduced


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_an_interrupted_command_keeps_the_calls():
    Path("script.R").write_text("d <- dist(1:3); cat('ready\\n'); flush(stdout()); Sys.sleep(300)")
    command = [*RECORD_COMMAND, "script.R", "-o", "run.rds"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
    assert (process.returncode, len(po.read_recording("run.rds"))) == (130, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_calls_in_forked_processes_are_recorded():
    code = "d <- dist(1:2)\nd <- parallel::mclapply(list(1:2, 1:3, 1:4), dist, mc.cores = 2)"
    assert sorted(call.value.n_rows for call in record_code(code)) == [2, 2, 3, 4]


def test_equal_calls_get_their_own_lines():
    code = """x <- 1:3
        first <- function(x) dist(x)
        second <- function(x) {
          dist(x)
        }
        d <- list(second(x), first(x))
        d <- dist(x)"""
    assert [call.line for call in record_code(code)] == [4, 2, 7]


def test_the_profile_runs_once_and_record_works_inside_a_recorded_script():
    Path(".Rprofile").write_text("cat('profile\\n')\n")
    code = f"source('{RECORDER_PATH.as_posix()}')\nd <- record(dist(runif(3)), 'one.rds', 1)"
    Path("script.R").write_text(code)
    assert run_process(*RECORD_COMMAND, "script.R", "-o", "run.rds") == (0, "profile\n", "")
    assert po.verify(".").summary == "2 of 2 calls reproduced"


def test_large_arguments_that_differ_in_one_value_are_both_stored():
    code = "x <- matrix(0, 2, 3e5); d <- dist(x); x[1, 2] <- 2; d <- dist(x); d <- dist(x)"
    assert [call.arguments["x"].sum() for call in record_code(code)] == [0, 2, 2]
    assert sum(np.size(x) == 6e5 for x in po.read_r("run.rds")["objects"]) == 2


def test_a_script_with_no_calls_or_a_syntax_error_is_recorded():
    assert len(record_code("1")) == 0
    assert len(record_code("d <- dist(1:3)\n)")) == 1


def test_swapped_paths_do_not_overwrite_the_script():
    record_code("d <- dist(1:3)")
    status, _, stderr = run_process("Rscript", RECORDER_PATH, "run.rds", "script.R")
    assert (status, Path("script.R").read_text()) == (2, "d <- dist(1:3)")
    assert "must end in .rds" in stderr


def test_record_with_a_seed_restores_the_stream():
    run_with_record_function(
        """suppressMessages(library(AIDA)); data(intCars); x <- intCars$intData[, 1:2]
        set.seed(1); rows <- sample(27, 20); expected <- runif(1)
        set.seed(42); fit <- IMCD(x[rows, ])
        set.seed(1); recorded <- record(AIDA::IMCD(x[sample(27, 20), ]), "fit.rds", seed = 42)
        stopifnot(runif(1) == expected, identical(recorded, fit))
        rm(.Random.seed); record(dist(1:3), "dist.rds", 42); stopifnot(!exists(".Random.seed"))
        record(head(x, 2), "head.rds", 42)"""
    )
    assert po.verify("fit.rds").seed == 42
    assert po.verify(".").summary == "3 of 3 calls reproduced"


def test_record_without_a_seed_equals_the_bare_call():
    run_with_record_function(
        """suppressMessages(library(AIDA)); data(intCars); x <- intCars$intData[, 1:2]
        set.seed(1); expected <- list(IMCD(x), hclust(dist(runif(4))), runif(1))
        set.seed(1); fit <- record(IMCD(x), "fit.rds")
        tree <- record(hclust(dist(runif(4))), "tree.rds")
        stopifnot(identical(list(fit, tree, runif(1)), expected))
        stopifnot(withVisible(record(dist(1:2), "dist.rds"))$visible)"""
    )
    assert po.verify("fit.rds").to_frame().loc["final_z", "verdict"] == "reproduced"
    assert po.verify("tree.rds").fun == "hclust"

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import pyintout as po

EXPLAIN = ["explain", "--example", "creditcard"]
requires_posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and pipes")


def run_process(arguments, setup="", **options):
    """Run the entry point in a new process, after the Python code `setup`."""
    code = f"import os, signal, sys\n{setup}\nfrom pyintout.cli import main\nmain()"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], check=False, **options
    )


def raise_while_writing(monkeypatch, error_type):
    def raise_error(*_, **__):
        raise error_type("from a bug")

    monkeypatch.setattr("pyintout.io.writing._format_column", raise_error)


@pytest.mark.parametrize("error_type", [TypeError, ValueError, KeyError, EOFError, ImportError])
def test_an_internal_failure_has_a_traceback_and_its_own_status(run, monkeypatch, error_type):
    raise_while_writing(monkeypatch, error_type)
    result = run(*EXPLAIN)
    assert result.status == 70
    assert "Traceback" in result.err
    assert result.err.splitlines()[-1].startswith("internal error: ")


def test_ctrl_c_prints_no_traceback_and_writes_nothing(run, monkeypatch):
    raise_while_writing(monkeypatch, KeyboardInterrupt)
    result = run(*EXPLAIN, "-o", "out.csv")
    assert (result.status, result.err.splitlines()[-1]) == (130, "interrupted")
    assert list(Path().iterdir()) == []


@requires_posix
def test_ctrl_c_during_the_imports_prints_no_traceback():
    setup = (
        "sys.addaudithook(lambda event, arguments: event == 'import' and arguments[0] == 'numpy'"
        " and signal.raise_signal(signal.SIGINT))\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)"
    )
    result = run_process(EXPLAIN, setup)
    assert (result.returncode, result.stderr) == (130, "interrupted\n")


@requires_posix
def test_sigterm_removes_the_temporary_directory(tmp_path):
    setup = (
        "from pyintout.io import writing\n"
        "writing._format_column = lambda *_: signal.raise_signal(signal.SIGTERM)"
    )
    result = run_process([*EXPLAIN, "-o", tmp_path / "out.csv"], setup)
    assert result.returncode == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


@requires_posix
def test_a_closed_standard_output_is_an_error_only_if_it_is_needed(tmp_path):
    result = run_process(EXPLAIN, preexec_fn=lambda: os.close(1))
    assert result.returncode == 2
    assert result.stderr.endswith("error: cannot write to standard output: it is closed\n")
    result = run_process([*EXPLAIN, "-o", tmp_path / "out.csv"], preexec_fn=lambda: os.close(1))
    assert result.returncode == 0
    assert len((tmp_path / "out.csv").read_bytes().splitlines()) == 37


@requires_posix
def test_a_closed_standard_error_does_not_change_the_output():
    result = run_process(EXPLAIN, preexec_fn=lambda: os.close(2))
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 37)


@requires_posix
@pytest.mark.parametrize("arguments", [EXPLAIN, ["--help"]])
def test_a_closed_pipe_prints_no_error(arguments):
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = run_process(arguments, stdout=write_end)
    os.close(write_end)
    assert result.returncode == 141
    assert "Error" not in result.stderr


def test_explain_imports_no_library_that_it_does_not_use():
    setup = "import atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    modules = set(run_process(EXPLAIN, setup).stderr.split())
    assert "pandas" in modules
    assert not modules & {"numba", "matplotlib", "rdata", "jinja2", "scipy.stats", "rich.console"}


@requires_posix
@pytest.mark.parametrize(("arguments", "status"), [(EXPLAIN, 0), (["rank", "absent.csv"], 2)])
def test_an_unwritable_standard_error_does_not_change_the_status(arguments, status):
    with Path(os.devnull).open("rb") as read_only_file:
        assert run_process(arguments, stderr=read_only_file).returncode == status


def test_a_kde_fit_prints_nothing_at_exit(tmp_path):
    po.datasets.load_creditcard().microdata.to_csv(tmp_path / "records.csv", index=False)
    arguments = ["--by", "Name,Month", "--latent-dist", "KDE", "-o", tmp_path / "out.csv"]
    result = run_process(["explain", tmp_path / "records.csv", *arguments])
    assert result.stderr.splitlines()[-1].startswith("wrote 36 rows")


@pytest.mark.parametrize(
    ("platform", "arguments", "status"),
    [("win32", [], 141), ("win32", ["-o", "out.csv"], 2), ("linux", [], 2)],
)
def test_einval_is_a_closed_pipe_only_on_windows(run, monkeypatch, platform, arguments, status):
    raise_while_writing(monkeypatch, lambda _: OSError(errno.EINVAL, "Invalid argument"))
    windows_sys = SimpleNamespace(**{**vars(sys), "platform": platform})
    monkeypatch.setattr("pyintout.cli.process.sys", windows_sys)
    result = run(*EXPLAIN, *arguments)
    assert (result.status, "error:" in result.err) == (status, status == 2)


def test_output_that_is_open_in_excel_fails_before_the_input_is_read(run, monkeypatch):
    def raise_sharing_violation(*_):
        raise PermissionError(errno.EACCES, "The file is being used by another process")

    Path("out.csv").write_text("old")
    monkeypatch.setattr("pyintout._utils.files.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr("os.rename", raise_sharing_violation)
    result = run("rank", "absent.csv", "-o", "out.csv")
    assert result.status == 2
    assert "out.csv: it is open in another program" in result.err
    assert Path("out.csv").read_text() == "old"

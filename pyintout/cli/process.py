"""The entry point: standard streams, signals and exit statuses."""

import atexit
import errno
import gc
import io
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn, Self
lazy import traceback

from pyintout.cli.messages import BAD_INPUT, INPUT_ERRORS, format_message, print_stderr

# Lazy, so that `main` handles a Ctrl-C that arrives during the imports.
lazy from pyintout.cli.app import create_app

INTERNAL_ERROR = 70  # EX_SOFTWARE in sysexits.h
# A shell reports 128 plus the signal number for a process that a signal has terminated.
_SIGNAL_OFFSET = 128
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _ClosedOutput(io.TextIOBase):
    """Replaces a `sys.stdout` of None, so that a result is not discarded silently."""

    @property
    def buffer(self) -> Self:
        return self

    def write(self, text: str) -> NoReturn:
        raise OSError(errno.EBADF, "cannot write to standard output: it is closed")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line with `arguments`, by default the process's, and exit with its status."""
    try:
        if arguments is None:
            arguments = sys.argv[1:]
            _configure_process()
        _configure_streams()
        status = _run_app(arguments)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except Exception as error:
        status = _PIPE_CLOSED if _is_closed_pipe(error) else _report_error(error)
    if status == _INTERRUPTED:
        print_stderr("interrupted")
    _discard_unwritable_output()
    sys.exit(status)


def _is_closed_pipe(error: Exception) -> bool:
    # Windows reports a write to a closed pipe as EINVAL. An error about a file has its name.
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _report_error(error: Exception) -> int:
    """Print `error`, with a traceback unless the input caused it, and return the exit status."""
    if isinstance(error, INPUT_ERRORS):
        print_stderr(f"error: {format_message(error)}")
        return BAD_INPUT
    with suppress(OSError):
        traceback.print_exception(error)
    print_stderr("internal error: this is a bug in pyintout; report it with the traceback above")
    return INTERNAL_ERROR


def _run_app(arguments: Sequence[str]) -> int:
    status = 0
    app = create_app(arguments)
    try:
        app(list(arguments), prog_name="pyintout", obj=shlex.join(["pyintout", *arguments]))
    except SystemExit as stop:
        # Typer and Rich turn these into status 1, which here means "differs" or "flagged".
        cause = stop.__context__
        while cause is not None:
            if isinstance(cause, BrokenPipeError | EOFError) and stop.code == 1:
                raise cause from None
            cause = cause.__context__
        status = int(stop.code or 0)
    sys.stdout.flush()
    return status


def _configure_process() -> None:
    """Change the process-wide settings, which a program that calls `main` keeps as they are."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        # A signal that the parent ignores, as under nohup, stays ignored.
        if number is not None and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, _exit_on_signal)
    # Importing creates few reference cycles, but triggers many collections.
    gc.set_threshold(200_000)
    atexit.register(_skip_final_collection)


def _skip_final_collection() -> None:
    """Avoid a traversal of every imported module at exit."""
    # pyvinecopulib prints a leak report for each of its types that is not collected.
    if "pyvinecopulib" not in sys.modules:
        gc.freeze()


def _exit_on_signal(number: int, _frame: object) -> NoReturn:
    """Unwind the stack, so that temporary files are removed."""
    sys.exit(_SIGNAL_OFFSET + number)


def _configure_streams() -> None:
    if sys.stderr is None:
        sys.stderr = io.StringIO()
    if sys.stdout is None:
        sys.stdout = _ClosedOutput()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal shows the characters that it can; a pipe gets the same bytes as a file.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="replace")


def _discard_unwritable_output() -> None:
    """Prevent the interpreter's final flush from failing, which would change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

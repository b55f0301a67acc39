"""Errors, warnings and progress on standard error."""

import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
lazy import shutil
lazy import textwrap

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.spinner import Spinner
lazy from rich.text import Text

from pyintout.exceptions import (
    InputError,
    MessagePart,
    MissingDependencyError,
    Parameter,
    PyintoutWarning,
)

BAD_INPUT = 2
# The failures that the user can correct. Any other exception is a bug.
INPUT_ERRORS = (InputError, OSError, MemoryError, MissingDependencyError)

# The library's parameters whose options have another name.
_OPTION_NAMES = {"test_data": "test", "agrby": "by", "agrcrt": "trim", "header": "no_header"}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

# The state of the most recent command. It is global, since worker threads issue warnings too.
_flags: dict[str, str] = {}
_reported_warnings: dict[str, Warning] = {}


@contextmanager
def use_command_messages(flags: Mapping[str, str]) -> Iterator[None]:
    """Start a command with `flags`, by parameter name; print each distinct warning once."""
    _flags.clear()
    _flags.update(flags)
    _reported_warnings.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("always", PyintoutWarning)
        warnings.showwarning = lambda message, *_: _report_warning(message)
        yield


def get_reported_warnings() -> list[Warning]:
    """Return the warnings that the running command has printed."""
    return list(_reported_warnings.values())


def print_stderr(text: str) -> None:
    """Print one line on standard error, wrapped between words on a terminal."""
    text = escape_control_characters(text)
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        indent = "    " if text.startswith(" ") else "  "
        text = textwrap.fill(
            text, width, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
        )
    # An unwritable log must not lose the result or change the exit status.
    with suppress(OSError):
        print(text, file=sys.stderr)


def escape_control_characters(text: str) -> str:
    """Replace control characters by escape sequences, so that the terminal prints them as text."""
    return _CONTROL_CHARACTERS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def format_message(problem: BaseException | str) -> str:
    """Format an error or a warning, with each `Parameter` as the running command's flag."""
    if isinstance(problem, InputError | PyintoutWarning):
        return problem.format_message(_format_part)
    if isinstance(problem, OSError) and problem.strerror:
        return f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
    if isinstance(problem, MemoryError):
        return "out of memory; use fewer rows or columns"
    return str(problem)


@contextmanager
def show_spinner(description: str) -> Iterator[None]:
    """Show a spinner on a terminal, for work that does not report its progress."""
    if not sys.stderr.isatty():
        yield
        return
    spinner = Spinner("line", Text(escape_control_characters(description)))
    with Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False):
        yield


def _report_warning(warning: Warning | str) -> None:
    text = format_message(warning)
    if text not in _reported_warnings:
        _reported_warnings[text] = warning if isinstance(warning, Warning) else UserWarning(text)
        print_stderr(f"warning: {text}")


def _format_part(part: MessagePart) -> str:
    if isinstance(part, str):
        return part
    if not isinstance(part, Parameter):
        return part.command_line
    name = part.key or part.name
    flag = _flags.get(name) or _flags.get(_OPTION_NAMES.get(name, name))
    if flag is None:
        return str(part)
    if not part.has_value or part.value is True:
        return flag
    if part.value is False or part.value is None:
        return f"no {flag}"
    return f"{flag} {shlex.quote(_format_value(part.value))}"


def _format_value(value: object) -> str:
    """Format `value` as an option takes it: a list is one CSV record."""
    if not isinstance(value, list | tuple):
        return "..." if value is ... else str(value)
    return ",".join(
        '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
        for text in map(str, value)
    )

"""Recordings: run an R script under record.R, and read what that wrote."""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, overload
lazy import shutil
lazy import subprocess
lazy import winreg

import numpy as np
lazy import psutil

from pyintout._utils.files import write_atomically
from pyintout.exceptions import InputError
from pyintout.io.r.objects import to_python
from pyintout.io.r.parser import read_r_value
from pyintout.io.r.values import NULL, RValue, reraise_as_input_error
from pyintout.parity.arguments import convert_arguments
from pyintout.parity.calls import RCall, get_scalar, parse_versions
from pyintout.parity.replay import replay_call

FORMAT_VERSION = 1
RECORDER_PATH = Path(__file__).with_name("record.R")


@dataclass(frozen=True)
class Source:
    """A file of recorded calls, and the R process that made them.

    The fields after `platform` are set for the recording of a script only. `failure` is what went
    wrong although `exit_status` may be 0. `unchecked_functions` are the functions of AIDA and DMwR
    that the script called and that are not recorded; None if the recorder did not list them.
    """

    path: Path
    sha256: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    platform: str | None = None
    script: str | None = None
    script_sha256: str | None = None
    script_arguments: tuple[str, ...] = ()
    time: str | None = None
    exit_status: int | None = None
    failure: str | None = None
    unchecked_functions: tuple[str, ...] | None = None

    def describe_failure(self) -> str | None:
        """Return why the recording may be missing calls, or None if its script succeeded."""
        if self.script is None or (self.exit_status == 0 and self.failure is None):
            return None
        status = "an unknown status" if self.exit_status is None else f"status {self.exit_status}"
        reason = self.failure or f"exited with {status}"
        return f"{self.path} is incomplete: {self.script} {reason}"


class RecordedCall:
    """One call of a `Recording`.

    Attributes
    ----------
    function_name : str
        R's name of the function.
    error : str or None
        R's message, if the call did not return.
    line : int or None
        The first line of the script's innermost statement that made the call.
    code : str or None
        The call as the script has it, up to 200 characters.
    """

    def __init__(self, call: RCall) -> None:
        self._call = call
        self.function_name = call.function_name
        self.error = call.error
        self.line = call.line
        self.code = call.code

    @property
    def arguments(self) -> dict[str, Any]:
        """New keyword arguments for the Python function, with R's random stream as ``seed``."""
        with reraise_as_input_error(f"cannot read the arguments of {self.function_name}"):
            return convert_arguments(self._call)

    @functools.cached_property
    def value(self) -> Any:
        """R's result, converted as by `read_r`; None if the call did not return."""
        with reraise_as_input_error(f"cannot read the value of {self.function_name}"):
            return to_python(self._call.value)

    def replay(self) -> Any:
        """Return the result of the Python function on `arguments`."""
        return replay_call(self._call, self.arguments)

    def __repr__(self) -> str:
        location = "" if self.line is None else f" at line {self.line}"
        return f"<RecordedCall: {self.function_name}{location}>"


class Recording(Sequence[RecordedCall]):
    """The result of `read_recording`: a sequence of `RecordedCall`, in the order they ended.

    Attributes
    ----------
    source : Source
        The file's ``path`` and ``sha256``, R's ``versions`` and ``platform``, and the ``script``
        with its ``script_sha256``, ``script_arguments``, start ``time``, ``exit_status`` and
        ``unchecked_functions``.
    """

    def __init__(self, source: Source, calls: Sequence[RCall]) -> None:
        self.source = source
        self._calls = [RecordedCall(call) for call in calls]

    @overload
    def __getitem__(self, index: int) -> RecordedCall: ...
    @overload
    def __getitem__(self, index: slice) -> list[RecordedCall]: ...
    def __getitem__(self, index: int | slice) -> RecordedCall | list[RecordedCall]:
        return self._calls[index]

    def __len__(self) -> int:
        return len(self._calls)

    def __repr__(self) -> str:
        return f"<Recording of {self.source.script or self.source.path.name}: {len(self):,} calls>"


def record_script(
    script: str | PathLike[str], output: str | PathLike[str], arguments: Iterable[str] = ()
) -> int:
    """Run an unedited R script with ``Rscript``, and record its calls for `verify`.

    The script has this process's standard streams and working directory. If it fails, the calls
    up to the failure are recorded.

    Parameters
    ----------
    script : str or path-like
    output : str or path-like
        The recording, whose name must end in ``.rds``. It is replaced atomically.
    arguments : iterable of str, optional
        The script's command-line arguments.

    Returns
    -------
    int
        The script's exit status.

    Raises
    ------
    InputError
        If `script` is not a file, `output` is not an ``.rds`` path, or ``Rscript`` is neither on
        ``PATH`` nor, on Windows, where R's installer puts it.
    """
    if not Path(script).is_file():
        raise InputError(f"cannot record {script}: it is not a file")
    if Path(output).suffix.lower() != ".rds":
        raise InputError(f"cannot write {output}: a recording's name must end in .rds")
    if Path(output).exists() and Path(output).samefile(script):
        raise InputError(f"cannot write {output}: it is the script")
    if (rscript := _find_rscript()) is None:
        raise InputError(
            "Rscript is not on PATH. To record on another machine, copy there the file that "
            "`pyintout record --print-recorder -o record.R` writes, and run "
            "`Rscript record.R SCRIPT.R FILE.rds`"
        )
    arguments = [arguments] if isinstance(arguments, str) else list(map(str, arguments))
    interruption: BaseException | None = None
    with write_atomically(output) as temporary_path:
        command = [rscript, str(RECORDER_PATH), str(script), str(temporary_path), *arguments]
        with subprocess.Popen(command, env=_build_launcher_environment()) as launcher:
            try:
                launcher.wait()
            except BaseException as error:
                # Stop the script alone, so that the launcher still writes the calls so far.
                interruption = error
                _terminate_descendants(launcher.pid)
        if not (temporary_path.exists() and temporary_path.stat().st_size):
            raise interruption or InputError(
                f"Rscript exited with status {launcher.returncode} and wrote no recording"
            )
    if interruption:
        raise interruption
    return launcher.returncode


def write_recorder(output: Path) -> None:
    """Copy record.R to `output`, for a machine that has only R."""
    if output.suffix.lower() != ".r":
        raise InputError(f"cannot write {output}: the recorder's name must end in .R")
    with write_atomically(output) as temporary_path:
        shutil.copyfile(RECORDER_PATH, temporary_path)


def _find_rscript() -> str | None:
    if (rscript := shutil.which("Rscript")) or sys.platform != "win32":
        return rscript
    paths = (directory / "bin" / "Rscript.exe" for directory in _iter_windows_installations())
    return next((str(path) for path in paths if path.is_file()), None)


def _iter_windows_installations() -> Iterator[Path]:
    """Yield the registered R, then those in the installer's default directories, latest first."""
    if sys.platform == "win32":
        for root in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with contextlib.suppress(OSError), winreg.OpenKey(root, r"Software\R-core\R") as key:
                yield Path(winreg.QueryValueEx(key, "InstallPath")[0])
    directories = [
        directory
        for variable, pattern in (("PROGRAMFILES", "R/R-*"), ("LOCALAPPDATA", "Programs/R/R-*"))
        if variable in os.environ
        for directory in Path(os.environ[variable]).glob(pattern)
    ]
    directories.sort(key=lambda directory: list(map(int, re.findall(r"\d+", directory.name))))
    yield from reversed(directories)


def _build_launcher_environment() -> dict[str, str]:
    """Disable the user's R profile in the launcher, which restores it for the script's process."""
    profile = os.environ.get("R_PROFILE_USER", "<unset>")
    return {**os.environ, "R_PROFILE_USER": os.devnull, "PYINTOUT_USER_PROFILE": profile}


def _terminate_descendants(process_id: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in psutil.Process(process_id).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()


def read_recording(path: str | PathLike[str]) -> Recording:
    """Read the calls of an R script, with their arguments and values as pyintout's objects.

    No R is needed, and nothing in the file is evaluated.

    Parameters
    ----------
    path : str or path-like
        A recording from ``pyintout record``, or a single record.

    Returns
    -------
    Recording
        A sequence of calls, each with ``function_name``, ``arguments`` and ``value``.

    Raises
    ------
    InputError
        If the file is not a recording, is damaged, or has a later format version.

    Examples
    --------
    >>> import importlib.resources, pyintout as po
    >>> call = po.read_recording(importlib.resources.files("pyintout.parity") / "example.rds")[1]
    >>> call.function_name, call.line, list(call.arguments), type(call.value).__name__
    ('IMCD', 8, ['data', 'seed'], 'ImcdFit')
    """
    return Recording(*read_calls(Path(path), "read"))


def read_calls(path: Path, action: str) -> tuple[Source, list[RCall]]:
    """Parse a recording or a single record. An error message starts with "cannot `action`"."""
    root = read_r_value(path)
    sha256 = None
    # A pipe cannot be read a second time.
    if path.is_file():
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    # R's save() wraps the record in a list of the saved objects.
    if root.kind == "pairlist" and len(root.items) == 1:
        root = root.items[0]
    with reraise_as_input_error(f"cannot {action} {path}"):
        version = get_scalar(root, "version")
        if isinstance(version, float) and version > FORMAT_VERSION:
            raise InputError(
                f"its format version is {version:g}, and this pyintout reads up to "
                f"{FORMAT_VERSION}; upgrade pyintout"
            )
        exit_status = get_scalar(root, "exit_status")
        unchecked = root.members.get("unchecked_functions")
        source = Source(
            path,
            sha256,
            parse_versions(root),
            platform=get_scalar(root, "platform"),
            script=get_scalar(root, "script"),
            script_sha256=get_scalar(root, "script_sha256"),
            script_arguments=tuple(root.members.get("script_arguments", NULL).items),
            time=get_scalar(root, "time"),
            exit_status=None if exit_status is None else int(exit_status),
            failure=get_scalar(root, "failure"),
            unchecked_functions=None if unchecked is None else tuple(unchecked.items),
        )
        if version is None or "calls" not in root.members:
            return source, [RCall.from_record(root)]
        if source.script is None:
            raise InputError("it is a recording with no member 'script'")
        return source, list(_iter_calls(root.members, source.versions))


def _iter_calls(members: Mapping[str, RValue], versions: Mapping[str, str]) -> Iterator[RCall]:
    objects = dict(enumerate(members["objects"].items, 1))

    def get_object(number: int | None) -> RValue:
        return NULL if number is None else objects[number]

    rows = list(_iter_rows(members["calls"]))
    arguments: dict[int, list[tuple[str, RValue]]] = {k: [] for k in range(1, len(rows) + 1)}
    for row in _iter_rows(members["arguments"]):
        arguments[row["call"]].append((row["name"], get_object(row["value"])))
    for number, row in enumerate(rows, 1):
        yield RCall(
            row["fun"],
            arguments[number],
            get_object(row["value"]),
            versions,
            random_state=get_object(row["random_state"]),
            has_drawn=bool(row["has_drawn"]),
            error=row["error"],
            is_interrupted=bool(row["is_interrupted"]),
            line=row["line"],
            code=row["code"],
        )


def _iter_rows(table: RValue) -> Iterator[dict[str, Any]]:
    """Yield the rows of a list of integer, logical or text columns, with None for NA."""
    columns = [
        [None if x != x else int(x) for x in column.items.tolist()]
        if isinstance(column.items, np.ndarray)
        else column.items
        for column in table.items
    ]
    names = table.names
    if len(set(map(len, columns))) != 1:
        raise InputError("the columns of one of its tables differ in length")
    for row in zip(*columns, strict=True):
        yield dict(zip(names, row, strict=True))

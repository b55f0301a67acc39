"""`verify`: whether the calls that were recorded in R reproduce."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, overload

import pandas as pd

from pyintout._utils.messages import format_count, get_literal_values
from pyintout._utils.progress import ProgressCallback, track_progress
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.parity.calls import RCall
from pyintout.parity.recording import Source, read_calls
from pyintout.parity.verification import (
    Verdict,
    Verification,
    build_verification,
    get_worst_difference,
    verify_call,
)

type FilePath = str | PathLike[str]

# The progress bar counts in fractions of a file, since a file's calls are not known before.
_STEPS_PER_FILE = 10**9


class Audit(Sequence[Verification]):
    """The result of `verify` on a recording, a directory or several files.

    It is a sequence with a `Verification` per call, and one per unusable file. It is true if
    every call reproduces.
    """

    def __init__(self, verifications: Iterable[Verification]) -> None:
        self._verifications = list(verifications)

    @property
    def reproduced(self) -> bool:
        """Whether every call reproduces, and every file is usable."""
        return all(self._verifications)

    @property
    def sources(self) -> list[Source]:
        """The files, with their hashes and the environments that R ran in."""
        return list({x.source.path: x.source for x in self if x.source}.values())

    @property
    def summary(self) -> str:
        """The total, such as ``162 of 162 calls reproduced``."""
        counts = Counter(x.verdict if x.fun else "file" for x in self)
        call_count = len(self) - counts["file"]
        parts = [f"{counts['reproduced']:,} of {format_count(call_count, 'call')} reproduced"]
        descriptions = {
            "known difference": "with a known difference",
            "differs": "with an unexplained difference",
            "unusable": "unusable",
            "file": f"unusable file{'s' * (counts['file'] != 1)}",
        }
        parts += [f"{counts[key]:,} {text}" for key, text in descriptions.items() if counts[key]]
        return "; ".join(parts)

    def to_frame(self) -> pd.DataFrame:
        """Return one row per call, with its verdict and its worst field.

        The columns are ``file``, ``call``, ``line``, ``function``, ``verdict``, then ``field``,
        ``difference``, ``relative`` and ``tolerance`` as in `Verification.to_frame`, and ``note``:
        the names of the known differences, or why the call is unusable.
        """
        rows = []
        for x in self:
            worst = get_worst_difference(x)
            sizes = (
                (worst.field, worst.difference, worst.relative, worst.tolerance) if worst else ()
            )
            location = (x.source and str(x.source.path), x.number, x.line, x.fun or None)
            note = x.error or ", ".join(x.explanations)
            rows.append((*location, x.verdict, *(sizes or (None,) * 4), note))
        number_types = dict.fromkeys(("difference", "relative", "tolerance"), "float64")
        columns = ["file", "call", "line", "function", "verdict", "field", *number_types, "note"]
        table = pd.DataFrame(rows, columns=columns)
        return table.astype({"call": "Int64", "line": "Int64", **number_types})

    def summarize_functions(self) -> pd.DataFrame:
        """Return one row per function: its calls by verdict, and its worst relative difference."""
        calls = self.to_frame().dropna(subset="function")
        verdicts = {name: calls["verdict"] == name for name in get_literal_values(Verdict)}
        counts = pd.DataFrame({"calls": 1, **verdicts}).groupby(calls["function"], sort=False).sum()
        return counts.assign(worst=calls.groupby("function")["relative"].max())

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return `Verification.to_dict` of each call, as ``pyintout verify --json`` prints it."""
        return [verification.to_dict() for verification in self]

    @overload
    def __getitem__(self, index: int) -> Verification: ...
    @overload
    def __getitem__(self, index: slice) -> list[Verification]: ...
    def __getitem__(self, index: int | slice) -> Verification | list[Verification]:
        return self._verifications[index]

    def __iter__(self) -> Iterator[Verification]:
        return iter(self._verifications)

    def __len__(self) -> int:
        return len(self._verifications)

    def __bool__(self) -> bool:
        return self.reproduced

    def __repr__(self) -> str:
        return (
            f"{self.summarize_functions().to_string(float_format='{:.2g}'.format)}\n{self.summary}"
        )


def verify(path: FilePath | Iterable[FilePath], *, progress: bool = False) -> Verification | Audit:
    """Replay calls that were recorded in R, and compare the results field by field.

    Subsets, flags, merge tables, orderings and labels must be identical, and other numbers within
    1e-9 of the field's largest. No R is needed, and nothing in a file is evaluated.

    Parameters
    ----------
    path : str, path-like, or an iterable of them
        Recordings from ``pyintout record``; single records from ``record()`` or from
        ``saveRDS(list(fun = "IMCD", args = list(data = x), seed = 42, value = result), path)``;
        or directories, which stand for the ``.rds`` files below them.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    Verification or Audit
        A `Verification` if `path` is one single record, and otherwise an `Audit`, in which an
        unusable call does not stop the others. Both have ``reproduced`` and ``to_frame()``.

    Raises
    ------
    InputError
        If `path` is one file that is unusable, or a single record that cannot be replayed.

    Examples
    --------
    >>> import tempfile, numpy as np, pyintout as po, rdata
    >>> args = {"z": np.array([1.0, 0.0, 1.0]), "X": np.array([[1.0], [50.0], [2.0]])}
    >>> record = {"fun": "int_mean_z", "args": args, "value": 1.5}
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     rdata.write_rds(f"{directory}/run.rds", record)  # in R: saveRDS(record, "run.rds")
    ...     print(po.verify(f"{directory}/run.rds").reproduced, po.verify(directory).summary)
    True 1 of 1 call reproduced
    """
    if isinstance(path, str | PathLike) and not Path(path).is_dir():
        source, calls = _read_file(Path(path))
        if source.script is not None:
            with track_progress("Verifying", _STEPS_PER_FILE, progress) as advance:
                return Audit(_verify_calls(source, calls, advance))
        try:
            return verify_call(calls[0], source)
        except InputError as error:
            raise type(error)(t"cannot verify {path}: {error}") from None
    return verify_files(list_record_files(path), progress=progress)


def verify_files(paths: Sequence[Path], *, progress: bool = False) -> Audit:
    """Verify each file of `paths`; an unusable one becomes an entry of the result."""
    verifications: list[Verification] = []
    with track_progress("Verifying", len(paths) * _STEPS_PER_FILE, progress) as advance:
        for file_path in paths:
            try:
                source, calls = _read_file(file_path)
            except (InputError, OSError) as error:
                reason = f"{file_path}: {error.strerror}" if isinstance(error, OSError) else error
                verifications.append(
                    Verification("", None, {}, {}, [], str(reason), Source(file_path))
                )
                advance(_STEPS_PER_FILE)
                continue
            verifications += _verify_calls(source, calls, advance)
    return Audit(verifications)


def list_record_files(paths: FilePath | Iterable[FilePath]) -> list[Path]:
    """Return `paths` without repeats, and with each directory replaced by its ``.rds`` files."""
    if not isinstance(paths, Iterable | PathLike):
        raise InputTypeError(t"{Parameter('path')} must be a path; got {type(paths).__name__}")
    files: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        matches = sorted(path.rglob("*.rds", case_sensitive=False)) if path.is_dir() else []
        for file_path in matches or [path]:
            files.setdefault(file_path.resolve(), file_path)
    if not files:
        raise InputError(t"{Parameter('path')} is empty; pass at least one file or directory")
    return list(files.values())


def _read_file(path: Path) -> tuple[Source, list[RCall]]:
    if path.is_dir():
        raise InputError(f"cannot verify {path}: the directory contains no .rds file")
    source, calls = read_calls(path, "verify")
    if not calls:
        raise InputError(f"cannot verify {path}: {source.script} made no call that is recorded")
    return source, calls


def _verify_calls(
    source: Source, calls: Sequence[RCall], advance: ProgressCallback
) -> Iterator[Verification]:
    for position, call in enumerate(calls, 1):
        number = None if source.script is None else position
        try:
            yield verify_call(call, source, number)
        except Exception as error:
            # Even a bug must not discard the results of the other calls.
            is_bug = not isinstance(error, InputError | MemoryError)
            reason = (
                f"internal error in pyintout: {error!r}" if is_bug else str(error) or repr(error)
            )
            yield build_verification(call, [], {}, error=reason, source=source, number=number)
        advance(_STEPS_PER_FILE // len(calls))


def format_location(verification: Verification) -> str:
    """Return a call's file, number, line and function, as far as they are known."""
    parts = [
        verification.source and str(verification.source.path),
        verification.number and f"call {verification.number}",
        verification.line and f"line {verification.line}",
    ]
    seed = "" if verification.seed is None else f", seed {verification.seed}"
    return f"{', '.join(map(str, filter(None, parts)))}: {verification.fun}{seed}"


def list_warnings(audit: Audit) -> list[str]:
    """Return a message for each script that failed, and so may have calls that never ran."""
    return [
        f"{source.script} exited with status {source.exit_status}, so {source.path} has only the "
        "calls before that"
        for source in audit.sources
        if source.exit_status
    ]

"""`verify`: whether the calls that were recorded in R reproduce."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, overload

import pandas as pd

from pyintout._utils.messages import format_count, format_labels, get_literal_values
from pyintout._utils.progress import ProgressCallback, track_progress
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.parity.calls import RCall
from pyintout.parity.recording import Source, read_calls
from pyintout.parity.replay import ChainReplay, ChainStep, ChangedConclusion
from pyintout.parity.verification import (
    Verdict,
    Verification,
    build_verification,
    get_worst_difference,
    is_rejected,
    replay_and_verify,
    verify_call,
)

type FilePath = str | PathLike[str]
type _Outcome = tuple[Verification, ChainStep | None]

# The progress bar counts in fractions of a file, since a file's calls are not known before.
_STEPS_PER_FILE = 10**9
_UNAFFECTED = ChainStep()


class Audit(Sequence[Verification]):
    """The result of `verify` on a recording, a directory or several files.

    It is a sequence with a `Verification` per call, and one per unusable file. It is true if
    `reproduced` is.
    """

    # None, as in a pickle without this attribute, means that no difference was followed.
    _steps: Mapping[Verification, ChainStep] | None = None

    def __init__(
        self,
        verifications: Iterable[Verification],
        steps: Mapping[Verification, ChainStep] | None = None,
    ) -> None:
        self._verifications = list(verifications)
        self._steps = steps

    @property
    def reproduced(self) -> bool:
        """Whether every call reproduces, no conclusion changes, and every file is complete."""
        return all(self._verifications) and self.accepted

    @property
    def accepted(self) -> bool:
        """Like `reproduced`, but a known difference passes, as in ``verify --accept-known``."""
        verdicts = {"reproduced"} if self._steps is None else {"reproduced", "known difference"}
        is_explained = all(x.verdict in verdicts for x in self)
        return is_explained and not (self.changed_conclusions or list_failures(self))

    @property
    def changed_conclusions(self) -> list[ChangedConclusion]:
        """The flags and top ranks that differ when Python's own results feed the later calls.

        Each has the call's ``path``, ``number``, ``line`` and ``fun``, the ``kind`` of conclusion,
        its value in ``r`` and in ``python``, and the numbers of the calls that are its ``causes``.
        """
        return [change for step in get_chain_steps(self).values() for change in step.changes]

    @property
    def unchecked_functions(self) -> list[str]:
        """The other functions of AIDA and DMwR that the scripts called, which are not recorded."""
        return sorted({name for x in self.sources for name in x.unchecked_functions or ()})

    @property
    def sources(self) -> list[Source]:
        """The files, with their hashes and the environments that R ran in."""
        return list({x.source.path: x.source for x in self if x.source}.values())

    @property
    def summary(self) -> str:
        """The total, such as ``162 of 162 calls reproduced``, and all that qualifies it."""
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
        if count := len(list_failures(self)):
            parts.append(format_count(count, "incomplete recording"))
        parts += summarize_conclusions(self)
        omissions = {
            "fields not compared": sorted({name for x in self for name in x.not_compared}),
            "functions not checked": self.unchecked_functions,
        }
        parts += [f"{text}: {', '.join(names)}" for text, names in omissions.items() if names]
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
        """Return what ``pyintout verify --json`` prints.

        An entry is `Verification.to_dict` of a call, with the effects of the differences so far.
        Like an unusable file, an incomplete recording has an entry with an ``error``.
        """
        steps = get_chain_steps(self)
        return [_build_entry(x, steps.get(x, _UNAFFECTED)) for x in [*self, *list_failures(self)]]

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
        table = self.summarize_functions().to_string(float_format="{:.2g}".format)
        return "\n".join([table, *describe_chain(self), self.summary])


def verify(path: FilePath | Iterable[FilePath], *, progress: bool = False) -> Verification | Audit:
    """Replay calls that were recorded in R, and compare the results field by field.

    Subsets, flags, merge tables, orderings and labels must be identical, and other numbers agree
    within a relative 1e-9. After a difference, the later calls are also replayed on Python's own
    results, for `Audit.changed_conclusions`. No R is needed, and nothing in a file is evaluated.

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
    >>> import importlib.resources, pyintout as po
    >>> audit = po.verify(importlib.resources.files("pyintout.parity") / "example.rds")
    >>> audit.summary
    '2 of 3 calls reproduced; 1 with a known difference; 2 changed conclusions'
    """
    if isinstance(path, str | PathLike) and not Path(path).is_dir():
        source, calls = _read_file(Path(path))
        if source.script is not None:
            with track_progress("Verifying", _STEPS_PER_FILE, progress) as advance:
                return _build_audit(list(_verify_calls(source, calls, advance)))
        try:
            return verify_call(calls[0], source)
        except InputError as error:
            raise type(error)(t"cannot verify {path}: {error}") from None
    return verify_files(list_record_files(path), progress=progress)


def verify_files(paths: Sequence[Path], *, progress: bool = False) -> Audit:
    """Verify each file of `paths`; an unusable one becomes an entry of the result."""
    outcomes: list[_Outcome] = []
    with track_progress("Verifying", len(paths) * _STEPS_PER_FILE, progress) as advance:
        for file_path in paths:
            try:
                source, calls = _read_file(file_path)
            except (InputError, OSError) as error:
                reason = f"{file_path}: {error.strerror}" if isinstance(error, OSError) else error
                outcomes.append((_build_file_error(Source(file_path), str(reason)), None))
                advance(_STEPS_PER_FILE)
                continue
            outcomes += _verify_calls(source, calls, advance)
    return _build_audit(outcomes)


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
        problem = f"cannot verify {path}: {source.script} made no call that is recorded"
        if source.unchecked_functions:
            problem += f"; functions not checked: {', '.join(source.unchecked_functions)}"
        raise InputError("; ".join(filter(None, [problem, source.describe_failure()])))
    return source, calls


def _verify_calls(
    source: Source, calls: Sequence[RCall], advance: ProgressCallback
) -> Iterator[_Outcome]:
    chain = ChainReplay(source.path, calls)
    for position, call in enumerate(calls, 1):
        number = None if source.script is None else position
        try:
            verification, result = replay_and_verify(call, source, number)
            differs = result is not None and (verification.is_approximate or not verification)
            yield verification, chain.advance(position, result, differs)
        except Exception as error:
            # Even a bug must not discard the results of the other calls.
            is_bug = not isinstance(error, InputError | MemoryError)
            reason = (
                f"internal error in pyintout: {error!r}" if is_bug else str(error) or repr(error)
            )
            yield build_verification(call, [], {}, error=reason, source=source, number=number), None
        advance(_STEPS_PER_FILE // len(calls))


def _build_audit(outcomes: Sequence[_Outcome]) -> Audit:
    return Audit((x for x, _ in outcomes), {x: step for x, step in outcomes if step})


def _build_file_error(source: Source, reason: str) -> Verification:
    return Verification("", None, {}, {}, [], reason, source)


def _build_entry(verification: Verification, step: ChainStep) -> dict[str, Any]:
    def convert_labels(labels: list[Any]) -> list[int | str]:
        return [label if isinstance(label, int) else str(label) for label in labels]

    unchecked = verification.source.unchecked_functions if verification.source else None
    return verification.to_dict() | {
        "affected_by": list(step.causes),
        "changed_conclusions": [
            {"kind": x.kind, "r": convert_labels(x.r), "python": convert_labels(x.python)}
            for x in step.changes
        ],
        "chain_stops_at": list(step.untraced_arguments),
        "unchecked_functions": None if unchecked is None else list(unchecked),
    }


def format_location(verification: Verification) -> str:
    """Return a call's file, number, line and function, as far as they are known."""
    parts = [
        verification.source and str(verification.source.path),
        verification.number and f"call {verification.number}",
        verification.line and f"line {verification.line}",
    ]
    seed = "" if verification.seed is None else f", seed {verification.seed}"
    return f"{', '.join(map(str, filter(None, parts)))}: {verification.fun}{seed}"


def get_chain_steps(audit: Audit) -> Mapping[Verification, ChainStep]:
    """Return the calls that a difference affects or may affect, each with the effect."""
    return audit._steps or {}


def summarize_conclusions(audit: Audit) -> list[str]:
    """Count the changed conclusions; report that none changes only if all were compared."""
    steps = get_chain_steps(audit).values()
    gap_counts = {
        "the chain stops at R code before": sum(bool(x.untraced_arguments) for x in steps),
        "Python rejects the arguments of": sum(map(is_rejected, audit)),
    }
    gaps = [f"{text} {format_count(count, 'call')}" for text, count in gap_counts.items() if count]
    parts = [f"conclusions not fully checked: {', and '.join(gaps)}"] if gaps else []
    if count := len(audit.changed_conclusions):
        return [format_count(count, "changed conclusion"), *parts]
    return parts or ["no conclusion changes"] * bool(steps)


def describe_chain(audit: Audit) -> list[str]:
    """Describe each changed conclusion, and each statement before which the chain stops."""
    lines = []
    stops: dict[object, str] = {}
    for verification, step in get_chain_steps(audit).items():
        location = format_location(verification)
        noun = "call" if len(step.causes) == 1 else "calls"
        causes = format_labels(step.causes, style="prose")
        lines += [f"{location}: CHANGED by {noun} {causes}: {change}" for change in step.changes]
        if step.untraced_arguments:
            # A loop repeats one statement, perhaps thousands of times.
            stops.setdefault(
                (
                    verification.source and verification.source.path,
                    verification.line,
                    verification.code,
                ),
                f"{location}: the chain stops here: the script's own R code computed "
                f"{format_labels(step.untraced_arguments, style='prose')}, so R's value was used",
            )
    return [*lines, *stops.values()]


def list_failures(audit: Audit) -> list[Verification]:
    """Return an entry with an `error` for each recording whose script failed."""
    return [_build_file_error(x, reason) for x in audit.sources if (reason := x.describe_failure())]

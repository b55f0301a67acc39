"""`Verification`: how the result of one call compares with R's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from pyintout.exceptions import InputError, TooLargeError
from pyintout.io.r.values import reraise_as_input_error
from pyintout.parity.arguments import Arguments, convert_arguments
from pyintout.parity.calls import RCall
from pyintout.parity.comparison import TOLERANCE, Difference, build_mismatch
from pyintout.parity.known_differences import KNOWN_DIFFERENCES, diagnose_mismatch
from pyintout.parity.recording import Source
from pyintout.parity.replay import compare_with_call, replay_call
from pyintout.robust.random import describe_unsupported_generator

type Verdict = Literal["reproduced", "known difference", "differs", "unusable"]
# Python's result, its differences from R's, and the notes that explain them.
type _Outcome = tuple[Any, list[Difference], dict[str, str]]

_COLUMNS = ("field", "difference", "relative", "tolerance", "where", "r", "python")
_VERDICTS = {(True, True): "reproduced", (True, False): "differs", (False, True): "not compared"}
_VARIABLE_FIELDS = ("VarNames", "_IMCD", "_IMCD_c", "_IMCD_r")
_OTHER_INPUT_MESSAGE = (
    "the inputs differ: the rows do not have R's labels. To reuse R's rows, such as those of a "
    "random split, take them from call.arguments"
)


@dataclass(frozen=True, eq=False, repr=False)
class Verification:
    """How the result of one call compares with R's. It is true if the result reproduces.

    Attributes
    ----------
    fun : str
        The R function; for `compare_results` on two results, the name of their type.
    seed : int or None
        The recorded seed.
    versions : dict
        The recorded versions of R and its packages.
    explanations : dict
        A note for each known difference, by a short name. For a mismatch it is empty unless the
        known differences account for all of it.
    error : str or None
        In an `Audit`, why the call or its file is unusable.
    source : Source or None
        The file of the call.
    number, line : int or None
        The call's position in a recording, from 1, and its line in the script.
    code : str or None
        The call as the script has it.
    """

    fun: str
    seed: int | None
    versions: Mapping[str, str]
    explanations: Mapping[str, str]
    _differences: list[Difference]
    error: str | None = None
    source: Source | None = None
    number: int | None = None
    line: int | None = None
    code: str | None = None

    @property
    def reproduced(self) -> bool:
        """Whether every field agrees."""
        return self.error is None and all(difference.agrees for difference in self._differences)

    @property
    def is_approximate(self) -> bool:
        """Whether some field agrees only within a tolerance wider than 1e-9, as a KDE's does."""
        return any(x.agrees and x.relative > TOLERANCE for x in self._differences)

    @property
    def verdict(self) -> Verdict:
        """``"reproduced"``, ``"known difference"``, ``"differs"`` or ``"unusable"``."""
        if self.error is not None:
            return "unusable"
        if self.reproduced:
            return "reproduced"
        return "known difference" if self.explanations else "differs"

    @property
    def not_compared(self) -> tuple[str, ...]:
        """The fields that only one side has, as when a later AIDA adds or drops one."""
        return tuple(x.field for x in self._differences if not x.is_compared)

    @property
    def notes(self) -> list[str]:
        """The notes of `explanations`."""
        return list(self.explanations.values())

    def to_frame(self) -> pd.DataFrame:
        """Return one row per field of R's result.

        A row describes the field's worst entry. ``relative`` is its ``difference`` divided by its
        scale, and may reach ``tolerance``. ``where`` gives its labels or positions, and ``r`` and
        ``python`` its two values. ``verdict`` is ``"reproduced"``, ``"differs"`` or
        ``"not compared"``.
        """
        table = pd.DataFrame(self._list_rows(), columns=[*_COLUMNS, "verdict"], dtype=object)
        number_types = dict.fromkeys(("difference", "relative", "tolerance"), float)
        return table.set_index("field").astype(number_types)

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON. A number that is not finite becomes None."""
        return {
            "fun": self.fun or None,
            "file": self.source and str(self.source.path),
            "call": self.number,
            "line": self.line,
            "seed": self.seed,
            "versions": dict(self.versions),
            "reproduced": None if self.error is not None else self.reproduced,
            **({} if self.error is None else {"error": self.error}),
            "explanations": dict(self.explanations),
            "not_compared": list(self.not_compared),
            "fields": [{k: _to_json(v) for k, v in row.items()} for row in self._list_rows()],
        }

    def __bool__(self) -> bool:
        return self.reproduced

    def __repr__(self) -> str:
        if self.error is not None:
            return f"unusable: {self.error}"
        table = self.to_frame()[["difference", "where", "verdict"]].rename_axis(None)
        heading = f"{self.fun}: {'reproduced' if self.reproduced else 'differs'}"
        return "\n".join([heading, table.to_string(float_format="{:.2g}".format), *self.notes])

    def _list_rows(self) -> list[dict[str, Any]]:
        return [
            {name: getattr(difference, name) for name in _COLUMNS}
            | {"verdict": _VERDICTS[difference.is_compared, difference.agrees]}
            for difference in self._differences
        ]


def get_worst_difference(verification: Verification) -> Difference | None:
    """Return the largest relative difference, preferring a mismatch and then a float field."""
    return max(
        verification._differences,
        key=lambda difference: (not difference.agrees, difference.relative, difference.tolerance),
        default=None,
    )


def is_rejected(verification: Verification) -> bool:
    """Return whether Python raised an error on a call that R completed."""
    return any(x.field == "call" and x.r == "a result" for x in verification._differences)


def describe_mismatches(verification: Verification) -> list[str]:
    """Describe each field that differs, with both values at full precision."""
    mismatches = [x for x in verification._differences if not x.agrees]
    # A call from a file was replayed on R's own input.
    has_other_rows = verification.source is None and any(
        x.where.startswith("label ") and not x.field.endswith(_VARIABLE_FIELDS) for x in mismatches
    )
    return [_OTHER_INPUT_MESSAGE] * has_other_rows + [
        f"{x.field}{f' at {x.where}' if x.where else ''}: R has {x.r}, and Python has {x.python}"
        for x in mismatches
    ]


def verify_call(
    call: RCall, source: Source | None = None, number: int | None = None
) -> Verification:
    """Replay `call`, compare the results, and diagnose a mismatch.

    Raises `InputError` if there is nothing to compare, or no known reason to reject the call.
    """
    return replay_and_verify(call, source, number)[0]


def replay_and_verify(
    call: RCall, source: Source | None = None, number: int | None = None
) -> tuple[Verification, Any]:
    """Return `verify_call`'s result, and Python's result or None if it rejects the call."""
    if call.is_interrupted:
        raise InputError(f"R did not finish the call ({call.error}), so it has no value to compare")
    with reraise_as_input_error("unusable arguments"):
        arguments = convert_arguments(call)
    result, differences, explanations = _compare_outcome(call, arguments)
    if call.has_drawn and (generator := describe_unsupported_generator(call.random_state.items)):
        if all(difference.agrees for difference in differences):
            explanations = _explain("other_generator", f"R used {generator}.")
        elif not explanations:
            raise InputError(
                f"the call needs {generator}, which pyintout does not implement; record it under "
                "R's default RNGkind()"
            )
    return build_verification(call, differences, explanations, source=source, number=number), result


def build_verification(
    call: RCall,
    differences: list[Difference],
    explanations: Mapping[str, str],
    *,
    error: str | None = None,
    source: Source | None = None,
    number: int | None = None,
) -> Verification:
    """Return the outcome of `call`, with its seed, versions and position in the script."""
    return Verification(
        call.function_name,
        call.seed,
        call.versions,
        explanations,
        differences,
        error,
        source,
        number,
        call.line,
        call.code,
    )


def _compare_outcome(call: RCall, arguments: Arguments) -> _Outcome:
    """Compare the results; a call on which R failed reproduces if Python rejects it too."""
    try:
        result = replay_call(call, arguments)
    except InputError as error:
        if call.error is not None and not isinstance(error, TooLargeError):
            return None, [Difference("error", True, r=call.error, python=str(error))], {}
        if call.error is not None or not (explanations := diagnose_mismatch(call, arguments, None)):
            raise
        return None, [build_mismatch("call", "", "a result", f"the error: {error}")], explanations
    if call.error is not None:
        mismatch = build_mismatch("call", "", f"the error: {call.error}", "a result")
        return result, [mismatch], _explain("r_error")
    with reraise_as_input_error("unusable value"):
        differences = compare_with_call(call, result)
    if all(difference.agrees for difference in differences):
        return result, differences, {}
    return result, differences, diagnose_mismatch(call, arguments, result)


def _explain(name: str, details: str = "") -> dict[str, str]:
    return {name: f"{KNOWN_DIFFERENCES[name].note} {details}".rstrip()}


def _to_json(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)

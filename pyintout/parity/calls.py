"""The one description of an R call: its function, arguments, random state and outcome."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError
from pyintout.io.r.values import NULL, RValue
from pyintout.parity.functions import FUNCTIONS

_RECORD_EXAMPLE = 'list(fun = "IMCD", args = list(data = x), seed = 42, value = result)'
# The names of these arguments before AIDA 0.2.0.
_RENAMED_ARGUMENTS = {("intData", "Data"): "macrodata", ("micro2intData", "MicDtDF"): "microdata"}


@dataclass(frozen=True, eq=False)
class RCall:
    """A call that R has run.

    Attributes
    ----------
    function_name : str
    raw_arguments : sequence of (str, RValue)
        The arguments as the call named them; `match_arguments` resolves the names.
    value : RValue
        NULL if the call did not return.
    seed : int or None
        The argument of ``set.seed`` just before the call.
    random_state : RValue
        ``.Random.seed`` before the call, or NULL.
    has_drawn : bool
        Whether the call is known to have drawn random numbers.
    error : str or None
        The message of the condition that ended the call.
    is_interrupted : bool
        Whether that condition was not an error, such as a warning that the script caught.
    line, code
        The line of the script, and the text of the call.
    """

    function_name: str
    raw_arguments: Sequence[tuple[str, RValue]]
    value: RValue
    versions: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None
    random_state: RValue = NULL
    has_drawn: bool = False
    error: str | None = None
    is_interrupted: bool = False
    line: int | None = None
    code: str | None = None

    @classmethod
    def from_record(cls, record: RValue) -> Self:
        """Read a single record: a list with at least ``fun``, ``args`` and ``value``."""
        members = {name: item for name, item in record.members.items() if item.kind != "NULL"}
        required = ("fun", "args") if "error" in members else ("fun", "args", "value")
        if missing := [name for name in required if name not in members]:
            raise InputError(
                f"it has no {format_labels(missing)}. Write it with `pyintout record`, or in R "
                f"save {_RECORD_EXAMPLE} with saveRDS()"
            )
        function, arguments = members["fun"], members["args"]
        if function.kind != "character" or len(function.items) != 1 or arguments.kind != "list":
            raise InputError(f"fun must be a string and args a list, as in {_RECORD_EXAMPLE}")
        return cls(
            str(function.items[0]).rpartition(":")[2],
            list(zip(arguments.names, arguments.items, strict=True)),
            members.get("value", NULL),
            parse_versions(record),
            _parse_seed(members.get("seed", NULL)),
            members.get("random_state", NULL),
            bool(get_scalar(record, "has_drawn")),
            get_scalar(record, "error"),
            bool(get_scalar(record, "is_interrupted")),
        )

    def match_arguments(self) -> dict[str, RValue]:
        """Return the arguments that are not NULL, by formal name.

        As in R, exact names match first, then prefixes, then positions.
        """
        function_name = self.function_name
        if function_name not in FUNCTIONS:
            raise InputError(
                f"{function_name!r} is not a ported function: "
                f"{format_labels(FUNCTIONS, len(FUNCTIONS))}"
            )
        formals = FUNCTIONS[function_name].formals
        if formals == ("...",):
            return {"...": RValue("list", [value for _, value in self.raw_arguments])}
        arguments = [
            (_RENAMED_ARGUMENTS.get((function_name, name), name), value)
            for name, value in self.raw_arguments
        ]
        arguments.sort(key=lambda argument: (not argument[0], argument[0] not in formals))
        matched: dict[str, RValue] = {}
        for name, value in arguments:
            candidates = complete_name(name, (x for x in formals if x not in matched))
            if not candidates or (name and (len(candidates) > 1 or name in matched)):
                subject = f"the argument {name!r}" if name else "an extra positional argument"
                raise InputError(
                    f"{subject} matches no single argument of {function_name}({', '.join(formals)})"
                )
            matched[candidates[0]] = value
        return {name: value for name, value in matched.items() if value.kind != "NULL"}


def complete_name(prefix: str, choices: Iterable[str]) -> list[str]:
    """Return R's partial matches: `prefix` if it is a choice, else the choices it starts."""
    matches = [choice for choice in choices if choice.startswith(prefix)]
    return [prefix] if prefix in matches else matches


def get_scalar(record: RValue, name: str) -> Any:
    """Return the first element of the atomic member `name`, or None."""
    member = record.members.get(name, NULL)
    return member.items[0] if member.kind != "list" and len(member.items) else None


def parse_versions(record: RValue) -> dict[str, str]:
    """Return the member ``versions``, by package name."""
    versions = record.members.get("versions", NULL)
    if versions.kind != "character":
        return {}
    return dict(zip(versions.names, versions.items, strict=True))


def _parse_seed(seed: RValue) -> int | None:
    if seed.kind == "NULL":
        return None
    if seed.kind not in ("integer", "double") or len(seed.items) != 1:
        raise InputError("seed must be the one number passed to set.seed(), or absent")
    if not abs(seed.items[0]) < 2**31:
        raise InputError(f"set.seed() does not accept the seed {seed.items[0]}")
    return int(seed.items[0])

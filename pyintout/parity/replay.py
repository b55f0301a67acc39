"""Run R's calls in Python: each on R's arguments, and later ones on Python's own results."""

import copy
import functools
import hashlib
import inspect
import warnings
from annotationlib import Format
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, PyintoutWarning
from pyintout.io.r.tables import convert_by_structure
from pyintout.io.r.values import RValue
from pyintout.parity.arguments import convert_arguments, to_snake_case
from pyintout.parity.calls import FUNCTIONS, RCall
from pyintout.parity.comparison import Difference
from pyintout.parity.fields import compare_fields

TOP_RANK_COUNT = 10
# The arguments that can take a result, or a field of one. The others are settings.
_DATA_ARGUMENTS = frozenset(
    {"data", "test.data", "x", "X", "d", "macrodata", "microdata", "Umicro", "LatentParam"}
    | {"z", "dist", "robust_dist", "mean", "mean_c", "mean_r", "cov", "NbMicroUnits"}
    | {"sigma_cc", "sigma_rr", "sigma_cr"}
)
# The fields of R's results that a later call can take.
_REUSABLE_FIELDS = frozenset(
    {"Centers", "Ranges", "LatentParam", "NbMicroUnits", "prob.outliers", "is_outlier"}
    | {"mean_IMCD_c", "mean_IMCD_r", "cov_IMCD", "cor_IMCD", "final_z", "robust_dist"}
    | {"farness_probs"}
)
# By function: the field that flags rows, with its value for a flagged row.
_FLAG_FIELDS = {"IMCD": ("final_z", False), "int_outliers": ("is_outlier", True)}
# By function: the field that ranks rows, or "" for the whole value.
_SCORE_FIELDS = {"IMCD": "robust_dist", "outliers.ranking": "prob.outliers"} | dict.fromkeys(
    ("IMah_dist", "Mallows_dist", "int_Shapley", "lofactor"), ""
)
# Scores that agree in this many bits, about nine digits, are tied.
_SCORE_BIT_COUNT = 30

type ConclusionKind = Literal["flagged rows", "top ranks", "top variables", "error"]


@dataclass(frozen=True, eq=False)
class Replay:
    """An R call, the Python arguments that it was replayed with, and the result."""

    call: RCall
    arguments: Mapping[str, Any]
    result: Any

    def list_mismatches(self) -> list[Difference]:
        """Return the fields of the result that differ from R's."""
        return [x for x in compare_with_call(self.call, self.result) if not x.agrees]


def replay_call(call: RCall, arguments: Mapping[str, Any]) -> Any:
    """Return the result of the call's function on `arguments`, whose `seed` is not advanced."""
    if missing := _list_required_parameters(call.function_name) - arguments.keys():
        raise InputError(f"the argument {min(missing)!r} of {call.function_name} is missing")
    if "seed" in arguments:
        arguments = {**arguments, "seed": copy.deepcopy(arguments["seed"])}
    with warnings.catch_warnings():
        # These warnings concern the analysis, not whether it reproduces.
        warnings.simplefilter("ignore", PyintoutWarning)
        return FUNCTIONS[call.function_name].run(**arguments)


def compare_with_call(call: RCall, result: object) -> list[Difference]:
    """Compare each field of R's value with that of `result`."""
    return compare_fields(call.value, result, call)


@functools.cache
def _list_required_parameters(function_name: str) -> frozenset[str]:
    function = FUNCTIONS[function_name].run
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    return frozenset(name for name, x in parameters.items() if x.default is x.empty)


@dataclass(frozen=True)
class ChangedConclusion:
    """A conclusion of one call that differs from R's when Python's own results feed the calls.

    Attributes
    ----------
    path, number, line, fun
        The call's file, its position there from 1, its line in the script, and its function.
    causes : tuple of int
        The numbers of the calls whose differences reach this one.
    kind : {"flagged rows", "top ranks", "top variables", "error"}
    r, python : list
        The labels of the flagged rows, or of the top rows in order, or ``"row: variable"`` for each
        top row whose largest Shapley value differs. For an error, `python` holds the message.
    """

    path: Path
    number: int
    line: int | None
    fun: str
    causes: tuple[int, ...]
    kind: ConclusionKind
    r: list[Any]
    python: list[Any]

    def __str__(self) -> str:
        if self.kind == "error":
            return f"on its own results, Python stops with the error: {self.python[0]}"
        if self.kind == "flagged rows":
            changes = [
                f"only {side} flags {format_labels(labels, TOP_RANK_COUNT)}"
                for side, labels in (
                    ("R", pd.Index(self.r).difference(self.python, sort=False).tolist()),
                    ("Python", pd.Index(self.python).difference(self.r, sort=False).tolist()),
                )
                if labels
            ]
            counts = f"{len(self.r):,} in R and {len(self.python):,} in Python"
            return "; ".join([f"flagged rows: {counts}", *changes])
        expected, actual = (format_labels(x, TOP_RANK_COUNT) for x in (self.r, self.python))
        return f"{self.kind}: R has {expected}; Python has {actual}"


@dataclass(frozen=True)
class ChainStep:
    """What the differences so far do to one call.

    `causes` are the numbers of the calls whose differences reach it, and may include its own.
    `untraced_arguments` come from the script's own R code, so they keep R's values.
    """

    causes: tuple[int, ...] = ()
    changes: Sequence[ChangedConclusion] = ()
    untraced_arguments: tuple[str, ...] = ()


class _OwnResult(NamedTuple):
    """Python's result of a call, and which `field` of it replaces an R object."""

    result: Any
    field: str
    causes: frozenset[int]


class ChainReplay:
    """Replay the calls of one file on Python's own results, from the first difference on.

    A recording has values but no variable names. So an argument counts as an earlier result, or
    as a field of one, if it is identical to it.
    """

    def __init__(self, path: Path, calls: Sequence[RCall]) -> None:
        self._path, self._calls = path, calls
        self._has_started = False
        self._own_results: dict[Hashable, _OwnResult] = {}
        # The objects that need no replacement: results, and arguments from before any difference.
        self._traced_keys: set[Hashable] = set()
        self._keys: dict[RValue, Hashable] = {}

    def advance(self, number: int, result: Any, differs: bool) -> ChainStep | None:
        """Process call `number`, whose `result` on R's arguments `differs` from R's value or not.

        Return None if the call takes no affected argument, and has no affected conclusion.
        """
        call = self._calls[number - 1]
        if call.error is not None or not (differs or self._has_started):
            return None
        if not self._has_started:
            self._has_started = True
            for earlier in self._calls[:number]:
                values = [*earlier.raw_arguments, *_iter_fields(earlier.value)]
                self._traced_keys.update(self._compute_key(value) for _, value in values)
        causes = {number} if differs else set()
        replacements, untraced = {}, []
        for name, value in call.match_arguments().items():
            if name not in _DATA_ARGUMENTS:
                continue
            if own := self._own_results.get(key := self._compute_key(value)):
                replacements[value] = _get_field(own.result, own.field)
                causes |= own.causes
            elif key not in self._traced_keys:
                untraced.append(name)
        keys = {field: self._compute_key(value) for field, value in _iter_fields(call.value)}
        self._traced_keys.update(keys.values())
        if not causes:
            return ChainStep(untraced_arguments=tuple(untraced)) if untraced else None

        conclusions: list[tuple[ConclusionKind, list[Any], list[Any]]]
        try:
            if replacements:
                result = replay_call(call, convert_arguments(call, replacements))
        except InputError as error:
            conclusions = [("error", [], [str(error)])]
        else:
            conclusions = list(_iter_conclusions(call, result))
            for field, key in keys.items():
                self._own_results[key] = _OwnResult(result, field, frozenset(causes))
        if not (replacements or conclusions or untraced):
            return None
        numbers = tuple(sorted(causes))
        changes = [
            ChangedConclusion(self._path, number, call.line, call.function_name, numbers, *x)
            for x in conclusions
            if x[1] != x[2]
        ]
        return ChainStep(numbers, changes, tuple(untraced))

    def _compute_key(self, value: RValue) -> Hashable:
        """Return a key that identical R objects share."""
        if value not in self._keys:
            items = value.items
            if isinstance(items, np.ndarray):
                content: Hashable = hashlib.sha256(items.tobytes()).digest()
            else:
                content = tuple(map(self._compute_key, items) if value.kind == "list" else items)
            attributes = frozenset((k, self._compute_key(v)) for k, v in value.attributes.items())
            self._keys[value] = (value.kind, content, attributes)
        return self._keys[value]


def _iter_fields(value: RValue) -> Iterator[tuple[str, RValue]]:
    """Yield the parts of a result that a later call can take; the whole has the name ""."""
    is_table = "data.frame" in value.classes
    if is_table or value.kind != "list":
        yield "", value
    if not is_table:
        yield from ((name, x) for name, x in value.members.items() if name in _REUSABLE_FIELDS)


def _get_field(result: Any, field: str) -> Any:
    if field:
        return getattr(result, to_snake_case(field.replace("_IMCD", "")))
    # Without a cutoff, R's farness returns the bare probabilities.
    return getattr(result, "farness_probs", result)


def _iter_conclusions(
    call: RCall, result: Any
) -> Iterator[tuple[ConclusionKind, list[Any], list[Any]]]:
    """Yield each conclusion that the call's function draws, in R's value and in `result`."""
    r_fields = dict(_iter_fields(call.value))
    field, flag = _FLAG_FIELDS.get(call.function_name, (None, None))
    if field in r_fields:
        tables = _pair_tables(r_fields[field], _get_field(result, field))
        expected, actual = (x.index[x.iloc[:, 0] == flag].tolist() for x in tables)
        # The order of the rows is no conclusion.
        yield "flagged rows", expected, expected if set(actual) == set(expected) else actual
    if (field := _SCORE_FIELDS.get(call.function_name)) in r_fields:
        tables = _pair_tables(r_fields[field], _get_field(result, field))
        r_top, python_top = map(_select_top_rows, tables)
        yield "top ranks", r_top.index.tolist(), python_top.index.tolist()
        if call.function_name == "int_Shapley":
            before, after = (dict(x.dropna().idxmax(axis=1).items()) for x in (r_top, python_top))
            rows = [row for row in before if before[row] != after.get(row, before[row])]
            expected, actual = ([f"{row}: {x[row]}" for row in rows] for x in (before, after))
            yield "top variables", expected, actual


def _pair_tables(r_value: RValue, python_value: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return both as tables. R's takes Python's labels where it only spells them otherwise."""
    converted = convert_by_structure(r_value)
    expected = pd.DataFrame([converted] if np.isscalar(converted) else converted)
    actual = pd.DataFrame(python_value)
    for axis, (r_labels, labels) in enumerate(zip(expected.axes, actual.axes, strict=True)):
        if len(r_labels) == len(labels) and set(r_labels) != set(labels):
            expected = expected.set_axis(labels, axis="columns" if axis else "index")
    return expected, actual


def _select_top_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with the largest sums; as in R's ``order``, ties keep the input order."""
    mantissas, exponents = np.frexp(scores.to_numpy(float).sum(axis=1))
    rounded = np.ldexp(np.round(mantissas * 2**_SCORE_BIT_COUNT), exponents - _SCORE_BIT_COUNT)
    return scores.iloc[np.argsort(-rounded, kind="stable")[:TOP_RANK_COUNT]]

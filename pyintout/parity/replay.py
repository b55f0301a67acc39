"""Run an R call in Python, and compare the results."""

import copy
import functools
import inspect
import warnings
from annotationlib import Format
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pyintout.exceptions import InputError, PyintoutWarning
from pyintout.parity.calls import FUNCTIONS, RCall
from pyintout.parity.comparison import TOLERANCE, Difference, compare_field
from pyintout.parity.fields import pair_fields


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
    # Moments that the call only passes on were not estimated, so they get no wider tolerance.
    is_estimated = (
        "LatentCase" in FUNCTIONS[call.function_name].formals
        and "LatentParam" not in call.match_arguments()
    )
    differences = []
    for name, expected, actual in pair_fields(call.value, result):
        if not is_estimated and actual.tolerance is not TOLERANCE:
            actual = replace(actual, tolerance=TOLERANCE)
        differences.append(compare_field(name, expected, actual))
    return differences


@functools.cache
def _list_required_parameters(function_name: str) -> frozenset[str]:
    function = FUNCTIONS[function_name].run
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    return frozenset(name for name, x in parameters.items() if x.default is x.empty)

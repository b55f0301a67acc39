"""The one mapping from the arguments of an R call to the Python function's."""

import functools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.messages import get_literal_values
from pyintout.exceptions import InputError
from pyintout.intervals.container import IntData
from pyintout.intervals.latent.moments import LatentCase, LatentDist
from pyintout.intervals.layouts import Seq
from pyintout.io.r.objects import to_python
from pyintout.io.r.tables import get_row_labels
from pyintout.io.r.values import RValue
from pyintout.parity.calls import FUNCTIONS, RCall, complete_name
from pyintout.parity.comparison import strip_column_suffix
from pyintout.ranking.codes import Linkage, Metric
from pyintout.ranking.distances import Dist
from pyintout.ranking.metrics import daisy
from pyintout.robust.fit import ImcdCutoff
from pyintout.robust.random import RRandom, describe_unsupported_generator
from pyintout.robust.thresholds import Cutoff

type Arguments = dict[str, Any]

# The options that R accepts abbreviated, by argument or by function and argument.
_CHOICES: dict[str | tuple[str, str], tuple[str, ...]] = {
    "Seq": get_literal_values(Seq),
    "LatentCase": get_literal_values(LatentCase),
    "LatentDist": get_literal_values(LatentDist),
    "metric": ("euclidean", "manhattan", "gower"),
    ("IMCD", "cutoff"): get_literal_values(ImcdCutoff),
    ("int_outliers", "cutoff"): get_literal_values(Cutoff),
    ("dist", "method"): get_literal_values(Metric),
    ("hclust", "method"): (*get_literal_values(Linkage), "ward"),
}
_LABEL_ARGUMENTS = ("VarNames", "ObsNames", "agrlevels")
_COUNT_ARGUMENTS = ("k", "m", "n", "p")
# R converts these tables to a matrix of doubles.
_MATRIX_ARGUMENTS = {("outliers.ranking", "data"), ("outliers.ranking", "test.data"), ("dist", "x")}
# These change only what R prints or keeps beside the result.
_OUTPUT_ARGUMENTS = frozenset(
    {"diag", "upper", "verb", "keep.diss", "keep.data", "trace.lev", "stop.at.k"}
    | {"warnBin", "warnAsym", "warnConst", "warnType"}
)
_DAISY_TYPES = ("symm", "asymm", "logratio", "ordratio", "factor", "ordered", "numeric")
PER_VARIABLE_ARGUMENTS = ("mean_c", "mean_r", "cov", "sigma_cc", "sigma_rr", "sigma_cr")


def convert_arguments(call: RCall, replacements: Mapping[RValue, Any] | None = None) -> Arguments:
    """Return the keyword arguments for ``FUNCTIONS[call.function_name].run``.

    An R argument that is a key of `replacements` becomes that Python object.
    """
    r_arguments = call.match_arguments()
    arguments: Arguments = {}
    for name, value in r_arguments.items():
        if name in _OUTPUT_ARGUMENTS:
            continue
        choices = _CHOICES.get(name) or _CHOICES.get((call.function_name, name), ())
        if replacements and value in replacements:
            arguments[to_snake_case(name)] = replacements[value]
        elif (call.function_name, name) in _MATRIX_ARGUMENTS and _is_numeric_frame(value):
            arguments[to_snake_case(name)] = _convert_numeric_frame(value)
        elif not choices or value.kind != "character":
            arguments[to_snake_case(name)] = _convert_argument(name, value)
        # An option that a caller passes on unset is the vector of all its choices.
        elif tuple(value.items) != choices:
            options = [_expand_option(item, choices) for item in value.items]
            arguments[to_snake_case(name)] = options[0] if len(options) == 1 else options
    for name in PER_VARIABLE_ARGUMENTS & arguments.keys():
        arguments[name] = _relabel_variables(arguments[name], arguments.get("data"))
    match call.function_name:
        case "outliers.ranking":
            arguments |= _convert_ranking_options(arguments)
        case "micro2intData":
            arguments["bounds_as_variables"] = True
        case "dist" if arguments.get("method") != "minkowski":
            arguments.pop("p", None)
        case "daisy" if "type" in arguments:
            columns = pd.DataFrame(arguments.get("x")).columns
            arguments["type"] = _convert_column_types(r_arguments["type"], columns)
        case "diana" if "x" in arguments:
            arguments = {"d": _compute_diana_distances(**arguments)}
    if FUNCTIONS[call.function_name].is_random and (seed := _get_seed(call)) is not None:
        arguments["seed"] = seed
    return arguments


def _get_seed(call: RCall) -> int | RRandom | None:
    state = call.random_state
    if state.kind == "NULL":
        return call.seed
    if describe_unsupported_generator(state.items):
        return None
    return RRandom.from_state(state.items) if call.seed is None else call.seed


@functools.cache
def to_snake_case(name: str) -> str:
    """Return Python's name for an argument or a field of R."""
    return "parts" if name == "..." else re.sub(r"(?<=[a-z])(?=[A-Z])|\.", "_", name).lower()


def _expand_option(prefix: Any, choices: tuple[str, ...]) -> Any:
    matches = complete_name(prefix, choices) if isinstance(prefix, str) else []
    return matches[0] if len(matches) == 1 else prefix


def _convert_argument(name: str, value: RValue) -> Any:
    if value.kind == "code":
        raise InputError(f"the argument {name} is R code, which is never run; save its value")
    if name == "LatentParam":
        # R uses the moment matrices by position, whatever their labels.
        parts = value.items if value.kind == "list" else [value]
        return [np.asarray(to_python(part)) for part in parts]
    converted = to_python(value)
    if name in _LABEL_ARGUMENTS:
        return [str(label) for label in np.atleast_1d(converted)]
    if name in _COUNT_ARGUMENTS and isinstance(converted, float) and converted.is_integer():
        return int(converted)
    return converted


def _is_numeric_frame(value: RValue) -> bool:
    return (
        "data.frame" in value.classes
        and len(value.items) > 0
        and all(x.kind in ("double", "integer") and not x.attributes for x in value.items)
    )


def _convert_numeric_frame(value: RValue) -> pd.DataFrame:
    """Convert to one block of floats, which for a small table is several times faster."""
    columns = np.array([column.items for column in value.items])
    names = _build_column_index(*value.names).view()
    return pd.DataFrame(columns.T, get_row_labels(value), names, copy=False)


@functools.lru_cache(maxsize=64)
def _build_column_index(*names: str) -> pd.Index:
    return pd.Index(names)


def _relabel_variables(value: Any, data: Any) -> Any:
    """Rename labels such as ``Food.Centers`` to ``Food``; drop labels unrelated to `data`."""
    if not isinstance(value, pd.Series | pd.DataFrame):
        return value
    names = {x: strip_column_suffix(x) for axis in value.axes for x in axis if isinstance(x, str)}
    if isinstance(value, pd.Series):
        value = value.rename(names)
    else:
        value = value.rename(index=names, columns=names)
    if isinstance(data, IntData) and not any(axis.isin(data.columns).any() for axis in value.axes):
        return value.to_numpy()
    return value


def _get_member(options: Any, name: str) -> Any:
    """Return R's ``options$name``, which also matches the one longer name that starts so."""
    matches = complete_name(name, options) if isinstance(options, Mapping) else []
    return options[matches[0]] if len(matches) == 1 else None


def _convert_ranking_options(arguments: Arguments) -> Arguments:
    """Keep only the settings that take effect: R requires a full `clus`, even if part is unused."""
    options: Arguments = {}
    if "clus" in arguments:
        clus = {key: _get_member(arguments["clus"], key) for key in ("dist", "alg", "meth", "p")}
        clus["dist"] = _expand_option(clus["dist"], _CHOICES["dist", "method"])
        clus["meth"] = _expand_option(clus["meth"], _CHOICES["hclust", "method"])
        if isinstance(arguments.get("data"), Dist):
            clus["dist"] = None
        if clus["alg"] == "diana":
            clus["meth"] = None
        if clus["dist"] != "minkowski":
            clus["p"] = None
        options["clus"] = {key: value for key, value in clus.items() if value is not None}
    if "method_pars" in arguments:
        fraction = _get_member(arguments["method_pars"], "sz.perc")
        is_used = fraction is not None and arguments.get("method", "sizeDiff") != "sizeDiff"
        options["method_pars"] = {"sz_perc": fraction} if is_used else None
    return options


def _convert_column_types(types: RValue, columns: pd.Index) -> dict[str, list[Any]]:
    """Return the types that R's ``type$name`` finds, with column numbers replaced by names."""
    return {
        name: [columns[int(x) - 1] if isinstance(x, float) else x for x in selection.items]
        for name in _DAISY_TYPES
        if (selection := _get_member(types.members, name)) is not None
    }


def _compute_diana_distances(
    x: Any, diss: bool = False, metric: Any = "euclidean", stand: bool = False
) -> Dist:
    if isinstance(x, Dist):
        return x
    return Dist.from_square(x) if diss else daisy(pd.DataFrame(x), metric, stand)

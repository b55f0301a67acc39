"""The ported R functions, and the one description of a call to one of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError
from pyintout.intervals.construct import int_data
from pyintout.intervals.container import IntData, require_int_data
from pyintout.intervals.covariance import (
    int_cor,
    int_cov,
    int_cov_z,
    int_mean,
    int_mean_z,
    mallows_dist,
)
from pyintout.intervals.latent_param import get_latent_param
from pyintout.intervals.microdata.aggregation import get_latent_var, micro2int_data
from pyintout.io.r.values import NULL, RValue
from pyintout.ranking.clustering import diana, hclust
from pyintout.ranking.metrics import daisy, dist
from pyintout.ranking.neighbors import lofactor
from pyintout.ranking.rank import outliers_ranking
from pyintout.robust.cutoffs import int_outliers
from pyintout.robust.distances import imah_dist, imah_dist_pairs
from pyintout.robust.farness import farness
from pyintout.robust.imcd import imcd
from pyintout.shapley.functions import int_shapley, int_shapley_decomp, int_shapley_interaction

_RECORD_EXAMPLE = 'list(fun = "IMCD", args = list(data = x), seed = 42, value = result)'
# The names of these arguments before AIDA 0.2.0.
_RENAMED_ARGUMENTS = {("intData", "Data"): "macrodata", ("micro2intData", "MicDtDF"): "microdata"}


@dataclass(frozen=True)
class PortedFunction:
    """`run` takes the `formals` in snake case, and also `seed` if R may draw random numbers."""

    run: Callable[..., Any]
    formals: tuple[str, ...]
    is_random: bool = False


def _define(run: Callable[..., Any], formals: str, *, is_random: bool = False) -> PortedFunction:
    return PortedFunction(run, tuple(formals.split()), is_random)


def _define_accessor(attribute: str) -> PortedFunction:
    return _define(lambda sdt: getattr(require_int_data(sdt), attribute), "Sdt")


def _compute_log_ranges(sdt: IntData) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(require_int_data(sdt).ranges)


def _run_hclust(d: Any, method: Any = "complete", members: Any = None) -> Any:
    if members is not None:
        raise InputError("hclust's argument members is not ported")
    return hclust(d, method)


_LATENT = "LatentCase LatentDist TriangParam BetaParam.a BetaParam.b"
_BLOCKS = "data sigma_cc sigma_rr sigma_cr LatentParam LatentCase"
_GEOMETRY = "mean_c mean_r cov mean"

FUNCTIONS: dict[str, PortedFunction] = {
    "intData": _define(
        int_data,
        f"macrodata Seq LatentParam {_LATENT} Umicro estimate.DistParam VarNames ObsNames "
        "NbMicroUnits",
    ),
    "micro2intData": _define(
        micro2int_data,
        f"microdata agrby agrcrt LatentParam {_LATENT} estimate.DistParam removeDegenerate",
    ),
    "get_latent_var": _define(get_latent_var, "microdata macrodata agrby agrlevels Seq"),
    "get_latent_param": _define(get_latent_param, f"{_LATENT} Umicro p estimate.DistParam"),
    "Centers": _define_accessor("centers"),
    "Ranges": _define_accessor("ranges"),
    "LowerBounds": _define_accessor("lower"),
    "UpperBounds": _define_accessor("upper"),
    "LogRanges": _define(_compute_log_ranges, "Sdt"),
    "head": _define(lambda x, n=6: require_int_data(x, "x").head(n), "x n"),
    "tail": _define(lambda x, n=6: require_int_data(x, "x").tail(n), "x n"),
    "rbind": _define(IntData.concat, "..."),
    "int_mean": _define(int_mean, "data"),
    "int_mean_z": _define(int_mean_z, "z X"),
    "int_cov": _define(int_cov, _BLOCKS),
    "int_cov_z": _define(int_cov_z, "z data"),
    "int_cor": _define(int_cor, f"{_BLOCKS} cov"),
    "Mallows_dist": _define(mallows_dist, "data mean_c mean_r mean"),
    "IMah_dist": _define(imah_dist, f"data z {_GEOMETRY}", is_random=True),
    "IMah_dist_pairs": _define(imah_dist_pairs, "data cov", is_random=True),
    "IMCD": _define(imcd, "data m cutoff cutoff_lvl cor", is_random=True),
    "farness": _define(farness, "dist cutoff_value"),
    "int_outliers": _define(int_outliers, "robust_dist cutoff cutoff_lvl p z"),
    "int_Shapley": _define(int_shapley, f"data {_GEOMETRY}", is_random=True),
    "int_Shapley_decomp": _define(int_shapley_decomp, f"data {_GEOMETRY}", is_random=True),
    "int_Shapley_interaction": _define(
        int_shapley_interaction, f"data {_GEOMETRY}", is_random=True
    ),
    "outliers.ranking": _define(
        outliers_ranking, "data test.data method method.pars clus power verb"
    ),
    "lofactor": _define(lofactor, "data k"),
    "dist": _define(dist, "x method diag upper p"),
    "daisy": _define(daisy, "x metric stand type weights warnBin warnAsym warnConst warnType"),
    "hclust": _define(_run_hclust, "d method members"),
    "diana": _define(diana, "x diss metric stand stop.at.k keep.diss keep.data trace.lev"),
}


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

"""Replays that emulate R, by other arguments or by repeating part of a fit as R does it.

A known difference explains a mismatch if its replay reproduces R's value.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray
from pyintout.exceptions import InputError
from pyintout.intervals.container import IntData
from pyintout.intervals.covariance import int_cov_z, int_mean_z
from pyintout.intervals.latent.kde import (
    compute_fallback_bandwidth,
    override_bandwidth,
    select_bandwidth,
)
from pyintout.parity.arguments import PER_VARIABLE_ARGUMENTS, Arguments
from pyintout.parity.calls import FUNCTIONS, RCall
from pyintout.parity.comparison import Difference
from pyintout.parity.replay import Replay, replay_call
from pyintout.ranking.distances import Dist
from pyintout.robust.cutoffs import Outliers
from pyintout.robust.distances import imah_dist
from pyintout.robust.imcd import ImcdFit

_SEEDS_TO_TRY = range(1, 11)
_DEFAULT_FARNESS_LEVEL = 0.95
# A tenth of the comparison's tolerance, yet enough to reorder two likelihoods that tie.
_PERTURBATION = 1e-10
_PERTURBATION_COUNT = 8


def drop_degenerate(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Drop units with a zero range, unless the record's AIDA is later than 0.2.0."""
    version = call.versions.get("AIDA", "0.2.0")
    drops_by_default = version == "0.2.0" or version.startswith("0.1.")
    if (
        call.function_name == "micro2intData"
        and "remove_degenerate" not in arguments
        and drops_by_default
    ):
        yield {"remove_degenerate": True}


def use_exact_endpoints(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Treat only exactly ±1 as an endpoint."""
    if call.function_name in ("micro2intData", "get_latent_var"):
        yield {"endpoint_tol": 0}


def drop_latent_mean(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Remove E(U) from the latent parameters."""
    if call.function_name in ("int_cov", "int_cor") and "latent_case" not in arguments:
        yield {"latent_param": arguments.get("latent_param", [])[:1]}


def drop_labels(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Match labeled arguments by position."""
    names = (*PER_VARIABLE_ARGUMENTS, "z", "umicro", "nb_micro_units")
    labeled = {k: v for k, v in arguments.items() if isinstance(v, pd.Series | pd.DataFrame)}
    if overrides := {name: labeled[name].to_numpy() for name in names if name in labeled}:
        yield overrides
    if call.function_name == "get_latent_var" and isinstance(
        data := arguments.get("macrodata"), IntData
    ):
        yield {"macrodata": replace(data, index=pd.RangeIndex(len(data)))}
    if "data" in labeled and "test_data" in labeled:
        table, test = pd.DataFrame(labeled["data"]), pd.DataFrame(labeled["test_data"])
        if table.shape[1] == test.shape[1]:
            yield {"test_data": test.set_axis(table.columns, axis=1)}


def drop_column_names(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Remove the names by which `int_data` pairs columns."""
    if isinstance(table := arguments.get("macrodata"), pd.DataFrame):
        yield {"macrodata": table.set_axis(range(table.shape[1]), axis=1)}


def drop_single_mean(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Discard a mean that is given without the other."""
    if call.function_name == "Mallows_dist" and ("mean_c" in arguments) != ("mean_r" in arguments):
        yield {"mean_c": None, "mean_r": None}


def drop_minkowski_degree(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Use Minkowski's distance of degree 2."""
    if "p" in arguments.get("clus", {}):
        yield {"clus": arguments["clus"] | {"p": 2}}


def use_zero_sz_perc(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Use 0 for a missing ``sz.perc``."""
    if (
        call.function_name == "outliers.ranking"
        and "method" in arguments
        and not arguments.get("method_pars")
    ):
        yield {"method_pars": {"sz_perc": 0}}


def drop_ignored_arguments(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Remove the arguments that R ignores in this call."""
    if isinstance(arguments.get("data"), Dist):
        yield {"test_data": None, "power": 1}
    elif call.function_name == "IMah_dist" and "z" in arguments:
        yield dict.fromkeys(("mean_c", "mean_r", "cov"))
    elif call.function_name in ("int_cov", "int_cor") and arguments.keys() & {"data", "cov"}:
        yield dict.fromkeys(arguments.keys() - {"cov" if "cov" in arguments else "data"})
    elif call.function_name == "daisy" and "weights" in arguments:
        yield {"weights": None}


def use_subset_cov(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Take only the covariance from `z`, if a barycenter is given too."""
    if arguments.keys() >= {"data", "z", "mean"}:
        yield {"z": None, "cov": int_cov_z(arguments["z"], arguments["data"])}


def drop_ignored_types(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Remove the column types that R's daisy ignores."""
    if call.function_name == "daisy" and "type" in arguments:
        ignored = ["factor", "ordered", "numeric"]
        if isinstance(arguments.get("x"), np.ndarray):
            ignored += ["logratio", "ordratio"]
        override = {"type": {k: v for k, v in arguments["type"].items() if k not in ignored}}
        yield from (override, override | {"metric": "gower"})


def use_zero_mode(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Use the mode 0 for a triangular distribution."""
    if (
        "triang_param" in arguments
        and arguments.get("latent_case", "U_id_symmetric") == "U_id_symmetric"
    ):
        yield {"triang_param": 0}


def coerce_text_columns(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Convert a table with text columns to text and back, which loses those and some digits."""
    tables = {k: v for k, v in arguments.items() if isinstance(v, pd.DataFrame)}
    has_text = any(dtype.kind not in "biuf" for x in tables.values() for dtype in x.dtypes)
    if has_text and call.function_name in ("outliers.ranking", "dist"):
        yield {name: table.apply(_round_trip_as_text) for name, table in tables.items()}


def _round_trip_as_text(column: "pd.Series[Any]") -> "pd.Series[float]":
    """Format `column` as R does, with the decimals that seven digits need, and parse it."""
    if column.dtype.kind not in "iuf":
        return pd.Series(np.nan, column.index)
    numbers = column.astype(float)
    texts = (np.format_float_positional(x, 7, fractional=False, trim="-") for x in numbers)
    decimals = max(len(text.partition(".")[2]) for text in texts)
    return numbers.map(lambda x: float(f"{x:.{decimals}f}"))


def try_other_seeds(call: RCall, arguments: Arguments) -> Iterator[Arguments]:
    """Try a few seeds if the record has neither a seed nor a random state."""
    if (
        FUNCTIONS[call.function_name].is_random
        and call.seed is None
        and call.random_state.kind == "NULL"
    ):
        yield from ({"seed": seed} for seed in _SEEDS_TO_TRY)


def explain_kde_fallback(replay: Replay, mismatches: Sequence[Difference]) -> str | None:
    """Count the variables that need R's fallback bandwidth, if that reproduces R's moments."""
    if [mismatch.field for mismatch in mismatches] != ["LatentParam[[1]]"]:
        return None
    failures = np.asarray(mismatches[0].failures)
    if failures.ndim != 2 or "KDE" not in np.atleast_1d(replay.result.latent_dist):
        return None
    fallback_indices: list[int] = []
    total_error = failures.sum()
    for index in range(len(failures)):
        remaining = _replay_with_fallback(replay, [*fallback_indices, index]).list_mismatches()
        if not remaining:
            return (
                f"With that bandwidth for {len(fallback_indices) + 1} of {len(failures)} "
                "variables, the call reproduces."
            )
        if (error := sum(np.sum(mismatch.failures) for mismatch in remaining)) < total_error:
            fallback_indices.append(index)
            total_error = error
    return None


def _replay_with_fallback(replay: Replay, fallback_indices: Collection[int]) -> Replay:
    fit_indices = itertools.count()

    def select(values: FloatArray) -> float:
        is_fallback = next(fit_indices) in fallback_indices
        return compute_fallback_bandwidth(values) if is_fallback else select_bandwidth(values)

    with override_bandwidth(select):
        return replace(replay, result=replay_call(replay.call, replay.arguments))


def explain_farness_tie(replay: Replay, mismatches: Sequence[Difference]) -> str | None:
    """Report the mismatch's size, if a perturbation of the input within rounding removes it."""
    is_farness_field = [x.field in ("farness_probs", "cutoff_value", "value") for x in mismatches]
    if getattr(replay.result, "farness_probs", None) is None or not all(is_farness_field):
        return None
    name = next(x for x in ("dist", "robust_dist", "data") if x in replay.arguments)
    value = replay.arguments[name]
    generator = np.random.default_rng(0)
    for _ in range(_PERTURBATION_COUNT):
        factors = 1 + generator.uniform(-_PERTURBATION, _PERTURBATION, np.shape(value))
        if isinstance(value, IntData):
            centers, ranges = value.center_values, value.range_values * factors
            centers = centers + (factors - 1) * centers.std(axis=0)
            perturbed = IntData.from_centers(
                centers, ranges, value.latent, value.index, value.columns
            )
        else:
            perturbed = value * factors
        result = replay_call(replay.call, {**replay.arguments, name: perturbed})
        if not replace(replay, result=result).list_mismatches():
            return f"The largest relative difference is {max(x.relative for x in mismatches):.2g}."
    return None


def explain_saturated_farness(replay: Replay, mismatches: Sequence[Difference]) -> str | None:
    """Count the rows that R keeps beyond its limit, if keeping them reproduces R's value."""
    try:
        fit = _get_farness_result(replay)
        if fit is None or fit.farness_probs is None:
            return None
        kept_mask = fit.farness_probs <= replay.arguments.get("cutoff_lvl", _DEFAULT_FARNESS_LEVEL)
        flagged_mask = fit.is_outlier if isinstance(fit, Outliers) else ~fit.final_z
        if not (count := int((kept_mask & flagged_mask).sum())):
            return None
        if replace(replay, result=_refit(replay, fit, kept_mask)).list_mismatches():
            return None
    except InputError:
        return None
    return (
        f"Here R keeps {count} of {len(kept_mask)} rows beyond the limit {fit.cutoff_value:.6g}; "
        "with those kept, the call reproduces."
    )


def _get_farness_result(replay: Replay) -> ImcdFit | Outliers | None:
    """Return the call's result, or the default IMCD fit that it computed on the way."""
    if isinstance(replay.result, ImcdFit | Outliers):
        return replay.result
    if not FUNCTIONS[replay.call.function_name].is_random or "z" in replay.arguments:
        return None
    arguments = {name: x for name, x in replay.arguments.items() if name in ("data", "seed")}
    fit: ImcdFit = replay_call(RCall("IMCD", (), replay.call.value), arguments)
    return fit


def _refit(replay: Replay, fit: ImcdFit | Outliers, kept_mask: Any) -> Any:
    """Return the call's result with the rows of `kept_mask` as the regular ones."""
    if isinstance(fit, Outliers):
        names = kept_mask.index[~kept_mask].tolist()
        return replace(fit, is_outlier=~kept_mask, outliers_names=names)
    data: IntData = replay.arguments["data"]
    estimates: dict[str, Any] = {
        "mean_c": int_mean_z(kept_mask, data.centers),
        "mean_r": int_mean_z(kept_mask, data.ranges),
        "cov": int_cov_z(kept_mask, data),
    }
    if replay.result is fit:
        return replace(fit, final_z=kept_mask, robust_dist=imah_dist(data, kept_mask), **estimates)
    formals = FUNCTIONS[replay.call.function_name].formals
    defaults = {name: value for name, value in estimates.items() if name in formals}
    return replay_call(replay.call, {**defaults, **replay.arguments})

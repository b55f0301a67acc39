"""Argument overrides that emulate R. One explains a mismatch if the replay then reproduces."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyintout.intervals.container import IntData
from pyintout.parity.arguments import PER_VARIABLE_ARGUMENTS, Arguments
from pyintout.parity.calls import RCall
from pyintout.parity.functions import FUNCTIONS
from pyintout.ranking.distances import Dist

_SEEDS_TO_TRY = range(1, 11)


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
    elif call.function_name == "int_cov" and "data" in arguments:
        yield dict.fromkeys(arguments.keys() - {"data"})
    elif call.function_name == "daisy" and "weights" in arguments:
        yield {"weights": None}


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

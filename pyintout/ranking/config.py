"""The validated options of a ranking."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypedDict

import numpy as np
import pandas as pd

from pyintout._utils.arrays import validate_real
from pyintout._utils.messages import format_labels, validate_option
from pyintout.exceptions import InputError, InputTypeError, InterfaceText, Parameter
from pyintout.intervals.container import IntData, require_int_data
from pyintout.ranking.clustering import validate_linkage
from pyintout.ranking.codes import METHODS, Linkage, Method, Metric
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.distances import Dist
from pyintout.ranking.metrics import (
    build_metric_coordinates,
    check_underflow,
    encode_typed_columns,
    scale_to_unit_range,
    validate_minkowski_degree,
)
from pyintout.ranking.tables import stack_tables, to_numeric_columns
from pyintout.robust.distances import IntervalMetric, embed_intervals
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.random import RRandom

type Algorithm = Literal["hclust", "diana"]
type TableDistance = Literal[Metric, "gower"]

MIN_ROWS = 3

_DIST, _ALG, _METH, _P = (Parameter("clus", key=key) for key in ("dist", "alg", "meth", "p"))
_SZ_PERC = Parameter("method_pars", key="sz_perc")


class ClusterOptions(TypedDict, total=False):
    """The `clus` argument of a ranking. A key that is absent or None takes its default.

    Attributes
    ----------
    dist : str
        A metric of `dist` (``"euclidean"`` by default) or ``"gower"``. For intervals,
        ``"mallows"`` (the default) or ``"imah"``.
    alg : {"hclust", "diana"}
        The clustering algorithm; ``"hclust"`` by default.
    meth : str
        A linkage of `hclust`; ``"ward.D"`` by default.
    p : float
        The exponent of the Minkowski distance; 2 by default.
    """

    dist: TableDistance | IntervalMetric | None
    alg: Algorithm | None
    meth: Linkage | Literal["ward"] | None
    p: float | None


@dataclass(frozen=True)
class RankingConfig:
    """How to measure, cluster and score. `dist` is None for precomputed distances."""

    method: Method
    sz_perc: float | None
    dist: str | None
    p: float
    power: float
    tree_method: str
    share_ties: bool
    fit: ImcdFit | None
    seed: int | RRandom

    @classmethod
    def from_arguments(
        cls,
        data: object,
        method: Method,
        method_pars: Mapping[str, float] | None,
        clus: Mapping[str, Any] | None,
        power: float,
        share_ties: bool,
        fit: ImcdFit | None,
        seed: int | RRandom,
    ) -> Self:
        """Validate the arguments of `outliers_ranking`, and fill in their defaults."""
        validate_option(method, Method, "method")
        clus = _validate_mapping(clus, ("dist", "alg", "meth", "p"), "clus")
        if validate_real(power, "power") < 1:
            raise InputError(t"{Parameter('power')} must be at least 1; got {power!r}")
        dist = _validate_distance(data, clus.get("dist"))
        p = validate_minkowski_degree(clus["p"], dist, _P) if "p" in clus else 2.0
        sz_perc = _validate_size_fraction(method, method_pars)
        tree_method = _validate_tree_method(clus)
        if fit is not None and dist != "imah":
            raise InputError(
                t"{Parameter('fit')} applies only to intervals with "
                t"{Parameter('clus', 'imah', key='dist')}"
            )
        return cls(method, sz_perc, dist, p, float(power), tree_method, bool(share_ties), fit, seed)

    def get_options(self) -> dict[str, Any]:
        """Return the settings that take effect."""
        is_divisive = self.tree_method == "diana"
        is_seeded = self.dist == "imah" and self.fit is None and isinstance(self.seed, int)
        settings = {
            "method": self.method,
            "sz_perc": self.sz_perc,
            "dist": self.dist or "precomputed",
            "p": self.p if self.dist == "minkowski" else None,
            "alg": "diana" if is_divisive else "hclust",
            "meth": None if is_divisive else self.tree_method,
            "power": self.power,
            "share_ties": self.share_ties,
            "seed": self.seed if is_seeded else None,
        }
        return {name: value for name, value in settings.items() if value is not None}

    def encode_rows(self, data: pd.DataFrame | IntData, test_data: Any) -> Coordinates:
        """Convert `data` and then `test_data` to numbers. Pass any rows to `scale_coordinates`.

        Intervals become points whose Euclidean distances equal those between the intervals.
        """
        if isinstance(data, IntData):
            metric: IntervalMetric = "imah" if self.dist == "imah" else "mallows"
            points = embed_intervals(
                require_int_data(data), metric, fit=self.fit, seed=self.seed, others=test_data
            )
            coordinates = build_metric_coordinates(np.array(points.T, order="C"), "euclidean")
        elif self.dist == "gower":
            return encode_typed_columns(stack_tables(data, test_data))._replace(power=self.power)
        else:
            columns = to_numeric_columns(stack_tables(data, test_data))
            coordinates = build_metric_coordinates(columns, str(self.dist), self.p)
        if self.dist not in ("canberra", "binary"):
            exponent = self.power * (2 if self.tree_method == "ward.D2" else 1)
            check_underflow(coordinates.columns, exponent)
        return coordinates if self.power == 1 else coordinates._replace(power=self.power)

    def scale_coordinates(self, coordinates: Coordinates) -> Coordinates:
        """Apply the scaling that depends on which rows are clustered together."""
        return scale_to_unit_range(coordinates) if self.dist == "gower" else coordinates

    @property
    def scoring(self) -> tuple[int, float, bool]:
        """The method's code, `sz_perc` and `share_ties`, as the kernels take them."""
        return METHODS.index(self.method), self.sz_perc or 0.0, self.share_ties


def _validate_mapping(value: object, keys: tuple[str, ...], name: str) -> dict[str, Any]:
    """Return the entries of an optional mapping that are not None."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InputTypeError(
            t"{Parameter(name)} must be a dict with any of {format_labels(keys)}; got {value!r}"
        )
    if unknown_keys := [key for key in value if key not in keys]:
        raise InputError(
            t"{Parameter(name)} has {format_labels(unknown_keys)}; it takes {format_labels(keys)}"
        )
    return {key: entry for key, entry in value.items() if entry is not None}


def _validate_distance(data: object, name: str | None) -> str | None:
    if isinstance(data, Dist):
        return None  # R's callers name a distance here too, and R ignores it.
    if isinstance(data, IntData):
        return validate_option(name or "mallows", IntervalMetric, t"{_DIST} for intervals")
    if name in ("mallows", "imah"):
        raise InputError(
            t"{Parameter('clus', name, key='dist')} is for intervals, and the data has plain "
            t"values{InterfaceText('; build intervals with int_data first', '')}"
        )
    return validate_option(name or "euclidean", TableDistance, _DIST)


def _validate_tree_method(clus: Mapping[str, Any]) -> str:
    if clus.get("alg") == "agnes":
        raise InputError(
            t'{_ALG} cannot be "agnes". Use "hclust", with the same linkage as {_METH}: '
            t'"average" (agnes\'s default), "single" or "complete"; "ward.D2" for agnes\'s "ward", '
            t'or "mcquitty" for its "weighted"'
        )
    if validate_option(clus.get("alg", "hclust"), Algorithm, _ALG) == "diana":
        return "diana"
    return validate_linkage(clus.get("meth", "ward.D"), _METH)


def _validate_size_fraction(method: Method, method_pars: object) -> float | None:
    values = list(_validate_mapping(method_pars, ("sz_perc", "sz.perc"), "method_pars").values())
    if len(values) > 1:
        raise InputError(t'{Parameter("method_pars")} has both "sz_perc" and "sz.perc"; pass one')
    if values and not 0 <= validate_real(values[0], _SZ_PERC) <= 1:
        raise InputError(
            t"{_SZ_PERC} must be a fraction of the rows, from 0 to 1; got {values[0]!r}"
        )
    if method == "sizeDiff":
        return None
    if not values:
        raise InputError(
            t"{Parameter('method', method)} needs the largest fraction of the rows that a group of "
            t"outliers may contain, as in {Parameter('method_pars', 0.05, key='sz_perc')}. "
            t"Without it, R silently uses 0"
        )
    return float(values[0])

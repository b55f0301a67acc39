"""The objects of AIDA, MAINT.Data, stats, cluster and DMwR as pyintout's classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import to_float_array
from pyintout._utils.messages import get_literal_values
from pyintout.exceptions import InputError
from pyintout.intervals.container import IntData
from pyintout.intervals.latent.moments import Latent, LatentCase, LatentDist
from pyintout.intervals.latent_param import LatentParameters
from pyintout.io.r.tables import convert_by_structure, convert_labels, get_shape
from pyintout.io.r.values import NULL, RValue
from pyintout.ranking.distances import Dist
from pyintout.ranking.result import Ranking
from pyintout.ranking.tree import Tree
from pyintout.robust.cutoffs import Outliers
from pyintout.robust.farness import Farness
from pyintout.robust.imcd import ImcdFit
from pyintout.shapley.results import Decomposition, Interactions

_UNIFORM_DELTA = 1 / 12
_TERMS = ["Centers", "Ranges", "CentersRanges"]
_CUTOFF_MEMBERS = ("cutoff", "cutoff_value")
_DISTRIBUTION_PARAMETERS = ("TriangParam", "BetaParam.a", "BetaParam.b")


def to_python(value: RValue) -> Any:
    """Convert an R object, and recursively the elements of a list."""
    for name in value.classes:
        if convert := _CONVERTERS_BY_CLASS.get(name):
            return convert(value)
    if value.kind == "list" and not value.classes:
        # AIDA's and DMwR's results have no class, so their members identify them.
        for members, convert in _CONVERTERS_BY_MEMBERS:
            if value.members.keys() >= members:
                return convert(value)
        if (matrices := _convert_shapley_matrices(value)) is not None:
            return matrices
    return convert_by_structure(value, to_python)


def _get_member(value: RValue, name: str) -> RValue:
    if name not in value.members:
        raise InputError(f"R's {(value.classes or ['list'])[0]} object is missing {name}")
    return value.members[name]


def _convert_int_data(value: RValue) -> IntData:
    return _build_intervals(
        value, "Centers", convert_by_structure(_get_member(value, "Ranges")), _convert_latent(value)
    )


def _convert_maint_data(value: RValue) -> IntData:
    if (transform := list(value.attribute("Transform").items)) not in ([], ["RngLog"]):
        raise InputError(f"only an IData of log ranges can be read; its Transform is {transform}")
    with np.errstate(over="ignore"):
        ranges = np.exp(to_float_array(convert_by_structure(_get_member(value, "LogR")), "LogR"))
    latent = Latent.from_param([_UNIFORM_DELTA], None, "Unif", ranges.shape[1])
    return _build_intervals(value, "MidP", ranges, latent)


def _build_intervals(value: RValue, centers_slot: str, ranges: Any, latent: Latent) -> IntData:
    centers = to_float_array(convert_by_structure(_get_member(value, centers_slot)), centers_slot)
    rows, counts = _get_member(value, "ObsNames"), value.attribute("NbMicroUnits").items
    # Aggregated rows are labeled by their groups, even where those are 1, 2, 3, …
    index = pd.Index(rows.items) if len(counts) else convert_labels(rows, len(centers))
    columns = pd.Index(_get_member(value, "VarNames").items)
    return IntData.from_centers(
        centers, to_float_array(ranges, "Ranges"), latent, index, columns, counts
    )


def _convert_latent(value: RValue) -> Latent:
    """Convert LatentParam; LatentCase and LatentDist may still be vectors of all the choices."""
    p = len(_get_member(value, "VarNames").items)
    parts = [
        np.asarray(convert_by_structure(part)) for part in _get_member(value, "LatentParam").items
    ]
    cases, dists = (list(_get_member(value, name).items) for name in ("LatentCase", "LatentDist"))
    case: LatentCase | None = None
    if cases == ["U_id_symmetric"] and parts and parts[0].size == 1:
        case, parts = "U_id_symmetric", parts[:1]
    elif cases == ["General"]:
        case, parts = "General", [np.atleast_2d(part) for part in parts]
    is_known = len(dists) in (1, p) and dists != list(get_literal_values(LatentDist))
    return Latent.from_param(parts, case, dists * (p // len(dists)) if is_known else None, p)


def _convert_latent_parameters(value: RValue) -> LatentParameters:
    def convert_numbers(numbers: RValue) -> Any:
        converted = convert_by_structure(numbers)
        return converted if np.isscalar(converted) else np.asarray(converted)

    moments = list(map(convert_numbers, _get_member(value, "LatentParam").items))
    mode, shape_a, shape_b = (convert_numbers(value.members[x]) for x in _DISTRIBUTION_PARAMETERS)
    case = convert_by_structure(value.members["LatentCase"])
    names = tuple(value.members.get("LatentDist", NULL).items)
    dist = names[0] if len(set(names)) == 1 else names or None
    return LatentParameters(moments, mode, shape_a, shape_b, case, dist)


def _get_series(value: RValue, name: str, dtype: type = float) -> "pd.Series[Any]":
    member = _get_member(value, name)
    index = convert_labels(member.attribute("names"), len(member.items))
    return pd.Series(member.items, index, name=name).astype(dtype)


def _get_farness_probs(value: RValue) -> "pd.Series[float] | None":
    is_present = "farness_probs" in value.members and len(value.members["farness_probs"].items) > 1
    return _get_series(value, "farness_probs") if is_present else None


def _get_cutoff_value(value: RValue) -> Any:
    limits = [float(limit) for limit in _get_member(value, "cutoff_value").items]
    return tuple(limits) if len(limits) > 1 else None if np.isnan(limits).all() else limits[0]


def _convert_imcd_fit(value: RValue) -> ImcdFit:
    def get_matrix(name: str) -> pd.DataFrame:
        matrix = convert_by_structure(value.members[name])
        return pd.DataFrame(matrix if np.ndim(matrix) else [[matrix]])

    cov = get_matrix("cov_IMCD")
    names = cov.columns
    return ImcdFit(
        mean_c=pd.Series(_get_member(value, "mean_IMCD_c").items, names, name="mean_c"),
        mean_r=pd.Series(_get_member(value, "mean_IMCD_r").items, names, name="mean_r"),
        cov=cov,
        cor=get_matrix("cor_IMCD") if value.members.get("cor_IMCD", NULL).kind != "NULL" else None,
        final_z=_get_series(value, "final_z", bool),
        robust_dist=_get_series(value, "robust_dist").rename("distance"),
        cutoff=convert_by_structure(_get_member(value, "cutoff")),
        cutoff_value=_get_cutoff_value(value),
        farness_probs=_get_farness_probs(value),
    )


def _convert_outliers(value: RValue) -> Outliers:
    flags, cutoff = (
        _get_series(value, "is_outlier", bool),
        convert_by_structure(_get_member(value, "cutoff")),
    )
    limit = (
        pd.Series(_get_cutoff_value(value), flags.index)
        if cutoff == "F-dist"
        else _get_cutoff_value(value)
    )
    return Outliers(flags.index[flags].tolist(), flags, cutoff, limit, _get_farness_probs(value))


def _convert_farness(value: RValue) -> Farness:
    return Farness(_get_series(value, "farness_probs"), _get_cutoff_value(value))


def _convert_shapley_matrices(value: RValue) -> Interactions | Decomposition | None:
    """Convert a list of matrices with equal dimnames: symmetric, or terms by variables."""
    axes = {
        tuple(tuple(names.items) for names in item.attribute("dimnames").items)
        if item.kind == "double" and len(get_shape(item)) == 2
        else ()
        for item in value.items
    }
    if len(axes) != 1 or len(names := axes.pop()) != 2 or not all(names):
        return None
    rows, columns = map(list, names)
    index = convert_labels(value.attribute("names"), len(value.items))
    stacked = np.stack([item.items for item in value.items])
    matrices = stacked.reshape(-1, len(columns), len(rows)).transpose(0, 2, 1).copy()
    if not index.is_unique:
        return None
    if rows in (_TERMS, _TERMS[:2]):
        return Decomposition(matrices, index, pd.Index(columns), pd.Index(rows))
    if rows == columns and np.allclose(matrices, matrices.transpose(0, 2, 1)):
        return Interactions(matrices, index, pd.Index(columns))
    return None


def _convert_dist(value: RValue) -> Dist:
    size = int(next(iter(value.attribute("Size").items), 0))
    method = convert_by_structure(value.attributes.get("method", value.attribute("Metric")))
    names = convert_labels(value.attribute("Labels"), size)
    return Dist(value.items, names, "gower" if method == "mixed" else method)


def get_tree_labels(value: RValue) -> RValue:
    """Return a tree's labels in row order, or NULL; ``diana`` stores them in leaf order."""
    if leaves := value.members.get("order.lab", NULL).items:
        order = _get_member(value, "order").items
        return RValue("character", [leaves[k] for k in np.argsort(order)])
    return value.members.get("labels", NULL)


def _convert_tree(value: RValue) -> Tree:
    order = np.atleast_1d(convert_by_structure(_get_member(value, "order"))) - 1
    names = get_tree_labels(value)
    merge, height = (_get_member(value, name).items for name in ("merge", "height"))
    method = (
        "diana" if "diana" in value.classes else convert_by_structure(_get_member(value, "method"))
    )
    return Tree(merge.reshape(2, -1).T, height, order, convert_labels(names, len(order)), method)


def _convert_ranking(value: RValue) -> Ranking:
    scores, tree = _get_series(value, "prob.outliers"), _convert_tree(_get_member(value, "hie"))
    # A recording omits the distances, which are large.
    has_distances = value.members.get("dist", NULL).kind != "NULL"
    distances = _convert_dist(value.members["dist"]) if has_distances else None
    labels = tree.labels if distances is None else distances.labels
    # Given distances, R leaves the scores unnamed although it knows the labels.
    if isinstance(scores.index, pd.RangeIndex) and len(scores) == len(labels):
        scores = scores.set_axis(labels)
    return Ranking(scores, tree, distances)


_CONVERTERS_BY_CLASS: dict[str, Callable[[RValue], Any]] = {
    "intData": _convert_int_data,
    "IData": _convert_maint_data,
    "dist": _convert_dist,
    "dissimilarity": _convert_dist,
    "hclust": _convert_tree,
    "diana": _convert_tree,
}
_CONVERTERS_BY_MEMBERS: list[tuple[set[str], Callable[[RValue], Any]]] = [
    (
        {"mean_IMCD_c", "mean_IMCD_r", "cov_IMCD", "final_z", "robust_dist", *_CUTOFF_MEMBERS},
        _convert_imcd_fit,
    ),
    ({"is_outlier", *_CUTOFF_MEMBERS}, _convert_outliers),
    ({"LatentParam", "LatentCase", *_DISTRIBUTION_PARAMETERS}, _convert_latent_parameters),
    ({"farness_probs", "cutoff_value"}, _convert_farness),
    ({"rank.outliers", "prob.outliers", "hie"}, _convert_ranking),
]

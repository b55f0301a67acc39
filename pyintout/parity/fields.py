"""Our results laid out as R's, and paired with the expected result field by field."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyintout.exceptions import InputError
from pyintout.intervals.container import IntData
from pyintout.intervals.latent_param import LatentParameters
from pyintout.io.r.objects import get_tree_labels
from pyintout.io.r.tables import convert_by_structure, convert_labels, get_row_labels
from pyintout.io.r.values import NULL, RValue
from pyintout.parity.arguments import convert_arguments
from pyintout.parity.calls import FUNCTIONS, RCall
from pyintout.parity.comparison import (
    ABSENT,
    TOLERANCE,
    Difference,
    Field,
    Labels,
    compare_field,
    estimate_scale,
    list_r_labels,
    to_field,
)
from pyintout.ranking.distances import Dist
from pyintout.ranking.result import Ranking
from pyintout.ranking.tree import Tree
from pyintout.robust.cutoffs import Outliers
from pyintout.robust.farness import Farness
from pyintout.robust.imcd import ImcdFit
from pyintout.shapley.results import Decomposition, Interactions

type FieldPair = tuple[str, Field, Field]

# R fits a density with the same library, but integrates its quantiles differently.
_KDE_TOLERANCE = 5e-4
# R omits these if they are large, were not requested, or need labels that the data did not have.
_OPTIONAL_MEMBERS = frozenset({"dist", "labels", "cor_IMCD", "outliers_names"})
# These describe the call, or follow from the members that are compared.
_DESCRIPTIVE_MEMBERS = frozenset(
    {"call", "class", "method", "dist.method", "NObs", "NIVar", "LatentDist"}
    | {"data", "dc", "diss", "dist", "order.lab"}
)
_NUMBER_TYPES = {"double": np.float64, "integer": np.int64, "logical": np.bool_}


class _RowLabels(NamedTuple):
    """The labels of a table; the last `test_count` are of test rows that R stacked below it."""

    labels: pd.Index
    test_count: int = 0


class _Distances(NamedTuple):
    """R's ``dist`` object. A ranking computes it only if both results have it."""

    compute: Callable[[], Dist]
    labels: _RowLabels


class _MomentList(list[Field]):
    """R's ``LatentParam``."""


def compare_fields(
    expected: object, actual: object, call: RCall | None = None, tolerance: float | None = None
) -> list[Difference]:
    """Compare two results. `call`, of which `expected` is the value, refines the tolerances."""
    differences = []
    for name, expected_field, field in pair_fields(expected, actual):
        if call is not None and call.function_name == "lofactor":
            # R's factors have no names, but the rows of its argument do.
            labels = get_row_labels(call.match_arguments()["data"])
            expected_field = replace(expected_field, labels=expected_field.labels or (labels,))
        if call is not None and field is not ABSENT:
            field = _adapt_to_call(name, field, call)
        if tolerance is not None and field is not ABSENT:
            field = replace(field, tolerance=float(tolerance))
        differences.append(compare_field(name, expected_field, field))
    return differences


def _adapt_to_call(name: str, field: Field, call: RCall) -> Field:
    function = FUNCTIONS[call.function_name]
    # Moments that the call only passes on were not estimated, so they get no wider tolerance.
    if field.tolerance is not TOLERANCE and (
        "LatentCase" not in function.formals or "LatentParam" in call.match_arguments()
    ):
        return replace(field, tolerance=TOLERANCE)
    if field.values.dtype.kind != "f" or not field.values.size:
        return field
    if call.function_name == "int_Shapley":
        return replace(field, scale=estimate_scale(field.values, by_row=True))
    # The terms of a mean may cancel, so its scale is the mean of their magnitudes.
    if call.function_name == "int_mean_z":
        arguments = convert_arguments(call)
        scale = function.run(np.asarray(arguments["z"]), np.abs(np.asarray(arguments["x"], float)))
    elif (call.function_name, name) == ("int_mean", "Centers"):
        scale = convert_arguments(call)["data"].centers.abs().mean()
    else:
        return field
    is_aligned = scale.size == field.values.size
    return (
        replace(field, scale=scale.to_numpy().reshape(field.values.shape)) if is_aligned else field
    )


def pair_fields(expected: object, actual: object, path: str = "") -> Iterator[FieldPair]:
    """Yield each field's name, expected value and actual value; one of them may be `ABSENT`.

    `expected` is an `RValue`, or a result that was converted from one.
    """
    if not isinstance(expected, RValue):
        expected = convert_to_r_layout(expected)
    actual, name = convert_to_r_layout(actual), path or "value"
    if isinstance(actual, dict):
        yield from _pair_members(_get_members(expected), actual, f"{path}$" if path else "")
    elif isinstance(actual, _MomentList):
        items = expected if isinstance(expected, list) else [expected]
        if isinstance(expected, RValue) and expected.kind == "list":
            items = expected.items
        yield f"length({path})", to_field(len(items)), to_field(len(actual))
        for number, (item, part) in enumerate(zip(items, actual, strict=False), 1):
            # The moments are compared by position, whatever the labels of R's matrices.
            yield f"{path}[[{number}]]", Field(_convert_expected(item).values), part
    elif isinstance(actual, _Distances):
        yield name, _convert_expected(expected), Field(actual.compute().to_numpy())
        if isinstance(expected, RValue):
            yield from _pair_labels(expected.attribute("Labels"), actual.labels, f"labels({name})")
        elif isinstance(expected, _Distances):
            yield from _pair_labels(expected.labels, actual.labels, f"labels({name})")
    elif isinstance(actual, _RowLabels):
        yield from _pair_labels(expected, actual, name)
    elif actual is None:
        # R has one NA, or an empty vector, where Python has None.
        field = _convert_expected(expected)
        if field.values.size > 1 or not pd.isna(field.values).all():
            yield name, field, to_field([])
    else:
        yield name, _convert_expected(expected), to_field(actual)


def _get_members(value: object) -> dict[str, Any]:
    if not isinstance(value, RValue):
        return {k: x for k, x in value.items() if x is not None} if isinstance(value, dict) else {}
    members = dict(value.members)
    if "order.lab" in members:
        members["labels"] = get_tree_labels(value)
    # R leaves the means unnamed, although it names their variables in the covariance.
    for names in members.get("cov_IMCD", NULL).attribute("dimnames").items[:1]:
        for name in members.keys() & {"mean_IMCD_c", "mean_IMCD_r"}:
            members[name] = replace(
                members[name], attributes={"names": names, **members[name].attributes}
            )
    return {name: member for name, member in members.items() if member.kind != "NULL"}


def _pair_members(
    expected: dict[str, Any], actual: dict[str, Any], prefix: str
) -> Iterator[FieldPair]:
    required = [k for k, x in actual.items() if x is not None and k not in _OPTIONAL_MEMBERS]
    missing = [name for name in required if name not in expected]
    # Another version may drop a member; without most of them, the value is another function's.
    if 2 * len(missing) > len(required):
        raise InputError(f"R's value has no {prefix}{missing[0]}; use the call's whole result")
    for name, part in actual.items():
        if name == "outliers_names" and expected.keys() >= {name, "is_outlier"}:
            part = _translate_labels(part, actual["is_outlier"].index, expected["is_outlier"])
        if name not in expected:
            yield from [(prefix + name, ABSENT, ABSENT)] * (name in missing)
        elif isinstance(part, np.ndarray | pd.Series):
            yield prefix + name, _convert_expected(expected[name]), to_field(part)
        else:
            yield from pair_fields(expected[name], part, prefix + name)
    for name in expected:
        if name not in actual and name not in _DESCRIPTIVE_MEMBERS:
            yield prefix + name, ABSENT, ABSENT


def _translate_labels(labels: NDArray[Any], index: pd.Index, r_flags: Any) -> NDArray[Any]:
    """Replace each label of `index` by the one that `r_flags` has at the same position."""
    (r_labels, *_) = _convert_expected(r_flags).labels or (None,)
    translations = dict(zip(index, () if r_labels is None else r_labels, strict=False))
    return np.fromiter((translations.get(label, label) for label in labels), object)


def _pair_labels(expected: Any, actual: _RowLabels, name: str) -> Iterator[FieldPair]:
    if isinstance(expected, RValue):
        if expected.kind == "NULL":
            return
        is_text = expected.kind == "character"
        labels = list(expected.items) if is_text else convert_labels(expected, len(expected.items))
    else:
        labels = expected.labels
    r_labels, count = list_r_labels(labels), len(actual.labels) - actual.test_count

    def build_field(labels: Labels, size: int) -> Field:
        return Field(np.zeros(size, dtype=bool), (labels,))

    if actual.test_count:
        test_labels, r_labels = r_labels[count:], r_labels[:count]
        test_field = build_field(actual.labels, actual.test_count)
        yield f"{name}[test.data]", build_field(test_labels, len(test_labels)), test_field
    yield name, build_field(r_labels, len(r_labels)), build_field(actual.labels[:count], count)


def _convert_expected(value: Any) -> Field:
    if not isinstance(value, RValue):
        value = convert_to_r_layout(value)
        return to_field(value.compute().to_numpy() if isinstance(value, _Distances) else value)
    if (field := _convert_plain_numbers(value)) is not None:
        return field
    if value.kind != "list" or "data.frame" in value.classes:
        return to_field(convert_by_structure(value))
    matrices = [_convert_expected(item) for item in value.items]
    if len({matrix.values.shape for matrix in matrices}) != 1:
        raise InputError("R's value is a list of items of different shapes; expected matrices")
    index = convert_labels(value.attribute("names"), len(matrices))
    axes = {tuple(x if x is None else tuple(x) for x in matrix.labels) for matrix in matrices}
    if len(axes) != 1:
        raise InputError("R's value is a list of matrices with different dimnames")
    values = np.stack([matrix.values for matrix in matrices])
    return Field(values, (index, *(matrices[0].labels or (None,) * (values.ndim - 1))))


def _convert_plain_numbers(value: RValue) -> Field | None:
    """Convert a numeric vector or matrix without building pandas objects, which is slow."""
    attributes = value.attributes
    if value.kind not in _NUMBER_TYPES or "class" in attributes:
        return None
    values = value.items
    if value.kind != "double" and not np.count_nonzero(values != values):
        values = values.astype(_NUMBER_TYPES[value.kind])
    if not attributes:
        return Field(values)
    names = [value.attribute("names")]
    if "dim" in attributes:
        values = values.reshape(attributes["dim"].items.astype(np.intp).tolist(), order="F")
        names = value.attribute("dimnames").items
    return Field(values, tuple(x.items if x.kind == "character" else None for x in names))


def convert_to_r_layout(result: Any) -> Any:
    """Return a dict for a result that is a list or an S4 object in R; else an array or `result`."""
    match result:
        case Ranking():
            return _convert_ranking(result)
        case Tree():
            tree = {"merge": result.merge, "height": result.height, "order": result.order + 1}
            return tree | {"labels": _RowLabels(result.labels)}
        case Dist():
            return _Distances(lambda: result, _RowLabels(result.labels))
        case IntData():
            return {
                "Centers": to_field(result.centers, scale=result.range_values),
                "Ranges": to_field(result.ranges, scale=0.0),
                "LatentParam": _convert_moments(result),
                "LatentCase": result.latent_case,
                "ObsNames": _RowLabels(result.index),
                "VarNames": _RowLabels(result.columns),
                "NbMicroUnits": result.nb_micro_units,
            }
        case LatentParameters():
            return {
                "LatentParam": _convert_moments(result),
                "LatentCase": result.latent_case,
                "TriangParam": result.triang_param,
                "BetaParam.a": result.beta_param_a,
                "BetaParam.b": result.beta_param_b,
            }
        case ImcdFit():
            deviations = np.sqrt(np.abs(np.diag(result.cov)))
            return {
                "mean_IMCD_c": to_field(result.mean_c, scale=deviations),
                "mean_IMCD_r": to_field(result.mean_r, scale=0.0),
                "cov_IMCD": result.cov,
                "cor_IMCD": result.cor,
                "final_z": result.final_z,
                "robust_dist": result.robust_dist,
                **_convert_cutoff(result),
            }
        case Outliers():
            return {
                "outliers_names": np.fromiter(result.outliers_names, object),
                "is_outlier": result.is_outlier,
                **_convert_cutoff(result),
            }
        case Farness(cutoff_value=None):
            return result.farness_probs
        case Farness():
            return {"farness_probs": result.farness_probs, "cutoff_value": result.cutoff_value}
        case Interactions() | Decomposition():
            rows = result.terms if isinstance(result, Decomposition) else result.columns
            return Field(result.to_numpy(), (result.index, rows, result.columns))
    return result


def _convert_ranking(ranking: Ranking) -> dict[str, Any]:
    scores, labels = ranking.prob_outliers, _RowLabels(ranking.hie.labels)
    index = scores.index
    if isinstance(ranking.data, pd.DataFrame | IntData) and ranking.test_data is not None:
        index = ranking.data.index.append(index)
        labels = _RowLabels(index, len(scores))
    fields = {
        "rank.outliers": ranking.rank_outliers + 1,
        "prob.outliers": Field(scores.to_numpy(), (index,)),
        "hie": convert_to_r_layout(ranking.hie) | {"labels": labels},
    }
    return fields | ({"dist": _Distances(lambda: ranking.dist, labels)} if ranking.has_dist else {})


def _convert_cutoff(result: ImcdFit | Outliers) -> dict[str, Any]:
    limits: Any = result.cutoff_value
    # The lower of two fences is a difference, which may be near 0.
    if isinstance(limits, tuple):
        limits = to_field(limits, scale=max(map(abs, limits)))
    return {"cutoff": result.cutoff, "cutoff_value": limits, "farness_probs": result.farness_probs}


def _convert_moments(result: IntData | LatentParameters) -> _MomentList:
    """Return the latent moments, whose scale is 1 because U lies in [-1, 1]."""
    second_moments, *means = (np.atleast_1d(part) for part in result.latent_param)
    tolerance = np.full(second_moments.shape, TOLERANCE)
    labels: tuple[pd.Index, ...] = ()
    if second_moments.ndim == 2:
        size = len(second_moments)
        is_kde = np.broadcast_to(np.array(result.latent_dist) == "KDE", size)
        tolerance[(is_kde | is_kde[:, None]) & ~np.eye(size, dtype=bool)] = _KDE_TOLERANCE
        labels = (result.columns,) * 2 if isinstance(result, IntData) else ()
    fields = [Field(mean, labels[: mean.ndim], scale=1.0) for mean in means]
    return _MomentList([Field(second_moments, labels, tolerance, 1.0), *fields])

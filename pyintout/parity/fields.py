"""Our results laid out as R's, and paired with the expected result field by field."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyintout.exceptions import InputError
from pyintout.intervals.container import IntData
from pyintout.intervals.latent_param import LatentParameters
from pyintout.io.r.tables import convert_by_structure, convert_labels
from pyintout.io.r.values import RValue
from pyintout.parity.comparison import TOLERANCE, Field, to_field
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
# These are large, or depend on the version, the algorithm or the presence of labels.
_OPTIONAL_MEMBERS = frozenset({"dist", "labels", "cor_IMCD", "outliers_names"})
_NUMBER_TYPES = {"double": np.float64, "integer": np.int64, "logical": np.bool_}


def pair_fields(expected: object, actual: object, path: str = "") -> Iterator[FieldPair]:
    """Yield each field's name, expected value and actual value.

    `expected` is an `RValue`, or a result that was converted from one.
    """
    if not isinstance(expected, RValue):
        expected = convert_to_r_layout(expected)
    actual = convert_to_r_layout(actual)
    if isinstance(actual, dict):
        members = expected.members if isinstance(expected, RValue) else expected
        members = members if isinstance(members, dict) else {}
        for name, part in actual.items():
            member_path = f"{path}${name}" if path else name
            if name in members:
                if isinstance(part, np.ndarray | pd.Series):
                    yield member_path, _convert_expected(members[name]), to_field(part)
                else:
                    yield from pair_fields(members[name], part, member_path)
            elif name not in _OPTIONAL_MEMBERS:
                raise InputError(f"R's value has no {member_path}; use the call's whole result")
    elif isinstance(actual, _MomentList):
        items = _list_items(expected)
        yield f"length({path})", to_field(len(items)), to_field(len(actual))
        for number, (item, part) in enumerate(zip(items, actual, strict=False), 1):
            # The moments are compared by position, whatever the labels of R's matrices.
            yield f"{path}[[{number}]]", Field(_convert_expected(item).values), part
    elif isinstance(actual, Dist):
        yield from pair_fields(expected, actual.to_numpy(), path)
        labels_path = f"labels({path or 'value'})"
        if isinstance(expected, RValue):
            yield from pair_fields(expected.attribute("Labels"), actual.labels, labels_path)
        elif isinstance(expected, Dist):
            yield from pair_fields(expected.labels, actual.labels, labels_path)
    elif isinstance(actual, pd.Index):
        if not isinstance(expected, RValue) or expected.kind != "NULL":
            yield path or "value", _build_label_field(expected), _build_label_field(actual)
    else:
        yield path or "value", _convert_expected(expected), to_field(actual)


class _LazyMember(NamedTuple):
    """A member that is computed only if both results have it."""

    compute: Callable[[], Any]


class _MomentList(list[Field]):
    """R's ``LatentParam``."""


def _list_items(value: Any) -> list[Any]:
    if isinstance(value, RValue) and value.kind == "list":
        return list(value.items)
    return value if isinstance(value, list) else [value]


def _build_label_field(labels: Any) -> Field:
    if isinstance(labels, RValue):
        is_text = labels.kind == "character"
        labels = list(labels.items) if is_text else convert_labels(labels, len(labels.items))
    return Field(np.zeros(len(labels), dtype=bool), (labels,))


def _convert_expected(value: Any) -> Field:
    if not isinstance(value, RValue):
        return to_field(convert_to_r_layout(value))
    if (field := _convert_plain_numbers(value)) is not None:
        return field
    if value.kind != "list" or "data.frame" in value.classes:
        return to_field(convert_by_structure(value))
    matrices = [_convert_expected(item) for item in value.items]
    if len({matrix.values.shape for matrix in matrices}) != 1:
        raise InputError("R's value is a list of items of different shapes; expected matrices")
    index = convert_labels(value.attribute("names"), len(matrices))
    # If a matrix is labeled unlike the first, compare its labels, so that the mismatch shows.
    first = matrices[0]
    labeled = next((matrix for matrix in matrices if not _has_same_labels(matrix, first)), first)
    return Field(np.stack([matrix.values for matrix in matrices]), (index, *labeled.labels))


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


def _has_same_labels(first: Field, second: Field) -> bool:
    return all(
        labels is None or (other is not None and list(labels) == list(other))
        for labels, other in zip(first.labels, second.labels, strict=False)
    )


def convert_to_r_layout(result: Any) -> Any:
    """Return a dict for a result that is a list or an S4 object in R; else an array or `result`."""
    match result:
        case _LazyMember():
            return result.compute()
        case Ranking():
            return _convert_ranking(result)
        case Tree():
            return _convert_tree(result) | {"labels": result.labels}
        case IntData():
            return {
                "Centers": result.centers,
                "Ranges": result.ranges,
                "LatentParam": _convert_moments(result),
                "LatentCase": result.latent_case,
                "ObsNames": result.index,
                "VarNames": result.columns,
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
            return {
                "mean_IMCD_c": result.mean_c,
                "mean_IMCD_r": result.mean_r,
                "cov_IMCD": result.cov,
                **({} if result.cor is None else {"cor_IMCD": result.cor}),
                "final_z": result.final_z,
                "robust_dist": result.robust_dist,
                **_convert_cutoff(result),
            }
        case Outliers():
            # R names the outliers only if the distances have names.
            has_names = not isinstance(result.is_outlier.index, pd.RangeIndex)
            names = {"outliers_names": np.array(result.outliers_names, object)} if has_names else {}
            return {**names, "is_outlier": result.is_outlier, **_convert_cutoff(result)}
        case Farness(cutoff_value=None):
            return result.farness_probs
        case Farness():
            return {"farness_probs": result.farness_probs, "cutoff_value": result.cutoff_value}
        case Interactions() | Decomposition():
            rows = result.terms if isinstance(result, Decomposition) else result.columns
            return Field(result.to_numpy(), (result.index, rows, result.columns))
    return result


def _convert_tree(tree: Tree) -> dict[str, Any]:
    return {"merge": tree.merge, "height": tree.height, "order": tree.order + 1}


def _convert_ranking(ranking: Ranking) -> dict[str, Any]:
    scores = ranking.prob_outliers
    fields: dict[str, Any] = {"rank.outliers": ranking.rank_outliers + 1, "prob.outliers": scores}
    if ranking.test_data is None:
        fields |= {"hie": ranking.hie, "dist": _LazyMember(lambda: ranking.dist)}
    else:
        # When R stacks the two tables, it numbers unlabeled rows and renames repeated labels.
        if isinstance(ranking.data, pd.DataFrame) and scores.index.isin(ranking.data.index).any():
            fields["prob.outliers"] = scores.to_numpy()
        fields |= {
            "hie": _convert_tree(ranking.hie),
            "dist": _LazyMember(lambda: ranking.dist.to_numpy()),
        }
    if not ranking.has_dist:
        del fields["dist"]
    return fields


def _convert_cutoff(result: ImcdFit | Outliers) -> dict[str, Any]:
    return {
        "cutoff": result.cutoff,
        "cutoff_value": result.cutoff_value,
        "farness_probs": result.farness_probs,
    }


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
    fields = [Field(mean, labels, scale=1.0) for mean in means]
    return _MomentList([Field(second_moments, labels, tolerance, 1.0), *fields])

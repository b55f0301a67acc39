"""Convert a fit to and from the fields of format version 1."""

from dataclasses import asdict, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray
from pyintout.exceptions import InputError
from pyintout.intervals.geometry import Geometry, check_covariance, invert_covariance
from pyintout.intervals.latent.moments import Latent, LatentCase, check_variable_count
from pyintout.io.fit_files.labels import decode_labels, encode_labels
from pyintout.io.fit_files.nodes import Node
from pyintout.robust.calibration import PredictionLimit
from pyintout.robust.fit import ArrayFit, ImcdCutoff
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.thresholds import CutoffValue, Reason, Threshold, VerdictCutoff
from pyintout.shapley.group_fits import GroupFits


def encode_fit(fit: ImcdFit | GroupFits) -> dict[str, Any]:
    """Return the JSON fields of `fit`."""
    if isinstance(fit, GroupFits):
        columns, row_labels = fit.columns, fit.row_labels
        group_keys = encode_labels(fit.groups, "group keys")
        fits = [{"error": x} if isinstance(x, str) else _encode_single(x) for x in fit.array_fits]
    else:
        columns, row_labels = fit.cov.columns, fit.robust_dist.index
        group_keys, fits = None, [_encode_single(fit)]
    return {
        "variables": encode_labels(columns, "variable names"),
        "latent": _encode_latent(fit.latent) if fit.latent else None,
        "group_keys": group_keys,
        "fits": fits,
        "row_labels": encode_labels(row_labels, "row labels"),
    }


def decode_fit(document: Node) -> ImcdFit | GroupFits:
    """Return the fit that `encode_fit` encoded; raise InputError for an invalid field."""
    columns = _decode_unique_labels(document["variables"])
    if not len(columns):
        document["variables"].reject("at least one name")
    check_variable_count(len(columns))
    nodes = document["fits"].get_items()
    if document["group_keys"]:
        return _decode_group_fits(document, nodes, columns)
    if len(nodes) != 1:
        document["fits"].reject("one fit, since group_keys is null")
    return _decode_imcd_fit(document, nodes[0], columns)


def _encode_single(fit: ImcdFit | ArrayFit) -> dict[str, Any]:
    barycenter = fit.geometry if isinstance(fit, ArrayFit) else fit
    return {
        "threshold": asdict(fit.threshold) if fit.threshold else None,
        "prediction": asdict(fit.prediction) if fit.prediction else None,
        "cutoff": fit.cutoff,
        "cutoff_lvl": fit.cutoff_lvl,
        "cutoff_value": _encode_array(fit.cutoff_value),
        "m": _encode_array(fit.m, int),
        "seed": _encode_array(fit.seed, int),
        "mean_c": _encode_array(barycenter.mean_c),
        "mean_r": _encode_array(barycenter.mean_r),
        "cov": _encode_array(fit.cov),
        "cor": _encode_array(fit.cor) if isinstance(fit, ImcdFit) else None,
        "robust_dist": _encode_array(fit.robust_dist),
        "final_z": _encode_array(fit.final_z, int),
        "raw_z": _encode_array(fit.raw_z, int),
        "farness_probs": _encode_array(fit.farness_probs),
    }


def _encode_array(values: object, dtype: type = float) -> Any:
    return None if values is None else np.asarray(values, dtype).tolist()


def _encode_latent(latent: Latent) -> dict[str, Any]:
    is_general = latent.case == "General"
    param = [latent.second_moments.tolist(), latent.means.tolist()] if is_general else latent.param
    dist = list(latent.dist) if isinstance(latent.dist, tuple) else latent.dist
    return {"case": latent.case, "dist": dist, "param": param}


def _decode_imcd_fit(document: Node, node: Node, columns: pd.Index) -> ImcdFit:
    p = len(columns)
    latent = _decode_latent(document["latent"], p) if document["latent"] else None
    # `ImcdFit` has no precision matrix, and a fit read from R has no latent moments or raw_z.
    fit = _decode_single(node, latent or Latent.build_uniform(p))
    index = _decode_unique_labels(document["row_labels"])
    if len(index) != len(fit.final_z):
        document["row_labels"].reject(f"{len(fit.final_z)} labels")
    labeled_fit = ImcdFit.from_arrays(fit, index, columns)
    return replace(
        labeled_fit,
        latent=latent,
        raw_z=labeled_fit.raw_z if node["raw_z"] else None,
        cor=pd.DataFrame(node["cor"].get_floats(p, p), columns, columns) if node["cor"] else None,
    )


def _decode_group_fits(document: Node, nodes: list[Node], columns: pd.Index) -> GroupFits:
    groups = _decode_unique_labels(document["group_keys"])
    if len(groups) != len(nodes):
        document["fits"].reject(f"{len(groups)} fits, one per group key")
    latent = _decode_latent(document["latent"], len(columns))
    array_fits: list[ArrayFit | str] = []
    for node in nodes:
        if "error" in node.get_object():
            array_fits.append(node["error"].get_string())
            continue
        node["threshold"].get_object()
        fit = _decode_single(node, latent)
        geometry = replace(fit.geometry, precision=invert_covariance(fit.cov))
        array_fits.append(replace(fit, geometry=geometry))
    row_labels = _decode_unique_labels(document["row_labels"])
    fits = GroupFits(groups, columns, latent, tuple(array_fits), row_labels)
    if len(row_labels) != fits.row_offsets[-1]:
        document["row_labels"].reject(f"{fits.row_offsets[-1]} labels")
    return fits


def _decode_single(node: Node, latent: Latent) -> ArrayFit:
    """Decode one fit, leaving its precision matrix empty."""
    p, n = len(latent.means), len(node["robust_dist"].get_list())
    mean_c, mean_r = node["mean_c"].get_floats(p), node["mean_r"].get_floats(p)
    cov, distances = node["cov"].get_floats(p, p), node["robust_dist"].get_floats(n)
    check_covariance(cov, node["cov"].path)
    if (mean_r < 0).any():
        node["mean_r"].reject("non-negative")
    final_z = _decode_mask(node["final_z"], n)
    cutoff = node["cutoff"].get_option(ImcdCutoff, Literal["calibrated"])
    has_prediction = node["prediction"] or cutoff == "calibrated"
    return ArrayFit(
        geometry=Geometry(latent, mean_c, mean_r, np.empty((0, 0))),
        cov=cov,
        final_z=final_z,
        raw_z=_decode_mask(node["raw_z"], n) if node["raw_z"] else final_z,
        robust_dist=distances,
        cutoff=cutoff,
        cutoff_lvl=node["cutoff_lvl"].get_float() if node["cutoff_lvl"] else None,
        cutoff_value=_decode_cutoff_value(node["cutoff_value"]) if node["cutoff_value"] else None,
        farness_probs=node["farness_probs"].get_floats(n) if node["farness_probs"] else None,
        m=node["m"].get_integer(1) if node["m"] else None,
        seed=node["seed"].get_integer() if node["seed"] else None,
        prediction=_decode_prediction(node["prediction"]) if has_prediction else None,
        threshold=_decode_threshold(node["threshold"]) if node["threshold"] else None,
    )


def _decode_unique_labels(node: Node) -> pd.Index:
    labels = decode_labels(node)
    return labels if labels.is_unique else node.reject("unique")


def _decode_mask(node: Node, size: int) -> BoolArray:
    flags = node.get_floats(size)
    mask: BoolArray = flags == 1
    if not mask.any() or not (mask | (flags == 0)).all():
        node.reject("zeros and at least one 1")
    return mask


def _decode_cutoff_value(node: Node) -> CutoffValue:
    if not isinstance(node.value, list):
        return node.get_float()
    lower, upper = node.get_floats(2).tolist()
    return lower, upper


def _decode_prediction(node: Node) -> PredictionLimit:
    moments = {name: node[name].get_float() for name in ("mean", "std", "skewness")}
    return PredictionLimit(row_count=node["row_count"].get_integer(2), **moments)


def _decode_threshold(node: Node) -> Threshold:
    return Threshold(
        cutoff=node["cutoff"].get_option(VerdictCutoff),
        level=node["level"].get_float(),
        reason=node["reason"].get_option(Reason),
        limit=node["limit"].get_float(),
        new_row_limit=node["new_row_limit"].get_float(),
        lower_limit=node["lower_limit"].get_float() if node["lower_limit"] else None,
    )


def _decode_latent(node: Node, p: int) -> Latent:
    case, items = node["case"].get_option(LatentCase), node["param"].get_items()
    if len(items) != (1 if case == "U_id_symmetric" else 2):
        node["param"].reject(f"the parameters of {case!r}")
    shapes = [(p, p), (p,)] if case == "General" else [()] * len(items)
    param = [item.get_floats(*shape) for item, shape in zip(items, shapes, strict=True)]
    dist = node["dist"]
    names = dist.value if isinstance(dist.value, str | None) else dist.get_list(str)
    try:
        return Latent.from_param(param, case, names, p)
    except InputError as error:
        node.reject(f"valid moments ({error})")

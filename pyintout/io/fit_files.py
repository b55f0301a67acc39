"""Write and read a fit as versioned JSON."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields, replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.files import write_atomically
from pyintout._utils.memory import check_available_memory
from pyintout._version import __version__
from pyintout.exceptions import InputError, InputTypeError, TooLargeError
from pyintout.intervals.geometry import Geometry, check_covariance, invert_covariance
from pyintout.intervals.latent.moments import Latent, LatentCase, check_variable_count
from pyintout.io.json_labels import Level, decode_labels, encode_labels
from pyintout.robust.calibration import PredictionLimit
from pyintout.robust.fit import ArrayFit
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.thresholds import Threshold
from pyintout.shapley.group_fits import GroupFits
from pyintout.tables.scales import Scales
from pyintout.tables.schema import convert_json

FORMAT_NAME = "pyintout-fit"
FORMAT_VERSION = 2
# Parsed JSON is several times the size of its text.
_MEMORY_PER_FILE_BYTE = 10
_ENCODER = json.JSONEncoder(ensure_ascii=False)


class _Latent(msgspec.Struct):
    case: LatentCase
    dist: str | list[str] | None
    param: list[float | list[float | list[float]]]


class _Fit(msgspec.Struct):
    """The fields of one fit. Version 2 added those with a default."""

    threshold: Threshold | None
    prediction: PredictionLimit | None
    cutoff: Literal["farness", "adjbox", "chi-squared", "F-dist", "raw", "calibrated"]
    cutoff_lvl: float | None
    cutoff_value: float | tuple[float, float] | None
    m: Annotated[int, msgspec.Meta(ge=1)] | None
    seed: int | None
    mean_c: list[float]
    mean_r: list[float]
    cov: list[list[float]]
    cor: list[list[float]] | None
    robust_dist: list[float]
    final_z: list[float]
    raw_z: list[float] | None
    farness_probs: list[float] | None
    scales: dict[str, list[float | None]] | None = None
    missing_counts: list[float] | None = None
    is_nonnegative: list[float] | None = None


class _Document(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)]
    variables: list[Level]
    latent: _Latent | None
    group_keys: list[Level] | None
    # Each is a `_Fit`, or the error of a group that has none.
    fits: list[dict[str, Any]]
    row_labels: list[Level]
    settings: dict[str, Any]


class FitFile(NamedTuple):
    """The contents of a fit file; `settings` is empty if none were written."""

    fit: ImcdFit | GroupFits
    settings: dict[str, Any]


def write_fit(
    fit: ImcdFit | GroupFits,
    path: str | PathLike[str],
    *,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Save a fit as JSON, at full precision. The file is replaced whole or not at all.

    Parameters
    ----------
    fit : ImcdFit or GroupFits
        The ``.fit`` of `explain` or `explain_groups`, or a result of `imcd`.
    path : str or path-like
        The file to write. It contains the label and the distance of every fitted row.
    settings : mapping, optional
        JSON values to store with the fit; `read_fit_file` returns them. `explain_file` stores
        the file schema and the aggregation options here.

    Examples
    --------
    >>> import tempfile, pyintout as po
    >>> cards = po.datasets.load_creditcard().int_data
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_fit(po.explain(cards).fit, f"{directory}/fit.json")
    ...     fit = read_fit(f"{directory}/fit.json")
    >>> int(po.explain(cards, fit=fit).is_outlier.sum())
    1
    """
    if not isinstance(fit, ImcdFit | GroupFits):
        hint = "; pass its .fit" if hasattr(fit, "fit") else ""
        raise InputTypeError(f"fit must be an ImcdFit or GroupFits, not {type(fit).__name__}{hint}")
    header = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "pyintout_version": __version__}
    content = {"settings": _normalize_settings(settings or {}), **_encode_fits(fit)}
    try:
        checksum = _compute_checksum(header | content, allow_nan=False)
    except ValueError:
        raise InputError("fit has a missing or infinite value, which JSON cannot store") from None
    document = header | {"checksum": checksum} | content
    # A lone surrogate in a label becomes the JSON escape for it.
    options: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": "\n"}
    with write_atomically(path) as temporary_path, temporary_path.open("w", **options) as file:
        file.writelines(_iter_json_chunks(document, ""))
        file.write("\n")


def read_fit(path: str | PathLike[str]) -> ImcdFit | GroupFits:
    """Load a fit that `write_fit` saved. No code is evaluated.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    ImcdFit or GroupFits
        For ``fit=`` in `explain` or `explain_groups`, where it gives the verdicts of the original.

    Raises
    ------
    InputError
        If the file is not a fit file, is damaged, or has a newer format version.
    """
    return read_fit_file(path).fit


def read_fit_file(path: str | PathLike[str]) -> FitFile:
    """Load a fit, as `read_fit` does, together with the `settings` of `write_fit`."""
    path = Path(path)
    document = _parse_json(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise InputError(f'{path} is not a fit file: it has no "format": "{FORMAT_NAME}"')
    version = document.get("version")
    if type(version) is int and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and pyintout {__version__} reads up to version "
            f"{FORMAT_VERSION}: upgrade pyintout"
        )
    try:
        content = convert_json(document, _Document)
        fit_file = FitFile(_decode_fits(content), content.settings)
        checksum = document.pop("checksum", None)
        if checksum is not None and checksum != _compute_checksum(document, allow_nan=True):
            raise InputError(
                'its content does not match its checksum. If the edit is intended, set "checksum" '
                "to null"
            )
    except TooLargeError:
        raise
    except InputError as error:
        raise InputError(t"the fit file {path} is damaged: {error}") from None
    return fit_file


def _parse_json(path: Path) -> object:
    required_bytes = _MEMORY_PER_FILE_BYTE * path.stat().st_size
    check_available_memory(required_bytes, f"reading {path}", "Check that it is a fit file.")
    content = path.read_bytes()
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or is not a fit file: it is not valid JSON ({error})"
        ) from None


def _normalize_settings(settings: Mapping[str, Any]) -> Any:
    """Return `settings` as they will be read back, so that their checksum is the same."""
    try:
        return json.loads(json.dumps(dict(settings), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"settings must contain only JSON values: {error}") from None


def _compute_checksum(document: dict[str, Any], allow_nan: bool) -> str:
    """Hash the values, so that indentation, key order and line endings do not matter."""
    text = json.dumps(document, sort_keys=True, separators=(",", ":"), allow_nan=allow_nan)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _iter_json_chunks(value: object, indent: str) -> Iterator[str]:
    """Yield indented JSON in which an array of scalars takes one line."""
    if isinstance(value, dict) and value:
        brackets = "{}"
        items = [(f"{_ENCODER.encode(key)}: ", item) for key, item in value.items()]
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        brackets, items = "[]", [("", item) for item in value]
    else:
        yield _ENCODER.encode(value)
        return
    for k, (prefix, item) in enumerate(items):
        yield f"{',' if k else brackets[0]}\n{indent}  {prefix}"
        yield from _iter_json_chunks(item, indent + "  ")
    yield f"\n{indent}{brackets[1]}"


def _encode_fits(fit: ImcdFit | GroupFits) -> dict[str, Any]:
    if isinstance(fit, GroupFits):
        columns, row_labels = fit.columns, fit.row_labels
        group_keys = encode_labels(fit.groups, "group keys")
        items = zip(fit.array_fits, fit.reasons, strict=True)
        fits = [_encode_fit(x) if x else {"error": reason} for x, reason in items]
    else:
        columns, row_labels = fit.cov.columns, fit.robust_dist.index
        group_keys, fits = None, [_encode_fit(fit.to_arrays()) | {"cor": _encode_array(fit.cor)}]
    return {
        "variables": encode_labels(columns, "variable names"),
        "latent": _encode_latent(fit.latent) if fit.latent else None,
        "group_keys": group_keys,
        "fits": fits,
        "row_labels": encode_labels(row_labels, "row labels"),
    }


def _encode_fit(fit: ArrayFit) -> dict[str, Any]:
    scales = fit.geometry.scales
    integer_names = ("m", "seed", "final_z", "raw_z", "missing_counts", "is_nonnegative")
    float_names = ("cutoff_lvl", "cutoff_value", "cov", "robust_dist", "farness_probs")
    return {
        "threshold": fit.threshold and asdict(fit.threshold),
        "prediction": fit.prediction and asdict(fit.prediction),
        "cutoff": fit.cutoff,
        "scales": scales and {name: _encode_optional(x) for name, x in vars(scales).items()},
        "mean_c": _encode_array(fit.geometry.mean_c),
        "mean_r": _encode_array(fit.geometry.mean_r),
        "cor": None,
        **{name: _encode_array(getattr(fit, name)) for name in float_names},
        **{name: _encode_array(getattr(fit, name), int) for name in integer_names},
    }


def _encode_array(values: object, dtype: type = float) -> Any:
    return None if values is None else np.asarray(values, dtype).tolist()


def _encode_optional(values: FloatArray) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]


def _encode_latent(latent: Latent) -> dict[str, Any]:
    is_general = latent.case == "General"
    param = [latent.second_moments.tolist(), latent.means.tolist()] if is_general else latent.param
    dist = list(latent.dist) if isinstance(latent.dist, tuple) else latent.dist
    return {"case": latent.case, "dist": dist, "param": param}


def _decode_fits(document: _Document) -> ImcdFit | GroupFits:
    columns = decode_labels(document.variables, "variables")
    row_labels, p = decode_labels(document.row_labels, "row_labels"), len(columns)
    _check_field(p > 0 and columns.is_unique, "variables", "unique names, at least one")
    check_variable_count(p)
    latent = None if document.latent is None else _decode_latent(document.latent, p)
    # A fit read from R has no latent moments, and takes those of the data that it is applied to.
    fitted_latent = latent or Latent.build_uniform(p)
    if document.group_keys is None:
        _check_field(len(document.fits) == 1, "fits", "one fit, since group_keys is null")
        fit = _decode_fit(document.fits[0], "fits[0]", fitted_latent)
        _check_field(
            len(row_labels) == len(fit.final_z), "row_labels", f"{len(fit.final_z)} labels"
        )
        cor = _decode_floats(document.fits[0]["cor"], "fits[0].cor", p, p)
        cor = None if cor is None else pd.DataFrame(cor, columns, columns)
        return replace(ImcdFit.from_arrays(fit, row_labels, columns), latent=latent, cor=cor)
    groups = decode_labels(document.group_keys, "group_keys")
    _check_field(groups.is_unique, "group_keys", "unique")
    _check_field(
        len(groups) == len(document.fits), "fits", f"{len(groups)} fits, one per group key"
    )
    _check_field(latent is not None, "latent", "an object")
    fits = [
        None if "error" in item else _decode_fit(item, f"fits[{index}]", fitted_latent)
        for index, item in enumerate(document.fits)
    ]
    _check_field(all(fit.threshold for fit in fits if fit), "each group's threshold", "an object")
    reasons = tuple(str(item.get("error", "")) for item in document.fits)
    group_fits = GroupFits(groups, columns, fitted_latent, tuple(fits), reasons, row_labels)
    row_count = group_fits.row_offsets[-1]
    _check_field(len(row_labels) == row_count, "row_labels", f"{row_count} labels")
    return group_fits


def _decode_fit(item: dict[str, Any], path: str, latent: Latent) -> ArrayFit:
    fit: _Fit = convert_json(item, _Fit, path)
    p, n = len(latent.means), len(fit.robust_dist)

    def decode(name: str, *shape: int) -> Any:
        return _decode_floats(getattr(fit, name), f"{path}.{name}", *shape)

    def decode_mask(name: str, size: int, min_count: int = 1) -> BoolArray | None:
        if (flags := decode(name, size)) is None:
            return None
        is_valid = ((flags == 0) | (flags == 1)).all() and flags.sum() >= min_count
        _check_field(is_valid, f"{path}.{name}", "zeros and ones" + ", at least one 1" * min_count)
        return np.asarray(flags == 1)

    mean_c, mean_r, cov = decode("mean_c", p), decode("mean_r", p), decode("cov", p, p)
    check_covariance(cov, f"{path}.cov")
    _check_field((mean_r >= 0).all(), f"{path}.mean_r", "non-negative")
    has_prediction = fit.prediction.row_count > 1 if fit.prediction else fit.cutoff != "calibrated"
    _check_field(has_prediction, f"{path}.prediction", "an object with a row_count of at least 2")
    for name in ("threshold", "prediction"):
        numbers = [x for x in (item[name] or {}).values() if isinstance(x, float)]
        _check_field(np.isfinite(numbers).all(), f"{path}.{name}", "finite")
    if (missing_counts := decode("missing_counts", n)) is not None:
        is_valid = np.isin(missing_counts, range(p)).all()
        _check_field(is_valid, f"{path}.missing_counts", f"integers from 0 to {p - 1}")
        missing_counts = missing_counts.astype(np.intp)
    scales = None if fit.scales is None else _decode_scales(fit.scales, f"{path}.scales", p)
    names = ("threshold", "prediction", "cutoff", "cutoff_lvl", "cutoff_value", "m", "seed")
    return ArrayFit(
        geometry=Geometry(latent, mean_c, mean_r, invert_covariance(cov), scales),
        cov=cov,
        final_z=np.asarray(decode_mask("final_z", n)),
        raw_z=decode_mask("raw_z", n),
        robust_dist=decode("robust_dist", n),
        farness_probs=decode("farness_probs", n),
        missing_counts=missing_counts,
        is_nonnegative=decode_mask("is_nonnegative", p, 0),
        **{name: getattr(fit, name) for name in names},
    )


def _decode_scales(columns: dict[str, list[float | None]], path: str, p: int) -> Scales:
    names = [field.name for field in fields(Scales)]
    is_complete = all(len(columns.get(name, ())) == p for name in names)
    _check_field(is_complete, path, f"{p} values for each of {', '.join(names)}")
    scales = Scales(*(np.array(columns[name], np.float64) for name in names))
    is_valid = (np.isnan(scales.shift) | (scales.shift + scales.knot > 0)) & ~(scales.scale < 0)
    _check_field(is_valid.all(), path, "non-negative scales, and a positive shift + knot")
    return scales


def _decode_floats(values: list[Any] | None, path: str, *shape: int) -> Any:
    if values is None:
        return None
    has_shape = len(values) == shape[0] and (not shape[1:] or {*map(len, values)} == {shape[1]})
    array = np.array(values if has_shape else np.nan, np.float64)
    _check_field(np.isfinite(array).all(), path, f"{' × '.join(map(str, shape))} finite numbers")
    return array


def _decode_latent(latent: _Latent, p: int) -> Latent:
    try:
        param = [np.array(item, np.float64) for item in latent.param]
        return Latent.from_param(param, latent.case, latent.dist, p)
    except ValueError as error:
        raise InputError(f"latent must be valid moments ({error})") from None


def _check_field(is_valid: object, path: str, expected: str) -> None:
    if not is_valid:
        raise InputError(f"{path} must be {expected}")

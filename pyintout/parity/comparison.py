"""The one comparison of an expected array, from R, with an actual one."""

import functools
import math
import re
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.labels import is_default_index

TOLERANCE = 1e-9

_COLUMN_SUFFIX = re.compile(r"\.(Centers|Ranges|Lbnd|Ubnd)$")
_NUMBERED_LABEL = re.compile(r"[IVX]?(\d+)")
_NUMBER_TEXT = re.compile(r"-?\d+(\.\d+)?(e[+-]\d{2,3})?")
# Where a result is 0, rounding leaves up to 1e-15: this scale, times the tolerance.
_MIN_SCALE = 1e-6

type Shape = tuple[int, ...]
type Labels = pd.Index | list[Any] | None


@dataclass(frozen=True, eq=False, slots=True)
class Field:
    """One part of a result: an array, and the labels of each axis.

    A float may differ by `tolerance` times the larger of its magnitude and `scale`; each is one
    value, or one per entry. `scale` defaults to `estimate_scale`. Other values must be identical.
    If an axis has more labels than entries, the first are of rows that R stacked above them.
    """

    values: NDArray[Any]
    labels: tuple[Labels, ...] = ()
    tolerance: float | FloatArray = TOLERANCE
    scale: float | FloatArray | None = None


# Stands for a field that one side does not have.
ABSENT = Field(np.array([]))


@dataclass(frozen=True, eq=False)
class Difference:
    """The worst entry of one field. `r` is its expected value, and `python` its actual value.

    `failures` has each entry's absolute difference, and 0 where the entry agrees. It is a scalar
    if all entries are identical (0), or if the shapes or labels differ (infinite).
    """

    field: str
    agrees: bool
    difference: float = 0.0
    relative: float = 0.0
    tolerance: float = 0.0
    where: str = ""
    r: Any = None
    python: Any = None
    failures: FloatArray | float = 0.0
    # False for a field that only one side has; it then counts as agreeing.
    is_compared: bool = True


def to_field(value: Any, scale: float | FloatArray | None = None) -> Field:
    """Convert a scalar, array, Series or DataFrame."""
    if isinstance(value, Field):
        return value
    if not isinstance(value, pd.Series | pd.DataFrame):
        if isinstance(value, np.ma.MaskedArray) and value.mask.any():
            value = np.where(value.mask, np.nan, value)
        values = np.array(value, copy=None, ndmin=1)
        # NumPy turns the numbers of a list that also has text into text.
        if values.dtype.kind == "U":
            values = np.array(value, object, ndmin=1)
        return Field(values, scale=scale)
    # A common type would make floats of the integer columns, which must be identical.
    is_mixed = isinstance(value, pd.DataFrame) and len(set(value.dtypes)) > 1
    return Field(value.to_numpy(object if is_mixed else None), tuple(value.axes), scale=scale)


def compare_field(name: str, expected: Field, actual: Field) -> Difference:
    """Compare the shapes, then the labels, then the values."""
    if expected is ABSENT or actual is ABSENT:
        return Difference(name, True, is_compared=False)
    shapes = expected.values.shape, actual.values.shape
    if (axis_pairs := _pair_axes(*shapes)) is None:
        return build_mismatch(name, "shape", *(" x ".join(map(str, x)) for x in shapes))
    for first, second in axis_pairs if expected.labels and actual.labels else ():
        labels = expected.labels[first], actual.labels[second]
        if mismatch := _find_label_mismatch(*labels, shapes[0][first]):
            index, *texts = mismatch
            return build_mismatch(name, f"{'column ' * bool(second)}label {index}", *texts)
    return _compare_values(name, expected.values.reshape(shapes[1]), actual)


@functools.lru_cache(maxsize=256)
def _pair_axes(expected: Shape, actual: Shape) -> tuple[tuple[int, int], ...] | None:
    """Return the axes that correspond, or None if the shapes differ by more than axes of size 1."""
    # R does not distinguish consistently between a vector and a matrix of one row or column.
    count = min(len(expected), len(actual))
    axes = (
        np.sort(np.argsort(np.equal(x, 1), stable=True)[:count]).tolist()
        for x in (expected, actual)
    )
    pairs = tuple(zip(*axes, strict=True))
    is_equal = all(expected[first] == actual[second] for first, second in pairs)
    return pairs if is_equal and math.prod(expected) == math.prod(actual) else None


@functools.lru_cache(maxsize=256)
def _build_exact_match(name: str, tolerance: float) -> Difference:
    """Return one shared object, since a recording has thousands of identical fields."""
    return Difference(name, True, tolerance=tolerance)


def build_mismatch(name: str, where: str, expected: str | None, actual: str) -> Difference:
    """Return a difference that has no numeric size."""
    return Difference(name, False, np.inf, np.inf, 0.0, where, expected, actual, np.inf)


def strip_column_suffix(label: object) -> str:
    """Return a variable's name without the suffix that AIDA gives its columns."""
    return _COLUMN_SUFFIX.sub("", str(label))


def list_r_labels(labels: pd.Index | list[Any]) -> list[Any]:
    """Return the labels as R shows them: 1, 2, 3, … for a default index."""
    if isinstance(labels, pd.Index) and labels.name is None and is_default_index(labels):
        return list(map(str, range(1, len(labels) + 1)))
    return labels if isinstance(labels, list) else labels.tolist()


def has_row_numbers(index: pd.Index) -> bool:
    """Return whether `index` may hold row numbers, which pandas counts from 0 and R from 1."""
    return index.dtype.kind in "iu" and index.name is None


def _find_label_mismatch(
    expected: Labels, actual: Labels, size: int
) -> tuple[int, str, str] | None:
    """Return the index and both texts of the first of the last `size` labels that differs."""
    if expected is None or actual is None or not size:
        return None
    r_labels = list_r_labels(expected)[-size:]
    labels = (actual if isinstance(actual, list) else actual.tolist())[-size:]
    # This common case needs no index, whose construction dominates the time of a small call.
    if labels == list(range(size)) and r_labels == list(map(str, range(1, size + 1))):
        return None
    if r_labels == list(map(str, labels)) or all(isinstance(x, str) and not x for x in r_labels):
        return None
    stacked = pd.Index(actual, tupleize_cols=False)
    index, texts = stacked[-size:].infer_objects(), list(map(strip_column_suffix, r_labels))
    if _is_only_numbered(texts, index, len(stacked) - size):
        return None
    pairings = [(r_labels, labels)]
    if has_row_numbers(index):
        pairings.append(([text.lstrip("IVX") for text in texts], (index + 1).tolist()))
    repeated_mask = stacked.duplicated()[-size:]
    matches = max(
        (list(map(_is_same_label, *x, repeated_mask, strict=True)) for x in pairings), key=sum
    )
    if all(matches):
        return None
    first = matches.index(False)
    return first, str(r_labels[first]), str(labels[first])


def _is_only_numbered(r_texts: list[str], index: pd.Index, stacked_count: int) -> bool:
    """Return whether one side only counts its rows, and the other does not reorder that count."""
    if has_row_numbers(index) and is_default_index(index):
        numbers = [int(x[1]) for x in map(_NUMBERED_LABEL.fullmatch, r_texts) if x]
        return len(numbers) == len(index) and numbers == sorted(set(numbers))
    is_generated = any(
        r_texts == [f"{prefix}{number}" for number in range(start, start + len(index))]
        for prefix, start in (("", 1), ("", stacked_count + 1), ("I", 1))
    )
    spellings = [index, index + 1] if index.dtype.kind in "iu" else [index]
    texts = (list(map(str, labels)) for labels in spellings)
    return is_generated and not any(x != r_texts and sorted(x) == sorted(r_texts) for x in texts)


def _is_same_label(expected: Any, actual: Any, is_repeated: bool) -> bool:
    if _is_missing(expected) or _is_missing(actual):
        return _is_missing(expected) and _is_missing(actual)
    text = str(expected)
    if str(actual) in (text, strip_column_suffix(text)):
        return True
    if isinstance(actual, pd.Timestamp) and isinstance(expected, str):
        # R formats a time in its own zone, and omits the trailing fields that are zero.
        remainder = f"{actual:%Y-%m-%d %H:%M:%S.%f}".removeprefix(text.replace("T", " "))
        return len(text) >= len("yyyy-mm-dd") and not remainder.strip("0 :.")
    # R appends a number to a repeated label, and writes 100000 as 1e+05.
    if is_repeated and re.fullmatch(rf"{re.escape(str(actual))}\.?\d+", text):
        return True
    if isinstance(actual, int | float) and _NUMBER_TEXT.fullmatch(text):
        return actual == (float(text) if isinstance(actual, float) else Decimal(text))
    return bool(expected == actual)


def _is_missing(cell: Any) -> bool:
    return pd.isna(cell) is True


def estimate_scale(values: FloatArray, *, by_row: bool = False) -> float | FloatArray:
    """Return the magnitudes whose rounding reaches each entry of `values`.

    A gross outlier, or a variable in a large unit, must not widen the tolerance of the others.
    So a row's scale is its largest entry; in a table, unless `by_row`, at most the column's median.
    """
    magnitudes = np.where(np.isfinite(values), np.abs(values), 0)
    nonzero = np.sort(magnitudes[magnitudes > 0])
    min_scale = _MIN_SCALE * min(float(nonzero[len(nonzero) // 2]), 1) if len(nonzero) else 0.0
    if values.ndim == 1:
        return min_scale
    scale = magnitudes.max(axis=tuple(range(1, values.ndim)), keepdims=True)
    if values.ndim == 2 and not by_row:
        deviations = np.sqrt(np.diag(magnitudes))
        bounds = np.outer(deviations, deviations)
        # A covariance matrix is symmetric, and bounded by the products of standard deviations.
        is_bounded = bounds.shape == values.shape and (magnitudes <= bounds * (1 + TOLERANCE)).all()
        if is_bounded and (np.abs(values - values.T) <= TOLERANCE * bounds).all():
            return bounds
        scale = np.minimum(scale, np.quantile(magnitudes, 0.5, axis=0, method="lower"))
    return np.maximum(scale, min_scale)


def _extract_numbers(values: NDArray[Any]) -> tuple[FloatArray, BoolArray]:
    """Return the numbers, with NaN for other cells, and the mask of the floats among them."""
    if values.dtype.kind in "biuf":
        return values.astype(np.float64), np.full(values.shape, values.dtype.kind == "f")
    cells = values.ravel()
    is_float = [isinstance(x, Real) and not isinstance(x, Integral) for x in cells]
    numbers = [float(x) if isinstance(x, Real | np.bool_) else np.nan for x in cells]
    return np.reshape(numbers, values.shape), np.reshape(is_float, values.shape)


def _is_same_cell(expected: Any, actual: Any) -> bool:
    is_missing = _is_missing(expected), _is_missing(actual)
    return all(is_missing) if any(is_missing) else np.array_equal(expected, actual)


def _compare_values(name: str, expected: NDArray[Any], actual: Field) -> Difference:
    values = actual.values
    if expected.dtype.kind in "biuf" and values.dtype.kind in "biuf":
        is_equal = (expected == values) | ((expected != expected) & (values != values))
    else:
        matches = map(_is_same_cell, expected.flat, values.flat, strict=True)
        is_equal = np.fromiter(matches, bool).reshape(values.shape)
    if np.count_nonzero(is_equal) == is_equal.size:
        tolerance = actual.tolerance if isinstance(actual.tolerance, float) else TOLERANCE
        return _build_exact_match(name, tolerance if values.dtype.kind == "f" else 0.0)
    (reference, is_r_float), (numbers, is_float) = map(_extract_numbers, (expected, values))
    tolerances = np.where(is_r_float & is_float, actual.tolerance, 0.0)
    scale = estimate_scale(reference) if actual.scale is None else actual.scale
    with np.errstate(all="ignore"):
        gaps = np.abs(reference - numbers)
        # Text and missing values have no difference, and integers above 2⁵³ none as floats.
        gaps = np.where(is_equal, 0, np.where(gaps > 0, gaps, np.inf))
        ratios = np.where(is_equal, 0, gaps / np.fmax(np.abs(reference), scale))
    ratios[np.isnan(ratios)] = np.inf
    is_failure = (ratios > tolerances) | np.isinf(gaps)
    agrees = not is_failure.any()
    worst = np.unravel_index(np.argmax(np.where(agrees | is_failure, ratios, -1)), gaps.shape)
    location = [
        str(index if labels is None else labels[int(index) - size])
        for index, size, labels in zip(
            worst, gaps.shape, actual.labels or (None,) * gaps.ndim, strict=True
        )
    ]
    return Difference(
        name,
        agrees,
        float(gaps[worst]),
        float(ratios[worst]),
        float(tolerances[worst]),
        ", ".join(location) if gaps.size > 1 else "",
        expected.item(*worst),
        values.item(*worst),
        0.0 if agrees else np.where(is_failure, gaps, 0),
    )

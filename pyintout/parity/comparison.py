"""The one comparison of an expected array, from R, with an actual one."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyintout._utils.arrays import FloatArray

TOLERANCE = 1e-9

_COLUMN_SUFFIX = re.compile(r"\.(Centers|Ranges|Lbnd|Ubnd)$")
_GENERATED_LABEL = re.compile(r"[IVX]?\d*")

type Labels = pd.Index | list[str | None] | None


@dataclass(frozen=True, eq=False, slots=True)
class Field:
    """One part of a result: an array, and the labels of each axis.

    Floats may differ by `tolerance` (one value, or one per entry) times `scale`, which defaults
    to the largest magnitude in the expected values. Other values must be identical.
    """

    values: NDArray[Any]
    labels: tuple[Labels, ...] = ()
    tolerance: float | FloatArray = TOLERANCE
    scale: float | None = None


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


def to_field(value: Any) -> Field:
    """Convert a scalar, array, Series or DataFrame; None gives an empty field."""
    if isinstance(value, np.ndarray) and value.ndim:
        return Field(value)
    if isinstance(value, Field):
        return value
    if isinstance(value, pd.Series | pd.DataFrame):
        return Field(value.to_numpy(), tuple(value.axes))
    return Field(np.array([] if value is None else value, copy=None, ndmin=1))


def compare_field(name: str, expected: Field, actual: Field) -> Difference:
    """Compare the shapes, then the labels, then the values."""
    shape = actual.values.shape
    if not actual.values.size and pd.isna(expected.values).all():
        return Difference(name, True)
    if expected.values.shape == shape:
        for expected_labels, actual_labels in zip(expected.labels, actual.labels, strict=False):
            if mismatch := _find_label_mismatch(expected_labels, actual_labels):
                return build_mismatch(name, *mismatch)
    # R does not distinguish consistently between vectors and one-column matrices.
    elif np.squeeze(expected.values).shape != np.squeeze(actual.values).shape:
        shapes = (" x ".join(map(str, field.values.shape)) for field in (expected, actual))
        return build_mismatch(name, "shape", *shapes)
    return _compare_values(name, expected.values.reshape(shape), actual)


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


def _find_label_mismatch(expected: Labels, actual: Labels) -> tuple[str, str, str] | None:
    """Return the position and both texts of the first label that differs."""
    if expected is None or actual is None:
        return None
    expected_labels = expected if isinstance(expected, list) else expected.tolist()
    if _are_generated(expected_labels, actual):
        return None
    actual_labels = actual if isinstance(actual, list) else actual.tolist()
    if expected_labels == actual_labels:
        return None
    for index, pair in enumerate(zip(expected_labels, actual_labels, strict=True)):
        if not _is_same_label(*pair):
            return f"label {index}", str(pair[0]), str(pair[1])
    return None


def _is_same_label(expected: Any, actual: Any) -> bool:
    if isinstance(actual, pd.Timestamp) and isinstance(expected, str):
        # R formats a time in its own zone, and omits the trailing fields that are zero.
        text = f"{actual:%Y-%m-%d %H:%M:%S.%f}"
        remainder = text.removeprefix(expected.replace("T", " "))
        return len(expected) >= len("yyyy-mm-dd") and not remainder.strip("0 :.")
    return str(actual) in (str(expected), strip_column_suffix(expected))


def _are_generated(expected_labels: list[Any], actual: Labels) -> bool:
    """Return whether R numbered an axis for which it had no labels."""
    has_integer_labels = isinstance(actual, pd.Index) and actual.dtype.kind in "iu"
    names = [label if isinstance(label, str) else "" for label in expected_labels]
    if has_integer_labels and "".join(names).isdecimal():
        return True
    if names and not _GENERATED_LABEL.fullmatch(strip_column_suffix(names[0])):
        return False
    names = list(map(strip_column_suffix, names))
    numbers = [str(number) for number in range(1, len(names) + 1)]
    if not any(names) or names in (numbers, [f"I{number}" for number in numbers]):
        return True
    return has_integer_labels and all(map(_GENERATED_LABEL.fullmatch, names))


def _compare_values(name: str, expected: NDArray[Any], actual: Field) -> Difference:
    values = actual.values
    tolerance = actual.tolerance if values.dtype.kind == "f" else 0.0
    if expected.dtype.kind in "biuf" and values.dtype.kind in "biuf":
        is_equal = expected == values
        if np.count_nonzero(is_equal) == is_equal.size and isinstance(tolerance, float):
            return _build_exact_match(name, tolerance)
        reference, numbers = expected.astype(np.float64), values.astype(np.float64)
        is_equal |= np.isnan(reference) & np.isnan(numbers)
        with np.errstate(invalid="ignore", over="ignore"):
            gaps = np.where(is_equal, 0, np.abs(reference - numbers))
        gaps[np.isnan(gaps)] = np.inf
        scale = actual.scale or np.abs(reference[np.isfinite(reference)]).max(initial=0) or 1.0
    else:
        is_equal = np.frompyfunc(_is_same_label, 2, 1)(expected, values).astype(bool)
        gaps, scale = np.where(is_equal, 0.0, np.inf), 1.0
    if not gaps.size:
        return Difference(name, True)
    tolerances = np.broadcast_to(tolerance, gaps.shape)
    failures = np.where(gaps > tolerances * scale, gaps, 0)
    agrees = not failures.any()
    worst = np.unravel_index(np.argmax(gaps if agrees else failures), gaps.shape)
    gap = float(gaps[worst])
    location = [
        str(index if labels is None else labels[int(index)])
        for index, labels in zip(worst, actual.labels or (None,) * gaps.ndim, strict=True)
    ]
    return Difference(
        name,
        agrees,
        gap,
        gap / float(scale),
        float(tolerances[worst]),
        ", ".join(location) if gap and gaps.size > 1 else "",
        expected.item(*worst) if gap else None,
        values.item(*worst) if gap else None,
        0.0 if agrees else failures,
    )

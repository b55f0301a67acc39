"""Array types, and the validation of numeric arguments."""

import dataclasses
import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pyintout.exceptions import InputError, InputTypeError, Subject, to_message_part

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]

# Results within this factor are tied, since a change of unit rounds equal values differently.
TIE_FACTOR = 1 + 1e-9
# Relative differences of inputs up to this are rounding errors, as between 0.3 / 3 and 0.1.
RELATIVE_ROUNDING = 16 * float(np.finfo(float).eps)
# Values per block of rows: 2 MB, which stays in cache and still outweighs each call's overhead.
_BLOCK_VALUE_COUNT = 1 << 18


def to_float_array(values: Any, name: Subject) -> FloatArray:
    """Return `values` as float64 with NaN for missing; it may share the input's memory."""
    if dataclasses.is_dataclass(values) and type(values).__module__.startswith("pyintout"):
        raise InputTypeError(
            t"{to_message_part(name)} must be numbers; got {type(values).__name__}. Pass the field "
            t"that contains them, or pass the result by its own keyword, such as fit= or mean="
        )
    is_pandas = isinstance(values, pd.DataFrame | pd.Series)
    try:
        array = values if is_pandas else np.asanyarray(values)
        dtypes = array.dtypes if isinstance(array, pd.DataFrame) else [array.dtype]
        # NumPy would drop an imaginary part, or count nanoseconds, without an error.
        if any(dtype.kind in "cmM" for dtype in dtypes):
            raise InputTypeError("got complex numbers, dates or durations")
        if is_pandas:
            return np.asarray(array.to_numpy(dtype=np.float64, na_value=np.nan))
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputTypeError(
            t"{to_message_part(name)} must contain only real numbers: {error}"
        ) from None


def validate_real(value: Any, name: Subject) -> float:
    """Return `value` as a float, if it is one finite number."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputTypeError(t"{to_message_part(name)} must be a number; got {value!r}")
    if not math.isfinite(value):
        raise InputError(t"{to_message_part(name)} must be finite; got {value!r}")
    return float(value)


def validate_integer(value: Any, name: Subject) -> int:
    """Return `value` as an int. An integral float is accepted, since R's literals are doubles."""
    if not validate_real(value, name).is_integer():
        raise InputError(t"{to_message_part(name)} must be an integer; got {value!r}")
    return int(value)


def iter_row_blocks(n_rows: int, values_per_row: int) -> Iterator[slice]:
    """Split `n_rows` into slices small enough for their temporary arrays to stay in cache."""
    step = max(1, _BLOCK_VALUE_COUNT // max(1, values_per_row))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def argsort_codes(codes: IndexArray) -> IndexArray:
    """Return the stable order of non-negative `codes`. NumPy sorts narrow integers by radix."""
    return codes.astype(np.min_scalar_type(codes.max(initial=0))).argsort(kind="stable")


def copy_read_only(values: ArrayLike) -> FloatArray:
    """Return a read-only, C-ordered float copy."""
    copy = np.array(values, dtype=np.float64, order="C")
    copy.setflags(write=False)
    return copy

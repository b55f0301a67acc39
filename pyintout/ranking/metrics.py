"""R's `dist` and `daisy`: distances between rows of numbers, and of mixed types."""

import math
import sys
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray, validate_real
from pyintout._utils.labels import align_vector
from pyintout._utils.messages import format_labels, validate_option
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.ranking import codes
from pyintout.ranking.codes import Metric
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.distances import Dist
from pyintout.ranking.tables import (
    TableLike,
    check_column_type,
    contains_numbers,
    to_numeric_columns,
    to_table,
)

_TERM_AND_SCALING = {
    "euclidean": (codes.SQUARE, codes.OVER_FRACTION_USED),
    "maximum": (codes.MAXIMUM, codes.UNSCALED),
    "manhattan": (codes.ABSOLUTE, codes.OVER_FRACTION_USED),
    "canberra": (codes.RELATIVE, codes.OVER_FRACTION_USED),
    "binary": (codes.BINARY, codes.WEIGHTED_MEAN),
    "minkowski": (codes.POWER, codes.OVER_FRACTION_USED),
}
type DaisyMetric = Literal["euclidean", "manhattan", "gower"]
type ColumnType = Literal[
    "numeric", "integer", "logratio", "ordered", "ordratio", "factor", "symm", "asymm"
]

_NUMERIC_TYPES = {"numeric", "integer", "logratio"}
_TERMS_BY_TYPE = {"factor": codes.MISMATCH, "symm": codes.MISMATCH, "asymm": codes.ASYMMETRIC}


def dist(x: TableLike, method: Metric = "euclidean", p: float = 2) -> Dist:
    """Compute the distances between the rows of a table of numbers, bit for bit as R does.

    A pair of rows skips the columns that are missing in either, and its sum is scaled up to
    compensate (not under ``"maximum"`` and ``"binary"``).
    A pair with no column left gets NaN.

    Parameters
    ----------
    x : pandas, Polars or Arrow table, or array_like of shape (n, p) or (n,)
    method : {"euclidean", "maximum", "manhattan", "canberra", "binary", "minkowski"}
        ``"canberra"`` skips a column where both values are 0. ``"binary"`` is Jaccard's distance
        between the sets of non-zero columns.
    p : float
        The power of the Minkowski distance.

    Returns
    -------
    Dist

    Examples
    --------
    >>> import pyintout as po
    >>> po.dist([[1, 1, 1], [1, None, 3], [4, 5, 1]]).to_numpy().round(4)
    array([2.4495, 5.    , 4.4159])
    """
    validate_option(method, Metric, "method")
    degree = validate_minkowski_degree(p, method, Parameter("p"))
    table = to_table(x, "x")
    coordinates = build_metric_coordinates(to_numeric_columns(table), method, degree)
    return Dist(coordinates.compute_condensed(), table.index, method)


def validate_minkowski_degree(p: float, metric: str | None, name: Parameter) -> float:
    """Return Minkowski's exponent as a float."""
    if validate_real(p, name) <= 0:
        raise InputError(t"{name} must be positive; got {p!r}")
    if p != 2 and metric != "minkowski":
        raise InputError(t'{name} applies only to the distance "minkowski"; got {metric!r}')
    return float(p)


def build_metric_coordinates(columns: FloatArray, metric: str, degree: float = 2.0) -> Coordinates:
    """Prepare a p × n array for one of R's metrics."""
    term, scaling = _TERM_AND_SCALING[metric]
    if metric == "binary":
        columns = np.where(np.isfinite(columns), columns != 0, np.nan)
    if metric in ("euclidean", "minkowski"):
        check_underflow(columns, degree)
    if metric == "minkowski":
        term = {1.0: codes.ABSOLUTE, 2.0: codes.SQUARE}.get(degree, term)
    else:
        degree = 0.0
    if metric not in ("canberra", "binary") and np.isfinite(columns).all():
        scaling = codes.NONE_MISSING
    p = len(columns)
    return Coordinates(columns, np.full(p, term, np.intp), np.ones(p), scaling, degree)


def check_underflow(columns: FloatArray, exponent: float) -> None:
    """Raise `InputError` if all differences between two distinct rows underflow at `exponent`.

    Such rows would be clustered as duplicates, in row order.
    """
    if exponent <= 1:
        return
    min_difference = sys.float_info.min ** (1 / exponent)
    # Distinct floats above this magnitude differ by at least `min_difference`.
    max_magnitude = 2 * min_difference / sys.float_info.epsilon
    if not columns[np.abs(columns) < max_magnitude].any():
        return
    columns = np.where(np.isfinite(columns), columns, 0.0)
    # Number each column's runs of close values, so that sorting makes close rows adjacent.
    run_indices = np.empty(columns.shape, np.intp)
    for k, column in enumerate(columns):
        values, value_indices = np.unique(column, return_inverse=True)
        is_run_start = np.diff(values, prepend=values[0]) >= min_difference
        run_indices[k] = is_run_start.cumsum()[value_indices]
    order = np.lexsort([*columns, *run_indices])
    differences = np.abs(np.diff(columns[:, order], axis=1)).max(axis=0)
    underflow_mask = (differences > 0) & (differences < min_difference)
    if underflow_mask.any():
        index = int(underflow_mask.argmax())
        first, second = sorted(order[index : index + 2])
        raise InputError(
            f"the rows at indices {first} and {second} differ by only {differences[index]:.3g}, "
            f"which underflows when it is raised to the power {exponent:g}; rescale the data, "
            "round it, or take logarithms"
        )


def daisy(
    x: TableLike,
    metric: DaisyMetric = "euclidean",
    stand: bool = False,
    type: Mapping[ColumnType, Hashable | Sequence[Hashable]] | None = None,
    weights: ArrayLike | Mapping[Hashable, float] | None = None,
) -> Dist:
    """Compute the distances between rows of numbers, categories and booleans, as R's cluster does.

    Gower's distance is the weighted mean, over the columns that both rows have, of a difference
    between 0 and 1. It is used on request, and whenever some column is not numeric.

    Parameters
    ----------
    x : DataFrame, or array_like of shape (n, p) or (n,)
    metric : {"euclidean", "manhattan", "gower"}
    stand : bool
        Center each column and divide it by its mean absolute deviation. This has no effect on
        Gower's distance, which divides by the range.
    type : mapping, optional
        From a type to the names or positions of its columns. ``"numeric"`` (the default for
        numbers) and ``"ordered"`` (for ordered categories) differ by a fraction of the range;
        so do ``"logratio"`` after log10, and ``"ordratio"`` after ranking the distinct values.
        ``"factor"`` (for text and other categories) and ``"symm"`` differ by 0 or 1. So does
        ``"asymm"`` (for booleans), which is skipped where both rows are false.
    weights : array_like of shape (p,), mapping or Series, optional
        Each column's weight in Gower's distance.

    Returns
    -------
    Dist

    References
    ----------
    Gower (1971), A general coefficient of similarity and some of its properties, Biometrics 27.

    Examples
    --------
    >>> import pandas as pd, pyintout as po
    >>> shops = pd.DataFrame({"staff": [2, 4, 10], "kind": ["cafe", "cafe", "bar"]})
    >>> po.daisy(shops).to_numpy()
    array([0.125, 1.   , 0.875])
    """
    validate_option(metric, DaisyMetric, "metric")
    table = to_table(x, "x")
    types = _resolve_column_types(table, type or {})
    coordinates = encode_typed_columns(table, types)
    check_finite_columns(coordinates, table.columns)
    if metric == "gower" or not _NUMERIC_TYPES.issuperset(types):
        if weights is not None:
            coordinates = coordinates._replace(weights=_validate_weights(weights, table.columns))
        return Dist(scale_to_unit_range(coordinates).compute_condensed(), table.index, "gower")
    if weights is not None and (_validate_weights(weights, table.columns) != 1).any():
        raise InputError(
            t"{Parameter('weights')} apply only to {Parameter('metric', 'gower')}; got {metric!r}"
        )
    columns = _standardize_columns(coordinates.columns) if stand else coordinates.columns
    coordinates = build_metric_coordinates(columns, metric)._replace(
        scaling=codes.TIMES_INVERSE_FRACTION
    )
    return Dist(coordinates.compute_condensed(), table.index, metric)


def encode_typed_columns(table: pd.DataFrame, types: list[str] | None = None) -> Coordinates:
    """Encode each column by its type. Gower's distance also requires `scale_to_unit_range`."""
    types = types or _resolve_column_types(table, {})
    columns = [_encode_column(table.iloc[:, j], column_type) for j, column_type in enumerate(types)]
    terms = np.array(
        [_TERMS_BY_TYPE.get(column_type, codes.ABSOLUTE) for column_type in types], np.intp
    )
    # R's NA is a signaling NaN, which `np.fmin` need not skip and on which arithmetic warns.
    values = np.where(np.isnan(columns), np.nan, columns)
    return Coordinates(values, terms, np.ones(len(types)), codes.WEIGHTED_MEAN)


def scale_to_unit_range(coordinates: Coordinates) -> Coordinates:
    """Map each column onto [0, 1]; a constant one becomes 0, so as `asymm` it never counts."""
    columns = coordinates.columns - np.fmin.reduce(coordinates.columns, axis=1, keepdims=True)
    ranges = np.fmax.reduce(columns, axis=1, keepdims=True)
    return coordinates._replace(columns=columns / np.where(ranges > 0, ranges, 1))


def check_finite_columns(coordinates: Coordinates, names: pd.Index) -> None:
    """Raise `InputError` if a column has an infinite value, and so no finite range or mean."""
    infinite_indices = np.flatnonzero(np.isinf(coordinates.columns).any(axis=1))
    if infinite_indices.size:
        raise InputError(
            t"these columns have infinite values: {format_labels(names[infinite_indices])}. "
            t"Correct them, or mark them as missing"
        )


def _resolve_column_types(
    table: pd.DataFrame, requested_types: Mapping[ColumnType, Any]
) -> list[str]:
    if not isinstance(requested_types, Mapping):
        raise InputTypeError(
            t"{Parameter('type')} must be a mapping such as {{'asymm': ['smoker']}}; "
            t"got {requested_types!r}"
        )
    types_by_index: dict[int, str] = {}
    for column_type, keys in requested_types.items():
        validate_option(column_type, ColumnType, "each key of type")
        for key in keys if pd.api.types.is_list_like(keys) else [keys]:
            if (
                types_by_index.setdefault(_get_column_index(table.columns, key), column_type)
                != column_type
            ):
                raise InputError(t"{Parameter('type')} assigns two types to the column {key!r}")
    return [
        types_by_index.get(j) or _infer_column_type(table.iloc[:, j]) for j in range(table.shape[1])
    ]


def _get_column_index(names: pd.Index, key: Any) -> int:
    if key in names:
        return names.tolist().index(key)
    if isinstance(key, Integral) and 0 <= int(key) < len(names):
        return int(key)
    raise InputError(
        t"{Parameter('type')} names the column {key!r}, but x has {format_labels(names)} "
        t"(positions 0 to {len(names) - 1})"
    )


def _infer_column_type(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "ordered" if column.cat.ordered else "factor"
    check_column_type(column)
    if pd.api.types.infer_dtype(column) == "boolean":
        return "asymm"
    return "numeric" if contains_numbers(column) else "factor"


def _encode_column(column: pd.Series, column_type: str) -> FloatArray:
    if column_type in _NUMERIC_TYPES:
        values: FloatArray = to_numeric_columns(column.to_frame())[0]
        if column_type != "logratio":
            return values
        if (values <= 0).any():
            raise InputError(t"the logratio column {column.name!r} must be positive")
        # NumPy's vectorized logarithm can differ from the C library's, and so from R's, by 1 ulp.
        return np.array([math.log10(value) for value in values])
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if is_categorical and column_type != "ordratio":
        level_codes, levels = column.cat.codes.to_numpy(), column.cat.categories
    else:
        level_codes, levels = pd.factorize(column, sort=column_type != "factor")
    is_binary = len(levels) <= 2 and (is_categorical or set(levels) <= {0, 1})
    if column_type in ("symm", "asymm") and not is_binary:
        raise InputError(
            t"the {column_type} column {column.name!r} must contain 0 and 1, booleans, or two "
            t"categories; it has {format_labels(levels)}"
        )
    return np.where(level_codes < 0, np.nan, level_codes)


def _validate_weights(weights: Any, names: pd.Index) -> FloatArray:
    if np.isscalar(weights):
        weights = [weights] * len(names)
    values = align_vector(weights, names, "weights")
    if (values < 0).any() or not values.any():
        raise InputError(t"{Parameter('weights')} must be non-negative and not all zero")
    return values


def _standardize_columns(columns: FloatArray) -> FloatArray:
    centered = columns - [[compute_extended_mean(column)] for column in columns]
    deviation = np.array([[compute_extended_mean(column)] for column in np.abs(centered)])
    return np.asarray(centered / np.where(deviation > 0, deviation, 1))


def compute_extended_mean(values: FloatArray) -> float:
    """Average the finite `values` as R's ``colMeans`` does on x86-64, on every platform.

    R sums in order, and then divides, in the x87 format, which Windows compilers and ARM do not
    have. Here each operation is exact, on integers, and is then rounded to that format.
    """
    fractions, exponents = np.frexp(values[np.isfinite(values)])
    significands = np.ldexp(fractions, 53).astype(np.int64).tolist()
    min_exponent, total = int(exponents.min(initial=0)), 0
    for significand, shift in zip(significands, (exponents - min_exponent).tolist(), strict=True):
        total = _round_to_extended(total + (significand << shift))
    # With 192 more bits, a truncated quotient cannot look like a tie.
    mean = _round_to_extended((total << 192) // max(len(significands), 1))
    return mean / (1 << (192 + 53 - min_exponent))


def _round_to_extended(value: int) -> int:
    """Round to 64 significant bits, with ties to even."""
    shift = value.bit_length() - 64
    if shift <= 0:
        return value
    return (value + (1 << (shift - 1)) - 1 + (value >> shift & 1)) >> shift << shift

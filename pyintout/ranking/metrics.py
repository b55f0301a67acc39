"""R's `dist`: six metrics, with missing values."""

import sys

import numpy as np

from pyintout._utils.arrays import FloatArray, validate_real
from pyintout._utils.messages import validate_option
from pyintout.exceptions import InputError, Parameter
from pyintout.ranking import codes
from pyintout.ranking.codes import Metric
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.distances import Dist
from pyintout.ranking.tables import TableLike, to_numeric_columns, to_table

_TERM_AND_SCALING = {
    "euclidean": (codes.SQUARE, codes.OVER_FRACTION_USED),
    "maximum": (codes.MAXIMUM, codes.UNSCALED),
    "manhattan": (codes.ABSOLUTE, codes.OVER_FRACTION_USED),
    "canberra": (codes.RELATIVE, codes.OVER_FRACTION_USED),
    "binary": (codes.BINARY, codes.WEIGHTED_MEAN),
    "minkowski": (codes.POWER, codes.OVER_FRACTION_USED),
}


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

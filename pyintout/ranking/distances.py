"""`Dist`: the distances between all pairs of rows, stored as R stores them."""

import math
from collections.abc import Hashable, Iterable
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from scipy.spatial.distance import squareform

from pyintout._utils.arrays import FloatArray, copy_read_only, to_float_array
from pyintout._utils.labels import get_label_indices, is_default_index
from pyintout._utils.memory import check_available_memory
from pyintout.exceptions import InputError, InterfaceText, Parameter
from pyintout.ranking.tables import TableLike
from pyintout.tables.frames import to_pandas

_GROUPING_OPTION = InterfaceText("outliers_ranking_by", "--by")
FEWER_ROWS_HINT = t"Rank within groups ({_GROUPING_OPTION}), or select fewer rows."


def get_row_offset(row: int, n: int) -> int:
    """Return the condensed index of the distance from `row` to the next row."""
    return row * (2 * n - row - 1) // 2


def get_matrix_bytes(n: int) -> int:
    """Return the size of the condensed distances between n rows."""
    return 8 * get_row_offset(n, n)


def resolve_row_labels(labels: Iterable[Hashable] | None, n: int) -> pd.Index:
    """Return one label for each of n rows; by default their indices."""
    if labels is None:
        return pd.RangeIndex(n)
    index = labels if isinstance(labels, pd.Index) else pd.Index(list(cast(Any, to_pandas(labels))))
    if len(index) != n:
        raise InputError(t"{Parameter('labels')} has {len(index):,} entries for {n:,} rows")
    return index


class Dist:
    """The distances between all pairs of n rows: R's ``dist`` object.

    Parameters
    ----------
    values : array_like of shape (n (n - 1) / 2,)
        The distances from row 0 to each later row, then from row 1, and so on: the order of R's
        ``dist`` and of SciPy's ``pdist``. NaN marks a pair with no distance.
    labels : sequence of length n, optional
        The rows' labels; their indices by default.
    method : str, optional
        The name of the metric, for display.

    Examples
    --------
    >>> import pyintout as po
    >>> po.Dist([1.0, 3.0, 2.0], ["a", "b", "c"]).to_frame()
         a    b    c
    a  0.0  1.0  3.0
    b  1.0  0.0  2.0
    c  3.0  2.0  0.0
    """

    def __init__(
        self, values: ArrayLike, labels: Iterable[Hashable] | None = None, method: str | None = None
    ) -> None:
        values = to_float_array(to_pandas(values), "values")
        n = (1 + math.isqrt(1 + 8 * values.size)) // 2
        if values.ndim != 1 or get_row_offset(n, n) != values.size:
            raise InputError(
                t"{Parameter('values')} must be the n(n - 1)/2 distances between n rows; got shape "
                t"{values.shape}. For a square matrix, use Dist.from_square"
            )
        self.labels = resolve_row_labels(labels, n)
        self.method = method
        # A read-only array that owns its memory cannot change, so it needs no copy.
        if values.flags.writeable or not values.flags.owndata:
            check_available_memory(
                values.nbytes, f"copying the distances of {n:,} rows", "Use fewer rows."
            )
            values = copy_read_only(values)
        self._values = values

    @classmethod
    def from_square(cls, m: TableLike) -> Self:
        """Read the distances from a symmetric n × n matrix with a zero diagonal.

        A data frame supplies the labels. Like R's ``as.dist``, this keeps the lower triangle.

        Examples
        --------
        >>> import pyintout as po
        >>> po.Dist.from_square([[0, 1, 3], [1, 0, 2], [3, 2, 0]]).to_numpy()
        array([1., 3., 2.])
        """
        table = to_pandas(m)
        # Not a `Parameter`: on the command line, --m is another option.
        name = InterfaceText("m", "the distance table")
        matrix = to_float_array(table, t"{name}")
        if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
            raise InputError(
                t"{name} must be a square matrix of distances; got shape {matrix.shape}"
            )
        n = len(matrix)
        labels, columns = resolve_row_labels(None, n), np.arange(n)
        if isinstance(table, pd.DataFrame):
            labels = table.columns if is_default_index(table.index) else table.index
            if table.columns.isin(labels).all():
                columns = get_label_indices(labels, table.columns, n, t"{name}")
        # Rounding in other tools can leave a matrix slightly asymmetric, or its diagonal non-zero.
        tolerance = 1e-6 * np.abs(matrix[0]).max(initial=0, where=np.isfinite(matrix[0]))
        values = allocate_condensed(n)
        for i in range(n):
            lower, upper = matrix[i:, columns[i]], matrix[i, columns[i:]]
            if abs(lower[0]) > tolerance:
                raise InputError(
                    t"{name} has {lower[0]:g} on its diagonal, at {labels[i]!r}; expected 0"
                )
            with np.errstate(invalid="ignore"):
                asymmetric_mask = np.abs(lower - upper) > tolerance
            asymmetric_mask |= np.isnan(lower) & ~np.isnan(upper)
            if asymmetric_mask.any():
                j = int(asymmetric_mask.argmax())
                raise InputError(
                    t"{name} is not symmetric: rows {labels[i]!r} and {labels[i + j]!r} are both "
                    t"{upper[j]:g} and {lower[j]:g} apart"
                )
            values[get_row_offset(i, n) : get_row_offset(i + 1, n)] = lower[1:]
        values.setflags(write=False)
        return cls(values, labels)

    @property
    def n_rows(self) -> int:
        """The number of rows, n."""
        return len(self.labels)

    def to_numpy(self) -> FloatArray:
        """Return the n (n - 1) / 2 condensed distances, read-only."""
        view: FloatArray = self._values.view()
        view.setflags(write=False)
        return view

    def to_frame(self) -> pd.DataFrame:
        """Return the labeled n × n matrix."""
        n = self.n_rows
        check_available_memory(
            8 * n * n, f"a square matrix of {n:,} rows", "Use to_numpy() instead."
        )
        return pd.DataFrame(squareform(self._values), self.labels, self.labels, copy=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return np.array(self.to_numpy(), dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        metric = f"{self.method} distances" if self.method else "distances"
        return f"<Dist: {metric} between {self.n_rows:,} rows>"


def allocate_condensed(n: int) -> FloatArray:
    """Allocate the distances between n rows, or raise `TooLargeError`."""
    check_available_memory(
        get_matrix_bytes(n), f"the distance matrix of {n:,} rows", FEWER_ROWS_HINT
    )
    return np.empty(get_row_offset(n, n))

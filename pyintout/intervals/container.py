"""`IntData`: a labeled table of intervals, with its latent moments."""

import html
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout._utils.labels import CopyOnAccessMixin, Indexer, get_label_indices, is_default_index
from pyintout._utils.messages import format_interval, validate_option
from pyintout.exceptions import (
    InputError,
    InputTypeError,
    InterfaceText,
    Parameter,
    Subject,
    to_message_part,
)
from pyintout.intervals.inputs import (
    check_cells,
    check_labels,
    read_points,
    validate_record_counts,
    validate_value_pair,
)
from pyintout.intervals.latent.moments import Latent, LatentCase

_ALL_ROWS = slice(None)
_SORT_BOUNDS = InterfaceText(
    "read the table with read_intervals(..., sort_bounds=True)", "use --sort-bounds"
)


@dataclass(frozen=True, eq=False, repr=False)
class IntData(CopyOnAccessMixin):
    """An immutable table of n observations by p intervals.

    Build one with `int_data`, `micro2int_data`, `read_intervals` or `from_points`. Selecting with
    ``[]``, `loc` or `iloc` works as in pandas, and always returns an `IntData`. A missing interval
    is NaN in its center, its range and both bounds.

    Attributes
    ----------
    index, columns : pandas.Index
        The labels of the rows and the names of the variables.
    latent : Latent
        The moments of the latent variables.

    Examples
    --------
    >>> import pyintout as po
    >>> cards = po.datasets.load_creditcard().int_data
    >>> cards.loc[["1_1", "1_2"], ["Food", "Gas"]]
                   Food             Gas
    1_1  [20.81, 29.38]  [13.01, 24.42]
    1_2  [21.44, 29.18]  [16.08, 22.86]
    <BLANKLINE>
    [2 rows x 2 intervals; latent: U_id_symmetric, Triang]
    """

    # Both forms are kept as they were given, because converting between them rounds.
    center_values: FloatArray
    range_values: FloatArray
    _bounds: tuple[FloatArray, FloatArray] | None
    latent: Latent
    index: pd.Index
    columns: pd.Index
    _micro_units: IndexArray | None

    def __post_init__(self) -> None:
        for values in (self.center_values, self.range_values, *(self._bounds or ())):
            values.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self.__post_init__()

    @classmethod
    def from_bounds(
        cls,
        lower: FloatArray,
        upper: FloatArray,
        latent: Latent,
        index: pd.Index,
        columns: pd.Index,
        nb_micro_units: ArrayLike | None = None,
        *,
        allow_missing: bool = False,
    ) -> Self:
        """Validate and copy two n × p arrays of bounds.

        With `allow_missing`, an interval with a NaN bound is missing; otherwise it is an error.
        """
        lower, upper = validate_value_pair(lower, upper, "bound", index, columns, allow_missing)
        hint = (
            t"check that {Parameter('seq')} pairs the right columns; if it does, correct the "
            t"cells, or {_SORT_BOUNDS}"
        )
        check_cells(lower > upper, "lower bound above upper bound", index, columns, hint)
        counts = validate_record_counts(nb_micro_units, index)
        centers, ranges = (lower + upper) / 2, upper - lower
        return cls(centers, ranges, (lower, upper), latent, index.copy(), columns.copy(), counts)

    @classmethod
    def from_centers(
        cls,
        centers: FloatArray,
        ranges: FloatArray,
        latent: Latent,
        index: pd.Index,
        columns: pd.Index,
        nb_micro_units: ArrayLike | None = None,
        *,
        allow_missing: bool = False,
    ) -> Self:
        """Validate and copy two n × p arrays of centers and ranges.

        With `allow_missing`, an interval with a NaN center or range is missing.
        """
        centers, ranges = validate_value_pair(
            centers, ranges, "center or range", index, columns, allow_missing
        )
        check_cells(ranges < 0, "negative range", index, columns)
        counts = validate_record_counts(nb_micro_units, index)
        return cls(centers, ranges, None, latent, index.copy(), columns.copy(), counts)

    @classmethod
    def from_points(cls, table: pd.DataFrame | ArrayLike, *, allow_missing: bool = True) -> Self:
        """Build intervals of zero range from a table of ordinary numbers.

        Parameters
        ----------
        table : DataFrame or array-like of shape (n, p)
            A pandas, Polars or Arrow table with one column per variable. Text, dates and
            identifiers such as ``id`` are not variables; as in `int_data`, the first unique such
            column labels rows that have no labels.
        allow_missing : bool, default True
            Keep missing values as missing intervals; otherwise they are an error.

        Examples
        --------
        >>> IntData.from_points(pd.DataFrame({"item": ["a", "b"], "price": [9.5, 12]}))
             price
        item
        a      9.5
        b       12
        <BLANKLINE>
        [2 rows x 1 variables; points]
        """
        values, index, columns = read_points(table)
        ranges = np.zeros_like(values)
        values, ranges = validate_value_pair(values, ranges, "value", index, columns, allow_missing)
        latent = Latent.build_uniform(len(columns))
        return cls(values, ranges, None, latent, index.copy(), columns.copy(), None)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of variables."""
        return len(self.index), len(self.columns)

    @property
    def is_points(self) -> bool:
        """Whether at least one interval is not missing, and no range is positive."""
        return not (self.range_values > 0).any() and not self.missing_mask.all()

    @property
    def missing_mask(self) -> BoolArray:
        """Whether each interval is missing, as an n × p array."""
        return np.isnan(self.center_values)

    @property
    def centers(self) -> pd.DataFrame:
        """The midpoints, n × p."""
        return self._build_frame(self.center_values)

    @property
    def ranges(self) -> pd.DataFrame:
        """The full widths, n × p."""
        return self._build_frame(self.range_values)

    @property
    def lower(self) -> pd.DataFrame:
        """The lower bounds, n × p."""
        return self._build_frame(self._get_bounds()[0])

    @property
    def upper(self) -> pd.DataFrame:
        """The upper bounds, n × p."""
        return self._build_frame(self._get_bounds()[1])

    @property
    def latent_case(self) -> LatentCase:
        """``"U_id_symmetric"``, ``"U_id"`` or ``"General"``."""
        return self.latent.case

    @property
    def latent_dist(self) -> str | tuple[str, ...] | None:
        """The latent distribution's name, one per variable if they differ, or None if unknown."""
        return self.latent.dist

    @property
    def latent_param(self) -> list[Any]:
        """The latent moments as R lists them: ``[δ]``, ``[δ, E(U)]`` or ``[E, diag(ψ)]``."""
        return self.latent.param

    @property
    def nb_micro_units(self) -> "pd.Series[int] | None":
        """The number of raw records aggregated into each row, if known."""
        if self._micro_units is None:
            return None
        return pd.Series(self._micro_units, self.index, name="nb_micro_units", copy=True)

    @property
    def loc(self) -> Indexer[Self]:
        """Select rows, or rows and variables, by label or mask."""
        return Indexer(self._select, self.index, self.columns, by_label=True)

    @property
    def iloc(self) -> Indexer[Self]:
        """Select rows, or rows and variables, by position."""
        return Indexer(self._select, self.index, self.columns, by_label=False)

    def __len__(self) -> int:
        return len(self.index)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.columns)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise InputTypeError(
            "an IntData is not one array: use .lower and .upper, or .centers and .ranges"
        )

    def __getitem__(self, key: Any) -> Self:
        if isinstance(key, slice):
            return self.iloc[key]
        is_mask = not isinstance(key, Hashable) and pd.api.types.infer_dtype(key) == "boolean"
        return self.loc[key] if is_mask else self.loc[:, key]

    def __eq__(self, other: object) -> bool:
        return self.equals(other) if isinstance(other, IntData) else NotImplemented

    def __repr__(self) -> str:
        cells, max_rows = self._format_visible_cells()
        table = cells.to_string(
            max_rows=max_rows,
            max_cols=pd.get_option("display.max_columns"),
            line_width=pd.get_option("display.width"),
        )
        return f"{table}\n\n[{self._format_footer()}]"

    def _repr_html_(self) -> str:
        cells, max_rows = self._format_visible_cells()
        max_columns = pd.get_option("display.max_columns") or None
        table = cells.to_html(max_rows=max_rows, max_cols=max_columns, border=0)
        return f"<div>{table}<p>{html.escape(self._format_footer())}</p></div>"

    def equals(self, other: object) -> bool:
        """Whether `other` has the same labels, intervals and latent moments; also ``==``."""
        if not (
            isinstance(other, IntData)
            and self.index.equals(other.index)
            and self.columns.equals(other.columns)
            and self.latent.same_moments(other.latent)
        ):
            return False
        is_equal = partial(np.array_equal, equal_nan=True)
        return (
            is_equal(self.center_values, other.center_values)
            and is_equal(self.range_values, other.range_values)
        ) or all(map(is_equal, self._get_bounds(), other._get_bounds(), strict=True))

    def isna(self) -> pd.DataFrame:
        """Return whether each interval is missing, as an n × p table."""
        return pd.DataFrame(self.missing_mask, self.index, self.columns)

    def dropna(self, *, how: Literal["any", "all"] = "any") -> Self:
        """Drop the rows in which any interval is missing or, with ``how="all"``, all are."""
        validate_option(how, Literal["any", "all"], "how")
        dropped_mask = (np.any if how == "any" else np.all)(self.missing_mask, axis=1)
        return self.iloc[~dropped_mask] if dropped_mask.any() else self

    def take(self, indices: ArrayLike, axis: Literal[0, 1] = 0) -> Self:
        """Select rows or variables by position, as scikit-learn's cross-validation does."""
        return self.iloc[:, indices] if axis else self.iloc[np.asarray(indices)]

    def head(self, n: int = 5) -> Self:
        """Return the first `n` rows."""
        return self.iloc[:n]

    def tail(self, n: int = 5) -> Self:
        """Return the last `n` rows."""
        return self.iloc[-n:] if n else self.iloc[:0]

    def describe(self) -> pd.DataFrame:
        """Summarize the centers and the ranges of each variable, as R's ``summary`` does."""
        return pd.concat({"centers": self.centers.describe(), "ranges": self.ranges.describe()})

    def to_frame(self) -> pd.DataFrame:
        """Return one column of closed `pandas.Interval` per variable; `int_data` reads it back."""
        lower, upper = self._get_bounds()
        cells = {
            j: pd.arrays.IntervalArray.from_arrays(lower[:, j], upper[:, j], "both", copy=True)
            for j in range(len(self.columns))
        }
        return pd.DataFrame(cells, index=self.index).set_axis(self.columns, axis=1)

    def with_latent(self, latent: Latent) -> Self:
        """Return the same intervals under other latent moments, such as a fit's."""
        if len(latent.means) != len(self.columns):
            raise InputError(f"latent has {len(latent.means)} variables, not {len(self.columns)}")
        return replace(self, latent=latent)

    def relabelled(
        self, index: pd.Index, columns: pd.Index, nb_micro_units: ArrayLike | None = None
    ) -> Self:
        """Return the same intervals under other labels and, if given, other counts of records."""
        check_labels(self.shape, index, columns)
        new_counts = validate_record_counts(nb_micro_units, index)
        counts = self._micro_units if new_counts is None else new_counts
        return replace(self, index=index.copy(), columns=columns.copy(), _micro_units=counts)

    @classmethod
    def concat(cls, parts: Iterable[IntData], *, ignore_index: bool = False) -> Self:
        """Stack rows, as R's ``rbind`` does, matching variables by name.

        The parts must have the same latent parameters. The rows are renumbered if no part has
        labels, or with ``ignore_index=True``.
        """
        parts = [require_int_data(part, "each part", 0, allow_missing=True) for part in parts]
        if not parts:
            raise InputError("parts is empty: there is nothing to concatenate")
        first = parts[0]
        parts = [part.aligned_to(first.columns, f"part {k}") for k, part in enumerate(parts)]
        for k, part in enumerate(parts):
            if not part.latent.same_moments(first.latent):
                raise InputError(
                    f"the latent parameters of part {k} differ from those of part 0; "
                    "give it the same ones with part.with_latent(first.latent)"
                )
        index = first.index.append([part.index for part in parts[1:]])
        if ignore_index or all(is_default_index(part.index) for part in parts):
            index = pd.RangeIndex(len(index))
        check_labels((len(index), first.shape[1]), index, first.columns)
        arrays = [(part.center_values, part.range_values, *part._get_bounds()) for part in parts]
        centers, ranges, lower, upper = map(np.concatenate, zip(*arrays, strict=True))
        counts = [part._micro_units for part in parts if part._micro_units is not None]
        micro_units = np.concatenate(counts) if len(counts) == len(parts) else None
        return cls(centers, ranges, (lower, upper), first.latent, index, first.columns, micro_units)

    def aligned_to(self, columns: pd.Index, name: Subject = "data") -> Self:
        """Return the variables in the order of `columns`; `name` is for the error message."""
        order = get_label_indices(columns, self.columns, len(self.columns), name)
        return self if np.array_equal(order, np.arange(len(order))) else self.iloc[:, order]

    def _select(self, rows: IndexArray, variables: IndexArray) -> Self:
        index, columns = self.index[rows], self.columns[variables]
        # An empty selection of rows is valid, as in pandas; `require_int_data` rejects it.
        if len(rows) or not len(variables):
            # The data of an explanation keeps the labels of its table, even if they repeat.
            unique_index = index if self.index.is_unique else pd.RangeIndex(len(rows))
            check_labels((len(rows), len(variables)), unique_index, columns)
        cells = np.ix_(rows, variables)
        return type(self)(
            self.center_values[cells],
            self.range_values[cells],
            self._bounds and (self._bounds[0][cells], self._bounds[1][cells]),
            self.latent.take(variables),
            index,
            columns,
            None if self._micro_units is None else self._micro_units[rows],
        )

    def _get_bounds(self, rows: IndexArray | slice = _ALL_ROWS) -> tuple[FloatArray, FloatArray]:
        if self._bounds is not None:
            return self._bounds[0][rows], self._bounds[1][rows]
        half_ranges = self.range_values[rows] / 2
        return self.center_values[rows] - half_ranges, self.center_values[rows] + half_ranges

    def _format_visible_cells(self) -> tuple[pd.DataFrame, int | None]:
        """Return the rows to display as text, and their maximum count if they are truncated."""
        rows, max_rows = np.arange(len(self)), None
        if 0 < (limit := pd.get_option("display.max_rows") or 0) < len(self):
            max_rows = min(pd.get_option("display.min_rows") or limit, limit)
            # pandas prints an ellipsis only if it is given more rows than it displays.
            edge_count = max_rows // 2 + 1
            rows = np.union1d(rows[:edge_count], rows[-edge_count:])
        digits = pd.get_option("display.precision") + 1
        format_bounds = partial(format_interval, digits=digits, collapse=self.is_points)
        cells: Any = np.frompyfunc(format_bounds, 2, 1)(*self._get_bounds(rows))
        cells[cells == ""] = "NaN"
        return pd.DataFrame(cells, self.index[rows], self.columns), max_rows

    def _format_footer(self) -> str:
        size, dist = f"{len(self)} rows x {len(self.columns)}", self.latent.dist
        if self.is_points:
            return f"{size} variables; points"
        names = dict.fromkeys(dist if isinstance(dist, tuple) else [dist or "given parameters"])
        return f"{size} intervals; latent: {self.latent.case}, {'/'.join(names)}"

    def _build_frame(self, values: FloatArray) -> pd.DataFrame:
        return pd.DataFrame(values, self.index, self.columns, copy=True)


def require_int_data(
    data: object, name: Subject = "data", min_rows: int = 1, *, allow_missing: bool = False
) -> IntData:
    """Return `data` if it is an `IntData` with `min_rows` rows and no missing interval."""
    subject = to_message_part(name)
    if not isinstance(data, IntData):
        raise InputTypeError(
            t"{subject} must be an IntData, not {type(data).__name__}; "
            t"build one with int_data, micro2int_data, read_intervals or IntData.from_points"
        )
    if len(data) < min_rows:
        raise InputError(t"{subject} has {len(data)} row(s), and needs at least {min_rows}")
    if not allow_missing:
        hint = InterfaceText("drop the incomplete rows with dropna()", "remove the incomplete rows")
        problem = t"{subject} has missing intervals"
        check_cells(data.missing_mask, problem, data.index, data.columns, t"{hint}")
    return data

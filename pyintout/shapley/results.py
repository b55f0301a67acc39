"""One labeled matrix for each row, backed by a single array."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.labels import CopyOnAccessMixin, RowIndexer
from pyintout._utils.memory import check_available_memory
from pyintout.exceptions import InputTypeError
from pyintout.intervals.latent.moments import Latent
from pyintout.shapley.kernels import PairOrder, build_top_pairs_frame, select_top_pairs

_BYTES_PER_LONG_FORM_LINE = 64


@dataclass(frozen=True, eq=False, repr=False)
class _RowMatrices(CopyOnAccessMixin, Mapping[Hashable, pd.DataFrame]):
    _values: FloatArray
    index: pd.Index
    columns: pd.Index

    def __post_init__(self) -> None:
        self._values.setflags(write=False)

    def __getitem__(self, label: Hashable) -> pd.DataFrame:
        if not isinstance(label, Hashable):
            raise InputTypeError("[] takes one row's label; select several with .loc[labels]")
        position = self.index.get_loc(label)
        if not isinstance(position, int | np.integer):
            raise KeyError(label)
        return pd.DataFrame(self._values[position], self._matrix_rows, self.columns, copy=True)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.index)

    def __len__(self) -> int:
        return len(self.index)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, type(self))
            and self.index.equals(other.index)
            and self.columns.equals(other.columns)
            and np.array_equal(self._values, other._values)
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> FloatArray:
        return np.array(self._values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        _, height, width = self._values.shape
        first = f"; the first, {self.index[0]!r}:\n{self[self.index[0]]}" if len(self) else ""
        size = f"a {height} x {width} matrix for each of {len(self)} rows"
        return f"{type(self).__name__}: {size}{first}"

    @property
    def loc(self) -> RowIndexer[Self]:
        """Select rows by label or mask."""
        return RowIndexer(self._take, self.index, by_label=True)

    @property
    def iloc(self) -> RowIndexer[Self]:
        """Select rows by position."""
        return RowIndexer(self._take, self.index, by_label=False)

    def to_numpy(self) -> FloatArray:
        """Return all the matrices as one read-only array, without copying."""
        return self._values

    @property
    def _matrix_rows(self) -> pd.Index:
        return self.columns

    def _take(self, rows: IndexArray) -> Self:
        rows = pd.unique(rows)  # A mapping has each key once.
        return replace(self, _values=self._values[rows], index=self.index[rows])

    def _build_long_form(self, *names: str) -> pd.DataFrame:
        size = self._values.size
        check_available_memory(
            _BYTES_PER_LONG_FORM_LINE * size, f"a table of {size:,} lines", "Select rows first."
        )
        n, height, width = self._values.shape
        labels = (
            self.index.to_flat_index().repeat(height * width),
            self._matrix_rows[np.tile(np.arange(height).repeat(width), n)],
            self.columns[np.tile(np.arange(width), n * height)],
        )
        return pd.DataFrame(
            dict(zip(("row", *names), (*labels, self._values.ravel()), strict=True))
        )


class Interactions(_RowMatrices):
    """Shapley interactions: a mapping from each row's label to its p × p DataFrame.

    Attributes
    ----------
    index, columns : pandas.Index
        The labels of the rows and the names of the variables.
    """

    def to_frame(self) -> pd.DataFrame:
        """Return the long form, with columns ``row, variable_1, variable_2, interaction``."""
        return self._build_long_form("variable_1", "variable_2", "interaction")

    def top_pairs(self, k: int = 1, *, order: PairOrder = "positive") -> pd.DataFrame:
        """Return each row's `k` pairs of variables with the largest interactions.

        Parameters
        ----------
        k : int
        order : {"positive", "absolute"}
            ``"positive"`` lists only pairs that increase d². ``"absolute"`` orders all pairs by
            the absolute value of their interaction.

        Returns
        -------
        DataFrame
            `k` lines per row, largest first, with ``variable_1, variable_2, interaction``. They
            are missing where a row has fewer than `k` such pairs.
        """
        select = partial(select_top_pairs, self._values.__getitem__, *self._values.shape[:2])
        return build_top_pairs_frame(select, self.index, self.columns, k, order)


@dataclass(frozen=True, eq=False, repr=False)
class Decomposition(_RowMatrices):
    """Shapley values by source: a mapping from each row's label to its terms × p DataFrame.

    Attributes
    ----------
    index, columns : pandas.Index
        The labels of the rows and the names of the variables.
    terms : pandas.Index
        ``Centers``, ``Ranges`` and, unless the latent case is symmetric, ``CentersRanges``.
    """

    terms: pd.Index

    def to_frame(self) -> pd.DataFrame:
        """Return the long form, with columns ``row, term, variable, shapley``."""
        return self._build_long_form("term", "variable", "shapley")

    @property
    def _matrix_rows(self) -> pd.Index:
        return self.terms


def get_terms(latent: Latent) -> pd.Index:
    """Return the terms of a decomposition; the cross term is zero in the symmetric case."""
    terms = pd.Index(["Centers", "Ranges", "CentersRanges"])
    return terms[:2] if latent.case == "U_id_symmetric" else terms

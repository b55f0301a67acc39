"""The per-row results that an explanation has, under one fit or under a fit per group."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray, IndexArray, iter_row_blocks
from pyintout._utils.labels import CopyOnAccessMixin, select_indices
from pyintout.intervals.container import IntData
from pyintout.intervals.geometry import Geometry
from pyintout.robust.thresholds import compare_with_limits
from pyintout.shapley import kernels
from pyintout.shapley.counterfactuals import Counterfactuals, compute_counterfactuals
from pyintout.shapley.pairs import PairOrder, build_top_pairs_frame
from pyintout.shapley.results import Decomposition, Interactions, get_terms
from pyintout.tables.frames import to_pandas

type RowSelection = Hashable | Sequence[Hashable] | ArrayLike | slice


class ExplanationBase(CopyOnAccessMixin, ABC):
    """Base of explanations; `_limits` are each row's lower and upper limit for d²."""

    data: IntData
    distance: "pd.Series[float]"
    _limits: tuple[FloatArray, FloatArray]

    @abstractmethod
    def _iter_geometries(self, indices: IndexArray) -> Iterator[tuple[Geometry, IndexArray]]:
        """Yield each geometry with the ascending positions in `indices` of its rows.

        A row that is at no yielded position has NaN results.
        """

    @abstractmethod
    def _summarize(self) -> tuple[list[str], pd.DataFrame]:
        """Return the heading lines and the table of outliers for the text and HTML display."""

    def __repr__(self) -> str:
        lines, table = self._summarize()
        return "\n".join(lines if table.empty else [*lines, table.to_string(max_rows=20)])

    def _repr_html_(self) -> str:
        lines, table = self._summarize()
        heading = "".join(f"<p>{escape(line)}</p>" for line in lines)
        return heading if table.empty else heading + table.to_html(max_rows=20, border=0)

    @property
    def limit(self) -> "pd.Series[float]":
        """Each row's upper limit for d²; NaN for a row that is not judged."""
        return pd.Series(self._limits[1], self.data.index, name="limit", copy=True)

    @property
    def is_outlier(self) -> "pd.Series[bool]":
        """Whether each row is beyond its limit; False for a row that is not judged."""
        is_below, is_above = compare_with_limits(np.asarray(self.distance), *self._limits)
        return pd.Series(is_below | is_above, self.data.index, name="is_outlier")

    @property
    def is_judged(self) -> "pd.Series[bool]":
        """Whether each row has a verdict, which requires at least one observed variable."""
        return self.distance.notna().rename("is_judged")

    @cached_property
    def shapley(self) -> pd.DataFrame:
        """The Shapley values, n × p; NaN for a missing interval."""
        data = self.data
        values = self._apply_kernel(kernels.fill_shapley_values, self._select(None), data.shape[1:])
        return pd.DataFrame(values, data.index, data.columns, copy=False)

    def interactions(self, rows: RowSelection | None = None) -> Interactions:
        """Return the interactions of `rows` (labels or a mask); by default of all rows."""
        return self._compute_interactions(self._select(rows))

    def iter_interaction_frames(self, rows: RowSelection | None = None) -> Iterator[pd.DataFrame]:
        """Yield ``interactions(rows).to_frame()`` in blocks of rows, in bounded memory."""
        indices = self._select(rows)
        for block in iter_row_blocks(len(indices), self.data.shape[1] ** 2):
            yield self._compute_interactions(indices[block]).to_frame()

    def decomposition(self, rows: RowSelection | None = None) -> Decomposition:
        """Return the decomposition of `rows` (labels or a mask); by default of all rows."""
        data, indices = self.data, self._select(rows)
        latents = (geometry.latent for geometry, _ in self._iter_geometries(indices))
        terms = get_terms(next(latents, data.latent))
        shape = len(terms), data.shape[1]
        values = self._apply_kernel(kernels.fill_decomposition, indices, shape)
        return Decomposition(values, data.index[indices], data.columns, terms)

    def top_pairs(self, k: int = 1, *, order: PairOrder = "positive") -> pd.DataFrame:
        """Return the result of `Interactions.top_pairs`, without storing all interactions."""
        data, indices = self.data, self._select(None)
        shape = data.shape[1], data.shape[1]

        def compute_matrices(rows: slice) -> FloatArray:
            return self._apply_kernel(kernels.fill_interactions, indices[rows], shape)

        return build_top_pairs_frame(compute_matrices, data.index, data.columns, k, order)

    def find_counterfactuals(self, rows: RowSelection | None = None) -> pd.DataFrame:
        """Find the fewest variables that must change to bring each row within its limit.

        Among the smallest such sets, the one of least d² is chosen. The search is exhaustive up
        to 12 variables, and for sets of up to three among 54 variables; beyond that it is greedy.

        Parameters
        ----------
        rows : labels or mask, optional
            By default the flagged rows. A row that is not above its limit has no lines.

        Returns
        -------
        DataFrame
            One line per variable to change, indexed by row label: the ``variable``, its observed
            ``lower`` and ``upper`` bound, the ``expected_lower`` and ``expected_upper`` bound
            given the row's other variables, and the row's ``distance_after`` all its changes.

        Examples
        --------
        >>> import pyintout as po
        >>> result = po.explain(po.datasets.load_creditcard().int_data)
        >>> result.find_counterfactuals()["variable"].to_dict()
        {'1_7': 'Clothes'}
        """
        distances, limits = np.asarray(self.distance), self._limits[1]
        indices = self._select(rows)
        indices = indices[distances[indices] > limits[indices]]
        data = self.data.iloc[indices]
        result = Counterfactuals.allocate(*data.shape)
        for geometry, positions in self._iter_geometries(indices):
            centers, ranges = data.center_values[positions], data.range_values[positions]
            part = compute_counterfactuals(geometry, centers, ranges, limits[indices[positions]])
            for target, values in zip(result, part, strict=True):
                target[positions] = values
        return result.to_frame(data.lower, data.upper)

    def _select(self, rows: RowSelection | None) -> IndexArray:
        if rows is None:
            return np.arange(len(self.data))
        return pd.unique(select_indices(self.data.index, to_pandas(rows)))

    def _compute_interactions(self, indices: IndexArray) -> Interactions:
        data, p = self.data, self.data.shape[1]
        values = self._apply_kernel(kernels.fill_interactions, indices, (p, p))
        return Interactions(values, data.index[indices], data.columns)

    def _apply_kernel(
        self, kernel: kernels.Kernel, indices: IndexArray, shape: tuple[int, ...]
    ) -> FloatArray:
        centers, ranges = self.data.center_values[indices], self.data.range_values[indices]
        parts = list(self._iter_geometries(indices))
        if len(parts) == 1 and len(parts[0][1]) == len(indices):
            return kernels.apply_in_blocks(kernel, parts[0][0], centers, ranges, shape)
        out = kernels.allocate_result(len(indices), shape)
        out.fill(np.nan)
        for geometry, positions in parts:
            out[positions] = kernels.apply_in_blocks(
                kernel, geometry, centers[positions], ranges[positions], shape
            )
        return out

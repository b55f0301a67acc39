"""The per-row results that an explanation has, under one fit or under a fit per group."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from html import escape
from string.templatelib import Template
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, iter_row_blocks
from pyintout._utils.labels import CopyOnAccessMixin, select_indices
from pyintout._utils.messages import format_count, format_label, format_labels
from pyintout.exceptions import PyintoutWarning
from pyintout.intervals.container import IntData
from pyintout.intervals.geometry import Kernel
from pyintout.robust.fit import ArrayFit
from pyintout.robust.thresholds import compare_with_limits
from pyintout.shapley import kernels, remarks
from pyintout.shapley.counterfactuals import Counterfactuals, compute_counterfactuals
from pyintout.shapley.kernels import PairOrder, TopPairs
from pyintout.shapley.results import Decomposition, Interactions, get_terms
from pyintout.tables.frames import to_pandas
from pyintout.tables.keys import prepend_kept_columns

type RowSelection = Hashable | Sequence[Hashable] | ArrayLike | slice


_NO_VARIABLE_REASON = "all variables are missing"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExplanationBase(CopyOnAccessMixin, ABC):
    """Base of explanations; `_limits` are each row's lower and upper limit for d²."""

    data: IntData
    distance: "pd.Series[float]"
    in_fit: "pd.Series[bool]"
    notes: tuple[str, ...]
    _limits: tuple[FloatArray, FloatArray]
    # A pickle without these fields reads the class-level defaults.
    kept_columns: pd.DataFrame | None = None
    unused_columns: tuple[Hashable, ...] = ()

    @abstractmethod
    def _iter_fits(self, indices: IndexArray) -> Iterator[tuple[Hashable, ArrayFit, IndexArray]]:
        """Yield each group's key and fit, with the ascending positions in `indices` of its rows.

        A row that is at no yielded position has NaN results. A single fit has the key None.
        """

    @abstractmethod
    def _describe_rule(self) -> Template:
        """Return the sentences of `describe_rule`."""

    @abstractmethod
    def _describe_scope(self) -> str:
        """Return what follows the count of flagged rows in the summary."""

    def _get_keys(self) -> pd.DataFrame:
        return pd.DataFrame(index=self.data.index)

    def _get_unfitted_reasons(self) -> pd.Index:
        """Return why each row has no fit, or empty text if it has one."""
        return pd.Index([""]).repeat(len(self.data))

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

    @property
    def limit_ratio(self) -> "pd.Series[float]":
        """Each row's d² divided by its upper limit, which compares rows and groups."""
        limits = self._limits[1]
        return (self.distance / np.where(limits > 0, limits, 1)).rename("limit_ratio")

    @property
    def is_points(self) -> bool:
        """Whether both the rows and their fit are of ordinary numbers."""
        fits = (fit for _, fit, _ in self._iter_fits(self._select(None)))
        has_ranges = (self.data.range_values > 0).any()
        return not (has_ranges or any(fit.geometry.mean_r.any() for fit in fits))

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        """Sentences on the variables on a log scale, and on a second regime."""
        data, is_outlier = self.data, self.is_outlier.to_numpy()
        geometries, clusters = [], {}
        for key, fit, rows in self._iter_fits(self._select(None)):
            geometries.append(fit.geometry)
            arguments = data.center_values[rows], data.range_values[rows], is_outlier[rows]
            if variables := remarks.find_cluster_variables(fit.geometry, *arguments):
                clusters[key] = variables
        return (
            *remarks.describe_variables(geometries, data.columns),
            *(
                remarks.describe_clusters(clusters, data.columns)
                or remarks.describe_excess(is_outlier, geometries)
            ),
        )

    def describe_verdicts(self) -> str:
        """Return the counts of flagged and of unjudged rows, as in the first line of a summary."""
        count = format_count(len(self.data), "row")
        text = f"{self.is_outlier.sum():,} of {count} flagged {self._describe_scope()}"
        unjudged_count = self.distance.isna().sum()
        return f"{text}, {unjudged_count:,} not judged" if unjudged_count else text

    def describe_rule(self, format_message: Callable[[Warning], str] = str) -> str:
        """Return which rule was used, why, and how to get AIDA's.

        The command line passes a `format_message` that prints parameters as its options.
        """
        return format_message(PyintoutWarning(self._describe_rule()))

    def sort_outliers(self) -> IndexArray:
        """Return the positions of the flagged rows, by descending `limit_ratio`."""
        rows = np.flatnonzero(self.is_outlier)
        return rows[np.argsort(-self.limit_ratio.to_numpy()[rows], kind="stable")]

    def to_frame(self) -> pd.DataFrame:
        """Return the verdict for each row, in the data's order.

        Returns
        -------
        DataFrame
            The key columns of `explain_groups` that are not index levels, and the kept columns.
            Then ``distance`` (d²), its ``limit``, ``is_outlier``, the ``side`` of the limit on
            which an outlier lies (``"above"`` or ``"below"``) and ``in_fit``; the variable of
            largest Shapley value, as ``top_variable`` and ``top_shapley``; the pair of largest
            positive interaction, as ``top_pair`` and ``top_interaction``, missing if there is none;
            ``missing_variables`` and ``not_judged_reason``, which are empty text for a complete
            row; and ``shapley_<name>`` for each variable. A key without a name is ``group``, and
            an input column with the name of a result column gets the suffix ``_``.
        """
        columns, distances, shapley = self.data.columns, self.distance.array, self.shapley.values
        is_below, is_above = compare_with_limits(np.asarray(distances), *self._limits)
        top_indices = np.fmax(shapley, -np.inf).argmax(axis=1)
        top_shapley = shapley[np.arange(len(shapley)), top_indices]
        top_indices[np.isnan(top_shapley)] = -1
        pair_codes, interactions = self._select_top_pairs(1, "positive")
        reasons = self._get_unfitted_reasons()
        has_fit = np.asarray(reasons == "")
        missing_mask = np.where(has_fit[:, None], np.isnan(shapley), self.data.missing_mask)
        results = {
            "distance": distances,
            "limit": np.where(is_below, *self._limits),
            "is_outlier": is_below | is_above,
            "side": pd.Index(["", "above", "below"])[is_above + 2 * is_below],
            "in_fit": self.in_fit.array,
            "top_variable": kernels.take_labels(columns, top_indices),
            "top_shapley": top_shapley,
            "top_pair": _format_pairs(pair_codes[:, 0], columns),
            "top_interaction": interactions[:, 0],
            "missing_variables": _format_missing_variables(missing_mask, columns),
            "not_judged_reason": reasons.putmask(has_fit & distances.isna(), _NO_VARIABLE_REASON),
            **{f"shapley_{name}": shapley[:, j] for j, name in enumerate(columns)},
        }
        table = pd.DataFrame(results, index=self.data.index)
        return prepend_kept_columns(table, self._get_context_columns())

    def with_unique_labels(self) -> Self:
        """Return this result with each repeated row label numbered, as in ``a`` and ``a (2)``."""
        index = self.data.index
        if index.is_unique:
            return self
        texts = pd.Series([format_label(label, 0) for label in index])
        while texts.duplicated().any():
            numbers = texts.groupby(texts).cumcount() + 1
            texts = texts.where(numbers == 1, texts + " (" + numbers.astype(str) + ")")
        labels = pd.Index(texts)
        changes = {
            name: value.set_axis(labels)
            for name in ("distance", "in_fit", "kept_columns", "keys", "cutoff_value")
            if isinstance(value := getattr(self, name, None), pd.Series | pd.DataFrame)
        }
        return replace(self, data=replace(self.data, index=labels), **changes)  # type: ignore[arg-type]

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
        latents = (fit.geometry.latent for _, fit, _ in self._iter_fits(indices))
        terms = get_terms(next(latents, data.latent))
        shape = len(terms), data.shape[1]
        values = self._apply_kernel(kernels.fill_decomposition, indices, shape)
        return Decomposition(values, data.index[indices], data.columns, terms)

    def top_pairs(self, k: int = 1, *, order: PairOrder = "positive") -> pd.DataFrame:
        """Return the result of `Interactions.top_pairs`, without storing all interactions."""
        data = self.data
        return kernels.build_top_pairs_frame(
            self._select_top_pairs, data.index, data.columns, k, order
        )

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
            Ordinary numbers have a ``value`` and the ``expected`` value in place of the bounds.
            All are in the input's units.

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
        data, result = self.data, Counterfactuals.allocate(len(indices), self.data.shape[1])
        for _, fit, positions in self._iter_fits(indices):
            selected = indices[positions]
            centers, ranges = data.center_values[selected], data.range_values[selected]
            part = compute_counterfactuals(fit, centers, ranges, limits[selected])
            for target, values in zip(result, part, strict=True):
                target[positions] = values
        upper = None if self.is_points else data.upper.iloc[indices]
        return result.to_frame(data.lower.iloc[indices], upper)

    def _get_context_columns(self) -> pd.DataFrame | None:
        """Return the keys and the kept columns, each once, or None if there are none."""
        keys, kept = self._get_keys(), self.kept_columns
        if kept is not None:
            keys = pd.concat([keys, kept.drop(columns=keys.columns, errors="ignore")], axis=1)
        return keys if keys.shape[1] else None

    def _summarize(self) -> tuple[list[str], pd.DataFrame]:
        """Return the heading lines and the table of outliers for the text and HTML display."""
        table = self.to_frame().iloc[self.sort_outliers()]
        names = [*table.columns[: table.columns.get_loc("distance")], "distance", "limit"]
        names += ["top_variable", "top_pair"] if self.data.shape[1] > 1 else []
        table = table[names].round({"distance": 2, "limit": 2})
        heading = f"{type(self).__name__}: {self.describe_verdicts()}"
        lines = [heading, self.describe_rule(), *self.remarks]
        if self.unused_columns:
            lines.append(f"Columns not used: {format_labels(self.unused_columns, 12)}.")
        return lines, table.rename_axis([None] * table.index.nlevels)

    def _select_top_pairs(self, k: int, order: PairOrder) -> TopPairs:
        n, p = self.data.shape
        codes, interactions = np.full((n, k), -1, dtype=np.intp), np.full((n, k), np.nan)
        for _, fit, rows in self._iter_fits(self._select(None)) if p > 1 else ():
            get_matrices = partial(self._compute_matrices, fit, rows)
            top_pairs = kernels.select_top_pairs(get_matrices, len(rows), p, k, order)
            codes[rows], interactions[rows] = top_pairs
        return codes, interactions

    def _compute_matrices(self, fit: ArrayFit, rows: IndexArray, block: slice) -> FloatArray:
        centers, ranges = self.data.center_values[rows[block]], self.data.range_values[rows[block]]
        shape = fit.cov.shape
        return kernels.apply_in_blocks(
            kernels.fill_interactions, fit.geometry, centers, ranges, shape
        )

    def _select(self, rows: RowSelection | None) -> IndexArray:
        if rows is None:
            return np.arange(len(self.data))
        return pd.unique(select_indices(self.data.index, to_pandas(rows)))

    def _compute_interactions(self, indices: IndexArray) -> Interactions:
        data, p = self.data, self.data.shape[1]
        values = self._apply_kernel(kernels.fill_interactions, indices, (p, p))
        return Interactions(values, data.index[indices], data.columns)

    def _apply_kernel(
        self, kernel: Kernel, indices: IndexArray, shape: tuple[int, ...]
    ) -> FloatArray:
        centers, ranges = self.data.center_values[indices], self.data.range_values[indices]
        parts = [(fit.geometry, positions) for _, fit, positions in self._iter_fits(indices)]
        if len(parts) == 1 and len(parts[0][1]) == len(indices):
            return kernels.apply_in_blocks(kernel, parts[0][0], centers, ranges, shape)
        out = kernels.allocate_result(len(indices), shape)
        out.fill(np.nan)
        for geometry, positions in parts:
            out[positions] = kernels.apply_in_blocks(
                kernel, geometry, centers[positions], ranges[positions], shape
            )
        return out


def _format_pairs(codes: IndexArray, columns: pd.Index) -> pd.Index:
    positions, unique_codes = pd.factorize(codes)
    names = columns.tolist()
    p = len(names)
    texts = [f"{names[x // p]} × {names[x % p]}" if x >= 0 else None for x in unique_codes]
    return pd.Index(texts, dtype=str)[positions]


def _format_missing_variables(missing_mask: BoolArray, columns: pd.Index) -> pd.Index:
    incomplete_rows = np.flatnonzero(missing_mask.any(axis=1))
    patterns, positions = np.unique(missing_mask[incomplete_rows], axis=0, return_inverse=True)
    names = np.array([str(name) for name in columns], dtype=object)
    codes = np.zeros(len(missing_mask), dtype=np.intp)
    codes[incomplete_rows] = positions + 1
    return pd.Index(["", *(", ".join(names[pattern]) for pattern in patterns)])[codes]

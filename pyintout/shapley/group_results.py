"""`GroupedExplanation`: the result of `explain_groups`."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from string.templatelib import Template

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.messages import format_count
from pyintout.exceptions import PyintoutWarning
from pyintout.intervals.container import IntData
from pyintout.intervals.geometry import Geometry
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.thresholds import Threshold
from pyintout.shapley.base import ExplanationBase
from pyintout.shapley.explanation import Explanation, explain
from pyintout.shapley.group_fits import GroupFits
from pyintout.shapley.group_summary import describe_group_rules
from pyintout.shapley.group_verdicts import Grouping, MatchedFits
from pyintout.shapley.verdicts import RowVerdicts


@dataclass(frozen=True, eq=False, repr=False)
class GroupedExplanation(ExplanationBase):
    """The result of `explain_groups`, with one entry per input row, in input order.

    Attributes
    ----------
    data : IntData
    keys : DataFrame
        The key columns, on the index of `data`.
    fit : GroupFits
        The fits of all groups, for ``explain_groups(rows, by, fit=result.fit)`` or `write_fit`.
    distance : Series
        Each row's d² under its group's fit; NaN for a row that is not judged.
    notes : tuple of str
        The warnings that `explain_groups` issued.
    """

    data: IntData
    keys: pd.DataFrame
    fit: GroupFits
    distance: "pd.Series[float]"
    notes: tuple[str, ...]
    _grouping: Grouping
    _matched: MatchedFits
    _verdicts: RowVerdicts
    _limits: tuple[FloatArray, FloatArray]

    @cached_property
    def explanations(self) -> Mapping[Hashable, Explanation]:
        """The `Explanation` of each group that has rows and a fit, computed on access."""
        keys = self._grouping.groups.tolist()
        members = {
            keys[code]: (self._matched.fit_keys[code], rows)
            for code, rows in self._grouping.iter_groups()
            if not isinstance(self._matched.get_fit(code), str)
        }
        return _GroupExplanations(self.data, self.fit, members)

    def describe_rule(self) -> Template:
        """Return how many groups use each rule and why, as a message template."""
        return describe_group_rules([x for x in self._list_thresholds() if x is not None])

    def to_frame(self) -> pd.DataFrame:
        """Return the key columns, followed by the columns of `Explanation.to_frame`.

        A key that is a level of the index is not repeated. A key without a name is ``group``, and
        a name that a result column also has gets the suffix ``_``.
        """
        index, keys = self.data.index, self.keys
        table = self._verdicts.to_frame(index, self.data.columns)
        keys = keys.loc[:, [not _is_index_level(key, index) for _, key in keys.items()]]
        keys.columns = get_key_output_names(keys.columns, table.columns)
        return pd.concat([keys, table], axis=1)

    def summarize_groups(self) -> pd.DataFrame:
        """Return one row per group.

        Returns
        -------
        DataFrame
            ``row_count``, ``judged_count`` and ``outlier_count``; the ``cutoff`` and the
            ``reason`` for it, as in `Threshold`; and ``not_judged_reason`` for a group with no fit.
        """
        codes, groups = self._grouping.codes + 1, self._grouping.groups
        masks = {
            "row_count": codes > 0,
            "judged_count": ~np.isnan(self._verdicts.distances),
            "outlier_count": self.is_outlier.to_numpy(),
        }
        counts = {
            name: np.bincount(codes[mask], minlength=len(groups) + 1)[1:]
            for name, mask in masks.items()
        }
        thresholds = self._list_thresholds()
        texts = {
            "cutoff": [threshold.cutoff if threshold else "" for threshold in thresholds],
            "reason": [threshold.reason if threshold else "" for threshold in thresholds],
            "not_judged_reason": [x if isinstance(x, str) else "" for x in self._matched.fits],
        }
        return pd.DataFrame({**counts, **texts}, index=groups.copy())

    def get_row_fit(self, label: Hashable) -> ImcdFit:
        """Return the fit of the group of the row `label`; raise KeyError if it has none."""
        code = int(self._grouping.codes[self.data.index.get_loc(label)])
        if isinstance(self._matched.get_fit(code), str):
            raise KeyError(label)
        return self.fit[self._matched.fit_keys[code]]

    def _summarize(self) -> tuple[list[str], pd.DataFrame]:
        table = self.to_frame()
        key_names = list(table.columns[: table.columns.get_loc("distance")])
        table = table[table["is_outlier"]].sort_values("distance", ascending=False, kind="stable")
        heading = (
            f"GroupedExplanation: {len(table):,} of {len(self.data):,} rows flagged "
            f"in {format_count(len(self._grouping.groups), 'group')}"
        )
        if unjudged_count := int(self.distance.isna().sum()):
            heading += f", {unjudged_count:,} not judged"
        table = table[[*key_names, "distance", "limit", "top_variable", "top_pair"]]
        lines = [heading, str(PyintoutWarning(self.describe_rule()))]
        return lines, table.round({"distance": 2, "limit": 2})

    def _list_thresholds(self) -> list[Threshold | None]:
        return [None if isinstance(fit, str) else fit.threshold for fit in self._matched.fits]

    def _iter_geometries(self, indices: IndexArray) -> Iterator[tuple[Geometry, IndexArray]]:
        """Yield each fitted group's geometry, and the positions of its rows in `indices`."""
        for code, members in self._grouping.iter_groups(indices):
            fit = self._matched.get_fit(code)
            if not isinstance(fit, str):
                yield fit.geometry, members


@dataclass(frozen=True, eq=False, repr=False)
class _GroupExplanations(Mapping[Hashable, Explanation]):
    """Maps a group's key to its explanation; `members` has its key in `fits`, and its rows."""

    data: IntData
    fits: GroupFits
    members: dict[Hashable, tuple[Hashable, IndexArray]]

    def __getitem__(self, key: Hashable) -> Explanation:
        fit_key, rows = self.members[key]
        return explain(self.data.iloc[rows], fit=self.fits[fit_key])

    def __contains__(self, key: object) -> bool:
        return key in self.members

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        return f"<explanations of {len(self):,} groups>"


def get_key_output_names(key_names: Iterable[Hashable], result_columns: pd.Index) -> list[Hashable]:
    """Return a distinct column name for each key, none of which is in `result_columns`."""
    output_names: list[Hashable] = []
    for key_name in key_names:
        name = "group" if pd.isna(key_name) is True else key_name
        while name in result_columns or name in output_names:
            name = f"{name}_"
        output_names.append(name)
    return output_names


def _is_index_level(key: pd.Series, index: pd.Index) -> bool:
    is_named = key.name is not None and key.name in index.names
    return is_named and index.get_level_values(key.name).equals(pd.Index(key))  # type: ignore[arg-type]

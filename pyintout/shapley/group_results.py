"""`GroupedExplanation`: the result of `explain_groups`."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from string.templatelib import Template
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import IndexArray
from pyintout._utils.messages import format_count
from pyintout.intervals.container import IntData
from pyintout.robust.fit import ArrayFit
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.rules import describe_rules
from pyintout.shapley.base import ExplanationBase
from pyintout.shapley.explanation import Explanation, explain
from pyintout.shapley.group_fits import GroupFits

_MISSING_KEY_REASON = "the group key is missing"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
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
    in_fit, kept_columns, unused_columns
        As in `Explanation`.
    notes : tuple of str
        The warnings that `explain_groups` issued.
    """

    keys: pd.DataFrame
    fit: GroupFits
    # The fits of the groups in `data`, and each row's index into them, or −1 if it has no key.
    _fits: GroupFits
    _codes: IndexArray

    def __setstate__(self, state: dict[str, Any]) -> None:
        if grouping := state.pop("_grouping", None):  # A pickle from 0.2.0.
            data = state["data"]
            del state["_matched"]
            state["in_fit"] = pd.Series(state.pop("_verdicts").in_fit, data.index, name="in_fit")
            state["_fits"] = state["fit"].select_groups(grouping.groups, data.columns)
            state["_codes"] = grouping.codes
        self.__dict__.update(state)

    @cached_property
    def explanations(self) -> Mapping[Hashable, Explanation]:
        """The `Explanation` of each group that has rows and a fit, computed on access."""
        members = {key: (key, rows) for key, _, rows in self._iter_fits(self._select(None))}
        return _GroupExplanations(self.data, self._fits, members)

    def summarize_groups(self) -> pd.DataFrame:
        """Return one row per group.

        Returns
        -------
        DataFrame
            ``row_count``, ``judged_count`` and ``outlier_count``; the ``cutoff`` and the
            ``reason`` for it, as in `Threshold`; and ``not_judged_reason`` for a group with no fit.
        """
        codes, groups = self._codes + 1, self._fits.groups
        masks = {
            "row_count": codes > 0,
            "judged_count": self.is_judged.to_numpy(),
            "outlier_count": self.is_outlier.to_numpy(),
        }
        counts = {
            name: np.bincount(codes[mask], minlength=len(groups) + 1)[1:]
            for name, mask in masks.items()
        }
        thresholds = [fit and fit.threshold for fit in self._fits.array_fits]
        texts = {
            "cutoff": [threshold.cutoff if threshold else "" for threshold in thresholds],
            "reason": [threshold.reason if threshold else "" for threshold in thresholds],
            "not_judged_reason": list(self._fits.reasons),
        }
        return pd.DataFrame({**counts, **texts}, index=groups.copy())

    def get_row_fit(self, label: Hashable) -> ImcdFit:
        """Return the fit of the group of the row `label`; raise KeyError if it has none."""
        for key, _, _ in self._iter_fits(self._select(label)[:1]):
            return self._fits[key]
        raise KeyError(label)

    def _iter_fits(self, indices: IndexArray) -> Iterator[tuple[Hashable, ArrayFit, IndexArray]]:
        keys, fits = self._fits.groups.tolist(), self._fits.array_fits
        for code, positions in iter_group_rows(self._codes[indices]):
            if fit := fits[code]:
                yield keys[code], fit, positions

    def _describe_scope(self) -> str:
        return f"in {format_count(len(self._fits.groups), 'group')}"

    def _describe_rule(self) -> Template:
        return describe_rules(list(filter(None, self._fits.array_fits)), is_grouped=True)

    def _get_keys(self) -> pd.DataFrame:
        keys = self.keys.loc[:, [not _is_index_level(key) for _, key in self.keys.items()]]
        names: list[Hashable] = []
        for name in keys.columns:
            name = "group" if pd.isna(name) is True else name
            while name in names:
                name = f"{name}_"
            names.append(name)
        return keys.set_axis(names, axis=1)

    def _get_unfitted_reasons(self) -> pd.Index:
        return pd.Index([*self._fits.reasons, _MISSING_KEY_REASON])[self._codes]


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


def iter_group_rows(codes: IndexArray) -> Iterator[tuple[int, IndexArray]]:
    """Yield each code other than −1, with the ascending indices at which it occurs."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    yield from zip(codes[order[starts]].tolist(), np.split(order, starts)[1:], strict=True)


def _is_index_level(key: pd.Series) -> bool:
    is_named = key.name is not None and key.name in key.index.names
    return is_named and key.index.get_level_values(key.name).equals(pd.Index(key))  # type: ignore[arg-type]

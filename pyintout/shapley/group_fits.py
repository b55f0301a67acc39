"""`GroupFits`: one fit per group, kept as arrays and labeled on access."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pyintout._utils.arrays import IndexArray
from pyintout._utils.labels import CopyOnAccessMixin, get_label_indices
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.latent.moments import Latent
from pyintout.robust.fit import ArrayFit
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.rules import resolve_threshold
from pyintout.robust.thresholds import VerdictCutoff

UNKNOWN_GROUP_REASON = "the group is not in the fit"


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(CopyOnAccessMixin, Mapping[Hashable, ImcdFit]):
    """A mapping from each fitted group's key to its `ImcdFit`; pass it as ``fit=``.

    With several key columns, a key is a tuple.

    Attributes
    ----------
    groups : pandas.Index
        The keys of all groups, including those in `failures`.
    columns : pandas.Index
        The variables.
    latent : Latent
        The latent moments, which all groups share.
    """

    groups: pd.Index
    columns: pd.Index
    latent: Latent
    # Per group, its fit, or None and the reason that it has none.
    array_fits: tuple[ArrayFit | None, ...]
    reasons: tuple[str, ...]
    # The labels of the fitted rows, group after group.
    row_labels: pd.Index

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "reasons" not in state:  # In 0.2.0, the reason stood in place of the fit.
            fits = state["array_fits"]
            state["reasons"] = tuple(fit if isinstance(fit, str) else "" for fit in fits)
            state["array_fits"] = tuple(None if isinstance(fit, str) else fit for fit in fits)
        self.__dict__.update(state)

    @property
    def key_names(self) -> list[Hashable]:
        """The names of the key columns; None for a key without a name."""
        return list(self.groups.names)

    @property
    def failures(self) -> dict[Hashable, str]:
        """The reason that each group without a fit has none."""
        return {key: text for key, text in zip(self.groups, self.reasons, strict=True) if text}

    @cached_property
    def row_offsets(self) -> IndexArray:
        """The start of each group in `row_labels`, followed by the total count."""
        return np.cumsum([0, *(len(fit.final_z) if fit else 0 for fit in self.array_fits)])

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        return {key: k for k, key in enumerate(self.groups) if self.array_fits[k]}

    def with_cutoff(self, cutoff: VerdictCutoff | None, cutoff_lvl: float | None) -> Self:
        """Return the fits with each threshold recomputed for a named cutoff or level."""
        if cutoff is None and cutoff_lvl is None:
            return self
        fits, reasons = list(self.array_fits), list(self.reasons)
        for code, fit in enumerate(self.array_fits):
            try:
                fits[code] = fit and replace(
                    fit, threshold=resolve_threshold(fit, cutoff, cutoff_lvl)
                )
            except InputError as error:
                if {"fit", "cutoff", "cutoff_lvl"}.intersection(error.parameters[:1]):
                    raise
                fits[code], reasons[code] = None, describe_failure(error)
        row_mask = np.repeat([fit is not None for fit in fits], np.diff(self.row_offsets))
        labels = self.row_labels[row_mask]
        return replace(self, array_fits=tuple(fits), reasons=tuple(reasons), row_labels=labels)

    def select_groups(self, groups: pd.Index, columns: pd.Index) -> Self:
        """Return the fits of `groups`, known or not, with their variables ordered as `columns`."""
        # In this argument order, an error reports a variable as missing from `data`.
        order = np.argsort(get_label_indices(self.columns, columns, len(columns), "data"))
        if groups.nlevels != self.groups.nlevels:
            raise InputError(
                t"{Parameter('by')} has {groups.nlevels} key(s), and the fit has "
                t"{self.groups.nlevels}: {format_labels(self.key_names)}"
            )
        keys, names = groups, set(groups.names) - {None}
        if isinstance(groups, pd.MultiIndex) and len(names & set(self.key_names)) == groups.nlevels:
            keys = groups.reorder_levels(self.key_names)
        codes = self.groups.get_indexer(keys).tolist()
        fits = [self.array_fits[code] if code >= 0 else None for code in codes]
        reasons = [self.reasons[code] if code >= 0 else UNKNOWN_GROUP_REASON for code in codes]
        if not np.array_equal(order, np.arange(len(order))):
            fits = [fit and fit.take(order) for fit in fits]
        rows = [np.arange(*self.row_offsets[code : code + 2]) for code in codes if code >= 0]
        labels = self.row_labels[np.concatenate([np.arange(0), *rows])]
        return type(self)(
            groups, columns, self.latent.take(order), tuple(fits), tuple(reasons), labels
        )

    def __getitem__(self, key: Hashable) -> ImcdFit:
        code = self._codes[key]
        fit, (start, stop) = self.array_fits[code], self.row_offsets[code : code + 2]
        assert fit is not None
        return ImcdFit.from_arrays(fit, self.row_labels[start:stop], self.columns)

    def __contains__(self, key: object) -> bool:
        return key in self._codes

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._codes)

    def __len__(self) -> int:
        return len(self._codes)

    def __repr__(self) -> str:
        return (
            f"GroupFits({len(self):,} of {len(self.groups):,} groups fitted, "
            f"{len(self.columns)} variables)"
        )


def describe_failure(error: InputError) -> str:
    """Return the `not_judged_reason` of a group whose fit raised `error`."""
    return f"the group cannot be fitted: {error}"

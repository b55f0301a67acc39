"""`GroupFits`: one fit per group, kept as arrays and labeled on access."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pyintout._utils.arrays import IndexArray
from pyintout._utils.labels import CopyOnAccessMixin
from pyintout.intervals.latent.moments import Latent
from pyintout.robust.fit import ArrayFit
from pyintout.robust.imcd import ImcdFit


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
    # Per group, its fit or the reason that it has none.
    array_fits: tuple[ArrayFit | str, ...]
    # The labels of the fitted rows, group after group.
    row_labels: pd.Index

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def key_names(self) -> list[Hashable]:
        """The names of the key columns; None for a key without a name."""
        return list(self.groups.names)

    @property
    def failures(self) -> dict[Hashable, str]:
        """The reason that each group without a fit has none."""
        items = zip(self.groups, self.array_fits, strict=True)
        return {key: fit for key, fit in items if isinstance(fit, str)}

    @cached_property
    def row_offsets(self) -> IndexArray:
        """The start of each group in `row_labels`, followed by the total count."""
        sizes = [0 if isinstance(fit, str) else len(fit.final_z) for fit in self.array_fits]
        return np.cumsum([0, *sizes])

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        fits = self.array_fits
        return {key: k for k, key in enumerate(self.groups) if not isinstance(fits[k], str)}

    def __getitem__(self, key: Hashable) -> ImcdFit:
        code = self._codes[key]
        fit, (start, stop) = self.array_fits[code], self.row_offsets[code : code + 2]
        assert not isinstance(fit, str)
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

"""The rows that every fit works on, and the fit itself, as plain arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout._utils.messages import format_labels
from pyintout.intervals.container import IntData
from pyintout.intervals.geometry import Geometry
from pyintout.intervals.latent.moments import Latent
from pyintout.robust.calibration import PredictionLimit
from pyintout.robust.thresholds import CutoffValue, Threshold

type ImcdCutoff = Literal["farness", "adjbox", "chi-squared", "F-dist", "raw"]


@dataclass(frozen=True)
class Observations:
    """Rows as n × p arrays; the labels are for error messages only."""

    centers: FloatArray
    ranges: FloatArray
    latent: Latent
    columns: pd.Index
    index: pd.Index | None = None

    @classmethod
    def from_int_data(cls, data: IntData) -> Self:
        """Wrap the arrays of `data` without copying."""
        return cls(data.center_values, data.range_values, data.latent, data.columns, data.index)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of variables."""
        return len(self.centers), self.centers.shape[1]

    @cached_property
    def has_ranges(self) -> bool:
        """Whether any range is positive; otherwise the rows are ordinary numbers."""
        return bool((self.ranges > 0).any())

    def select_rows(self, mask: BoolArray) -> Self:
        """Return the rows in `mask`."""
        if mask.all():
            return self
        index = None if self.index is None else self.index[mask]
        return replace(self, centers=self.centers[mask], ranges=self.ranges[mask], index=index)

    def find_nonnegative_variables(self, subset_mask: BoolArray) -> BoolArray:
        """Mark the variables that have no negative lower bound in the subset."""
        return np.asarray(~(subset_mask @ (2 * self.centers < self.ranges * (1 - 1e-15))))

    def format_variables(self, variable_mask: BoolArray) -> str:
        """List the names of the marked variables."""
        return format_labels(self.columns[variable_mask], 10)


@dataclass(frozen=True, eq=False, kw_only=True)
class ArrayFit:
    """The fields of `ImcdFit` without labels; `geometry` has the barycenter, Σ⁻¹ and the scales.

    Labels would cost more than a small fit does, and `explain_groups` makes thousands of those.
    """

    geometry: Geometry
    cov: FloatArray
    final_z: BoolArray
    raw_z: BoolArray | None
    robust_dist: FloatArray
    cutoff: ImcdCutoff | Literal["calibrated"]
    cutoff_lvl: float | None = None
    cutoff_value: CutoffValue | None = None
    farness_probs: FloatArray | None = None
    m: int | None = None
    seed: int | None = None
    prediction: PredictionLimit | None = None
    threshold: Threshold | None = None
    missing_counts: IndexArray | None = None
    is_nonnegative: BoolArray | None = None

    def take(self, variables: IndexArray) -> Self:
        """Return the fit with its variables in another order."""
        if np.array_equal(variables, np.arange(len(variables))):
            return self
        old, cells = self.geometry, np.ix_(variables, variables)
        geometry = Geometry(
            old.latent.take(variables),
            old.mean_c[variables],
            old.mean_r[variables],
            old.precision[cells],
            old.scales and old.scales.take(variables),
        )
        is_nonnegative = None if self.is_nonnegative is None else self.is_nonnegative[variables]
        return replace(self, geometry=geometry, cov=self.cov[cells], is_nonnegative=is_nonnegative)


def get_default_subset_size(n: int) -> int:
    """Return ⌊0.75 n⌋."""
    return 3 * n // 4

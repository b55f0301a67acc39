"""The arrays that every fit works on, and the fit of a subset of their rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout.intervals.container import IntData
from pyintout.intervals.geometry import Geometry
from pyintout.intervals.latent.moments import Latent


@dataclass(frozen=True)
class Observations:
    """Rows as n × p arrays; the labels are for error messages only."""

    centers: FloatArray
    ranges: FloatArray
    latent: Latent
    index: pd.Index | None = None
    columns: pd.Index | None = None

    @classmethod
    def from_int_data(cls, data: IntData) -> Self:
        """Wrap the arrays of `data` without copying."""
        return cls(data.center_values, data.range_values, data.latent, data.index, data.columns)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of variables."""
        return len(self.centers), self.centers.shape[1]

    def select_rows(self, mask: BoolArray) -> Self:
        """Return the rows in `mask`."""
        index = None if self.index is None else self.index[mask]
        return replace(self, centers=self.centers[mask], ranges=self.ranges[mask], index=index)


@dataclass(frozen=True)
class SubsetFit:
    """The estimates from the rows in `mask`, and the d² of all rows under them."""

    mask: BoolArray
    geometry: Geometry
    cov: FloatArray
    distances: FloatArray


def compute_resolution(mean_c: FloatArray, mean_r: FloatArray) -> FloatArray:
    """Return, for each variable, the largest deviation that is only rounding error."""
    resolution: FloatArray = 4 * np.finfo(float).eps * (np.abs(mean_c) + mean_r)
    return resolution

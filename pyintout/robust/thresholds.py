"""AIDA's cutoffs, which convert distances to a limit and flags, and any rule as plain data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray, validate_real
from pyintout.exceptions import InputError, Parameter
from pyintout.robust import limits
from pyintout.robust.calibration import PREDICTION_LEVEL
from pyintout.robust.farness import ZERO_DISTANCE, compute_farness, validate_probability

type Cutoff = Literal["farness", "adjbox", "chi-squared", "F-dist"]
type VerdictCutoff = Literal["farness", "adjbox", "chi-squared", "F-dist", "calibrated"]
type CutoffValue = float | tuple[float, float]
type Reason = Literal[
    "default",
    "named_cutoff",
    "imcd_settings",
    "points",
    "one_variable",
    "incomplete",
    "few_rows",
    "exact_fit",
    "few_distances",
    "masking",
]

DEFAULT_LEVELS: dict[str, float] = {
    "farness": 0.95,
    "adjbox": 1.5,
    "chi-squared": 0.975,
    "F-dist": 0.95,
    "calibrated": PREDICTION_LEVEL,
}


@dataclass(frozen=True)
class Threshold:
    """The rule that flags rows under a fit, as plain data.

    Attributes
    ----------
    cutoff : {"farness", "adjbox", "chi-squared", "F-dist", "calibrated"}
    level : float
        The cutoff's level.
    reason : str
        Why this rule applies. ``"named_cutoff"`` and ``"imcd_settings"`` are the caller's choice,
        and ``"default"`` is AIDA's rule. The default uses the calibrated fit instead for
        ``"points"`` (ordinary numbers), ``"one_variable"``, ``"incomplete"``, ``"few_rows"``,
        ``"exact_fit"``, ``"few_distances"`` and ``"masking"``.
    limit : float
        The upper limit for d² of a row of the fitted table; for ``"F-dist"``, of a row in
        ``final_z``.
    new_row_limit : float
        The upper limit for any other row.
    lower_limit : float or None
        The lower fence of ``"adjbox"``.
    isolated_limit : float or None
        Under a calibrated fit, the upper limit for a row with a value beyond a fence of
        ``fit.scales``. A long tail raises `limit`, but not this one.
    """

    cutoff: VerdictCutoff
    level: float
    reason: Reason
    limit: float
    new_row_limit: float
    lower_limit: float | None = None
    isolated_limit: float | None = None

    @property
    def cutoff_value(self) -> CutoffValue:
        """The limit of the fitted rows as R reports it: both fences if there are two."""
        return self.limit if self.lower_limit is None else (self.lower_limit, self.limit)

    def compute_row_limits(
        self, is_fitted: BoolArray, in_fit: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper limit of each row, if it is complete and not isolated.

        `is_fitted` marks the rows of the fitted table, and `in_fit` those in its ``final_z``.
        """
        limit_mask = in_fit if self.cutoff == "F-dist" else is_fitted
        upper = np.where(limit_mask, self.limit, self.new_row_limit)
        return np.full(len(upper), -np.inf if self.lower_limit is None else self.lower_limit), upper


class CutoffResult(NamedTuple):
    """The result of `apply_cutoff`; `probabilities` is None unless the cutoff is farness."""

    threshold: Threshold
    is_outlier: BoolArray
    probabilities: FloatArray | None


def apply_cutoff(
    distances: FloatArray,
    cutoff: Cutoff,
    level: float,
    p: int,
    subset_mask: BoolArray | None = None,
    *,
    is_raw_fit: bool = False,
) -> CutoffResult:
    """Compute the limit for the d² of a fitted table, and flag the rows beyond it.

    ``"F-dist"`` requires `subset_mask`, the rows in the fit; its limit is Hardin and Rocke's if
    `is_raw_fit`, and Cerioli's otherwise.
    """
    lower_limit = outside_limit = probabilities = None
    if subset_mask is None:
        subset_mask = np.ones(len(distances), dtype=bool)
    subset_size = int(np.count_nonzero(subset_mask))
    match cutoff:
        case "farness":
            # R compares the probabilities with the level, and so flags no row where they saturate.
            probabilities, limit = compute_farness(distances, level, is_raw_fit=is_raw_fit)
            assert limit is not None
        case "adjbox":
            lower_limit, limit = limits.compute_fences(distances, level)
        case "chi-squared":
            limit = limits.compute_chi_squared_limit(level, p)
        case "F-dist" if is_raw_fit:
            limit = limits.compute_hardin_rocke_limit(level, len(distances), subset_size, p)
        case "F-dist":
            limit, outside_limit = limits.compute_cerioli_limits(level, subset_size, p)
    new_row_limit = limit if outside_limit is None else outside_limit
    threshold = Threshold(cutoff, level, "named_cutoff", limit, new_row_limit, lower_limit)
    row_limits = threshold.compute_row_limits(subset_mask, subset_mask)
    is_below, is_above = compare_with_limits(distances, *row_limits)
    if cutoff == "farness":
        # At a very low level the limit is negative, but a zero distance has probability 0.
        is_above &= distances > ZERO_DISTANCE
    return CutoffResult(threshold, is_below | is_above, probabilities)


def compare_with_limits(
    distances: FloatArray, lower_limits: FloatArray, upper_limits: FloatArray
) -> tuple[BoolArray, BoolArray]:
    """Return the masks of the rows below their lower limit and above their upper limit."""
    return distances < lower_limits, distances > upper_limits


def validate_level(cutoff: str, cutoff_lvl: float | None) -> float:
    """Return `cutoff_lvl`, or the default level of `cutoff`."""
    if cutoff_lvl is None:
        return DEFAULT_LEVELS[cutoff]
    if cutoff != "adjbox":
        return validate_probability(cutoff_lvl, "cutoff_lvl")
    coefficient = validate_real(cutoff_lvl, "cutoff_lvl")
    if coefficient <= 0:
        raise InputError(
            t"{Parameter('cutoff_lvl')} for 'adjbox' must be positive; got {cutoff_lvl}"
        )
    return coefficient

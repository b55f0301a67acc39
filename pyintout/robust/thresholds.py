"""Convert distances to a limit and flags. Every interface goes through `apply_cutoff`."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, validate_real
from pyintout.exceptions import InputError, Parameter
from pyintout.robust import limits
from pyintout.robust.calibration import PREDICTION_LEVEL, PredictionLimit
from pyintout.robust.farness import ZERO_DISTANCE, compute_farness, validate_probability

type Cutoff = Literal["farness", "adjbox", "chi-squared", "F-dist"]
type VerdictCutoff = Literal["farness", "adjbox", "chi-squared", "F-dist", "calibrated"]
type CutoffValue = float | tuple[float, float]
type Reason = Literal[
    "default",
    "named_cutoff",
    "imcd_settings",
    "one_variable",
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
_INCOMPLETE_ROW_LEVEL = 0.975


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
        ``"one_variable"``, ``"few_rows"``, ``"exact_fit"``, ``"few_distances"`` and ``"masking"``.
    limit : float
        The upper limit for d² of a row of the fitted table; for ``"F-dist"``, of a row in
        ``final_z``.
    new_row_limit : float
        The upper limit for any other row.
    lower_limit : float or None
        The lower fence of ``"adjbox"``.
    """

    cutoff: VerdictCutoff
    level: float
    reason: Reason
    limit: float
    new_row_limit: float
    lower_limit: float | None = None

    @property
    def cutoff_value(self) -> CutoffValue:
        """The limit of the fitted rows as R reports it: both fences if there are two."""
        return self.limit if self.lower_limit is None else (self.lower_limit, self.limit)

    def compute_row_limits(
        self, is_fitted: BoolArray, in_fit: BoolArray, missing_mask: BoolArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Return each row's lower and upper limit; NaN for a row with no observed variable.

        `is_fitted` marks the rows of the fitted table, and `in_fit` those in its ``final_z``.
        """
        limit_mask = in_fit if self.cutoff == "F-dist" else is_fitted
        upper = np.where(limit_mask, self.limit, self.new_row_limit)
        lower = np.full(len(upper), -np.inf if self.lower_limit is None else self.lower_limit)
        if missing_mask is None or not missing_mask.any():
            return lower, upper
        p = missing_mask.shape[1]
        chi_squared_limits = np.array(
            [limits.compute_chi_squared_limit(_INCOMPLETE_ROW_LEVEL, k) for k in range(p, 0, -1)]
        )
        factors_by_missing_count = np.append(chi_squared_limits / chi_squared_limits[0], np.nan)
        factors = factors_by_missing_count[np.count_nonzero(missing_mask, axis=1)]
        return lower * factors, upper * factors


class CutoffResult(NamedTuple):
    """The result of `apply_cutoff`; `probabilities` is None unless the cutoff is farness."""

    threshold: Threshold
    is_outlier: BoolArray
    probabilities: FloatArray | None


def apply_cutoff(
    distances: FloatArray,
    cutoff: VerdictCutoff,
    level: float,
    p: int,
    subset_mask: BoolArray | None = None,
    *,
    is_raw_fit: bool = False,
    prediction: PredictionLimit | None = None,
) -> CutoffResult:
    """Compute the limit for the d² of a fitted table, and flag the rows beyond it.

    ``"F-dist"`` requires `subset_mask`, the rows in the fit; its limit is Hardin and Rocke's if
    `is_raw_fit`, and Cerioli's otherwise. ``"calibrated"`` requires `prediction`.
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
        case "calibrated":
            assert prediction is not None
            limit = prediction.compute_limit(level)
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


def match_fitted_rows(
    fitted_distances: FloatArray, distances: FloatArray, positions: IndexArray
) -> BoolArray:
    """Return whether each row has the d² of the fitted row at its position (−1 for none).

    A label alone does not identify a fitted row, because a new row can reuse it.
    """
    has_same_distance = np.isclose(fitted_distances[positions], distances, rtol=1e-7, atol=1e-12)
    is_fitted: BoolArray = (positions >= 0) & has_same_distance
    return is_fitted

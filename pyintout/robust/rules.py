"""Apply a fit: its threshold, each row's verdict, and what a summary says about them.

`explain`, `explain_groups` and the estimator all call these functions.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from string.templatelib import Template
from typing import NamedTuple

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.messages import format_count, validate_option
from pyintout.exceptions import InputError, Message, Parameter
from pyintout.robust import calibration
from pyintout.robust.calibration import PREDICTION_LEVEL
from pyintout.robust.fit import ArrayFit, get_default_subset_size
from pyintout.robust.imcd import describe_small_table_risk
from pyintout.robust.thresholds import (
    Reason,
    Threshold,
    VerdictCutoff,
    apply_cutoff,
    compare_with_limits,
    validate_level,
)

_MIN_INFORMATIVE_ROWS = 6
_SAME_DISTANCE_TOLERANCE = 1e-9
_CALIBRATION_CAUSES: dict[Reason, str] = {
    "points": "the variables are ordinary numbers",
    "one_variable": "farness is unreliable on one variable",
    "incomplete": "over a quarter of the rows are incomplete",
    "few_rows": "there are too few rows per variable for AIDA's rule",
    "exact_fit": "a variable is constant, or variables are collinear, in most rows",
    "few_distances": "the distances have too few distinct values for farness",
    "masking": "AIDA's rule does not flag a row whose d² is over twice this limit",
}


class Verdicts(NamedTuple):
    """Each row's d² and limits, NaN if it is not judged, and whether it is in `final_z`."""

    distances: FloatArray
    lower_limits: FloatArray
    upper_limits: FloatArray
    in_fit: BoolArray


def judge_rows(fit: ArrayFit, centers: FloatArray, ranges: FloatArray) -> Verdicts:
    """Apply `fit`, which has a threshold, to rows with its variables in its order."""
    geometry, threshold = fit.geometry, fit.threshold
    assert threshold is not None
    distances = geometry.compute_squared_distances(centers, ranges)
    is_fitted, in_fit = _find_fitted_rows(fit, distances)
    lower, upper = threshold.compute_row_limits(is_fitted, in_fit)
    if geometry.scales and threshold.isolated_limit not in (None, threshold.limit):
        upper[geometry.scales.find_isolated_rows(centers)] = threshold.isolated_limit
    if (missing_mask := geometry.find_missing(centers)).any():
        factors = calibration.get_limit_factors(len(fit.cov))[missing_mask.sum(axis=1)]
        lower, upper = lower * factors, upper * factors
    return Verdicts(distances, lower, upper, in_fit)


def resolve_threshold(
    fit: ArrayFit, cutoff: VerdictCutoff | None = None, cutoff_lvl: float | None = None
) -> Threshold:
    """Return the threshold of `fit`, or compute one if it has none or an argument overrides it."""
    stored_threshold, p = fit.threshold, len(fit.cov)
    if cutoff is not None:
        validate_option(cutoff, VerdictCutoff, "cutoff")
    elif stored_threshold is not None:
        if cutoff_lvl is None:
            return stored_threshold
        if stored_threshold.cutoff == "calibrated":
            threshold = _compute_threshold(fit, "calibrated", cutoff_lvl)
            return replace(threshold, reason=stored_threshold.reason)
        if stored_threshold.reason == "named_cutoff":
            cutoff = stored_threshold.cutoff
    if cutoff == "calibrated" and fit.cutoff != "calibrated":
        raise InputError(
            t"{Parameter('cutoff', cutoff)} requires a calibrated fit, and {Parameter('fit')} is "
            t"from IMCD; omit one of the two"
        )
    if cutoff is not None:
        return _compute_threshold(fit, cutoff, cutoff_lvl)
    # Farness is weak on one variable, where the upper fence of the adjusted boxplot replaces it.
    threshold = _compute_threshold(fit, "adjbox" if p == 1 else "farness", cutoff_lvl)
    new_row_limit = max(threshold.limit, _compute_prediction_limit(fit))
    return replace(threshold, reason="imcd_settings", new_row_limit=new_row_limit, lower_limit=None)


def describe_rules(fits: Sequence[ArrayFit], *, is_grouped: bool = False) -> Template:
    """Return sentences that state the rules of `fits`, why they apply, and how to get AIDA's."""
    counts = Counter(_describe_rule(fit) for fit in fits)
    parts = [
        f"{rule}{f' in {format_count(count, "group")}' * is_grouped}, {cause}"
        for (rule, cause), count in counts.items()
    ]
    summary = t"Rule: {'; '.join(parts) or 'none, because no group has a fit'}."
    if any(map(_has_aida_alternative, fits)):
        return t"{summary} For AIDA's rule, pass {Parameter('cutoff', 'farness')}."
    return summary


def list_fit_problems(fit: ArrayFit, centers: FloatArray, verdicts: Verdicts) -> list[Message]:
    """Return the warnings about `fit` and the rows that it judged; none contains a count."""
    assert fit.threshold is not None
    row_count = len(fit.final_z)
    problems: list[Message] = []
    if fit.cutoff != "calibrated":
        limits = fit.threshold.compute_row_limits(np.ones_like(fit.final_z), fit.final_z)
        is_below, is_above = compare_with_limits(fit.robust_dist, *limits)
        problems += filter(None, [describe_small_table_risk(fit, is_below | is_above)])
    elif row_count < _MIN_INFORMATIVE_ROWS:
        problems.append(
            f"only extreme outliers are detected, because the fit has fewer than "
            f"{_MIN_INFORMATIVE_ROWS} rows"
        )
    if fit.cutoff != "calibrated" and verdicts.in_fit.sum() >= fit.final_z.sum():
        incomplete_mask = np.isnan(centers).any(axis=1) & ~np.isnan(verdicts.distances)
        if np.count_nonzero(incomplete_mask) > row_count:
            problems.append(
                t"IMCD excludes most rows, because they are incomplete; "
                t"{Parameter('cutoff', 'calibrated')} fits them too"
            )
    return problems


def _find_fitted_rows(fit: ArrayFit, distances: FloatArray) -> tuple[BoolArray, BoolArray]:
    """Mark the rows that have the d² of a row of the fitted table, and of one in its `final_z`.

    Labels take no part: an array has none, and a new row can reuse one.
    """
    tolerances = _SAME_DISTANCE_TOLERANCE * distances + 1e-12
    fitted_distances, is_judged = fit.robust_dist, ~np.isnan(distances)
    is_same_size = np.count_nonzero(is_judged) == len(fitted_distances)
    if (
        is_same_size
        and (abs(distances[is_judged] - fitted_distances) <= tolerances[is_judged]).all()
    ):
        # Only the position tells apart two equal rows of which IMCD's subset has one.
        in_fit = is_judged.copy()
        in_fit[is_judged] = fit.final_z
        return is_judged, in_fit

    def find_matches(candidates: FloatArray) -> BoolArray:
        ascending = np.append(np.sort(candidates), np.nan)
        nearest = ascending[ascending[:-1].searchsorted(distances - tolerances)]
        is_match: BoolArray = nearest <= distances + tolerances
        return is_match

    return find_matches(fitted_distances), find_matches(fitted_distances[fit.final_z])


def _compute_threshold(fit: ArrayFit, cutoff: VerdictCutoff, cutoff_lvl: float | None) -> Threshold:
    level, p, distances = validate_level(cutoff, cutoff_lvl), len(fit.cov), fit.robust_dist
    if fit.missing_counts is not None:
        distances = distances / calibration.get_limit_factors(p)[fit.missing_counts]
    if cutoff != "calibrated":
        return apply_cutoff(distances, cutoff, level, p, fit.final_z).threshold
    assert fit.prediction is not None
    if fit.geometry.scales is None:  # A stored fit from before fits had scales keeps its rule.
        limit = fit.prediction.compute_limit(level)
        return Threshold(cutoff, level, "named_cutoff", limit, limit)
    base_limit = calibration.compute_base_limit(fit.prediction, level)
    # Growth stops short of more rows than a tail has only where they are separated from the rest.
    excluded_count = int(np.count_nonzero(~fit.final_z))
    is_separated = excluded_count > 2 * calibration.count_tail_rows(
        len(distances), PREDICTION_LEVEL
    )
    limit = calibration.raise_limit(
        distances, fit.final_z, p, base_limit, level, excluded_count * is_separated
    )
    return Threshold(cutoff, level, "named_cutoff", limit, limit, isolated_limit=base_limit)


def _compute_prediction_limit(fit: ArrayFit) -> float:
    """Return the cross-validated limit for new rows, or the F limit if `fit` has none."""
    if fit.prediction is not None:
        return fit.prediction.compute_limit(PREDICTION_LEVEL)
    if np.count_nonzero(fit.final_z) < len(fit.cov) + 2:
        return 0.0
    return _compute_threshold(fit, "F-dist", None).new_row_limit


def _has_aida_alternative(fit: ArrayFit) -> bool:
    """Return whether the default chose the calibrated fit for a table that IMCD could fit too."""
    assert fit.threshold is not None
    if fit.threshold.reason not in _CALIBRATION_CAUSES.keys() - {"exact_fit", "few_distances"}:
        return False
    # A variance at the lower bound of a discrete variable suggests an exact fit.
    scales = fit.geometry.scales
    if (
        scales
        and (np.isclose(fit.cov.diagonal(), scales.scale**2, atol=0) | ~(scales.scale > 0)).any()
    ):
        return False
    return len(fit.cov) < get_default_subset_size(len(fit.final_z))


def _describe_rule(fit: ArrayFit) -> tuple[str, str]:
    """Return the name of the rule of `fit`, and why it applies."""
    threshold = fit.threshold
    assert threshold is not None
    cause = _CALIBRATION_CAUSES.get(threshold.reason)
    if threshold.cutoff == "calibrated":
        return (
            f"calibrated fit at {threshold.level:g}",
            f"because {cause}" if cause else "as requested",
        )
    fit_name = "calibrated fit" if fit.cutoff == "calibrated" else "IMCD"
    is_upper_fence = threshold.cutoff == "adjbox" and threshold.lower_limit is None
    cutoff_name = f"{'the upper fence of ' * is_upper_fence}{threshold.cutoff}"
    rule = f"{fit_name}, then {cutoff_name} at {threshold.level:g}"
    if threshold.reason != "default":
        return rule, "as requested"
    return f"AIDA's ({rule})", "because there are enough rows per variable and no outlier is masked"

"""Resolve the threshold that applies under a given fit, and describe it."""

from dataclasses import replace
from string.templatelib import Template

import numpy as np

from pyintout._utils.messages import validate_option
from pyintout.exceptions import InputError, Parameter
from pyintout.robust.calibration import PREDICTION_LEVEL
from pyintout.robust.fit import ArrayFit
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.thresholds import Threshold, VerdictCutoff, apply_cutoff, validate_level

MIN_ROWS_PER_VARIABLE = 6
MIN_INFORMATIVE_ROWS = 6
MASKING_FACTOR = 2


def resolve_threshold(
    fit: ImcdFit | ArrayFit, cutoff: VerdictCutoff | None, cutoff_lvl: float | None
) -> Threshold:
    """Return the threshold of `fit`, or compute one if it has none or an argument overrides it."""
    stored_threshold, p = fit.threshold, len(fit.cov)
    if cutoff is not None:
        validate_option(cutoff, VerdictCutoff, "cutoff")
    elif stored_threshold is not None:
        if cutoff_lvl is None:
            return stored_threshold
        if stored_threshold.cutoff == "calibrated":
            threshold = _apply_to_fit(fit, "calibrated", cutoff_lvl)
            return replace(threshold, reason=stored_threshold.reason)
        if stored_threshold.reason == "named_cutoff":
            cutoff = stored_threshold.cutoff
    if cutoff == "calibrated" and fit.cutoff != "calibrated":
        raise InputError(
            t"{Parameter('cutoff', cutoff)} requires a calibrated fit, and {Parameter('fit')} is "
            t"from IMCD; omit one of the two"
        )
    if cutoff is not None:
        return _apply_to_fit(fit, cutoff, cutoff_lvl)
    # Farness is weak on one variable, where the upper fence of the adjusted boxplot replaces it.
    threshold = _apply_to_fit(fit, "adjbox" if p == 1 else "farness", cutoff_lvl)
    new_row_limit = max(threshold.limit, _compute_prediction_limit(fit))
    return replace(threshold, reason="imcd_settings", new_row_limit=new_row_limit, lower_limit=None)


def describe_rule(fit: ImcdFit | ArrayFit) -> Template:
    """Return sentences that state the rule of `fit`, why it applies, and how to get AIDA's."""
    threshold, n, p = fit.threshold, len(fit.final_z), len(fit.cov)
    assert threshold is not None
    level = f"{threshold.level:g}"
    if threshold.cutoff != "calibrated":
        fit_name = "calibrated fit" if fit.cutoff == "calibrated" else "IMCD"
        cutoff_name = threshold.cutoff
        is_upper_fence = cutoff_name == "adjbox" and threshold.lower_limit is None
        rule = f"{fit_name}, then {'the upper fence of ' * is_upper_fence}{cutoff_name} at {level}"
        if threshold.reason != "default":
            return t"Rule: {rule}, as requested."
        return (
            t"Rule: AIDA's ({rule}), because there are at least {MIN_ROWS_PER_VARIABLE} rows per "
            t"variable and no outlier is masked."
        )
    aida_rule = Parameter("cutoff", "farness")
    hint = t"For AIDA's rule, pass {aida_rule}."
    match threshold.reason:
        case "one_variable":
            cause = "because farness is unreliable on one variable"
        case "few_rows":
            cause = (
                f"because {n:,} rows are too few for AIDA's rule on {p:,} variables "
                f"({MIN_ROWS_PER_VARIABLE * p:,} are required)"
            )
        case "exact_fit":
            cause = "because a variable is constant, or variables are collinear, in most rows"
        case "few_distances":
            cause = "because the distances have too few distinct values for farness"
        case "masking":
            cause = "because AIDA's rule does not flag a row whose d² is over twice this limit"
        case _:
            cause = "as requested"
    if fit.m is None or threshold.reason in ("exact_fit", "few_distances"):
        hint = t"AIDA's rule ({aida_rule}) cannot be applied to this table."
    return t"Rule: calibrated fit at {level}, {cause}. {hint}"


def _apply_to_fit(
    fit: ImcdFit | ArrayFit, cutoff: VerdictCutoff, cutoff_lvl: float | None
) -> Threshold:
    level = validate_level(cutoff, cutoff_lvl)
    distances, subset_mask = np.asarray(fit.robust_dist), np.asarray(fit.final_z)
    p = len(fit.cov)
    result = apply_cutoff(distances, cutoff, level, p, subset_mask, prediction=fit.prediction)
    return result.threshold


def _compute_prediction_limit(fit: ImcdFit | ArrayFit) -> float:
    """Return the cross-validated limit for new rows, or the F limit if `fit` has none."""
    if fit.prediction is not None:
        return fit.prediction.compute_limit(PREDICTION_LEVEL)
    if np.count_nonzero(fit.final_z) < len(fit.cov) + 2:
        return 0.0
    return _apply_to_fit(fit, "F-dist", None).new_row_limit

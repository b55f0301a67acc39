"""Choose the fit and the threshold of `explain`: AIDA's where they are sound, else calibrated."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.messages import format_labels, validate_option
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.container import IntData, require_int_data
from pyintout.intervals.latent.moments import Latent
from pyintout.robust.calibration import (
    PREDICTION_LEVEL,
    PredictionLimit,
    iter_calibrated_fits,
    select_central_rows,
)
from pyintout.robust.exact_fit import ExactFitError
from pyintout.robust.farness import DegenerateDistancesError
from pyintout.robust.fit import (
    ArrayFit,
    ImcdCutoff,
    RawFit,
    fit_imcd_arrays,
    fit_raw,
    get_default_subset_size,
    reweight_fit,
)
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.observations import Observations, SubsetFit
from pyintout.robust.random import RRandom, Seed, check_seed
from pyintout.robust.rules import (
    MASKING_FACTOR,
    MIN_INFORMATIVE_ROWS,
    MIN_ROWS_PER_VARIABLE,
    resolve_threshold,
)
from pyintout.robust.thresholds import DEFAULT_LEVELS, Reason, VerdictCutoff, validate_level

# Cross-validation needs a variance without each row of the subset.
_MIN_ROWS = 3
# The search holds 500 covariances, which is too slow and too large for a mere start.
_MAX_START_VARIABLES = 200
_MIN_ROWS_FOR_EARLY_STOP = 5000
# Growth from three quarters of the rows to all of them multiplies 1 + d² by at most 4/3.
_STOP_RATIO = 0.65
_DECREASING_STOP_RATIO = 0.95


def fit_detector(
    data: IntData,
    *,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    m: int | None = None,
    imcd_cutoff: ImcdCutoff | None = None,
    imcd_cutoff_lvl: float | None = None,
    seed: Seed = 0,
) -> ImcdFit:
    """Compute the fit and the threshold that `explain` uses, without explaining any row.

    With no cutoff, level or IMCD setting this is the default verdict: IMCD and farness at 0.95
    where they are reliable, and the calibrated fit otherwise.

    Parameters
    ----------
    data : IntData
        Only its complete rows are fitted.
    cutoff, cutoff_lvl : optional
        The rule that flags rows, as in `explain`.
    m, imcd_cutoff, imcd_cutoff_lvl : optional
        The arguments `m`, `cutoff` and `cutoff_lvl` of `imcd`.
    seed : int or RRandom

    Returns
    -------
    ImcdFit
        A fit with its ``threshold``, for ``explain(rows, fit=fit)``.

    Examples
    --------
    >>> import pyintout as po
    >>> cards = po.datasets.load_creditcard().int_data
    >>> fit_detector(cards).threshold.cutoff, fit_detector(cards[:20]).threshold.cutoff
    ('farness', 'calibrated')
    """
    observations = Observations.from_int_data(require_int_data(data, allow_missing=True))
    fit = _fit_observations(observations, cutoff, cutoff_lvl, m, imcd_cutoff, imcd_cutoff_lvl, seed)
    return ImcdFit.from_arrays(fit, data.index[~data.missing_mask.any(axis=1)], data.columns)


def fit_tables(
    tables: Sequence[tuple[FloatArray, FloatArray]],
    latent: Latent,
    *,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
    columns: pd.Index | None = None,
) -> list[ArrayFit | InputError]:
    """Run `fit_detector` on each pair of centers and ranges; a fit covers the complete rows.

    A table that cannot be fitted yields its error; `columns` names the variables in it. An
    invalid argument raises.
    """
    _validate_rule(cutoff, cutoff_lvl, len(latent.means))
    if not isinstance(seed, RRandom):
        check_seed(seed)
    results: list[ArrayFit | InputError] = []
    all_observations = [Observations(*table, latent, None, columns) for table in tables]
    for observations in all_observations:
        try:
            results.append(_fit_observations(observations, cutoff, cutoff_lvl, seed=seed))
        except InputError as error:
            results.append(error.with_traceback(None))
    return results


def describe_incomplete_rows(missing_mask: BoolArray, columns: pd.Index | None) -> str:
    """Count the complete rows, and name the variables to drop so that half the rows are."""
    n, p = missing_mask.shape
    summary = f"only {np.count_nonzero(~missing_mask.any(axis=1)):,} of {n:,} rows are complete"
    missing_mask = missing_mask[~missing_mask.all(axis=1)]
    row_count = len(missing_mask)
    target_count = min(row_count, max(MIN_INFORMATIVE_ROWS, (row_count + 1) // 2))
    order = np.argsort(-missing_mask.sum(axis=0), kind="stable")
    # A row is complete once every variable up to its last missing one in `order` is dropped.
    drop_counts = (missing_mask[:, order] * np.arange(1, p + 1)).max(axis=1)
    if not drop_counts.any():
        return summary
    drop_count = min(max(int(np.sort(drop_counts)[target_count - 1]), 1), p - 1)
    variables = order[:drop_count]
    names = format_labels(variables if columns is None else columns[variables], 20)
    return (
        f"{summary}; drop {names} to make {np.count_nonzero(drop_counts <= drop_count):,} complete"
    )


@contextmanager
def rename_parameters(**new_names: str) -> Iterator[None]:
    """Rename the parameters that an `InputError` from the block names."""
    try:
        yield
    except InputError as error:
        error.parts = tuple(
            replace(part, name=new_names.get(part.name, part.name))
            if isinstance(part, Parameter)
            else part
            for part in error.parts
        )
        error.args = (error.format_message(str),)
        raise


def _validate_rule(cutoff: VerdictCutoff | None, cutoff_lvl: float | None, p: int) -> None:
    if cutoff is not None:
        validate_option(cutoff, VerdictCutoff, "cutoff")
    validate_level(cutoff or ("adjbox" if p == 1 else "farness"), cutoff_lvl)


def _fit_observations(
    observations: Observations,
    cutoff: VerdictCutoff | None,
    cutoff_lvl: float | None,
    m: int | None = None,
    imcd_cutoff: ImcdCutoff | None = None,
    imcd_cutoff_lvl: float | None = None,
    seed: Seed = 0,
) -> ArrayFit:
    _validate_rule(cutoff, cutoff_lvl, observations.shape[1])
    imcd_settings = {"m": m, "imcd_cutoff": imcd_cutoff, "imcd_cutoff_lvl": imcd_cutoff_lvl}
    named_settings = [name for name, value in imcd_settings.items() if value is not None]
    is_default = cutoff is None and cutoff_lvl is None and not named_settings
    requires_imcd = not is_default and cutoff != "calibrated"
    observations = _select_complete_rows(observations, requires_imcd=requires_imcd)
    if cutoff == "calibrated":
        if named_settings:
            raise InputError(
                t"{Parameter(named_settings[0])} does not apply to {Parameter('cutoff', cutoff)}"
            )
        raw_fit = _search_start(observations, seed)
        return _fit_calibrated(observations, raw_fit, "named_cutoff", cutoff_lvl)
    if is_default:
        return _fit_default(observations, seed)
    with rename_parameters(cutoff="imcd_cutoff", cutoff_lvl="imcd_cutoff_lvl"):
        fit = fit_imcd_arrays(observations, m, imcd_cutoff or "farness", imcd_cutoff_lvl, seed)
    return replace(fit, threshold=resolve_threshold(fit, cutoff, cutoff_lvl))


def _select_complete_rows(observations: Observations, *, requires_imcd: bool) -> Observations:
    """Drop the incomplete rows, or raise `InputError` if too few rows are complete."""
    missing_mask = np.isnan(observations.centers)
    if not missing_mask.any():
        return observations
    complete_mask = ~missing_mask.any(axis=1)
    judgeable_count = int(np.count_nonzero(~missing_mask.all(axis=1)))
    # IMCD's default subset, three quarters of the rows, must exceed p.
    imcd_count = -(-4 * (observations.shape[1] + 1) // 3) if requires_imcd else 0
    min_count = min(max(MIN_INFORMATIVE_ROWS, imcd_count), max(judgeable_count, 1))
    if np.count_nonzero(complete_mask) < min_count:
        summary = describe_incomplete_rows(missing_mask, observations.columns)
        raise InputError(f"too few rows to fit: {summary}")
    return observations.select_rows(complete_mask)


def _fit_default(observations: Observations, seed: Seed) -> ArrayFit:
    n, p = observations.shape
    raw_fit = _search_start(observations, seed)
    if p == 1:
        return _fit_calibrated(observations, raw_fit, "one_variable")
    if n < MIN_ROWS_PER_VARIABLE * p:
        return _fit_calibrated(observations, raw_fit, "few_rows")
    if raw_fit is None:
        return _fit_calibrated(observations, raw_fit, "exact_fit")
    try:
        fit = reweight_fit(observations, raw_fit, "farness", DEFAULT_LEVELS["farness"])
        threshold = replace(resolve_threshold(fit, None, None), reason="default")
    except ExactFitError:
        return _fit_calibrated(observations, raw_fit, "exact_fit")
    except DegenerateDistancesError:
        return _fit_calibrated(observations, raw_fit, "few_distances")
    if step := _find_masking(observations, fit.raw_z, fit.robust_dist <= threshold.limit):
        return _build_calibrated_fit(*step, fit.raw_z, raw_fit, "masking")
    return replace(fit, threshold=threshold)


def _search_start(observations: Observations, seed: Seed) -> RawFit | None:
    """Return IMCD's raw fit with the default subset size, or None if IMCD cannot run."""
    n, p = observations.shape
    if not isinstance(seed, RRandom):
        check_seed(seed)
    if n < _MIN_ROWS:
        raise InputError(f"a fit requires at least {_MIN_ROWS} complete rows; got {n}")
    m = get_default_subset_size(n)
    if p >= m or m < _MIN_ROWS or (p > _MAX_START_VARIABLES and n < MIN_ROWS_PER_VARIABLE * p):
        return None
    try:
        return fit_raw(observations, m, seed)
    except ExactFitError:
        return None


def _find_masking(
    observations: Observations, start_mask: BoolArray, inlier_mask: BoolArray
) -> tuple[SubsetFit, PredictionLimit] | None:
    """Return the calibrated fit if a row in `inlier_mask` exceeds twice its limit."""
    is_long = len(start_mask) >= _MIN_ROWS_FOR_EARLY_STOP
    previous_ratio = 0.0
    for fit, prediction in iter_calibrated_fits(observations, start_mask):
        masking_limit = MASKING_FACTOR * prediction.compute_limit(PREDICTION_LEVEL)
        ratio = fit.distances.max(initial=0, where=inlier_mask) / masking_limit
        # On a long table, growth widens Σ and raises the limit, so the ratio decreases from step
        # to step. Stop where it is far below 1, or below 1 and already decreasing.
        stop_ratio = _DECREASING_STOP_RATIO if ratio < previous_ratio else _STOP_RATIO
        if is_long and ratio <= stop_ratio:
            return None
        previous_ratio = ratio
    return (fit, prediction) if ratio > 1 else None


def _fit_calibrated(
    observations: Observations,
    raw_fit: RawFit | None,
    reason: Reason,
    cutoff_lvl: float | None = None,
) -> ArrayFit:
    if raw_fit is None:
        subset_size = max(get_default_subset_size(observations.shape[0]), _MIN_ROWS)
        start_mask = select_central_rows(observations, subset_size)
    else:
        start_mask = raw_fit.subset.mask
    fit, prediction = deque(iter_calibrated_fits(observations, start_mask), maxlen=1).pop()
    return _build_calibrated_fit(fit, prediction, start_mask, raw_fit, reason, cutoff_lvl)


def _build_calibrated_fit(
    subset_fit: SubsetFit,
    prediction: PredictionLimit,
    start_mask: BoolArray,
    raw_fit: RawFit | None,
    reason: Reason,
    cutoff_lvl: float | None = None,
) -> ArrayFit:
    fit = ArrayFit(
        geometry=subset_fit.geometry,
        cov=subset_fit.cov,
        final_z=subset_fit.mask,
        raw_z=start_mask,
        robust_dist=subset_fit.distances,
        cutoff="calibrated",
        cutoff_lvl=PREDICTION_LEVEL,
        cutoff_value=prediction.compute_limit(PREDICTION_LEVEL),
        m=None if raw_fit is None else raw_fit.m,
        seed=None if raw_fit is None else raw_fit.seed,
        prediction=prediction,
    )
    threshold = resolve_threshold(fit, "calibrated", cutoff_lvl)
    return replace(fit, threshold=replace(threshold, reason=reason))

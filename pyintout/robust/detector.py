"""Choose the fit and the threshold of `explain`: AIDA's where they are sound, else calibrated."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyintout._utils.arrays import BoolArray, IndexArray
from pyintout._utils.messages import format_labels, validate_option
from pyintout.exceptions import InputError, Parameter, rename_parameters
from pyintout.intervals.container import IntData
from pyintout.intervals.variables import ColumnNames, Table, read_variables
from pyintout.robust.exact_fit import ExactFitError
from pyintout.robust.farness import DegenerateDistancesError
from pyintout.robust.fit import ArrayFit, ImcdCutoff, Observations
from pyintout.robust.growth import fit_calibrated
from pyintout.robust.imcd import ImcdFit, fit_imcd_arrays
from pyintout.robust.random import RRandom, Seed, check_seed
from pyintout.robust.rules import judge_rows, resolve_threshold
from pyintout.robust.thresholds import Reason, VerdictCutoff, validate_level
from pyintout.tables.scales import (
    MIN_VALUE_COUNT,
    LogMode,
    LogScale,
    is_automatic,
    resolve_log_modes,
)

_MASKING_FACTOR = 2
IMCD_OPTIONS = ("m", "imcd_cutoff", "imcd_cutoff_lvl")


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The arguments of `fit_detector` that select and configure a fit."""

    cutoff: VerdictCutoff | None = None
    cutoff_lvl: float | None = None
    m: int | None = None
    imcd_cutoff: ImcdCutoff | None = None
    imcd_cutoff_lvl: float | None = None
    log_scale: LogScale = "auto"
    seed: Seed = 0

    def validate(self, data: IntData) -> Self:
        """Return these options, or raise `InputError` if one is invalid or would be ignored."""
        if self.cutoff is not None:
            validate_option(self.cutoff, VerdictCutoff, "cutoff")
        if self.cutoff == "calibrated" and (names := self._list_imcd_settings()):
            raise InputError(
                t"{Parameter(names[0])} does not apply to {Parameter('cutoff', self.cutoff)}"
            )
        is_points = data.is_points
        requires_imcd = self.requires_imcd(is_points=is_points)
        is_fence = requires_imcd and data.shape[1] == 1
        validate_level(self.cutoff or ("adjbox" if is_fence else "farness"), self.cutoff_lvl)
        names_variables = not (self.log_scale is False or is_automatic(self.log_scale))
        if names_variables and (requires_imcd or not is_points):
            raise InputError(
                t"{Parameter('log_scale')} applies only to the calibrated fit of ordinary numbers, "
                t"not to intervals or to AIDA's rule; take the logarithms beforehand"
            )
        if not isinstance(self.seed, RRandom):
            check_seed(self.seed)
        return self

    def check_fit_given(self) -> None:
        """Raise `InputError` if `log_scale` is set, since an existing fit has its own scales."""
        if not is_automatic(self.log_scale):
            raise InputError(
                t"{Parameter('log_scale')} does not apply with {Parameter('fit')}, which has its "
                t"own scales"
            )

    def requires_imcd(self, *, is_points: bool) -> bool:
        """Return whether the options ask for AIDA's rule."""
        if self.cutoff is not None:
            return self.cutoff != "calibrated"
        return bool(self._list_imcd_settings()) or (self.cutoff_lvl is not None and not is_points)

    def resolve_log_modes(self, data: IntData, codes: IndexArray | None = None) -> list[LogMode]:
        """Return each variable's mode; `codes` are the rows' groups."""
        return resolve_log_modes(self.log_scale, data.center_values, data.columns, codes)

    def _list_imcd_settings(self) -> list[str]:
        return [name for name in IMCD_OPTIONS if getattr(self, name) is not None]


def fit_detector(
    data: Table,
    *,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    m: int | None = None,
    imcd_cutoff: ImcdCutoff | None = None,
    imcd_cutoff_lvl: float | None = None,
    seed: Seed = 0,
    points: bool = False,
    columns: ColumnNames | None = None,
    log_scale: LogScale = "auto",
) -> ImcdFit:
    """Compute the fit and the threshold that `explain` uses, without explaining any row.

    Parameters
    ----------
    data : IntData or table
    cutoff, cutoff_lvl : optional
        The rule that flags rows, as in `explain`.
    m, imcd_cutoff, imcd_cutoff_lvl : optional
        The arguments `m`, `cutoff` and `cutoff_lvl` of `imcd`. Any of them selects AIDA's rule,
        which fits only the complete rows.
    seed : int or RRandom
    points, columns, log_scale
        As in `explain`.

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
    data = read_variables(data, points=points, columns=columns).data
    options = FitOptions(
        cutoff=cutoff,
        cutoff_lvl=cutoff_lvl,
        m=m,
        imcd_cutoff=imcd_cutoff,
        imcd_cutoff_lvl=imcd_cutoff_lvl,
        log_scale=log_scale,
        seed=seed,
    ).validate(data)
    observations = Observations.from_int_data(data)
    fit, row_mask = fit_table(observations, options, options.resolve_log_modes(data))
    return ImcdFit.from_arrays(fit, data.index[row_mask], data.columns)


def fit_table(
    observations: Observations, options: FitOptions, log_modes: list[LogMode]
) -> tuple[ArrayFit, BoolArray]:
    """Return the fit of one table or group, with its threshold, and the rows that it covers."""
    n, p = observations.shape
    missing_mask = np.isnan(observations.centers)
    complete_mask = usable_mask = np.ones(n, dtype=bool)
    if n < MIN_VALUE_COUNT or missing_mask.any():
        complete_mask = ~missing_mask.any(axis=1)
        has_values = n - missing_mask.sum(axis=0) >= MIN_VALUE_COUNT
        usable_mask = ~missing_mask[:, has_values].all(axis=1)
    if options.requires_imcd(is_points=not observations.has_ranges):
        _check_complete_rows(missing_mask, observations)
        return _fit_imcd(observations.select_rows(complete_mask), options), complete_mask
    if not usable_mask.any():
        count = (n - missing_mask.sum(axis=0)).max()
        raise InputError(
            f"a fit requires at least {MIN_VALUE_COUNT} rows with a value; got {count}"
        )

    if observations.has_ranges:
        log_modes = [LogMode.NEVER] * p
    fit = fit_calibrated(observations.select_rows(usable_mask), log_modes)
    threshold = resolve_threshold(fit, "calibrated", options.cutoff_lvl)
    fit = replace(fit, threshold=threshold)
    if options.cutoff == "calibrated":
        return fit, usable_mask
    reason = _find_unsuitable_shape(observations, complete_mask, usable_mask)
    if reason is None:
        aida_fit, reason = _try_aida_rule(observations.select_rows(complete_mask), options, fit)
        if aida_fit is not None:
            return aida_fit, complete_mask
    return replace(fit, threshold=replace(threshold, reason=reason)), usable_mask


def _fit_imcd(observations: Observations, options: FitOptions) -> ArrayFit:
    cutoff, level = options.imcd_cutoff or "farness", options.imcd_cutoff_lvl
    with rename_parameters(cutoff="imcd_cutoff", cutoff_lvl="imcd_cutoff_lvl"):
        fit = fit_imcd_arrays(observations, options.m, cutoff, level, options.seed)
    return replace(fit, threshold=resolve_threshold(fit, options.cutoff, options.cutoff_lvl))


def _find_unsuitable_shape(
    observations: Observations, complete_mask: BoolArray, usable_mask: BoolArray
) -> Reason | None:
    """Return why AIDA's rule is unreliable on any table of this kind and size, if it is."""
    if not observations.has_ranges:
        return "points"
    n, p = np.count_nonzero(complete_mask), observations.shape[1]
    if p == 1:
        return "one_variable"
    if 4 * n < 3 * np.count_nonzero(usable_mask):
        return "incomplete"
    return "few_rows" if n < max(6 * p, 10 * p - 15) else None


def _try_aida_rule(
    observations: Observations, options: FitOptions, calibrated_fit: ArrayFit
) -> tuple[ArrayFit | None, Reason]:
    """Return AIDA's fit of complete rows, or None and the reason that it is unreliable."""
    try:
        fit = _fit_imcd(observations, options)
    except ExactFitError:
        return None, "exact_fit"
    except DegenerateDistancesError:
        return None, "few_distances"
    assert fit.threshold is not None
    verdicts = judge_rows(calibrated_fit, observations.centers, observations.ranges)
    is_far = verdicts.distances > _MASKING_FACTOR * verdicts.upper_limits
    if (is_far & (fit.robust_dist <= fit.threshold.limit)).any():
        return None, "masking"
    return replace(fit, threshold=replace(fit.threshold, reason="default")), "default"


def _check_complete_rows(missing_mask: BoolArray, observations: Observations) -> None:
    """Raise `InputError`, with the variables to drop, if too few rows are complete for IMCD."""
    n, p = missing_mask.shape
    complete_count = np.count_nonzero(~missing_mask.any(axis=1))
    missing_mask = missing_mask[~missing_mask.all(axis=1)]
    # IMCD's default subset, three quarters of the rows, must exceed p; farness needs six.
    min_count = min(max(6, -(-4 * (p + 1) // 3)), len(missing_mask))
    if complete_count >= min_count:
        return
    order = np.argsort(-missing_mask.sum(axis=0), kind="stable")
    # A row is complete once every variable up to its last missing one in `order` is dropped.
    drop_counts = np.sort((missing_mask[:, order] * np.arange(1, p + 1)).max(axis=1))
    drop_count = min(drop_counts[max(min_count, (len(drop_counts) + 1) // 2) - 1], p - 1)
    raise InputError(
        t"too few rows for IMCD: only {complete_count:,} of {n:,} rows are complete; drop "
        t"{format_labels(observations.columns[order[:drop_count]], 20)} to make "
        t"{np.count_nonzero(drop_counts <= drop_count):,} complete, or pass "
        t"{Parameter('cutoff', 'calibrated')}"
    )

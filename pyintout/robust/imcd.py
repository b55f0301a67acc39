"""The interval minimum covariance determinant estimator, and the labeled result of any fit."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, validate_integer
from pyintout._utils.labels import CopyOnAccessMixin, get_label_indices
from pyintout._utils.messages import format_count, validate_option, warn
from pyintout.exceptions import InputError, InputTypeError, Message, Parameter
from pyintout.intervals.container import IntData, require_int_data
from pyintout.intervals.covariance import int_cor
from pyintout.intervals.geometry import Geometry, compute_subset_moments, invert_covariance
from pyintout.intervals.latent.moments import Latent, LatentCase
from pyintout.robust.calibration import (
    PredictionLimit,
    build_vectors,
    cross_validate,
    estimate_held_out,
    sort_into_folds,
)
from pyintout.robust.exact_fit import check_invertible, check_repeated_intervals
from pyintout.robust.fit import ArrayFit, ImcdCutoff, Observations, get_default_subset_size
from pyintout.robust.random import RRandom, Seed, check_seed
from pyintout.robust.search import find_best_subset
from pyintout.robust.thresholds import CutoffValue, Threshold, apply_cutoff, validate_level
from pyintout.tables.scales import Scales

_RAW_F_DIST_LEVEL = 0.975
# With more, one row hardly moves the fit, and folds would only triple the memory.
_MAX_CROSS_VALIDATED_ROWS_PER_VARIABLE = 10_000
_ROW_FIELDS = ("final_z", "raw_z", "robust_dist", "farness_probs")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ImcdFit(CopyOnAccessMixin):
    """A robust fit, from `imcd`, `fit_detector` or `Explanation.fit`; pass it as ``fit=``.

    Attributes
    ----------
    mean_c, mean_r : Series of length p
        The robust barycenter's centers and ranges.
    cov : DataFrame of shape (p, p)
        The robust covariance, with no consistency factor. Like the barycenter, it describes
        log(x + shift) for a variable that has a shift in `scales`.
    cor : DataFrame or None
        Its correlations, if asked for.
    final_z, raw_z : Series of bool
        The rows in the final fit, and its start: for IMCD, the m rows that the search selected.
    robust_dist : Series of length n
        d² under the final fit.
    cutoff, cutoff_lvl, m, seed
        The settings of the estimate; the rule that flags rows is `threshold`. A calibrated fit has
        the `cutoff` ``"calibrated"``, and no `m` or `seed`. `seed` is None for an `RRandom`.
    cutoff_value : float, tuple or None
        The limit of the reweighting step. Like `farness_probs`, it belongs to the distances
        *before* the refit, so do not compare `robust_dist` with it.
    farness_probs : Series or None
    latent : Latent or None
        The data's latent moments. A fit read from R has none, nor `raw_z`, `m` or `seed`.
    prediction : PredictionLimit or None
        The cross-validated distribution of a new row's d²; None for a fit read from R.
    threshold : Threshold or None
        The rule and the limits that `explain` applies; None for a result of `imcd`.
    scales : DataFrame or None
        For each variable of a calibrated fit: the ``shift`` of its logarithm, or NaN for none; the
        ``knot`` and ``upper_knot`` beyond which that is linear; a ``sign`` of −1 if it is mirrored;
        the ``center`` and the ``scale`` after it; and the ``lower_fence`` and ``upper_fence`` of
        isolated values. Whatever takes ``fit=`` applies it.
    missing_counts : ndarray or None
        The number of missing variables in each fitted row, if any row has one.
    is_nonnegative : ndarray or None
        Whether each variable has no negative value in ``final_z``, and so in no counterfactual.
    """

    mean_c: "pd.Series[float]"
    mean_r: "pd.Series[float]"
    cov: pd.DataFrame
    final_z: "pd.Series[bool]"
    robust_dist: "pd.Series[float]"
    cutoff: ImcdCutoff | Literal["calibrated"]
    cutoff_value: CutoffValue | None = None
    farness_probs: "pd.Series[float] | None" = None
    raw_z: "pd.Series[bool] | None" = None
    cor: pd.DataFrame | None = None
    latent: Latent | None = None
    cutoff_lvl: float | None = None
    m: int | None = None
    seed: int | None = None
    # A pickle without these fields reads the class-level defaults.
    prediction: PredictionLimit | None = None
    threshold: Threshold | None = None
    scales: pd.DataFrame | None = None
    missing_counts: IndexArray | None = None
    is_nonnegative: BoolArray | None = None

    @classmethod
    def from_arrays(cls, fit: ArrayFit, index: pd.Index, columns: pd.Index) -> Self:
        """Label the rows and the variables of `fit`."""
        geometry, fields = fit.geometry, vars(fit).copy()
        del fields["geometry"]
        for field in _ROW_FIELDS:
            if fields[field] is not None:
                name = "distance" if field == "robust_dist" else field
                fields[field] = pd.Series(fields[field], index, name=name, copy=True)
        fields["cov"] = pd.DataFrame(fit.cov, columns, columns)
        return cls(
            **fields,
            mean_c=pd.Series(geometry.mean_c, columns, name="mean_c"),
            mean_r=pd.Series(geometry.mean_r, columns, name="mean_r"),
            latent=geometry.latent,
            scales=geometry.scales.to_frame(columns) if geometry.scales else None,
        )

    def to_arrays(self, latent: Latent | None = None) -> ArrayFit:
        """Remove the labels; `latent` stands in for the latent moments if the fit has none."""
        names = [field.name for field in dataclasses.fields(ArrayFit) if field.name != "geometry"]
        fields = {name: getattr(self, name) for name in names}
        for name in ("cov", *_ROW_FIELDS):
            fields[name] = None if fields[name] is None else np.ascontiguousarray(fields[name])
        geometry = Geometry(
            self.latent or latent or Latent.build_uniform(len(self.cov)),
            np.asarray(self.mean_c),
            np.asarray(self.mean_r),
            invert_covariance(fields["cov"]),
            None if self.scales is None else Scales.from_frame(self.scales),
        )
        return ArrayFit(geometry=geometry, **fields)

    @property
    def latent_case(self) -> LatentCase | None:
        """The fitted data's latent case."""
        return self.latent.case if self.latent else None

    @property
    def latent_dist(self) -> str | tuple[str, ...] | None:
        """The fitted data's latent distribution."""
        return self.latent.dist if self.latent else None

    @property
    def latent_param(self) -> list[float | FloatArray] | None:
        """The fitted data's latent parameters, as R lists them."""
        return self.latent.param if self.latent else None

    def __repr__(self) -> str:
        parts = [f"{int(self.final_z.sum())} of {len(self.final_z)} rows kept"]
        parts.append(format_count(len(self.cov), "variable"))
        if self.cutoff != "calibrated":
            name = "cutoff" if self.threshold is None else "imcd_cutoff"
            parts.append(f"m={self.m}, {name}={self.cutoff!r}, seed={self.seed}")
        if rule := self.threshold:
            parts.append(
                f"cutoff={rule.cutoff!r}, cutoff_lvl={rule.level:g}, limit={rule.limit:.4g}"
            )
        return f"ImcdFit({', '.join(parts)})"


def imcd(
    data: IntData,
    m: int | None = None,
    cutoff: ImcdCutoff = "farness",
    cutoff_lvl: float | None = None,
    cor: bool = False,
    *,
    seed: Seed = 0,
) -> ImcdFit:
    """Estimate a barycenter and a covariance that are robust to outliers.

    Searches for the `m` rows whose symbolic covariance has the smallest determinant, then refits
    on every row that the cutoff keeps.

    Parameters
    ----------
    data : IntData
        Complete rows; see `IntData.dropna`.
    m : int, optional
        The subset's size, with p < m ≤ n; by default (also for 0) ⌊0.75 n⌋.
    cutoff : {"farness", "adjbox", "chi-squared", "F-dist", "raw"}
        Which rows the refit keeps; ``"raw"`` keeps the subset of the search.
    cutoff_lvl : float, optional
        By default 0.95, 1.5, 0.975 and 0.975, in that order.
    cor : bool
        Whether to fill ``.cor`` as well.
    seed : int or RRandom
        ``seed=s`` finds the subset that R finds after ``set.seed(s)``.

    Returns
    -------
    ImcdFit

    Examples
    --------
    >>> import pyintout as po
    >>> fit = po.imcd(po.datasets.load_creditcard().int_data, seed=42)
    >>> fit.robust_dist.idxmax()
    '1_7'
    """
    observations = Observations.from_int_data(require_int_data(data))
    array_fit = fit_imcd_arrays(observations, m, cutoff, cutoff_lvl, seed)
    fit = ImcdFit.from_arrays(array_fit, data.index, data.columns)
    if message := describe_small_table_risk(array_fit, ~array_fit.final_z):
        warn(message)
    return replace(fit, cor=int_cor(cov=fit.cov)) if cor else fit


def align_fit(fit: ImcdFit, data: IntData) -> ArrayFit:
    """Return the arrays of `fit` in the variable order of `data`."""
    if not isinstance(fit, ImcdFit):
        raise InputTypeError(
            t"{Parameter('fit')} must be a result of imcd or the fit of an Explanation, not "
            t"{type(fit).__name__}"
        )
    # In this argument order, an error reports a variable as missing from `data`.
    indices = get_label_indices(fit.cov.columns, data.columns, data.shape[1], "data")
    return fit.to_arrays(data.latent.take(indices)).take(np.argsort(indices))


def fit_imcd_arrays(
    observations: Observations,
    m: int | None = None,
    cutoff: ImcdCutoff = "farness",
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
) -> ArrayFit:
    """Validate the arguments of `imcd`, search for the subset, and reweight."""
    n, p = observations.shape
    m = _validate_subset_size(m, n, p)
    level = _validate_reweighting_level(cutoff, cutoff_lvl)
    if cutoff == "F-dist" and p == 1 and m < n:
        raise InputError(
            t"IMCD cannot reweight one variable with {Parameter('cutoff', 'F-dist')}; fit with "
            t"another cutoff, and then use 'F-dist' in int_outliers or explain"
        )
    recorded_seed = None if isinstance(seed, RRandom) else check_seed(seed)
    check_repeated_intervals(observations, m)
    raw_z = find_best_subset(observations, m, seed) if m < n else np.ones(n, dtype=bool)
    fit = _fit_subset(observations, raw_z, is_reweighted=False)
    if cutoff != "raw":
        assert level is not None
        threshold, is_outlier, probabilities = apply_cutoff(
            fit.robust_dist, cutoff, level, p, raw_z, is_raw_fit=True
        )
        if (inlier_count := n - np.count_nonzero(is_outlier)) < 2:
            raise InputError(
                t"{Parameter('cutoff_lvl', level)} keeps {inlier_count} of {n} rows; increase it"
            )
        fit = _fit_subset(observations, ~is_outlier, is_reweighted=True)
        fit = replace(fit, cutoff_value=threshold.cutoff_value, farness_probs=probabilities)
    return replace(
        fit,
        raw_z=raw_z,
        cutoff=cutoff,
        cutoff_lvl=level,
        m=m,
        seed=recorded_seed,
        prediction=_estimate_prediction_limit(observations, fit),
        is_nonnegative=observations.find_nonnegative_variables(fit.final_z),
    )


def describe_small_table_risk(fit: ArrayFit, is_outlier: BoolArray) -> Message | None:
    """Return a warning if a small table's outliers are exactly the rows outside ``raw_z``."""
    n, p = len(is_outlier), len(fit.cov)
    if fit.raw_z is None or fit.cutoff in ("raw", "calibrated") or n >= 4 * p:
        return None
    if not is_outlier.any() or not np.array_equal(is_outlier, ~fit.raw_z):
        return None
    return (
        t"the flagged rows are exactly the n − m that IMCD must exclude. With fewer than four rows "
        t"per variable this happens on clean data too; use more rows, fewer variables, a larger "
        t"{Parameter('m')}, or the default of explain"
    )


def _validate_subset_size(m: int | None, n: int, p: int) -> int:
    """Return `m`, or ⌊0.75 n⌋ for None or 0, if it is in (p, n]."""
    if p >= n:
        raise InputError(
            f"IMCD requires more rows than variables, and there are {n} rows for {p} variables; "
            "mallows_dist and the default of explain accept such a table"
        )
    requirement = t"{Parameter('m')} must be an integer from p + 1 = {p + 1} to n = {n}"
    try:
        requested_size = 0 if m is None else validate_integer(m, "m")
    except InputError as error:
        raise type(error)(t"{requirement}; got {m!r}") from None
    subset_size = requested_size or get_default_subset_size(n)
    if not p < subset_size <= n:
        source = "got" if requested_size else "the default, ⌊0.75 n⌋, is"
        raise InputError(t"{requirement}; {source} {subset_size}")
    return subset_size


def _validate_reweighting_level(cutoff: ImcdCutoff, cutoff_lvl: float | None) -> float | None:
    """Return the level of IMCD's reweighting step, which is None for ``"raw"``."""
    if validate_option(cutoff, ImcdCutoff, "cutoff") == "raw":
        return None
    if cutoff == "F-dist" and cutoff_lvl is None:
        return _RAW_F_DIST_LEVEL
    return validate_level(cutoff, cutoff_lvl)


def _fit_subset(
    observations: Observations, subset_mask: BoolArray, *, is_reweighted: bool
) -> ArrayFit:
    centers, ranges, latent = observations.centers, observations.ranges, observations.latent
    moments = mean_c, mean_r, cov = compute_subset_moments(centers, ranges, latent, subset_mask)
    check_invertible(observations, subset_mask, moments, is_reweighted=is_reweighted)
    geometry = Geometry(latent, mean_c, mean_r, invert_covariance(cov))
    return ArrayFit(
        geometry=geometry,
        cov=cov,
        final_z=subset_mask,
        raw_z=subset_mask,
        robust_dist=geometry.compute_squared_distances(centers, ranges),
        cutoff="raw",
    )


def _estimate_prediction_limit(observations: Observations, fit: ArrayFit) -> PredictionLimit | None:
    """Cross-validate `fit`; return None if the covariance without some fold is singular."""
    rows, p = fit.final_z, len(fit.cov)
    if (row_count := int(np.count_nonzero(rows))) > _MAX_CROSS_VALIDATED_ROWS_PER_VARIABLE * p:
        return PredictionLimit.from_distances(
            estimate_held_out(fit.robust_dist[rows], row_count, p)
        )
    deviations = fit.geometry.compute_deviations(
        observations.centers[rows], observations.ranges[rows]
    )
    vectors = build_vectors(*deviations, observations.latent)
    distances = cross_validate(vectors[:, sort_into_folds(vectors, fit.robust_dist[rows])])
    return None if distances is None else PredictionLimit.from_distances(distances)

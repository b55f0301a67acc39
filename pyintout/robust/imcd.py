"""The interval minimum covariance determinant estimator, and the labeled result of any fit."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.labels import CopyOnAccessMixin
from pyintout._utils.messages import warn
from pyintout.exceptions import Message, Parameter
from pyintout.intervals.container import IntData, require_int_data
from pyintout.intervals.covariance import int_cor
from pyintout.intervals.latent.moments import Latent, LatentCase
from pyintout.robust.calibration import PredictionLimit
from pyintout.robust.fit import ArrayFit, ImcdCutoff, fit_imcd_arrays
from pyintout.robust.observations import Observations
from pyintout.robust.random import Seed
from pyintout.robust.thresholds import CutoffValue, Threshold


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ImcdFit(CopyOnAccessMixin):
    """A robust fit, from `imcd`, `fit_detector` or `Explanation.fit`; pass it as ``fit=``.

    Attributes
    ----------
    mean_c, mean_r : Series of length p
        The robust barycenter's centers and ranges.
    cov : DataFrame of shape (p, p)
        The robust covariance, with no consistency factor.
    cor : DataFrame or None
        Its correlations, if asked for.
    final_z, raw_z : Series of bool
        The rows in the final fit, and its start: the m rows that the search selected.
    robust_dist : Series of length n
        d² under the final fit.
    cutoff, cutoff_lvl, m, seed
        The settings. `cutoff` is ``"calibrated"`` for a calibrated fit. `seed` is None for an
        `RRandom`; `m` and `seed` are None for a calibrated fit that did not start from IMCD.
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
    # A pickle without these two fields reads the class-level defaults.
    prediction: PredictionLimit | None = None
    threshold: Threshold | None = None

    @classmethod
    def from_arrays(cls, fit: ArrayFit, index: pd.Index, columns: pd.Index) -> Self:
        """Label the rows and the variables of `fit`."""
        probabilities = None
        if fit.farness_probs is not None:
            probabilities = pd.Series(fit.farness_probs, index, name="farness_probs")
        return cls(
            mean_c=pd.Series(fit.geometry.mean_c, columns, name="mean_c"),
            mean_r=pd.Series(fit.geometry.mean_r, columns, name="mean_r"),
            cov=pd.DataFrame(fit.cov, columns, columns),
            final_z=pd.Series(fit.final_z, index, dtype=bool, name="final_z", copy=True),
            raw_z=pd.Series(fit.raw_z, index, dtype=bool, name="raw_z", copy=True),
            robust_dist=pd.Series(fit.robust_dist, index, name="distance"),
            cutoff=fit.cutoff,
            cutoff_lvl=fit.cutoff_lvl,
            cutoff_value=fit.cutoff_value,
            farness_probs=probabilities,
            latent=fit.geometry.latent,
            m=fit.m,
            seed=fit.seed,
            prediction=fit.prediction,
            threshold=fit.threshold,
        )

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
        return (
            f"ImcdFit({int(self.final_z.sum())} of {len(self.final_z)} rows kept, "
            f"{len(self.cov)} variables, m={self.m}, cutoff={self.cutoff!r}, seed={self.seed})"
        )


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
    if message := describe_small_table_risk(fit, ~fit.final_z.to_numpy()):
        warn(message)
    return replace(fit, cor=int_cor(cov=fit.cov)) if cor else fit


def describe_small_table_risk(fit: ImcdFit, is_outlier: BoolArray) -> Message | None:
    """Return a warning if a small table's outliers are exactly the rows outside ``raw_z``."""
    n, p = len(is_outlier), len(fit.cov)
    if fit.raw_z is None or fit.cutoff in ("raw", "calibrated") or n >= 4 * p:
        return None
    if not is_outlier.any() or not np.array_equal(is_outlier, ~fit.raw_z.to_numpy()):
        return None
    return (
        t"the {is_outlier.sum()} flagged rows are exactly the n − m that IMCD must exclude. With "
        t"only {n} rows for {p} variables this happens on clean data too; use more rows, fewer "
        t"variables, a larger {Parameter('m')}, or the default of explain"
    )

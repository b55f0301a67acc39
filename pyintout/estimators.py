"""scikit-learn estimators over `imcd` and `outliers_ranking`.

As everywhere in scikit-learn, an outlier is −1, and a lower score is more abnormal.
"""

import numbers
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pyintout._utils.arrays import FloatArray, IndexArray, to_float_array, validate_real
from pyintout._utils.optional_dependencies import import_optional
from pyintout.exceptions import InputError, Parameter, rename_parameters
from pyintout.intervals.construct import int_data
from pyintout.intervals.container import IntData
from pyintout.intervals.latent.moments import LatentCase, LatentParam
from pyintout.intervals.latent.options import DistNames, DistParameter
from pyintout.intervals.layouts import Seq
from pyintout.intervals.variables import Table, may_contain_intervals, read_variables
from pyintout.ranking.codes import Linkage, Method
from pyintout.ranking.config import Algorithm, TableDistance
from pyintout.ranking.distances import Dist
from pyintout.ranking.rank import outliers_ranking
from pyintout.robust.detector import fit_detector
from pyintout.robust.distances import IntervalMetric
from pyintout.robust.fit import ImcdCutoff
from pyintout.robust.imcd import ImcdFit, align_fit
from pyintout.robust.rules import Verdicts, judge_rows, resolve_threshold
from pyintout.robust.thresholds import VerdictCutoff
from pyintout.shapley import kernels
from pyintout.shapley.explanation import explain
from pyintout.tables.frames import to_pandas
from pyintout.tables.scales import LogScale

import_optional("sklearn", "sklearn")

from sklearn.base import BaseEstimator, OutlierMixin, TransformerMixin  # noqa: E402
from sklearn.metrics import accuracy_score  # noqa: E402
from sklearn.utils import get_tags  # noqa: E402
from sklearn.utils.validation import (  # noqa: E402
    check_is_fitted,
    check_non_negative,
    check_random_state,
    validate_data,
)

__all__ = ["IMCD", "ORH"]

_MAX_R_SEED = 2**31 - 1


class IMCD(OutlierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Detect outliers as `explain` does, and transform rows to Shapley values.

    `X` is an `IntData` or a table, as in `explain`, and may have missing values. Unlike there,
    columns without names are bounds in the order `seq`, unless `points` is set. With no cutoff,
    level or IMCD setting, the verdict is the default of `explain`. A row's score and verdict depend
    on the fit alone, never on the other rows of `X`.

    Parameters
    ----------
    m : int, optional
        The size of the subset that `imcd` searches for.
    cutoff, cutoff_lvl : optional
        The threshold of `predict`, as in `explain`, except that ``"adjbox"`` uses only its upper
        fence, and ``"F-dist"`` only its limit for rows outside the fit.
    reweight_cutoff, reweight_lvl : optional
        Which rows the fit keeps: `cutoff` and `cutoff_lvl` of `imcd`.
    points : bool, default False
        Read each numeric column of `X` as a variable, whatever its name.
    log_scale : "auto", False, or names of variables
        As in `explain`.
    seq, latent_param, latent_case, latent_dist, triang_param, beta_param_a, beta_param_b
        How `int_data` reads `X`. An `IntData` keeps its own latent parameters, unless one of the
        three ``latent_`` options is given.
    random_state : int, RandomState or None
        An integer is the `seed` of `imcd`; one from 2³¹ to 2³² − 1 is read as a signed integer.

    Attributes
    ----------
    fit_ : ImcdFit
    support_ : ndarray of bool, shape (n,)
        The rows that the fit kept.
    offset_ : float
        Minus the limit for d² of a fitted row.
    new_row_offset_ : float
        Minus the limit for d² of any other complete row.
    n_features_in_, feature_names_in_
        The columns of `X`; for an `IntData`, its variables.

    Examples
    --------
    >>> import pyintout as po
    >>> cards = po.datasets.load_creditcard().int_data
    >>> cards.index[po.estimators.IMCD().fit_predict(cards) == -1].tolist()
    ['1_7']
    """

    def __init__(
        self,
        *,
        m: int | None = None,
        cutoff: VerdictCutoff | None = None,
        cutoff_lvl: float | None = None,
        reweight_cutoff: ImcdCutoff | None = None,
        reweight_lvl: float | None = None,
        points: bool = False,
        log_scale: LogScale = "auto",
        seq: Seq | None = None,
        latent_param: LatentParam | None = None,
        latent_case: LatentCase | None = None,
        latent_dist: DistNames = None,
        triang_param: DistParameter = 0,
        beta_param_a: DistParameter = 1,
        beta_param_b: DistParameter = 1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.m = m
        self.cutoff = cutoff
        self.cutoff_lvl = cutoff_lvl
        self.reweight_cutoff = reweight_cutoff
        self.reweight_lvl = reweight_lvl
        self.points = points
        self.log_scale = log_scale
        self.seq = seq
        self.latent_param = latent_param
        self.latent_case = latent_case
        self.latent_dist = latent_dist
        self.triang_param = triang_param
        self.beta_param_a = beta_param_a
        self.beta_param_b = beta_param_b
        self.random_state = random_state

    def fit(self, X: Table, y: object = None) -> Self:
        """Estimate the barycenter, the covariance and the threshold; `y` is ignored."""
        table = _validate_input(self, X, reset=True, ensure_min_samples=3)
        choices = self.seq, self.latent_param, self.latent_case, self.latent_dist
        has_intervals = any(x is not None for x in choices) or may_contain_intervals(table)
        self._is_points, self._variables = self.points or not has_intervals, None
        data = self._build_intervals(table)
        self._variables = data.columns
        self._columns = getattr(table, "columns", pd.RangeIndex(table.shape[1]))
        with rename_parameters(
            imcd_cutoff="reweight_cutoff", imcd_cutoff_lvl="reweight_lvl", seed="random_state"
        ):
            fit = fit_detector(
                data,
                cutoff=self.cutoff,
                cutoff_lvl=self.cutoff_lvl,
                m=self.m,
                imcd_cutoff=self.reweight_cutoff,
                imcd_cutoff_lvl=self.reweight_lvl,
                seed=_resolve_seed(self.random_state),
                log_scale=self.log_scale,
            )
        # `explain` issues the warnings about the fit.
        self.support_ = explain(data, fit=fit).in_fit.to_numpy(copy=True)
        self._set_fit(fit)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"points": False, "log_scale": "auto", "_is_points": False} | state)
        if "fit_" in state and "new_row_offset_" not in state:
            threshold = resolve_threshold(self.fit_.to_arrays(), self.cutoff, self.cutoff_lvl)
            self._set_fit(replace(self.fit_, threshold=threshold))

    def score_samples(self, X: Table) -> FloatArray:
        """Return −d² for each row, on its observed variables."""
        return -self._judge_rows(X).distances

    def decision_function(self, X: Table) -> FloatArray:
        """Return each row's limit minus its d², which is negative for an outlier."""
        verdicts = self._judge_rows(X)
        return verdicts.upper_limits - verdicts.distances

    def predict(self, X: Table) -> IndexArray:
        """Return −1 for each outlier and 1 for each other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def score(self, X: Table, y: ArrayLike | None = None) -> float:
        """Return the accuracy of `predict` against labels of −1 and 1; by default all are 1."""
        predictions = self.predict(X)
        labels = np.ones_like(predictions) if y is None else y
        return float(accuracy_score(labels, predictions))

    def transform(self, X: Table) -> FloatArray:
        """Return the Shapley values, n × p; each row sums to its d²."""
        data = self._validate_new_rows(X)
        geometry = align_fit(self.fit_, data).geometry
        arguments = geometry, data.center_values, data.range_values, data.shape[1:]
        return kernels.apply_in_blocks(kernels.fill_shapley_values, *arguments)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name the columns of `transform`, ``shapley_<variable>``."""
        check_is_fitted(self, "fit_")
        if input_features is not None:
            if not np.array_equal(
                input_features, getattr(self, "feature_names_in_", input_features)
            ):
                raise InputError("input_features is not equal to feature_names_in_")
            if np.size(input_features) != self.n_features_in_:
                raise InputError(
                    f"input_features should have length equal to {self.n_features_in_}"
                )
        return np.array([f"shapley_{name}" for name in self.fit_.cov.columns], dtype=object)

    def _set_fit(self, fit: ImcdFit) -> None:
        threshold = fit.threshold
        assert threshold is not None
        self.fit_ = fit
        self.new_row_offset_ = -threshold.new_row_limit
        self.offset_ = self.new_row_offset_ if threshold.cutoff == "F-dist" else -threshold.limit

    def _judge_rows(self, X: Table) -> Verdicts:
        data = self._validate_new_rows(X)
        fit = align_fit(self.fit_, data)
        # The offset is the one limit of fitted rows, also for "F-dist".
        fit = replace(fit, threshold=replace(resolve_threshold(fit), limit=-self.offset_))
        return judge_rows(fit, data.center_values, data.range_values)

    def _validate_new_rows(self, X: Table) -> IntData:
        check_is_fitted(self, "fit_")
        table = _validate_input(self, X, reset=False)
        if not isinstance(table, IntData):
            # The column names from `fit` pair the bounds in the same way.
            table = pd.DataFrame(table).set_axis(self._columns, axis=1)
        return self._build_intervals(table)

    def _build_intervals(self, table: Any) -> IntData:
        latent = self.latent_param, self.latent_case, self.latent_dist
        shapes = self.triang_param, self.beta_param_a, self.beta_param_b
        if self._is_points:
            return read_variables(table, points=True, fit_columns=self._variables).data
        if isinstance(table, IntData):
            return int_data(table, None, *latent, *shapes, allow_missing=True)
        # Resampling repeats labels, which int_data rejects.
        if isinstance(table, pd.DataFrame) and table.index.has_duplicates:
            table = table.reset_index(drop=True)
        try:
            return int_data(table, self.seq, *latent, *shapes, allow_missing=True)
        except InputError as error:
            error.add_note(
                "The columns were read as bounds; for ordinary numbers, pass points=True."
            )
            raise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ORH(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Detect outliers with `outliers_ranking`.

    A score depends on all the rows, so like ``LocalOutlierFactor`` this has `fit_predict` and no
    ``predict``. `X` is a table, which may have missing values, or an `IntData`.

    Parameters
    ----------
    contamination : float
        The fraction of rows to flag, above 0 and at most 0.5. Rows tied at the threshold are all
        inliers, so fewer may be flagged.
    method, sz_perc, power, share_ties
        As in `outliers_ranking`.
    metric, p, algorithm, linkage
        Its ``clus`` options ``dist``, ``p``, ``alg`` and ``meth``. With ``metric="precomputed"``,
        `X` is a square matrix of distances.

    Attributes
    ----------
    ranking_ : Ranking
    negative_outlier_score_ : ndarray of shape (n,)
        Minus each row's score.
    offset_ : float
        Rows whose `negative_outlier_score_` is below this are outliers.
    n_features_in_, feature_names_in_
        The columns of `X`.

    Examples
    --------
    >>> import pyintout as po
    >>> po.estimators.ORH(contamination=0.2).fit_predict([[1], [2], [4], [50], [8]])
    array([ 1,  1,  1, -1,  1])
    """

    def __init__(
        self,
        *,
        contamination: float = 0.1,
        method: Method = "sizeDiff",
        sz_perc: float | None = None,
        metric: TableDistance | IntervalMetric | Literal["precomputed"] | None = None,
        p: float = 2,
        algorithm: Algorithm = "hclust",
        linkage: Linkage = "ward.D",
        power: float = 1,
        share_ties: bool = False,
    ) -> None:
        self.contamination = contamination
        self.method = method
        self.sz_perc = sz_perc
        self.metric = metric
        self.p = p
        self.algorithm = algorithm
        self.linkage = linkage
        self.power = power
        self.share_ties = share_ties

    def fit(self, X: Table, y: object = None) -> Self:
        """Rank the rows, and set the threshold; `y` is ignored."""
        if not 0 < validate_real(self.contamination, "contamination") <= 0.5:
            raise InputError(
                t"{Parameter('contamination')} must be in (0, 0.5]; got {self.contamination!r}"
            )
        data = _validate_input(self, X, reset=True, ensure_min_samples=3)
        metric = None if self.metric == "precomputed" else self.metric
        if self.metric == "precomputed":
            check_non_negative(to_float_array(data, "X"), "ORH with metric='precomputed'")
        self.ranking_ = outliers_ranking(
            Dist.from_square(data) if self.metric == "precomputed" else data,
            method=self.method,
            method_pars=None if self.sz_perc is None else {"sz_perc": self.sz_perc},
            clus={"dist": metric, "p": self.p, "alg": self.algorithm, "meth": self.linkage},
            power=self.power,
            share_ties=self.share_ties,
        )
        self.negative_outlier_score_ = -self.ranking_.prob_outliers.to_numpy()
        self.offset_ = float(np.quantile(self.negative_outlier_score_, self.contamination))
        return self

    def fit_predict(self, X: Table, y: object = None) -> IndexArray:
        """Return −1 for each outlier and 1 for each other row."""
        return np.where(self.fit(X).negative_outlier_score_ < self.offset_, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_precomputed = self.metric == "precomputed"
        tags.input_tags.allow_nan = not is_precomputed
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed
        return tags


def _resolve_seed(random_state: object) -> int:
    """Map any `random_state` of scikit-learn to a seed that R accepts."""
    if not isinstance(random_state, numbers.Integral):
        return int(check_random_state(random_state).randint(_MAX_R_SEED))
    seed = int(random_state)
    if not _MAX_R_SEED < seed < 2**32:
        return seed
    # R uses a seed modulo 2³², but rejects −2³¹, which is its NA.
    return max(seed - 2**32, -_MAX_R_SEED)


def _validate_input(estimator: BaseEstimator, X: object, *, reset: bool, **checks: Any) -> Any:
    """Record or check the columns; a labeled table is not converted, as it may have intervals."""
    X = to_pandas(X)
    if not isinstance(X, IntData | pd.DataFrame):
        finiteness = "allow-nan" if get_tags(estimator).input_tags.allow_nan else True
        return validate_data(estimator, X, reset=reset, ensure_all_finite=finiteness, **checks)
    validate_data(estimator, pd.DataFrame(columns=X.columns), reset=reset, skip_check_array=True)
    return X

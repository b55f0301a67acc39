"""The detectors under comparison; each returns the flags and the scores of the rows to judge."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest

import pyintout as po
from scripts.quality_benchmarks.samples import Sample

type Verdicts = tuple[np.ndarray, np.ndarray]
type Detector = Callable[[Sample], Verdicts]


def judge_with_explain(sample: Sample, cutoff: str | None = None) -> Verdicts:
    """Judge by `explain`."""
    fit = po.fit_detector(sample.data, cutoff=cutoff)
    result = po.explain(sample.judged_data or sample.data, fit=fit)
    return result.is_outlier.to_numpy(), result.distance.to_numpy()


def judge_with_estimator(sample: Sample, estimator_type: type) -> Verdicts:
    """Judge by a scikit-learn estimator on the centers, and the ranges if there are any."""

    def get_features(data: po.IntData) -> np.ndarray:
        return np.hstack([data.centers] if data.is_points else [data.centers, data.ranges])

    estimator = estimator_type(random_state=0).fit(get_features(sample.data))
    scores = -estimator.decision_function(get_features(sample.judged_data or sample.data))
    return scores > 0, scores


DETECTORS: dict[str, Detector] = {
    "default": judge_with_explain,
    "AIDA's rule": partial(judge_with_explain, cutoff="farness"),
    "`EllipticEnvelope`": partial(judge_with_estimator, estimator_type=EllipticEnvelope),
    "`IsolationForest`": partial(judge_with_estimator, estimator_type=IsolationForest),
}

"""The detectors under comparison; each returns the flags of the rows to judge."""

from collections.abc import Callable

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest

import pyintout as po
from scripts.quality_benchmarks.samples import Sample

type Detector = Callable[[Sample], np.ndarray]


def flag_with_explain(sample: Sample, cutoff: str | None = None) -> np.ndarray:
    """Flag by `explain`."""
    result = po.explain(sample.data, cutoff=cutoff)
    if sample.new_data is not None:
        result = po.explain(sample.new_data, fit=result.fit)
    return result.is_outlier.to_numpy()


def flag_with_estimator(sample: Sample, estimator: OutlierMixin) -> np.ndarray:
    """Flag by a scikit-learn estimator on the centers, and the ranges if there are any."""

    def get_features(data: po.IntData) -> np.ndarray:
        return np.hstack([data.centers] if data.is_points else [data.centers, data.ranges])

    judged_data = sample.data if sample.new_data is None else sample.new_data
    return estimator.fit(get_features(sample.data)).predict(get_features(judged_data)) == -1


DETECTORS: dict[str, Detector] = {
    "default": flag_with_explain,
    "AIDA's rule": lambda sample: flag_with_explain(sample, "farness"),
    "`EllipticEnvelope`": lambda x: flag_with_estimator(x, EllipticEnvelope(random_state=0)),
    "`IsolationForest`": lambda x: flag_with_estimator(x, IsolationForest(random_state=0)),
}

"""Time the default verdict beside scikit-learn's `IsolationForest`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.ensemble import IsolationForest

import pyintout as po
from scripts.benchmarks.measure import Baseline, Case
from scripts.quality_benchmarks.samples import build_data, draw_centers


def score_with_forest(values: np.ndarray) -> np.ndarray:
    """Fit an isolation forest, and score the same rows."""
    return IsolationForest(random_state=0).fit(values).score_samples(values)


def iter_table_cases() -> Iterator[Case]:
    """Yield long, wide and small tables of ordinary numbers, and a long one of intervals."""
    rng = np.random.default_rng(0)
    for n, p in [(100, 4), (200_000, 8), (5000, 100), (50, 1000)]:
        for distribution in ("normal", "lognormal", "incomplete normal"):
            values = draw_centers(rng, n, p, 1, distribution)
            run_forest = partial(score_with_forest, values)
            forest = Baseline(
                "`IsolationForest`", run_forest, lambda x, y: len(x.distance) == len(y), 1
            )
            yield Case(
                f"`explain`, {distribution}, {n:,} × {p:,}", partial(po.explain, values), [forest]
            )
    intervals = build_data(rng, draw_centers(rng, 100_000, 10, 1, "normal"), is_points=False)
    yield Case("`explain`, intervals, 100,000 × 10", partial(po.explain, intervals))


SUITES = [iter_table_cases]

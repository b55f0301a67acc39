"""`lofactor` and `rank_by_neighbors` on narrow, wide and duplicated tables, beside their peers."""

from collections.abc import Iterator

import numpy as np
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

import pyintout as po
from scripts.benchmarks.grouped_ranking import make_sales
from scripts.benchmarks.inputs import generate_points
from scripts.benchmarks.measure import Baseline, Case, is_close
from scripts.benchmarks.targets import create_r_baseline

_K = 20


def iter_tables() -> Iterator[tuple[str, np.ndarray, bool]]:
    """Yield each table's description, its values, and whether its distances tie."""
    yield "50,000 × 5", generate_points(50_000, 5), False
    yield "20,000 × 50", generate_points(20_000, 50), False
    yield "50,000 × 5 small integers", generate_points(50_000, 5).round(), True


def iter_lofactor_cases() -> Iterator[Case]:
    """Time `lofactor` beside scikit-learn, whose factors are other numbers where distances tie."""
    for name, points, has_ties in iter_tables():
        peer = Baseline(
            "scikit-learn",
            lambda x=points: -LocalOutlierFactor(_K).fit(x).negative_outlier_factor_,
            lambda actual, expected, skip=has_ties: skip or is_close(actual, expected),
        )
        yield Case(f"lofactor, {name}", lambda x=points: po.lofactor(x, _K), [peer])
    points = generate_points(3_000, 5)
    baseline = create_r_baseline(f"DMwR2::lofactor(x, {_K})", 100, x=points)
    yield Case("lofactor, 3,000 × 5", lambda: po.lofactor(points, _K), [baseline])


def compute_peer_scores(points: np.ndarray) -> np.ndarray:
    """Return the neighbor distance by scikit-learn's search, without contributions."""
    scaled = points / np.abs(points - np.median(points, axis=0)).mean(axis=0)
    return NearestNeighbors(n_neighbors=100, p=1).fit(scaled).kneighbors()[0].mean(axis=1)


def iter_distance_cases() -> Iterator[Case]:
    """Time `rank_by_neighbors` on one table, and on many groups."""
    for name, points, _ in iter_tables():
        peer = Baseline("scikit-learn", lambda x=points: compute_peer_scores(x), is_close)
        yield Case(f"neighbors, {name}", lambda x=points: po.rank_by_neighbors(x)["score"], [peer])
    sales = make_sales(400_000)
    yield Case("neighbors, 400,000 prices", lambda: po.rank_by_neighbors(sales, "product"))


def iter_million_cases() -> Iterator[Case]:
    """Measure the memory of a million rows."""
    points = generate_points(1_000_000, 5)
    for name, run in {
        "lofactor": lambda x=points: po.lofactor(x, _K),
        "neighbors": lambda x=points: po.rank_by_neighbors(x),
    }.items():
        yield Case(
            f"{name}, 1,000,000 × 5",
            run,
            max_peak_bytes=2e9,
            warm_up=lambda run=run: run(points[:1000]),
        )


SUITES = [iter_lofactor_cases, iter_distance_cases, iter_million_cases]

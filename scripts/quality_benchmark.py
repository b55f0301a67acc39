"""Measure how often `explain` is right, and print the tables of docs/verdict.md.

Run ``python -m scripts.quality_benchmark``. Everything is seeded, and the exit status is 1 if a
target is missed.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import pyintout as po
from scripts.quality_benchmarks.detectors import DETECTORS, Detector
from scripts.quality_benchmarks.samples import Sample, build_data, draw_labeled_sample, draw_sample

type Metric = Callable[[np.ndarray, np.ndarray], float]
type Line = tuple[list[str], bool]


def compute_flagged_fraction(flags: np.ndarray, is_outlier: np.ndarray) -> float:
    """Return the fraction of clean rows that are flagged."""
    return flags[~is_outlier].mean()


def compute_recall(flags: np.ndarray, is_outlier: np.ndarray) -> float:
    """Return the fraction of outliers that are flagged."""
    return flags[is_outlier].mean()


def compute_f1(flags: np.ndarray, is_outlier: np.ndarray) -> float:
    """Return the harmonic mean of precision and recall."""
    return 2 * (flags & is_outlier).sum() / (flags.sum() + is_outlier.sum())


@dataclass(frozen=True)
class Case:
    """One line of the comparison; the default's result must be within `bounds`."""

    label: str
    draw: Callable[[int], Sample]
    metric: Metric
    bounds: tuple[float, float] = (0, 1)


def iter_cases() -> Iterator[Case]:
    """Yield the cases in the order of the table."""
    for n, p in [(10, 2), (20, 5), (20, 10), (50, 10), (20, 40)]:
        draw = partial(draw_sample, n=n, p=p)
        yield Case(f"clean rows flagged, {n} × {p}", draw, compute_flagged_fraction, (0, 0.03))
    for n, p in [(12, 1), (12, 2), (20, 40), (15, 5), (30, 5), (50, 5), (500, 5)]:
        draw = partial(draw_sample, n=n, p=p, new_row_count=500)
        label = f"clean new rows flagged, fit on {n} × {p}"
        yield Case(label, draw, compute_flagged_fraction, (0, 0.04))
    for n, p, count, low, high in [
        (12, 1, 2, 10, 20),
        (12, 2, 2, 10, 20),
        (15, 2, 3, 10, 20),
        (20, 3, 4, 10, 20),
        (40, 5, 8, 10, 20),
        (60, 10, 12, 10, 20),
        (200, 5, 10, 10, 20),
        (200, 5, 40, 10, 20),
        (12, 2, 2, 1000, 1000),
        (40, 5, 8, 1000, 1000),
        (20, 3, 4, 10, 10),
        (12, 2, 2, 10, 10),
    ]:
        draw = partial(draw_sample, n=n, p=p, outlier_count=count, shift_range=(low, high))
        shift = f"{low:,}" if low == high else f"{low}–{high}"
        yield Case(
            f"outliers found, {count} of {n} × {p} at {shift}σ", draw, compute_recall, (0.98, 1)
        )
    for distribution in ["normal", "lognormal", "t3"]:
        for n in [20, 200]:
            if (distribution, n) != ("normal", 20):
                draw = partial(draw_sample, n=n, p=5, distribution=distribution)
                yield Case(f"{distribution} rows flagged, {n} × 5", draw, compute_flagged_fraction)
    for name in ["iris", "wine", "breast_cancer"]:
        yield Case(f"F1, classes of {name}", partial(draw_labeled_sample, name=name), compute_f1)


def evaluate_detector(detector: Detector, case: Case, repeat_count: int) -> float:
    """Return the mean metric over the tables that `detector` accepts, or NaN for none."""
    values = []
    for repeat in range(repeat_count):
        sample = case.draw(repeat)
        try:
            flags = detector(sample)
        except ValueError:
            if detector is DETECTORS["default"]:
                raise
            continue
        values.append(case.metric(flags, sample.is_outlier))
    return float(np.mean(values)) if values else np.nan


def format_percent(fraction: float) -> str:
    """Format a fraction; NaN means that the detector rejected every table."""
    return "rejected" if np.isnan(fraction) else f"{100 * fraction:.1f} %"


def compare_detectors(options: argparse.Namespace) -> Iterator[Line]:
    """Yield each case's results for all detectors."""
    names = list(DETECTORS)[: 4 if options.baseline_repeats else 2]
    yield ["case", "target", *names], True
    for case in iter_cases():
        counts = [options.repeats] * 2 + [options.baseline_repeats] * 2
        values = [
            evaluate_detector(DETECTORS[x], case, n) for x, n in zip(names, counts, strict=False)
        ]
        low, high = case.bounds
        target = f"≥ {100 * low:g} %" if low else f"≤ {100 * high:g} %" if high < 1 else "none"
        yield [case.label, target, *map(format_percent, values)], low <= values[0] <= high


def compare_published_tables(options: argparse.Namespace) -> Iterator[Line]:
    """Yield, for each of AIDA's tables, whether the default gives AIDA's results."""
    yield ["table", "rows flagged", "verdicts and distances"], True
    names = ["creditcard", "cars", "entrecampos"]
    tables = {name: getattr(po.datasets, f"load_{name}")().int_data for name in names}
    tables |= {path.stem: po.read_intervals(path) for path in options.intervals}
    for name, data in tables.items():
        result, fit = po.explain(data), po.imcd(data)
        is_equal = result.distance.equals(fit.robust_dist)
        is_equal &= result.is_outlier.equals(po.int_outliers(fit.robust_dist).is_outlier)
        count = f"{result.is_outlier.sum()} of {len(data)}"
        yield [name, count, "AIDA's" if is_equal else "different"], is_equal


def evaluate_counterfactuals(options: argparse.Namespace) -> Iterator[Line]:
    """Yield how often each method names exactly the variables shifted by 6 conditional σ."""
    yield ["shifted variables", "target", "`find_counterfactuals`", "largest Shapley values"], True
    n, p, outlier_count = 300, 8, 15
    cov = 0.9 + 0.1 * np.eye(p)
    shift = 6 / np.sqrt(np.linalg.inv(cov)[0, 0])
    for size, target in [(1, 0.95), (2, 0.85)]:
        matches = []
        for repeat in range(options.repeats):
            rng = np.random.default_rng([repeat, size])
            centers = rng.multivariate_normal(np.zeros(p), cov, n, method="cholesky")
            subsets = [np.sort(rng.choice(p, size, replace=False)) for _ in range(outlier_count)]
            for row, subset in enumerate(subsets):
                centers[row, subset] += shift * rng.choice([-1, 1], size)
            result = po.explain(build_data(rng, centers, is_points=repeat % 2 == 1))
            variables, shapley = result.find_counterfactuals()["variable"], result.shapley
            for row, subset in enumerate(subsets):
                largest = np.sort(np.argsort(-shapley.loc[row].to_numpy())[:size])
                named = variables[variables.index == row]
                matches.append([np.array_equal(x, subset) for x in (named, largest)])
        rates = np.mean(matches, axis=0)
        yield [str(size), f"≥ {100 * target:g} %", *map(format_percent, rates)], rates[0] >= target


def measure_cpu_time(function: Callable[[], object]) -> float:
    """Return the least CPU time of three calls."""
    times = []
    for _ in range(3):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def time_calls(_options: argparse.Namespace) -> Iterator[Line]:
    """Yield CPU times, which have no target here because they depend on the machine."""
    yield ["call", "CPU seconds"], True
    long_data, wide_data = draw_sample(4, 100_000, 10).data, draw_sample(4, 50, 1000).data
    fit = po.explain(draw_sample(4, 1000, 20).data).fit
    outliers = draw_sample(10, 1000, 20, outlier_count=1000, shift_range=(10, 20)).data
    for label, function in {
        "`explain`, 100,000 × 10": partial(po.explain, long_data),
        'the same with `cutoff="farness"`': partial(po.explain, long_data, cutoff="farness"),
        "`explain`, 50 × 1,000": partial(po.explain, wide_data),
        "`find_counterfactuals`, 1,000 × 20": po.explain(outliers, fit=fit).find_counterfactuals,
    }.items():
        yield [label, f"{measure_cpu_time(function):.2f}"], True


TABLES = {
    "detection": compare_detectors,
    "published": compare_published_tables,
    "counterfactuals": evaluate_counterfactuals,
    "time": time_calls,
}


def main() -> int:
    """Print the selected tables as Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=list(TABLES), help="default: all")
    parser.add_argument("--repeats", type=int, default=120, help="tables per case")
    parser.add_argument("--baseline-repeats", type=int, default=12, help="for scikit-learn")
    parser.add_argument(
        "--intervals", type=Path, nargs="*", default=[], help="more files for 'published'"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    status = 0
    for name in options.tables or TABLES:
        for number, (cells, meets_target) in enumerate(TABLES[name](options)):
            print("|", " | ".join(cells), "|" if meets_target else "| MISSED", flush=True)
            if number == 0:
                print("|---" + "|--:" * (len(cells) - 1) + "|")
            status |= not meets_target
        print()
    return status


if __name__ == "__main__":
    sys.exit(main())

"""Measure how often `explain` is right, and print the tables of docs/quality.md.

Run ``python -m scripts.quality_benchmark --real DIRECTORY``. Everything is seeded. A result outside
its accepted range is listed on standard error, and makes the exit status 1.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

import pyintout as po
from scripts.quality_benchmarks import real, samples
from scripts.quality_benchmarks.detectors import DETECTORS, Verdicts
from scripts.quality_benchmarks.samples import Sample, build_data

# The cells of one line of a table, and whether the default's result is in its accepted range.
type Line = tuple[list[str], bool]


@dataclass(frozen=True)
class Metric:
    """One line of a comparison: a value per table, and the accepted range of their mean."""

    label: str
    compute: Callable[[Sample, np.ndarray, np.ndarray], float]
    bounds: tuple[float, float] = (0, np.inf)
    format: str = "{:.1%}"


def compute_recall(sample: Sample, flags: np.ndarray, _scores: np.ndarray) -> float:
    """Return the fraction of outliers that are flagged."""
    return flags[sample.is_outlier].mean()


def compute_fitted_rate(sample: Sample, flags: np.ndarray, _scores: np.ndarray) -> float:
    """Return the fraction of the fitted rows that are flagged."""
    return flags[: len(sample.data)].mean()


def compute_new_rate(sample: Sample, flags: np.ndarray, _scores: np.ndarray) -> float:
    """Return the fraction of the other rows that are flagged."""
    return flags[len(sample.data) :].mean()


def compare_detectors(
    options: argparse.Namespace,
    tables: Sequence[Sample],
    *metrics: Metric,
    baseline_count: int | None = None,
) -> Iterator[Line]:
    """Yield each metric for all detectors, over the tables that each accepts.

    The detectors other than the default run on the first `baseline_count` tables.
    """
    results: list[list[tuple[Sample, Verdicts]]] = []
    for name, detector in list(DETECTORS.items())[: 1 if options.default_only else None]:
        results.append([])
        for sample in tables[: None if name == "default" else baseline_count]:
            try:
                results[-1].append((sample, detector(sample)))
            except ValueError:
                if name == "default":
                    raise
    for metric in metrics if tables else ():
        values = [[metric.compute(x, *verdicts) for x, verdicts in items] for items in results]
        cells = [metric.format.format(np.mean(x)) if x else "rejected" for x in values]
        cells = [
            text.replace("%", " %")
            + f" (on {len(x)})" * (0 < len(x) < len(tables[:baseline_count]))
            for text, x in zip(cells, values, strict=True)
        ]
        yield [metric.label, *cells], metric.bounds[0] <= np.mean(values[0]) <= metric.bounds[1]


def evaluate_clean_tables(options: argparse.Namespace) -> Iterator[Line]:
    """Yield the fraction of clean rows that are flagged, fitted and new."""
    yield ["clean rows flagged", *DETECTORS], True
    shapes = [(10, 2), (20, 10), (20, 40), (60, 10), (150, 25), (500, 5)]
    cases = [("normal", shape, 0.02, True) for shape in shapes]
    cases += [("incomplete normal", shape, 0.02, True) for shape in [(40, 3), (300, 5)]]
    for name in ("lognormal", "count", "0/1", "mostly zero"):
        cases += [(name, (40, 3), 0.05, True), (name, (300, 5), 0.03, True)]
    cases += [("t3", (300, 5), 1, True)]
    cases += [("normal", (20, 5), 0.02, False), ("normal", (60, 10), 0.02, False)]
    cases += [("normal", (500, 5), 1, False)]
    for name, (n, p), max_rate, is_points in cases:
        draw = partial(samples.draw_clean_sample, n=n, p=p, distribution=name, is_points=is_points)
        label = f"{name}{'' if is_points else ' intervals'}, {n} × {p}"
        fitted = Metric(f"{label}, fitted", compute_fitted_rate, (0, max_rate))
        new = Metric(f"{label}, new", compute_new_rate, (0, max_rate))
        tables = list(map(draw, range(options.repeats)))
        yield from compare_detectors(
            options, tables, fitted, new, baseline_count=options.baseline_repeats
        )


def evaluate_planted_outliers(options: argparse.Namespace) -> Iterator[Line]:
    """Yield the fraction of outliers that are found."""
    yield ["outliers found", *DETECTORS], True
    shapes = [(20, 1), (20, 3), (20, 10), (60, 10), (200, 5), (600, 25)]
    cases = [(samples.draw_shifted_sample, "at 10–20σ", n, p, n // 5) for n, p in shapes]
    for shape in [(12, 1, 1), (20, 3, 4), (200, 3, 10)]:
        cases.append((samples.draw_constant_sample, "gross in a constant variable", *shape))
    for draw, description, n, p, count in cases:
        tables = [draw(repeat, n, p, count) for repeat in range(options.repeats)]
        metric = Metric(f"{count} of {n} × {p}, {description}", compute_recall, (0.98, 1))
        yield from compare_detectors(
            options, tables, metric, baseline_count=options.baseline_repeats
        )


def evaluate_real_tables(options: argparse.Namespace) -> Iterator[Line]:
    """Yield the results on ADBench, NAB and robustbase's tables."""
    yield ["real tables", *DETECTORS], True
    compare, tables = partial(compare_detectors, options), real.load_adbench(options.real)
    for name, half in [("development", tables[::2]), ("held-out", tables[1::2])]:
        label, clean = f"ADBench, {name} half", list(map(real.remove_anomalies, half))
        yield from compare(
            clean, Metric(f"{label}: normal rows flagged", compute_fitted_rate, (0, 0.04))
        )
        planted = [
            real.plant_cell(x, seed) for seed in range(options.planted_repeats) for x in clean
        ]
        metric = Metric(f"{label}: planted cell found", compute_recall, (0.95, 1))
        yield from compare(planted, metric, baseline_count=len(clean))
        metrics = [
            Metric(
                f"{label}: {x}", lambda s, _, scores, f=f: f(s.is_outlier, scores), format="{:.3f}"
            )
            for x, f in [("AUC", roc_auc_score), ("average precision", average_precision_score)]
        ]
        yield from compare(half, *metrics)
    metric = Metric("NAB: series with over 8 % flagged", lambda _, flags, __: flags.mean() > 0.08)
    yield from compare(real.load_series(options.real), metric)
    for name, sample in real.load_classic_tables(options.real).items():
        found = Metric(f"`{name}`: published outliers found", compute_recall, (1, 1), "{:.0%}")
        others = Metric(
            f"`{name}`: other rows flagged",
            lambda s, x, _: x[~s.is_outlier].sum(),
            (0, 3),
            "{:.0f}",
        )
        yield from compare([sample], found, others)


def evaluate_sales(options: argparse.Namespace) -> Iterator[Line]:
    """Yield the verdicts on the unit price within each product, for the sales that have one."""
    yield ["sales", "default"], True
    for path in real.find_files(options.real, "sales.csv*")[:1]:
        sales = pd.read_csv(path).eval("price = Val / Quant").dropna(subset="price")
        flags = po.explain_groups(sales, "Prod", columns="price").is_outlier
        for label, rate, (low, high) in [
            ("rows flagged", flags.mean(), (0, 0.04)),
            ("confirmed frauds flagged", flags[sales["Insp"] == "fraud"].mean(), (0.75, 1)),
            ("inspected valid sales flagged", flags[sales["Insp"] == "ok"].mean(), (0, 1)),
        ]:
            yield [label, format_percent(rate)], low <= rate <= high


def format_percent(fraction: float) -> str:
    """Format a fraction with one decimal."""
    return f"{100 * fraction:.1f} %"


def compare_published_tables(options: argparse.Namespace) -> Iterator[Line]:
    """Yield, for each of AIDA's tables, whether the default gives AIDA's results."""
    yield ["table", "rows flagged", "verdicts and distances"], True
    names = ["creditcard", "cars", "entrecampos"]
    tables = {name: getattr(po.datasets, f"load_{name}")().int_data for name in names}
    tables |= {
        path.stem: po.read_intervals(path)
        for path in real.find_files(options.real, "spotify_*.rds")
    }
    for name, data in tables.items():
        result, fit = po.explain(data), po.imcd(data)
        is_equal = result.distance.equals(fit.robust_dist)
        is_equal &= result.is_outlier.equals(po.int_outliers(fit.robust_dist).is_outlier)
        count = f"{result.is_outlier.sum()} of {len(data)}"
        yield [name, count, "AIDA's" if is_equal else "different"], is_equal


def evaluate_counterfactuals(options: argparse.Namespace) -> Iterator[Line]:
    """Yield how often each method names exactly the variables shifted by 6 conditional σ."""
    yield ["shifted variables", "rule", "`find_counterfactuals`", "largest Shapley values"], True
    n, p, outlier_count = 300, 8, 15
    cov = 0.9 + 0.1 * np.eye(p)
    shift = 6 / np.sqrt(np.linalg.inv(cov)[0, 0])
    for (size, target), cutoff in product([(1, 0.95), (2, 0.85)], ["farness", None]):
        matches = []
        for repeat in range(options.repeats):
            rng = np.random.default_rng([repeat, size])
            centers = rng.multivariate_normal(np.zeros(p), cov, n, method="cholesky")
            subsets = [np.sort(rng.choice(p, size, replace=False)) for _ in range(outlier_count)]
            for row, subset in enumerate(subsets):
                centers[row, subset] += shift * rng.choice([-1, 1], size)
            result = po.explain(build_data(rng, centers, is_points=repeat % 2 == 1), cutoff=cutoff)
            variables, shapley = result.find_counterfactuals()["variable"], result.shapley
            for row, subset in enumerate(subsets):
                largest = np.sort(np.argsort(-shapley.loc[row].to_numpy())[:size])
                named = variables[variables.index == row]
                matches.append([np.array_equal(x, subset) for x in (named, largest)])
        rates = np.mean(matches, axis=0)
        cells = [str(size), "AIDA's" if cutoff else "default", *map(format_percent, rates)]
        # Under the default's higher limit, some rows are not flagged, or need fewer changes.
        yield cells, cutoff is None or rates[0] >= target


TABLES = {
    "clean": evaluate_clean_tables,
    "outliers": evaluate_planted_outliers,
    "real": evaluate_real_tables,
    "sales": evaluate_sales,
    "published": compare_published_tables,
    "counterfactuals": evaluate_counterfactuals,
}


def main() -> int:
    """Print the selected tables as Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=list(TABLES), help="default: all")
    parser.add_argument("--repeats", type=int, default=120, help="tables per case")
    parser.add_argument("--baseline-repeats", type=int, default=12, help="for the other detectors")
    parser.add_argument("--planted-repeats", type=int, default=5, help="cells per real table")
    parser.add_argument("--default-only", action="store_true", help="skip the other detectors")
    parser.add_argument(
        "--real", type=Path, action="append", default=[], help="a directory of real tables"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    status = 0
    for name in options.tables or TABLES:
        for number, (cells, is_accepted) in enumerate(TABLES[name](options)):
            print("|", " | ".join(cells), "|", flush=True)
            if number == 0:
                print("|---" + "|--:" * (len(cells) - 1) + "|")
            if not is_accepted:
                print(f"outside its accepted range: {cells[0]}", file=sys.stderr)
                status = 1
        print()
    return status


if __name__ == "__main__":
    sys.exit(main())

"""Time grouped ranking with details, test rows, Dask and a report, and one small ranking.

Run ``python -m scripts.benchmarks.grouped_ranking`` on an idle machine.
"""

import argparse
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

import pyintout as po


def make_sales(row_count: int) -> pd.DataFrame:
    """Return rounded prices of products with uneven group sizes, 90 rows on average."""
    rng = np.random.default_rng(row_count)
    product = (row_count // 90 * rng.random(row_count) ** 1.3).astype(int)
    return pd.DataFrame({"product": product, "price": rng.lognormal(size=row_count).round(2)})


def measure_median_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the median time of `function`, after one call that loads or compiles its code."""
    function()
    return statistics.median(timeit.repeat(function, number=1, repeat=repeat_count))


def time_grouped_cases(row_count: int, directory: Path) -> dict[str, float]:
    """Return the seconds that each case takes on `row_count` rows."""
    sales = make_sales(row_count)
    test_data = sales.sample(frac=0.005, random_state=0)
    frame = dd.from_pandas(sales, 12)
    ranked = po.outliers_ranking_by(sales, "product", keep_columns="product", details=True)
    cases = {
        "by product": lambda: po.outliers_ranking_by(sales, "product"),
        "with `details`": lambda: po.outliers_ranking_by(sales, "product", details=True),
        "0.5 % as `test_data`": lambda: po.outliers_ranking_by(
            sales, "product", test_data=test_data
        ),
        "Dask, 12 partitions": lambda: po.outliers_ranking_by(
            frame, "product", keep_columns=["product", "price"]
        ).compute(),
        "report": lambda: po.report(ranked, directory / "report.html"),
    }
    return {name: measure_median_seconds(function) for name, function in cases.items()}


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[400_000, 4_000_000])
    row_counts = parser.parse_args().rows
    points = np.random.default_rng(0).normal(size=(100, 5))
    seconds = measure_median_seconds(lambda: po.outliers_ranking(points).prob_outliers, 2_001)
    print("| work | rows | time |\n|---|--:|--:|")
    print(f"| `outliers_ranking`, 5 columns | 100 | {seconds * 1e3:.3f} ms |")
    with tempfile.TemporaryDirectory() as directory:
        for row_count in row_counts:
            for name, seconds in time_grouped_cases(row_count, Path(directory)).items():
                print(f"| {name} | {row_count:,} | {seconds:.2f} s |", flush=True)


if __name__ == "__main__":
    main()

"""Time `explain_groups`, fit files and aggregation by period.

Run ``python -m scripts.benchmarks.groups`` on an idle machine. With ``--sales FILE``, a CSV export
of DMwR2's ``sales``, the groups are its products; otherwise they are simulated with similar sizes.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pyintout as po


def load_sales(path: Path | None) -> pd.DataFrame:
    """Return the product and the unit price of each sale."""
    if path is not None:
        return pd.read_csv(path).eval("price = Val / Quant")[["Prod", "price"]]
    rng = np.random.default_rng(0)
    sizes = np.maximum(rng.lognormal(3.8, 1.15, 4500).astype(int), 11)
    products = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    prices = (1 + products) * np.exp(0.2 * rng.standard_t(3, len(products)))
    return pd.DataFrame({"Prod": products, "price": prices})


def print_time[Result](description: str, function: Callable[[], Result]) -> Result:
    """Print the wall time of one call as a line of a Markdown table, and return its result."""
    start = time.perf_counter()
    result = function()
    print(f"| {description} | {time.perf_counter() - start:.2f} s |", flush=True)
    return result


def time_groups(sales: pd.DataFrame) -> None:
    """Time a fit per product, and storing and applying it."""
    size = f"{len(sales):,} rows in {sales['Prod'].nunique():,} groups"
    result = print_time(f"`explain_groups`, {size}", lambda: po.explain_groups(sales, "Prod"))
    print_time(f"counterfactuals of {result.is_outlier.sum():,} rows", result.find_counterfactuals)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "fit.json")
        print_time("`write_fit`", lambda: po.write_fit(result.fit, path))
        fit = print_time(
            f"`read_fit`, {path.stat().st_size / 1e6:.0f} MB", lambda: po.read_fit(path)
        )
    assert isinstance(fit, po.GroupFits)
    print_time("all rows under that fit", lambda: po.explain_groups(sales, fit=fit))


def time_periods(row_count: int = 3_000_000) -> None:
    """Time daily intervals of five variables, beside pandas."""
    rng = np.random.default_rng(0)
    readings = pd.DataFrame(rng.normal(size=(row_count, 5)), columns=list("vwxyz"))
    readings["time"] = pd.date_range("2020-01-01", periods=row_count, freq="min")
    daily = pd.Grouper(key="time", freq="D")
    for order, table in {
        "sorted": readings,
        "shuffled": readings.sample(frac=1, random_state=0),
    }.items():
        description = f"{row_count:,} {order} readings by day"
        print_time(description, partial(po.micro2int_data, table, daily))
        print_time("the same in pandas", partial(aggregate_in_pandas, table, daily))


def aggregate_in_pandas(table: pd.DataFrame, grouper: pd.Grouper) -> pd.DataFrame:
    """Return the minimum and the maximum of each group."""
    return table.groupby(grouper).agg(["min", "max"])


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sales", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore", po.PyintoutWarning)
    print("| work | time |\n|---|--:|")
    time_groups(load_sales(options.sales))
    time_periods()


if __name__ == "__main__":
    main()

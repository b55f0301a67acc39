"""Measure how well each ranking finds labeled outliers, and print the tables of docs/ranking.md.

Run ``python -m scripts.ranking_quality --sales sales.csv --adbench DIRECTORY``. Export the sales
table in R with ``data(sales, package = "DMwR2"); write.csv(sales, "sales.csv")``. The directory is
adbench/datasets/Classical of https://github.com/Minqi824/ADBench. No method sees a label.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

import pyintout as po

LOF_NEIGHBOR_COUNT = 20
INSPECTION_COUNT = 1000

# The two ported functions do not scale their input, so they get standardized columns.
METHODS: dict[str, Callable[[np.ndarray], ArrayLike]] = {
    "`rank_by_neighbors`": lambda x: po.rank_by_neighbors(x)["score"],
    "`outliers_ranking`": lambda x: po.outliers_ranking(standardize_columns(x)).prob_outliers,
    "`lofactor`": lambda x: po.lofactor(
        standardize_columns(x), min(LOF_NEIGHBOR_COUNT, len(x) - 1)
    ),
    "`IsolationForest`": lambda x: -IsolationForest(random_state=0).fit(x).score_samples(x),
}


def standardize_columns(values: np.ndarray) -> np.ndarray:
    """Return each column with mean 0 and, unless it is constant, variance 1."""
    return StandardScaler().fit_transform(values)


def convert_to_ranks(scores: ArrayLike) -> np.ndarray:
    """Return finite numbers in the order of `scores`; a missing score is the lowest."""
    return pd.Series(np.asarray(scores)).rank(na_option="top").to_numpy()


def print_sales_table(path: Path) -> None:
    """Rank the unit price within each product, and evaluate the rows that have a price."""
    sales = pd.read_csv(path).dropna(subset=["Quant", "Val"])
    price, products = sales["Val"] / sales["Quant"], sales["Prod"]
    log_price = np.log(price)
    scores_by_method = {
        "`rank_by_neighbors`": po.rank_by_neighbors(price, products)["score"],
        "`outliers_ranking`": po.outliers_ranking_by(log_price, products, share_ties=True)["score"],
        "`lofactor`": log_price.groupby(products).transform(
            lambda x: METHODS["`lofactor`"](x.to_numpy()[:, None]).array if len(x) > 1 else np.nan
        ),
    }
    is_fraud, is_inspected = (sales["Insp"] == "fraud").to_numpy(), sales["Insp"] != "unkn"
    print(f"{len(sales):,} rows, {is_inspected.sum():,} inspected, {is_fraud.sum():,} frauds\n")
    print(f"| method | average precision | frauds in the top {INSPECTION_COUNT:,} |\n|---|--:|--:|")
    for name, scores in scores_by_method.items():
        ranks = convert_to_ranks(scores)
        precision = average_precision_score(is_fraud[is_inspected], ranks[is_inspected])
        fraud_count = is_fraud[np.argsort(-ranks, kind="stable")[:INSPECTION_COUNT]].sum()
        print(f"| {name} | {precision:.3f} | {fraud_count} |", flush=True)


def print_adbench_table(directory: Path, max_row_count: int) -> None:
    """Average over the tables, each cut to a random sample of `max_row_count` rows."""
    paths, records = sorted(directory.glob("*.npz")), []
    for path in paths:
        with np.load(path) as arrays:
            rows = np.random.default_rng(0).permutation(len(arrays["y"]))[:max_row_count]
            values, labels = arrays["X"][rows].astype(float), arrays["y"][rows]
        for name, compute_scores in METHODS.items():
            ranks = convert_to_ranks(compute_scores(values))
            records.append(
                (name, roc_auc_score(labels, ranks), average_precision_score(labels, ranks))
            )
            print(path.stem, *records[-1], file=sys.stderr)
    print(f"\n{len(paths)} tables\n\n| method | mean AUC | mean average precision |\n|---|--:|--:|")
    for name, auc, precision in pd.DataFrame(records).groupby(0, sort=False).mean().itertuples():
        print(f"| {name} | {auc:.3f} | {precision:.3f} |")


def main() -> None:
    """Print a Markdown table for each given source."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sales", type=Path, help="a CSV file with Prod, Quant, Val and Insp")
    parser.add_argument("--adbench", type=Path, help="a directory of .npz files with X and y")
    parser.add_argument("--max-rows", type=int, default=10_000, help="per ADBench table")
    options = parser.parse_args()
    if not (options.sales or options.adbench):
        parser.error("give --sales, --adbench or both")
    if options.sales:
        print_sales_table(options.sales)
    if options.adbench:
        print_adbench_table(options.adbench, options.max_rows)


if __name__ == "__main__":
    main()

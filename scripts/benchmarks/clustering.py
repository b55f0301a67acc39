"""Ranking in one tree, beside fastcluster. It builds the tree only, and its ward is ``ward.D2``."""

import operator
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import fastcluster
import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

import pyintout as po
from scripts.benchmarks.inputs import generate_points
from scripts.benchmarks.measure import Baseline, Case, is_close, run_command
lazy from r_reference.bridge import get_session


def create_case(
    x: np.ndarray, linkage: str, *baselines: Baseline, label: str = "", max_bytes: float = 0
) -> Case:
    """Time a ranking of `x`, after a warm-up that compiles the same kernels."""
    rank = partial(po.outliers_ranking, clus={"meth": linkage})
    return Case(
        f"{label}{len(x):,} × {x.shape[1]}, `{linkage}`",
        partial(rank, x),
        baselines,
        max_bytes,
        warm_up=lambda: [rank(generate_points(n, 2).round(2)) for n in (300, 5000)],
    )


def check_heights(ranking: po.Ranking, linkage_matrix: np.ndarray) -> bool:
    """Compare the heights; fastcluster has no ``ward.D``, so for that only their number."""
    if ranking.hie.method == "ward.D":
        return len(ranking.hie.height) == len(linkage_matrix)
    return is_close(ranking.hie.height, linkage_matrix[:, 2])


def _iter_vector_cases(row_count: int, column_counts: tuple[int, ...]) -> Iterator[Case]:
    methods = [("ward", ("ward.D", "ward.D2"), 3), ("single", ("single",), 2)]
    for column_count, (method, linkages, min_ratio) in product(column_counts, methods):
        x = generate_points(row_count, column_count)
        run = partial(fastcluster.linkage_vector, x, method)
        baseline = Baseline("`linkage_vector`", run, check_heights, min_ratio)
        for linkage in linkages:
            yield create_case(x, linkage, baseline)


def _create_matrix_baseline(x: np.ndarray, min_ratio: float) -> Baseline:
    def run() -> np.ndarray:
        return fastcluster.linkage(pdist(x), "ward", preserve_input=False)

    return Baseline("`pdist` + fastcluster", run, check_heights, min_ratio)


def iter_usual_cases() -> Iterator[Case]:
    """Time 100 rows and 20,000 rows; about 90 s."""
    x = generate_points(100, 5)
    yield Case("100 × 5, `ward.D`", partial(po.outliers_ranking, x))
    x = generate_points(20_000, 5)
    yield create_case(x, "ward.D", _create_matrix_baseline(x, 15), max_bytes=3e8)
    yield from _iter_vector_cases(20_000, (2, 5, 8))
    for linkage in ("complete", "average", "mcquitty"):
        yield create_case(x, linkage)
    for linkage in ("ward.D", "single", "average"):
        yield create_case(x.round(), linkage, label="rounded, ")
        yield create_case(np.exp(3 * x), linkage, label="lognormal, ")
    yield create_case(generate_points(20_000, 50), "ward.D")


def iter_first_run_cases() -> Iterator[Case]:
    """Time whole processes with an empty compilation cache, beside later runs; about 2 minutes."""
    command = partial(run_command, sys.executable, "-m", "pyintout")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "points.csv")

        def run_with_empty_cache(*arguments: object) -> str:
            return command(*arguments, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=directory))

        rank_first = partial(run_with_empty_cache, "rank", path)
        rank_later = partial(command, "rank", path, NUMBA_CACHE_DIR=directory)
        for row_count in (100, 500, 2000, 10_000):
            pd.DataFrame(generate_points(row_count, 5)).add_prefix("v").to_csv(path, index=False)
            min_ratio = 1 / 3 if row_count <= 2000 else None
            baseline = Baseline("a later run", rank_later, operator.eq, min_ratio)
            name = f"first `pyintout rank`, {row_count:,} × 5"
            yield Case(name, rank_first, [baseline], is_process=True, warm_up=rank_later)
        compile_all = partial(run_with_empty_cache, "compile")
        yield Case("`pyintout compile`", compile_all, is_process=True, warm_up=rank_later)


def iter_large_cases() -> Iterator[Case]:
    """Time 100,000 rows; about 4 minutes, most of it in fastcluster."""
    yield from _iter_vector_cases(100_000, (2, 8))


def iter_wide_cases() -> Iterator[Case]:
    """Time 100,000 × 50; about 2 minutes."""
    yield create_case(generate_points(100_000, 50), "ward.D", max_bytes=2e9)


def iter_sales_cases() -> Iterator[Case]:
    """Time the complete rows of DMwR2's sales table, which R supplies; about a minute."""
    values = get_session()("data(sales); unlist(na.omit(sales[c('Quant', 'Val')]), FALSE, FALSE)")
    yield create_case(np.array(values).reshape(2, -1).T, "ward.D", label="sales, ", max_bytes=2e9)


def iter_million_cases() -> Iterator[Case]:
    """Time 1,000,000 × 5; about 15 minutes."""
    yield create_case(generate_points(1_000_000, 5), "ward.D", max_bytes=4e9)


SUITES = [
    iter_usual_cases,
    iter_first_run_cases,
    iter_large_cases,
    iter_wide_cases,
    iter_sales_cases,
    iter_million_cases,
]

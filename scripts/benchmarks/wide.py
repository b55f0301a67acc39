"""Everything else, at a usual size and at ten times it, beside a peer where there is one."""

import io
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import fastcluster
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

import pyintout as po
from pyintout.estimators import IMCD, ORH
from pyintout.ranking.codes import LINKAGES
from scripts.benchmarks.inputs import generate_intervals, generate_points, generate_records
from scripts.benchmarks.measure import Baseline, Case, is_close, run_command

_SCIPY_METRICS = {
    "euclidean": "euclidean",
    "maximum": "chebyshev",
    "manhattan": "cityblock",
    "canberra": "canberra",
    "binary": "jaccard",
    "minkowski": "minkowski",
}
# The linkages that mean the same in both, on unsquared distances.
_FASTCLUSTER_LINKAGES = {
    "ward.D2": "ward",
    "single": "single",
    "complete": "complete",
    "average": "average",
    "mcquitty": "weighted",
}


def iter_analysis_cases() -> Iterator[Case]:
    """Time the interval functions."""
    for n, p in ((10_000, 10), (100_000, 10), (10_000, 50)):
        data = generate_intervals(n, p)
        fit, (table, groups) = po.imcd(data), generate_records(10 * n, p)
        calls = {
            "int_data": partial(
                po.int_data, data.lower.join(data.upper, lsuffix="_min", rsuffix="_max")
            ),
            "int_cov": partial(po.int_cov, data),
            "mallows_dist": partial(po.mallows_dist, data),
            "imcd": partial(po.imcd, data),
            "farness": partial(po.farness, fit.robust_dist),
            "int_outliers, adjbox": partial(po.int_outliers, fit.robust_dist, "adjbox"),
            "imah_dist": partial(po.imah_dist, data, fit=fit),
            "int_shapley": partial(po.int_shapley, data, fit=fit),
            "int_shapley_decomp": partial(po.int_shapley_decomp, data, fit=fit),
            "explain, to_frame": lambda data=data, fit=fit: po.explain(data, fit=fit).to_frame(),
            "micro2int_data, trimmed": partial(po.micro2int_data, table, groups, (0.1, 0.9)),
            "micro2int_data, KDE": partial(po.micro2int_data, table, groups, latent_case="General"),
            "IMCD estimator": partial(IMCD().fit_predict, np.hstack([data.lower, data.upper])),
        }
        for name, call in calls.items():
            yield Case(f"{name}, {10 * n if 'micro' in name else n:,} × {p}", call)


def iter_metric_cases() -> Iterator[Case]:
    """Time each metric."""
    for (metric, name), n in product(_SCIPY_METRICS.items(), (1000, 10_000)):
        x = generate_points(n, 8) > 0.5 if metric == "binary" else generate_points(n, 8)
        degree = {"p": 3} if metric == "minkowski" else {}
        peer = Baseline(
            "`pdist`", partial(pdist, x, name, **degree), lambda a, b: is_close(a.to_numpy(), b), 2
        )
        yield Case(f"dist, {metric}, {n:,} × 8", partial(po.dist, x, metric, **degree), [peer])
    for n in (1000, 10_000):
        mixed = pd.DataFrame(generate_points(n, 6)).assign(kind=pd.Categorical(np.arange(n) % 7))
        yield Case(f"daisy, {n:,} × 7", partial(po.daisy, mixed))


def iter_linkage_cases() -> Iterator[Case]:
    """Time the whole ranking under each linkage, beside the peer's tree alone."""

    def build_peer_tree(x: np.ndarray, name: str) -> np.ndarray:
        return fastcluster.linkage(pdist(x), name, preserve_input=False)

    def check_heights(actual: po.Ranking, expected: np.ndarray) -> bool:
        return is_close(actual.hie.height, expected[:, 2])

    for linkage, (n, p) in product(LINKAGES, ((1000, 8), (10_000, 8), (10_000, 50))):
        x, name = generate_points(n, p), _FASTCLUSTER_LINKAGES.get(linkage)
        peers = (
            [Baseline("`pdist` + fastcluster", partial(build_peer_tree, x, name), check_heights, 2)]
            if name
            else []
        )
        run = partial(po.outliers_ranking, x, clus={"meth": linkage})
        yield Case(f"ranking, {linkage}, {n:,} × {p}", run, peers)
    for n in (1000, 10_000):
        yield Case(
            f"ranking, diana, {n:,} × 8",
            partial(po.outliers_ranking, generate_points(n, 8), clus={"alg": "diana"}),
        )
        yield Case(
            f"ranking intervals, {n:,} × 8", partial(po.outliers_ranking, generate_intervals(n, 8))
        )
        yield Case(f"ORH estimator, {n:,} × 8", partial(ORH().fit_predict, generate_points(n, 8)))


def iter_tie_cases() -> Iterator[Case]:
    """Time heavily tied data, on which a list of neighbors can turn cubic."""
    algorithms = [*({"meth": linkage} for linkage in LINKAGES), {"alg": "diana"}]
    for distinct, clus in product((50, 1), algorithms):
        x = generate_points(distinct, 5)[np.random.default_rng(0).integers(0, distinct, 20_000)]
        name = f"ranking, {next(iter(clus.values()))}, 20,000 rows, {distinct} distinct"
        yield Case(name, partial(po.outliers_ranking, x, clus=clus))


def iter_file_cases() -> Iterator[Case]:
    """Time the readers and the commands, the latter as whole processes."""
    command = partial(run_command, sys.executable, "-m", "pyintout")
    process = partial(Case, is_process=True)
    with tempfile.TemporaryDirectory() as directory:
        csv, parquet, excel, page = (
            Path(directory, f"x.{x}") for x in ("csv", "parquet", "xlsx", "html")
        )
        for n in (1000, 10_000):
            data = generate_intervals(n, 5)
            table = data.lower.join(data.upper, lsuffix="_min", rsuffix="_max")
            table.to_csv(csv, index=False)
            table.to_parquet(parquet)
            table.to_excel(excel, index=False)
            for path in (csv, parquet, excel):
                yield Case(
                    f"read_intervals, {path.suffix}, {n:,} × 5", partial(po.read_intervals, path)
                )
            yield process(f"`pyintout explain`, {n:,} × 5", partial(command, "explain", csv))
            yield Case(
                "the same with `--report`", partial(command, "explain", csv, "--report", page)
            )
            pd.DataFrame(generate_points(n, 5)).add_prefix("v").to_csv(csv, index=False)
            yield process(f"`pyintout rank`, {n:,} × 5", partial(command, "rank", csv))
    recorded = Path(__file__).parents[2] / "tests" / "data" / "r" / "run_imcd_zero_range.rds"
    yield Case("read_r, a recorded IMCD", partial(po.read_r, recorded))
    yield process("`pyintout verify`, the same file", partial(command, "verify", recorded))


def iter_plot_cases() -> Iterator[Case]:
    """Time each plot, drawn and saved as a PNG."""
    mpl.use("agg")

    def render_plot(plot: Any, *arguments: Any) -> None:
        figure = np.ravel(plot(*arguments))[0].figure
        figure.savefig(io.BytesIO(), format="png")
        plt.close(figure)

    for n in (1000, 10_000):
        data = generate_intervals(n, 5)
        result, ranking = po.explain(data), po.outliers_ranking(data)
        special = {
            "plot_intervals": data.iloc[:, 0],
            "plot_scatter_int": data.iloc[:, :2],
            "plot_scores": ranking,
            "plot_dendrogram": ranking,
        }
        for name in po.plots.__all__:
            if (plot := getattr(po.plots, name)).__name__ == name:
                yield Case(
                    f"{name}, {n:,} rows", partial(render_plot, plot, special.get(name, result))
                )


SUITES = [
    iter_analysis_cases,
    iter_metric_cases,
    iter_linkage_cases,
    iter_tie_cases,
    iter_file_cases,
    iter_plot_cases,
]

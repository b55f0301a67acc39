"""The cases that have a target, beside R and the fastest Python peers."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastcluster
import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.covariance import MinCovDet

import pyintout as po
from r_reference.bridge import get_session
from scripts.benchmarks.inputs import generate_intervals, generate_points, generate_records
from scripts.benchmarks.measure import Baseline, Case, is_close, run_command

_R_PROCESS = """library(AIDA); data(creditcard); x <- creditcard$intData; set.seed(0); f <- IMCD(x)
i <- int_Shapley_interaction(x, f$mean_IMCD_c, f$mean_IMCD_r, f$cov_IMCD)
cat(int_outliers(f$robust_dist)$outliers_names)"""


def create_r_baseline(
    code: str, min_ratio: float, get_values: Any = lambda actual: actual, **inputs: Any
) -> Baseline:
    """Time R code whose value is numbers, after giving R the `inputs` as matrices or intData."""
    from rpy2.robjects import FloatVector, globalenv

    r = get_session()
    for name, value in inputs.items():
        is_intervals = isinstance(value, po.IntData)
        table = (
            np.hstack([value.centers, value.ranges]) if is_intervals else np.asarray(value, float)
        )
        globalenv[name] = r["matrix"](FloatVector(table.ravel("F")), len(table))
        if is_intervals:
            r(f"{name} <- intData(as.data.frame({name}), Seq = 'AllCen_AllRng')")
    r("invisible(gc())")
    wrapped_code = (
        f"set.seed(0); as.numeric(unlist(suppressWarnings({{ {code} }}), use.names = FALSE))"
    )
    return Baseline(
        "R", lambda: np.asarray(r(wrapped_code)), lambda x, y: is_close(get_values(x), y), min_ratio
    )


def iter_creditcard_cases() -> Iterator[Case]:
    """Time the example of R's help page."""
    cards = po.datasets.load_creditcard().int_data
    get_session()("data(creditcard)")
    yield Case(
        "creditcard interactions, default IMCD",
        lambda: po.int_shapley_interaction(cards),
        [create_r_baseline("int_Shapley_interaction(creditcard$intData)", 100)],
    )

    def check_outliers(actual: str, expected: str) -> bool:
        return [
            x.split(",")[0] for x in actual.splitlines() if ",True,above," in x
        ] == expected.split()

    rscript = Path(get_session()("R.home('bin')")[0], "Rscript")
    yield Case(
        "the same as a whole process",
        lambda: run_command(sys.executable, "-m", "pyintout", "explain", "--example", "creditcard"),
        [Baseline("R", lambda: run_command(rscript, "-e", _R_PROCESS), check_outliers, 3)],
        is_process=True,
    )


def iter_imcd_cases() -> Iterator[Case]:
    """Time IMCD; scikit-learn fits the centers alone, so it must only find the same outliers."""

    def get_distances(fit: po.ImcdFit) -> Any:
        return fit.robust_dist

    def check_shifted_rows_excluded(fit: po.ImcdFit, peer: MinCovDet) -> bool:
        return not (fit.raw_z.to_numpy() | peer.raw_support_)[: len(fit.raw_z) // 20].any()

    air = po.datasets.load_entrecampos().int_data
    get_session()("data(entrecampos_air_quality)")
    baseline = create_r_baseline(
        "IMCD(entrecampos_air_quality$intData)$robust_dist", 150, get_distances
    )
    yield Case("IMCD, Entrecampos (1,096 × 8)", lambda: po.imcd(air), [baseline])
    for n, min_peer_ratio in ((3000, 10), (100_000, 20), (1_000_000, None)):
        data, baselines = generate_intervals(n, 10), []
        if n <= 3000:
            baselines.append(create_r_baseline("IMCD(x)$robust_dist", 200, get_distances, x=data))
        if min_peer_ratio:
            peer = MinCovDet(support_fraction=0.75, random_state=0)
            run = lambda peer=peer, data=data: peer.fit(data.center_values)  # noqa: E731
            baselines.append(
                Baseline("`MinCovDet`", run, check_shifted_rows_excluded, min_peer_ratio)
            )
        limit = None if min_peer_ratio else 4 * 16 * n * 10
        yield Case(f"IMCD, {n:,} × 10", lambda data=data: po.imcd(data), baselines, limit)


def iter_interaction_cases() -> Iterator[Case]:
    """Time interactions under a given fit."""
    small, large = generate_intervals(20_000, 10), generate_intervals(1_000_000, 10)
    fit = po.imcd(small)
    estimates = {"mean_c": fit.mean_c, "mean_r": fit.mean_r, "covariance": fit.cov}
    code = "int_Shapley_interaction(x, c(mean_c), c(mean_r), covariance)"
    yield Case(
        "interactions under a fit, 20,000 × 10",
        lambda: po.int_shapley_interaction(small, fit=fit),
        [create_r_baseline(code, 300, x=small, **estimates)],
    )
    shape = (len(large), 10, 10)
    yield Case(
        "the same, 1,000,000 × 10",
        lambda: po.int_shapley_interaction(large, fit=fit).to_numpy().shape,
        [Baseline("filling such an array", lambda: np.full(shape, 1.0).shape, tuple.__eq__, 1 / 8)],
        1.3 * 8 * np.prod(shape),
    )


def iter_aggregation_cases() -> Iterator[Case]:
    """Time `micro2int_data`."""
    table, groups = generate_records(5000, 8)
    code = "micro2intData(as.data.frame(x), factor(groups))@Centers"
    yield Case(
        "`micro2int_data`, 5,000 × 8",
        lambda: po.micro2int_data(table, groups),
        [create_r_baseline(code, 500, lambda actual: actual.centers.T, x=table, groups=groups)],
    )
    table, groups = generate_records(5_000_000, 8)

    def compute_extremes() -> tuple[pd.DataFrame, pd.DataFrame]:
        grouped = table.groupby(groups)
        return grouped.min(), grouped.max()

    yield Case(
        "the same, 5,000,000 × 8",
        lambda: po.micro2int_data(table, groups),
        [
            Baseline(
                "pandas min and max",
                compute_extremes,
                lambda x, y: is_close([x.lower, x.upper], y),
                1 / 2,
            )
        ],
    )


def iter_pair_cases() -> Iterator[Case]:
    """Time `imah_dist_pairs`."""
    data = generate_intervals(500, 10)
    cov = po.int_cov(data)
    baseline = create_r_baseline("IMah_dist_pairs(x, covariance)", 500, x=data, covariance=cov)
    yield Case("`imah_dist_pairs`, 500 × 10", lambda: po.imah_dist_pairs(data, cov), [baseline])


def iter_ranking_cases() -> Iterator[Case]:
    """Time the default ranking beside R; the `clustering` module has the Python peers."""
    for n in (10_000, 20_000):
        x = generate_points(n, 5)
        yield Case(
            f"ranking, {n:,} × 5, `ward.D`",
            lambda x=x: po.outliers_ranking(x).prob_outliers,
            [create_r_baseline("outliers.ranking(x)$prob.outliers", 8, x=x)],
        )


def iter_sales_cases() -> Iterator[Case]:
    """Time the unit prices of DMwR2's sales table, product by product."""
    r = get_session()
    r("""data(sales)
      s <- na.omit(data.frame(product = as.integer(sales$Prod), price = sales$Val / sales$Quant))
      s <- s[ave(s$price, s$product, FUN = length) >= 3, ]""")
    table = pd.DataFrame({name: np.array(r(f"s${name}")) for name in ("product", "price")})
    table["again"] = table["price"]
    code = "ave(s$price, s$product, FUN = function(v) outliers.ranking(cbind(v, v))$prob.outliers)"

    def build_trees() -> list[np.ndarray]:
        values = table[["price", "again"]].to_numpy()
        groups = table.groupby("product").indices.values()
        return [fastcluster.linkage(pdist(values[x]), "ward", preserve_input=False) for x in groups]

    def check_row_count(actual: Any, expected: list[np.ndarray]) -> bool:
        return actual.count() == sum(len(tree) + 1 for tree in expected)

    yield Case(
        f"sales by product ({table['product'].nunique():,} groups)",
        lambda: po.outliers_ranking_by(table, "product")["score"],
        [
            create_r_baseline(code, 40),
            Baseline("a fastcluster loop", build_trees, check_row_count, 2),
        ],
    )


def iter_diana_cases() -> Iterator[Case]:
    """Time the divisive ranking."""
    x = generate_points(2000, 5)
    code = "outliers.ranking(x, clus = list(dist = 'euclidean', alg = 'diana'))$prob.outliers"
    yield Case(
        "ranking with `diana`, 2,000 × 5",
        lambda: po.outliers_ranking(x, clus={"alg": "diana"}).prob_outliers,
        [create_r_baseline(code, 50, x=x)],
    )


SUITES = [
    iter_creditcard_cases,
    iter_imcd_cases,
    iter_interaction_cases,
    iter_aggregation_cases,
    iter_pair_cases,
    iter_ranking_cases,
    iter_sales_cases,
    iter_diana_cases,
]

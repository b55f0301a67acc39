"""Threads, forks, interrupts, memory, interpreted kernels and Numba's cache."""

import multiprocessing
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyintout as po
from pyintout.ranking.clustering import cluster_rows, estimate_clustering_bytes
from pyintout.ranking.metrics import build_metric_coordinates
from tests.subprocesses import run_python

X = np.random.default_rng(0).integers(0, 20, (2600, 3))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, terminals and rlimits")

# Prints a digest of the results of every kernel, on inputs small enough to interpret.
ALL_KERNELS_SCRIPT = """
import hashlib, sys, numpy as np, pyintout as po
from pyintout.ranking import clustering, codes
from pyintout._utils import jit
from pyintout.ranking.matrix_free import reducible

jit.declare_work(jit.MAX_INTERPRETED_WORK)
x = np.random.default_rng(0).integers(0, 6, (40, 5)) * 0.1
x[30:] = x[:10]
incomplete = np.where(x == 0.5, np.nan, x)
results = [po.dist(y, m).to_numpy() for m in codes.Metric.__args__ for y in (x, incomplete)]
results += [po.dist([0, 1e200], "minkowski", 3).to_numpy(), po.diana(po.dist(x)).height]
results += [po.outliers_ranking_by(x, np.arange(40) % 3)["score"]]
results += [po.outliers_ranking(x, clus={"meth": m}).prob_outliers for m in codes.LINKAGES]
clustering._is_matrix_free_preferred = lambda *_: True
reducible.get_matrix_cluster_count = lambda *_: 5
results += [po.outliers_ranking(x, clus={"meth": m}).hie.height for m in codes.LINKAGES[:6]]
values = np.nan_to_num(np.concatenate(results), nan=-1)
print(hashlib.sha256(values.tobytes()).hexdigest(), "numba" in sys.modules)
"""


def compute_all_scores(_=None):
    return np.concatenate(
        [
            po.outliers_ranking(X).prob_outliers,
            po.outliers_ranking(X[:900]).prob_outliers,
            po.outliers_ranking(X[:900], clus={"alg": "diana"}).prob_outliers,
            po.outliers_ranking_by(X, X[:, 0])["score"],
        ]
    )


def test_calls_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(compute_all_scores, range(6))), [compute_all_scores()] * 6)


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_from_workers_forked_after_first_use():
    expected = compute_all_scores()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_array_equal(pool.map_async(compute_all_scores, range(2)).get(60), [expected] * 2)


@pytest.mark.parametrize(
    ("method", "row_count"), [("median", 2600), ("diana", 2600), ("ward.D", 9000), ("single", 9000)]
)
def test_peak_memory_is_within_estimate(method, row_count):
    rows = build_metric_coordinates(np.random.default_rng(0).normal(size=(5, row_count)), "maximum")
    cluster_rows(rows.take(np.arange(2600)), method, range(2600))
    tracemalloc.start()
    cluster_rows(rows, method, range(row_count), n_threads=2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1.1 * estimate_clustering_bytes(rows, method)


@pytest.mark.parametrize("method", ["ward.D", "single"])
def test_interrupt_stops_matrix_free_workers(method):
    # Uninterrupted, this would take minutes.
    rows = build_metric_coordinates(np.random.default_rng(0).random((20, 300_000)), "euclidean")
    cluster_rows(rows.take(np.arange(4000)), method, range(4000))
    initial_threads, counts = set(threading.enumerate()), []

    def raise_interrupt(count):
        counts.append(count)
        if len(counts) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cluster_rows(rows, method, range(rows.n_rows), raise_interrupt)
    for thread in set(threading.enumerate()) - initial_threads:
        thread.join(20)
        assert not thread.is_alive()


@linux_only
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("range(20_000), clus={'meth': 'median'}", "distance matrix of 20,000 rows needs 1.60 GB"),
        ("range(1_000_000)", "clustering 1,000,000 rows needs 1."),
    ],
)
def test_raises_under_memory_limit(arguments, message):
    script = f"""
import resource, psutil, pyintout
pyintout.outliers_ranking([1, 2, 4])
limit = psutil.Process().memory_info().vms + 500_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
pyintout.outliers_ranking({arguments})
"""
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "TooLargeError" in error
    assert message in error


def test_small_ranking_does_not_import_numba():
    script = """
import sys, numpy, pyintout
pyintout.outliers_ranking(numpy.random.default_rng(0).normal(size=(100, 20))).hie.to_linkage()
print("numba" in sys.modules)
"""
    assert run_python(script).split() == ["False"]


def test_interpreted_and_compiled_kernels_give_identical_results():
    digest, is_numba_imported = run_python(ALL_KERNELS_SCRIPT, NUMBA_DISABLE_JIT="1").split()
    assert is_numba_imported == "False"
    assert run_python(ALL_KERNELS_SCRIPT, NUMBA_DISABLE_JIT="0").split() == [digest, "True"]

"""`compile_kernels` leaves nothing for a later call to compile."""

import subprocess
import sys

import pytest

import pyintout as po
from pyintout._utils import jit
from tests.subprocesses import run_python

SCRIPT = """
import pickle, numpy as np, pandas as pd, pyintout as po
from pyintout._utils import compilation, jit
from pyintout.ranking import codes

def list_signatures():
    return {kernel: compilation.compile_kernel(kernel).signatures for kernel in jit.KERNELS}

assert list(po.compile_kernels().glob("run_merge_steps-*"))
signatures = list_signatures()
assert all(signatures.values()), [kernel for kernel in signatures if not signatures[kernel]]

x = np.random.default_rng(0).integers(1, 30, (2600, 4)) * 0.1
small = x[:30].copy()
small.setflags(write=False)
incomplete = np.where(np.eye(30, 4), np.nan, small)
intervals = po.int_data(small, "AllCen_AllRng")
tables = [small, small[:, 0], np.asfortranarray(small), pd.DataFrame(small), incomplete]
options = [{"meth": name} for name in codes.LINKAGES] + [{"dist": "minkowski", "p": 3}]
for clus in options:
    po.outliers_ranking(x, clus=clus)
options += [{"dist": name} for name in (*codes.Metric.__args__, "gower")] + [{"alg": "diana"}]
for table in tables:
    po.daisy(table, stand=True), po.daisy(table, "gower"), po.dist(table, "minkowski", 3)
    po.diana(po.dist(table)).to_linkage(), po.hclust(po.dist(table)).to_linkage()
    for clus in options:
        po.outliers_ranking(table, table, "linear", {"sz_perc": 1}, clus, 2, share_ties=1)
        po.outliers_ranking_by(table, np.arange(30) % 2, clus=clus)
for data in (*tables, intervals, po.dist(small)):
    ranking = pickle.loads(pickle.dumps(po.outliers_ranking(data), 5))
    ranking.dist, ranking.hie.to_linkage(), ranking.to_frame(details=True)
po.outliers_ranking(intervals, clus={"dist": "imah"})
po.outliers_ranking_by(intervals, np.arange(30) % 2)
for kernel, current in list_signatures().items():
    assert current == signatures[kernel], (kernel, current)
"""


def test_every_kernel_is_compiled_for_every_input():
    run_python(SCRIPT, NUMBA_DISABLE_JIT="0")


def test_command_names_cache_directory(monkeypatch):
    monkeypatch.delenv("NUMBA_DISABLE_JIT", raising=False)
    command = [sys.executable, "-m", "pyintout", "compile"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "the compiled code is in" in result.stderr


def test_raises_if_compilation_is_disabled(monkeypatch):
    monkeypatch.setattr(jit, "IS_JIT_DISABLED", True)
    with pytest.raises(po.InputError, match="NUMBA_DISABLE_JIT"):
        po.compile_kernels()

"""Compile every kernel ahead of its first use."""

from pathlib import Path

import numpy as np

from pyintout._utils import jit
from pyintout.exceptions import InputError
from pyintout.ranking.rank import outliers_ranking, outliers_ranking_by
lazy from pyintout._utils import compilation


def compile_kernels() -> Path:
    """Compile and cache the code of every distance and clustering, so that no later call waits.

    This takes about 15 seconds, once for each installation and CPU model.

    Returns
    -------
    Path
        The cache directory. The environment variable ``NUMBA_CACHE_DIR`` selects another.

    Raises
    ------
    OSError
        If the cache cannot be written.
    """
    if jit.IS_JIT_DISABLED:
        raise InputError("cannot compile while NUMBA_DISABLE_JIT is set")
    jit.declare_work(jit.MAX_INTERPRETED_WORK)
    # Numba compiles for the argument types that it sees, so each algorithm runs once. These rows
    # are enough to cluster without the matrix, and have ties.
    points = np.random.default_rng(0).integers(0, 200, (3000, 2))
    outliers_ranking(points).hie.to_linkage()
    outliers_ranking(points, clus={"meth": "single"})
    outliers_ranking(points[:20], clus={"alg": "diana"})
    # Canberra's distance takes the path of missing values.
    for metric in ("euclidean", "canberra"):
        outliers_ranking(points[:20], clus={"dist": metric})
        outliers_ranking_by(points[:20], np.arange(20) % 2, clus={"dist": metric})
    return compilation.find_cache_directory()

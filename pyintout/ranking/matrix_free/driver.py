"""The entry point of clustering without the matrix, and its memory estimate."""

from pyintout._utils.jit import declare_work
from pyintout._utils.progress import ProgressCallback
from pyintout._utils.threads import WorkerPool
from pyintout.ranking.codes import SINGLE
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.distances import get_matrix_bytes
from pyintout.ranking.matrix_free.reducible import get_matrix_cluster_count, run_reducible_linkage
from pyintout.ranking.matrix_free.single import run_single_linkage
from pyintout.ranking.tree import MergeSteps

# The nodes, edges and buffers per row, and the copies of each value.
_BYTES_PER_ROW = 600
_BYTES_PER_VALUE = 32


def cluster_without_matrix(
    rows: Coordinates, linkage: int, advance: ProgressCallback, thread_count: int | None
) -> MergeSteps:
    """Cluster complete rows under a norm, by any linkage except ``centroid`` and ``median``."""
    declare_work(rows.n_rows**2)
    with WorkerPool(thread_count, advance, rows.n_rows) as pool:
        if linkage == SINGLE:
            return run_single_linkage(rows, pool)
        cluster_count = get_matrix_cluster_count(rows, linkage)
        return run_reducible_linkage(rows, linkage, pool, cluster_count)


def estimate_matrix_free_bytes(rows: Coordinates, linkage: int) -> int:
    """Estimate the peak memory of `cluster_without_matrix`."""
    byte_count = _BYTES_PER_ROW * rows.n_rows + _BYTES_PER_VALUE * rows.columns.size
    if linkage == SINGLE:
        return byte_count
    cluster_count = get_matrix_cluster_count(rows, linkage)
    return byte_count + get_matrix_bytes(min(cluster_count, rows.n_rows))

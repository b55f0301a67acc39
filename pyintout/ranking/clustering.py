"""R's `hclust` and `diana`, and the selection of a clustering algorithm."""

import math
import sys
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray
from pyintout._utils.jit import declare_work
from pyintout._utils.memory import check_available_memory, get_max_allocation_size
from pyintout._utils.messages import format_labels, validate_option, warn
from pyintout._utils.progress import ProgressCallback, ignore_progress
from pyintout._utils.threads import WorkerPool
from pyintout.exceptions import InputError, InputTypeError, Message, Parameter, Subject
from pyintout.ranking import codes
from pyintout.ranking.codes import LINKAGES, Linkage
from pyintout.ranking.coordinates import Coordinates, run_on_row_blocks
from pyintout.ranking.distances import FEWER_ROWS_HINT, Dist, get_matrix_bytes, get_row_offset
from pyintout.ranking.kernels import agglomerate, divide, pairwise
from pyintout.ranking.tree import MergeSteps, Tree
lazy from pyintout.ranking.matrix_free import reducible, single

type RowLabels = pd.Index | Sequence[Hashable]

# The matrix is as fast or faster below these row counts.
_MIN_SINGLE_LINKAGE_ROWS = 750
_MIN_MATRIX_FREE_ROWS = 2500
_MATRIX_FREE_ROWS_PER_COLUMN = 200
# A matrix above this size is avoided even where it would be faster.
_MAX_OPTIONAL_MATRIX_BYTES = 1_700_000_000
# Without the matrix: the nodes, edges and buffers per row, and the copies of each value.
_BYTES_PER_ROW, _BYTES_PER_VALUE = 600, 32
_NON_NORM_METRICS = {codes.RELATIVE: "canberra", codes.BINARY: "binary"}
_MIN_SQUARED_DISTANCE = math.sqrt(sys.float_info.min)


def hclust(d: Dist, method: Linkage = "complete") -> Tree:
    """Cluster by merging the nearest groups, breaking ties exactly as R's ``hclust`` does.

    Parameters
    ----------
    d : Dist
        From `dist`, `daisy` or `Dist.from_square`. It is not modified.
    method : str
        ``"ward.D"``, ``"ward.D2"``, ``"single"``, ``"complete"``, ``"average"``, ``"mcquitty"``,
        ``"median"`` or ``"centroid"``. SciPy's ``ward`` is ``"ward.D2"``. As in R, and unlike
        SciPy, ``"median"`` and ``"centroid"`` do not square the distances.

    Returns
    -------
    Tree

    Examples
    --------
    >>> import pyintout as po
    >>> po.hclust(po.dist([0, 1, 3, 7]), "centroid").height
    array([1.  , 2.25, 5.  ])
    """
    return _build_tree(d, validate_linkage(method, "method"))


def diana(d: Dist) -> Tree:
    """Cluster by splitting groups, breaking ties exactly as R's ``cluster::diana`` does.

    Parameters
    ----------
    d : Dist
        From `dist`, `daisy` or `Dist.from_square`.

    Returns
    -------
    Tree
        A split's height is the diameter of the group that it splits.

    References
    ----------
    Kaufman and Rousseeuw (1990), Finding Groups in Data, chapter 6.

    Examples
    --------
    >>> import pyintout as po
    >>> tree = po.diana(po.dist([1, 2, 4, 50, 8]))
    >>> tree.order, tree.height
    (array([0, 1, 2, 4, 3]), array([ 1.,  3.,  7., 49.]))
    """
    return _build_tree(d, "diana")


def validate_linkage(method: Linkage | str, name: Subject) -> Linkage:
    """Return the name of a linkage. As in R, the old name ``"ward"`` means ``"ward.D"``."""
    if isinstance(method, str) and method == "ward":
        warn('"ward" is "ward.D", as in R. What SciPy calls "ward" is "ward.D2"')
        return "ward.D"
    return LINKAGES[LINKAGES.index(validate_option(method, Linkage, name))]


def cluster_rows(
    source: Coordinates | Dist,
    method: str,
    labels: RowLabels,
    advance: ProgressCallback = ignore_progress,
    n_threads: int | None = None,
) -> MergeSteps:
    """Cluster n rows by a linkage or by ``"diana"``; the values passed to `advance` sum to n."""
    check_clustering_memory(source, method)
    if method == "diana":
        return run_diana(source, labels, advance, n_threads)
    linkage = LINKAGES.index(method)
    if isinstance(source, Dist) or not _is_matrix_free_preferred(source, method):
        return run_agglomeration(source, linkage, labels, advance, n_threads)
    declare_work(source.n_rows**2)
    with WorkerPool(n_threads, advance, source.n_rows) as pool:
        if method == "single":
            return single.run_single_linkage(source, pool)
        cluster_count = reducible.get_matrix_cluster_count(source, linkage)
        return reducible.run_reducible_linkage(source, linkage, pool, cluster_count)


def estimate_clustering_bytes(source: Coordinates | Dist, method: str) -> int:
    """Estimate the peak memory of `cluster_rows`."""
    if isinstance(source, Coordinates) and _is_matrix_free_preferred(source, method):
        byte_count = _BYTES_PER_ROW * source.n_rows + _BYTES_PER_VALUE * source.columns.size
        if method == "single":
            return byte_count
        cluster_count = reducible.get_matrix_cluster_count(source, LINKAGES.index(method))
        return byte_count + get_matrix_bytes(min(cluster_count, source.n_rows))
    if isinstance(source, Dist) and method == "diana":
        return 0
    return get_matrix_bytes(source.n_rows)


def check_clustering_memory(
    source: Coordinates | Dist, method: str, hint: Message = FEWER_ROWS_HINT
) -> None:
    """Raise `TooLargeError` if `cluster_rows` needs more memory than is available."""
    if source.n_rows < _MIN_MATRIX_FREE_ROWS:  # At most 25 MB.
        return
    description: Message = f"clustering {source.n_rows:,} rows"
    if setting := _find_matrix_setting(source, method):
        description = f"the distance matrix of {source.n_rows:,} rows"
        hint = t"Clustering needs that matrix only because of {setting}. {hint}"
    check_available_memory(estimate_clustering_bytes(source, method), description, hint)


def _is_matrix_free_preferred(rows: Coordinates, method: str) -> bool:
    """Whether clustering without the matrix applies, and is faster or the only way to fit."""
    min_row_count = _MIN_SINGLE_LINKAGE_ROWS if method == "single" else _MIN_MATRIX_FREE_ROWS
    if rows.n_rows < min_row_count or _find_matrix_setting(rows, method):
        return False
    if method == "single" or rows.n_rows >= _MATRIX_FREE_ROWS_PER_COLUMN * len(rows.columns):
        return True
    matrix_bytes = get_matrix_bytes(rows.n_rows)
    return matrix_bytes > min(_MAX_OPTIONAL_MATRIX_BYTES, get_max_allocation_size())


def _find_matrix_setting(source: Coordinates | Dist, method: str) -> Message | None:
    """Name the setting that only the matrix supports, if there is one."""
    if isinstance(source, Dist):
        return "the precomputed distances"
    if method == "diana":
        return t"{Parameter('clus', method, key='alg')}"
    if method in ("centroid", "median"):
        return t"{Parameter('clus', method, key='meth')}"
    if source.power != 1:
        return t"{Parameter('power', source.power)}"
    if 0 < source.degree < 1:
        return t"{Parameter('clus', source.degree, key='p')}, which is below 1"
    if metric := _NON_NORM_METRICS.get(int(source.terms[0])):
        return t"{Parameter('clus', metric, key='dist')}"
    if source.scaling == codes.WEIGHTED_MEAN:
        return t"{Parameter('clus', 'gower', key='dist')}"
    if source.scaling != codes.NONE_MISSING:
        return "missing or infinite values"
    # Only the matrix path checks each distance, so the largest possible one must be valid.
    magnitude = max(source.columns.max(), -source.columns.min())
    max_distance = min(codes.MAX_DISTANCE, codes.MAX_DISTANCE ** (2 / max(source.degree, 1)))
    if magnitude > max_distance / (2 * len(source.columns)):
        return f"values as large as {magnitude:g}, whose distances may overflow"
    return None


def _build_tree(d: Dist, method: str) -> Tree:
    if not isinstance(d, Dist):
        raise InputTypeError(
            t"{Parameter('d')} must be a Dist; got {type(d).__name__}. Use dist(x) or daisy(x) for "
            t"a table, Dist.from_square(m) for a distance matrix, or Dist(values) for condensed "
            t"distances"
        )
    if d.n_rows < 2:
        raise InputError(f"clustering needs at least 2 rows; got {d.n_rows}")
    return cluster_rows(d, method, d.labels).to_tree(d.labels, method)


class NoDistanceError(InputError):
    """The distance between two rows is missing, negative or out of range."""


def run_agglomeration(
    source: Coordinates | Dist,
    linkage: int,
    labels: RowLabels,
    advance: ProgressCallback,
    n_threads: int | None,
) -> MergeSteps:
    """Cluster by a linkage, in place on a new matrix."""
    row_count = source.n_rows
    state = agglomerate.create_state(row_count, row_count, linkage)
    distances = np.empty(get_row_offset(row_count, row_count))
    is_squared = linkage == codes.WARD_D2

    def initialize_block(start: int, stop: int) -> None:
        agglomerate.initialize_slots(distances, state.slots, start, stop, is_squared)
        advance(0)

    min_distance = _MIN_SQUARED_DISTANCE if is_squared else 0.0
    _fill_matrix(distances, source, labels, n_threads, initialize_block, min_distance)
    agglomerate.merge_remaining_slots(distances, state, advance)
    advance(1)
    return MergeSteps(state.merge, state.height)


def run_diana(
    source: Coordinates | Dist, labels: RowLabels, advance: ProgressCallback, n_threads: int | None
) -> MergeSteps:
    """Cluster divisively. The distances of a `Dist` are not copied."""
    n = source.n_rows
    distances = source.to_numpy() if isinstance(source, Dist) else np.empty(get_row_offset(n, n))
    _fill_matrix(distances, source, labels, n_threads, lambda _start, _stop: advance(0))
    distances.setflags(write=False)  # Numba would compile a second version for a writable array.
    rows, state = np.zeros(n, divide.ROW), np.zeros(1, divide.STATE)
    next_row = 0
    while next_row < n:
        next_row = divide.initialize_rows(distances, rows, next_row)
        advance(0)
    order, gaps, cuts = np.arange(n), np.full(n - 1, np.nan), np.empty((n - 1, 2), np.intp)
    finished_count = 0
    while finished_count < n:
        previous_count = finished_count
        finished_count = divide.run_split_steps(distances, rows, order, gaps, cuts, state)
        advance(finished_count - previous_count)
    height = divide.compute_diameters(gaps, cuts)
    # R merges the lowest gap first, and on a tie the rightmost.
    ascending = n - 2 - np.argsort(height[::-1], kind="stable")
    merge = divide.build_merge_table(order, ascending)
    return MergeSteps(merge, height[ascending], (height, order))


def _fill_matrix(
    out: FloatArray,
    source: Coordinates | Dist,
    labels: RowLabels,
    n_threads: int | None,
    on_block: Callable[[int, int], None],
    min_distance: float = 0.0,
) -> None:
    """Fill `out` if it is writable, validate it, and call ``on_block(start, stop)`` on each block.

    A non-zero distance of a `Dist` must be at least `min_distance`.
    """
    row_count = source.n_rows

    def fill_block(start: int, stop: int) -> None:
        offset = get_row_offset(start, row_count)
        block = out[offset : get_row_offset(stop, row_count)]
        if isinstance(source, Coordinates):
            buffer = pairwise.create_buffer(source)
            is_valid = pairwise.fill_distances(out, source, start, stop, buffer)
        else:
            if out.flags.writeable:
                block[:] = source.to_numpy()[offset : offset + len(block)]
            minimum, maximum = block.min(initial=math.inf), block.max(initial=0)
            is_valid = bool(minimum >= min_distance and maximum <= codes.MAX_DISTANCE)
        if not is_valid:
            valid_mask = ((block >= min_distance) | (block == 0)) & (block <= codes.MAX_DISTANCE)
            if not valid_mask.all():
                index = int(valid_mask.argmin())
                _raise_invalid_distance(block[index], offset + index, labels)
        on_block(start, stop)

    terms_per_pair = len(source.terms) if isinstance(source, Coordinates) else 1
    run_on_row_blocks(fill_block, row_count, terms_per_pair, n_threads)


def _raise_invalid_distance(distance: float, index: int, labels: RowLabels) -> NoReturn:
    n = len(labels)
    i = bisect_right(range(n), index, key=lambda row: get_row_offset(row, n)) - 1
    j = i + 1 + index - get_row_offset(i, n)
    if math.isnan(distance):
        problem = (
            "have no distance: each column is missing in one of them, or is 0 in both and so "
            "does not count. Drop such rows, fill in their values, or rank by neighbors, which "
            "lists a row with no value as not scored"
        )
    elif distance < 0:
        problem = f"have the negative distance {distance:g}. If that is rounding, clip it to 0"
    elif distance < 1:
        problem = f"are {distance:g} apart, and the square of that underflows; rescale the data"
    else:
        problem = f"are {distance:g} apart. Remove infinite values, or rescale the data"
    raise NoDistanceError(
        f"the rows {format_labels([labels[i]])} and {format_labels([labels[j]])} {problem}"
    )

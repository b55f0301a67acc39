"""R's `hclust` and `diana`, and the selection of a clustering algorithm."""

from pyintout._utils.memory import check_available_memory, get_max_allocation_size
from pyintout._utils.messages import validate_option, warn
from pyintout._utils.progress import ProgressCallback, ignore_progress
from pyintout.exceptions import InputError, InputTypeError, Message, Parameter, Subject
from pyintout.ranking import codes
from pyintout.ranking.codes import LINKAGES, Linkage
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.distances import FEWER_ROWS_HINT, Dist, get_matrix_bytes
from pyintout.ranking.matrix import RowLabels, run_agglomeration, run_diana
from pyintout.ranking.tree import MergeSteps, Tree
lazy from pyintout.ranking.matrix_free.driver import (
    cluster_without_matrix,
    estimate_matrix_free_bytes,
)

# The matrix is as fast or faster below these row counts.
_MIN_SINGLE_LINKAGE_ROWS = 750
_MIN_MATRIX_FREE_ROWS = 2500
_MATRIX_FREE_ROWS_PER_COLUMN = 200
# A matrix above this size is avoided even where it would be faster.
_MAX_OPTIONAL_MATRIX_BYTES = 1_700_000_000
_NON_NORM_METRICS = {codes.RELATIVE: "canberra", codes.BINARY: "binary"}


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
    if isinstance(source, Coordinates) and _is_matrix_free_preferred(source, method):
        return cluster_without_matrix(source, linkage, advance, n_threads)
    return run_agglomeration(source, linkage, labels, advance, n_threads)


def estimate_clustering_bytes(source: Coordinates | Dist, method: str) -> int:
    """Estimate the peak memory of `cluster_rows`."""
    if isinstance(source, Coordinates) and _is_matrix_free_preferred(source, method):
        return estimate_matrix_free_bytes(source, LINKAGES.index(method))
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

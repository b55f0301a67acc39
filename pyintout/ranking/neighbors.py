"""The search for each row's nearest neighbors, ties included, and the local outlier factor."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree
lazy from scipy.spatial.distance import cdist

from pyintout._utils.arrays import (
    TIE_FACTOR,
    FloatArray,
    IndexArray,
    iter_row_blocks,
    validate_integer,
)
from pyintout._utils.memory import MemoryBudget
from pyintout._utils.messages import format_labels, warn
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.ranking.distances import Dist
from pyintout.ranking.tables import TableLike, to_numeric_columns, to_table

# With more columns, a tree visits most of its leaves, and comparing all pairs is faster.
MAX_TREE_COLUMNS = 12
# With more points, a tree on correlated columns is several times faster than all pairs.
_MAX_EXHAUSTIVE_POINTS = 10_000
# Fewer queries do not repay the construction of an index.
_MIN_INDEXED_QUERIES = 16
_LEAF_SIZE = 32
# Bounds on one block of queries: its rows, and its distances in a search over all pairs.
_MAX_BLOCK_ROWS, _MAX_BLOCK_PAIRS = 1 << 11, 1 << 21

# The m × w indices and distances of the nearest points of m queries, in ascending order, and for
# each query a lower bound on the distance of every other point.
type _Candidates = tuple[IndexArray, FloatArray, FloatArray]
# Takes the queries, and the minimum of w.
type _Search = Callable[[FloatArray, int], _Candidates]


class Neighborhoods(NamedTuple):
    """The w nearest points of m queries. They include every point that ties with the k-th row."""

    queries: IndexArray  # m
    indices: IndexArray  # m × w, by ascending distance.
    distances: FloatArray  # m × w
    counts: IndexArray  # m × w: the rows at each point, without the query's own row.
    radii: FloatArray  # m × 1: the distance of the k-th row.


def lofactor(data: TableLike, k: int) -> pd.Series:
    """Compute each row's local outlier factor: R's ``DMwR2::lofactor``.

    The factor is the mean density of a row's neighbors divided by its own, on Euclidean distances.
    It is near 1 inside a cluster, and larger for an outlier. The neighbors are all other rows
    within the distance of the `k`-th nearest, so ties make them more than `k`.

    Parameters
    ----------
    data : DataFrame or array_like of shape (n, p) or (n,)
        Numbers, from pandas, Polars or Arrow. Columns are not rescaled. A row with a missing or
        infinite value is excluded, and gets a missing factor with a warning.
    k : int
        The number of neighbors, from 1 to n − 1.

    Returns
    -------
    Series
        On the index of `data`. More than `k` identical rows have an infinite density: their factor
        is 1, where R gives NaN, and that of a row with such a neighbor is infinite, as in R.

    See Also
    --------
    rank_by_neighbors : A score that needs no scaling, and that duplicates do not disturb.

    References
    ----------
    Breunig, Kriegel, Ng and Sander (2000), LOF: identifying density-based local outliers, SIGMOD.

    Examples
    --------
    >>> import pyintout as po
    >>> po.lofactor([0, 1, 2, 3, 4, 10], 2).round(2).tolist()
    [1.25, 1.25, 0.67, 1.25, 1.25, 4.33]
    """
    if isinstance(data, Dist):
        raise InputTypeError(t"{Parameter('data')} must be a table of values, not distances")
    table = to_table(data, "data")
    values = to_numeric_columns(table, is_gower_available=False).T
    is_complete = np.isfinite(values).all(axis=1)
    complete_count = np.count_nonzero(is_complete)
    if not 1 <= (k := validate_integer(k, "k")) < complete_count:
        raise InputError(
            t"{Parameter('k')} must be at least 1, and less than the number of complete rows, "
            t"{complete_count:,}; got {k}"
        )
    if complete_count < len(table):
        warn(
            t"{len(table) - complete_count:,} of {len(table):,} rows have a missing or infinite "
            t"value, and no local outlier factor: {format_labels(table.index[~is_complete])}"
        )
    points, point_indices, counts = find_distinct_rows(values[is_complete])
    # A power of two changes no tie and no factor, and keeps the squares in range.
    points = np.ldexp(points, -np.frexp(np.abs(points).max())[1])
    factors = np.full(len(table), np.nan)
    factors[is_complete] = _compute_outlier_factors(points, counts, k)[point_indices]
    return pd.Series(factors, table.index, name="lofactor", copy=False)


def find_distinct_rows(values: FloatArray) -> tuple[FloatArray, IndexArray, IndexArray]:
    """Return the sorted distinct rows, each row's index among them, and their counts.

    NaN equals NaN. Sorting makes every later step independent of the order of the rows.
    """
    order = np.lexsort(values.T[::-1])
    ordered = values[order]
    is_missing = np.isnan(ordered)
    is_equal = (ordered[1:] == ordered[:-1]) | (is_missing[1:] & is_missing[:-1])
    is_first = np.concatenate([[True], ~is_equal.all(axis=1)])
    indices = np.empty(len(values), np.intp)
    indices[order] = is_first.cumsum() - 1
    return ordered[is_first], indices, np.bincount(indices)


def visit_neighborhoods(
    visit: Callable[[Neighborhoods], None],
    points: FloatArray,
    counts: IndexArray,
    queries: FloatArray,
    k: int,
    *,
    degree: int,
    is_own_row_excluded: bool,
    thread_count: int | None = None,
) -> None:
    """Call `visit` on several threads, with the neighborhoods of disjoint blocks of `queries`.

    Parameters
    ----------
    visit : callable
    points, counts : ndarray of shapes (n, p) and (n,)
        The points to search, and the number of rows at each.
    queries : ndarray of shape (m, p)
    k : int
        The number of rows, not of points, that a neighborhood must contain.
    degree : {1, 2}
        For the Manhattan distance, where the first column must number groups that are farther apart
        than any two of their points; or for the Euclidean, where no magnitude may exceed 1.
    is_own_row_excluded : bool
        Whether each query is one of the rows at `points`, and is not its own neighbor.
    thread_count : int, optional
    """
    point_count, column_count = points.shape
    query_order, block_size = np.arange(len(queries)), _MAX_BLOCK_ROWS
    is_indexed = len(queries) >= _MIN_INDEXED_QUERIES
    if is_indexed and (degree, column_count) == (1, 2):
        search = _build_window_search(points)
    elif is_indexed and _is_tree_faster(points, degree):
        # In the order of a tree's leaves, nearby points and consecutive queries share the cache.
        build_tree = partial(KDTree, leafsize=_LEAF_SIZE, balanced_tree=False)
        order = build_tree(points).indices
        search = partial(_search_tree, build_tree(points[order]), order, degree)
        if queries is points:
            query_order = order
    else:
        search = _build_exhaustive_search(points, degree)
        block_size = max(1, _MAX_BLOCK_PAIRS // point_count)

    def visit_block(rows: IndexArray, width: int) -> None:
        indices, distances, bounds = search(queries[rows], min(width, point_count))
        neighbor_counts = counts[indices]
        neighbor_counts[:, 0] -= is_own_row_excluded
        last_indices = (neighbor_counts.cumsum(axis=1) >= k).argmax(axis=1, keepdims=True)
        radii = take_from_rows(distances, last_indices)
        block = Neighborhoods(rows, indices, distances, neighbor_counts, radii)
        is_open = (bounds <= radii[:, 0] * TIE_FACTOR) & (width < point_count)
        if is_open.any():
            block = Neighborhoods._make(field[~is_open] for field in block)
        for part in iter_row_blocks(len(block.queries), indices.shape[1] * column_count):
            visit(Neighborhoods._make(field[part] for field in block))
        # A tie may continue past the last point found, so these queries need a wider search.
        for open_rows in split_rows(rows[is_open], 2 * width):
            visit_block(open_rows, 2 * width)

    def split_rows(rows: IndexArray, width: int) -> list[IndexArray]:
        step = min(block_size, max(1, _MAX_BLOCK_PAIRS // (32 * width)))
        return [rows[start : start + step] for start in range(0, len(rows), step)]

    width = k + is_own_row_excluded + 1
    map_in_threads(partial(visit_block, width=width), split_rows(query_order, width), thread_count)


def _is_tree_faster(points: FloatArray, degree: int) -> bool:
    """Return whether a k-d tree skips enough of its leaves to outrun a comparison of all pairs."""
    point_count, column_count = points.shape
    has_groups = degree == 1 and np.ptp(points[:, 0]) > 0
    is_large = point_count > min(128 << column_count, _MAX_EXHAUSTIVE_POINTS)
    return column_count <= MAX_TREE_COLUMNS and bool(has_groups or is_large)


def _build_window_search(points: FloatArray) -> _Search:
    """Return a search on a group and one variable, whose nearest points are adjacent in order."""
    # Complex numbers sort by their real part, and then by their imaginary part.
    keys = points[:, 0] + 1j * points[:, 1]
    order = keys.argsort(kind="stable")
    keys = keys[order]
    padded = np.pad(points[order], [(1, 1), (0, 0)], constant_values=np.inf).T.copy()

    def search(queries: FloatArray, width: int) -> _Candidates:
        # A window moves on while its first point is farther from the query than the next point.
        midpoints = (keys[:-width] + keys[width:]) / 2
        starts = midpoints.searchsorted(queries[:, 0] + 1j * queries[:, 1])
        groups, values = sliding_window_view(padded, width + 2, axis=1)[:, starts]
        distances = np.abs(groups - queries[:, :1]) + np.abs(values - queries[:, 1:])
        indices = sliding_window_view(order, width)[starts]
        bounds = np.minimum(distances[:, 0], distances[:, -1])
        return *_sort_by_distance(indices, distances[:, 1:-1]), bounds

    return search


def _search_tree(
    tree: KDTree, order: IndexArray, degree: int, queries: FloatArray, width: int
) -> _Candidates:
    distances, indices = tree.query(queries, width, p=degree)
    distances, indices = np.reshape(distances, (-1, width)), np.reshape(indices, (-1, width))
    bounds = distances[:, -1].copy()
    if degree == 2:
        # The tree adds the squares in another order, which matters only where distances tie.
        rows = np.flatnonzero((distances[:, 1:] <= distances[:, :-1] * TIE_FACTOR).any(axis=1))
        exact_distances = _compute_distances(tree.data[indices[rows]], queries[rows, np.newaxis])
        indices[rows], distances[rows] = _sort_by_distance(indices[rows], exact_distances)
    return order[indices], distances, bounds


def _build_exhaustive_search(points: FloatArray, degree: int) -> _Search:
    """Return a search over all pairs. It omits no tie, and pads with infinite distances."""
    if degree == 2:
        center = np.median(points, axis=0)
        centered = points - center
        weights = np.vstack([-2 * centered.T, np.vecdot(centered, centered), np.ones(len(points))])
        precisions = [weights.astype(np.float32, order="C"), weights]

    def select_euclidean(queries: FloatArray, width: int) -> IndexArray:
        # A matrix product gives the squared distances up to a known rounding error. Single
        # precision is twice as fast, unless its error admits too many points.
        queries = queries - center
        norms = np.vecdot(queries, queries)[:, np.newaxis]
        augmented = np.hstack([queries, np.ones_like(norms), norms])
        for matrix in precisions:
            squares, limits = augmented.astype(matrix.dtype) @ matrix, np.finfo(matrix.dtype)
            radii = _estimate_radii(squares, width)
            radii += 8 * (len(matrix) + 2) * limits.eps * (norms + np.abs(radii)) + limits.tiny
            if len(pairs := np.flatnonzero(squares <= radii)) <= 8 * width * len(queries):
                break
        return pairs

    def search(queries: FloatArray, width: int) -> _Candidates:
        if degree == 1:
            matrix = cdist(queries, points, "cityblock")
            pairs = np.flatnonzero(matrix <= _estimate_radii(matrix, width) * TIE_FACTOR)
        else:
            pairs = select_euclidean(queries, width)
        rows = pairs // len(points)
        columns, sizes = pairs - rows * len(points), np.bincount(rows)
        is_filled = np.arange(sizes.max()) < sizes[:, np.newaxis]
        indices, distances = np.zeros(is_filled.shape, np.intp), np.full(is_filled.shape, np.inf)
        indices[is_filled] = columns
        if degree == 1:
            distances[is_filled] = matrix.take(pairs)
        else:
            distances[is_filled] = np.concatenate(
                [
                    _compute_distances(points.take(columns[part], 0), queries.take(rows[part], 0))
                    for part in iter_row_blocks(len(pairs), 4 * points.shape[1])
                ]
            )
        return *_sort_by_distance(indices, distances), np.full(len(queries), np.inf)

    return search


def _estimate_radii(distances: FloatArray, count: int) -> FloatArray:
    """Return an m × 1 upper bound, usually tight, on the `count`-th smallest value of each row."""
    row_count, length = distances.shape
    # A minimum over strided chunks is vectorized, and several times faster than a selection.
    chunk_count = min(length, max(8 * count, length // 64))
    chunks = distances[:, : length - length % chunk_count].reshape(row_count, -1, chunk_count)
    return np.partition(chunks.min(axis=1), count - 1, axis=1)[:, count - 1 : count]


def _compute_distances(points: FloatArray, queries: FloatArray) -> FloatArray:
    """Return Euclidean distances summed column by column, since R's ties follow that rounding."""
    distances: FloatArray = np.sqrt(reduce(np.add, np.moveaxis(np.square(points - queries), -1, 0)))
    return distances


def _sort_by_distance(indices: IndexArray, distances: FloatArray) -> tuple[IndexArray, FloatArray]:
    order = distances.argsort(axis=1, kind="stable")
    return take_from_rows(indices, order), take_from_rows(distances, order)


def take_from_rows[Array: NDArray[Any]](values: Array, indices: IndexArray) -> Array:
    """Return ``take_along_axis(values, indices, axis=1)``, in a third of its time."""
    return cast(Array, values.take(indices + values.shape[1] * np.arange(len(values))[:, None]))


def _compute_outlier_factors(points: FloatArray, counts: IndexArray, k: int) -> FloatArray:
    """Return the local outlier factor of distinct `points`, at each of which lie `counts` rows."""
    budget = MemoryBudget(t"storing the neighbors for {Parameter('k', k)}", "Use fewer neighbors.")
    # Three arrays hold each neighbor. Ties that widen the neighborhoods are added as they appear.
    budget.reserve(24 * len(points) * (width := min(k, len(points))))
    # Each block has its queries and then, flattened, their neighbors' offsets and three arrays.
    blocks: list[tuple[IndexArray, IndexArray, IndexArray, FloatArray, IndexArray]] = []
    radii = np.empty(len(points))

    def store_block(block: Neighborhoods) -> None:
        mask = (block.distances <= block.radii) & (block.counts > 0)
        sizes = np.count_nonzero(mask, axis=1)
        budget.reserve(24 * int(sizes.sum() - width * len(sizes)))
        radii[block.queries] = block.radii[:, 0]
        neighbors = block.indices[mask], block.distances[mask], block.counts[mask]
        blocks.append((block.queries, sizes.cumsum() - sizes, *neighbors))

    visit_neighborhoods(store_block, points, counts, points, k, degree=2, is_own_row_excluded=True)

    def compute_means(get_values: Callable[[IndexArray, FloatArray], FloatArray]) -> FloatArray:
        means = np.empty(len(points))
        for rows, offsets, indices, distances, weights in blocks:
            sums = np.add.reduceat(get_values(indices, distances) * weights, offsets)
            means[rows] = sums / np.add.reduceat(weights, offsets)
        return means

    reach_distances = compute_means(lambda indices, values: np.maximum(values, radii[indices]))
    with np.errstate(divide="ignore", invalid="ignore"):
        densities = 1 / reach_distances
        factors = compute_means(lambda indices, _: densities[indices]) / densities
    return np.where(reach_distances > 0, factors, 1)

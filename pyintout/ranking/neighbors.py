"""The search for each row's nearest neighbors, ties included, and the local outlier factor."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.spatial import KDTree
lazy from scipy.spatial.distance import cdist

from pyintout._utils.arrays import FloatArray, IndexArray, iter_row_blocks, validate_integer
from pyintout._utils.memory import MemoryBudget
from pyintout._utils.messages import format_labels, warn
from pyintout._utils.threads import map_in_threads
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.ranking.distances import Dist
from pyintout.ranking.tables import TableLike, to_numeric_columns, to_table

# Distances within this factor of each other may differ only by rounding.
TIE_FACTOR = 1 + 1e-9
# With more columns, a tree visits most of its leaves, and comparing all pairs is faster.
MAX_TREE_COLUMNS = 12
# Fewer queries do not repay the construction of a tree.
_MIN_TREE_QUERIES = 16
# The distances that one step of a search over all pairs holds: 8 MB.
_MAX_PAIR_COUNT = 1 << 20
_CHUNK_SIZE, _LEAF_SIZE = 16, 32

# Takes m queries and a width w. Returns the m × w indices and distances of the nearest points in
# ascending order, and for each query a lower bound on the distance of every other point.
type _Search = Callable[[FloatArray, int], tuple[IndexArray, FloatArray, FloatArray]]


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
        For the Manhattan or the Euclidean distance.
    is_own_row_excluded : bool
        Whether each query is one of the rows at `points`, and is not its own neighbor.
    thread_count : int, optional
    """
    search: _Search
    query_order = np.arange(len(queries))
    if points.shape[1] <= MAX_TREE_COLUMNS and len(queries) >= _MIN_TREE_QUERIES:
        # In the order of a tree's leaves, nearby points and consecutive queries share the cache.
        build_tree = partial(KDTree, leafsize=_LEAF_SIZE, balanced_tree=False)
        order = build_tree(points).indices
        search = partial(_search_tree, build_tree(points[order]), order, degree)
        if queries is points:
            query_order = order
    else:
        search = _build_exhaustive_search(points, degree)

    def visit_block(rows: IndexArray, width: int) -> None:
        width = min(width, len(points))
        indices, distances, bounds = search(queries[rows], width)
        neighbor_counts = counts[indices]
        neighbor_counts[:, 0] -= is_own_row_excluded
        last_indices = (neighbor_counts.cumsum(axis=1) >= k).argmax(axis=1, keepdims=True)
        radii = np.take_along_axis(distances, last_indices, axis=1)
        block = Neighborhoods(rows, indices, distances, neighbor_counts, radii)
        is_open = (bounds <= radii[:, 0] * TIE_FACTOR) & (width < len(points))
        if not is_open.any():
            visit(block)
            return
        visit(Neighborhoods._make(field[~is_open] for field in block))
        # A tie may continue past the last point found, so these queries need a wider search.
        for open_rows in split_rows(rows[is_open], 2 * width):
            visit_block(open_rows, 2 * width)

    def split_rows(rows: IndexArray, width: int) -> list[IndexArray]:
        # Narrow rows count as wider, so that a few thousand of them still occupy several threads.
        value_count = max(width * points.shape[1], 0 if thread_count == 1 else 512)
        return [rows[block] for block in iter_row_blocks(len(rows), value_count)]

    width = k + is_own_row_excluded + 1
    map_in_threads(partial(visit_block, width=width), split_rows(query_order, width), thread_count)


def _search_tree(
    tree: KDTree, order: IndexArray, degree: int, queries: FloatArray, width: int
) -> tuple[IndexArray, FloatArray, FloatArray]:
    distances, indices = tree.query(queries, width, p=degree)
    distances, indices = np.reshape(distances, (-1, width)), np.reshape(indices, (-1, width))
    bounds = distances[:, -1].copy()
    if degree == 2:
        # The tree adds the squares in another order, which matters only where distances tie.
        rows = np.flatnonzero((distances[:, 1:] <= distances[:, :-1] * TIE_FACTOR).any(axis=1))
        exact_distances = _compute_distances(tree.data, queries[rows], indices[rows])
        indices[rows], distances[rows] = _sort_by_distance(indices[rows], exact_distances)
    return order[indices], distances, bounds


def _build_exhaustive_search(points: FloatArray, degree: int) -> _Search:
    """Return a search over all pairs, which holds a bounded number of distances at a time."""
    if degree == 2:
        # A matrix product gives the squared distances up to a known rounding error. Subtracting
        # that error makes them lower bounds, which select the points to measure exactly.
        center = np.median(points, axis=0)
        shrinkage = 1 - 4 * (points.shape[1] + 4) * np.finfo(float).eps
        centered = points - center
        norms = shrinkage * np.vecdot(centered, centered)
        weights = np.vstack([-2 * centered.T, norms, np.ones(len(points))])

    def compute_lower_bounds(queries: FloatArray) -> FloatArray:
        if degree == 1:
            return cdist(queries, points, "cityblock")
        queries = queries - center
        query_norms = shrinkage * np.vecdot(queries, queries)
        augmented = np.column_stack([queries, np.ones(len(queries)), query_norms])
        return np.asarray(augmented @ weights)

    def search(queries: FloatArray, width: int) -> tuple[IndexArray, FloatArray, FloatArray]:
        indices = np.empty((len(queries), width), np.intp)
        bounds = np.empty(indices.shape)
        step = max(1, _MAX_PAIR_COUNT // len(points))
        for start in range(0, len(queries), step):
            rows = slice(start, start + step)
            all_bounds = compute_lower_bounds(queries[rows])
            indices[rows] = _find_smallest(all_bounds, width)
            bounds[rows] = np.take_along_axis(all_bounds, indices[rows], axis=1)
        if degree == 1:
            return *_sort_by_distance(indices, bounds), bounds.max(axis=1)
        distances = _compute_distances(points, queries, indices)
        return *_sort_by_distance(indices, distances), np.sqrt(bounds.max(axis=1).clip(0))

    return search


def _find_smallest(values: FloatArray, count: int) -> IndexArray:
    """Return the indices of the `count` smallest values in each row, in any order."""
    row_count, length = values.shape
    if (chunk_count := length // _CHUNK_SIZE) < 4 * count:
        return values.argpartition(count - 1, axis=1)[:, :count]
    # They lie in the `count` chunks with the smallest minima, or in the remainder. A minimum over
    # strided chunks is vectorized, and several times faster than a selection.
    end = chunk_count * _CHUNK_SIZE
    minima = values[:, :end].reshape(row_count, _CHUNK_SIZE, chunk_count).min(axis=1)
    chunks = _find_smallest(minima, count)
    remainder = np.tile(np.arange(end, length), (row_count, 1))
    indices = np.hstack([*(chunks + start for start in range(0, end, chunk_count)), remainder])
    selected = _find_smallest(np.take_along_axis(values, indices, axis=1), count)
    return np.take_along_axis(indices, selected, axis=1)


def _compute_distances(points: FloatArray, queries: FloatArray, indices: IndexArray) -> FloatArray:
    """Return Euclidean distances summed column by column, since R's ties follow that rounding."""
    squares = np.square(points.take(indices, axis=0) - queries[:, np.newaxis])
    distances: FloatArray = np.sqrt(squares.cumsum(axis=2)[..., -1])
    return distances


def _sort_by_distance(indices: IndexArray, distances: FloatArray) -> tuple[IndexArray, FloatArray]:
    order = distances.argsort(axis=1, kind="stable")
    return np.take_along_axis(indices, order, axis=1), np.take_along_axis(distances, order, axis=1)


def _compute_outlier_factors(points: FloatArray, counts: IndexArray, k: int) -> FloatArray:
    """Return the local outlier factor of distinct `points`, at each of which lie `counts` rows."""
    budget = MemoryBudget(t"storing the neighbors for {Parameter('k', k)}", "Use fewer neighbors.")
    # Three arrays hold each neighbor. Ties that widen the neighborhoods are added as they appear.
    budget.reserve(24 * len(points) * (width := min(k + 2, len(points))))
    blocks: list[Neighborhoods] = []
    radii = np.empty(len(points))

    def store_block(block: Neighborhoods) -> None:
        budget.reserve(24 * (block.indices.size - width * len(block.queries)))
        block.counts[block.distances > block.radii] = 0
        radii[block.queries] = block.radii[:, 0]
        blocks.append(block)

    visit_neighborhoods(store_block, points, counts, points, k, degree=2, is_own_row_excluded=True)

    def compute_means(get_values: Callable[[Neighborhoods], FloatArray]) -> FloatArray:
        means = np.empty(len(points))
        for block in blocks:
            values = np.where(block.counts > 0, get_values(block), 0)
            means[block.queries] = np.vecdot(values, block.counts) / block.counts.sum(axis=1)
        return means

    reach_distances = compute_means(lambda x: np.maximum(x.distances, radii[x.indices]))
    with np.errstate(divide="ignore", invalid="ignore"):
        densities = 1 / reach_distances
        factors = compute_means(lambda block: densities[block.indices]) / densities
    return np.where(reach_distances > 0, factors, 1)

"""Score every group of an in-memory table, on several threads."""

from concurrent.futures import CancelledError
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, argsort_codes
from pyintout._utils.jit import declare_work
from pyintout._utils.memory import get_max_allocation_size
from pyintout._utils.progress import ProgressCallback, track_progress
from pyintout._utils.threads import WorkerPool
from pyintout.ranking.clustering import (
    NoDistanceError,
    check_clustering_memory,
    cluster_rows,
    estimate_clustering_bytes,
)
from pyintout.ranking.codes import LINKAGES, NONE_MISSING, RELATIVE
from pyintout.ranking.config import MIN_ROWS, RankingConfig
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.kernels import agglomerate, pairwise, tree_traversal
from pyintout.ranking.result import compute_ranks

# Distance terms per batch. A batch is one kernel call, which Ctrl-C cannot interrupt.
_BATCH_TERMS = 1 << 22
# The cost of a row apart from its distances, in units of one distance.
_PAIRS_PER_ROW = 32


class Batch(NamedTuple):
    """Whole groups that one task scores, largest first."""

    rows: IndexArray  # The row indices, group by group.
    group_sizes: IndexArray


def score_groups(
    coordinates: Coordinates,
    groups: IndexArray,
    start: int,
    config: RankingConfig,
    thread_count: int,
    verb: bool,
) -> tuple[FloatArray, IndexArray]:
    """Return the n × 3 result of `score_rows` within each group, and each row's rank.

    Rows whose entry in `groups` is -1 are skipped. Rows before index `start` are clustered, but
    not ranked. A row without a score has NaN, and an arbitrary rank.
    """
    batches = _build_batches(groups, len(coordinates.terms))
    threads_per_batch = max(1, thread_count // max(1, len(batches)))
    scoring = np.full((len(groups), 3), np.nan)
    ranks = np.zeros(len(groups), np.intp)

    def advance_or_cancel(row_count: int) -> None:
        if pool.is_cancelled[0]:
            raise CancelledError
        advance(row_count)

    def rank_batch(batch: Batch) -> None:
        rows, group_sizes = batch
        selected = _select_rows(coordinates, rows, config)
        results = _score_batch(selected, group_sizes, config, advance_or_cancel, threads_per_batch)
        scoring[rows] = results
        ranks[rows] = compute_ranks(np.where(rows >= start, results[:, 0], np.nan), group_sizes)

    worker_count = _compute_worker_count(coordinates, batches, config, thread_count)
    row_count = sum(len(batch.rows) for batch in batches)
    with (
        track_progress("Ranking groups", row_count, verb) as advance,
        WorkerPool(worker_count) as pool,
    ):
        pool.map(rank_batch, batches)
    return scoring, ranks


def find_complete_rows(coordinates: Coordinates) -> BoolArray:
    """Return a mask of rows between which every distance is defined."""
    is_complete = np.asarray(np.isfinite(coordinates.columns).all(axis=0))
    if coordinates.terms[0] == RELATIVE:  # Canberra's 0/0 is a missing term.
        is_complete &= coordinates.columns.any(axis=0)
    return is_complete


def _build_batches(groups: IndexArray, column_count: int) -> list[Batch]:
    """Sort the rows by group, largest group first, and split them into batches of similar cost."""
    rows = np.flatnonzero(groups >= 0)
    sizes = np.bincount(groups[rows])
    size_order = np.argsort(-sizes)
    rows = rows[argsort_codes(size_order.argsort()[groups[rows]])]
    sizes = sizes[size_order][: np.count_nonzero(sizes >= MIN_ROWS)]
    if not len(sizes):
        return []
    costs = sizes * (sizes / 2 + _PAIRS_PER_ROW) * column_count
    batch_numbers = (costs.cumsum() - costs) // _BATCH_TERMS
    split_indices = np.flatnonzero(np.diff(batch_numbers)) + 1
    group_stops = sizes.cumsum()
    batch_rows = np.split(rows[: group_stops[-1]], group_stops[split_indices - 1])
    return list(map(Batch, batch_rows, np.split(sizes, split_indices), strict=True))


def _score_batch(
    coordinates: Coordinates,
    group_sizes: IndexArray,
    config: RankingConfig,
    advance: ProgressCallback,
    thread_count: int,
) -> FloatArray:
    """Score consecutive groups: in one kernel call where possible, and the rest one at a time."""
    if len(group_sizes) > 1 and config.tree_method != "diana" and config.dist != "gower":
        linkage = LINKAGES.index(config.tree_method)
        declare_work(int(group_sizes @ group_sizes))
        results = agglomerate.score_small_groups(
            coordinates, pairwise.create_buffer(coordinates), group_sizes, linkage, *config.scoring
        )
        advance(int(np.isfinite(results[:, 0]).sum()))
    else:
        results = np.full((coordinates.n_rows, 3), np.nan)
    group_stops = group_sizes.cumsum()
    for index in np.flatnonzero(np.isnan(results[group_stops - 1, 0])):
        rows = np.arange(group_stops[index] - group_sizes[index], group_stops[index])
        results[rows] = _score_group(
            _select_rows(coordinates, rows, config), config, advance, thread_count
        )
    return results


def _score_group(
    coordinates: Coordinates, config: RankingConfig, advance: ProgressCallback, thread_count: int
) -> FloatArray:
    """Score one group or, if some pair has no distance, only its complete rows."""
    row_count = coordinates.n_rows
    has_finite_ranges = config.dist != "gower" or not np.isinf(coordinates.columns).any()
    if has_finite_ranges:
        with suppress(NoDistanceError):
            scaled = config.scale_coordinates(coordinates)
            steps = cluster_rows(
                scaled, config.tree_method, range(row_count), advance, thread_count
            )
            return tree_traversal.score_rows(steps.merge, steps.height, *config.scoring)
    results = np.full((row_count, 3), np.nan)
    complete_rows = np.flatnonzero(find_complete_rows(coordinates))
    if MIN_ROWS <= len(complete_rows) < row_count:
        complete = _select_rows(coordinates, complete_rows, config)
        results[complete_rows] = _score_group(complete, config, advance, thread_count)
        advance(row_count - len(complete_rows))
    else:
        advance(row_count)
    return results


def _compute_worker_count(
    coordinates: Coordinates, batches: list[Batch], config: RankingConfig, thread_count: int
) -> int:
    """Return the largest thread count at which the largest groups fit in memory together."""
    hint = "Split the largest group further, or select fewer rows."
    byte_counts = []
    for rows, group_sizes in batches:
        largest_group = _select_rows(coordinates, rows[: group_sizes[0]], config)
        check_clustering_memory(largest_group, config.tree_method, hint)
        byte_counts.append(estimate_clustering_bytes(largest_group, config.tree_method))
    if len(batches) <= 1:
        return 1
    total_bytes = np.cumsum(sorted(byte_counts, reverse=True)[:thread_count])
    return max(1, int(np.count_nonzero(total_bytes <= get_max_allocation_size())))


def _select_rows(coordinates: Coordinates, rows: IndexArray, config: RankingConfig) -> Coordinates:
    """Return the coordinates of `rows`, marked as complete if they are.

    A missing value in another group must not exclude these rows from matrix-free clustering.
    """
    selected = coordinates.take(rows)
    if config.dist in ("canberra", "binary", "gower") or not np.isfinite(selected.columns).all():
        return selected
    return selected._replace(scaling=NONE_MISSING)

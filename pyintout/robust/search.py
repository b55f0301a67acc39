"""FAST-MCD for intervals: find the m rows whose covariance has the smallest determinant."""

from typing import NamedTuple, Self

import numpy as np

from pyintout._utils.arrays import BoolArray, IndexArray, iter_row_blocks
from pyintout._utils.memory import check_available_memory
from pyintout.intervals.geometry import compute_deviations
from pyintout.robust.batch import StandardizedData, SubsetFitBatch
from pyintout.robust.convergence import run_to_convergence
from pyintout.robust.observations import Observations
from pyintout.robust.random import RRandom, Seed

START_COUNT = 500
CANDIDATE_COUNT = 10
_MAX_DIRECT_ROWS = 600
_MAX_POOL_ROWS = 1500
_BLOCK_ROWS = 300
_MAX_BLOCKS = 5
_MEDIAN_SAMPLE_ROWS = 2000
MAX_EXTENSIONS = 60


class SearchPlan(NamedTuple):
    """The sizes of the search's stages. A direct search starts on all rows, not on a pool."""

    m: int
    is_direct: bool
    pool_size: int
    pool_m: int
    block_count: int
    block_m: int

    @classmethod
    def create(cls, n: int, p: int, m: int) -> Self:
        """Plan the search for `m` of `n` rows."""
        pool_size = min(n, _MAX_POOL_ROWS)
        block_count = min(_MAX_BLOCKS, -(-n // _BLOCK_ROWS))
        block_m = pool_size // block_count * m // n
        # A block's subset of at most p rows would have a singular covariance.
        is_direct = n <= _MAX_DIRECT_ROWS or block_m <= p
        return cls(m, is_direct, pool_size, pool_size * m // n, block_count, block_m)


def find_best_subset(observations: Observations, m: int, seed: Seed) -> BoolArray:
    """Return the mask of the best `m` rows, making the same random draws as R."""
    n, p = observations.shape
    stream = seed if isinstance(seed, RRandom) else RRandom(seed)
    plan = SearchPlan.create(n, p, m)
    # Each fit that steps on all rows stores a distance and a few masks per row.
    batch_size = START_COUNT if plan.is_direct else CANDIDATE_COUNT
    check_available_memory(
        (16 * p + 20 * batch_size) * n + 64 * START_COUNT * p * p,
        f"IMCD on {n:,} rows and {p:,} variables",
        "Fit a selection of rows or variables, and judge the rest with fit=.",
    )
    rows = standardize(observations)
    if plan.is_direct:
        return run_to_convergence(rows, _search_random_starts(rows, m, START_COUNT, stream), m)
    pool = stream.permutation_head(n, plan.pool_size)
    start_count = START_COUNT // plan.block_count
    block_candidates = [
        _search_random_starts(rows.take(block), plan.block_m, start_count, stream)
        for block in np.array_split(pool, plan.block_count)
    ]
    starts = SubsetFitBatch.concatenate(block_candidates)
    candidates = _select_candidates(rows.take(pool), starts, plan.pool_m, step_count=2)
    return run_to_convergence(rows, candidates, m)


def standardize(observations: Observations) -> StandardizedData:
    """Center on medians, so that sums of squares lose no digits, and remove the units."""
    centers, ranges, latent = observations.centers, observations.ranges, observations.latent
    n, p = centers.shape
    sample_rows = slice(None, None, max(1, n // _MEDIAN_SAMPLE_ROWS))
    middle = len(centers[sample_rows]) // 2
    origin_c, origin_r = (
        np.partition(x[sample_rows], middle, axis=0)[middle] for x in (centers, ranges)
    )
    values = np.empty((2, p, n))
    for block in iter_row_blocks(n, p):
        offsets, spreads = compute_deviations(
            centers[block], ranges[block], origin_c, origin_r, latent
        )
        values[0, :, block], values[1, :, block] = offsets.T, spreads.T
    largest = np.maximum(values.max(axis=(0, 2)), -values.min(axis=(0, 2)))
    # Powers of two scale without rounding.
    values *= np.ldexp(1.0, -np.frexp(largest)[1].clip(-1000))[:, None]
    return StandardizedData(values.reshape(2 * p, n), latent.covariance)


def _search_random_starts(
    rows: StandardizedData, m: int, count: int, stream: RRandom
) -> SubsetFitBatch:
    return _select_candidates(rows, _draw_starts(rows, count, stream), m, step_count=3)


def _select_candidates(
    rows: StandardizedData, fits: SubsetFitBatch, m: int, step_count: int
) -> SubsetFitBatch:
    """Run C-steps from every fit, and keep those of smallest determinant."""
    for _ in range(step_count):
        fits = rows.fit(rows.run_c_step(fits, m))
    return fits.take(np.argsort(fits.log_dets, kind="stable")[:CANDIDATE_COUNT])


def _draw_starts(rows: StandardizedData, count: int, stream: RRandom) -> SubsetFitBatch:
    """Fit `count` random subsets of p + 1 rows, extending the singular ones.

    An extension consumes random draws, so the batch is redrawn after its first singular start.
    """
    n, size = len(rows), rows.p + 1
    parts, batch, should_extend = [], count, True
    while count:
        saved_state = stream.state
        fits = _fit_rows(rows, stream.samples(n, size, min(batch, count)))
        if should_extend and fits.singular.any():
            first = int(fits.singular.argmax())
            stream.state = saved_state
            extended = _extend_start(rows, stream.samples(n, size, first + 1)[-1], stream)
            if extended is None:
                # Nearly all rows lie in one plane, or do so numerically beside a huge outlier.
                stream.state, should_extend = saved_state, False
                continue
            fits = SubsetFitBatch.concatenate([fits.take(np.arange(first)), extended])
        parts.append(fits)
        count -= len(fits)
        batch = 2 * len(fits)
    return SubsetFitBatch.concatenate(parts)


def _extend_start(
    rows: StandardizedData, start: IndexArray, stream: RRandom
) -> SubsetFitBatch | None:
    """Add random rows until the start is nonsingular; return None if it stays singular."""
    indices, latest = start, start
    for _ in range(MAX_EXTENSIONS):
        # As R does, exclude only the latest draw; an earlier row adds nothing.
        others = np.delete(np.arange(len(rows)), latest)
        latest = others[stream.sample(len(others), 1)]
        indices = np.union1d(indices, latest)
        if not (fit := _fit_rows(rows, indices[None])).singular[0]:
            return fit
    return None


def _fit_rows(rows: StandardizedData, indices: IndexArray) -> SubsetFitBatch:
    subsets = np.zeros((len(indices), len(rows)), dtype=bool)
    np.put_along_axis(subsets, indices, True, axis=1)
    return rows.fit(rows.sum_features(subsets))

"""FAST-MCD for intervals: find the m rows whose covariance has the smallest determinant.

All starts advance together, as matrix products. A row's *features* are the upper triangle of its
K, its offsets, its spreads, and 1 (see `pyintout.intervals.geometry`). A subset's fit is a
function of its features' sum, and d² under any fit is linear in the features.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray, iter_row_blocks
from pyintout._utils.memory import check_available_memory
from pyintout.intervals.geometry import (
    SINGULAR_EIGENVALUE,
    compute_deviations,
    compute_scaled_eigendecomposition,
)
from pyintout.robust.fit import Observations
from pyintout.robust.random import RRandom, Seed

_MAX_CACHED_FEATURES = 1 << 22
# Sums of raw moments are noisier than the centered ones of the final fit.
_NOISE_EIGENVALUE = 10 * SINGULAR_EIGENVALUE
_TIE_TOLERANCE = 1e-12
_START_COUNT = 500
_CANDIDATE_COUNT = 10
_MAX_DIRECT_ROWS = 600
_MAX_POOL_ROWS = 1500
_BLOCK_ROWS = 300
_MAX_BLOCKS = 5
_MEDIAN_SAMPLE_ROWS = 2000
_MAX_EXTENSIONS = 60
_MIN_BAND_ROWS = 5000
# A band is built with this margin, and rebuilt once it exceeds this multiple of the requirement.
_WIDTH_MARGIN, _MAX_WIDTH_RATIO = 1.3, 3.0
_MIN_WIDTH, _MAX_WIDTH = 0.02, 0.3
_WIDTH_TOLERANCE = 1e-4


@dataclass(frozen=True)
class SubsetFitBatch:
    """The fits of b subsets."""

    weights: FloatArray  # b × features: d² is weights @ features
    means: FloatArray  # b × 2p
    precisions: FloatArray  # b × p × p
    log_dets: FloatArray
    singular: BoolArray

    def __len__(self) -> int:
        return len(self.log_dets)

    @staticmethod
    def concatenate(parts: list[SubsetFitBatch]) -> SubsetFitBatch:
        """Concatenate batches."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return SubsetFitBatch(*map(np.concatenate, fields))

    def take(self, indices: IndexArray | list[int]) -> SubsetFitBatch:
        """Select the fits at `indices`."""
        return SubsetFitBatch(*(field[indices] for field in vars(self).values()))


@dataclass(frozen=True)
class StandardizedData:
    """Centered and scaled rows as a 2p × n array: the offsets, then the spreads."""

    values: FloatArray
    latent_cov: FloatArray

    def __len__(self) -> int:
        return len(self.values[0])

    @property
    def p(self) -> int:
        """The number of variables."""
        return len(self.latent_cov)

    @property
    def feature_count(self) -> int:
        """The length of a row's features."""
        return self.p * (self.p + 5) // 2 + 1

    def take(self, rows: IndexArray) -> StandardizedData:
        """Select the rows at the indices `rows`."""
        return StandardizedData(self.values.take(rows, axis=1), self.latent_cov)

    def sum_features(self, subsets: BoolArray) -> FloatArray:
        """Sum the features of each subset: b × n masks give b × features."""
        total = np.zeros((len(subsets), self.feature_count))
        for rows, features in self._iter_feature_blocks():
            total += subsets[:, rows].astype(np.float64) @ features.T
        return total

    def compute_distances(self, fits: SubsetFitBatch) -> FloatArray:
        """Return d² of every row under every fit, b × n."""
        squares = np.empty((len(fits), len(self)))
        for rows, features in self._iter_feature_blocks():
            np.matmul(fits.weights, features, out=squares[:, rows])
        return squares

    def run_c_step(self, fits: SubsetFitBatch, size: int) -> FloatArray:
        """Run a C-step from each fit: sum the features of its `size` nearest rows."""
        return self.sum_features(select_nearest(self.compute_distances(fits), size))

    def fit(self, sums: FloatArray) -> SubsetFitBatch:
        """Fit each subset from its sum of features."""
        p, packed_indices = self.p, self._packed_indices
        upper_rows, upper_columns = self._upper_indices
        quadratic = slice(len(upper_rows))
        linear = slice(-1 - 2 * p, -1)
        offsets, spreads = slice(-1 - 2 * p, -1 - p), slice(-1 - p, -1)

        means = sums / sums[:, -1:]
        mean_features = self._compute_features(means[:, linear].T)[quadratic].T
        covs = (means[:, quadratic] - mean_features).take(packed_indices, axis=1)
        noise = _NOISE_EIGENVALUE * means[:, np.diag(packed_indices)]
        precisions, log_dets, singular = _invert_covariances(covs, noise)

        weights = np.empty_like(sums)
        multiplicities = 2 - (upper_rows == upper_columns)
        spread_precisions = precisions * self.latent_cov
        weights[:, quadratic] = precisions[:, upper_rows, upper_columns] * multiplicities
        weights[:, offsets] = -2 * np.einsum("bij,bj->bi", precisions, means[:, offsets])
        weights[:, spreads] = -2 * np.einsum("bij,bj->bi", spread_precisions, means[:, spreads])
        weights[:, -1] = np.einsum("bk,bk->b", weights[:, quadratic], mean_features)
        return SubsetFitBatch(weights, means[:, linear], precisions, log_dets, singular)

    @cached_property
    def _upper_indices(self) -> tuple[IndexArray, ...]:
        return np.triu_indices(self.p)

    @cached_property
    def _packed_indices(self) -> IndexArray:
        """For each entry of a p × p matrix, its index in the packed upper triangle."""
        packed_indices = np.empty((self.p, self.p), dtype=np.intp)
        packed_indices[self._upper_indices] = packed_indices[self._upper_indices[::-1]] = np.arange(
            len(self._upper_indices[0])
        )
        return packed_indices

    @cached_property
    def _features(self) -> FloatArray:
        """The features of all rows, features × n."""
        return self._compute_features(self.values)

    def _iter_feature_blocks(self) -> Iterator[tuple[slice, FloatArray]]:
        if self.feature_count * len(self) <= _MAX_CACHED_FEATURES:
            yield slice(None), self._features
            return
        # Wide tables get larger blocks, since NumPy is slow on short inner loops.
        for rows in iter_row_blocks(len(self), min(self.feature_count, 256)):
            yield rows, self._compute_features(self.values[:, rows])

    def _compute_features(self, values: FloatArray) -> FloatArray:
        p, start = self.p, 0
        offsets, spreads = values[:p], values[p:]
        features = np.empty((self.feature_count, values.shape[1]))
        for j in range(p):
            products = features[start : start + p - j]
            np.multiply(spreads[j:], spreads[j], out=products)
            products *= self.latent_cov[j, j:, None]
            products += offsets[j:] * offsets[j]
            start += p - j
        features[start:-1] = values
        features[-1] = 1
        return features


def select_nearest(distances: FloatArray, size: int) -> BoolArray:
    """Mark the `size` smallest distances of each fit, the lower row first on ties.

    Ties include differences by rounding, because a matrix product can round equal rows differently.
    """
    boundary = np.empty((len(distances), 1))
    for fits in iter_row_blocks(*distances.shape):
        boundary[fits, 0] = np.partition(distances[fits], size - 1, axis=1)[:, size - 1]
    tolerance = _TIE_TOLERANCE * np.abs(boundary)
    subsets: BoolArray = distances <= boundary + tolerance
    if np.count_nonzero(subsets) > size * len(subsets):
        tied_mask = subsets & (distances >= boundary - tolerance)
        remaining_count = size - np.count_nonzero(subsets & ~tied_mask, axis=1, keepdims=True)
        subsets &= ~tied_mask | (tied_mask.cumsum(axis=1, dtype=np.int32) <= remaining_count)
    return subsets


def _invert_covariances(
    cov: FloatArray, noise: FloatArray
) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return inverses, log determinants, and a mask of singular matrices; `cov` is overwritten.

    A singular matrix gets a pseudo-inverse, and the largest determinant within rounding error.
    A zero determinant would select a subset that is singular only through one huge outlier.
    """
    variances = np.einsum("bii->bi", cov)
    constant = variances <= noise
    variances = np.maximum(variances, np.maximum(noise, np.finfo(float).tiny))
    inverse_scale = np.where(constant, 0, 1 / np.sqrt(variances))
    to_correlation = np.einsum("bi,bj->bij", inverse_scale, inverse_scale)
    cor = np.multiply(cov, to_correlation, out=cov)
    signs, log_dets = np.linalg.slogdet(cor)
    singular = signs <= 0
    inverse = np.linalg.inv(
        np.where(singular[:, None, None], np.eye(cov.shape[1]), cor) if singular.any() else cor
    )
    inflation = np.einsum("bii->bi", inverse)
    singular |= ~((inflation > 0) & (inflation < 1 / _NOISE_EIGENVALUE)).all(axis=1)
    if singular.any():
        eigenvalues, vectors = np.linalg.eigh(cor[singular])
        clipped = np.maximum(eigenvalues, _NOISE_EIGENVALUE)
        log_dets[singular] = np.log(clipped).sum(axis=1)
        inverse[singular] = (
            vectors * ((eigenvalues > _NOISE_EIGENVALUE) / clipped)[:, None]
        ) @ vectors.mT
    inverse *= to_correlation
    return inverse, log_dets + np.log(variances).sum(axis=1), singular


def find_best_subset(observations: Observations, m: int, seed: Seed) -> BoolArray:
    """Return the mask of the best `m` rows, making the same random draws as R."""
    n, p = observations.shape
    stream = seed if isinstance(seed, RRandom) else RRandom(seed)
    pool_size = min(n, _MAX_POOL_ROWS)
    block_count = min(_MAX_BLOCKS, -(-n // _BLOCK_ROWS))
    block_m = pool_size // block_count * m // n
    # A block's subset of at most p rows would have a singular covariance.
    is_direct = n <= _MAX_DIRECT_ROWS or block_m <= p
    # Each fit that steps on all rows stores a distance and a few masks per row.
    batch_size = _START_COUNT if is_direct else _CANDIDATE_COUNT
    check_available_memory(
        (16 * p + 20 * batch_size) * n + 64 * _START_COUNT * p * p,
        f"IMCD on {n:,} rows and {p:,} variables",
        "Fit a selection of rows or variables, and judge the rest with fit=.",
    )
    rows = standardize(observations)
    if is_direct:
        return _run_to_convergence(rows, _search_random_starts(rows, m, _START_COUNT, stream), m)
    pool = stream.permutation_head(n, pool_size)
    start_count = _START_COUNT // block_count
    block_candidates = [
        _search_random_starts(rows.take(block), block_m, start_count, stream)
        for block in np.array_split(pool, block_count)
    ]
    starts = SubsetFitBatch.concatenate(block_candidates)
    candidates = _select_candidates(rows.take(pool), starts, pool_size * m // n, step_count=2)
    return _run_to_convergence(rows, candidates, m)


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
    return fits.take(np.argsort(fits.log_dets, kind="stable")[:_CANDIDATE_COUNT])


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
    for _ in range(_MAX_EXTENSIONS):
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


def _run_to_convergence(rows: StandardizedData, fits: SubsetFitBatch, m: int) -> BoolArray:
    """Iterate every fit to convergence, and return the subset of smallest determinant.

    On a long table most steps move only rows near the subset's boundary. Those steps evaluate only
    a *band* around the boundary, and give the same subsets as steps on every row.
    """
    # The band's bounds use the triangle inequality, which fails for an indefinite V.
    use_band = (
        len(rows) >= _MIN_BAND_ROWS
        and np.linalg.eigvalsh(rows.latent_cov)[0] > -SINGULAR_EIGENVALUE
    )
    band = None
    parents = [fits.take([k]) for k in range(len(fits))]
    log_dets = np.full(len(fits), np.inf)
    active_chains = np.arange(len(fits))
    while len(active_chains):
        band = _update_band(rows, fits, m, band) if use_band else None
        refits = rows.fit(band.run_c_step(fits) if band else rows.run_c_step(fits, m))
        improved = np.flatnonzero(refits.log_dets < log_dets[active_chains])
        active_chains = active_chains[improved]
        for chain, position in zip(active_chains, improved.tolist(), strict=True):
            parents[chain] = fits.take([position])
        fits = refits.take(improved)
        log_dets[active_chains] = fits.log_dets
    best_mask: BoolArray = select_nearest(rows.compute_distances(parents[log_dets.argmin()]), m)[0]
    return best_mask


@dataclass(frozen=True)
class _Band:
    """The rows whose distance under `reference` is within a factor exp(`width`) of `boundary`."""

    reference: SubsetFitBatch
    boundary: float
    width: float
    rows: StandardizedData
    remaining_count: int
    inner_sums: FloatArray

    def run_c_step(self, fits: SubsetFitBatch) -> FloatArray:
        return self.inner_sums + self.rows.run_c_step(fits, self.remaining_count)


def _update_band(
    rows: StandardizedData, fits: SubsetFitBatch, m: int, band: _Band | None
) -> _Band | None:
    """Return a band outside which no fit can change a row's membership, if a narrow one exists."""
    if fits.singular.any():
        return None
    if band:
        required_width = _compute_required_width(rows, fits, band.reference, band.boundary)
        if required_width < band.width < _MAX_WIDTH_RATIO * max(required_width, _MIN_WIDTH):
            return band
    reference = fits.take([int(fits.log_dets.argmin())])
    # The mean d² in a subset is p, so its boundary is at least √p, which requires no distances.
    if _compute_required_width(rows, fits, reference, np.sqrt(rows.p)) > _MAX_WIDTH:
        return None
    distances = np.sqrt(np.maximum(rows.compute_distances(reference)[0], 0))
    boundary = float(np.partition(distances, m - 1)[m - 1])
    width = _WIDTH_MARGIN * max(
        _compute_required_width(rows, fits, reference, boundary), _MIN_WIDTH
    )
    if not np.isfinite(width):
        return None
    inner = distances < boundary * np.exp(-width)
    band_rows = np.flatnonzero(~inner & (distances <= boundary * np.exp(width)))
    remaining_count = m - int(np.count_nonzero(inner))
    return _Band(
        reference,
        boundary,
        width,
        rows.take(band_rows),
        remaining_count,
        rows.sum_features(inner[None]),
    )


def _compute_required_width(
    rows: StandardizedData, fits: SubsetFitBatch, reference: SubsetFitBatch, boundary: float
) -> float:
    """Return the band width that `fits` require.

    Let a fit's Σ⁻¹ lie between α and β times the reference's, and its mean be s away. A row at
    distance t under the reference is then between √α (t − s) and √β (t + s) under the fit, and
    so is the subset's boundary. The band contains the rows whose bounds overlap the boundary's.
    """
    scale, eigenvalues, vectors = compute_scaled_eigendecomposition(reference.precisions[0])
    whiten = vectors / np.sqrt(np.abs(eigenvalues)) / scale[:, None]
    relative_eigenvalues = np.linalg.eigvalsh(whiten.T @ fits.precisions @ whiten)
    shifts = np.sqrt(
        np.abs(StandardizedData(fits.means.T, rows.latent_cov).compute_distances(reference)[0])
    )
    ratios = np.sqrt(np.maximum(relative_eigenvalues[:, 0], 0) / relative_eigenvalues[:, -1])
    # The inner limit is the farther from the boundary, as a factor.
    inner = float((ratios * (boundary - shifts) - shifts).min())
    return float(np.log(boundary / inner)) + _WIDTH_TOLERANCE if inner > 0 else np.inf

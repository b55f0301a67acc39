"""The methods one row and one subset at a time, directly from their definitions."""

import numpy as np
from scipy import stats


def compute_moment_matrix(a, b, latent):
    latent_shift = latent.means * b
    return (
        np.outer(a, a)
        + latent.second_moments * np.outer(b, b) / 4
        + (np.outer(a, latent_shift) + np.outer(latent_shift, a)) / 2
    )


def fit_subset(data, rows):
    centers, ranges = data.center_values[rows], data.range_values[rows]
    mean_c, mean_r = centers.mean(axis=0), ranges.mean(axis=0)
    pairs = zip(centers - mean_c, ranges - mean_r, strict=True)
    return (
        mean_c,
        mean_r,
        np.mean([compute_moment_matrix(a, b, data.latent) for a, b in pairs], axis=0),
    )


def compute_distances(data, mean_c, mean_r, cov):
    precision = np.linalg.inv(cov)
    pairs = zip(data.center_values - mean_c, data.range_values - mean_r, strict=True)
    return np.array(
        [(precision * compute_moment_matrix(a, b, data.latent)).sum() for a, b in pairs]
    )


def compute_medcouple(values):
    gaps = np.sort(values - np.median(values))
    above, below = gaps[gaps >= 0], gaps[gaps <= 0][::-1]
    ties = np.count_nonzero(gaps == 0)
    kernel = [
        (a + b) / (a - b) if a != b else np.sign(i + j + 1 - ties)
        for i, a in enumerate(above)
        for j, b in enumerate(below)
    ]
    return np.median(kernel)


def compute_shrunk_distances(data, rows, shrinkage):
    mean_c, mean_r, cov = fit_subset(data, rows)
    shrunk_cov = (1 - shrinkage) * cov + shrinkage * np.diag(np.diag(cov))
    return compute_distances(data, mean_c, mean_r, shrunk_cov)


def build_limit_function(data, mask, shrinkage):
    rows = np.flatnonzero(mask)
    rows = rows[np.argsort(compute_shrunk_distances(data, rows, shrinkage)[rows])]
    folds = np.arange(len(rows)) % 20
    distances = [
        compute_shrunk_distances(data, rows[folds != fold], shrinkage)[rows[folds == fold]]
        for fold in np.unique(folds)
    ]
    roots, h = np.concatenate(distances) ** 0.25, len(rows)

    def compute_limit(level):
        margin = stats.t.ppf(level, h - 1) * np.sqrt(1 + 1 / h) + max(stats.skew(roots), 0) / 2
        return (roots.mean() + roots.std(ddof=1) * margin) ** 4

    return compute_limit


def fit_em(values, shrinkage, step_count=300):
    """Return the mean and the shrunk covariance of values with NaN."""
    mean, cov = np.nanmean(values, axis=0), np.diag(np.nanvar(values, axis=0))
    for _ in range(step_count):
        filled, residual_scatter = values.copy(), np.zeros_like(cov)
        for row in filled:
            m, o = np.isnan(row), ~np.isnan(row)
            slopes = cov[np.ix_(m, o)] @ np.linalg.inv(cov[np.ix_(o, o)])
            row[m] = mean[m] + slopes @ (row[o] - mean[o])
            residual_scatter[np.ix_(m, m)] += cov[np.ix_(m, m)] - slopes @ cov[np.ix_(o, m)]
        mean = filled.mean(axis=0)
        cov = np.cov(filled.T, bias=True) + residual_scatter / len(values)
        cov = (1 - shrinkage) * cov + shrinkage * np.diag(np.diag(cov))
    return mean, cov

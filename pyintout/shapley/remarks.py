"""What a summary says beside the verdicts: the variables' scales, and a second regime."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.messages import format_count, format_labels
from pyintout.intervals.geometry import Geometry

_MAX_NAMES = 12
_MIN_CLUSTER_ROWS = 3
_MIN_CLUSTER_FRACTION = 1 / 20
_MIN_EXCESS_ROWS = 30
_SEPARATION_RATIO = 1.25
# The variables that set a cluster apart account for this fraction of its center's d².
_EXPLAINED_FRACTION = 0.8


def describe_variables(geometries: Iterable[Geometry], columns: pd.Index) -> list[str]:
    """Name the variables that one or more fits transform or skip."""
    fit_count, counts = 0, np.zeros((2, len(columns)), dtype=np.intp)
    for geometry in geometries:
        fit_count += 1
        if geometry.scales:
            counts += [~np.isnan(geometry.scales.shift), np.isnan(geometry.scales.scale)]
    remarks = []
    for heading, row in zip(("On a log scale", "Too few values to fit"), counts, strict=True):
        names = [
            format_labels([name]) + f" (in {count:,} of {fit_count:,} groups)" * (count < fit_count)
            for name, count in zip(columns, row.tolist(), strict=True)
            if count
        ]
        if names:
            remarks.append(f"{heading}: {format_labels(names, _MAX_NAMES, style='prose')}.")
    return remarks


def find_cluster_variables(
    geometry: Geometry, centers: FloatArray, ranges: FloatArray, is_outlier: BoolArray
) -> list[int]:
    """Return the variables that set the flagged rows apart, if those are one large cluster.

    Each row is projected on the direction from the barycenter to the flagged rows' median, which
    is at 1. A cluster lies between ½ and 2, with hardly any other row just below it.
    """
    outlier_count = np.count_nonzero(is_outlier)
    if outlier_count < _MIN_CLUSTER_ROWS or outlier_count <= _MIN_CLUSTER_FRACTION * len(centers):
        return []
    offsets, spreads = map(np.nan_to_num, geometry.compute_deviations(centers, ranges))
    offset, spread = (np.median(x[is_outlier], axis=0) for x in (offsets, spreads))
    contributions = geometry.compute_contributions(offset[None], spread[None])[0]
    if (distance := contributions.sum()) <= 0:
        return []
    projections = offsets @ (geometry.precision @ offset / distance)
    projections += spreads @ (geometry.spread_precision @ spread / distance)
    low, high = np.quantile(projections[is_outlier], [0.1, 0.9])
    nearby_count = np.count_nonzero(projections[~is_outlier] > low / _SEPARATION_RATIO)
    if low < 0.5 or high > 2 or 10 * nearby_count > outlier_count:
        return []
    order = np.argsort(-contributions, kind="stable")
    count = np.argmax(contributions[order].cumsum() >= _EXPLAINED_FRACTION * distance) + 1
    return [int(variable) for variable in order[:count]]


def describe_clusters(clusters: dict[Hashable, list[int]], columns: pd.Index) -> list[str]:
    """Describe the variables of each group's cluster; a single table has the key None."""
    if not clusters:
        return []
    variables = list(dict.fromkeys(x for indices in clusters.values() for x in indices))
    subject = "The"
    if None not in clusters:
        subject = f"In {format_count(len(clusters), 'group')} ({format_labels(clusters)}), the"
    return [
        f"{subject} flagged rows are one separated cluster, set apart by "
        f"{format_labels(columns[variables])}: it may be a second regime."
    ]


def describe_excess(is_outlier: BoolArray, geometries: list[Geometry]) -> list[str]:
    """Say so if calibrated fits flag far more rows than any long tail accounts for."""
    is_calibrated = all(geometry.scales for geometry in geometries)
    if not is_calibrated or is_outlier.sum() < max(_MIN_EXCESS_ROWS, len(is_outlier) / 10):
        return []
    return [f"{is_outlier.mean():.0%} of the rows are flagged: they may be of other regimes."]

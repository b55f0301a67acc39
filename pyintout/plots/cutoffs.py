"""Labeled lines at the limits for d²."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray, IndexArray, to_float_array
from pyintout._utils.messages import format_label
from pyintout.exceptions import InputError
from pyintout.plots.inputs import AnyExplanation
from pyintout.plots.style import MAX_VECTOR_MARKERS, LegendEntry, get_text_color
from pyintout.plots.text import format_number
from pyintout.robust.cutoffs import Outliers
from pyintout.shapley.explanation import Explanation
from pyintout.tables.frames import to_pandas

type SingleCutoff = ArrayLike | Outliers | AnyExplanation
type Cutoffs = SingleCutoff | Sequence[SingleCutoff] | Mapping[str, SingleCutoff]
type CutoffLabels = str | Sequence[str]

_LINE_STYLES = ("--", ":", "-.", (0, (8, 2)))


@dataclass(frozen=True)
class CutoffLines:
    """The limits of one cutoff.

    `limits` are drawn as lines. There can be two: the fences of ``"adjbox"``, or the limits for
    rows inside and outside the fit. `row_limits` has the limits that differ by row (in groups,
    and for incomplete rows and isolated values), and NaN for the other rows.
    """

    name: str
    limits: list[float]
    row_limits: FloatArray | float = np.nan
    row_limit_name: str = ""


def resolve_cutoffs(
    cutoff: Any,
    labels: CutoffLabels | None,
    index: pd.Index,
    result: object = None,
    rows: IndexArray | slice = slice(None),
) -> list[CutoffLines]:
    """Return the limits for ``index[rows]``; by default those of `result`, if it has any."""
    if cutoff is None:
        if not isinstance(result, AnyExplanation):
            return []
        cutoff = result
    if isinstance(cutoff, Mapping):
        labels = list(cutoff) if labels is None else labels
        cutoff = list(cutoff.values())
    cutoff = to_pandas(cutoff)
    names = [labels] if isinstance(labels, str) else [] if labels is None else list(labels)
    is_sequence = isinstance(cutoff, list | tuple | np.ndarray) and np.iterable(cutoff)
    # One label for several numbers names a pair of fences.
    cutoffs = cutoff if is_sequence and not len(names) == 1 < len(cutoff) else [cutoff]
    names = names or list(map(_get_default_name, cutoffs))
    if len(names) != len(cutoffs):
        raise InputError(f"got {len(names)} labels for {len(cutoffs)} cutoffs")
    return [
        _resolve_cutoff(format_label(name, 32), item, index, rows)
        for name, item in zip(names, cutoffs, strict=True)
    ]


def draw_cutoffs(
    ax: Axes,
    cutoffs: list[CutoffLines],
    row_coordinates: ArrayLike,
    *,
    vertical: bool = False,
    first_style: int = 0,
) -> list[LegendEntry]:
    """Draw each cutoff in its own line style, and its per-row limits at `row_coordinates`."""
    draw_line = ax.axvline if vertical else ax.axhline
    line_styles = islice(cycle(_LINE_STYLES), first_style, None)
    style: dict[str, Any] = {"color": get_text_color(), "linewidth": 1, "zorder": 2.2}
    entries: list[LegendEntry] = []
    for cutoff, line_style in zip(cutoffs, line_styles, strict=False):
        lines = [draw_line(limit, linestyle=line_style, **style) for limit in cutoff.limits]
        if lines:
            values = ", ".join(map(format_number, cutoff.limits))
            entries.append((lines[0], f"{cutoff.name}: {values}"))
        coordinates = np.array(np.broadcast_arrays(row_coordinates, cutoff.row_limits))
        coordinates = coordinates[:, ~np.isnan(coordinates).any(axis=0)]
        if coordinates.size:
            (ticks,) = ax.plot(
                *(coordinates[::-1] if vertical else coordinates),
                linestyle="",
                marker="|" if vertical else "_",
                markersize=9,
                rasterized=coordinates.shape[1] > MAX_VECTOR_MARKERS,
                **style,
            )
            entries.append((ticks, cutoff.row_limit_name))
    return entries


def _get_default_name(cutoff: object) -> str:
    if isinstance(cutoff, Explanation):
        threshold = cutoff.fit.threshold
        assert threshold is not None
        is_prediction = threshold.cutoff != "F-dist" and threshold.new_row_limit > threshold.limit
        if is_prediction and not (cutoff.limit == threshold.limit).any():
            return "Limit for new rows"
        return f"{cutoff.cutoff} at {cutoff.cutoff_lvl:g}"
    return cutoff.cutoff if isinstance(cutoff, Outliers) else "Cutoff"


def _resolve_cutoff(
    name: str, cutoff: Any, index: pd.Index, rows: IndexArray | slice
) -> CutoffLines:
    if isinstance(cutoff, AnyExplanation):
        labels = cutoff.data.index
        if labels.equals(index):
            return _resolve_explanation_cutoff(name, cutoff, rows)
        if labels.is_unique and index[rows].isin(labels).all():
            return _resolve_explanation_cutoff(name, cutoff, labels.get_indexer(index[rows]))
        # The result has other rows, so only its lines apply.
        return CutoffLines(name, _resolve_explanation_cutoff(name, cutoff, slice(None)).limits)
    limit = cutoff.cutoff_value if isinstance(cutoff, Outliers) else cutoff
    if isinstance(limit, pd.Series) and index[rows].isin(limit.index).all():
        limit = limit[limit.index.isin(index[rows])]
    return CutoffLines(name, _list_unique_limits(limit))


def _resolve_explanation_cutoff(
    name: str, result: AnyExplanation, rows: IndexArray | slice
) -> CutoffLines:
    limits = result.limit.to_numpy()[rows]
    has_line, fences, row_limit_name = np.zeros(len(limits), bool), [], "Limit of the row"
    if isinstance(result, Explanation):
        threshold = result.fit.threshold
        assert threshold is not None
        has_line = np.isin(limits, [threshold.limit, threshold.new_row_limit])
        if threshold.lower_limit is not None and has_line.any():
            fences.append(threshold.lower_limit)
        if result.data.missing_mask[rows][~has_line].any(axis=1).all():
            row_limit_name = "Limit if incomplete"
    if len(limits) == 1:
        has_line = ~np.isnan(limits)
    line_limits = _list_unique_limits([*fences, *np.unique(limits[has_line])])
    return CutoffLines(name, line_limits, np.where(has_line, np.nan, limits), row_limit_name)


def _list_unique_limits(values: object) -> list[float]:
    limits = np.unique(to_float_array(values, "cutoff"))
    if not np.isfinite(limits).all():
        raise InputError("a cutoff has a missing or infinite value")
    # A negative lower fence is omitted because no distance is below it.
    return [float(limit) for limit in limits if limit >= 0]

"""Point labels, positioned at draw time so that they do not overlap."""

from typing import Any, override

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.text import Annotation
from matplotlib.transforms import IdentityTransform

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.messages import format_label
from pyintout.plots.inputs import build_row_mask
from pyintout.plots.style import GRAY, add_note
from pyintout.plots.text import FONT_SIZE, MAX_LABEL_WIDTH, get_text_properties

MAX_POINT_LABELS = 25
_DEFAULT_LABEL_COUNT = 8
_MAX_OBSTACLES = 500
# The candidate positions around a point: 24 directions at each of 16 radii, in points.
_RADII, _ANGLES = (
    grid.reshape(-1, 1)
    for grid in np.meshgrid(np.geomspace(5, 260, 16), np.arange(24) * np.pi / 12)
)
_DIRECTIONS = np.hstack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(6)


def select_label_rows(
    label_obs: object, is_outlier: object, index: pd.Index
) -> tuple[BoolArray, int]:
    """Return the mask of `label_obs`, by default of the outliers, and the maximum label count."""
    if label_obs is None:
        return build_row_mask(is_outlier, index, "is_outlier"), _DEFAULT_LABEL_COUNT
    return build_row_mask(label_obs, index, "label_obs"), MAX_POINT_LABELS


def label_points(
    ax: Axes,
    x: FloatArray,
    y: FloatArray,
    labels: pd.Index,
    priority: FloatArray,
    label_mask: BoolArray,
    max_count: int,
    below: bool = False,
) -> None:
    """Label the points in `label_mask`, up to the `max_count` of highest `priority`."""
    rows = np.flatnonzero(label_mask & np.isfinite(x) & np.isfinite(y))
    if not len(rows):
        return
    if len(rows) > max_count:
        add_note(ax, f"{max_count} of {len(rows):,} labels shown")
    annotations = []
    for row in rows[np.argsort(-priority[rows], kind="stable")][:max_count]:
        text = format_label(labels[row], MAX_LABEL_WIDTH)
        annotation = ax.annotate(
            text,
            (x[row], y[row]),
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=FONT_SIZE - 1,
            bbox={"facecolor": ax.get_facecolor(), "alpha": 0.75, "linewidth": 0, "pad": 0.5},
            in_layout=False,
            zorder=4,
            **get_text_properties(text),
        )
        annotations.append(annotation)
    obstacles = np.column_stack([x, y])[:: 1 + len(x) // _MAX_OBSTACLES]
    ax.add_artist(_LabelLayout(annotations, obstacles, below))


class _LabelLayout(Artist):
    """Positions the annotations at draw time, when the figure size and axis scales are final."""

    def __init__(self, annotations: list[Annotation], obstacles: FloatArray, below: bool) -> None:
        super().__init__()
        self._annotations = annotations
        self._obstacles = obstacles
        self._below = below
        self.set(in_layout=False, zorder=2.4)

    @override
    def draw(self, renderer: RendererBase) -> None:
        ax: Any = self.axes
        pixels_per_point = np.asarray(renderer.points_to_pixels(1.0))
        anchors = ax.transData.transform([annotation.xy for annotation in self._annotations])
        obstacles = ax.transData.transform(self._obstacles)
        # An occupied box is a center and a half size. Initially these are the labeled points.
        box_centers = anchors
        box_half_sizes = np.full_like(anchors, 2 * pixels_per_point)
        leader_lines = []
        for annotation, anchor in zip(self._annotations, anchors, strict=True):
            if not ax.bbox.contains(*anchor):
                continue
            text_size = np.asarray(annotation.get_window_extent(renderer).size)
            half_size = text_size / 2 + pixels_per_point
            offsets = _DIRECTIONS * _RADII * pixels_per_point + np.sign(_DIRECTIONS) * half_size
            candidates = anchor + offsets
            crosses_min = candidates - half_size < ax.bbox.min
            crosses_max = candidates + half_size > ax.bbox.max
            is_outside = (crosses_min | crosses_max).any(axis=1)
            is_outside |= self._below & (_DIRECTIONS[:, 1] >= 0)
            box_overlaps = _count_overlaps(candidates, box_centers, half_size + box_half_sizes)
            point_overlaps = _count_overlaps(
                candidates, obstacles, half_size + 2 * pixels_per_point
            )
            overlap_cost = 1e4 * (2 * is_outside + box_overlaps) + 25 * np.sqrt(point_overlaps)
            # Near and horizontally aligned positions are the easiest to associate with the point.
            offset_cost = _RADII[:, 0] + np.abs(_DIRECTIONS[:, 1])
            best = candidates[np.argmin(overlap_cost + offset_cost)]
            annotation.xyann = tuple((best - anchor) / pixels_per_point)
            box_centers = np.vstack([box_centers, best])
            box_half_sizes = np.vstack([box_half_sizes, half_size])
            leader_lines.append([anchor, anchor.clip(best - half_size, best + half_size)])
        lines = LineCollection(
            leader_lines, colors=GRAY, linewidths=0.5, transform=IdentityTransform()
        )
        lines.set_figure(ax.figure)
        lines.draw(renderer)


def _count_overlaps(candidates: FloatArray, centers: FloatArray, min_gaps: FloatArray) -> Any:
    """Count, for each candidate, the `centers` that are within `min_gaps` on both axes."""
    return (np.abs(candidates[:, None] - centers) < min_gaps).all(axis=2).sum(axis=1)

"""Rows as points: their colors and shapes, and labels that do not overlap."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import is_color_like, to_rgba
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from matplotlib.transforms import IdentityTransform

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout._utils.messages import format_label, format_labels
from pyintout.exceptions import InputError, Parameter
from pyintout.plots.inputs import align_per_row_values, build_row_mask
from pyintout.plots.style import (
    BLUE,
    COLORS,
    GRAY,
    MAX_VECTOR_MARKERS,
    OUTLIER_COLOR,
    DrawCallback,
    LegendEntry,
    add_note,
    get_text_color,
)
from pyintout.plots.text import FONT_SIZE, MAX_LABEL_WIDTH, describe_subset, get_text_properties
from pyintout.tables.frames import to_pandas

_SHAPES = ("o", "^", "s", "D", "v", "P", "X", "*", "<", ">", "p", "h")
_MAX_COLOR_CLASSES = 24
MAX_POINT_LABELS = 25
_DEFAULT_LABEL_COUNT = 8
_MAX_OBSTACLES = 500
# The candidate positions around a point: 24 directions at each of 16 radii, in points.
_RADII, _ANGLES = (
    grid.reshape(-1, 1)
    for grid in np.meshgrid(np.geomspace(5, 260, 16), np.arange(24) * np.pi / 12)
)
_DIRECTIONS = np.hstack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(6)


@dataclass(frozen=True)
class Markers:
    """Each row's RGBA color (n × 4) and shape index, and the legend entries for them."""

    colors: FloatArray
    shapes: IndexArray
    legend: list[LegendEntry]

    def draw_points(self, ax: Axes, x: FloatArray, y: FloatArray) -> None:
        """Draw one point per row, or one per cell if `x` and `y` are matrices."""
        for rows in self.group_rows():
            ax.scatter(
                x[rows].ravel(),
                y[rows].ravel(),
                s=np.clip(300 / np.sqrt(len(rows)), 6, 30),
                color=tuple(self.colors[rows[0]]),
                marker=_SHAPES[self.shapes[rows[0]]],
                linewidths=0,
                zorder=2.5,
                rasterized=x.size > MAX_VECTOR_MARKERS,
            )

    def group_rows(self) -> list[IndexArray]:
        """Group the rows by marker, largest group first so that rare markers are drawn on top."""
        styles = pd.DataFrame(np.column_stack([self.colors, self.shapes]))
        groups = styles.groupby(list(styles.columns), sort=False).indices.values()
        return sorted(map(np.asarray, groups), key=len, reverse=True)


def build_markers(
    index: pd.Index,
    color_class: object = None,
    color_label: str | None = None,
    palette: object = None,
    shape_class: object = None,
    shape_label: str | None = None,
) -> Markers:
    """Assign colors and shapes by class; without `color_class`, `palette` has a color per row."""
    shapes = np.zeros(len(index), dtype=np.intp)
    legend: list[LegendEntry] = []
    if color_class is None:
        colors = resolve_row_colors(BLUE if palette is None else palette, index, "palette")
    else:
        codes, names, is_boolean = _factorize_classes(
            color_class, index, "color_class", _MAX_COLOR_CLASSES
        )
        if is_boolean and palette is None:
            palette = [GRAY, OUTLIER_COLOR]
        class_colors = resolve_class_colors(palette, names)
        colors = class_colors[codes]
        handles = {x: _make_legend_handle("o", tuple(class_colors[x])) for x in np.unique(codes)}
        legend += _list_legend_entries(color_label, names, handles)
    if shape_class is not None:
        shapes, names, _ = _factorize_classes(shape_class, index, "shape_class", len(_SHAPES))
        handles = {x: _make_legend_handle(_SHAPES[x], get_text_color()) for x in np.unique(shapes)}
        legend += _list_legend_entries(shape_label, names, handles)
    return Markers(colors, shapes, legend)


def resolve_class_colors(palette: Any, names: pd.Index) -> FloatArray:
    """Return an RGBA color per class or variable from a list, a mapping or the default palette."""
    if palette is None:
        if len(names) > len(COLORS):
            return np.asarray(mpl.colormaps["viridis"](np.linspace(0, 1, len(names))))
        palette = COLORS
    if isinstance(palette, Mapping | pd.Series):
        if missing := [name for name in names if name not in palette]:
            raise InputError(t"{Parameter('palette')} has no color for {format_labels(missing)}")
        colors = [palette[name] for name in names]
    else:
        colors = [palette] * len(names) if _is_single_color(palette) else _list_colors(palette)
    if len(colors) < len(names):
        raise InputError(
            t"{Parameter('palette')} has {len(colors)} colors for {len(names)} classes: "
            t"{format_labels(names)}"
        )
    return np.array([_parse_color(color) for color in colors[: len(names)]])


def resolve_row_colors(colors: Any, index: pd.Index, name: str) -> FloatArray:
    """Return an RGBA color per row from one color, a color per row, or a mapping of some rows."""
    if _is_single_color(colors):
        return np.tile(_parse_color(colors), (len(index), 1))
    if isinstance(colors, Mapping):
        if unknown := [label for label in colors if label not in index]:
            raise InputError(
                t"{Parameter(name)} has an unknown row label: {format_labels(unknown)}"
            )
        colors = [colors.get(label, GRAY) for label in index]
    if not isinstance(colors, pd.Series):
        # An object array keeps RGB tuples from becoming a second dimension.
        colors = pd.Series(_list_colors(colors)).to_numpy()
    row_colors = align_per_row_values(colors, index, name)
    codes, unique_colors = pd.factorize(row_colors, use_na_sentinel=False)
    return np.array([_parse_color(color) for color in unique_colors])[codes]


def _factorize_classes(
    values: object, index: pd.Index, name: str, max_classes: int
) -> tuple[IndexArray, pd.Index, bool]:
    """Return each row's class code, the classes in R's level order, and if they are boolean."""
    series = align_per_row_values(values, index, name)
    if series.dtype.kind == "b" and not series.hasnans:
        names = ["Inlier", "Outlier"] if series.name == "is_outlier" else [False, True]
        return series.to_numpy(dtype=np.intp), pd.Index(names), True
    codes, classes = pd.factorize(series, sort=True, use_na_sentinel=False)
    if len(classes) > max_classes:
        raise InputError(
            t"{Parameter(name)} has {len(classes):,} classes; at most {max_classes} are "
            t"supported. Bin the values first, for example with pandas.cut"
        )
    return codes, pd.Index(classes), False


def _is_single_color(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, tuple) and is_color_like(value))


def _list_colors(colors: object) -> list[Any]:
    values: Any = to_pandas(colors)
    return [tuple(color) if pd.api.types.is_list_like(color) else color for color in values]


def _parse_color(color: Any) -> tuple[float, float, float, float]:
    """Parse a Matplotlib color, or one of R's gray levels such as ``"gray50"``."""
    gray_level = re.fullmatch(r"gr[ae]y(100|\d\d?)", color) if isinstance(color, str) else None
    if gray_level:
        return to_rgba(str(int(gray_level[1]) / 100))
    if not is_color_like(color):
        raise InputError(f"{color!r} is not a Matplotlib color; pass an R color as '#RRGGBB'")
    return to_rgba(color)


def _list_legend_entries(
    heading: str | None, names: pd.Index, handles: dict[int, Line2D]
) -> list[LegendEntry]:
    entries: list[LegendEntry] = [
        (handle, format_label(names[code], MAX_LABEL_WIDTH)) for code, handle in handles.items()
    ]
    if heading:
        entries.insert(0, (Line2D([], [], ls=""), f"{format_label(heading, MAX_LABEL_WIDTH)}:"))
    return entries


def _make_legend_handle(shape: str, color: Any) -> Line2D:
    return Line2D([], [], linestyle="", marker=shape, color=color, markeredgewidth=0, markersize=7)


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
    add_note(ax, describe_subset(max_count, len(rows), "labels shown"))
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
    ax.add_artist(DrawCallback(partial(_move_labels, ax, annotations, obstacles, below), 2.4))


def _move_labels(
    ax: Axes, annotations: list[Annotation], obstacles: FloatArray, below: bool, renderer: Any
) -> None:
    """Move each annotation to a free position near its point, and draw a line between the two."""
    pixels_per_point = np.asarray(renderer.points_to_pixels(1.0))
    anchors = ax.transData.transform([annotation.xy for annotation in annotations])
    obstacles = ax.transData.transform(obstacles)
    # An occupied box is a center and a half size. Initially these are the labeled points.
    box_centers = anchors
    box_half_sizes = np.full_like(anchors, 2 * pixels_per_point)
    leader_lines = []
    for annotation, anchor in zip(annotations, anchors, strict=True):
        if not ax.bbox.contains(*anchor):
            continue
        text_size = np.asarray(annotation.get_window_extent(renderer).size)
        half_size = text_size / 2 + pixels_per_point
        offsets = _DIRECTIONS * _RADII * pixels_per_point + np.sign(_DIRECTIONS) * half_size
        candidates = anchor + offsets
        crosses_min = candidates - half_size < ax.bbox.min
        crosses_max = candidates + half_size > ax.bbox.max
        is_outside = (crosses_min | crosses_max).any(axis=1)
        is_outside |= below & (_DIRECTIONS[:, 1] >= 0)
        box_overlaps = _count_overlaps(candidates, box_centers, half_size + box_half_sizes)
        point_overlaps = _count_overlaps(candidates, obstacles, half_size + 2 * pixels_per_point)
        overlap_cost = 1e4 * (2 * is_outside + box_overlaps) + 25 * np.sqrt(point_overlaps)
        # Near and horizontally aligned positions are the easiest to associate with the point.
        offset_cost = _RADII[:, 0] + np.abs(_DIRECTIONS[:, 1])
        best = candidates[np.argmin(overlap_cost + offset_cost)]
        annotation.xyann = tuple((best - anchor) / pixels_per_point)
        box_centers = np.vstack([box_centers, best])
        box_half_sizes = np.vstack([box_half_sizes, half_size])
        leader_lines.append([anchor, anchor.clip(best - half_size, best + half_size)])
    lines = LineCollection(leader_lines, colors=GRAY, linewidths=0.5, transform=IdentityTransform())
    lines.set_figure(ax.figure)
    lines.draw(renderer)


def _count_overlaps(candidates: FloatArray, centers: FloatArray, min_gaps: FloatArray) -> Any:
    """Count, for each candidate, the `centers` that are within `min_gaps` on both axes."""
    return (np.abs(candidates[:, None] - centers) < min_gaps).all(axis=2).sum(axis=1)

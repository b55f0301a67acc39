"""Every pair of variables, as a grid of panels inside a single Axes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.scale import SymmetricalLogTransform
from matplotlib.ticker import MaxNLocator, SymmetricalLogLocator
from numpy.typing import ArrayLike

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout._utils.labels import align_matrix
from pyintout._utils.messages import format_label, measure_width, validate_option
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.container import IntData
from pyintout.intervals.covariance import int_cor
from pyintout.plots.heatmaps import annotate_heatmap, draw_heatmap
from pyintout.plots.inputs import (
    AnyExplanation,
    Palette,
    PerRowValues,
    RowSelection,
    select_largest_variables,
)
from pyintout.plots.intervals import MISSING_REASON, BoxType, StyledIntervals
from pyintout.plots.style import LIGHT_GRAY, LINEAR_DECADES, add_legend, add_note, prepare_axes
from pyintout.plots.text import (
    CHARACTER_WIDTH,
    FONT_SIZE,
    describe_omitted,
    describe_subset,
    get_size_in_points,
    get_text_properties,
    label_x_ticks,
    label_y_ticks,
    wrap_text,
)
from pyintout.shapley.explanation import Explanation
from pyintout.tables.frames import to_pandas

_MAX_SHAPES = 40_000
_MAX_VARIABLES = 60
# The fraction of a panel's width that the data spans.
_DATA_FRACTION = 0.88
# A panel that is narrower, in points, gets no name on the diagonal and no ticks.
_MIN_LABELED_PANEL_WIDTH = 45
# Correlations use only the light part of the colormap, so the data stays prominent.
_CORRELATION_COLOR_LIMIT = 2.5


class _PanelAxis(NamedTuple):
    """A variable's range, on an axis that is logarithmic above `threshold` unless that is NaN."""

    minimum: float
    maximum: float
    threshold: float

    def compute_offsets(self, values: FloatArray) -> FloatArray:
        """Convert `values` to offsets from the center of a panel of width 1."""
        coordinates = np.append(values, [self.minimum, self.maximum])
        if not np.isnan(self.threshold):
            transform = SymmetricalLogTransform(10, self.threshold, LINEAR_DECADES)
            coordinates = transform.transform(coordinates)
        start, end = coordinates[-2:]
        offsets = _DATA_FRACTION * (coordinates[:-2] - (start + end) / 2) / (end - start or 1)
        return np.reshape(offsets, values.shape)

    def list_ticks(self, count: int) -> FloatArray:
        """Return about `count` round values; none for a variable that is missing in every row."""
        if not self.maximum > self.minimum:
            return np.array([] if np.isnan(self.minimum) else [self.minimum])
        locator: Any = MaxNLocator(count, steps=[1, 2, 5, 10])
        if not np.isnan(self.threshold):
            locator = SymmetricalLogLocator(linthresh=self.threshold, base=10)
        ticks = np.asarray(locator.tick_values(self.minimum, self.maximum))
        ticks = ticks[(self.minimum <= ticks) & (ticks <= self.maximum)]
        return ticks[:: 1 + len(ticks) // (count + 2)]


def plot_pairs_int(
    data: IntData | AnyExplanation,
    type: BoxType = "rectangles",
    *,
    corr: ArrayLike | None = None,
    palette: Palette | None = None,
    fill_col: Palette | None = None,
    is_outlier: RowSelection | None = None,
    labels: Sequence[str] | None = None,
    color_class: PerRowValues | None = None,
    color_label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw every pair of variables below the diagonal, and their correlations above it.

    The panel of variables i and j is centered on (j, i) of the single `ax`. Beyond 40,000 shapes,
    only the outliers, the most extreme rows and a systematic sample of the rest are drawn. Beyond
    60 variables, only the first 60 are, or those with an `Explanation`'s largest Shapley values.

    Parameters
    ----------
    data : IntData or Explanation
        An `Explanation` supplies the outliers, the axes (as in `plot_intervals`) and the robust
        correlations, which are those of the logarithm for a variable on a log scale.
    corr : array-like of shape (p, p), optional
        Correlations, such as ``int_cor(data)``.
    labels : list of str, optional
        Replaces the variable names.
    type, palette, fill_col, is_outlier, color_class, color_label, ax
        As in `plot_scatter_int`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> cards = po.datasets.load_creditcard().int_data
    >>> ax = po.plots.plot_pairs_int(cards, "crosses", corr=po.int_cor(cards))
    """
    validate_option(type, BoxType, "type")
    styled = StyledIntervals.from_arguments(
        data, palette, fill_col, is_outlier, color_class, color_label
    )
    columns = styled.data.columns
    if len(columns) < 2:
        raise InputError(t"{Parameter('data')} has one variable; draw it with plot_intervals")
    names = columns if labels is None else pd.Index(np.asarray(labels, object))
    if len(names) != len(columns):
        raise InputError(
            t"{Parameter('labels')} has {len(names)} names for {len(columns)} variables"
        )
    shapley = np.zeros((1, len(columns)))
    if isinstance(data, AnyExplanation):
        shapley = data.shapley.to_numpy()
    if isinstance(data, Explanation) and corr is None:
        corr = int_cor(cov=data.fit.cov)
    variables, variable_note = select_largest_variables(shapley, _MAX_VARIABLES)
    correlations = _get_upper_triangle(corr, columns)[np.ix_(variables, variables)]
    names = names[variables]
    variable_count = len(variables)

    bounds = np.stack([styled.data.lower, styled.data.upper])[..., variables]
    # Unlike nanmin and nanmax, these do not warn about a variable that is missing in every row.
    minima, maxima = np.fmin.reduce(bounds[0]), np.fmax.reduce(bounds[1])
    axes = list(map(_PanelAxis, minima, maxima, styled.log_thresholds[variables], strict=True))
    lower, upper = np.stack([x.compute_offsets(bounds[..., j]) for j, x in enumerate(axes)], -1)
    panel_y, panel_x = np.tril_indices(variable_count, -1)
    rows = _sample_rows(lower, upper, styled.is_outlier, max(20, _MAX_SHAPES // len(panel_y)))
    box_lower, box_upper = (
        np.stack([panel_x + bound[:, panel_x], panel_y - bound[:, panel_y]], axis=-1)
        for bound in (lower[rows], upper[rows])
    )

    max_side = np.clip(0.45 * variable_count, 9, 14)
    side = np.clip(1.5 * variable_count + 0.8, 5.5, max_side)
    ax = prepare_axes(ax, (side + 1.2 * bool(styled.legend), side))
    styled.draw_boxes(ax, type, rows, box_lower, box_upper)
    draw_heatmap(ax, correlations, _CORRELATION_COLOR_LIMIT)
    annotate_heatmap(ax, correlations, _CORRELATION_COLOR_LIMIT)
    borders = np.arange(variable_count + 1) - 0.5
    for draw_lines in (ax.hlines, ax.vlines):
        draw_lines(borders, borders[0], borders[-1], color=LIGHT_GRAY, linewidth=0.8, clip_on=False)
    panel_width = min(get_size_in_points(ax)) / variable_count
    if panel_width < _MIN_LABELED_PANEL_WIDTH:
        label_x_ticks(ax, names)
        label_y_ticks(ax, names)
    else:
        _label_diagonal(ax, names, panel_width)
        _draw_panel_ticks(ax, axes, panel_width)
    add_legend(ax, styled.legend)
    add_note(
        ax,
        variable_note,
        describe_subset(len(rows), len(lower), "rows: extremes and a sample"),
        describe_omitted(np.isnan(lower).any(axis=1).sum(), MISSING_REASON),
    )
    return ax


def _get_upper_triangle(corr: object, columns: pd.Index) -> FloatArray:
    """Return the correlations above the diagonal, and NaN elsewhere or if `corr` is None."""
    if corr is None:
        return np.full((len(columns), len(columns)), np.nan)
    matrix = align_matrix(to_pandas(corr), columns, "corr")
    triangle = np.where(np.tri(len(columns), dtype=bool), np.nan, matrix)
    if np.nanmax(np.abs(triangle)) > 1 + 1e-8:
        raise InputError(
            t"{Parameter('corr')} must contain correlations, from -1 to 1; use int_cor(cov=...)"
        )
    return triangle


def _sample_rows(
    lower: FloatArray, upper: FloatArray, is_outlier: BoolArray, max_count: int
) -> IndexArray:
    """Select up to `max_count` rows: half are outliers or extremes, and half evenly spaced."""
    if len(lower) <= max_count:
        return np.arange(len(lower))
    median = pd.DataFrame(lower + upper).median().to_numpy() / 2
    deviation = np.fmax.reduce(np.maximum(upper - median, median - lower), axis=1)
    extremes = np.lexsort((-deviation, ~is_outlier))[: max_count // 2]
    return np.union1d(extremes, np.linspace(0, len(lower) - 1, max_count // 2).astype(np.intp))


def _label_diagonal(ax: Axes, names: pd.Index, panel_width: float) -> None:
    for j, name in enumerate(names):
        # The font shrinks before a word is broken across lines.
        max_word_width = max(map(measure_width, format_label(name, 0).split()), default=1)
        font_size = np.clip(panel_width / (CHARACTER_WIDTH * (max_word_width + 0.5)), 6, FONT_SIZE)
        line_width = int(panel_width / (CHARACTER_WIDTH * font_size))
        text = wrap_text(format_label(name, 3 * line_width), line_width)
        ax.text(j, j, text, ha="center", va="center", size=font_size, **get_text_properties(text))


def _draw_panel_ticks(ax: Axes, axes: list[_PanelAxis], panel_width: float) -> None:
    """Draw ticks in each variable's own units along the bottom and left edges."""
    count, panels = int(np.clip(panel_width // 18, 3, 6)), list(enumerate(axes))
    for axis, axis_panels, sign in ((ax.xaxis, panels[:-1], 1), (ax.yaxis, panels[1:], -1)):
        coordinates, texts = [], []
        for j, panel in axis_panels:
            ticks = panel.list_ticks(count)
            coordinates += list(j + sign * panel.compute_offsets(ticks))
            texts += [f"{tick:z.10g}".replace("-", "−") for tick in ticks]
        axis.set_ticks(coordinates, texts)
    ax.tick_params(length=3, labelsize=FONT_SIZE - 1)
    ax.tick_params(axis="x", labelrotation=90)

"""One row's Shapley values as a waterfall chart that ends at its d²."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import format_label
from pyintout.plots.cutoffs import CutoffLines, draw_cutoffs
from pyintout.plots.style import BLUE, GRAY, OUTLIER_COLOR, add_legend
from pyintout.plots.text import (
    FONT_SIZE,
    MAX_LABEL_WIDTH,
    format_number,
    label_y_ticks,
    set_axis_labels,
)


def draw_waterfall(
    ax: Axes,
    steps: "pd.Series[float]",
    colors: FloatArray | None,
    total_label: str | None,
    cutoffs: list[CutoffLines],
) -> None:
    """Start each step's bar at the end of the previous one; the default color shows its sign."""
    widths = np.asarray(steps, np.float64)
    names = list(steps.index)
    ends = widths.cumsum()
    starts = ends - widths
    sign_colors = [to_rgba(BLUE if width < 0 else OUTLIER_COLOR) for width in widths]
    bar_colors = sign_colors if colors is None else [*colors]
    texts = [("+" if width > 0 else "") + format_number(width) for width in widths]
    if total_label is not None:
        widths = np.append(widths, ends[-1])
        starts = np.append(starts, 0)
        names.append(format_label(total_label, MAX_LABEL_WIDTH))
        bar_colors.append(to_rgba(GRAY))
        texts.append(format_number(ends[-1]))
    y = np.arange(len(widths))
    ax.barh(y, widths, 0.7, starts, color=bar_colors)
    ax.vlines(ends[: len(y) - 1], y[:-1], y[1:], color=GRAY, linewidth=0.6, zorder=0)
    right_edges = starts + widths.clip(min=0)
    for bar_y, right_edge, text in zip(y, right_edges, texts, strict=True):
        ax.annotate(
            text,
            (right_edge, bar_y),
            (4, 0),
            textcoords="offset points",
            va="center",
            fontsize=FONT_SIZE,
            bbox={"facecolor": ax.get_facecolor(), "linewidth": 0, "pad": 1},
        )
    # Reserve space on the right for the last number, and at the top for the legend.
    ax.update_datalim([(1.14 * max(ends.max(), 0), 0)])
    ax.autoscale_view()
    entries = draw_cutoffs(ax, cutoffs, vertical=True)
    ax.set_ylim(len(y) - 0.4, -0.6 - 0.9 * len(entries))
    add_legend(ax, entries, loc="upper right", borderaxespad=0, edgecolor="none", framealpha=1)
    label_y_ticks(ax, pd.Index(names), 0)
    set_axis_labels(ax, "Cumulative Shapley value")

"""Plots of a ranking's scores and of its tree."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout.exceptions import InputTypeError, Parameter
from pyintout.plots.inputs import Palette, PerRowValues, RowSelection, validate_top, validate_vector
from pyintout.plots.points import MAX_POINT_LABELS, build_markers, label_points, select_label_rows
from pyintout.plots.style import (
    GRAY,
    MAX_VECTOR_MARKERS,
    OUTLIER_COLOR,
    add_legend,
    add_note,
    prepare_axes,
    set_log_scale,
)
from pyintout.plots.text import MAX_TICK_LABELS, describe_omitted, label_x_ticks, set_axis_labels
from pyintout.ranking.result import Ranking, compute_ranks
from pyintout.ranking.tables import TableLike
from pyintout.ranking.tree import Tree
from pyintout.tables.frames import to_pandas

# Larger trees are reduced to what differs on a grid of `_GRID_SIZE` cells per axis.
_MAX_EXACT_ROWS = 5_000
_GRID_SIZE = 2_000
# The ratio of the largest to the median height beyond which a large tree gets a logarithmic axis.
_MAX_HEIGHT_RATIO = 100


def plot_scores(
    ranking: Ranking | TableLike,
    *,
    top: int = 5,
    color_class: PerRowValues | None = None,
    color_label: str | None = None,
    palette: Palette | None = None,
    label_obs: RowSelection | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the scores in descending order.

    Parameters
    ----------
    ranking : Ranking, a table with a ``score`` column, or array-like of shape (n,)
        The table is that of `outliers_ranking_by` or `rank_by_neighbors`. Rows with no score are
        omitted.
    top : int
        The number of highest rows to mark and label.
    color_class, color_label, palette, label_obs, ax
        As in `plot_interval_dist`; they replace the marks and labels of `top`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> ax = po.plots.plot_scores(po.outliers_ranking(po.datasets.load_cars().int_data), top=3)
    """
    source = ranking.prob_outliers if isinstance(ranking, Ranking) else to_pandas(ranking)
    if isinstance(source, pd.DataFrame) and "score" in source:
        source = source["score"]
    column = validate_vector(source, "ranking")
    scores, index = np.asarray(column, np.float64), column.index
    is_scored = ~np.isnan(scores)
    scored_count = int(is_scored.sum())
    ranks = compute_ranks(scores, np.array([len(scores)])).astype(float)
    is_top = is_scored & (ranks <= validate_top(top, minimum=0))
    if color_class is None and palette is None:
        top_name = f"Top {is_top.sum()}"
        color_class = pd.Categorical.from_codes(1 - is_top, pd.Index([top_name, "Others"]))
        palette = {top_name: OUTLIER_COLOR, "Others": GRAY}
    markers = build_markers(index, color_class, color_label, palette)
    label_mask, max_label_count = select_label_rows(
        is_top if label_obs is None else label_obs, None, index
    )

    ax = prepare_axes(ax, (8, 4.5))
    markers.draw_points(ax, ranks, scores)
    add_legend(ax, markers.legend)
    add_note(ax, describe_omitted(len(index) - scored_count, "without a score"))
    label_points(ax, ranks, scores, index, scores, label_mask & is_scored, max_label_count)
    ax.update_datalim([(0.5, 0), (scored_count + 0.5, 1)])
    ax.margins(0.02, 0.04)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    set_axis_labels(ax, "Rows, highest score first", "Outlier score")
    return ax


def plot_dendrogram(ranking: Ranking | Tree, *, top: int = 5, ax: Axes | None = None) -> Axes:
    """Draw the clustering, with the most outlying rows marked.

    Above 5,000 rows, a cluster narrower than 1/2,000 of the plot is drawn as one vertical line, and
    links that coincide at that resolution are drawn once. The height axis is then logarithmic if
    the largest height exceeds 100 times the median.

    Parameters
    ----------
    ranking : Ranking or Tree
        The leaves are in R's order. A `Tree` has no scores, so no row is marked.
    top : int
        The number of rows to mark.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pyintout as po
    >>> ax = po.plots.plot_dendrogram(po.outliers_ranking([1, 2, 4, 50, 8]), top=1)
    """
    if not isinstance(ranking, Ranking | Tree):
        raise InputTypeError(
            t"{Parameter('ranking')} must be a Ranking or a Tree; got {type(ranking).__name__}"
        )
    tree = ranking.hie if isinstance(ranking, Ranking) else ranking
    row_count = len(tree.order)
    order = ranking.rank_outliers if isinstance(ranking, Ranking) else np.arange(0)
    # The test rows are the last rows of the tree.
    marked_rows = row_count - len(order) + order[: validate_top(top, minimum=0)]
    x, y, sizes, children = _compute_node_layout(tree)
    links = _build_links(x, y, sizes, children)

    ax = prepare_axes(ax, (np.clip(2.5 + 0.2 * row_count, 5, 9), 4.8))
    if row_count > _MAX_EXACT_ROWS:
        _set_height_scale(ax, links[:, 1, 1])
        links = _drop_coinciding_links(ax, links, row_count)
    lines = LineCollection(list(links), colors=GRAY, linewidths=1 if row_count <= 200 else 0.5)
    lines.set_rasterized(row_count > MAX_VECTOR_MARKERS)
    ax.add_collection(lines)
    if len(marked_rows):
        parent_heights = np.empty(2 * row_count - 2)
        parent_heights[children] = y[row_count:, None]
        ax.vlines(x[marked_rows], 0, parent_heights[marked_rows], color=OUTLIER_COLOR, linewidth=2)
        points = ax.scatter(
            x[marked_rows], y[marked_rows], s=30, color=OUTLIER_COLOR, linewidths=0, zorder=3
        )
        add_legend(ax, [(points, f"Top {len(marked_rows)}")])
    max_height = y.max() or 1
    x_margin = max(0.7, row_count / 50)
    ax.set_xlim(-x_margin, row_count - 1 + x_margin)
    _set_height_limits(ax, max_height, 0.03)
    if row_count <= MAX_TICK_LABELS:
        label_x_ticks(ax, tree.labels[tree.order])
    else:
        _label_marked_leaves(ax, x[marked_rows], tree.labels[marked_rows], max_height)
        set_axis_labels(ax, f"{row_count:,} rows")
    set_axis_labels(ax, y=f"Height ({tree.method})" if tree.method else "Height")
    return ax


def _compute_node_layout(tree: Tree) -> tuple[FloatArray, FloatArray, IndexArray, IndexArray]:
    """Return x, y and the row count of each node, and the two child nodes of each merge.

    The nodes are the n leaves followed by the n − 1 merges.
    """
    row_count = len(tree.order)
    children = np.where(tree.merge < 0, -tree.merge - 1, tree.merge + row_count - 1)
    x = np.argsort(tree.order).tolist()
    sizes = [1] * row_count
    for left, right in zip(*children.T.tolist(), strict=True):
        x.append((x[left] + x[right]) / 2)
        sizes.append(sizes[left] + sizes[right])
    y = np.concatenate([np.zeros(row_count), tree.merge_height])
    return np.array(x, dtype=float), y, np.array(sizes), children


def _build_links(
    x: FloatArray, y: FloatArray, sizes: IndexArray, children: IndexArray
) -> FloatArray:
    """Return the four corners of each link to draw, as an array of shape (link count, 4, 2)."""
    row_count = len(children) + 1
    heights = y[row_count:]
    if row_count > _MAX_EXACT_ROWS:
        is_wide = sizes * _GRID_SIZE >= row_count
        children = children[is_wide[row_count:]]
        heights = heights[is_wide[row_count:]]
        # The line to a narrow cluster continues to height 0, and replaces the cluster's links.
        y = np.where(is_wide, y, 0)
    corner_nodes = children[:, [0, 0, 1, 1]]
    links = np.stack([x[corner_nodes], y[corner_nodes]], axis=-1)
    links[:, 1:3, 1] = heights[:, None]
    return links


def _set_height_scale(ax: Axes, heights: FloatArray) -> None:
    """Use a logarithmic axis if a linear one would flatten most links, as with Ward's linkages."""
    positive_heights = heights[heights > 0]
    if len(positive_heights) and heights.max() > _MAX_HEIGHT_RATIO * np.median(positive_heights):
        set_log_scale(ax, "y", 10 ** np.floor(np.log10(np.quantile(positive_heights, 0.1))))


def _set_height_limits(ax: Axes, max_height: float, bottom_margin: float) -> None:
    """Show the heights from 0 to `max_height`; `bottom_margin` is a fraction of that range."""
    transform = ax.yaxis.get_transform()
    scaled_limits = transform.transform(np.array([max_height])) * [-bottom_margin, 1.04]
    ax.set_ylim(*transform.inverted().transform(scaled_limits))


def _drop_coinciding_links(ax: Axes, links: FloatArray, row_count: int) -> FloatArray:
    """Keep one link per set of grid cells; a deep tree has almost one wide cluster per row."""
    x = links[:, :, 0] / row_count
    y = ax.yaxis.get_transform().transform(links[:, :, 1].ravel()).reshape(x.shape)
    cells = (np.hstack([x, y / (y.max() or 1)]) * _GRID_SIZE).astype(np.int32)
    return links[~pd.DataFrame(cells).duplicated(keep="last").to_numpy()]


def _label_marked_leaves(ax: Axes, x: FloatArray, labels: pd.Index, max_height: float) -> None:
    """Label the leaves at `x` in a strip below the tree; the first ones have priority."""
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.04 * max_height])
    _set_height_limits(ax, max_height, 0.25 if len(x) else 0)
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)
    priorities = -np.arange(len(x), dtype=float)
    label_mask = np.ones(len(x), dtype=bool)
    label_points(
        ax, x, np.zeros(len(x)), labels, priorities, label_mask, MAX_POINT_LABELS, below=True
    )

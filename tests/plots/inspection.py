"""Read the data back from the artists of a plot."""

import numpy as np
from matplotlib.collections import PathCollection


def get_strings(texts):
    return [text.get_text() for text in texts]


def get_legend_labels(ax):
    return get_strings(ax.get_legend().get_texts())


def get_scatter_layers(ax):
    return [x for x in ax.collections if isinstance(x, PathCollection)]


def get_points(ax):
    """Return the visible scatter points, sorted by x and then y."""
    offsets = [np.ma.filled(layer.get_offsets(), np.nan) for layer in get_scatter_layers(ax)]
    xy = np.concatenate(offsets)
    xy = xy[~np.isnan(xy).any(axis=1)]
    return xy[np.lexsort(xy.T[::-1])]


def get_annotations(ax):
    return {text.get_text(): tuple(text.xy) for text in ax.texts}


def get_cutoff_levels(ax, axis="y"):
    """Return the coordinates of the black lines that span the axes."""
    lines = [x for x in ax.lines if x.get_color() == "black" and x.get_linestyle() != "None"]
    endpoints = [getattr(line, f"get_{axis}data")() for line in lines]
    return [start for start, end in endpoints if start == end]

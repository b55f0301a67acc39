"""Matplotlib plots of intervals, distances, Shapley values and rankings.

Each accepts a result object, draws on `ax` or on a new figure, and returns the axes.
"""

from pyintout.plots.bars import plot_bar_int_shapley, plot_bar_int_shapley_decomp
from pyintout.plots.beeswarm import plot_beeswarm_int_shapley
from pyintout.plots.counterfactual import plot_counterfactual
from pyintout.plots.distances import plot_dist_dist, plot_interval_dist
from pyintout.plots.heatmaps import plot_int_shapley_inter, plot_tile_int_shapley
from pyintout.plots.intervals import plot_intervals, plot_scatter_int
from pyintout.plots.pairs import plot_pairs_int
from pyintout.plots.radar import plot_radar_int_shapley
from pyintout.plots.ranking import plot_dendrogram, plot_scores
from pyintout.plots.timeline import plot_timeline

# Aliases with the capitalization of the R functions.
plot_bar_int_Shapley = plot_bar_int_shapley
plot_bar_int_Shapley_decomp = plot_bar_int_shapley_decomp
plot_beeswarm_int_Shapley = plot_beeswarm_int_shapley
plot_int_Shapley_inter = plot_int_shapley_inter
plot_radar_int_Shapley = plot_radar_int_shapley
plot_tile_int_Shapley = plot_tile_int_shapley

__all__ = [
    "plot_bar_int_Shapley",
    "plot_bar_int_Shapley_decomp",
    "plot_bar_int_shapley",
    "plot_bar_int_shapley_decomp",
    "plot_beeswarm_int_Shapley",
    "plot_beeswarm_int_shapley",
    "plot_counterfactual",
    "plot_dendrogram",
    "plot_dist_dist",
    "plot_int_Shapley_inter",
    "plot_int_shapley_inter",
    "plot_interval_dist",
    "plot_intervals",
    "plot_pairs_int",
    "plot_radar_int_Shapley",
    "plot_radar_int_shapley",
    "plot_scatter_int",
    "plot_scores",
    "plot_tile_int_Shapley",
    "plot_tile_int_shapley",
    "plot_timeline",
]

"""Explainable outliers in interval data, and outlier ranking by clustering."""

# The imports are lazy, so that a program loads only the libraries behind the functions it calls.
from pyintout._version import __version__
lazy from pyintout import datasets as datasets
lazy from pyintout import estimators as estimators
lazy from pyintout import plots as plots
lazy from pyintout import testing as testing
lazy from pyintout.exceptions import InputError, PyintoutWarning, TooLargeError
lazy from pyintout.intervals.construct import int_data
lazy from pyintout.intervals.container import IntData
lazy from pyintout.intervals.covariance import (
    int_cor,
    int_cov,
    int_cov_z,
    int_mean,
    int_mean_z,
    mallows_dist,
)
lazy from pyintout.intervals.latent.moments import Latent
lazy from pyintout.intervals.latent_param import LatentParameters, get_latent_param
lazy from pyintout.intervals.microdata.aggregation import get_latent_var, micro2int_data
lazy from pyintout.io.analysis import explain_file
lazy from pyintout.io.fit_files import FitFile, read_fit, read_fit_file, write_fit
lazy from pyintout.io.r.files import read_r
lazy from pyintout.io.tabular.reading import read_intervals, read_table
lazy from pyintout.parity.audit import Audit, verify
lazy from pyintout.parity.recording import RecordedCall, Recording, read_recording, record_script
lazy from pyintout.parity.results import compare_results
lazy from pyintout.parity.verification import Verification
lazy from pyintout.plots import (
    plot_bar_int_Shapley,
    plot_bar_int_shapley,
    plot_bar_int_Shapley_decomp,
    plot_bar_int_shapley_decomp,
    plot_beeswarm_int_Shapley,
    plot_beeswarm_int_shapley,
    plot_counterfactual,
    plot_dendrogram,
    plot_dist_dist,
    plot_int_Shapley_inter,
    plot_int_shapley_inter,
    plot_interval_dist,
    plot_intervals,
    plot_pairs_int,
    plot_radar_int_Shapley,
    plot_radar_int_shapley,
    plot_scatter_int,
    plot_scores,
    plot_tile_int_Shapley,
    plot_tile_int_shapley,
    plot_timeline,
)
lazy from pyintout.ranking.clustering import diana, hclust
lazy from pyintout.ranking.config import ClusterOptions
lazy from pyintout.ranking.distances import Dist
lazy from pyintout.ranking.metrics import daisy, dist
lazy from pyintout.ranking.neighbor_distance import rank_by_neighbors
lazy from pyintout.ranking.neighbors import lofactor
lazy from pyintout.ranking.precompile import compile_kernels
lazy from pyintout.ranking.rank import outliers_ranking, outliers_ranking_by
lazy from pyintout.ranking.result import Ranking
lazy from pyintout.ranking.tree import Tree
lazy from pyintout.reporting.write import report
lazy from pyintout.robust.cutoffs import Outliers, int_outliers
lazy from pyintout.robust.detector import fit_detector
lazy from pyintout.robust.distances import imah_dist, imah_dist_pairs
lazy from pyintout.robust.farness import Farness, farness
lazy from pyintout.robust.imcd import ImcdFit, imcd
lazy from pyintout.robust.random import RRandom
lazy from pyintout.robust.thresholds import Threshold
lazy from pyintout.shapley.explanation import Explanation, explain
lazy from pyintout.shapley.functions import int_shapley, int_shapley_decomp, int_shapley_interaction
lazy from pyintout.shapley.group_fits import GroupFits
lazy from pyintout.shapley.group_results import GroupedExplanation
lazy from pyintout.shapley.groups import explain_groups
lazy from pyintout.shapley.results import Decomposition, Interactions

# isort: split
# R's spellings of the function names.
lazy from pyintout.intervals.construct import int_data as intData
lazy from pyintout.intervals.covariance import mallows_dist as Mallows_dist
lazy from pyintout.intervals.microdata.aggregation import micro2int_data as micro2intData
lazy from pyintout.robust.distances import imah_dist as IMah_dist
lazy from pyintout.robust.distances import imah_dist_pairs as IMah_dist_pairs
lazy from pyintout.robust.imcd import imcd as IMCD
lazy from pyintout.shapley.functions import int_shapley as int_Shapley
lazy from pyintout.shapley.functions import int_shapley_decomp as int_Shapley_decomp
lazy from pyintout.shapley.functions import int_shapley_interaction as int_Shapley_interaction

__all__ = [
    "IMCD",
    "Audit",
    "ClusterOptions",
    "Decomposition",
    "Dist",
    "Explanation",
    "Farness",
    "FitFile",
    "GroupFits",
    "GroupedExplanation",
    "IMah_dist",
    "IMah_dist_pairs",
    "ImcdFit",
    "InputError",
    "IntData",
    "Interactions",
    "Latent",
    "LatentParameters",
    "Mallows_dist",
    "Outliers",
    "PyintoutWarning",
    "RRandom",
    "Ranking",
    "RecordedCall",
    "Recording",
    "Threshold",
    "TooLargeError",
    "Tree",
    "Verification",
    "__version__",
    "compare_results",
    "compile_kernels",
    "daisy",
    "datasets",
    "diana",
    "dist",
    "explain",
    "explain_file",
    "explain_groups",
    "farness",
    "fit_detector",
    "get_latent_param",
    "get_latent_var",
    "hclust",
    "imah_dist",
    "imah_dist_pairs",
    "imcd",
    "intData",
    "int_Shapley",
    "int_Shapley_decomp",
    "int_Shapley_interaction",
    "int_cor",
    "int_cov",
    "int_cov_z",
    "int_data",
    "int_mean",
    "int_mean_z",
    "int_outliers",
    "int_shapley",
    "int_shapley_decomp",
    "int_shapley_interaction",
    "lofactor",
    "mallows_dist",
    "micro2intData",
    "micro2int_data",
    "outliers_ranking",
    "outliers_ranking_by",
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
    "rank_by_neighbors",
    "read_fit",
    "read_fit_file",
    "read_intervals",
    "read_r",
    "read_recording",
    "read_table",
    "record_script",
    "report",
    "verify",
    "write_fit",
]


def __dir__() -> list[str]:
    # Omit `estimators`: help() resolves every listed name, and scikit-learn is optional.
    return [*__all__, "plots", "testing"]

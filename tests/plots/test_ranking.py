import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import dendrogram

import pyintout as po
from pyintout import plots
from tests.plots.inspection import (
    get_annotations,
    get_legend_labels,
    get_points,
    get_scatter_layers,
    get_strings,
)


def test_scores_descend_with_the_top_rows_labeled():
    ax = plots.plot_scores(po.outliers_ranking(pd.Series([1, 2, 4, 50, 8], list("abcde"))), top=2)
    np.testing.assert_allclose(get_points(ax), [[1, 0.6], [2, 0.5], [3, 1 / 3], [4, 0], [5, 0]])
    assert get_annotations(ax) == {"d": (1, 0.6), "e": (2, 0.5)}
    assert get_legend_labels(ax) == ["Top 2", "Others"]


def test_a_grouped_table_may_have_missing_scores_and_repeated_labels():
    table = pd.DataFrame({"score": [0.2, np.nan, 0.7], "rank": [2, None, 1]}, ["a", "a", "b"])
    ax = plots.plot_scores(table)
    assert get_annotations(ax) == {"b": (1, 0.7), "a": (2, 0.2)}
    assert ax.get_title("right") == "1 without a score"


@pytest.mark.parametrize("clus", [{"meth": "ward.D"}, {"meth": "centroid"}, {"alg": "diana"}])
def test_the_dendrogram_equals_scipy_on_the_same_tree(clus):
    ranking = po.outliers_ranking(np.random.default_rng(0).normal(size=(20, 2)), clus=clus)
    ax = plots.plot_dendrogram(ranking, top=1)
    expected = dendrogram(ranking.hie.to_linkage(), no_plot=True)
    links = np.stack([(np.array(expected["icoord"]) - 5) / 10, expected["dcoord"]], axis=-1)
    assert sorted(x.tolist() for x in ax.collections[0].get_segments()) == sorted(links.tolist())
    leaves = get_strings(ax.get_xticklabels())
    assert leaves == expected["ivl"]
    assert leaves[int(get_points(ax)[0, 0])] == str(ranking.rank_outliers[0])


def test_the_dendrogram_marks_test_rows_and_not_data_rows_with_the_same_label():
    ranking = po.outliers_ranking([1, 2, 3, 4], [2.5, 90])
    (markers,) = get_scatter_layers(plots.plot_dendrogram(ranking, top=1))
    assert ranking.hie.order[int(markers.get_offsets()[0, 0])] == 5


def test_a_tree_deeper_than_the_recursion_limit_is_drawn():
    ranking = po.outliers_ranking(np.arange(1500.0) ** 2, clus={"meth": "single"})
    ax = plots.plot_dendrogram(ranking, top=2)
    assert len(ax.collections[0].get_segments()) == 1499
    assert list(get_annotations(ax)) == ["1499", "1498"]
    assert get_scatter_layers(plots.plot_dendrogram(ranking.hie)) == []


def make_chain_tree(row_count):
    merge = np.column_stack([-np.arange(2, row_count + 1), np.arange(row_count - 1)])
    merge[0] = -1, -2
    return po.Tree(merge, np.arange(1, row_count), [*range(row_count - 1, 1, -1), 0, 1])


def make_ward_tree(row_count):
    return po.hclust(po.dist(np.random.default_rng(0).normal(size=(row_count, 2))), "ward.D")


@pytest.mark.parametrize(
    ("make_tree", "row_count", "scale"),
    [(make_chain_tree, 100_000, "linear"), (make_ward_tree, 6_000, "symlog")],
)
def test_a_large_tree_is_reduced_but_keeps_its_outline(make_tree, row_count, scale):
    tree = make_tree(row_count)
    ax = plots.plot_dendrogram(tree)
    links = np.array(ax.collections[0].get_segments())
    assert ax.get_yscale() == scale
    assert 1_000 < len(links) < min(10_000, row_count * 0.7)
    assert links[:, 1, 1].max() == tree.height.max()
    # Every part of the x axis has a line down to the lowest grid cell.
    leaf_x = np.sort(links[links[:, :, 1] < tree.height.max() / 2_000][:, 0])
    assert np.diff([0, *leaf_x, row_count - 1]).max() <= 2 * row_count / 2_000

"""Clustering without the matrix, against R's `hclust` in this process."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyintout as po
from pyintout.ranking import clustering
from r_reference.bridge import get_session

pytestmark = pytest.mark.live

SALES = "{{data(sales); as.matrix(na.omit(sales[c('Quant', 'Val')])[1:{}, ])}}"
TENTHS = "{set.seed(1); matrix(sample(0:9, 4 * 3000, TRUE) * 0.1, ncol = 4)}"


def assert_tree_matches_r(code, metric, method, monkeypatch):
    r = get_session()
    x = np.array(r(f"as.numeric(points <- {code})")).reshape(-1, r("nrow(points)")[0]).T
    r(f"tree <- hclust(dist(points, '{metric}'), '{method}'); invisible(gc())")
    monkeypatch.delattr(clustering, "run_agglomeration")
    tree = po.outliers_ranking(x, clus={"dist": metric, "meth": method}).hie
    assert_array_equal(tree.merge.ravel("F"), r("as.vector(tree$merge)"))
    assert_array_equal(tree.height, r("tree$height"))
    assert_array_equal(tree.order + 1, r("tree$order"))


@pytest.mark.parametrize(
    "method", ["ward.D", "ward.D2", "single", "complete", "average", "mcquitty"]
)
@pytest.mark.parametrize(
    ("code", "metric"),
    [(SALES.format(4000), "euclidean"), (TENTHS, "manhattan"), (TENTHS, "maximum")],
    ids=["sales", "manhattan", "maximum"],
)
def test_tied_table_matches_r(code, metric, method, monkeypatch):
    assert_tree_matches_r(code, metric, method, monkeypatch)


def test_20000_sales_rows_match_r(monkeypatch):
    assert_tree_matches_r(SALES.format(20_000), "euclidean", "ward.D", monkeypatch)

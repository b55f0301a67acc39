"""`Tree`: a hierarchical clustering, with R's fields."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray, IndexArray, copy_read_only, to_float_array
from pyintout.exceptions import InputError, Parameter
from pyintout.ranking.distances import resolve_row_labels
from pyintout.ranking.kernels.tree_traversal import compute_cluster_sizes, compute_leaf_order
from pyintout.tables.frames import to_pandas


class Tree:
    """A hierarchical clustering of n rows, as R's ``hclust`` and ``diana`` describe it.

    Parameters
    ----------
    merge : array_like of shape (n - 1, 2)
        The two groups that each step joins, in R's numbering: -1 is the first row, and 1 the
        group made by the first step.
    height : array_like of shape (n - 1,)
        The height of each step. For ``"diana"``, as in R, the height between each row of
        `order` and the next; `merge_height` always follows `merge`.
    order : array_like of shape (n,)
        The row indices, from 0, as a dendrogram shows them from left to right.
    labels : sequence of length n, optional
    method : str, optional
        The linkage, or ``"diana"``.

    Examples
    --------
    >>> import pyintout as po
    >>> tree = po.hclust(po.dist([0, 1, 3, 7]), "single")
    >>> tree.merge.tolist(), tree.height.tolist(), tree.order.tolist()
    ([[-1, -2], [-3, 1], [-4, 2]], [1.0, 2.0, 4.0], [3, 2, 0, 1])
    """

    def __init__(
        self,
        merge: ArrayLike,
        height: ArrayLike,
        order: ArrayLike,
        labels: Iterable[Hashable] | None = None,
        method: str | None = None,
    ) -> None:
        self.merge: IndexArray = np.array(to_pandas(merge), dtype=np.intp, order="C")
        self.height: FloatArray = copy_read_only(to_float_array(height, "height"))
        self.order: IndexArray = np.array(order, dtype=np.intp)
        self.labels = resolve_row_labels(labels, self.order.size)
        self.method = method
        _check_tree(self.merge, self.height, self.order)
        self.merge.setflags(write=False)
        self.order.setflags(write=False)

    @property
    def merge_height(self) -> FloatArray:
        """The height of each row of `merge`."""
        return np.sort(self.height) if self.method == "diana" else self.height

    def to_linkage(self) -> FloatArray:
        """Return SciPy's (n - 1) × 4 linkage matrix, for ``dendrogram`` or ``fcluster``.

        Examples
        --------
        >>> import pyintout as po
        >>> po.hclust(po.dist([0, 1, 3]), "single").to_linkage()
        array([[0., 1., 1., 2.],
               [2., 3., 2., 3.]])
        """
        groups = np.where(self.merge < 0, -self.merge - 1, self.merge + len(self.merge))
        sizes = compute_cluster_sizes(self.merge.copy()).sum(axis=1)
        return np.column_stack([groups, self.merge_height, sizes])

    def __repr__(self) -> str:
        return f"<Tree of {len(self.labels):,} rows{f' by {self.method}' if self.method else ''}>"


class MergeSteps(NamedTuple):
    """A clustering as plain arrays. For `diana`, `banner` is R's `height` and `order`."""

    merge: IndexArray
    height: FloatArray
    banner: tuple[FloatArray, IndexArray] | None = None

    def to_tree(self, labels: pd.Index, method: str) -> Tree:
        """Wrap read-only views of the arrays; a kernel's output needs no validation."""
        height, order = self.banner or (self.height, compute_leaf_order(self.merge))
        tree = Tree.__new__(Tree)
        tree.merge, tree.height, tree.order = self.merge.view(), height.view(), order.view()
        tree.labels, tree.method = labels, method
        for array in (tree.merge, tree.height, tree.order):
            array.setflags(write=False)
        return tree


def _check_tree(merge: IndexArray, height: FloatArray, order: IndexArray) -> None:
    n = order.size
    if n < 2 or merge.shape != (n - 1, 2) or height.shape != (n - 1,):
        raise InputError(
            "a tree of n ≥ 2 rows has n - 1 merges of two groups and n - 1 heights; got the shapes "
            f"{order.shape} for order, {merge.shape} for merge and {height.shape} for height"
        )
    if not np.array_equal(np.sort(order), np.arange(n)):
        raise InputError(t"{Parameter('order')} must contain each index from 0 to {n - 1} once")
    nodes = np.concatenate([np.arange(-n, 0), np.arange(1, n - 1)])
    if (np.sort(merge, axis=None) != nodes).any() or (np.arange(n - 1) < merge.T).any():
        raise InputError(
            t"{Parameter('merge')} must contain each row (-1 to -n) and each earlier step "
            t"(from 1) once"
        )

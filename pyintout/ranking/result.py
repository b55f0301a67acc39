"""`Ranking`: each row's outlier score, with the tree and the distances that produced it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray, IndexArray, argsort_codes
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.container import IntData
from pyintout.ranking.codes import METHODS
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.details import compute_details
from pyintout.ranking.distances import Dist
from pyintout.ranking.kernels import tree_traversal
from pyintout.ranking.tree import Tree
from pyintout.tables.keys import prepend_kept_columns


def argsort_descending(scores: FloatArray) -> IndexArray:
    """Return the indices by descending score, with ties in row order and NaN last."""
    return (-scores).argsort(kind="stable")


def compute_ranks(scores: FloatArray, group_sizes: IndexArray) -> IndexArray:
    """Return each row's 1-based rank by descending score, within groups of consecutive rows."""
    group_starts = np.repeat(group_sizes.cumsum() - group_sizes, group_sizes)
    order = argsort_descending(scores)
    order = order[argsort_codes(group_starts[order])]
    ranks = np.empty(len(scores), np.intp)
    ranks[order] = np.arange(len(scores)) - group_starts + 1
    return ranks


class Ranking:
    """The result of `outliers_ranking`.

    Attributes
    ----------
    prob_outliers : Series
        Each ranked row's score, from 0 to 1. The name is R's; a score is not a probability.
    hie : Tree
        The clustering of all rows: those of `data`, then those of `test_data`.
    options : dict
        The settings that took effect.
    data, test_data : DataFrame, IntData, Dist or None
        The variables or distances that were clustered. None in a ranking read from R.
    kept_columns : DataFrame or None
        The ranked rows' `keep_columns`.

    Examples
    --------
    >>> import pyintout as po
    >>> ranking = po.outliers_ranking([1, 50, 2, 4, 8])
    >>> ranking.rank_outliers
    array([1, 4, 3, 0, 2])
    >>> ranking.to_frame()["rank"].tolist()
    [4, 1, 5, 3, 2]
    """

    def __init__(
        self,
        prob_outliers: ArrayLike,
        hie: Tree,
        dist: Dist | Coordinates | None,
        *,
        options: Mapping[str, Any] | None = None,
        data: pd.DataFrame | IntData | Dist | None = None,
        test_data: pd.DataFrame | IntData | None = None,
        kept_columns: pd.DataFrame | None = None,
    ) -> None:
        # Constructing a second Series would take a tenth of a small ranking's time.
        if not (isinstance(prob_outliers, pd.Series) and prob_outliers.name == "score"):
            prob_outliers = pd.Series(prob_outliers, dtype=float, name="score")
        self.prob_outliers: pd.Series = prob_outliers
        self.hie = hie
        self._dist = dist
        self.options = dict(options or {})
        self.data = data
        self.test_data = test_data
        self.kept_columns = kept_columns

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({"kept_columns": None} | state)

    @property
    def rank_outliers(self) -> IndexArray:
        """The row positions, most outlying first. `to_frame` gives each row's rank."""
        return argsort_descending(self.prob_outliers.to_numpy())

    @property
    def has_dist(self) -> bool:
        """Whether `dist` is available. A ranking recorded in R does not store its distances."""
        return self._dist is not None

    @property
    def dist(self) -> Dist:
        """The distances that were clustered, after `power`. First use allocates 4 n² bytes."""
        if self._dist is None:
            raise InputError("this ranking was saved without its distances; compute them with dist")
        if isinstance(self._dist, Coordinates):
            self._dist = Dist(
                self._dist.compute_condensed(), self.hie.labels, self.options.get("dist")
            )
        return self._dist

    def to_frame(self, *, details: bool = False) -> pd.DataFrame:
        """Return the kept columns, ``score`` and ``rank``, in row order.

        Rank 1 is the most outlying. A kept column that has the name of a result column gets the
        suffix ``_``.

        Parameters
        ----------
        details : bool
            Add the columns that explain each score:

            - ``group_size``: the number of rows that were clustered together.
            - ``cluster_size``, ``merge_height``: the size of the row's cluster at the merge that
              gave the score, and the height of that merge. Missing where the score is 0.
            - ``top_variable``: the numeric variable with the largest absolute robust z. For
              intervals, a variable's center or range. Missing for precomputed distances.
            - ``value``, ``median``: the row's value of that variable, and its median over the
              clustered rows.
            - ``robust_z``: ``value - median`` divided by 1.4826 times the median absolute
              deviation or, where that is 0, by 1.2533 times the mean absolute deviation.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import pyintout as po
        >>> table = po.outliers_ranking({"price": [9, 10, 11, 10, 70]}).to_frame(details=True)
        >>> table.loc[4, ["cluster_size", "top_variable", "value", "median"]].to_dict()
        {'cluster_size': 1, 'top_variable': 'price', 'value': 70.0, 'median': 10.0}
        """
        scores = self.prob_outliers.to_numpy()
        columns = {"score": scores, "rank": compute_ranks(scores, np.array([len(scores)]))}
        if details:
            columns |= self._compute_details()
        table = pd.DataFrame(columns, self.prob_outliers.index)
        return prepend_kept_columns(table, self.kept_columns)

    def _compute_details(self) -> dict[str, Any]:
        if "method" not in self.options:
            raise InputError(
                t"{Parameter('details')} requires the data and the options, which a ranking read "
                t"from R does not contain. Rank the data with outliers_ranking"
            )
        # The copies are writable: Numba would compile the kernel again for read-only arrays.
        scoring = tree_traversal.score_rows(
            self.hie.merge.copy(),
            self.hie.merge_height.copy(),
            METHODS.index(self.options["method"]),
            self.options.get("sz_perc", 0.0),
            self.options["share_ties"],
        )
        row_count = len(scoring)
        groups, sizes = np.zeros(row_count, np.intp), np.array([row_count])
        start = row_count - len(self.prob_outliers)
        return compute_details(scoring, self.data, self.test_data, groups, sizes, start)

    def __repr__(self) -> str:
        top_rows = self.to_frame().iloc[self.rank_outliers[:5]]
        return f"Ranking of {len(self.prob_outliers):,} rows; the most outlying:\n{top_rows}"

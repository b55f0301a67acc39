"""Rank rows as outliers by hierarchical clustering, in one table or within groups."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.optional_dependencies import is_dask_collection
from pyintout._utils.progress import track_progress
from pyintout.exceptions import InputError, InputTypeError, InterfaceText, Parameter
from pyintout.intervals.container import IntData
from pyintout.ranking.clustering import cluster_rows
from pyintout.ranking.codes import Method
from pyintout.ranking.config import MIN_ROWS, ClusterOptions, RankingConfig
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.details import compute_details
from pyintout.ranking.distances import Dist
from pyintout.ranking.group_scores import find_complete_rows, score_groups
from pyintout.ranking.groups import (
    MISSING_KEY_REASON,
    DaskFrame,
    GroupedInput,
    GroupedRows,
    find_reasons,
    resolve_thread_count,
)
from pyintout.ranking.inputs import (
    ColumnNames,
    Selection,
    convert_inputs,
    select_columns,
)
from pyintout.ranking.kernels import tree_traversal
from pyintout.ranking.metrics import check_finite_columns
from pyintout.ranking.result import Ranking
from pyintout.ranking.tables import TableLike, stack_labels, to_table
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.random import RRandom
from pyintout.tables.keys import select_kept_columns


def outliers_ranking(
    data: TableLike | IntData | Dist,
    test_data: TableLike | IntData | None = None,
    method: Method = "sizeDiff",
    method_pars: Mapping[str, float] | None = None,
    clus: ClusterOptions | None = None,
    power: float = 1,
    verb: bool = False,
    *,
    share_ties: bool = False,
    columns: ColumnNames | None = None,
    keep_columns: ColumnNames | TableLike | None = None,
    fit: ImcdFit | None = None,
    seed: int | RRandom = 0,
) -> Ranking:
    """Score and rank rows as outliers by hierarchical clustering: R's ``outliers.ranking``.

    A row scores high if, at some step, its cluster is much smaller than the cluster that it joins.
    Work that cannot fit in memory raises `TooLargeError` before it starts.

    Parameters
    ----------
    data : DataFrame, array_like of shape (n, p) or (n,), IntData or Dist
        The rows to rank, or the distances between them. A table or a column may be from pandas,
        Polars or Arrow.
    test_data : like `data`, optional
        Cluster these rows together with `data`, and rank only them. Columns are matched by name.
    method : {"sizeDiff", "linear", "sigmoid"}
        How a step scores its smaller cluster: by the difference between the two sizes, or by the
        cluster's size and the step's number.
    method_pars : mapping, optional
        ``{"sz_perc": fraction}``, which ``"linear"`` and ``"sigmoid"`` require: the largest
        fraction of the rows that counts as a small cluster.
    clus : mapping, optional
        Any of ``"dist"``: a metric of `dist` (``"euclidean"`` by default) or ``"gower"``, and for
        intervals ``"mallows"`` (the default) or ``"imah"``; ``"p"``: Minkowski's power;
        ``"alg"``: ``"hclust"`` (the default) or ``"diana"``; ``"meth"``: a linkage of `hclust`
        (``"ward.D"`` by default).
    power : float
        Raise the distances to this power before clustering.
    verb : bool
        Show a progress bar on standard error.
    share_ties : bool
        Give no score for merges at height 0. In R, identical rows get different scores.
    columns : column name or list of column names, optional
        The columns to rank on; all by default.
    keep_columns : column name, list of column names, or table, optional
        Columns of the ranked table to include in `Ranking.to_frame` and in the report, or a table
        with one row for each ranked row. If only some of the columns that could be ranked on are
        kept, `columns` is required.
    fit : ImcdFit, optional
        The fit that defines ``"imah"``; by default, ``imcd(data, seed=seed)``.
    seed : int or RRandom
        The seed of that default fit.

    Returns
    -------
    Ranking

    References
    ----------
    Torgo (2007), Resource-bounded fraud detection, Progress in Artificial Intelligence (EPIA).

    Examples
    --------
    >>> import pyintout as po
    >>> po.outliers_ranking([1, 2, 4, 50, 8]).to_frame()
          score  rank
    0  0.000000     4
    1  0.000000     5
    2  0.333333     3
    3  0.600000     1
    4  0.500000     2
    """
    config = RankingConfig.from_arguments(
        data, method, method_pars, clus, power, share_ties, fit, seed
    )

    source: Coordinates | Dist
    if isinstance(data, Dist):
        _check_distance_arguments(test_data, columns, config)
        kept, _ = select_kept_columns(pd.DataFrame(index=data.labels), keep_columns)
        selection = Selection(data, None, kept)
        source = data
    else:
        # The result keeps both tables, so later changes to the input must not reach them.
        data, test_data = convert_inputs(data, test_data, partial(to_table, copy=True))
        selection = select_columns(data, test_data, columns, keep_columns, config.dist)
        source = _build_coordinates(selection, config)

    labels = ranked_labels = data.labels if isinstance(data, Dist) else selection.data.index
    if selection.test_data is not None:
        ranked_labels = selection.test_data.index
        labels = stack_labels(labels, ranked_labels)
    if len(labels) < MIN_ROWS:
        raise InputError(t"ranking requires at least {MIN_ROWS} rows; got {len(labels)}")

    with track_progress("Clustering", len(labels), verb) as advance:
        steps = cluster_rows(source, config.tree_method, labels, advance)
    scoring = tree_traversal.score_rows(steps.merge, steps.height, *config.scoring)
    scores = scoring[-len(ranked_labels) :, 0].copy()
    return Ranking(
        pd.Series(scores, ranked_labels, name="score", copy=False),
        steps.to_tree(labels, config.tree_method),
        source,
        options=config.get_options(),
        data=selection.data,
        test_data=selection.test_data,
        kept_columns=selection.kept,
    )


def outliers_ranking_by(
    data: TableLike | IntData | DaskFrame,
    by: ColumnNames | TableLike,
    method: Method = "sizeDiff",
    method_pars: Mapping[str, float] | None = None,
    clus: ClusterOptions | None = None,
    power: float = 1,
    verb: bool = False,
    *,
    share_ties: bool = False,
    columns: ColumnNames | None = None,
    keep_columns: ColumnNames | TableLike | None = None,
    details: bool = False,
    test_data: TableLike | IntData | DaskFrame | None = None,
    test_by: TableLike | None = None,
    fit: ImcdFit | None = None,
    seed: int | RRandom = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame | Any:
    """Run `outliers_ranking` within each group of rows, such as each product's transactions.

    A group that cannot be ranked does not stop the others. These rows get a missing score, and one
    warning counts them: rows with a missing key, no value or a missing interval; a group's
    incomplete rows (with a missing or infinite value), if some pair in the group has no distance;
    and groups that are left with fewer than 3 rows.

    Parameters
    ----------
    data : DataFrame, array_like of shape (n, p) or (n,), IntData or Dask DataFrame
        A table or a column may be from pandas, Polars or Arrow.
    by : name, list of names, or one label per row
        A name is that of a column or of an index level. A Dask DataFrame takes only columns.
    method, method_pars, clus, power, verb, share_ties
        As in `outliers_ranking`. Gower's distance uses each group's own ranges.
    columns : column name or list of column names, optional
        The columns to rank on; all but `by` by default.
    keep_columns : column name, list of column names, or table, optional
        Columns of the ranked table to include in the result or, except with Dask, a table with one
        row for each ranked row. If only some of the columns that could be ranked on are kept,
        `columns` is required. A name that a result column also has gets the suffix ``_``.
    details : bool
        Add the columns that explain each score, as in `Ranking.to_frame`, within each group.
    test_data : like `data`, optional
        Cluster these rows together with the rows of `data` that have the same keys, and rank only
        them. Columns are matched by name. It may be in memory while `data` is a Dask DataFrame.
    test_by : one label per row of `test_data`, optional
        Required if `by` gives labels instead of names.
    fit, seed
        As in `outliers_ranking`. One fit, on all rows of `data`, defines ``"imah"`` in all groups.
    n_jobs : int, optional
        The number of threads. By default one per core or, under Dask, one per task.

    Returns
    -------
    DataFrame
        The kept columns, ``score``, ``rank`` within the group (1 is the most outlying) and the
        details, on the index of `data` or `test_data`. ``attrs["options"]`` contains the settings
        that took effect. With Dask input, a lazy Dask DataFrame with the same row order and
        partitions as the ranked table, and without ``attrs``.

    Examples
    --------
    >>> import pandas as pd, pyintout as po
    >>> sales = pd.DataFrame({"item": list("aaaabbb"), "price": [5, 6, 4, 60, 2, 90, 91]})
    >>> po.outliers_ranking_by(sales, "item", keep_columns=["item", "price"]).query("rank == 1")
      item  price     score  rank
    3    a     60  0.500000     1
    4    b      2  0.333333     1
    """
    config = RankingConfig.from_arguments(
        data, method, method_pars, clus, power, share_ties, fit, seed
    )
    if by is None:
        raise InputTypeError(t"{Parameter('by')} is None; rank one table with outliers_ranking")
    inputs = GroupedInput(
        data=data,
        by=by,
        test_data=test_data,
        test_by=test_by,
        columns=columns,
        keep_columns=keep_columns,
        dist=config.dist,
    )
    thread_count = resolve_thread_count(n_jobs, data)
    rank = partial(_rank_groups, config=config, details=details, thread_count=thread_count)
    if not is_dask_collection(data):
        return rank(inputs.load_rows(), verb=verb)
    if verb:
        raise InputError(
            t"with a Dask DataFrame, {Parameter('verb')} does not apply: Dask has its own progress "
            t"bar"
        )
    return inputs.map_partitions(rank)


def _rank_groups(
    rows: GroupedRows,
    *,
    config: RankingConfig,
    details: bool,
    thread_count: int,
    verb: bool = False,
) -> pd.DataFrame:
    """Return each ranked row's score, its rank within its group, and optionally the details."""
    data, test_data, _ = rows.selection
    if isinstance(data, IntData):
        coordinates = _embed_incomplete_intervals(data, test_data, config)
        empty_reason = "with a missing interval"
    else:
        coordinates, empty_reason = config.encode_rows(data, test_data), "with no value"
    groups, start = rows.groups, rows.start
    is_empty = np.asarray(np.isnan(coordinates.columns).all(axis=0))
    is_clustered = ~is_empty & (groups >= 0)
    # The last entry is that of group -1, the rows with a missing key.
    group_sizes = np.bincount(groups[is_clustered], minlength=len(rows.group_labels) + 1)
    if start:
        is_clustered &= np.isin(groups, groups[start:])
    scoring, ranks = score_groups(
        coordinates, np.where(is_clustered, groups, -1), start, config, thread_count, verb
    )

    scores = scoring[start:, 0].copy()
    is_unscored = np.isnan(scores)
    if is_unscored.any():
        is_incomplete = is_unscored & ~find_complete_rows(coordinates)[start:]
        masks = {
            MISSING_KEY_REASON: groups[start:] < 0,
            empty_reason: is_empty[start:],
            f"in groups of fewer than {MIN_ROWS} rows": group_sizes[groups[start:]] < MIN_ROWS,
            "incomplete, in groups where some pair has no distance": is_incomplete,
            "complete, in such groups that still cannot be clustered": is_unscored,
        }
        rows.warn_about_unscored_rows(find_reasons(masks), list(masks))
    columns = {"score": scores, "rank": pd.arrays.IntegerArray(ranks[start:], is_unscored)}
    if details:
        columns |= compute_details(scoring, data, test_data, groups, group_sizes, start)
    return rows.build_result(columns, config.get_options())


def _embed_incomplete_intervals(
    data: IntData, test_data: IntData | None, config: RankingConfig
) -> Coordinates:
    """Return the coordinates of all rows. A row with a missing interval has no value in them."""
    is_complete = np.asarray(~data.missing_mask.any(axis=1))
    complete_data, complete_test_data = data.iloc[is_complete], None
    if test_data is not None:
        is_test_complete = ~test_data.missing_mask.any(axis=1)
        is_complete = np.concatenate([is_complete, is_test_complete])
        if is_test_complete.any():
            complete_test_data = test_data.iloc[is_test_complete]
    coordinates = config.encode_rows(complete_data, complete_test_data)
    points = np.full((len(coordinates.columns), len(is_complete)), np.nan)
    points[:, is_complete] = coordinates.columns
    return coordinates._replace(columns=points)


def _check_distance_arguments(test_data: object, columns: object, config: RankingConfig) -> None:
    if test_data is not None:
        raise InputError(
            t"{Parameter('test_data')} does not apply to precomputed distances. Pass both tables, "
            t"or compute the distances between all rows and select the test rows' scores"
        )
    if columns is not None:
        raise InputError(t"{Parameter('columns')} does not apply to precomputed distances")
    if config.power != 1:
        hint = InterfaceText(f": Dist(d.to_numpy() ** {config.power:g}, d.labels)", "")
        raise InputError(
            t"{Parameter('power')} does not apply to precomputed distances. Raise them to the "
            t"power first{hint}"
        )


def _build_coordinates(selection: Selection, config: RankingConfig) -> Coordinates:
    data = selection.data
    coordinates = config.encode_rows(data, selection.test_data)
    if config.dist == "gower":
        check_finite_columns(coordinates, data.columns)
    if isinstance(data, pd.DataFrame) and _is_distance_matrix(data):
        hint = InterfaceText(
            "pass Dist.from_square(data); otherwise pass dist(data)", "use --distances"
        )
        raise InputError(
            t"data is square and symmetric with a zero diagonal, like a distance matrix. "
            t"If it is one, {hint}"
        )
    return config.scale_coordinates(coordinates)


def _is_distance_matrix(table: pd.DataFrame) -> bool:
    row_count, column_count = table.shape
    if not MIN_ROWS <= row_count == column_count:
        return False
    try:
        return bool(Dist.from_square(table).to_numpy().any())
    except InputError:
        return False

"""Rank rows as outliers by hierarchical clustering."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pyintout._utils.progress import track_progress
from pyintout.exceptions import InputError, InterfaceText, Parameter
from pyintout.intervals.container import IntData
from pyintout.ranking.clustering import cluster_rows
from pyintout.ranking.codes import Method
from pyintout.ranking.config import MIN_ROWS, ClusterOptions, InputKind, RankingConfig
from pyintout.ranking.coordinates import Coordinates
from pyintout.ranking.distances import Dist
from pyintout.ranking.gower import check_finite_columns
from pyintout.ranking.inputs import (
    ColumnNames,
    Selection,
    build_interval_coordinates,
    check_fit_applies,
    label_test_columns,
    list_options,
    require_kept_table,
    select_interval_columns,
    select_table_columns,
)
from pyintout.ranking.kernels import tree_traversal
from pyintout.ranking.result import Ranking
from pyintout.ranking.tables import TableLike, stack_labels, stack_tables, to_table
from pyintout.robust.imcd import ImcdFit
from pyintout.robust.random import RRandom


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
    input_kind = _get_input_kind(data)
    config = RankingConfig.from_arguments(input_kind, method, method_pars, clus, power, share_ties)
    check_fit_applies(fit, config)

    source: Coordinates | Dist
    selection: Selection[Any]
    if isinstance(data, Dist):
        _check_distance_arguments(test_data, columns, config)
        selection = Selection(data, None, require_kept_table(keep_columns, data.labels))
        source = data
    elif isinstance(data, IntData):
        selection = select_interval_columns(data, test_data, columns, keep_columns)
        source = build_interval_coordinates(selection.data, selection.test_data, config, fit, seed)
    else:
        # The result keeps both tables, so later changes to the input must not reach them.
        table = to_table(data, "data", copy=True)
        test_table = None
        if test_data is not None:
            test_table = label_test_columns(table, to_table(test_data, "test_data", copy=True))
        selection = select_table_columns(table, test_table, columns, keep_columns, config)
        source = _build_table_coordinates(selection.data, selection.test_data, config)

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
        options=list_options(config, fit, seed),
        data=selection.data,
        test_data=selection.test_data,
        kept_columns=selection.kept,
    )


def _get_input_kind(data: object) -> InputKind:
    if isinstance(data, Dist):
        return "distances"
    return "intervals" if isinstance(data, IntData) else "table"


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


def _build_table_coordinates(
    data: pd.DataFrame, test_data: pd.DataFrame | None, config: RankingConfig
) -> Coordinates:
    coordinates = config.encode_table(data if test_data is None else stack_tables(data, test_data))
    if config.dist == "gower":
        check_finite_columns(coordinates, data.columns)
    if _is_distance_matrix(data):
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

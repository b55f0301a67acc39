import math

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import pyintout as po
from pyintout.ranking import neighbors

ignore_unscored_rows = pytest.mark.filterwarnings("ignore:.*have no score")


def make_table(row_count, column_count=3, seed=0, missing_fraction=0.0):
    """Small integers, so that distances tie and rows repeat, in groups of uneven size."""
    rng = np.random.default_rng(seed)
    values = rng.geometric(0.4, (row_count, column_count)).astype(float)
    values[rng.random(values.shape) < missing_fraction] = np.nan
    return pd.DataFrame(values).add_prefix("x").assign(item=rng.geometric(0.3, row_count))


def compute_naive_contributions(table, test_table=None, k=None):
    """Yield each row's contributions, and the values and weights of its neighbors."""
    values = table.drop(columns="item")
    medians = values.groupby(table["item"]).transform("median")
    scales = (values - medians).abs().mean().to_numpy()
    filled = values.fillna(medians).to_numpy()
    is_usable = values.notna().any(axis=1).to_numpy()
    for index, (*row, item) in enumerate((table if test_table is None else test_table).to_numpy()):
        is_neighbor = is_usable & (table["item"] == item).to_numpy()
        count = k or math.ceil(math.sqrt(is_neighbor.sum()))
        if test_table is None:
            is_neighbor[index] = False
        differences = np.abs(filled[is_neighbor] - row) / scales
        if np.isnan(differences).all():
            yield np.full(len(row), np.nan), None, None
            continue
        distances = np.nansum(differences, axis=1).round(10)
        count = min(count, len(distances))
        radius = np.sort(distances)[count - 1]
        is_nearer, is_tied = distances < radius, distances == radius
        weights = (is_nearer + is_tied * (count - is_nearer.sum()) / is_tied.sum()) / count
        yield weights @ differences, filled[is_neighbor], weights


@ignore_unscored_rows
@pytest.mark.parametrize("has_test_data", [False, True])
@pytest.mark.parametrize(
    ("column_count", "missing_fraction", "k"),
    [(1, 0.1, None), (1, 0, 1), (3, 0, None), (3, 0.2, 4), (15, 0, None), (15, 0.05, 500)],
)
def test_matches_the_definition(column_count, missing_fraction, k, has_test_data):
    table = make_table(300, column_count, 0, missing_fraction)
    test_table = make_table(150, column_count, 1, missing_fraction) if has_test_data else None
    actual = po.rank_by_neighbors(table, "item", test_data=test_table, k=k, log_scale=False)
    contributions, neighbors, weights = zip(
        *compute_naive_contributions(table, test_table, k), strict=True
    )
    expected = pd.DataFrame(contributions)
    assert_allclose(actual.filter(like="contribution_"), expected, atol=1e-12)
    assert_allclose(actual["score"], expected.sum(axis=1, min_count=1), atol=1e-12)
    assert (actual["not_judged_reason"] == "").equals(actual["score"].notna())
    for index, row in actual.dropna(subset="score").iterrows():
        column = int(row["top_variable"][1:])
        assert expected.iloc[index, column] == pytest.approx(expected.iloc[index].max())
        assert row["value"] == (test_table if has_test_data else table).iloc[index, column]
        signs = np.sign(neighbors[index][:, column] - row["expected"])
        assert max(weights[index] @ (signs < 0), weights[index] @ (signs > 0)) <= 0.5 + 1e-9


@ignore_unscored_rows
@pytest.mark.parametrize("has_test_data", [False, True])
@pytest.mark.parametrize("column_count", [1, 3])
def test_the_tree_the_window_and_all_pairs_agree(column_count, has_test_data, monkeypatch):
    table = make_table(900, column_count, missing_fraction=0.1)
    table["x0"] += np.random.default_rng(2).integers(-9, 9, len(table)) / 10
    test_table = 2 * make_table(300, column_count, 1, 0.1) - 1 if has_test_data else None
    monkeypatch.setattr(neighbors, "_is_tree_faster", lambda *_: True)
    actual = po.rank_by_neighbors(table, "item", test_data=test_table).drop(columns="rank")
    monkeypatch.setattr(neighbors, "_MIN_INDEXED_QUERIES", math.inf)
    expected = po.rank_by_neighbors(table, "item", test_data=test_table).drop(columns="rank")
    assert_frame_equal(actual, expected, rtol=1e-12, atol=1e-12)


@ignore_unscored_rows
@pytest.mark.parametrize("column_count", [1, 3, 15])
def test_result_ignores_row_order_threads_and_units(column_count):
    table = make_table(600, column_count, missing_fraction=0.02)
    expected = po.rank_by_neighbors(table, "item", n_jobs=1)
    shuffled = po.rank_by_neighbors(table.sample(frac=1, random_state=0), "item", n_jobs=3)
    assert_frame_equal(shuffled.sort_index(), expected, check_exact=True)
    for factor in (0.1, 1e200, 1e-200):
        rescaled = po.rank_by_neighbors(table.assign(x0=table["x0"] * factor), "item")
        names = ["score", "top_variable", "contribution_x0"]
        assert_frame_equal(rescaled[names], expected[names], rtol=1e-9, atol=1e-12)


def test_a_factor_scores_the_same_in_cheap_and_expensive_groups():
    prices = np.array([10, 11, 12, 9, 100])
    table = pd.DataFrame({"item": np.repeat(["a", "b"], 5), "price": [*prices, *prices * 1000]})
    ranked = po.rank_by_neighbors(table, "item")
    assert_allclose(ranked["score"][:5], ranked["score"][5:])
    assert ranked.loc[9, ["rank", "neighbor_count", "value", "expected"]].tolist() == [
        1,
        3,
        1e5,
        11e3,
    ]
    assert ranked.attrs["options"]["logarithms"] == ["price"]


def test_equal_rows_share_a_rank_and_rounding_is_no_deviation():
    ranked = po.rank_by_neighbors({"x": [1, 1, 1, 1, 9, 9], "price": [0.1] * 5 + [0.3 / 3]})
    assert ranked["rank"].tolist() == [3, 3, 3, 3, 1, 1]
    assert not ranked["contribution_price"].any()


@ignore_unscored_rows
def test_a_new_row_does_not_depend_on_the_other_new_rows():
    history, today = make_table(300), make_table(20, seed=1)
    today.loc[3, "x0"] = 1e308
    together = po.rank_by_neighbors(history, "item", test_data=today)
    alone = [po.rank_by_neighbors(history, "item", test_data=today.iloc[[i]]) for i in range(20)]
    assert_frame_equal(pd.concat(alone).drop(columns="rank"), together.drop(columns="rank"))
    assert together["score"].idxmax() == 3


def test_a_new_value_of_a_constant_variable_scores_highest():
    history = pd.DataFrame({"x": [1, 2, 3, 4], "fee": 0})
    ranked = po.rank_by_neighbors(history, test_data={"x": [40, 2], "fee": [0, 1e-6]})
    assert ranked[["rank", "top_variable"]].to_numpy().tolist() == [[2, "x"], [1, "fee"]]


def test_every_unscored_row_has_a_reason():
    table = pd.DataFrame(
        {"item": ["a", "a", None, "a", "b", "a"], "x": [1, 2, 3, np.inf, 4, np.nan]}, [0] * 6
    )
    with pytest.warns(po.PyintoutWarning, match=r"4 of 6 .* 1 with no row to compare with \('b'\)"):
        ranked = po.rank_by_neighbors(table.set_index("item", append=True), "item")
    assert ranked["not_judged_reason"].tolist() == [
        "",
        "",
        "with a missing key",
        "with an infinite value",
        "with no row to compare with",
        "with no value to compare",
    ]
    assert ranked[2:][["score", "rank", "top_variable", "value", "expected"]].isna().all(axis=None)


@ignore_unscored_rows
@pytest.mark.parametrize("values", [[], [1.0], [np.nan, np.nan]])
def test_a_table_without_neighbors_has_no_scores(values):
    table = pd.DataFrame({"x": np.array(values)})
    assert po.rank_by_neighbors(table)["score"].isna().tolist() == [True] * len(values)


@pytest.mark.parametrize("convert", [np.array, pd.Index, iter])
def test_results_can_be_concatenated_and_saved_for_any_list_of_log_names(convert, tmp_path):
    results = [po.rank_by_neighbors(make_table(20), log_scale=convert(["x0", "x1"])) for _ in "ab"]
    pd.concat(results).to_parquet(path := tmp_path / "ranked.parquet")
    assert pd.read_parquet(path).attrs["options"]["log_scale"] == ["x0", "x1"]


def test_empty_test_data_gives_an_empty_result_on_dask_too(dask_client):
    table = make_table(20)
    actual = po.rank_by_neighbors(dd.from_pandas(table, 2), "item", test_data=table[:0])
    expected = po.rank_by_neighbors(table, "item", test_data=table[:0])
    assert_frame_equal(actual.compute(), expected)


def test_an_interval_counts_as_its_bounds():
    cards = po.datasets.load_creditcard().int_data
    bounds = pd.concat([cards.lower.add_suffix(" min"), cards.upper.add_suffix(" max")], axis=1)
    actual = po.rank_by_neighbors(cards[:30], test_data=cards[30:], log_scale="Food")
    expected = po.rank_by_neighbors(
        bounds[:30], test_data=bounds[30:], log_scale=["Food min", "Food max"]
    )
    assert_frame_equal(actual, expected)


@ignore_unscored_rows
def test_other_table_libraries_give_the_same_result_and_input_is_unchanged():
    table = make_table(100, missing_fraction=0.1).replace(5.0, np.inf)
    original = table.copy()
    expected = po.rank_by_neighbors(table, "item")
    assert_frame_equal(table, original)
    assert_frame_equal(po.rank_by_neighbors(pl.from_pandas(table), "item"), expected)


@ignore_unscored_rows
@pytest.mark.parametrize(
    "options",
    [
        {"by": "item", "keep_columns": "item"},
        {"columns": ["x0", "x1"], "log_scale": "x1", "k": 3},
        {"by": "item", "test_data": make_table(40, seed=1).astype({"item": "int8"})},
    ],
    ids=["groups", "one_table", "test_data"],
)
def test_dask_equals_the_result_in_memory(options, dask_client):
    table = make_table(400, missing_fraction=0.1)
    table["item"] = table["item"].mask(table.index % 50 == 0)
    lazy = po.rank_by_neighbors(dd.from_pandas(table, 5), **options)
    expected = po.rank_by_neighbors(table, **options)
    assert lazy.dtypes.equals(expected.dtypes)
    assert_frame_equal(lazy.compute(), expected, check_exact=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be at least 1"),
        ({"k": 1.5}, "k must be an integer"),
        ({"log_scale": "cost"}, "log_scale has 'cost'"),
        ({"log_scale": True}, "log_scale must be"),
        ({"data": {"x": [-1, -2, 3]}, "log_scale": "x"}, "negative"),
        ({"data": {"x": [1, 2], "note": ["a", "b"]}}, "not numeric: 'note'. Exclude them$"),
        ({"data": pd.DataFrame(np.eye(2), columns=["x", "x"])}, "repeats"),
        ({"data": pd.DataFrame(np.eye(2), columns=[1, "1"])}, "repeats"),
        ({"data": dd.from_pandas(make_table(20), 2), "log_scale": True}, "log_scale must be"),
        ({"data": po.Dist([1, 2, 3])}, "precomputed"),
        ({"test_data": [1], "test_by": [1]}, "test_by applies only with by"),
    ],
)
def test_invalid_arguments_raise(options, message):
    with pytest.raises(po.InputError, match=message):
        po.rank_by_neighbors(**{"data": make_table(20), **options})

import json
import tracemalloc
from concurrent.futures import CancelledError
from threading import Event

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pyintout as po
from pyintout.exceptions import InputTypeError
from pyintout.ranking import group_scores
from tests.synthetic import generate_intervals

NAN = np.nan


def make_sales(n=600, groups=12, seed=0):
    """Return tied prices, interleaved groups of uneven sizes, and repeated row labels."""
    rng = np.random.default_rng(seed)
    columns = {
        "item": pd.Series((rng.random(n) ** 2 * groups).astype(int)).map("p{}".format).to_numpy(),
        "units": rng.integers(1, 6, n),
        "price": rng.integers(1, 30, n) * 0.1,
    }
    return pd.DataFrame(columns, pd.Index(rng.integers(0, n, n), name="receipt"))


def rank_with_loop(data, by, **options):
    rows = data.reset_index(drop=True)
    parts = [po.outliers_ranking(part.drop(columns=by), **options) for _, part in rows.groupby(by)]
    result = pd.concat([part.to_frame() for part in parts]).sort_index()
    return result.set_axis(data.index).astype({"rank": "Int64"})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"share_ties": True, "power": 2},
        {"method": "sigmoid", "method_pars": {"sz_perc": 0.1}, "clus": {"meth": "single"}},
        {"clus": {"dist": "minkowski", "p": 3, "meth": "ward.D2"}},
        {"clus": {"alg": "diana"}},
        {"clus": {"dist": "gower"}},
    ],
)
def test_equals_a_loop_over_the_groups(options):
    data = make_sales()
    result = po.outliers_ranking_by(data, "item", **options)
    assert_frame_equal(result, rank_with_loop(data, "item", **options), check_exact=True)


def test_large_groups_and_batches_of_small_ones_on_any_number_of_threads():
    data = make_sales(14_000, 40)
    expected = rank_with_loop(data, "item")
    for n_jobs in (1, 3, -1):
        assert_frame_equal(po.outliers_ranking_by(data, "item", n_jobs=n_jobs), expected)


def test_by_takes_names_or_labels_and_columns_selects_variables():
    data = make_sales(groups=3)
    expected = rank_with_loop(data, ["item", "units"])
    labels = data["item"] + data["units"].astype(str)
    result = po.outliers_ranking_by(data, ["item", "units"])
    assert_frame_equal(result, expected)
    assert_frame_equal(po.outliers_ranking_by(data, labels, columns="price"), expected)
    from_arrays = po.outliers_ranking_by(data["price"].to_numpy(), labels.tolist())
    assert_frame_equal(from_arrays, expected.reset_index(drop=True))
    options = json.loads(json.dumps(result.attrs["options"]))
    assert (options["by"], options["columns"]) == (["item", "units"], ["price"])


@pytest.mark.parametrize("clus", [{}, {"alg": "diana"}, {"dist": "gower"}])
def test_an_unrankable_group_does_not_stop_the_others(clus, capsys):
    complete_rows = [(1, 1), (2, 2), (9, 9)]
    groups = {
        "missing": [*complete_rows, (3, NAN), (NAN, NAN)],
        "pair": complete_rows[:2],
        "disjoint": [*complete_rows, (3, NAN), (NAN, 3)],
        "infinite": [*complete_rows, (np.inf, 1)],
        "unrankable": [(1, 1), (3, NAN), (NAN, 3)],
    }
    data = pd.DataFrame([(name, *row) for name, rows in groups.items() for row in rows])
    message = (
        "9 of 19 rows.*1 with no value.*2 in groups of fewer.*'pair'.*5 incomplete.*1 complete"
    )
    with pytest.warns(po.PyintoutWarning, match=message) as records:
        result = po.outliers_ranking_by(data, 0, clus=clus, verb=True)
    assert len(records) == 1
    assert "100%" in capsys.readouterr().err
    scored = [0, 1, 2, 3, 7, 8, 9, 12, 13, 14]
    assert result.dropna(how="all").index.tolist() == scored
    assert_frame_equal(result.loc[scored], rank_with_loop(data.loc[scored], 0, clus=clus))


def test_labels_align_with_an_array_by_position_and_a_table_by_label():
    data = make_sales().reset_index(drop=True).sort_values("price")
    expected = rank_with_loop(data[["item", "price"]], "item")
    from_array = po.outliers_ranking_by(data["price"].to_numpy(), data["item"])
    assert_frame_equal(from_array, expected.reset_index(drop=True))
    assert_frame_equal(po.outliers_ranking_by(data["price"], data["item"].sort_index()), expected)


def test_rows_of_zeros_are_incomplete_under_canberra():
    with pytest.warns(po.PyintoutWarning, match="2 incomplete"):
        result = po.outliers_ranking_by([0, 0, 1, 2, 9], ["a"] * 5, clus={"dist": "canberra"})
    assert result["score"].notna().tolist() == [False, False, True, True, True]


def test_an_empty_table_gives_an_empty_result():
    assert po.outliers_ranking_by(make_sales()[:0], "item").shape == (0, 2)


def test_all_scores_are_missing_if_every_group_is_too_small():
    with pytest.warns(po.PyintoutWarning, match="3 of 3 rows"):
        assert po.outliers_ranking_by([1, 2, 3], list("abc")).isna().all(axis=None)


@pytest.mark.parametrize("clus", [{}, {"alg": "diana"}, {"dist": "gower"}])
def test_test_rows_and_details_equal_a_loop_over_the_groups(clus):
    data = make_sales()
    test_data = make_sales(40, seed=1).reset_index(drop=True)[["price", "item", "units"]]
    actual = po.outliers_ranking_by(data, "item", clus=clus, test_data=test_data, details=True)
    parts = [
        po.outliers_ranking(
            data[data["item"] == item], rows, clus=clus, columns=["units", "price"]
        ).to_frame(details=True)
        for item, rows in test_data.groupby("item")
    ]
    expected = pd.concat(parts).sort_index().astype({"rank": "Int64"})
    assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.parametrize("dtype", [str, "category", pd.CategoricalDtype(["a", "b"], ordered=True)])
def test_test_rows_of_a_new_group_are_accounted_for(dtype):
    data = pd.DataFrame({"item": list("aaab"), "price": [5, 6, 4, NAN]}).astype({"item": dtype})
    test_data = pd.DataFrame({"item": ["new", "a"], "price": [1, 60], "note": ["x", "y"]})
    with pytest.warns(po.PyintoutWarning, match=r"1 of 2 rows have no score: 1 in [^;]*'new'.$"):
        actual = po.outliers_ranking_by(
            data, "item", test_data=test_data, keep_columns="note", details=True
        )
    assert actual["note"].tolist() == ["x", "y"]
    assert actual["score"].fillna(-1).tolist() == [-1, 0.5]
    assert actual["group_size"].tolist() == [1, 4]


def test_test_by_labels_the_test_rows():
    actual = po.outliers_ranking_by(
        [5, 6, 4, 90, 91], list("aaabb"), test_data=[2, 60], test_by=["b", "a"]
    )
    assert actual["score"].tolist() == [1 / 3, 0.5]


def test_kept_columns_keep_their_rows_when_labels_repeat():
    data = make_sales().assign(rank="text")
    actual = po.outliers_ranking_by(data, "item", keep_columns=list(data))
    assert actual.columns.tolist() == ["item", "units", "price", "rank_", "score", "rank"]
    assert_frame_equal(actual[["item", "units", "price"]], make_sales())
    assert_frame_equal(actual[["score", "rank"]], rank_with_loop(make_sales(), "item"))
    assert actual.attrs["options"]["columns"] == ["units", "price"]


@pytest.mark.parametrize("distance", ["mallows", "imah"])
def test_intervals_equal_a_loop_under_one_fit(distance):
    data = generate_intervals()
    labels = np.arange(len(data)) % 3
    clus = {"dist": distance}
    fit = po.imcd(data, seed=3) if distance == "imah" else None
    actual = po.outliers_ranking_by(data, labels, clus=clus, seed=3, details=True)
    expected = po.outliers_ranking(data.iloc[labels == 1], clus=clus, fit=fit)
    assert_frame_equal(actual[labels == 1], expected.to_frame(details=True), check_dtype=False)
    assert actual.attrs["options"]["dist"] == distance
    test_scores = po.outliers_ranking_by(
        data.iloc[:30],
        labels[:30],
        clus=clus,
        fit=fit,
        test_data=data.iloc[30:],
        test_by=labels[30:],
    )["score"]
    assert test_scores.equals(actual["score"][30:])


def test_rows_with_a_missing_interval_get_no_score():
    data = po.IntData.from_points(
        pd.DataFrame({"x": [1, 2, NAN, 9, 3, NAN, 40]}), allow_missing=True
    )
    with pytest.warns(po.PyintoutWarning, match="1 of 2 rows.*1 with a missing interval"):
        actual = po.outliers_ranking_by(
            data.iloc[:5], [0] * 5, test_data=data.iloc[5:], test_by=[0, 0], details=True
        )
    assert actual["score"].fillna(-1).tolist() == [-1, 0.6]
    with pytest.raises(po.InputError, match="dropna"):
        po.outliers_ranking(data)
    with pytest.raises(po.InputError, match=r"test_data.*dropna"):
        po.outliers_ranking(data.dropna(), data)


@pytest.mark.parametrize("kind", ["table", "intervals"])
def test_a_large_group_needs_no_matrix_although_other_rows_are_incomplete(kind):
    row_count = 8_000
    values = np.random.default_rng(0).normal(size=(row_count + 4, 2))
    values[0] = values[-1, 0] = NAN
    data = values
    if kind == "intervals":
        data = po.IntData.from_points(pd.DataFrame(values), allow_missing=True)
    labels = np.arange(len(values)) >= row_count
    expected = po.outliers_ranking(values[1:row_count]).prob_outliers
    tracemalloc.start()
    with pytest.warns(po.PyintoutWarning):
        actual = po.outliers_ranking_by(data, labels)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 0.5 * 4 * row_count**2
    assert actual["score"][1:row_count].tolist() == expected.tolist()


def test_an_error_in_one_batch_stops_the_others(monkeypatch):
    started, cancelled = Event(), Event()

    def cluster_until_cancelled(rows, _method, _labels, advance, _thread_count):
        if rows.n_rows == 3000:
            started.wait()
            raise MemoryError
        started.set()
        try:
            while True:
                advance(0)
        except CancelledError:
            cancelled.set()
            raise

    monkeypatch.setattr(group_scores, "cluster_rows", cluster_until_cancelled)
    with pytest.raises(MemoryError):
        po.outliers_ranking_by(np.arange(7000), np.arange(7000) < 3000, n_jobs=2)
    assert cancelled.is_set()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "shop"}, po.InputError, "by is 'shop'"),
        ({"by": None}, InputTypeError, "by is None"),
        ({"columns": ["cost"]}, po.InputError, "columns has 'cost'"),
        ({"by": ["item", "units", "price"]}, po.InputError, "no column to rank on"),
        ({"by": "units"}, InputTypeError, "'item'.*gower"),
        ({"keep_columns": "units"}, po.InputError, r"columns=\['price'\] or"),
        ({"test_by": ["p1"]}, po.InputError, "test_by applies only"),
        ({"test_data": make_sales()[["price"]]}, po.InputError, "by has 'item', but test_data"),
        ({"test_data": make_sales().assign(item=1)}, InputTypeError, "'item' has type"),
        ({"by": [1] * 600, "test_data": [5], "test_by": ["1"]}, InputTypeError, "has type"),
        ({"by": [1] * 600, "test_data": make_sales()}, po.InputError, "test_by must give"),
        ({"data": generate_intervals()}, po.InputError, "one label for each"),
        ({"data": po.Dist([1, 2, 3])}, InputTypeError, "precomputed"),
        ({"n_jobs": 0}, po.InputError, "n_jobs"),
        (
            {"data": np.zeros(3_000_000), "by": np.zeros(3_000_000), "power": 2},
            po.TooLargeError,
            "Split",
        ),
    ],
)
def test_invalid_arguments_raise(options, error, message):
    with pytest.raises(error, match=message):
        po.outliers_ranking_by(**{"data": make_sales(), "by": "item", **options})


def test_an_index_level_is_a_key_also_of_test_data_and_intervals():
    sales, today = make_sales(), make_sales(40, seed=1)
    expected = po.outliers_ranking_by(sales, "item", test_data=today)
    actual = po.outliers_ranking_by(
        sales.set_index("item"), "item", test_data=today.set_index("item")
    )
    assert actual.index.tolist() == today["item"].tolist()
    assert actual.to_numpy().tolist() == expected.to_numpy().tolist()
    labeled = sales.reset_index(drop=True).set_index("item", append=True)
    intervals = po.IntData.from_points(labeled)
    expected = po.outliers_ranking_by(intervals, sales["item"].to_numpy())
    assert po.outliers_ranking_by(intervals, "item").equals(expected)


def test_rows_with_a_missing_key_are_listed_without_a_score():
    sales = pd.DataFrame(
        {"item": ["a", None, "a", "a", None, None], "price": [1, 5, 2, 9, 6, 70]}, [7] * 6
    )
    with pytest.warns(po.PyintoutWarning, match="3 of 6 rows have no score: 3 with a missing key$"):
        actual = po.outliers_ranking_by(sales, "item", details=True)
    is_keyed = sales["item"].notna()
    assert actual[is_keyed].equals(po.outliers_ranking_by(sales[is_keyed], "item", details=True))
    assert actual[~is_keyed].drop(columns="group_size").isna().all(axis=None)
    assert actual["group_size"][~is_keyed].tolist() == [0, 0, 0]
    with pytest.warns(po.PyintoutWarning, match="3 with a missing key"):
        actual = po.outliers_ranking_by(sales[~is_keyed], "item", details=True)
    assert actual["score"].isna().all()

import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import pyintout as po
from tests import synthetic
from tests.subprocesses import run_python

SIZES = {"large": 60, "medium": 30, "small": 12}


@pytest.fixture(scope="module")
def data():
    complete = synthetic.generate_intervals(sum(SIZES.values()), 3, shifted=5)
    centers = complete.center_values.copy()
    centers[[7, 20], 1] = centers[30] = np.nan
    arguments = complete.range_values, complete.latent, complete.index, complete.columns
    return po.IntData.from_centers(centers, *arguments, allow_missing=True)


@pytest.fixture(scope="module")
def regions(data):
    labels = np.random.default_rng(0).permutation(np.repeat(list(SIZES), list(SIZES.values())))
    return pd.Series(labels, data.index, name="region")


@pytest.fixture(scope="module")
def result(data, regions):
    return po.explain_groups(data, regions)


@pytest.fixture(scope="module")
def sales():
    rng = np.random.default_rng(1)
    items = rng.integers(0, 8, 240)
    table = pd.DataFrame({"item": items, "shop": rng.choice(["a", "b"], 240)})
    table["price"] = 10 * items + rng.normal(size=240)
    table["quantity"] = rng.normal(size=240)
    table.loc[17, "price"] += 25
    return table


def compute_expected(data, regions, function, **options):
    parts = [function(po.explain(data[regions == name], **options)) for name in SIZES]
    table = pd.concat(parts)
    return table.iloc[np.argsort(data.index.get_indexer(table.index), kind="stable")]


@pytest.mark.filterwarnings("ignore::pyintout.PyintoutWarning")
@pytest.mark.parametrize(
    "options", [{}, {"cutoff": "F-dist"}, {"cutoff": "adjbox", "seed": 3}, {"cutoff_lvl": 0.9}]
)
def test_table_equals_explain_on_each_group(data, regions, options):
    table = po.explain_groups(data, regions, **options).to_frame()
    assert table["region"].equals(regions)
    expected = compute_expected(data, regions, po.Explanation.to_frame, **options)
    assert_frame_equal(table.drop(columns="region"), expected)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.find_counterfactuals(),
        lambda x: x.top_pairs(2, order="absolute"),
        lambda x: x.shapley,
        lambda x: x.interactions().to_frame().set_index("row"),
        lambda x: pd.concat(x.iter_interaction_frames()).set_index("row"),
        lambda x: pd.concat([x.distance, x.limit, x.is_outlier, x.is_judged], axis=1),
    ],
)
def test_row_results_equal_explain_on_each_group(data, regions, result, function):
    actual = function(result)
    assert len(actual)
    assert_frame_equal(actual, compute_expected(data, regions, function))


def test_row_selection_keeps_the_requested_order(result):
    assert list(result.interactions(["row9", "row1"])) == ["row9", "row1"]
    assert list(result.find_counterfactuals(["row1", "row0"]).index.unique()) == ["row1", "row0"]
    assert result.find_counterfactuals(~result.is_outlier).empty


def test_group_mappings_and_summary(data, regions, result):
    assert list(result.fit) == list(result.explanations) == list(SIZES)
    expected = po.explain(data[regions == "small"])
    assert_frame_equal(result.fit["small"].cov, expected.fit.cov)
    assert_frame_equal(result.explanations["small"].to_frame(), expected.to_frame())
    assert_frame_equal(result.get_row_fit(expected.data.index[0]).cov, expected.fit.cov)
    summary = result.summarize_groups()
    assert summary["row_count"].to_dict() == SIZES
    assert summary["judged_count"].sum() == len(data) - 1
    assert summary["outlier_count"].equals(result.is_outlier.groupby(regions).sum())
    assert summary.loc["small", ["cutoff", "reason"]].tolist() == ["calibrated", "few_rows"]
    assert "in 1 group, because there are too few rows per variable" in repr(result)
    assert "in 3 groups, 1 not judged" in result._repr_html_()


def test_fit_reproduces_verdicts_in_any_row_and_variable_order(data, regions, result):
    fit = pickle.loads(pickle.dumps(result.fit))
    expected = result.to_frame().drop(columns=["top_pair", "missing_variables"])
    actual = po.explain_groups(data.iloc[::-1, [1, 2, 0]], regions, fit=fit).to_frame()
    assert_frame_equal(actual.loc[expected.index, expected.columns], expected)


@pytest.mark.filterwarnings("ignore::pyintout.PyintoutWarning")
@pytest.mark.parametrize("options", [{}, {"cutoff": "chi-squared"}, {"cutoff_lvl": 0.99}])
def test_new_rows_equal_explain_under_the_group_fit(result, options):
    new_rows = synthetic.generate_intervals(20, 3, seed=5)
    for name in SIZES:
        table = po.explain_groups(new_rows, [name] * 20, fit=result.fit, **options).to_frame()
        expected = po.explain(new_rows, fit=result.fit[name], **options).to_frame()
        assert_frame_equal(table.drop(columns="group"), expected)


def test_unfittable_groups_and_missing_keys_are_listed_as_not_judged(data, regions):
    labels = regions.copy()
    labels.iloc[[40, 41]], labels.iloc[42] = "tiny", None
    with pytest.warns(po.PyintoutWarning) as caught:
        result = po.explain_groups(data, labels)
    assert result.notes == tuple(str(warning.message) for warning in caught)
    assert "'row42'" in result.notes[0]
    assert "1 of 4 groups (2 rows)" in result.notes[1]
    reasons = result.to_frame()["not_judged_reason"]
    assert "at least 3 rows" in reasons["row40"]
    assert reasons["row42"] == "the group key is missing"
    assert result.fit.failures == {"tiny": reasons["row40"]}
    assert "tiny" not in result.fit
    assert result.is_judged.sum() == len(data) - 4
    assert result.interactions(["row40"])["row40"].isna().all(axis=None)


def test_rows_of_an_unknown_group_are_listed_as_not_judged(data, result):
    with pytest.warns(po.PyintoutWarning, match="does not have the group: 'new'"):
        table = po.explain_groups(data.head(2), ["new", "large"], fit=result.fit).to_frame()
    assert table["not_judged_reason"].tolist() == ["the group is not in the fit", ""]
    assert table["is_outlier"].tolist() == [False, True]


def test_no_group_with_a_fit_is_not_an_error(data):
    with pytest.warns(po.PyintoutWarning):
        result = po.explain_groups(data.head(3), [1, 2, None])
    assert not result.is_judged.any()
    assert result.find_counterfactuals().empty
    assert "no group has a fit" in repr(result)


def test_by_names_an_index_level(data, regions, result):
    index = pd.MultiIndex.from_arrays([regions, data.index])
    indexed = data.relabelled(index, data.columns)
    expected = result.to_frame().drop(columns="region").set_axis(index)
    actual = po.explain_groups(indexed, "region")
    assert_frame_equal(actual.to_frame(), expected)
    assert_frame_equal(po.explain_groups(indexed, fit=actual.fit).to_frame(), expected)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_points_find_an_outlier_that_the_pooled_fit_misses(sales, convert):
    table = sales.drop(columns="shop")
    result = po.explain_groups(convert(table), "item", points=True)
    assert result.distance.idxmax() == 17
    assert result.find_counterfactuals([17])["variable"].tolist() == ["price"]
    assert not po.explain(po.IntData.from_points(table[["price", "quantity"]])).is_outlier[17]


def test_several_keys_are_matched_by_name(sales):
    expected = po.explain_groups(sales, ["item", "shop"], points=True)
    actual = po.explain_groups(sales, ["shop", "item"], points=True, fit=expected.fit)
    assert actual.distance.equals(expected.distance)
    assert actual.explanations["a", 3].distance.equals(expected.explanations[3, "a"].distance)


def test_table_keys_may_be_index_levels(sales):
    expected = po.explain_groups(sales, ["shop", "item"], points=True)
    actual = po.explain_groups(sales.set_index("shop", append=True), ["shop", "item"], points=True)
    np.testing.assert_array_equal(actual.distance, expected.distance)
    assert list(actual.to_frame().columns[:2]) == ["item", "distance"]


@pytest.mark.filterwarnings("ignore::pyintout.PyintoutWarning")
def test_by_accepts_an_index_level_of_a_repeated_index(sales):
    expected = po.explain_groups(sales, ["shop", "item"]).to_frame()
    indexed = sales.set_index("shop")
    actual = po.explain_groups(indexed, ["shop", "item"]).to_frame()
    assert actual.index.equals(indexed.index)
    pd.testing.assert_frame_equal(actual.reset_index(), expected.reset_index(drop=True))


def make_products():
    rng = np.random.default_rng(0)
    levels = np.repeat([1.0, 30, 30, 30, 30, 900], 40)
    table = pd.DataFrame({"product": np.repeat(list("abcdef"), 40), "seller": "x"})
    return table.assign(price=levels * rng.uniform(0.8, 1.2, 240), load=rng.uniform(5, 6, 240))


def test_variable_whose_level_differs_among_groups_takes_the_plain_logarithm():
    result = po.explain_groups(make_products(), "product", keep_columns="seller")
    assert [fit.scales.loc["price", "shift"] for fit in result.fit.values()] == [0] * 6
    assert result.remarks[0].startswith("On a log scale: 'price'")
    assert result.to_frame().columns[:3].tolist() == ["product", "seller", "distance"]
    plain = po.explain_groups(make_products(), "product", log_scale=False)
    assert (plain.remarks, plain.unused_columns) == ((), ("seller",))


@pytest.mark.usefixtures("dask_client")
def test_dask_decides_the_logarithm_from_the_groups_of_all_partitions():
    table = make_products()
    expected = po.explain_groups(table, "product", keep_columns="seller").to_frame()
    frame = dd.from_pandas(table, npartitions=6)
    actual = po.explain_groups(frame, "product", keep_columns="seller").compute()
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)


def test_signature_does_not_require_dask():
    code = "import sys, inspect, pyintout; sys.modules['dask'] = None; "
    assert "keep_columns" in run_python(code + "print(inspect.signature(pyintout.explain_groups))")


def test_key_named_like_a_result_column_gets_a_suffix(sales):
    table = sales.drop(columns="item").rename(columns={"shop": "side"})
    columns = po.explain_groups(table, "side", points=True).to_frame().columns
    assert list(columns[:2]) == ["side_", "distance"]


@pytest.mark.usefixtures("dask_client")
@pytest.mark.parametrize("points", [True, False])
def test_dask_equals_memory_on_a_repeating_index(sales, tmp_path, points):
    table = sales.drop(columns="shop").astype({"item": str})
    table.loc[[3, 4], "item"], table.loc[5, "price"] = ["rare", None], np.nan
    if not points:
        table = table.rename(columns={"price": "price_min"})
        table["price_max"] = table["price_min"] + table.pop("quantity").abs()
    for k in range(12):
        table[20 * k : 20 * k + 20].to_parquet(tmp_path / f"part{k:02}.parquet", index=False)
    frame = dd.read_parquet(tmp_path)
    with warnings.catch_warnings(action="ignore", category=po.PyintoutWarning):
        expected = po.explain_groups(table, "item", points=points)
    actual = po.explain_groups(frame, "item", points=points)
    assert actual.compute().to_csv(index=False) == expected.to_frame().to_csv(index=False)
    rejudged = po.explain_groups(frame, points=points, fit=expected.fit)
    distances = frame.assign(distance=rejudged["distance"]).compute()["distance"]
    np.testing.assert_array_equal(distances, expected.distance)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": None}, "by is required"),
        ({"by": "region"}, "no named level"),
        ({"by": ["a"] * 5}, "got 5 labels"),
        ({"cutoff": "median"}, "cutoff must be one of"),
        ({"cutoff_lvl": 2}, "cutoff_lvl"),
        ({"points": True}, "points does not apply"),
        ({"fit": "fit.json"}, "fit must be the fit of explain_groups"),
    ],
)
def test_rejects_invalid_arguments(data, regions, arguments, message):
    with pytest.raises(po.InputError, match=message):
        po.explain_groups(data, **{"by": regions} | arguments)


def test_rejects_a_mismatched_fit(data, regions, result):
    with pytest.raises(po.InputError, match="data is missing 'v2'"):
        po.explain_groups(data[["v0", "v1"]], regions, fit=result.fit)
    with pytest.raises(po.InputError, match=r"2 key.*the fit has 1: 'region'"):
        po.explain_groups(data, [regions, regions.rename("other")], fit=result.fit)
    for options in ({"cutoff": "median"}, {"cutoff_lvl": 2}, {"cutoff": "calibrated"}):
        with pytest.raises(po.InputError, match="cutoff"):
            po.explain_groups(data, regions, fit=result.fit, **options)


def test_variable_whose_spread_does_not_grow_with_its_level_keeps_its_scale():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"site": np.repeat(["a", "b"], 200)})
    table["load"] = np.concatenate([rng.uniform(0, 10, 200), rng.normal(50, 2, 200)])
    table.loc[0, "load"] = 30
    result = po.explain_groups(table, "site")
    assert np.flatnonzero(result.is_outlier[:200]).tolist() == [0]

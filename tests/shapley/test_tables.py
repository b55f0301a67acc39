"""`explain` on a table: its columns, its scales, and what the summary says about them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pyintout as po


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(200) + 500, "seller": list("ab") * 100})
    table = table.assign(price=rng.lognormal(size=200), weight=rng.normal(size=200))
    table.loc[[3, 4], "price"] = [1e6, np.nan]
    return table


def test_table_gives_the_result_of_its_numbers_and_names_the_other_columns(sales):
    result = po.explain(sales)
    expected = po.explain(po.IntData.from_points(sales[["price", "weight"]]))
    assert result.to_frame().equals(expected.to_frame())
    assert po.explain(pl.from_pandas(sales)).distance.equals(result.distance)
    assert result.unused_columns == ("id", "seller")
    assert "Columns not used: 'id', 'seller'." in repr(result)


def test_bounds_are_intervals_unless_points_is_set():
    cards = po.datasets.load_creditcard()
    table = cards.int_data.lower.add_suffix("_min").join(cards.int_data.upper.add_suffix("_max"))
    assert po.explain(table).data.columns.equals(cards.int_data.columns)
    assert po.explain(table, columns=["Gas", "Food"]).data.columns.tolist() == ["Gas", "Food"]
    fit = po.explain(table, points=True).fit
    assert po.explain(table, fit=fit).data.columns.equals(table.columns)
    with pytest.raises(po.InputError, match="has intervals and also 'count'"):
        po.explain(table.assign(count=1), columns=["Gas", "count"])


def test_fit_selects_its_variables(sales):
    fit = po.explain(sales).fit
    result = po.explain(sales.assign(label=1.5).iloc[:, ::-1], fit=fit, keep_columns="label")
    np.testing.assert_allclose(result.distance, fit.robust_dist)
    with pytest.raises(po.InputError, match="is missing 'weight'"):
        po.explain(sales.drop(columns="weight"), fit=fit)


def test_kept_columns_come_first(sales):
    table = sales.rename(columns={"seller": "limit"})
    frame = po.explain(table, keep_columns=["id", "limit"]).to_frame()
    assert frame.columns[:3].tolist() == ["id", "limit_", "distance"]
    assert frame["limit_"].tolist() == sales["seller"].tolist()
    with pytest.raises(po.InputError, match="could also be a variable"):
        po.explain(sales, keep_columns="price")
    frame = po.explain(sales, columns="price", keep_columns="price").to_frame()
    assert frame["price"].equals(sales["price"])


def test_repeated_labels_are_kept(sales):
    result = po.explain(sales.set_index("seller"))
    assert result.to_frame().index.tolist() == sales["seller"].tolist()
    assert "b" in result.find_counterfactuals().index
    assert result.with_unique_labels().distance.index[:3].tolist() == ["a", "b", "a (2)"]


def test_explanations_sum_to_the_distance_on_the_scaled_variables(sales):
    result = po.explain(sales, log_scale="price")
    fit, complete = result.fit, sales.dropna()
    scaled = complete[["price", "weight"]].assign(price=np.log(complete["price"])) - fit.mean_c
    expected = np.vecdot(scaled.to_numpy() @ np.linalg.inv(fit.cov), scaled.to_numpy())
    np.testing.assert_allclose(result.distance[complete.index], expected)
    np.testing.assert_allclose(result.shapley.sum(axis=1), result.distance)
    np.testing.assert_allclose(np.nansum(result.interactions(), axis=(1, 2)), result.distance)
    data = result.data.dropna()
    np.testing.assert_allclose(po.imah_dist(data, fit=fit), expected)
    np.testing.assert_allclose(po.int_shapley(data, fit=fit).sum(axis=1), expected)
    difference = scaled.loc[0] - scaled.loc[1]
    pair_distance = difference @ np.linalg.solve(fit.cov, difference)
    assert po.imah_dist_pairs(data, fit=fit).loc[0, 1] == pytest.approx(pair_distance)


def test_summary_names_the_variables_on_a_log_scale(sales):
    assert "On a log scale: 'price'." in repr(po.explain(sales))
    assert "log scale" not in repr(po.explain(sales, log_scale=False))
    with pytest.raises(po.InputError, match="log_scale does not apply with fit"):
        po.explain(sales, fit=po.fit_detector(sales), log_scale=False)


def test_summary_of_one_variable_has_no_pairs(sales):
    assert "top_pair" not in repr(po.explain(sales, columns="price"))


@pytest.mark.parametrize("is_cluster", [True, False])
def test_separated_cluster_is_named_as_a_second_regime(is_cluster):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 3))
    directions = [0, 1, 0] if is_cluster else np.sign(rng.normal(size=(20, 3)))
    values[:20] += 15 * np.array(directions)
    result = po.explain(pd.DataFrame(values, columns=list("abc")))
    assert result.is_outlier[:20].all()
    assert ("cluster, set apart by 'b': it may be a second regime" in repr(result)) == is_cluster


def test_many_flagged_rows_in_several_clusters_get_a_remark():
    values = np.random.default_rng(0).normal(size=400)
    values[:80] += np.repeat([-30, 30], 40)
    assert po.explain(values).remarks == (
        "20% of the rows are flagged: they may be of other regimes.",
    )


def test_table_and_file_have_the_same_variables(sales, tmp_path):
    table = sales.assign(empty=np.nan, is_new=np.arange(200) % 3 == 0)
    table.to_csv(tmp_path / "sales.csv", index=False)
    expected = po.explain_file(tmp_path / "sales.csv")
    assert po.explain(table).data.columns.tolist() == ["price", "weight", "is_new"]
    np.testing.assert_allclose(po.explain(table).distance, expected.distance)


def test_column_without_values_in_new_rows_is_missing():
    data = po.datasets.load_creditcard().int_data
    table = data.lower.add_suffix("_min").join(data.upper.add_suffix("_max"))
    result = po.explain(table[:3].assign(Gas_min=None, Gas_max=None), fit=po.fit_detector(table))
    assert result.to_frame()["missing_variables"].tolist() == ["Gas"] * 3

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyintout as po
from pyintout._utils import arrays
from tests import synthetic


def remove_intervals(data, missing_mask):
    centers = np.where(missing_mask, np.nan, data.center_values)
    parts = centers, data.range_values, data.latent, data.index, data.columns
    return po.IntData.from_centers(*parts, allow_missing=True)


def create_incomplete_data(case="General"):
    """Row 0 is an outlier that misses v1, row 10 misses v0 and v3, and row 11 misses all."""
    missing_mask = np.zeros((60, 4), dtype=bool)
    missing_mask[0, 1] = missing_mask[10, [0, 3]] = missing_mask[11] = True
    return remove_intervals(synthetic.generate_intervals(60, 4, case, shifted=2), missing_mask)


def test_complete_rows_have_the_verdicts_of_the_table_without_incomplete_rows():
    data = create_incomplete_data()
    expected = po.explain(data.dropna()).to_frame()
    table = po.explain(data).to_frame()
    assert table.index.equals(data.index)
    pd.testing.assert_frame_equal(table.loc[expected.index], expected)
    assert (expected[["missing_variables", "not_judged_reason"]] == "").all(axis=None)


@pytest.mark.parametrize("case", synthetic.LATENT_CASES)
@pytest.mark.parametrize("label", ["row0", "row10"])
def test_incomplete_row_is_judged_under_the_observed_block_of_the_covariance(case, label):
    data = create_incomplete_data(case)
    result = po.explain(data)
    fit, names = result.fit, data.columns[~data.isna().loc[label]]
    arguments = (
        data.loc[[label], names],
        fit.mean_c[names],
        fit.mean_r[names],
        fit.cov.loc[names, names],
    )
    expected = po.int_shapley(*arguments).loc[label]
    pd.testing.assert_series_equal(result.shapley.loc[label], expected.reindex(data.columns))
    assert result.distance[label] == pytest.approx(expected.sum())
    interactions = po.int_shapley_interaction(*arguments)[label]
    pd.testing.assert_frame_equal(
        result.interactions()[label], interactions.reindex(data.columns, columns=data.columns)
    )
    terms = po.int_shapley_decomp(*arguments)[label].reindex(columns=data.columns)
    pd.testing.assert_frame_equal(result.decomposition()[label], terms)
    factor = stats.chi2.ppf(0.975, len(names)) / stats.chi2.ppf(0.975, 4)
    assert result.limit[label] == pytest.approx(factor * fit.threshold.new_row_limit)


def test_table_lists_missing_variables_and_rows_that_are_not_judged():
    result = po.explain(create_incomplete_data())
    table = result.to_frame().loc[["row0", "row10", "row11"]]
    assert table["missing_variables"].tolist() == ["v1", "v0, v3", "v0, v1, v2, v3"]
    assert table["is_outlier"].tolist() == [True, False, False]
    assert table["not_judged_reason"].tolist() == ["", "", "all variables are missing"]
    assert not table["in_fit"].any()
    assert table.loc["row11", ["distance", "limit", "top_variable", "top_pair"]].isna().all()
    assert result.data.index[~result.is_judged].tolist() == ["row11"]
    assert "1 not judged" in repr(result)
    assert result.top_pairs(order="absolute").loc["row10"].tolist()[:2] == ["v1", "v2"]
    assert result.find_counterfactuals(["row11"]).empty


@pytest.mark.parametrize("missing_count", [1, 3])
def test_clean_incomplete_rows_are_rarely_flagged(missing_count):
    points = np.random.default_rng(0).normal(size=(2200, 4))
    points[200:, :missing_count] = np.nan
    data = po.IntData.from_points(points, allow_missing=True)
    assert po.explain(data[200:], fit=po.explain(data[:200]).fit).is_outlier.mean() < 0.04


def test_imcd_error_names_the_variables_to_drop():
    missing_mask = np.zeros((40, 4), dtype=bool)
    missing_mask[2:, 2] = missing_mask[:30, 0] = missing_mask[39, 1] = True
    data = remove_intervals(synthetic.generate_intervals(40, 4), missing_mask)
    with pytest.raises(
        po.InputError, match="0 of 40 rows are complete; drop 'v2', 'v0' to make 39"
    ):
        po.explain(data, cutoff="farness")
    assert po.explain(data[["v1", "v3"]], cutoff="farness").is_judged.all()
    result = po.explain(data)
    assert result.is_judged.all()
    assert result.remarks == ("Too few values to fit: 'v2'.",)
    assert result.to_frame()["missing_variables"].str.contains("v2").all()


def test_only_imcd_excludes_incomplete_rows_and_warns():
    missing_mask = np.zeros((60, 3), dtype=bool)
    missing_mask[20:, 1] = True
    data = remove_intervals(synthetic.generate_intervals(60), missing_mask)
    with pytest.warns(po.PyintoutWarning, match="IMCD excludes most rows"):
        assert len(po.explain(data, cutoff="farness").fit.final_z) == 20
    fit = po.explain(data).fit
    assert (len(fit.final_z), fit.threshold.reason) == (60, "incomplete")


@pytest.mark.parametrize(
    "function", [po.imcd, po.imah_dist, po.int_shapley, po.int_shapley_interaction]
)
def test_r_functions_reject_missing_intervals_and_name_dropna(function):
    with pytest.raises(po.InputError, match=r"dropna\(\)"):
        function(create_incomplete_data())


def test_interaction_frames_concatenate_to_the_long_form(monkeypatch):
    result = po.explain(create_incomplete_data())
    expected = result.interactions().to_frame()
    monkeypatch.setattr(arrays, "_BLOCK_VALUE_COUNT", 16 * 7)
    frames = list(result.iter_interaction_frames())
    assert max(map(len, frames)) == 16 * 7
    pd.testing.assert_frame_equal(pd.concat(frames, ignore_index=True), expected)

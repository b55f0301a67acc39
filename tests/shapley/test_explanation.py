import pickle
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pyintout as po
from tests.synthetic import generate_intervals, replace_values

CUTOFFS = ["farness", "adjbox", "chi-squared", "F-dist"]
DATA = generate_intervals(60, 4, shifted=3)
FIT = po.imcd(DATA)


@pytest.mark.parametrize("cutoff", CUTOFFS)
def test_named_cutoff_flags_equal_those_of_int_outliers(cutoff):
    result = po.explain(DATA, cutoff=cutoff)
    expected = po.int_outliers(FIT.robust_dist, cutoff, p=4, z=FIT.final_z)
    assert result.is_outlier.equals(expected.is_outlier)
    assert result.to_frame().equals(po.explain(DATA, fit=FIT, cutoff=cutoff).to_frame())


@pytest.mark.parametrize("cutoff", CUTOFFS)
def test_a_rows_verdict_does_not_depend_on_its_batch(cutoff):
    batch = po.explain(DATA, fit=FIT, cutoff=cutoff).to_frame()
    for label in ("row1", "row30"):
        single = po.explain(DATA.loc[label], fit=FIT, cutoff=cutoff).to_frame()
        pd.testing.assert_frame_equal(single, batch.loc[[label]])


def test_the_table_names_the_variable_and_the_pair():
    centers = DATA.center_values.copy()
    centers[20, 2] += 30
    result = po.explain(replace_values(DATA, centers))
    row, pair = result.to_frame().loc["row20"], result.interactions("row20").top_pairs().iloc[0]
    assert (row.is_outlier, row.side, row.in_fit, row.top_variable) == (True, "above", False, "v2")
    assert row.top_pair == f"{pair.variable_1} × {pair.variable_2}"
    assert row.top_interaction == pytest.approx(pair.interaction)
    assert row.filter(like="shapley_").sum() == pytest.approx(row.distance)
    assert result.decomposition(result.is_outlier)["row20"].sum()["v2"] == pytest.approx(
        row.top_shapley
    )
    assert "row20" in repr(result)
    assert pickle.loads(pickle.dumps(result)).to_frame().equals(result.to_frame())


def test_a_new_row_is_outside_the_fit_even_under_an_old_label():
    new = po.explain(generate_intervals(60, 4, seed=1), fit=FIT, cutoff="F-dist").to_frame()
    old = po.explain(DATA, fit=FIT, cutoff="F-dist").to_frame()
    assert old["in_fit"].equals(FIT.final_z)
    assert not new["in_fit"].any()
    assert (new["limit"] == old["limit"].max()).all()


def test_side_is_below_for_a_row_under_the_lower_fence():
    table = po.explain(po.int_mean(DATA.loc[FIT.final_z]), fit=FIT, cutoff="adjbox", cutoff_lvl=0.5)
    row = table.to_frame().iloc[0]
    assert (row.is_outlier, row.side) == (True, "below")
    assert row.distance < row.limit


def test_one_variable_under_an_imcd_fit_uses_the_upper_fence():
    data = generate_intervals(200, 1, shifted=10)
    result = po.explain(data, fit=po.imcd(data))
    fences = po.int_outliers(result.fit.robust_dist, "adjbox").cutoff_value
    assert (result.cutoff, result.cutoff_value) == ("adjbox", fences[1])
    assert result.is_outlier.iloc[:10].all()
    assert result.to_frame()["top_pair"].isna().all()


def test_small_table_warning_is_issued_once_and_stored_in_notes():
    data = generate_intervals(16, 10)
    with pytest.warns(po.PyintoutWarning):
        fit = po.imcd(data, cutoff="chi-squared")
    with pytest.warns(po.PyintoutWarning, match="exactly the n − m") as caught:
        result = po.explain(data, fit=fit, cutoff="chi-squared")
    assert result.notes == tuple(str(warning.message) for warning in caught)


def test_html_representation_escapes_labels():
    data = po.int_data(DATA, obs_names=[f"<b>{i}" for i in range(60)])
    assert "&lt;b&gt;0" in po.explain(data)._repr_html_()


def test_to_frame_does_not_store_all_interactions(monkeypatch):
    monkeypatch.setattr("pyintout._utils.threads.count_usable_cores", lambda: 2)
    fit, data = po.imcd(generate_intervals(300, 40), m=300), generate_intervals(10000, 40)
    tracemalloc.start()
    po.explain(data, fit=fit).to_frame()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 10000 * 40 * 40 / 4


CELLS = st.integers(0, 5).map(float) | st.floats(0, 1e6) | st.sampled_from([1e-300, 1e100])


@pytest.mark.filterwarnings("ignore::pyintout.PyintoutWarning")
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 25), st.sampled_from([2, 4, 6])),
        elements=CELLS,
        fill=st.nothing(),
    ),
    st.sampled_from([*CUTOFFS, "calibrated", None]),
)
def test_any_table_gives_a_finite_answer_or_a_clear_error(table, cutoff):
    try:
        result = po.explain(po.int_data(table, "AllCen_AllRng"), cutoff=cutoff)
    except ValueError as error:
        assert re.search("IMCD|farness|m must|F-dist|overflows|underflows|at least 3", str(error))  # noqa: PT017
        return
    assert np.isfinite(result.to_frame()[["distance", "limit", "top_shapley"]]).all(axis=None)


def test_mutating_returned_objects_does_not_change_the_result():
    data = generate_intervals(60, 4, shifted=3)
    fit = po.imcd(data)
    result = po.explain(data, fit=fit)
    before = result.to_frame()
    for part in (fit.robust_dist, fit.cov, result.distance, result.shapley):
        part *= 0.5
    result.to_frame().index.name = "who"
    assert data.index.name is None
    assert result.to_frame().equals(before)
    assert po.explain(data, fit=fit).to_frame().equals(before)


@pytest.mark.parametrize("flat", [False, True])
def test_rows_labeled_by_tuples(flat):
    labels = pd.MultiIndex.from_product([list("abc"), range(20)], names=["distance", "limit"])
    result = po.explain(po.int_data(DATA, obs_names=labels.to_flat_index() if flat else labels))
    assert result.data.loc["a", 6].shape == (1, 4)
    assert result.data.loc[("a", 6), "v1"].shape == (1, 1)
    assert result.interactions(("a", 6))["a", 6].sum().sum() == pytest.approx(
        FIT.robust_dist["row6"]
    )
    assert "of 60 rows flagged" in repr(result)


def test_fit_passed_as_numbers_raises_an_error_naming_its_keyword():
    with pytest.raises(TypeError, match=r"mean_c must be numbers; got ImcdFit.*fit="):
        po.int_shapley(DATA, FIT)


def test_top_pair_is_missing_where_no_interaction_is_positive():
    points = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 50)
    points[:2] = [[9, 9], [2, -2]]
    table = po.explain(po.IntData.from_points(pd.DataFrame(points, columns=["a", "b"]))).to_frame()
    assert table.loc[0, ["top_pair", "top_interaction"]].isna().all()
    assert table.loc[1, "top_pair"] == "a × b"
    assert (table["top_interaction"].dropna() > 0).all()

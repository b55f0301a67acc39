import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pyintout as po

TABLE = pd.DataFrame({"x_min": [1.0, 2], "x_max": [3.0, 5]}, ["a", "b"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(x_min=[1, 6]), "lower bound above upper bound in 'x' at row 'b'"),
        (TABLE.assign(x_min=[1, np.nan]), "missing or infinite bound in 'x' at row 'b'"),
        (TABLE.assign(x_max=[np.inf, 5]), "missing or infinite bound in 'x' at row 'a'"),
        (pd.DataFrame({"x_C": [1], "x_R": [-1]}), "negative range in 'x' at row 0"),
        (TABLE.set_axis(["a", "a"]), "row label must be unique; repeated: 'a'"),
        (TABLE.iloc[:0], "at least one row"),
        (np.ones(4), "table of rows and columns"),
    ],
)
def test_invalid_intervals_raise_with_location(table, message):
    with pytest.raises(ValueError, match=message):
        po.int_data(table)


def test_path_error_names_read_intervals():
    with pytest.raises(TypeError, match="read_intervals"):
        po.int_data("table.csv")


def test_labels():
    unlabeled = TABLE.reset_index(drop=True)
    assert po.int_data(unlabeled).index.equals(pd.RangeIndex(2))
    assert po.int_data(unlabeled.assign(kind="k", site=["u", "v"])).index.tolist() == ["u", "v"]
    assert po.int_data(unlabeled.assign(site=["007", "08"])).index.tolist() == ["007", "08"]
    assert po.int_data(TABLE.assign(site=["u", "v"])).index.tolist() == ["a", "b"]
    renamed = po.int_data(TABLE, var_names=["heat"], obs_names=["p", "q"])
    assert (renamed.columns.tolist(), renamed.index.tolist()) == (["heat"], ["p", "q"])
    with pytest.raises(ValueError, match="3 row labels where 2 are needed"):
        po.int_data(TABLE, obs_names=["p", "q", "r"])


def test_unused_numeric_column_warns():
    with pytest.warns(po.PyintoutWarning, match="left out column 'count'"):
        assert po.int_data(TABLE.assign(count=[4, 5])) == po.int_data(TABLE)


def test_the_input_is_neither_changed_nor_shared():
    values = np.array([[1.0, 3], [2, 5]])
    data = po.int_data(values)
    values[:] = 0
    assert data.upper.iloc[:, 0].tolist() == [3, 5]


@pytest.mark.parametrize("names", [["a_from", "a_to", "b_from", "b_to"], ["a1", "a2", "b1", "b2"]])
def test_unknown_names_in_variable_order_require_seq(names):
    table = pd.DataFrame([[1, 2, 5, 8]], columns=names)
    with pytest.raises(ValueError, match=r"variable by variable.*seq="):
        po.int_data(table)
    assert po.int_data(table, "LbUb_VarbyVar").upper.to_numpy().tolist() == [[2, 8]]


def test_other_unknown_names_get_the_default_order_and_a_warning():
    with pytest.warns(po.PyintoutWarning, match=r"bounds are \[id, b\], \[a, c\]"):
        po.int_data(pd.DataFrame([[1, 2, 5, 8]], columns=["id", "a", "b", "c"]))
    assert po.int_data(pd.DataFrame([[1, 2, 5, 8]], columns=["V1", "V2", "V3", "V4"])).shape == (
        1,
        2,
    )


def test_renaming_keeps_the_latent_settings_and_the_counts():
    data = po.int_data([[1, 2], [3, 5]], latent_dist="Triang", nb_micro_units=[7, 9])
    renamed = po.int_data(data, var_names=["x"], obs_names=["a", "b"])
    assert (renamed.latent_dist, renamed.nb_micro_units["b"]) == ("Triang", 9)
    assert po.int_data(data, latent_dist="Unif").latent_param == [1 / 12]


def test_new_settings_leave_the_numbers_of_interval_data_alone():
    narrow = po.int_data([[1e12, 1e-5]], "AllCen_AllRng", nb_micro_units=[7])
    redone = po.int_data(narrow, latent_dist="Triang", var_names=["x"])
    assert redone.ranges["x"].tolist() == [1e-5]
    assert redone.nb_micro_units.tolist() == [7]
    assert po.int_data(po.int_data([[0.1, 0.7]]), latent_dist="Triang").lower.iloc[0, 0] == 0.1


def test_unused_numeric_column_may_have_missing_values():
    with pytest.warns(po.PyintoutWarning, match="left out column 'weight'"):
        assert po.int_data(TABLE.assign(weight=[9.5, np.nan])) == po.int_data(TABLE)


def test_allow_missing_keeps_missing_intervals():
    data = po.int_data(TABLE.assign(x_min=[1, np.nan]), allow_missing=True)
    assert data.isna()["x"].tolist() == [False, True]


@pytest.mark.parametrize("create_table", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_polars_and_arrow_columns_are_paired_by_name(create_table):
    columns = {"site": ["u"], "a_min": [1], "a_max": [2], "b_min": [3], "b_max": [4]}
    data = po.int_data(create_table(columns))
    assert data.upper.to_dict() == {"a": {"u": 2}, "b": {"u": 4}}

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyintout as po

LOWER, UPPER = np.array([[1.0, 10], [2, 20]]), np.array([[3.0, 14], [2, 26]])
CENTERS, RANGES = (LOWER + UPPER) / 2, UPPER - LOWER
NAMED = pd.DataFrame({"a_min": [1, 2], "a_max": [3, 2], "b_min": [10, 20], "b_max": [14, 26]})


def assert_bounds(data):
    assert_array_equal(data.lower, LOWER)
    assert_array_equal(data.upper, UPPER)


@pytest.mark.parametrize(
    ("seq", "values"),
    [
        (None, np.hstack([LOWER, UPPER])),
        ("AllLb_AllUb", np.hstack([LOWER, UPPER])),
        ("AllCen_AllRng", np.hstack([CENTERS, RANGES])),
        ("LbUb_VarbyVar", np.dstack([LOWER, UPPER]).reshape(2, 4)),
        ("CenRng_VarbyVar", np.dstack([CENTERS, RANGES]).reshape(2, 4)),
    ],
)
def test_each_seq(seq, values):
    assert_bounds(po.int_data(values, seq))


@pytest.mark.parametrize(
    "table",
    [
        NAMED,
        NAMED[["a_max", "b_min", "a_min", "b_max"]],
        NAMED.astype(str),
        NAMED.astype("Int64"),
        NAMED.astype("float32"),
        NAMED.set_axis(pd.MultiIndex.from_product([["a", "b"], ["min", "max"]]), axis=1),
        pd.DataFrame({"a": ["[1, 3]", "[2 : 2]"], "b.Centers": [12, 23], "b.Ranges": [4, 6]}),
        po.int_data(NAMED).to_frame(),
    ],
)
def test_columns_are_paired_by_name_where_r_pairs_them_by_position(table):
    data = po.int_data(table)
    assert_bounds(data)
    assert data.columns.tolist() == ["a", "b"]


def test_matching_seq_uses_variable_names():
    assert po.int_data(NAMED, "LbUb_VarbyVar") == po.int_data(NAMED)


@pytest.mark.parametrize(
    ("table", "seq", "message"),
    [
        (NAMED, "AllLb_AllUb", "contradicts the column names"),
        (NAMED, "CenRng_VarbyVar", "contradicts the column names"),
        (NAMED, "LbUb", "seq must be one of"),
        (NAMED.drop(columns="b_max"), None, "'b_min' is named like one bound of an interval"),
        (np.ones((2, 3)), None, "two columns of numbers for each variable, and there are 3"),
        (NAMED.assign(b_max=[14, "x"]), None, "'x' in column 'b_max' at row 1"),
    ],
)
def test_invalid_layout_raises(table, seq, message):
    with pytest.raises(ValueError, match=message):
        po.int_data(table, seq)

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

import pyintout as po
from tests.synthetic import generate_intervals

BOUNDS = pd.DataFrame(
    {"a_min": [0.1, 1, 2], "a_max": [0.7, 3, 2], "b_min": [5, 6, 7], "b_max": [6, 8, 9]},
    index=["x", "y", "z"],
)
DATA = po.int_data(BOUNDS, latent_dist=["Unif", "InvTri"], nb_micro_units=[4, 5, 6])


def test_preserves_bounds_and_strips_name_suffixes():
    assert DATA.lower["a"].equals(BOUNDS["a_min"])
    assert DATA.upper["a"].equals(BOUNDS["a_max"])
    assert DATA.centers["b"].tolist() == [5.5, 7, 8]
    assert DATA.ranges["b"].tolist() == [1, 2, 2]


def test_is_immutable():
    table = BOUNDS.to_numpy(copy=True)
    data = po.int_data(table, "LbUb_VarbyVar")
    table[:] = 0
    lower = data.lower
    lower.iloc[0, 0] = 99
    assert data.lower.iloc[0, 0] == 0.1
    for version in (data, data.head(2), copy.deepcopy(data), pickle.loads(pickle.dumps(data))):
        assert not version.center_values.flags.writeable
        assert not version.latent.means.flags.writeable
    with pytest.raises(AttributeError):
        data.index = [1, 2, 3]


@pytest.mark.parametrize(
    "selected",
    [
        DATA.loc["y":],
        DATA.loc[["y", "z"], :],
        DATA.iloc[[-2, -1]],
        DATA[1:],
        DATA[[False, True, True]],
        DATA[(DATA.centers["a"] > 1)[::-1]],
        DATA.tail(2),
    ],
)
def test_selects_rows_as_pandas_does(selected):
    assert selected.lower.equals(DATA.lower.iloc[1:])
    assert selected.nb_micro_units.tolist() == [5, 6]
    assert selected.latent_dist == ("Unif", "InvTri")


def test_selected_variables_keep_their_own_latent_settings():
    assert DATA[["b", "a"]].latent_dist == ("InvTri", "Unif")
    assert DATA["b"] == DATA.loc[:, "b"] == DATA.iloc[:, 1]
    assert DATA["b"].latent_param[0].item() == pytest.approx(0.5)


def test_rejects_invalid_selections():
    with pytest.raises(KeyError):
        DATA.loc["w"]
    with pytest.raises(ValueError, match="repeated: 'x'"):
        DATA.loc[["x", "x"]]
    with pytest.raises(ValueError, match="has 0 row"):
        po.mallows_dist(DATA.head(0))


def test_concat_matches_variables_by_name():
    joined = po.IntData.concat([DATA.head(1), DATA.tail(2)[["b", "a"]]])
    assert joined == DATA
    assert joined.nb_micro_units.tolist() == [4, 5, 6]


def test_concat_renumbers_unlabeled_rows():
    part = po.int_data([[0, 1], [2, 3]])
    assert po.IntData.concat([part, part]).index.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (DATA, "row label must be unique"),
        (DATA["a"], "part 1 is missing 'b'"),
        (po.int_data(BOUNDS, obs_names=[1, 2, 3]), "latent parameters of part 1 differ"),
    ],
)
def test_concat_rejects_incompatible_parts(other, message):
    with pytest.raises(ValueError, match=message):
        po.IntData.concat([DATA, other])


def test_equality_covers_values_labels_and_latent_moments():
    uniform = po.int_data(BOUNDS)
    assert uniform.with_latent(DATA.latent) == DATA != uniform
    assert uniform != po.int_data(BOUNDS + 1)
    assert uniform != po.int_data(BOUNDS, var_names=["a", "c"])
    assert uniform != "a table"


@pytest.mark.parametrize("data", [DATA, generate_intervals()])
def test_round_trips(data):
    frame = data.to_frame()
    assert frame.iloc[0, 0].closed == "both"
    assert po.int_data(frame, latent_param=data.latent_param) == data
    assert pickle.loads(pickle.dumps(data)) == data


def test_describe():
    assert DATA.describe().loc[("ranges", "max"), "b"] == 2
    assert DATA.describe().loc[("centers", "50%"), "b"] == 7


def test_prints_as_intervals():
    assert "[0.1, 0.7]" in repr(DATA)
    assert repr(DATA).endswith("[3 rows x 2 intervals; latent: General, Unif/InvTri]")
    long = repr(generate_intervals(1000))
    assert len(long.splitlines()) == 14
    assert "row999" in long


def test_html_repr_escapes_labels():
    page = po.int_data(BOUNDS, var_names=["<script>", "b"])._repr_html_()
    assert "&lt;script&gt;" in page
    assert "[0.1, 0.7]" in page


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (9, "lower bound above upper bound in 'a' at row 'y'.*sort_bounds"),
        (np.nan, "missing or infinite bound in 'a' at row 'y'"),
        (-np.inf, "missing or infinite bound in 'a' at row 'y'"),
        (-1e200, "beyond ±1e\\+140 in 'a' at row 'y'"),
    ],
)
def test_error_names_invalid_cell(value, message):
    table = BOUNDS.copy()
    table.loc["y", "a_min"] = value
    with pytest.raises(ValueError, match=message):
        po.int_data(table)


def test_rejects_negative_range():
    with pytest.raises(ValueError, match="negative range in 0 at row 1"):
        po.int_data([[0, 1], [0, -1]], "AllCen_AllRng")


@pytest.mark.parametrize("dtype", ["int32", "float32", "Int64", "Float64", "object"])
def test_takes_any_numeric_type_and_memory_layout(dtype):
    whole = BOUNDS.mul(10).round()
    assert po.int_data(whole.astype(dtype)) == po.int_data(whole)
    strided = np.repeat(whole.to_numpy(), 2, axis=1)[:, ::2]
    strided.setflags(write=False)
    assert np.array_equal(po.int_data(strided, "LbUb_VarbyVar").upper, po.int_data(whole).upper)


def test_scikit_learn_splits_int_data():
    train, test = train_test_split(DATA, test_size=1, shuffle=False)
    assert (train, test) == (DATA.head(2), DATA.tail(1))
    assert DATA.take([1], axis=1) == DATA["b"]

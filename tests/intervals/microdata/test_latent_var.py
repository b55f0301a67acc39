import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyintout as po

NAN = np.nan
RECORDS = pd.DataFrame(
    {"site": list("bbbaa"), "x": [0, 1, 6, 12, NAN], "y": [3, 3, 3, 5, 8]}, index=list("vwxyz")
)
BOUNDS = pd.DataFrame(
    {"x_min": [10, 0], "x_max": [20, 4], "y_min": [0, 3], "y_max": [8, 3]}, index=["a", "b"]
)
EXPECTED = pd.DataFrame(
    {"x": [NAN, -0.5, 2, -0.6, NAN], "y": [NAN, NAN, NAN, 0.25, NAN]}, index=RECORDS.index
)


@pytest.mark.parametrize(
    ("macrodata", "options"),
    [
        (BOUNDS, {}),
        (BOUNDS.iloc[::-1, ::-1], {}),
        (BOUNDS.iloc[::-1], {"agrlevels": ["a", "b"]}),
        (BOUNDS.assign(z_min=0, z_max=1), {}),
        (BOUNDS.set_axis(["first", "second"]), {"agrlevels": ["a", "b"]}),
        (BOUNDS.to_numpy(), {"seq": "LbUb_VarbyVar"}),
        (BOUNDS.to_numpy()[::-1], {"seq": "LbUb_VarbyVar", "agrlevels": ["b", "a"]}),
        ([[15, 4, 10, 8], [2, 3, 4, 0]], {"seq": "AllCen_AllRng"}),
    ],
)
def test_aligns_rows_and_variables_by_label(macrodata, options):
    pd.testing.assert_frame_equal(
        po.get_latent_var(RECORDS, macrodata, "site", **options), EXPECTED
    )


def test_a_group_without_an_interval_has_missing_values():
    with pytest.warns(po.PyintoutWarning, match="no row for the groups 'b'"):
        latent = po.get_latent_var(RECORDS, po.int_data(BOUNDS[:1]), "site")
    pd.testing.assert_frame_equal(latent, EXPECTED[3:].reindex(RECORDS.index))


def test_groups_numbered_from_zero_are_labels_not_positions():
    table = pd.DataFrame({"g": [0, 0, 1, 1], "x": [0, 4, 10, 20]})
    new = pd.DataFrame({"g": [1, 2], "x": [15, 15]})
    with pytest.warns(po.PyintoutWarning, match="no row for the groups 2"):
        latent = po.get_latent_var(new, po.micro2int_data(table, "g"), "g")
    np.testing.assert_array_equal(latent["x"], [0, NAN])


@pytest.mark.parametrize(
    ("macrodata", "options", "message"),
    [
        (BOUNDS.set_axis(["c", "d"]), {}, "no row for the groups 'a', 'b'.*agrlevels"),
        (BOUNDS.to_numpy()[:1], {"seq": "LbUb_VarbyVar"}, "1 unlabeled rows for 2 groups"),
        (BOUNDS, {"agrlevels": ["a"]}, "2 distinct labels"),
        (BOUNDS, {"agrlevels": ["a", "a"]}, "2 distinct labels"),
        (BOUNDS.iloc[:, :2], {}, "macrodata is missing 'y'"),
        (BOUNDS, {"endpoint_tol": -1}, "endpoint_tol"),
    ],
)
def test_rejects_invalid_arguments(macrodata, options, message):
    with pytest.raises(ValueError, match=message):
        po.get_latent_var(RECORDS, macrodata, "site", **options)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(-999, 999)), min_size=1, max_size=40),
    st.floats(1e-3, 1e3),
    st.floats(-1e6, 1e6),
)
def test_latent_values_reconstruct_interior_records(rows, scale, shift):
    groups, steps = np.array(rows).T
    values = steps * scale + shift
    data = po.micro2int_data(values, groups)
    latent = po.get_latent_var(values, data, groups)[0].to_numpy()
    lower, upper = (bounds.loc[groups, 0].to_numpy() for bounds in (data.lower, data.upper))
    inner = (lower < values) & (values < upper)
    np.testing.assert_array_equal(~np.isnan(latent), inner)
    rebuilt = (lower + upper) / 2 + latent * (upper - lower) / 2
    np.testing.assert_allclose(rebuilt[inner], values[inner], rtol=0, atol=1e-9)

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pyintout as po

BOUNDS = pd.DataFrame({"a_min": [0, 1], "a_max": [2, 4], "b_min": [1, 1], "b_max": [3, 9]})


@pytest.fixture
def umicro():
    rng = np.random.default_rng(0)
    values = {"a": 2 * rng.beta(2, 3, 200) - 1, "b": 2 * rng.beta(0.8, 0.6, 200) - 1}
    return pd.DataFrame(values).mask(rng.random((200, 2)) < 0.1)


@pytest.mark.parametrize(
    ("options", "case", "dist"),
    [
        ({}, "U_id_symmetric", "Unif"),
        ({"latent_case": "U_id"}, "U_id", "Unif"),
        ({"latent_case": "General"}, "General", "Unif"),
        ({"latent_dist": ["TNorm", "TNorm"]}, "U_id_symmetric", "TNorm"),
        ({"latent_dist": "Triang", "triang_param": 0.5}, "U_id", "Triang"),
        ({"latent_dist": "Beta", "beta_param_a": [1, 2]}, "General", "Beta"),
        ({"latent_dist": ["Unif", "InvTri"]}, "General", ("Unif", "InvTri")),
    ],
)
def test_the_default_case_is_the_narrowest_that_fits(options, case, dist):
    data = po.int_data(BOUNDS, **options)
    assert (data.latent_case, data.latent_dist) == (case, dist)


def test_latent_values_change_the_default_only_in_the_general_case(umicro):
    assert po.get_latent_param(umicro=umicro).latent_param == [1 / 12]
    assert po.get_latent_param("General", umicro=umicro).latent_dist == "KDE"
    assert po.get_latent_param(latent_dist="KDE", umicro=umicro).latent_case == "General"


def test_the_identical_cases_import_no_scipy():
    code = (
        "import sys, pyintout as po\n"
        "for dist in 'Unif Triang TNorm InvTri Beta Degenerated'.split():\n"
        "    po.micro2int_data([[1, 2], [3, 4]], ['a', 'a'], latent_dist=dist)\n"
        "assert not {'scipy.special', 'pyvinecopulib', 'dask'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_latent_param_overrides_other_options():
    data = po.int_data(BOUNDS, latent_param=[0.05], latent_dist="KDE", estimate_dist_param=True)
    assert (data.latent_param, data.latent_dist) == ([0.05], "KDE")


def test_scalar_parameter_is_broadcast():
    actual = po.get_latent_param("General", "Triang", 0.6, p=3)
    np.testing.assert_allclose(actual.latent_param[0], np.full((3, 3), 1.36 / 6))
    np.testing.assert_allclose(actual.latent_param[1], np.eye(3) * 0.2)
    assert (actual.triang_param, actual.beta_param_a, actual.beta_param_b) == (0.6, 1, 1)


def test_estimates_distribution_parameters(umicro):
    actual = po.get_latent_param(None, ["Triang", "Beta"], umicro=umicro, estimate_dist_param=True)
    a, b, *_ = stats.beta.fit(umicro["b"].dropna(), floc=-1, fscale=2)
    np.testing.assert_allclose(actual.triang_param, [3 * umicro["a"].mean(), np.nan])
    np.testing.assert_allclose(actual.beta_param_a, [np.nan, a], rtol=1e-7)
    np.testing.assert_allclose(actual.beta_param_b, [np.nan, b], rtol=1e-7)
    parameters = actual.triang_param, actual.beta_param_a, actual.beta_param_b
    again = po.get_latent_param(actual.latent_case, actual.latent_dist, *parameters)
    np.testing.assert_array_equal(again.latent_param, actual.latent_param)


@given(st.floats(0.2, 200), st.floats(0.2, 200), st.integers(3, 50))
def test_beta_estimate_maximizes_likelihood(a, b, n):
    x = stats.beta(a, b).ppf(np.linspace(0.1, 0.9, n))
    actual = po.get_latent_param("U_id", "Beta", umicro=2 * x - 1, estimate_dist_param=True)
    nudges = 1 + 1e-3 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, -1]])
    shapes = nudges * [actual.beta_param_a, actual.beta_param_b]
    assert stats.beta.logpdf(x, shapes[:, :1], shapes[:, 1:]).sum(axis=1).argmax() == 0


def test_identical_variables_pool_their_latent_values(umicro):
    pooled = umicro.to_numpy().ravel()
    actual = po.get_latent_param("U_id", "KDE", umicro=umicro)
    assert actual.latent_param == pytest.approx([np.nanmean(pooled**2) / 4, np.nanmean(pooled)])
    actual = po.get_latent_param("U_id", "Triang", umicro=umicro, estimate_dist_param=True)
    assert actual.triang_param == pytest.approx(3 * np.nanmean(pooled))
    symmetric = po.get_latent_param("U_id_symmetric", "KDE", umicro=np.r_[pooled, -pooled])
    assert symmetric.latent_param == pytest.approx([np.nanmean(pooled**2) / 4])


def test_labeled_arguments_are_matched_by_name(umicro):
    kde = po.int_data(BOUNDS, latent_case="General", umicro=umicro.to_numpy())
    for labeled in (umicro[["b", "a"]], umicro.assign(c=0.0)[["c", "b", "a"]]):
        assert po.int_data(BOUNDS, latent_case="General", umicro=labeled) == kde
    swapped = [pd.DataFrame(x, ["a", "b"], ["a", "b"]).iloc[::-1, ::-1] for x in kde.latent_param]
    assert po.int_data(BOUNDS, latent_param=swapped) == kde

    mixed = po.int_data(BOUNDS, latent_dist=["Unif", "Triang"], triang_param=[0, 0.4])
    for modes in ({"b": 0.4}, pd.Series({"b": 0.4, "a": 0})):
        names = {"b": "Triang", "a": "Unif"}
        assert po.int_data(BOUNDS, latent_dist=names, triang_param=modes) == mixed
    with pytest.raises(ValueError, match="triang_param is missing 'a'"):
        po.int_data(BOUNDS, latent_dist="Triang", triang_param={"A": 0.1, "b": 0.2})


def test_unknown_names_match_by_position_unless_contradicted(umicro):
    with pytest.warns(po.PyintoutWarning, match="no variable 'b', so its 'B' are taken by"):
        data = po.int_data(BOUNDS, latent_dist="KDE", umicro=umicro.set_axis(["a", "B"], axis=1))
    assert data == po.int_data(BOUNDS, latent_dist="KDE", umicro=umicro)
    with pytest.raises(ValueError, match="umicro is missing 'b'"):
        po.int_data(BOUNDS, latent_dist="KDE", umicro=umicro.set_axis(["B", "a"], axis=1))


ESTIMATE = {"estimate_dist_param": True}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"latent_case": "general"}, "latent_case must be one of"),
        ({"latent_dist": "Normal"}, "latent_dist must be one of"),
        ({"latent_dist": [None, "Unif"]}, "latent_dist must be one of"),
        ({"latent_dist": {}}, "latent_dist has 0 entries"),
        ({"latent_dist": []}, "latent_dist has 0 entries"),
        ({"latent_dist": ["Unif"] * 3, "p": 2}, "3 entries; expected 2"),
        ({"latent_case": "General"}, "pass p or umicro"),
        ({"p": 0}, "p must be at least 1"),
        ({"p": 10**7}, "Select fewer variables"),
        ({"latent_dist": "KDE"}, "pass umicro"),
        ({"latent_dist": "Beta", **ESTIMATE}, "pass umicro"),
        ({"latent_dist": "Beta", "beta_param_a": 2, "umicro": [0], **ESTIMATE}, "would be ignored"),
        ({"triang_param": 0.5}, "would be ignored.*'Triang'"),
        ({"latent_dist": "Triang", "triang_param": 1.5}, r"triang_param must lie in \[-1, 1\]"),
        ({"latent_dist": "Triang", "triang_param": np.nan}, "triang_param must lie in"),
        ({"latent_dist": "Triang", "triang_param": np.eye(2)}, "one per variable"),
        ({"latent_dist": "Beta", "beta_param_b": [1, 0]}, "beta_param_b must lie.*variable 1"),
        ({"latent_case": "U_id", "latent_dist": ["Unif", "Triang"]}, "differ between"),
        ({"latent_case": "U_id", "latent_dist": "Triang", "triang_param": [0, 1]}, "differ"),
        ({"latent_case": "U_id_symmetric", "latent_dist": "KDE", "umicro": [0, 0.5]}, "symmetric"),
        ({"latent_dist": "Triang", "umicro": [0.4, 0.6], **ESTIMATE}, "is 1.5, outside"),
        ({"latent_dist": "Beta", "umicro": [0.4, 0.4, 1], **ESTIMATE}, "two different"),
        ({"latent_dist": "KDE", "umicro": [0.4, 17]}, "must lie in.*reaches 17"),
        ({"latent_dist": "KDE", "umicro": [0.4, -np.inf]}, "must lie in"),
        ({"umicro": np.zeros((2, 2, 2))}, "one column per variable"),
        ({"umicro": np.zeros((5, 2)), "p": 3}, "umicro has 2 entries; expected 3"),
    ],
)
def test_rejects_invalid_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        po.get_latent_param(**options)


@pytest.mark.parametrize(
    "options",
    [{"umicro": ["low"]}, {"estimate_dist_param": "no"}, {"triang_param": "x"}, {"p": "2"}],
)
def test_rejects_invalid_types(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        po.get_latent_param(**options)


@pytest.mark.parametrize("variable", [0, 1])
def test_integer_dict_key_selects_one_unnamed_variable(variable):
    data = po.int_data(np.zeros((2, 6)), latent_dist="Triang", triang_param={variable: 0.75})
    np.testing.assert_array_equal(data.latent.means, 0.25 * (np.arange(3) == variable))

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pyintout as po
from pyintout.exceptions import InputTypeError
from pyintout.ranking.metrics import compute_extended_mean
from r_reference.bridge import get_session

NUMERIC_COLUMN = [0, 1, 2, 4]


def compute_distances(column, **options):
    return po.daisy(
        pd.DataFrame({"a": column, "b": NUMERIC_COLUMN[: len(column)]}), **options
    ).to_numpy()


@given(st.integers(0, 2**32))
def test_mixed_columns_equal_gowers_definition(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=9), rng.integers(0, [3, 5, 2], (9, 3))])
    x[2:][rng.random((7, 4)) < 0.25] = np.nan
    x[:2, 2:] = [[0, 0], [3, 1]]
    table = pd.DataFrame(
        {
            "number": x[:, 0],
            "text": pd.Series(x[:, 1]).map({0: "red", 1: "green", 2: "blue"}),
            "grade": pd.Categorical(x[:, 2], [0.0, 1, 2, 3, 4], ordered=True),
            "flag": pd.array(x[:, 3]).astype("boolean"),
        }
    )
    weights, ranges = rng.random(4) + 0.1, np.nanmax(x, axis=0) - np.nanmin(x, axis=0)
    expected = []
    for a, b in combinations(x, 2):
        differences = np.abs(a - b)
        terms = np.array(
            [
                differences[0] / ranges[0],
                np.sign(differences[1]),
                differences[2] / ranges[2],
                differences[3],
            ]
        )
        is_used = ~np.isnan(differences) & [True, True, True, a[3] + b[3] > 0]
        expected.append(
            np.average(terms[is_used], weights=weights[is_used]) if any(is_used) else np.nan
        )
    assert_allclose(po.daisy(table, weights=weights).to_numpy(), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("column", "options", "expected"),
    [
        ([0, 0, 1, 1], {"type": {"asymm": "a"}}, [0.25, 0.75, 1, 0.625, 0.875, 0.25]),
        ([True, True, False, False], {"type": {"symm": [0]}}, [0.125, 0.75, 1, 0.625, 0.875, 0.25]),
        ([True] * 4, {}, [0.25, 0.5, 1, 0.25, 0.75, 0.5]),
        (["x"] * 4, {}, [0.125, 0.25, 0.5, 0.125, 0.375, 0.25]),
        ([1, 1, 1], {"metric": "gower"}, [0.25, 0.5, 0.25]),
        ([np.nan] * 3, {"metric": "gower"}, [0.5, 1, 0.5]),
        ([1, 10, 1000], {"type": {"ordratio": "a"}}, [0.5, 1, 0.5]),
        ([1, 10, 1000], {"type": {"logratio": "a"}}, [2**0.5, 13**0.5, 5**0.5]),
        (pd.Categorical([1, 2, 5], range(1, 7), ordered=True), {}, [0.375, 1, 0.625]),
        ([1, 1, 1], {"stand": True}, [1.5, 3, 1.5]),
        ([1, np.nan, 3], {"metric": "manhattan"}, [2, 4, 2]),
    ],
)
def test_types_and_metrics_equal_r(column, options, expected):
    assert_allclose(compute_distances(column, **options), expected, rtol=1e-15)


def test_a_type_that_r_documents_but_ignores_is_applied():
    assert_array_equal(
        compute_distances([1, 9, 99], type={"factor": "a"}), compute_distances(list("xyz"))
    )


def test_weights_are_matched_by_name():
    by_name = compute_distances(list("xxy"), weights={"b": 3, "a": 1})
    assert_array_equal(by_name, [0.375, 1, 0.625])


@pytest.mark.parametrize(
    ("column", "options", "error", "message"),
    [
        ([1, 2, 3], {"metric": "maximum"}, po.InputError, "metric must be one of"),
        ([1, 2, 3], {"weights": [1, 2]}, po.InputError, "only to .*gower"),
        (list("xyz"), {"weights": [1, -1]}, po.InputError, "negative"),
        (list("xyz"), {"weights": [1]}, po.InputError, "expected 2"),
        ([1, 2, np.inf], {}, po.InputError, "infinite values: 'a'"),
        ([1, 2, 2], {"type": {"asymm": "a"}}, po.InputError, "0 and 1"),
        ([0, 1, 2], {"type": {"logratio": "a"}}, po.InputError, "positive"),
        ([0, 1, 1], {"type": {"asymm": "c"}}, po.InputError, "names the column 'c'"),
        ([0, 1, 1], {"type": {"asymm": "a", "symm": 0}}, po.InputError, "two types"),
        ([0, 1, 1], {"type": {"binary": "a"}}, po.InputError, "each key of type"),
        ([0, 1, 1], {"type": "asymm"}, InputTypeError, "mapping"),
        (pd.date_range("2020", periods=3), {}, InputTypeError, "'a' contains datetime"),
    ],
)
def test_invalid_arguments_raise(column, options, error, message):
    with pytest.raises(error, match=message):
        compute_distances(column, **options)


@pytest.mark.parametrize(
    ("values", "r_mean"),
    [
        ([1, 2**-64, 2**-64, -1], 0),
        ([1, 2**-63, 2**-64, -1], 5.4210108624275222e-20),
        ([1, 2**-60, -1], 2.8912057932946783e-19),
        ([1e308, 1e308, 1e308], 1e308),
    ],
)
def test_mean_rounds_as_r_does_on_x86_64(values, r_mean):
    assert compute_extended_mean(np.array(values, float)) == r_mean


def test_standardized_distances_do_not_depend_on_platform_long_double(monkeypatch):
    monkeypatch.setattr(np, "longdouble", np.float64)  # As on Windows and Apple silicon.
    x = [[0.1, 0.7, 0.2, 0.3, np.nan, 0.9, 0.4], [1.1, 2.3, 0.6, 0.7, 1.9, 0.2, 0.3]]
    r_distances = [4.3153049482163404, 1.1844073647871118, 1.4384349827387806]
    assert po.daisy(np.transpose(x), "manhattan", True).to_numpy()[:3].tolist() == r_distances


@pytest.mark.live
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("seed", range(20))
def test_standardized_distances_are_identical_to_r(metric, seed):
    r = get_session()
    if r(".Machine$longdouble.digits")[0] != 64:
        pytest.skip("this R does not sum in the x87 format")
    r(f"set.seed({seed}); x <- matrix(round(rnorm(240, {seed}), 1) * 10^({seed} - 5), 60)")
    r("x[sample(120, 9)] <- NA")
    x = np.array(r("as.numeric(x)")).reshape(4, 60).T
    expected = r(f"as.numeric(cluster::daisy(x, '{metric}', TRUE))")
    assert_array_equal(po.daisy(x, metric, True).to_numpy(), expected)


@pytest.mark.parametrize("options", [{"stand": True}, {"metric": "gower"}])
@pytest.mark.parametrize("row", [0, 2, 4])
def test_r_missing_value_is_treated_as_nan(options, row):
    x = np.column_stack([[1.0, 2, 4, 8, 9], [5.0, 3, 2, 7, 1]])
    x[row, 0] = np.nan
    expected = po.daisy(x, **options).to_numpy()
    x.view(np.uint64)[row, 0] = 0x7FF00000000007A2  # A signaling NaN, as rpy2 returns for NA.
    assert_array_equal(po.daisy(x, **options).to_numpy(), expected)

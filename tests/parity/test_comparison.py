"""The comparison must detect any change to R's result."""

import copy

import numpy as np
import pandas as pd
import pytest

from pyintout.parity.comparison import Field, compare_field, to_field
from r_reference import fixtures
from r_reference.agreement import describe_record_mismatches

TABLE = pd.DataFrame([[1.0, np.nan], [300.0, 4.0]], ["a", "b"], ["x", "y"])


def compare_with_table(changed):
    return compare_field("value", to_field(changed), to_field(TABLE))


def test_rounding_is_accepted():
    difference = compare_with_table(TABLE + 1e-8)
    assert difference.agrees
    assert difference.difference == pytest.approx(1e-8, rel=1e-4)


def test_a_perturbed_value_is_rejected_and_located():
    difference = compare_with_table(TABLE.replace(4.0, 4.000001))
    assert not difference.agrees
    assert (difference.where, difference.r, difference.python) == ("b, y", 4.000001, 4.0)
    assert difference.relative == pytest.approx(1e-6 / 300)


@pytest.mark.parametrize(
    "changed",
    [
        pytest.param(pd.DataFrame([[np.nan, 1], [300, 4]], *TABLE.axes), id="moved NaN"),
        pytest.param(TABLE.fillna(0), id="filled NaN"),
        pytest.param(TABLE.replace(300.0, np.inf), id="infinity"),
        pytest.param(TABLE.set_axis(["b", "a"]), id="swapped rows"),
        pytest.param(TABLE.set_axis(["y", "x"], axis=1), id="swapped columns"),
        pytest.param(TABLE.iloc[:1], id="missing row"),
        pytest.param(TABLE.astype(str).replace("4.0", "four"), id="text"),
    ],
)
def test_other_changes_are_rejected(changed):
    assert not compare_with_table(changed).agrees


def test_large_integers_must_be_identical():
    assert not compare_field("merge", to_field([10**12 + 1.0]), to_field([10**12])).agrees


@pytest.mark.parametrize(
    ("expected", "actual", "agrees"),
    [
        (["I1", "I2"], ["low", "high"], True),
        (["6", "7"], [0, 1], True),
        (["x.Centers", "y.Centers"], ["x", "y"], True),
        (["2002", "2001"], ["2001", "2002"], False),
        (["a", "b"], [0, 1], False),
        (["2024-02-28", "2024-03-01"], pd.to_datetime(["2024-02-28", "2024-03-01"]), True),
        (["2024-02-28", "2024-03-01"], pd.to_datetime(["2024-02-28", "2024-03-02"]), False),
        (["2024-02-28", "2024-03-01"], pd.date_range("2024-02-28", periods=2, freq="49h"), False),
    ],
)
def test_only_labels_that_r_generated_are_ignored(expected, actual, agrees):
    fields = [Field(np.zeros(2), (pd.Index(labels),)) for labels in (expected, actual)]
    assert compare_field("value", *fields).agrees == agrees


def iter_vector_paths(node, path=()):
    """Yield the path to each vector of numbers, flags or labels in a fixture."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if key in ("double", "integer", "logical", "character"):
            yield (*path, key)
        elif isinstance(child, dict | list):
            yield from iter_vector_paths(child, (*path, key))


# R's metadata, which is not part of the result.
UNCOMPARED = {
    *("class", "dim", "NObs", "NIVar", "LatentDist", "method", "dist.method"),
    *("Size", "Diag", "Upper", "Metric", "Types"),
}


@pytest.mark.parametrize(
    ("group", "name"),
    [
        ("microdata", "min_max"),
        ("imcd", "general_farness"),
        ("outliers", "F-dist"),
        ("shapley", "int_Shapley_decomp_one_row"),
        ("clustering", "hclust_average"),
        ("clustering", "daisy_mixed"),
        ("ranking", "precomputed"),
    ],
)
def test_a_change_to_any_vector_of_a_real_result_is_detected(group, name):
    original = fixtures.load_file(group)[name]
    paths = [
        path for path in iter_vector_paths(original["list"]["value"]) if UNCOMPARED.isdisjoint(path)
    ]
    assert paths
    for path in paths:
        record = copy.deepcopy(original)
        items = record["list"]["value"]
        for key in path:
            items = items[key]
        if path[-1] == "character":
            items[-1] += "x"
        else:
            items[-1] = items[-1] + 1e-5 if path[-1] == "double" else 1 - (items[-1] or 0)
        assert describe_record_mismatches(fixtures.decode_value(record)), path

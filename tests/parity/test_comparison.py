"""The comparison must detect any change to R's result."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pyintout as po
from pyintout.io.r.values import RValue, reraise_as_input_error
from pyintout.parity.comparison import Field, compare_field, to_field
from pyintout.parity.replay import compare_with_call
from r_reference import fixtures
from r_reference.agreement import replay_record
from r_reference.cases import ALL_GROUPS, EARLIER_GROUPS, GROUPS

TABLE = pd.DataFrame([[1.0, np.nan], [300.0, 4.0]], ["a", "b"], ["x", "y"])


def compare_with_table(changed):
    return compare_field("value", to_field(changed), to_field(TABLE))


def test_rounding_is_accepted():
    difference = compare_with_table(TABLE + 1e-10)
    assert difference.agrees
    assert difference.difference == pytest.approx(1e-10, rel=1e-4)


def test_a_perturbed_value_is_rejected_and_located():
    difference = compare_with_table(TABLE.replace(4.0, 4.000001))
    assert not difference.agrees
    assert (difference.where, difference.r, difference.python) == ("b, y", 4.000001, 4.0)
    assert difference.relative == pytest.approx(1e-6 / 4.000001)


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


IDS = ["1001", "1002", "1003"]


@pytest.mark.parametrize(
    ("expected", "actual", "agrees"),
    [
        (["I1", "I2"], ["low", "high"], True),
        (["I1", "I2"], ["I2", "I1"], False),
        (["V1", "V2"], [0, 1], True),
        (["V1", "V2"], [7, 9], False),
        (["6", "7"], [0, 1], True),
        (["x.Centers", "y.Centers"], ["x", "y"], True),
        (["2002", "2001"], ["2001", "2002"], False),
        (["a", "b"], [0, 1], False),
        (["a", None], ["a", "None"], False),
        (IDS, [1001, 1002, 1003], True),
        (IDS, [1001.0, 1002.0, 1003.0], True),
        (IDS, [1003, 1002, 1001], False),
        (IDS, [7, 7, 8], False),
        (IDS, pd.Index([1000, 1001, 1002], name="customer"), False),
        (pd.Index([1001, 1002, 1003]), [1003, 1002, 1001], False),
        (pd.RangeIndex(1001, 1004), [7, 7, 8], False),
        (["1e+05", "100001"], pd.Index([100000, 100001], name="id"), True),
        (["9007199254740993", "5"], [2**53, 5], False),
        (["3", "9", "4"], [2, 8, 3], True),
        (["3", "9", "4"], [2, 9, 3], False),
        (["3", "3.1", "4"], [2, 2, 3], True),
        (["1", "2", "3"], [1001, 1002, 1003], True),
        (["1", "2", "3"], [2, 1, 0], False),
        (["1", "2", "3"], ["3", "2", "1"], False),
        (["2", "1", "3"], [0, 1, 2], False),
        (IDS[::-1], [0, 1, 2], False),
        (pd.RangeIndex(3), [2, 1, 0], False),
        (["2024-02-28", "2024-03-01"], pd.to_datetime(["2024-02-28", "2024-03-01"]), True),
        (["2024-02-28", "2024-03-01"], pd.to_datetime(["2024-02-28", "2024-03-02"]), False),
        (["2024-02-28", "2024-03-01"], pd.date_range("2024-02-28", periods=2, freq="49h"), False),
        (pd.date_range("2024-02-28", periods=2), pd.date_range("2025-02-28", periods=2), False),
    ],
)
def test_only_labels_that_r_generated_are_ignored(expected, actual, agrees):
    fields = [Field(np.zeros(len(actual)), (labels,)) for labels in (expected, pd.Index(actual))]
    assert compare_field("value", *fields).agrees == agrees


SERIES = pd.Series([1.0, 2.0], ["a", "b"])
MIXED = pd.DataFrame({"name": ["a", "b"], "count": [108, 10**12], "price": [0.1, None]})
COVARIANCE = np.array([[1e18, 1e3, 0], [1e3, 1e-6, 1e-21], [0, 1e-21, 1.0]])


@pytest.mark.parametrize(
    ("expected", "actual", "agrees"),
    [
        (np.nan, [], False),
        ([], np.nan, False),
        ([np.nan, np.nan], [], False),
        (SERIES, SERIES.to_frame(), True),
        (SERIES, SERIES.to_frame().T, True),
        (SERIES, SERIES.set_axis(["c", "d"]).to_frame(), False),
        (SERIES.to_frame().T, SERIES.set_axis(["b", "a"]), False),
        (SERIES.to_frame(), SERIES.to_frame().T, False),
        (np.ones((2, 3)), np.ones(6), False),
        (MIXED, MIXED.astype({"count": float}), True),
        (MIXED, MIXED.convert_dtypes(), True),
        (MIXED, MIXED.assign(price=MIXED["price"] * (1 + 1e-12)), True),
        (MIXED, MIXED.assign(price=MIXED["price"] * (1 + 1e-6)), False),
        (MIXED, MIXED.astype({"count": str}), False),
        (MIXED, MIXED.assign(name=["a", "b.Centers"]), False),
        (MIXED[["count", "price"]], MIXED[["count", "price"]] + [0.0, 0], True),
        (MIXED[["count", "price"]], MIXED[["count", "price"]].replace(10**12, 10**12 + 1), False),
        ([2**53], [2**53 + 1], False),
        ([10**12], [10**12 + 1.0], False),
        ([np.inf], [-np.inf], False),
        ([2.5e9, 0.0025], [2.5e9, -2], False),
        ([2.5e9, 0.0025], [2.5e9 + 1e-3, 0.0025], True),
        ([[2.5e9, 0.0025]] * 3, [[2.5e9, 0.002501]] * 3, False),
        ([0.0, 1.0], [1e-16, 1.0], True),
        ([1e-20, 2e-20], [0.0, 0.0], False),
        ([1e-12, 2e-12, 1.0], [1.000001e-12, 2e-12, 1.0], False),
        ([1.0, 2.0], np.ma.array([1.0, 2.0], mask=[False, True]), False),
        ([1.0, np.nan], np.ma.array([1.0, 2.0], mask=[False, True]), True),
        (COVARIANCE, COVARIANCE + 1e-12 * np.sqrt(np.outer(*[np.diag(COVARIANCE)] * 2)), True),
        ([[1e10, 1e4], [1.0, 1.0]], [[1e10, 1e4], [1.000001, 1.0]], False),
        (COVARIANCE, COVARIANCE + np.diag([0, 1e-12, 0]), False),
    ],
)
def test_shapes_types_and_scales(expected, actual, agrees):
    assert po.compare_results(actual, expected).reproduced == agrees


@pytest.mark.parametrize("shape", [(30,), (30, 3), (30, 3, 3)])
@pytest.mark.parametrize("outlier_count", [1, 29])
def test_gross_outliers_do_not_hide_an_error_in_an_ordinary_row(shape, outlier_count):
    expected = np.random.default_rng(0).uniform(0.5, 2, shape)
    expected[:outlier_count] *= 1e10
    assert po.compare_results(expected * (1 + 1e-11), expected)
    actual = expected.copy()
    actual.flat[-1] *= 1 + 1e-6
    assert not po.compare_results(actual, expected)


# R's description of the call, which is not part of the result.
UNCOMPARED = {
    *("class", "dim", "NObs", "NIVar", "LatentDist", "method", "dist.method", "call"),
    *("Size", "Diag", "Upper", "Metric", "Types", "p", "NA.message", "dc", "diss", "data"),
}
# These names are copied from other positions, or only repeat the names of the variables.
UNCOMPARED_LABELS = re.compile(r"(rank.outliers|cutoff_value)@names|LatentParam.*@(dim)?names")


def iter_changed_items(value):
    """Yield a vector's items with one number, flag or label changed, missing or moved."""
    items = list(value.items)
    *others, last = items
    if value.kind == "character":
        yield "label", [*others, f"{last}x"]
    elif value.kind == "double" and np.isfinite(last) and last:
        yield "number", [*others, last * (1 + 1e-5)]
    else:
        yield "number", [*others, float(last == 0)]
    if value.kind != "character" and last == last:
        yield "missing", [*others, np.nan]
    # Two numbers that are equal up to rounding have no order.
    keys = [f"{x:.2g}" if value.kind == "double" else x for x in items]
    if distinct := [index for index, key in enumerate(keys) if str(key) != str(keys[-1])]:
        items[distinct[-1]], items[-1] = last, items[distinct[-1]]
        yield "order", items


def iter_mutations(value, path=""):
    """Yield a description and a copy of `value`, for each change to one of its vectors."""
    if value.kind == "list":
        for index, name in enumerate(value.names):
            is_member = len(value.items) < 10 or index == len(value.items) - 1
            if is_member and name not in UNCOMPARED:
                for change, item in iter_mutations(value.items[index], f"{path}${name}"):
                    items = [*value.items[:index], item, *value.items[index + 1 :]]
                    yield change, replace(value, items=items)
    elif len(value.items):
        convert = list if value.kind == "character" else np.array
        for change, items in iter_changed_items(value):
            yield f"{path}: {change}", replace(value, items=convert(items))
        # A single NA and an empty vector both stand for None.
        if "@" not in path and "dim" not in value.attributes and value.items[0] == value.items[0]:
            yield f"{path}: shape", RValue(value.kind, convert(value.items[1:]))
        elif len(value.attribute("dim").items) and len(value.items) > 1:
            column = {"dim": RValue("integer", np.array([len(value.items), 1.0]))}
            if value.attribute("dim").items.min() > 1:
                yield f"{path}: shape", replace(value, attributes=column)
    for name, attribute in value.attributes.items():
        is_label = name != "names" or value.kind != "list" or has_labeled_items(value)
        if is_label and name not in UNCOMPARED and not UNCOMPARED_LABELS.search(f"{path}@{name}"):
            for change, changed in iter_mutations(attribute, f"{path}@{name}"):
                yield change, replace(value, attributes={**value.attributes, name: changed})


def has_labeled_items(value):
    """Return whether a list's names label columns or matrices, and not the members of a result."""
    return "data.frame" in value.classes or all("dim" in x.attributes for x in value.items)


def is_accepted(call, result):
    try:
        with reraise_as_input_error("unusable value"):
            return all(difference.agrees for difference in compare_with_call(call, result))
    except po.InputError:
        return False


@pytest.mark.parametrize("group", [name for name in GROUPS | EARLIER_GROUPS if name != "faults"])
def test_any_change_to_any_fixture_is_detected(group):
    undetected = []
    # The means of centered columns are only rounding error.
    cases = (x for x in ALL_GROUPS[group] if not x.known_differences and x.name != "mean_centered")
    for case in cases:
        call, result = replay_record(fixtures.load_record(group, case.name))
        assert is_accepted(call, result), case.name
        mutations = list(iter_mutations(call.value))
        assert len(mutations) >= 2
        undetected += [
            f"{case.name} {change}"
            for change, value in mutations
            if is_accepted(replace(call, value=value), result)
        ]
    assert not undetected, "\n".join(undetected)

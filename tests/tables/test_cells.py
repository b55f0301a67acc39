from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pyintout as po
from pyintout.intervals.layouts import parse_pairs
from pyintout.tables.cells import (
    classify_column,
    parse_number_column,
    parse_quantity_column,
)
from pyintout.tables.column_names import ColumnPair

finite = st.floats(allow_nan=False, allow_infinity=False)
FORMS = ["[{}, {}]", "[{},{}]", "[{} : {}]", "[{}:{}]", "{}, {}", " ({}; {}] ", "[ {} {} ]"]


def parse_intervals(column):
    table = column.to_frame("x")
    return np.hstack(parse_pairs(table, [ColumnPair("x", 0, 0, "cells")])).T


@given(st.lists(finite, min_size=1), st.sampled_from([object, "string", "category"]))
def test_numbers_stored_as_text_are_exact(values, dtype):
    assert_array_equal(
        parse_number_column(pd.Series([f" {x!r}" for x in values], dtype=dtype)), values
    )
    assert_array_equal(
        parse_quantity_column(pd.Series([repr(x).replace(".", ",") for x in values]), ",")[0],
        values,
    )


@given(st.lists(st.tuples(finite, finite), min_size=1), st.sampled_from(FORMS))
def test_interval_text_is_exact(bounds, form):
    actual = parse_intervals(pd.Series([form.format(*pair) for pair in bounds]))
    assert_array_equal(np.transpose(actual), bounds)


@given(st.lists(st.text("0123456789.,;:[] -eNA_", max_size=9), min_size=1, max_size=4))
def test_arbitrary_text_is_parsed_or_error_names_cell(cells):
    column = pd.Series(cells, name="x", dtype=object)
    for parse in (parse_intervals, parse_number_column):
        try:
            actual = parse(column)
        except po.InputError as error:
            assert "in column 'x' at row" in str(error)  # noqa: PT017
        else:
            assert np.shape(actual)[-1] == len(cells)
    assert column.tolist() == cells


@pytest.mark.parametrize(
    ("cells", "lower", "upper"),
    [
        (pd.arrays.IntervalArray.from_tuples([(1, 2), None]), [1, np.nan], [2, np.nan]),
        (pd.Categorical([pd.Interval(1, 2)]), [1], [2]),
        (["[1,5; 2,25]", "NA", None], [1.5, np.nan, np.nan], [2.25, np.nan, np.nan]),
        (["[1,5, 2]", "[−3, 1,234]"], [1.5, -3], [2, 1.234]),
        (["[1,200.5, 2,000]"], [1200.5], [2000]),
        (["[1,5; 2]", "2,5"], [1.5, 2.5], [2, 2.5]),
        (["1,2", "1.5,2"], [1, 1.5], [2, 2]),
    ],
)
def test_interval_cells_are_parsed(cells, lower, upper):
    assert_array_equal(parse_intervals(pd.Series(cells)), [lower, upper])


@pytest.mark.parametrize(
    "cells", [[1.5], ["1,5"], ["1,234.5"], ["10:30"], ["10-12"], ["a", "b", "[1, 2]"], [None], []]
)
def test_other_columns_are_not_intervals(cells):
    assert classify_column(pd.Series(cells)) != "interval"


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["[1, 2]", "[3, 4"], r"'\[3, 4' in column 'x' at row 1"), (["[1,200; 3,400]"], "thousands")],
)
def test_bad_parse_intervals_are_named(cells, message):
    with pytest.raises(po.InputError, match=message):
        parse_intervals(pd.Series(cells, name="x"))


def test_numbers_of_any_type():
    column = pd.Series([1, "−2", Decimal("0.5"), None, pd.NA, "NA"], dtype=object)
    assert_array_equal(parse_number_column(column), [1, -2, 0.5, np.nan, np.nan, np.nan])
    assert_array_equal(parse_number_column(pd.Series([1, None], dtype="Int64")), [1, np.nan])


@pytest.mark.parametrize("cell", ["1_1", "1,5", "1,234", "twelve", "1 2", 1j])
def test_parse_number_column_rejects_other_text(cell):
    with pytest.raises(po.InputError, match="in column 'x' at row 'b' is not a number"):
        parse_number_column(pd.Series(["1", cell], ["a", "b"], name="x"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "oops"], "number"),
        (["<0.1", "<0.2", "3"], "number"),
        (["42.8K", "1.2M"], "number"),
        (["(1,200.50)", "(3.00)"], "number"),
        (["118 mmHg", "5 mmHg"], "number"),
        (["n.d."] * 150 + ["1"] * 850, "number"),
        (["n.d."] * 5 + ["1", "2"], "number"),
        ([""] * 999 + ["1"], "number"),
        (["1A", "1B", "2A", "2B"], "text"),
        (["1 Alpha", "2 Beta"], "text"),
        (["1 Jan", "2 Jan"], "text"),
        (["1_1", "1_2"], "text"),
        (["[1, 3]", "5", "6", "7"], "interval"),
        (["TRUE", "false", "NA"], "boolean"),
        (["", "NA"], "empty"),
        (np.array([9.5, np.nan], dtype=object), "number"),
        ([[1], [2]], "nested"),
    ],
)
def test_classify_column(cells, expected):
    assert classify_column(pd.Series(cells)) == expected


@pytest.mark.parametrize(
    ("cell", "decimal", "value", "unit"),
    [
        ("($1,200.50)", ".", -1200.5, "$"),
        ("1.200,5 €", ",", 1200.5, "€"),
        ("1,23,456.5", ".", 123456.5, ""),
        ("12-", ".", -12, ""),
        ("5kg", ".", 5, "kg"),
        ("1e-3 mg/dL", ".", 0.001, "mg/dL"),
    ],
)
def test_parse_quantity_column(cell, decimal, value, unit):
    values, actual_unit = parse_quantity_column(pd.Series([cell]), decimal)
    assert (values.tolist(), actual_unit) == ([value], unit)

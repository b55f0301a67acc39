import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pyintout as po
from pyintout.tables.formulas import parse_formula, quote_name

COLUMNS = {
    name: np.array([float(value)])
    for name, value in {"a": 6, "b": 3, "Sepal.Length": 2, "yield": 5, "µg": 7, "log": 1}.items()
}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("a - b - 1", 2),
        ("a / b / 2", 1),
        ("a + b * 2", 12),
        ("(a + b) * -.5e1", -45),
        ("log(a / b) + log (log)", np.log(2)),
        ("Sepal.Length * yield +\n`µg` + µg", 24),
        ("a / (b - 3)", np.nan),
        ("1 / (a / 0)", np.nan),
        ("log(b - 3)", np.nan),
        ("log(-b)", np.nan),
        ("a * 1e308", np.nan),
    ],
)
def test_formula_value(expression, expected):
    assert_array_equal(parse_formula(f"y = {expression}").evaluate(COLUMNS), [expected])


@pytest.mark.parametrize(
    "definition",
    [
        *["a/b", "=a", "y=", "y==a", "y=a b", "y=a**2", "y=a//b", "y=a^2", "y=(a", "y=`a", "y=()"],
        *["y=exp(a)", "y=log()", "y=log(a, b)", "y=log(*a)", "y=a[0]", "y='a'", "y=a if b else a"],
    ],
)
def test_other_syntax_raises(definition):
    with pytest.raises(po.InputError, match="is not a formula"):
        parse_formula(definition)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("2024/2023", "uses no column"),
        ("-" * 1900 + "a", "nests more than 100"),
        ("a+" * 900 + "a", "nests more than 100"),
        ("(" * 900 + "a" + ")" * 900, "is not a formula"),
        ("a" * 2000, "longer than 2,000"),
    ],
    ids=["constant", "signs", "terms", "parentheses", "length"],
)
def test_limits_raise(expression, message):
    with pytest.raises(po.InputError, match=message):
        parse_formula(f"y={expression}")


@given(st.text(min_size=1, max_size=10))
def test_any_name_can_be_quoted(name):
    formula = parse_formula(f"{quote_name(name)}={quote_name(name)}*2")
    assert (formula.name, formula.operands) == (name, (name,))

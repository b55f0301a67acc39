"""Parse and evaluate the formula of a derived column, such as ``price=Val/Quant``."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pyintout._utils.arrays import FloatArray
from pyintout.exceptions import InputError, Parameter

# A column's name, a constant, or a function and its arguments.
type Expression = str | float | tuple[np.ufunc, list[Expression]]

_MAX_LENGTH = 2000
_MAX_DEPTH = 100
_NAME = r"`(?:[^`]|``)+`|[^\W\d][\w.]*"
_DEFINITION = re.compile(rf"\s*({_NAME})\s*=(.*)", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<syntax>log(?=\s*\()|[-+*/()])|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    rf"|(?P<name>{_NAME})|\S"
)
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
}


@dataclass(frozen=True)
class Formula:
    """The name of a derived column, its expression, and the columns that the expression names."""

    name: str
    expression: Expression
    operands: tuple[str, ...]

    def evaluate(self, columns: Mapping[str, FloatArray]) -> FloatArray:
        """Return the values, with NaN where an operation on finite numbers has no finite result.

        Examples
        --------
        >>> parse_formula("y = 1 / (`x 1` - 2)").evaluate({"x 1": np.array([2.0, 4.0])})
        array([nan, 0.5])
        """
        with np.errstate(all="ignore"):
            return np.asarray(_evaluate_expression(self.expression, columns))


def parse_formula(definition: str) -> Formula:
    """Parse ``name=expression``; raise `InputError` for any syntax but ``+ - * / ( ) log``."""
    subject = t"{Parameter('derive', definition[:80])}"
    if len(definition) > _MAX_LENGTH:
        raise InputError(t"{subject} is longer than {_MAX_LENGTH:,} characters")
    try:
        formula = _parse_definition(definition)
    except RecursionError, MemoryError:
        raise InputError(t"{subject} nests more than {_MAX_DEPTH} operations") from None
    except SyntaxError:
        raise InputError(
            t"{subject} is not a formula such as price=Val/Quant. Use only column names, numbers, "
            t"+ - * /, parentheses and log(); put a name with other characters in backticks"
        ) from None
    if not formula.operands:
        raise InputError(t"{subject} uses no column; put a name such as 2024 in backticks")
    return formula


def quote_name(name: str) -> str:
    """Return a column's name as a formula spells it."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) else f"`{name.replace('`', '``')}`"


def _parse_definition(definition: str) -> Formula:
    """Parse with Python's parser, which gets placeholders such as ``x0`` for names and numbers."""
    if not (match := _DEFINITION.fullmatch(definition)):
        raise SyntaxError
    leaves: dict[str, str | float] = {}
    words = []
    for token in _TOKEN.finditer(match[2]):
        if not token.lastgroup:
            raise SyntaxError
        words.append(token["syntax"] or f"x{len(leaves)}")
        if not token["syntax"]:
            leaves[words[-1]] = float(token[0]) if token["number"] else _unquote_name(token[0])
    expression = _convert_node(ast.parse(" ".join(words), mode="eval").body, leaves, 0)
    operands = dict.fromkeys(leaf for leaf in leaves.values() if isinstance(leaf, str))
    return Formula(_unquote_name(match[1]), expression, tuple(operands))


def _unquote_name(text: str) -> str:
    return text[1:-1].replace("``", "`") if text[0] == "`" else text


def _convert_node(node: ast.expr, leaves: Mapping[str, str | float], depth: int) -> Expression:
    if depth > _MAX_DEPTH:
        raise RecursionError
    match node:
        case ast.Name(name):
            return leaves[name]
        case ast.BinOp(left, operator, right):
            function, arguments = _OPERATORS[type(operator)], [left, right]
        case ast.UnaryOp(sign, operand):
            function, arguments = _OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name("log"), [argument]):
            function, arguments = np.log, [argument]
        case _:
            raise SyntaxError
    return function, [_convert_node(argument, leaves, depth + 1) for argument in arguments]


def _evaluate_expression(
    expression: Expression, columns: Mapping[str, FloatArray]
) -> FloatArray | float:
    if not isinstance(expression, tuple):
        return columns[expression] if isinstance(expression, str) else expression
    arguments = [_evaluate_expression(argument, columns) for argument in expression[1]]
    values = expression[0](*arguments)
    is_undefined = reduce(np.logical_and, map(np.isfinite, arguments), np.isinf(values))
    return np.where(is_undefined, np.nan, values)

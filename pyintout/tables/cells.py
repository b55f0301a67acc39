"""Parse a cell as a number, a quantity or an interval, and classify and parse a column."""

import numbers
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyintout._utils.arrays import BoolArray, FloatArray, to_float_array
from pyintout._utils.messages import format_labels, warn
from pyintout.exceptions import InputError, Message
from pyintout.tables.frames import UnreadableValue

# Not a `type` alias, since Typer reads it.
DecimalSeparator = Literal[".", ","]

MISSING_TEXT = frozenset(
    ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", "None", "<NA>", "#N/A", *"-–—"]
)
# Thousands are grouped by the other separator, an apostrophe or a space, in threes or as in India.
_GROUP_SEPARATORS: dict[DecimalSeparator, str] = {".": ",", ",": "."}
_NUMBERS: dict[DecimalSeparator, re.Pattern[str]] = {
    decimal: re.compile(
        rf"[-+−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}'’ \xa0\u202f]\d{{3}})+"
        rf"|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
        rf"(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+−]?\d+)?|[-+−]?(?i:inf(?:inity)?)"
    )
    for decimal, group in _GROUP_SEPARATORS.items()
}
_TO_PYTHON_SYNTAX = {
    ".": str.maketrans("−", "-", ",'’ \xa0\u202f"),
    ",": str.maketrans("−,", "-.", ".'’ \xa0\u202f"),
}
_FULL_WIDTH_TO_ASCII = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")

_CURRENCY = r"(?:R|US|CA?|AU?|NZ|HK|MX)?\$|[€£¥₹₩₽₺₪₱฿]|EUR|USD|GBP|CHF"
_BASE_UNIT = (
    r"(?:[kchdmµμn]?(?:g|m|l|L|s|Pa|Hz|Wh?|J|bar)|[kKMGT]i?B"
    r"|h|min|t|lbs?|oz|in|ft|mi|mph|mb|dB|bpm|ppm|mmHg)[23²³]?"
)
KNOWN_UNIT = re.compile(rf"[%‰]|° ?[CF]?|{_CURRENCY}|{_BASE_UNIT}(?:/{_BASE_UNIT})?")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# Any word is a unit after a space, but only a known unit without one: 1A and 42.8K have none.
_QUANTITY = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−]?)\s?(?P<prefix>{_CURRENCY}|)\s*"
    r"(?P<digits>[-+−]?[\d.,'’ \xa0\u202f]*\d(?:[eE][-+−]?\d+)?)"
    rf"(?P<suffix>\s?(?:{KNOWN_UNIT.pattern})|\s(?!{_MONTH})[^\W\d_][\w/%°^·.-]*|)"
    r"(?P<minus>(?(open)\)|-?))"
)
# Accounting formats write the unit outside the parentheses, and zero as a dash.
_OUTER_UNIT = re.compile(rf"({_CURRENCY}|)\s*\(([\d.,]+)\)\s?(%|{_CURRENCY}|)")
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY})\s*-|-\s*({_CURRENCY})")
# Statistical offices append letters such as p, for provisional, to some of a column's numbers.
_STATUS_LETTERS = re.compile(r"(?=.)b?d?e?f?i?p?r?u?|[cnz]")
# Censored values and magnitude suffixes: they mark a numeric column, but have no exact value.
_INEXACT_NUMBER = re.compile(
    r"(?:[<>≤≥~]=? ?[-+−]?[\d.,]*\d.*|[-+−]?[$€£]?(?:[\d.,]*\d(?:[kKM]|bn)|\d+[.,]\d+[BT]))"
)

_BOUND = r"[-+−]?(?:[.,]?\d+(?:[.,]\d+)*\.?(?:[eE][-+−]?\d+)?|(?i:inf|nan?))"
_PLAIN_BOUND = _BOUND.replace("[.,]", r"\.")
_OPEN = r"[\[(\]]\s*"
_CLOSE = r"\s*[\])\[]"
_INTERVAL = re.compile(
    rf"{_OPEN}({_PLAIN_BOUND})\s*,\s*({_PLAIN_BOUND}){_CLOSE}"
    rf"|{_OPEN}({_BOUND})(?:\s*[;:–]\s*|\s*,\s+|\s+-\s+|\s+)({_BOUND}){_CLOSE}"
    rf"|({_PLAIN_BOUND})\s*,\s*({_PLAIN_BOUND})"
    rf"|({_BOUND})(?:\s*;\s*|\s*,\s+)({_BOUND})"
)

type ColumnType = Literal["number", "interval", "boolean", "text", "empty", "nested"]

BOOLEAN_TEXT = {"true": True, "false": False}
# The name of an index of line numbers in a file, for error messages.
LINE_INDEX_NAME = "<line>"

_SAMPLE_SIZE = 100
_MISSING_ARRAY = pa.array(sorted(MISSING_TEXT), pa.large_string())
_PLAIN_INTERVAL = r"^[\[(](?P<lower>[-+.0-9eE]+) ?[,:] ?(?P<upper>[-+.0-9eE]+)[\])]$"
# Cells that are numbers with either decimal separator, and with different values.
_AMBIGUOUS_NUMBER = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}(?:[^0-9.,eE].*)?$|^\([0-9]+,[0-9]+\)$"


def split_unit(text: str) -> tuple[str, str]:
    """Split ``$12``, ``5 kg`` or ``(0.5)`` into a signed number and a unit, which may be empty.

    Other text is returned unchanged, with an empty unit.
    """
    if match := _QUANTITY.fullmatch(text.translate(_FULL_WIDTH_TO_ASCII)):
        sign = "-" * bool(match["minus"]) + match["sign"]
        return sign + match["digits"], match["prefix"] + match["suffix"].strip()
    if match := _OUTER_UNIT.fullmatch(text):
        return f"-{match[2]}", match[1] + match[3]
    if match := _ACCOUNTING_ZERO.fullmatch(text):
        return "0", match[1] or match[2]
    return text, ""


def split_interval(text: str) -> tuple[str, str] | None:
    """Return the two bounds of text such as ``[1.5, 2]``, ``[1,5 : 2]`` or ``1.5, 2``."""
    if (match := _INTERVAL.fullmatch(text)) and match.lastindex:
        return match[match.lastindex - 1], match[match.lastindex]
    return None


def parse_number(text: str, decimal: DecimalSeparator) -> float | None:
    """Return the value of `text`, or None if it is not a number with this decimal separator."""
    if not _NUMBERS[decimal].fullmatch(text):
        return None
    return float(text.translate(_TO_PYTHON_SYNTAX[decimal]))


def find_decimal_separators(text: str) -> list[DecimalSeparator]:
    """List the decimal separators with which `text` is a number: both for ``1,234``."""
    return [decimal for decimal, pattern in _NUMBERS.items() if pattern.fullmatch(text)]


def is_numeric_text(text: str) -> bool:
    """Return whether `text` is meant as a number, such as ``1,5``, ``5 kg`` or ``<0.1``."""
    return bool(
        _NUMBERS["."].fullmatch(text)
        or find_decimal_separators(split_unit(text)[0])
        or _INEXACT_NUMBER.fullmatch(text)
    )


def is_value_text(text: str) -> bool:
    """Return whether `text` is meant as a number or an interval."""
    return is_numeric_text(text) or bool(_INTERVAL.fullmatch(text))


def to_text(column: pd.Series) -> "pd.Series[str]":
    """Return the cells as stripped text, which is empty for a missing cell."""
    return column.astype("str").fillna("").str.strip()


def sample_cells(column: pd.Series) -> list[str]:
    """Return the text of about 100 non-missing cells, evenly spaced over the column."""
    step = max(1, len(column) // _SAMPLE_SIZE)
    cells = column.array[::step]
    cells = cells[~cells.isna()].tolist()
    sample = [text for cell in cells if (text := str(cell).strip()) not in MISSING_TEXT]
    if step > 1 and len(sample) < _SAMPLE_SIZE // 10:
        return sample_cells(column[~to_text(column).isin(MISSING_TEXT)])
    return sample


def classify_column(column: pd.Series) -> ColumnType:
    """Return the type of a column. One that is mostly numbers is numeric despite invalid cells."""
    dtype = column.dtype
    if isinstance(getattr(dtype, "categories", column).dtype, pd.IntervalDtype):
        return "interval"
    if dtype.kind in "iufc":
        return "number"
    if dtype.kind in "bmM":
        return "boolean" if dtype.kind == "b" else "text"
    objects = column.dropna()[:_SAMPLE_SIZE].tolist() if dtype == "object" else []
    if any(map(pd.api.types.is_list_like, objects)):
        return "nested"
    # Such a column stands for numbers, so it must not be skipped as text.
    if any(isinstance(cell, UnreadableValue) for cell in objects):
        return "number"
    if not (sample := sample_cells(column)):
        return "empty"
    if _contains_intervals(sample):
        return "interval"
    if not isinstance(dtype, pd.CategoricalDtype) and _is_mostly_numeric(sample):
        return "number"
    return "boolean" if all(text.lower() in BOOLEAN_TEXT for text in sample) else "text"


def is_mostly_numeric(column: pd.Series) -> bool:
    """Return whether `column` is numeric, or text that is mostly numbers."""
    return classify_column(column) == "number"


def infer_decimal_separator(
    columns: Iterable[pd.Series], hint: Message, delimiter: str | None = None
) -> DecimalSeparator | None:
    """Return the decimal separator of the text cells, or None if no cell has a separator.

    One cell such as ``1,5`` decides. If all are like ``1,234``, the convention for `delimiter`
    applies: a comma between semicolons, else a point. Where that is doubtful, an `InputError`
    ends with `hint`.
    """
    default: DecimalSeparator = "," if delimiter == ";" else "."
    text_columns = [column for column in columns if not _has_no_text(column)]
    # The first cells of some column usually decide, so no column is scanned before all are sampled.
    for row_count in (_SAMPLE_SIZE, None):
        ambiguous_columns = []
        for column in text_columns:
            cells = column.iloc[:row_count]
            cells = cells[~_find_native_numbers(cells)] if cells.dtype == "object" else cells
            search = partial(cells.astype("str").str.contains, regex=False)
            marked = to_text(cells[search(".") | search(",")])
            is_ambiguous = marked.str.contains(_AMBIGUOUS_NUMBER)
            for cell in marked[~is_ambiguous]:
                if len(separators := find_decimal_separators(split_unit(cell)[0])) == 1:
                    return separators[0]
            if is_ambiguous.any():
                ambiguous_columns.append((cells, marked[is_ambiguous]))
    for column, ambiguous in ambiguous_columns:
        # Beside 957, the cell 1.500 suggests thousands, unless the file is comma-delimited.
        text = ambiguous if delimiter in (",", None) else to_text(column)
        if not (text.str.contains(default, regex=False) | text.isin(MISSING_TEXT)).all():
            raise InputError(
                t"{describe_cell(ambiguous, 0)} is ambiguous: its separator may mark decimals or "
                t"thousands; {hint}"
            )
    return default if ambiguous_columns else None


def parse_number_column(column: pd.Series) -> FloatArray:
    """Return the column as floats, with NaN for missing cells. Text must be a plain number.

    Examples
    --------
    >>> parse_number_column(pd.Series([" 0.5", "NA", 2]))
    array([0.5, nan, 2. ])
    """
    return parse_quantity_column(column, None)[0]


def parse_quantity_column(
    column: pd.Series, decimal: DecimalSeparator | None, hint: Message = ""
) -> tuple[FloatArray, str]:
    """Return the correctly rounded values of a column, and the unit that all its cells have.

    Units and grouped thousands are accepted only if `decimal` is not None. An invalid cell raises
    an `InputError` that ends with `hint`.
    """
    if _has_no_text(column):
        return to_float_array(column, t"column {format_labels([column.name])}"), ""
    if isinstance(column.dtype, pd.StringDtype):
        with suppress(pa.ArrowInvalid):
            return _cast_plain_numbers(column, decimal), ""
    text = to_text(column)
    if column.dtype == "object":
        # A spreadsheet's numeric cells do not depend on the decimal separator of its text cells.
        is_native = _find_native_numbers(column)
        text[is_native] = text[is_native].str.replace(".", decimal or ".")
    with suppress(pa.ArrowInvalid):
        return _cast_plain_numbers(text, decimal), ""
    codes, cells = pd.factorize(text)
    values = np.full(len(cells), np.nan)
    quantities = {
        code: (cell, *(split_unit(cell) if decimal else (cell, "")))
        for code, cell in enumerate(cells.tolist())
        if cell not in MISSING_TEXT
    }
    status_letters = _find_status_letters({unit for *_, unit in quantities.values()})
    column_unit = None
    for code, (cell, number, suffix) in quantities.items():
        unit = "" if suffix in status_letters else suffix
        is_grouped = not decimal and any(character in number for character in ",'’ \xa0\u202f")
        value = None if is_grouped else parse_number(number, decimal or ".")
        column_unit = unit if column_unit is None else column_unit
        if value is None or unit != column_unit:
            location = describe_cell(column, int(np.argmax(codes == code)))
            if value is not None:
                raise InputError(
                    f"{location} has {describe_unit(unit)}, but the cells above it have "
                    f"{describe_unit(column_unit)}; write the column in one unit"
                )
            if decimal and is_numeric_text(cell):
                detail = f" with the decimal separator '{decimal}'"
                hint = detail if find_decimal_separators(number) else t"; write it in full{hint}"
            raise InputError(t"{location} is not a number{hint}")
        values[code] = value
    if status_letters:
        warn(f"ignored the status letters {format_labels(status_letters)} in '{column.name}'")
    return values[codes], column_unit or ""


def split_interval_column(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the unparsed lower and upper bounds of interval cells; ``5`` is ``[5, 5]``.

    Examples
    --------
    >>> [side.tolist() for side in split_interval_column(pd.Series(["[1.5, 2]", "5"]))]
    [['1.5', '5'], ['2', '5']]
    """
    if isinstance(column.dtype, pd.IntervalDtype):
        intervals: Any = column.array
        sides = [intervals.left, intervals.right]
    elif (matches := pc.extract_regex(pa.array(to_text(column)), _PLAIN_INTERVAL)).null_count == 0:
        sides = [pc.struct_field(matches, name).to_pandas().array for name in ("lower", "upper")]
    else:
        # Beside cells such as [1,5; 2], the cell 1,5 is one number.
        has_brackets = any(text[0] in "[(]" or ";" in text for text in sample_cells(column))
        bounds = [_split_cell(cell, has_brackets) for cell in column.to_numpy(object, na_value="")]
        if None in bounds:
            location = describe_cell(column, bounds.index(None))
            raise InputError(f"{location} is not an interval such as [1.5, 2]")
        sides = [pd.array(side, dtype=object) for side in zip(*bounds, strict=True)]
    lower, upper = (pd.Series(side, column.index, name=column.name) for side in sides)
    return lower, upper


def describe_cell(column: pd.Series, index: int) -> str:
    """Name the value, column and row of a cell, for an error message."""
    row_noun = "line" if column.index.name == LINE_INDEX_NAME else "row"
    return (
        f"{format_labels([column.iloc[index]])} in column {format_labels([column.name])} "
        f"at {row_noun} {format_labels([column.index[index]])}"
    )


def describe_unit(unit: str) -> str:
    """Name a unit, which may be empty, for an error message."""
    return f"the unit '{unit}'" if unit else "no unit"


def _find_status_letters(suffixes: set[str]) -> list[str]:
    """Return the suffixes that are status letters. One that every cell has is a unit."""
    letters = sorted(filter(_STATUS_LETTERS.fullmatch, suffixes))
    return letters if len(suffixes) > 1 and suffixes <= {"", *letters} else []


def _is_mostly_numeric(sample: list[str]) -> bool:
    with suppress(ValueError):
        if "_" not in "".join(sample) and list(map(float, sample)):
            return True
    # Without one exact number, cells such as <=50K and >50K are categories.
    if all(text[0] in "<>≤≥" for text in sample if is_numeric_text(text)):
        return False
    # An unknown unit must repeat, since labels such as "1 Alpha" and "2 Beta" are not numbers.
    unit_counts = Counter(split_unit(text)[1] for text in sample if is_numeric_text(text))
    known_suffixes = {"", *_find_status_letters(set(unit_counts))}
    number_count = sum(
        count
        for unit, count in unit_counts.items()
        if unit in known_suffixes or KNOWN_UNIT.fullmatch(unit) or count >= min(2, len(sample))
    )
    # Numbers beside one repeated word, such as "n.d.", have an undeclared missing-value marker.
    has_one_marker = number_count > 1 and sum(not is_numeric_text(x) for x in set(sample)) == 1
    return 2 * number_count >= len(sample) or has_one_marker


def _contains_intervals(sample: list[str]) -> bool:
    """Return whether the cells are mostly values, and some can only be intervals."""
    candidates = [text for text in sample if not text[-1].isdigit() or "," in text or ";" in text]
    intervals = [text for text in candidates if split_interval(text)]
    unambiguous = [text for text in intervals if not is_numeric_text(text)]
    if any(text[0] in "[(]" for text in unambiguous):
        return 2 * sum(map(is_value_text, sample)) >= len(sample)
    return bool(unambiguous) and 2 * len(intervals) >= len(sample)


def _split_cell(cell: object, has_brackets: bool) -> tuple[object, object] | None:
    if isinstance(cell, pd.Interval):
        return cell.left, cell.right
    text = str(cell).strip()
    bounds = split_interval(text)
    if bounds and (not has_brackets or text[0] in "[(]"):
        return bounds
    return (cell, cell) if text in MISSING_TEXT or is_numeric_text(text) else bounds


def _has_no_text(column: pd.Series) -> bool:
    numeric_types = ("floating", "integer", "mixed-integer-float")
    return column.dtype.kind != "O" or pd.api.types.infer_dtype(column) in numeric_types


def _find_native_numbers(column: pd.Series) -> BoolArray:
    cells = column.tolist()
    return np.array([isinstance(cell, numbers.Real | Decimal) for cell in cells], dtype=bool)


def _cast_plain_numbers(text: "pd.Series[str]", decimal: DecimalSeparator | None) -> FloatArray:
    """Parse with Arrow, which is exact and fast; raise `ArrowInvalid` for any other syntax."""
    cells = pa.array(text)
    # A failing cast is slow, so the first cells are tried on their own.
    for part in (cells[:_SAMPLE_SIZE], cells) if len(cells) > _SAMPLE_SIZE else (cells,):
        is_missing = pc.is_in(part, _MISSING_ARRAY)
        if pc.any(is_missing).as_py():
            part = pc.if_else(is_missing, None, part)
        if decimal == ",":
            # A point groups thousands here, so it must not reach the cast.
            part = pc.replace_substring(pc.replace_substring(part, ".", "_"), ",", ".")
        values: FloatArray = part.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values

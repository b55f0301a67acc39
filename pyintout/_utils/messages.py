"""Warnings, and labels, numbers and intervals as text for messages, tables and plots."""

import datetime
import inspect
import math
import numbers
import re
import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any, Literal, TypeAliasType, get_args

lazy import pandas as pd

from pyintout.exceptions import InputError, Message, PyintoutWarning, Subject, to_message_part

_MAX_TEXT_WIDTH = 200
# Beyond this magnitude, the digits of a float's integer part are not all significant.
_MAX_POSITIONAL = 1e15
# For each style of list, the separator between labels and the one before the last label.
_SEPARATORS = {"quoted": (", ", ", "), "prose": (", ", " and "), "semicolons": ("; ", "; ")}


def warn(message: Message) -> None:
    """Issue a `PyintoutWarning` that points at the caller's line, outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "pyintout":
        frame, level = frame.f_back, level + 1
    warnings.warn(PyintoutWarning(message), stacklevel=level)


def format_labels(
    labels: Iterable[Any],
    max_count: int = 5,
    *,
    style: Literal["quoted", "prose", "semicolons"] = "quoted",
) -> str:
    """List the first `max_count` labels, and count the rest.

    Examples
    --------
    >>> format_labels(["a", "b", 3], 2), format_labels(["a", "b", 3], style="prose")
    ("'a', 'b' and 1 more", 'a, b and 3')
    """
    labels = list(labels)
    texts = [format_label(label, quote=style == "quoted") for label in labels[:max_count]]
    separator, last_separator = _SEPARATORS[style]
    if len(labels) > max_count:
        return f"{separator.join(texts)} and {len(labels) - max_count:,} more"
    return last_separator.join(filter(None, [separator.join(texts[:-1]), *texts[-1:]]))


def format_label(label: object, max_width: int = _MAX_TEXT_WIDTH, *, quote: bool = False) -> str:
    """Return `label` on one line of at most `max_width` characters; 0 means no limit.

    With `quote`, text is quoted and otherwise unchanged, so that a message identifies it exactly.
    """
    if isinstance(label, tuple):
        parts = ", ".join(format_label(part, 0, quote=quote) for part in label)
        return f"({parts})" if quote else format_label(parts, max_width)
    if isinstance(label, datetime.date):
        # A message keeps the UTC offset, which may be all that distinguishes two labels.
        label = re.sub(" 00:00:00$" if quote else " 00:00:00([-+].*)?$", "", str(label))
    if quote:
        return f"'{label}'" if isinstance(label, str) else str(label)
    text = str(label)
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    text = " ".join(text.split())
    if not max_width or (width := measure_width(text)) <= max_width:
        return text
    # The middle is removed because long labels often differ only in their prefix or suffix.
    length = max(2, max_width * len(text) // width - 1)
    suffix_length = length // 2
    return f"{text[: length - suffix_length]}…{text[-suffix_length:]}"


def measure_width(text: str) -> int:
    """Return the display width of `text`, in which an East Asian wide character counts as 2."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def format_cell(value: Any, decimals: int | None = None, *, digits: int = 6) -> str:
    """Format a table cell; a missing value is empty.

    A float has `decimals` decimals if given, or else at least `digits` significant digits.
    """
    if isinstance(value, pd.Interval):
        return format_interval(value.left, value.right, digits=digits)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if not isinstance(value, numbers.Real) or isinstance(value, numbers.Integral):
        return format_label(value)
    number = float(value)
    if decimals is not None and abs(number) < _MAX_POSITIONAL:
        return f"{number:z,.{decimals}f}"
    is_large = 10 ** (digits - 1) <= abs(number) < _MAX_POSITIONAL
    return format(number, ".0f" if is_large else f"z.{digits}g")


def format_interval(
    lower: float,
    upper: float,
    scale: float | None = None,
    *,
    digits: int = 6,
    collapse: bool = True,
) -> str:
    """Format ``[lower, upper]``; NaN is empty, and with `collapse` equal bounds are one number.

    The bounds are rounded to about a hundredth of `scale` if given, or else to `digits` digits.
    """
    bounds = [lower, upper]
    if scale is not None:
        decimals, digits = 2 - math.floor(math.log10(scale)), 15
        bounds = [round(float(bound), decimals) for bound in bounds]
    lower_text, upper_text = (format_cell(bound, digits=digits) for bound in bounds)
    is_one_value = not lower_text or (collapse and lower == upper)
    return lower_text if is_one_value else f"[{lower_text}, {upper_text}]"


def validate_option[Option](value: Option, options: Any, name: Subject) -> Option:
    """Return `value` if it is one of the strings of the `Literal` type `options`."""
    allowed = get_literal_values(options)
    if not isinstance(value, str) or value not in allowed:
        raise InputError(
            t"{to_message_part(name)} must be one of "
            t"{format_labels(allowed, len(allowed))}; got {value!r}"
        )
    return value


def get_literal_values(literal: Any) -> tuple[Any, ...]:
    """Return the values of a `Literal` type; `get_args` alone is empty for a ``type`` alias."""
    return get_args(literal.__value__ if isinstance(literal, TypeAliasType) else literal)


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or plural, as in ``1,200 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

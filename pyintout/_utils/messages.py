"""Warnings, and the parts that error messages share."""

import datetime
import inspect
import warnings
from collections.abc import Iterable
from typing import Any, TypeAliasType, get_args

from pyintout.exceptions import InputError, Message, PyintoutWarning, Subject, to_message_part


def warn(message: Message) -> None:
    """Issue a `PyintoutWarning` that points at the caller's line, outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "pyintout":
        frame, level = frame.f_back, level + 1
    warnings.warn(PyintoutWarning(message), stacklevel=level)


def format_labels(labels: Iterable[Any], max_count: int = 5) -> str:
    """List the first `max_count` labels, and count the rest."""
    labels = list(labels)
    text = ", ".join(map(_format_label, labels[:max_count]))
    omitted_count = len(labels) - max_count
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def _format_label(label: Any) -> str:
    if isinstance(label, tuple):
        return f"({', '.join(map(_format_label, label))})"
    if isinstance(label, datetime.date):
        label = str(label).removesuffix(" 00:00:00")
    return f"'{label}'" if isinstance(label, str) else str(label)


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

"""The content of a report. All text is plain; the template escapes it."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from pyintout.plots.text import format_label

# These limits bound the size of a report.
MAX_ROWS = 200
MAX_COLUMNS = 12
_MAX_TEXT_WIDTH = 200


@dataclass(frozen=True)
class EmbeddedFigure:
    """A figure as a data URI, with its alternative text."""

    source: str
    description: str
    is_wide: bool


@dataclass(frozen=True)
class Table:
    """Formatted cells. Each row is its cells, label first, and whether it is highlighted."""

    caption: str
    header: list[str]
    rows: list[tuple[list[str], bool]]
    is_numeric: list[bool]

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        caption: str,
        label_header: str,
        highlighted: Iterable[bool] | None = None,
        decimals: Sequence[int | None] = (),
    ) -> Self:
        """Format `frame`. `highlighted` has a flag per row, and `decimals` a count per column."""
        flags = [False] * len(frame) if highlighted is None else list(highlighted)
        column_decimals = [*decimals, *[None] * frame.shape[1]]
        rows = [
            [format_text(label), *map(format_cell, values, column_decimals, strict=False)]
            for label, *values in frame.astype(object).itertuples(name=None)
        ]
        return cls(
            caption,
            [label_header, *map(format_text, frame.columns)],
            list(zip(rows, flags, strict=True)),
            [False, *(dtype.kind in "iuf" for dtype in frame.dtypes)],
        )


@dataclass(frozen=True)
class Section:
    """A heading with its text (one paragraph or several), figures and table."""

    heading: str
    text: str | Sequence[str] = ""
    figures: Sequence[EmbeddedFigure] = ()
    table: Table | None = None
    is_card: bool = False
    is_collapsed: bool = False

    @property
    def paragraphs(self) -> list[str]:
        """The non-empty paragraphs of `text`."""
        return list(filter(None, [self.text] if isinstance(self.text, str) else self.text))


@dataclass(frozen=True)
class Page:
    """A complete report. `notes` are warnings, and `settings` what reproduces the result."""

    title: str
    summary: str
    notes: Sequence[str]
    sections: list[Section]
    settings: dict[str, str]


def format_text(label: object) -> str:
    """Return `label` as one line of bounded length."""
    return format_label(label, _MAX_TEXT_WIDTH)


def format_cell(value: Any, decimals: int | None = None) -> str:
    """Format a table cell. A missing value is empty, and a zero-range interval is a number."""
    if isinstance(value, pd.Interval):
        return format_interval(value.left, value.right)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        number = float(value)
        if decimals is not None and abs(number) < 1e15:
            return f"{number:z,.{decimals}f}"
        return format(number, ".0f" if 1e5 <= abs(number) < 1e15 else "z.6g")
    return format_text(value)


def format_interval(lower: float, upper: float) -> str:
    """Format an interval as ``[lower, upper]``, or as one number if its bounds are equal."""
    if lower == upper:
        return format_cell(lower)
    return f"[{format_cell(lower)}, {format_cell(upper)}]"


def format_sentence(message: str) -> str:
    """Return a warning's `message` as a sentence, ending in a period."""
    first_word = message.partition(" ")[0]
    # An identifier, a flag or a path keeps its case.
    text = message[0].upper() + message[1:] if first_word.isalpha() else message
    return text if text.endswith(".") else f"{text}."

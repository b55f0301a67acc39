"""The content of a report. All text is plain; the template escapes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from pyintout._utils.messages import format_cell, format_label

# These limits bound the size of a report.
MAX_ROWS = 200
MAX_COLUMNS = 12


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
            [format_label(label), *map(format_cell, values, column_decimals, strict=False)]
            for label, *values in frame.astype(object).itertuples(name=None)
        ]
        return cls(
            caption,
            [label_header, *map(format_label, frame.columns)],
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


def format_sentence(message: str) -> str:
    """Return a warning's `message` as a sentence, ending in a period."""
    first_word = message.partition(" ")[0]
    # An identifier, a flag or a path keeps its case.
    text = message[0].upper() + message[1:] if first_word.isalpha() else message
    return text if text.endswith(".") else f"{text}."

"""The content of a report, and its provenance. All text is plain; the template escapes it."""

import hashlib
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from pyintout._utils.messages import format_cell, format_count, format_label, format_labels
from pyintout._version import __version__
from pyintout.intervals.container import IntData
from pyintout.ranking.distances import Dist

# These limits bound the size of a report.
MAX_ROWS = 200
MAX_COLUMNS = 12
_LIBRARIES = ("numpy", "scipy", "pandas", "numba")
_MAX_COLUMN_NAMES = 50


@dataclass(frozen=True)
class EmbeddedFigure:
    """A figure as a data URI, with its alternative text."""

    source: str
    description: str
    is_wide: bool


@dataclass(frozen=True)
class Table:
    """Formatted cells, label first, with optional flags for the rows and for the columns."""

    caption: str
    header: list[str]
    rows: Sequence[Sequence[str]]
    is_highlighted: Sequence[bool] = ()
    is_numeric: Sequence[bool] = ()

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        caption: str,
        label_header: str,
        highlighted: Iterable[bool] = (),
        decimals: Sequence[int | None] = (),
    ) -> Self:
        """Format `frame`. `highlighted` has a flag per row, and `decimals` a count per column."""
        column_decimals = [*decimals, *[None] * frame.shape[1]]
        rows = [
            [format_label(label), *map(format_cell, values, column_decimals, strict=False)]
            for label, *values in frame.astype(object).itertuples(name=None)
        ]
        header = [label_header, *map(format_label, frame.columns)]
        is_numeric = [False, *(dtype.kind in "iuf" for dtype in frame.dtypes)]
        return cls(caption, header, rows, list(highlighted), is_numeric)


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


def describe_truncation(count: int, total_count: int, noun: str = "") -> str:
    """Return the end of a caption for `count` of `total_count` rows; empty if that is all."""
    return f" The first {count:,} of {total_count:,}{noun}." if count < total_count else ""


def format_sentence(message: str) -> str:
    """Return a warning's `message` as a sentence, ending in a period."""
    first_word = message.partition(" ")[0]
    # An identifier, a flag or a path keeps its case.
    text = message[0].upper() + message[1:] if first_word.isalpha() else message
    return text if text.endswith(".") else f"{text}."


def describe_file(path: Path) -> str:
    """Return a file's name, size and SHA-256, as ``sha256sum`` computes it."""
    if path.exists() and not path.is_file():
        return f"{path.name}: not a regular file, so it is not hashed"
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{path.name}, {format_count(path.stat().st_size, 'byte')}, SHA-256 {digest}"


def describe_data(data: IntData | Dist | pd.DataFrame) -> str:
    """Return the row count, the column names and a hash of the values of `data`."""
    digest = hashlib.sha256()
    if isinstance(data, Dist):
        digest.update(np.ascontiguousarray(data.to_numpy(), "<f8").data)
        row_count = format_count(len(data.labels), "row")
        return f"distances between {row_count}; SHA-256 {digest.hexdigest()}"
    if isinstance(data, IntData):
        for values in (data.center_values, data.range_values):
            digest.update(np.ascontiguousarray(values, "<f8").data)
    else:
        digest.update(pd.util.hash_pandas_object(data, index=False).to_numpy("<u8").tobytes())
    names = format_labels(data.columns, _MAX_COLUMN_NAMES, style="prose")
    return (
        f"{format_count(len(data), 'row')} of {names}; SHA-256 of the values {digest.hexdigest()}"
    )


def list_versions() -> str:
    """List the versions of the software that affects the results."""
    libraries = [f"{name} {metadata.version(name)}" for name in _LIBRARIES]
    return ", ".join([f"pyintout {__version__}", f"Python {platform.python_version()}", *libraries])

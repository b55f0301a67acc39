"""Recognize identifier columns, choose the row labels, and parse labels and group keys."""

import datetime
import re
import warnings
import zoneinfo
from collections.abc import Collection, Hashable
from contextlib import suppress
from typing import Literal
from unicodedata import normalize

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pyintout._utils.labels import is_default_index
from pyintout._utils.messages import warn
from pyintout.exceptions import InputError
from pyintout.tables.cells import (
    LINE_INDEX_NAME,
    MISSING_TEXT,
    classify_column,
    describe_cell,
    is_value_text,
    sample_cells,
    to_text,
)

type LabelType = Literal["text", "integer", "float", "date"]

_ROW_NAMES = re.compile(r"|Unnamed: 0|\.\.\.1|(?i:row[ ._]?names?)")
_IDENTIFIER_NAME = re.compile(
    r"(?i:#|concept|zip|postcode|phone|(?:.*[\W_])?(?:id|uuid|code)|id[\W_].*)|.*[a-z](?:I[Dd]|Code)"
)
# These make a name such as "lines of code" or id_count a possible measurement.
_COUNT_WORD = re.compile(r"(?i)(?<![a-z])(?:of|per|n|num|count|lines)(?![a-z])")
# These also name measurements: conc_NO, atomic number, obs.
_POSSIBLE_IDENTIFIER_NAME = re.compile(
    r"(?i:index|row|obs|no\.|nr\.?|.+[ _](?:no|nr|number)\.?|(?:.*[\W_])?key)|.*[a-z]Key"
    r"|(?i:sku|fips|isbn|ean|upc|account|(?:user|cust|customer|order|product|item|patient)id)"
)
_LABEL_PATTERNS: dict[LabelType, str] = {
    "integer": r"0|-?[1-9][0-9]{0,17}",
    "float": r"-?(?:0|[1-9][0-9]{0,7})\.(?:0|[0-9]{0,3}[1-9])",
    "date": r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)?",
}
_UTC_OFFSET = r"(:[0-9]{2}(?:\.[0-9]+)?) ?(?:Z|UTC|[-+][0-9]{2}:?(?:[0-9]{2})?)$"


def is_row_names_header(name: Hashable) -> bool:
    """Return whether R or pandas writes `name` above the row names."""
    return isinstance(name, str) and bool(_ROW_NAMES.fullmatch(name))


def classify_identifier(column: pd.Series) -> Literal["certain", "possible"] | None:
    """Return whether a numeric column identifies rows, by its name or by cells such as ``007``."""
    name = str(column.name)
    sample = [text.removesuffix(".0") for text in sample_cells(column)]
    if any(("." in text or "," in text) and is_value_text(text) for text in sample):
        return None
    is_padded = any(len(text) > 1 and text[0] == "0" and text.isdecimal() for text in sample)
    has_fixed_width = is_padded and len(set(map(len, sample))) == 1 and len(sample[0]) > 2
    if has_fixed_width or is_row_names_header(name) or _IDENTIFIER_NAME.fullmatch(name):
        return "possible" if _COUNT_WORD.search(name) and not has_fixed_width else "certain"
    return "possible" if is_padded or _POSSIBLE_IDENTIFIER_NAME.fullmatch(name) else None


def find_label_column(
    frame: pd.DataFrame, used_column_indices: Collection[int]
) -> tuple[int | None, pd.Index]:
    """Return the index of the column that labels the rows, if any, and the labels.

    The precedence is: an index other than 0, 1, 2, …; RSDA's ``concept``; row names that are
    text; the first unique column of text, dates or identifiers; row names that are numbers, other
    than a count from 0 or 1.
    """
    is_line_index = frame.index.name == LINE_INDEX_NAME
    default_labels = pd.RangeIndex(len(frame)) if is_line_index else frame.index
    fallback: tuple[int | None, pd.Index] = None, default_labels
    if not is_default_index(default_labels):
        return fallback
    names = frame.columns.tolist()
    unused_indices = [index for index in range(len(names)) if index not in used_column_indices]
    for index in sorted(unused_indices, key=lambda index: names[index] != "concept"):
        column = frame.iloc[:, index]
        column_type = classify_column(column)
        is_identifier = column_type == "number" and classify_identifier(column)
        if not (column_type == "text" or is_identifier) or not column[:1000].is_unique:
            continue
        labels = pd.Index(parse_labels(column)[0])
        if labels.hasnans or not labels.is_unique:
            continue
        if not is_row_names_header(names[index]):
            return index, labels
        if labels.dtype.kind not in "iu":
            return index, labels.rename(None)
        if not (is_default_index(labels) or is_default_index(labels - 1)):
            fallback = index, labels.rename(None)
    return fallback


def parse_labels(
    column: pd.Series, label_type: LabelType | None = None
) -> tuple[pd.Series, LabelType]:
    """Convert text to integers, floats or dates where that keeps its spelling: 007 stays text.

    A `label_type`, from another file, applies to each cell that has that syntax, so that equal
    cells of the two files get equal labels. Empty cells become missing.
    """
    if not pd.api.types.is_string_dtype(column.dtype):
        types: dict[str, LabelType] = {"i": "integer", "u": "integer", "f": "float", "M": "date"}
        native_type = types.get(column.dtype.kind, "text")
        if label_type in (None, native_type):
            return column, native_type
    text = to_text(column)
    text = text.mask(text == "")
    # A sample rules out most types without a pass over the column.
    sample = text[:100].dropna()
    for candidate, pattern in _LABEL_PATTERNS.items():
        if candidate != label_type and (label_type or not sample.str.fullmatch(pattern).all()):
            continue
        is_match = text.str.fullmatch(pattern)
        is_complete = is_match.sum() == (filled_count := text.count())
        if filled_count and (is_complete or label_type):
            with suppress(ValueError):
                values = _convert_labels(text.where(is_match), candidate)
                values = values if is_complete else values.astype(object).where(is_match, text)
                return values, candidate
    return text, "text"


def normalize_categories(column: pd.Series) -> pd.Series:
    """Merge text that differs only in Unicode composition; warn of text that differs in case."""
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    composed = {text: normalize("NFC", text) for text in column.dropna().unique().tolist()}
    spellings: dict[str, str] = {}
    for text in composed.values():
        other = spellings.setdefault(normalize("NFKC", text).casefold().rstrip("."), text)
        if other != text:
            warn(f"'{other}' and '{text}' in column '{column.name}' count as different")
            break
    is_composed = all(text == result for text, result in composed.items())
    return column if is_composed else column.map(composed)


def parse_timestamps(column: pd.Series, date_format: str | None) -> tuple[pd.Series, str | None]:
    """Return a column as datetimes, and its format, which is inferred if `date_format` is None.

    Text is read as local time: a UTC offset is ignored, so that a day is the day as written.
    """
    if column.dtype.kind == "M":
        return column, date_format
    text = to_text(column).str.replace(_UTC_OFFSET, r"\1", regex=True)
    text = text.mask(text.isin(MISSING_TEXT))
    first_cell = next(iter(text.dropna()[:1]), "")
    formats = [date_format] if date_format else _infer_date_formats(first_cell)
    results = {name: pd.to_datetime(text, format=name, errors="coerce") for name in formats}
    best_format, *other_formats = sorted(results, key=lambda name: -results[name].count())
    timestamps = results[best_format]
    if (is_invalid := timestamps.isna() & text.notna()).any():
        problem, index = "is not a date in the format of its column", is_invalid.argmax()
    elif any(
        results[name].count() == timestamps.count() and not results[name].equals(timestamps)
        for name in other_formats
    ):
        problem, index = "is ambiguous: the day or the month may come first", text.notna().argmax()
    else:
        is_determined = not any(results[name].equals(timestamps) for name in other_formats)
        return timestamps, best_format if is_determined else None
    raise InputError(f"{describe_cell(column, int(index))} {problem}; write dates as 2024-01-31")


def parse_utc_offsets(column: pd.Series) -> "pd.Series[float]":
    """Return the UTC offset in minutes that each cell of text ends with, or NaN for none."""
    text = to_text(column)
    has_offset = text.str.contains(_UTC_OFFSET.replace("(:", "(?::"))
    # The distinct endings are few, so only those are parsed.
    codes, endings = pd.factorize(text.str[-6:].where(has_offset, ""))
    parts = endings.str.extract(r"(?:Z|UTC|([-+])([0-9]{2}):?([0-9]{2})?)$")
    minutes = 60 * parts[1].astype(float) + parts[2].astype(float).fillna(0)
    minutes = minutes.mask(parts[0] == "-", -minutes).mask(endings.str.contains("Z$|UTC$"), 0)
    return pd.Series(minutes.to_numpy()[codes], column.index)


def format_time_zone(zone: datetime.tzinfo) -> str:
    """Return an IANA name or a fixed offset. A zone that has neither gives UTC."""
    if isinstance(zone, datetime.timezone) and zone != datetime.UTC:
        return datetime.time(tzinfo=zone).strftime("%:z")
    return getattr(zone, "key", None) or "UTC"


def parse_time_zone(name: str) -> datetime.tzinfo | None:
    """Invert `format_time_zone`."""
    if name == "UTC":
        return datetime.UTC
    if re.match("[-+]", name):
        return datetime.datetime.strptime(name, "%z").tzinfo
    return zoneinfo.ZoneInfo(name)


def _infer_date_formats(text: str) -> list[str]:
    if re.match(r"\d{4}-", text):
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        orders = [False] if re.match(r"\d{4}", text) else [True, False]
        formats = [guess_datetime_format(text, dayfirst=is_day_first) for is_day_first in orders]
    return list(dict.fromkeys(filter(None, formats))) or ["ISO8601"]


def _convert_labels(text: "pd.Series[str]", label_type: LabelType) -> pd.Series:
    if label_type == "date":
        return pd.to_datetime(text, format="ISO8601")
    if label_type == "float":
        return text.astype("float64")
    return text.astype("int64[pyarrow]").astype("Int64" if text.hasnans else "int64")

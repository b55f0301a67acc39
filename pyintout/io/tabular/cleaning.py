"""Remove the rows that are not data: blank rows, repeated headers, notes and summary rows."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray
from pyintout._utils.messages import format_labels, get_literal_values, warn
from pyintout.exceptions import InputError, Parameter
from pyintout.io.tabular.header import RawTable
from pyintout.tables.cells import (
    DecimalSeparator,
    describe_cell,
    is_mostly_numeric,
    is_value_text,
    parse_number,
    parse_quantity_column,
    split_unit,
    to_text,
)

_RSDA_MARKERS = frozenset(["$C", "$I", "$M", "$H", "$S"])
_NOTE_PREFIX = re.compile(r"[*#†`]|[^\W\d][^\d:]*:")
_TOTAL = r"(?:grand |sub-? ?)?totals?"
_SUM_LABEL = r"(?:.*\W)?(?:sub)?totals?(?:\W.*)?|sums?|all|overall"
_MEAN_LABEL = rf"(?:.*\W)?(?:mean|average|avg)s?(?:\W.*)?|all|overall|{_TOTAL}"
# At either end of a table, these labels are suspect even if their values match no statistic.
_SUMMARY_LABEL = re.compile(rf"(?i)(?:{_TOTAL}|sum|mean|average|avg\.?):?")
_STATISTICS: dict[str, Callable[[FloatArray], float]] = {
    _SUM_LABEL: np.sum,
    _MEAN_LABEL: np.mean,
    r"sd|s\.d\.|std?\.? ?(?:dev\.?)?|standard deviation": lambda values: values.std(ddof=1),
    "se|sem": lambda values: values.std(ddof=1) / np.sqrt(len(values)),
    "var|variance": lambda values: values.var(ddof=1),
    "median|50%": np.median,
    "25%": lambda values: float(np.quantile(values, 0.25)),
    "75%": lambda values: float(np.quantile(values, 0.75)),
    r"min\.?|minimum": np.min,
    r"max\.?|maximum": np.max,
    "n|count": len,
}
_MAX_NOTE_COUNT = 100
_MAX_SUBTOTAL_SPAN = 1000
_KEEP_ALL_ROWS = Parameter("skip_footer", 0)


def remove_non_data_rows(
    table: RawTable, skip_footer: int | None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the data rows, and the first cell of each row that `skip_footer` removed.

    With ``skip_footer=0``, no row is treated as a note or a summary.
    """
    cells = table.cells
    if table.header:
        cells = cells[~_find_blank_or_header_rows(cells)]
    row_count = len(cells)
    data_end = max(0, row_count - (skip_footer or 0))
    footer = to_text(cells.iloc[data_end:, 0]).tolist() if skip_footer else []
    cells = cells.iloc[:data_end]
    if table.header and skip_footer != 0 and (note_count := _count_note_rows(cells, table)):
        notes = [" ".join(filter(None, to_text(x))) for _, x in cells[-note_count:].iterrows()]
        warn(f"ignored the note below the table: {format_labels(x[:60] for x in notes)}")
        cells = cells.iloc[:-note_count]
    _check_field_counts(cells, table, row_count - len(cells))
    cells = _convert_rsda_columns(cells) if "$I" in cells.columns else cells
    if cells.empty:
        raise InputError("it has a header but no data" if table.header else "it has no data")
    if skip_footer != 0:
        cells = _remove_summary_rows(cells, row_count - len(cells))
    return cells, footer


def check_end_rows(columns: Collection[FloatArray], footer_size: int) -> None:
    """Raise `InputError` if the last or first row, whatever its label, summarizes the others."""
    for index, others in ((-1, slice(-1)), (0, slice(1, None))):
        pairs = [(x[index], x[others]) for x in columns if not np.isnan(x[index])]
        # One column of small counts can end in its sum by chance.
        if len(pairs) > 1 and all(_is_sum(*x) or (index and _is_mean(*x)) for x in pairs):
            if index:
                raise _create_sum_error(footer_size)
            raise InputError(
                t"the first row equals the sum of the other rows; delete it, or to keep it, pass "
                t"{_KEEP_ALL_ROWS}"
            )


def _is_mean(value: float, values: FloatArray) -> bool:
    values = values[np.isfinite(values)]
    with np.errstate(all="ignore"):
        return len(values) > 3 and bool(abs(value - values.mean()) < 1e-3 * values.std() < np.inf)


def _is_sum(value: float, values: FloatArray) -> bool:
    is_equal = value != 0 and np.isclose(value, np.nansum(values), rtol=1e-3, atol=0)
    return bool(is_equal and np.count_nonzero(np.nan_to_num(values)) >= 3)


def _create_sum_error(footer_size: int) -> InputError:
    return InputError(
        t"the last row equals the sum or mean of the other rows; to skip it, pass "
        t"{Parameter('skip_footer', footer_size + 1)}, or to keep it, {_KEEP_ALL_ROWS}"
    )


def _find_blank_or_header_rows(cells: pd.DataFrame) -> BoolArray:
    """Return the mask of the rows in which each cell is empty or its column's name."""
    mask = np.ones(len(cells), dtype=bool)
    for name, column in cells.items():
        mask[mask] = to_text(column[mask]).isin(["", "\ufeff", name, f"\ufeff{name}"])
        if not mask.any():
            break
    return mask


def _count_note_rows(cells: pd.DataFrame, table: RawTable) -> int:
    """Count the last rows that have no value, and are notes or a legend after a blank line."""
    is_numeric = cache(lambda index: is_mostly_numeric(cells.iloc[:, index]))
    note_count, has_prose = 0, False
    for count in range(1, min(len(cells), _MAX_NOTE_COUNT) if cells.shape[1] > 1 else 0):
        texts = to_text(cells.iloc[-count]).tolist()
        if any(map(is_value_text, texts)):
            break
        is_ragged = cells.index[-count] in table.field_counts
        is_sentence = len(texts[0].split()) > 2
        is_text_line = is_ragged or not any(texts[1:])
        is_note = is_text_line and (_NOTE_PREFIX.match(texts[0]) or (is_ragged and is_sentence))
        # A row of data has neither a sentence on its own, nor words in a column of numbers.
        word_indices = [j for j, text in enumerate(texts) if len(text) > 4]
        has_prose = has_prose or (is_text_line and is_sentence)
        has_prose = has_prose or any(map(is_numeric, word_indices))
        is_legend = has_prose and cells.index[-count] - cells.index[-count - 1] > 1
        note_count = count if is_legend or (is_note and note_count == count - 1) else note_count
    return note_count


def _check_field_counts(cells: pd.DataFrame, table: RawTable, footer_size: int) -> None:
    indices = np.flatnonzero(cells.index.isin(table.field_counts))
    if not len(indices):
        return
    index = int(indices[0])
    field_count = table.field_counts[cells.index[index]]
    text = str(table.delimiter or "\t").join(cells.iloc[index].tolist()[:field_count])
    if index and len(indices) == len(cells) - index:
        skip_hint = t"to skip it, pass {Parameter('skip_footer', footer_size + len(indices))}"
    else:
        skip_hint = t"if the header is at another line, pass {Parameter('skip_rows')}"
    if "\n" in text:
        fix_hint = "Close the unclosed quote"
    elif field_count < cells.shape[1]:
        fix_hint = "Add the missing delimiters"
    else:
        fix_hint = "Quote the cells that contain the delimiter"
    raise InputError(
        t"line {cells.index[index]} has {field_count} field(s), but the header has "
        t"{cells.shape[1]}: '{text:.60}'. {fix_hint}; {skip_hint}"
    )


def _remove_summary_rows(cells: pd.DataFrame, footer_size: int) -> pd.DataFrame:
    """Remove verified summary rows at the end and the start; raise for any other."""
    # An unlabeled total must be reported first, since it keeps the labels from being recognized.
    if to_text(cells.iloc[-2:, 0]).ne("").tolist() == [True, False]:
        for pairs in _iter_number_pairs(cells.iloc[-1], cells.iloc[:-1]):
            if all(_is_sum(*pair) for pair in pairs):
                raise _create_sum_error(footer_size)
    end = len(cells)
    while end > 2 and _find_statistics(_get_label(cells, end - 1)):
        end -= 1
    start = int(end > 2 and bool(_find_statistics(_get_label(cells, 0))))
    data = cells.iloc[start:end]
    is_data = np.ones(len(cells), dtype=bool)
    for indices in (range(end, len(cells)), range(start)):
        labels = [_get_label(cells, index) for index in indices]
        matches = [_match_statistics(cells.iloc[i], _get_label(cells, i), data) for i in indices]
        is_summary = any(map(_SUMMARY_LABEL.fullmatch, labels))
        if all(matches) and (is_summary or any(_SUM_LABEL in names for names in matches)):
            for label in labels:
                warn(f"ignored the row '{label}', which summarizes the other rows")
            is_data[indices] = False
        elif is_summary or any(matches):
            skip_option = Parameter("skip_footer", footer_size + len(indices))
            hint = t"to skip it, pass {skip_option}" if indices.start else t"delete it if it is one"
            raise InputError(
                t"the row '{labels[0]}' may be a summary row; {hint}, or to read it as data, "
                t"pass {_KEEP_ALL_ROWS}"
            )
    cells = cells if is_data.all() else cells[is_data]
    for index, (_, column) in enumerate(cells.iloc[:, :2].items()):
        if column.dtype.kind == "O" and not (index and is_mostly_numeric(column)):
            _check_subtotals(column.astype("str"), cells)
    return cells


def _check_subtotals(labels: "pd.Series[str]", cells: pd.DataFrame) -> None:
    """Raise `InputError` for a row such as Total or Average whose values confirm its label."""
    distinct = pd.Series(labels.unique())
    suspects = distinct[distinct.str.contains("(?i)total|all|sum|mean|av")]
    indices = np.flatnonzero(labels.isin(suspects))
    labels = to_text(labels.iloc[indices])
    # A repeated label such as "average" is a category.
    is_candidate = labels.str.contains("(?i)total") | ~labels.duplicated(keep=False)
    is_candidate &= labels.str.fullmatch(f"(?i)(?:{_SUM_LABEL}|{_MEAN_LABEL}):?")
    for rank in np.flatnonzero(is_candidate)[:10]:
        if _is_subtotal(cells, indices[rank], _find_statistics(labels.iloc[rank])):
            raise InputError(
                t"{describe_cell(labels, int(rank))} may be a summary row; delete the summary "
                t"rows, or to read them as data, pass {_KEEP_ALL_ROWS}"
            )


def _is_subtotal(cells: pd.DataFrame, index: int, statistics: Collection[str]) -> bool:
    """Return whether most numbers of a row summarize the rows just above, just below, or both."""
    start = max(0, index - _MAX_SUBTOTAL_SPAN)
    others = pd.concat([cells.iloc[start:index], cells.iloc[index + 1 :][:_MAX_SUBTOTAL_SPAN]])
    for pairs in _iter_number_pairs(cells.iloc[index], others):
        matches = []
        for value, values in pairs:
            above, below = np.split(values, [index - start])
            sums, counts = (
                np.r_[np.nancumsum(x[::-1])[1:], np.nancumsum(y)[1:], np.nansum(np.r_[x, y])]
                for x, y in ((above, below), (np.isfinite(above), np.isfinite(below)))
            )
            # A sum may be of unrounded values, and a mean is rounded to its last digit.
            rounding = 0.5 * 10.0 ** -len(np.format_float_positional(value).partition(".")[2])
            is_sum = np.isclose(value, sums, 0.01, 0) & (_SUM_LABEL in statistics)
            is_mean = np.isclose(value, sums / np.maximum(counts, 1), 1e-9, rounding)
            matches.append((is_sum | (is_mean & (_MEAN_LABEL in statistics))) & (value != 0))
        if (2 * np.sum(matches, axis=0) > len(matches)).any():
            return True
    return False


def _get_label(cells: pd.DataFrame, index: int) -> str:
    """Return the first non-empty cell of a row if it is text that no other row has there."""
    if isinstance(label := cells.index[index], str):
        return label
    for column_index in range(cells.shape[1]):
        if text := str(cell := cells.iat[index, column_index]).strip():
            if not isinstance(cell, str) or not _find_statistics(text):
                return ""
            return text if cells.iloc[:, column_index].eq(cell).sum() == 1 else ""
    return ""


def _find_statistics(label: str) -> list[str]:
    return [x for x in _STATISTICS if re.fullmatch(x, label.lower().removesuffix(":"))]


def _match_statistics(row: pd.Series, label: str, data: pd.DataFrame) -> list[str]:
    """Return the statistics named by `label` that at least half of the row's numbers equal."""
    matched = []
    for pairs in _iter_number_pairs(row, data):
        for pattern in _find_statistics(label):
            compute = _STATISTICS[pattern]
            is_close = [np.isclose(x, compute(y[np.isfinite(y)]), 0.01, 0.005) for x, y in pairs]
            if 2 * sum(is_close) >= len(pairs):
                matched.append(pattern)
    return matched


def _iter_number_pairs(
    row: pd.Series, data: pd.DataFrame
) -> Iterator[list[tuple[float, FloatArray]]]:
    """Yield, for each decimal separator, the numbers in `row` with the values of their columns."""
    for decimal in get_literal_values(DecimalSeparator):
        pairs = []
        for cell, (_, column) in zip(row.tolist(), data.items(), strict=True):
            number = split_unit(str(cell).strip())[0]
            value = parse_number(number, decimal if isinstance(cell, str) else ".")
            if value is not None and is_mostly_numeric(column):
                with suppress(InputError):
                    values = parse_quantity_column(column, decimal)[0]
                    if np.isfinite(values).sum() > 1:
                        pairs.append((value, np.where(np.isfinite(values), values, np.nan)))
        if pairs:
            yield pairs


def _convert_rsda_columns(cells: pd.DataFrame) -> pd.DataFrame:
    """Keep RSDA's labels, numbers (``$C``) and intervals (``$I``), without the marker columns."""
    names = list(cells.columns)
    new_names = {0: names[0]} if names[0] not in _RSDA_MARKERS else {}
    for index, marker in enumerate(names[:-1]):
        name = names[index + 1]
        if marker == "$I" and index + 2 < len(names):
            new_names |= {index + 1: f"LB {name}", index + 2: f"UB {name}"}
        elif marker in _RSDA_MARKERS:
            # The marker column represents a histogram or a set, so that it is listed as not used.
            new_names[index + (marker == "$C")] = name
    return cells.iloc[:, list(new_names)].set_axis(list(new_names.values()), axis=1)

"""Find the intervals in a table: by its cells, by its column names, or by column order."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pyintout._utils.arrays import FloatArray, to_float_array
from pyintout._utils.messages import format_labels, validate_option, warn
from pyintout.exceptions import InputError, Message, Parameter
from pyintout.intervals.inputs import check_cells
from pyintout.tables.cells import (
    ColumnType,
    DecimalSeparator,
    infer_decimal_separator,
    is_numeric_text,
    parse_number_column,
    parse_quantity_column,
    sample_cells,
    split_interval,
    split_interval_column,
)
from pyintout.tables.column_names import ColumnPair, PairKind, find_unpaired_columns, pair_columns

type Seq = Literal["AllLb_AllUb", "AllCen_AllRng", "LbUb_VarbyVar", "CenRng_VarbyVar"]

GENERATED_NAME = re.compile(r"[VX]?\d*")
_LAST_WORD = re.compile(r"[\s._-]+[^\s._-]*$|\d$")


@dataclass(frozen=True)
class Layout:
    """Two n × p arrays: the bounds, or the centers and ranges if `is_centered`."""

    first: FloatArray
    second: FloatArray
    is_centered: bool


def find_named_pairs(
    table: pd.DataFrame, types: Sequence[ColumnType], decimal: DecimalSeparator | None = None
) -> list[ColumnPair]:
    """Find the columns of interval cells and the columns that pair by name, in table order."""
    cell_indices = [index for index, column_type in enumerate(types) if column_type == "interval"]
    names = ["" if index in cell_indices else name for index, name in enumerate(table.columns)]
    pairs = [
        pair for pair in pair_columns(names) if "number" in (types[pair.first], types[pair.second])
    ]
    # Beside a cell such as 1.5,2 the cell 1,5 is an interval too, unless its column is a bound.
    if decimal == "." or any(_contains_bare_intervals(table.iloc[:, j]) for j in cell_indices):
        paired_indices = get_column_indices(pairs)
        for index, column_type in enumerate(types):
            if column_type == "number" and index not in paired_indices:
                sample = sample_cells(table.iloc[:, index])
                if all(map(split_interval, sample)) and any(map(_is_ungrouped, sample)):
                    cell_indices.append(index)
    pairs += [ColumnPair(table.columns[index], index, index, "cells") for index in cell_indices]
    return sorted(pairs, key=lambda pair: min(pair.first, pair.second))


def check_unpaired_columns(
    names: pd.Index, types: Sequence[ColumnType], pairs: list[ColumnPair], hint: Message
) -> None:
    """Raise `InputError` if a numeric column is named like the `pairs`, but is in none."""
    indices = [j for j in find_unpaired_columns(list(names), pairs) if types[j] == "number"]
    if indices:
        raise InputError(
            t"column {format_labels(names[indices])} is named like one bound of an interval, but "
            t"is unpaired; add or rename the other bound, or {hint}"
        )


def find_positional_pairs(names: pd.Index, indices: list[int], seq: Seq) -> list[ColumnPair]:
    """Pair the columns at `indices` in the order `seq`; a pair's name is None if unknown."""
    validate_option(seq, Seq, "seq")
    pair_count, remainder = divmod(len(indices), 2)
    if remainder or not pair_count:
        raise InputError(
            t"{Parameter('seq', seq)} needs two columns of numbers for each variable, and there "
            t"are {len(indices)}{': ' if indices else ''}{format_labels(names[indices], 8)}"
        )
    if seq.startswith("All"):
        firsts, seconds = indices[:pair_count], indices[pair_count:]
    else:
        firsts, seconds = indices[::2], indices[1::2]
    kind: PairKind = "bounds" if "Lb" in seq else "centers"
    pairs = [ColumnPair(None, *sides, kind) for sides in zip(firsts, seconds, strict=True)]
    if isinstance(names, pd.RangeIndex):
        return pairs
    if names[firsts].equals(names[seconds]):
        return [replace(pair, name=names[pair.first]) for pair in pairs]
    return _assign_pair_names(pairs, names, seq)


def find_default_pairs(names: pd.Index, indices: list[int]) -> list[ColumnPair]:
    """Pair all lower bounds with all upper bounds, as R does, where no name is recognized."""
    pairs = find_positional_pairs(names, indices, "AllLb_AllUb")
    texts = [str(name) for name in names[indices]]
    if pairs[0].name is not None or all(map(GENERATED_NAME.fullmatch, texts)):
        return pairs
    examples = ", ".join(f"[{names[pair.first]}, {names[pair.second]}]" for pair in pairs[:3])
    hint = t"pass {Parameter('seq', 'LbUb_VarbyVar')} or another order, or use x_min and x_max"
    stems = [_LAST_WORD.sub("", text) for text in texts]
    if len(set(stems)) == len(pairs) > 1 and stems[::2] == stems[1::2]:
        raise InputError(
            t"the columns {format_labels(texts, 4)} seem to be ordered variable by variable, but "
            t"the default order would pair them as {examples}; {hint}"
        )
    warn(t"the column names do not identify the pairs, so the bounds are {examples}; {hint}")
    return pairs


def get_column_indices(pairs: Sequence[ColumnPair]) -> set[int]:
    """Return the indices of all columns in `pairs`."""
    return {index for pair in pairs for index in (pair.first, pair.second)}


def parse_pairs(table: pd.DataFrame, pairs: list[ColumnPair]) -> tuple[FloatArray, FloatArray]:
    """Return the first and the second column of each pair of an in-memory table, as numbers."""
    if all(dtype.kind in "iuf" for dtype in table.dtypes):
        first_table = table.iloc[:, [pair.first for pair in pairs]]
        second_table = table.iloc[:, [pair.second for pair in pairs]]
        return to_float_array(first_table, "macrodata"), to_float_array(second_table, "macrodata")
    sides = []
    for pair in pairs:
        columns = table.iloc[:, pair.first], table.iloc[:, pair.second]
        if pair.kind != "cells":
            sides.append([parse_number_column(column) for column in columns])
            continue
        columns = split_interval_column(columns[0])
        decimal = infer_decimal_separator(columns, "write it with a decimal point")
        sides.append([parse_quantity_column(column, decimal or ".")[0] for column in columns])
    firsts, seconds = zip(*sides, strict=True)
    return np.column_stack(firsts), np.column_stack(seconds)


def create_layout(
    first: FloatArray, second: FloatArray, kinds: Sequence[str], index: pd.Index, names: pd.Index
) -> Layout:
    """Return the layout; centers and ranges become bounds if other variables have bounds."""
    is_centered = np.array([kind == "centers" for kind in kinds])
    if is_centered.all() or not is_centered.any():
        return Layout(first, second, bool(is_centered.all()))
    check_cells(is_centered & (second < 0), "negative range", index, names)
    lower = np.where(is_centered, first - second / 2, first)
    upper = np.where(is_centered, first + second / 2, second)
    return Layout(lower, upper, is_centered=False)


def _contains_bare_intervals(column: pd.Series) -> bool:
    return any(
        "," in text and not set(text) & set(" ;:[(") and not is_numeric_text(text)
        for text in sample_cells(column)
    )


def _is_ungrouped(text: str) -> bool:
    """Return whether the comma in `text` cannot be a thousands separator."""
    return not re.search(r",\d{3}(?!\d)", text)


def _assign_pair_names(pairs: list[ColumnPair], names: pd.Index, seq: Seq) -> list[ColumnPair]:
    """Name the pairs if the column names agree with all; raise if they contradict one."""
    if names.has_duplicates:
        raise InputError(
            t"{Parameter('seq', seq)} pairs columns of different names, although names repeat: "
            t"{format_labels(names[names.duplicated()].unique())}; pass the matching order"
        )
    named_pairs: list[ColumnPair] = []
    # Names that can be paired in several ways do not contradict an explicit order.
    with suppress(InputError):
        named_pairs = pair_columns(list(names))
    named_by_unnamed = {replace(pair, name=None): pair for pair in named_pairs}
    for pair in named_by_unnamed:
        if pair not in pairs:
            raise InputError(
                t"{Parameter('seq', seq)} contradicts the column names, by which "
                t"{format_labels(names[[pair.first, pair.second]])} are the "
                t"{'bounds' if pair.kind == 'bounds' else 'center and range'} of one variable; "
                t"omit {Parameter('seq')} to pair them by name"
            )
    return [named_by_unnamed[pair] for pair in pairs] if len(named_pairs) == len(pairs) else pairs

"""Find, by their names, the two columns that make up each interval."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError

type PairKind = Literal["bounds", "centers", "cells"]

# The variable's name where the columns are a bare ``low`` and ``high``.
UNNAMED_VARIABLE = "value"

# Words that can also be part of a variable's own name come last, so that ``LB_temp_min`` is a
# bound of ``temp_min``, and ``high_min`` one of ``high``.
_CONVENTIONS: tuple[tuple[PairKind, str, str], ...] = (
    ("bounds", "lb", "ub"),
    ("bounds", r"low(?:er)?[ ._-]?(?:bound|limit)s?", r"up(?:per)?[ ._-]?(?:bound|limit)s?"),
    ("centers", "cent(?:er|re)s?|mid(?:point)?s?", "ranges?"),
    ("bounds", r"q0?\.[0-4]\d*", r"q0?\.(?!50*(?!\d))[5-9]\d*"),
    *(("bounds", f"[pq]0?{level}", f"[pq]{100 - level}") for level in (1, 5, 10, 20, 25)),
    ("bounds", "lower|lwr", "upper|upr"),
    ("bounds", "l", "u"),
    ("centers", "c", "r"),
    ("bounds", "min(?:imum)?", "max(?:imum)?"),
    ("bounds", "inf", "sup"),
    ("bounds", "low?", "hi(?:gh)?|up"),
)
_SEPARATORS = " \t\n\xa0._-:/,"
_WORD_START = r"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))"
_WORD_END = r"(?:(?![^\W\d_])(?!(?<=\d)\d)|(?<=[a-z])(?=[A-Z]))"
_UNSEPARATED_MARKER = re.compile(r"^(?:min|max)|(?:min|max)(?=$| ?[(\[])", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[^\W_a-z]+")
_ATTRIBUTE_WORDS = frozenset(
    ["flag", "flags", "qc", "quality", "attributes", "year", "month", "day", "date", "time", "hour"]
)


@dataclass(frozen=True)
class ColumnPair:
    """A variable, and the column indices of its two bounds, or of its center and range.

    Both indices are equal for the kind "cells", which is one column of intervals.
    """

    name: Hashable
    first: int
    second: int
    kind: PairKind


class _MarkerMatch(NamedTuple):
    """One interpretation of a column name as the first (0) or second (1) side of a pair."""

    column_index: int
    side: int
    variable: str


def pair_columns(names: Sequence[Hashable]) -> list[ColumnPair]:
    """Pair columns such as ``x_min`` and ``x_max``, in order of first appearance.

    Unpaired columns are ignored. Names that can be paired in two ways raise `InputError`.

    Examples
    --------
    >>> pair_columns(["id", "Max. Ozone", "Min. Ozone"])
    [ColumnPair(name='Ozone', first=2, second=1, kind='bounds')]
    """
    texts = [_join_levels(name) for name in names]
    unpaired_names = _exclude_attribute_columns(texts)
    pairs: list[ColumnPair] = []
    for kind, *markers in _CONVENTIONS:
        # Exact spelling goes first, so that x and X can be two variables.
        for normalize in (str, _normalize_name):
            groups: dict[str, list[_MarkerMatch]] = defaultdict(list)
            for match in _iter_marker_matches(unpaired_names, markers):
                groups[normalize(match.variable)].append(match)
            for matches in groups.values():
                if len({match.side for match in matches}) < 2:
                    continue
                if len(matches) > 2 or any(
                    match.column_index not in unpaired_names for match in matches
                ):
                    raise _create_ambiguity_error([texts[match.column_index] for match in matches])
                first, second = sorted(matches, key=lambda match: match.side)
                name = first.variable or UNNAMED_VARIABLE
                pairs.append(ColumnPair(name, first.column_index, second.column_index, kind))
                del unpaired_names[first.column_index], unpaired_names[second.column_index]
    pairs_by_name: dict[Hashable, ColumnPair] = {}
    for pair in pairs:
        if (other := pairs_by_name.setdefault(pair.name, pair)) is not pair:
            raise _create_ambiguity_error(
                [texts[j] for x in (other, pair) for j in (x.first, x.second)]
            )
    return sorted(pairs, key=lambda pair: min(pair.first, pair.second))


def find_unpaired_columns(names: Sequence[Hashable], pairs: Sequence[ColumnPair]) -> list[int]:
    """Find the columns that are named in the style of `pairs`, but are unpaired."""
    texts = _exclude_attribute_columns([_join_levels(name) for name in names])
    paired = {j for pair in pairs for j in (pair.first, pair.second)}
    unpaired_indices: set[int] = set()
    for _, *markers in _CONVENTIONS:
        firsts, seconds = (
            {j for j, text in texts.items() if _find_marker(x, text)} for x in markers
        )
        # The unit in "T_min (C)" and "T_max (C)" is the same marker twice, so it is not a style.
        if any(pair.first in firsts and pair.second in seconds for pair in pairs):
            unpaired_indices |= (firsts | seconds) - paired
    return sorted(unpaired_indices)


def _exclude_attribute_columns(names: list[str]) -> dict[int, str]:
    """Return the names by index, without those such as ``x_min_year`` that describe ``x_min``."""
    word_lists = [
        [word.lower() for word in _WORD.findall(name) if word.lower() != "of"] for name in names
    ]
    word_sets = {frozenset(words) for words in word_lists if len(words) > 1}
    return {
        index: names[index]
        for index, words in enumerate(word_lists)
        if not any(
            word in _ATTRIBUTE_WORDS and frozenset(words) - {word} in word_sets
            for word in words[:1] + words[-1:]
        )
    }


def _iter_marker_matches(names: dict[int, str], markers: Sequence[str]) -> Iterator[_MarkerMatch]:
    for side, marker in enumerate(markers):
        contains_marker = re.compile(marker).search
        for column_index, name in names.items():
            if not contains_marker(name.lower()):
                continue
            occurrences = _find_marker(marker, name) or [
                match
                for match in _UNSEPARATED_MARKER.finditer(name)
                if re.fullmatch(marker, match[0].lower())
            ]
            variables = (_remove_marker(name, match) for match in occurrences)
            for variable in dict.fromkeys(variables):
                # A bare letter, or a bare q10, is the name of a variable.
                if variable or (
                    len(occurrences[0][0]) > 1 and not re.fullmatch(r"(?i)[pq]\d+", name)
                ):
                    yield _MarkerMatch(column_index, side, variable)


def _find_marker(marker: str, name: str) -> list[re.Match[str]]:
    """Find the marker as a separate word. The first search avoids compiling most patterns."""
    if not re.search(marker, name.lower()):
        return []
    return list(re.finditer(f"{_WORD_START}(?i:{marker}){_WORD_END}", name))


def _remove_marker(name: str, marker: re.Match[str]) -> str:
    """Remove the marker from the name, with its brackets and the separator beside it."""
    before, after = name[: marker.start()], name[marker.end() :]
    if before[-1:] + after[:1] in ("()", "[]"):
        before, after = before[:-1], after[1:]
    if not before.strip(_SEPARATORS):
        return after.lstrip(_SEPARATORS)
    return before.rstrip(_SEPARATORS) + (after if after.strip(_SEPARATORS) else "")


def _normalize_name(variable: str) -> str:
    return re.sub(r"(?<!\d)[\s._-]+|[\s._-]+(?!\d)", "", variable.casefold())


def _join_levels(name: Hashable) -> str:
    """Join the levels of a name such as ``("x", "min")``, which ``groupby().agg()`` gives."""
    return "_".join(map(str, name)) if isinstance(name, tuple) else str(name).strip()


def _create_ambiguity_error(names: list[str]) -> InputError:
    return InputError(
        f"the columns {format_labels(names, 6)} can be paired into intervals in more than one way; "
        "keep two columns for each variable, or rename them as in x_min and x_max"
    )

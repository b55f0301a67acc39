"""`compare_results`: compare a result of the user's own Python code with R's."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from pyintout._utils.arrays import IndexArray, validate_real
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.parity.comparison import (
    TOLERANCE,
    Difference,
    Field,
    build_mismatch,
    compare_field,
    has_row_numbers,
    list_r_labels,
)
from pyintout.parity.fields import compare_fields, convert_to_r_layout
from pyintout.parity.recording import RecordedCall
from pyintout.parity.verification import Verification, build_verification, verify_call
from pyintout.ranking.result import Ranking
from pyintout.tables.frames import to_pandas

# `convert_to_r_layout` gives a dict, a `Field` or a tuple for our result classes.
_LAYOUT_TYPES = (dict, Field, tuple)
_PART_TYPES = (list, pd.Series, pd.DataFrame, np.ndarray, np.generic, int, float)


def compare_results(
    actual: object, expected: object, *, tolerance: float | None = None
) -> Verification:
    """Compare a result with R's, field by field, as `verify` does.

    Parameters
    ----------
    actual : object
        The result of a function that R has, such as an `ImcdFit`, a `Ranking` or a table of
        Shapley values; or a part of one, such as ``fit.robust_dist``.
    expected : object
        R's result: a call from `read_recording`, its ``value``, or an object from `read_r`. Given
        a call, the notes name the known differences that account for a mismatch. For the table of
        `outliers_ranking_by`, a list of R's ``outliers.ranking`` calls or values, one per group.
    tolerance : float, optional
        The relative tolerance for floats, in place of 1e-9. Integers, flags and labels must
        always be identical.

    Returns
    -------
    Verification

    Raises
    ------
    InputError
        If the two are different kinds of result, or R's call did not return.

    Examples
    --------
    >>> import pyintout as po
    >>> scores = po.outliers_ranking([1, 2, 4, 50, 8]).prob_outliers
    >>> po.compare_results(scores, [0, 0, 1 / 3, 0.6, 0.5]).reproduced
    True
    """
    if tolerance is not None and not validate_real(tolerance, "tolerance") >= 0:
        raise InputError(t"{Parameter('tolerance')} must not be negative; got {tolerance}")
    actual = _validate_result(actual, "actual")
    if isinstance(actual, pd.DataFrame) and (rankings := _list_rankings(expected)):
        differences = _compare_groups(actual, rankings, tolerance)
        return Verification("outliers_ranking_by", None, {}, {}, differences)
    if not isinstance(expected, RecordedCall):
        expected = _validate_result(expected, "expected")
        _check_same_kind(actual, expected)
        differences = compare_fields(expected, actual, tolerance=tolerance)
        return Verification(type(actual).__name__, None, {}, {}, differences)

    call = expected._call
    if call.error is not None:
        raise InputError(t"{Parameter('expected')} has no value, because R stopped: {call.error}")
    # A result with fewer members than we know is read as a dict.
    if _has_members(expected.value) and not isinstance(expected.value, dict):
        _check_same_kind(actual, expected.value)
    differences = compare_fields(call.value, actual, call, tolerance)
    is_reproduced = all(difference.agrees for difference in differences)
    explanations = {} if is_reproduced else _explain_mismatch(actual, expected, tolerance)
    return build_verification(call, differences, explanations)


def _has_members(result: object) -> bool:
    return isinstance(convert_to_r_layout(result), dict)


def _check_same_kind(actual: object, expected: object) -> None:
    if (_has_members(actual) or _has_members(expected)) and type(actual) is not type(expected):
        raise InputTypeError(
            t"{Parameter('actual')} has type {type(actual).__name__}, and "
            t"{Parameter('expected')} has type {type(expected).__name__}; pass two results of "
            t"the same function, or the same part of each"
        )


def _validate_result(result: object, name: str) -> object:
    result = to_pandas(result)
    layout = convert_to_r_layout(result)
    if isinstance(result, dict) or not isinstance(layout, _LAYOUT_TYPES + _PART_TYPES):
        raise InputTypeError(
            t"{Parameter(name)} must be the result of a function that R has, or a part of one, "
            t"such as a Series; got {type(result).__name__}"
        )
    return result


def _explain_mismatch(
    actual: object, call: RecordedCall, tolerance: float | None
) -> dict[str, str]:
    """Return the call's known differences, if `actual` is the result of replaying it."""
    try:
        if all(x.agrees for x in compare_fields(call.replay(), actual, tolerance=tolerance)):
            return dict(verify_call(call._call).explanations)
    except InputError:
        pass
    return {}


def _list_rankings(expected: object) -> list[Ranking]:
    """Return the rankings of a list or dict of them, or of calls; a failed call ranked nothing."""
    items = list(expected.values()) if isinstance(expected, Mapping) else expected
    if not isinstance(items, Sequence):
        return []
    values = [x.value if isinstance(x, RecordedCall) else x for x in items]
    rankings = [value for value in values if value is not None]
    return rankings if all(isinstance(value, Ranking) for value in rankings) else []


def _compare_groups(
    table: pd.DataFrame, rankings: list[Ranking], tolerance: float | None
) -> list[Difference]:
    """Compare each row's score and rank. A row that R did not rank must have neither."""
    if not {"score", "rank"} <= set(table.columns):
        raise InputError(
            t"{Parameter('actual')} must have the columns score and rank of outliers_ranking_by, "
            t"since {Parameter('expected')} is a list of rankings"
        )
    r_table = pd.concat([ranking.to_frame() for ranking in rankings])
    labels = [str(x) for ranking in rankings for x in list_r_labels(ranking.prob_outliers.index)]
    r_table["label"] = labels
    outcomes = [
        _compare_rows(table, r_table, indices, tolerance)
        for indices in _iter_row_indices(table, labels)
    ]
    # Prefer the reading of the labels under which everything agrees, then one that finds all rows.
    return max(outcomes, key=lambda outcome: (all(x.agrees for x in outcome), len(outcome)))


def _compare_rows(
    table: pd.DataFrame, r_table: pd.DataFrame, indices: IndexArray, tolerance: float | None
) -> list[Difference]:
    """Compare each row of `r_table` with the row of `table` at its entry of `indices`."""
    if len(indices) != len(r_table):
        return [build_mismatch("scored rows", "", str(len(r_table)), str(len(indices)))]
    if indices[first := indices.argmin()] < 0:
        return [build_mismatch("score", f"label {first}", r_table["label"].iloc[first], "none")]
    tables = r_table.set_axis(indices).reindex(range(len(table))), table
    differences = []
    for name, limit in (("score", TOLERANCE if tolerance is None else tolerance), ("rank", 0)):
        columns = (x[name].to_numpy(float, na_value=np.nan) for x in tables)
        differences.append(
            compare_field(name, *(Field(x, (table.index,), float(limit)) for x in columns))
        )
    return differences


def _iter_row_indices(table: pd.DataFrame, labels: list[str]) -> Iterator[IndexArray]:
    """Yield each possible list of the rows of `table` that R's `labels` denote; -1 for none."""
    index = table.index
    keys = table.attrs.get("options", {}).get("by")
    if len(set(labels)) == len(labels) and index.is_unique:
        for spelling in (index + 1, index) if has_row_numbers(index) else (index,):
            yield spelling.astype(str).get_indexer(pd.Index(labels))
    elif keys and set(keys) <= set(table.columns):
        # R numbered the rows of each group anew, so the calls must be in the order of split().
        scored_rows = table.reset_index(drop=True).dropna(subset="score")
        yield scored_rows.sort_values(keys[::-1], kind="stable").index.to_numpy()
    else:
        raise InputError(
            t"row labels repeat in {Parameter('actual')} or across the groups of "
            t"{Parameter('expected')}; to match rows by group, list the by columns in keep_columns"
        )

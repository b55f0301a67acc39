"""`compare_results`: compare a result of the user's own Python code with R's."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pyintout._utils.arrays import validate_real
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.parity.comparison import Difference, Field, compare_field
from pyintout.parity.fields import convert_to_r_layout, pair_fields
from pyintout.parity.recording import RecordedCall
from pyintout.parity.verification import Verification, build_verification, verify_call
from pyintout.ranking.distances import Dist
from pyintout.tables.frames import to_pandas

_ARRAY_TYPES = (
    Field,
    Dist,
    pd.Series,
    pd.DataFrame,
    np.ndarray,
    np.generic,
    list,
    tuple,
    int,
    float,
)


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
        a call, the notes name the known differences that account for a mismatch.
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
    if not isinstance(expected, RecordedCall):
        expected = _validate_result(expected, "expected")
        _check_same_kind(actual, expected)
        return Verification(
            type(actual).__name__, None, {}, {}, _compare(actual, expected, tolerance)
        )

    call = expected._call
    if call.error is not None:
        raise InputError(t"{Parameter('expected')} has no value, because R stopped: {call.error}")
    if not _has_members(actual) and _has_members(expected.value):
        _check_same_kind(actual, expected.value)
    differences = _compare(actual, call.value, tolerance)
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
    if isinstance(result, dict) or not isinstance(
        convert_to_r_layout(result), (dict, *_ARRAY_TYPES)
    ):
        raise InputTypeError(
            t"{Parameter(name)} must be the result of a function that R has, or a part of one, "
            t"such as a Series; got {type(result).__name__}"
        )
    return result


def _compare(actual: object, expected: object, tolerance: float | None) -> list[Difference]:
    differences = []
    for name, expected_field, actual_field in pair_fields(expected, actual):
        if tolerance is not None:
            actual_field = replace(actual_field, tolerance=float(tolerance))
        differences.append(compare_field(name, expected_field, actual_field))
    return differences


def _explain_mismatch(
    actual: object, call: RecordedCall, tolerance: float | None
) -> dict[str, str]:
    """Return the call's known differences, if `actual` is the result of replaying it."""
    try:
        if all(difference.agrees for difference in _compare(actual, call.replay(), tolerance)):
            return dict(verify_call(call._call).explanations)
    except InputError:
        pass
    return {}

"""Assertions for a test suite that keeps R's results as its reference."""

from pyintout._utils.messages import format_labels, warn
from pyintout.parity.results import compare_results
from pyintout.parity.verification import describe_mismatches

__all__ = ["assert_matches_r"]


def assert_matches_r(actual: object, expected: object, *, tolerance: float | None = None) -> None:
    """Raise AssertionError unless `actual` reproduces R's result.

    The parameters are those of `compare_results`. A known difference fails too; the message names
    each field that differs, with both values. A field that only one side has gives a warning.

    Examples
    --------
    >>> import pyintout as po
    >>> from pyintout.testing import assert_matches_r
    >>> assert_matches_r(po.dist([0, 3, 7]), [3, 7, 4])
    >>> assert_matches_r(po.dist([0, 3, 7]), [3, 7, 5])
    Traceback (most recent call last):
    AssertionError: Dist differs from R's result
    value at 2: R has 5, and Python has 4.0
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    verification = compare_results(actual, expected, tolerance=tolerance)
    if names := verification.not_compared:
        warn(f"not compared, because only one side has them: {format_labels(names)}")
    if not verification.reproduced:
        location = "" if verification.line is None else f" at line {verification.line}"
        lines = [f"{verification.fun} differs from R's result{location}"]
        lines += describe_mismatches(verification)
        lines += [f"note: {note}" for note in verification.notes]
        raise AssertionError("\n".join(lines))

"""Replay a record with the two options that give R's rows and latent values."""

from typing import Any

from pyintout.io.r.values import RValue
from pyintout.parity.arguments import convert_arguments
from pyintout.parity.calls import RCall
from pyintout.parity.comparison import Difference
from pyintout.parity.r_emulation import drop_degenerate, use_exact_endpoints
from pyintout.parity.replay import compare_with_call, replay_call
from r_reference.bridge import RError


def replay_record(record: RValue) -> tuple[RCall, Any]:
    """Return the recorded call, and our result."""
    call = RCall.from_record(record)
    if call.error is not None:
        raise RError(call.error)
    arguments = convert_arguments(call)
    for override in (*drop_degenerate(call, arguments), *use_exact_endpoints(call, arguments)):
        arguments |= override
    return call, replay_call(call, arguments)


def compare_record(record: RValue) -> list[Difference]:
    """Compare every field of the recorded value with ours."""
    return compare_with_call(*replay_record(record))


def describe_record_mismatches(record: RValue) -> list[str]:
    """Describe each field that differs, or that only one side has."""
    return [
        f"{x.field} at {x.where or 'its one entry'}: R has {x.r!r}, Python has {x.python!r}"
        for x in compare_record(record)
        if not (x.agrees and x.is_compared)
    ]

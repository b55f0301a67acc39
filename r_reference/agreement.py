"""Replay a record of the installed AIDA, with the two options that emulate its version."""

from pyintout.io.r.values import RValue
from pyintout.parity.arguments import convert_arguments
from pyintout.parity.calls import RCall
from pyintout.parity.comparison import Difference
from pyintout.parity.replay import compare_with_call, replay_call

# AIDA 0.2.0 always drops zero ranges, and finds endpoints by exact comparison.
_VERSION_OPTIONS = {
    "micro2intData": {"remove_degenerate": True, "endpoint_tol": 0},
    "get_latent_var": {"endpoint_tol": 0},
}


def compare_record(record: RValue) -> list[Difference]:
    """Compare every field of the recorded value with ours."""
    call = RCall.from_record(record)
    arguments = convert_arguments(call) | _VERSION_OPTIONS.get(call.function_name, {})
    return compare_with_call(call, replay_call(call, arguments))


def describe_record_mismatches(record: RValue) -> list[str]:
    """Describe each field that differs."""
    return [
        f"{x.field} at {x.where or 'its one entry'}: R has {x.r!r}, Python has {x.python!r}"
        for x in compare_record(record)
        if not x.agrees
    ]

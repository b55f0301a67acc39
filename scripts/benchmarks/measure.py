"""Time one case beside its baselines, and check that their results agree."""

import ctypes
import gc
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pyintout._utils import jit

TABLE_HEADER = (
    "| case | time | peak | baseline | its time | its peak | ratio | target |\n" + "|---" * 8 + "|"
)
_MIN_RUN_COUNT, _MAX_RUN_COUNT = 3, 101
_MIN_TOTAL_SECONDS, _MAX_TOTAL_SECONDS = 0.5, 10.0


class Measurement(NamedTuple):
    """The median time, the peak memory beyond what was in use before, and the result."""

    seconds: float
    peak_bytes: int | None
    result: Any


@dataclass(frozen=True)
class Baseline:
    """Another implementation. `check_result` takes the case's result and the baseline's."""

    name: str
    run: Callable[[], Any]
    check_result: Callable[[Any, Any], bool]
    min_ratio: float | None = None

    @cached_property
    def measurement(self) -> Measurement:
        """The measurement, which every case that has this baseline shares."""
        return _measure_function(self.run)


@dataclass(frozen=True)
class Case:
    """A function to time. It is first called once untimed, unless `warm_up` replaces that call."""

    name: str
    run: Callable[[], Any]
    baselines: Sequence[Baseline] = ()
    max_peak_bytes: float | None = None
    is_process: bool = False  # The memory of another process is not measured.
    warm_up: Callable[[], Any] | None = None


def is_close(actual: Any, expected: Any) -> bool:
    """Whether two arrays agree within 1e-9 of their scale."""
    actual, expected = np.ravel(np.asarray(actual, float)), np.ravel(np.asarray(expected, float))
    return np.allclose(actual, expected, 0, 1e-9 * np.nanmax(np.abs(expected)), equal_nan=True)


def run_command(*command: Any, **environment: str) -> str:
    """Run a command, and return its standard output."""
    env = os.environ | environment
    return subprocess.run(command, capture_output=True, text=True, check=True, env=env).stdout


def run_case(case: Case) -> bool:
    """Print the case's rows of the table, and return whether all results agree."""
    # Imports, interpreted kernels and compilation are timed separately, as whole processes.
    jit.declare_work(jit.MAX_INTERPRETED_WORK)
    (case.warm_up or case.run)()
    seconds, peak_bytes, result = _measure_function(case.run)
    peak_text = _format_bytes(None if case.is_process else peak_bytes)
    if case.max_peak_bytes and peak_bytes is not None:
        relation = "under" if peak_bytes < case.max_peak_bytes else "**over**"
        peak_text += f" ({relation} {_format_bytes(case.max_peak_bytes)})"
    rows, do_all_agree = [], True
    for baseline in case.baselines:
        other = baseline.measurement
        ratio, target_text = other.seconds / seconds, "–"
        if baseline.min_ratio:
            target_text = f"{baseline.min_ratio:g}×" + " **missed**" * (ratio < baseline.min_ratio)
        if not baseline.check_result(result, other.result):
            do_all_agree, target_text = False, "**results differ**"
        ratio_text = f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×"
        costs = _format_seconds(other.seconds), _format_bytes(other.peak_bytes)
        rows.append([baseline.name, *costs, ratio_text, target_text])
    for row in rows or [["–"] * 5]:
        cells = [case.name, _format_seconds(seconds), peak_text, *row]
        print("|", " | ".join(cells), "|", flush=True)
    return do_all_agree


def _measure_function(run: Callable[[], Any]) -> Measurement:
    gc.collect()
    initial_bytes = _reset_peak_memory()
    times: list[float] = []
    while len(times) < _MAX_RUN_COUNT and sum(times) < (
        _MIN_TOTAL_SECONDS if len(times) >= _MIN_RUN_COUNT else _MAX_TOTAL_SECONDS
    ):
        result = None  # Frees the previous result before the next run allocates.
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    peak_bytes = initial_bytes and _read_process_status("VmHWM") - initial_bytes
    return Measurement(statistics.median(times), peak_bytes, result)


def _reset_peak_memory() -> int | None:
    """Reset the peak resident size, and return the current one; Linux only."""
    if sys.platform != "linux":
        return None
    # Freed memory that the allocator retains would be reused without raising the peak.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _read_process_status("VmRSS")


def _read_process_status(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _format_seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def _format_bytes(byte_count: float | None) -> str:
    return f"{byte_count / 1e6:,.0f} MB" if byte_count and byte_count > 5e5 else "–"

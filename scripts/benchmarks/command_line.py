"""Time the command line beside the work that bounds it, and `read_r`.

Run it as ``python -m scripts.benchmarks.command_line`` on an idle machine. Each figure is the
median wall time of several runs, with compiled bytecode cached.
"""

import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import pyintout as po
from pyintout.io.writing import write_table


def measure_seconds(function: Callable[[], object], run_count: int = 3) -> float:
    """Return the median wall time of `function`, after one untimed call."""
    function()
    durations = []
    for _ in range(run_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def run_command(directory: Path, *arguments: str) -> None:
    """Run ``pyintout`` in `directory`, with an empty Numba cache, as after installing."""
    environment = os.environ | {
        "NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=directory),
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPATH": str(Path(po.__file__).parents[1]),
        "PYTHONPYCACHEPREFIX": str(directory / "bytecode"),
    }
    command = [sys.executable, "-m", "pyintout", *arguments]
    subprocess.run(command, cwd=directory, env=environment, capture_output=True, check=True)


def print_ratio(name: str, seconds: float, baseline: str, baseline_seconds: float) -> None:
    """Print one row of the table."""
    ratio = seconds / baseline_seconds
    print(f"| {name} | {seconds:.2f} s | {baseline} | {baseline_seconds:.2f} s | {ratio:.2f}× |")


def benchmark_first_ranking(directory: Path) -> None:
    """Time the first small ranking; the target is at most 2.5 times the smallest command."""
    values = np.random.default_rng(0).normal(size=(100, 5))
    write_table(pd.DataFrame(values, columns=list("abcde")), directory / "values.csv")
    print_ratio(
        "the first `pyintout rank`, 100 × 5",
        measure_seconds(lambda: run_command(directory, "rank", "values.csv"), 7),
        "`pyintout explain --example cars`",
        measure_seconds(lambda: run_command(directory, "explain", "--example", "cars"), 7),
    )


def benchmark_csv_to_csv(directory: Path, row_count: int = 1_000_000) -> None:
    """Time a large file; the target is at most 1.7 times the library call on data in memory."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"name": [f"row{number}" for number in range(row_count)]})
    for name in "abcde":
        centers, radii = rng.normal(50, 5, row_count), rng.gamma(5, 1, row_count)
        table[f"{name}_min"] = (centers - radii).round(3)
        table[f"{name}_max"] = (centers + radii).round(3)
    write_table(table, directory / "intervals.csv")
    data = po.int_data(table)
    print_ratio(
        f"`pyintout explain`, {row_count:,} × 5, CSV to CSV",
        measure_seconds(lambda: run_command(directory, "explain", "intervals.csv", "-o", "o.csv")),
        "`explain(data).to_frame()`",
        measure_seconds(lambda: po.explain(data).to_frame()),
    )


def benchmark_read_r(directory: Path, string_count: int = 800_000) -> None:
    """Time a character vector, written as ``saveRDS(x, compress = FALSE, version = 2)`` does."""
    header = b"X\n" + struct.pack(">5i", 2, 0x40400, 0x20300, 16, string_count)
    prefix = struct.pack(">2i", 0x40009, 16)
    path = directory / "strings.rds"
    path.write_bytes(header + b"".join(prefix + b"customer_%07d" % k for k in range(string_count)))
    seconds = measure_seconds(lambda: po.read_r(path))
    print(f"| `read_r`, {string_count:,} strings | {seconds:.2f} s | none | none | none |")


def main() -> None:
    """Print a Markdown table."""
    print("| work | time | baseline | its time | ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for benchmark in (benchmark_first_ranking, benchmark_read_r, benchmark_csv_to_csv):
            benchmark(Path(directory))


if __name__ == "__main__":
    main()

"""Time 5,000 small rankings in R, under `pyintout record`, and in `pyintout verify`.

Run ``python -m scripts.benchmarks.recordings`` on an idle machine, with ``Rscript`` on PATH. Each
time is that of a whole process, except the first: the time that R spends inside the calls.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_SCRIPT = """
arguments <- as.integer(commandArgs(TRUE))
rank_rows <- DMwR2::outliers.ranking
set.seed(1)
tables <- replicate(arguments[1], simplify = FALSE, {
  data.frame(price = round(rlnorm(arguments[2]), 2), quantity = rpois(arguments[2], 20))
})
cat(system.time(for (table in tables) rank_rows(table))[["elapsed"]])
"""


def time_process(*command: object) -> tuple[float, str]:
    """Return the wall time and the standard output of a command, which must succeed."""
    start = time.perf_counter()
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    return time.perf_counter() - start, process.stdout


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=5000)
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 80])
    options = parser.parse_args()
    pyintout = (sys.executable, "-m", "pyintout")
    print("| calls | rows | R, in the calls | Rscript | record | verify |\n" + "|--:" * 6 + "|")
    with tempfile.TemporaryDirectory() as directory:
        script, recording = Path(directory, "loop.R"), Path(directory, "loop.rds")
        script.write_text(_SCRIPT, encoding="utf-8")
        for row_count in options.rows:
            sizes = (options.calls, row_count)
            r_seconds, call_seconds = time_process("Rscript", script, *sizes)
            record_seconds, _ = time_process(*pyintout, "record", script, "-o", recording, *sizes)
            # The first run may compile the kernels.
            verify_seconds = min(time_process(*pyintout, "verify", recording)[0] for _ in range(2))
            seconds = (float(call_seconds), r_seconds, record_seconds, verify_seconds)
            cells = [f"{options.calls:,}", str(row_count), *(f"{x:.1f} s" for x in seconds)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

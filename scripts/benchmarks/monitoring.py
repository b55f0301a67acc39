"""Time the monitoring job on the command line: fit, judge one day, and write the report.

Run ``python -m scripts.benchmarks.monitoring`` on an idle machine.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyintout as po
from scripts.benchmarks.grouped_ranking import measure_median_seconds

COMMANDS = {
    "fit 3 years of hourly readings": "history.csv --by Timestamp --frequency D --min-count 18 "
    "--save-fit fit.json",
    "judge one day": "today.csv --fit fit.json",
    "judge one day, with `--report`": "today.csv --fit fit.json --report out.html",
    "judge 3 years, with `--report`": "history.csv --fit fit.json --report out.html",
    "judge 3 years, with `--interactions` and `--counterfactuals`": "history.csv --fit fit.json "
    "--interactions interactions.csv --counterfactuals changes.csv",
}


def main() -> None:
    """Print a Markdown table."""
    readings = po.datasets.load_entrecampos().microdata_transformed
    readings = readings.drop(columns="Day").set_index("Timestamp")
    print("| `pyintout explain` | time |\n|---|--:|")
    with tempfile.TemporaryDirectory() as directory:
        readings.to_csv(Path(directory, "history.csv"))
        readings.loc["2021-02-19"].to_csv(Path(directory, "today.csv"))
        for name, arguments in COMMANDS.items():
            command = [sys.executable, "-m", "pyintout", "explain", *arguments.split()]
            run = partial(subprocess.run, command, cwd=directory, check=True, capture_output=True)
            print(f"| {name} | {measure_median_seconds(run):.2f} s |", flush=True)


if __name__ == "__main__":
    main()

"""Time pyintout beside R and its Python peers, and print Markdown tables.

Run ``python -m scripts.benchmark`` on an idle machine; see docs/performance.md. Every module in
scripts/benchmarks that defines ``SUITES``, a list of functions that yield `Case` objects, is
selectable as MODULE or MODULE.SUITE. A module that defines ``main`` instead runs as a process.
The exit status is 1 if any results differ.
"""

import argparse
import importlib
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from scripts.benchmarks.measure import TABLE_HEADER, Case, run_case

_PACKAGE = "scripts.benchmarks"
_DEFAULT_MODULE = "targets"


def find_module_names() -> list[str]:
    """Return the names of the benchmark modules, without importing them."""
    paths = sorted(Path(__file__).with_name("benchmarks").glob("*.py"))
    pattern = re.compile(r"^(SUITES\b|def main\()", re.MULTILINE)
    return [path.stem for path in paths if pattern.search(path.read_text("utf-8"))]


def load_suites(module_name: str) -> dict[str, Callable[[], Iterator[Case]]]:
    """Return a module's suites by name: ``iter_imcd_cases`` is ``imcd``."""
    suites = getattr(importlib.import_module(f"{_PACKAGE}.{module_name}"), "SUITES", [])
    return {suite.__name__.removeprefix("iter_").removesuffix("_cases"): suite for suite in suites}


def main() -> int:
    """Run the selected suites."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODULE[.SUITE]", help="default: targets")
    parser.add_argument("-k", default="", metavar="TEXT", help="run the cases named with TEXT")
    parser.add_argument("--list", action="store_true", help="list the modules and their suites")
    options, module_names = parser.parse_args(), find_module_names()
    if options.list:
        for module_name in module_names:
            print(module_name, *(f"{module_name}.{name}" for name in load_suites(module_name)))
        return 0

    selections = [name.partition(".")[::2] for name in options.names or [_DEFAULT_MODULE]]
    for module_name, suite_name in selections:
        if module_name not in module_names:
            parser.error(f"no module {module_name!r}; the modules are {', '.join(module_names)}")
        if suite_name and suite_name not in (suites := load_suites(module_name)):
            parser.error(f"no suite {suite_name!r}; {module_name} has {', '.join(suites)}")

    results = []
    for module_name, suite_name in selections:
        if not (suites := load_suites(module_name)):
            command = [sys.executable, "-m", f"{_PACKAGE}.{module_name}"]
            results.append(subprocess.run(command, check=False).returncode == 0)
            continue
        print(f"\n{TABLE_HEADER}", flush=True)
        for suite in [suites[suite_name]] if suite_name else suites.values():
            results += [run_case(case) for case in suite() if options.k in case.name]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

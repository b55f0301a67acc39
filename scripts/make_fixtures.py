"""Regenerate fixtures/ from the R originals through rpy2, or check that R still gives them."""

import argparse
import json
import os
import sys
from pathlib import Path

# The last digits of R's matrix products depend on how many threads share them.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

from pyintout._utils.files import write_atomically
from r_reference import bridge, fixtures
from r_reference.cases import ALL_GROUPS


def find_drift(name: str, text: str) -> list[str]:
    """Return the entries of one file that differ from R's current results."""
    path = fixtures.DIRECTORY / f"{name}.json"
    stored_text = path.read_text(encoding="utf-8") if path.exists() else "{}"
    if stored_text == text:
        return []
    old, new = json.loads(stored_text), json.loads(text)
    return [f"{name}/{key}" for key in old | new if old.get(key) != new.get(key)] or [name]


def main() -> int:
    """Return 0 on success, 1 on drift and 2 if R is unavailable or fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail on any drift")
    parser.add_argument("--only", nargs="+", choices=ALL_GROUPS, help="only these groups of cases")
    options = parser.parse_args()
    try:
        files = fixtures.generate_files(options.only)
    except (bridge.RUnavailableError, bridge.RError) as error:
        print(error, file=sys.stderr)
        return 2
    if options.check:
        drifted = [entry for name, text in files.items() for entry in find_drift(name, text)]
        print(
            "\n".join(f"drifted: {entry}" for entry in drifted) or "The fixtures are R's results."
        )
        return int(bool(drifted))
    fixtures.DIRECTORY.mkdir(exist_ok=True)
    for name, text in files.items():
        with write_atomically(fixtures.DIRECTORY / f"{name}.json") as temporary_path:
            temporary_path.write_text(text, encoding="utf-8", newline="\n")
    print(f"Wrote {len(files)} files to {fixtures.DIRECTORY}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Write the count of cases and the worst error per function into docs/parity.md. It needs no R."""

import argparse
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import pandas as pd

from pyintout.parity.comparison import TOLERANCE
from r_reference import fixtures
from r_reference.agreement import compare_record
from r_reference.cases import GROUPS

PAGE = Path(__file__).parents[1] / "docs" / "parity.md"


def build_table() -> str:
    """Replay every case that has no known difference, and summarize by function."""
    rows = []
    for group, cases in GROUPS.items():
        for case in (case for case in cases if not case.known_differences):
            record = fixtures.load_record(group, case.name)
            differences = compare_record(record)
            if not all(difference.agrees for difference in differences):
                sys.exit(f"{group}/{case.name} differs from R")
            is_kde = any(difference.tolerance > TOLERANCE for difference in differences)
            name = f"`{record.members['fun'].items[0]}`" + (" with KDE" if is_kde else "")
            rows.append((name, max(difference.relative for difference in differences)))
    errors = pd.DataFrame(rows, columns=["name", "error"]).groupby("name")["error"]
    lines = [
        f"| {name} | {len(values)} | {f'{values.max():.0e}' if values.any() else 'none'} |"
        for name, values in sorted(errors, key=lambda pair: str(pair[0]).lower())
    ]
    header = ["| R function | cases | worst relative error |", "|---|--:|--:|"]
    return "\n".join(
        [*header, *lines, f"| all | {len(rows)} | {max(error for _, error in rows):.0e} |"]
    )


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    text = build_table()
    page = re.sub(r"\| R function \|.*(\n\|.*)*", text, PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8")
    print(text)

"""``pyintout verify``."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from pyintout.cli.messages import BAD_INPUT, escape_control_characters, print_stderr, show_spinner
lazy from pyintout.cli.outputs import OutputOptions, print_table
lazy from pyintout.parity import audit
lazy from pyintout.parity.verification import describe_mismatches
lazy from pyintout.reporting.write import report as write_report

EXAMPLES = """Examples:

pyintout verify run.rds --report audit.html

pyintout verify runs/ --json"""

_REPRODUCED, _DIFFERS = 0, 1


def verify(
    context: typer.Context,
    paths: Annotated[
        list[Path],
        typer.Argument(help="Recordings, single records, or directories of .rds files."),
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON list, with an entry for each call.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report for an auditor.")
    ] = None,
) -> None:
    """Replay calls that were recorded in R, and compare the results.

    Exit status: 0 all reproduced, 1 some result differs, 2 some call or file is unusable.
    """
    files = audit.list_record_files(paths)
    if report:
        # This checks the path before any work.
        OutputOptions(None, report, None, files, context.obj)
    result = audit.verify_files(files, progress=sys.stderr.isatty())
    errors = [verification for verification in result if verification.error is not None]
    for verification in errors:
        location = f"{audit.format_location(verification)}: " if verification.fun else ""
        print_stderr(f"error: {location}{verification.error}")
    for message in audit.list_warnings(result):
        print_stderr(f"warning: {message}")
    if report:
        with show_spinner(f"writing {report}"):
            write_report(result, report, command=context.obj)
        print_stderr(f"wrote the report to {report}")
    if as_json:
        print(json.dumps(result.to_dicts(), indent=2, ensure_ascii=False))
    else:
        _print_audit(result)
    sys.stdout.flush()
    raise typer.Exit(BAD_INPUT if errors else _REPRODUCED if result.reproduced else _DIFFERS)


def _print_audit(result: audit.Audit) -> None:
    printed_notes: set[str] = set()
    for verification in result:
        new_notes = [note for note in verification.notes if note not in printed_notes]
        is_only_call = len(result) == 1
        if verification.error or (verification.reproduced and not (new_notes or is_only_call)):
            continue
        verdict = "reproduced" if verification.reproduced else "DIFFERS"
        names = f" (known: {', '.join(verification.explanations)})" if verification.notes else ""
        _print_line(f"{audit.format_location(verification)}: {verdict}{names}")
        if is_only_call:
            print_table(verification.to_frame()[["difference", "where", "verdict"]].reset_index())
        for line in [*describe_mismatches(verification), *(f"note: {x}" for x in new_notes)]:
            _print_line(f"  {line}")
        printed_notes.update(new_notes)
    functions = result.summarize_functions()
    if len(result) > 1 and len(functions):
        width = max(map(len, functions.index))
        for name, row in functions.iterrows():
            counts = f"{row['reproduced']:,.0f} of {row['calls']:,.0f} reproduced"
            worst = f", worst relative difference {row['worst']:.2g}" if row["worst"] >= 0 else ""
            _print_line(f"{name:{width}}  {counts}{worst}")
    print(result.summary)


def _print_line(text: str) -> None:
    print(escape_control_characters(text))

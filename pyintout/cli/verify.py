"""``pyintout record`` and ``pyintout verify``."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from pyintout.cli.messages import BAD_INPUT, escape_control_characters, print_stderr, show_spinner
lazy from pyintout.cli.outputs import OutputOptions, print_table
lazy from pyintout.parity import audit, recording
lazy from pyintout.parity.verification import describe_mismatches
lazy from pyintout.reporting.write import report as write_report

EXAMPLES = """Examples:

pyintout record analysis.R -o run.rds -- sales.csv --year 2024

pyintout record --print-recorder -o record.R

pyintout verify run.rds --report audit.html

pyintout verify runs/ --accept-known --json"""

_REPRODUCED, _DIFFERS = 0, 1


def record(
    context: typer.Context,
    script: Annotated[
        Path | None, typer.Argument(metavar="SCRIPT.R", help="The R script, unedited.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.rds", help="The recording to write."),
    ] = None,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(help="The script's arguments. Put -- before them if any starts with -."),
    ] = None,
    print_recorder: Annotated[
        bool,
        typer.Option(
            "--print-recorder",
            help="Print record.R, which records on a machine that has only R; with -o, write it.",
        ),
    ] = False,
) -> None:
    """Run an R script with Rscript, and record its calls for verify.

    The output and the exit status are the script's.
    """
    if print_recorder:
        if script is not None:
            context.fail("--print-recorder takes no script; to write a file, use -o record.R")
        if output is None:
            sys.stdout.write(recording.RECORDER_PATH.read_text("utf-8"))
        else:
            recording.write_recorder(output)
        return
    if script is None or output is None:
        context.fail("Missing option '--output'." if script else "Missing argument 'SCRIPT.R'.")
    status = recording.record_script(script, output, arguments or ())
    # Redirected streams stay identical to those of a plain run.
    if sys.stderr.isatty():
        print_stderr(f"wrote the recording to {output}")
    raise typer.Exit(status)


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
    accept_known: Annotated[
        bool,
        typer.Option(
            "--accept-known", help="Succeed if every difference is known and no conclusion changes."
        ),
    ] = False,
) -> None:
    """Replay calls that were recorded in R, and compare the results.

    Exit status: 0 all reproduced, 1 some result or conclusion differs, 2 some call or file is
    unusable, or a recorded script failed.
    """
    files = audit.list_record_files(paths)
    if report:
        # This checks the path before any work.
        OutputOptions(None, report, None, files, context.obj)
    result = audit.verify_files(files, progress=sys.stderr.isatty())
    errors = [x for x in result if x.error is not None] + audit.list_failures(result)
    for verification in errors:
        location = f"{audit.format_location(verification)}: " if verification.fun else ""
        print_stderr(f"error: {location}{verification.error}")
    if report:
        with show_spinner(f"writing {report}"):
            write_report(result, report, command=context.obj)
        print_stderr(f"wrote the report to {report}")
    if as_json:
        print(json.dumps(result.to_dicts(), indent=2, ensure_ascii=False))
    else:
        _print_audit(result)
    sys.stdout.flush()
    is_success = result.accepted if accept_known else result.reproduced
    raise typer.Exit(BAD_INPUT if errors else _REPRODUCED if is_success else _DIFFERS)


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
    for line in audit.describe_chain(result):
        _print_line(line)
    functions = result.summarize_functions()
    if len(result) > 1 and len(functions):
        width = max(map(len, functions.index))
        for name, row in functions.iterrows():
            counts = f"{row['reproduced']:,.0f} of {row['calls']:,.0f} reproduced"
            worst = f", worst relative difference {row['worst']:.2g}" if row["worst"] >= 0 else ""
            _print_line(f"{name:{width}}  {counts}{worst}")
    _print_line(result.summary)


def _print_line(text: str) -> None:
    print(escape_control_characters(text))

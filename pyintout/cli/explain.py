"""``pyintout explain``: its options, and the order of its steps."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pyintout.cli import options as opt
from pyintout.cli.messages import format_message, print_stderr, show_spinner
from pyintout.cli.options import INPUT, OUTPUT, define_option
from pyintout.exceptions import InputError, PyintoutWarning
from pyintout.robust.fit import ImcdCutoff
from pyintout.robust.thresholds import VerdictCutoff
lazy from pyintout import datasets
lazy from pyintout.cli.explain_results import write_results
lazy from pyintout.cli.outputs import OutputOptions
lazy from pyintout.io.analysis import analyze_file
lazy from pyintout.io.analysis_options import select_set_options

EXAMPLES = """Examples:

pyintout explain --example creditcard

pyintout explain cars.xlsx --columns Price,EngCap --report cars.html

pyintout explain sales.csv --columns price,quantity --fit-by product --keep-columns seller

pyintout explain history.csv --by Timestamp --frequency D --save-fit fit.json

pyintout explain today.csv --fit fit.json --fail-on-outlier"""

_OUTLIER_FOUND, _ROW_NOT_JUDGED = 1, 3
_RECORDS = "Raw records, with --by"
_FIT = "Fit and cutoff"


def explain(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="Intervals, raw records or plain numbers: CSV, TSV, Excel, Parquet or R.",
        ),
    ] = None,
    example: Annotated[
        Literal["creditcard", "cars", "entrecampos"] | None,
        define_option(INPUT, "NAME", "Use bundled data: creditcard, cars or entrecampos."),
    ] = None,
    columns: opt.Columns = None,
    id: opt.Id = None,
    points: Annotated[
        bool,
        define_option(
            INPUT, None, "The columns are plain numbers, even if named as bounds.", "--points"
        ),
    ] = False,
    derive: opt.Derive = None,
    by: Annotated[
        list[str] | None,
        define_option(
            INPUT, "NAMES", "The rows are raw records: make one interval row of each group."
        ),
    ] = None,
    test: Annotated[
        Path | None, define_option(INPUT, "FILE", "Judge this file's rows by the fit to the first.")
    ] = None,
    output: opt.Output = None,
    report: opt.Report = None,
    top: opt.Top = None,
    keep_columns: opt.KeepColumns = None,
    counterfactuals: Annotated[
        Path | None,
        define_option(OUTPUT, "FILE", "Write each outlier's variables to change, as for --output."),
    ] = None,
    interactions: Annotated[
        Path | None,
        define_option(OUTPUT, "FILE", "Write every row's interactions, as for --output."),
    ] = None,
    save_fit: Annotated[
        Path | None,
        define_option(OUTPUT, "FILE", "Write the fit and the input settings as JSON, for --fit."),
    ] = None,
    fail_on_outlier: Annotated[
        bool,
        define_option(
            OUTPUT,
            None,
            "Exit with status 1 if a row is flagged, or else 3 if a row is not judged.",
            "--fail-on-outlier",
        ),
    ] = False,
    fit: Annotated[
        Path | None,
        define_option(_FIT, "FILE", "Judge the rows by a stored fit, with its input settings."),
    ] = None,
    fit_by: Annotated[
        list[str] | None,
        define_option(_FIT, "NAMES", "Fit each group of these columns separately."),
    ] = None,
    cutoff: Annotated[
        VerdictCutoff | None,
        define_option(
            _FIT,
            "NAME",
            "What flags a row: farness (AIDA's rule), adjbox, chi-squared, F-dist or calibrated. "
            "Default: farness for intervals where it is reliable, otherwise calibrated.",
        ),
    ] = None,
    cutoff_lvl: Annotated[float | None, define_option(_FIT, "X", "The level of --cutoff.")] = None,
    log_scale: Annotated[
        list[str] | None,
        define_option(
            _FIT, "NAMES", "The numbers to take logarithms of, none, or auto (the default)."
        ),
    ] = None,
    m: Annotated[
        int | None, define_option(_FIT, "N", "The size of IMCD's subset. Default: 75% of the rows.")
    ] = None,
    imcd_cutoff: Annotated[
        ImcdCutoff | None,
        define_option(
            _FIT,
            "NAME",
            "Which rows IMCD refits on: farness (the default), adjbox, chi-squared, F-dist or raw.",
        ),
    ] = None,
    imcd_cutoff_lvl: Annotated[
        float | None, define_option(_FIT, "X", "The level of --imcd-cutoff.")
    ] = None,
    seed: Annotated[int | None, define_option(_FIT, "N", "As R's set.seed. Default: 0.")] = None,
    seq: opt.SeqOption = None,
    sort_bounds: opt.SortBounds = False,
    latent_dist: opt.DistNames = None,
    latent_case: opt.Case = None,
    triang_param: opt.Modes = None,
    beta_param_a: opt.ShapeA = None,
    beta_param_b: opt.ShapeB = None,
    latent_param: opt.Moments = None,
    frequency: Annotated[
        str | None,
        define_option(
            _RECORDS, "PERIOD", "Group the timestamps in --by by period: h, D, W, MS and so on."
        ),
    ] = None,
    time_zone: Annotated[
        str | None,
        define_option(_RECORDS, "NAME", "Cut the periods in this zone. Default: the timestamps'."),
    ] = None,
    min_count: Annotated[
        int | None,
        define_option(_RECORDS, "N", "A variable with fewer values in a group is missing."),
    ] = None,
    trim: Annotated[
        str | None,
        define_option(_RECORDS, "P,Q", "Keep each group's values between two quantiles."),
    ] = None,
    estimate_dist_param: Annotated[
        bool,
        define_option(_RECORDS, None, "Estimate the latent parameters.", "--estimate-dist-param"),
    ] = False,
    remove_degenerate: Annotated[
        bool, define_option(_RECORDS, None, "Drop groups with a zero range.", "--remove-degenerate")
    ] = False,
    endpoint_tol: Annotated[
        float | None,
        define_option(_RECORDS, "X", "A latent value this near ±1 is an endpoint. R uses 0."),
    ] = None,
    sheet: opt.Sheet = None,
    no_header: opt.NoHeader = False,
    skip_rows: opt.SkipRows = None,
    skip_footer: opt.SkipFooter = None,
    decimal: opt.Decimal = None,
    na_values: opt.NaValues = None,
    encoding: opt.Encoding = None,
) -> None:
    """Find the outliers in interval data or plain numbers, and what would have to change.

    Prints the outliers to a terminal, and every row as CSV to a pipe.
    """
    if (file is None) == (example is None):
        raise InputError("give either a file or --example, as in: --example creditcard")
    outputs = OutputOptions(
        output,
        report,
        top,
        [path for path in (file, test, fit) if path],
        context.obj,
        extra_tables=[counterfactuals, interactions],
        extra_files=[save_fit],
    )
    options = context.params | opt.collect_read_options(context.params)
    options |= opt.collect_latent_options(context.params)
    options |= {x: opt.split_option_values(options[x]) for x in ("by", "fit_by", "keep_columns")}
    options["test_data"] = test
    options["trim"] = None if trim is None else opt.parse_numbers(trim, "trim")
    options["log_scale"] = opt.parse_log_scale(log_scale) if log_scale else None
    source = file or (str(example), getattr(datasets, f"load_{example}")().int_data)
    with show_spinner("reading and fitting"):
        analysis = analyze_file(
            source,
            select_set_options(options),
            lambda message: print_stderr(format_message(PyintoutWarning(message))),
        )
    write_results(analysis, outputs, counterfactuals, interactions, save_fit)
    if fail_on_outlier and analysis.result.is_outlier.any():
        raise typer.Exit(_OUTLIER_FOUND)
    if fail_on_outlier and not analysis.result.is_judged.all():
        raise typer.Exit(_ROW_NOT_JUDGED)

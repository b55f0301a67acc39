"""The options that several commands share."""

import csv
import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.latent.moments import LatentCase
from pyintout.intervals.layouts import Seq
from pyintout.tables.cells import DecimalSeparator
from pyintout.tables.schema import ReadOptions
lazy from pyintout.tables.scales import LogScale

INPUT, OUTPUT, INTERVALS = "Input", "Output", "Intervals"
_FILES = "Unusual files"


def define_option(panel: str, metavar: str | None, help: str, *flags: str) -> Any:
    """Declare an option whose help states its own default and choices, to fit a narrow screen."""
    return typer.Option(
        *flags, metavar=metavar or "", help=help, rich_help_panel=panel, show_default=False
    )


Columns = Annotated[
    list[str] | None,
    define_option(INPUT, "NAMES", "The columns or variables to use, separated by commas."),
]
Id = Annotated[
    list[str] | None,
    define_option(
        INPUT, "NAMES", "The column or columns of row labels. Default: the first unique text."
    ),
]
Derive = Annotated[
    list[str] | None,
    define_option(
        INPUT,
        "NAME=FORMULA",
        "Add a column, such as price=Val/Quant, computed with + - * / ( ) and log. Put a name "
        "with spaces in backticks. Repeatable.",
    ),
]
NoHeader = Annotated[
    bool,
    define_option(
        _FILES, None, "The first row is data. The columns are named V1, V2, ...", "--no-header"
    ),
]
Sheet = Annotated[
    str | None,
    define_option(_FILES, "NAME", "The sheet of a workbook, or the object in an .RData file."),
]
SkipRows = Annotated[
    int | None, define_option(_FILES, "N", "The number of lines above the header.")
]
SkipFooter = Annotated[
    int | None,
    define_option(_FILES, "N", "The number of rows to skip at the end. 0: every row is data."),
]
NaValues = Annotated[
    list[str] | None,
    define_option(_FILES, "VALUES", "Other markers of missing values, such as -999."),
]
Decimal = Annotated[
    DecimalSeparator | None,
    define_option(_FILES, "MARK", "The decimal separator, '.' or ',', where 1,234 is ambiguous."),
]
Encoding = Annotated[
    str | None,
    define_option(_FILES, "NAME", "The encoding of text that is not UTF-8, such as cp1252."),
]
Output = Annotated[
    Path | None,
    define_option(
        OUTPUT, "FILE", "Write every row to a .csv, .json or .parquet file.", "--output", "-o"
    ),
]
Report = Annotated[
    Path | None, define_option(OUTPUT, "FILE", "Write a self-contained HTML report.")
]
KeepColumns = Annotated[
    list[str] | None,
    define_option(OUTPUT, "NAMES", "Input columns to copy to the result and the report."),
]
Top = Annotated[
    int | None, define_option(OUTPUT, "N", "Print only the N most outlying rows, in that order.")
]
SeqOption = Annotated[
    Seq | None,
    define_option(
        INTERVALS,
        "ORDER",
        "The order of columns whose names do not pair them: AllLb_AllUb, AllCen_AllRng, "
        "LbUb_VarbyVar or CenRng_VarbyVar.",
    ),
]
SortBounds = Annotated[
    bool, define_option(INTERVALS, None, "Swap the bounds of reversed intervals.", "--sort-bounds")
]
Case = Annotated[
    LatentCase | None, define_option(INTERVALS, "CASE", "U_id_symmetric, U_id or General.")
]
DistNames = Annotated[
    str | None,
    define_option(
        INTERVALS,
        "NAMES",
        "How values spread inside an interval: Unif (the default), Triang, TNorm, InvTri, Beta, "
        "KDE or Degenerated. One name, or one for each variable.",
    ),
]
Modes = Annotated[
    str | None, define_option(INTERVALS, "X", "The mode of Triang: one, or one for each variable.")
]
ShapeA = Annotated[str | None, define_option(INTERVALS, "X", "The first shape of Beta.")]
ShapeB = Annotated[str | None, define_option(INTERVALS, "X", "The second shape of Beta.")]
Moments = Annotated[
    str | None, define_option(INTERVALS, "JSON", "Known latent moments, as R lists them.")
]


def split_option_values(values: list[str] | None) -> list[str]:
    """Split the values of a repeated option at commas; a name with a comma goes in quotes."""
    rows = csv.reader(values or [], skipinitialspace=True)
    names = list(dict.fromkeys(name.strip() for row in rows for name in row if name.strip()))
    if values and not names:
        raise InputError(f"expected a comma-separated list of names; got '{','.join(values)}'")
    return names


def parse_numbers(text: str, name: str) -> list[float]:
    """Parse the comma-separated numbers of the parameter `name`."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            t"{Parameter(name)} takes numbers, separated by commas; got '{text}'"
        ) from None


def collect_latent_options(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the latent options that were given, as `int_data` takes them."""
    latent = {"latent_case": params["latent_case"]} if params.get("latent_case") else {}
    for name in ("latent_dist", "triang_param", "beta_param_a", "beta_param_b"):
        if (text := params.get(name)) is not None:
            is_names = name == "latent_dist"
            values: list[Any] = (
                text.replace(",", " ").split() if is_names else parse_numbers(text, name)
            )
            latent[name] = values[0] if len(values) == 1 else values
    if (text := params.get("latent_param")) is not None:
        try:
            latent["latent_param"] = json.loads(text)
        except ValueError:
            raise InputError(
                t"{Parameter('latent_param')} takes JSON, such as [0.05]; got '{text}'"
            ) from None
    return latent


def check_options_unset(reason: str, **options: object) -> None:
    """Raise `InputError` if one of `options` is set, since it would be ignored."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} {reason}")


def parse_log_scale(values: list[str] | None) -> LogScale:
    """Parse ``--log-scale``."""
    match split_option_values(values):
        case [] | ["auto"]:
            return "auto"
        case ["none"]:
            return False
        case names:
            return names


def collect_read_options(params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the reader's options among a command's parameters, as `read_table` takes them."""
    values = {field.name: params.get(field.name) for field in fields(ReadOptions)}
    for name in ("id", "columns", "na_values"):
        values[name] = split_option_values(values[name]) or None
    return values | {"header": False if params.get("no_header") else None}

import hashlib
import json
import os
from pathlib import Path

import pandas as pd
import pytest

import pyintout as po
from pyintout.cli.app import COMMAND_NAMES

LABELS = ["=1+1", "[red]x[/red]", "\x1b[2J", "007", "降水"]


@pytest.fixture
def table(run):
    pd.DataFrame({"name": LABELS, "x": [1, 2, 4, 50, 8]}).to_csv("v.csv", index=False)
    return Path("v.csv")


def test_version(run):
    assert run("--version").out == f"pyintout {po.__version__}\n"


@pytest.mark.parametrize("command", COMMAND_NAMES)
def test_help_has_examples(run, command):
    assert f" {command} " in run("--help").out.partition("Commands")[2]
    assert f"pyintout {command} " in run(command, "--help").out.partition("Examples:")[2]


@pytest.mark.parametrize("arguments", [["--help"], ["rank", "--help"]])
def test_help_shows_no_value_for_a_flag(run, arguments):
    result = run(*arguments)
    assert (result.status, "<bool>" in result.out) == (0, False)


@pytest.mark.parametrize("width", [16, 100])
def test_labels_stay_text_on_a_terminal(run, table, width):
    out = run("rank", table, terminal=width).out
    assert all(text in out for text in ["=1+1", "[red]x[/red]", r"\x1b[2J", "007", "0.3333"])
    assert "\x1b[2J" not in out


def test_labels_stay_text_in_a_spreadsheet(run, table):
    assert run("rank", table).out.splitlines()[1] == "'=1+1,0.0,4"


def test_output_has_every_row_in_input_order(run, table):
    assert run("rank", table, "-o", "out.json").out == ""
    assert run("rank", table, "-o", "out.parquet", "--top", 1).out.count("\n") == 2
    assert run("rank", table, "--output", "out.csv").status == 0
    rows = json.loads(Path("out.json").read_bytes())
    assert [row["name"] for row in rows] == LABELS
    assert pd.read_parquet("out.parquet").to_dict("records") == rows
    assert Path("out.csv").read_text(encoding="utf-8") == run("rank", table).out


def test_the_report_names_its_input_and_command(run, table):
    assert run("rank", table, "--meth", "average", "--report", "r.html").status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert hashlib.sha256(table.read_bytes()).hexdigest() in page
    assert "pyintout rank v.csv --meth average" in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o ./v.csv", "it is an input"),
        ("-o link.csv", "it is an input"),
        ("--report v.csv", "it is an input"),
        ("-o absent/out.csv", "directory 'absent' does not exist"),
        ("-o directory.csv", "not a regular file"),
        ("-o out.txt", "must end in .csv, .json or .parquet"),
        ("--report out.csv", "must end in .html"),
    ],
)
def test_outputs_are_checked_before_the_input_is_read(run, arguments, message):
    Path("v.csv").write_text("not a table")
    os.link("v.csv", "link.csv")
    Path("directory.csv").mkdir()
    assert message in run("rank", "v.csv", *arguments.split()).error()
    assert Path("v.csv").read_text() == "not a table"


@pytest.mark.parametrize("name", ["test_data", "agrby", "n_jobs", "cutoff_lvl"])
def test_a_path_that_contains_a_parameter_name_is_not_rewritten(run, table, name):
    error = run("rank", table, "-o", f"{name}/out.csv").error()
    assert error == f"error: cannot write {name}/out.csv: directory '{name}' does not exist"
    Path(name).mkdir()
    assert f"to {name}/out.csv" in run("rank", table, "-o", f"{name}/out.csv").err

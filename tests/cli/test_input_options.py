import re
import shlex
from pathlib import Path

import pytest

INPUTS = Path(__file__).parents[1] / "data" / "inputs"
ROWS = "a,1.5,10\nb,2.5,12\nc,2,11\nd,9,14\ne,1,13.5\n"
TABLE = "name,x,y\n" + ROWS
SUGGESTION = re.compile(r"--no-header|--[\w-]+ (?:'[^']*'|[^\s;]*[^\s;,.]|[.,](?= or|$))")

# Each file raises an error; the list has the row count that each suggested option gives.
AMBIGUOUS_FILES = {
    "decimal": ('name,x\na,"1,200"\nb,"1,300"\nc,"9,100"\n', [3, 3]),
    "placeholder": (TABLE + "f,-999,10\ng,-999,12\n", [7, 7]),
    "wrong total": (TABLE + "Total,1,2\n", [5, 6]),
    "total above a note": (TABLE + "Total,1,2\nSource: a survey\n", [5, None]),
    "subtotal": (TABLE + "North Total,16,60.5\n" + ROWS.upper(), [11]),
    "unlabeled total": (TABLE + ",16,60.5\n", [5, None]),
    "total in another language": (TABLE + "Gesamt,16,60.5\n", [5, 6]),
    "name or maximum": (TABLE + "Max,9,14\n", [5, 6]),
    "ragged footer": (TABLE + "rows,5\n", [5]),
    "second header": ("site,lat,lon\nz,10.5,20.5\n\n" + TABLE, [5, None]),
    "two possible headers": ("site,lat,lon\n\n" + TABLE, [5, None]),
    "interval and its mean": ("x_min,x_max,x\n1,2,1.5\n2,4,3\n1,9,4\n", [3, 3]),
    "table above": ("lat,lon\n1,2\n3,4\n\n" + TABLE, [5]),
    "numeric names": ("name,10,20\n" + ROWS, [6, 5]),
    "isolated value": (
        "x,y\n" + "".join(f"{x * x % 23}.5,1.5\n" for x in range(12)) + "-200,2\n" * 3,
        [15, 15],
    ),
    "row counter": ("n,x\n1,1.5\n2,2\n3,9\n4,1\n5,3\n", [5, 5]),
    "intervals and numbers": ("low,high,n\n1,2,7\n2,4,3\n1,9,4\n", [3, 3]),
    "text": ("kind,x\nu,1\nu,2.5\nv,9\n", [3, 3]),
    "encoding": (TABLE.replace("a,", "é,").encode("cp1252"), [5]),
}


@pytest.mark.parametrize(("content", "row_counts"), AMBIGUOUS_FILES.values(), ids=AMBIGUOUS_FILES)
def test_each_suggested_option_works(run, content, row_counts):
    Path("v.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    suggestions = SUGGESTION.findall(run("rank", "v.csv").error())
    for suggestion, row_count in zip(suggestions, row_counts, strict=True):
        # None marks an option for another interpretation, which this file does not have.
        if row_count is not None:
            assert len(run("rank", "v.csv", *shlex.split(suggestion)).table()) == row_count


@pytest.mark.parametrize("name", ["identifier_name.csv", "leading_zero.csv", "ohlc.csv"])
def test_suggested_columns_rank_third_row_first(run, name):
    path = INPUTS / "misread" / name
    suggestions = SUGGESTION.findall(run("rank", path).error())
    suggestion = [text for text in suggestions if text.startswith("--columns")][-1]
    assert run("rank", path, *shlex.split(suggestion)).table()["rank"].iloc[2] == 1


def test_test_file_is_read_with_first_schema(run):
    misread = INPUTS / "misread"
    result = run("explain", misread / "history.tsv", "--test", misread / "today.tsv")
    assert result.table()["is_outlier"].tolist() == [False]
    assert result.err.count("decimal separator ','") == 2


def test_derived_columns_apply_to_test_file(run):
    Path("old.csv").write_text(ROWS)
    Path("new.csv").write_text("f,3,12\n")
    arguments = ["--derive", "ratio=V2/V3", "--derive", "twice=2*ratio", "--columns", "ratio"]
    arguments += ["--no-header", "--keep-columns", "twice", "--test", "new.csv"]
    assert run("rank", "old.csv", *arguments).table()["twice"].to_dict() == {"f": 0.5}
    assert "--derive y=x^2 is not" in run("rank", "old.csv", "--derive", "y=x^2").error().replace(
        "'", ""
    )


def test_id_takes_several_columns(run):
    result = run("explain", INPUTS / "composite-label" / "input.csv", "--id", "site,month")
    assert result.table().index[0] == "A_1"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--encoding hex", "--encoding must be a text encoding"),
        ("--sheet data", "--sheet applies only to Excel and R files"),
        ("--skip-footer -1", "--skip-footer must be an integer >= 0"),
        ("--by site", "it already has intervals ('heat', 'damp')"),
    ],
)
def test_invalid_input_option_raises(run, arguments, message):
    path = INPUTS / "composite-label" / "input.csv"
    assert message in run("explain", path, *arguments.split()).error()


def test_option_suggested_for_too_few_distinct_distances_works(run):
    arguments = ["explain", INPUTS / "farness-remedy" / "input.csv", "--cutoff", "adjbox"]
    (suggestion,) = SUGGESTION.findall(run(*arguments).error())
    assert len(run(*arguments, *shlex.split(suggestion)).table()) == 30


def test_missing_bound_does_not_change_other_verdicts(run):
    actual = run("explain", INPUTS / "missing-bound" / "input.csv").table()
    expected = run("explain", INPUTS / "missing-bound" / "clean.csv").table()
    assert actual["is_outlier"].drop("2031-05-21").equals(expected["is_outlier"])
    assert actual.loc["2031-05-21", "missing_variables"] == "heat"

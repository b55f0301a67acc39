"""Tables as spreadsheets, accounting programs and data services export them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyintout as po
from pyintout.io.tabular.reading import read_dataset
from pyintout.tables.schema import ReadOptions

HEADER = "name,x,y\n"
BODY = "a,1.5,20\nb,2.5,35\nc,4.5,11\nd,3.5,14\n"


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, kind="auto", **options):
        path = tmp_path / "data.csv"
        path.write_text(text, encoding="utf-8")
        return read_dataset(path, kind, ReadOptions(**options)).data

    return read_text


@pytest.mark.parametrize("row", ["Promedio,3,20", "Overall mean,3.01,20.1", "Gesamt,12,20"])
def test_last_summary_row_with_any_label_raises(read_text, row):
    text = HEADER + BODY + row
    with pytest.raises(po.InputError, match="skip_footer=1"):
        read_text(text)
    assert read_text(text, skip_footer=1).index.tolist() == list("abcd")


@pytest.mark.parametrize(
    "body",
    [
        "World,12,80\n" + BODY,
        BODY.replace("c,", "Total North,4,55\nc,"),
        BODY.replace("c,", "All,4,55\nc,"),
        BODY.replace("c,", "Average,2,27.5\nc,"),
        BODY.replace("c,", "South total,8.01,25\nc,"),
        BODY.replace("c,", "Total,12,80\nc,"),
        "2001,1.5,20\n2002,2.5,35\nTotal,4,55\n2003,4.5,11\n2004,3.5,14\n",
    ],
)
def test_first_total_or_subtotal_raises(read_text, body):
    with pytest.raises(po.InputError, match="skip_footer=0"):
        read_text(HEADER + body, id=("name",))
    assert len(read_text(HEADER + body, id=("name",), skip_footer=0)) == 5


@pytest.mark.parametrize("label", ["Total SA", "All", "Mean Girls"])
def test_name_that_resembles_summary_label_is_data(read_text, label):
    assert len(read_text(HEADER + BODY.replace("c,", f"{label},"))) == 4
    assert len(read_text(HEADER + BODY + f"{label},7,3\n")) == 5


@pytest.mark.parametrize("label", ["Average", "Mean", "Sum", "Total", "Grand total"])
def test_summary_label_with_other_values_in_the_middle_is_data(read_text, label):
    assert read_text(HEADER + BODY.replace("c,", f"{label},")).index[2] == label


@pytest.mark.parametrize(
    "legend",
    [
        "\nSpecial value\n:,not available\n",
        ",,\nFlags,,\nb,break in series,\n,,\np,provisional,\n",
        "\n,,Legend\n,no data,:\n",
        "\nLegend:\nx = the length in cm\ny = the weight\n",
    ],
)
def test_legend_below_blank_line_is_ignored(read_text, legend):
    with pytest.warns(po.PyintoutWarning, match="note below the table"):
        assert read_text(HEADER + BODY + legend).index.tolist() == list("abcd")


def test_adjacent_legend_raises_with_skip_footer(read_text):
    text = HEADER + BODY + "Flags,,\np,provisional,\n"
    with pytest.raises(po.InputError, match="skip_footer"):
        read_text(text)
    assert read_text(text, skip_footer=2).index.tolist() == list("abcd")


def test_rows_without_values_below_blank_line_are_data(read_text):
    assert len(read_text(HEADER + BODY + "\nNew York,,\nf,NA,NA\n")) == 6


def test_double_spaced_text_is_no_legend(read_text):
    text = "name,kind\n\nRio de Janeiro,coastal city\n\nSan Luis Potosi,inland city\n"
    assert len(read_text(text, "mixed")) == 2


def test_status_letters_are_ignored_with_warning(read_text):
    text = "geo\tx\na\t1.5 \nb\t2 bep\nc\t: c\nd\t4 p\n"
    with pytest.warns(po.PyintoutWarning, match="status letters 'bep', 'p' in 'x'"):
        assert_array_equal(read_text(text, na_values=(":",))["x"], [1.5, 2, np.nan, 4])


@pytest.mark.parametrize("suffix", ["m", "s", "ns", "k", "bn"])
def test_unit_or_magnitude_is_no_status_letter(read_text, suffix):
    with pytest.raises(po.InputError, match=f"'2 {suffix}' in column 'x'"):
        read_text(f"geo,x\na,1.5\nb,2 {suffix}\nc,3\n")


@pytest.mark.parametrize("first_row", ["1,2", "?,5.5", ",5.5", "1.5,2,u"])
def test_ambiguous_first_row_raises_until_header_is_false(read_text, first_row):
    text = f"{first_row}\n" + f"2.5,4{',v' * (first_row[-1] == 'u')}\n" * 3
    with pytest.raises(po.InputError, match="If it is data, pass header=False;"):
        read_text(text, "table")
    data = read_text(text, "table", header=False, na_values=("?",))
    assert data["V2"].tolist() == [float(first_row.split(",")[1]), 4, 4, 4]


def test_no_header_below_title_and_with_one_row(read_text):
    with pytest.raises(po.InputError, match="pass header=False skip_rows=1;"):
        read_text("Readings\n1,2,3\n4,7,6\n")
    assert read_text("Readings\n1,2,3\n", header=False, skip_rows=1).values.tolist() == [[1, 2, 3]]


def format_column(values, keys=None):
    rows = zip(keys or ["a"] * len(values), map(float, values), strict=True)
    return "k,x\n" + "".join(f"{key},{value}\n" for key, value in rows)


READINGS = np.random.default_rng(0).lognormal(5, 0.7, 200).round(1).tolist()


@pytest.mark.parametrize(("marker", "count"), [(-200, 3), (-200, 900), (-555.5, 20), (5000, 20)])
def test_isolated_repeated_value_raises(read_text, marker, count):
    text = format_column([marker] * count + READINGS)
    with pytest.raises(po.InputError, match=rf"na_values=\['{marker}'\]"):
        read_text(text, "table")
    assert read_text(text, "table", na_values=(str(marker),))["x"].count() == 200
    assert read_text(text, "table", na_values=("none",))["x"].count() == 200 + count


@pytest.mark.parametrize(
    "values",
    [
        [0] * 30 + [1000 + x / 100 for x in READINGS],
        [0] * 400 + READINGS + [5000] * 20,
        [1, 2, 3, 4] * 50 + [100] * 30,
        [2.5] * 200 + [1e6] * 10,
        [2.5] * 200 + list(range(1000, 1020)),
        [*READINGS, 1e6, 1e6, 1e6],
        [np.log(0.1)] * 20 + np.log(READINGS).tolist(),
        READINGS + [max(READINGS) + 1] * 20,
    ],
    ids=[
        "zeros",
        "mostly zero",
        "discrete",
        "constant",
        "gross",
        "outliers",
        "log",
        "limit",
    ],
)
def test_repeated_value_that_is_no_marker_is_data(read_text, values):
    assert read_text(format_column(values), "table")["x"].tolist() == values


def test_fixed_price_of_a_group_or_extreme_of_a_second_file_is_data(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text(format_column(READINGS + [5000] * 20, ["a"] * 200 + ["b"] * 20))
    schema = read_dataset(path, "table", ReadOptions(), keys=["k"]).schema
    assert read_dataset(path, "table", ReadOptions(), schema=schema).data["x"].max() == 5000


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$(1,200.50)", "$ (3.00)", " $ -   ", "$   20.10"], [-1200.5, -3, 0, 20.1]),
        (["(5.2)%", "3.1%"], [-5.2, 3.1]),
        (["1013mb", "990mb"], [1013, 990]),
        (["+ £950.00", "- £3.50", "£1", "− £2"], [950, -3.5, 1, -2]),
        (["C$5", "C$6.5"], [5, 6.5]),
    ],
)
def test_accounting_formats_and_units_are_numbers(read_text, cells, expected):
    text = "name\tx\n" + "".join(f"r{index}\t{cell}\n" for index, cell in enumerate(cells))
    assert read_text(text)["x"].tolist() == expected


@pytest.mark.parametrize("value", ["-999.25", "2147483647", "1e+20", "9.969209968386869e+36"])
def test_repeated_fill_value_raises(read_text, value):
    text = f"name,x\na,1.5\nb,{value}\nc,{value}\nd,2\n"
    with pytest.raises(po.InputError, match="na_values") as caught:
        read_text(text)
    assert f"['{value}']" in str(caught.value)
    assert_array_equal(read_text(text, na_values=(value,))["x"], [1.5, np.nan, np.nan, 2])


@pytest.mark.parametrize("name", ["lines of code", "id_count", "userid", "SKU"])
def test_possible_identifier_raises(read_text, name):
    with pytest.raises(po.InputError, match="may identify the rows"):
        read_text(f"x,{name}\n1.5,120\n2.5,31\n")


@pytest.mark.filterwarnings("ignore:line 2 is read as units")
def test_bounds_with_different_header_units_raise(read_text):
    template = "day,t_min,t_max\n,{}\na,1,50\nb,2,60\n"
    with pytest.raises(po.InputError, match="both bounds of an interval in one unit"):
        read_text(template.format("°C,°F"))
    assert read_text(template.format("lower,upper")).upper["t"].tolist() == [50, 60]


@pytest.mark.parametrize(
    "text",
    [
        "day,Tmax (C),Tavg (C),Tmin (C)\n1,50,45,40\n2,51,46,41\n",
        "Time,T (C),,,H,,\nJan,Max,Avg,Min,Max,Avg,Min\n1,50,45,40,9,8,7\n2,51,46,41,9,7,6\n",
    ],
)
def test_weather_headers_are_paired(read_text, text):
    data = read_text(text, "intervals")
    assert data.lower["T (C)"].tolist() == [40, 41]
    assert data.upper["T (C)"].tolist() == [50, 51]


def test_marker_split_at_decimal_comma_raises(read_text):
    text = "name;x\na;-999,9\nb;9\nc;1,5\n"
    with pytest.raises(po.InputError, match=r"write the number as -999\.9"):
        read_text(text, na_values=("-999", "9"))
    assert_array_equal(read_text(text, na_values=("-999.9",))["x"], [np.nan, 9, 1.5])


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n-,-\n1.5,20\n2.5,35\n4.5,11\n",
        "| x | y |\n|---:|:---|\n| 1.5 | 20 |\n| 2.5 | 35 |\n| 4.5 | 11 |\n",
        "  x  | y\n-----+----\n 1.5 | 20\n 2.5 | 35\n 4.5 | 11\n",
        "x,y\n---,-----\n1.5,20\n2.5,35\n4.5,11\n",
    ],
    ids=["units", "markdown", "psql", "sqlcmd"],
)
def test_row_of_dashes_below_the_header_is_not_data(read_text, text):
    with pytest.warns(po.PyintoutWarning, match="line 2 has only dashes"):
        assert read_text(text).to_dict("list") == {"x": [1.5, 2.5, 4.5], "y": [20, 35, 11]}


@pytest.mark.parametrize("labels", [("10.01.2024", "11.01.2024", "12.01.2024"), (12, 11, 15)])
def test_decimal_commas_between_semicolons_are_not_delimiters(read_text, labels):
    text = "id;x;y\n{};49,9;1730,34\n{};51,2;1520,5\n{};47,5;1611,25\n".format(*labels)
    expected = {"x": [49.9, 51.2, 47.5], "y": [1730.34, 1520.5, 1611.25]}
    assert read_text(text).to_dict("list") == expected


def test_em_dash_is_missing(read_text):
    assert_array_equal(read_text(HEADER + BODY.replace("2.5", "—"))["x"], [1.5, np.nan, 4.5, 3.5])


def test_utc_offset_of_each_cell_is_applied(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("time,x\n,1.5\n2024-01-30 23:30:00Z,2.5\n2024-01-31,4.5\n")
    options = ReadOptions(time_zone="Europe/Berlin")
    keys = read_dataset(path, "records", options, keys=["time"], time_key="time").keys
    assert keys["time"][1:].astype(str).tolist() == ["2024-01-31 00:30:00", "2024-01-31 00:00:00"]

import datetime
import gzip
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from openpyxl import Workbook

import pyintout as po

R_FILES = Path(__file__).parents[2] / "data" / "r"
HEADER = "site,heat_min,heat_max,rain_min,rain_max\n"
BODY = "a,1.5,2,1000,1200.5\nb,-3,4.25,7,2400\nc,0,0,9,10\n"
CLEAN = HEADER + BODY
EXPECTED = po.int_data(
    [[1.5, 1000, 2, 1200.5], [-3, 7, 4.25, 2400], [0, 9, 0, 10]],
    var_names=["heat", "rain"],
    obs_names=["a", "b", "c"],
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
CELLS = 'site,heat,rain\na,"[1.5, 2]","[1000, 1200.5]"\nb,"[-3, 4.25]","[7, 2400]"\nc,"[0, 0]","[9, 10]"\n'  # noqa: E501


@pytest.fixture
def read(tmp_path):
    def read(text, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return po.read_intervals(path, **options)

    return read


def write_workbook(path, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


EQUIVALENT_FILES = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "blank rows": "\n" + CLEAN.replace("\nb", "\n,,,,\n  \n\nb") + ",,,,\n\n",
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1000;1200", "1.000;1.200").replace("2400", "2.400"),
    "thousands commas": CLEAN.replace("1000,1200.5", '"1,000","1,200.5"'),
    "currency": HEADER + "a,$1.5,2,1000,1200.5\nb,($3),4.25,7,2400\nc,$0,0,9,10\n",
    "title": "Weather, 2024\n\n" + CLEAN,
    "padded title": "Weather,,,,\nSource:,Met office,,,\n,,,,\n" + CLEAN,
    "title with commas over semicolons": "Heat, rain, and wind\n" + EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "repeated header": CLEAN.replace("\nb", "\n" + HEADER + "b"),
    "merged header": "site,heat,,rain,\n,min,max,min,max\n" + BODY,
    "pandas' header of levels": ",heat,heat,rain,rain\n,min,max,min,max\nsite,,,,\n" + BODY,
    "write.csv": CLEAN.replace("site", '""'),
    "write.csv with row numbers": '"",' + HEADER + "".join(
        f'"{k}",{line}\n' for k, line in enumerate(BODY.splitlines(), 1)
    ),
    "write.csv2": EUROPEAN.replace("site", '""'),
    "write.table": CLEAN.replace("site,", "").replace(",", " "),
    "write.table with commas": CLEAN.replace("site,", "").replace("\na,", '\n"a",'),
    "quotes after spaces": CLEAN.replace(",1000,", ', "1,000",'),
    "unknown unit": HEADER + "a,1.5 deg,2,1000,1200.5\nb,-3 deg,4.25,7,2400\nc,0 deg,0,9,10\n",
    "table above": "lat,lon\n10.5,20.5\n\n" + CLEAN,
    "numeric flags": HEADER.replace("\n", ",Max Heat Flag\n") + BODY.replace("\n", ",1\n"),
    "cells": CELLS,
    "unquoted cells": CELLS.replace('"', ""),
    "cells with colons": CELLS.replace(", ", " : "),
    "bare cells": CELLS.replace("[", "").replace("]", ""),
    "cells with decimal commas": CELLS.replace(", ", "; ").replace(".", ","),
    "RSDA": ";$C;F1;$I;heat;heat;$I;rain;rain\n"
    "a;$C;2.8;$I;1.5;2;$I;1000;1200.5\nb;$C;1;$I;-3;4.25;$I;7;2400\nc;$C;3;$I;0;0;$I;9;10\n",
    "RSDA with a set and no corner": "$I;heat;heat;$S;F2;x;y;$I;rain;rain\n"
    "a;$I;1.5;2;$S;2;1;0;$I;1000;1200.5\nb;$I;-3;4.25;$S;2;0;1;$I;7;2400\n"
    "c;$I;0;0;$S;2;1;1;$I;9;10\n",
    "a count and a class": "n,class," + HEADER + "".join(f"3,k,{x}\n" for x in BODY.splitlines()),
    "centers beside bounds": "site,heat.Centers,heat.Ranges,rain_l,rain_u\n"
    "a,1.75,0.5,1000,1200.5\nb,0.625,7.25,7,2400\nc,0,0,9,10\n",
}  # fmt: skip


@pytest.mark.parametrize("text", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_equivalent_file_gives_clean_result(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Total,-1.5,6.25,1016,3610.5\n", "row 'Total'"),
        (HEADER + "TOTAL,-1.5,6.25,1016,3610.5\n" + BODY, "row 'TOTAL'"),
        (CLEAN + "Mean,-0.5,2.08,338.67,1203.5\n", "row 'Mean'"),
        (CLEAN + "\nSource: the Met office\n", "note below the table"),
        (HEADER + ",°C,°C,l/m2,l/m2\n" + BODY, "units"),
        (HEADER + ",psi,psi,-,-\n" + BODY, "units"),
    ],
)
def test_read_intervals_warns_when_dropping_non_data_rows(read, text, message):
    with pytest.warns(po.PyintoutWarning, match=message):
        assert read(text) == EXPECTED


INVALID_FILES = {
    "is empty": "",
    "a header but no data": HEADER,
    "it has no data": "-\nNA\n",
    "line 3 has 4 field": CLEAN.replace("-3,", ""),
    "line 3 has 6 field": CLEAN.replace("4.25", "4,25"),
    "line 2 has 6 field": HEADER + BODY.replace("\n", ",7\n"),
    "line 304 has 6 field": CLEAN + "x,1,2,3,4\n" * 299 + "x,1,2,3,4,5\n",
    "Close the unclosed quote": CLEAN + '"d,1,2,3,4\n',
    "unclosed quote that merges": 'low,high,note\n1,2,ok\n3,4,ok\n5,6,"tall\n7,8,ok\n',
    "'four' in column 'heat_max' at line 3 is not a number": CLEAN.replace("4.25", "four"),
    "'-3,5' in column 'heat_min'": CLEAN.replace("-3", '"-3,5"'),
    "'1 g' in column 'heat_min' at line 3 has the unit": HEADER + "a,1.5 kg,2,3,4\nb,1 g,2,3,4\n",
    "lower bound above upper bound in 'heat' at row 'b'.*sort_bounds": CLEAN.replace("-3", "5"),
    "'rain_min' is named like one bound": CLEAN.replace("rain_max", "rian_mx"),
    "more than one column is named 'heat_min'": CLEAN.replace("rain_min", "heat_min"),
    "'1,200' in column 'x_min' at line 2 is ambiguous": 'x_min,x_max\n"1,200","1,300"\n',
    "'1.200' in column 'x_min' at line 2 is ambiguous": "x_min;x_max\n1.200;1.300\n",
    "'1.200' in column 'x_max' at line 3 is ambiguous": "x_min\tx_max\n1\t950\n1\t1.200\n",
    "has numbers instead of column names": BODY,
    "found no intervals in 'a', 'b'.*seq.*IntData.from_points": "a,b\n1,2\n3,4\n",
    "not UTF-8.*encoding=": CLEAN.replace("a,", "é,").encode("cp1252"),
    "beyond 2": f"low,high\n0,{2**53}\n0,{2**53 + 1}\n",
}


@pytest.mark.parametrize(("message", "text"), INVALID_FILES.items(), ids=INVALID_FILES)
def test_invalid_file_raises_with_cause(read, message, text):
    with pytest.raises(po.InputError, match=message):
        read(text)


def test_options_resolve_invalid_files(read):
    assert read(CLEAN.replace("-3,4.25", "4.25,-3"), sort_bounds=True) == EXPECTED
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == EXPECTED
    assert read("a,1,2,3,4\n" + CLEAN, skip_rows=1) == EXPECTED
    grouped = 'low,high\n"1,200","1,300"\n'
    assert read(grouped, decimal=".").lower.iloc[0, 0] == 1200
    assert read(grouped, decimal=",").lower.iloc[0, 0] == 1.2
    assert read(grouped.replace('","', ";").replace('"', "").replace("w,", "w;")) == read(
        grouped, decimal=","
    )
    ordered = read(CLEAN.replace("_m", "").replace("in,", "1,"), seq="LbUb_VarbyVar")
    assert_array_equal(ordered.upper, EXPECTED.upper)


def test_bare_interval_determines_comma_in_other_column(read):
    data = read('x,y\n"1.5,2","1,2"\n"3,4","3,5"\n')
    assert_array_equal(data.upper, [[2, 2], [4, 5]])


def test_decimal_comma_applies_beyond_sampled_rows(read):
    data = read("low;high\n" + "0,5;2000\n" * 300 + "1.500;2000\n")
    assert data.lower.iloc[-1, 0] == 1500


@given(st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=4), st.sampled_from([".", ","]))
def test_numbers_are_parsed_exactly(tmp_path_factory, values, decimal):
    path = tmp_path_factory.getbasetemp() / "exact.tsv"
    rows = [f"r{k}\t{x!r}\t{x!r}\n".replace(".", decimal) for k, x in enumerate([0.5, *values])]
    path.write_text("name\tlow\thigh\n" + "".join(rows))
    data = po.read_intervals(path, na_values="none", skip_footer=0)
    assert_array_equal(data.lower.iloc[1:, 0], values)


@given(st.text('ab01.,;\t\n\r "[]-$I', max_size=30), st.sampled_from(["", "low,high\n", "x;y\n"]))
def test_arbitrary_text_is_read_or_raises_input_error(tmp_path_factory, text, header):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(header + text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", po.PyintoutWarning)
        try:
            data = po.read_intervals(path)
        except po.InputError:
            return
    assert not (data.range_values < 0).any()


@pytest.mark.parametrize(
    ("column", "cells", "labels"),
    [
        ("site", ["007", "7", "070"], ["007", "7", "070"]),
        ("country", ["NA", "NO", "None"], ["NA", "NO", "None"]),
        ("day", ["1 Jan", "2 Jan", "3 Jan"], ["1 Jan", "2 Jan", "3 Jan"]),
        ("code", ["1E5", "2E3", "7E1"], ["1E5", "2E3", "7E1"]),
        ("unit", ["1_1", "1_2", "1e3x"], ["1_1", "1_2", "1e3x"]),
        ("PatientID", ["30", "4", "12345678901234567"], [30, 4, 12345678901234567]),
        ("", ["30", "4", "5"], [30, 4, 5]),
        ("", ["1", "2", "3"], [0, 1, 2]),
        ("count", ["30", "4", "5"], [0, 1, 2]),
        ("class", ["u", "u", "v"], [0, 1, 2]),
    ],
)
def test_label_column_is_inferred(read, column, cells, labels):
    text = f"{column},low,high\n" + "".join(f"{cell},1,2\n" for cell in cells)
    assert read(text).index.tolist() == labels


def test_label_precedence(read):
    text = ",name,concept,n,low,high\nr1,x,c1,1.10,1,2\nr2,y,c2,1.1,1,2\n"
    assert read(text, id="n").index.tolist() == ["1.10", "1.1"]
    assert read(text).index.tolist() == ["c1", "c2"]
    assert read(text.replace("concept", "other")).index.tolist() == ["r1", "r2"]
    with pytest.raises(po.InputError, match="no column 'nme' among"):
        read(text, id="nme")
    with pytest.raises(po.InputError, match="must be unique; repeated: 1"):
        read("k,low,high\n1,1,2\n1,1,2\n", id="k")


def test_columns_selects_and_orders_variables(read):
    assert read(CLEAN, columns=["rain", "heat"]) == EXPECTED[["rain", "heat"]]
    assert read(CLEAN, columns=["rain_max", "rain_min"]) == EXPECTED[["rain"]]
    assert read(CELLS.replace("[0, 0]", "?"), columns="rain") == EXPECTED[["rain"]]
    with pytest.raises(po.InputError, match="no column 'wind'"):
        read(CLEAN, columns=["wind"])
    with pytest.raises(po.InputError, match="no intervals in 'site'"):
        read(CLEAN, columns=["heat", "site"])


def test_centers_and_ranges_are_preserved(read):
    data = read("x_C,x_R\n0.1,0.7\n0.3,0.1\n", latent_dist="Triang")
    assert_array_equal(data.center_values[:, 0], [0.1, 0.3])
    assert data.latent_dist == "Triang"


def test_other_formats(read, tmp_path):
    assert read(gzip.compress(CLEAN.encode()), "data.csv.gz") == EXPECTED
    for frame in (EXPECTED.to_frame(), pd.read_csv(tmp_path / "data.csv.gz")):
        frame.to_parquet(tmp_path / "data.parquet")
        assert po.read_intervals(tmp_path / "data.parquet") == EXPECTED


@pytest.mark.parametrize("name", ["x.xlsx", "x.parquet", "x.rds", "x.xls"])
def test_wrong_format_error_names_file(read, name):
    with pytest.raises(po.InputError, match=name):
        read(CLEAN, name)


def test_workbooks(tmp_path):
    days = [datetime.datetime(2024, 1, day) for day in (1, 2)]
    table = [["Prices"], [], [None, "day", "low", "high"], [None, days[0], 1.234, "2,5"]]
    table += [[], [None, days[1], " 3 ", 4]]
    path = write_workbook(tmp_path / "a.xlsx", cover=[["Read me", 2024]], prices=table)
    data = po.read_intervals(path)
    assert data.index.tolist() == days
    assert_array_equal(np.hstack([data.lower, data.upper]), [[1.234, 2.5], [3, 4]])

    path = write_workbook(tmp_path / "b.xlsx", old=table, new=[["low", "high"], [7, 8], [9, 9]])
    with pytest.warns(po.PyintoutWarning, match="to read 'new' instead"):
        assert po.read_intervals(path) == data
    assert po.read_intervals(path, sheet="new").lower.iloc[0, 0] == 7
    with pytest.raises(po.InputError, match="no sheet 'newer'; it has 'old', 'new'"):
        po.read_intervals(path, sheet="newer")


def test_r_files():
    rsda = po.read_intervals(R_FILES / "rsda_table.rds", columns=["wind", "heat"])
    maint = po.read_intervals(R_FILES / "maint_idata.rds", columns=["wind", "heat"])
    assert rsda.shape == (30, 2)
    np.testing.assert_allclose(rsda.loc[maint.index].upper, maint.upper)
    triangular = po.read_intervals(R_FILES / "maint_idata.rds", latent_dist="Triang")
    assert triangular.latent_param == [1 / 24]
    with pytest.raises(po.InputError, match="use verify"):
        po.read_intervals(R_FILES / "run_keep_degenerate.rds")


def test_memory_check_uses_decompressed_size(read, monkeypatch):
    monkeypatch.setattr("pyintout._utils.memory.get_available_bytes", lambda: 10_000_000)
    with pytest.raises(po.TooLargeError):
        read(gzip.compress(CLEAN.encode() + b"\n" * 20_000_000, 1), "data.csv.gz")


def test_bounds_require_same_unit(read):
    with pytest.raises(po.InputError, match="'w_min' is in 'g' and 'w_max' in 'kg'"):
        read("w_min,w_max\n1 g,2 kg\n2 g,3 kg\n")
    assert read("w_min,w_max\n1 g,2 g\n2 g,3 g\n").upper["w"].tolist() == [2, 3]


def test_skip_rows_may_be_a_numpy_integer(read):
    assert read("Title\n" + CLEAN, skip_rows=np.int64(1)) == EXPECTED


def test_id_raises_for_r_object_with_labels():
    with pytest.raises(po.InputError, match="own row labels"):
        po.read_intervals(Path(__file__).parents[2] / "data" / "r" / "maint_idata.rds", id="site")

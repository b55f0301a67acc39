import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyintout.io.writing import _format_csv_cell, write_csv, write_table

TABLE = pd.DataFrame(
    {
        "label": ["=1+1", "-5", 'a,"b"\nc', "@é", None],
        "score": [0.1 + 0.2, -1e-300, np.nan, 1 / 3, 2.0],
        "rank": pd.array([1, 2, None, 3, 4], dtype="Int64"),
        "+day": pd.date_range("2024-01-01", periods=5),
    }
)


def test_csv_is_exact_and_escapes_formulas(tmp_path):
    write_table(TABLE, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["label", "score", "rank", "'+day"],
            ["'=1+1", "0.30000000000000004", "1", "2024-01-01"],
            ["-5", "-1e-300", "2", "2024-01-02"],
            ['a,"b"\nc', "", "", "2024-01-03"],
            ["'@é", "0.3333333333333333", "3", "2024-01-04"],
            ["", "2.0", "4", "2024-01-05"],
        ]


def test_json_is_exact_and_strict(tmp_path):
    write_table(TABLE, tmp_path / "out.JSON")
    rows = json.loads((tmp_path / "out.JSON").read_bytes(), parse_constant=pytest.fail)
    assert rows[0] == {"label": "=1+1", "score": 0.1 + 0.2, "rank": 1, "+day": "2024-01-01"}
    assert (rows[2]["score"], rows[2]["rank"], rows[4]["label"]) == (None, None, None)


def test_json_keeps_any_column_name_and_the_type_of_each_object(tmp_path):
    name = 'a "5%"\n\\'
    write_table(pd.DataFrame({name: [np.float64(0.5), 7, "x", None]}), tmp_path / "out.json")
    rows = json.loads((tmp_path / "out.json").read_bytes())
    assert rows == [{name: 0.5}, {name: 7}, {name: "x"}, {name: None}]


def test_parquet_keeps_the_types(tmp_path):
    write_table(TABLE, tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), TABLE)


def test_a_failure_leaves_the_old_file(tmp_path):
    class Unprintable:
        def __str__(self):
            raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(pd.DataFrame({"x": [1, Unprintable()]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def format_csv(table):
    file = io.BytesIO()
    write_csv([table], file)
    return file.getvalue().decode()


def test_floats_are_written_as_python_writes_them():
    rng = np.random.default_rng(0)
    powers = 10.0 ** np.arange(-20, 25)
    values = np.concatenate(
        [
            rng.normal(size=300_000) * 10.0 ** rng.integers(-12, 20, 300_000),
            rng.normal(0, 1000, 1000).round(),
            *(powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf)),
            [0.0, -0.0, np.inf, -np.inf, 5e-324, np.finfo(float).max],
        ]
    )
    actual = format_csv(pd.DataFrame({"x": values, "constant": -2.0})).splitlines()[1:]
    assert actual == [f"{value!r},-2.0" for value in values.tolist()]


@given(st.lists(st.text(" \t\n\r\x1c\x85\u3000=+-@,;\"\\'.1aé"), min_size=1))
def test_string_columns_are_escaped_as_single_cells_are(tmp_path_factory, cells):
    table = pd.DataFrame({"text": pd.array(cells, "str")})
    assert format_csv(table) == "".join(f"{_format_csv_cell(x)}\n" for x in ["text", *cells])
    path = tmp_path_factory.getbasetemp() / "cells.json"
    write_table(table, path)
    assert [row["text"] for row in json.loads(path.read_bytes())] == cells


def test_json_represents_infinity_booleans_and_no_rows(tmp_path):
    path = tmp_path / "out.json"
    write_table(pd.DataFrame({"x": [-np.inf], "flag": pd.array([True], "boolean")}), path)
    assert json.loads(path.read_bytes(), parse_constant=pytest.fail) == [
        {"x": -np.inf, "flag": True}
    ]
    assert write_table(TABLE[:0], path) == 0
    assert json.loads(path.read_bytes()) == []


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet"])
def test_blocks_give_the_same_file_as_the_whole_table(tmp_path, suffix):
    whole, streamed = tmp_path / f"whole{suffix}", tmp_path / f"streamed{suffix}"
    write_table(TABLE, whole)
    assert write_table(iter([TABLE[:0], TABLE[:2], TABLE[2:4], TABLE[4:]]), streamed) == 5
    if suffix == ".parquet":
        pd.testing.assert_frame_equal(pd.read_parquet(streamed), TABLE)
    else:
        assert streamed.read_bytes() == whole.read_bytes()


def test_parquet_writes_labels_of_mixed_types_as_text(tmp_path):
    write_table(pd.DataFrame({"label": [1, "a"]}), tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["label"].tolist() == ["1", "a"]

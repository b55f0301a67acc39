import csv
import dataclasses
import json
import random
import sys
import warnings
from compression import bz2, gzip, lzma, zstd
from unicodedata import normalize

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal

import pyintout as po
from pyintout.io.tabular.reading import read_dataset
from pyintout.tables.schema import ReadOptions, Schema, convert_json

TABLE = "name,x,y\na,1.5,10\nb,2.5,12\nc,2,11\n"


def to_json(schema):
    return json.loads(json.dumps(dataclasses.asdict(schema)))


@pytest.fixture
def read(tmp_path):
    def read(content, kind="auto", *, keys=(), time_key=None, schema=None, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        read_options = ReadOptions(**options)
        return read_dataset(path, kind, read_options, keys=keys, time_key=time_key, schema=schema)

    return read


def write_random_dialect(path, rng):
    """Write a random table of bounds in a random dialect; return its labels and values."""
    delimiter, decimal = rng.choice(",;\t| "), rng.choice(".,")
    digits, grouping = rng.choice([0, 1, 2, 3, 9]), rng.choice(["", ","])
    template = rng.choice(["{}", "{}", "{} kg", "${}", "{}%"])
    is_accounting, missing_text = rng.random() < 0.3, rng.choice(["", "NA", "-"])
    row_count, variable_count = rng.randint(1, 12), rng.randint(1, 3)
    scale = 10 ** rng.randint(0, 6)

    def format_number(value):
        if np.isnan(value):
            return missing_text
        text = f"{abs(value):{grouping}.{digits}f}"
        text = template.format(text.translate({44: 46, 46: 44}) if decimal == "," else text)
        return text if value >= 0 else f"({text})" if is_accounting else f"-{text}"

    values = np.array(
        [
            sorted(round(rng.uniform(-0.3, 1) * scale, digits) for _ in range(2))
            if rng.random() < 0.9
            else [np.nan, np.nan]
            for _ in range(row_count * variable_count)
        ]
    ).reshape(row_count, -1)
    label_template = rng.choice(["r{}", "Site {}", "a, {}", 'the "{}"', "{:03}", "é;{}"])
    labels = [label_template.format(index) for index in range(row_count)]
    names = ["heat", "rain", "wind"][:variable_count]
    header = rng.choice(
        [
            [["site", *(f"{name}_{side}" for name in names for side in ("min", "max"))]],
            [["", *np.repeat(names, 2)], ["", *["min", "max"] * variable_count]],
        ]
    )
    title = rng.choice([[], [["Weather report"]], [["Weather report"], []]])
    body = [[label, *map(format_number, row)] for label, row in zip(labels, values, strict=True)]
    with path.open("w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
        quoting = csv.QUOTE_ALL if delimiter == " " else rng.choice([0, csv.QUOTE_ALL])
        ending = rng.choice(["\n", "\r\n"])
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator=ending)
        writer.writerows([*title, *header, *body])
    return labels, values, decimal, delimiter


def test_round_trip_gives_same_values_or_input_error(tmp_path):
    path, success_count = tmp_path / "data.txt", 0
    for seed in range(300):
        labels, values, decimal, delimiter = write_random_dialect(path, random.Random(seed))
        try:
            dataset = read_dataset(path, "intervals", ReadOptions())
        except po.InputError:
            continue
        if dataset.schema.decimal not in (None, decimal):
            # Only the documented convention may differ: every cell is like 1.234.
            assert dataset.schema.decimal == ("," if delimiter == ";" else "."), seed
            assert np.nanmin(np.abs(values)) >= 1000, seed
            continue
        success_count += 1
        is_filled = ~np.isnan(values).all(axis=0)[::2]
        assert dataset.data.index.tolist() == labels, seed
        assert_array_equal(dataset.data.lower, values[:, ::2][:, is_filled], str(seed))
        assert_array_equal(dataset.data.upper, values[:, 1::2][:, is_filled], str(seed))
        stored = convert_json(to_json(dataset.schema), Schema)
        assert stored == dataset.schema
        assert read_dataset(path, "intervals", ReadOptions(), schema=stored).data == dataset.data
    assert success_count > 260


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "other"},
        {"kind": "intervals"},
        {"decimal": ";"},
        {"variables": []},
        {"variables": [{"name": "x"}]},
        {"header_lines": ["1"]},
        {"options": None},
        {"extra": 1},
    ],
)
def test_convert_json_rejects_invalid_schema(read, change):
    with pytest.raises(po.InputError, match="schema"):
        convert_json(to_json(read(TABLE).schema) | change, Schema, "schema")


def test_convert_json_names_path_and_fills_defaults(read):
    schema = read(TABLE).schema
    values = to_json(schema)
    del values["options"]["derive"], values["options"]["header"]
    assert convert_json(values, Schema) == schema
    values["variables"][1]["scale"] = 2
    with pytest.raises(po.InputError, match=r"^variables\[1\] has the unknown field 'scale'"):
        convert_json(values, Schema)
    values["variables"][1]["unit"] = 2
    with pytest.raises(po.InputError, match=r"^variables\[1\].unit is invalid: expected `str`"):
        convert_json(values, Schema)


def test_table_kind_is_intervals_or_else_numbers(read):
    assert read("name,x_min,x_max,n\na,1,2,3\n", "table").schema.kind == "intervals"
    schema = read("name,class,x\na,u,1.5\nb,u,2\n", "table").schema
    assert (schema.kind, schema.unused_columns) == ("numbers", ("class",))


@pytest.mark.parametrize(
    ("second_file", "message"),
    [
        ("name;x;y\nd;1.500;2\n", "semicolon-delimited, but the first file is comma-delimited"),
        ('name,x,y\nd,"1,5",2\n', "not a number with the decimal separator '.'"),
        ("name,x\nd,1\n", "no column 'y'"),
        ("name,x,y\nd,1 kg,2\n", "'x' has the unit 'kg', but has no unit"),
        ("name,x,y\nd,high,2\n", "'high' in column 'x'"),
    ],
)
def test_second_file_that_contradicts_schema_raises(read, second_file, message):
    with pytest.raises(po.InputError, match=message):
        read(second_file, schema=read(TABLE).schema)


def test_second_file_keeps_options_labels_and_variable_order(read):
    schema = read(TABLE, na_values=("-1",)).schema
    actual = read("note,y,x,name\nnew,-1.0,3,d\n", schema=schema).data
    assert_frame_equal(
        actual, pd.DataFrame({"x": [3.0], "y": np.nan}, pd.Index(["d"], name="name"))
    )


def test_second_file_may_name_bounds_differently(read):
    schema = read("x_min,x_max\n1,2\n").schema
    assert read('x\n"[3, 4]"\n', schema=schema).data.upper["x"].tolist() == [4]


def test_skip_footer_does_not_drop_data_of_second_file(read):
    schema = read(TABLE + "printed 2024,,\n", skip_footer=1).schema
    assert len(read(TABLE + "printed 2025,,\n", schema=schema).data) == 3
    with pytest.raises(po.InputError, match="would skip 'c'"):
        read(TABLE, schema=schema)


def test_row_of_units_is_compared_between_files(read):
    with warnings.catch_warnings(action="ignore", category=po.PyintoutWarning):
        schema = read("name,x\n,kg\na,1\nb,2\n").schema
        with pytest.raises(po.InputError, match="the unit 'g', but has the unit 'kg'"):
            read("name,x\n,g\nc,1\nd,2\n", schema=schema)


@pytest.mark.parametrize(
    ("first_keys", "second_keys", "expected"),
    [(["007", "12"], ["12", "13"], ["12", "13"]), (["7", "12"], ["12", "A1"], [12, "A1"])],
)
def test_keys_of_second_file_equal_keys_of_first(read, first_keys, second_keys, expected):
    first, second = ("k,x\n{},1.5\n{},2\n".format(*keys) for keys in (first_keys, second_keys))
    schema = read(first, keys=["k"]).schema
    assert read(second, keys=["k"], schema=schema).keys["k"].tolist() == expected


@pytest.mark.parametrize(("first_key", "second_key"), [("007", "7"), ("7", "007")])
def test_key_with_other_leading_zeros_warns(read, first_key, second_key):
    schema = read(f"k,x\n{first_key},1.5\n120,2\n", keys=["k"]).schema
    with pytest.warns(po.PyintoutWarning, match=f"keys '{second_key}' in .* leading zeros"):
        read(f"k,x\n{second_key},1.5\n120,2\n", keys=["k"], schema=schema)


@pytest.mark.parametrize("name", ["C:data.rds", "my data.rds", "C:data.csv"])
@pytest.mark.skipif(sys.platform == "win32", reason="a file name cannot contain a colon")
def test_error_names_path_once(tmp_path, name):
    (path := tmp_path / name).write_text("x\n")
    with pytest.raises(po.InputError) as caught:
        po.read_table(path)
    assert str(caught.value).count(name) == 1


def test_decomposed_keys_are_composed(read):
    keys = [f"é{index}" for index in range(10_000)]
    text = "k,x\n" + "".join(f"{normalize('NFD', key)},1.5\n" for key in keys)
    assert read(text, keys=["k"]).keys["k"].tolist() == keys


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01 08:30", "2024-02-13 23:30"],
        ["2024-02-01T08:30:00+01:00", "2024-02-13T23:30:00-05:00"],
        ["01/02/2024 08:30", "13/02/2024 23:30"],
        ["02/01/2024 08:30", "02/13/2024 23:30"],
    ],
)
def test_time_key_is_parsed_as_local_time(read, cells):
    dataset = read("t,x\n{},1.5\n{},2\n".format(*cells), "records", keys=["t"], time_key="t")
    assert dataset.keys["t"].astype(str).tolist() == ["2024-02-01 08:30:00", "2024-02-13 23:30:00"]


def test_ambiguous_date_needs_format_of_first_file(read):
    options = {"keys": ["t"], "time_key": "t"}
    with pytest.raises(po.InputError, match="the day or the month may come first"):
        read("t,x\n01/02/2024,1\n", "records", **options)
    schema = read("t,x\n13/01/2024,1\n", "records", **options).schema
    assert read("t,x\n01/02/2024,1\n", schema=schema, **options).keys["t"].iloc[0].month == 2


@pytest.mark.parametrize(
    "last_row", ["SD,7,30", "Max,1,2", "Total Recall,3,4", "Rio de Janeiro,,", "10:30,,"]
)
def test_row_that_resembles_a_summary_or_note_is_data(read, last_row):
    assert read(f"{TABLE}{last_row}\n").data.index[-1] == last_row.partition(",")[0]


@pytest.mark.parametrize(
    "text",
    [
        "kind,site,low,high\nu,a,1,2\nu,b,1,2\n",
        "PatientID,site,low,high\n30,a,1,2\n4,b,1,2\n",
        "day,low,high\n2024-01-01,1,2\n2024-01-02,1,2\n",
        "name,concept,low,high\nx,c1,1,2\ny,c2,1,2\n",
        ",low,high\nr1,1,2\nr2,1,2\n",
        ",site,low,high\n1,a,1,2\n2,b,1,2\n",
        "kind,low,high\nu,1,2\nu,1,2\n",
    ],
)
def test_int_data_and_read_intervals_infer_same_labels(tmp_path, text):
    path = tmp_path / "data.csv"
    path.write_text(text)
    assert_index_equal(po.int_data(pd.read_csv(path)).index, po.read_intervals(path).index)


@pytest.mark.parametrize("statistics", [["min", "max"], ["mean", "min", "max"], "ohlc"])
@pytest.mark.parametrize("names", [["heat"], ["heat", "rain"]])
@pytest.mark.parametrize("keys", [["site"], ["year"], ["site", "year"]])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_groupby_aggregate_round_trip(tmp_path, statistics, names, keys, suffix):
    records = pd.DataFrame(np.random.default_rng(0).normal(size=(24, len(names))), columns=names)
    groups = records.assign(site=list("abc") * 8, year=[2020, 2021] * 12).groupby(keys)[names]
    table, path = groups.agg(statistics), tmp_path / f"data{suffix}"
    table.to_csv(path) if suffix == ".csv" else table.to_excel(path)
    data = po.read_intervals(path, id=keys)
    assert data.columns.tolist() == names
    np.testing.assert_allclose(data.upper, groups.max(), rtol=1e-14)


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd])
def test_compressed_file_is_read(read, module):
    assert_frame_equal(read(module.compress(TABLE.encode())).data, read(TABLE).data)


def test_partitioned_parquet_keeps_part_order_and_key_text(tmp_path):
    for index in range(12):
        directory = tmp_path / "site=007"
        directory.mkdir(exist_ok=True)
        pd.DataFrame({"x": [index + 0.5]}).to_parquet(directory / f"part.{index}.parquet")
    (tmp_path / "_SUCCESS").touch()
    dataset = read_dataset(tmp_path, "auto", ReadOptions(), keys=["site"])
    assert_frame_equal(dataset.data, pd.DataFrame({"x": np.arange(12) + 0.5}))
    assert dataset.keys["site"].tolist() == ["007"] * 12


@pytest.mark.parametrize("name", ["rows.parquet", "text.parquet", "cells.csv.gz", "sparse.xlsx"])
def test_small_file_with_large_content_raises_with_size(tmp_path, monkeypatch, name):
    path = tmp_path / name
    if name == "rows.parquet":
        pq.write_table(pa.table({"x": np.zeros(2_000_000)}), path)
    elif name == "text.parquet":
        column = pa.DictionaryArray.from_arrays(np.zeros(1000, np.int32), ["a" * 100_000])
        pq.write_table(pa.table({"x": column}), path, store_schema=False)
    elif name == "cells.csv.gz":
        path.write_bytes(gzip.compress(b"x,y\n" + b"1,2\n" * 1_000_000, 1))
    else:
        workbook = openpyxl.Workbook()
        for index in range(1, 1000):
            workbook.active.cell(index, index, 1)
        workbook.save(path)
    monkeypatch.setattr("pyintout._utils.memory.get_available_bytes", lambda: 40_000_000)
    with pytest.raises(po.TooLargeError, match=r"needs 0\.\d+ GB"):
        read_dataset(path, "auto", ReadOptions())


def test_na_values_apply_before_columns_are_classified(read):
    text = "name,x,y\na,1,M\nb,2,?\nc,3,M\nd,4,5\n"
    assert read(text, "numbers", na_values=("M", "?")).data["y"].count() == 1


def test_rows_without_numbers_below_header_are_not_header_levels(read):
    with pytest.raises(po.InputError, match="'ND' in column 'x' at line 2"):
        read("name,x,y\na,ND,ND\nb,,\nc,2,3\nd,1,5\n")


def test_appended_describe_rows_are_removed(read):
    table = read(TABLE).data
    with pytest.warns(po.PyintoutWarning, match="summarizes the other rows"):
        actual = read(pd.concat([table, table.describe()]).to_csv(index_label="name")).data
    assert_frame_equal(actual, table)


def test_column_named_like_its_interval_can_be_selected(read):
    text, names = "x_min,x_max,x\n1,2,1.5\n", ("x_min", "x_max", "x")
    assert tuple(read(text, columns=names).data.columns) == names

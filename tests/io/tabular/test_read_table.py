"""`read_table`, and the derived columns that it shares with the commands."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import pyintout as po
from pyintout.io.tabular.reading import read_dataset
from pyintout.tables.schema import ReadOptions, Schema, convert_json

R_FILES = Path(__file__).parents[2] / "data" / "r"
SALES = "ID,Prod,Quant,Val\nv1,p1,4,10\nv2,p1,NA,7.5\nv3,p2,2,9\n"
EXPECTED = pd.DataFrame(
    {
        "store": ["007", "012", "007"],
        "country": ["NA", "NO", None],
        "day": pd.to_datetime(["2024-01-31", None, "2024-02-02"]),
        "count": [3, 1, 2],
        "total": [1200.5, np.nan, 7],
        "is_open": pd.array([True, False, None]),
    }
)


@pytest.fixture
def write(tmp_path):
    def write(text):
        path = tmp_path / "data.csv"
        path.write_text(text, encoding="utf-8")
        return path

    return write


def test_each_column_gets_its_type(write):
    text = (
        "Sales\n\nstore;country;day;count;total;is_open\n007;NA;2024-01-31;3;1.200,5 €;TRUE\n"
        "012;NO;NA;1;n.d.;FALSE\n007;;2024-02-02;2;7 €;\n"
    )
    assert_frame_equal(po.read_table(write(text), na_values="n.d."), EXPECTED)


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_typed_file_round_trip(tmp_path, suffix):
    path = tmp_path / f"data{suffix}"
    EXPECTED.to_parquet(path) if suffix == ".parquet" else EXPECTED.to_excel(path, index=False)
    assert_frame_equal(po.read_table(path), EXPECTED)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("31.01.2024", pd.Timestamp("2024-01-31")),
        ("1/31/2024 08:30", pd.Timestamp("2024-01-31 08:30")),
        ("31 Jan 2024", pd.Timestamp("2024-01-31")),
        ("2024-01-31T08:30:00.25", pd.Timestamp("2024-01-31 08:30:00.25")),
        ("01/02/2024", "01/02/2024"),
        ("2024-01-31T08:30:00+01:00", "2024-01-31T08:30:00+01:00"),
        ("1234-56-789", "1234-56-789"),
    ],
)
def test_date_is_parsed_unless_ambiguous(write, cell, expected):
    assert po.read_table(write(f"day,x\n{cell},1.5\n"))["day"].item() == expected


def test_index_is_id_or_row_names(write):
    assert po.read_table(write(SALES)).columns.tolist() == ["ID", "Prod", "Quant", "Val"]
    table = po.read_table(write(SALES), id="id", columns=["val", "Prod"])
    assert (table.index.tolist(), table.columns.tolist()) == (["v1", "v2", "v3"], ["Val", "Prod"])
    assert po.read_table(write(",x\na,1.5\nb,2\n")).to_dict() == {"x": {"a": 1.5, "b": 2}}
    assert po.read_table(write(",x\n1,1.5\n2,2\n")).to_dict() == {"x": {0: 1.5, 1: 2}}


def test_table_of_text_is_read(write):
    assert po.read_table(write("a,b\nu,v\nw,x\n")).to_dict("list") == {
        "a": ["u", "w"],
        "b": ["v", "x"],
    }


@pytest.mark.parametrize("name", ["maint_idata.rds", "rsda_table.rds"])
def test_intervals_of_r_file_are_preserved(name):
    actual = po.int_data(po.read_table(R_FILES / name))
    np.testing.assert_allclose(actual.upper, po.read_intervals(R_FILES / name).upper)


def test_invalid_cell_raises_unless_its_column_is_omitted(write):
    path = write(SALES.replace("7.5", "#DIV/0!"))
    with pytest.raises(po.InputError, match="'#DIV/0!' in column 'Val' at line 3"):
        po.read_table(path)
    assert po.read_table(path, columns="Quant").shape == (3, 1)


def test_header_must_be_boolean_and_apply_to_format(write):
    with pytest.raises(po.InputError, match="header must be True or False; got 0"):
        po.read_table(write(SALES), header=0)
    with pytest.raises(po.InputError, match="header=False applies only to text and Excel"):
        po.read_table(R_FILES / "rsda_table.rds", header=False)


def test_workbook_without_header(tmp_path):
    expected = pd.DataFrame({"V1": ["a", "b"], "V2": [3, 5]})
    expected.to_excel(path := tmp_path / "data.xlsx", header=False, index=False)
    assert_frame_equal(po.read_table(path, header=False), expected)


def test_formula_uses_parsed_cells_and_earlier_formulas(write):
    path = write("name;net weight;cost\na;2 kg;1.000,5\nb;4 kg;-1\nc;1 kg;1\n")
    derive = {"per kg": "cost/`net weight`", "loss": "-`per kg`"}
    table = po.read_table(path, derive=derive, na_values=-1)
    assert_array_equal(table["loss"], [-500.25, np.nan, -1])


def test_division_by_zero_is_counted_without_missing_operands(write):
    with pytest.warns(po.PyintoutWarning, match="'price' is missing in 1 row, where"):
        table = po.read_table(write(SALES.replace(",2,", ",0,")), derive="price=Val/Quant")
    assert_array_equal(table["price"], [2.5, np.nan, np.nan])


@pytest.mark.parametrize(
    ("text", "derive", "message"),
    [
        (SALES, "price=Value/Quant", "no column 'Value'"),
        (SALES, "price=Val/Prod", "'p1' in column 'Prod' at line 2 is not a number"),
        (SALES, "Val=Val/Quant", "'Val', which is already a column"),
        (SALES + "v4,p2,-999,1\nv5,p2,-999,3\n", "price=Val/Quant", "-999 occurs repeatedly"),
        (SALES + "v4,p2,1,1\nv5,,7,27.5\n", "price=Val/Quant", "the last row equals the sum"),
        (SALES, [f"x{index}=Val" for index in range(101)], "at most 100 formulas"),
    ],
)
def test_invalid_operand_or_name_raises(write, text, derive, message):
    with pytest.raises(po.InputError, match=message):
        po.read_table(write(text), derive=derive, columns="price")


def test_derived_columns_can_be_bounds(write):
    path = write("name,x,error\na,5,1\nb,7,0.5\n")
    data = po.read_intervals(path, derive=["x_min=x-error", "x_max=x+error"])
    assert (data.lower["x"].tolist(), data.upper["x"].tolist()) == ([4, 6.5], [6, 7.5])
    with pytest.raises(po.InputError, match="omit derive"):
        po.read_intervals(R_FILES / "maint_idata.rds", derive="y=heat*2")


def test_stored_formulas_apply_to_second_file(write):
    options = ReadOptions(derive=("price=Val/Quant", "half=Val/2"), columns=("price",))
    schema = read_dataset(write(SALES), "table", options).schema
    assert schema.unused_columns == ("Prod", "half")
    schema = convert_json(json.loads(json.dumps(dataclasses.asdict(schema))), Schema)

    def read_second(text, **options):
        options = ReadOptions.from_arguments(**options)
        return read_dataset(write(text), "table", options, keep_columns=["half"], schema=schema)

    text = "val,Quant\n6,4\n"
    for derive in (None, ["price = Val / Quant", "half=`Val`/2"]):
        dataset = read_second(text, derive=derive)
        assert (dataset.data["price"].item(), dataset.kept["half"].item()) == (1.5, 3)
    with pytest.raises(po.InputError, match="fixed by the first file; omit derive"):
        read_second(text, derive="price=Quant/Val")
    with pytest.raises(po.InputError, match="'Quant' has the unit 'g', but has no unit"):
        read_second("Val,Quant\n6,4 g\n")

import datetime
import shutil
import struct
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import pyintout as po
from pyintout.io.tabular.reading import read_dataset
from pyintout.io.tabular.sources import read_source
from pyintout.tables.schema import ReadOptions

INPUTS = Path(__file__).parents[2] / "data" / "inputs"
FORMATS = INPUTS / "formats"
TABLE = pd.DataFrame({"x": [1.5, 2.5, 9.0]})


def read_cells(path, **options):
    return read_source(Path(path), ReadOptions(**options)).cells


def read_numbers(path, **options):
    return read_dataset(path, "numbers", ReadOptions(**options)).data


def test_delta_table_is_rejected_by_name():
    with pytest.raises(po.InputError, match="Delta Lake"):
        read_numbers(FORMATS / "delta_table")


@pytest.mark.parametrize("directory", [".", "table", "table/data", "table/data/year=2020"])
@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_directory_of_table_with_log_is_rejected(tmp_path, monkeypatch, log, name, directory):
    part, log_path = tmp_path / "table/data/year=2020/0.parquet", tmp_path / "table" / log
    for path in (part, log_path):
        path.parent.mkdir(parents=True)
        TABLE.to_parquet(path)
    monkeypatch.chdir(tmp_path / directory)
    with pytest.raises(po.InputError, match=name):
        read_numbers(".")
    assert_frame_equal(read_numbers(part), TABLE)


def test_int96_timestamps_do_not_overflow():
    assert read_cells(FORMATS / "int96.parquet")["t"][1].date() == datetime.date(9999, 12, 31)


def test_uuid_column_labels_the_rows():
    data = read_numbers(FORMATS / "uuid.parquet")
    assert (data.index[0], list(data)) == ("11a61128-5fa7-4267-a8ce-a88e57998a71", ["x", "y"])


@pytest.mark.parametrize("binary_type", [pa.binary(), pa.large_binary(), pa.binary(2)], ids=str)
def test_binary_columns_are_text(tmp_path, binary_type):
    columns = {"name": [b"ab", b"cd", None], "hash": [b"\xff\x00", b"ab", None]}
    table = pa.table({name: pa.array(x, binary_type) for name, x in columns.items()})
    pq.write_table(table, tmp_path / "a.parquet")
    cells = read_cells(tmp_path / "a.parquet").fillna("")
    assert cells.to_dict("list") == {"name": ["ab", "cd", ""], "hash": ["ff00", "6162", ""]}


def test_nullable_partition_key_is_text():
    cells = read_cells(FORMATS / "nullable_partition_key")
    assert cells.to_dict("list") == {"x": [1, 2, 3, 4], "year": ["2020", "2020", "2021", "2021"]}


def test_partitioned_rows_do_not_get_the_labels_of_other_rows(tmp_path):
    frame = TABLE.assign(site=["b", "a", "b"]).set_axis(pd.RangeIndex(2020, 2023, name="year"))
    frame.to_parquet(tmp_path, partition_cols=["site"])
    assert read_cells(tmp_path).index.tolist() == [0, 1, 2]


@pytest.mark.skipif("sys.platform == 'win32'", reason="a file name cannot have a colon")
@pytest.mark.parametrize("name", ["run-12:30.parquet", "run-12:30/0.parquet", "file:/0.parquet"])
def test_relative_path_with_colon(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).parent.mkdir(exist_ok=True)
    TABLE.to_parquet(tmp_path / name)
    for path in (name, Path(name).parts[0]):
        assert_frame_equal(read_numbers(path), TABLE)


def edit_formulas(directory, *replacements):
    """Copy the workbook that XlsxWriter wrote, with replacements in its XML."""
    path = directory / "edited.xlsx"
    with zipfile.ZipFile(FORMATS / "formulas.xlsx") as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            text = source.read(name).decode()
            for old, new in replacements:
                text = text.replace(old, new)
            copy.writestr(name, text)
    return path


def test_placeholder_results_of_formulas_are_rejected_when_used():
    with pytest.raises(po.InputError, match="column 'total' has formulas with no stored value"):
        read_numbers(FORMATS / "formulas.xlsx", columns=("a", "b", "total"))
    assert read_numbers(FORMATS / "formulas.xlsx", columns=("a", "b"))["b"].iloc[4] == 0


def test_placeholder_results_of_array_formula_are_rejected(tmp_path):
    formula = '<c r="B2"><f t="array" ref="B2:C13">E2:F13</f><v>0</v>'
    with pytest.raises(po.InputError, match="column 'b' has formulas"):
        read_numbers(edit_formulas(tmp_path, ('<c r="B2"><v>1</v>', formula)), columns=("b",))


@pytest.mark.parametrize(
    ("replacement", "expected"),
    [((' fullCalcOnLoad="1"', ""), [0, 0]), (("C2</f><v>0", "C2</f><v>1"), [1, 0])],
)
def test_calculated_zeros_are_read(tmp_path, replacement, expected):
    assert read_cells(edit_formulas(tmp_path, replacement))["total"].tolist()[:2] == expected


def test_strict_open_xml_is_rejected_by_name():
    with pytest.raises(po.InputError, match="Strict Open XML"):
        read_numbers(FORMATS / "strict.xlsx")


@pytest.mark.parametrize("name", ["input.xls", "input.xlsx"])
def test_xls_equals_its_csv_whatever_its_extension(tmp_path, name):
    path = shutil.copy(INPUTS / "xls" / "input.xls", tmp_path / name)
    assert_frame_equal(read_numbers(path), read_numbers(INPUTS / "xls" / "clean.csv"))


@pytest.mark.parametrize("size", [0, 8, 600, 2000])
def test_truncated_xls_is_an_input_error(tmp_path, capsys, size):
    (tmp_path / "a.xls").write_bytes((INPUTS / "xls" / "input.xls").read_bytes()[:size])
    with pytest.raises(po.InputError, match="corrupt"):
        read_numbers(tmp_path / "a.xls")
    assert not capsys.readouterr().out


def write_xls(path, rows, formats, merged_range):
    """Write one worksheet as BIFF8 records, with a number format per column and dates from 1904."""

    def pack(code, layout="", *values, text=None):
        body = struct.pack(f"<{layout}", *values) + (b"" if text is None else b"\0" + text.encode())
        return struct.pack("<HH", code, len(body)) + body

    records = [pack(0x809, "4H8x", 0x600, 5, 0, 1997), pack(0x22, "H", 1)]
    records += [pack(0x41E, "HH", 164 + j, len(x), text=x) for j, x in enumerate(formats)]
    records += [pack(0xE0, "3H14x", 0, 164 + j, 4) for j in range(len(formats))]
    offset = sum(map(len, records)) + 17
    records += [pack(0x85, "IHB", offset, 0, 1, text="a"), pack(0xA)]
    records += [pack(0x809, "4H8x", 0x600, 16, 0, 1997)]
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            if cell == "#N/A" or isinstance(cell, bool):
                records += [
                    pack(0x205, "3H2B", i, j, j, *((42, 1) if cell == "#N/A" else (cell, 0)))
                ]
            elif isinstance(cell, str):
                records += [pack(0x204, "4H", i, j, j, len(cell), text=cell)]
            else:
                records += [pack(0x203, "3Hd", i, j, j, cell)]
    path.write_bytes(b"".join([*records, pack(0xE5, "5H", 1, *merged_range), pack(0xA)]))


def test_xls_has_the_cells_of_the_same_xlsx(tmp_path):
    formats = ["General", "000", "yyyy-mm-dd hh:mm", "[h]:mm", "General", "General"]
    rows = [
        ["site", "code", "time", "wait", "open", "x"],
        ["north", 7, 43830.5, 1.5, True, 0.1],
        ["", 12, 43831, 0.25, False, "#N/A"],
    ]
    write_xls(tmp_path / "a.xls", rows, formats, (1, 2, 0, 0))
    workbook = openpyxl.Workbook()
    workbook.epoch = datetime.datetime(1904, 1, 1)
    for i, row in enumerate(rows, 1):
        for j, cell in enumerate(row):
            workbook.active.cell(i, j + 1, cell).number_format = formats[j]
    workbook.active.merge_cells("A2:A3")
    workbook.save(tmp_path / "a.xlsx")
    cells = read_cells(tmp_path / "a.xls")
    assert_frame_equal(cells, read_cells(tmp_path / "a.xlsx"))
    assert cells.iloc[1].tolist()[:3] == ["north", "012", datetime.datetime(2024, 1, 2)]

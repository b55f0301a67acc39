"""The files in tests/data/inputs: each stands for a kind of file that is easy to misread."""

import warnings
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import pyintout as po
from pyintout.io.tabular.reading import read_dataset
from pyintout.tables.schema import ReadOptions

INPUTS = Path(__file__).parents[2] / "data" / "inputs"


def read_misread(name, kind="auto", *, keys=(), schema=None, **options):
    path = INPUTS / "misread" / name
    return read_dataset(path, kind, ReadOptions(**options), keys=keys, schema=schema)


def read_case(directory, name, **options):
    (path,) = (INPUTS / directory).glob(f"{name}.*")
    return po.read_intervals(path, **options)


def assert_same_intervals(actual, expected):
    assert actual.index.astype(str).tolist() == expected.index.astype(str).tolist()
    assert actual.columns.str.lower().tolist() == expected.columns.str.lower().tolist()
    assert_array_equal(actual.lower, expected.lower)
    assert_array_equal(actual.upper, expected.upper)


@pytest.mark.parametrize(
    "directory",
    [
        "aligned-station-text",
        "flag-columns",
        "merged-header-xlsx",
        "metadata-table",
        "occurrence-time-columns",
        "pair-name-spacing",
        "single-ticker-header",
        "two-row-header-extra-statistic",
        "unit-suffix",
        "xts-index",
    ],
)
def test_input_equals_clean_file(directory):
    assert_same_intervals(read_case(directory, "input"), read_case(directory, "clean"))


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        ("flag-columns", "Max Heat Flag; Min Heat Flag"),
        ("occurrence-time-columns", "heat_min_year; heat_max_year"),
    ],
)
def test_attribute_columns_are_listed_as_not_used(directory, expected):
    dataset = read_dataset(INPUTS / directory / "input.csv", "intervals", ReadOptions())
    assert dataset.schema.describe()["not used"] == expected


def test_composite_label():
    actual = read_case("composite-label", "input", id=["site", "month"])
    assert_same_intervals(actual, read_case("composite-label", "clean"))


def test_unpaired_column_requires_columns():
    with pytest.raises(po.InputError, match=r"'Max Gust'.*columns=\['heat', 'damp'\]"):
        read_case("unpaired-column", "input")
    actual = read_case("unpaired-column", "input", columns=["heat", "damp"])
    assert_same_intervals(actual, read_case("unpaired-column", "clean"))


def test_missing_bound_is_a_missing_interval():
    data = read_case("missing-bound", "input")
    assert data.isna().loc["2031-05-21"].tolist() == [True, False]
    assert_same_intervals(data.dropna(), read_case("missing-bound", "clean"))


def test_placeholder_requires_na_values():
    with pytest.raises(po.InputError, match=r"-999 occurs repeatedly.*na_values=\['-999'\]"):
        read_case("missing-value-sentinel", "input")
    data = read_case("missing-value-sentinel", "input", na_values=-999)
    assert len(data) == 30
    assert_same_intervals(data.dropna(), read_case("missing-value-sentinel", "clean"))


@pytest.mark.filterwarnings("ignore:the file has no header", "ignore:ignored the (note|status)")
@pytest.mark.parametrize(
    ("directory", "options"),
    [
        ("band-column", {}),
        ("comma-space-no-header", {}),
        ("comma-space-no-header", {"header": False}),
        ("legend-below-table", {"na_values": ":"}),
        ("missing-marker", {"na_values": -200}),
        ("no-header", {}),
        ("no-header", {"header": False}),
        ("spaced-sign", {}),
        ("status-flags", {"na_values": ":"}),
    ],
)
def test_numbers_equal_clean_file(directory, options):
    (path,) = (INPUTS / directory).glob("input.*")
    actual = read_dataset(path, "table", ReadOptions.from_arguments(**options)).data
    expected = read_dataset(path.with_name("clean.csv"), "table", ReadOptions()).data
    assert_frame_equal(actual, expected, check_exact=True, check_names=False)


def test_unconventional_marker_raises():
    with pytest.raises(po.InputError, match=r"-200 occurs repeatedly.*na_values=\['-200'\]"):
        po.read_table(INPUTS / "missing-marker" / "input.csv")


@pytest.mark.parametrize(
    "directory",
    ["debit-credit", "discrete-levels", "fixed-price", "rare-indicator", "sparse-column"],
)
def test_constant_discrete_or_sparse_column_is_data(directory):
    path = INPUTS / directory / "input.csv"
    assert_frame_equal(po.read_table(path), pd.read_csv(path))


def test_category_named_average_is_data():
    data = read_case("average-as-category", "input")
    assert data.index.tolist() == ["Excellent", "Good", "Average", "Weak", "Poor"]


def test_magnitude_suffix_raises_without_gower_advice():
    with pytest.raises(po.InputError, match=r"'42\.8K' in column 'volume' at line 2") as caught:
        read_dataset(INPUTS / "magnitude-suffix" / "input.csv", "auto", ReadOptions())
    assert "gower" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("accounting_bounds.csv", {}, {"p": (-1200.5, -1100)}),
        ("coordinates_decimal_comma.csv", {"columns": ["t"]}, {"t": (1.5, 2.7)}),
        ("time_column_decimal_comma.csv", {}, {"t": (1.25, 2.5)}),
        ("mixed_interval_cells.csv", {}, {"a": (1, 2), "b": (1, 3)}),
    ],
)
def test_first_intervals(name, options, expected):
    data = po.read_intervals(INPUTS / "misread" / name, **options)
    assert {x: (data.lower[x].iloc[0], data.upper[x].iloc[0]) for x in data.columns} == expected


def test_number_among_interval_cells_is_a_point():
    data = read_misread("mixed_interval_cells.csv").data
    assert (data.lower.loc["B", "b"], data.upper.loc["B", "b"]) == (5, 5)


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("accounting_values.csv", "expenses", [-1200.5, -1210, -9205.25, -1950, -1190.75]),
        ("summary_all.csv", "b", [10, 12, 11, 14, 13, 12]),
        ("summary_mean_sd.csv", "b", [10, 12, 11, 14, 13, 12]),
        ("summary_sum_count.csv", "b", [10, 12, 11, 14, 13, 12]),
        ("last_value_equals_sum.csv", "x", [1, 2, 1, 3, 2, 9]),
        ("hidden_sheet.xlsx", "y", [5, 2, 90, 4, 7]),
        ("styled_last_cell.xlsx", "x", [1.5 * index for index in range(8)]),
    ],
)
def test_plain_values(name, column, expected):
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert read_misread(name).data[column].tolist() == expected
    assert bool(caught) == name.startswith("summary")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ditto_marks.tsv", "column 'note' at line 3 has an unclosed quote"),
        ("header_with_na.csv", "'<0.1' in column 'K' at line 2"),
        ("identifier_name.csv", r"columns=\['conc_NO', 'conc_NO2'\]"),
        ("leading_zero.csv", r"columns=\['a', 'minutes'\]"),
        ("ohlc.csv", r"columns=\['low', 'high', 'open', 'close', 'volume'\]"),
        ("mixed_percent.xlsx", "'12%' in column 'rate'"),
        ("uncached_formulas.xlsx", "column 'total' has formulas with no stored value"),
        ("list_column.parquet", "column 'l' contains lists"),
    ],
)
def test_ambiguous_file_raises(name, message):
    with pytest.raises(po.InputError, match=message):
        read_misread(name)


def test_second_file_uses_first_decimal_separator():
    today = read_misread("today.tsv", schema=read_misread("history.tsv").schema).data
    assert (today.lower.iloc[0, 0], today.upper.iloc[0, 0]) == (1500, 2000)


def test_second_file_in_another_unit_raises():
    schema = read_misread("units_history.csv").schema
    with pytest.raises(po.InputError, match="the unit 'g', but has the unit 'kg'"):
        read_misread("units_test.csv", schema=schema)


def test_merged_key_applies_to_all_its_rows():
    keys = read_misread("merged_keys.xlsx", keys=["product"]).keys["product"]
    assert keys.tolist()[:5] == ["tea"] * 5
    assert keys.notna().all()


def test_zero_padded_label_keeps_its_format():
    assert read_misread("zero_padded.xlsx").data.index.tolist() == ["007", "008", "009"]

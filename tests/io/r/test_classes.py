from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyintout as po
from pyintout.io.tabular.reading import read_dataset
from pyintout.tables.schema import ReadOptions

DATA = Path(__file__).parents[2] / "data"
CLASSES = DATA / "r" / "classes.RData"
FORMATS = DATA / "inputs" / "formats"


def read_numbers(path, **options):
    return read_dataset(path, "auto", ReadOptions(**options)).data


def test_known_classes_have_the_numbers_that_r_gives():
    objects = po.read_r(CLASSES)
    assert list(objects["known"]) == list(objects["expected"])
    for name, column in objects["known"].items():
        numbers = column.dt.total_seconds() if column.dtype.kind == "m" else column
        assert_array_equal(numbers.astype(float), objects["expected"][name], err_msg=name)


def test_text_of_any_class_is_text():
    for _, column in po.read_r(CLASSES)["text"].items():
        assert column.fillna("missing").tolist() == ["a", "b", "missing"]


@pytest.mark.parametrize(
    ("column", "class_name"),
    [
        ("s3", "decibel"),
        ("s4", "Money"),
        ("slots", "Ledger"),
        ("record", "ratio"),
        ("matrix", "Surv"),
    ],
)
def test_unknown_class_is_rejected_when_its_column_is_used(column, class_name):
    with pytest.raises(po.InputError, match=f"column '{column}' .* R class '{class_name}'"):
        read_numbers(CLASSES, sheet="unknown", columns=("x", column))


def test_unknown_class_does_not_affect_other_columns():
    assert read_numbers(CLASSES, sheet="unknown", columns=("x",))["x"].tolist() == [1, 2, 50]


@pytest.mark.parametrize("name", ["unknown", "vector"])
def test_unknown_class_is_not_read_as_its_storage(name):
    with pytest.raises(po.InputError, match="R class 'decibel'"):
        read_numbers(CLASSES, sheet=name)
    with pytest.raises(po.InputError):
        po.outliers_ranking(po.read_r(CLASSES)[name])
    with pytest.raises(po.InputError, match="R class 'decibel'"):
        po.IntData.from_points(po.read_r(CLASSES)[name])


def test_period_is_read_in_seconds():
    stay = read_numbers(FORMATS / "period_table.rds")["stay"]
    assert (stay.idxmax(), stay.max()) == (0, 34_560_056)


def test_declared_missing_value_is_missing():
    income = po.read_r(FORMATS / "spss_table.rds")["income"]
    assert income.isna().any()
    assert income.min() > 0


def test_raw_columns_are_integers():
    assert po.read_r(FORMATS / "raw_column.rds").dtypes.tolist() == ["int64", "int64"]
    assert po.read_r(DATA / "r" / "raw_ascii.rds")["raw"].tolist() == [0, 16, 255]


def test_s4_subclass_of_data_frame_is_a_data_frame():
    assert po.read_r(FORMATS / "s4frame.rds").shape == (2, 1)
    expected = pd.DataFrame({"x": [1.5, 2]}, ["a", "b"])
    pd.testing.assert_frame_equal(po.read_r(CLASSES)["s4_frame"], expected)

import contextlib
import gzip
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pyintout as po
from pyintout.io.r.objects import to_python
from pyintout.io.r.parser import parse_r
from r_reference import fixtures

FILES = Path(__file__).parents[2] / "data" / "r"


@pytest.fixture(scope="module")
def workspace():
    return po.read_r(FILES / "workspace.RData")


def get_r_result(group, name):
    return to_python(fixtures.load_record(group, name).members["value"])


def get_r_input(name):
    return to_python(fixtures.decode_value({"input": name}))


def test_a_workspace_gives_its_data_by_name_and_omits_code(workspace):
    assert list(workspace) == ["kinds", "symbolic", "unlabelled", "by_month", "nested", "empty"]


@pytest.mark.parametrize(
    ("column", "first", "last"),
    [
        ("number", 1.5, np.inf),
        ("gappy", 1, 3),
        ("flag", True, False),
        ("text", "São", "Évora"),
        ("as_text", "0.3", "1e+05"),
        ("colour", "red", "blue"),
        ("with_na", "a", "a"),
        ("day", pd.Timestamp("2024-02-29"), pd.Timestamp(np.datetime64("1500-01-01"))),
        ("time", pd.Timestamp("2024-07-01 11:30:00.5Z"), pd.Timestamp("2024-01-01 00:00Z")),
        ("wait", pd.Timedelta(minutes=90), pd.Timedelta(0)),
        ("id", 9007199254740993, -1),
    ],
)
def test_each_kind_of_column_keeps_its_values_and_its_missing_value(workspace, column, first, last):
    cells = workspace["kinds"][column]
    assert (cells["a"], cells["c"]) == (first, last)
    assert pd.isna(cells["b"])


def test_levels_sequences_and_compound_columns(workspace):
    kinds = workspace["kinds"]
    assert list(kinds["colour"].cat.categories) == ["red", "green", "blue"]
    assert kinds["grade"].cat.ordered
    assert kinds["whole"].tolist() == [3, 2, 1]
    assert kinds["scaled"].tolist() == [-1, 0, 1]
    assert kinds["pair.y"].tolist() == [4, 5, 6]
    assert list(kinds["bag"]["b"]) == ["p", "q"]
    assert workspace["empty"].shape == (0, 2)


def test_compiled_code_and_raw_bytes_are_skipped():
    objects = po.read_r(FILES / "with_code.RData")
    assert objects["odd"] == [None] * 4
    assert objects["nested"]["named"].to_dict() == {"a": 1, "b": 2}


def test_a_workspace_may_have_more_objects_than_the_recursion_limit():
    assert po.read_r(FILES / "many_objects.RData") == {f"v{k}": k for k in range(1, 1201)}


def test_lists_vectors_and_matrices(workspace):
    nested = workspace["nested"]
    assert (nested["scalar"], nested["code"]) == (2, None)
    assert nested["named"].to_dict() == {"a": 1, "b": 2}
    assert nested["matrix"].tolist() == [[1, 3, 5], [2, 4, 6]]


def test_default_row_names_are_not_labels_unless_they_name_groups(workspace):
    assert isinstance(workspace["unlabelled"].index, pd.RangeIndex)
    assert list(workspace["by_month"].index) == ["1", "2"]


def test_three_packages_give_the_same_intervals():
    aida = po.read_r(FILES / "run_keep_degenerate.rds")["value"]
    rsda, maint = (po.read_r(FILES / name) for name in ("rsda_table.rds", "maint_idata.rds"))
    assert rsda["heat"].dtype == pd.IntervalDtype(float, "both")
    assert aida.lower.loc["site01", "heat"] == pytest.approx(11.3)
    for other in (po.int_data(rsda), maint):
        pd.testing.assert_frame_equal(other.lower, aida.lower.loc[other.index], atol=1e-12, rtol=0)
        pd.testing.assert_frame_equal(other.upper, aida.upper.loc[other.index], atol=1e-12, rtol=0)
    assert list(aida.index.difference(maint.index)) == ["site07"]
    assert (maint.nb_micro_units == 8).all()


def test_a_reversed_rsda_cell_is_named_when_it_is_used(workspace):
    table = workspace["symbolic"]
    assert table["fine"].isna().tolist() == [False, True]
    with pytest.raises(po.InputError, match=r"'reversed' at row 'second'.*sort_bounds"):
        po.int_data(table[["reversed"]])


def test_latent_param_takes_precedence_over_latent_dist():
    cars = get_r_input("cars")
    assert cars.latent_dist is None
    assert_allclose(cars.latent_param[0], po.datasets.load_cars().int_data.latent_param[0])
    assert get_r_result("faults", "matrices_without_case").latent_case == "General"


def test_a_fit_from_r_reproduces_its_shapley_results():
    cards, fit = get_r_input("cards"), get_r_input("card_fit")
    assert_allclose(po.imah_dist(cards, fit=fit), fit.robust_dist)
    assert list(po.explain(cards, fit=fit).to_frame().index) == list(cards.index)
    for name, function in [
        ("interactions", po.int_shapley_interaction),
        ("decomposition", po.int_shapley_decomp),
    ]:
        expected, actual = get_r_result("creditcard", name), function(cards, fit=fit)
        assert type(expected) is type(actual)
        pd.testing.assert_frame_equal(expected.to_frame(), actual.to_frame())
    pd.testing.assert_frame_equal(
        get_r_result("creditcard", "shapley"), po.int_shapley(cards, fit=fit)
    )


@pytest.mark.parametrize("cutoff", ["farness", "adjbox", "chi-squared", "F-dist"])
def test_outliers(cutoff):
    expected = get_r_result("outliers", cutoff)
    z = to_python(fixtures.load_record("outliers", cutoff).members["args"].members["z"])
    actual = po.int_outliers(get_r_input("distances"), cutoff, p=4, z=z)
    assert expected.outliers_names == actual.outliers_names
    assert type(expected.cutoff_value) is type(actual.cutoff_value)
    assert_allclose(expected.cutoff_value, actual.cutoff_value)


def test_distances_trees_and_rankings_keep_their_labels():
    tied = get_r_input("tied")
    assert get_r_result("clustering", "daisy_mixed").labels.equals(get_r_input("mixed").index)
    for name, actual in [
        ("diana", po.diana(po.dist(tied))),
        ("hclust_median", po.hclust(po.dist(tied, "manhattan"), "median")),
    ]:
        expected = get_r_result("clustering", name)
        assert expected.labels.equals(tied.index)
        assert_array_equal(expected.to_linkage(), actual.to_linkage())
        assert_array_equal(expected.order, actual.order)
    actual = po.outliers_ranking(po.dist(get_r_input("smooth"), "manhattan"))
    pd.testing.assert_frame_equal(
        get_r_result("ranking", "precomputed").to_frame(), actual.to_frame()
    )


def test_the_format_is_detected_from_the_content(tmp_path, workspace):
    misnamed = shutil.copy(FILES / "workspace.RData", tmp_path / "workspace.rds")
    assert list(po.read_r(misnamed, names="nested")) == ["nested"]
    pd.testing.assert_frame_equal(
        po.read_r(FILES / "ascii_version2.rds"), workspace["kinds"].iloc[:, :5]
    )
    assert po.read_r(FILES / "uncompressed.rds").tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    ("name", "names", "message"),
    [
        ("one_bad_object.rda", None, "'reversed' in .*by name.*negative range"),
        ("one_bad_object.rda", ["nest"], "has no 'nest'; it has 'nested', 'reversed'"),
        ("rsda_table.rds", "x", "one unnamed object"),
        ("function.rds", None, "R code"),
        ("workspace.RData", "helper", "R code"),
        ("make.R", None, "not an R data file"),
    ],
)
def test_read_r_names_the_cause_of_an_error(name, names, message):
    with pytest.raises(po.InputError, match=message):
        po.read_r(FILES / name, names=names)


@pytest.mark.parametrize("name", ["uncompressed.rds", "rsda_table.rds", "one_bad_object.rda"])
def test_a_truncated_file_is_rejected(name):
    content = (FILES / name).read_bytes()
    for size in range(len(content)):
        with pytest.raises(po.InputError, match=r"truncated|not an R data file"):
            parse_r(content[:size], name)


def test_an_object_that_does_not_match_its_class_is_rejected(tmp_path):
    content = gzip.decompress((FILES / "ascii_version2.rds").read_bytes())
    path = tmp_path / "odd.rds"
    path.write_bytes(content.replace(b"10\ndata.frame", b"6\nhclust"))
    with pytest.raises(po.InputError, match="hclust object is missing order"):
        po.read_r(path)


@given(st.integers(0, 10**6), st.integers(0, 255))
def test_a_changed_byte_gives_an_object_or_an_input_error(tmp_path_factory, position, byte):
    content = bytearray(gzip.decompress((FILES / "maint_idata.rds").read_bytes()))
    content[position % len(content)] = byte
    path = tmp_path_factory.getbasetemp() / "changed.rds"
    path.write_bytes(content)
    with contextlib.suppress(po.InputError):
        assert isinstance(po.read_r(path), po.IntData | dict)


def test_the_result_of_get_latent_param_becomes_latent_parameters():
    actual = po.read_r(FILES / "run_beta.rds")["value"]
    assert (actual.latent_case, actual.latent_dist, actual.beta_param_b) == ("U_id", "Beta", 5)
    assert_allclose(actual.latent_param, [0.141156462585034, -3 / 7])

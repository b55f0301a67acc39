"""Comparisons with R in this process. They need rpy2 and the originals: see docs/parity.md."""

import re

import numpy as np
import pandas as pd
import pytest

import pyintout as po
from pyintout.io.r.objects import to_python
from pyintout.parity.calls import RCall
from pyintout.parity.replay import compare_with_call
from pyintout.parity.verification import verify_call
from r_reference import bridge
from r_reference.agreement import describe_record_mismatches
from r_reference.cases import EARLIER_GROUPS, GROUPS
from r_reference.random_cases import generate_case

pytestmark = pytest.mark.live
RANDOM_INPUT_DIFFERENCES = {"saturated_farness", "farness_tie", "kde_bandwidth", "lof_duplicates"}


def evaluate_in_r(code):
    return to_python(bridge.evaluate_code(code))


def has_int_mean():
    return f"aida-{bridge.get_aida_version()}" not in EARLIER_GROUPS


def test_random_case(case_number):
    case = generate_case(case_number, has_int_mean=has_int_mean())
    record = bridge.record_call(case.call, case.seed)
    mismatches = describe_record_mismatches(record)
    if mismatches:
        # Valid random input can trigger these, which are confirmed by emulating R.
        names = verify_call(RCall.from_record(record)).explanations.keys()
        if known_names := names & RANDOM_INPUT_DIFFERENCES:
            pytest.xfail(", ".join(known_names))
    assert mismatches == [], f"set.seed({case.seed}); {case.call}"


@pytest.mark.parametrize("case", GROUPS["faults"], ids=lambda case: case.name)
def test_the_installed_version_has_the_known_difference(case):
    if not has_int_mean() and re.search(r"int_mean\(|int_cor|IMCD\(symmetric, 0", case.call):
        pytest.skip("the call needs AIDA 0.2.2")
    verification = verify_call(RCall.from_record(bridge.record_call(case.call, case.seed)))
    assert tuple(verification.explanations) == case.known_differences


def test_an_infinite_loop_times_out():
    with pytest.raises(bridge.RError, match="time limit"):
        bridge.evaluate_code("repeat {}", timeout=0.2)


@pytest.mark.parametrize(
    ("load", "name", "tables"),
    [
        (po.datasets.load_creditcard, "creditcard", ["microdata", "min_max", "centers_ranges"]),
        (po.datasets.load_cars, "intCars", ["microdata"]),
        (
            po.datasets.load_entrecampos,
            "entrecampos_air_quality",
            ["microdata_raw", "microdata_transformed", "min_max"],
        ),
    ],
)
def test_the_bundled_data_equal_those_of_aida(load, name, tables):
    actual, expected = load(), evaluate_in_r(f"load_dataset('{name}', 'AIDA')")
    assert actual.int_data == expected["intData"]
    for table in tables:
        actual_table, stored = getattr(actual, table), expected[table]
        assert list(actual_table.columns) == [
            name.removesuffix(" (µg/m3)") for name in stored.columns
        ]
        # Logarithms are taken on loading, and libraries round their last bit differently.
        rounding = 1e-15 if table == "microdata_transformed" else 0
        for (_, column), (_, original) in zip(actual_table.items(), stored.items(), strict=True):
            if original.dtype.kind in "if":
                np.testing.assert_allclose(column, original, rtol=rounding)
            elif original.dtype.kind == "M":
                np.testing.assert_array_equal(column, original.dt.tz_localize(None))
            else:
                assert list(column) == list(original)


def test_algae_on_gowers_distance():
    record = bridge.record_call("outliers.ranking(daisy(load_dataset('algae', 'DMwR2')))", 1)
    actual = po.outliers_ranking(
        evaluate_in_r("load_dataset('algae', 'DMwR2')"), clus={"dist": "gower"}
    )
    assert [x for x in compare_with_call(RCall.from_record(record), actual) if not x.agrees] == []


def test_algae_loses_its_text_columns_in_r():
    record = bridge.record_call("outliers.ranking(load_dataset('algae', 'DMwR2'))", 1)
    assert list(verify_call(RCall.from_record(record)).explanations) == ["text_columns"]


def test_one_salespersons_transactions():
    def select_transactions(relation):
        rows = f"subset(load_dataset('sales', 'DMwR2'), Prod == 'p1' & ID {relation} 'v431')"
        return f"na.omit({rows}[c('Quant', 'Val')])"

    options = "list(dist = 'euclidean', alg = 'hclust', meth = 'average')"
    data, test_data = map(select_transactions, ("!=", "=="))
    call = f"outliers.ranking({data}, {test_data}, clus = {options})"
    assert describe_record_mismatches(bridge.record_call(call, 1)) == []


def test_the_sales_table_by_product():
    sales = evaluate_in_r(
        """sales <- as.data.frame(na.omit(load_dataset('sales', 'DMwR2')))
        sales$price <- sales$again <- sales$Val / sales$Quant
        sales$r_score <- ave(sales$price, sales$Prod, FUN = function(price)
          if (length(price) < 3) NA else outliers.ranking(cbind(price, price))$prob.outliers)
        sales"""
    )
    with pytest.warns(po.PyintoutWarning):
        actual = po.outliers_ranking_by(sales, "Prod", columns=["price", "again"])
    assert sales["Prod"].nunique() > 4500
    pd.testing.assert_series_equal(
        actual["score"], sales["r_score"], check_names=False, rtol=0, atol=1e-12
    )
    is_fraud = sales["Insp"] == "fraud"
    top_tenth = actual["score"].nlargest(len(sales) // 10).index
    assert (is_fraud[top_tenth].sum(), is_fraud.sum()) == (912, 1199)


def test_a_workspace_with_plots_opens(tmp_path):
    path = (tmp_path / "work.RData").as_posix()
    bridge.evaluate_code(
        f"""plot <- plot_tile_int_Shapley(int_Shapley(general, 1:3, 1:3, diag(3)))
        save(plot, general, file = '{path}')"""
    )
    assert po.read_r(path)["general"] == evaluate_in_r("general")


def test_r_subsamples_many_distances():
    record = bridge.record_call("farness(unname(generate_distances(26000, 1)))", 1)
    assert list(verify_call(RCall.from_record(record)).explanations) == ["farness_subsample"]

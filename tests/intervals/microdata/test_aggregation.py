import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import pyintout as po


@pytest.fixture
def records():
    return pd.DataFrame(
        {"site": list("bbbaaa"), "x": [4.0, 1, 2, 10, 30, 15], "y": [0.0, 8, 2, 5, 6, 7]}
    )


@pytest.fixture(scope="module")
def cards():
    return po.datasets.load_creditcard()


def compute_naive_bounds(values, agrcrt):
    values = sorted(x for x in values if not math.isnan(x))

    def compute_quantile(probability):
        position = 1 + (len(values) - 1) * probability
        below, above = values[math.floor(position) - 1], values[math.ceil(position) - 1]
        return below if below == above else (1 - position % 1) * below + position % 1 * above

    if agrcrt != "minmax":
        values = [
            x for x in values if compute_quantile(agrcrt[0]) <= x <= compute_quantile(agrcrt[1])
        ]
    return (values[0], values[-1]) if values else None


cells = st.integers(-3, 3).map(float) | st.floats(-1e6, 1e6) | st.just(math.nan)


@given(
    st.lists(st.tuples(st.sampled_from("aaaabbc"), cells, cells), min_size=8, max_size=80),
    st.sampled_from(["minmax", (0, 1), (0.05, 0.95), (0.1, 0.7), (0.5, 1)]),
)
def test_bounds_and_counts_equal_a_loop_over_groups(rows, agrcrt):
    table = pd.DataFrame(rows, columns=["g", "x", "y"])
    expected = {
        g: [compute_naive_bounds(part[j], agrcrt) for j in "xy"] for g, part in table.groupby("g")
    }
    expected = {g: bounds for g, bounds in expected.items() if all(bounds)}
    assume(expected)
    with warnings.catch_warnings(action="ignore", category=po.PyintoutWarning):
        data = po.micro2int_data(table, "g", agrcrt)
    assert list(data.index) == list(expected)
    np.testing.assert_array_equal(np.dstack([data.lower, data.upper]), list(expected.values()))
    counts = table.dropna(subset=["x", "y"], how="all")["g"].value_counts()
    assert data.nb_micro_units.tolist() == counts[data.index].tolist()


def test_bounds_of_long_runs_equal_those_of_shuffled_records():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.repeat([2, 0, None, 1, 2], 50), "x": rng.normal(size=250)})
    table.loc[(table.index % 7 == 0) | table["g"].isin([None, 1]), "x"] = np.nan
    with pytest.warns(po.PyintoutWarning, match="have no value"):
        actual, expected = (
            po.micro2int_data(records, "g", allow_missing=True)
            for records in (table, table.sample(frac=1, random_state=0))
        )
    assert actual == expected
    assert actual.upper["x"].equals(table.groupby("g")["x"].max())


def test_trimming_many_records_in_groups_of_very_different_sizes():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(3003), [70_000, 900, 33, *[20, 31, 7] * 1000]))
    values = pd.Series(rng.normal(size=len(groups)))
    low, high = (values.groupby(groups).transform("quantile", q) for q in (0.013, 0.871))
    expected = values.where(values.between(low, high)).groupby(groups)
    data = po.micro2int_data(values, groups, (0.013, 0.871))
    np.testing.assert_array_equal(data.lower[0], expected.min())
    np.testing.assert_array_equal(data.upper[0], expected.max())


def test_trimming_keeps_observed_values_and_estimates_from_those_alone():
    data = po.micro2int_data(
        np.arange(1, 11), ["a"] * 10, (0.05, 0.95), latent_case="U_id", latent_dist="KDE"
    )
    assert (data.lower.iat[0, 0], data.upper.iat[0, 0], data.nb_micro_units["a"]) == (2, 9, 10)
    assert data.latent_param == pytest.approx([5 / 21 / 4, 0])


def test_creditcard_gives_the_published_intervals(cards):
    data = po.micro2int_data(cards.microdata, ["Name", "Month"], latent_dist="Triang")
    assert data.loc[cards.int_data.index] == cards.int_data
    assert list(data.index[:3]) == ["1_1", "1_2", "1_3"]


def test_agrby_accepts_names_and_labels(records):
    expected = po.micro2int_data(records, "site")
    assert expected.index.equals(pd.Index(["a", "b"]))
    assert expected.index.name == "site"
    site, values = records["site"], records[["x", "y"]]
    for labels in (site, site[::-1], list(site), site.to_numpy(), pd.Index(site), site.to_frame()):
        assert po.micro2int_data(values, labels) == expected
    assert po.micro2int_data(values, site[::-1].to_dict()) == expected
    for names in (["site"], ("site",), site, [site], site.to_frame()):
        assert po.micro2int_data(records, names) == expected


def test_repeated_integer_labels_are_not_column_names():
    assert po.micro2int_data(np.eye(4)[:, :2], [0, 0, 1, 1]).shape == (2, 2)


def test_groups_follow_the_levels_of_a_categorical(records):
    records["site"] = pd.Categorical(records["site"], ["b", "unused", "a"])
    assert list(po.micro2int_data(records, "site").index) == ["b", "a"]
    records["day"] = [10, 9, 10, 2, 2, 2]
    assert list(po.micro2int_data(records, ["site", "day"]).index) == ["b_9", "b_10", "a_2"]


def test_date_key_keeps_dtype_unless_joined(records):
    records["day"] = pd.to_datetime(["2020-01-02"] * 3 + ["2020-01-01"] * 3)
    assert po.micro2int_data(records.drop(columns="site"), "day").index[0].day == 1
    assert po.micro2int_data(records, ["site", "day"]).index[0] == "a_2020-01-01"


@pytest.mark.parametrize("agrcrt", ["minmax", (0, 1)])
def test_blank_rows_are_dropped_and_not_counted(records, agrcrt):
    padded = records.reindex(range(8))
    padded.loc[6, "site"] = "a"
    with pytest.warns(po.PyintoutWarning, match="rows that have no value: 6, 7"):
        data = po.micro2int_data(padded, "site", agrcrt, latent_case="U_id", latent_dist="KDE")
    assert data == po.micro2int_data(records, "site", latent_case="U_id", latent_dist="KDE")
    assert data.nb_micro_units.tolist() == [3, 3]


def test_incomplete_group_is_dropped_before_latent_estimation(records):
    records.loc[:2, "y"] = np.nan
    with pytest.warns(po.PyintoutWarning, match="no value in 'y': 'b'"):
        data = po.micro2int_data(records, "site", latent_dist="KDE")
    assert data == po.micro2int_data(records[3:], "site", latent_dist="KDE")


def test_group_empty_after_trimming_is_dropped(records):
    with pytest.warns(po.PyintoutWarning, match="quantiles of agrcrt in 'x', 'y': 'b'"):
        assert list(po.micro2int_data(records[1:], "site", (0.1, 0.9)).index) == ["a"]


def test_degenerate_groups_are_removed_on_request_after_estimating(records):
    records.loc[:2, "y"] = 3
    options = {"latent_case": "U_id", "latent_dist": "KDE"}
    kept = po.micro2int_data(records, "site", **options)
    assert kept.ranges.loc["b", "y"] == 0
    with pytest.warns(po.PyintoutWarning, match="zero range in 'y': 'b'"):
        removed = po.micro2int_data(records, "site", remove_degenerate=True, **options)
    assert removed == kept.loc[["a"]]
    with pytest.raises(ValueError, match="no group is left: each has a zero range in 'y'"):
        po.micro2int_data(records[:3], "site", remove_degenerate=True)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1.1e-7, 0), (3e9, 0), (1, 1e8)])
def test_endpoints_are_found_in_any_unit(cards, scale, shift):
    table, keys = cards.microdata.copy(), ["Name", "Month"]
    table.iloc[:, 2:] = table.iloc[:, 2:] * scale + shift
    data = po.micro2int_data(table, keys, latent_case="General")
    assert data.latent.second_moments[0, 0] == pytest.approx(0.2024, abs=5e-5)
    assert po.get_latent_var(table, data, keys).isna().sum().sum() == 361


def test_zero_endpoint_tolerance_matches_r(cards):
    keys = ["Name", "Month"]
    data = po.micro2int_data(cards.microdata, keys, latent_case="General", endpoint_tol=0)
    assert data.latent.second_moments[0, 0] == pytest.approx(0.2386, abs=5e-5)
    latent = po.get_latent_var(cards.microdata, data, keys, endpoint_tol=0)
    assert latent.isna().sum().sum() == 361 - 199


@pytest.mark.parametrize("dist", ["KDE", "Beta", ["Triang", "Beta", "KDE", "Unif", "TNorm"]])
def test_micro2int_data_equals_int_data_with_umicro(cards, dist):
    keys, options = ["Name", "Month"], {"latent_dist": dist, "estimate_dist_param": True}
    data = po.micro2int_data(cards.microdata, keys, **options)
    umicro = po.get_latent_var(cards.microdata, cards.min_max, keys)
    assert po.int_data(cards.min_max, umicro=umicro, **options).loc[data.index] == data


def test_latent_param_overrides_latent_dist(records):
    data = po.micro2int_data(records, "site", latent_param=[0.1, 0.2], latent_dist="KDE")
    assert (data.latent_case, data.latent_param) == ("U_id", [0.1, 0.2])


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float32", "Int64", "Float64", object, str])
def test_accepts_any_numeric_dtype(records, dtype):
    converted = records.astype({"x": dtype, "y": dtype})
    assert po.micro2int_data(converted, "site") == po.micro2int_data(records, "site")


def test_read_only_strided_input_from_several_threads():
    rng = np.random.default_rng(0)
    values, groups = rng.normal(size=(400, 6))[::2, ::2], rng.integers(0, 9, 200)
    expected = po.micro2int_data(values.copy(), groups.copy(), (0.1, 0.9))
    values.setflags(write=False)
    groups.setflags(write=False)
    with ThreadPoolExecutor(4) as pool:
        actual = pool.map(lambda _: po.micro2int_data(values, groups, (0.1, 0.9)), range(8))
    assert all(data == expected for data in actual)


@pytest.mark.parametrize(
    ("change", "agrby", "message"),
    [
        ({"x": [1, 2, np.inf, 4, 5, 6]}, "site", "infinite in 'x' at row 2"),
        ({"x": [1, 2, 1e308, 4, 5, -1e308]}, "site", "beyond.*rescale"),
        ({"site": ["a", None, "a", "b", "b", "b"]}, "site", "no label at row 1"),
        ({"day": [1, 1, 1, np.nan, 1, 1]}, ["site", "day"], "no label at row 3"),
        ({"note": "text"}, "site", "'note'.*name it in agrby"),
        ({"y": np.nan}, "site", "no group is left: each has no value in 'y'"),
        ({"x": np.nan, "y": np.nan}, "site", "no value to aggregate"),
        ({}, "Site", "agrby is 'Site', but microdata has 'site'"),
        ({}, None, "agrby is None"),
        ({}, ["site", "dya"], "no column 'dya'"),
        ({}, list("ababa"), "each of the 6 rows; got 5"),
        ({}, ["site", "x", "y"], "no column to aggregate"),
        ({"site": ["a_b", "a"] * 3, "k": ["c", "b_c"] * 3}, ["site", "k"], "same label, 'a_b_c'"),
    ],
)
def test_rejects_invalid_records(records, change, agrby, message):
    with pytest.raises(ValueError, match=message):
        po.micro2int_data(records.assign(**change), agrby)


@pytest.mark.parametrize(
    "options",
    [
        *({"agrcrt": x} for x in ["range", 0.05, (0.9, 0.1), (0.5, 0.5), (5, 95), (0, np.nan)]),
        *({"endpoint_tol": x} for x in [-1, 1, np.nan, None]),
        {"remove_degenerate": "no"},
    ],
)
def test_rejects_invalid_options(records, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        po.micro2int_data(records, "site", **options)


def test_rejects_invalid_tables(records):
    with pytest.raises(ValueError, match="no value to aggregate"):
        po.micro2int_data(records[:0], "site")
    with pytest.raises(ValueError, match="repeats the columns 'x'"):
        po.micro2int_data(records[["site", "x", "x"]], "site")
    with pytest.raises(ValueError, match="agrby is missing 1, 3, 5"):
        po.micro2int_data(records.set_axis(range(1, 7)), pd.Series("a", range(2, 14, 2)))
    with pytest.raises(TypeError, match="must be a DataFrame or an array, not str"):
        po.micro2int_data("records.csv", "site")
    with pytest.raises(TypeError, match="one label per row"):
        po.micro2int_data(records, np.zeros((6, 2)))
    with pytest.raises(TypeError, match="one sortable type"):
        po.micro2int_data(records.assign(site=[[1]] * 6), "site")

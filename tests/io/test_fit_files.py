import datetime
import json
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import pyintout as po
from tests import synthetic

STORED = Path(__file__).parents[1] / "data" / "fits"
CARDS = po.datasets.load_creditcard().int_data
PEOPLE = pd.Series(CARDS.index.str[0], CARDS.index, name="person")
DAYS = pd.date_range("2024-03-25", periods=12)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def load_document(name="version1.json"):
    return json.loads((STORED / name).read_text("utf-8"))


def assert_fits_equal(actual, expected):
    for field in fields(expected):
        actual_value, expected_value = getattr(actual, field.name), getattr(expected, field.name)
        if isinstance(expected_value, pd.Series | pd.DataFrame):
            assert actual_value.equals(expected_value), field.name
        elif isinstance(expected_value, po.Latent):
            np.testing.assert_equal(actual_value.__reduce__(), expected_value.__reduce__())
        else:
            np.testing.assert_equal(actual_value, expected_value, field.name)


@pytest.mark.parametrize("case", synthetic.LATENT_CASES)
@pytest.mark.parametrize(
    "fit_data",
    [
        lambda data: po.explain(data).fit,
        lambda data: po.explain(data, cutoff="calibrated").fit,
        lambda data: po.explain(data, cutoff="adjbox").fit,
        lambda data: po.explain(data, cutoff="F-dist", seed=po.RRandom(1)).fit,
        lambda data: po.imcd(data, cutoff="adjbox", cor=True),
        lambda data: po.imcd(data, cutoff="raw"),
        # The fields that a fit from R does not have.
        lambda data: replace(po.imcd(data), latent=None, raw_z=None, m=None, prediction=None),
    ],
)
def test_round_trip_preserves_every_field_and_verdict(path, case, fit_data):
    data = synthetic.generate_intervals(case=case, shifted=3)
    fit = fit_data(data)
    po.write_fit(fit, path)
    assert_fits_equal(po.read_fit(path), fit)
    for rows in (data, synthetic.generate_intervals(case=case, seed=1)):
        actual, expected = (po.explain(rows, fit=x).to_frame() for x in (po.read_fit(path), fit))
        assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.filterwarnings("ignore::pyintout.PyintoutWarning")
def test_round_trip_preserves_grouped_verdicts(path):
    data = synthetic.generate_intervals(62, shifted=3)
    keys = pd.DataFrame({"site": ["b", "a"] * 30 + ["c"] * 2, "year": [1] * 20 + [2] * 42})
    expected = po.explain_groups(data, keys)
    po.write_fit(expected.fit, path)
    fit = po.read_fit(path)
    assert (fit.key_names, fit.failures) == (["site", "year"], expected.fit.failures)
    assert_fits_equal(fit["a", 2], expected.fit["a", 2])
    actual = po.explain_groups(data, keys, fit=fit)
    assert_frame_equal(actual.to_frame(), expected.to_frame(), check_exact=True)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(12),
        pd.Index([*'é☃"\\\n<abcd', "007", "\ud800"], dtype=object, name="id"),
        pd.Index([2**62 + k for k in range(12)]),
        pd.Index([*range(11), "total"]),
        pd.Index([*np.arange(11) / 7, np.nan]),
        pd.CategoricalIndex(list("lkjihgfedcba")),
        pd.CategoricalIndex(pd.interval_range(0, 12)),
        DAYS,
        DAYS.as_unit("ns") + pd.Timedelta(1),
        DAYS.tz_localize("Europe/Lisbon"),
        DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=-3.5))),
        pd.Index(DAYS.date),
        pd.period_range("2024-01", periods=12, freq="M"),
        pd.period_range("2024-01", periods=12, freq="Q"),
        DAYS - DAYS[0],
        pd.MultiIndex.from_arrays([["a", "b"] * 6, DAYS], names=["site", "day"]),
    ],
)
def test_round_trip_preserves_labels(path, index):
    data = synthetic.generate_intervals(12)
    data = data.relabelled(index, data.columns)
    expected = po.explain(data)
    po.write_fit(expected.fit, path)
    labels = po.read_fit(path).robust_dist.index
    assert (list(map(str, labels)), labels.names) == (list(map(str, index)), index.names)
    actual = po.explain(data.iloc[::-1], fit=po.read_fit(path))
    assert actual.in_fit.tolist() == expected.in_fit.tolist()[::-1]


@pytest.mark.parametrize("level", [None, 0.9])
def test_round_trip_preserves_scales(path, level):
    rng = np.random.default_rng(0)
    values = {"skewed": rng.lognormal(size=90), "plain": rng.normal(size=90), "zero": 0.0}
    table = pd.DataFrame(values).assign(empty=np.nan)
    table.loc[::7, "plain"] = np.nan
    fit = po.explain(table).fit
    po.write_fit(fit, path)
    assert_fits_equal(po.read_fit(path), fit)
    rows = table.assign(zero=np.arange(90) // 89, empty=1.0)
    actual, expected = (po.explain(rows, fit=x, cutoff_lvl=level) for x in (po.read_fit(path), fit))
    assert actual.to_frame().equals(expected.to_frame())
    assert actual.is_outlier[89]


def test_settings_round_trip(path):
    fit = po.read_fit(STORED / "version1.json")
    po.write_fit(fit, path, settings={"by": ("site",), "codes": {10: "a", 9: "b"}})
    assert po.read_fit_file(path).settings == {"by": ["site"], "codes": {"10": "a", "9": "b"}}


def test_version_1_files_give_their_verdicts():
    result = po.explain(CARDS, fit=po.read_fit(STORED / "version1.json"))
    assert list(CARDS.index[result.is_outlier]) == ["1_7"]
    np.testing.assert_allclose(result.distance, po.imcd(CARDS, seed=42).robust_dist, rtol=1e-10)
    assert result.in_fit.tolist() == load_document()["fits"][0]["final_z"]
    fit, settings = po.read_fit_file(STORED / "version1_groups.json")
    assert (list(fit), list(fit.failures), settings) == (["1", "2"], ["3"], {"points": False})
    table = po.explain_groups(CARDS[:24], PEOPLE[:24], fit=fit).to_frame()
    first, second, _ = load_document("version1_groups.json")["fits"]
    np.testing.assert_allclose(table["distance"], first["robust_dist"] + second["robust_dist"])
    assert table["limit"].iloc[0] == first["threshold"]["limit"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_reformatted_json(path, encoding):
    text = json.dumps(load_document(), indent="\t", sort_keys=True)
    path.write_text(text, encoding, newline="\r\n")
    assert_fits_equal(po.read_fit(path), po.read_fit(STORED / "version1.json"))


def test_checksum_detects_a_changed_number(path):
    document = load_document()
    document["fits"][0]["threshold"]["limit"] = 1000.0
    path.write_text(json.dumps(document))
    with pytest.raises(po.InputError, match=r"damaged.*checksum"):
        po.read_fit(path)
    path.write_text(json.dumps(document | {"checksum": None}))
    assert po.read_fit(path).threshold.limit == 1000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b"\x80\x04\x95pickle", "not valid JSON"),
        (b"[" * 200_000, "not valid JSON"),
        ((STORED / "version1.json").read_bytes()[:2000], "not valid JSON"),
        (b"[]", "not a fit file"),
        (b'{"format": "pyintout-fit", "version": 3}', "version 3.*upgrade pyintout"),
        (b'{"format": "pyintout-fit", "version": 1}', "damaged: variables is missing"),
    ],
    ids=range(7),
)
def test_rejects_invalid_files(path, content, message):
    path.write_bytes(content)
    with pytest.raises(po.InputError, match=message):
        po.read_fit(path)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("mean_c", [1, 2], r"fits\[0\].mean_c must be 5 finite numbers"),
        ("mean_r", [1, 1, 1, 1, float("nan")], "mean_r must be 5 finite"),
        ("cov", (-np.eye(5)).tolist(), "positive semi-definite"),
        ("final_z", [2] * 36, "final_z must be zeros"),
        ("threshold", {"cutoff": "os.system"}, "threshold.cutoff must be one of"),
    ],
)
def test_error_names_the_invalid_field(path, field, value, message):
    document = load_document()
    document["fits"][0][field] = value
    path.write_text(json.dumps(document))
    with pytest.raises(po.InputError, match=message):
        po.read_fit(path)


@pytest.mark.filterwarnings("ignore::pyintout.PyintoutWarning")
@given(st.data(), st.sampled_from(["version1.json", "version1_groups.json"]))
def test_any_replaced_field_loads_or_raises_input_error(tmp_path_factory, draws, name):
    parent = document = load_document(name) | {"checksum": None}
    while True:
        key = draws.draw(st.sampled_from(list(parent) if type(parent) is dict else [0, -1]))
        if not isinstance(parent[key], dict | list) or not draws.draw(st.integers(0, 3)):
            break
        if not parent[key]:
            break
        parent = parent[key]
    parent[key] = draws.draw(st.sampled_from([None, -1, 0, 10**400, "", [], {}, [[]], True]))
    path = tmp_path_factory.getbasetemp() / "replaced.json"
    path.write_text(json.dumps(document))
    with suppress(po.InputError):
        fit = po.read_fit(path)
        assert fit.latent is None or len(fit.latent.means) == 5


def test_mismatched_variables_are_an_error():
    renamed = CARDS.relabelled(CARDS.index, pd.Index([*CARDS.columns[:4], "Shoes"]))
    with pytest.raises(po.InputError, match="data is missing 'Clothes'"):
        po.explain(renamed, fit=po.read_fit(STORED / "version1.json"))


def test_failed_write_keeps_the_existing_file(path):
    path.write_text("previous")
    result = po.explain(CARDS)
    with pytest.raises(TypeError, match=r"pass its \.fit"):
        po.write_fit(result, path)
    with pytest.raises(TypeError, match="only JSON values"):
        po.write_fit(result.fit, path, settings={"path": path})
    distances = result.fit.robust_dist.set_axis([frozenset([k]) for k in range(36)])
    with pytest.raises(po.InputError, match="row labels of type frozenset"):
        po.write_fit(replace(result.fit, robust_dist=distances), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["previous"]

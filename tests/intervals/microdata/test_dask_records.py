"""`micro2int_data` on a real cluster, from Parquet files that each contain part of every group."""

import pickle
import warnings
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pyintout as po

pytestmark = pytest.mark.usefixtures("dask_client")


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 2000
    values = {"x": rng.normal(size=n).round(1), "y": rng.exponential(size=n), "z": rng.random(n)}
    keys = {"site": rng.choice(list("dcbae"), n), "day": rng.integers(8, 12, n)}
    table = pd.DataFrame(keys | values)
    table.loc[::17, "y"] = np.nan
    # Site 'a' is absent from the first files, and site 'A' is only in the last.
    table.loc[:500, "site"] = table.loc[:500, "site"].replace("a", "e")
    table.loc[1950:, "site"] = "A"
    return table


def write_partitions(table, directory, files=10):
    for k, rows in enumerate(np.array_split(np.arange(len(table)), files)):
        table.iloc[rows].to_parquet(directory / f"part{k:02}.parquet", index=True)
    return dd.read_parquet(directory)


def assert_matches_in_memory(frame, table, agrby, **options):
    """Compare the results, and the warnings too."""
    outcomes = []
    for microdata in (frame, table):
        with warnings.catch_warnings(record=True, action="always") as caught:
            data = po.micro2int_data(microdata, agrby, **options)
        notes = [str(w.message) for w in caught if w.category is po.PyintoutWarning]
        outcomes.append((data, data.index.name, data.nb_micro_units.tolist(), notes))
    assert outcomes[0] == outcomes[1]
    return outcomes[0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"latent_case": "General"},
        {"agrcrt": (0.05, 0.9), "latent_case": "General", "endpoint_tol": 0},
        {"latent_dist": ["Triang", "Beta", "KDE"], "estimate_dist_param": True},
        {"latent_case": "U_id", "latent_dist": "KDE"},
    ],
)
def test_equals_the_result_in_memory(table, tmp_path, options):
    data, *_ = assert_matches_in_memory(
        write_partitions(table, tmp_path), table, ["site", "day"], **options
    )
    assert data.shape == (24, 3)


def test_categorical_keys_keep_their_order(table, tmp_path):
    table = table.assign(site=pd.Categorical(table["site"], list("eAdcbaz")))
    data, *_ = assert_matches_in_memory(
        write_partitions(table, tmp_path, 3), table, "site", agrcrt=(0.1, 0.9)
    )
    assert list(data.index) == list("eAdcba")


def test_merges_partitions_with_different_categories(table):
    frame = dd.from_pandas(table, npartitions=5).astype({"site": "category"})
    assert_matches_in_memory(frame, frame.compute(), "site", latent_case="U_id", latent_dist="KDE")


def test_empty_partitions_blank_rows_and_dropped_groups(table, tmp_path):
    table = table.copy()
    table.loc[table["site"] == "A", "z"] = np.nan
    table.loc[[700, 1500], ["site", "x", "y", "z"]] = np.nan
    table["kept"] = table.index >= 400
    frame = write_partitions(table, tmp_path, 5)
    frame, table = (x[x["kept"]].drop(columns=["kept", "day"]) for x in (frame, table))
    *_, notes = assert_matches_in_memory(
        frame, table, "site", agrcrt=(0.1, 0.9), latent_case="General"
    )
    assert "700, 1500" in notes[0]
    assert "'z': 'A'" in notes[1]


def test_labels_as_a_dask_series(table):
    table = table.drop(columns="site")
    frame = dd.from_pandas(table, npartitions=3)
    expected = po.micro2int_data(table, "day")
    assert po.micro2int_data(frame, frame["day"]) == expected
    assert po.micro2int_data(frame.drop(columns="day"), frame["day"]) == expected
    indexed = frame.set_index("day")
    assert po.micro2int_data(indexed, indexed.index) == expected
    actual, halved = (po.micro2int_data(x, x["day"] // 2) for x in (frame, table))
    assert actual == halved
    assert actual.index.name == halved.index.name


def test_records_are_read_only_by_the_workers(table, dask_client):
    def read(rows):
        from distributed import get_worker

        get_worker()  # Raises anywhere else.
        return table.iloc[rows]

    frame = dd.from_map(read, [slice(0, 900), slice(900, None)], meta=table[:0])
    sizes = []
    gather = dask_client.gather

    def measure_gather(*arguments, **options):
        results = gather(*arguments, **options)
        sizes.append(len(pickle.dumps(results)))
        return results

    with mock.patch.object(dask_client, "gather", measure_gather):
        options = {"latent_dist": "Beta", "estimate_dist_param": True}
        po.micro2int_data(frame, ["site", "day"], (0.1, 0.9), **options)
    assert 0 < sum(sizes) < table["x"].nbytes / 2


def test_worker_errors_propagate(table, tmp_path):
    frame = write_partitions(
        table.assign(x=table["x"].mask(table.index == 1234, np.inf)), tmp_path, 2
    )
    with pytest.raises(ValueError, match="infinite in 'x' at row 1234"):
        po.micro2int_data(frame, ["site", "day"])
    with pytest.raises(ValueError, match="must be a Dask Series, a Grouper, or name columns"):
        po.micro2int_data(frame, table["site"].to_numpy())
    with pytest.raises(TypeError, match="a Dask DataFrame, not Series"):
        po.micro2int_data(frame["y"], frame["site"])
    with pytest.raises(TypeError, match="needs the records in memory"):
        po.get_latent_var(frame, [[0, 1]], "site")

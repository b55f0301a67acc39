import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from pyintout._utils.partitions import transform_groups

PARTITION_COUNT = 12
META = pd.DataFrame({"total": np.arange(0)})


def compute_running_total(rows, reference=None):
    """Depend on the whole group and on its row order."""
    total = rows.groupby("key")["x"].cumsum().to_numpy()
    if reference is not None:
        total = total + reference.groupby("key")["x"].sum().reindex(rows["key"]).to_numpy()
    return pd.DataFrame({"total": total.astype(np.int64)}, rows.index)


def transform(frame, **options):
    return transform_groups(frame, ["key"], ["x"], compute_running_total, META, **options)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 9, (600, 6)), columns=["key", *"xabcd"])
    data = data.assign(row=np.arange(600)).set_axis(np.tile(np.arange(50), PARTITION_COUNT))
    return data.assign(expected=compute_running_total(data)["total"])


@pytest.fixture(scope="module")
def directory(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("partitions")
    for number in range(PARTITION_COUNT):
        rows = table.iloc[50 * number : 50 * (number + 1)]
        rows.to_parquet(path / f"part{number:02}.parquet", index=False)
    return path


@pytest.fixture(params=["parquet", "projected", "shuffled", "memory"])
def frame(request, table, directory):
    match request.param:
        case "parquet":
            return dd.read_parquet(directory)
        case "projected":
            return dd.read_parquet(directory, columns=["key", "x", "a", "row", "expected"])
        case "shuffled":
            return dd.read_parquet(directory).sort_values("row")
    return dd.from_pandas(table, PARTITION_COUNT, sort=False)


@pytest.mark.parametrize(
    "select",
    [
        pytest.param(lambda joined: joined.compute(), id="all"),
        pytest.param(lambda joined: joined[["total", "expected"]].compute(), id="columns"),
        pytest.param(lambda joined: joined[joined["a"] > 4].compute(), id="input filter"),
        pytest.param(lambda joined: joined[joined["total"] > 99].compute(), id="result filter"),
        pytest.param(lambda joined: joined.head(20), id="head"),
        pytest.param(lambda joined: joined.tail(20), id="tail"),
        pytest.param(lambda joined: joined.persist().compute(), id="persist"),
        pytest.param(lambda joined: joined.optimize().compute(), id="optimize"),
    ],
)
def test_assign_pairs_rows_when_the_index_repeats_across_partitions(frame, select):
    actual = select(frame.assign(total=transform(frame)["total"]))
    assert len(actual) >= 20
    assert_series_equal(actual["total"], actual["expected"], check_names=False)


def test_a_selected_partition_has_the_results_of_its_own_rows(frame):
    actual = frame.assign(total=transform(frame)["total"]).partitions[1].compute()
    assert actual["total"].tolist() == actual["expected"].tolist() != []


def test_assign_pairs_rows_with_the_arrow_file_system(directory):
    # This reader fuses small files, and lists them in an arbitrary order.
    frame = dd.read_parquet(directory, filesystem="arrow")
    actual = frame.assign(total=transform(frame)["total"]).compute()
    assert actual["total"].tolist() == compute_running_total(actual)["total"].tolist()


def test_kept_columns_are_renamed_and_precede_the_results(directory, table):
    lazy = transform(dd.read_parquet(directory), keep_columns={"row": "row", "x": "x_"})
    expected = table[["row", "x", "expected"]].set_axis(["row", "x_", "total"], axis=1)
    assert lazy.dtypes.equals(expected.dtypes)
    assert_frame_equal(lazy.compute(), expected)


@pytest.mark.parametrize("partition_count", [1, 5])
def test_known_divisions_are_preserved(table, partition_count):
    frame = dd.from_pandas(table.set_index("row"), partition_count)
    lazy = transform(frame)
    assert lazy.divisions == lazy.optimize().divisions == frame.divisions
    assert lazy.loc[200:300].compute()["total"].tolist() == table["expected"][200:301].tolist()


@pytest.mark.parametrize("partition_count", [1, 3, 20])
def test_reference_rows_reach_their_group(table, directory, partition_count):
    frame = dd.from_pandas(table, partition_count, sort=False)
    actual = transform(frame, reference=dd.read_parquet(directory)).compute()
    expected = table["expected"] + table.groupby("key")["x"].transform("sum")
    assert actual["total"].tolist() == expected.tolist()

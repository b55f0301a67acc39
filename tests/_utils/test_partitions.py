import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import pyintout as po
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


DAYS = pd.Series(pd.date_range("2026-03-01", periods=12, unit="us"))
NUMBERS = pd.Series(np.arange(-6, 6))
NAMES = NUMBERS.map("store {}".format)
EQUAL_KEYS = {
    "date_units": (DAYS, DAYS.dt.as_unit("ms")),
    "arrow_timestamps": (DAYS, DAYS.astype("timestamp[s][pyarrow]")),
    "arrow_dates": (DAYS.astype("date32[pyarrow]"), DAYS.astype("date64[pyarrow]")),
    "time_zones": (
        DAYS.dt.tz_localize("UTC"),
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").dt.as_unit("s"),
    ),
    "durations": (DAYS - DAYS[0], (DAYS - DAYS[0]).astype("duration[s][pyarrow]")),
    "integer_widths": (NUMBERS, NUMBERS.astype("int8")),
    "nullable_integers": (NUMBERS.astype("Int32"), NUMBERS.astype("int64[pyarrow]")),
    "floats": (NUMBERS, NUMBERS.astype("float32")),
    "categorical_numbers": (NUMBERS.astype("category"), NUMBERS.astype(float)),
    "categorical_dates": (DAYS.astype("category"), DAYS.dt.as_unit("ns")),
    "categorical_text": (NAMES.astype(object), NAMES.astype("category")),
    "strings": (NAMES.astype("string[python]"), NAMES.astype("large_string[pyarrow]")),
}


@pytest.mark.parametrize("name", EQUAL_KEYS)
def test_test_rows_meet_their_groups_whatever_the_key_dtypes(name):
    history, today = (
        pd.DataFrame({"key": key, "shop": 1, "x": np.arange(12.0)}) for key in EQUAL_KEYS[name]
    )
    history = pd.concat([history.assign(x=history["x"] + step) for step in (1, 2, 4)])
    with dask.config.set({"scheduler": "sync", "dataframe.shuffle.method": "tasks"}):
        frame = dd.from_pandas(history, 4, sort=False)
        ranked = po.rank_by_neighbors(
            frame, ["key", "shop"], test_data=today, log_scale=False
        ).compute()
    assert ranked["group_size"].tolist() == [3] * 12
    assert ranked["expected"].tolist() == (today["x"] + 1.5).tolist()

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pyintout as po

SQUARE = pd.DataFrame([[0, 1, 3], [1, 0, 2], [3, 2, 0]], list("abc"), list("abc"), dtype=float)


def test_round_trip_through_a_square_table():
    d = po.Dist.from_square(SQUARE)
    assert np.asarray(d).tolist() == [1, 3, 2]
    pd.testing.assert_frame_equal(d.to_frame(), SQUARE)
    assert repr(d) == "<Dist: distances between 3 rows>"


def test_a_square_table_is_read_by_its_labels():
    for table in (SQUARE[["c", "a", "b"]], SQUARE.reset_index(drop=True)):
        pd.testing.assert_frame_equal(po.Dist.from_square(table).to_frame(), SQUARE)


@pytest.mark.parametrize(("table", "column"), [(pl.DataFrame, pl.Series), (pa.table, pa.array)])
def test_accepts_polars_and_arrow(table, column):
    pd.testing.assert_frame_equal(
        po.Dist.from_square(table(SQUARE.to_dict("list"))).to_frame(), SQUARE
    )
    d = po.Dist(column([1.0, 3.0, 2.0]), column(["a", "b", "c"]))
    pd.testing.assert_frame_equal(d.to_frame(), SQUARE)
    assert po.hclust(d).labels.tolist() == ["a", "b", "c"]


def test_rounding_is_not_asymmetry_and_the_lower_triangle_is_kept():
    assert po.Dist.from_square(SQUARE + np.triu(np.full((3, 3), 1e-12))).to_numpy()[0] == 1


def test_values_are_read_only():
    values = np.array([1.0, 3, 2])
    d = po.Dist(values)
    values[0] = 9
    for distances in (d, pickle.loads(pickle.dumps(d))):
        assert distances.to_numpy()[0] == 1
        assert not distances.to_numpy().flags.writeable


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: po.Dist([1, 2]), r"n\(n - 1\)/2"),
        (lambda: po.Dist(SQUARE), "from_square"),
        (lambda: po.Dist([1, 2, 3], ["a"]), "1 entries for 3 rows"),
        (lambda: po.Dist.from_square([[0, 1, 2], [1, 0, 2]]), "square"),
        (lambda: po.Dist.from_square(SQUARE + 1), "diagonal, at 'a'"),
        (lambda: po.Dist.from_square(np.triu(SQUARE)), "not symmetric: rows 0 and 1"),
    ],
)
def test_invalid_arguments_raise(build, message):
    with pytest.raises(ValueError, match=message):
        build()

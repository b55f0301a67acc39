import pickle

import numpy as np
import pandas as pd
import pytest

import pyintout as po

INDEX, COLUMNS = pd.Index(["complete", "partial", "empty"]), pd.Index(["a", "b"])
LOWER = np.array([[0, 1], [2, np.nan], [np.nan, 5]])
UPPER = np.array([[1, 2], [3, 4], [np.nan, np.nan]])
LATENT = po.Latent.build_uniform(2)
DATA = po.IntData.from_bounds(LOWER, UPPER, LATENT, INDEX, COLUMNS, allow_missing=True)


@pytest.mark.parametrize("build", [po.IntData.from_bounds, po.IntData.from_centers])
def test_one_missing_half_makes_the_interval_missing(build):
    data = build(LOWER, UPPER, LATENT, INDEX, COLUMNS, allow_missing=True)
    expected = [[False, False], [False, True], [True, True]]
    for table in (data, data.lower, data.upper, data.centers, data.ranges, data.to_frame()):
        assert table.isna().to_numpy().tolist() == expected
    assert LOWER[2, 1] == 5
    with pytest.raises(po.InputError, match=r"'a' at row 'empty'.*allow_missing=True"):
        build(LOWER, UPPER, LATENT, INDEX, COLUMNS)


def test_allow_missing_rejects_infinity_beside_nan():
    upper = np.where(UPPER == 4, np.inf, UPPER)
    with pytest.raises(po.InputError, match="infinite bound in 'b' at row 'partial'"):
        po.IntData.from_bounds(LOWER, upper, LATENT, INDEX, COLUMNS, allow_missing=True)


def test_dropna_drops_incomplete_or_empty_rows():
    assert DATA.dropna() == DATA.loc[["complete"]]
    assert DATA.dropna(how="all") == DATA.head(2)
    assert DATA.tail(2).dropna().shape == (0, 2)


def test_missing_intervals_survive_round_trips():
    assert pickle.loads(pickle.dumps(DATA)) == DATA
    assert po.IntData.concat([DATA.head(1), DATA.tail(2)]) == DATA
    assert repr(DATA).splitlines()[2].split() == ["partial", "[2,", "3]", "NaN"]


@pytest.mark.parametrize(
    "function",
    [po.int_mean, po.int_cov, po.int_cor, po.mallows_dist, po.imcd, po.imah_dist, po.int_shapley],
)
def test_r_functions_reject_missing_intervals(function):
    with pytest.raises(po.InputError, match=r"'b' at row 'partial', 'empty'.*dropna\(\)"):
        function(DATA)

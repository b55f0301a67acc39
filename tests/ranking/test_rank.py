import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

import pyintout as po
from pyintout.exceptions import InputTypeError
from pyintout.ranking.codes import LINKAGES, METHODS
from tests.ranking import naive
from tests.synthetic import generate_intervals

X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abc")).rename(
    "r{}".format
)
clustering_options = st.sampled_from([*({"meth": name} for name in LINKAGES), {"alg": "diana"}])


def compute_scores(*arguments, **options):
    return po.outliers_ranking(*arguments, **options).prob_outliers.to_numpy()


@pytest.mark.parametrize(
    ("x", "clus", "expected"),
    [
        ([1, 2, 4, 50, 8], None, [0, 0, 1 / 3, 0.6, 0.5]),
        ([2, 3, 9, 14, 18], None, [0.2, 0.2, 1 / 3, 0, 0]),
        ([2, 3, 9, 14, 18], {"meth": "ward.D2"}, [0, 0, 1 / 3, 0.2, 0.2]),
        ([2, 3, 9, 14, 18], {"alg": "diana"}, [0, 0, 1 / 3, 0.2, 0.2]),
        ([6, 2, 3, 4], None, [0.5, 0, 0, 1 / 3]),
        ([7] * 6, None, [0, 0, 1 / 3, 0.5, 0.6, 2 / 3]),
    ],
)
def test_scores_equal_r_on_small_cases(x, clus, expected):
    assert compute_scores(x, clus=clus).tolist() == expected


@pytest.mark.parametrize("method", METHODS)
@given(
    x=naive.generate_tables(),
    clus=clustering_options,
    sz_perc=st.sampled_from([0, 0.1, 0.25, 0.5, 1]),
)
def test_scores_equal_the_definition(method, x, clus, sz_perc):
    ranking = po.outliers_ranking(po.dist(x), None, method, {"sz_perc": sz_perc}, clus)
    assert_array_equal(
        ranking.prob_outliers, naive.compute_scores(ranking.hie.merge, method, sz_perc)
    )


@given(
    arrays(float, array_shapes(max_dims=2, max_side=6)),
    st.sampled_from([*naive.METRICS, "gower"]),
    clustering_options,
)
def test_arbitrary_floats_give_scores_or_an_input_error(x, metric, clus):
    original, error_pattern = x.copy(), "at least 3|no distance|apart|infinite|square|underflows"
    try:
        result = compute_scores(x, clus={"dist": metric, **clus})
    except po.InputError:
        with pytest.raises(po.InputError, match=error_pattern):
            compute_scores(x, clus={"dist": metric, **clus})
    else:
        assert ((result >= 0) & (result < 1)).all()
    assert_array_equal(x, original)


def test_rank_outliers_is_an_ordering_and_the_table_has_ranks():
    ranking = po.outliers_ranking(pd.Series([1, 50, 2, 4, 8], list("vwxyz")))
    assert ranking.rank_outliers.tolist() == [1, 4, 3, 0, 2]
    assert ranking.to_frame()["rank"].to_dict() == {"v": 4, "w": 1, "x": 5, "y": 3, "z": 2}
    assert repr(ranking).splitlines()[2].startswith("w")


def test_test_rows_are_clustered_with_the_data_and_matched_by_name():
    ranking = po.outliers_ranking(X[:20], X[20:][["c", "a", "b"]])
    pd.testing.assert_series_equal(ranking.prob_outliers, po.outliers_ranking(X).prob_outliers[20:])
    assert ranking.hie.labels.equals(X.index)
    assert_array_equal(compute_scores(X[:20], X[20:].to_numpy()), ranking.prob_outliers)


def test_a_vector_is_one_column_in_both_sets():
    assert compute_scores([1, 2, 4], [50.0, 8.0]).tolist() == [0.6, 0.5]
    assert (
        compute_scores([True, False, True], [0, 9]).tolist()
        == compute_scores([1, 0, 1, 0, 9])[3:].tolist()
    )


def test_test_rows_take_the_categories_of_the_data():
    grade = pd.Categorical.from_codes(np.arange(30) % 3, ["low", "mid", "high"], ordered=True)
    table = X.assign(grade=grade, kind=pd.Categorical(list("xy" * 14 + "zz")), flag=X["a"] > 0)
    data = table[:20].assign(kind=table["kind"][:20].cat.remove_unused_categories())
    test = table[20:].astype({"grade": str, "kind": str, "flag": "boolean"})
    ranking = po.outliers_ranking(data, test, clus={"dist": "gower"})
    assert_array_equal(ranking.dist.to_numpy(), po.daisy(table).to_numpy())
    with pytest.raises(po.InputError, match="'top' in the ordered column 'grade'"):
        compute_scores(data, test.assign(grade="top"), clus={"dist": "gower"})


@pytest.mark.parametrize(
    ("options", "distances"),
    [
        ({"clus": {"dist": "minkowski", "p": 3}}, lambda: po.dist(X, "minkowski", 3)),
        ({"clus": {"dist": "gower"}}, lambda: po.daisy(X, "gower")),
        ({"power": 2}, lambda: po.Dist(po.dist(X).to_numpy() ** 2)),
    ],
)
def test_options_apply_to_the_distances(options, distances):
    ranking = po.outliers_ranking(X, **options)
    assert_array_equal(ranking.dist.to_numpy(), distances().to_numpy())
    assert_array_equal(ranking.prob_outliers, compute_scores(distances()))


@given(x=naive.generate_tables(), clus=clustering_options)
def test_share_ties_gives_identical_rows_one_score(x, clus):
    x = np.repeat(x, 1 + np.arange(len(x)) % 3, axis=0)
    duplicate_groups = np.unique(x, axis=0, return_inverse=True)[1].ravel()
    shared = pd.Series(compute_scores(po.dist(x), clus=clus, share_ties=True))
    assert (shared.groupby(duplicate_groups).nunique() == 1).all()


def test_ward_is_ward_d_with_one_warning():
    with pytest.warns(po.PyintoutWarning, match="ward.D2") as records:
        assert_array_equal(compute_scores(X, clus={"meth": "ward"}), compute_scores(X))
    assert len(records) == 1


def test_options_are_recorded_and_r_spelling_is_accepted():
    options = po.outliers_ranking(X, None, "linear", {"sz.perc": 0.1}, {"alg": "diana"}).options
    assert options == {
        "method": "linear",
        "sz_perc": 0.1,
        "dist": "euclidean",
        "alg": "diana",
        "power": 1,
        "share_ties": False,
    }


def test_the_result_pickles_and_ignores_later_changes_to_the_input():
    x = X.to_numpy().copy()
    ranking = po.outliers_ranking(x)
    x[:] = 0
    ranking = pickle.loads(pickle.dumps(ranking))
    assert_array_equal(ranking.data, X)
    assert_array_equal(ranking.dist.to_numpy(), po.dist(X).to_numpy())


@pytest.mark.parametrize("clus", [{}, {"alg": "diana"}])
def test_verb_shows_progress_on_standard_error(clus, capsys):
    po.outliers_ranking(X, clus=clus, verb=True)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err


@pytest.mark.parametrize("case", ["U_id_symmetric", "U_id", "General"])
def test_intervals_are_ranked_on_the_unsquared_distance(case):
    data = generate_intervals(case=case)
    fit = po.imcd(data, seed=3)
    for options, cov in [
        ({}, np.eye(3)),
        ({"clus": {"dist": "imah"}, "fit": fit}, fit.cov),
        ({"clus": {"dist": "imah"}, "seed": 3}, fit.cov),
    ]:
        expected = po.Dist.from_square(np.sqrt(po.imah_dist_pairs(data, cov=cov)))
        ranking = po.outliers_ranking(data, **options)
        assert_allclose(ranking.dist.to_numpy(), expected.to_numpy(), rtol=1e-10)
        assert_array_equal(ranking.prob_outliers, compute_scores(expected))
    assert_array_equal(compute_scores(data.iloc[:30], data.iloc[30:]), compute_scores(data)[30:])


def test_a_ranking_without_distances_reports_that():
    ranking = po.outliers_ranking(X)
    stored = po.Ranking(ranking.prob_outliers, ranking.hie, None)
    assert (ranking.has_dist, stored.has_dist) == (True, False)
    with pytest.raises(po.InputError, match="without its distances"):
        stored.dist.to_numpy()


def test_columns_selects_variables_and_keep_columns_carries_others():
    table = X.assign(score="text", day=pd.Timestamp("2026-01-01"))
    actual = po.outliers_ranking(table, columns=["a", "b"], keep_columns=["c", "score"]).to_frame()
    assert actual.columns.tolist() == ["c", "score_", "score", "rank"]
    assert_array_equal(actual["score"], compute_scores(X[["a", "b"]]))
    assert_array_equal(actual["c"], X["c"])
    for keep_columns in (["score", "day"], list(table)):
        assert_array_equal(compute_scores(table, keep_columns=keep_columns), compute_scores(X))


def test_kept_columns_come_from_the_test_rows():
    test_data = X[20:].assign(note=list("abcdefghij"))
    actual = po.outliers_ranking(X[:20], test_data, keep_columns="note").to_frame()
    assert actual["note"].equals(test_data["note"])
    assert_array_equal(actual["score"], compute_scores(X)[20:])


def test_a_kept_table_is_aligned_by_label():
    actual = po.outliers_ranking(po.dist(X), keep_columns=X[::-1]).to_frame()
    assert actual[["a", "b", "c"]].equals(X)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"data": [1, 2]}, po.InputError, "at least 3 rows"),
        ({"test_data": X.to_numpy()[3]}, po.InputError, "A vector is one column"),
        ({"test_data": X[:0]}, po.InputError, "test_data has no rows"),
        ({"test_data": X.rename(columns={"b": "z"})}, po.InputError, "test_data is missing 'b'"),
        ({"test_data": X.assign(b="x")}, InputTypeError, "'b' has type float64 in data"),
        ({"data": [[1, None], [2, 2], [None, 3]]}, po.InputError, "rows 0 and 2 have no distance"),
        ({"data": [1, 2, np.inf]}, po.InputError, "infinite"),
        ({"data": [1, 2, np.inf], "clus": {"dist": "gower"}}, po.InputError, "infinite"),
        ({"data": X.assign(name="x")}, InputTypeError, "'name'.*gower"),
        ({"data": ["1", "2", "4K"]}, InputTypeError, "stored as text, and also '4K'. Convert"),
        ({"columns": ["z"]}, po.InputError, "columns has 'z', but data has"),
        ({"columns": "a", "test_data": X[["b"]]}, po.InputError, "'a', but test_data has"),
        ({"keep_columns": "z"}, po.InputError, "keep_columns has 'z'"),
        ({"keep_columns": "c"}, po.InputError, r"columns=\['a', 'b'\] or columns="),
        ({"keep_columns": X[:5]}, po.InputError, "keep_columns is missing 'r5'"),
        ({"data": po.Dist([1, 2, 3]), "columns": "a"}, po.InputError, "precomputed"),
        ({"data": po.Dist([1, 2, 3]), "keep_columns": "a"}, InputTypeError, "a table"),
        ({"data": [[0, 1, 3], [1, 0, 2], [3, 2, 0]]}, po.InputError, "Dist.from_square"),
        ({"method": "sizediff"}, po.InputError, "method must be one of"),
        ({"method": "linear"}, po.InputError, "R silently uses 0"),
        ({"method": "sigmoid", "method_pars": {"sz_perc": 5}}, po.InputError, "from 0 to 1"),
        ({"method_pars": {"perc": 0.1}}, po.InputError, "method_pars has 'perc'"),
        ({"power": 0.5}, po.InputError, "at least 1"),
        ({"data": po.Dist([1, 2, 3]), "power": 2}, po.InputError, "power does not apply"),
        ({"data": po.Dist([1, 2, 3]), "test_data": X}, po.InputError, "precomputed"),
        ({"clus": {"alg": "agnes"}}, po.InputError, '"hclust".*"average"'),
        ({"clus": {"method": "single"}}, po.InputError, "clus has 'method'"),
        ({"clus": "single"}, InputTypeError, "clus must be a dict"),
        ({"clus": {"p": 3}}, po.InputError, "minkowski"),
        ({"clus": {"dist": "mallows"}}, po.InputError, "int_data"),
        ({"fit": object()}, po.InputError, "fit applies only"),
        (
            {"data": generate_intervals(), "clus": {"dist": "gower"}},
            po.InputError,
            "'mallows', 'imah'",
        ),
        ({"data": generate_intervals(), "test_data": X}, InputTypeError, "int_data"),
        ({"test_data": generate_intervals()}, InputTypeError, "contains intervals"),
        ({"data": np.zeros(3_000_000), "power": 2}, po.TooLargeError, "GB.*outliers_ranking_by"),
    ],
)
def test_invalid_arguments_raise(options, error, message):
    with pytest.raises(error, match=message):
        po.outliers_ranking(**{"data": X, **options})

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import check_estimator, parametrize_with_checks

import pyintout as po
from pyintout.estimators import IMCD, ORH
from tests.synthetic import generate_intervals

NOT_INTERVALS = "lower bound above upper bound", "needs two columns of numbers for each variable"
# This check scatters NaN so that two rows share no column, and so have no distance.
ORH_EXPECTED_FAILURES = {"check_estimators_pickle": "some pair of its rows has no distance"}
# This check ignores the pairwise tag, and check_nonsquare_error requires an error for its input.
PRECOMPUTED_EXPECTED_FAILURES = {"check_outliers_fit_predict": "its matrix is not square"}


class IMCDAroundCenters(IMCD):
    """Builds an interval around each number that a check passes."""

    def _build_intervals(self, table):
        centers = np.asarray(table, dtype=float)
        return super()._build_intervals(np.hstack([centers - 1 - np.sin(centers) / 2, centers + 1]))


@pytest.fixture(scope="module")
def cards():
    return po.datasets.load_creditcard()


def list_expected_failures(estimator):
    if not isinstance(estimator, ORH):
        return {}
    return PRECOMPUTED_EXPECTED_FAILURES if estimator.metric else ORH_EXPECTED_FAILURES


# Two checks require a flagged row among clean ones, which takes a lower level.
@parametrize_with_checks(
    [IMCDAroundCenters(), IMCD(points=True, cutoff_lvl=0.9), ORH(), ORH(metric="precomputed")],
    expected_failed_checks=list_expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_plain_estimator_fails_only_checks_whose_arrays_are_not_intervals():
    failed = [x for x in check_estimator(IMCD(), on_fail=None) if x["status"] == "failed"]
    causes = {x["check_name"]: f"{x['exception']} {x['exception'].__cause__}" for x in failed}
    assert causes
    assert {k: v for k, v in causes.items() if not any(x in v for x in NOT_INTERVALS)} == {}


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
    ],
)
def test_scikit_learns_checks_of_feature_names(name):
    getattr(estimator_checks, name)("IMCD", IMCDAroundCenters())


@pytest.mark.parametrize("cutoff", [None, "chi-squared"])
def test_imcd_results_equal_those_of_explain(cards, cutoff):
    data = cards.int_data
    model = IMCD(cutoff=cutoff, random_state=42).fit(data)
    expected = po.explain(data, cutoff=cutoff, seed=42)
    np.testing.assert_array_equal(model.score_samples(data), -expected.distance)
    np.testing.assert_array_equal(model.predict(data), np.where(expected.is_outlier, -1, 1))
    np.testing.assert_array_equal(model.transform(data), expected.shapley)
    np.testing.assert_array_equal(model.support_, expected.fit.final_z)
    assert model.offset_ == -expected.cutoff_value
    assert list(model.feature_names_in_) == list(data.columns)


def test_options_reach_the_fit(cards):
    options = {"m": 30, "reweight_cutoff": "adjbox", "reweight_lvl": 2, "random_state": 7}
    fit = IMCD(**options, latent_dist="InvTri").fit(cards.int_data).fit_
    assert (fit.m, fit.cutoff, fit.cutoff_lvl, fit.seed) == (30, "adjbox", 2, 7)
    assert fit.latent_param == [1 / 8]


@pytest.mark.parametrize("cutoff", ["farness", "adjbox", "chi-squared", "F-dist"])
def test_decision_function_does_not_depend_on_the_batch(cutoff):
    data, new = generate_intervals(), generate_intervals(6, seed=1, shifted=2)
    model = IMCD(cutoff=cutoff).fit(data)
    single_row_values = [model.decision_function(new.iloc[[i]])[0] for i in range(6)]
    np.testing.assert_allclose(model.decision_function(new), single_row_values, rtol=1e-12)
    verdicts = po.explain(new, fit=model.fit_, cutoff=cutoff).to_frame()
    assert -model.offset_ == verdicts["limit"].max()


def test_an_array_is_paired_as_the_fitted_table_was(cards):
    model = IMCD().fit(cards.min_max)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        scores = model.score_samples(cards.min_max.to_numpy())
    np.testing.assert_array_equal(scores, model.score_samples(cards.min_max))


def test_rows_may_repeat_as_in_a_bootstrap(cards):
    model = IMCD().fit(cards.min_max)
    scores = model.score_samples(cards.min_max.iloc[[6, 6]])
    np.testing.assert_allclose(scores, model.score_samples(cards.min_max)[6])


def test_imcd_works_in_a_pipeline_and_keeps_names(cards):
    steps = make_pipeline(FunctionTransformer(np.log), IMCD()).set_output(transform="pandas")
    values = pickle.loads(pickle.dumps(clone(steps).fit(cards.min_max))).transform(cards.min_max)
    expected = po.int_shapley(po.int_data(np.log(cards.min_max))).add_prefix("shapley_")
    pd.testing.assert_frame_equal(values, expected, check_column_type=False)


def test_orh_flags_the_top_of_the_ranking_in_a_pipeline():
    table = np.random.default_rng(0).normal(size=(40, 3))
    table[:2] += [[20], [-40]]
    model = ORH(contamination=0.05, method="sigmoid", sz_perc=0.1, linkage="average", power=2)
    labels = make_pipeline(StandardScaler(), model).fit_predict(table)
    expected = po.outliers_ranking(
        StandardScaler().fit_transform(table),
        None,
        "sigmoid",
        {"sz_perc": 0.1},
        {"meth": "average"},
        2,
    )
    np.testing.assert_array_equal(model.negative_outlier_score_, -expected.prob_outliers)
    assert np.flatnonzero(labels == -1).tolist() == [0, 1]
    assert not hasattr(model, "predict")


def test_orh_takes_intervals_mixed_tables_and_distances(cards):
    mixed = pd.DataFrame({"kind": list("aabbc"), "size": [1, 2, np.nan, 4, 90]})
    square = po.dist([1, 2, 4, 50, 8]).to_frame()
    for model, data, expected in [
        (ORH(), cards.int_data, po.outliers_ranking(cards.int_data)),
        (ORH(metric="gower"), mixed, po.outliers_ranking(mixed, clus={"dist": "gower"})),
        (ORH(metric="precomputed"), square, po.outliers_ranking([1, 2, 4, 50, 8])),
    ]:
        np.testing.assert_array_equal(
            model.fit(data).negative_outlier_score_, -expected.prob_outliers
        )


def test_orh_pickles_with_missing_values():
    model = ORH().fit(pd.DataFrame({"a": [1, 2, 3, 40], "b": [1, np.nan, 2, 3]}))
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.negative_outlier_score_, model.negative_outlier_score_)
    assert list(copy.feature_names_in_) == ["a", "b"]


@pytest.mark.parametrize("contamination", [0, 0.6])
def test_contamination_must_be_a_fraction_up_to_half(contamination):
    with pytest.raises(ValueError, match="contamination must be in"):
        ORH(contamination=contamination).fit([[1], [2], [9]])


def test_columns_in_two_levels_are_paired_in_transform_as_in_fit():
    records = po.datasets.load_creditcard().microdata
    table = records.groupby(["Name", "Month"]).agg(["min", "max"])
    np.testing.assert_allclose(
        IMCD().fit(table).transform(table), po.int_shapley(po.int_data(table))
    )


@pytest.mark.parametrize(("n", "p"), [(60, 3), (20, 5), (30, 1), (10, 15)])
def test_default_predictions_equal_explains_for_fitted_and_new_rows(n, p):
    data = generate_intervals(n + 300, p, shifted=1)
    history, new_data = data[:n], data[n:]
    model, expected = IMCD().fit(history), po.explain(history)
    np.testing.assert_array_equal(model.predict(history) == -1, expected.is_outlier)
    np.testing.assert_allclose(model.decision_function(history), expected.limit - expected.distance)
    new_result = po.explain(new_data, fit=expected.fit)
    np.testing.assert_array_equal(model.predict(new_data) == -1, new_result.is_outlier)
    np.testing.assert_allclose(
        model.decision_function(new_data), model.score_samples(new_data) - model.new_row_offset_
    )


@pytest.mark.parametrize("settings", [{"m": 15}, {"reweight_cutoff": "farness"}])
def test_imcd_setting_selects_aidas_rule(settings):
    data = generate_intervals(20, 4)
    assert IMCD().fit(data).fit_.cutoff == "calibrated"
    assert IMCD(**settings).fit(data).fit_.robust_dist.equals(po.imcd(data).robust_dist)


def test_errors_name_the_estimators_parameters():
    with pytest.raises(po.InputError, match=r"^reweight_lvl must be"):
        IMCD(reweight_lvl=2).fit(generate_intervals())


def test_incomplete_rows_of_interval_data_are_judged_as_in_explain():
    data = generate_intervals(shifted=2)
    centers = data.center_values.copy()
    centers[0, 1] = centers[5, 2] = centers[6] = np.nan
    parts = centers, data.range_values, data.latent, data.index, data.columns
    data = po.IntData.from_centers(*parts, allow_missing=True)
    model, expected = IMCD().fit(data), po.explain(data)
    np.testing.assert_allclose(model.decision_function(data), expected.limit - expected.distance)
    np.testing.assert_array_equal(model.predict(data) == -1, expected.is_outlier)
    np.testing.assert_array_equal(model.support_, expected.in_fit)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_tables_keep_their_column_names(cards, convert):
    table = cards.min_max.reset_index(drop=True)
    model = IMCD().fit(convert(table))
    assert list(model.feature_names_in_) == list(table.columns)
    np.testing.assert_array_equal(model.transform(convert(table)), IMCD().fit_transform(table))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(convert(table.iloc[:, ::-1]))
    ranker = ORH().fit(convert(table))
    assert list(ranker.feature_names_in_) == list(table.columns)
    assert ranker.ranking_.prob_outliers.equals(po.outliers_ranking(table).prob_outliers)


def test_cross_val_score_accepts_interval_data():
    data = generate_intervals(90, shifted=6).iloc[np.arange(90).reshape(-1, 3).T.ravel()]
    labels = np.where(data.index.isin([f"row{i}" for i in range(6)]), -1, 1)
    assert cross_val_score(IMCD(), data, labels, scoring="roc_auc", cv=3).tolist() == [1, 1, 1]
    assert (cross_val_score(IMCD(), data, labels, cv=3) > 0.9).all()
    np.testing.assert_allclose(cross_val_score(IMCD(), data, cv=3), 28 / 30, atol=0.07)


@pytest.mark.parametrize(
    ("random_state", "seed"),
    [(2**31 - 1, 2**31 - 1), (2**31, 1 - 2**31), (2**32 - 1, -1), (np.uint32(2**32 - 2), -2)],
)
def test_random_state_covers_scikit_learns_integer_range(random_state, seed):
    assert IMCD(random_state=random_state).fit(generate_intervals()).fit_.seed == seed


def test_random_state_may_be_none_or_a_random_state_instance():
    data = generate_intervals(shifted=1)
    first, second = (IMCD(random_state=np.random.RandomState(3)).fit(data) for _ in range(2))
    assert first.fit_.seed == second.fit_.seed
    assert IMCD(random_state=None).fit_predict(data)[0] == -1


def test_orh_does_not_build_the_distance_matrix_of_its_ranking(monkeypatch):
    monkeypatch.setattr(po.Ranking, "dist", property(lambda _: pytest.fail("accessed")))
    assert ORH(contamination=0.2).fit_predict([[1], [2], [4], [50], [8]])[3] == -1


def test_relabeled_rows_get_the_verdicts_of_explain(cards):
    data = cards.int_data[:30]
    model = IMCD(reweight_cutoff="farness").fit(data)
    relabeled = po.int_data(data, obs_names=[f"new{k}" for k in range(30)]).iloc[::-1]
    is_outlier = po.explain(relabeled, fit=model.fit_).is_outlier
    assert is_outlier.sum() == 2
    np.testing.assert_array_equal(model.predict(relabeled) == -1, is_outlier)


def test_table_of_ordinary_numbers_gets_the_verdicts_of_explain():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"price": rng.lognormal(size=80), "count": rng.poisson(3, 80)})
    table.loc[[3, 4], "price"] = [1e6, np.nan]
    expected = po.explain(table)
    for model, rows in [(IMCD(), table), (IMCD(points=True), table.to_numpy())]:
        np.testing.assert_array_equal(model.fit_predict(rows) == -1, expected.is_outlier)
        np.testing.assert_array_equal(model.transform(rows), expected.shapley)


def test_prediction_reads_the_columns_as_the_fit_did():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=list("abc"))
    assert IMCD().fit(table).predict(table[:3].assign(c=None)).tolist() == [1, 1, 1]
    assert IMCD().fit(table.assign(d=None)).predict(table[:3].assign(d=1.0)).tolist() == [1, 1, 1]

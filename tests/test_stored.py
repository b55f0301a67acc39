"""Pickles of a released version load, and give the numbers that a new computation gives."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyintout as po

STORED_DIRECTORY = Path(__file__).parent / "data" / "stored"
FIT_FIELDS = "mean_c mean_r cov final_z raw_z robust_dist cutoff cutoff_value cutoff_lvl m seed"
COMPARED_FIELDS = {
    "IntData": "lower upper centers ranges latent_param latent_case latent_dist nb_micro_units",
    "ImcdFit": f"{FIT_FIELDS} farness_probs cor",
    "Explanation": "data fit distance in_fit is_outlier shapley cutoff cutoff_lvl cutoff_value",
    "Outliers": "outliers_names is_outlier cutoff cutoff_value farness_probs",
    "Farness": "farness_probs cutoff_value",
    "LatentParameters": "latent_param latent_case latent_dist triang_param",
    "Ranking": "prob_outliers rank_outliers hie dist",
    "Tree": "merge height order labels method",
    "Creditcard": "microdata min_max centers_ranges int_data",
}


def compute_variants():
    creditcard = po.datasets.load_creditcard()
    data = creditcard.int_data
    fit = po.imcd(data, seed=42)
    points = creditcard.microdata[["Food", "Gas"]]
    mixed = pd.DataFrame({"size": [1.0, 2, 4, 50, 8, 3], "kind": list("aabbab")})
    return {
        "dataset": creditcard,
        "adjbox_fit": po.imcd(data, cutoff="adjbox", seed=42, cor=True),
        "adjbox_explanation": po.explain(data, fit=fit, cutoff="adjbox"),
        "f_explanation": po.explain(data, fit=fit, cutoff="F-dist"),
        "farness": po.farness(fit.robust_dist, 0.9),
        "latent_parameters": po.get_latent_param("U_id", "Triang", 0.3),
        "diana_ranking": po.outliers_ranking(points[:20], clus={"alg": "diana"}),
        "gower_ranking": po.outliers_ranking(mixed, clus={"dist": "gower"}),
        "interval_ranking": po.outliers_ranking(data),
        "test_ranking": po.outliers_ranking(points[:20], points[20:25], power=2),
        "dist_ranking": po.outliers_ranking(po.dist(points[:20], "manhattan")),
    }


def load_pickle(name, release="0226ea6"):
    return pickle.loads((STORED_DIRECTORY / f"{name}_{release}.pickle").read_bytes())


def assert_same_result(actual, expected):
    assert type(actual) is type(expected)
    if fields := COMPARED_FIELDS.get(type(expected).__name__):
        assert repr(actual)
        for field in fields.split():
            assert_same_result(getattr(actual, field), getattr(expected, field))
    elif isinstance(expected, po.Dist | po.Interactions | po.Decomposition):
        assert_same_result(actual.to_frame(), expected.to_frame())
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, atol=1e-12)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected, rtol=1e-9, atol=1e-12)
    elif isinstance(expected, pd.Index):
        pd.testing.assert_index_equal(actual, expected)
    elif isinstance(expected, list | tuple):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_result(actual_item, expected_item)
    elif isinstance(expected, np.ndarray | float):
        np.testing.assert_allclose(actual, expected, rtol=1e-9)
    else:
        assert actual == expected


@pytest.fixture(scope="module")
def stored():
    return load_pickle("results")


@pytest.fixture(scope="module")
def creditcard():
    return po.datasets.load_creditcard()


def test_stored_interval_results_equal_new_results(stored, creditcard):
    data = creditcard.int_data
    fit = po.imcd(data, seed=42)
    assert_same_result(stored["int_data"], data)
    assert_same_result(stored["fit"], fit)
    assert_same_result(stored["explanation"], po.explain(data, fit=fit))
    assert_same_result(stored["outliers"], po.int_outliers(fit.robust_dist))
    assert_same_result(stored["interactions"], po.int_shapley_interaction(data, fit=fit))
    assert_same_result(stored["decomposition"], po.int_shapley_decomp(data, fit=fit))


def test_stored_kde_data_keeps_its_latent_moments(stored, creditcard):
    data = stored["kde_int_data"]
    assert data.latent_dist == "KDE"
    assert data.nb_micro_units.sum() == len(creditcard.microdata)
    rebuilt = po.int_data(creditcard.min_max, "LbUb_VarbyVar", data.latent_param)
    np.testing.assert_allclose(po.int_cov(data), po.int_cov(rebuilt), rtol=1e-9)


def test_stored_fit_explains_rows(stored, creditcard):
    verdicts = po.explain(creditcard.int_data, fit=stored["fit"]).to_frame()
    pd.testing.assert_frame_equal(stored["explanation"].to_frame(), verdicts)
    assert verdicts.query("is_outlier").index.tolist() == ["1_7"]


def test_stored_ranking_results_equal_new_results(stored, creditcard):
    points = creditcard.microdata[["Food", "Gas"]][:40]
    assert_same_result(stored["ranking"], po.outliers_ranking(points))
    assert_same_result(stored["dist"], po.dist(points))
    assert_same_result(stored["tree"], po.hclust(po.dist(points), "ward.D"))


def test_stored_estimators_predict(stored, creditcard):
    detector, table = stored["imcd_estimator"], creditcard.min_max
    np.testing.assert_allclose(-detector.score_samples(table), detector.fit_.robust_dist)
    assert table.index[detector.predict(table) == -1].tolist() == ["1_7"]
    np.testing.assert_allclose(np.sum(detector.transform(table), axis=1), detector.fit_.robust_dist)
    ranker = stored["orh_estimator"]
    refitted = po.estimators.ORH().fit(ranker.ranking_.data)
    assert_same_result(ranker.ranking_, refitted.ranking_)
    assert_same_result(ranker.negative_outlier_score_, refitted.negative_outlier_score_)
    assert ranker.offset_ == refitted.offset_


def test_stored_variants_equal_new_results():
    variants = load_pickle("variants")
    for name, expected in compute_variants().items():
        assert_same_result(variants[name], expected)
        if isinstance(expected, po.Explanation | po.Ranking):
            assert_same_result(variants[name].to_frame(), expected.to_frame())


def test_stored_verification_equals_a_new_verification():
    actual = load_pickle("verification")["verification"]
    expected = po.verify(STORED_DIRECTORY.parent / "r" / "run_beta.rds")
    assert (actual.fun, actual.reproduced) == ("get_latent_param", False)
    assert list(actual.explanations) == ["beta_moment"]
    assert "differs" in repr(actual)
    assert actual.to_dict().keys() == expected.to_dict().keys()
    assert_same_result(actual.to_frame(), expected.to_frame())


def test_stored_random_stream_continues():
    expected = po.RRandom(1)
    expected.sample(27, 5)
    assert_same_result(load_pickle("verification")["random"].sample(27, 5), expected.sample(27, 5))


@pytest.mark.parametrize("name", ["explanation", "calibrated_explanation", "grouped_explanation"])
def test_stored_explanations_keep_their_verdicts(name):
    stored = load_pickle("results", "5a15ff0")
    assert_same_result(stored[name].to_frame(), stored["expected"][name])
    assert "Rule: " in repr(stored[name])


def test_stored_fit_file_gives_its_verdicts():
    fit_path = STORED_DIRECTORY / "fit_5a15ff0.json"
    actual = po.explain_file(STORED_DIRECTORY / "today.csv", fit=fit_path).to_frame()
    expected = pd.read_csv(STORED_DIRECTORY / "verdicts_5a15ff0.csv", index_col="row")
    names = ["distance", "limit", "is_outlier", "in_fit", "shapley_price", "shapley_quantity"]
    assert_same_result(actual[names], expected[names].rename_axis(None))


def test_stored_estimator_keeps_its_decision_function():
    stored = load_pickle("results", "5a15ff0")
    actual = stored["imcd_estimator"].decision_function(stored["explanation"].data.dropna())
    assert_same_result(actual, stored["expected"]["imcd_estimator"])
    assert stored["imcd_estimator"].get_params()["log_scale"] == "auto"


def test_stored_groups_keep_their_failures_and_variable_order():
    stored = load_pickle("variants", "5a15ff0")
    expected = stored["expected"]
    for name, summary in zip(
        ["failed_groups", "reordered_groups"], expected["summaries"], strict=True
    ):
        assert_same_result(stored[name].to_frame(), expected[name])
        assert_same_result(stored[name].summarize_groups(), summary)
    result = stored["failed_groups"]
    assert list(result.fit.failures) == ["nail"]
    assert result.explanations["drill"].is_outlier.sum() == 1
    actual = result.find_counterfactuals()["expected"].to_numpy()
    assert_same_result(actual, expected["counterfactuals"]["expected_lower"].to_numpy())


@pytest.mark.parametrize("level", [None, 0.9])
def test_stored_calibrated_fit_keeps_its_rule(level):
    stored, today = load_pickle("variants", "5a15ff0"), pd.read_csv(STORED_DIRECTORY / "today.csv")
    file_fit = po.read_fit(STORED_DIRECTORY / "calibrated_fit_5a15ff0.json")
    for fit in (stored["calibrated_fit"], file_fit):
        actual = po.explain(today, fit=fit, cutoff_lvl=level).to_frame()
        assert_same_result(actual, stored["expected"]["calibrated_fit"][level])

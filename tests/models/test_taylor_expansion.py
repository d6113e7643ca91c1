"""The approximate resamples of wide and logistic models, against exact refits."""

import numpy as np
import pytest

import kda_helpers as kda
from benchmarks.surveys import SurveySpec
from kda_helpers.models import linear
from kda_helpers.models.shapley_game import compute_linear_shapley
from kda_helpers.stats.resampling import compute_share_intervals, draw_bootstrap_counts
from tests.support import make_sample


def test_approximate_resamples_give_the_intervals_of_exact_refits():
    spec = SurveySpec(400, n_drivers=12)
    sample = make_sample(spec.generate(2), **spec.get_settings())
    exact, approximate = (compute_linear_shapley(sample, max_exact=limit) for limit in (12, 0))
    assert not np.allclose(approximate.draws, exact.draws)
    expected = compute_share_intervals(exact.values, exact.draws, 400)
    assert compute_share_intervals(approximate.values, approximate.draws, 400) == pytest.approx(
        expected, abs=1.0
    )


def test_wide_linear_resamples_track_true_refits_with_weights_a_control_and_a_category():
    spec = SurveySpec(1500, n_drivers=14, weighted=True, answers="ratings")
    survey = spec.generate(3)
    survey["x2"] = survey["x2"].map(dict(zip(range(1, 6), "abcde")))
    survey["age"] = 40 + 5 * survey["x1"] + np.random.default_rng(0).normal(0, 9, len(survey))
    settings = spec.get_settings() | {"controls": ["age"], "categorical": ["x2"]}
    analysis = kda.analyze(survey, **settings, resamples=12)
    refits = [
        kda.analyze(survey.loc[survey.index.repeat(counts)], **settings, resamples=0)
        .result()
        .table["estimate"]
        for counts in linear.get_resample_counts(analysis.sample)
    ]
    assert np.abs(analysis.result().draws - refits).mean() < 0.1 * np.std(refits, axis=0).mean()


@pytest.mark.parametrize("model", ["binary", "ordinal"])
def test_approximate_logistic_resamples_track_true_refits(model):
    spec = SurveySpec(400, n_drivers=4, binary=model == "binary", answers="ratings")
    survey, settings = spec.generate(5), spec.get_settings() | {"model": model}
    draws = kda.analyze(survey, **settings, resamples=12, seed=1).result().draws
    refits = [
        kda.analyze(survey.loc[survey.index.repeat(counts.astype(int))], **settings, resamples=0)
        .result()
        .table["estimate"]
        for counts in draw_bootstrap_counts(400, np.empty(0), 12, 1)
    ]
    assert np.abs(draws - refits).mean() < 0.15 * np.std(refits, axis=0).mean()


def test_the_draws_of_duplicate_drivers_are_correlated():
    spec = SurveySpec(800, n_drivers=16)
    survey = spec.generate(1)
    survey["x16"] = survey["x1"] + np.random.default_rng(0).normal(0, 1e-7, len(survey))
    draws = kda.analyze(survey, **spec.get_settings(), resamples=200).result().draws
    assert np.corrcoef(draws[:, 0], draws[:, -1])[0, 1] > 0.98


@pytest.mark.parametrize("n_drivers", [8, 16])
def test_missing_values_widen_the_resamples(n_drivers):
    spec = SurveySpec(600, n_drivers=n_drivers, answers="ratings")
    complete = spec.generate(2)
    incomplete = complete.assign(
        x1=complete["x1"].mask(np.random.default_rng(0).random(len(complete)) < 0.45)
    )
    wide, narrow = (
        kda.analyze(survey, **spec.get_settings(), missing="impute").result().draws[:, 0]
        for survey in (incomplete, complete)
    )
    assert wide.std() / wide.mean() > 1.1 * narrow.std() / narrow.mean()

"""Linear and logistic Shapley values, against refits and exact results."""

import pickle
from itertools import permutations

import numpy as np
import pytest
import statsmodels.api as sm

import kda_helpers as kda
from benchmarks.surveys import SurveySpec
from kda_helpers.stats.resampling import draw_bootstrap_counts
from tests.stats.brute_force import average_ordering_gains
from tests.support import compute_shares, make_ratings


def test_25_drivers_are_exact_and_the_monte_carlo_error_is_calibrated(assert_wording):
    spec = SurveySpec(600, n_drivers=25)
    exact, sampled = (
        kda.analyze(spec.generate(1), **spec.get_settings(), resamples=0, exact_up_to=limit).result()
        for limit in (25, 24)
    )
    assert exact.fit["exact"] and not sampled.fit["exact"]
    assert_wording(sampled.notes[0])
    assert exact.table["estimate"].sum() == pytest.approx(exact.fit["r_squared"], abs=1e-10)
    errors = (sampled.table["share"] - exact.table["share"]) / sampled.table["sampling_error"]
    assert 0.4 < np.sqrt((errors**2).mean()) < 2


def test_a_resample_equals_a_run_on_the_resampled_respondents():
    survey = make_ratings(90).assign(id=np.arange(90) // 3)
    result = kda.analyze(survey, methods=["shapley"], resamples=5, seed=3).result()
    counts = draw_bootstrap_counts(30, np.empty(0), 5, 3)[4].astype(int)
    resampled = survey.loc[survey.index.repeat(counts[survey["id"]])]
    assert result.draws[4] == pytest.approx(
        kda.analyze(resampled, methods=["shapley"], resamples=0).result().table["estimate"]
    )


def test_logistic_shapley_equals_a_weighted_statsmodels_fit_for_each_subset():
    spec = SurveySpec(300, n_drivers=3, binary=True, weighted=True)
    survey = spec.generate(3).assign(constant=1.0)

    def compute_loglik(players):
        x = survey[["constant", *(spec.names[player] for player in players)]]
        return sm.GLM(survey["y"], x, sm.families.Binomial(), freq_weights=survey["weight"]).fit().llf

    expected = average_ordering_gains(compute_loglik, list(permutations(range(3)))) / -compute_loglik(())
    assert list(kda.analyze(survey, **spec.get_settings()).result().table["estimate"]) == pytest.approx(
        expected, abs=1e-8
    )


def test_sampled_logistic_shapley_is_near_the_exact_one():
    spec = SurveySpec(500, n_drivers=9, binary=True)
    exact, sampled = (
        compute_shares(spec.generate(6), outcome="y", drivers=spec.names, exact_up_to=limit)
        for limit in (25, 5)
    )
    assert list(sampled) == pytest.approx(list(exact), abs=0.15)


def test_a_group_that_a_logistic_model_fits_perfectly_is_not_ranked():
    spec = SurveySpec(900, n_drivers=4, binary=True)
    survey = spec.generate(0).assign(team=["north", "south", "east"] * 300)
    survey["y"] = survey["y"].mask(survey["team"] == "east", 1 * (survey["x1"] > 0))
    ranked = kda.analyze(survey, **spec.get_settings(), segments=["team"], resamples=50).importance["segment"]
    assert set(ranked) == {"", "north", "south"}


def test_a_groups_sampled_logistic_shares_are_near_its_exact_ones():
    spec = SurveySpec(1000, n_drivers=11, binary=True)
    survey = spec.generate(0).assign(team=["north", "south"] * 500)
    group = kda.analyze(survey, **spec.get_settings(), segments=["team"], resamples=0).results[1]
    alone = kda.analyze(survey[survey["team"] == group.segment], **spec.get_settings(), resamples=0).result()
    assert alone.fit["exact"] and not group.fit["exact"]
    assert list(group.table["share"]) == pytest.approx(list(alone.table["share"]), abs=0.2)


def test_a_result_can_be_pickled_with_its_draws():
    spec = SurveySpec(200)
    result = kda.analyze(
        spec.generate(0), **spec.get_settings() | {"methods": ["pratt"]}, resamples=20
    ).results[0]
    restored = pickle.loads(pickle.dumps(result))
    assert restored.table.equals(result.table) and (restored.copy().draws == result.draws).all()

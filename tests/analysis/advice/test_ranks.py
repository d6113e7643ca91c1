"""Tiers, rank probabilities and the test against noise."""

import numpy as np
import pandas as pd
import pytest

import kda_helpers as kda
from kda_helpers.analysis.advice.priorities import RECOMMENDED_ACTIONS
from kda_helpers.analysis.advice.ranks import assign_tiers
from tests.analysis.support import get_answer_text
from tests.support import get_data_path, get_finding, get_tables, make_ratings, make_report, run_analysis


@pytest.mark.shared
def test_payment_cards_has_three_drivers_in_the_top_tier(assert_wording):
    report, _ = make_report(get_data_path("payment_cards.csv"), methods=["shapley"], segments=False)
    top = run_analysis(get_data_path("payment_cards.csv"), resamples=1000).ranks.head(3)
    assert list(top.index) == ["impact", "trust", "service"] and set(top["tier"]) == {1}
    assert list(top["chance_first"]) == pytest.approx([52, 35, 13], abs=5)
    assert_wording(get_finding(report, "answer"))


def test_two_equal_leaders_share_a_tier(assert_wording):
    frame = make_ratings(300, effects=(0.6, 0.4, 0.0))
    frame = pd.concat([frame, frame.rename(columns={"a": "b", "b": "a"})], ignore_index=True)
    analysis = run_analysis(frame, resamples=1000)
    assert list(analysis.ranks["tier"]) == [1, 1, 2]
    assert list(analysis.ranks["chance_first"]) == pytest.approx([50, 50, 0], abs=5)
    assert_wording(kda.sections.answer(analysis).sentences)


def test_tiers_follow_the_ranking_and_rarely_split_equal_drivers():
    rng = np.random.default_rng(0)
    is_split = [
        assign_tiers(values, values + rng.normal(size=(400, 12))).max() > 1
        for values in rng.normal(9, 1, (300, 12))
    ]
    assert np.mean(is_split) <= 0.08
    values = np.array([19.0, 40, 5, 20, 39])
    assert list(assign_tiers(values, values + rng.normal(size=(400, 5)))) == [2, 1, 3, 2, 1]


def test_a_leader_that_is_first_in_almost_every_resample_has_its_own_tier():
    values = np.r_[13.5, 10, np.zeros(10)]
    draws = values + np.random.default_rng(0).normal(size=(1000, 12))
    assert (draws.argmax(axis=1) == 0).mean() > 0.98 and list(assign_tiers(values, draws)[:3]) == [1, 2, 3]


def test_the_familywise_error_rate_on_noise_is_at_most_8_percent():
    false_positives = [
        run_analysis(make_ratings(200, seed, effects=[0] * 8)).ranks["beats_noise"].any()
        for seed in range(200)
    ]
    assert np.mean(false_positives) <= 0.08


def test_a_report_on_noise_recommends_nothing(assert_wording):
    frame = make_ratings(150, effects=[0] * 4)
    report, _ = make_report(frame, methods=["shapley"], resamples=100)
    assert not {"advice", "prizes"} & set(get_tables(report))
    assert_wording(get_finding(report, "answer"))
    assert run_analysis(frame).trust == "none" and set(run_analysis(frame).advice["action"]) == {"no_link"}


def test_a_perfect_fit_keeps_its_estimates_and_gets_no_ranking(assert_wording):
    frame = make_ratings(200).assign(satisfaction=lambda f: 0.7 * f["a"] + 0.2 * f["b"])
    analysis = run_analysis(frame, drivers=["a", "b", "c"], resamples=100)
    assert analysis.importance["estimate"].sum() == pytest.approx(1) and analysis.trust == "none"
    assert not analysis.advice["action"].isin(RECOMMENDED_ACTIONS).any()
    assert analysis.advice["tier"].nunique() == 1
    assert_wording(get_answer_text(frame, drivers=["a", "b", "c"]))

"""Nonlinear effects, and the advice that follows from them."""

import numpy as np
import pandas as pd
import pytest

import kda_helpers as kda
from kda_helpers.analysis.advice.priorities import RECOMMENDED_ACTIONS
from tests.analysis.support import add_noise
from tests.support import get_data_path, get_finding, make_ratings, make_report, run_analysis


def test_the_prize_of_a_basic_follows_its_curve_and_an_inverted_u_has_none():
    frame = make_ratings(3000, halo=0).assign(a=lambda f: (f["a"] + 1).clip(1, 5))
    curve = 1.5 * np.minimum(frame["a"] - 3, 0) - 0.4 * (frame["b"] - 2.7) ** 2 + 0.3 * frame["c"]
    frame["satisfaction"] = add_noise(curve, std=0.6)
    analysis = run_analysis(frame)
    basic, inverted_u = analysis.advice.loc["a"], analysis.advice.loc["b"]
    assert basic["prize_low"] < 0.2 * 1.5 * (frame["a"] < 3).mean() < basic["prize_high"]
    assert inverted_u["reason"] == "turns" and np.isnan(inverted_u["prize"])
    assert analysis.what_if({"b": 1}) < 0 and analysis.what_if({"b": -1}) < 0
    assert inverted_u["action"] not in RECOMMENDED_ACTIONS


@pytest.mark.parametrize("reversed_columns", [[], ["a"], ["satisfaction"]])
def test_basics_and_delighters_are_detected_only_where_simulated(reversed_columns):
    frame = make_ratings(1500)
    curve = np.minimum(frame["a"] - 3, 0) + np.maximum(frame["b"] - 3, 0) + 0.5 * frame["c"]
    frame["satisfaction"] = add_noise(1.5 + curve).round().clip(1, 5)
    frame[reversed_columns] = 6 - frame[reversed_columns]
    analysis = run_analysis(frame, lower_is_better=reversed_columns)
    assert analysis.shapes.set_index("driver")["shape"].to_dict() == {"a": "basic", "b": "delighter"}
    slopes = analysis.penalty_reward
    assert slopes["penalty"]["a"] > 3 * abs(slopes["reward"]["a"]) and slopes["shape"]["c"] == ""


def test_a_ceiling_effect_is_not_detected_as_a_basic():
    frame = make_ratings(4000)
    frame["satisfaction"] = (
        add_noise(4.8 + (frame[list("abc")] - 3) @ [0.6, 0.3, 0.2], std=0.7).round().clip(1, 5)
    )
    assert (frame["satisfaction"] == 5).mean() > 0.55 and run_analysis(frame).shapes.empty


@pytest.mark.parametrize("outcome", ["nps", "overall_sat"])
@pytest.mark.shared
def test_oddjob_shows_no_inverted_u(outcome):
    assert "inverted_u" not in set(
        run_analysis(get_data_path("oddjob_airways.sav"), outcome=outcome).shapes["shape"]
    )


def test_a_small_dip_before_a_long_rise_is_not_a_u_shape():
    rng = np.random.default_rng(0)
    survey = pd.DataFrame(rng.integers(1, 6, (9000, 3)), columns=["boarding", "seat", "food"])
    log_odds = np.array([0, 0.5, 0, 0.4, 1.8, 3.0])[survey["boarding"]] + 0.2 * survey["seat"]
    survey["satisfied"] = (log_odds + rng.logistic(size=9000) > 2.5).astype(int)
    analysis = kda.analyze(survey, outcome="satisfied", methods=["shapley"], resamples=100)
    assert "u_shape" not in set(analysis.shapes["shape"])
    assert analysis.advice.loc["boarding", "action"] in ("improve", "protect")


def test_an_inverted_u_with_no_linear_association_is_reported(assert_wording):
    frame = make_ratings(3000, halo=0)
    frame["satisfaction"] = add_noise(0.4 * frame["a"] - 0.3 * (frame["c"] - frame["c"].mean()) ** 2)
    slope = np.polyfit(frame["c"], frame["satisfaction"], 1)[0]
    frame["satisfaction"] -= slope * frame["c"]
    row = run_analysis(frame).advice.loc["c"]
    assert not row["beats_noise"] and (row["action"], row["reason"]) == ("look_into", "turns")
    report = make_report(frame, resamples=50, methods=["shapley"])[0]
    assert run_analysis(frame).advice["action"]["b"] == "no_link"
    assert_wording(get_finding(report, name) for name in ("answer", "importance", "basics"))

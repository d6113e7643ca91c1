"""Advice by theme, checked against pandas."""

import numpy as np
import pytest

import kda_helpers as kda
from tests.support import make_ratings, run_analysis


def test_a_theme_aggregates_the_action_performance_and_prize_of_its_drivers(assert_wording):
    frame = make_ratings(1500, effects=(0.3, 0.3, 0.3, 0.3, 0, 0), halo=0)
    frame[["a", "b"]], frame[["c", "d"]] = (frame[["a", "b"]] - 1).clip(1), (frame[["c", "d"]] + 1).clip(1, 5)
    analysis = run_analysis(frame, themes={"Low": ["a", "b"], "High": ["c", "d"], "Idle": ["e", "f"]})
    table = analysis.theme_advice
    assert table["action"].to_dict() == {"Low": "improve", "High": "protect", "Idle": "no_link"}
    assert table["share"].sum() == pytest.approx(100) and np.isnan(table["prize"]["Idle"])
    assert table["performance"]["Low"] == pytest.approx(25 * (frame[["a", "b"]].mean().mean() - 1))
    slopes = np.linalg.lstsq(frame[list("abcdef")].assign(one=1), frame["satisfaction"])[0]
    assert table["prize"]["High"] == pytest.approx(0.2 * slopes[2:4] @ (frame[["c", "d"]] < 5).mean())
    section = kda.sections.themes(analysis)
    assert_wording(section.sentences[0])
    assert section.sentences[0] in kda.sections.answer(analysis).sentences
    row_labels = list(section.exhibits[1].frame.index)
    assert sorted(row_labels[row_labels.index("Low") + 1 :][:2]) == ["– a", "– b"]


def test_a_driver_in_no_theme_keeps_its_action_and_its_prize():
    frame = make_ratings(800, effects=(0.4, 0.4, -0.4), halo=0).rename(columns={"c": "waiting"})
    analysis = run_analysis(frame, themes={"Core": ["a", "b"]})
    theme, driver = analysis.theme_advice.drop("Core").iloc[0], analysis.advice.loc["waiting"]
    assert theme["action"] == driver["action"] == "reduce" and theme["prize"] == pytest.approx(
        driver["prize"]
    )
    assert f"waiting ({driver['prize']:+.2f})" in list(
        kda.sections.themes(analysis).exhibits[0].frame["label"]
    )


@pytest.mark.parametrize("effects", [(0.6, 0.45, 0.1, 0.1), (0.45, 0.6, 0.1, 0.1)])
def test_a_theme_with_mixed_actions_starts_with_its_lagging_driver(effects, assert_wording):
    frame = make_ratings(2000, effects=effects, halo=0)
    frame["a"], frame["b"] = (frame["a"] + 1).clip(1, 5), frame["b"].mask(frame["b"] == 5, 4)
    analysis = run_analysis(frame, themes={"Offer": ["a", "b"], "Rest": ["c", "d"]})
    assert list(analysis.advice["action"][["a", "b"]]) == ["protect", "improve"]
    sentences = kda.sections.themes(analysis).sentences
    assert analysis.theme_advice.loc["Offer", ["action", "first"]].tolist() == ["improve", "b"]
    assert_wording([sentences[0], sentences[-1]])


def test_suggested_themes_are_placed_in_the_evidence():
    assert kda.sections.themes(run_analysis(make_ratings(effects=[0.2] * 8, halo=2))).placement == "evidence"

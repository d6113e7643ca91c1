"""The action, reason and prize of each driver."""

import re

import numpy as np
import pandas as pd
import pytest

import kda_helpers as kda
from kda_helpers.analysis.advice.priorities import CHANGE_ACTIONS, RECOMMENDED_ACTIONS
from tests.analysis.support import add_noise, get_answer_text
from tests.support import get_data_path, get_finding, get_tables, make_ratings, make_report, run_analysis


def test_a_driver_with_only_an_indirect_effect_is_not_recommended(assert_wording):
    frame = make_ratings(900, effects=(0.8, 0, 0.1, 0.1), halo=0)
    frame["b"] = add_noise(frame["a"] - 0.4, std=0.6).round().clip(1, 5)
    analysis = run_analysis(frame)
    assert analysis.advice.loc["b", ["action", "reason", "related"]].tolist() == ["look_into", "follows", "a"]
    assert analysis.advice["action"]["a"] in RECOMMENDED_ACTIONS
    assert_wording(get_answer_text(frame))


@pytest.mark.parametrize("column", ["region", "wave"])
def test_a_rating_that_differs_only_between_inferred_groups_is_not_recommended(column, assert_wording):
    frame, group = make_ratings(800, effects=(0, 0.3, 0.1), halo=0), np.arange(800) % 2
    frame["a"] = (frame["a"] + 2 * group - 1).clip(1, 5)
    frame = frame.assign(
        satisfaction=add_noise(frame["satisfaction"] + 2 * group, std=0.1), **{column: group + 1}
    )
    analysis = run_analysis(frame, resamples=100)
    assert analysis.advice.loc["a", ["reason", "related"]].tolist() == ["between_groups", column]
    assert analysis.cautions.to_numpy().tolist() == [["leader_without_effect", "a"]]
    assert analysis.trust == "fair"
    assert_wording(get_answer_text(frame))


def test_segments_derived_from_the_outcome_are_not_adjusted_for():
    frame = make_ratings(500)
    segmented = frame.assign(mood=np.where(frame["satisfaction"] > 3, "Glad", "Other"))
    assert (
        run_analysis(segmented, segments=["mood"]).advice["prize"].equals(run_analysis(frame).advice["prize"])
    )


@pytest.mark.parametrize("n_differences", [0, 4])
def test_near_duplicate_drivers_are_recommended_together(n_differences):
    frame = make_ratings(300, effects=(0.6, 0.2, 0.1, 0.1))
    frame["twin"] = frame["a"].where(frame.index >= n_differences, (frame["a"] + 1).clip(1, 5))
    pair = run_analysis(frame, drivers=[*"abcd", "twin"]).advice.loc[["a", "twin"]]
    assert set(pair["reason"]) == {"together"} and pair["action"].nunique() == 1
    assert pair["action"].iloc[0] in RECOMMENDED_ACTIONS and (pair["joint_prize_low"] > 0).all()
    assert list(pair["joint_prize"]) == pytest.approx([pair["prize"].sum()] * 2)


def test_collinear_drivers_with_separate_effects_are_classified_by_their_joint_share():
    frame, rng = make_ratings(4000, effects=(0, 0, 0, 0), halo=0), np.random.default_rng(3)
    frame["twin"] = frame["a"].where(rng.random(4000) < 0.88, rng.permutation(frame["a"]))
    frame["satisfaction"] = add_noise(
        0.23 * (frame["a"] + frame["twin"]) + 0.4 * frame[list("bcd")].sum(axis=1)
    )
    pair = run_analysis(frame, drivers=[*"abcd", "twin"]).advice.loc[["a", "twin"]]
    assert (pair["share"] < pair["share_line"]).all() and (pair["prize_low"] > 0).all()
    assert pair["action"].isin(RECOMMENDED_ACTIONS).all()


def test_harmful_and_background_drivers_are_never_raised():
    frame = make_ratings(1500, effects=(0.3, -0.5, 0.4, 0.4), halo=0).rename(
        columns={"b": "waiting", "c": "age"}
    )
    table = run_analysis(frame, drivers=["a", "waiting", "age"], controls=["d"]).advice
    assert (
        table["action"]["waiting"] == "reduce" and table["change"]["waiting"] < 0 < table["prize"]["waiting"]
    )
    assert table["action"]["age"] == "context" and np.isnan(table["prize"]["age"]) and "d" not in table.index


def make_survey_with_minutes():
    frame = make_ratings(600).assign(minutes=np.random.default_rng(2).gamma(3, 4, 600))
    return frame.assign(satisfaction=frame["satisfaction"] - 0.15 * frame["minutes"])


def test_a_numeric_driver_is_context_unless_it_is_a_lever():
    analysis = run_analysis(make_survey_with_minutes())
    assert analysis.advice.loc["minutes", ["action", "reason"]].tolist() == ["context", "not_a_lever"]
    assert analysis.advice["action"]["a"] in RECOMMENDED_ACTIONS
    assert (
        run_analysis(make_survey_with_minutes(), levers=["minutes"]).advice["action"]["minutes"] == "reduce"
    )


def test_with_no_ratings_the_answer_gives_directions_and_suggests_levers(assert_wording):
    frame = make_survey_with_minutes()[["minutes", "satisfaction"]].assign(size=add_noise(np.zeros(600)))
    report, page = make_report(frame, methods=["shapley"], resamples=100)
    row = run_analysis(frame).advice.loc["minutes"]
    assert (row["action"], row["reason"]) == ("context", "not_a_lever") and row["direction"] < 0
    assert_wording(get_finding(report, "answer"))
    assert "“levers”" in page


def test_years_of_work_are_context_for_attrition():
    advice = run_analysis(get_data_path("hr_attrition.csv"), outcome="Attrition").advice
    assert advice["action"]["TotalWorkingYears"] == "context"


def test_an_explicit_restatement_is_context_and_does_not_change_the_prizes(assert_wording):
    frame, question = make_ratings(600), "Overall, how happy are you?"
    survey = frame.assign(**{question: add_noise(frame["satisfaction"], std=0.4).round().clip(1, 5)})
    analysis = run_analysis(survey, outcome="satisfaction", drivers=[*"abc", question])
    assert analysis.advice.loc[question, ["action", "reason"]].tolist() == ["context", "restates"]
    assert analysis.advice["prize"]["a"] == pytest.approx(run_analysis(frame).advice["prize"]["a"])
    assert analysis.advice["action"]["a"] in RECOMMENDED_ACTIONS
    assert "restatement" in set(analysis.cautions["kind"])
    assert_wording(get_answer_text(survey, outcome="satisfaction", drivers=[*"abc", question]))


@pytest.mark.shared
def test_the_overall_airport_rating_is_never_recommended():
    survey, settings = get_data_path("sfo_airport_2018.csv"), {"outcome": "NETPRO"}
    assert "Q7ALL" not in run_analysis(survey, **settings).advice.index
    assert run_analysis(survey, drivers=["Q7*"], **settings).advice["reason"]["Q7ALL"] == "restates"


@pytest.mark.parametrize("routing", ["filter", "wave", "not applicable"])
def test_a_routed_question_is_scored_among_those_asked_and_its_prize_covers_everyone(routing, assert_wording):
    frame, asked = make_ratings(1200, halo=0), np.arange(1200) % 5 < 2
    frame["satisfaction"] = add_noise(0.9 * (frame["a"] - 3) * asked + 0.3 * frame["b"] + asked, std=0.5)
    indicators = {"filter": {"called": np.where(asked, "Yes", "No")}, "wave": {"wave": 1 + asked}}.get(
        routing, {}
    )
    blank = "Not applicable" if routing == "not applicable" else np.nan
    survey = frame.assign(a=frame["a"].astype(object).where(asked, blank), **indicators)
    row = run_analysis(survey, outcome="satisfaction").advice.loc["a"]
    assert [row["mean"], row["respondents"]] == pytest.approx([frame["a"][asked].mean(), 480])
    assert row["change"] == pytest.approx(0.2 * (frame["a"][asked] < 5).mean())
    assert row["prize"] == pytest.approx(0.9 * 0.4 * row["change"], rel=0.06)
    report, page = make_report(survey, outcome="satisfaction", methods=["shapley"], resamples=50)
    assert_wording(get_finding(report, "priorities"))
    assert "480" in get_finding(report, "priorities") and not re.search(r"\bnan\b", page)


@pytest.mark.parametrize("column", ["a", "satisfaction"])
def test_a_reversed_scale_gives_the_same_advice(column):
    frame = make_ratings(800)
    expected = run_analysis(frame).advice
    actual = run_analysis(frame.assign(**{column: 6 - frame[column]}), lower_is_better=[column]).advice
    assert list(expected["action"]) == list(actual["action"])
    assert list(expected["performance"]) == pytest.approx(list(actual["performance"]))
    assert actual["move"]["a"] == (-1 if column == "a" else 1)


def test_the_report_lists_the_changes_of_the_advice_table(assert_wording):
    frame = make_ratings(3000, effects=[0.3] * 5 + [0.05] * 4, halo=0)
    frame[list("abcde")] = (frame[list("abcde")] - 1).clip(1, 5)
    report, _ = make_report(frame, methods=["shapley"], resamples=50)
    advice, cards = run_analysis(frame).advice, get_tables(report)["advice"]
    changes = list(advice.index[advice["action"].isin(CHANGE_ACTIONS)])
    assert len(changes) == 5 and list(cards["subject"]) == changes[:3]
    assert all(re.search(rf"\b{name}\b", cards["text"].iloc[-1]) for name in changes[3:])
    assert_wording([get_finding(report, "priorities"), cards["text"].iloc[-1]])


def test_the_headline_states_the_leaders_position_unless_it_is_borderline(assert_wording):
    frame = make_ratings(600, halo=0).rename(columns={"a": "quality"})
    average = frame.assign(b=frame["quality"].sample(frac=1, random_state=1).to_numpy()).drop(columns="c")
    lagging = frame.assign(quality=(frame["quality"] - 1).clip(1))
    analyses = [run_analysis(survey, resamples=200) for survey in (average, lagging)]
    assert [analysis.advice["borderline"]["quality"] for analysis in analyses] == [True, False]
    assert_wording(kda.sections.answer(analysis).sentences[0] for analysis in analyses)


def test_collinear_drivers_share_their_advice_only_if_both_have_an_effect():
    def flag_recommended(seed, effects):
        frame, rng = make_ratings(1200, seed, effects=(0, 0, 0), halo=0), np.random.default_rng([1, seed])
        frame["twin"] = frame["a"].where(rng.random(1200) < 0.9, rng.permutation(frame["a"]))
        frame["satisfaction"] = frame[["a", "twin", "b"]] @ effects + rng.normal(size=1200)
        return (
            run_analysis(frame, drivers=[*"abc", "twin"])
            .advice["action"][["a", "twin"]]
            .isin(RECOMMENDED_ACTIONS)
        )

    assert sum(flag_recommended(seed, [0.17, 0.17, 0.1]).all() for seed in range(20)) >= 15
    assert not any(flag_recommended(seed, [0.5, 0, 0.1])["twin"] for seed in range(20))


@pytest.mark.parametrize(
    "scale",
    [
        ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"],
        ["Pas du tout d'accord", "Plutôt pas d'accord", "Neutre", "Plutôt d'accord", "Tout à fait d'accord"],
    ],
)
def test_a_harmful_driver_gets_the_same_advice_from_labels_as_from_codes(scale):
    frame = make_ratings(900, effects=(0.5, -0.5, 0.2), halo=0)
    labelled = frame.assign(**{name: frame[name].map(dict(enumerate(scale, 1))) for name in "abc"})
    assert (
        run_analysis(labelled).advice["action"]["b"] == run_analysis(frame).advice["action"]["b"] == "reduce"
    )


def test_indirect_and_null_drivers_are_not_highlighted(assert_wording):
    frame, rng = make_ratings(2000, effects=(0.7, 0, 0.3), halo=0), np.random.default_rng(5)
    frame["b"] = frame["a"].where(rng.random(2000) < 0.7, frame["b"])
    frame = frame.assign(**{name: rng.integers(2, size=2000) for name in ("app", "card", "gift", "mail")})
    frame["satisfaction"] += frame["app"] + frame["card"]
    report = make_report(frame, resamples=50, methods=["shapley"])[0]
    advice = run_analysis(frame).advice
    assert set(advice.index[advice["has_effect"]]) == {"a", "c", "app", "card"}
    assert_wording(get_finding(report, name) for name in ("profile", "combinations"))


def test_rare_binary_drivers_do_not_lower_the_performance_threshold():
    frame, rng = make_ratings(1500, effects=(0.6, 0.2, 0.2), halo=0), np.random.default_rng(2)
    frame[["b", "c"]] = (frame[["b", "c"]] + 1).clip(1, 5)
    multi_select = pd.DataFrame(1 * (rng.random((1500, 8)) < 0.2)).add_prefix("bought_")
    assert run_analysis(frame).advice["action"]["a"] == "improve"
    assert run_analysis(frame.join(multi_select)).advice["action"]["a"] == "improve"

"""The outcome at each answer, checked against pandas."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

import kda_helpers as kda
from tests.support import get_data_path, make_ratings, run_analysis


def get_profile(analysis, driver):
    return analysis.profile.query("driver == @driver").set_index("answer")


def test_each_answer_has_the_weighted_mean_of_its_observed_rows():
    frame = make_ratings(900).assign(weight=1 + np.arange(900) % 4, plan=list("xyz") * 300)
    frame["a"] = frame["a"].mask(np.arange(900) % 7 == 0)
    analysis = run_analysis(frame, drivers=["a", "b", "plan"], weight="weight")
    for driver in ("a", "plan"):
        groups, profile = frame.groupby(driver), get_profile(analysis, driver)
        means = groups.apply(lambda rows: np.average(rows["satisfaction"], weights=rows["weight"]))
        assert profile["value"].to_dict() == pytest.approx(means.to_dict())
        assert profile["respondents"].to_dict() == groups.size().to_dict()


def test_numbers_are_binned_and_a_recommendation_is_reported_as_nps():
    rng = np.random.default_rng(0)
    wait = rng.uniform(0, 50, 800)
    frame = pd.DataFrame(
        {"wait": wait, "recommend": (10 - wait / 8 + rng.normal(size=800)).round().clip(0, 10)}
    )
    profile = get_profile(run_analysis(frame, outcome="recommend", drivers=["wait"]), "wait")
    assert profile["respondents"].sum() == 800 and list(profile["below"][:-1] % 5) == [0] * (len(profile) - 1)
    for start, row in profile.iterrows():
        answers = frame["recommend"][(wait >= start) & (wait < row["below"])]
        assert row["value"] == pytest.approx(100 * ((answers >= 9).mean() - (answers <= 6).mean()))


def test_an_answer_with_two_respondents_is_suppressed_with_a_complementary_cell():
    frame = make_ratings(300)
    frame.loc[frame.index[frame["a"] == 1][2:], "a"] = 2
    profile = get_profile(run_analysis(frame), "a")
    assert 1 not in profile.index and profile["respondents"].sum() <= 295 and len(profile) == 3


def test_noise_gets_no_section():
    assert not kda.sections.profile(run_analysis(make_ratings(150, effects=[0] * 4))).blocks


def test_the_attrition_rate_on_overtime_has_wilsons_interval(assert_wording):
    path = get_data_path("hr_attrition.csv")
    analysis, raw = (
        run_analysis(path, outcome="Attrition", drivers=["OverTime", "JobSatisfaction"]),
        pd.read_csv(path),
    )
    has_left = raw["Attrition"][raw["OverTime"] == "Yes"] == "Yes"
    expected = [has_left.mean(), *proportion_confint(has_left.sum(), len(has_left), method="wilson")]
    assert list(get_profile(analysis, "OverTime").loc[1, ["value", "low", "high"]] / 100) == pytest.approx(
        expected
    )
    assert get_profile(analysis, "OverTime")["value"].round().to_dict() == {0: 10, 1: 31}
    assert_wording(kda.sections.profile(analysis).sentences[0])


def test_the_finding_on_a_u_shape_names_its_minimum(assert_wording):
    frame = make_ratings(900).assign(satisfaction=lambda rows: 1 + (rows["a"] - 2).abs() + rows["b"] // 4)
    frame["satisfaction"] = frame["satisfaction"].mask(frame["a"] == 1, 4)
    analysis = run_analysis(frame, outcome="satisfaction")
    assert get_profile(analysis, "a")["value"].idxmin() == 2
    assert_wording(kda.sections.profile(analysis).sentences[0])


def test_the_finding_quotes_no_answer_below_min_base(assert_wording):
    frame = make_ratings(600)
    frame = frame.drop(frame.index[frame["a"] == 1][20:])
    analysis = run_analysis(frame)
    profile = get_profile(analysis, "a")
    assert list(profile.index[profile["respondents"] >= analysis.study.min_base]) == [2, 3, 4, 5]
    assert_wording(kda.sections.profile(analysis).sentences[0])

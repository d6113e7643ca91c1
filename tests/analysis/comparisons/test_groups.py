"""Results by segment and wave."""

import numpy as np
import pandas as pd
import pytest

import kda_helpers as kda
from kda_helpers.report.narrative.groups import explain_outcome_gaps
from tests.analysis.support import make_team_survey
from tests.support import (
    compute_shares,
    get_data_path,
    get_finding,
    make_brand_survey,
    make_ratings,
    make_report,
    run_analysis,
)


@pytest.mark.parametrize("name", ["synthetic", pytest.param("payment_cards.csv", marks=pytest.mark.shared)])
def test_a_segment_equals_a_run_on_its_rows_alone(name):
    survey = make_brand_survey() if name == "synthetic" else pd.read_csv(get_data_path(name))
    table = kda.analyze(survey, segments=["brand"], methods=["shapley"], resamples=0).importance
    assert table["segment"].nunique() == 11
    assert list(table.query("segment == '3'")["share"]) == pytest.approx(
        list(compute_shares(survey.query("brand == 3"))), abs=1e-9
    )


def test_a_change_is_decomposed_into_contributions_and_a_remainder():
    before = make_ratings(2000).assign(
        satisfaction=lambda f: 0.5 * f["a"] + np.random.default_rng(1).normal(0, 0.1, 2000)
    )
    after = before.assign(a=before["a"] + 0.4, satisfaction=before["satisfaction"] + 0.5 * 0.4 + 0.3)
    analysis = kda.analyze(pd.concat([after.assign(wave=2), before.assign(wave=1)]), methods=["shapley"])
    gap = analysis.comparisons[0].gap_decomposition.set_index("driver").loc["a"]
    assert (gap["group"], gap["against"]) == ("2", "1")
    assert list(gap[["accounts_for", "remainder", "outcome_gap"]]) == pytest.approx(
        [0.2, 0.3, 0.5], abs=0.005
    )
    significant = analysis.differences.query("found")
    assert significant[["kind", "driver"]].to_numpy().tolist() == [["outcome", ""], ["score", "a"]]
    assert list(significant["difference"]) == pytest.approx([0.5, 0.4])


def test_an_effect_is_suppressed_in_a_group_where_few_were_asked():
    frame = make_ratings(900).assign(team=list("pqr") * 300)
    called = (frame["team"] != "r") | (frame.index < 12)
    frame = frame.assign(called=np.where(called, "Yes", "No"), a=frame["a"].where(called))
    analysis = kda.analyze(frame, outcome="satisfaction", segments=["team"], methods=["shapley"], resamples=0)
    effects = analysis.comparisons[0].slopes.table
    assert np.isnan(effects["r"]["a"]) and effects.loc["a"].notna().any() and effects.loc["b"].notna().all()
    assert "r" not in set(analysis.differences.query("driver == 'a'")["group"])


def test_a_gap_is_never_attributed_to_a_driver_with_no_effect(assert_wording):
    frame, group = make_ratings(800, effects=(0.05, 0.5, 0), halo=0), np.arange(800) % 2
    frame["a"] = (frame["a"] + 4 * group - 2).clip(1, 5)
    frame = frame.assign(satisfaction=frame["satisfaction"] + 0.6 * group, team=np.where(group, "p", "q"))
    analysis = kda.analyze(frame, outcome="satisfaction", segments=["team"], methods=["shapley"], resamples=0)
    (comparison,) = analysis.comparisons
    assert comparison.gap_decomposition.set_index("driver")["accounts_for"].abs().idxmax() == "a"
    assert not analysis.advice["has_effect"]["a"]
    assert_wording(explain_outcome_gaps(comparison, analysis.differences))


def test_a_harmful_driver_has_the_same_performance_scale_in_total_and_by_segment():
    frame = make_team_survey().assign(outage=np.arange(600) % 4 == 0)
    frame["satisfaction"] -= frame["outage"]
    analysis = kda.analyze(frame, segments=["team"], methods=["shapley"], resamples=0)
    assert analysis.advice["performance"]["outage"] == pytest.approx(25)
    by_team = analysis.comparisons[0].performance.loc["outage"]
    assert by_team.to_dict() == pytest.approx((100 * frame.groupby("team")["outage"].mean()).to_dict())


@pytest.mark.parametrize("lift", [1, 0])
def test_the_finding_on_waves_starts_with_the_nps(lift, assert_wording):
    wave = make_ratings(300).assign(
        recommend=lambda f: (f.pop("satisfaction") + f["a"] + f["c"] - 3).clip(0, 10)
    )
    later = wave.assign(
        wave=2, recommend=(wave["recommend"] + lift).clip(0, 10), c=(wave["c"] + 1).clip(1, 5)
    )
    survey = pd.concat([wave.assign(wave=1), later])
    significant = run_analysis(survey).differences.query("found and difference > 0")
    assert ("nps" in set(significant["measure"])) == bool(lift)
    assert list(significant.query("kind == 'score'")["driver"]) == ["c"]
    report, _ = make_report(survey, methods=["shapley"], resamples=50)
    assert_wording(get_finding(report, "waves"))


def test_min_base_counts_respondents_not_rows():
    frame = make_ratings(300).assign(
        id=np.r_[np.arange(200), 200 + np.arange(100) // 10 * 2 + np.arange(100) % 2],
        team=["Large"] * 200 + ["Small", "Tiny"] * 50,
    )
    assert set(run_analysis(frame, segments=["team"]).importance["segment"]) == {"", "Large"}

"""Significance tests between groups, checked against SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

import kda_helpers as kda
from benchmarks.surveys import SurveySpec
from benchmarks.validate import simulate_false_differences
from tests.analysis.support import make_team_survey
from tests.support import (
    get_data_path,
    get_finding,
    get_tables,
    make_ratings,
    make_report,
)


def get_differences(frame, **settings):
    return kda.analyze(
        frame, methods=["shapley"], resamples=0, **{"segments": ["team"]} | settings
    ).differences


@pytest.mark.parametrize("key", ["segments", "wave"])
def test_the_familywise_error_rate_on_identical_groups_is_at_most_8_percent(key):
    false_positives = [
        simulate_false_differences(SurveySpec(450, n_drivers=4), (0.5, 0.3, 0.2), key, seed)
        for seed in range(200)
    ]
    assert np.mean(false_positives, axis=0).max() <= 0.08


def test_two_groups_are_compared_by_welchs_t_test():
    frame = make_team_survey().query("team != 'q'")
    (row,) = get_differences(frame).query("kind == 'outcome'").itertuples()
    scores = [frame.loc[frame["team"] == name, "satisfaction"] for name in (row.group, row.against)]
    welch = stats.ttest_ind(*scores, equal_var=False)
    assert [row.p_corrected, row.low, row.high] == pytest.approx([welch.pvalue, *welch.confidence_interval()])


def test_several_groups_are_compared_by_welchs_anova():
    frame = make_team_survey()
    omnibus_p_value = anova_oneway(frame["satisfaction"], frame["team"]).pvalue
    tests = get_differences(frame).query("kind == 'outcome'")
    assert tests["p_corrected"].min() == pytest.approx(max(omnibus_p_value, tests["p_value"].min()))
    assert omnibus_p_value > tests["p_value"].min()


def test_duplicating_each_respondents_rows_changes_no_p_value():
    frame = make_team_survey().assign(id=range(600))
    expected, actual = (
        get_differences(pd.concat([frame] * n), respondent="id").query("kind == 'outcome'") for n in (1, 3)
    )
    assert list(actual["p_corrected"]) == pytest.approx(list(expected["p_corrected"]))


def test_a_panel_of_two_waves_gets_a_paired_test():
    before = make_team_survey(200).drop(columns="team").assign(id=range(200), wave=1)
    change = np.random.default_rng(0).normal(0.03, 0.2, 200)
    panel = pd.concat([before, before.assign(wave=2, satisfaction=before["satisfaction"] + change)])
    row = get_differences(panel, segments=False, wave="wave", respondent="id").iloc[0]
    assert row["p_value"] == pytest.approx(stats.ttest_1samp(change, 0).pvalue, rel=0.1)


def test_rates_are_compared_by_pearsons_chi_square():
    survey = pd.read_csv(get_data_path("hr_attrition.csv"))
    tests = get_differences(survey, outcome="Attrition", segments=["Department"]).query("kind == 'outcome'")
    expected = stats.chi2_contingency(pd.crosstab(survey["Department"], survey["Attrition"])).pvalue
    assert tests["p_corrected"].min() == pytest.approx(expected, rel=0.05)
    assert set(tests.loc[tests["found"], "group"]) == {"Sales", "Research & Development"}


def test_a_difference_in_effects_matches_separate_regressions_and_the_report():
    frame = make_ratings(900).assign(team=list("ppr") * 300)
    frame["satisfaction"] = frame["satisfaction"] + 0.4 * frame["b"] * (frame["team"] == "r")
    fits = {
        name: sm.OLS(rows["satisfaction"], sm.add_constant(rows[["a", "b", "c"]])).fit(cov_type="HC3")
        for name, rows in frame.groupby("team")
    }
    (row,) = get_differences(frame).query("kind == 'effect' and found").itertuples()
    fit, other_fit = fits[row.group], fits[row.against]
    assert (row.driver, row.difference) == ("b", pytest.approx(fit.params["b"] - other_fit.params["b"]))
    assert row.high - row.difference == pytest.approx(
        1.97 * np.hypot(fit.bse["b"], other_fit.bse["b"]), rel=0.01
    )
    report, _ = make_report(frame, segments=["team"], methods=["shapley"], resamples=50)
    effects = get_tables(report)["segment_drivers"].query("driver == 'b'")["effect"]
    assert len(effects) == 2 and all(
        f"{effect:+.2f}" in get_finding(report, "segments") for effect in effects
    )

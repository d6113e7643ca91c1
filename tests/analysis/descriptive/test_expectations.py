"""Scores against expectations, checked against pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import kda_helpers as kda
from kda_helpers.render.data_files import format_study_toml
from tests.reading_support import lower_size_thresholds
from tests.support import get_data_path, get_finding, make_ratings, make_report, run_analysis

ITEMS = ["speed", "price", "staff", "range", "parking"]
SCORES, EXPECTATIONS = ([f"{stem}_{item}" for item in ITEMS] for stem in ("rating", "importance"))


def make_expectation_survey(rows=600):
    """Simulate a survey whose stated importance is highest for parking, and true effect for speed."""
    rng = np.random.default_rng(1)
    frame = make_ratings(rows, effects=(0.7, 0.35, 0.25, 0.1, 0), halo=0.2).rename(
        columns=dict(zip("abcde", SCORES))
    )
    expectations = (np.array([2.4, 3.6, 3.9, 3.3, 4.5]) + rng.normal(0, 0.9, (rows, 5))).round().clip(1, 5)
    expectations = pd.DataFrame(expectations, columns=EXPECTATIONS).mask(rng.random((rows, 5)) < 0.1)
    return frame.join(expectations[EXPECTATIONS[::-1]])


@pytest.mark.parametrize(
    "settings", [{}, {"drivers": ["rating_*"]}, {"expectations": {"rating_*": "importance_*"}}]
)
def test_a_mirrored_battery_is_paired_by_item_and_its_gaps_are_paired_differences(settings):
    frame = make_expectation_survey()
    analysis = run_analysis(frame, **settings)
    assert (
        analysis.study.expectations == dict(zip(SCORES, EXPECTATIONS))
        and analysis.sample.driver_names == SCORES
    )
    assert len(analysis.sample) == len(frame)
    for score, expectation in zip(SCORES, EXPECTATIONS):
        pairs, row = frame[[score, expectation]].dropna(), analysis.expectations.loc[score]
        interval = ttest_rel(pairs[score], pairs[expectation]).confidence_interval()
        assert list(row[["respondents", "score", "expected", "low", "high"]]) == pytest.approx(
            [len(pairs), *pairs.mean(), *interval]
        )


def test_the_report_names_the_largest_shortfall_and_the_misjudged_drivers(assert_wording):
    frame = make_expectation_survey()
    report, _ = make_report(frame, methods=["shapley"], resamples=100)
    expected, score = frame[[EXPECTATIONS[4], SCORES[4]]].dropna().mean()
    table = run_analysis(frame, resamples=100).expectations
    assert table.index[0] == "rating_parking" and (table["high"] < 0).sum() == 4
    assert list(table["verdict"][["rating_speed", "rating_parking"]]) == ["understated", "overstated"]
    assert all(f"{mean:.1f}" in get_finding(report, "expectations") for mean in (expected, score))
    assert_wording(get_finding(report, name) for name in ("expectations", "stated_importance"))


def test_a_different_scale_is_rescaled_and_the_saved_study_reproduces_it(tmp_path):
    frame = make_ratings().assign(want=np.arange(400) % 11)
    frame.loc[:9, "want"] = 99
    analysis = run_analysis(frame, expectations={"A": "want"})
    assert analysis.expectations["expected"]["a"] == pytest.approx(1 + 0.4 * frame["want"][10:].mean())
    (tmp_path / "study.toml").write_text(format_study_toml(analysis.study, ""))
    assert kda.analyze(frame, config=tmp_path / "study.toml").expectations.equals(analysis.expectations)


def test_with_a_focus_the_gaps_use_only_its_rows():
    frame = make_expectation_survey().assign(brand=["Ours", "Theirs"] * 300)
    gaps = (frame[SCORES[0]] - frame[EXPECTATIONS[0]])[frame["brand"] == "Ours"]
    assert run_analysis(frame, focus="Ours").expectations["gap"][SCORES[0]] == pytest.approx(gaps.mean())


def test_a_large_file_gives_gaps_from_its_subsample(tmp_path, request):
    frame = make_expectation_survey(6000)
    frame.to_csv(tmp_path / "survey.csv", index=False)
    lower_size_thresholds(request, 2000)
    analysis = run_analysis(tmp_path / "survey.csv")
    row = analysis.expectations.loc[SCORES[4]]
    assert (
        analysis.sample.statistics
        and row["low"] < (frame[SCORES[4]] - frame[EXPECTATIONS[4]]).mean() < row["high"]
    )


def test_false_disables_expectations_and_a_subset_of_drivers_keeps_its_pairs():
    assert run_analysis(make_expectation_survey(), expectations=False).expectations.empty
    analysis = run_analysis(
        make_expectation_survey(), drivers=SCORES[:2], expectations=dict(zip(SCORES, EXPECTATIONS))
    )
    assert sorted(analysis.expectations["expectation"]) == sorted(EXPECTATIONS[:2])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"expectations": {"a": "wnat"}}, "In 'expectations': Unknown column 'wnat'. Did you mean 'want'"),
        ({"expectations": {"a": "plan"}}, "In 'expectations': 'plan' is not a rating"),
        ({"expectations": {"a*": "z*"}}, "In 'expectations': no two columns fit"),
        ({"expectations": {"c": "want"}, "drivers": ["a"]}, "'c' is not among the drivers"),
        ({"expectations": {"a": "b"}, "drivers": ["a", "b"]}, "both the driver and the expectation"),
    ],
)
def test_an_invalid_setting_is_named_in_the_error(settings, message):
    with pytest.raises(kda.InputError, match=message):
        run_analysis(make_ratings().assign(want=np.arange(400) % 5 + 1, plan=list("xxyz") * 100), **settings)


@pytest.mark.shared
def test_the_batteries_of_an_airline_are_paired():
    analysis = run_analysis(
        get_data_path("oddjob_airways.sav"), outcome="overall_sat", drivers=["s[1-4]"], missing="complete"
    )
    assert analysis.study.expectations == {f"s{n}": f"e{n}" for n in range(1, 5)}

"""A focus compared with its rivals, checked against pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

import kda_helpers as kda
from kda_helpers.analysis.advice.priorities import RECOMMENDED_ACTIONS
from kda_helpers.render.data_files import format_study_toml
from kda_helpers.report import slides
from tests.reading_support import analyze_with_retry, lower_size_thresholds
from tests.support import get_data_path, get_finding, make_ratings, make_report, run_analysis

# Ours scores higher on speed than on price, yet it is behind Big on speed.
SHIFTS = {"Ours": (0.4, -0.3, 0), "Big": (1.2, -1.1, 0), "Small": (-1.5, 0.9, 0)}
DRIVERS = ["speed", "price", "staff"]


def make_brand_ratings(n_respondents=300, seed=0):
    rng = np.random.default_rng(seed)
    halo, frames = rng.normal(0, 0.4, (n_respondents, 1)), []
    for brand, shifts in SHIFTS.items():
        x = (3 + halo + shifts + rng.normal(0, 0.9, (n_respondents, 3))).round().clip(1, 5)
        y = (3 + (x - 3) @ [0.55, 0.45, 0] + rng.normal(0, 0.6, n_respondents)).round().clip(1, 5)
        frames.append(
            pd.DataFrame(x, columns=DRIVERS).assign(satisfaction=y, brand=brand, id=range(n_respondents))
        )
    return pd.concat(frames, ignore_index=True)


def analyze_focus(frame, **settings):
    return run_analysis(frame, **{"focus": "Ours", "against": ["Big"], "respondent": "id"} | settings)


def test_scores_tests_and_contributions_match_pandas():
    frame = make_brand_ratings()
    rivalry, means = analyze_focus(frame).rivalry, frame.groupby("brand").mean()
    drivers, gaps = rivalry.drivers.loc[DRIVERS], means.loc["Ours"] - means.loc["Big"]
    assert list(drivers["value"]) == pytest.approx(list(means.loc["Ours", DRIVERS]))
    assert list(drivers["other_value"]) == pytest.approx(list(means.loc["Big", DRIVERS]))
    assert list(drivers["found"]) == [True, True, False]
    paired = ttest_rel(*(frame["satisfaction"][frame["brand"] == name] for name in ("Ours", "Big")))
    assert rivalry.outcome["p_value"] == pytest.approx(paired.pvalue, rel=0.02)
    design = frame[DRIVERS].join(pd.get_dummies(frame["brand"])).astype(float)
    contributions = np.linalg.lstsq(design, frame["satisfaction"])[0][:3] * gaps[DRIVERS]
    assert list(drivers["accounts_for"]) == pytest.approx(list(contributions))
    assert rivalry.outcome["remainder"] == pytest.approx(gaps["satisfaction"] - contributions.sum())


def test_actions_depend_on_the_rivals_and_shares_do_not():
    frame = make_brand_ratings()
    against_big, against_small = analyze_focus(frame), analyze_focus(frame, against="small")
    assert list(against_big.advice["action"][DRIVERS[:2]]) == ["improve", "protect"]
    assert list(against_small.advice["action"][DRIVERS[:2]]) == ["protect", "improve"]
    baseline = run_analysis(frame, respondent="id")
    assert baseline.rivalry is None and against_big.advice["share"].equals(baseline.advice["share"])


def test_standing_and_prizes_describe_the_focus_and_the_rest_is_pooled():
    frame = make_brand_ratings().assign(weight=lambda rows: 1 + rows["id"] % 3)
    analysis, is_focus = analyze_focus(frame, against=[], weight="weight"), frame["brand"] == "Ours"

    def compute_mean(values, rows):
        return np.average(values[rows], weights=frame["weight"][rows])

    speed = analysis.advice.loc["speed"]
    assert analysis.standing["value"]["mean"] == pytest.approx(compute_mean(frame["satisfaction"], is_focus))
    assert [speed["mean"], speed["other_mean"]] == pytest.approx(
        [compute_mean(frame["speed"], r) for r in (is_focus, ~is_focus)]
    )
    assert speed["change"] == pytest.approx(0.2 * compute_mean(frame["speed"] < 5, is_focus))
    assert analysis.what_if({"speed": speed["change"]}) == pytest.approx(speed["prize"])


def test_a_score_with_a_small_focus_base_is_suppressed_and_gets_no_prize():
    frame = make_brand_ratings()
    frame.loc[(frame["brand"] == "Ours") & (frame["id"] >= 12), "speed"] = np.nan
    analysis = analyze_focus(frame, missing="impute")
    speed = analysis.advice.loc["speed"]
    assert speed["reason"] == "too_few" and speed[["mean", "prize"]].isna().all()
    assert analysis.rivalry.drivers.loc["speed"].drop("found").isna().all()
    assert all(getattr(kda.sections, name)(analysis).exhibits for name in ("rivals", "priorities", "answer"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"focus": "Our"}, "In 'focus': Unknown group 'Our'. Did you mean 'Ours'"),
        ({"segments": False}, "In 'focus': Its column must be among the 'segments'"),
        ({"against": ["Bigg"]}, "In 'against': Unknown group 'Bigg'. Did you mean 'Big'"),
        ({"against": ["ours"]}, "is the 'focus' itself"),
        ({"focus": None}, "'against' needs 'focus'"),
        ({"focus": ["Ours"]}, "'focus' must be one group's name or code"),
        ({"min_base": 301}, "In 'focus': 'Ours' cannot be shown.*lower 'min_base'"),
    ],
)
def test_an_invalid_setting_is_named_in_the_error(settings, message):
    with pytest.raises(kda.InputError, match=message):
        analyze_focus(make_brand_ratings(), **settings)


def test_a_large_file_gives_the_figures_of_all_its_rows(tmp_path, request):
    make_brand_ratings(2000).sample(frac=1, random_state=0).to_csv(tmp_path / "survey.csv", index=False)
    in_memory = analyze_focus(tmp_path / "survey.csv", against=[], focus="Big")
    lower_size_thresholds(request, 2000)
    chunked = analyze_focus(tmp_path / "survey.csv", against=[], focus="Big")
    assert chunked.sample.statistics and chunked.rivalry.outcome["other_respondents"] == 2000
    # The slopes come from the subsample, as those of the prizes do.
    contributions = [analysis.rivalry.drivers["accounts_for"].to_dict() for analysis in (chunked, in_memory)]
    assert contributions[0] == pytest.approx(contributions[1], abs=0.06)
    columns = ["value", "other_value"]
    pd.testing.assert_frame_equal(chunked.rivalry.drivers[columns], in_memory.rivalry.drivers[columns])
    assert chunked.standing["value"]["mean"] == pytest.approx(in_memory.standing["value"]["mean"])


def test_a_coded_group_is_saved_by_its_name_and_gives_the_same_advice(tmp_path, assert_wording):
    frame = make_ratings().assign(segment=np.arange(400) % 3 + 1)
    original = run_analysis(frame, focus=2, against=[3], segments=["segment"])
    (tmp_path / "study.toml").write_text(format_study_toml(original.study, ""))
    reloaded = kda.analyze(frame, config=tmp_path / "study.toml")
    assert (reloaded.study.focus, reloaded.study.against) == ("2", ("3",)) and reloaded.advice.equals(
        original.advice
    )
    assert not reloaded.rivalry.outcome["found"]
    assert_wording(kda.sections.answer(reloaded).sentences[0])


def test_the_report_opens_with_the_focus(assert_wording):
    frame = make_brand_ratings()
    report, _ = make_report(frame, focus="Ours", against="Big", methods=["shapley"], resamples=50)
    speeds = frame.groupby("brand")["speed"].mean()
    drivers = analyze_focus(frame).rivalry.drivers
    assert np.sign(drivers["difference"][drivers["found"]]).to_dict() == {"price": 1, "speed": -1}
    assert (drivers["accounts_for"].idxmax(), drivers["accounts_for"].idxmin()) == ("price", "speed")
    assert all(f"{speeds[brand]:.1f}" in get_finding(report, "rivals") for brand in ("Ours", "Big"))
    assert_wording(get_finding(report, name) for name in ("answer", "rivals", "gap"))


def test_a_grid_gets_a_suggested_stack_pattern_and_is_compared_in_nps_points():
    long = make_brand_ratings().rename(columns={"satisfaction": "Recommend"})
    long["Recommend"] = (2.5 * long["Recommend"] - 2 + long["id"] % 2).astype(int).clip(0, 10)
    wide = long.pivot(index="id", columns="brand")
    wide.columns = wide.columns.map(", ".join)
    assert analyze_with_retry(wide)[0].study.stack == "{question}, {brand}"
    rivalry = run_analysis(wide, stack="{question}, {brand}", focus="Ours", against=["Big"]).rivalry
    for side, brand in (("value", "Ours"), ("other_value", "Big")):
        answers = wide[f"Recommend, {brand}"]
        assert rivalry.outcome[side] == pytest.approx(100 * ((answers >= 9).mean() - (answers <= 6).mean()))
        assert rivalry.drivers[side]["speed"] == pytest.approx(wide[f"speed, {brand}"].mean())


@pytest.mark.shared
def test_apple_against_samsung_is_in_nps_points(assert_wording):
    path = get_data_path("technology_wide.csv")
    analysis = run_analysis(path, stack="{question}, {brand}", focus="Apple", against=["Samsung"])
    assert analysis.rivalry.drivers["found"]["Low prices"]
    assert analysis.advice["action"]["Low prices"] not in RECOMMENDED_ACTIONS
    assert_wording(kda.sections.rivals(analysis).sentences[-1])
    rivalry = analysis.rivalry
    raw = pd.read_csv(path)
    for side, brand in (("value", "Apple"), ("other_value", "Samsung")):
        answers = raw[f"Recommend, {brand}"]
        assert rivalry.outcome[side] == pytest.approx(100 * ((answers >= 9).mean() - (answers <= 6).mean()))
        assert rivalry.drivers[side]["Fun"] == pytest.approx(100 * raw[f"Fun, {brand}"].mean())


def test_small_rivals_are_pooled_with_the_rest_unless_that_is_disclosive():
    frame = make_brand_ratings()
    frame = pd.concat([frame, frame[:12].assign(brand="Tiny"), frame[20:40].assign(brand="Wee")])
    rest = frame["satisfaction"][frame["brand"] != "Ours"]
    assert analyze_focus(frame, against=[]).rivalry.outcome["other_value"] == pytest.approx(rest.mean())
    with pytest.raises(kda.InputError, match="In 'against': 'Tiny' cannot be shown"):
        analyze_focus(frame, against=["Tiny"])
    disclosive = pd.concat(
        [make_brand_ratings(), frame[:3].assign(brand="Tiny"), frame[:2].assign(brand=None)]
    )
    with pytest.raises(kda.InputError, match="In 'focus': .*would give a few people away"):
        analyze_focus(disclosive, against=[])


def test_each_slide_and_the_summary_state_their_own_base(assert_wording):
    frame = make_brand_ratings().iloc[40:]
    n_focus, n_rival = (int((frame["brand"] == name).sum()) for name in ("Ours", "Big"))
    report, page = make_report(frame.drop(columns="id"), focus="Ours", against=["Big"], methods=["shapley"])
    assert all(str(count) in report.base for count in (len(frame), n_focus, n_rival))
    assert report.base.removeprefix("Base: ") in page
    no_base, focus_base, both_bases = sorted({slide.base for slide in slides.build_slides(report)}, key=len)
    assert not no_base and str(n_focus) in focus_base and str(n_rival) not in focus_base
    assert str(n_focus) in both_bases and str(n_rival) in both_bases
    (standing,) = report.find_tables("standing")
    assert "Ours" in standing.caption and standing.note == focus_base
    assert_wording([report.base, focus_base, both_bases, standing.caption])


@pytest.mark.parametrize("focus", list(SHIFTS))
@pytest.mark.parametrize("has_two_brands", [False, True])
def test_the_segments_open_with_the_focus(focus, has_two_brands, assert_wording):
    frame, rivals = make_brand_ratings(), [name for name in SHIFTS if name != focus]
    frame = frame[frame["brand"] != rivals[0]] if has_two_brands else frame
    analysis = analyze_focus(frame, focus=focus, against=[])
    sentence = kda.sections.segments(analysis).sentences[0]
    mean = frame["satisfaction"][frame["brand"] == focus].mean()
    assert analysis.comparisons[0].overview["value"][focus] == pytest.approx(mean)
    if analysis.differences.query("kind == 'outcome'")["found"].any():
        assert focus in sentence and f"{mean:.2f}" in sentence
    assert_wording(sentence)

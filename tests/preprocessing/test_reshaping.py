"""[filter], [derive] and [targets] give the same results as a manually reshaped file."""

import re
import tomllib

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from kda_helpers.codebook.table import write_codebook
from kda_helpers.errors import InputError
from kda_helpers.render.data_files import format_study_toml
from kda_helpers.report.narrative.data_summary import describe_rows_used, describe_weighting
from tests.reading_support import (
    ITEMS,
    assert_values,
    compute_shapley,
    lower_size_thresholds,
    make_clean_survey,
)
from tests.support import make_ratings, make_report, make_sample, run_analysis

SCALE_LABELS = dict(enumerate(["Poor", "Fair", "Good", "Very good", "Excellent"], 1))
TARGETS = {"region": {"North": 0.5, "East": 0.2, "West": 0.3}, "sex": {"F": 60, "M": 40}}


def make_survey(n_rows=600):
    """Build a synthetic survey with demographic columns to filter, band and rake on."""
    rng = np.random.default_rng(3)
    return make_clean_survey(n_rows=n_rows).assign(
        region=rng.choice(["North", "East", "West"], n_rows),
        sex=rng.choice(["F", "M"], n_rows),
        age=rng.integers(18, 80, n_rows),
        status=rng.choice(["Live", "Test", None], n_rows, p=[0.8, 0.1, 0.1]),
    )


def get_estimates(analysis):
    return analysis.result().table["estimate"].to_dict()


@pytest.mark.parametrize("is_large", [False, True])
def test_filter_and_derive_match_a_manually_reshaped_file(is_large, tmp_path, request, assert_wording):
    frame = make_survey(6000)
    frame.loc[::40, "range"] = 99
    frame.assign(advice=frame["advice"].map(SCALE_LABELS)).to_csv(tmp_path / "survey.csv", index=False)
    if is_large:
        lower_size_thresholds(request)
    analysis = run_analysis(
        tmp_path / "survey.csv",
        outcome="delighted",
        model="linear",
        drivers=["service", "hassle"],
        segments=["life_stage"],
        filter={"REGION": ["north", "East"], "age": {"from": 20, "to": 70}, "status": {"not": ["Test"]}},
        derive={
            "delighted": {"column": "csat", "top": 4},
            "service": {"mean": ["delivery", "ra*", "advice"]},
            "hassle": {"column": "returns", "reverse": True},
            "life_stage": {"column": "age", "bands": {"Young": [18, 34], "Older": [35, 120]}},
        },
    )
    kept = frame.query("region != 'West' and 20 <= age <= 70 and status != 'Test'").replace(99, np.nan)
    expected = pd.DataFrame(
        {"service": kept[ITEMS[:3]].mean(axis=1), "hassle": 6 - kept["returns"], "y": kept["csat"] >= 7}
    )
    assert bool(analysis.sample.statistics) == is_large
    assert_values(analysis, compute_shapley(expected, "y"))
    young = next(result for result in analysis.results if result.segment == "Young")
    assert young.table["estimate"].to_dict() == pytest.approx(
        compute_shapley(expected[kept["age"] < 35], "y")
    )
    log = analysis.sample.log
    assert (log.rows_read, log.rows_used, list(log.excluded.values())) == (
        6000,
        len(kept),
        [6000 - len(kept)],
    )
    assert_wording(describe_rows_used(analysis.sample))


def test_codes_and_labels_select_the_same_rows(tmp_path):
    frame = make_survey()[[*ITEMS, "csat"]].assign(plan=np.arange(600) % 3 + 1)
    labels = {"plan": {1: "Basic", 2: "Plus", 3: "Max"}, "advice": SCALE_LABELS}
    pyreadstat.write_sav(frame, path := tmp_path / "survey.sav", variable_value_labels=labels)
    for conditions in (
        {"plan": [1, 3], "advice": {"from": 2}},
        {"plan": {"not": "Plus"}, "advice": {"from": "Fair"}},
    ):
        sample = make_sample(path, filter=conditions)
        assert len(sample) == len(frame.query("plan != 2 and advice >= 2"))
    derive = {"tier": {"column": "plan", "groups": {"Paid": ["Plus", 3], "Free": [1]}}}
    sample = make_sample(path, derive=derive, segments="tier")
    assert sample.segments[0].levels == ("Paid", "Free")
    assert list(sample.data["tier"]) == list(np.where(frame["plan"] == 1, "Free", "Paid"))


def test_filter_accepts_dates_and_multi_select_options():
    days = pd.date_range("2025-01-01 15:00", periods=600, freq="6h")
    used = np.resize(["app; web", "web", "shop; app", "web; shop", "shop"], 600)
    frame = make_survey().assign(day=days.strftime("%d/%m/%Y %H:%M"), used=used)
    conditions = tomllib.loads("day = { from = 2025-02-01, to = 2025-04-30 }\nused = ['app']")
    expected = (days >= "2025-02-01") & (days < "2025-05-01") & frame["used"].str.contains("app")
    assert len(make_sample(frame, filter=conditions, drivers=ITEMS)) == expected.sum()


def test_source_columns_are_not_inferred_as_drivers(assert_wording):
    frame = make_survey()
    analysis = run_analysis(
        frame.assign(band=frame["csat"] // 4),
        outcome="unhappy",
        derive={
            "unhappy": {"column": "csat", "bottom": 5},
            "happy": {"column": "csat", "top": 2},
            "service": {"mean": ["delivery", "advice"]},
        },
    )
    assert {"range", "returns", "service"} <= set(analysis.sample.driver_names)
    assert not {"csat", "band", "happy", "delivery", "advice"} & set(analysis.sample.driver_names)
    assert analysis.sample.outcome.good_end == -1
    assert_wording(analysis.codebook.loc[["advice", "unhappy"], "why"])


def test_answers_outside_all_bands_produce_a_note(assert_wording):
    bands = {"stage": {"column": "age", "bands": {"Young": [18, 34], "Older": [50, 120]}}}
    assert_wording(run_analysis(make_survey(), derive=bands, segments="stage").notes)


def test_written_study_reproduces_estimates_and_base_lines_state_the_filter(tmp_path, assert_wording):
    frame = make_survey()
    frame.loc[::9, "returns"] = 7
    frame.to_csv(tmp_path / "survey.csv", index=False)
    settings = {
        "filter": {"age": {"to": 60}, "area": "Coast"},
        "derive": {
            "area": {"column": "region", "groups": {"Coast": ["North", "East"], "Inland": "West"}},
            "smooth": {"column": "returns", "bottom": 2},
        },
        "targets": {"sex": TARGETS["sex"]},
        "lower_is_better": ["returns"],
        "missing_codes": [7],
        "methods": ["shapley"],
    }
    report, page = make_report(tmp_path / "survey.csv", **settings)
    assert_wording(report.base)
    assert page.count(re.search(r"where [^,]*", report.base)[0]) >= 3
    (tmp_path / "study.toml").write_text(format_study_toml(report.study, ""))
    reloaded = run_analysis(None, config=tmp_path / "study.toml")
    assert get_estimates(reloaded) == pytest.approx(
        report.headline_result.table["estimate"].to_dict(), abs=1e-12
    )
    assert (
        reloaded.sample.drivers == report.sample.drivers
        and reloaded.sample.get_driver("smooth").good_end == 1
    )


def test_raking_meets_targets_before_row_exclusion_and_preserves_weight_ratios():
    frame = make_survey().assign(weight=np.random.default_rng(0).uniform(0.5, 1.5, 600))
    sample = make_sample(frame, targets=TARGETS, drivers=ITEMS)
    weights = pd.Series(sample.weights)
    for name, shares in TARGETS.items():
        expected = {group: share / sum(shares.values()) for group, share in shares.items()}
        assert (weights.groupby(frame[name]).sum() / 600).to_dict() == pytest.approx(expected)
    factors = np.log(weights / frame["weight"])
    groups = pd.get_dummies(frame[list(TARGETS)]).astype(float)
    assert list(groups @ np.linalg.lstsq(groups, factors)[0]) == pytest.approx(list(factors))
    assert f"{100 / np.mean(weights**2):.0f}%" in describe_weighting(sample)[0]
    missing_mask = (frame["region"] == "North") & (frame.index % 2 == 0)
    incomplete = make_sample(
        frame.assign(csat=frame["csat"].mask(missing_mask)), targets=TARGETS, drivers=ITEMS
    )
    assert list(incomplete.weights) == pytest.approx(
        list(weights[~missing_mask] / weights[~missing_mask].mean())
    )


def test_chunked_raking_matches_in_memory_raking(request):
    frame = make_survey(6000)
    in_memory = run_analysis(frame, targets=TARGETS, drivers=ITEMS)
    lower_size_thresholds(request)
    chunked = run_analysis(frame, targets=TARGETS, drivers=ITEMS)
    assert chunked.sample.statistics and get_estimates(chunked) == pytest.approx(
        get_estimates(in_memory), abs=1e-10
    )


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("filter.regoin = 'North'", r"\[filter\], 'regoin'.*Did you mean 'region'"),
        ("filter.region = ['Nort']", "Did you mean 'North'"),
        ("filter.region = \"__import__('os')\"", "Unknown answer"),
        ("filter.region = { from = 1 }", "no order"),
        ("filter.age = { from = 50, to = 20 }", "backwards"),
        ("filter.age = { from = 500 }", "No row passes"),
        ("derive.age = { column = 'csat', top = 2 }", "of this name already"),
        ("derive.x = { column = 'advice', top = 5 }", "from 1 to 4"),
        ("derive.x = { column = 'region', top = 1 }", "needs a rating"),
        ("derive.x = { mean = ['region', 'age'] }", "to average"),
        ("derive.x = { column = 'age', bands = { a = [0, 40], b = [40, 99] } }", "overlap"),
        ("derive.x = { column = 'age', bands = { a = [1, 2], b = [3, 4] } }", "No answer is in any"),
        ("targets.sex = { F = 0.5, M = 0.4, X = 0.1 }", r"\[targets\], 'sex': Unknown answer 'X'"),
        ("targets.region = { North = 0.5, East = 0.5 }", "no share for 'West'"),
        ("targets.sex = { F = 0.5, M = 0.4 }", "add up to 0.9"),
        ("targets.sex = { F = 1, M = 0 }", "above zero"),
        ("targets = { sex = { F = 0.5, M = 0.5 }, twin = { F = 0.7, M = 0.3 } }", "does not converge"),
    ],
)
def test_setting_that_conflicts_with_the_data_raises(setting, expected):
    frame = make_survey(200)
    with pytest.raises(InputError, match=expected):
        make_sample(frame.assign(twin=frame["sex"]), drivers=ITEMS, **tomllib.loads(setting))


@pytest.mark.parametrize("is_sheet_filtered", [False, True])
def test_codebook_sheet_applies_with_and_without_a_filter(is_sheet_filtered, tmp_path):
    frame = make_survey().assign(spend=np.linspace(5, 950, 600).round(2), member=np.arange(600) % 2)
    unfiltered = {"drivers": [*ITEMS, "spend"]}
    filtered = unfiltered | {"filter": {"spend": {"to": 300}, "member": 1}}
    table = make_sample(frame, **(filtered if is_sheet_filtered else unfiltered)).codebook
    table.loc["returns", "good_end"] = "low"
    write_codebook(table, tmp_path / "codebook.csv")
    sample = make_sample(frame, **filtered, codebook=tmp_path / "codebook.csv")
    assert sample.drivers == make_sample(frame, **filtered, lower_is_better="returns").drivers


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"filter": {"region": "North"}, "targets": TARGETS}, "removes everyone in 'East', 'West'"),
        ({"filter": {"sex": "F"}, "targets": {"region": {"Nort": 1}}}, "Did you mean 'North'"),
        ({"filter": {"age": ">=18"}}, "{ from = 18 }"),
        ({"filter": {"language": "de"}}, "above the first"),
    ],
)
def test_error_names_the_root_cause(settings, expected):
    with pytest.raises(InputError, match=expected):
        make_sample(make_survey(), **settings)


@pytest.mark.parametrize(("min_age", "has_note"), [(20, True), (30, False)])
def test_band_note_ignores_filtered_out_rows(min_age, has_note, assert_wording):
    derive = {"stage": {"column": "age", "bands": {"Young": [30, 49], "Older": [50, 99]}}}
    sample = make_sample(make_survey(), derive=derive, filter={"age": {"from": min_age}}, segments=["stage"])
    assert sample.data["stage"].isna().any() == has_note
    assert_wording([describe_rows_used(sample), *sample.log.notes])


def test_derived_outcome_label_is_language_neutral():
    derive = {"low": {"column": "satisfaction", "bottom": 2}}
    sample = make_sample(make_ratings(), derive=derive, outcome="low", language="fr")
    assert sample.outcome.question == "low (satisfaction = 1–2)"

"""Streaming a file in chunks gives the same results as loading it into memory."""

import numpy as np
import pytest

import kda_helpers as kda
from benchmarks.surveys import SurveySpec
from kda_helpers.limits import get_thresholds
from kda_helpers.models.regression import fit_regression
from tests.reading_support import lower_size_thresholds, make_clean_survey
from tests.support import make_report, run_analysis

METHODS = ["pearson", "beta", "usefulness", "shapley", "johnson", "pratt"]


def make_survey():
    frame = (
        SurveySpec(6000, n_drivers=4, answers="ratings", weighted=True, repeats=2)
        .generate(0)
        .sample(frac=1, random_state=0)
    )
    rng = np.random.default_rng(1)
    frame["x1"] = frame["x1"].mask(rng.random(6000) < 0.01, 99)
    frame["x2"] = frame["x2"].map(dict(enumerate(["Poor", "Fair", "Good", "Very good", "Excellent"], 1)))
    frame.iloc[-1, frame.columns.get_loc("x3")] = 98  # too rare to be in the subsample
    return frame.assign(plan=rng.choice(list("pqr"), 6000), brand=rng.choice(["One", "Two"], 6000))


@pytest.mark.parametrize("file_format", ["csv", "parquet", "frame"])
def test_chunked_and_in_memory_results_agree(file_format, tmp_path, request):
    data = frame = make_survey()
    if file_format != "frame":
        data = tmp_path / f"survey.{file_format}"
        frame.to_parquet(data) if file_format == "parquet" else data.write_text(
            "Title\n\n" + frame.to_csv(index=False, sep=";", decimal=",") + "Source: panel\n"
        )
    settings = {"outcome": "y", "controls": ["x4"], "segments": ["brand"], "methods": METHODS}
    in_memory = kda.analyze(data, **settings)
    lower_size_thresholds(request)
    chunked = kda.analyze(data, **settings)
    assert chunked.sample.statistics and not in_memory.sample.statistics and len(chunked.sample) < 1001
    assert list(chunked.importance["estimate"]) == pytest.approx(
        list(in_memory.importance["estimate"]), abs=1e-10
    )
    assert list(chunked.importance["rows_used"]) == list(in_memory.importance["rows_used"])
    assert ("clustered" in fit_regression(chunked.sample).covariance_label) == in_memory.sample.is_clustered
    assert chunked.sample.log.respondents == in_memory.sample.log.respondents
    assert chunked.result().draws.std(axis=0) == pytest.approx(in_memory.result().draws.std(axis=0), rel=0.25)
    (value, low, high), (expected_value, expected_low, expected_high) = (
        chunked.standing.iloc[0],
        in_memory.standing.iloc[0],
    )
    assert [value, high - low] == pytest.approx([expected_value, expected_high - expected_low], rel=0.2)


def test_large_file_is_imputed_and_its_subsample_is_noted(request, assert_wording):
    design = SurveySpec(6000, n_drivers=4, answers="ratings", missing=0.1)
    in_memory = kda.analyze(design.generate(0), **design.get_settings()).result()
    lower_size_thresholds(request)
    report, html = make_report(design.generate(0), **design.get_settings() | {"methods": ["shapley", "gini"]})
    assert report.headline_result.rows_used > 5990 and report.sample.statistics
    assert report.sample.log.notes[-1] in html
    assert_wording(report.sample.log.notes[-1])
    assert list(report.headline_result.table["share"]) == pytest.approx(
        list(in_memory.table["share"]), abs=1.5
    )


def format_lines(frame):
    return frame.to_csv(index=False, lineterminator="\n").splitlines(keepends=True)


def add_rare_missing_code(frame):
    spend = np.random.default_rng(0).gamma(4, 20, len(frame)).round(3) + 9 * frame["csat"]
    return format_lines(frame.assign(spend=spend.mask(frame.index.isin([777, 5101]), 999999)))


def add_rare_answers(frame):
    words = frame["range"].clip(lower=2).mask(frame.index == 4321, 1)
    scale = dict(enumerate(["Poor", "Fair", "Good", "Very good", "Excellent"], 1))
    return format_lines(
        frame.assign(range=words.map(scale), advice=frame["advice"].mask(frame.index == 3003, 55))
    )


def add_summary_rows(frame):
    return [
        *format_lines(frame),
        *(",".join(map(str, row)) + "\n" for row in (frame.sum(), frame.mean().round(3))),
    ]


def add_short_row(frame):
    lines = format_lines(frame.iloc[:, ::-1])
    return [*lines[:3000], "7,3\n", ",,,,\n", *lines[3000:]]


def add_unclosed_quote(frame):
    lines = format_lines(frame.assign(comment=[f"visit {row} was fine" for row in frame.index]))
    return [*lines[:900], lines[900].replace("visit", '"visit'), *lines[901:]]


def add_character_at_head_boundary(frame):
    lines = format_lines(frame.assign(comment=[f"とても良かったです {row}" for row in frame.index]))
    padding = next(n for n in range(60) if ("x" * n + "".join(lines)).encode()[40_000] & 0xC0 == 0x80)
    return [lines[0].replace("comment", "comment" + "x" * padding), *lines[1:]]


@pytest.mark.parametrize(
    "add_irregularity",
    [
        add_rare_missing_code,
        add_rare_answers,
        add_summary_rows,
        add_short_row,
        add_unclosed_quote,
        add_character_at_head_boundary,
    ],
)
def test_irregular_large_file_matches_in_memory_reading(add_irregularity, tmp_path, request):
    (path := tmp_path / "survey.csv").write_text(
        "".join(add_irregularity(make_clean_survey(n_rows=6000))), "utf-8"
    )
    in_memory = run_analysis(path)
    lower_size_thresholds(request)
    chunked = run_analysis(path)
    assert chunked.sample.statistics and get_thresholds().csv_head_bytes == 40_000
    assert chunked.sample.log.rows_used == in_memory.sample.log.rows_used >= 5998
    assert list(chunked.importance["estimate"]) == pytest.approx(
        list(in_memory.importance["estimate"]), abs=1e-10
    )
    assert in_memory.importance["share"].max() < 70 and in_memory.sample.log.rows_used <= 6000


@pytest.mark.parametrize("pattern", ["scattered", "in a long run"])
def test_imputation_does_not_depend_on_row_order(pattern, request):
    frame = make_clean_survey(n_rows=30_000)
    expected = run_analysis(frame).importance["share"]
    is_missing = (
        np.random.default_rng(0).random(30_000) < 0.3 if pattern == "scattered" else frame.index < 9000
    )
    frame = frame.assign(delivery=frame["delivery"].mask(is_missing))
    lower_size_thresholds(request, 12_000)
    analysis = run_analysis(frame.sort_values("csat") if pattern == "scattered" else frame)
    assert analysis.sample.statistics and list(analysis.importance["share"]) == pytest.approx(
        list(expected), abs=1.5
    )

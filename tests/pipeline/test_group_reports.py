"""A report for each group: set against the total, reproducible, and giving no hidden group away."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from kda_helpers.analysis.comparisons.total import compare_with_total, summarize_groups
from kda_helpers.errors import InputError
from kda_helpers.resources import NOTEBOOK_DIRECTORY
from tests.reading_support import (
    ITEMS,
    assert_values,
    compute_shapley,
    lower_size_thresholds,
    make_clean_survey,
)
from tests.support import create_small_project, make_sample, run_analysis, run_kda

TEAMS = {"Sales & <i>Care</i>": 200, "../Plant": 150, "Depot": 40, "Legal": 10}


def make_staff_survey(teams=TEAMS):
    frame = make_clean_survey(n_rows=sum(teams.values()))
    frame["crew"] = np.repeat(list(teams), list(teams.values()))
    frame["csat"] = (frame["csat"] - 2 * (frame["crew"] == "../Plant")).clip(0)
    return frame


def test_the_set_has_an_index_and_no_trace_of_a_group_that_could_be_worked_out(tmp_path, assert_wording):
    frame, project = make_staff_survey(), create_small_project(tmp_path)
    frame.to_csv(project / "survey.csv", index=False)
    shutil.copy(NOTEBOOK_DIRECTORY / "29_total.ipynb", project / "notebooks")
    process = run_kda("report", "survey.csv", "--each", "CREW", cwd=project)
    assert process.returncode == 0, process.stderr
    directory = project / "reports/survey-by-crew"
    # Legal is too small, and the total less the other three would be Legal.
    assert sorted(path.parent.name for path in directory.glob("*/report.pptx")) == ["plant", "sales-i-care-i"]
    index = (directory / "index.html").read_text()
    assert 'href="plant/index.html"' in index and "<i>Care" not in index and "Depot" not in index
    assert not any("Legal" in path.read_text() for path in directory.rglob("*.[hjtc]*") if path.is_file())
    group_rows = frame[frame["crew"] == "../Plant"]
    saved = json.loads((directory / "plant/results.json").read_text())
    headline = next(finding for finding in saved["findings"] if finding["name"] == "total")["sentences"][0]
    assert all(f"{rows['csat'].mean():.2f}" in headline for rows in (group_rows, frame))
    assert_wording(headline)
    expected = compute_shapley(group_rows.drop(columns="crew"), "csat")
    written = (
        pd.read_csv(directory / "plant/importance.csv")
        .query("method == 'shapley'")
        .set_index("driver")["estimate"]
    )
    assert written.to_dict() == pytest.approx(expected)
    assert_values(run_analysis(None, config=directory / "plant/study.toml"), expected)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_group_keeps_the_weights_of_the_total(is_large, request):
    frame = make_staff_survey({"A": 3000, "B": 900})
    frame["sex"] = np.where((frame["crew"] == "A") & (frame.index % 3 > 0), "F", "M")
    if is_large:
        lower_size_thresholds(request)
    result = run_analysis(frame, each="crew", group="a", drivers=ITEMS, targets={"sex": {"F": 0.3, "M": 0.7}})
    weights = np.where(frame["sex"] == "F", 0.3 / 2000, 0.7 / 1900)
    assert_values(result, compute_shapley(frame[[*ITEMS, "csat"]][:3000], "csat", weights[:3000]))
    scores = compare_with_total(result.sample, result.sample.total).loc["range"]
    assert scores["total_score"] == pytest.approx(np.average(frame["range"], weights=weights))
    assert scores["score"] == pytest.approx(np.average(frame["range"][:3000], weights=weights[:3000]))


def test_a_total_score_is_withheld_if_the_reports_would_leave_a_few_people():
    frame = make_staff_survey({"A": 200, "B": 150, "C": 10, "D": 10})
    frame.loc[352:, "advice"] = np.nan
    sample = make_sample(frame, each="crew", group="A", missing="impute", resamples=0)
    published = compare_with_total(sample, sample.total)["total_score"].dropna()
    assert set(published.index) == set(ITEMS) - {"advice"}


def test_a_group_is_tested_against_everybody_else_and_not_only_the_groups_that_are_shown():
    frame = make_staff_survey({"A": 100, "B": 100} | {f"small {number}": 20 for number in range(30)})
    frame.loc[frame["crew"] == "B", "csat"] //= 2
    result = summarize_groups(make_sample(frame, each="crew", group="A").total)
    assert result["differs"].to_dict() == {"A": 0, "B": -1}


def test_two_reports_on_nearly_the_same_people_may_not_describe_those_people():
    frame = make_staff_survey({"A": 200, "B": 199}).assign(person=np.arange(399) % 200)
    frame["income"] = np.random.default_rng(0).uniform(1e4, 9e4, 200)[frame["person"]]
    settings = {"each": "crew", "group": "A", "respondent": "person", "drivers": ITEMS}
    assert len(make_sample(frame, **settings)) == 200
    with pytest.raises(InputError, match="whose 'income'"):
        make_sample(frame, **settings, controls="income")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"each": "crw", "group": "Depot"}, "In 'each'.*Did you mean 'crew'"),
        ({"each": "crew", "group": "Depot"}, "give a smaller group away"),
        ({"each": "crew", "group": "Plant"}, "Did you mean '../Plant'"),
        ({"each": "csat", "outcome": "csat"}, "is the outcome"),
        ({"group": "Depot"}, "needs 'each'"),
    ],
)
def test_a_bad_group_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_sample(make_staff_survey(), **settings)

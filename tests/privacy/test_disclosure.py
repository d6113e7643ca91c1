"""No published output identifies a respondent, directly or by differencing."""

import base64
import io
import json
import re
import zipfile
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from kda_helpers import importance
from kda_helpers.privacy.disclosure import find_publishable_groups, suppress_cells
from kda_helpers.report.blocks import Bars, Section
from kda_helpers.report.screening import redact_section
from tests.reading_support import lower_size_thresholds
from tests.support import (
    get_data_path,
    get_tables,
    make_data_param,
    make_ratings,
    make_report,
    make_sample,
    read_directory,
    run_analysis,
    run_kda,
)

N_ROWS = 360
SECRETS = ["Quillfeather", "Marlow Lane", "example.org", "shouts", "Nightshift", "Falconer", "Zeppelin"]
OUTLIER_INCOME = 4_000_000


def make_staff_survey():
    """Make a staff survey that contains `SECRETS`. `team` and `old_team` differ by one respondent."""
    rng, frame, row = np.random.default_rng(3), make_ratings(N_ROWS), np.arange(N_ROWS)
    team = np.array(["Alpha", "Beta", "Gamma", "Delta"])[row % 4]
    return frame.assign(
        name=[f"Quillfeather {n}" for n in row],
        address=[f"{n % 9} Marlow Lane" for n in row],
        V7=np.where(row < 3, "shared@example.org", ""),
        V8=np.where(row < 8, "my manager shouts at us", np.where(row < 40, "all is well with me here", "")),
        manager=[f"boss{n % 3}@example.org" for n in row],
        trade=np.select([row < 7, row < 150], ["Falconer", "Clerk"], "Driver"),
        income=np.where(
            row == 5, OUTLIER_INCOME, rng.normal(3000, 500, N_ROWS).round() + 200 * frame["satisfaction"]
        ),
        tools=np.where(
            row < 8, "Phone;Zeppelin", rng.choice(["Phone", "Van", "Phone;Van", "Van;Phone"], N_ROWS)
        ),
        site=np.select([row < 3, row < 120, row < 250], ["Nightshift", "East", "West"], "South"),
        team=team,
        old_team=np.where(row == 0, "Beta", team),
    )


def extract_text(content):
    """Extract all text from a file's bytes, including that in ZIP members and embedded SVG images."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return " ".join(extract_text(archive.read(name)) for name in archive.namelist())
    text = content.decode(errors="ignore")
    images = re.findall(r"svg\+xml;base64,([\w+/=]+)", text)
    return re.sub(r"base64,[\w+/=]+", "", text) + " ".join(base64.b64decode(i).decode() for i in images)


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("privacy")
    make_staff_survey().to_csv(directory / "staff.csv", index=False)
    (directory / "staff.toml").write_text(
        'segments = ["site", "team", "old_team", "manager"]\nresamples = 100'
    )
    process = run_kda("report", "staff.csv", cwd=directory)
    assert process.returncode == 0, process.stderr
    return read_directory(directory / "reports/staff")


def test_no_planted_value_is_in_any_output(outputs):
    assert {"index.html", "report.xlsx", "report.pptx", "results.json", "study.toml"} <= outputs.keys()
    for name, content in outputs.items():
        text = extract_text(content)
        assert not [secret for secret in SECRETS if secret.lower() in text.lower()], name
        assert not re.search(r"(?<![\d.])(4,?000,?000|4e\+06)(?!\d)", re.sub(r"<[^>]*>", " ", text)), name
    assert "Clerk" in extract_text(outputs["index.html"]) and "income" in extract_text(
        outputs["importance.csv"]
    )


def assert_no_small_difference(members):
    """Assert that no difference has 1 to 4 rows. `members` has the published groups' row masks, by column."""
    for groups in members.values():
        assert not 0 < (~np.any(groups, axis=0)).sum() < 5
    for first, second in combinations([group for groups in members.values() for group in groups], 2):
        assert not 0 < (first != second).sum() < 5


def test_differencing_published_groups_isolates_no_respondent(outputs):
    frame, findings = make_staff_survey(), json.loads(outputs["results.json"])["findings"]
    published = pd.DataFrame(
        next(f for f in findings if f["name"] == "segments")["tables"]["segments"]["columns"]
    )
    published = published[published["by"] != "manager"].groupby("by")["group"].agg(list)
    assert published.to_dict() == {
        "site": ["East", "West"],
        "team": ["Alpha", "Beta", "Delta", "Gamma"],
        "old_team": ["Delta", "Gamma"],
    }
    assert_no_small_difference(
        {by: [frame[by] == group for group in published[by]] for by in published.index}
    )


def make_random_groupings(seed):
    """Make a survey with two groupings, of which the second nearly refines or duplicates the first."""
    rng = np.random.default_rng(seed)
    first = rng.choice(4, 400, p=rng.dirichlet([1.5] * 4)).astype(float)
    second = first * 2 + rng.integers(0, rng.integers(1, 3), 400)
    second[: rng.integers(0, 6)] = rng.integers(8)
    first[rng.choice(400, rng.choice([0, 2, 9]), replace=False)] = np.nan
    return make_ratings(400).assign(one=first, two=second)


@pytest.mark.parametrize("seed", range(30))
def test_differencing_unions_of_groups_discloses_no_respondent_or_small_group(seed):
    sample = make_sample(make_random_groupings(seed), segments=["one", "two"])
    unions, small = [], []
    for name, published in find_publishable_groups(sample).items():
        groups = [sample.group_codes[name] == level for level in np.flatnonzero(published)]
        sums = [
            np.any([np.zeros(400), *subset], axis=0) for n in range(9) for subset in combinations(groups, n)
        ]
        unions.append(np.array([*sums, *(~rows for rows in sums)], dtype=int))
        small += [
            rows for n in range(len(published)) if 0 < (rows := sample.group_codes[name] == n).sum() < 30
        ]
        assert all(group.sum() >= 30 for group in groups)
    differences = np.abs(unions[0][:, None] - unions[1]).reshape(-1, 400)
    assert not np.isin(differences.sum(axis=1), [1, 2, 3, 4]).any()
    assert not any((differences == rows).all(axis=1).any() for rows in small)


def test_subsampling_does_not_change_which_groups_are_suppressed(request):
    row = np.arange(6000)
    frame = make_ratings(6000).assign(
        one=row % 4, two=np.where(row == 4444, 1, row % 4), three=(row % 3 + 1) * (row != 7)
    )
    small = find_publishable_groups(make_sample(frame, segments=["one", "two", "three"]))
    lower_size_thresholds(request)
    large = find_publishable_groups(make_sample(frame, segments=["one", "two", "three"]))
    assert [list(published) for published in small.values()] == [
        list(published) for published in large.values()
    ]
    assert [published.sum() for published in small.values()] == [4, 2, 2]


def test_score_is_suppressed_if_the_total_would_isolate_those_who_answered():
    frame = make_ratings(300).assign(site=["East", "West", "South"] * 100)
    frame["a"] = frame["a"].mask((frame["site"] == "South") & (frame.index > 8))
    scores = run_analysis(frame, segments=["site"]).comparisons[0].scores
    assert scores.loc["a"].notna().sum() == 1 and scores.loc["b"].notna().all()


def test_rare_levels_are_pooled_for_display_and_estimates_do_not_change():
    frame = make_ratings(120).assign(
        trade=["Clerk"] * 60 + ["Driver"] * 41 + ["Cook"] * 15 + ["Falconer"] * 4
    )
    report, html = make_report(frame, resamples=0, methods=["shapley", "beta", "chi_square"])
    cells = next(result for result in report.results if result.method == "chi_square").tables["cells"]
    assert set(cells.loc[cells["driver"] == "trade", "answer"]) == {"Clerk", "Driver", "Other (rare answers)"}
    assert "Falconer" not in html
    terms = get_tables(report)["coefficients"]["term"]
    assert [term for term in terms if ":" in term] == ["trade: Driver (against Clerk)"]
    x, y = pd.get_dummies(frame.drop(columns="satisfaction"), dtype=float), frame["satisfaction"]
    residuals = y - x @ np.linalg.lstsq(x, y)[0]
    expected_r_squared = 1 - (residuals**2).sum() / ((y - y.mean()) ** 2).sum()
    assert report.headline_result.table["estimate"].sum() == pytest.approx(expected_r_squared)


def test_level_base_counts_respondents_and_not_rows():
    frame = make_ratings(600).assign(
        id=lambda f: f.index // 12, trade=["Falconer"] * 24 + ["Clerk", "Cook"] * 288
    )
    sample = make_sample(frame)
    assert "Falconer" not in str(sample.get_driver("trade")) + sample.codebook.to_csv()


def test_contingency_table_and_its_margins_disclose_no_small_cell():
    sample = make_sample(make_ratings(150))
    cells = importance(sample, "chi_square").tables["cells"]
    suppressed = cells[cells["respondents"] == 0]
    assert 0 < len(suppressed) < len(cells) and not cells["respondents"].between(1, 4).any()
    for axis in ("answer", "outcome_answer"):
        suppressed_totals = suppressed.groupby(["driver", axis])["observed"].sum()
        published = cells[cells["respondents"] > 0].groupby(["driver", axis]).size()
        assert (
            not suppressed_totals[suppressed_totals.index.intersection(published.index)]
            .between(0.5, 4.5)
            .any()
        )


def test_complementary_suppression_selects_the_next_smallest_cell():
    assert list(suppress_cells(np.array([40, 2, 9, 30]), [np.ones(4, dtype=bool)])) == [40, 0, 0, 30]


@pytest.mark.parametrize("seed", range(40))
def test_no_linear_combination_of_margins_discloses_a_small_cell(seed):
    counts = np.random.default_rng(seed).choice([1, 2, 6, 9, 14, 20, 30, 40], 20)
    margins = np.array([axis == index for axis in np.indices((4, 5)).reshape(2, -1) for index in set(axis)])
    published = suppress_cells(counts, margins) > 0
    public = np.vstack([margins, np.eye(20)[published]])
    rank = np.linalg.matrix_rank(public)
    for size in (1, 2, 3, 4):
        for cells in map(list, combinations(np.flatnonzero(counts < 5), size)):
            if counts[cells].sum() < 5:
                assert np.linalg.matrix_rank(np.vstack([public, np.eye(20)[cells]])) == rank + size
    assert published.any()


def test_redaction_removes_exhibit_rows_with_a_small_base(assert_wording):
    bars = Bars("Means", pd.DataFrame({"label": ["many", "few"], "value": [3.0, 1.0]}), bases=[50, 4])
    (redacted,) = redact_section(Section("custom", [bars])).blocks
    assert list(redacted.frame["label"]) == ["many"]
    assert_wording(redacted.note)


@pytest.mark.parametrize(
    ("name", "outcome", "leader"),
    [("mtcars.csv", "mpg", "wt"), make_data_param("candy.csv", "candy.csv", "winpercent", "chocolate")],
)
def test_small_study_keeps_its_leader_and_coefficients(name, outcome, leader):
    report, _ = make_report(get_data_path(name), outcome=outcome, resamples=200, methods=["shapley", "beta"])
    assert report.headline_result.ranked.index[0] == leader
    assert leader in " ".join(report.ordered_sections[0].sentences).lower()
    assert len(get_tables(report)["coefficients"]) == len(report.sample.drivers) >= 10


def test_unique_answer_cannot_be_derived_from_the_other_cells():
    frame = make_ratings(420).clip(lower=2)
    frame.loc[0, ["a", "satisfaction"]] = 1
    analysis = run_analysis(frame, methods=["shapley", "chi_square"])
    cells = analysis.result("chi_square").tables["cells"].query("driver == 'a' and respondents > 0")
    profiled = analysis.profile.query("driver == 'a'")["answer"]
    assert 0 < cells["respondents"].sum() <= 415 and set(cells["answer"].astype(float)) <= set(profiled)
    assert cells["outcome_answer"].nunique() == 3

"""Reading only the relevant columns of a very wide file gives the same results as reading all of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from kda_helpers.codebook.table import build_codebook_table, write_codebook
from kda_helpers.config.study_file import load_study
from kda_helpers.errors import InputError
from kda_helpers.inference import associations
from kda_helpers.limits import use_thresholds
from kda_helpers.preprocessing.reshaping import add_unread_columns, open_study
from kda_helpers.preprocessing.samples import prepare_samples

ROWS, ITEMS = 400, ("speed", "price", "staff")
DRIVERS = [f"perf_{item}" for item in ITEMS]
FORMATS = ("csv", "parquet", "sav", "frame")


@pytest.fixture(autouse=True)
def use_small_thresholds():
    with use_thresholds(wide_columns=50, leading_columns=2, related_columns=4, csv_block_characters=20_000):
        yield


def make_survey(**last_columns: np.ndarray) -> pd.DataFrame:
    """Build a survey with the outcome, its drivers, 80 other questions, and then `last_columns`."""
    rng = np.random.default_rng(0)
    x = rng.integers(1, 6, (ROWS, 3))
    model_columns = {
        "y": (x.mean(axis=1) + rng.normal(size=ROWS)).round().clip(1, 5),
        **dict(zip(DRIVERS, x.T)),
    }
    others = {f"v{number}": rng.integers(1, 6, ROWS) for number in range(80)}
    return pd.DataFrame({"serial_no": np.arange(ROWS), **model_columns, **others, **last_columns})


def write_study(frame, file_format, directory, **settings):
    study = load_study(None, **{"outcome": "y", "drivers": DRIVERS} | settings)
    if file_format == "frame":
        return study, frame
    path = directory / f"survey.{file_format}"
    if file_format == "sav":
        pyreadstat.write_sav(frame, str(path))
    else:
        getattr(frame, f"to_{file_format}")(path, index=False)
    return replace(study, data=(path,)), None


def prepare_and_compare(study, frame):
    """Prepare the sample, assert that it equals the one from reading every column, and return it."""
    assert len(open_study(study, frame)[1].unread_columns) > 40
    sample = prepare_samples(study, frame)[0]
    with use_thresholds(wide_columns=10**6):
        expected = prepare_samples(study, frame)[0]
    assert (sample.stamp, sample.study, sample.drivers) == (expected.stamp, expected.study, expected.drivers)
    assert sorted(sample.log.roles) == sorted(expected.log.roles)
    assert sample.log.notes == expected.log.notes
    pd.testing.assert_frame_equal(sample.codebook, expected.codebook)
    pd.testing.assert_frame_equal(sample.data, expected.data)
    return sample


@pytest.mark.parametrize("file_format", FORMATS)
def test_distant_design_columns_and_expectations_are_selected(file_format, tmp_path):
    rng = np.random.default_rng(1)
    frame = make_survey(
        **{f"imp_{item}": rng.integers(1, 6, ROWS) for item in ITEMS},
        weight=rng.lognormal(0, 0.2, ROWS),
        respondent_id=np.arange(ROWS) // 2 + 5050,
        wave=np.arange(ROWS) % 2 + 1,
        region=rng.choice(["North", "South"], ROWS),
    )
    study = prepare_and_compare(*write_study(frame, file_format, tmp_path)).study
    assert (study.weight, study.respondent, study.wave) == ("weight", "respondent_id", "wave")
    assert study.segments == ("region",) and len(study.expectations) == 3


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_routing_question_is_detected_by_value(file_format, is_sorted, tmp_path, assert_wording):
    route = np.random.default_rng(1).choice([1, 2, 3], ROWS, p=[0.4, 0.35, 0.25])
    frame = make_survey(z=np.sort(route) if is_sorted else route)
    frame["perf_staff"] = frame["perf_staff"].where(frame["z"] < 3)
    study, frame = write_study(frame, file_format, tmp_path)
    assert open_study(study, frame)[1].entries["perf_staff"].skip_logic[0] == "z"
    assert_wording(prepare_and_compare(study, frame).codebook["why"]["perf_staff"])


@pytest.mark.parametrize("file_format", FORMATS)
def test_unnamed_weight_raises_a_question(file_format, tmp_path):
    weights = np.random.default_rng(1).lognormal(0, 0.4, ROWS)
    with pytest.raises(InputError, match="Is 'z' the survey weight"):
        prepare_samples(*write_study(make_survey(z=weights / weights.mean()), file_format, tmp_path))


def test_rows_stay_aligned_after_exclusions_and_irregular_lines(tmp_path):
    rng = np.random.default_rng(1)
    frame = make_survey(
        ResponseId=[f"R_{row}" for row in range(ROWS)],
        DistributionChannel=np.where(np.arange(ROWS) % 50, "email", "preview"),
        remark=np.where(np.arange(ROWS) == 150, "two\nlines", ""),
        media=[";".join(rng.choice(["TV", "Web", "Radio"], 2, replace=False)) for _ in range(ROWS)],
        z=rng.integers(1, 4, ROWS),
    )
    frame["perf_staff"] = frame["perf_staff"].where(frame["z"] < 3)
    frame = pd.concat([frame, pd.DataFrame({"serial_no": ["Source: our own survey"]})])
    settings = {"filter": {"v70": [1, 2, 3, 4]}, "derive": {"both": {"mean": ["v50", "v51"]}}}
    study, _ = write_study(frame, "csv", tmp_path, drivers=[*DRIVERS, "both", "media: TV"], **settings)
    sample = prepare_and_compare(study, None)
    assert "a preview, test or spam status" in sample.log.excluded


def test_unread_columns_align_with_the_subsample(tmp_path):
    with use_thresholds(large_rows=300, subsample_rows=200):
        sample = prepare_samples(*write_study(make_survey(twin=np.arange(ROWS)), "csv", tmp_path))[0]
    assert sample.log.rows_used == ROWS > len(sample)
    assert sample.data["twin"].equals(sample.data["serial_no"].rename("twin"))


def test_codebook_sheet_applies_to_unread_columns(tmp_path):
    study, _ = write_study(make_survey(), "csv", tmp_path)
    table = build_codebook_table(add_unread_columns(*open_study(study))[1])
    table.loc["v60", "role"], table.loc["v70", "kind"] = "control", "category"
    write_codebook(table, tmp_path / "book.csv")
    sample = prepare_samples(replace(study, codebook=tmp_path / "book.csv"))[0]
    assert sample.study.controls == ("v60",) and sample.codebook["kind"]["v70"] == "category"


def test_misspelled_name_suggests_the_closest_of_all_columns(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'courtesy'"):
        prepare_samples(
            *write_study(make_survey(courtesy=np.arange(ROWS) % 5), "csv", tmp_path, drivers=["curtesy"])
        )


def test_battery_batches_cover_every_column():
    for count in (1, 1000, 1001, 10_000):
        runs = associations.runs(list(range(count)))
        assert sum(runs, []) == list(range(count)) and max(map(len, runs)) <= associations.MOST_COMPARED

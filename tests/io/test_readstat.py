"""SPSS, Stata and SAS files: labels, declared missing codes and the cell limit."""

from contextlib import nullcontext

import pyreadstat
import pytest

from kda_helpers.errors import InputError
from kda_helpers.io.readstat import read_labelled
from tests.support import (
    compute_shares,
    make_ratings,
    make_sample,
)


@pytest.mark.parametrize(
    ("suffix", "writer"), [("xpt", "xport"), ("por", "por"), ("sav", "sav"), ("dta", "dta")]
)
def test_cell_limit_is_exact_with_or_without_a_stated_row_count(tmp_path, suffix, writer):
    path = tmp_path / f"survey.{suffix}"
    getattr(pyreadstat, f"write_{writer}")(
        make_ratings(50).rename(columns={"satisfaction": "y"}).astype(float), str(path)
    )
    assert read_labelled(path, None, nullcontext, max_cells=200).load_all_rows().frame.shape == (50, 4)
    with pytest.raises(InputError, match="Too many cells"):
        read_labelled(path, None, nullcontext, max_cells=199)


def test_spss_labels_and_declared_missing_codes_are_applied(tmp_path, assert_wording):
    frame = (
        make_ratings().assign(shop=lambda f: f.index % 3 + 1, member=lambda f: f.index % 2 + 1).astype(float)
    )
    frame.loc[:9, "a"], frame.loc[10:14, "b"] = 7, 6
    scale = dict(enumerate(["Very good", "Good", "Fair", "Poor", "Very poor"], 1))
    pyreadstat.write_sav(
        frame,
        str(tmp_path / "survey.sav"),
        column_labels={"a": "How would you rate: The staff", "b": "How would you rate: The price"},
        variable_value_labels={
            "a": scale,
            "b": scale | {6: "Don't know"},
            "shop": {1: "Online", 2: "Mall", 3: "Kiosk"},
            "member": {1: "Yes", 2: "No"},
        },
        missing_ranges={"a": [7]},
    )
    sample = make_sample(tmp_path / "survey.sav", missing="complete")
    assert (sample.values["a"] == frame["a"][15:]).all()
    assert (sample.values["member"] == (frame["member"][15:] == 1)).all()
    assert (sample.get_driver("a").label, sample.get_driver("a").good_end) == ("The staff", -1)
    assert_wording(sample.log.notes)
    assert sample.get_driver("shop").levels == ("Online", "Mall", "Kiosk")


@pytest.mark.parametrize(
    ("words", "off_scale"),
    [
        ("Awful Poor Fair Good Excellent", {6: "Unknown"}),
        ("Mies Schwach Mittel Gut Prima", {99: "Weiß nicht"}),
        ("Mies Schwach Mittel Gut Prima", {9: "Weiß nicht"}),
    ],
)
def test_spss_labelled_non_answer_is_not_a_scale_point(words, off_scale, tmp_path):
    frame = make_ratings().astype(float)
    frame.loc[:9, "a"] = min(off_scale)
    labels = dict.fromkeys("abc", dict(enumerate(words.split(), 1)) | off_scale)
    pyreadstat.write_sav(frame, str(tmp_path / "survey.sav"), variable_value_labels=labels)
    sample = make_sample(tmp_path / "survey.sav")
    assert (
        len(sample) == 390 and [(driver.kind, driver.high) for driver in sample.drivers] == [("scale", 5)] * 3
    )


@pytest.mark.parametrize("suffix", ["por", "sas7bdat", "xpt"])
def test_legacy_statistics_formats_are_read(suffix, tmp_path):
    frame = make_ratings().rename(columns={"satisfaction": "csat"}).rename(columns=str.upper).astype(float)
    write = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    write(frame, str(tmp_path / f"survey.{suffix}"))
    assert compute_shares(tmp_path / f"survey.{suffix}").to_dict() == pytest.approx(
        compute_shares(frame).to_dict()
    )

"""Small files with their expected results. Those in cases/ are synthetic; a few cases use public files."""

import json

import pytest

from tests.reading_support import analyze_with_retry, assert_values
from tests.support import ROOT, get_data_path, make_data_param, make_ratings, run_analysis

DIRECTORY = ROOT / "tests/cases"
CASES = {
    case["name"]: case for path in sorted(DIRECTORY.glob("*.json")) for case in json.loads(path.read_text())
}
AMBIGUOUS_CASES = {"words_unknown", "limesurvey_french"}
PUBLIC_FILES = {
    name: case["file"].removeprefix("../data/") for name, case in CASES.items() if "/" in case["file"]
}


def assert_result(analysis, key, expected):
    """Check one entry of a case's expected results. An unknown `key`, driver or column is a failure."""
    table = analysis.result().table
    match key:
        case "rows_used":
            assert analysis.sample.log.rows_used == expected
        case "shapley":
            assert_values(analysis, expected)
        case "leader":
            assert expected in table["share"].idxmax()
        case "ranked":
            assert set(expected) <= set(table.index)
        case "not_ranked":
            assert set(expected) <= set(analysis.codebook.index) - set(table.index)
        case "explains_at_most":
            assert table["estimate"].sum() <= expected
        case "action":
            for driver, allowed in expected.items():
                assert analysis.advice["action"].get(driver) in allowed
        case "performance" | "standing":
            values = analysis.advice["performance"] if key == "performance" else analysis.standing["value"]
            assert {name: values.get(name) for name in expected} == pytest.approx(expected, abs=0.01)
        case _:
            raise AssertionError(f"The result has no key {key!r}.")


@pytest.mark.parametrize(
    "name", [make_data_param(PUBLIC_FILES[name], name) if name in PUBLIC_FILES else name for name in CASES]
)
def test_case_gives_its_expected_results_directly_or_with_the_suggested_settings(name):
    case = CASES[name]
    path = get_data_path(PUBLIC_FILES[name]) if name in PUBLIC_FILES else DIRECTORY / case["file"]
    analysis, prompt = analyze_with_retry(path, **case["settings"], resamples=200)
    assert case["may_ask"] in prompt if name in AMBIGUOUS_CASES else not prompt
    assert len(analysis.samples) == 1 and case["right"]
    for key, expected in ({"explains_at_most": 1} | case["right"]).items():
        assert_result(analysis, key, expected)


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("row_count", 400),
        ("not_ranked", ["absent"]),
        ("action", {"absent": ["improve"]}),
        ("performance", {"absent": 50}),
        ("standing", {"absent": 3}),
    ],
)
def test_expected_key_that_is_absent_from_the_result_fails(key, expected):
    analysis = run_analysis(make_ratings())
    with pytest.raises(AssertionError):
        assert_result(analysis, key, expected)

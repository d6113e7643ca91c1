"""A brand grid is detected, and stacked to one row per respondent and brand."""

import pytest

from tests.reading_support import analyze_with_retry
from tests.support import (
    compute_shares,
    get_data_path,
    make_ratings,
    make_sample,
)


def test_stacking_identifies_respondents_without_an_id_column():
    long = make_ratings(300).assign(
        respondent=lambda f: f.index // 3, brand=["Red_Co", "Blue", "Green"] * 100
    )
    wide = long.pivot(index="respondent", columns="brand")
    wide.columns = [f"{question}_{brand}" for question, brand in wide.columns]
    sample = make_sample(wide, stack="{question}_{brand}")
    assert (sample.log.respondents, sample.segments[0].levels) == (100, ("Blue", "Green", "Red_Co"))
    assert list(compute_shares(wide, stack="{question}_{brand}")) == pytest.approx(list(compute_shares(long)))


@pytest.mark.parametrize("pattern", ["{question}, {brand}", "{brand}_{question}", "{question} [{brand}]"])
def test_stack_pattern_is_suggested_for_a_brand_grid(pattern):
    long = make_ratings(300).assign(respondent=lambda f: f.index // 3, brand=["Red", "Blue", "Green"] * 100)
    wide = long.pivot(index="respondent", columns="brand")
    wide.columns = [pattern.format(question=question, brand=brand) for question, brand in wide.columns]
    analysis, message = analyze_with_retry(wide)
    assert "--stack" in message and analysis.study.stack == pattern and len(analysis.sample) == 300


@pytest.mark.shared
def test_stack_pattern_is_suggested_for_the_technology_survey():
    assert analyze_with_retry(get_data_path("technology_wide.csv"))[0].study.stack == "{question}, {brand}"

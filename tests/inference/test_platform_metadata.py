"""The columns that survey platforms add are recognized as metadata."""

import pytest

from tests.support import (
    make_ratings,
    make_sample,
)


@pytest.mark.parametrize(
    "metadata",
    [
        ["id", "lastpage", "startlanguage", "seed", "interviewtime", "groupTime7", "G1Q2Time"],
        ["Response ID", "Last page", "Seed", "Total time", "Group time: Your visit"],
        ["ID", "Start time", "Completion time", "Total points", "Points - How was it"],
        ["Respondent ID", "Collector ID", "Custom Data 1"],
        ["Timestamp", "Total score"],
    ],
    ids=["LimeSurvey codes", "LimeSurvey text", "Microsoft Forms", "SurveyMonkey", "Google Forms"],
)
def test_platform_metadata_columns_are_not_drivers(metadata):
    added = {
        name: make_ratings(seed=seed)["a"] * (1 + seed % 2 * 17) for seed, name in enumerate(metadata, 1)
    }
    assert make_sample(make_ratings().assign(**added), respondent=False).driver_names == ["a", "b", "c"]

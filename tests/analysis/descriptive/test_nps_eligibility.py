"""Which outcomes are summarized with a Net Promoter Score."""

import numpy as np
import pytest

from kda_helpers.analysis.descriptive.standing import summarize_outcome
from tests.support import make_ratings, make_sample


@pytest.mark.parametrize(
    ("name", "lowest", "nps"), [("recommend", 0, -500 / 11), ("nps", 1, -500 / 11), ("satisfaction", 0, None)]
)
def test_only_a_recommendation_question_gets_an_nps(name, lowest, nps):
    frame = make_ratings(110).drop(columns="satisfaction").assign(**{name: lowest + np.arange(110) % 11})
    assert summarize_outcome(make_sample(frame))["value"].get("nps") == (nps and pytest.approx(nps))

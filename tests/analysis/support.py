"""Simulated surveys and shortcuts that the tests of the analysis package share."""

import numpy as np

from tests.support import get_finding, make_ratings, make_report


def add_noise(values, std=1.0):
    return values + np.random.default_rng(1).normal(0, std, len(values))


def get_answer_text(frame, **settings):
    """Build a report, and return the finding of its "answer" section."""
    return get_finding(make_report(frame, methods=["shapley"], resamples=100, **settings)[0], "answer")


def make_team_survey(n_rows=600):
    """Simulate three teams of unequal size. Driver a has a slightly larger effect in team r."""
    team = np.random.default_rng(3).choice(list("pqr"), n_rows, p=[0.5, 0.3, 0.2])
    frame = make_ratings(n_rows, 3)
    return frame.assign(team=team, satisfaction=frame["satisfaction"] + 0.2 * (team == "r") * frame["a"] / 3)

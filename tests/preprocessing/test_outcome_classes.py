"""The encoding of a categorical outcome as one or more binary outcomes."""

import numpy as np
import pytest

from tests.support import make_ratings, make_sample, run_analysis


def test_event_class_is_in_the_label_and_can_be_set():
    frame = make_ratings().assign(status=lambda f: np.where(f.pop("satisfaction") < 3, "Churned", "Stayed"))
    churned, stayed = (make_sample(frame, outcome="status", event=event) for event in (None, "stayed"))
    assert (churned.outcome.label, churned.outcome.good_end) == ("status = Churned", -1)
    assert stayed.outcome.label == "status = Stayed"
    assert (churned.y == 1 - stayed.y).all()


def test_unordered_outcome_is_analyzed_one_versus_rest():
    labels = {1: "bus", 2: "bus", 3: "car", 4: "train", 5: "train"}
    frame = make_ratings().assign(choice=lambda f: f.pop("satisfaction").map(labels))
    table = run_analysis(frame, outcome="choice").importance
    expected = run_analysis(frame.assign(choice=frame["choice"] == "train"), outcome="choice").importance
    assert set(table["outcome"]) == {"choice=bus", "choice=car", "choice=train"}
    assert list(table.query("outcome == 'choice=train'")["share"]) == pytest.approx(list(expected["share"]))

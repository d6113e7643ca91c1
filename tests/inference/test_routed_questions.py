"""Routed questions are estimated on the rows asked, and restatements of the outcome are excluded."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from kda_helpers import importance
from tests.reading_support import ITEMS, make_clean_survey
from tests.support import make_sample


def make_routed_survey(rate=0.3):
    """Return a survey in which a fraction `rate` was asked `agent`, and the mask of those rows."""
    frame, rng = make_clean_survey(n_rows=900), np.random.default_rng(5)
    is_asked, rating = rng.random(900) < rate, rng.integers(1, 6, 900)
    score = frame.pop("csat") + is_asked * (0.8 * (rating - 3) - 1) + rng.normal(0, 0.3, 900)
    return frame.assign(agent=np.where(is_asked, rating, np.nan), score=score), is_asked


def add_filter_column(frame, is_asked, _):
    return frame.assign(called=np.where(is_asked, "Ja", "Nein"))


def add_non_answer(frame, is_asked, _):
    return frame.assign(agent=frame["agent"].astype(object).where(is_asked, "Did not use"))


def write_wave_files(frame, is_asked, directory):
    frame[~is_asked].drop(columns="agent").to_csv(directory / "spring.csv", index=False)
    frame[is_asked].to_csv(directory / "autumn.csv", index=False)
    return [directory / "spring.csv", directory / "autumn.csv"]


@pytest.mark.parametrize("encode_routing", [add_filter_column, add_non_answer, write_wave_files])
def test_coefficient_matches_ols_with_a_routing_indicator(encode_routing, tmp_path):
    frame, is_asked = make_routed_survey()
    sample = make_sample(encode_routing(frame, is_asked, tmp_path), outcome="score", resamples=0)
    design = frame[ITEMS].assign(agent=frame["agent"].fillna(0), routed=is_asked * 1.0)
    expected = sm.OLS(frame["score"], sm.add_constant(design)).fit().params["agent"]
    assert importance(sample, "beta").table["coefficient"]["agent"] == pytest.approx(expected)
    agent = sample.get_driver("agent")
    assert (
        len(sample) == 900 and not sample.missing_masks and sample.is_answered(agent).sum() == is_asked.sum()
    )
    assert sample.get_column(agent)[~sample.is_asked(agent)] == pytest.approx(frame["agent"].mean())


def test_missing_answers_of_asked_rows_are_imputed_with_scale_points():
    frame, is_asked = make_routed_survey()
    sample = make_sample(
        add_filter_column(frame.assign(agent=frame["agent"].mask(frame.index < 150)), is_asked, 0),
        outcome="score",
    )
    assert sample.missing_masks["agent"].sum() == is_asked[:150].sum()
    assert set(sample.values["agent"][:, sample.missing_masks["agent"]].ravel()) == {1, 2, 3, 4, 5}


def test_blanks_without_a_filter_are_missing_values():
    frame, _ = make_routed_survey(rate=0.7)
    sample = make_sample(frame.assign(called=["Yes", "No"] * 450), outcome="score")
    assert not sample.get_driver("agent").asked and "agent" in sample.missing_masks


def test_question_routed_on_the_outcome_is_excluded(assert_wording):
    frame = make_clean_survey(n_rows=900)
    recovery = pd.Series(np.random.default_rng(0).integers(1, 6, 900)).where(frame["csat"] <= 6)
    sample = make_sample(frame.assign(recovery=recovery))
    assert sample.driver_names == ITEMS
    assert_wording(sample.log.notes)


@pytest.mark.parametrize("name", ["How happy are you with us?", "q17"])
def test_restatement_is_excluded_when_inferred_and_flagged_when_named(name):
    frame, rng = make_clean_survey(n_rows=600), np.random.default_rng(0)
    frame[name] = (frame["csat"] / 2.2 + 0.6 + rng.normal(0, 0.35, 600)).round().clip(1, 5)
    assert make_sample(frame, outcome="csat").driver_names == ITEMS
    assert [
        d.name for d in make_sample(frame, outcome="csat", drivers=[*ITEMS, name]).drivers if d.restates
    ] == [name]


@pytest.mark.parametrize("halo", [0.0, 0.5, 1.2])
def test_dominant_driver_is_not_a_restatement(halo):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        (3 + (halo * rng.normal(size=(600, 1)) + rng.normal(size=(600, 5))) / np.hypot(1, halo)).round()
    )
    x = x.clip(1, 5).add_prefix("q")
    y = (3 + (x - 3) @ [0.9, 0.15, 0.1, 0.05, 0] + rng.normal(0, 0.5, 600)).round().clip(1, 5)
    assert "q0" in make_sample(x.assign(csat=y)).driver_names

"""Synthetic surveys with a known truth, on which the advice is tried.

A trial builds one survey and says whether its event happened: a false positive, or a true positive.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import kda_helpers as kda
from kda_helpers.analysis.advice.priorities import RECOMMENDED_ACTIONS

MAX_FALSE_POSITIVE_RATE = 0.08


@dataclass(frozen=True)
class Variant:
    """A change to every trial."""

    size_factor: float = 1.0
    is_binary: bool = False
    is_weighted: bool = False


VARIANTS = {
    "As written": Variant(),
    "Yes/no outcome": Variant(is_binary=True),
    "Weights": Variant(is_weighted=True),
    "A third the size": Variant(size_factor=1 / 3),
    "Three times the size": Variant(size_factor=3),
}


class SimulatedSurvey:
    """A simulated survey. Its ratings, from 1 to 5, are rounded from latent values with a common factor."""

    def __init__(
        self, rng: np.random.Generator, variant: Variant, rows: int, drivers: int, overlap: float
    ) -> None:
        self.rng, self.variant, self.n_rows = rng, variant, round(rows * variant.size_factor)
        halo, specific = rng.normal(size=(self.n_rows, 1)), rng.normal(size=(self.n_rows, drivers))
        self.latent = np.sqrt(overlap) * halo + np.sqrt(1 - overlap) * specific
        self.names = [f"x{number}" for number in range(1, drivers + 1)]
        self.frame = pd.DataFrame(to_ratings(3.3 + self.latent), columns=self.names)

    def draw_noise(self, spread: float = 1.0) -> np.ndarray:
        return self.rng.normal(0, spread, self.n_rows)

    def compute_signal(self, *effects: float) -> np.ndarray:
        """Sum the first ratings, centered, times their `effects`."""
        return (self.frame[self.names[: len(effects)]].to_numpy() - 3.3) @ effects

    def make_outcome(self, values: np.ndarray, cut: float | None = None) -> np.ndarray:
        """Return `values`, or in the binary variant whether each is above `cut` (by default the median)."""
        cut = float(np.median(values)) if cut is None else cut
        return (values > cut).astype(int) if self.variant.is_binary else values

    def analyze(self, outcome: np.ndarray, **settings: Any) -> kda.Analysis:
        frame = self.frame.assign(score=outcome)
        if self.variant.is_weighted:
            frame["weight"], settings["weight"] = self.rng.lognormal(0, 0.5, self.n_rows), "weight"
        return kda.analyze(frame, outcome="score", **{"methods": ["shapley"], "resamples": 0} | settings)


def to_ratings(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(1, 5).astype(int)


def is_recommended(analysis: kda.Analysis, *names: str) -> bool:
    return bool(analysis.advice["action"].reindex(names).isin(RECOMMENDED_ACTIONS).any())


@dataclass(frozen=True)
class Trial:
    """With `min_rate` the event is a true positive, expected that often. Otherwise it is false advice."""

    event: str
    predicate: Callable[[SimulatedSurvey], bool]
    n_rows: int
    n_drivers: int = 5
    correlation: float = 0.3
    min_rate: float | None = None
    is_forbidden: bool = False  # as written, it may not happen once

    def run(self, variant: Variant, seed: int) -> bool:
        rng = np.random.default_rng([seed, *self.event.encode()])
        return bool(
            self.predicate(SimulatedSurvey(rng, variant, self.n_rows, self.n_drivers, self.correlation))
        )

    def is_acceptable(self, variant: Variant, rate: float) -> bool:
        as_written = variant == Variant()
        if self.min_rate is not None:
            return rate >= self.min_rate or not as_written
        return rate <= (0 if self.is_forbidden and as_written else MAX_FALSE_POSITIVE_RATE)


def _simulate_proxy(survey: SimulatedSurvey) -> bool:
    survey.frame["x2"] = to_ratings(2.7 + 0.8 * survey.latent[:, 0] + survey.draw_noise(0.6))
    return is_recommended(
        survey.analyze(survey.make_outcome(survey.compute_signal(0.6, 0, 0.1, 0.1) + survey.draw_noise())),
        "x2",
    )


def _simulate_regional_confounding(survey: SimulatedSurvey) -> bool:
    north = survey.rng.random(survey.n_rows) < 0.5
    survey.frame["x1"] = to_ratings(2 + 1.6 * north + 0.7 * survey.latent[:, 0])
    survey.frame["region"] = np.where(north, "North", "South")
    values = survey.compute_signal(0, 0.3, 0.2, 0.1) + 1.6 * north + survey.draw_noise()
    return is_recommended(survey.analyze(survey.make_outcome(values)), "x1")


def _simulate_restatement(survey: SimulatedSurvey) -> bool:
    attitude, question = (
        3.3 + survey.compute_signal(0.4, 0.3, 0.2, 0.1) + survey.draw_noise(0.7),
        "How happy are you with us?",
    )
    survey.frame[question] = to_ratings(attitude + 0.2 + survey.draw_noise(0.35))
    return is_recommended(survey.analyze(survey.make_outcome(to_ratings(attitude), 3)), question)


def _simulate_tenure(survey: SimulatedSurvey) -> bool:
    survey.frame["years_with_us"] = years = survey.rng.gamma(3, 3, survey.n_rows).round()
    values = survey.compute_signal(0.3, 0.2, 0.1) + 0.1 * years + survey.draw_noise()
    return is_recommended(survey.analyze(survey.make_outcome(values)), "years_with_us")


def _simulate_ceiling(survey: SimulatedSurvey) -> bool:
    answers = to_ratings(4.7 + survey.compute_signal(0.5, 0.3, 0.2, 0.1) + survey.draw_noise(0.7))
    return not survey.analyze(survey.make_outcome(answers, 3), methods=["pearson"]).shapes.empty


def _simulate_noise(survey: SimulatedSurvey) -> bool:
    try:
        return survey.analyze(survey.make_outcome(survey.draw_noise())).trust != "none"
    except kda.InputError as error:
        if "Too few rows" not in str(error):
            raise
        return False


def _simulate_equal_drivers(survey: SimulatedSurvey) -> bool:
    values = survey.compute_signal(*[0.2] * 8) + survey.draw_noise()
    return survey.analyze(survey.make_outcome(values), resamples=400).ranks["tier"].nunique() > 1


def _simulate_teams(survey: SimulatedSurvey, shift: float = 0.0, slope: float = 0.0) -> pd.DataFrame:
    """Return the significant differences between two teams of equal size."""
    second = np.arange(survey.n_rows) % 2
    survey.frame["team"] = np.where(second, "B", "A")
    values = (
        survey.compute_signal(0.2, 0.2, 0.15, 0.15, 0.1, 0.1)
        + second * survey.compute_signal(slope)
        + survey.draw_noise()
    )
    outcome = survey.make_outcome(values + shift * values.std() * second)
    return survey.analyze(outcome, segments=["team"], methods=["pearson"]).differences.query("found")


def _simulate_lever(survey: SimulatedSurvey) -> bool:
    survey.frame["x1"] = to_ratings(2.7 + survey.latent[:, 0])
    outcome = survey.make_outcome(survey.compute_signal(0.35, 0.15, 0.1, 0.1) + survey.draw_noise())
    return survey.analyze(outcome).advice["action"]["x1"] == "improve"


def _simulate_collinear_pair(survey: SimulatedSurvey) -> bool:
    first, perturbed = (
        to_ratings(2.7 + survey.latent[:, 0]),
        to_ratings(2.7 + survey.latent[:, 0] + survey.draw_noise(0.6)),
    )
    survey.frame["x1"], survey.frame["x2"] = (
        first,
        np.where(survey.rng.random(survey.n_rows) < 0.07, perturbed, first),
    )
    outcome = survey.make_outcome(survey.compute_signal(0.25, 0.25, 0.1, 0.1) + survey.draw_noise())
    return is_recommended(survey.analyze(outcome), "x1", "x2")


def _simulate_basic(survey: SimulatedSurvey) -> bool:
    survey.frame[survey.names] = to_ratings(3.1 + survey.latent)
    penalty = 0.7 * np.minimum(survey.frame["x1"].to_numpy() - 3, 0)
    answers = to_ratings(3.62 + penalty + survey.compute_signal(0, 0.3, 0.2, 0.1) + survey.draw_noise(0.8))
    shapes = survey.analyze(survey.make_outcome(answers, 3), methods=["pearson"]).shapes
    return ((shapes["driver"] == "x1") & (shapes["shape"] == "basic")).any()


def _simulate_routed_question(survey: SimulatedSurvey) -> bool:
    from scipy.special import ndtr

    called, rating = survey.rng.random(survey.n_rows) < 0.55, to_ratings(2.7 + survey.draw_noise())
    index, lift = (
        0.6 * (rating - 3) * called + survey.compute_signal(0, 0.2, 0.1, 0.1),
        0.6 * called * (rating < 5),
    )
    gains = 100 * (ndtr((index + lift) / 0.8) - ndtr(index / 0.8)) if survey.variant.is_binary else lift
    survey.frame["x1"], survey.frame["called"] = (
        np.where(called, rating, np.nan),
        np.where(called, "Yes", "No"),
    )
    prize = (
        survey.analyze(survey.make_outcome(index + survey.draw_noise(0.8), 0))
        .advice["prize"]
        .get("x1", np.nan)
    )
    return abs(prize / (0.2 * gains.mean()) - 1) <= 0.2


TRIALS = {
    "bystander": Trial("A rating that only follows the real driver is recommended", _simulate_proxy, 600),
    "regions": Trial(
        "A rating that differs only between regions is recommended", _simulate_regional_confounding, 800, 5, 0
    ),
    "restatement": Trial(
        "The outcome in other words is recommended", _simulate_restatement, 500, is_forbidden=True
    ),
    "tenure": Trial("Years of tenure are recommended", _simulate_tenure, 600, is_forbidden=True),
    "ceiling": Trial("Most give the top score, and a shape is claimed", _simulate_ceiling, 1500),
    "noise": Trial("Thirty drivers of noise get any trust", _simulate_noise, 60, 30),
    "equals": Trial("Eight equal drivers are split into tiers", _simulate_equal_drivers, 400, 8),
    "alike": Trial(
        "Two like groups differ in an effect", lambda s: "effect" in set(_simulate_teams(s)["kind"]), 1000, 8
    ),
    "lever": Trial(
        "The strongest, lagging rating is to be improved", _simulate_lever, 400, 5, 0.5, min_rate=0.9
    ),
    "twins": Trial(
        "One of two near-identical real drivers is recommended", _simulate_collinear_pair, 200, min_rate=0.85
    ),
    "basic": Trial("A real basic is called one", _simulate_basic, 1000, min_rate=0.8),
    "callers": Trial(
        "The prize of a question put to 55% is within a fifth", _simulate_routed_question, 3000, min_rate=0.85
    ),
    "gap": Trial(
        "A gap of 0.2 standard deviations in the outcome is found",
        lambda survey: "outcome" in set(_simulate_teams(survey, shift=0.2)["kind"]),
        1000,
        8,
        min_rate=0.8,
    ),
    "effect": Trial(
        "An effect that is double in one group is found",
        lambda survey: "x1" in set(_simulate_teams(survey, slope=0.22).query("kind == 'effect'")["driver"]),
        1000,
        8,
        min_rate=0.55,
    ),
}

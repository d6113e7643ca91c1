"""How often the intervals of prizes, of today's score and of differences between groups hold the truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import kda_helpers as kda
from benchmarks.surveys import DEFAULT_EFFECTS
from benchmarks.trials import SimulatedSurvey, Variant, to_ratings
from kda_helpers.analysis.advice.priorities import DEFAULT_MOVERS

POPULATION = 300_000
TEAMS = {"A": 0.5, "B": 0.3, "C": 0.2}
# How each kind of outcome is cut from one normal score. The models' link is never the true one.
OUTCOMES = {
    "number": ("score", lambda values: values),
    "yes/no": ("bought", lambda values: (values > 1).astype(int)),
    "rare yes/no": ("bought", lambda values: (values > 3).astype(int)),
    "NPS": ("recommend", lambda values: np.rint(7.3 + 1.3 * values).clip(0, 10)),
}


@dataclass(frozen=True)
class CoverageScenario:
    """Three teams that differ in the outcome, in one rating and in one effect."""

    outcome: str
    n_rows: int
    n_drivers: int
    is_weighted: bool = False

    def _draw_survey(self, seed: list[int], rows: int) -> tuple[SimulatedSurvey, np.ndarray, np.ndarray]:
        """Draw the survey, each respondent's slopes, and their latent score."""
        survey = SimulatedSurvey(np.random.default_rng(seed), Variant(), rows, self.n_drivers, 0.3)
        team = survey.rng.choice(list(TEAMS), rows, p=list(TEAMS.values()))
        survey.frame["team"], survey.frame["x2"] = (
            team,
            to_ratings(3.2 + 0.3 * (team == "B") + survey.latent[:, 1]),
        )
        slopes = np.pad(DEFAULT_EFFECTS, (0, self.n_drivers - len(DEFAULT_EFFECTS))) + np.outer(
            team == "C", 0.1 * np.eye(self.n_drivers)[2]
        )
        score = ((survey.frame[survey.names].to_numpy() - 3.3) * slopes).sum(axis=1)
        return survey, slopes, score + 0.2 * (team == "C") + survey.draw_noise()

    def _analyze(self, survey: SimulatedSurvey, score: np.ndarray, is_weighted: bool) -> kda.Analysis:
        name, cut = OUTCOMES[self.outcome]
        weights = survey.rng.lognormal(0, 0.5 * is_weighted, survey.n_rows)
        frame = survey.frame.assign(**{name: cut(score)}, weight=weights)
        settings = {"drivers": survey.names, "segments": ["team"], "methods": ["pearson"], "resamples": 0}
        return kda.analyze(frame, outcome=name, weight="weight", **settings)

    def compute_truth(self) -> pd.Series:
        """Compute the true prizes by shifting ratings, and the other values from a large population."""
        survey, slopes, score = self._draw_survey([0], POPULATION)
        name, cut = OUTCOMES[self.outcome]

        def compute_metric(values: np.ndarray) -> float:
            answers = cut(values)
            if name == "recommend":
                return 100 * ((answers >= 9).mean() - (answers <= 6).mean())
            return answers.mean() * (100 if name == "bought" else 1)

        truth = _collect_estimates(self._analyze(survey, score, False), prizes=False)["value"]
        shifts = {
            name: slopes[:, n] * (survey.frame[name].to_numpy() < 5) for n, name in enumerate(survey.names)
        }
        prizes = {
            ("prize", name): DEFAULT_MOVERS * (compute_metric(score + shift) - compute_metric(score))
            for name, shift in shifts.items()
        }
        return pd.concat([pd.Series(prizes), truth])

    def check_coverage(self, truth: pd.Series, seed: int) -> pd.Series:
        """Return 1 for each interval that contains the true value, 0 for the others, and NaN if absent."""
        survey, _, score = self._draw_survey([8, seed], self.n_rows)
        estimates = _collect_estimates(self._analyze(survey, score, self.is_weighted), prizes=True).reindex(
            truth.index
        )
        return (
            ((estimates["low"] <= truth) & (truth <= estimates["high"]))
            .astype(float)
            .where(estimates["low"].notna())
        )


def _collect_estimates(analysis: kda.Analysis, prizes: bool) -> pd.DataFrame:
    """Tabulate the intervals by kind and subject, with prizes for unpublished drivers too."""
    rows = {("today", measure): row for measure, *row in analysis.standing.itertuples()}
    for test in analysis.differences.itertuples():
        rows[test.kind, f"{test.driver or test.measure} {test.group}"] = [
            test.difference,
            test.low,
            test.high,
        ]
    model = analysis.predictor if prizes else None
    for name in analysis.sample.driver_names if model else []:
        rows["prize", name] = list(model.predict({name: DEFAULT_MOVERS * model.compute_step_change(name, 1)}))
    return pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows), ["value", "low", "high"])


COVERAGE_SCENARIOS = [
    *(
        CoverageScenario(outcome, rows, drivers)
        for drivers, rows in ((8, 400), (20, 800), (50, 1500))
        for outcome in ("number", "yes/no", "NPS")
    ),
    CoverageScenario("number", 800, 20, is_weighted=True),
    CoverageScenario("NPS", 800, 20, is_weighted=True),
    CoverageScenario("rare yes/no", 1000, 8),
]

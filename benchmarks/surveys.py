"""Synthetic surveys with known truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DEFAULT_EFFECTS = (0.40, 0.30, 0.22, 0.15, 0.10, 0.05)


@dataclass(frozen=True)
class SurveySpec:
    n_rows: int
    n_drivers: int = 8
    correlation: float = 0.3
    answers: str = "continuous"  # or "ratings", "yes/no"
    weighted: bool = False
    repeats: int = 1
    missing: float = 0.0
    binary: bool = False
    strength: float = 1.0
    effects: tuple[float, ...] = DEFAULT_EFFECTS

    @property
    def names(self) -> list[str]:
        return [f"x{number}" for number in range(1, self.n_drivers + 1)]

    def get_settings(self) -> dict:
        return {
            "outcome": "y",
            "drivers": self.names,
            "weight": self.weighted and "weight",
            "respondent": self.repeats > 1 and "person",
            "methods": ["shapley"],
        }

    def generate(self, seed: int | list[int]) -> pd.DataFrame:
        rng, rows = np.random.default_rng(seed), self.n_rows
        respondents = np.arange(rows) // self.repeats

        def draw_normal(width: int) -> np.ndarray:
            """Draw normal values. With repeats, half of their variance is shared within a respondent."""
            independent = rng.normal(size=(rows, width))
            return (
                (independent + rng.normal(size=(rows, width))[respondents]) / np.sqrt(2)
                if self.repeats > 1
                else independent
            )

        x = np.sqrt(self.correlation) * draw_normal(1) + np.sqrt(1 - self.correlation) * draw_normal(
            self.n_drivers
        )
        effects = np.zeros(self.n_drivers)
        effects[: len(self.effects)] = self.effects[: self.n_drivers]
        index = x @ effects * self.strength
        frame = pd.DataFrame(x, columns=self.names).assign(y=index + draw_normal(1)[:, 0], person=respondents)
        if self.weighted:
            # One group is under-sampled and has other effects, so that ignoring the weights would be wrong.
            rare = rng.random(rows) < 0.25
            frame["weight"] = np.where(rare, 2.0, 2 / 3) * rng.lognormal(0, 0.3, rows)
            frame["y"] += 0.3 * self.strength * x[:, 2] * rare
        if self.binary:
            frame["y"] = (1.7 * frame["y"] + 0.5 * rng.logistic(size=rows) > 1.2).astype(int)
        if self.answers == "ratings":
            scaled = [*self.names, *(["y"] if not self.binary else [])]
            frame[scaled] = (3.5 + frame[scaled]).round().clip(1, 5)
        elif self.answers == "yes/no":
            frame[self.names] = (x > 0.3).astype(int)
        if self.missing:
            # Missing at random: more often for those with a low outcome.
            chance = self.missing * np.where(frame["y"] <= frame["y"].median(), 1.4, 0.6)
            frame[self.names] = frame[self.names].mask(rng.random(x.shape) < chance[:, None])
        return frame

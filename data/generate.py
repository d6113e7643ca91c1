"""Writes the synthetic demo survey. No real person or company is in it.

Usage: python data/generate.py
"""

from pathlib import Path

import numpy as np
import pandas as pd

SEED = 7
N_ROWS = 2400
# The true change in likelihood to recommend (0-10) for one point on each rating (1-5).
EFFECTS = {
    "reliability": 0.55,
    "speed": 0.20,
    "value": 0.70,
    "billing": 0.15,
    "support_speed": 0.30,
    "support_knowledge": 0.25,
    "app": 0.10,
    "advertising": 0.0,
}
YES_NO_EFFECTS = {"had_outage": -0.8, "has_bundle": 0.35}
RELIABILITY_PENALTY = 0.7  # each point of reliability below 3 costs this much more
BUSINESS_SPEED = 0.6  # speed is worth this much more to business customers
AVERAGES = {
    "reliability": 3.8,
    "speed": 3.6,
    "value": 2.8,
    "billing": 3.3,
    "support_speed": 2.8,
    "support_knowledge": 3.2,
    "app": 3.6,
    "advertising": 3.4,
}
TOPICS = {
    "value": (["fair price", "low price", "worth the cost"], ["too expensive", "expensive for what it is"]),
    "reliability": (["steady connection", "always reliable"], ["frequent dropouts", "constant outages"]),
    "support_speed": (["helpful staff", "friendly agent"], ["long wait", "stuck in the queue"]),
}


def generate_survey() -> pd.DataFrame:
    rng = np.random.default_rng(SEED)
    brand = rng.choice(["Brand A", "Brand B", "Brand C"], N_ROWS, p=[0.4, 0.35, 0.25])
    segment = rng.choice(["Home", "Business"], N_ROWS, p=[0.6, 0.4])
    wave = np.sort(rng.choice(["2026 Q1", "2026 Q2", "2026 Q3"], N_ROWS))
    halo, network, service = rng.normal(size=(3, N_ROWS))
    shared = {
        "reliability": network,
        "speed": network,
        "support_speed": service,
        "support_knowledge": service,
    }
    lifts = {
        "value": 0.45 * (brand == "Brand B"),
        "reliability": -0.45 * (brand == "Brand C"),
        "support_speed": 0.5 * (wave == "2026 Q3"),
    }
    ratings = (
        pd.DataFrame(
            {
                name: average
                + lifts.get(name, 0)
                + 0.45 * halo
                + 0.55 * shared.get(name, 0)
                + rng.normal(0, 0.75, N_ROWS)
                for name, average in AVERAGES.items()
            }
        )
        .round()
        .clip(1, 5)
        .astype(int)
    )
    facts = pd.DataFrame({"had_outage": rng.random(N_ROWS) < 0.25, "has_bundle": rng.random(N_ROWS) < 0.4})
    latent_score = (ratings - 3) @ pd.Series(EFFECTS) + facts.astype(int) @ pd.Series(YES_NO_EFFECTS)
    latent_score += RELIABILITY_PENALTY * np.minimum(ratings["reliability"] - 3, 0) + BUSINESS_SPEED * (
        segment == "Business"
    ) * (ratings["speed"] - 3.6)
    recommend = (6.7 + latent_score + rng.normal(0, 1.5, N_ROWS)).round().clip(0, 10).astype(int)
    spend = 48 + 14 * facts["has_bundle"] + 3 * (ratings["speed"] - 3) + rng.normal(0, 9, N_ROWS)
    comments = [
        ", ".join(
            rng.choice(TOPICS[name][int(row[name] < 3)])
            for name in rng.permutation(list(TOPICS))
            if row[name] != 3 and rng.random() < 0.4
        ).capitalize()
        for row in ratings.to_dict("records")
    ]
    answers = ratings.astype(object)
    for name, rate in {
        "support_speed": 0.06,
        "support_knowledge": 0.06,
        "app": 0.04,
        "billing": 0.02,
    }.items():
        answers.loc[rng.random(N_ROWS) < rate, name] = "Don't know"
    weight = np.where(segment == "Home", 1.25, 0.625) * rng.lognormal(0, 0.2, N_ROWS)
    attributes = {
        "respondent_id": 10_001 + np.arange(N_ROWS),
        "wave": wave,
        "brand": brand,
        "segment": segment,
        "age": rng.integers(18, 80, N_ROWS),
    }
    outcomes = {
        "recommend": recommend,
        "monthly_spend": spend.round(2),
        "comment": comments,
        "weight": (weight / weight.mean()).round(4),
    }
    return pd.concat(
        [
            pd.DataFrame(attributes),
            answers,
            facts.map(lambda yes: "Yes" if yes else "No"),
            pd.DataFrame(outcomes),
        ],
        axis=1,
    )


if __name__ == "__main__":
    generate_survey().to_csv(
        Path(__file__).with_name("synthetic_survey.csv"), index=False, lineterminator="\n"
    )

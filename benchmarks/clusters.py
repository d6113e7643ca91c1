"""How often intervals cover in a synthetic clustered survey: `python -m benchmarks.clusters [SURVEYS]`."""

import sys

import numpy as np
import pandas as pd

import kda_helpers as kda
from kda_helpers.analysis.advice.adjustment import fit_advice_model

EFFECTS = np.array([0.6, 0.4, 0.2, 0.0])
DRIVERS = list("abcd")
INTRACLASS_CORRELATION = 0.2  # the part of each variable's variance that a cluster's members have in common


def make_survey(cluster_count: int, seed: int) -> pd.DataFrame:
    """Generate clusters of 10 to 40 respondents. The true mean is 0, and the two regions do not differ."""
    rng = np.random.default_rng(seed)
    school = np.repeat(np.arange(cluster_count), rng.integers(10, 41, cluster_count))
    values = np.sqrt(INTRACLASS_CORRELATION) * rng.normal(size=(cluster_count, 5))[school]
    values += np.sqrt(1 - INTRACLASS_CORRELATION) * rng.normal(size=values.shape)
    x, region = values[:, :4], np.where(school % 2, "North", "South")
    return pd.DataFrame(x, columns=DRIVERS).assign(y=x @ EFFECTS + values[:, 4], school=school, region=region)


def check_coverage(frame: pd.DataFrame, cluster: str | bool) -> dict[str, float]:
    """Return whether each kind of interval contains the true value."""
    settings = {"outcome": "y", "drivers": DRIVERS, "segments": "region", "methods": "shapley"}
    analysis = kda.analyze(frame, cluster=cluster, weight=False, resamples=400, **settings)
    mean, shares, fit = (
        analysis.standing.loc["mean"],
        analysis.result().table[:3],
        fit_advice_model(analysis.sample)[1],
    )
    truth = 100 * EFFECTS[:3] ** 2 / (EFFECTS**2).sum()
    gap = analysis.differences.query("kind == 'outcome'").iloc[0]
    return {
        "mean": mean["low"] <= 0 <= mean["high"],
        "shares": ((shares["share_low"] <= truth) & (truth <= shares["share_high"])).mean(),
        "effects": (np.abs(fit.coefficients[-4:] - EFFECTS) <= fit.margins[-4:]).mean(),
        "gap between groups": gap["low"] <= 0 <= gap["high"],
    }


def main(survey_count: int = 400) -> None:
    """Print the percent covered."""
    rows = {
        (cluster_count, "named" if cluster else "ignored"): pd.DataFrame(
            check_coverage(make_survey(cluster_count, seed), cluster) for seed in range(survey_count)
        ).mean()
        for cluster_count, cluster in ((15, "school"), (50, "school"), (50, False))
    }
    print((100 * pd.DataFrame(rows).T).round(1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Calibration: seeded simulations with known truth. Usage: python -m benchmarks.validate [section ...]"""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import kda_helpers as kda
from benchmarks.intervals import COVERAGE_SCENARIOS
from benchmarks.surveys import SurveySpec
from benchmarks.trials import MAX_FALSE_POSITIVE_RATE, TRIALS, VARIANTS, Variant
from kda_helpers.analysis.advice.ranks import compute_max_t_p_values

Repeat = Callable[..., list[Any]]
Row = tuple[list[Any], bool]  # a table's cells, and whether they are within bounds
METHODS = ["shapley", "johnson"]
FAMILIES = ["outcome", "score", "effect"]
MIN_DRIVER_COVERAGE = 0.9
SURVEY_COUNT = 400
RESAMPLES = 300
POPULATION = 1_000_000
MIN_REAL_SHARE = 3.0
DESIGNS = {
    "100 rows": SurveySpec(100),
    "300 rows": SurveySpec(300),
    "1,000 rows": SurveySpec(1000),
    "5,000 rows": SurveySpec(5000),
    "No overlap, 300 rows": SurveySpec(300, correlation=0.0),
    "Overlap 0.7, 300 rows": SurveySpec(300, correlation=0.7),
    "Weak signal, 1,000 rows": SurveySpec(1000, strength=0.35),
    "20 drivers, 500 rows": SurveySpec(500, n_drivers=20),
    "30 drivers, 300 rows": SurveySpec(300, n_drivers=30),
    "30 drivers, no overlap, 300 rows": SurveySpec(300, n_drivers=30, correlation=0.0),
    "50 drivers, 500 rows": SurveySpec(500, n_drivers=50),
    "1-5 ratings, 300 rows": SurveySpec(300, answers="ratings"),
    "Yes/no drivers, 500 rows": SurveySpec(500, answers="yes/no"),
    "Weights, 500 rows": SurveySpec(500, weighted=True),
    "200 people, 3 rows each": SurveySpec(600, repeats=3),
    "10% missing, 500 rows": SurveySpec(500, answers="ratings", missing=0.1),
    "Binary outcome, 300 rows": SurveySpec(300, binary=True),
    "Binary outcome, 20 drivers, 600 rows": SurveySpec(600, n_drivers=20, binary=True),
    "Binary, weights and repeats, 1,000 rows": SurveySpec(1000, binary=True, weighted=True, repeats=2),
}
SPLITS = {
    "2 segments of 500": (SurveySpec(1000), (0.5, 0.5), "segments"),
    "4 segments of 50 to 500": (SurveySpec(1000, answers="ratings"), (0.5, 0.3, 0.15, 0.05), "segments"),
    "10 brands, repeats, weak signal": (
        SurveySpec(2400, answers="yes/no", repeats=3, strength=0.4),
        (0.1,) * 10,
        "segments",
    ),
    "20 drivers, weights, 60 to 400": (
        SurveySpec(700, n_drivers=20, weighted=True),
        (0.57, 0.34, 0.09),
        "segments",
    ),
    "Binary outcome, 3 segments": (SurveySpec(900, n_drivers=6, binary=True), (0.5, 0.3, 0.2), "segments"),
    "4 waves of 250, 5% missing": (SurveySpec(1000, answers="ratings", missing=0.05), (0.25,) * 4, "wave"),
}


def compute_true_shares(design: SurveySpec) -> pd.DataFrame:
    """Compute shares in a population with negligible sampling error. Logistic fits hold 100,000 rows."""
    parts, settings = 10 if design.binary else 1, design.get_settings() | {"methods": METHODS, "resamples": 0}
    population = replace(design, n_rows=POPULATION // parts, missing=0.0)
    results = [kda.analyze(population.generate([0, part]), **settings).importance for part in range(parts)]
    return pd.concat(results).pivot_table("share", "driver", "method").round(2)


def simulate_share_coverage(design: SurveySpec, truth: pd.DataFrame, seed: int) -> np.ndarray:
    """Whether the true leader is in the top tier, whether noise names a driver, and each share's cover."""
    settings = design.get_settings() | {"methods": METHODS}
    analysis = kda.analyze(design.generate([1, seed]), **settings, seed=seed, resamples=RESAMPLES)
    low, high = (
        analysis.importance.pivot_table(bound, "driver", "method").round(2)
        for bound in ("share_low", "share_high")
    )
    noise = replace(design, strength=0.0).generate([2, seed])
    sample = kda.analyze(
        noise, **design.get_settings() | {"methods": ["pearson"], "seed": seed}, resamples=0
    ).sample
    leads = analysis.ranks["tier"][truth["shapley"].idxmax()] == 1
    return np.r_[
        leads,
        compute_max_t_p_values(sample).min() <= 0.05,
        ((low <= truth) & (truth <= high)).to_numpy().ravel(),
    ]


def simulate_false_differences(
    design: SurveySpec, sizes: tuple[float, ...], key: str, seed: int
) -> list[bool]:
    """Whether each family of tests finds a difference between groups that are drawn at random."""
    frame = design.generate([3, seed])
    frame["group"] = np.random.default_rng([4, seed]).choice(len(sizes), len(frame), p=sizes)
    settings = design.get_settings() | {key: "group", "seed": seed, "methods": ["pearson"], "resamples": 0}
    results = set(kda.analyze(frame, **settings).differences.query("found")["kind"])
    return [kind in results for kind in FAMILIES]


def simulate_imputation_errors(seed: int) -> list[float]:
    """Squared errors in shares, by default and with complete rows: 20 drivers, each 10% missing."""
    design = SurveySpec(1000, n_drivers=20)
    frame, corr = design.generate([6, seed]), 0.3 + 0.7 * np.eye(20)
    effects = np.pad(design.effects, (0, 14))
    # Rows whose covariance is exactly the population's give the true shares.
    noise = np.linalg.qr(np.c_[np.ones(100), np.random.default_rng(0).normal(size=(100, 21))])[0][:, 1:]
    x = noise[:, :20] @ np.linalg.cholesky(corr).T
    exact = pd.DataFrame(x, columns=design.names).assign(y=x @ effects + noise[:, 20])
    frame[design.names] = frame[design.names].mask(np.random.default_rng([7, seed]).random((1000, 20)) < 0.1)
    truth, *results = (
        kda.analyze(data, **design.get_settings(), resamples=0, missing=missing).importance["share"]
        for data, missing in ((exact, "auto"), (frame, "auto"), (frame, "complete"))
    )
    return [((shares - truth) ** 2).mean() for shares in results]


def _run_trial(name: str, variant: Variant, seed: int) -> bool:
    return TRIALS[name].run(variant, seed)


def _has_nominal_coverage(rates: np.ndarray | list[float]) -> bool:
    return all(0.92 <= rate <= 0.98 for rate in rates)


def validate_advice(repeat: Repeat) -> Iterator[Row]:
    yield ["Event", "Rows", *VARIANTS], True
    for name, trial in TRIALS.items():
        rates = {
            variant: np.mean(repeat(partial(_run_trial, name, variant))) for variant in VARIANTS.values()
        }
        yield (
            [trial.event, f"{trial.n_rows:,}", *rates.values()],
            all(map(trial.is_acceptable, rates, rates.values())),
        )


def validate_shares(repeat: Repeat) -> Iterator[Row]:
    yield ["Design", "Shapley", "Johnson", "Lowest driver", "True leader in top tier", "False driver"], True
    for name, design in DESIGNS.items():
        truth = compute_true_shares(design)
        top_tier, false_rate, *coverage = np.mean(
            repeat(partial(simulate_share_coverage, design, truth)), axis=0
        )
        rates = pd.DataFrame(np.reshape(coverage, truth.shape), truth.index, truth.columns)
        overall = rates[truth >= MIN_REAL_SHARE].mean()[METHODS].to_numpy()
        passes = (
            _has_nominal_coverage(overall)
            and min(coverage) >= MIN_DRIVER_COVERAGE
            and false_rate <= MAX_FALSE_POSITIVE_RATE
        )
        yield [name, *overall, min(coverage), top_tier, false_rate], passes


def validate_intervals(repeat: Repeat) -> Iterator[Row]:
    yield (
        ["Outcome", "Drivers", "Rows", "Today", "Prize", *map(str.capitalize, FAMILIES), "Lowest driver"],
        True,
    )
    for scenario in COVERAGE_SCENARIOS:
        coverage = (
            pd.concat(repeat(partial(scenario.check_coverage, scenario.compute_truth())), axis=1)
            .mean(axis=1)
            .dropna()
        )
        overall = coverage.groupby(level=0).mean().reindex(["today", "prize", *FAMILIES])
        lowest = coverage.groupby(lambda key: (key[0], key[1].split()[0])).mean().min()
        name = scenario.outcome + ", weighted" * scenario.is_weighted
        cells = [
            name,
            scenario.n_drivers,
            f"{scenario.n_rows:,}",
            *overall.astype(object).fillna("–"),
            lowest,
        ]
        yield cells, _has_nominal_coverage(overall.dropna().to_numpy()) and lowest >= MIN_DRIVER_COVERAGE


def validate_groups(repeat: Repeat) -> Iterator[Row]:
    yield ["Identical groups", *map(str.capitalize, FAMILIES)], True
    for name, split in SPLITS.items():
        false_rate = np.mean(repeat(partial(simulate_false_differences, *split)), axis=0)
        yield [name, *false_rate], false_rate.max() <= MAX_FALSE_POSITIVE_RATE


def validate_missing(repeat: Repeat) -> Iterator[Row]:
    default, complete = np.sqrt(np.mean(repeat(simulate_imputation_errors, 100), axis=0))
    yield (
        ["Error in shares, in points", f"default {default:.2f}", f"complete rows {complete:.2f}"],
        default <= complete / 2,
    )


SECTIONS = {
    "advice": validate_advice,
    "shares": validate_shares,
    "intervals": validate_intervals,
    "groups": validate_groups,
    "missing": validate_missing,
}


def main(names: list[str]) -> int:
    miss_count = 0
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:

        def repeat_simulation(simulate: Callable[[int], Any], count: int = SURVEY_COUNT) -> list[Any]:
            return list(pool.map(simulate, range(count), chunksize=10))

        for name in names:
            for cells, passes in SECTIONS[name](repeat_simulation):
                texts = (f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells)
                print(f"| {' | '.join(texts)} |{'' if passes else ' MISSED'}", flush=True)
                miss_count += not passes
    return bool(miss_count)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:] or list(SECTIONS)))

"""Recovery of simulated effects: in the demo, and in the trials of `make validate`."""

import runpy

import numpy as np
import pandas as pd
import pytest

from benchmarks.intervals import CoverageScenario
from benchmarks.surveys import SurveySpec
from benchmarks.trials import TRIALS, Variant
from kda_helpers.analysis.advice.priorities import RECOMMENDED_ACTIONS
from kda_helpers.resources import DEMO_STUDY
from tests.support import ROOT, make_ratings, run_analysis

GENERATOR = runpy.run_path(str(ROOT / "data/generate.py"))


@pytest.fixture(scope="module")
def demo():
    return run_analysis(None, config=DEMO_STUDY, resamples=200)


def test_the_demo_finds_only_true_effects_with_their_signs(demo):
    true_effects, advice = GENERATOR["EFFECTS"] | GENERATOR["YES_NO_EFFECTS"], demo.advice
    significant = advice[advice["has_effect"]]
    assert {name for name, effect in true_effects.items() if abs(effect) > 0.1} <= set(significant.index)
    assert all(np.sign(true_effects[name]) == move for name, move in significant["move"].items())
    assert advice["action"][["value", "reliability"]].tolist() == ["improve", "protect"]
    assert advice["action"]["advertising"] not in RECOMMENDED_ACTIONS and demo.trust == "solid"


def test_the_demo_finds_one_shape(demo):
    assert demo.shapes[["driver", "shape", "knot"]].to_numpy().tolist() == [["reliability", "basic", 3]]


def test_the_demo_finds_only_true_differences(demo):
    significant = demo.differences.query("found")
    assert set(zip(significant["kind"], significant["by"], significant["driver"])) == {
        ("effect", "segment", "speed"),
        ("score", "brand", "value"),
        ("score", "brand", "reliability"),
        ("score", "wave", "support_speed"),
        ("outcome", "brand", ""),
        ("outcome", "wave", ""),
    }
    assert set(significant.query("by == 'wave'")["group"]) == {"2026 Q3"}


@pytest.mark.parametrize("name", TRIALS)
def test_each_trial_passes_on_twenty_surveys(name):
    """Twenty surveys can show only a gross failure, so the bounds are wide."""
    trial = TRIALS[name]
    rate = np.mean([trial.run(Variant(), seed) for seed in range(20)])
    if trial.min_rate is None:
        assert rate <= (0 if trial.is_forbidden else 0.2)
    else:
        assert rate >= trial.min_rate - 0.25


def test_intervals_of_prizes_and_differences_have_nominal_coverage():
    scenario = CoverageScenario("yes/no", 400, 8)
    truth = scenario.compute_truth()
    coverage = pd.concat([scenario.check_coverage(truth, seed) for seed in range(40)], axis=1)
    rates = coverage.mean(axis=1).groupby(level=0).mean()
    assert rates[["prize", "outcome", "score", "effect"]].between(0.91, 0.99).all()


def test_shapley_intervals_cover_with_thirty_drivers_and_300_rows():
    spec = SurveySpec(300, n_drivers=30, correlation=0.0)
    truth = 100 * np.square(spec.effects[:4]) / np.square(spec.effects).sum()
    settings = spec.get_settings() | {"resamples": 200, "exact_up_to": 8}
    tables = [run_analysis(spec.generate(seed), **settings).result().table[:4] for seed in range(40)]
    assert np.mean([(t["share_low"] <= truth) & (truth <= t["share_high"]) for t in tables]) >= 0.9


def test_only_methods_with_valid_coverage_have_share_intervals():
    methods = ["shapley", "johnson", "pearson", "spearman", "beta", "pratt", "usefulness"]
    table = run_analysis(make_ratings(), methods=methods, resamples=50).importance
    assert set(table.dropna(subset="share_low")["method"]) == {"shapley", "johnson"}


def test_the_sampling_error_is_in_points_of_share():
    spec = SurveySpec(300, n_drivers=10)
    survey, settings = spec.generate(0), spec.get_settings() | {"exact_up_to": 2}
    tables = [run_analysis(survey, **settings, seed=seed).result().table for seed in range(20)]
    std = np.std([table["share"] for table in tables], axis=0).mean()
    assert np.mean([table["sampling_error"] for table in tables]) == pytest.approx(std, rel=0.3)

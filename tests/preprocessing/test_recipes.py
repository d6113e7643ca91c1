"""Every recipe of docs/recipes.md runs, and does what its heading says."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest

from tests.support import ROOT, run_analysis

MARKDOWN = (ROOT / "docs/recipes.md").read_text()
BASE_SETTINGS, *RECIPES = map(tomllib.loads, re.findall(r"```toml\n(.*?)```", MARKDOWN, re.DOTALL))
RECIPES_BY_HEADING = dict(zip(re.findall(r"^## (.*)", MARKDOWN, re.MULTILINE), RECIPES, strict=True))


def approximate_mean(rows, values):
    """Return the weighted mean of `values` as a `pytest.approx`."""
    return pytest.approx(np.average(values, weights=rows["weight"]))


CHECKS = {
    "Only some people": lambda analysis, rows: set(rows["segment"]) == {"Home"} and rows["age"].max() == 44,
    "Top box": lambda analysis, rows: (
        analysis.standing["value"]["rate"] / 100 == approximate_mean(rows, rows["recommend"] > 8)
    ),
    "Several items as one driver, and age groups to compare": lambda analysis, rows: (
        [name for name in analysis.sample.driver_names if "support" in name] == ["support"]
        and list(analysis.comparisons[0].groups) == ["Younger", "Older"]
    ),
    "Weights that match the market": lambda analysis, rows: (
        np.average(rows["brand"] == "Brand A", weights=analysis.sample.weights)
        == pytest.approx(0.5, abs=0.01)
    ),
    "A sample that was drawn in strata": lambda analysis, rows: (
        analysis.sample.survey_design.degrees_of_freedom == len(rows) - 2
    ),
    "A report for each brand": lambda analysis, rows: (
        {result.segment for result in analysis.results} >= set(rows["brand"])
    ),
    "Our brand against a rival": lambda analysis, rows: (
        analysis.standing["value"]["mean"]
        == approximate_mean(focus := rows[rows["brand"] == "Brand A"], focus["recommend"])
    ),
    "Priorities by theme": lambda analysis, rows: (
        {"Network", "Price", "Support"} <= set(analysis.theme_advice.index)
    ),
    "Scores against expectations": lambda analysis, rows: (
        analysis.expectations["gap"]["speed"] == approximate_mean(rows, rows["speed"] - rows["expect_speed"])
    ),
}


@pytest.mark.parametrize("heading", RECIPES_BY_HEADING)
def test_recipe_has_its_documented_effect(heading):
    settings = BASE_SETTINGS | RECIPES_BY_HEADING[heading]
    data = pd.read_csv(ROOT / settings.pop("data"))
    if expectations := settings.get("expectations"):
        rng = np.random.default_rng(0)
        data = data.assign(**{name: rng.integers(1, 6, len(data)) for name in expectations.values()})
    analysis = run_analysis(data, **settings)
    assert CHECKS[heading](analysis, analysis.sample.data)

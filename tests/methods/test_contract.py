"""The invariants that every importance method satisfies, for linear and binary outcomes."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import kda_helpers as kda
from kda_helpers.core.result import IMPORTANCE_COLUMNS
from kda_helpers.methods import get_method, list_methods
from tests.support import make_ratings

DRIVERS = ["a", "b", "c", "plan", "minutes"]
BIVARIATE_METHODS = ("pearson", "spearman", "polychoric", "chi_square")
pytestmark = [
    pytest.mark.parametrize("name", list_methods()),
    pytest.mark.parametrize("model", ["linear", "binary"]),
]


def make_survey(model):
    """Make a weighted survey with three ratings, a category and a number."""
    rng, frame = np.random.default_rng(1), make_ratings(300, effects=(0.5, 0.35, 0.0))
    frame["plan"] = rng.choice(["basic", "plus", "top"], 300)
    frame["minutes"] = rng.normal(20, 5, 300)
    frame["w"] = rng.integers(1, 4, 300)
    frame["y"] = frame.pop("satisfaction") + (frame["plan"] == "top")
    return frame.assign(y=(frame["y"] > 3).astype(int)) if model == "binary" else frame


# Each variant maps a survey to a modified survey and its settings.
VARIANTS = {
    "baseline": lambda f: (f, {}),
    "unweighted": lambda f: (f, {"weight": False}),
    "constant weights": lambda f: (f.assign(w=7.5), {}),
    "scaled weights": lambda f: (f.assign(w=f["w"] * 1000), {}),
    "repeated rows": lambda f: (f.loc[f.index.repeat(f["w"])], {"weight": False}),
    "reordered": lambda f: (f[f.columns[::-1]], {"drivers": DRIVERS[::-1]}),
    "other units": lambda f: (f.assign(minutes=f["minutes"] * 6e4 + 1e6, b=f["b"] * 0.01), {}),
    "other reference": lambda f: (f.assign(plan=f["plan"].replace("basic", "zero")), {}),
    "controlled": lambda f: (
        f.assign(proxy=f["a"] + f["y"] + np.random.default_rng(2).normal(0, 0.3, 300)),
        {"controls": ["proxy"]},
    ),
    "clustered": lambda f: (
        pd.concat([f] * 3).assign(respondent=np.tile(f.index, 3)),
        {"respondent": "respondent"},
    ),
}


@cache
def analyze_variant(model, variant):
    frame, settings = VARIANTS[variant](make_survey(model))
    defaults = {"outcome": "y", "drivers": DRIVERS, "weight": "w", "resamples": 200}
    return kda.analyze(frame, **defaults | settings)


def get_shares(name, model, variant):
    return analyze_variant(model, variant).result(name).table["share"].sort_index().to_numpy()


def test_each_driver_gets_one_share_and_they_sum_to_100(name, model):
    table = analyze_variant(model, "baseline").importance.query("method == @name")
    assert list(table.columns) == IMPORTANCE_COLUMNS and list(table["driver"]) == DRIVERS
    assert table["share"].sum() == pytest.approx(100) and (table["share"] >= 0).all()
    assert not ((table["share"] < table["share_low"]) | (table["share"] > table["share_high"])).any()
    assert table.set_index("driver")["share"]["a"] > table.set_index("driver")["share"]["c"]


@pytest.mark.parametrize("variant", ["scaled weights", "reordered", "other units", "other reference"])
def test_shares_are_invariant_to_order_units_and_reference_level(name, model, variant):
    assert get_shares(name, model, variant) == pytest.approx(get_shares(name, model, "baseline"), abs=1e-5)


def test_constant_weights_equal_no_weights(name, model):
    assert get_shares(name, model, "constant weights") == pytest.approx(
        get_shares(name, model, "unweighted"), abs=1e-8
    )


def test_integer_weights_equal_repeated_rows(name, model):
    assert get_shares(name, model, "baseline") != pytest.approx(
        get_shares(name, model, "unweighted"), abs=0.01
    )
    if get_method(name).family not in ("Trees", "Selection"):  # these depend on the number of rows too
        assert get_shares(name, model, "baseline") == pytest.approx(
            get_shares(name, model, "repeated rows"), abs=1e-4
        )


def test_method_adjusts_for_controls_or_adds_a_note(name, model, assert_wording):
    baseline, controlled = (
        analyze_variant(model, variant).result(name) for variant in ("baseline", "controlled")
    )
    assert "proxy" not in controlled.table.index
    if name in BIVARIATE_METHODS:
        if "partial" not in controlled.table:
            assert_wording(note for note in controlled.notes if note not in baseline.notes)
    else:
        assert controlled.table["estimate"]["a"] != pytest.approx(baseline.table["estimate"]["a"], rel=0.01)


def test_duplicating_rows_within_respondents_adds_no_precision(name, model):
    baseline, tripled = (
        analyze_variant(model, variant).result(name) for variant in ("baseline", "clustered")
    )
    if baseline.draws is not None:
        assert tripled.draws.std(axis=0) == pytest.approx(baseline.draws.std(axis=0), rel=0.02)
    elif name == "chi_square":
        assert list(tripled.table["design_effect"]) == pytest.approx(
            list(3 * baseline.table["design_effect"]), rel=0.1
        )
    elif "held_out_r_squared" in baseline.fit:
        assert tripled.fit["held_out_r_squared"] < baseline.fit["held_out_r_squared"] + 0.1
    else:
        assert list(tripled.table["share"]) == pytest.approx(list(baseline.table["share"]), abs=1e-3)

"""Rankings compared across outcomes."""

import numpy as np
import pytest

import kda_helpers as kda
from kda_helpers.analysis.comparisons.outcomes import find_exclusive_drivers, rank_by_outcome
from tests.support import (
    get_data_path,
    make_ratings,
)


@pytest.mark.shared
def test_candy_is_ranked_separately_for_wins_and_price():
    analysis = kda.analyze(
        get_data_path("candy.csv"), outcome=["winpercent", "pricepercent"], methods=["shapley"]
    )
    table = rank_by_outcome(analysis.samples)
    wins, price = (
        table.query("outcome == @name").set_index("driver")["share"] for name in analysis.study.outcome
    )
    assert list(wins.index[:2]) == ["chocolate", "peanutyalmondy"] and "pricepercent" not in wins
    assert price.index[0] == "bar" and price["pluribus"] < 4


def test_drivers_of_only_one_outcome_are_found():
    frame = make_ratings(800, seed=1, halo=0).assign(
        spend=lambda f: f["c"] + np.random.default_rng(2).normal(size=800)
    )
    table = rank_by_outcome(
        kda.analyze(frame, outcome=["satisfaction", "spend"], methods=["shapley"]).samples
    )
    assert find_exclusive_drivers(table, "satisfaction", "spend") == ["a", "b"]
    assert find_exclusive_drivers(table, "spend", "satisfaction") == ["c"]

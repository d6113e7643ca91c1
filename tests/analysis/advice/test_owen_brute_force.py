"""Owen values, against an enumeration of the orderings."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import kda_helpers as kda
from benchmarks.surveys import SurveySpec
from kda_helpers.analysis.advice.owen_values import compute_owen_values
from kda_helpers.models import shapley_game
from kda_helpers.stats import subsets
from tests.stats.brute_force import average_ordering_gains
from tests.support import make_sample


@pytest.mark.parametrize("binary", [False, True])
def test_owen_values_average_the_orderings_that_keep_themes_together(binary):
    spec = SurveySpec(300, n_drivers=5, binary=binary)
    themes = {"first": ["x1", "x4"], "second": ["x2", "x3"]}
    sample = make_sample(spec.generate(8), **spec.get_settings(), themes=themes, resamples=0)
    fits = (
        shapley_game.get_shapley_values(sample).subset_r_squared
        if binary
        else subsets.compute_subset_fits(shapley_game.get_partial_covariance(sample)[None], [1] * 5)[:, 0]
    )
    orderings = [
        o for o in permutations(range(5)) if abs(o.index(0) - o.index(3)) == abs(o.index(1) - o.index(2)) == 1
    ]
    expected = average_ordering_gains(lambda players: fits[sum(1 << player for player in players)], orderings)
    table, error = compute_owen_values(sample, kda.importance(sample, "shapley"))
    assert error is None and list(table["estimate"][spec.names]) == pytest.approx(expected, abs=1e-10)


def test_five_near_duplicate_items_do_not_inflate_a_theme():
    rng = np.random.default_rng(0)
    service, price = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 5000).T
    survey = pd.DataFrame({f"service{i}": service + rng.normal(0, 0.1, 5000) for i in range(5)})
    survey = survey.assign(price=price, y=service + price + rng.normal(size=5000))
    sample = make_sample(survey, outcome="y", themes={"Service": ["service*"]}, resamples=0)
    table = compute_owen_values(sample, kda.importance(sample, "shapley"))[0]
    assert table["share"]["price"] == pytest.approx(50, abs=2) and table["plain_share"]["price"] < 35

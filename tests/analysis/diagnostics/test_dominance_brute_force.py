"""Complete dominance, against an enumeration of the subsets."""

from itertools import permutations

import numpy as np

from benchmarks.surveys import SurveySpec
from kda_helpers.analysis.diagnostics.dominance import tabulate_dominance
from kda_helpers.stats import subsets
from tests.stats.brute_force import compute_r_squared
from tests.support import make_sample


def test_complete_dominance_equals_checking_every_subset():
    spec = SurveySpec(200, n_drivers=5)
    survey = spec.generate(9)
    corr = survey[[*spec.names, "y"]].corr().to_numpy()
    table = (
        tabulate_dominance(make_sample(survey, **spec.get_settings(), resamples=0))
        .loc[spec.names, spec.names]
        .to_numpy()
    )
    for i, j in permutations(range(5), 2):
        others = [
            list(np.flatnonzero(mask)) for mask in subsets.get_subset_masks(5) if not mask[i] and not mask[j]
        ]
        assert table[i, j] == all(
            compute_r_squared(corr, [*rest, i]) > compute_r_squared(corr, [*rest, j]) for rest in others
        )

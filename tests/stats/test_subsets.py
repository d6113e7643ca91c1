"""The elimination over all subsets, against brute force."""

from itertools import permutations

import numpy as np
import pytest

from kda_helpers.stats import subsets
from kda_helpers.stats.moments import make_group_slices
from kda_helpers.stats.orderings import compute_ordering_gains
from tests.stats.brute_force import average_ordering_gains, compute_r_squared


def make_correlation_matrix(n_columns, seed=0):
    rng = np.random.default_rng(seed)
    return np.corrcoef(rng.normal(size=(n_columns + 1, 200)) + rng.normal(size=200))


@pytest.mark.parametrize("group_sizes", [[1], [1, 1], [1] * 5, [3, 1, 2, 1], [1, 2, 2, 3, 1]])
def test_elimination_and_cholesky_equal_the_mean_over_all_orderings(group_sizes):
    corr, orderings = make_correlation_matrix(sum(group_sizes)), list(permutations(range(len(group_sizes))))
    columns = [list(range(group.start, group.stop)) for group in make_group_slices(group_sizes)]
    expected = average_ordering_gains(
        lambda players: compute_r_squared(corr, [c for p in players for c in columns[p]]), orderings
    )
    assert subsets.compute_conditional_dominance(corr, group_sizes).mean(axis=1) == pytest.approx(
        expected, abs=1e-12
    )
    assert compute_ordering_gains(corr[None], group_sizes, np.array(orderings))[0].mean(
        axis=0
    ) == pytest.approx(expected, abs=1e-8)


def test_splitting_into_jobs_does_not_change_the_gains():
    corr = make_correlation_matrix(14)
    expected = subsets.average_gains_by_size(subsets.compute_subset_fits(corr[None], [1] * 14)[:, 0], 14)
    actual = subsets.compute_conditional_dominance(corr, [1] * 14, max_players=11)
    assert actual == pytest.approx(expected, abs=1e-12)

"""The sampled orderings, and the gradients of their gains."""

import numpy as np
import pytest

from kda_helpers.stats.moments import get_upper_indices
from kda_helpers.stats.orderings import (
    compute_gain_gradients,
    compute_ordering_gains,
    draw_balanced_orderings,
    draw_mirrored_orderings,
)


def test_gain_gradients_match_finite_differences():
    rng, group_sizes = np.random.default_rng(0), [1, 3, 1, 2]
    cov, perturbation = (
        np.cov(rng.normal(size=(8, 8)) @ rng.normal(size=(8, 40))),
        np.cov(rng.normal(size=(8, 9))),
    )
    cov += np.eye(8)
    orderings = draw_balanced_orderings(np.arange(4), rng)
    gradients, upper = compute_gain_gradients(cov, group_sizes, orderings), get_upper_indices(8)
    before, after = compute_ordering_gains(
        np.array([cov, cov + 1e-6 * perturbation]), group_sizes, orderings
    ).mean(axis=1)
    assert gradients @ cov.take(upper) == pytest.approx(before, rel=1e-4)
    assert gradients @ perturbation.take(upper) == pytest.approx((after - before) / 1e-6, abs=1e-4)


@pytest.mark.parametrize("count", [2, 7, 12])
def test_a_mirrored_square_has_every_player_in_every_position(count):
    square = draw_mirrored_orderings(10 + np.arange(count), np.random.default_rng(count))
    assert (np.sort(square, axis=1) == 10 + np.arange(count)).all()
    assert (square[::2] == square[1::2, ::-1]).all()
    assert all(len(set(position)) == count for position in square.T[[0, -1] if count % 2 else slice(None)])

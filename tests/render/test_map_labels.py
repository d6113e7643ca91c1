"""The placement of labels on the priority map."""

import numpy as np
import pytest

from kda_helpers.render.label_placement import position_labels


@pytest.mark.parametrize("seed", range(10))
def test_map_labels_never_overlap(seed):
    rng, plot_size = np.random.default_rng(seed), (440, 300)
    points = np.clip(rng.normal((220, 40), (seed * 10, seed * 3), (30, 2)), 0, plot_size)
    sizes = np.column_stack([np.where(np.arange(30) < 12, rng.uniform(40, 170, 30), 15), np.full(30, 12.4)])
    centers, _ = position_labels(points, sizes, plot_size, np.array([220, 60]))
    overlaps = (np.abs(centers[:, None] - centers) < (sizes[:, None] + sizes) / 2).all(axis=2)
    assert overlaps.sum() == 30 and ((centers >= sizes / 2) & (centers <= plot_size - sizes / 2)).all()

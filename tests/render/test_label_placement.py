"""The positions of the priority map's points and labels."""

import numpy as np
import pandas as pd
import pytest

from kda_helpers.render.label_placement import compute_map_layout
from kda_helpers.report.blocks import Quadrants
from kda_helpers.report.exhibits.priority_map import build_priority_map
from tests.render.support import LONG_LABEL
from tests.support import make_ratings, run_analysis


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("plot", [(235, 290), (540, 290)])
def test_no_map_label_is_truncated_or_overlaps_anything(seed, plot):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 16)
    labels = [" ".join(LONG_LABEL.split()[: rng.integers(1, 13)]) for _ in range(count)]
    x, y = rng.normal(60, 4, count), np.sort(rng.exponential(5, count))[::-1]
    points = pd.DataFrame({"number": range(1, count + 1), "label": labels, "x": x, "y": y})
    layout = compute_map_layout(Quadrants("", points, (), (x.mean(), y.mean()), ()), plot, 11)
    for number, (text, label) in enumerate(zip(layout.texts, labels, strict=True), 1):
        assert text.replace("\n", " ") in (str(number), f"{number} {label}")
    low, high = layout.centers - layout.sizes / 2, layout.centers + layout.sizes / 2
    assert (low >= 0).all() and (high <= plot).all()
    assert ((low[:, None] < high) & (low < high[:, None])).all(axis=2).sum() == count
    assert not ((low[:, None] < layout.points + 5) & (layout.points - 5 < high[:, None])).all(axis=2).any()


@pytest.mark.parametrize("seed", range(6))
def test_each_point_on_the_map_lies_in_the_quadrant_of_its_action(seed):
    rng, frame = np.random.default_rng(seed), make_ratings(500, seed, effects=(0.5, 0.45, -0.4, 0.3, 0.1, 0))
    for name in "abcdef":
        frame[name] = (frame[name] + rng.integers(-1, 2) * (rng.random(500) < 0.5)).clip(1, 5)
    frame["twin"] = frame["a"].where(rng.random(500) < 0.97, 3)
    analysis = run_analysis(frame, resamples=100)
    chart = build_priority_map(analysis.sample, analysis.advice, "")
    for point in chart.frame.itertuples():
        upper = "Improve" if point.x < chart.thresholds[0] else "Protect"
        assert point.group in (
            [upper] if point.y >= chart.thresholds[1] else ["Lower priority", "No clear link"]
        )
    assert {"Improve", "Protect"} & set(chart.frame["group"])


def test_a_long_word_on_the_map_is_never_broken():
    points = pd.DataFrame({"number": [1], "label": ["Kundendiensterreichbarkeit"], "x": [50], "y": [9]})
    layout = compute_map_layout(Quadrants("", points, (), (60, 5), ()), (540, 290), 11, max_length=14)
    assert layout.texts == ["1 Kundendiensterreichbarkeit"]

"""The report that the renderers' tests share."""

import numpy as np
import pytest

from tests.render.support import LONG_LABEL
from tests.support import make_ratings, make_report


@pytest.fixture(scope="session")
def report():
    frame = make_ratings(600, effects=(0.6, 0.4, 0.25))
    frame["b"] = (frame["b"] - 1).clip(1)
    frame["region"] = np.where(frame["a"] + np.arange(600) % 4 > 4, "North", "=South")
    settings = {"labels": {"c": LONG_LABEL}, "methods": ["shapley"], "resamples": 100, "title": "Shops"}
    return make_report(frame, **settings)[0]

"""Curves and interactions that are added to a linear outcome are detected, and none is detected otherwise."""

import pytest

from benchmarks.surveys import SurveySpec
from kda_helpers.analysis.advice.nonlinearity import find_shapes
from kda_helpers.report.sections.methods import describe_shapes
from tests.support import make_sample

SHAPE_COLUMNS = ["driver", "other", "shape"]


def make_sample_with_term(compute_term, seed=0, is_binary=False):
    """Make a sample whose outcome is linear in the drivers, plus `compute_term(frame)`."""
    spec = SurveySpec(1500, n_drivers=5, effects=(0.3, 0.0, 0.3, 0.3))
    frame = spec.generate(seed)
    frame["y"] += compute_term(frame)
    if is_binary:
        frame["y"] = frame["y"] > 0.5
    return make_sample(frame, **spec.get_settings(), resamples=0)


@pytest.mark.parametrize("is_binary", [False, True])
def test_u_shape_is_detected_and_described(is_binary, assert_wording):
    sample = make_sample_with_term(lambda f: 0.4 * f["x2"] ** 2, is_binary=is_binary)
    shapes = find_shapes(sample)
    assert shapes[SHAPE_COLUMNS].to_numpy().tolist() == [["x2", "", "u_shape"]]
    assert_wording(describe_shapes(sample, shapes)[0])


def test_interaction_is_detected_and_described(assert_wording):
    sample = make_sample_with_term(lambda f: 0.6 * f["x3"] * f["x4"])
    shapes = find_shapes(sample)
    assert shapes[SHAPE_COLUMNS].to_numpy().tolist() == [["x3", "x4", "reinforce"]]
    assert_wording(describe_shapes(sample, shapes)[0])


@pytest.mark.parametrize("is_binary", [False, True])
def test_linear_outcome_gives_no_shape(is_binary):
    assert all(find_shapes(make_sample_with_term(lambda f: 0, seed, is_binary)).empty for seed in range(8))

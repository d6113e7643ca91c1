"""The SHAP values of a linear regression."""

import numpy as np
import pytest

from kda_helpers.models.shap_values import explain_linear
from tests.support import make_ratings, make_sample


def test_linear_shap_equals_its_closed_form_and_sums_to_the_prediction():
    rng, n_rows = np.random.default_rng(0), 600
    frame = make_ratings(n_rows).assign(
        plan=rng.choice(list("pqr"), n_rows), tenure=rng.normal(size=n_rows), w=rng.uniform(0.5, 2, n_rows)
    )
    sample = make_sample(frame, drivers=["a", "b", "c", "plan"], controls=["tenure"], weight="w", resamples=0)
    x, root_weights = np.column_stack([np.ones(len(sample)), sample.build_design()]), np.sqrt(sample.weights)
    coefficients = np.linalg.lstsq(x * root_weights[:, None], sample.y * root_weights)[0]
    by_column = (x - np.average(x, axis=0, weights=sample.weights)) * coefficients
    expected = np.column_stack([by_column[:, 2:5], by_column[:, 5:].sum(axis=1)])
    explanation = explain_linear(sample)
    assert explanation.values == pytest.approx(expected, abs=1e-10)
    assert explanation.predictions == pytest.approx(x @ coefficients, abs=1e-10)

"""The share of variance that the report attributes to a model."""

import pytest
import statsmodels.api as sm

from kda_helpers.models.regression import compute_variance_explained
from tests.support import make_ratings, run_analysis


def test_an_ordered_logit_explains_about_as_much_variance_as_ols():
    frame = make_ratings(1500, effects=(0.8, 0.5, 0.3))
    linear, ordinal = (
        compute_variance_explained(run_analysis(frame, model=model).sample) for model in ("linear", "ordinal")
    )
    assert linear == pytest.approx(
        sm.OLS(frame["satisfaction"], sm.add_constant(frame[list("abc")])).fit().rsquared
    )
    assert ordinal == pytest.approx(linear, abs=0.02)

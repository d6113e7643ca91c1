"""The methods' results on duplicate drivers, separation and outcomes to which a method does not apply."""

import numpy as np
import pytest

import kda_helpers as kda
from kda_helpers.analysis.diagnostics.collinearity import compute_vif
from kda_helpers.models.logistic import get_logit_models
from tests.support import get_data_path, make_ratings, make_sample, run_analysis


def test_duplicate_drivers_are_flagged_and_get_equal_shares():
    sample = make_sample(make_ratings().assign(duplicate=lambda f: f["a"]), resamples=50)
    for name in ("shapley", "johnson"):
        result = kda.importance(sample, name)
        assert result.table["share"]["a"] == pytest.approx(result.table["share"]["duplicate"])
        assert result.table["estimate"].sum() == pytest.approx(result.fit["r_squared"])
    assert list(compute_vif(sample).query("dependent").index) == ["a", "duplicate"]
    assert kda.importance(sample, "usefulness").table["estimate"]["a"] == pytest.approx(0, abs=1e-10)


def test_separation_and_rare_events_give_finite_estimates_and_notes(assert_wording):
    frame = make_ratings(200).assign(flag=np.arange(200) < 8)
    frame["churn"] = (frame["flag"] | (np.arange(200) % 25 == 0)).astype(int)
    analysis = kda.analyze(frame, outcome="churn", drivers=["a", "b", "flag"], methods=["beta", "shapley"])
    shapley, beta = analysis.result(), analysis.result("beta")
    assert get_logit_models(analysis.sample)[0].is_separated and analysis.sample.y.sum() == 15
    assert_wording(note for note in beta.notes if note in analysis.notes)
    assert np.isfinite(analysis.importance["estimate"]).all()
    assert np.isfinite(shapley.table[["share_low", "share_high"]]).all(axis=None)
    assert shapley.ranked.index[0] == "flag" and beta.table["coefficient"]["flag"] < 15


def test_inapplicable_method_is_skipped_with_a_reason(assert_wording):
    analysis = run_analysis(get_data_path("mtcars.csv"), outcome="hp", methods=["chi_square", "shapley"])
    assert set(analysis.importance["method"]) == {"shapley"}
    assert_wording(analysis.not_applicable["chi_square"])

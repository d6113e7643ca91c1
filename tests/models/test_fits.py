"""Regression coefficients and standard errors, against statsmodels and formulas."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

import kda_helpers as kda
from benchmarks.surveys import SurveySpec
from kda_helpers.models.fits import fit_linear
from kda_helpers.models.logistic import fit_subsets_approx, get_logit_models
from kda_helpers.models.regression import fit_regression
from tests.stats.test_design import SETTINGS, make_clustered_survey
from tests.support import make_brand_survey, make_ratings, make_sample

ATTRIBUTES = ["trust", "service", "easy", "popular"]


@pytest.mark.parametrize("respondent", ["id", False])
def test_linear_errors_are_clustered_by_respondent_or_else_hc3(respondent):
    frame = make_brand_survey()
    options = (
        {"cov_type": "cluster", "cov_kwds": {"groups": frame["id"]}} if respondent else {"cov_type": "HC3"}
    )
    fit = sm.OLS(frame["satisfaction"], sm.add_constant(frame[ATTRIBUTES])).fit(**options)
    table = kda.importance(make_sample(frame, resamples=0, respondent=respondent), "beta").table
    assert table["standard_error"].to_dict() == pytest.approx(fit.bse[ATTRIBUTES].to_dict(), abs=1e-8)


def test_logistic_errors_by_respondent_match_statsmodels():
    spec = SurveySpec(400, n_drivers=3, binary=True, repeats=2)
    survey = spec.generate(4)
    fit = sm.Logit(survey["y"], sm.add_constant(survey[spec.names])).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": survey["person"]}
    )
    actual = kda.analyze(survey, **spec.get_settings() | {"methods": ["beta"]}).result("beta")
    assert list(actual.table["standard_error"]) == pytest.approx(list(fit.bse[1:]), rel=1e-6)
    assert list(actual.tables["coefficients"]["odds_ratio"]) == pytest.approx(
        list(np.exp(fit.params[1:])), rel=1e-6
    )


def test_logistic_errors_by_cluster_match_statsmodels():
    frame = make_clustered_survey().eval("y = y > 0")
    expected = sm.Logit(frame["y"], sm.add_constant(frame[["a", "b"]])).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": frame["school"], "use_correction": False}
    )
    actual = fit_regression(make_sample(frame, **SETTINGS, cluster="school"))
    assert list(actual.standard_errors) == pytest.approx(list(expected.bse[1:] * np.sqrt(30 / 29)), rel=1e-5)


@pytest.mark.parametrize("use_leverage", [False, True])
def test_logistic_errors_are_hc1_and_with_leverage_also_hc2(use_leverage):
    frame = make_clustered_survey(4).eval("y = y > 0")
    x = sm.add_constant(frame[["a", "b"]])
    fit = sm.GLM(frame["y"].astype(int), x, sm.families.Binomial()).fit(tol=1e-12)
    leverage = fit.get_hat_matrix_diag() if use_leverage else 0
    influence = x.mul(fit.resid_response / np.sqrt(1 - leverage), axis=0) @ fit.cov_params()
    expected = np.sqrt((influence**2).sum() * 80 / 77)
    actual = fit_regression(make_sample(frame, **SETTINGS), use_leverage)
    assert list(actual.standard_errors) == pytest.approx(list(expected[1:]), rel=1e-5)


def test_ordered_logit_equals_statsmodels():
    survey = make_ratings(500)
    fit = OrderedModel(survey["satisfaction"], survey[["a", "b", "c"]], distr="logit").fit(
        method="newton", disp=0, cov_type="HC0"
    )
    actual = kda.importance(make_sample(survey, model="ordinal"), "beta").table
    assert list(actual["coefficient"]) == pytest.approx(list(fit.params[:3]), abs=1e-5)
    assert list(actual["standard_error"]) == pytest.approx(list(fit.bse[:3]), rel=0.02)


def test_leverage_corrected_errors_by_cluster_equal_the_jackknife():
    frame = make_clustered_survey(12)
    fits = [
        np.linalg.lstsq(sm.add_constant(rest[["a", "b"]]), rest["y"])[0][1:]
        for rest in (frame[frame["school"] != school] for school in range(12))
    ]
    actual = fit_linear(make_sample(frame, **SETTINGS, cluster="school"), use_leverage=True)
    assert list(actual.standard_errors) == pytest.approx(list(np.sqrt(11) * np.std(fits, axis=0)))


def test_approximate_subset_fits_are_near_statsmodels_in_every_imputation():
    spec = SurveySpec(700, n_drivers=10, binary=True, answers="ratings", missing=0.15, correlation=0.6)
    sample = kda.analyze(spec.generate(4), **spec.get_settings(), resamples=0).sample
    masks = np.random.default_rng(0).random((12, 10)) < 0.5
    fits = fit_subsets_approx(get_logit_models(sample), masks)[1]
    assert len(fits) == 5
    for imputation, actual in enumerate(fits):
        x = sample.build_design(imputation)
        exact = [sm.Logit(sample.y, sm.add_constant(x[:, mask])).fit(disp=0).prsquared for mask in masks]
        assert actual == pytest.approx(exact, abs=1e-3 if imputation else 5e-5)

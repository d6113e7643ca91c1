"""Each sandwich estimator, against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm

from kda_helpers.core.survey_design import SurveyDesign
from kda_helpers.stats.covariance import MAX_CR3_CLUSTERS, compute_covariance

N_ROWS = 420


@pytest.fixture
def data():
    """Return the design matrix, outcome and weights of a heteroskedastic regression."""
    rng = np.random.default_rng(0)
    x = sm.add_constant(rng.standard_t(4, (N_ROWS, 2)))
    return x, x @ [1, 2, 0] + rng.normal(size=N_ROWS) * np.abs(x[:, 1]), rng.uniform(0.5, 2, N_ROWS)


def compute_wls_covariance(x, y, weights, cov_type, n_clusters=N_ROWS, strata=()):
    """Call `compute_covariance` for weighted least squares, with row i in cluster i % `n_clusters`."""
    fit, clusters = sm.WLS(y, x, weights).fit(), np.arange(N_ROWS) % n_clusters
    design = SurveyDesign(weights, clusters, clusters, clusters, n_clusters, np.array(strata, dtype=int))
    scores, root = x * (weights * fit.resid)[:, None], x * np.sqrt(weights)[:, None]
    return compute_covariance(scores, fit.normalized_cov_params, root, design, cov_type)


@pytest.mark.parametrize("cov_type", ["HC1", "HC2", "HC3", "cluster"])
def test_covariance_matches_statsmodels(data, cov_type):
    options = {"groups": np.arange(N_ROWS) % 12} if cov_type == "cluster" else {}
    expected = sm.WLS(data[1], data[0], data[2]).fit(cov_type=cov_type, cov_kwds=options).cov_params()
    assert compute_wls_covariance(*data, cov_type, 12) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("n_clusters", "strata"), [(N_ROWS, []), (12, []), (12, [0] * 12)])
def test_design_covariance_in_one_stratum_is_the_scaled_uncorrected_sandwich(data, n_clusters, strata):
    options = {"groups": np.arange(N_ROWS) % n_clusters, "use_correction": False}
    uncorrected = sm.WLS(data[1], data[0], data[2]).fit(cov_type="cluster", cov_kwds=options).cov_params()
    actual = compute_wls_covariance(*data, "design", n_clusters, strata)
    assert actual == pytest.approx(uncorrected * n_clusters / (n_clusters - 1), rel=1e-9)


def test_cr3_equals_the_leave_one_cluster_out_jackknife(data):
    x, y, weights = data
    masks = [np.arange(N_ROWS) % 12 != cluster for cluster in range(12)]
    estimates = [sm.WLS(y[rows], x[rows], weights[rows]).fit().params for rows in masks]
    expected = 11 * np.cov(estimates, rowvar=False, ddof=0)
    assert compute_wls_covariance(*data, "CR3", 12, [0] * 12) == pytest.approx(expected, rel=1e-9)


def test_cr3_is_not_applied_to_many_clusters(data):
    design = MAX_CR3_CLUSTERS + 1, [0] * (MAX_CR3_CLUSTERS + 1)
    expected = compute_wls_covariance(*data, "design", *design)
    assert compute_wls_covariance(*data, "CR3", *design) == pytest.approx(expected)


@pytest.mark.parametrize("cov_type", ["HC2", "HC3"])
def test_an_outlier_with_leverage_near_one_gets_the_full_correction(data, cov_type):
    x, y, weights = data
    x[0, 2] = 5000
    fit = sm.WLS(y, x, weights).fit(cov_type=cov_type)
    assert weights[0] * x[0] @ fit.normalized_cov_params @ x[0] > 0.999
    assert compute_wls_covariance(x, y, weights, cov_type) == pytest.approx(fit.cov_params(), rel=1e-6)


@pytest.mark.parametrize("cov_type", ["HC2", "HC3"])
def test_a_row_with_leverage_one_does_not_affect_the_other_parameters(data, cov_type):
    x, y, weights = data
    expected = sm.WLS(y[1:], x[1:], weights[1:]).fit(cov_type=cov_type).cov_params()
    actual = compute_wls_covariance(np.column_stack([x, np.arange(N_ROWS) == 0]), y, weights, cov_type)
    assert np.isfinite(actual).all() and actual[:3, :3] == pytest.approx(expected, rel=1e-8)

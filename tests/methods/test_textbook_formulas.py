"""Methods on synthetic data, against SciPy, statsmodels and formulas. R checks them only on public files."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import kda_helpers as kda
from benchmarks.surveys import SurveySpec
from tests.support import make_brand_survey, make_ratings, make_sample


def compute_importance_table(frame, method, **settings):
    return kda.importance(make_sample(frame, resamples=0, **settings), method).table


def test_chi_square_matches_scipy():
    frame = make_brand_survey(300).assign(satisfaction=lambda f: (f["satisfaction"] > 3).astype(int))
    frame["plan"] = np.where(frame["trust"] & frame["easy"], "top", np.resize(["basic", "plus", "top"], 300))
    table = compute_importance_table(
        frame, "chi_square", drivers=["trust", "popular", "plan"], respondent=False
    )
    assert len(table) == 3
    for driver, actual in table.iterrows():
        counts = pd.crosstab(frame[driver], frame["satisfaction"])
        plain, yates = (stats.chi2_contingency(counts, correction=choice) for choice in (False, True))
        expected = {
            "estimate": plain.statistic,
            "df": plain.dof,
            "p_value": plain.pvalue,
            "chi_square_yates": yates.statistic,
            "p_value_yates": yates.pvalue,
            "min_expected": plain.expected_freq.min(),
            "cramers_v": stats.contingency.association(counts),
        }
        assert actual[list(expected)].to_dict() == pytest.approx(expected, rel=1e-8, abs=0)


def test_polychoric_maximizes_the_bivariate_normal_likelihood():
    frame = make_ratings()
    counts = pd.crosstab(frame["a"], frame["satisfaction"]).to_numpy()
    thresholds = [
        np.r_[-8, stats.norm.ppf(counts.sum(axis=axis).cumsum()[:-1] / len(frame)), 8] for axis in (1, 0)
    ]
    corners = np.dstack(np.meshgrid(*thresholds, indexing="ij"))

    def compute_loss(rho):
        cdf = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(corners)
        return -(counts * np.log(np.diff(np.diff(cdf, axis=0), axis=1))).sum()

    expected = optimize.minimize_scalar(compute_loss, bounds=(0, 0.9), options={"xatol": 1e-8}).x
    assert compute_importance_table(frame, "polychoric")["estimate"]["a"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_a_weighted_correlation_is_that_of_repeated_rows(method):
    frame = make_ratings().assign(weight=1 + np.arange(400) % 3)
    repeated = frame.loc[frame.index.repeat(frame["weight"])]
    assert list(compute_importance_table(frame, method, weight="weight")["estimate"]) == pytest.approx(
        list(repeated.corr(method)["satisfaction"][:3]), abs=1e-8
    )


def test_logistic_stepwise_reports_statsmodels_aic():
    spec = SurveySpec(500, n_drivers=14, binary=True)
    survey = spec.generate(7)
    result = kda.analyze(survey, **spec.get_settings() | {"methods": ["stepwise"]}, resamples=0).result(
        "stepwise"
    )
    kept = list(result.table.index[result.table["both"]])
    expected = sm.Logit(survey["y"], sm.add_constant(survey[kept])).fit(disp=0).aic
    assert result.tables["paths"].query("search == 'both'")["aic"].iloc[-1] == pytest.approx(
        expected, abs=1e-4
    )
    assert {"x1", "x2"} <= set(kept)

"""Clusters and strata apply to every margin, test, resample and fold."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import kda_helpers as kda
from kda_helpers.errors import InputError
from kda_helpers.models.regression import fit_regression
from kda_helpers.models.tree_data import get_tree_data
from kda_helpers.stats.resampling import compute_kish_size, draw_bootstrap_counts
from tests.methods.test_reference import REFERENCE_CASES
from tests.reading_support import lower_size_thresholds
from tests.support import get_data_path, make_brand_survey, make_report, make_sample, run_analysis

SETTINGS = {"outcome": "y", "drivers": ["a", "b"]}


def make_clustered_survey(n_clusters=30, cluster_size=20, seed=0):
    """Simulate pupils with a random effect of their school. `kind` is a school attribute with no effect."""
    rng = np.random.default_rng(seed)
    school = np.repeat(np.arange(n_clusters), cluster_size)
    a, b, noise = rng.normal(size=(3, n_clusters))[:, school] + rng.normal(size=(3, len(school)))
    kind = np.where(school % 2, "Town", "Country")
    return pd.DataFrame({"a": a, "b": b, "y": a + 0.5 * b + noise, "school": school, "kind": kind})


@pytest.mark.parametrize("case", ["schools_clustered", "schools_stratified", "schools_raked"])
@pytest.mark.shared
def test_means_errors_and_weights_match_r(case):
    expected = REFERENCE_CASES[case]
    analysis = kda.analyze(get_data_path(expected["data"]), **expected["study"], methods=["shapley", "beta"])
    mean, weights, beta = expected["mean"], analysis.sample.weights, analysis.result("beta").table
    mean_with_bounds = [mean["value"], mean["low"], mean["high"]]
    assert list(analysis.standing.loc["mean"]) == pytest.approx(mean_with_bounds, abs=1e-6, rel=0)
    assert [weights.min(), weights.max(), compute_kish_size(weights)] == pytest.approx(
        list(expected["weights"].values()), abs=1e-6, rel=0
    )
    for column, key in (("coefficient", "value"), ("standard_error", "standard_error")):
        assert beta[column].to_dict() == pytest.approx(expected["coefficients"][key], abs=1e-6, rel=0)


def fit_linearized(frame, x, units, strata):
    """Fit weighted least squares, with the errors for `units` drawn with replacement within `strata`."""
    fit = sm.WLS(frame["y"], x, frame["w"]).fit()
    influence = x.mul(frame["w"] * fit.resid, axis=0) @ fit.normalized_cov_params
    by_stratum = influence.groupby([strata, units]).sum().groupby(level=0)
    return fit.params, np.sqrt((by_stratum.var() * by_stratum.count()).sum())


@pytest.mark.parametrize("cluster", ["school", False])
@pytest.mark.parametrize("strata", ["kind", False])
def test_design_based_errors_equal_taylor_linearization(cluster, strata):
    frame = make_clustered_survey().assign(w=np.random.default_rng(1).uniform(0.5, 3, 600))
    settings = {"weight": "w", "cluster": cluster, "strata": strata}
    analysis = run_analysis(frame, outcome="y", drivers=["a", "b"], methods=["shapley", "beta"], **settings)
    units, stratum_codes = frame.get(cluster, frame.index.to_series()), frame.get(strata, 0 * frame["school"])
    x, beta = sm.add_constant(frame[["a", "b"]]), analysis.result("beta").table
    slopes, errors = fit_linearized(frame, x, units, stratum_codes)
    assert list(beta["coefficient"]) == pytest.approx(list(slopes[1:]), abs=1e-8)
    assert list(beta["standard_error"]) == pytest.approx(list(errors[1:]), abs=1e-8)
    mean, error = (values.item() for values in fit_linearized(frame, x[["const"]], units, stratum_codes))
    margin = error * stats.t.ppf(0.975, units.nunique() - stratum_codes.nunique())
    assert list(analysis.standing.loc["mean"]) == pytest.approx(
        [mean, mean - margin, mean + margin], abs=1e-6
    )


def test_psu_is_inferred_and_strata_are_not():
    frame = make_clustered_survey().rename(columns={"school": "PSU", "kind": "stratum"})
    inferred, ignored = (run_analysis(frame, outcome="y", cluster=choice) for choice in (None, False))
    assert (inferred.study.cluster, inferred.study.strata) == ("PSU", False)
    assert inferred.sample.driver_names == ["a", "b"]
    assert np.ptp(inferred.standing.loc["mean"]) > 2 * np.ptp(ignored.standing.loc["mean"])


def test_respondents_and_brands_are_inferred_and_resampling_respondents_widens_the_intervals():
    frame = make_brand_survey()
    study = run_analysis(frame).study
    assert (study.outcome, study.respondent, study.segments) == (("satisfaction",), "id", ("brand",))
    tripled = frame.loc[frame.index.repeat(3)].assign(id=np.arange(3 * len(frame)) // 3)

    def compute_mean_width(respondent):
        table = run_analysis(tripled, resamples=1000, respondent=respondent).importance
        return (table["share_high"] - table["share_low"]).mean()

    assert compute_mean_width("id") / compute_mean_width(False) == pytest.approx(np.sqrt(3), rel=0.1)


def test_resamples_and_folds_keep_clusters_whole_and_strata_at_their_size():
    frame = make_clustered_survey()
    frame["school"] //= 2  # the numbers repeat in each stratum
    sample = make_sample(frame, **SETTINGS, cluster="school", strata="kind")
    design, units = sample.survey_design, [frame["kind"], frame["school"]]
    assert design.degrees_of_freedom == 28
    assert (pd.Series(design.blocks).groupby(units).nunique() == 1).all()
    counts = draw_bootstrap_counts(design.block_count, design.block_strata, 50, 0)
    assert counts[:, design.block_strata == 0].sum(axis=1) == pytest.approx(15)
    assert all(
        (pd.Series(fold).groupby(units).nunique() == 1).all() for fold in get_tree_data(sample).fold_masks
    )


def test_many_units_are_assigned_to_blocks_within_their_strata():
    frame = make_clustered_survey(150)
    design = make_sample(frame, **SETTINGS, strata="kind").survey_design
    assert design.block_count <= 2000 and np.bincount(design.blocks).min() > 0
    assert list(design.block_strata[design.blocks]) == list(pd.factorize(frame["kind"])[0])


def test_a_large_file_gets_the_same_margins(request):
    frame, settings = make_clustered_survey(40, 150), SETTINGS | {"cluster": "school", "strata": "kind"}
    in_memory = run_analysis(frame, **settings)
    lower_size_thresholds(request)
    chunked = run_analysis(frame, **settings)
    assert chunked.sample.statistics
    assert list(chunked.standing.loc["mean"]) == pytest.approx(list(in_memory.standing.loc["mean"]))
    assert list(fit_regression(chunked.sample).standard_errors) == pytest.approx(
        list(fit_regression(in_memory.sample).standard_errors)
    )


def test_clusters_that_are_compared_as_segments_get_respondent_level_margins(assert_wording):
    frame = make_clustered_survey(4, 60)
    report, page = make_report(frame, **SETTINGS, cluster="school", segments="school", methods=["shapley"])
    assert len(report.samples[0].survey_design.strata) == 4 and report.study.cluster == "school"
    assert_wording(re.findall(r"\d+ \w+ \(school\)", page))
    assert "few_clusters" in set(run_analysis(frame, **SETTINGS, cluster="school").cautions["kind"])
    clustered, unclustered = (
        run_analysis(frame, **SETTINGS, cluster=choice, segments="school").differences.query(
            "kind == 'outcome'"
        )
        for choice in ("school", False)
    )
    assert list(clustered["low"]) == pytest.approx(list(unclustered["low"]))


@pytest.mark.parametrize(
    ("settings", "pattern"),
    [
        ({"cluster": "scool"}, "In 'cluster'.*Did you mean 'school'"),
        ({"cluster": "school", "filter": {"school": 3}}, "cluster = false"),
        ({"strata": "pupil"}, "each stratum has only one"),
    ],
)
def test_a_design_with_no_variance_estimate_is_rejected(settings, pattern):
    with pytest.raises(InputError, match=pattern):
        make_sample(make_clustered_survey().assign(pupil=range(600)), **SETTINGS, **settings)

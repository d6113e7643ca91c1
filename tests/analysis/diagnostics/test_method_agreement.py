"""The comparison of method families reports sign flips, and excludes models without held-out skill."""

import pytest

import kda_helpers as kda
from kda_helpers.analysis.diagnostics.method_agreement import compare_methods
from tests.support import get_data_path, make_ratings, run_analysis

METHODS = ["pearson", "beta", "shapley", "johnson", "pratt"]


def test_planted_sign_flip_is_reported(assert_wording):
    frame = make_ratings(2000, effects=(0.9, -0.2, 0.3), halo=1.5)
    analysis = kda.analyze(frame, methods=METHODS, drivers=list("abc"), resamples=200)
    agreement = compare_methods(analysis.results, analysis.ranks)
    assert frame["b"].corr(frame["satisfaction"]) > 0.3
    assert agreement.by_family.shape[1] == 3 and agreement.sign_flips.to_dict() == {"b": 1}
    assert_wording(kda.sections.comparison(analysis, analysis.results).sentences)


@pytest.mark.shared
def test_sign_flip_in_the_candy_data_is_reported(assert_wording):
    analysis = kda.analyze(get_data_path("candy.csv"), outcome="winpercent", methods=METHODS)
    agreement = compare_methods(analysis.results, analysis.ranks)
    assert agreement.by_family.shape[1] == 3 and agreement.sign_flips["fruity"] == -1
    assert_wording(kda.sections.comparison(analysis, analysis.results).sentences)
    assert analysis.result("johnson").table["share"]["chocolate"] == pytest.approx(37.4, abs=0.05)


def test_forest_without_skill_has_no_vote():
    analysis = run_analysis(make_ratings(effects=(0, 0, 0)), methods=["shapley", "permutation"])
    agreement = compare_methods(analysis.results, analysis.ranks)
    assert agreement.chance_level_methods == ["Permutation"]
    assert list(agreement.by_family) == ["Shared credit"]

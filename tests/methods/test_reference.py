"""Agreement with values computed in R, and with published tables."""

import json
from functools import cache

import pandas as pd
import pytest

import kda_helpers as kda
from kda_helpers.analysis.diagnostics.collinearity import compute_vif
from kda_helpers.methods import list_methods
from tests.support import ROOT, get_data_path, make_data_param, make_sample

REFERENCE_CASES = {
    path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "tests/reference").glob("*.json"))
}
# The method and column that correspond to each reference value that is not a method's estimate.
RESULT_COLUMNS = {
    "alone": ("shapley", "alone"),
    "coefficient": ("beta", "coefficient"),
    "se_cluster": ("beta", "standard_error"),
    "se_design": ("beta", "standard_error"),
    "partial_pearson": ("pearson", "partial"),
    "polychoric_tight": ("polychoric", "estimate"),
    **{
        name: ("chi_square", name)
        for name in ("df", "p_value", "cramers_v", "chi_square_yates", "p_value_yates", "min_expected")
    },
}
VIF_COLUMNS = {"vif": "vif", "vif_df": "df", "vif_adjusted": "vif_adjusted"}


@cache
def load_sample(case):
    return make_sample(
        get_data_path(REFERENCE_CASES[case]["data"]), **REFERENCE_CASES[case]["study"], resamples=0
    )


def list_reference_params():
    supported = {*list_methods(), *RESULT_COLUMNS, *VIF_COLUMNS} - {"polychoric"}
    return [
        make_data_param(reference["data"], case, name)
        for case, reference in REFERENCE_CASES.items()
        for name in reference["values"]
        if name in supported
    ]


@pytest.mark.parametrize(("case", "name"), list_reference_params())
def test_values_match_r(case, name):
    sample = load_sample(case)
    if name in VIF_COLUMNS:
        actual = compute_vif(sample)[VIF_COLUMNS[name]]
    else:
        method, column = RESULT_COLUMNS.get(name, (name, "estimate"))
        actual = kda.importance(sample, method).table[column]
    tolerance = 1e-5 if name == "polychoric_tight" or sample.model == "ordinal" else 1e-8
    assert actual.to_dict() == pytest.approx(REFERENCE_CASES[case]["values"][name], abs=tolerance, rel=0)


@pytest.mark.parametrize(
    "case", [make_data_param(reference["data"], case) for case, reference in REFERENCE_CASES.items()]
)
def test_rows_and_fit_match_r(case):
    expected, sample = REFERENCE_CASES[case], load_sample(case)
    assert sample.log.rows_used == expected["rows_used"]
    fit = kda.importance(sample, "beta").fit
    for name in ("r_squared", "r_squared_controls", "intercept", "log_likelihood", "log_likelihood_null"):
        if expected.get(name) is not None:
            assert fit[name] == pytest.approx(expected[name], abs=1e-8, rel=1e-10), name
    if "thresholds" in expected:
        assert fit["thresholds"] == pytest.approx(list(expected["thresholds"].values()), abs=1e-5)


@pytest.mark.shared
def test_standard_errors_are_hc3_without_repeated_respondents():
    case = REFERENCE_CASES["payment_cards"]
    sample = make_sample(get_data_path(case["data"]), **case["study"] | {"respondent": False})
    assert kda.importance(sample, "beta").table["standard_error"].to_dict() == pytest.approx(
        case["values"]["se_hc3"], abs=1e-8
    )


@pytest.mark.parametrize("search", REFERENCE_CASES["mtcars_hp"]["stepwise"])
def test_stepwise_paths_match_r(search):
    expected = REFERENCE_CASES["mtcars_hp"]["stepwise"][search]
    result = kda.importance(load_sample("mtcars_hp"), "stepwise")
    path = result.tables["paths"].query("search == @search")
    assert list((path["move"] + " " + path["driver"]).str.strip()) == [
        step["step"] for step in expected["path"]
    ]
    assert list(path["aic"]) == pytest.approx([step["aic"] for step in expected["path"]], abs=1e-8)
    assert set(result.table.index[result.table[search]]) == set(expected["final"])


@pytest.mark.shared
def test_payment_cards_with_no_settings_gives_the_published_table():
    analysis = kda.analyze(
        get_data_path("payment_cards.csv"),
        resamples=0,
        methods=["pearson", "beta", "usefulness", "shapley", "johnson", "gini"],
    )
    study = analysis.study
    assert (study.outcome, study.respondent, study.segments) == (("satisfaction",), "id", ("brand",))
    published = {
        "pearson": ([13.3, 10.0, 9.6, 11.1, 10.8, 10.1, 8.9, 13.0, 13.2], 0.051),
        "beta": ([25.3, 4.4, 6.1, 4.8, 7.4, 1.1, 3.6, 19.3, 28.0], 0.051),
        "usefulness": ([31.52, 1.02, 2.10, 1.10, 2.71, 0.06, 0.78, 17.87, 42.83], 0.0051),
        "shapley": ([19.82, 6.60, 6.69, 8.52, 8.40, 6.27, 5.18, 16.88, 21.63], 0.0051),
        "johnson": ([19.84, 6.62, 6.97, 8.24, 8.35, 6.00, 5.39, 16.64, 21.97], 0.0051),
    }
    for method, (expected, tolerance) in published.items():
        assert list(analysis.result(method).table["share"]) == pytest.approx(expected, abs=tolerance)
    assert set(analysis.result("gini").ranked.index[:3]) == {"impact", "trust", "service"}


@pytest.mark.shared
def test_resampling_respondents_widens_the_intervals():
    def compute_mean_width(respondent):
        table = kda.analyze(
            get_data_path("payment_cards.csv"), methods=["shapley"], respondent=respondent
        ).importance
        return (table["share_high"] - table["share_low"]).mean()

    assert 1.04 < compute_mean_width("id") / compute_mean_width(False) < 1.25


@pytest.mark.shared
def test_missing_code_in_two_percent_of_rows_preserves_the_share(assert_wording):
    survey = pd.read_csv(get_data_path("payment_cards.csv"))
    survey.loc[survey.sample(frac=0.02, random_state=0).index, "trust"] = 99
    analysis = kda.analyze(survey, methods=["shapley"], resamples=0)
    assert analysis.result().table["share"]["trust"] == pytest.approx(19.8, abs=1.5)
    assert analysis.sample.log.missing["trust"] == (survey["trust"] == 99).sum()
    assert_wording(note for note in analysis.notes if "99" in note)


@pytest.mark.shared
def test_airport_missing_codes_are_inferred_without_settings():
    case = REFERENCE_CASES["sfo_weighted"]
    sample = make_sample(
        get_data_path(case["data"]),
        outcome="Q7ALL",
        drivers=case["study"]["drivers"],
        missing="complete",
        resamples=0,
    )
    assert kda.importance(sample, "shapley").table["estimate"].to_dict() == pytest.approx(
        case["values"]["shapley"], abs=1e-8
    )

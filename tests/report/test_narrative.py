"""The opening score and advice on five public files agree with direct computations on the raw answers."""

import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.api as sm

from kda_helpers.analysis.advice.priorities import RECOMMENDED_ACTIONS
from kda_helpers.report.narrative.advice import describe_standing
from tests.support import get_data_path, run_analysis


def read_hr_attrition():
    raw = pd.read_csv(get_data_path("hr_attrition.csv"))
    return raw.assign(OverTime=raw["OverTime"] == "Yes"), 100 * (raw["Attrition"] == "Yes"), None


def read_airline_passengers():
    raw = pd.read_csv(get_data_path("airline_passengers.csv"))
    return raw.replace(0, np.nan), 100 * (raw["satisfaction"] == "satisfied"), None


def compute_net_scores(answers):
    return 100.0 * (answers >= 9) - 100 * (answers <= 6)


def read_sfo_airport_2018():
    raw = pd.read_csv(get_data_path("sfo_airport_2018.csv")).rename(columns=str.strip)
    raw = raw.apply(pd.to_numeric, errors="coerce").query("NETPRO <= 10")
    return raw.where(raw.isin(range(1, 6))), compute_net_scores(raw["NETPRO"]), raw["WEIGHT"]


def read_oddjob_airways():
    raw = pyreadstat.read_sav(get_data_path("oddjob_airways.sav"))[0]
    return raw, compute_net_scores(raw["nps"] - 1), None


def read_mobile_nps():
    raw = pyreadstat.read_sav(get_data_path("mobile_nps.sav"))[0]
    return raw, compute_net_scores(raw["Q8"]), None


@pytest.mark.parametrize(
    ("read_data", "suffix", "outcome"),
    [
        (read_hr_attrition, "csv", "Attrition"),
        pytest.param(read_sfo_airport_2018, "csv", "NETPRO", marks=pytest.mark.shared),
        pytest.param(read_oddjob_airways, "sav", "nps", marks=pytest.mark.shared),
        pytest.param(read_airline_passengers, "csv", None, marks=pytest.mark.shared),
        pytest.param(read_mobile_nps, "sav", None, marks=pytest.mark.shared),
    ],
)
def test_opening_score_and_advice_match_the_raw_answers(read_data, suffix, outcome):
    answers, y, weights = read_data()
    weights = pd.Series(1.0, y.index) if weights is None else weights
    path = get_data_path(f"{read_data.__name__.removeprefix('read_')}.{suffix}")
    analysis = run_analysis(path, outcome=outcome)
    advice, sample = analysis.advice, analysis.sample
    score = re.search(r"\+?\d+(\.\d+)?", describe_standing(sample, analysis.standing)[0])[0]
    assert float(score) == pytest.approx(np.average(y, weights=weights), abs=0.6 if "+" in score else 0.05)
    recommended = advice[advice["action"].isin(RECOMMENDED_ACTIONS)]
    assert len(recommended) > 1
    for name, row in recommended.iterrows():
        x = answers[name].dropna().astype(float)
        assert row["mean"] == pytest.approx(np.average(x, weights=weights[x.index]), abs=0.005)
        fit = sm.WLS(y[x.index], sm.add_constant(x), weights[x.index]).fit()
        # Adjusting for the other drivers shrinks the bivariate slope, and must not reverse its sign.
        assert fit.pvalues[name] < 0.001 and 0 < row["prize"] / (fit.params[name] * row["change"]) < 1.15

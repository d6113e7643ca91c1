"""The baseline score, the prize and `what_if`."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import kda_helpers as kda
from tests.support import get_finding, get_tables, make_ratings, make_report, run_analysis


def make_churn_survey(n_rows=1500):
    rng = np.random.default_rng(0)
    frame = (
        make_ratings(n_rows)
        .drop(columns="satisfaction")
        .assign(outage=(rng.random(n_rows) < 0.3).astype(int))
    )
    log_odds = 1.6 * frame["outage"] - 0.8 * frame["a"] - 0.3 * frame["b"] + 1.2
    return frame.assign(churn=(log_odds + rng.logistic(size=n_rows) > 0).astype(int))


def make_nps_survey(n_rows=1500, lift=0):
    rng, frame = np.random.default_rng(0), make_ratings(n_rows).drop(columns="satisfaction")
    frame["a"] = (frame["a"] + lift).clip(1, 5)
    return frame.assign(
        recommend=(3 + frame["a"] + frame["b"] / 3 + rng.logistic(size=n_rows)).round().clip(0, 10)
    )


STUDIES = {
    "linear": lambda: (make_ratings(), {}),
    "ordinal": lambda: (make_ratings(), {"model": "ordinal"}),
    "yes/no": lambda: (make_churn_survey(), {"outcome": "churn"}),
    "nps": lambda: (make_nps_survey(), {}),
}


def test_the_prize_is_the_coefficient_times_the_fraction_that_can_move():
    frame = make_ratings(800)
    prize = run_analysis(frame).advice.loc["a"]
    fit = sm.OLS(frame["satisfaction"], sm.add_constant(frame[list("abc")])).fit(cov_type="HC3")
    change = 0.2 * (frame["a"] < 5).mean()
    assert [prize["change"], prize["prize"]] == pytest.approx([change, change * fit.params["a"]])
    assert list(prize[["prize_low", "prize_high"]]) == pytest.approx(
        list(change * fit.conf_int().loc["a"]), rel=0.01
    )


def test_a_what_if_is_the_mean_of_individual_predictions():
    frame = make_churn_survey()
    x = sm.add_constant(frame.drop(columns="churn"))
    fit, analysis = sm.Logit(frame["churn"], x).fit(disp=0), run_analysis(frame, outcome="churn")

    def predict_change(**columns):
        return 100 * (fit.predict(x.assign(**columns)) - fit.predict(x)).mean()

    rate, lifted = frame["outage"].mean(), (frame["a"] + 2).clip(1, 5)
    assert analysis.what_if({"outage": -rate}) == pytest.approx(predict_change(outage=0))
    assert analysis.what_if({"outage": -rate / 4}) == pytest.approx(predict_change(outage=0) / 4)
    assert analysis.what_if({"a": (lifted - frame["a"]).mean()}) == pytest.approx(predict_change(a=lifted))
    assert analysis.what_if({"a": 99}) == pytest.approx(predict_change(a=5))
    together = analysis.what_if({"outage": -rate, "a": (lifted - frame["a"]).mean()})
    assert together == pytest.approx(predict_change(outage=0, a=lifted), rel=0.03)


def test_the_nps_prize_is_near_the_true_change():
    baseline, lifted = (run_analysis(make_nps_survey(20_000, lift)) for lift in (0, 1))
    expected = lifted.standing["value"]["nps"] - baseline.standing["value"]["nps"]
    assert baseline.predictor.unit == "nps" and 5 * baseline.advice["prize"]["a"] == pytest.approx(
        expected, rel=0.05
    )


def test_the_nps_prize_is_reproducible_from_the_reported_model():
    frame = make_nps_survey()
    report, page = make_report(frame, methods=["shapley"], resamples=50)
    model = get_tables(report)["prize_model"].set_index("term")
    thresholds = re.search("thresholds are (.+?) and (.+?)\\. ", page.replace("−", "-")).groups()

    def predict_nps(x):
        index = (x[model.index] - model["mean"]) @ model["coefficient"]
        return 100 * (
            sum(stats.logistic.cdf(index - float(threshold)).mean() for threshold in thresholds) - 1
        )

    gain = predict_nps(frame.assign(a=(frame["a"] + 1).clip(1, 5))) - predict_nps(frame)
    assert get_tables(report)["prizes"]["prize"]["a"] == pytest.approx(0.2 * gain, rel=0.005)


@pytest.mark.parametrize("study", STUDIES)
def test_the_prize_its_sentence_and_the_what_if_agree(study, assert_wording):
    frame, settings = STUDIES[study]()
    analysis = run_analysis(frame, **settings)
    prizes = analysis.advice.dropna(subset="prize")
    assert len(prizes) > 1
    for name, row in prizes.iterrows():
        assert analysis.what_if({name: row["change"]}) == pytest.approx(row["prize"])
    report, page = make_report(frame, methods=["shapley"], resamples=50, **settings)
    text = get_finding(report, "prize")
    assert_wording(text)
    name = prizes["prize"].abs().idxmax()
    assert re.search(rf"\b{name}\.", text)
    before, after = re.search(r"from ([\d.]+)%? to (\d+(?:\.\d+)?)", text).groups()
    means = analysis.sample.get_driver(name).display_factor * prizes.loc[name, ["mean", "change"]].cumsum()
    assert [before, after] == [f"{mean:.{len(after.partition('.')[2])}f}" for mean in means]
    simulator_data = json.loads(html.unescape(re.search("data-model='(.*?)'", page)[1]))
    assert simulator_data["today"] == pytest.approx(list(analysis.standing.iloc[0]))
    assert simulator_data["todayText"][1] in get_finding(report, "standing")
    assert_wording(get_finding(report, "standing"))


@pytest.mark.parametrize("model", ["linear", "ordinal"])
def test_predictions_start_from_the_baseline_and_stay_on_the_scale(model):
    analysis = run_analysis(make_ratings(effects=(1.5, 1.5, 1.5)), model=model)
    best = analysis.standing["value"]["mean"] + analysis.what_if(dict.fromkeys("abc", 9))
    assert analysis.what_if({}) == analysis.what_if({"a": 0}) == 0 and 4.99 < best <= 5


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"aa": 1}, "'aa'"), ({"a": "up"}, "number"), ({"a": np.nan}, "number"), ({"plan": 1}, "category")],
)
def test_an_invalid_what_if_raises_an_input_error(changes, message):
    frame = make_ratings(300).assign(plan=list("pqr") * 100)
    with pytest.raises(kda.InputError, match=message):
        run_analysis(frame, drivers=[*"abc", "plan"]).what_if(changes)


def test_the_margin_of_error_counts_respondents():
    frame = make_ratings(200).assign(id=range(200))
    once, thrice = (run_analysis(pd.concat([frame] * copies)).standing.loc["mean"] for copies in (1, 3))
    plain = stats.ttest_1samp(frame["satisfaction"], 0).confidence_interval()
    assert [once["low"], once["high"]] == pytest.approx(plain) == [thrice["low"], thrice["high"]]


def test_a_rare_rate_gets_wilsons_interval():
    frame = make_ratings(300).drop(columns="satisfaction").assign(churn=(np.arange(300) < 4).astype(int))
    rate = run_analysis(frame, outcome="churn").standing.loc["rate"]
    wilson = stats.binomtest(4, 300).proportion_ci(method="wilson")
    assert [rate["low"], rate["high"]] == pytest.approx([100 * wilson.low, 100 * wilson.high])

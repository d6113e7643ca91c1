"""The tables and the trust level of `Findings`."""

from dataclasses import replace

import pytest

from tests.support import get_data_path, make_ratings, run_analysis


@pytest.mark.shared
def test_the_coffee_survey_is_not_overfitted():
    analysis = run_analysis(
        get_data_path("starbucks_google_forms.csv"), outcome="20. Will you continue buying at Starbucks?"
    )
    assert analysis.result().fit["r_squared"] < 0.6 and analysis.trust in ("fair", "care")


def test_trust_falls_with_each_kind_of_caution():
    analysis = run_analysis(make_ratings(600), resamples=100)

    def add_doubts(*doubts):
        sample = analysis.sample
        return replace(analysis, samples=[replace(sample, log=replace(sample.log, doubts=list(doubts)))])

    one, two = add_doubts(("scale", "a")), add_doubts(("scale", "a"), ("direction", "b"))
    assert [analysis.trust, one.trust, two.trust] == ["solid", "fair", "care"] and analysis.cautions.empty
    assert one.cautions.to_dict("records") == [{"kind": "scale", "column": "a"}]


def test_an_overfitted_model_lowers_trust_to_care():
    analysis = run_analysis(make_ratings(40, effects=[0.7] + [0] * 11, halo=0), resamples=100)
    assert "overfitted" in set(analysis.cautions["kind"]) and analysis.trust == "care"


def test_tables_are_copies():
    analysis = run_analysis(make_ratings())
    for name in ("advice", "ranks", "standing"):
        table = getattr(analysis, name)
        del table[table.columns[0]]
        assert getattr(analysis, name).shape[1] == table.shape[1] + 1

"""The bins in which answers are published."""

import numpy as np
import pytest

import kda_helpers as kda
from kda_helpers.analysis.descriptive.distribution import tabulate_answers
from kda_helpers.report.narrative.data_summary import build_histogram
from tests.support import make_ratings, make_report, make_sample


@pytest.mark.parametrize("unit", [1e-3, 1, 37, 1e6])
def test_bins_have_round_edges_and_count_each_respondent_once(unit):
    values = unit * np.random.default_rng(3).lognormal(size=300)
    sample = make_sample(make_ratings(300).assign(spend=values), drivers=["a", "spend"])
    table = tabulate_answers(sample, sample.get_driver("spend"))
    counts = [((values >= low) & (values < high)).sum() for low, high in zip(table["low"], table["high"])]
    assert list(table["respondents"]) == counts and sum(counts) == 300 and min(counts[0], counts[-1]) >= 5
    assert list(table["percent"]) == pytest.approx(np.array(counts) / 3)
    assert 3 <= len(table) <= 12 and all(edge == float(f"{edge:.2g}") for edge in table["high"])


def test_a_scale_has_one_bin_per_answer():
    frame = make_ratings(200)
    sample = make_sample(frame)
    table = build_histogram(sample, sample.get_driver("a"))
    assert dict(zip(map(int, table["label"]), table["value"])) == (frame["a"].value_counts() / 2).to_dict()


def test_no_section_discloses_an_individual_income():
    income = np.append(np.random.default_rng(0).integers(20_001, 90_000, 199), 987_654)
    frame = make_ratings(200).assign(income=income)
    report, html = make_report(frame, drivers=["a", "income"], methods=["shapley", "chi_square"], resamples=0)
    cells = kda.importance(report.sample, "chi_square").tables["cells"].to_string()
    assert "or more" in html and not [value for value in income if f"{value:,}" in html + cells]

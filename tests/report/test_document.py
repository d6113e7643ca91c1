"""The page, the deck and the workbook show the same figures and sentences."""

import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pptx import Presentation

import kda_helpers as kda
from kda_helpers.notebook import Run
from kda_helpers.render.pptx.deck import render_deck
from kda_helpers.render.xlsx import render_workbook
from kda_helpers.report.blocks import Bars, Section
from tests.support import make_ratings, make_report, make_sample

LABELS = {"a": "Speed", "b": "Price", "c": "Staff"}


def make_survey():
    frame = make_ratings(600, effects=(0.6, 0.4, 0.25))
    return frame.assign(region=np.where(frame["a"] + np.arange(600) % 4 > 4, "North", "South"))


@pytest.fixture(scope="module")
def outputs():
    frame = make_survey().assign(wave=["2025", "2026"] * 300)
    report, html = make_report(frame, labels=LABELS, methods=["shapley"], resamples=100)
    slides = list(Presentation(io.BytesIO(render_deck(report))).slides)
    return BeautifulSoup(html, "html.parser"), slides, io.BytesIO(render_workbook(report)), report


def get_caption(report, section_id):
    """Return the caption of a section's first bar chart."""
    section = next(section for section in report.sections if section.id == section_id)
    return next(block.caption for block in section.exhibits if isinstance(block, Bars))


def find_slide_chart(slides, caption):
    charts = [shape.chart for slide in slides for shape in slide.shapes if shape.has_chart]
    return next(chart for chart in charts if chart.series[0].name.startswith(caption))


@pytest.mark.parametrize(
    ("section_id", "sheet", "column"),
    [("importance", "Importance", "Share (%)"), ("prize", "Prize", "Prize")],
)
def test_page_deck_and_workbook_show_the_same_figures(outputs, section_id, sheet, column):
    page, slides, workbook, report = outputs
    caption = get_caption(report, section_id)
    stored = pd.read_excel(workbook, sheet, engine="openpyxl").set_index("Driver")[column]
    figure = page.find("figcaption", string=caption).parent
    labels = [element.get_text() for element in figure.select(".bar-label")]
    texts = [element.get_text() for element in figure.select(".bar-value")]
    chart = find_slide_chart(slides, caption)
    assert sorted(labels) == sorted(stored.index) and len(labels) > 1
    assert list(chart.plots[0].categories) == labels
    assert chart._chartSpace.xpath(".//c:dLbl//a:t/text()") == texts
    assert list(chart.series[0].values) == pytest.approx(list(stored[labels]))
    for label, text in zip(labels, texts):
        digits = re.search(r"[\d.]+", text)[0]
        assert float(digits) == round(stored[label], len(digits.partition(".")[2]))


def test_slide_values_match_pandas_and_analyze(outputs):
    _, slides, _, report = outputs
    frame = make_survey()
    shapley = kda.analyze(frame, methods=["shapley"], resamples=100).result().ranked
    expected_by_section = {
        "segments": frame.groupby("region")["satisfaction"].mean().sort_values(ascending=False),
        "waves": frame["satisfaction"].groupby(np.arange(600) % 2).mean(),
        "standing": 100 * frame["satisfaction"].value_counts(normalize=True).sort_index(ascending=False),
        "importance": shapley["share"],
    }
    series = {
        key: find_slide_chart(slides, get_caption(report, key)).series[0] for key in expected_by_section
    }
    for section_id, expected in expected_by_section.items():
        assert series[section_id].values == pytest.approx(tuple(expected)), section_id
    upper_errors = list(map(float, series["importance"]._element.xpath("c:errBars/c:plus//c:v/text()")))
    assert upper_errors == pytest.approx(list(shapley["share_high"] - shapley["share"]), rel=1e-5)


def test_slide_titles_are_sentences_of_the_page_and_the_workbook(outputs):
    page, slides, workbook, _ = outputs
    findings = [row[1] for row in openpyxl.load_workbook(workbook)["Findings"].values]
    titles = [slide.shapes.title.text for slide in slides[1:]]
    titles = [title for title in titles if not title.startswith(("In short", "Important", "Appendix"))]
    assert len(titles) >= 7 and all(title in page.get_text() and f"{title}." in findings for title in titles)


def test_section_survives_a_json_round_trip(outputs):
    for section in outputs[3].sections:
        serialized = json.loads(json.dumps(section.to_json(), allow_nan=False))
        assert Section.from_json(serialized).to_json() == serialized


def test_noise_has_no_share_chart_in_page_or_deck(assert_wording):
    report, html = make_report(make_ratings(150, effects=[0] * 4), methods=["shapley"], resamples=100)
    elements = BeautifulSoup(html, "html.parser").select("figure:not(.table) figcaption")
    captions = [element.get_text().lower() for element in elements]
    assert captions and not [caption for caption in captions if re.search("share|priority|weights", caption)]
    slides = Presentation(io.BytesIO(render_deck(report))).slides
    assert not report.find_tables("advice")
    assert_wording(slides[1].shapes.title.text)
    assert sum(shape.has_chart for slide in slides for shape in slide.shapes) == 1  # the outcome's answers


def test_study_without_comments_has_no_comments_finding(assert_wording):
    section = kda.sections.comments(Run([make_sample(make_ratings(100))], None))
    assert not section.sentences and not section.exhibits
    assert_wording(section.blocks[0].sentences)

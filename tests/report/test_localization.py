"""The catalogs are complete, and a German report has no English in the client's part."""

import io
import json
import re
from functools import cache

import openpyxl
import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po
from bs4 import BeautifulSoup
from pptx import Presentation

from kda_helpers.config.study import LANGUAGES
from kda_helpers.pipeline.chapters import read_chapters
from kda_helpers.report import formatting, localization
from kda_helpers.report.localization import CATALOG_DIRECTORY, tn, use_locale
from kda_helpers.report.registry import EVIDENCE
from kda_helpers.resources import DEMO_STUDY, NOTEBOOK_DIRECTORY
from tests.support import ROOT, run_kda

ENGLISH_WORDS = re.compile(
    r"\b(the|and|of|is|are|for|with|by|to|from|than|that|element|more|not|no|yes|share|drivers?|people|likely)\b",
    re.IGNORECASE,
)


@cache
def extract_messages():
    """Extract every message in the code and the templates, and the titles of the client's notebooks."""
    keywords = {"t": None, "message": None, "tn": (1, 2)}
    extractors = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
    messages = [
        text for _, _, text, *_ in extract_from_dir(ROOT / "kda_helpers", extractors, keywords=keywords)
    ]
    for chapter in read_chapters(NOTEBOOK_DIRECTORY):
        if chapter.part != EVIDENCE:
            messages.append(json.loads(chapter.path.read_text())["cells"][0]["source"][0][2:].strip())
    return list(dict.fromkeys(messages))


def get_plural_forms(text):
    return [text] if isinstance(text, str) else list(text)


@cache
def read_catalog(language):
    entries = read_po(io.BytesIO((CATALOG_DIRECTORY / f"{language}.po").read_bytes()))
    return {entry.id: entry.string for entry in entries if entry.id and not entry.fuzzy}


@pytest.mark.parametrize("language", LANGUAGES[1:])
def test_every_message_is_translated_with_the_same_placeholders(language):
    assert len(extract_messages()) > 200 and read_catalog(language).keys() == read_catalog("de").keys()
    assert [text for text in extract_messages() if text not in read_catalog(language)] == []
    for english, translated in read_catalog(language).items():
        for source, target in zip(get_plural_forms(english), get_plural_forms(translated), strict=True):
            assert target and set(re.findall(r"{.*?}", source)) == set(re.findall(r"{.*?}", target)), english


@pytest.mark.parametrize(
    ("language", "expected_number", "zero", "plural"),
    [
        ("en", "−12,345.7", "0 people", "12,000 people"),
        ("de", "−12.345,7", "0 Personen", "12.000 Personen"),
        ("fr", "−12\u202f345,7", "0 personne", "12\u202f000 personnes"),
        ("es", "−12.345,7", "0 personas", "12.000 personas"),
    ],
)
def test_numbers_and_plurals_follow_the_locale(language, expected_number, zero, plural):
    with use_locale(language):
        assert formatting.format_fixed(-12345.67, 1) == expected_number
        assert [tn("{n} person", "{n} people", count) for count in (0, 12000)] == [zero, plural]
    assert localization.get_locale() == "en"


@pytest.fixture(scope="module")
def german_output(tmp_path_factory):
    directory = tmp_path_factory.mktemp("german")
    study = DEMO_STUDY.read_text().replace(
        'data = "', f'language = "de"\ndata = "{DEMO_STUDY.parent.as_posix()}/'
    )
    (directory / "study.toml").write_text(study)
    process = run_kda(
        "report", "--config", "study.toml", "--methods", "shapley", "--out", "out", cwd=directory
    )
    assert process.returncode == 0, process.stderr
    return directory / "out"


def find_english_texts(texts, output_directory):
    """Find the texts that contain an English word outside the survey's labels."""
    labels = re.findall(r'"([^"\n]+)"', (output_directory / "study.toml").read_text())
    label_pattern = re.compile(
        "|".join(re.escape(label) for label in sorted(labels, key=len)[::-1] if " " in label)
    )
    return [text for text in texts if ENGLISH_WORDS.search(label_pattern.sub("", text))]


def test_german_page_has_no_english_in_the_clients_part(german_output):
    page = BeautifulSoup((german_output / "index.html").read_text(), "html.parser")
    for evidence in page.select(".evidence, .more > :not(summary), script, style"):
        evidence.extract()
    texts = [*page.body.stripped_strings, *(element["aria-label"] for element in page.select("[aria-label]"))]
    assert page.html["lang"] == "de" and len(texts) > 300 and find_english_texts(texts, german_output) == []
    assert "2.400 Personen" in page.find(id="answer").text
    assert not re.search(r"\d\.\d{1,2}\b|\d%", " ".join(texts))


def test_german_deck_and_workbook_have_no_english_in_the_clients_part(german_output):
    slides = Presentation(german_output / "report.pptx").slides
    texts = [text for slide in slides for text in slide._element.xpath(".//a:t/text()")]
    texts += [slide.notes_slide.notes_text_frame.text for slide in slides if slide.has_notes_slide]
    workbook = openpyxl.load_workbook(german_output / "report.xlsx")
    for sheet in workbook.worksheets[1 : workbook.sheetnames.index("All methods")]:
        texts += [sheet.title, *(cell for row in sheet.values for cell in row if isinstance(cell, str))]
    assert len(texts) > 500 and set(find_english_texts(texts, german_output)) == set()

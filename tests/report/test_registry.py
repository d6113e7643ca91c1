"""The section registry, and the order and content that it gives the page, the deck and the workbook."""

import inspect
import json
import re
import shutil
from dataclasses import replace

import nbformat
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_notebook
from pptx import Presentation

import kda_helpers as kda
from kda_helpers.pipeline.chapters import read_chapters
from kda_helpers.report import registry, sheets, slides
from kda_helpers.report.blocks import Section, Text
from kda_helpers.resources import NOTEBOOK_DIRECTORY
from tests.support import create_small_project, make_ratings, make_report, run_kda


@pytest.fixture(scope="module")
def report():
    return make_report(make_ratings(300, effects=(0.6, 0.4, 0.25)), methods=["shapley"], resamples=50)[0]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """Build a report without notebook 20, from custom notebooks whose run order is not their page order."""
    project = create_small_project(tmp_path_factory.mktemp("registry"))
    shutil.copy(NOTEBOOK_DIRECTORY / "21_importance.ipynb", project / "notebooks")
    cells_by_notebook = {
        "05_early": ["run.conclude('prize', 'Custom 5.')"],
        "25_middle": [
            "run.conclude('middle', 'Custom 25.')",
            "kda.open_run('../survey.csv').conclude('unsaved', 'Custom 0.')",
        ],
        "35_captured": ["%%capture\nrun.conclude('captured', 'Custom 35.')"],
    }
    for stem, sources in cells_by_notebook.items():
        cells = [
            new_code_cell("source = None", metadata={"tags": ["parameters"]}),
            *map(new_code_cell, ["import kda_helpers as kda; run = kda.open_run(source)", *sources]),
        ]
        nbformat.write(new_notebook(cells=cells), project / "notebooks" / f"{stem}.ipynb")
    process = run_kda("report", "survey.csv", "--out", "out", cwd=project)
    assert process.returncode == 0, process.stderr
    return project / "out"


def test_registry_keys_are_the_functions_of_kda_sections():
    assert set(registry.SECTIONS) == set(dict(inspect.getmembers(kda.sections, inspect.isfunction)))


def test_bundled_notebooks_show_every_section_in_registry_order():
    displayed = [
        (section_id, chapter.number)
        for chapter in sorted(read_chapters(NOTEBOOK_DIRECTORY), key=lambda chapter: chapter.position)
        for section_id in re.findall(r"kda\.sections\.(\w+)\(", chapter.path.read_text())
    ]
    expected = [(key, entry.notebook_number) for key, entry in registry.SECTIONS.items() if key != "banner"]
    assert displayed == expected


def test_every_notebook_number_has_its_documented_position_and_part():
    expected = [
        *((number, registry.ADVICE) for number in (41, 29, *range(20, 29))),
        *((number, registry.FOLLOW_UP) for number in range(30, 40)),
        *((number, registry.EVIDENCE) for number in (40, *range(20), *range(42, 120))),
    ]
    numbers = sorted(range(120), key=registry.get_position)
    assert [(number, registry.find_entry(number).page_part) for number in numbers] == expected


def test_reordering_the_registry_reorders_page_deck_and_workbook(report, monkeypatch):
    reordered = {"prize": registry.SECTIONS["prize"]} | registry.SECTIONS
    monkeypatch.setattr(registry, "SECTIONS", reordered)
    chart = kda.bars(pd.Series({"a": 1.0}), "Chart")
    sections = [Section(key, [Text([key]), chart]) for key in ("standing", "prize", "profile")]
    report, expected = replace(report, sections=sections), ["prize", "standing", "profile"]
    assert min(read_chapters(NOTEBOOK_DIRECTORY), key=lambda chapter: chapter.position).number == 23
    assert [slide.notes[0].lower() for slide in slides.build_slides(report)] == expected
    (findings_sheet,) = [sheet for sheet in sheets.build_sheets(report) if sheet.title == "Findings"]
    assert list(findings_sheet.blocks[0].frame["finding"].str.lower()) == expected


def test_results_store_the_banner_with_the_standing_finding(report):
    findings = {finding.name: finding for finding in report.findings}
    assert list(findings["standing"].tables) == ["standing", "banner"] and "banner" not in findings


def test_page_deck_and_workbook_have_the_same_sections_in_the_same_order(output_directory):
    page = BeautifulSoup((output_directory / "index.html").read_text(), "html.parser")
    titles = [slide.shapes.title.text for slide in Presentation(output_directory / "report.pptx").slides]
    rows = openpyxl.load_workbook(output_directory / "report.xlsx")["Findings"].values
    for text in (page.main.get_text(), " ".join(titles), str(list(rows))):
        assert re.findall(r"Custom (\d+)", text) == ["25", "35", "5"]


def test_banner_is_built_without_notebook_20(output_directory):
    assert "Banner" in openpyxl.load_workbook(output_directory / "report.xlsx").sheetnames
    findings = json.loads((output_directory / "results.json").read_text())["findings"]
    assert [finding["name"] for finding in findings if "banner" in finding["tables"]] == ["banner"]


@pytest.mark.parametrize("number", [25, 35])
def test_published_notebook_displays_its_saved_section(output_directory, number):
    notebook = nbformat.read(next(output_directory.glob(f"notebooks/{number}_*")), 4)
    nbformat.validate(notebook)
    (output,) = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert f"Custom {number}." in output.data["text/html"]

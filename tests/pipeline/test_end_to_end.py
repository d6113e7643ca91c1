"""A whole report from private data and names that need escaping: its files, and its page in a browser."""

import base64
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pptx import Presentation

import kda_helpers as kda
from kda_helpers.core.result import Result, deserialize_frame, to_jsonable
from tests.browser import open_page
from tests.support import ROOT, make_ratings, read_directory, run_kda

LONG_LABEL = (
    "Thinking about your most recent visit, "
    + "how would you rate this and that, " * 4
    + "all things being considered?"
)
NAMES = ["<b>x</b>", "=1+1", "50% off $5 or $10", "接客の満足度", LONG_LABEL]
SECRETS = ["PANEL-", "Hidden team", "my neighbour", "zebra"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report") / 'it\'s {a} "café" $HOME'
    directory.mkdir()
    frame = make_ratings(420, effects=(0.5, 0.4, 0.3, 0.2, 0.2)).set_axis([*NAMES, "recommend"], axis=1)
    frame["recommend"] = 2 * frame["recommend"] - np.arange(420) % 3
    frame["id"] = [f"PANEL-{i // 2:04}" for i in range(420)]
    frame["team"] = ["=Sales"] * 200 + ["<i>Care</i>"] * 200 + ["Hidden team"] * 20
    frame["comment"] = [
        f"{('slow queue', 'good price', 'rude staff')[i % 3]}{', says my neighbour zebra' * (i < 4)}"
        for i in range(420)
    ]
    data = directory / "cost$5 {x} é.csv"
    frame.to_csv(data, index=False)
    data.with_suffix(".toml").write_text(
        'text = ["comment"]\ntitle = "<script>alert(1)</script>"\nresamples = 200'
    )
    output_directory = directory / "out $(x)"
    if os.name == "posix" and shutil.which("make"):
        python_variables = [f"BIN={shlex.quote(str(Path(sys.executable).parent))}", "READY="]
        command = ["make", "-C", ROOT, "report", *python_variables, f"DATA={data}", f"OUT={output_directory}"]
        process = subprocess.run(command, capture_output=True, text=True)
    else:
        process = run_kda("report", data, "--out", output_directory, cwd=directory)
    assert process.returncode == 0, process.stderr
    return output_directory


def extract_text(name, content):
    """Return a file's text, including that of its archive members and embedded charts."""
    if name.endswith((".xlsx", ".pptx")):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return " ".join(extract_text(member, archive.read(member)) for member in archive.namelist())
    text = content.decode(errors="ignore")
    return text + " ".join(
        base64.b64decode(chart).decode() for chart in re.findall(r"svg\+xml;base64,([\w+/=]+)", text)
    )


def test_no_output_holds_an_id_a_comment_or_a_hidden_group(report):
    for name, content in read_directory(report).items():
        assert not [secret for secret in SECRETS if secret in extract_text(name, content)], name


def test_the_page_has_plain_names_and_no_code_or_warning(report):
    page = BeautifulSoup((report / "index.html").read_text(), "html.parser")
    text = page.main.get_text()
    assert all(name in text for name in NAMES) and page.h1.string == "<script>alert(1)</script>"
    assert not page.find("b", string="x") and not page.select("pre, .code, [src^=http], [href^=http]")
    assert not re.search(r"Warning|Traceback|\bnan\b|\bcauses\b", text)
    assert all(len(image["alt"]) > 20 for image in page.find_all("img"))
    charts = [
        ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2]))
        for image in page.find_all("img")
    ]
    chart_text = " ".join("".join(chart.itertext()) for chart in charts)
    assert all(name in chart_text for name in NAMES[:4])
    chapter = BeautifulSoup((report / "chapters/06_shapley.html").read_text(), "html.parser")
    assert "kda.importance" in chapter.get_text()


def test_the_csv_and_workbook_hold_text_as_text_and_real_numbers(report):
    table = pd.read_csv(report / "importance.csv")
    assert "'=1+1" in set(table["driver"]) and "'=Sales" in set(table["segment"])
    workbook = openpyxl.load_workbook(report / "report.xlsx")
    assert not any(cell.data_type == "f" for sheet in workbook for row in sheet.iter_rows() for cell in row)
    shares = {row[0].value: row[1].value for row in workbook["Importance"].iter_rows(min_row=2)}
    assert shares["=1+1"] == pytest.approx(
        table.query("method == 'shapley' and segment.isna()")["share"].iloc[1]
    )


def test_the_slides_have_findings_as_titles_and_native_charts(report):
    slides = list(Presentation(report / "report.pptx").slides)
    charts = [shape.chart for slide in slides for shape in slide.shapes if shape.has_chart]
    assert len(slides) >= 6 and len(charts) >= 4 and "<b>x</b>" in slides[1].shapes.title.text
    assert slides[0].shapes.title.text == "<script>alert(1)</script>"
    assert "=1+1" in charts[-1].plots[0].categories
    for chart in charts:
        sheet = openpyxl.load_workbook(io.BytesIO(chart.part.chart_workbook.xlsx_part.blob)).active
        assert not any(cell.data_type == "f" for row in sheet.iter_rows() for cell in row)


@pytest.mark.parametrize("stored", [None, *sorted((ROOT / "tests/formats").glob("results-*.json"))], ids=str)
def test_results_json_round_trips(report, stored):
    saved = json.loads((stored or report / "results.json").read_text())
    assert saved["format"] == 1 and len(saved["data"]["sha256"]) == 64
    assert saved["seed"] and saved["versions"]["numpy"]
    assert all(Result.from_json(result).to_json() == result | {"draws": None} for result in saved["results"])
    for finding in saved["findings"]:
        assert set(finding) == {"name", "sentences", "tables"}
        assert all(to_jsonable(deserialize_frame(table)) == table for table in finding["tables"].values())


def test_the_study_gives_the_same_file_from_another_directory(report, tmp_path):
    process = run_kda("report", "--config", report / "study.toml", "--out", "again", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert (tmp_path / "again/importance.csv").read_bytes() == (report / "importance.csv").read_bytes()


def test_analyze_gives_the_reports_numbers_and_detects_changed_data(report, tmp_path, assert_wording):
    analysis = kda.analyze(config=report / "study.toml")
    keys = ["method", "rows_used", "estimate"]
    saved = pd.read_csv(report / "importance.csv").sort_values(keys)
    shares = analysis.importance.sort_values(keys)["share"]
    assert list(shares) == pytest.approx(list(saved["share"]), abs=1e-12)
    assert "changed" not in " ".join(analysis.notes)
    (tmp_path / "new.csv").write_bytes(analysis.study.data[0].read_bytes() + b"\n")
    reanalysis = kda.analyze(tmp_path / "new.csv", config=report / "study.toml", methods="pearson")
    assert_wording(note for note in reanalysis.notes if note not in analysis.notes)


@pytest.fixture
def page(report):
    with open_page(report / "index.html", 375, 700) as browser_page:
        yield browser_page


def test_a_slider_moved_by_keyboard_gives_the_python_prediction(page, report):
    analysis = kda.analyze(config=report / "study.toml", methods="shapley")
    sliders, changes = page.locator(".simulator input"), {}
    for slider in sliders.all()[:2]:
        for _ in range(10):
            slider.press("ArrowRight")
        name = slider.get_attribute("name")
        changes[name] = float(slider.input_value()) - analysis.advice["mean"][name]
        predicted = float(page.locator(".prediction").get_attribute("data-value"))
        assert predicted - analysis.standing["value"].iloc[0] == pytest.approx(
            analysis.what_if(changes), abs=1e-6
        )
    assert analysis.what_if(changes) > 0
    assert page.locator(".unusual").is_hidden()
    for position, slider in enumerate(sliders.all()):
        slider.press("End" if position % 2 else "Home")
    assert page.locator(".unusual").is_visible()


def test_the_page_fits_a_phone_and_a_table_saves_as_csv(page):
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    for summary in page.locator("#importance summary").all():
        summary.click()
    with page.expect_download() as download:
        page.locator("#importance").get_by_text("Save as CSV").click()
    table = pd.read_csv(download.value.path())
    assert "'=1+1" in set(table["Driver"]) and table["Share (%)"].sum() == pytest.approx(100, abs=0.3)

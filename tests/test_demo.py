"""The demo's report, and each of its notebooks alone, with no earlier notebook's variables."""

import json
import re

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import kda_helpers as kda
from kda_helpers.resources import DEMO_STUDY, NOTEBOOK_DIRECTORY
from tests.support import run_kda

NOTEBOOK_NAMES = sorted(path.name for path in NOTEBOOK_DIRECTORY.glob("[0-9]*.ipynb"))
# The demo has no focus, no expectations and no report for each group, so these say which setting they need.
NOT_IN_DEMO = {"24": "under “focus”", "28": "under [expectations]", "29": "`each` and `group`"}
IN_DEMO = [name for name in NOTEBOOK_NAMES if name[:2] not in NOT_IN_DEMO]


@pytest.fixture(scope="module")
def demo_report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    process = run_kda("report", cwd=directory)
    assert process.returncode == 0, process.stderr
    return directory / "reports/synthetic_survey"


def test_the_demo_shows_every_chapter_with_the_answer_first(demo_report):
    assert sorted(path.name for path in (demo_report / "notebooks").iterdir()) == IN_DEMO
    sections = re.findall(r'<section id="(\w+)"', (demo_report / "index.html").read_text())
    assert len(sections) == len(IN_DEMO)
    assert sections[:7] == [
        "answer",
        "standing",
        "importance",
        "priorities",
        "prize",
        "basics_and_delighters",
        "themes",
    ]


def test_the_demo_recovers_the_simulated_effects(demo_report, assert_wording):
    findings = json.loads((demo_report / "results.json").read_text())["findings"]
    sentences = {finding["name"]: finding["sentences"] for finding in findings}
    for name in ("basics", "segments", "waves"):
        assert_wording(sentences[name])
    analysis = kda.analyze(config=DEMO_STUDY, methods="shapley")
    assert "reliability" in analysis.shapes.query("shape == 'basic'")["driver"].tolist()
    differences = analysis.differences.query("found")
    assert {"speed", "support_speed"} <= set(differences["driver"])
    table = (
        pd.read_csv(demo_report / "importance.csv")
        .query("outcome == 'recommend' and method == 'beta'")
        .set_index("driver")
    )
    assert table["share"].idxmin() == "advertising" and set(table["share"].nlargest(2).index) == {
        "reliability",
        "value",
    }


def get_published_html(notebook):
    pages = [
        output.get("data", {}).get("text/html", "")
        for cell in notebook.cells
        for output in cell.get("outputs", [])
        if "kda" in output.get("metadata", {})
    ]
    return [page for page in pages if not re.search('class="banner"|<style>', page)]


@pytest.fixture(scope="module")
def run_alone(tmp_path_factory):
    """Yield a function that executes a notebook in an empty namespace. One kernel spares repeated imports."""
    client = NotebookClient(
        nbformat.v4.new_notebook(), resources={"metadata": {"path": tmp_path_factory.mktemp("cwd")}}
    )

    def execute_notebook(path):
        client.nb = nbformat.read(path, 4)
        client.nb.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
        for index, cell in enumerate(client.nb.cells):
            client.execute_cell(cell, index)
        return client.nb

    with client.setup_kernel():
        yield execute_notebook


@pytest.mark.parametrize("name", NOTEBOOK_NAMES)
def test_a_notebook_runs_alone_and_shows_the_pipelines_numbers(name, demo_report, run_alone):
    standalone = run_alone(NOTEBOOK_DIRECTORY / name)
    assert "synthetic demo" in str(standalone.cells)
    if name in IN_DEMO:
        assert get_published_html(standalone) and get_published_html(standalone) == get_published_html(
            nbformat.read(demo_report / "notebooks" / name, 4)
        )
    else:
        outputs = str([cell.get("outputs") for cell in standalone.cells])
        assert NOT_IN_DEMO[name[:2]] in outputs and not re.search(
            "<table|<img", "".join(get_published_html(standalone))
        )

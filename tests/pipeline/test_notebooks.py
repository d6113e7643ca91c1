"""A section belongs to the cell that saved it, whatever happens to that cell's output."""

import pytest
from nbformat import write
from nbformat.v4 import new_code_cell, new_notebook
from pptx import Presentation

from tests.support import create_small_project, run_kda

CELL_TEMPLATES = {
    "plain": "{show}",
    "captured": "%%capture\n{show}",
    "cleared": "{show}\nclear_output()",
    "replayed": "%%capture {tag}_output\n{show}",
}


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """Build a report in which an `analyst` cell and a client's cell each show a section in every way."""
    project = create_small_project(tmp_path_factory.mktemp("project"))
    cells = [
        new_code_cell("source = None", metadata={"tags": ["parameters"]}),
        new_code_cell("import kda_helpers as kda\nfrom IPython.display import clear_output"),
        new_code_cell("run = kda.open_run(source)"),
    ]
    for case, template in CELL_TEMPLATES.items():
        for tag in ("analyst", "client"):
            # The sentence is built at run time, so that a search for it does not match the cell's code.
            show = f"run.conclude('{tag}_{case}', 'Marker ' + '{tag} {case}.')"
            cells.append(new_code_cell(template.format(show=show, tag=tag), metadata={"tags": [tag]}))
    cells.append(new_code_cell("analyst_output.show()\nclient_output.show()"))
    write(new_notebook(cells=cells), project / "notebooks/50_custom.ipynb")
    process = run_kda("report", "survey.csv", "--out", "out", cwd=project)
    assert process.returncode == 0, process.stderr
    return project / "out"


@pytest.mark.parametrize("case", CELL_TEMPLATES)
def test_only_sections_of_analyst_cells_stay_out_of_the_page_and_the_deck(output_directory, case):
    page = (output_directory / "index.html").read_text("utf-8")
    deck = " ".join(slide._element.xml for slide in Presentation(output_directory / "report.pptx").slides)
    assert f"Marker analyst {case}." not in page + deck
    assert page.count(f"Marker client {case}.") == 1 and f"Marker client {case}." in deck


@pytest.mark.parametrize("path", ["chapters/50_custom.html", "notebooks/50_custom.ipynb"])
def test_the_analysts_files_have_each_section_once(output_directory, path):
    text = (output_directory / path).read_text("utf-8")
    for case in CELL_TEMPLATES:
        assert text.count(f"Marker analyst {case}.") == text.count(f"Marker client {case}.") == 1

"""Custom notebooks in a report: their execution order, their position, and which outputs are published."""

import base64
import json
import re
import shutil
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell

import kda_helpers as kda
from kda_helpers.errors import InputError
from kda_helpers.pipeline.chapters import describe_ignored_notebooks, read_chapters
from kda_helpers.pipeline.markdown import render_markdown
from kda_helpers.pipeline.sanitization import sanitize_notebook
from kda_helpers.render import matplotlib_figures
from kda_helpers.resources import NOTEBOOK_DIRECTORY, TEMPLATE_NOTEBOOK
from tests.pipeline.test_end_to_end import extract_text
from tests.support import ROOT, create_small_project, read_directory, run_kda

LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "docs/notebooks.md").read_text(), re.DOTALL)[1]
RAW_OUTPUT_CELLS = [
    "import pandas as pd; pd.DataFrame({'name': [secret]}).head()",
    "print(secret)",
    "import sys; sys.stderr.write(secret); import warnings; warnings.warn(secret)",
    "import matplotlib.pyplot as plt; plt.scatter([1], [2]); plt.title(secret); plt.show()",
    "from IPython.display import HTML, Markdown, display; display(HTML(secret), Markdown(secret))",
    "state = dict.fromkeys(['_model_module', '_model_name', 'value'], secret)\n"
    "import comm; model = comm.create_comm('jupyter.widget', data={'state': state})",
]


def write_notebook(path, *cells, source="None"):
    parameters = new_code_cell(f"source = {source}", metadata={"tags": ["parameters"]})
    nbformat.write(new_notebook(cells=[cells[0], parameters, *cells[1:]]), path)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = create_small_project(tmp_path_factory.mktemp("own") / "alice")
    notebooks = directory / "notebooks"
    (notebooks / "secret.txt").write_text("Zelda Marker")
    (notebooks / "our logo.svg").write_bytes(LOGO)
    write_notebook(
        notebooks / "5_mine.ipynb",
        new_markdown_cell("# Mine\n\n$x^2$ ![Logo](our%20logo.svg) ![Gone](gone.png)"),
        new_code_cell("secret = open('secret.txt').read()"),
        *map(new_code_cell, RAW_OUTPUT_CELLS),
        new_code_cell("secret", metadata={"tags": ["analyst"]}),
        new_code_cell("import kda_helpers as kda; kda.open_run(source).conclude('mine', ['On purpose.'])"),
        new_raw_cell("Zelda Marker"),
        source=f"(\n    {str(directory / 'survey.csv')!r}\n)",
    )
    template = nbformat.read(NOTEBOOK_DIRECTORY / TEMPLATE_NOTEBOOK, 4)
    template.cells.append(new_code_cell(EXAMPLE))
    nbformat.write(template, notebooks / "50_net.ipynb")
    shutil.copy(next(NOTEBOOK_DIRECTORY.glob("40_*")), notebooks)
    analyst_code = "import kda_helpers as kda; kda.open_run(source).conclude('aside', 'For the analyst.')"
    write_notebook(
        notebooks / "25_advice.ipynb",
        new_markdown_cell("# Advice"),
        new_code_cell(analyst_code, metadata={"tags": ["analyst"]}),
    )
    write_notebook(notebooks / "Untitled.ipynb", new_markdown_cell("# Draft"))
    process = run_kda("report", directory / "survey.csv", "--out", "out", cwd=directory)
    assert process.returncode == 0, process.stderr
    page = BeautifulSoup((directory / "out/index.html").read_text(), "html.parser")
    return SimpleNamespace(
        directory=directory, stderr=process.stderr, page=page, files=read_directory(directory / "out")
    )


def test_raw_output_reaches_no_file_and_the_run_names_its_cells(project):
    for name, content in project.files.items():
        assert "Zelda" not in extract_text(name, content), name
    saved = nbformat.reads(project.files["notebooks/5_mine.ipynb"].decode(), 4)
    nbformat.validate(saved)
    assert sum(len(cell.get("outputs", [])) for cell in saved.cells) == 1
    for name in ("index.html", "chapters/5_mine.html"):
        assert "On purpose." in [
            p.text for p in BeautifulSoup(project.files[name], "html.parser").select("p")
        ]
    assert "5_mine.ipynb: the output of cells 4, 5, 6, 7, 8 is left out" in project.stderr


def test_a_finding_in_an_analysts_cell_is_in_neither_the_page_nor_the_deck(project):
    for name in ("index.html", "report.pptx"):
        text = extract_text(name, project.files[name])
        assert "On purpose." in text and "For the analyst." not in text
    assert b"For the analyst." in project.files["chapters/25_advice.html"]


def test_saved_widget_state_and_cell_metadata_are_not_published():
    cell = new_code_cell("x", metadata={"note": "Zelda"}, outputs=[new_output("stream", text="Zelda")])
    assert "Zelda" not in json.dumps(
        sanitize_notebook(new_notebook(cells=[cell], metadata={"widgets": "Zelda"}))
    )


def test_no_file_contains_an_absolute_path_and_the_project_can_move(project, tmp_path):
    for name, content in project.files.items():
        text = extract_text(name, content)
        assert not re.search(
            f"alice|kda-run-|site-packages|{re.escape(str(NOTEBOOK_DIRECTORY.parent))}/", text
        ), name
    moved = shutil.copytree(project.directory, tmp_path / "moved")
    assert (
        kda.analyze(config=moved / "out/study.toml", methods="pearson")
        .study.data[0]
        .samefile(moved / "survey.csv")
    )


def test_the_notebook_number_determines_the_position(project):
    assert [section["id"] for section in project.page.select("main > section")] == [
        "advice",
        "comparison",
        "mine",
        "shapley",
        "net",
    ]


def test_an_analysts_notebook_is_not_folded_with_the_evidence(project):
    assert [section["id"] for section in project.page.select("section.evidence")] == ["comparison", "shapley"]


def test_the_template_with_the_manuals_example_adds_a_method(project):
    shares = pd.read_csv(project.directory / "out/importance.csv").query("method == 'elastic_net'")["share"]
    assert shares.is_monotonic_decreasing and shares.sum() == pytest.approx(100)
    assert "Elastic net" in project.page.find(id="comparison").text and len(EXAMPLE.splitlines()) < 15
    assert "a goes most closely" in project.page.find(id="net").text and "50_net" not in project.stderr


def test_the_comparison_and_the_answer_run_after_any_custom_notebook(tmp_path):
    directory = shutil.copytree(NOTEBOOK_DIRECTORY, tmp_path / "notebooks")
    write_notebook(directory / "100_late.ipynb", new_markdown_cell("# Late"))
    chapters = read_chapters(directory)
    assert [chapter.number for chapter in chapters[-3:]] == [100, 40, 41]
    assert max(chapters, key=lambda chapter: chapter.position).number == 100


def test_every_skipped_notebook_is_reported(project, tmp_path):
    assert "Not run: 'Untitled.ipynb'" in project.stderr
    (tmp_path / "notebooks").mkdir()
    nbformat.write(new_notebook(cells=[new_code_cell("1")]), tmp_path / "notebooks/16_bare.ipynb")
    assert (
        "Not run: '16_bare.ipynb'"
        in describe_ignored_notebooks(read_chapters(NOTEBOOK_DIRECTORY), [tmp_path / "notebooks"])[0]
    )
    with pytest.raises(InputError, match="16_bare.ipynb needs a cell tagged 'parameters'"):
        read_chapters(tmp_path / "notebooks")


def test_maths_and_images_need_no_network(project):
    assert [part.text for part in project.page.select("#mine math msup > *")] == ["x", "2"]
    assert base64.b64decode(project.page.find("img", alt="Logo")["src"].partition(",")[2]) == LOGO
    assert "'gone.png' is left out" in project.stderr


@pytest.mark.parametrize(
    ("source", "selector", "text"),
    [
        (r"$$\frac{a}{b}$$", "math[display=block] mfrac", "ab"),
        (r"\begin{align}a &= 1\\ b &< 2\end{align}", "mtr:last-child", "b<2"),
        (r"$\left( x^$", "code", r"\left( x^"),
        ("```\n# comment\n```\n# Title", "h2", "Title"),
        ("```\n# comment\n```\n# Title", "pre", "# comment\n"),
    ],
)
def test_markdown_is_rendered_as_written(source, selector, text, tmp_path):
    html = render_markdown(new_markdown_cell(source), tmp_path, 1, set())
    assert BeautifulSoup(html, "html.parser").select_one(selector).text == text


def test_a_log_axis_has_plain_ticks():
    matplotlib_figures.use_style({})
    axes = Figure().add_subplot()
    axes.loglog([0.001, 1], [2, 5])
    svg = base64.b64decode(
        matplotlib_figures.render_figures([axes.figure], include_png=False)["svg"][0]
    ).decode()
    assert ">0.01<" in svg and "$" not in svg


def test_a_log_gets_no_progress_bar(project):
    assert "notebooks\n" not in project.stderr.replace("/notebooks\n", "") and "%|" not in project.stderr

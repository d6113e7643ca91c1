"""A notebook that runs alone inherits the forest, settings and results of the saved notebooks before it."""

import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

import kda_helpers as kda
from kda_helpers.config.project import LAB_VARIABLE
from kda_helpers.errors import RunError
from kda_helpers.resources import NOTEBOOK_DIRECTORY
from tests.support import make_ratings, run_kda
from tests.test_demo import get_published_html


@pytest.fixture(autouse=True)
def notebook_directory(tmp_path, monkeypatch):
    make_ratings(200).to_csv(tmp_path / "survey.csv", index=False)
    methods = '["shapley", "gini", "permutation", "tree"]'
    (tmp_path / "study.toml").write_text(f'data = "survey.csv"\nresamples = 50\nmethods = {methods}')
    monkeypatch.chdir(shutil.copytree(NOTEBOOK_DIRECTORY, tmp_path / "notebooks"))
    monkeypatch.setenv(LAB_VARIABLE, "")
    monkeypatch.setenv("JPY_SESSION_NAME", "")


def find_notebook(number):
    return next(Path().glob(f"{number:02}_*.ipynb"))


def edit_notebook(number, old, new):
    path = find_notebook(number)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def write_notebook(name, *sources):
    parameters = new_code_cell("source = None", metadata={"tags": ["parameters"]})
    opening = "import kda_helpers as kda; run = kda.open_run(source)"
    nbformat.write(new_notebook(cells=[parameters, *map(new_code_cell, [opening, *sources])]), name)


def test_edited_notebooks_give_the_same_output_alone_as_in_a_report(tmp_path):
    edit_notebook(8, "max_depth=8", "max_depth=1")
    edit_notebook(22, "run.important = None", "run.important = 5")
    edit_notebook(23, "run.movers = 0.2", "run.movers = 0.45")
    process = run_kda("report", "--out", "out", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    for path in map(find_notebook, (9, 22, 40, 41)):
        standalone = NotebookClient(nbformat.read(path, 4)).execute()
        expected = get_published_html(nbformat.read(tmp_path / "out/notebooks" / path, 4))
        assert expected and get_published_html(standalone) == expected, path


def test_a_saved_edit_reaches_a_run_that_is_already_open():
    run = kda.open_run()
    default_estimates = run.result("permutation").table["estimate"]
    for depth, previous in [(1, 8), (2, 1)]:
        edit_notebook(8, f"max_depth={previous}", f"max_depth={depth}")
        assert run.forest.model.max_depth == depth and run.forest is run.forest
        assert not run.result("permutation").table["estimate"].equals(default_estimates)


def test_results_include_edited_options_and_custom_methods():
    edit_notebook(12, "max_depth=3", "max_depth=1")
    for number, name in [(16, "first"), (50, "second")]:
        write_notebook(f"{number}_custom.ipynb", f"run.add_method('{name}', run.X.corrwith(run.y))")
    results = {result.method: result for result in kda.open_run().results()}
    assert list(results)[-2:] == ["first", "second"]
    assert (results["tree"].table["share"] > 0).sum() == 1


@pytest.mark.parametrize(("number", "expected"), [(22, 0.2), (23, 0.2), (24, 0.45), (41, 0.45)])
def test_only_later_notebooks_inherit_a_setting(number, expected, monkeypatch):
    edit_notebook(23, "run.movers = 0.2", "run.movers = 0.45")
    monkeypatch.setenv("JPY_SESSION_NAME", str(find_notebook(number).absolute()))
    run = kda.open_run()
    assert run.movers == expected
    run.movers = 0.1
    assert run.movers == 0.1


def test_a_notebook_is_executed_once_on_demand_and_without_output(capsys):
    side_effects = "print('noise'); plt.figure()\nwith open('log.txt', 'a') as log: log.write('x')"
    write_notebook("50_custom.ipynb", "import matplotlib.pyplot as plt", side_effects, "run.movers = 0.3")
    run, open_figures = kda.open_run(), plt.get_fignums()
    assert run.important is None and not Path("log.txt").exists()
    assert run.movers == run.movers == 0.3 and Path("log.txt").read_text() == "x"
    assert "noise" not in capsys.readouterr().out and plt.get_fignums() == open_figures


def test_an_unedited_notebook_is_not_executed(monkeypatch):
    monkeypatch.setattr("kda_helpers.notebook.upstream._execute_notebook", lambda file, _: pytest.fail(file))
    run = kda.open_run()
    assert run.movers == 0.2 and run.forest.model.max_depth == 8
    pd.testing.assert_frame_equal(run.results()[0].table, kda.importance(run.sample, "shapley").table)


def test_a_provider_that_opens_a_second_run_does_not_execute_itself():
    write_notebook("50_custom.ipynb", "run.movers = 2 * kda.open_run('../survey.csv').movers")
    assert kda.open_run().movers == 0.4


def test_a_failure_names_the_notebook_and_the_cell():
    write_notebook("50_custom.ipynb", "run.movers = 1 / 0")
    with pytest.raises(RunError, match="50_custom.ipynb failed in cell 3: ZeroDivisionError"):
        _ = kda.open_run().advice

"""The commands that need no kernel, and the study file."""

import io
import json
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import kda_helpers as kda
from kda_helpers import cli
from kda_helpers.config.project import LAB_VARIABLE
from kda_helpers.config.study_file import load_study
from kda_helpers.render.data_files import format_study_toml
from tests.support import ROOT, create_small_project, make_ratings, read_directory


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    make_ratings().to_csv("survey.csv", index=False)
    return lambda *arguments: (cli.main(list(arguments)), *capsys.readouterr())


def test_drivers_prints_only_the_table_and_matches_analyze(run_cli):
    status, stdout, stderr = run_cli(
        "drivers", "survey.csv", "--format", "csv", "--methods", "shapley,johnson"
    )
    table = pd.read_csv(io.StringIO(stdout), keep_default_na=False)
    pd.testing.assert_frame_equal(
        table, kda.analyze("survey.csv", methods=["shapley", "johnson"]).importance, rtol=1e-14
    )
    assert status == 0 and "Outcome: satisfaction" in stderr
    assert run_cli("drivers", "survey.csv")[1].startswith("satisfaction: shapley (400 rows, R² 0.")


def test_drivers_loads_no_heavy_library(run_cli):
    script = (
        "import sys; from kda_helpers.cli import main; main(['drivers', 'survey.csv']); print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"scipy", "sklearn", "matplotlib", "statsmodels", "IPython"} & set(loaded)


@pytest.mark.parametrize(
    ("frame", "study", "arguments", "message"),
    [
        (None, "", ["nowhere.csv"], "There is no file nowhere.csv"),
        (None, "", ["survey.csv", "--outcome", "satisfcation"], "Did you mean 'satisfaction'?"),
        (None, "resample = 5", ["survey.csv"], "Did you mean 'resamples'?"),
        (None, "resamples = -5", ["survey.csv"], "'resamples' must be a whole number"),
        (None, "outcome = ", ["survey.csv"], "In the study file"),
        (None, "format = 2", ["survey.csv"], "later version"),
        (None, "", ["survey.csv", "--methods", "shapely"], "Did you mean 'shapley'?"),
        (
            None,
            "",
            ["survey.csv", "--drivers", "a,satisfaction", "--outcome", "satisfaction"],
            "cannot be both",
        ),
        (make_ratings().assign(satisfaction=3), "", ["survey.csv"], "is constant"),
        (make_ratings(3, seed=5, effects=[0.5] * 6), "", ["survey.csv"], "Too few rows"),
        (make_ratings().assign(w=[1, -1] * 200), "", ["survey.csv", "--weight", "w"], "negative"),
    ],
)
def test_bad_input_exits_2_with_a_short_message(run_cli, tmp_path, frame, study, arguments, message):
    if frame is not None:
        frame.to_csv("survey.csv", index=False)
    (tmp_path / "survey.toml").write_text(study)
    status, stdout, stderr = run_cli("drivers", *arguments)
    assert (status, stdout) == (2, "") and message in stderr and len(stderr) < 300


def test_an_option_overrides_the_study_file_beside_the_data(run_cli, tmp_path):
    (tmp_path / "survey.toml").write_text('outcome = "a"\ndrivers = ["c"]')
    assert (
        run_cli("drivers", "survey.csv", "--outcome", "b", "--format", "csv")[1]
        .splitlines()[1]
        .startswith("b,,shapley,c,")
    )


def test_init_writes_a_working_study_and_overwrites_nothing(run_cli, tmp_path):
    assert run_cli("init", "survey.csv")[0] == 0
    assert tomllib.loads((tmp_path / "study.toml").read_text()) == {
        "format": 1,
        "data": "survey.csv",
        "outcome": "satisfaction",
    }
    assert run_cli("drivers")[1] == run_cli("drivers", "survey.csv")[1]
    with (tmp_path / "study.toml").open("a") as study:
        study.write('drivers = ["b"]')
    assert "Driver: b\n" in run_cli("drivers", "survey.csv")[2]
    notebook = tmp_path / "notebooks/06_shapley.ipynb"
    assert 'source = "../study.toml"' in json.loads(notebook.read_text())["cells"][1]["source"]
    notebook.write_text("mine")
    (tmp_path / "study.toml").write_text("# mine")
    before = read_directory(tmp_path)
    assert run_cli("init", "survey.csv")[0] == 0 and read_directory(tmp_path) == before


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/formats").glob("study-*.toml")), ids=lambda path: path.name
)
def test_a_stored_study_of_every_format_round_trips(path, tmp_path):
    study, stored = load_study(path), tomllib.loads(path.read_text())
    loaded = json.loads(json.dumps(study.to_settings()))
    assert all(loaded[key] == value for key, value in stored.items() if key not in ("format", "data"))
    (tmp_path / "again.toml").write_text(format_study_toml(study, ""))
    assert load_study(tmp_path / "again.toml") == study


def test_lab_on_windows_waits_for_jupyterlab_and_returns_its_status(run_cli, tmp_path, monkeypatch):
    create_small_project(tmp_path)
    # `python -m jupyterlab` finds this stub first, in the working directory.
    stub = "import pathlib, sys; pathlib.Path(sys.argv[1], 'opened').touch(); sys.exit(3)"
    (tmp_path / "jupyterlab.py").write_text(stub)
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    monkeypatch.setenv(LAB_VARIABLE, "")
    monkeypatch.setattr(cli, "sys", SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    with pytest.raises(SystemExit, match="3"):
        run_cli("lab", "survey.csv")
    assert (tmp_path / "notebooks/opened").exists()


@pytest.mark.parametrize("command", ["--help", "report"])
def test_pydantic_is_not_imported_for_help_or_before_the_kernel_starts(command, tmp_path):
    script = f"""
import atexit, sys
from kda_helpers import cli
from kda_helpers.pipeline import run
run.start_warm_kernel = sys.exit
atexit.register(lambda: print(*sys.modules))
cli.main([{command!r}])
"""
    modules = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path).split()
    assert "kda_helpers.cli" in modules and not {"pydantic", "pandas"} & set(modules)


def test_a_path_that_stdout_cannot_encode_does_not_fail_a_finished_report(run_cli, monkeypatch):
    monkeypatch.setattr("kda_helpers.pipeline.run.build_report", lambda *_, **__: Path("調査"))
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert run_cli("report", "survey.csv")[0] == 0 and stdout.buffer.getvalue().startswith(b"??")

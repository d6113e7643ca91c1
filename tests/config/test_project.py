"""Every command and `open_run` resolve the same study, data and notebooks."""

import os
import shutil
from pathlib import Path

import pytest

import kda_helpers as kda
from kda_helpers import cli
from kda_helpers.config.project import LAB_VARIABLE, MANIFEST, resolve_project
from kda_helpers.config.study_file import load_study
from kda_helpers.resources import DEMO_STUDY, NOTEBOOK_DIRECTORY
from tests.support import create_small_project, make_ratings


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(create_small_project(tmp_path))
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    monkeypatch.setenv(LAB_VARIABLE, "")


@pytest.fixture
def start_lab(monkeypatch):
    """Return a function that runs `kda lab`, and changes to the directory in which its kernels would run."""
    monkeypatch.setattr(os, "execv", lambda _, command: os.chdir(command[-1]))
    return lambda *arguments: cli.main(["lab", *arguments])


def test_lab_uses_the_study_file_beside_a_symlink(start_lab):
    Path("links").mkdir()
    Path("links/wave.csv").symlink_to("../survey.csv")
    Path("links/wave.toml").write_text('drivers = ["b"]')
    assert resolve_project(data=["links/wave.csv"]).study.drivers == ("b",)
    start_lab("links/wave.csv")
    assert list(kda.open_run().X) == ["b"]


def test_init_keeps_the_name_of_a_symlink():
    Path("wave.csv").symlink_to("survey.csv")
    cli.main(["init", "wave.csv"])
    assert load_study("study.toml").data == (Path("wave.csv"),)


def test_lab_opens_the_notebooks_beside_the_config(start_lab, tmp_path):
    other = create_small_project(tmp_path / "other")
    (other / "custom.toml").write_text('data = "survey.csv"\ndrivers = ["c"]')
    assert resolve_project(config="other/custom.toml").notebook_directory == other / "notebooks"
    start_lab("--config", "other/custom.toml")
    assert Path.cwd() == other / "notebooks"
    assert list(kda.open_run("../study.toml").X) == ["c"]


def test_lab_applies_options_to_the_demo(start_lab):
    outcome = resolve_project().study.outcome[-1]
    start_lab("--outcome", outcome)
    assert [sample.outcome.name for sample in kda.open_run().samples] == [outcome]


def test_lab_rejects_a_missing_data_file(start_lab, capsys):
    assert start_lab("typo.csv") == 2
    assert "typo.csv. Did you mean 'survey.csv'" in capsys.readouterr().err


def test_lab_requires_editable_notebooks(start_lab, capsys):
    shutil.rmtree("notebooks")
    assert start_lab("survey.csv") == 2
    assert "kda init" in capsys.readouterr().err


def test_an_open_lab_follows_a_change_of_data(start_lab):
    make_ratings(150).to_csv("other.csv", index=False)
    Path("study.toml").write_text('data = "survey.csv"')
    start_lab()
    assert len(kda.open_run("../study.toml").sample) == 120
    Path("../study.toml").write_text('data = "other.csv"')
    assert len(kda.open_run("../study.toml").sample) == 150


@pytest.mark.parametrize(("arguments", "row_count"), [(["other.csv"], 150), ([], 120)])
def test_lab_data_overrides_the_study_from_init(start_lab, arguments, row_count):
    make_ratings(150).to_csv("other.csv", index=False)
    cli.main(["init", "survey.csv"])
    start_lab(*arguments)
    assert len(kda.open_run("../study.toml").sample) == row_count


def test_open_run_on_a_data_file_uses_the_project_study():
    Path("study.toml").write_text('data = "survey.csv"\ndrivers = ["a"]')
    os.chdir("notebooks")
    assert list(kda.open_run("../survey.csv").X) == ["a"]


def test_a_question_names_the_study_file_in_use(capsys):
    make_ratings().rename(columns={"satisfaction": "d"}).to_csv("poll.csv", index=False)
    for command, expected in [
        ("drivers", "poll.toml"),
        ("init", "study.toml"),
        ("drivers", "study.toml"),
        ("report", "study.toml"),
    ]:
        cli.main([command, "poll.csv"])
        assert f"study file ({expected})" in capsys.readouterr().err, command
    with pytest.raises(kda.InputError, match=r"study file \(study.toml\)"):
        kda.open_run()


def test_the_demo_is_the_default_only_if_allowed():
    assert resolve_project().is_demo and resolve_project().study_file == DEMO_STUDY
    assert resolve_project(use_demo=False).study.data == ()


def test_the_executed_notebooks_of_a_report_are_not_used():
    Path(MANIFEST).touch()
    assert resolve_project().notebook_directory == NOTEBOOK_DIRECTORY

"""Nothing of one run, or of one client, is left behind or carried over."""

import os
import shutil
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path

import nbformat
import psutil
import pytest

from kda_helpers.config.study import Study
from kda_helpers.config.study_file import load_study
from kda_helpers.pipeline.paths import make_paths_relative
from kda_helpers.pipeline.temporary_directory import create_temporary_directory
from kda_helpers.render.data_files import format_study_toml
from kda_helpers.resources import NOTEBOOK_DIRECTORY, read_clean_notebooks
from tests.support import KDA_COMMAND, ROOT, create_small_project


def test_the_next_run_clears_a_killed_runs_data_and_never_a_live_runs(tmp_path):
    create_small_project(tmp_path, "import time; open('../waiting', 'w').write(source); time.sleep(100)")
    marker, temporary_root = tmp_path / "waiting", tmp_path / "scratch"
    temporary_root.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary_root)}
    with subprocess.Popen([*KDA_COMMAND, "report", "survey.csv"], cwd=tmp_path, env=environment) as process:
        while process.poll() is None and not (marker.exists() and marker.read_text()):
            time.sleep(0.05)
        kernels = psutil.Process(process.pid).children(recursive=True)
        with create_temporary_directory(str(temporary_root)):
            process.kill()
    assert any(Path(marker.read_text()).iterdir())
    with create_temporary_directory(str(temporary_root)):
        assert not Path(marker.read_text()).parent.exists()
    assert not list(temporary_root.glob("kda*"))
    assert all(kernel.status() == "zombie" for kernel in psutil.wait_procs(kernels, timeout=5)[1])


@pytest.mark.parametrize("out", ["home/alice/project/reports/x", "home/alice/sent", "share/client"])
def test_a_reports_study_finds_the_data_and_never_names_the_user(tmp_path, monkeypatch, out):
    monkeypatch.setenv("HOME", str(tmp_path / "home/alice"))
    data, directory = tmp_path / "home/alice/project/survey.csv", tmp_path / out
    data.parent.mkdir(parents=True)
    data.touch()
    directory.mkdir(parents=True)
    for _ in range(2):
        text = format_study_toml(make_paths_relative(directory, Study(data=(data,))), "")
    (directory / "study.toml").write_text(text)
    assert "alice" not in text and load_study(directory / "study.toml").data[0].samefile(data)


@pytest.fixture
def checkout(tmp_path):
    """A checkout in which one notebook was then run, with a client's data."""
    for name in ("kda_helpers/resources.py", "hatch_build.py", "pyproject.toml", "README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    shutil.copytree(NOTEBOOK_DIRECTORY, tmp_path / "notebooks")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *command], cwd=tmp_path, check=True, capture_output=True)
    notebook = nbformat.read(tmp_path / "notebooks/06_shapley.ipynb", 4)
    notebook.cells[1].outputs = [nbformat.v4.new_output("stream", text="Acme")]
    nbformat.write(notebook, tmp_path / "notebooks/06_shapley.ipynb")
    return tmp_path


def test_a_package_and_init_hold_only_the_committed_notebooks(checkout):
    edited = checkout / "notebooks/06_shapley.ipynb"
    edited.write_text(edited.read_text().replace("source = None", "source = 'Acme.sav'"))
    shutil.copy(edited, checkout / "notebooks/16_acme.ipynb")
    clean_notebooks = read_clean_notebooks(checkout)
    assert sorted(clean_notebooks) == sorted(path.name for path in NOTEBOOK_DIRECTORY.glob("*.ipynb"))
    assert "Acme" not in str(clean_notebooks)
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build"], cwd=checkout, check=True, capture_output=True
    )
    with zipfile.ZipFile(next(checkout.glob("dist/*.whl"))) as wheel:
        packed = {name: wheel.read(name).decode() for name in wheel.namelist() if name.endswith(".ipynb")}
    assert packed == {f"kda_helpers/notebooks/{name}": text for name, text in clean_notebooks.items()}
    with tarfile.open(next(checkout.glob("dist/*.tar.gz"))) as archive:
        assert b"Acme" not in b"".join(archive.extractfile(member).read() for member in archive)


def test_a_copy_with_no_history_gives_notebooks_with_no_outputs(checkout):
    shutil.rmtree(checkout / ".git")
    assert "Acme" not in read_clean_notebooks(checkout)["06_shapley.ipynb"]

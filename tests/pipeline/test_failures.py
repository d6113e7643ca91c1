"""When a run goes wrong, the message is short and nothing is lost."""

import shutil
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import kda_helpers as kda
from kda_helpers.core.store import select_latest_results
from kda_helpers.errors import RunError
from kda_helpers.pipeline.publish import publish_report
from kda_helpers.resources import NOTEBOOK_DIRECTORY
from tests.support import (
    KDA_COMMAND,
    ROOT,
    create_small_project,
    make_ratings,
    make_sample,
    read_directory,
    run_kda,
)

OLD = {"index.html": b"old", "chapters/one.html": b"old one", "chapters/two.html": b"old two"}
DATA = (Path("survey.csv"),)


@pytest.fixture
def report_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return publish_report(OLD, DATA, None).resolve()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1 / 0", "in cell 2: ZeroDivisionError"),
        ("import sys; sys.exit(0)", "exit()"),
        ("import os; os.kill(os.getpid(), 9)", "the kernel died"),
    ],
)
def test_a_failed_notebook_is_named_and_the_last_report_stays(report_directory, tmp_path, cell, message):
    before = read_directory(report_directory)
    process = run_kda("report", "survey.csv", cwd=create_small_project(tmp_path, cell))
    assert process.returncode == 1 and "50_mine.ipynb failed" in process.stderr and message in process.stderr
    assert "Traceback" not in process.stderr and read_directory(report_directory) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_no_process_and_no_damage(report_directory, tmp_path, stop):
    before = read_directory(report_directory)
    create_small_project(tmp_path, "import time; open('../waiting', 'w').write(source); time.sleep(100)")
    with subprocess.Popen(
        [*KDA_COMMAND, "report", "survey.csv"], stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not (Path("waiting").exists() and Path("waiting").read_text()):
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        errors = process.communicate(timeout=30)[1]
    assert (
        process.returncode == 1
        and errors.endswith("kda: Stopped.\nAny earlier report is unchanged.\n")
        and "Traceback" not in errors
    )
    assert children and not psutil.wait_procs(children, timeout=5)[1]
    assert read_directory(report_directory) == before and not Path(Path("waiting").read_text()).exists()


def test_a_result_from_other_rows_is_refused():
    sample = make_sample(make_ratings(), resamples=0)
    for other in (sample.select_rows(sample.y > 1), make_sample(make_ratings(seed=1), resamples=0)):
        with pytest.raises(RunError, match="other rows or settings"):
            select_latest_results([kda.importance(other, "shapley")], [sample])


def test_an_edit_reaches_the_report_and_the_datas_folder_is_safe(tmp_path):
    create_small_project(tmp_path)
    forest = Path(shutil.copy(NOTEBOOK_DIRECTORY / "08_random_forest.ipynb", tmp_path / "notebooks"))
    forest.write_text(forest.read_text().replace("max_depth=8", "max_depth=1"))
    before = read_directory(tmp_path)
    refused = run_kda("report", "survey.csv", "--out", ".", cwd=tmp_path)
    assert refused.returncode == 2 and read_directory(tmp_path) == before
    (tmp_path / "data").mkdir()
    data = Path(shutil.copy(tmp_path / "survey.csv", tmp_path / "data"))
    assert (
        run_kda("report", data, "--out", "data", cwd=tmp_path).returncode == 0
        and data.read_bytes() == before["survey.csv"]
    )
    result = list(pd.read_csv(tmp_path / "data/importance.csv").query("method == 'gini'")["share"])
    edited, default = (
        list(kda.importance(make_sample(data), "gini", max_depth=depth).table["share"]) for depth in (1, 8)
    )
    assert result == pytest.approx(edited) and result != pytest.approx(default)


def test_the_kernel_finds_the_package_when_the_path_names_the_current_folder(tmp_path, monkeypatch):
    (create_small_project(tmp_path) / "study.toml").write_text('data = "survey.csv"')
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    process = run_kda("report", "--config", tmp_path / "study.toml", "--out", tmp_path / "out", cwd=ROOT)
    assert process.returncode == 0, process.stderr

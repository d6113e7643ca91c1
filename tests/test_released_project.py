"""A project that version 0.1.0 wrote still builds the same report.

formats/release_0_1 holds that version's notebooks, a study.toml and an edited codebook sheet for the
synthetic demo, and the shares and finding names of the report that it built from them.
"""

import json
import shutil

import pandas as pd
import pytest

from kda_helpers.resources import DEMO_DATA
from tests.support import ROOT, run_kda


def test_released_study_codebook_and_notebooks_build_the_released_report(tmp_path):
    project = shutil.copytree(ROOT / "tests/formats/release_0_1", tmp_path / "project")
    shutil.copy(DEMO_DATA, project / "survey.csv")
    process = run_kda("report", "--out", "out", cwd=project)
    assert process.returncode == 0, process.stderr
    assert f"Notebooks: {project / 'notebooks'}" in process.stderr and "is left out" not in process.stderr
    expected = pd.read_csv(project / "importance.csv")
    totals = pd.read_csv(project / "out/importance.csv").query("segment.isna()")
    merged = expected.merge(totals, on=["outcome", "method", "driver", "rows_used"], suffixes=("_old", ""))
    assert list(merged["share"]) == pytest.approx(list(expected["share"]), abs=1e-4)
    findings = json.loads((project / "out/results.json").read_text())["findings"]
    assert [finding["name"] for finding in findings] == json.loads((project / "findings.json").read_text())

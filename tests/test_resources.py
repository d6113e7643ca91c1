"""Committed files are as they should be."""

import json
import runpy

import pandas as pd

from kda_helpers.methods import list_methods
from kda_helpers.pipeline.chapters import read_chapters
from kda_helpers.resources import DEMO_DATA, NOTEBOOK_DIRECTORY
from tests.support import ROOT


def test_every_method_has_a_notebook_and_none_is_committed_with_outputs():
    chapters = read_chapters(NOTEBOOK_DIRECTORY)
    assert sorted(name for chapter in chapters for name in chapter.methods) == sorted(list_methods())
    assert not any(
        cell.get("outputs") for chapter in chapters for cell in json.loads(chapter.path.read_text())["cells"]
    )


def test_the_demo_file_is_what_its_generator_writes():
    generated = runpy.run_path(str(ROOT / "data/generate.py"))["generate_survey"]()
    assert pd.read_csv(DEMO_DATA, dtype=str, keep_default_na=False).equals(generated.astype(str))

"""Packages the notebooks as they were committed, whatever has been run or edited in this checkout."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PristineNotebooks(BuildHookInterface):
    """Adds the notebooks to a wheel or a source archive. An editable install reads the checkout's own."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        self.scratch = tempfile.TemporaryDirectory()
        resources = runpy.run_path(str(Path(self.root, "kda_helpers", "resources.py")))
        for name, text in resources["read_clean_notebooks"]().items():
            Path(self.scratch.name, name).write_text(text, encoding="utf-8")
        build_data["force_include"][self.scratch.name] = "notebooks"

"""Reads the numbered notebooks of a directory, in the order in which a report runs them."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from kda_helpers.errors import InputError

FINAL_NOTEBOOK_NUMBERS = (40, 41)  # the comparison and the answer use the results of all the others
SOURCE_PARAMETER = "source"


class CodeCell(NamedTuple):
    """A code cell. `number` counts all cells from 1, as JupyterLab's status bar does."""

    number: int
    code: str
    tags: list[str]


@dataclass(frozen=True)
class NotebookFile:
    """A saved notebook. `methods` and `requirement` are `methods` and `needs` in its `kda` metadata."""

    path: Path
    number: int
    methods: list[str]
    requirement: str | None
    cells: list[CodeCell]

    def get_code(self, is_parameters: bool = False) -> str:
        """Return the code of the cells that are tagged `parameters`, or by default that of all the others."""
        return "\n".join(cell.code for cell in self.cells if ("parameters" in cell.tags) == is_parameters)


def read_notebooks(directory: Path) -> list[NotebookFile]:
    """Return the notebooks in `directory` whose names start with a number, except "-Copy" duplicates.

    They are in execution order: by number, with `FINAL_NOTEBOOK_NUMBERS` last.
    """
    notebooks = [
        _read_notebook(path, int(digits[0]), path.stat().st_mtime_ns, path.stat().st_size)
        for path in sorted(directory.glob("*.ipynb"))
        # JupyterLab's duplicates would run a chapter twice.
        if (digits := re.match("[0-9]+", path.stem)) and "-Copy" not in path.stem
    ]
    return sorted(notebooks, key=lambda file: (file.number in FINAL_NOTEBOOK_NUMBERS, file.number))


@lru_cache
def _read_notebook(path: Path, number: int, *file_version: int) -> NotebookFile:
    """Parse the notebook at `path` into a `NotebookFile`. Raise InputError if it is malformed.

    `file_version` is only part of the cache key, so that a saved edit is read.
    """
    try:
        content = json.loads(path.read_bytes())
        metadata = content["metadata"].get("kda", {})
        cells = [
            CodeCell(cell_number, "".join(cell["source"]).strip("\n"), cell["metadata"].get("tags", []))
            for cell_number, cell in enumerate(content["cells"], 1)
            if cell["cell_type"] == "code"
        ]
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is not a readable notebook. Restore it or remove it.") from None
    return NotebookFile(path, number, metadata.get("methods", []), metadata.get("needs"), cells)

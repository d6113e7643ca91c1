"""Reduces an executed notebook to what may be published: its Markdown, its code and its saved sections."""

import re

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_output

from kda_helpers.pipeline.chapters import SOURCE_PARAMETER

# The key in an executed cell's metadata for the store indices of the sections that the cell saved. Its
# outputs cannot be relied on for this: they can be captured, cleared, or displayed again by another cell.
SECTIONS_KEY = "kda_sections"
_SOURCE_ASSIGNMENT = rf"(?m)^{SOURCE_PARAMETER}\s*=.*(\n[ )].*)*"  # with its continuation lines
_KERNEL_SPEC = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}


def has_tag(cell: NotebookNode, *tags: str) -> bool:
    """Return whether `cell` has any of `tags`."""
    return any(tag in cell.metadata.get("tags", []) for tag in tags)


def get_source_cells(notebook: NotebookNode) -> list[NotebookNode]:
    """Return the cells as JupyterLab numbers them, without those that papermill adds."""
    return [c for c in notebook.cells if not has_tag(c, "injected-parameters", "papermill-error-cell-tag")]


def find_raw_output_cells(notebook: NotebookNode) -> list[int]:
    """Return the numbers, from 1, of the notebook cells that have any output and no `analyst` tag."""
    return [
        number
        for number, cell in enumerate(get_source_cells(notebook), 1)
        if not has_tag(cell, "analyst") and cell.get("outputs")
    ]


def find_analyst_sections(notebook: NotebookNode) -> set[int]:
    """Return the store indices of the sections that the executed cells tagged `analyst` saved."""
    cells = [cell for cell in notebook.cells if has_tag(cell, "analyst")]
    return {index for cell in cells for index in cell.metadata.get(SECTIONS_KEY, [])}


def sanitize_notebook(notebook: NotebookNode) -> NotebookNode:
    """Return a publishable copy of an executed notebook, without output data, widget state or raw cells.

    A code cell's only outputs are references to the sections that it saved. Cells that papermill added are
    dropped, and the `source` parameter is set to "../study.toml".
    """
    cells = []
    for cell in get_source_cells(notebook):
        copy = {**cell, "metadata": {"tags": cell.metadata.get("tags", [])}}
        if cell.cell_type == "code":
            indices = cell.metadata.get(SECTIONS_KEY, [])
            outputs = [new_output("display_data", metadata={"kda": {"section": index}}) for index in indices]
            copy |= {"outputs": outputs, "execution_count": None}
        if has_tag(cell, "parameters"):
            copy["source"] = re.sub(_SOURCE_ASSIGNMENT, f'{SOURCE_PARAMETER} = "../study.toml"', cell.source)
        if cell.cell_type != "raw":
            cells.append(copy)
    metadata = {"kernelspec": _KERNEL_SPEC, "language_info": {"name": "python"}}
    return from_dict({**notebook, "cells": cells, "metadata": metadata})

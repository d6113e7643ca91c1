"""The bundled notebooks use only documented names, and every public definition has a docstring."""

import ast
import re

import nbformat
import pytest

import kda_helpers as kda
from kda_helpers.resources import NOTEBOOK_DIRECTORY
from tests.support import ROOT


def read_documented_names():
    """Read every identifier that the API pages show in inline code."""
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("python-api.md", "notebooks.md"))
    return {word for span in re.findall("`([^`\n]+)`", manual) for word in re.findall(r"\w+", span)}


@pytest.mark.parametrize("path", sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_uses_only_documented_names(path):
    cells, documented_names = nbformat.read(path, 4).cells, read_documented_names()
    nodes = list(ast.walk(ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))))
    imports = {ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)}
    assert {line for line in imports if "kda_helpers" in line} == {"import kda_helpers as kda"}
    namespaces = {"kda", "kda.sections", "run", "run.sample"}
    for node in nodes:
        if isinstance(node, ast.Attribute) and (namespace := ast.unparse(node.value)) in namespaces:
            assert node.attr in documented_names, f"{namespace}.{node.attr}"
            assert namespace != "kda" or node.attr in kda.__all__


def iter_public_definitions(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            yield node
            if isinstance(node, ast.ClassDef):
                yield from iter_public_definitions(node.body)


def test_every_public_definition_has_a_docstring():
    paths = (ROOT / "kda_helpers").rglob("*.py")
    nodes = [node for path in paths for node in iter_public_definitions(ast.parse(path.read_text()).body)]
    assert len(nodes) > 100 and not [node.name for node in nodes if not ast.get_docstring(node)]

"""Gives a notebook that runs alone the models, settings and results that it would inherit in a report.

The saved notebook that provides a value is executed on demand, without output. Nothing is stored on disk,
and an execution is reused only while that notebook and all before it are unchanged.
"""

import os
import sys
from collections.abc import Callable
from contextlib import chdir
from contextvars import ContextVar
from pathlib import Path

from IPython.core.getipython import get_ipython
from IPython.core.inputtransformer2 import TransformerManager
from IPython.utils.capture import capture_output
from matplotlib import pyplot as plt

from kda_helpers.config.notebook_files import SOURCE_PARAMETER, NotebookFile, read_notebooks
from kda_helpers.errors import RunError
from kda_helpers.resources import IS_CHECKOUT, NOTEBOOK_DIRECTORY

# The name of the notebook that `_execute_notebook` is executing, for any other run that it opens.
_executing_name: ContextVar[str | None] = ContextVar("executing_name", default=None)


class UpstreamNotebooks[R]:
    """The notebooks of `directory`, and the run of type `R` that results from executing each.

    `create_run` takes a notebook's file name, and returns an empty run for that notebook.
    """

    def __init__(self, directory: Path, create_run: Callable[[str], R]) -> None:
        """Store `directory` and the run factory `create_run`, with an empty cache of executed notebooks."""
        self._directory, self._create_run = directory, create_run
        self._cache: dict[Path, tuple[list[NotebookFile], R]] = {}

    def run_provider(self, consumer: str | None, is_provider: Callable[[NotebookFile], bool]) -> R | None:
        """Execute the last notebook before `consumer` that satisfies `is_provider`, and return its run.

        `consumer` is a file name, or None for the notebook that this kernel is running. Return None if the
        default value applies, because there is no provider or it is unedited.
        """
        notebooks = read_notebooks(self._directory)
        notebooks = notebooks[: _find_consumer_index(notebooks, consumer or _executing_name.get())]
        while notebooks and not is_provider(notebooks[-1]):
            notebooks.pop()
        if not notebooks or _has_default_output(notebooks):
            return None
        path = notebooks[-1].path
        if path not in self._cache or self._cache[path][0] != notebooks:
            run = self._create_run(path.name)
            _execute_notebook(notebooks[-1], run)
            self._cache[path] = notebooks, run
        return self._cache[path][1]


def _find_consumer_index(notebooks: list[NotebookFile], name: str | None) -> int | None:
    """Return the index in `notebooks` of the file `name`, by default the running notebook, or None.

    JupyterLab names the running notebook in the kernel's environment. If no file has the name, the last
    notebook that contains the running cell's code is used.
    """
    shell = get_ipython()
    code = shell and shell.history_manager and shell.history_manager.input_hist_raw[-1].strip("\n")
    name = name or Path(os.environ.get("JPY_SESSION_NAME", "")).name
    by_name = [index for index, file in enumerate(notebooks) if file.path.name == name]
    by_code = [index for index, file in enumerate(notebooks) if code in [cell.code for cell in file.cells]]
    return max(by_name or by_code, default=None)


def _has_default_output(notebooks: list[NotebookFile]) -> bool:
    """Return whether the last of `notebooks` has the same code as its bundled version.

    If it reads `run.forest`, so must all that call `use_forest`. Always False for a checkout's own notebooks.
    """
    # In a checkout, `make lab` edits the bundled notebooks themselves, so there is nothing to compare with.
    if IS_CHECKOUT and notebooks[-1].path.parent.samefile(NOTEBOOK_DIRECTORY):
        return False
    sources = notebooks[-1:]
    if "run.forest" in notebooks[-1].get_code():
        sources += [file for file in notebooks if "use_forest" in file.get_code()]
    bundled = {file.path.name: file.get_code() for file in read_notebooks(NOTEBOOK_DIRECTORY)}
    return all(file.get_code() == bundled.get(file.path.name) for file in sources)


def _execute_notebook(notebook: NotebookFile, run: object) -> None:
    """Execute `notebook` in this process, in a new namespace with `run` as `source`, discarding output.

    Raise RunError if a cell fails, unless it is tagged `raises-exception`.
    """
    namespace = {"__name__": "__main__", "get_ipython": get_ipython, "display": lambda *_, **__: None}
    directory, open_figures = notebook.path.parent, set(plt.get_fignums())
    if str(directory) not in sys.path:  # as in a report, modules beside the notebook can be imported
        sys.path.append(str(directory))
    with capture_output(), chdir(directory), _executing_name.set(notebook.path.name):
        for cell in notebook.cells:
            try:
                exec(TransformerManager().transform_cell(cell.code), namespace)
            except Exception as error:
                if "raises-exception" not in cell.tags:
                    raise RunError(f"{notebook.path.name} failed in cell {cell.number}: {error!r}") from error
            finally:
                for number in set(plt.get_fignums()) - open_figures:  # or the calling cell would show them
                    plt.close(number)
            if {"parameters", "injected-parameters"} & {*cell.tags}:
                namespace[SOURCE_PARAMETER] = run

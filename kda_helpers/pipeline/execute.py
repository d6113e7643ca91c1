"""Runs notebooks with papermill, one after another, over one connection to the kernel."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines

from kda_helpers.errors import InputError, RunError
from kda_helpers.pipeline.sanitization import get_source_cells, has_tag

STARTUP_TIMEOUT_SECONDS = 300
_NULL_LOGGER = logging.getLogger(__name__)
_NULL_LOGGER.disabled = True
_OPTIONS = {"engine_name": "kda", "kernel_name": "python3", "language": "python", "progress_bar": False}


class _SharedKernelEngine(Engine):
    """A papermill engine that uses an open connection to the kernel."""

    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> Any:
        """Execute a notebook on `options["executor"]`'s kernel. papermill calls this."""
        executor = options["executor"]
        client = PapermillNotebookClient(nb_man, km=executor.manager, log=_NULL_LOGGER, record_timing=False)
        client.kc, client.timeout = executor.client, None
        client.on_cell_executed = lambda cell, **_: executor.on_cell_executed(cell)
        # nbclient would reconnect, and take over Ctrl-C, for each notebook.
        client.setup_kernel = lambda **_: nullcontext()
        return client.execute()


papermill_engines.register("kda", _SharedKernelEngine)


class NotebookExecutor:
    """Runs notebooks on `manager`'s kernel, and calls `on_cell_executed` with each finished code cell."""

    def __init__(self, manager: Any, on_cell_executed: Callable[[nbformat.NotebookNode], None]) -> None:
        """Connect to the kernel and wait until it is ready. Raise RunError if it does not start."""
        self.manager, self.client, self.on_cell_executed = manager, manager.client(), on_cell_executed
        self.client.start_channels(hb=False, stdin=False)
        self.client.allow_stdin = False
        try:
            run_sync(self.client.wait_for_ready)(timeout=STARTUP_TIMEOUT_SECONDS)
        except RuntimeError as error:
            self.close()
            raise RunError(f"The kernel did not start: {error}. Run `make setup` again.") from None

    def close(self) -> None:
        """Disconnect from the kernel, and leave it running."""
        self.client.stop_channels()

    def run(self, path: Path, parameters: dict[str, str]) -> Any:
        """Execute the notebook at `path` with papermill `parameters`, and return it with its outputs.

        It runs in an empty namespace, in its own directory. Raise InputError if a cell raises one, and
        RunError if a cell fails otherwise or exits, or the kernel dies.
        """
        # papermill gets an object, since it reads braces in a path as a template.
        notebook = nbformat.read(path, as_version=4)
        notebook.cells = get_source_cells(notebook)
        # As in JupyterLab: the namespace is empty, and files and modules beside the notebook are accessible.
        directory = str(path.parent.resolve())
        setup = f"import os, sys; os.chdir({directory!r}); sys.path.append({directory!r})"
        self.client.execute(f"{setup}; get_ipython().reset(new_session=True)", silent=True)
        try:
            executed = papermill.execute_notebook(notebook, None, parameters, executor=self, **_OPTIONS)
        except papermill.PapermillExecutionError as error:
            # papermill counts from 0, and has inserted a cell after the parameters.
            has_injected_cell = any(has_tag(c, "parameters") for c in notebook.cells[: error.cell_index])
            number = error.cell_index if has_injected_cell else error.cell_index + 1
            message = f"{path.name} failed in cell {number}: {error.ename}: {error.evalue.strip()[:400]}"
            raise (InputError if error.ename == InputError.__name__ else RunError)(message) from None
        except DeadKernelError:
            raise RunError(f"{path.name} failed: the kernel died. It may have run out of memory.") from None
        # papermill counts sys.exit(0) as success, though the rest of the notebook never ran.
        cells = [cell for cell in executed.cells if not has_tag(cell, "raises-exception")]
        if any(output.output_type == "error" for cell in cells for output in cell.get("outputs", [])):
            raise RunError(f"{path.name} failed: a cell called exit() before the notebook's end.")
        return executed

"""Starts the report's kernel, which ignores the user's Jupyter configuration and never outlives the run."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from kda_helpers.pipeline.temporary_directory import create_temporary_directory

_IMPORT_ROOT = str(Path(__file__).parents[2])
# The kernel imports these while the main process reads the data. Garbage collection would only slow that.
# Its launcher removes the working directory from sys.path, and that may be the one with this package.
_WARM_UP_SCRIPT = f"""
import gc, sys; gc.disable()
if {_IMPORT_ROOT!a} not in sys.path: sys.path.insert(0, {_IMPORT_ROOT!a})
import kda_helpers.notebook, kda_helpers.report.sections, seaborn, statsmodels.api, sklearn.ensemble, shap
import sklearn.inspection, matplotlib.backends.backend_svg
gc.freeze(); gc.enable()
"""
_IPYTHON_OPTIONS = ("--HistoryManager.enabled=False", "--InteractiveShellApp.ignore_cwd=True")


@contextmanager
def start_warm_kernel() -> Iterator[Any]:
    """Yield the manager of a new kernel that is importing the libraries, and shut it down on exit."""
    # A socket's path must be short, and TMPDIR may not be.
    parent = "/tmp" if os.name == "posix" and os.access("/tmp", os.W_OK) else None
    with create_temporary_directory(parent) as directory:
        sockets = {"transport": "ipc", "ip": str(directory / "k")} if os.name == "posix" else {}
        manager = AsyncKernelManager(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(directory / "kernel.json"),
            **sockets,
        )
        script = directory / "warm_up.py"
        script.write_text(_WARM_UP_SCRIPT)
        options = [f"--IPKernelApp.exec_files={script}", *_IPYTHON_OPTIONS]
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            run_sync(manager.start_kernel)(extra_arguments=options, env=_build_environ(directory), **streams)
            yield manager
        finally:
            with suppress(Exception):
                run_sync(manager.shutdown_kernel)(now=True)


def _build_environ(ipython_directory: Path) -> dict[str, str]:
    """Return this process's environment variables, adjusted for the kernel.

    PYTHONSTARTUP and MPLBACKEND are removed, IPYTHONDIR is `ipython_directory`, PYTHONSAFEPATH is set, and
    the memory allocators get defaults that release freed memory.
    """
    inherited = {key: os.environ[key] for key in os.environ.keys() - {"PYTHONSTARTUP", "MPLBACKEND"}}
    # Without these, each thread's arena and Arrow's pool would retain freed memory.
    defaults = {"MALLOC_ARENA_MAX": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    # With PYTHONSAFEPATH, a shap.py in the analyst's directory cannot shadow the library.
    return defaults | inherited | {"IPYTHONDIR": str(ipython_directory), "PYTHONSAFEPATH": "1"}


def kill_kernel(manager: Any) -> None:
    """Kill the kernel without waiting for it to exit, to free its memory."""
    with suppress(Exception):
        run_sync(manager.provisioner.kill)()

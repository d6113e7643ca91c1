"""The interface between a notebook and its study: `open_run`, and the `Run` that it returns."""

import json
import os
import warnings
from functools import lru_cache
from pathlib import Path

from kda_helpers.config.project import LAB_VARIABLE, NOTEBOOKS, STUDY_FILE, Project, resolve_project
from kda_helpers.core.store import RunStore
from kda_helpers.notebook.run import Run
from kda_helpers.notebook.upstream import UpstreamNotebooks
from kda_helpers.preprocessing.samples import prepare_samples
from kda_helpers.render import html, matplotlib_figures
from kda_helpers.report.blocks import Text
from kda_helpers.report.exhibits.custom_tables import DEMO_BANNER


def open_run(source: Path | str | Run | None = None) -> Run:
    """Open the study for a notebook.

    Parameters
    ----------
    source : path, optional
        A study file or a data file. By default the study is the one that `kda report` would use with the
        arguments of `kda lab`, or else the demo. A report, or a later notebook that runs alone, replaces
        the notebook's `source` with a value of its own, which must be passed on unchanged.

    Returns
    -------
    Run

    Raises
    ------
    InputError
        If the data or the settings are invalid.
    """
    if isinstance(source, Run):
        return source
    warnings.filterwarnings("ignore", "IProgress not found")  # shap loads a progress bar that is never shown
    if source and RunStore(Path(source)).has_samples():
        run = _open_report_run(Path(source))
    else:
        run = _open_standalone_run(_resolve_source(source))
    matplotlib_figures.use_style(run.sample.study.style)
    return run


@lru_cache(maxsize=1)
def _open_report_run(directory: Path) -> Run:
    """Open the run that is stored in `directory`. All notebooks of a report share it, and its caches."""
    store = RunStore(directory)
    return Run(store.read_samples(), store)


def _resolve_source(source: Path | str | None) -> Project:
    """Return the `Project` for `source`, a study file or a data file, or the default one if it is None.

    Arguments from `kda lab` apply if `source` is None or "../study.toml". The default is looked for in the
    directory that contains notebooks/.
    """
    arguments = json.loads(os.environ.get(LAB_VARIABLE) or "{}")
    directory = arguments.get("directory") or (".." if Path.cwd().name == NOTEBOOKS.name else "")
    # The arguments of `kda lab` override the `source` that `kda init` wrote.
    if source and not (arguments and Path(source) == ".." / STUDY_FILE):
        path = Path(source).expanduser().absolute()
        arguments = {"config": path} if path.suffix.lower() == ".toml" else {"data": [path]}
    return resolve_project(**arguments | {"directory": directory})


def _open_standalone_run(project: Project) -> Run:
    """Prepare the project's samples, and return a `Run` for a notebook that runs outside a report.

    Also display the stylesheet in the notebook, and a banner if the data is the demo.
    """
    html.display_stylesheet()
    if project.is_demo:
        html.display_block(Text([DEMO_BANNER], "banner"))
    with project.insert_study_file_in_errors():
        samples = prepare_samples(project.study)

    def create_run(notebook_name: str | None) -> Run:
        """Return a `Run` without a store for `notebook_name`, or for the running notebook if it is None."""
        return Run(samples, None, upstream, notebook_name)

    upstream = UpstreamNotebooks(project.notebook_directory, create_run)
    return create_run(None)

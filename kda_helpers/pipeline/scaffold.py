"""`kda init`: writes a commented study file and editable notebooks. It never overwrites a file."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from kda_helpers.config.project import NOTEBOOKS, STUDY_FILE, Project, resolve_project
from kda_helpers.config.study import Study
from kda_helpers.errors import InputError
from kda_helpers.io.writing import write_new_file
from kda_helpers.preprocessing.samples import prepare_samples
from kda_helpers.render.data_files import format_study_toml
from kda_helpers.resources import read_clean_notebooks

_HEADER = (
    "Remove the # before a setting to use it. The values shown are the inferred ones. Then run `kda report`."
)


def initialize_project(options: dict[str, Any], notify: Callable[[str], None]) -> None:
    """Write the study file and each notebook that the current directory lacks.

    `options` are the keyword arguments of `resolve_project`, and `notify` receives the notes for the user.
    """
    if os.path.lexists(STUDY_FILE):
        notify(f"{STUDY_FILE} is already here, and is left as it is.")
    else:
        project = replace(resolve_project(**options), study_file=STUDY_FILE)
        write_new_file(STUDY_FILE, _format_initial_study(project, notify).encode())
        notify(f"Wrote {STUDY_FILE}.")
    NOTEBOOKS.mkdir(exist_ok=True)
    texts = {NOTEBOOKS / name: text for name, text in read_clean_notebooks().items()}
    missing = [path for path in texts if not os.path.lexists(path)]
    for path in missing:
        write_new_file(path, texts[path].replace("source = None", r"source = \"../study.toml\"").encode())
    next_steps = "Edit them with `kda lab`, and build the report with `kda report`."
    notify(f"Wrote {len(missing)} notebooks to {NOTEBOOKS}/. {next_steps}")


def _format_initial_study(project: Project, notify: Callable[[str], None]) -> str:
    """Return the text of a new study.toml, in which the outcome and non-default settings are active.

    The other keys are comments, with values inferred from the data. If the data files exist but inference
    raises InputError, the error goes to `notify` and nothing is inferred.
    """
    study, defaults = project.study, Study().to_settings()
    explicit_keys = {key for key, value in study.to_settings().items() if value != defaults.get(key)}
    try:
        inferred = prepare_samples(study, notify=notify, with_topics=False)[0].study
    except InputError as error:
        if not all(path.is_file() for path in study.data):
            raise
        notify(project.insert_study_file(f"The study needs your help before it can run. {error}"))
        inferred = study
    # A symlinked data file keeps its own name, from which the title and the output directory are derived.
    paths, cwd = [path.parent.resolve() / path.name for path in study.data], Path.cwd().resolve()
    data = tuple(path.relative_to(cwd) if path.is_relative_to(cwd) else path for path in paths)
    active_keys = explicit_keys | ({"outcome"} if inferred.outcome else set())
    return format_study_toml(replace(inferred, data=data), _HEADER, active_keys)

"""Resolves the study, its data and its notebook directory, for every command and for `open_run`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kda_helpers.config.study import Study
from kda_helpers.config.study_file import get_default_study_file, load_study
from kda_helpers.errors import InputError
from kda_helpers.resources import DEMO_STUDY, NOTEBOOK_DIRECTORY

STUDY_FILE = Path("study.toml")
NOTEBOOKS = Path("notebooks")
MANIFEST = ".kda-report.json"  # marks a report's directory, whose notebooks/ holds outputs
LAB_VARIABLE = "KDA_LAB_STUDY"  # passes the arguments of `resolve_project` from `kda lab` to its kernels
STUDY_FILE_PLACEHOLDER = "survey.toml beside survey.csv"  # in a message from code that knows no study file


@dataclass(frozen=True)
class Project:
    """A study, and the locations of its files.

    Attributes
    ----------
    study : Study
        The study file's settings, overridden by the options.
    study_file : Path
        The file that is read for settings. If there is none, the file that would be read if it existed.
    search_path : tuple of Path
        The directories that may hold the analyst's notebooks, in order of precedence.
    is_demo : bool
        Whether the demo is used because neither data nor a study file was found.
    """

    study: Study
    study_file: Path
    search_path: tuple[Path, ...]
    is_demo: bool

    @property
    def notebook_directory(self) -> Path:
        """The first directory of `search_path` with a copy of a bundled notebook, or else the bundled one."""
        names = [path.name for path in NOTEBOOK_DIRECTORY.glob("[0-9]*.ipynb")]
        matches = (path for path in self.search_path if any((path / name).exists() for name in names))
        return next(matches, NOTEBOOK_DIRECTORY)

    def insert_study_file(self, message: str) -> str:
        """Replace `STUDY_FILE_PLACEHOLDER` in `message` with the path of the study file."""
        return message.replace(STUDY_FILE_PLACEHOLDER, str(self.study_file))

    @contextmanager
    def insert_study_file_in_errors(self) -> Iterator[None]:
        """Apply `insert_study_file` to any `InputError` that the `with` block raises."""
        try:
            yield
        except InputError as error:
            error.args = (self.insert_study_file(str(error)),)
            raise


def resolve_project(
    directory: Path | str = "",
    config: Path | str | None = None,
    data: Sequence[Path | str] = (),
    codebook: Path | str | None = None,
    use_demo: bool = True,
    **settings: Any,
) -> Project:
    """Find and load the study file, apply the options to it, and locate the notebooks.

    The study file is the first of: `config`; study.toml in `directory`, unless `data` differs from its data;
    survey.toml beside the data file survey.csv; the demo's, if there is no `data`. Paths keep their
    symlinks, so a study file is looked for beside a link and not beside its target.

    Parameters
    ----------
    directory : path, optional
        The directory in which the command was run. Relative paths start there.
    config, data, codebook : optional
        The study file, the data files and the codebook sheet that the user named.
    use_demo : bool, default True
        Whether to fall back on the demo. If False, the study may have no data.
    **settings
        Other study keys. Those that are not None override the study file's.

    Returns
    -------
    Project
    """

    def locate_file(path: Path | str) -> Path:
        return Path(directory, Path(path).expanduser())

    paths, local_file = list(map(locate_file, data)), locate_file(STUDY_FILE)
    study_file = locate_file(config) if config else None
    parents = [path.parent.resolve() for path in (study_file or local_file, local_file)]
    search_path = tuple(path / NOTEBOOKS for path in dict.fromkeys(parents) if not (path / MANIFEST).exists())
    if not config and local_file.is_file() and (not paths or _has_same_paths(local_file, paths)):
        study_file = local_file
    if is_demo := use_demo and not (study_file or paths):
        study_file = DEMO_STUDY
    codebook = codebook and locate_file(codebook)
    study = load_study(study_file, data=paths or None, codebook=codebook, **settings)
    default_file = get_default_study_file(paths[0]) if paths else local_file
    return Project(study, study_file or default_file, search_path, is_demo)


def _has_same_paths(study_file: Path, paths: list[Path]) -> bool:
    """Return whether `study_file` names exactly the data files `paths`, after following symlinks."""
    return [path.resolve() for path in load_study(study_file).data] == [path.resolve() for path in paths]

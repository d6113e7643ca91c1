"""Reads a study file, and explains the typing errors that TOML's own messages do not."""

import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from kda_helpers.config.study import Study, map_paths, normalize_settings
from kda_helpers.errors import InputError

STUDY_FORMAT = 1
MAX_NESTING_DEPTH = 20  # the deepest valid setting, a band under [derive], has five levels
_BACKSLASH_HINT = (
    "Inside double quotes a backslash starts an escape sequence. Write a Windows path in single quotes, "
    r"as in 'C:\Users\me\survey.csv', or with forward slashes."
)
_CURLY_QUOTE_HINT = 'Replace the curly quotation marks with straight ones (").'
_NESTING_MESSAGE = (
    f"Lists or tables are nested over {MAX_NESTING_DEPTH} levels deep. Remove the extra brackets."
)


def load_study(config: Path | str | None = None, **options: Any) -> Study:
    """Load a study from a study file and keyword options.

    Parameters
    ----------
    config : path, optional
        The study file. By default it is `survey.toml` beside the data file `survey.csv`, if that exists.
    **options
        Study keys. Those that are not None override the file's.

    Returns
    -------
    Study
    """
    options = normalize_settings(options)
    data = Study.from_settings(options).data
    if config is None and data and get_default_study_file(data[0]).is_file():
        config = get_default_study_file(data[0])
    return Study.from_settings((_read_settings(Path(config)) if config else {}) | options)


def get_default_study_file(data_file: Path) -> Path:
    """Return the path of the study file that belongs to a data file: survey.toml for survey.csv."""
    return data_file.parent / f"{get_file_stem(data_file)}.toml"


def get_file_stem(path: Path) -> str:
    """Return a file's name without its extension, and without a final ".gz"."""
    return Path(path.name.removesuffix(".gz")).stem


def _read_settings(path: Path) -> dict[str, Any]:
    """Return the settings of the study file `path` by key, with paths resolved against its directory.

    Raise InputError if the file is unreadable, has another format version or has an invalid setting.
    """
    try:
        settings = _parse_toml(path.read_text(encoding="utf-8-sig"))
        if settings.pop("format", STUDY_FORMAT) != STUDY_FORMAT:
            raise InputError("It was written by a later version. Upgrade kda-helpers.")
        study = Study.from_settings(settings)
        if (model := study.text_model) and (isinstance(model, Path) or (path.parent / model).is_dir()):
            settings["text_model"] = path.parent / model
        files = {key: getattr(study, key) for key in ("data", "codebook", "style")}
        return settings | map_paths(files, partial(_resolve_path, path.parent))
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"Cannot decode the study file {path}: invalid byte at offset {error.start}. Save it as UTF-8."
        ) from None
    except ValueError as error:
        raise InputError(f"In the study file {path}: {error}") from None


def _resolve_path(study_directory: Path, path: Path) -> Path:
    """Return `study_directory / path`. Raise InputError if `path` contains a control character."""
    # "C:\new\table.csv" is valid TOML, with a newline and a tab in it.
    if re.search(r"[\b\t\n\f\r\x1b]", str(path)):
        raise InputError(f"The path {str(path)!r} contains a control character. {_BACKSLASH_HINT}")
    return study_directory / path


def _parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML. A syntax error raises `InputError` with the line and, for common mistakes, the fix."""
    try:
        settings = tomllib.loads(text)
    except RecursionError:
        raise InputError(_NESTING_MESSAGE) from None
    except tomllib.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1].strip()
        hint = _CURLY_QUOTE_HINT if re.search("[“”„‘’‚«»]", line) else ""
        if error.msg.startswith(("Unescaped", "Invalid hex", "Escaped character")):
            hint = _BACKSLASH_HINT
        raise InputError(
            f"Line {error.lineno} is not valid TOML: {line:.80}\n{error.msg}. {hint}".strip()
        ) from None
    _check_nesting(settings)
    return settings


def _check_nesting(value: Any, depth: int = 0) -> None:
    """Raise if lists or tables in `value` are nested more than `MAX_NESTING_DEPTH` levels deep."""
    if depth > MAX_NESTING_DEPTH:
        raise InputError(_NESTING_MESSAGE)
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _check_nesting(child, depth + 1)

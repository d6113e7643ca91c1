"""Moves a finished report into its directory, replacing only the files that an earlier report wrote.

The new files are first written to a staging directory, and their manifest last. That manifest commits the
publication: if the process is killed after writing it, the next run completes the moves.
"""

import hashlib
import json
import ntpath
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from kda_helpers.config.project import MANIFEST
from kda_helpers.config.study import Study
from kda_helpers.config.study_file import get_file_stem
from kda_helpers.errors import InputError, format_names
from kda_helpers.io.writing import write_new_file
from kda_helpers.lexicon.normalization import format_cell, normalize_text
from kda_helpers.progress import print_note

LOCK = ".kda-lock"
STAGING = ".kda-staging"
MAX_SLUG_LENGTH = 60
_STAGED, _REPLACED = Path(STAGING, "new"), Path(STAGING, "old")
_REMEDY = "Choose another directory with --out."


def _hash_content(content: bytes) -> str:
    """Return the SHA-256 digest of `content` in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def hash_paths(data: tuple[Path, ...]) -> str:
    """Return the SHA-256 hex digest of the resolved paths in `data`, not of the files' content.

    It identifies the data files without writing their paths into the report.
    """
    return _hash_content(b"\0".join(os.fsencode(path.resolve()) for path in data))


def _read_manifest(directory: Path) -> tuple[str | None, dict[str, str]]:
    """Return the hash of the data paths and the digests by file name, from the manifest in `directory`.

    Names outside `directory` are dropped. Return `(None, {})` if the manifest is missing or invalid.
    """
    try:
        saved = json.loads((directory / MANIFEST).read_text())
        digests = {
            name: digest
            for name, digest in saved["files"].items()
            if (directory / name).resolve().is_relative_to(directory.resolve())
        }
        return saved["origin"], digests
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        return None, {}


def build_manifest(files: dict[str, bytes], data: tuple[Path, ...]) -> bytes:
    """Return a report's manifest as JSON: the digest of each of `files`, and a hash of the `data` paths."""
    digests = {name: _hash_content(content) for name, content in files.items()}
    return json.dumps({"origin": hash_paths(data), "files": digests}).encode()


def make_slug(name: object) -> str:
    """Convert `name` to hyphenated words that are a valid directory name everywhere, or "group" if none."""
    text = "-".join(re.findall(r"\w+", normalize_text(format_cell(name))))[:MAX_SLUG_LENGTH] or "group"
    return f"{text}_" if ntpath.isreserved(text) else text


def build_directory_suffix(study: Study) -> str:
    """Return the suffix of the default output directory: "-by-<each>" or "-by-<each>-<group>", as slugs.

    Return "" if `study.each` is not set.
    """
    parts = ("by", study.each, study.group) if study.each else ()
    return "".join(f"-{make_slug(part)}" for part in parts if part is not None)


def choose_default_directory(data: tuple[Path, ...], suffix: str) -> Path:
    """Return reports/<stem><suffix>, with a hash appended if another data file's report is there."""
    origin, default = hash_paths(data), Path("reports", get_file_stem(data[0]) + suffix)
    hashed = default.with_name(f"{default.name}-{origin[:6]}")
    return hashed if hashed.exists() or _read_manifest(default)[0] not in (None, origin) else default


def check_destination(directory: Path, names: Iterable[str]) -> None:
    """Complete any interrupted publication in `directory`, and check that `names` can be written there."""
    if (directory / _STAGED / MANIFEST).exists():
        with FileLock(directory / LOCK):
            _install_staged_files(directory, [])
    _check_writable(directory, list(names))


def _check_writable(directory: Path, names: list[str]) -> None:
    """Raise InputError if `directory` is not writable, or if writing `names` would overwrite user files.

    A user file is one that the manifest of the earlier report does not list.
    """
    ancestor = next(filter(os.path.lexists, (directory.absolute(), *directory.absolute().parents)))
    if not ancestor.is_dir():
        raise InputError(f"{ancestor} is a file, so the report cannot go in it. {_REMEDY}")
    try:
        tempfile.TemporaryFile(dir=ancestor).close()
    except OSError as error:
        raise InputError(f"Cannot write in {ancestor}: {error.strerror}. {_REMEDY}") from None
    published = _read_manifest(directory)[1]
    conflicts = [name for name in names if name not in published and os.path.lexists(directory / name)]
    conflicts += sorted({str(Path(name).parent) for name in names if (directory / name).parent.is_file()})
    if conflicts:
        raise InputError(
            f"The report would overwrite your own {format_names(conflicts, 3)} in {directory}. {_REMEDY}"
        )


def publish_report(
    files: dict[str, bytes], data: tuple[Path, ...], out: Path | None, suffix: str = ""
) -> Path:
    """Write `files`, keyed by relative path, and their manifest under a lock, and return the directory.

    It is `out`, or else the default for `data` and `suffix`. An earlier report there is replaced, and its
    edited files are kept under new names. Raise InputError if any other file would be overwritten.
    """
    while True:
        directory = out or choose_default_directory(data, suffix)
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / LOCK):
            _install_staged_files(directory, [])
            # Another run may have taken the directory while this one waited.
            if out or directory == choose_default_directory(data, suffix):
                _check_writable(directory, list(files))
                _replace_report(directory, files | {MANIFEST: build_manifest(files, data)})
                return directory


def _replace_report(directory: Path, files: dict[str, bytes]) -> None:
    """Write `files` to the staging directory, then move them into `directory`, replacing its report.

    On any exception, undo the moves, discard the staged files and re-raise.
    """
    started: list[tuple[Path, Path]] = []
    try:
        for name, content in files.items():
            path = directory / _STAGED / name
            # Not mkdtemp: on Windows, files that are moved out of it keep its private permissions.
            path.parent.mkdir(parents=True, exist_ok=True)
            write_new_file(path, content)
        _install_staged_files(directory, started)
    except BaseException:
        for source, target in reversed(started):
            if not (directory / source).exists():
                (directory / target).replace(directory / source)
        _discard_staged_files(directory)
        raise


def _discard_staged_files(directory: Path) -> None:
    """Delete the staging directory inside `directory`, if there is one."""
    # The manifest goes first, so that a partly deleted report is never installed.
    (directory / _STAGED / MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(directory / STAGING, ignore_errors=True)


def _plan_moves(directory: Path) -> list[tuple[Path, Path]]:
    """List the (source, target) moves, relative to `directory`, that remain to install the staged report.

    Old files move to the staging directory, or to <stem>.edited-<hash> if they were edited. The list is empty
    if there is no staged manifest.
    """
    if not (directory / _STAGED / MANIFEST).exists():
        return []
    old_digests, new_digests = _read_manifest(directory)[1], _read_manifest(directory / _STAGED)[1]
    moves = []
    for name in [*(old_digests | new_digests), MANIFEST]:
        path, is_staged = Path(name), (directory / _STAGED / name).exists()
        is_installed = name in new_digests and not is_staged
        if (directory / path).is_file() and not is_installed:
            digest = _hash_content((directory / path).read_bytes())
            is_edited = name != MANIFEST and digest != old_digests.get(name)
            moves.append(
                (path, path.with_stem(f"{path.stem}.edited-{digest[:6]}") if is_edited else _REPLACED / path)
            )
        if is_staged:
            moves.append((_STAGED / path, path))
    return moves


def _install_staged_files(directory: Path, started: list[tuple[Path, Path]]) -> None:
    """Move any fully staged report into `directory`, and delete the staging directory and the old files.

    An old file that was edited is renamed instead, and a note is printed. `started` receives each move for
    the caller to undo, and is cleared once all of them have succeeded.
    """
    moves = _plan_moves(directory)
    for source, target in moves:
        started.append((source, target))
        (directory / target).parent.mkdir(parents=True, exist_ok=True)
        (directory / source).replace(directory / target)
    started.clear()
    _discard_staged_files(directory)
    displaced = [(source, target) for source, target in moves if not source.is_relative_to(STAGING)]
    for parent in sorted({parent for source, _ in displaced for parent in source.parents[:-1]}, reverse=True):
        with suppress(OSError):  # it is not empty
            (directory / parent).rmdir()
    for _, target in displaced:
        if not target.is_relative_to(STAGING):
            print_note(f"A file of the last report had been edited. It is kept as {target}.")

"""Rewrites a study's input paths for publication, so that they disclose no absolute path or user name."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from kda_helpers.config.study import Study, map_paths
from kda_helpers.pipeline.publish import hash_paths

SYMLINK_DIRECTORY = Path("~/.kda/folders")


def make_paths_relative(directory: Path, study: Study) -> Study:
    """Return `study` with its paths rewritten for a study file that is saved in `directory`."""
    return replace(study, **map_paths(vars(study), partial(_sanitize_path, directory.resolve())))


def _sanitize_path(directory: Path, path: Path) -> Path:
    """Return `path` relative to `directory`, or through a symlink that is created in `SYMLINK_DIRECTORY`.

    The symlink is used when the only common ancestors are the root and the parents of the home directory,
    because the relative path would then contain the whole absolute path or the user's name.
    """
    path = path.resolve()
    disclosive_ancestors = {*Path.home().resolve().parents, Path(directory.anchor)}
    if any(map(path.is_relative_to, {directory, *directory.parents} - disclosive_ancestors)):
        return Path(os.path.relpath(path, directory))
    symlink = SYMLINK_DIRECTORY / hash_paths((path.parent,))[:12]
    with suppress(OSError):  # the symlink exists already, or the user will have to name the file
        symlink.expanduser().parent.mkdir(parents=True, exist_ok=True)
        symlink.expanduser().symlink_to(path.parent, target_is_directory=True)
    return symlink / path.name

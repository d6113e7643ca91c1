"""Concatenation of several files of one questionnaire, with one wave per file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from kda_helpers.config.study_file import get_file_stem
from kda_helpers.errors import InputError
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.normalization import normalize_key


def concatenate_waves(tables: list[RawTable], paths: Sequence[Path]) -> RawTable:
    """Concatenate `tables` in the order given, adding a wave column that names each one's file in `paths`.

    Columns are matched by normalized name and keep their first spelling. A column that a file lacks is blank
    in that wave. Raise InputError if the files share fewer than two columns, or label one code differently.
    """
    waves = [get_file_stem(path) for path in paths]
    if len(set(waves)) < len(waves):
        waves = [f"{path.resolve().parent.name}/{path.name}" for path in paths]
    spellings = {normalize_key(name): name for table in reversed(tables) for name in table.names}
    frames = [table.frame.rename(columns=lambda name: spellings[normalize_key(name)]) for table in tables]
    if sum(all(name in frame for frame in frames) for name in frames[0]) < 2:
        raise InputError("The files in 'data' share fewer than two column names. List one survey's files.")
    labels: dict[str, str] = {}
    value_labels: dict[str, dict[float, str]] = {}
    declared_missing: dict[str, list[tuple[float, float]]] = {}
    for table in tables:
        for source_name in table.names:
            name = spellings[normalize_key(source_name)]
            merged = value_labels.setdefault(name, {})
            for code, label in table.value_labels.get(source_name, {}).items():
                if normalize_key(merged.setdefault(code, label)) != normalize_key(label):
                    conflict = f"code {code:g} of '{name}' different labels, '{merged[code]}' and '{label}'"
                    raise InputError(f"The files give {conflict}. Recode them to agree.")
            declared_missing.setdefault(name, []).extend(table.declared_missing.get(source_name, []))
            labels[name] = labels.get(name) or table.labels.get(source_name, "")
    wave_column = "file" if "wave" in spellings else "wave"
    frames = [frame.assign(**{wave_column: wave}) for frame, wave in zip(frames, waves)]
    return replace(
        tables[0],
        frame=pd.concat(frames, ignore_index=True),
        labels=labels,
        value_labels=value_labels,
        declared_missing=declared_missing,
        answer_options=tables[0].answer_options | {wave_column: tuple(dict.fromkeys(waves))},
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        wave_column=wave_column,
    )

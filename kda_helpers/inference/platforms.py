"""What survey platforms add to an export: columns of metadata, and rows that are only trials."""

import re

from kda_helpers.codebook.entry import Entry
from kda_helpers.config.study import Answer
from kda_helpers.inference.settings import parse_answer
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.keywords import PLATFORMS, join_patterns
from kda_helpers.lexicon.normalization import format_cell, normalize_name, normalize_text

_SIGNS = {name: re.compile(join_patterns(platform["signs"])) for name, platform in PLATFORMS.items()}


def _matching(table: RawTable, finder: re.Pattern[str]) -> list[str]:
    return [
        name
        for name in table.names
        if finder.fullmatch(normalize_name(name))
        or finder.fullmatch(normalize_name(table.labels.get(name, "")))
    ]


def platform_of(table: RawTable) -> str | None:
    """The platform whose own columns the file has most of, if it has two."""
    signs = {platform: len(_matching(table, _SIGNS[platform])) for platform in PLATFORMS}
    return max(signs, key=signs.__getitem__) if max(signs.values()) >= 2 else None


def telling(table: RawTable) -> list[str]:
    """The columns that could show the platform, or its trial rows."""
    trials = [name for platform in PLATFORMS.values() for name in platform.get("trials", {})]
    return _matching(
        table, re.compile(join_patterns([*trials, *(signs.pattern for signs in _SIGNS.values())]))
    )


def metadata_columns(table: RawTable, platform: str | None) -> list[str]:
    """The columns that the platform added."""
    own = [*PLATFORMS[platform]["signs"], *PLATFORMS[platform]["metadata"]] if platform else []
    return _matching(table, re.compile(join_patterns(own))) if own else []


def trial_answers(table: RawTable, platform: str | None) -> dict[str, tuple[Answer, ...]]:
    """The answers that mark previews, tests and spam, by column. A file of nothing else is kept whole."""
    found = {}
    for name in table.names if platform else ():
        if marks := PLATFORMS[platform or ""].get("trials", {}).get(normalize_name(name)):
            cells = table.frame[name]
            trials = [
                cell
                for cell in cells.dropna().unique()
                if re.fullmatch(join_patterns(marks), normalize_text(format_cell(cell)))
            ]
            answers = tuple(parse_answer(format_cell(cell)) for cell in trials)
            if answers and not Entry(name, name).match_answers(cells, answers).all():
                found[name] = answers
    return found

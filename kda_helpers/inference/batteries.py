"""Which columns belong together: by the stem of their names, or by the answers that they share."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from kda_helpers.codebook.entry import RATING
from kda_helpers.inference.associations import links_with, some_rows
from kda_helpers.inference.column import Column, Columns
from kda_helpers.lexicon.keywords import has_keyword
from kda_helpers.lexicon.normalization import normalize_text

CLOSE_LINK, HALO = 0.3, 0.15
ENOUGH_LINKS = 3
_NUMBERED = re.compile(r"([^\W\d_]+[_. ]?\d+)(?!\d)[\W_]*(\w.*)")
_SERIES = re.compile(r"(\D{2,}?)[\W_]*(\d+)")
_PREFIXED = re.compile(r"([^\W_]+)[_.](\w.*)")
_GRID = re.compile(r"(.{4,}?)(?:\s[-–—]\s|:\s|\s?\[)(.+)")


def stem_and_item(column: Column) -> tuple[str, str]:
    """What a grid's columns share and what sets this one apart: `Q12_3`, `sat2`, `Rate us - speed`."""
    return split_wording(*column.entry.wording)


@lru_cache(maxsize=2**14)
def split_wording(name: str, label: str) -> tuple[str, str]:
    """The same from a name and a label."""
    for form, text in ((_GRID, name), (_NUMBERED, name), (_GRID, label), (_SERIES, name), (_PREFIXED, name)):
        if match := form.fullmatch(text):
            return normalize_text(match[1]), normalize_text(match[2])
    return "", ""


def stem(column: Column) -> str:
    """What the columns of its question share, or "" when its name shows none."""
    return stem_and_item(column)[0]


def by_stem(columns: Iterable[Column]) -> dict[str, list[Column]]:
    """The groups of two or more columns with one stem."""
    groups = defaultdict(list)
    for column in columns:
        groups[stem(column)].append(column)
    return {shared: group for shared, group in groups.items() if shared and len(group) > 1}


def by_answers(columns: Iterable[Column]) -> list[list[Column]]:
    """Groups of columns that draw on one list of worded answers. Each group's fullest column comes first."""
    groups: list[tuple[set[str], list[Column]]] = []
    holding: dict[str, list[int]] = defaultdict(list)
    for column in sorted(columns, key=lambda column: -len(column.cells.answers)):
        own = set(column.cells.answers)
        # A group that lacks at most one of its answers has one of the two rarest.
        near = sorted(set().union(*sorted((holding[answer] for answer in own), key=len)[:2]))
        place = max(near, key=lambda n: (len(own & groups[n][0]), -len(groups[n][0])), default=None)
        if place is None or len(own & groups[place][0]) < max(2, len(own) - 1):
            place = len(groups)
            groups.append((set(), []))
        answers, members = groups[place]
        for answer in own - answers:
            holding[answer].append(place)
        answers |= own
        members.append(column)
    return [members for _, members in groups]


def marking_rated(columns: Columns) -> Columns:
    """The ratings that are named like something else, such as a hotel's "Location", marked as rated.

    Values are stronger evidence than a name: on a battery's scale, they go with its other ratings.
    """
    ratings = [column for column in columns.values() if column.kind == RATING]
    scales, stems = Counter((c.entry.low, c.entry.high) for c in ratings), Counter(map(stem, ratings))
    found = {}
    for column in ratings:
        if not any(map(column.reads_like, ("demographic", "income", "metadata", "segment", "named_segment"))):
            continue
        is_rated = column.entry.is_evaluative
        is_on_scale = scales[column.entry.low, column.entry.high] >= 3
        if not is_rated and is_on_scale and not column.reads_like("never_rated"):
            is_rated = _goes_with(column.values, [o.values for o in ratings[:60] if o is not column])
            is_rated |= has_keyword("could_be_rated", column.name) and (
                not stem(column) or stems[stem(column)] > 1
            )
        found[column.name] = replace(column, is_rated=bool(is_rated))
    return found


def _goes_with(values: np.ndarray, ratings: list[np.ndarray]) -> bool:
    """Among many questions even a fact goes with one or two, as income does with flying, so it takes more."""
    links, given = np.abs(links_with(values, ratings)), ~np.isnan(some_rows(values))
    shared = np.array([np.count_nonzero(given & ~np.isnan(some_rows(other))) for other in ratings])
    close = np.count_nonzero(links > np.maximum(CLOSE_LINK, 3 / np.sqrt(shared.clip(1))))
    has_halo = np.median(links) > max(HALO, 3 / np.sqrt(len(values)))
    return bool(close >= min(ENOUGH_LINKS, len(ratings) / 10) or has_halo)

"""Columns of unordered answers."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import CATEGORY, EMPTY
from kda_helpers.core.variable import POOLED_LEVEL
from kda_helpers.inference.column import Column
from kda_helpers.lexicon.normalization import format_cell, get_natural_sort_key, normalize_key

MOST_LEVELS = 30
MOST_WORDS = 8
CONTACT = re.compile(r"\S@[^\s@]+\.\w|https?://\S+|www\.\S+|^\+?\(?\d+\)?([ .-]?\d){8,}$")


def as_categories(column: Column, why: str = "", file_labels: dict[float, str] | None = None) -> Column:
    """Every answer a level, but for those that the file or the study calls missing."""
    cells, stated, labels = column.cells, column.stated, file_labels or {}
    listed = set(map(normalize_key, stated.non_answers))
    ranges = column.entry.missing_ranges
    shown: dict[str | float, str] = {word: cells.spellings[word] for word in cells.words}
    shown |= {
        code: labels.get(code) or format_cell(code)
        for code in cells.codes.tolist()
        if not any(low <= code <= high for low, high in ranges)
    }
    shown = {
        cell: text
        for cell, text in shown.items()
        if normalize_key(cell) not in listed and normalize_key(text) not in listed
    }
    lost = cells.words.total() + cells.counts.sum() - sum(map(cells.count, shown)) if listed or ranges else 0

    def rank(cell: str | float) -> tuple[float, list[str | float]]:
        return cell if labels and not isinstance(cell, str) else 0, get_natural_sort_key(
            normalize_key(shown[cell])
        )

    levels = {normalize_key(shown[cell]): shown[cell] for cell in sorted(shown, key=rank)}
    for number, (level, text) in enumerate(levels.items(), 1):
        # Whoever lists such a column as a category still does not want its text in the report.
        if level in cells.words and (CONTACT.search(text) or len(text.split()) > MOST_WORDS):
            levels[level] = f"Unnamed {number}"
    places = {level: float(place) for place, level in enumerate(levels)}
    values = {cell: places[normalize_key(text)] for cell, text in shown.items()}
    return replace(column, unordered=()).decided(
        CATEGORY if levels else EMPTY,
        why,
        answers=dict(zip(places.values(), levels.values())),
        words={cell: value for cell, value in values.items() if isinstance(cell, str)},
        codes={cell: value for cell, value in values.items() if not isinstance(cell, str)},
        non_answers=stated.non_answers,
        not_applicable=(),
        notes=(f"{lost:,} answer(s) are declared or listed as missing.",) if lost else (),
        low=np.nan,
        high=np.nan,
        good_end=1,
        is_evaluative=False,
    )


def regrouped(column: Column, groups: list[int | None], levels: list[str]) -> Column:
    """With each level sent to a new position, or to missing."""
    moves = {float(old): float(new) for old, new in enumerate(groups) if new is not None}
    return column.recoded(moves, answers=dict(zip(map(float, range(len(levels))), levels)))


def levels_of(column: Column) -> list[str]:
    """A category's levels, in the order of their values."""
    return list(column.entry.answers.values())


def shared_levels(column: Column, ids: pd.Series | None, least: int) -> frozenset[float]:
    """The levels that enough people share for them to be named."""
    if ids is None:
        values, counts = column.tally
        return frozenset(values[counts >= least].tolist())
    people = pd.Series(pd.factorize(ids)[0]).groupby(column.values).nunique()
    return frozenset(people.index[people >= least])


def pool_rare(column: Column, rows: np.ndarray, least: int = 0) -> Column:
    """Keep the levels that occur in the rows, and pool those that are too rare to estimate."""
    levels, (seen, times) = levels_of(column), column.tally
    used = column.values[rows & ~np.isnan(column.values)].astype(int)
    counts = np.bincount(used, minlength=len(levels))
    if times.sum() > len(rows):  # a large file, of which these rows are a part
        counts = np.bincount(seen.astype(int), times, len(levels)).astype(int) * (counts > 0)
    floor = max(least, 2, min(10, len(used) // 50))
    common = np.sort(
        [level for level in np.argsort(-counts, kind="stable")[:MOST_LEVELS] if counts[level] >= floor]
    )
    rare = [level for level in np.flatnonzero(counts) if level not in common]
    if len(rare) == 1 and counts[rare[0]] >= max(least, 3):
        common, rare = np.flatnonzero(counts), []
    elif len(common) and 0 < counts[rare].sum() < least:
        # A pool below the minimum base would show a hidden group under another name.
        smallest = common[counts[common].argmin()]
        common, rare = common[common != smallest], [*rare, smallest]
    place = {level: index for index, level in enumerate(common)} | dict.fromkeys(rare, len(common))
    kept = [levels[level] for level in common] + ([POOLED_LEVEL] if rare else [])
    column = regrouped(column, [place.get(level) for level in range(len(counts))], kept)
    if not rare:
        return column
    return column.update_entry(
        note=f"{len(rare)} rare level(s) are pooled as '{POOLED_LEVEL}'.", default_value=float(len(common))
    )

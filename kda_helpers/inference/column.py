"""A column while it is being decided: its cells, what the user has stated, and its entry so far."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import Entry
from kda_helpers.config.study import Answer
from kda_helpers.errors import InputError
from kda_helpers.io.numbers import parse_numbers, try_cast_numbers
from kda_helpers.lexicon.keywords import has_keyword, is_off_scale
from kda_helpers.lexicon.normalization import format_cell, normalize_key

MAX_DISTINCT_ANSWERS = 1000
_DECODED = {"values", "tally", "is_whole"}
_DECODING = {"words", "codes", "default_value", "non_answers", "missing_ranges", "pattern", "event"}


@dataclass(frozen=True)
class Stated:
    """What the study file or a codebook sheet says about one column. None leaves a thing to be inferred."""

    kind: str | None = None
    order: Mapping[str, float] | None = None  # each answer's point, by key
    non_answers: tuple[Answer, ...] = ()
    is_settled: bool = False  # no other code is to be taken for a non-answer
    low: float | None = None
    high: float | None = None
    place: str = ""  # the row of the sheet that says so

    def refuse(self, problem: str) -> NoReturn:
        """Stop, naming the row that is at fault."""
        raise InputError(f"{self.place}: {problem}" if self.place else problem)


@dataclass(frozen=True)
class CellCounts:
    """A column's cells counted: numbers by value, and words by key. Of a large file, in all its rows."""

    raw: pd.Series
    numbers: np.ndarray | None  # each row's, when no cell is a word
    codes: np.ndarray
    counts: np.ndarray
    words: Counter[str]
    spellings: Mapping[str, str]  # each word's commonest
    blanks: int

    @classmethod
    def of(cls, raw: pd.Series, decimal: str, tally: pd.Series | None, rows: int) -> CellCounts:
        """`tally` counts the cells of all `rows`, when `raw` holds only some."""
        numbers = try_cast_numbers(raw, decimal)
        if numbers is not None and tally is None:
            known = np.isfinite(numbers)
            codes, counts = np.unique(numbers if known.all() else numbers[known], return_counts=True)
            return cls(raw, numbers, codes, counts, Counter(), {}, int(np.isnan(numbers).sum()))
        is_complete = tally is not None
        tally = (raw.value_counts(sort=False) if tally is None else tally).sort_values(kind="stable")
        cells, times = tally.index.to_numpy(object)[tally > 0], tally.to_numpy(int)[tally > 0]
        parsed = parse_numbers(cells, decimal)
        words: Counter[str] = Counter()
        spellings = {}
        for cell, count in zip(cells[np.isnan(parsed)], times[np.isnan(parsed)].tolist()):
            words[word := normalize_key(cell)] += count
            spellings[word] = format_cell(cell)
        blanks = words.pop("", 0) + (rows - int(times.sum()) if is_complete else int(raw.isna().sum()))
        codes, places = np.unique(parsed[np.isfinite(parsed)], return_inverse=True)
        counts = np.bincount(places, times[np.isfinite(parsed)], len(codes)).astype(int)
        return cls(raw, numbers, codes, counts, Counter(dict(words.most_common())), spellings, max(0, blanks))

    def reaching(self, extremes: np.ndarray) -> CellCounts:
        """With any of a large file's extreme numbers that the rows held lack, each counted once."""
        unseen = extremes[~np.isin(extremes, self.codes)]
        places = np.searchsorted(self.codes, unseen)
        return replace(
            self, codes=np.insert(self.codes, places, unseen), counts=np.insert(self.counts, places, 1)
        )

    @cached_property
    def answers(self) -> Counter[str]:
        """The words that could be points of a scale."""
        if len(self.words) > MAX_DISTINCT_ANSWERS:
            return self.words
        return Counter({word: count for word, count in self.words.items() if not is_off_scale(word)})

    def count(self, answer: Answer) -> int:
        """How many cells hold a word or a number."""
        return self.words[answer] if isinstance(answer, str) else int(self.counts[self.codes == answer].sum())


@dataclass(frozen=True)
class Column:
    """Each step of the reading returns a new one."""

    entry: Entry
    cells: CellCounts
    stated: Stated = Stated()
    labels: Mapping[float, str] = field(default_factory=dict)  # of its codes, from the file or typed in cells
    is_open: bool = True  # its kind and the ends of its scale are still to be decided
    is_rated: bool = False  # its words or values show a rating, whatever its name suggests
    unordered: tuple[str, ...] = ()  # answers that may have an order which no vocabulary knows

    @property
    def name(self) -> str:
        """The entry's name."""
        return self.entry.name

    @property
    def kind(self) -> str:
        """The entry's kind."""
        return self.entry.kind

    def reads_like(self, kind: str) -> bool:
        """Whether its name or label is of a kind that the vocabularies list."""
        return has_keyword(kind, *self.entry.wording)

    @cached_property
    def values(self) -> np.ndarray:
        """The value in each row that is held."""
        if self.cells.numbers is None or self.entry.pattern is not None:
            return self.entry.decode(self.cells.raw)
        return self.entry.decode_numbers(self.cells.numbers)

    @cached_property
    def tally(self) -> tuple[np.ndarray, np.ndarray]:
        """Its distinct values, rising, and how often each occurs."""
        entry, cells = self.entry, self.cells
        if entry.pattern is not None:
            return np.unique(self.values, return_counts=True)
        values, counts = entry.decode_numbers(cells.codes), cells.counts
        if not entry.words and entry.codes is None and entry.event is None:
            return (
                (values, counts)
                if values is cells.codes
                else (values[known := ~np.isnan(values)], counts[known])
            )
        values = np.append(values, entry.decode_distinct([*cells.words, ""]))
        counts = np.append(counts, [*cells.words.values(), cells.blanks])
        known = ~np.isnan(values) & (counts > 0)
        distinct, places = np.unique(values[known], return_inverse=True)
        return distinct, np.bincount(places, counts[known], len(distinct)).astype(int)

    @cached_property
    def is_whole(self) -> bool:
        """Whether all its values are whole numbers."""
        values = self.tally[0]
        return not any((part != np.floor(part)).any() for part in (values[:20], values))

    def share(self, value: float) -> float:
        """The part of its answers that have a value."""
        values, counts = self.tally
        return float(counts[values == value].sum() / max(1, counts.sum()))

    def update_entry(
        self, why: str | tuple[str, ...] = "", note: str = "", doubt: str = "", **parts: Any
    ) -> Column:
        """With parts of its entry changed, and the evidence or the loss recorded."""
        entry = self.entry
        if isinstance(why, tuple):
            parts["why"], why = why, ""
        told = {"why": why, "notes": note, "cautions": doubt}
        parts |= {part: (*getattr(entry, part), text) for part, text in told.items() if text}
        changed = replace(self, entry=replace(entry, **parts))
        return self._lending(changed) if _DECODING.isdisjoint(parts) else changed

    def _lending(self, other: Column) -> Column:
        """The other, which decodes alike, with what this one has decoded already."""
        vars(other).update({name: vars(self)[name] for name in vars(self).keys() & _DECODED})
        return other

    def decided(self, kind: str, why: str = "", **parts: Any) -> Column:
        """With its kind settled."""
        column = self.update_entry(why, kind=kind, **parts)
        return column._lending(replace(column, is_open=False))

    def dropping(self, values: Iterable[float], why: str) -> Column:
        """With some codes, and any words that stand for them, as non-answers."""
        entry, (seen, counts) = self.entry, self.tally
        found = [float(value) for value in values if value in seen]
        if not found:
            return self
        words = {word: value for word, value in entry.words.items() if value not in found}
        lost = (*found, *(word for word in entry.words if word not in words))
        listed = ", ".join(map(format_cell, found))
        count = counts[np.isin(seen, found)].sum()
        return self.update_entry(
            note=f"{count:,} answer(s) of {listed} are treated as missing: {why}.",
            words=words,
            non_answers=(*entry.non_answers, *lost),
        )

    def recoded(self, moves: Mapping[float, float], why: str = "", **parts: Any) -> Column:
        """With each value sent to another. One that is not listed becomes missing."""
        return replace(self, entry=self.entry.recode(moves)).update_entry(why, **parts)


Columns = dict[str, Column]

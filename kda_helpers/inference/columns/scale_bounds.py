"""Tells ratings from plain numbers, and takes each rating's ends from its battery."""

from collections import Counter, defaultdict
from itertools import islice

import numpy as np

from kda_helpers.codebook.entry import EMPTY, NUMBER, RATING, YES_NO
from kda_helpers.inference.batteries import stem
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.columns.categories import as_categories
from kda_helpers.limits import MIN_PUBLISHED_BASE

Ends = tuple[float, float]
THIN_END = 0.12
LEAST_SLIDERS = 3


def is_short(column: Column) -> bool:
    """Whether its values could be points of a scale of up to eleven, or means of such points."""
    values = column.tally[0]
    if not 2 <= len(values) <= 80 or values[0] < -5 or values[-1] > 11 or values[-1] - values[0] > 11:
        return False
    repeats = len(values) < column.tally[1].sum() / 3
    return column.is_whole or (repeats and values[-1] >= 4 > values[0] >= 0)


def is_count(column: Column) -> bool:
    """Whether its name, or a tail that falls away from zero, shows that it counts things."""
    values, counts = column.tally
    falls_away = values[0] == 0 and len(values) > 2 and counts[:2].max() == counts.max() > 5 * counts[-1]
    falls_away = falls_away and counts[1] >= counts[3:].max(initial=0)
    named = column.reads_like("count") and not column.reads_like("rating")
    return column.kind != RATING and (named or (falls_away and not column.reads_like("likely_outcome")))


def with_ends(columns: Columns) -> Columns:
    """Every open column decided."""
    undecided = [column for column in columns.values() if column.is_open]
    short = [column for column in undecided if is_short(column) and not _is_two_codes(column)]
    counts = Counter(stem(column) for column in short if is_count(column) and not column.reads_like("count"))
    # Three or more of one stem that all fall away from zero are a battery of rare symptoms or faults.
    short = [
        column for column in short if not is_count(column) or (stem(column) and counts[stem(column)] > 2)
    ]
    seen = {column.name: _seen(column) for column in short}
    seen |= {n: (c.entry.low, c.entry.high) for n, c in columns.items() if c.kind == RATING and not c.is_open}
    scales = _Scales(columns, seen)
    sliders = {column.name for column in undecided if _fits_slider(column)}
    reaching = Counter(stem(columns[name]) for name in sliders if columns[name].tally[0][-1] == 100)
    return {
        column.name: _decided(column, scales, column.name in sliders and _is_slider(column, reaching))
        for column in undecided
    }


def _is_two_codes(column: Column) -> bool:
    return column.kind != RATING and column.tally[0][:3].tolist() in ([0, 1], [1, 2])


def _is_unbroken(column: Column) -> bool:
    """Whether it is worded, or uses every point of its span but for a thinly used end."""
    values, counts = column.tally
    return (
        column.kind == RATING or not ((np.diff(values) > 1) & (np.minimum(counts[1:], counts[:-1]) > 2)).any()
    )


def _seen(column: Column) -> Ends:
    """The least that its scale can span. A scale starts at 0 or 1, or is balanced about 0."""
    values, entry = column.tally[0], column.entry
    lowest, highest = float(np.fmin(values[0], entry.low)), float(np.fmax(values[-1], entry.high))
    low, high = np.floor(lowest), np.ceil(highest)
    return (-max(-low, high), max(-low, high)) if low < 0 else (float(min(low, 1)), float(high))


class _Scales:
    """The scales that a file's columns are seen to be on."""

    def __init__(self, columns: Columns, seen: dict[str, Ends]) -> None:
        self.seen = seen
        witnesses = {name: ends for name, ends in seen.items() if _is_unbroken(columns[name])}
        self.uses = Counter(witnesses.values())
        self.by_stem: dict[str, Counter[Ends]] = defaultdict(Counter)
        for name, ends in witnesses.items():
            self.by_stem[stem(columns[name])][ends] += 1
        names = list(columns)
        self.beside = {
            name: Counter(seen.get(other) for other in names[max(0, place - 2) : place + 3] if other != name)
            for place, name in enumerate(names)
            if name in seen
        }

    def of(self, column: Column) -> tuple[Ends, int]:
        """The likeliest scale that holds a column's answers, and how many columns are seen to be on it."""
        low, high = own = self.seen[column.name]
        mates = self.by_stem[stem(column)] if stem(column) else Counter()
        values = column.tally[0]

        def is_possible(ends: Ends) -> bool:
            in_battery = mates[ends] > mates[own] or (
                self.beside[column.name][ends] >= 2 and self.uses[own] <= 1
            )
            thin_low, thin_high = (column.share(value) <= THIN_END for value in (values[0], values[-1]))
            fits_low = ends[0] == low or (
                ends[0] == low - 1 >= 0 and (thin_low or values[0] > 1 or mates[ends] > mates[own])
            )
            # Five and seven are usual tops, so they give way only to their own question's other items.
            may_rise = mates[ends] > mates[own] and thin_high if high in (5, 7) else thin_high or in_battery
            may_rise |= column.tally[1][-1] < 4
            fits_high = ends[1] == high or (high < ends[1] <= high + 2 + (ends[1] > 7) and may_rise)
            return ends == own or (fits_low and fits_high)

        best = max(
            filter(is_possible, [own, *self.uses]),
            key=lambda ends: (mates[ends], self.uses[ends], ends == own),
        )
        return best, self.uses[best] + (best != own and _is_unbroken(column))


def _decided(column: Column, scales: _Scales, is_slider: bool) -> Column:
    values, stated = column.tally[0], column.stated.kind
    if not len(values):
        return column.decided(EMPTY, "it holds no answers")
    if len(values) <= 2 and set(values) <= {0, 1} and stated != RATING:
        return column.decided(YES_NO, "it holds only 0 and 1", low=0.0, high=1.0)
    if stated == NUMBER:
        return column.decided(NUMBER)
    if is_slider:
        return column.decided(RATING, "whole numbers from 0 to 100", low=0.0, high=100.0)
    if column.name in scales.seen:
        (low, high), fellows = scales.of(column)
        is_rated = column.kind == RATING or stated == RATING or column.reads_like("rating")
        is_verdict = any(map(column.reads_like, ("verdict", "recommendation", "likely_outcome")))
        if column.reads_like("recommendation") and high >= 8 and low >= 0 and column.is_whole:
            return _zero_to_ten(column)
        is_amount = column.reads_like("amount") and not is_rated and (fellows < 3 or low < 1)
        if fellows > (1 if column.is_whole else 2) and not is_amount:
            return column.decided(
                RATING, _why(column, f"its battery runs from {low:g} to {high:g}"), low=low, high=high
            )
        is_run = values[0] <= 2 and len(values) == values[-1] - values[0] + 1 and values[-1] != 11
        if column.is_whole and (is_rated or is_verdict or is_run) and not is_amount:
            high = _usual_top(column, high) if low >= 0 else high
            return column.decided(RATING, _why(column, "a short run of whole numbers"), low=low, high=high)
    if _is_two_codes(column) and stated != RATING:
        return as_categories(column, "two codes, and nothing says which is more")
    if stated == RATING or column.kind == RATING:
        return column.decided(RATING, low=float(np.floor(values[0])), high=float(np.ceil(values[-1])))
    return column.decided(NUMBER, "numbers on no known scale")


def _why(column: Column, reason: str) -> str:
    return "" if column.kind == RATING else reason


def _usual_top(column: Column, high: float) -> float:
    """A top that few chose, just short of a usual one, is not the end of the question."""
    is_thin = column.share(high) <= THIN_END / 2
    return 10.0 if high == 8 or (high == 9 and is_thin) else high + 1 if high in (4, 6) and is_thin else high


def _zero_to_ten(column: Column) -> Column:
    values, why = column.tally[0], "a recommendation question runs from 0 to 10"
    if values[-1] == 11 and values[0] == 0 and not column.stated.is_settled:
        column = column.dropping([11], "a recommendation scale ends at 10")
    elif values[-1] == 11 and values[0] > 0:
        note = "0 to 10 is stored as 1 to 11, so 1 is taken off."
        column = column.recoded({float(code): code - 1.0 for code in range(1, 12)}, note=note)
    return column.decided(RATING, why, low=0.0, high=max(10.0, column.tally[0][-1]))


def _fits_slider(column: Column) -> bool:
    values = column.tally[0]
    if not (5 <= len(values) <= 101 and values[0] >= 0 and 70 <= values[-1] <= 100 and column.is_whole):
        return False
    return not any(map(column.reads_like, ("count", "amount", "demographic")))


def _is_slider(column: Column, reaching: Counter[str]) -> bool:
    """Whether it is named as a rating, or is one of a battery that reaches 100."""
    has_mate = bool(stem(column)) and stem(column) in reaching
    is_named = column.reads_like("rating") or column.reads_like("verdict")
    count = sum(islice(reaching.values(), LEAST_SLIDERS))
    return is_named or (has_mate and count > 1) or count >= LEAST_SLIDERS


def with_rounded_range(column: Column) -> Column:
    """A plain number's range, widened to round figures so that it is nobody's own value."""
    values = column.tally[0]
    if column.kind != NUMBER or not len(values) or not np.isnan(column.entry.low):
        return column
    step = 10.0 ** np.floor(np.log10(values[-1] - values[0] or 1.0))
    low, high = (
        float(f"{end * step:.15g}") for end in (np.floor(values[0] / step), np.ceil(values[-1] / step))
    )
    # An end that is round already is widened once more, unless many people are at it.
    is_own = [column.tally[1][end] < MIN_PUBLISHED_BASE and values[end] != 0 for end in (0, -1)]
    low, high = (
        low - step * (is_own[0] and low >= values[0]),
        high + step * (is_own[1] and high <= values[-1]),
    )
    return column.update_entry(low=min(low, values[0]), high=max(high, values[-1]))

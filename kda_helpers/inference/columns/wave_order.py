"""Puts the waves of a survey in time order."""

import re

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import Question
from kda_helpers.errors import InputError
from kda_helpers.inference.column import Column
from kda_helpers.inference.columns.categories import levels_of, regrouped
from kda_helpers.lexicon.keywords import get_time_rank
from kda_helpers.lexicon.normalization import get_natural_sort_key, normalize_key, normalize_name

MOST_WAVES = 24


def in_time_order(column: Column, are_dates: bool, listed: list[str]) -> Column:
    """Reorder a categorical column. Many distinct dates are grouped into weeks, months, quarters or years."""
    levels = levels_of(column)
    if are_dates and not listed:
        return _by_date(column, levels)
    moments = [_moment(level) for level in levels]
    if listed:
        ordered = sorted(
            levels, key=lambda level: [*listed, normalize_key(level)].index(normalize_key(level))
        )
    elif all(moments) and len(set(moments)) == len(moments):
        ordered = [level for _, level in sorted(zip(moments, levels))]
    elif not column.cells.words:
        ordered = levels
    elif all(len(level) == 1 for level in levels):
        ordered = sorted(levels, key=get_natural_sort_key)
    else:
        text = f"What is the time order of the waves in '{column.name}'? List them, earliest first."
        return column.update_entry(question=Question(text, {"scales": {column.name: levels}}))
    return regrouped(column, [ordered.index(level) for level in levels], ordered)


def _moment(label: str) -> tuple[float, ...]:
    """Year first, then month, season or number: `Q4 2023` comes before `Q1 2024`."""
    words = normalize_name(label).split()
    named = [rank for word in (" ".join(words), *words) if (rank := get_time_rank(word)) is not None][:1]
    numbers = [int(word) for word in words if word.isdecimal()]
    years = [number for number in numbers if 1900 <= number <= 2100]
    if not years and numbers and numbers[-1] > 12 and (named or len(numbers) > 1):
        years = numbers[-1:]
    return (*years, *named, *(number for number in numbers if number not in years))


def is_day_first(texts: list[str]) -> bool | None:
    """Whether dates such as 02/03/2025 give the day first. None when they could be read either way."""
    parts = [re.match(r"(\d{1,2})([-/.])(\d{1,2})\2\d{2,4}", text) for text in texts]
    if not all(parts):
        return False
    if any(part and (int(part[1]) > 12 or part[2] == ".") for part in parts):
        return True
    return False if any(part and int(part[3]) > 12 for part in parts) else None


def _by_date(column: Column, levels: list[str]) -> Column:
    texts, day_first = pd.Series(levels), is_day_first(levels)
    dates = pd.to_datetime(texts, format="mixed", dayfirst=bool(day_first), errors="coerce", utc=True)
    if day_first is None:
        swapped = pd.to_datetime(texts, format="mixed", dayfirst=True, errors="coerce", utc=True)
        if not np.array_equal(np.argsort(dates), np.argsort(swapped)) or len(levels) > MOST_WAVES:
            raise InputError(
                f"In '{column.name}', {levels[0]} could be day-first or month-first. "
                "Write dates as 2025-01-31."
            )
        order = [levels[position] for position in np.argsort(dates)]
        return regrouped(column, [order.index(level) for level in levels], order)
    for frequency, unit in (("D", "day"), ("W", "week"), ("M", "month"), ("Q", "quarter"), ("Y", "year")):  # noqa: B007
        periods = dates.dt.tz_localize(None).dt.to_period(frequency)
        if periods.nunique() <= (MOST_WAVES if frequency in "MQ" else 8):
            break
    codes, distinct = pd.factorize(periods, sort=True)
    names = [f"{period.start_time:%Y-%m-%d}" if frequency == "W" else str(period) for period in distinct]
    column = regrouped(column, [None if code < 0 else code for code in codes], names)
    unread = (
        [f"{(codes < 0).sum()} value(s) that are not dates belong to no wave."] if (codes < 0).any() else []
    )
    return column.update_entry(notes=(*column.entry.notes, f"Dates are grouped by {unit}.", *unread))

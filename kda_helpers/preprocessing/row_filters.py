"""Row predicates for [filter], [derive] and [targets], which name answers by code or by label."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import CATEGORY, DATE, TEXT, YES_NO, Entry
from kda_helpers.config.schema import Selection
from kda_helpers.config.study import Answer
from kda_helpers.errors import InputError, format_unknown_name
from kda_helpers.inference.column import MAX_DISTINCT_ANSWERS, Column
from kda_helpers.inference.columns.wave_order import is_day_first
from kda_helpers.inference.settings import parse_answer
from kda_helpers.io.numbers import parse_column
from kda_helpers.lexicon.normalization import format_cell, normalize_key

MAX_SUGGESTED_CODES = 50
MAX_SUGGESTED_WORDS = 200
_BOOLEAN_VALUES = {"yes": 1.0, "true": 1.0, "1": 1.0, "no": 0.0, "false": 0.0, "0": 0.0}
_COMPARISON_PATTERN = re.compile(r"\s*([<>≤≥])=?\s*(-?\d+(?:\.\d+)?)\s*")

type Bounds = Sequence[Answer | None]  # the lower and the upper bound, both inclusive; None is unbounded


@dataclass(frozen=True)
class AnswerPredicate:
    """Selects the rows in which a column has any of a set of answers."""

    entry: Entry
    raw_values: tuple[Answer, ...]  # compared with the file's cells
    decoded_values: tuple[float, ...]  # compared with the decoded cells
    labels: tuple[str, ...]  # the answers as a base line shows them

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        """Return a boolean mask of the matching rows of `frame`."""
        cells = frame[self.entry.source]
        mask = self.entry.match_answers(cells, self.raw_values)
        return mask | np.isin(self.entry.decode(cells), self.decoded_values) if self.decoded_values else mask


@dataclass(frozen=True)
class RangePredicate:
    """Selects the rows in which a column is from `low` to `high`, inclusive. A missing value never is."""

    entry: Entry
    low: float
    high: float
    by_code: bool = False  # compare the file's numeric codes, not the decoded values
    day_first: bool = False

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        """Return a boolean mask of the matching rows of `frame`."""
        cells = frame[self.entry.source]
        values = _parse_days(cells, self.day_first) if self.entry.kind == DATE else self.entry.decode(cells)
        if self.by_code:
            codes = parse_column(cells, self.entry.decimal)
            values = np.where(np.isnan(values) | np.isnan(codes), values, codes)
        return (values >= self.low) & (values <= self.high)


def list_answers(selection: Selection) -> list[Answer]:
    """Return a setting that is one answer or a list of answers as a list."""
    return list(selection) if isinstance(selection, list) else [selection]


def build_answer_predicate(column: Column, selection: Selection) -> AnswerPredicate:
    """Build the predicate for one answer or a list of answers, each given by its code or its label.

    Raises `InputError` for an answer that is neither in the data nor on the column's scale or value labels.
    """
    entry, cells = column.entry, column.cells
    codes = {normalize_key(label): code for code, label in column.labels.items()}
    points = (_BOOLEAN_VALUES if entry.kind == YES_NO else {}) | _index_scale_points(entry)
    if entry.is_ordered and not len(cells.codes):
        points = {normalize_key(value): value for value in column.tally[0].tolist()} | points
    # A large file's ids and amounts are not all counted, so a value that was not seen may still occur.
    is_truncated = (entry.kind == TEXT and len(cells.words) > MAX_DISTINCT_ANSWERS) or len(
        cells.codes
    ) > MAX_DISTINCT_ANSWERS
    raw_values: list[Answer] = []
    decoded_values, labels = [], []
    for answer in list_answers(selection):
        raw, text = parse_answer(answer), normalize_key(answer)
        comparison = _COMPARISON_PATTERN.fullmatch(str(answer))
        if text in codes:
            raw_values.append(codes[text])
        elif comparison and not cells.count(raw) and text not in points:
            side, bound = "from" if comparison[1] in ">≥" else "to", comparison[2]
            raise InputError(f"Write {answer!r} as the range {{ {side} = {bound} }}, which includes {bound}.")
        elif entry.pattern is None and (not text or cells.count(raw) or raw in column.labels or is_truncated):
            raw_values.append(raw)
            answer = column.labels.get(raw) or cells.spellings.get(text, answer)  # type: ignore[arg-type]
        elif text in points:
            decoded_values.append(points[text])
            answer = entry.format_value(points[text])
        elif entry.is_ordered and not isinstance(raw, str) and entry.low <= raw <= entry.high:
            raw_values.append(raw)
        else:
            raise InputError(format_unknown_name("answer", format_cell(answer), _list_suggestions(column)))
        labels.append(format_cell(answer) or "blank")
    return AnswerPredicate(entry, tuple(raw_values), tuple(decoded_values), tuple(labels))


def build_range_predicate(column: Column, bounds: Bounds) -> RangePredicate:
    """Build the predicate for a range whose `bounds` are numbers, ISO dates or the labels of a scale."""
    predicate = (_build_date_range if column.entry.kind == DATE else _build_numeric_range)(column, bounds)
    if predicate.low > predicate.high:
        raise InputError(f"The range runs backwards, from {bounds[0]} to {bounds[1]}. Swap its bounds.")
    return predicate


def _build_numeric_range(column: Column, bounds: Bounds) -> RangePredicate:
    """Build the predicate for values of `column` within `bounds`, which are numbers or scale labels.

    It compares the file's codes if the column has any and no bound is a label, and otherwise decoded values.
    Raise InputError if the column has no order, or if a label is unknown.
    """
    entry, has_codes = column.entry, len(column.cells.codes) > 0
    if not entry.is_ordered and not (entry.kind == CATEGORY and has_codes):
        raise InputError(f"The answers to '{entry.name}' have no order. List them, or give one in [scales].")
    labels = [bound for bound in bounds if bound is not None and isinstance(parse_answer(bound), str)]
    by_code = has_codes and not labels
    points: Mapping[str, float] = {} if by_code else _index_scale_points(entry)
    if unknown_labels := [label for label in labels if normalize_key(label) not in points]:
        raise InputError(
            format_unknown_name("answer", format_cell(unknown_labels[0]), _list_suggestions(column))
        )
    low, high = (
        infinity if bound is None else points.get(normalize_key(bound), parse_answer(bound))
        for bound, infinity in zip(bounds, (-np.inf, np.inf))
    )
    return RangePredicate(entry, float(low), float(high), by_code)


def _build_date_range(column: Column, bounds: Bounds) -> RangePredicate:
    """Build the predicate for dates of `column` within `bounds`, which are inclusive ISO dates or None.

    Raise InputError if a bound is invalid, or if the column's dates could be day-first or month-first.
    """
    day_first = is_day_first(list(column.cells.answers))
    if day_first is None:
        raise InputError("The column's dates could be day-first or month-first. Write them as 2025-01-31.")
    dates = pd.to_datetime(pd.Series(list(map(str, bounds))), format="%Y-%m-%d", errors="coerce")
    if invalid := [bound for bound, is_nat in zip(bounds, dates.isna()) if is_nat and bound is not None]:
        raise InputError(f"A bound must be a date such as 2025-01-31, not {invalid[0]!r:.60}.")
    low, high = np.where(dates.isna(), (-np.inf, np.inf), _parse_days(dates, day_first=False))
    return RangePredicate(column.entry, low, high, day_first=day_first)


def _index_scale_points(entry: Entry) -> dict[str, float]:
    """Map the normalized label of each scale point to its decoded value."""
    return {normalize_key(label): value for value, label in entry.answers.items()}


def _list_suggestions(column: Column) -> list[str]:
    """List the column's answers, from which an error message suggests the nearest."""
    if column.entry.pattern is not None:
        return list(column.entry.answers.values())
    cells = column.cells
    codes = [
        column.labels.get(code) or format_cell(code) for code in cells.codes[:MAX_SUGGESTED_CODES].tolist()
    ]
    return [*(cells.spellings[word] for word, _ in cells.words.most_common(MAX_SUGGESTED_WORDS)), *codes]


def _parse_days(cells: pd.Series, day_first: bool) -> np.ndarray:
    """Parse dates as whole days since 1970, so that a range includes every hour of its last day."""
    dates = pd.to_datetime(cells, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    return (dates - pd.Timestamp(0, tz="UTC")).dt.days.to_numpy(float, na_value=np.nan)

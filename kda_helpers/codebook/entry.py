"""The codebook: how each column is interpreted, and the decoder that converts its cells to numbers."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.config.study import Answer, Study
from kda_helpers.io.numbers import parse_numbers, try_cast_numbers
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.normalization import format_cell, normalize_key

# Kinds and roles of columns. The values appear in the codebook sheet.
RATING, NUMBER, YES_NO, CATEGORY = "rating", "number", "yes/no", "category"
MULTI_SELECT, DATE, TEXT, EMPTY = "tick-all", "date", "text", "empty"
ANSWER_KINDS = (RATING, NUMBER, YES_NO, CATEGORY)
OUTCOME, DRIVER, CONTROL, SEGMENT, WAVE = "outcome", "driver", "control", "segment", "wave"
WEIGHT, RESPONDENT, COMMENTS, TRIALS, UNUSED = "weight", "respondent", "comments", "trials", "not used"
CLUSTER, STRATA, EXPECTATION = "cluster", "strata", "expectation"
NOT_NAMED_REASON = "not named in the study"
_ANALYSIS_ROLES = (OUTCOME, DRIVER, CONTROL, EXPECTATION, SEGMENT, WAVE)
ROLES = (*_ANALYSIS_ROLES, WEIGHT, RESPONDENT, CLUSTER, STRATA, COMMENTS, TRIALS, UNUSED)


def can_combine(first: str, second: str) -> bool:
    """Return whether one column can have the roles `first` and `second`.

    A driver or a control can also be a segment or the wave. Any of these, or the respondent id, can also be
    the cluster or the strata.
    """
    if len({first, second} & {CLUSTER, STRATA}) == 1:
        return bool({first, second} & {DRIVER, CONTROL, SEGMENT, WAVE, RESPONDENT})
    return {first, second} in [{model, group} for model in (DRIVER, CONTROL) for group in (SEGMENT, WAVE)]


@dataclass(frozen=True)
class Question:
    """An ambiguity that only the user can resolve.

    `suggested_settings` holds the study keys for the most likely answer, and `alternative` tells the user
    what to do if that answer is wrong.
    """

    text: str
    suggested_settings: Mapping[str, Any]
    alternative: str = ""


@dataclass(frozen=True)
class Entry:
    """The interpretation of one column, or of one option of a multi-select column.

    `source` names the column of the table that holds the cells. A code is a number as the file stores it, and
    a value is the number that it decodes to.
    """

    name: str
    source: str
    label: str = ""
    roles: tuple[tuple[str, str], ...] = ()  # (role, reason) pairs
    kind: str = NUMBER
    low: float = np.nan  # the bounds of its scale
    high: float = np.nan
    good_end: int = 1  # 1 if higher is better, -1 if lower is
    is_evaluative: bool = False  # its answers are worded as better or worse
    answers: Mapping[float, str] = field(default_factory=dict)  # level names or scale labels, by value

    # Decoding rules.
    decimal: str = "."
    words: Mapping[str, float] = field(default_factory=dict)  # values by normalized text; "" is a blank cell
    codes: Mapping[float, float] | None = None  # values by code; None if each code is its own value
    default_value: float = np.nan  # for a cell that is in neither `words` nor `codes`
    non_answers: tuple[Answer, ...] = ()  # codes and normalized texts that decode to NaN
    missing_ranges: tuple[tuple[float, float], ...] = ()  # inclusive ranges of codes that decode to NaN
    pattern: str | None = None  # if set, the value is 1 where this regex matches the cell, and 0 elsewhere
    topic: tuple[Callable[[pd.Series], np.ndarray], int] | None = None  # a comment coder and its column index
    event: float | None = None  # if set, this value of an outcome becomes 1 and all others 0

    # Metadata for the analysis.
    common_levels: frozenset[float] = frozenset()  # levels frequent enough for their names to be published
    not_applicable: tuple[Answer, ...] = ()  # the non-answers which mean that the question does not apply
    skip_logic: tuple[str, tuple[float, ...]] | None = None  # a routing column, and its values that skip this
    nested_in: str | None = None  # for an id, the wave column within which its numbering restarts
    derived_from: tuple[str, ...] = ()  # the source columns, if [derive] declares this one
    derivation: str = ""  # how it is derived, in English
    formula: str = ""  # how it is derived, in symbols that suit any language
    background: bool = False
    restates_outcome: bool = False
    is_recommendation: bool = False

    # Explanations for the user.
    why: tuple[str, ...] = ()  # the evidence for this interpretation
    notes: tuple[str, ...] = ()  # which answers are recoded or treated as missing
    cautions: tuple[str, ...] = ()  # the kinds of decision that rest on weak evidence
    question: Question | None = None  # asked only if the column is used

    @property
    def wording(self) -> tuple[str, str]:
        """The tuple (`name`, `label`), which is the text that keyword searches examine."""
        return self.name, self.label

    @property
    def is_ordered(self) -> bool:
        """Whether the column is a rating, a number or yes/no, so that its values have an order."""
        return self.kind in (RATING, NUMBER, YES_NO)

    def has_role(self, *roles: str) -> bool:
        """Return whether the entry has any of `roles`."""
        return any(role in roles for role, _ in self.roles)

    def decode(self, cells: pd.Series) -> np.ndarray:
        """Convert the raw cells of the source column to values.

        Parameters
        ----------
        cells : Series of shape (n_rows,)
            Numbers, text or both, as read from the file.

        Returns
        -------
        ndarray of shape (n_rows,)
            The value of each cell, or NaN where it is missing.
        """
        if self.pattern is None and (numbers := try_cast_numbers(cells, self.decimal)) is not None:
            return self.decode_numbers(numbers)
        indices, distinct = pd.factorize(cells)
        # A missing cell has index -1, which selects the appended blank.
        return self.decode_distinct([*distinct.to_numpy(object), ""])[indices]

    def decode_distinct(self, cells: Sequence[object]) -> np.ndarray:
        """Convert `cells` to values one by one. Unlike `decode`, this does not deduplicate them first."""
        distinct = np.fromiter(cells, object, len(cells))
        if self.pattern is not None:
            regex = re.compile(self.pattern)
            return np.array([bool(regex.search(normalize_key(cell))) for cell in distinct], dtype=float)
        numbers = parse_numbers(distinct, self.decimal)
        values, is_text = self._map_codes(numbers), np.isnan(numbers)
        values[is_text] = [self._map_word(normalize_key(cell)) for cell in distinct[is_text]]
        return self._apply_event(values)

    def decode_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Convert cells that are already parsed as numbers, with NaN for a blank, to values."""
        values = self._map_codes(numbers)
        if "" in self.words:
            values = np.where(np.isnan(numbers), self.words[""], values)
        return self._apply_event(values)

    def _map_word(self, word: str) -> float:
        """Return the value of a normalized text cell. An unlisted blank or non-answer gives NaN."""
        return self.words.get(word, np.nan if not word or word in self.non_answers else self.default_value)

    def _map_codes(self, numbers: np.ndarray) -> np.ndarray:
        """Map `numbers` through `codes`, with NaN for missing codes. This may return `numbers` itself."""
        is_missing = np.isinf(numbers)
        non_answer_ranges = [(code, code) for code in self.non_answers if not isinstance(code, str)]
        for low, high in (*self.missing_ranges, *non_answer_ranges):
            is_missing |= (numbers >= low) & (numbers <= high)
        if self.codes is not None:
            is_missing |= np.isnan(numbers)
            # The sentinel NaN sorts after every number and equals none.
            codes = np.array([*self.codes, np.nan])
            values, order = np.array([*self.codes.values(), np.nan]), np.argsort(codes)
            indices = order[np.searchsorted(codes[order], numbers)]
            numbers = np.where(codes[indices] == numbers, values[indices], self.default_value)
        return np.where(is_missing, np.nan, numbers) if is_missing.any() else numbers

    def _apply_event(self, values: np.ndarray) -> np.ndarray:
        """Convert `values` to a 0/1 indicator of `event`, if one is set. NaN stays NaN."""
        return values if self.event is None else np.where(np.isnan(values), np.nan, values == self.event)

    def match_answers(self, cells: pd.Series, answers: tuple[Answer, ...]) -> np.ndarray:
        """Return a mask of the raw `cells` that equal any of `answers` (codes or normalized texts)."""
        words = {answer: 1.0 for answer in answers if isinstance(answer, str)}
        codes = {float(answer): 1.0 for answer in answers if not isinstance(answer, str)}
        return Entry("", "", decimal=self.decimal, words=words, codes=codes).decode(cells) == 1

    def get_not_asked_mask(
        self, cells: pd.Series, values: np.ndarray, routing: np.ndarray | None
    ) -> np.ndarray:
        """Return a mask of the rows whose value is missing because the question does not apply.

        `values` are the decoded `cells`, and `routing` the values of the column that `skip_logic` names.
        """
        is_skipped = np.zeros(len(cells), dtype=bool)
        if self.not_applicable:
            is_skipped |= self.match_answers(cells, self.not_applicable)
        if self.skip_logic and routing is not None:
            is_skipped |= np.isin(routing, self.skip_logic[1])
        return is_skipped & np.isnan(values)

    def recode(self, mapping: Mapping[float, float]) -> Entry:
        """Return a copy whose values are translated by `mapping`. An unlisted value becomes missing."""
        codes = {value: value for value in mapping} if self.codes is None else self.codes
        return replace(
            self,
            words={word: mapping.get(value, np.nan) for word, value in self.words.items()},
            codes={code: mapping.get(value, np.nan) for code, value in codes.items()},
            default_value=mapping.get(self.default_value, np.nan),
            common_levels=frozenset(mapping[value] for value in self.common_levels if value in mapping),
            answers={mapping[value]: text for value, text in self.answers.items() if value in mapping},
        )

    def format_value(self, value: float) -> str:
        """Return the file's label for `value`, or else the number as text."""
        return self.answers.get(value) or format_cell(value)


@dataclass(frozen=True)
class Codebook:
    """The interpretation of a whole table. `study` is fully resolved: no setting is left to infer."""

    study: Study
    entries: Mapping[str, Entry]
    targets: tuple[Entry, ...]  # one per outcome, or one per class of an unordered outcome
    groupings: Mapping[str, Entry]  # the segment and wave columns, read as categories
    questions: tuple[Question, ...]
    notes: tuple[str, ...]
    recoding_notes: tuple[str, ...]  # the notes of the columns in use, deduplicated
    predictors: tuple[str, ...] = ()  # the drivers and controls, including any excluded for their answers
    unread_columns: tuple[str, ...] = ()  # the columns of a very wide file that have no entry yet
    infer_unread_entries: Callable[[RawTable], dict[str, Entry]] | None = None  # takes a table with them
    filter_terms: tuple[tuple[str, ...], ...] = ()  # the kind, subject and values of each [filter] condition
    filtered_row_count: int = 0  # the rows that [filter] excludes
    compute_raking_factors: Callable[[pd.DataFrame], np.ndarray] | None = None  # a weight multiplier per row

    def get_entries(self, role: str) -> list[Entry]:
        """Return the entries that have `role`, in the order in which they are analysed."""
        names = {OUTCOME: self.study.outcome, DRIVER: self.study.drivers, CONTROL: self.study.controls}
        names |= {SEGMENT: self.study.segments, COMMENTS: self.study.text}
        if role in names:
            return [self.entries[name] for name in names[role] or ()]
        return [entry for entry in self.entries.values() if entry.has_role(role)]

    def get_routing_entry(self, entry: Entry) -> Entry:
        """Return the entry of the column that `entry.skip_logic` names, which decides who is asked `entry`.

        Without skip logic, return the codebook's entry for `entry.name`. `groupings` takes precedence.
        """
        name = entry.skip_logic[0] if entry.skip_logic else entry.name
        return self.groupings.get(name) or self.entries[name]

    def get_entry(self, role: str) -> Entry | None:
        """Return the entry with a `role` that only one column can have, or None."""
        return next(iter(self.get_entries(role)), None)

"""Decodes a frame of raw cells according to the codebook."""

from functools import cached_property

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import ANSWER_KINDS, CATEGORY, RESPONDENT, TRIALS, WEIGHT, Codebook, Entry
from kda_helpers.preprocessing.respondents import hash_respondent_ids


class RowDecoder:
    """Decodes the columns of `frame` on demand, and caches each result."""

    def __init__(self, frame: pd.DataFrame, codebook: Codebook) -> None:
        """Store `frame` and `codebook`, with empty caches."""
        self.frame, self.codebook = frame, codebook
        self._decoded: dict[int, tuple[Entry, np.ndarray]] = {}  # holds each entry, so its id is not reused
        self._mentions: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        """Return the number of rows in `frame`."""
        return len(self.frame)

    def decode(self, entry: Entry) -> np.ndarray:
        """Return the value of `entry` in each row, with NaN where it is missing."""
        if entry.topic:
            detect_mentions, index = entry.topic
            if entry.source not in self._mentions:
                self._mentions[entry.source] = detect_mentions(self.frame[entry.source])
            return self._mentions[entry.source][:, index].astype(float)
        if id(entry) not in self._decoded:
            self._decoded[id(entry)] = entry, entry.decode(self.frame[entry.source])
        return self._decoded[id(entry)][1]

    @cached_property
    def weights(self) -> np.ndarray:
        """Each row's weight (1 without a weight column), times its raking factor if the study has targets."""
        weight, compute_factors = self.codebook.get_entry(WEIGHT), self.codebook.compute_raking_factors
        weights = self.decode(weight) if weight else np.ones(len(self))
        return weights * compute_factors(self.frame) if compute_factors else weights

    @cached_property
    def respondents(self) -> np.ndarray:
        """A key for each row's respondent: the hash of its id, or its row number if there is no id column."""
        entry = self.codebook.get_entry(RESPONDENT)
        return hash_respondent_ids(self.frame, entry) if entry else np.arange(len(self))

    def is_not_asked(self, entry: Entry) -> np.ndarray:
        """Return a mask of the rows to which the question `entry` does not apply."""
        routing = self.decode(self.codebook.get_routing_entry(entry)) if entry.skip_logic else None
        return entry.get_not_asked_mask(self.frame[entry.source], self.decode(entry), routing)

    def flag_test_responses(self) -> np.ndarray:
        """Return a mask of the rows that are previews, tests or spam."""
        is_test = np.zeros(len(self), dtype=bool)
        for entry in self.codebook.get_entries(TRIALS):
            is_test |= entry.match_answers(self.frame[entry.source], entry.non_answers)
        return is_test

    def decode_all(self) -> pd.DataFrame:
        """Return a DataFrame with a column per codebook entry: numbers if it is ordered, and otherwise text.

        A category has its level names. An id that is nested in a wave is omitted.
        """
        columns = {}
        for name, entry in self.codebook.entries.items():
            if entry.kind == CATEGORY:
                codes = np.nan_to_num(self.decode(entry), nan=-1).astype(int)
                columns[name] = pd.Series([*entry.answers.values(), None], dtype="str").array[codes]
            elif entry.kind in ANSWER_KINDS:
                columns[name] = self.decode(entry)
            elif not entry.nested_in:
                columns[name] = self.frame[entry.source].astype("str").replace("", None).array
        return pd.DataFrame(columns)

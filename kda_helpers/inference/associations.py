"""Evidence from how a column's answers go with people's other answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

EVIDENCE_ROWS = 5000
MOST_PEERS = 300
MOST_COMPARED = 1000
DECISIVE = 3.0
BREAKS, FOLLOWS, UNCLEAR, FLAT = "breaks", "follows", "unclear", "flat"


def some_rows(values: np.ndarray) -> np.ndarray:
    """Enough rows for evidence, from all parts of the file."""
    return values[:: -(-len(values) // EVIDENCE_ROWS)]


def runs[T](columns: Sequence[T]) -> list[Sequence[T]]:
    """Equal runs of neighbours, each short enough for all its pairs to be compared."""
    cuts = np.linspace(0, len(columns), 1 - (-len(columns) // MOST_COMPARED)).astype(int)
    return [columns[start:end] for start, end in pairwise(cuts)]


def standardised(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Rows by columns, each with a mean of 0 and a spread of 1, and 0 in its gaps."""
    table = np.array([some_rows(column) for column in columns], dtype=float)
    known = ~np.isnan(table)
    table[~known] = 0
    table /= np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-300)
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    table = (table - table.sum(axis=1, keepdims=True) / count) * known
    spread = np.sqrt((table**2).sum(axis=1, keepdims=True) / count)
    return (table / np.where(spread > 1e-14, spread, np.inf)).T


def correlations(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Of each pair, in the rows that answer both."""
    table = standardised(columns)
    known = np.array([~np.isnan(some_rows(column)) for column in columns], dtype=float)
    return np.clip(table.T @ table / np.maximum(known @ known.T, 10), -1, 1)


def links_with(values: np.ndarray, columns: Sequence[np.ndarray]) -> np.ndarray:
    """The correlation of one column with each of some others."""
    return np.concatenate([correlations([values, *run])[0, 1:] for run in runs(columns)])


def references(columns: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each of `columns`, a score of people's other answers that goes with it as closely as may be."""
    table = standardised([*columns, *others[:MOST_PEERS]])
    likeness = table.T @ table[:, : len(columns)] / len(table)
    np.fill_diagonal(likeness, 0)
    # Peers count by their correlation, since some are worded in reverse. Those at chance level only blur.
    likeness[np.abs(likeness) < 2 / np.sqrt(len(table))] = 0
    return list((table @ (likeness * np.abs(likeness))).T)


@dataclass(frozen=True)
class Trend:
    """How a reference rises along a column's codes, in the reference's standard deviations."""

    reference: np.ndarray
    values: np.ndarray
    slope: float = 0.0
    centre: float = 0.0
    leverage: float = 1.0

    @classmethod
    def of(cls, values: np.ndarray, reference: np.ndarray) -> Trend:
        """`values` holds only the codes that are not in doubt."""
        values = some_rows(values)
        known = ~np.isnan(values)
        if known.sum() < 30 or not np.ptp(reference[known]) or not np.ptp(values[known]):
            return cls(reference, values)
        reference = (reference - reference[known].mean()) / reference[known].std()
        offsets = values[known] - (centre := values[known].mean())
        leverage = float(offsets @ offsets)
        return cls(reference, values, float(offsets @ reference[known] / leverage), float(centre), leverage)

    @property
    def is_clear(self) -> bool:
        """Whether there is a trend to judge by."""
        return bool(abs(self.slope) * np.sqrt(self.leverage) >= DECISIVE)

    def place(self, rows: np.ndarray) -> tuple[float, float]:
        """How far above the column's mean some rows lie, judged by their other answers; and its error."""
        rows = some_rows(rows)
        if not rows.any():
            return 0.0, np.inf
        return float(self.reference[rows].mean() / self.slope), float(
            1 / abs(self.slope) / np.sqrt(rows.sum())
        )

    def judge_end(self, rows: np.ndarray, neighbour: float) -> tuple[str, float]:
        """Whether the rows with an end code carry the trend on past its neighbour, and the log odds that not.

        People who gave no answer are ordinary in other ways, so a non-answer falls back to the middle.
        """
        if not self.is_clear or neighbour == self.centre:
            return FLAT, 0.0
        outward = np.sign(neighbour - self.centre)
        expected = abs(neighbour - self.centre)
        at_end, error = self.place(rows)
        at_neighbour, neighbour_error = self.place_code(neighbour)
        # A curve that is already bending back, as with "just right" scales, says nothing about its end.
        if outward > 0 and expected - at_neighbour > DECISIVE * neighbour_error:
            return FLAT, 0.0
        at_end *= outward
        doubt = np.hypot(error, expected / abs(self.slope) / np.sqrt(self.leverage))
        # A real end lies further out than its neighbour, though seldom a whole step.
        odds = float((expected + 0.5) * ((expected + 0.5) / 2 - at_end) / doubt**2)
        if some_rows(rows).sum() >= 10 and expected - at_end > DECISIVE * doubt and at_end < 0.6 * expected:
            return BREAKS, odds
        return FOLLOWS if at_end > DECISIVE * error and at_end > 0.6 * expected else UNCLEAR, odds

    def place_code(self, code: float) -> tuple[float, float]:
        """The same for the rows with one of its own codes."""
        return self.place(self.values == code)

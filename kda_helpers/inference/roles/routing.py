"""Questions that were put only to some, told by a filter question or the wave."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from kda_helpers.codebook.entry import ANSWER_KINDS
from kda_helpers.inference.column import Column
from kda_helpers.stats.parallel import make_batches

LEAST_SKIPPED = 10
MOST_FILTER_ANSWERS = 24
CELLS_AT_ONCE = 2**20


def may_be_skipped(blank: np.ndarray) -> bool:
    """Whether a question has enough gaps to look for its filter."""
    return max(LEAST_SKIPPED, 0.02 * len(blank)) <= int(blank.sum()) < len(blank)


def answer_counts(places: np.ndarray, size: int) -> np.ndarray:
    """How often each column has each answer. `places` is rows by columns, with `size` for no answer."""
    width = places.shape[1]
    counts, starts = np.zeros(width * (size + 1), dtype=int), np.arange(width) * (size + 1)
    for rows in make_batches(len(places), max(1, CELLS_AT_ONCE // max(1, width))):
        counts += np.bincount((places[rows] + starts).ravel(), minlength=len(counts))
    return counts.reshape(width, size + 1)[:, :size]


def gaps_explained(
    people: np.ndarray, gaps: np.ndarray, skipping: float, otherwise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's answers whose people skip a question, and the gaps that they account for.

    At least the share `skipping` of them must skip it, and under the share `otherwise` of the others.
    """
    skips = (people > 0) & (gaps >= skipping * people)
    others_answer = (gaps * ~skips).sum(axis=1) < otherwise * (people * ~skips).sum(axis=1)
    return skips, (gaps * skips).sum(axis=1) * others_answer


class Filters:
    """The columns that have few enough answers to route people by, in the rows that are used."""

    def __init__(self, columns: Iterable[Column], rows: np.ndarray) -> None:
        self.columns, self.rows = list(columns), rows

    @cached_property
    def _counted(self) -> tuple[list[Column], np.ndarray, np.ndarray]:
        routes = [
            c for c in self.columns if c.kind in ANSWER_KINDS and 2 <= len(c.tally[0]) <= MOST_FILTER_ANSWERS
        ]
        places = np.empty((np.count_nonzero(self.rows), len(routes)), dtype=np.uint8)
        for number, route in enumerate(routes):
            values = route.values[self.rows]
            places[:, number] = np.where(
                np.isnan(values), MOST_FILTER_ANSWERS, np.searchsorted(route.tally[0], values)
            )
        return routes, places, answer_counts(places, MOST_FILTER_ANSWERS)

    def of(self, column: Column) -> tuple[str, tuple[float, ...]] | None:
        """The column, and its answers, whose people hardly ever answer this one while most others do."""
        blank = np.isnan(column.values)[self.rows]
        if not may_be_skipped(blank):
            return None
        routes, places, people = self._counted
        gaps = answer_counts(places[blank], MOST_FILTER_ANSWERS)
        skips, explained = gaps_explained(people, gaps, 0.97, 0.5)
        fitting = np.flatnonzero(explained > 0.5 * blank.sum())
        best = max((n for n in fitting if routes[n].name != column.name), key=explained.item, default=None)
        if best is None:
            return None
        return routes[best].name, tuple(routes[best].tally[0][np.flatnonzero(skips[best])].tolist())

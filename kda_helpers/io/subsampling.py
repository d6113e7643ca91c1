"""A single pass through a large file, which draws a subsample of rows and counts each column's values."""

from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from kda_helpers.io.numbers import detect_decimal_mark, parse_column
from kda_helpers.io.summary_rows import EDGE_ROWS
from kda_helpers.io.table import ROW_INDEX, RawTable
from kda_helpers.limits import get_thresholds
from kda_helpers.stats.parallel import make_batches

CHUNK_CELLS = 20_000_000
MAX_NARROW_COLUMNS = 200  # with more columns, `large_rows` and `subsample_rows` shrink in proportion
MAX_COUNTED_VALUES = 1000  # distinct values per column
TYPE_CHECK_VALUES = 200
EXTREME_COUNT = 5  # numbers kept from each tail of a column that is not counted
MIN_COMMON_COUNT, MAX_RARE_VALUES = 30, 30  # per chunk and column


def subsample_table(table: RawTable, seed: int) -> RawTable:
    """Read the rows of `table`, keeping only a random subsample in memory if it is large.

    This is reservoir sampling with random keys: each row draws a uniform key, and the smallest keys are kept.
    The subsample always includes the first and last `EDGE_ROWS` rows, where totals and footnotes occur, and
    one row for each rare value.

    Parameters
    ----------
    table : RawTable
        A table in memory or on disk.
    seed : int
        The seed of the random keys.

    Returns
    -------
    RawTable
        For a small table, all rows are in `frame`. For a large one, `frame` is the subsample, and
        `row_count`, `read_chunks`, `value_counts` and `extremes` describe the whole file.
    """
    # The limits are lower for a very wide file, since all its columns may be loaded for the subsample.
    scale = min(1.0, MAX_NARROW_COLUMNS / max(1, len((table.source or table).names)))
    max_rows, size = int(scale * get_thresholds().large_rows), int(scale * get_thresholds().subsample_rows)
    if not table.read_chunks and len(table.frame) <= max_rows:
        return table
    reader = table.read_chunks or partial(iter_chunks, table.frame)
    rng, cutoff, n_rows, counter = np.random.default_rng(seed), 1.0, 0, _ValueCounter()
    chunks: list[pd.DataFrame] = []
    last_two: list[pd.DataFrame] = []
    keys: list[np.ndarray] = []
    # A wide file's chunks are short, and counting has a fixed cost per chunk and column.
    groups = group_chunks(reader(table.frame.columns.tolist()), size if scale < 1 else 0)
    for chunk in iter_prefetched(pd.concat(group) if len(group) > 1 else group[0] for group in groups):
        # Counting starts only when the file proves large, and then catches up on the earlier chunks.
        first_uncounted = len(chunks) if n_rows > max_rows else 0
        chunk = chunk.set_axis(pd.RangeIndex(n_rows, n_rows + len(chunk)))
        n_rows, last_two = n_rows + len(chunk), [*last_two[-1:], chunk]
        chunks.append(chunk)
        keys.append(np.where(chunk.index < EDGE_ROWS, 0, rng.random(len(chunk))))
        if n_rows > max_rows:
            for index in range(first_uncounted, len(chunks)):
                keys[index][counter.add_chunk(chunks[index])] = 0  # a key of 0 is always kept
                mask = keys[index] <= cutoff
                chunks[index], keys[index] = chunks[index][mask], keys[index][mask]
            if sum(map(len, keys)) > 2 * size:
                cutoff = _shrink_reservoir(chunks, keys, size)
    if n_rows <= max_rows:
        frame = chunks[0] if len(chunks) == 1 else pd.concat(chunks or [table.frame])
        return replace(table.replace_frame(frame), read_chunks=None)
    _shrink_reservoir(chunks, keys, size - EDGE_ROWS)
    tail = pd.concat([chunk.iloc[-EDGE_ROWS:] for chunk in last_two]).iloc[-EDGE_ROWS:]
    frame = pd.concat([chunks[0][chunks[0].index < tail.index[0]], tail], ignore_index=True)
    table = table.replace_frame(frame)
    counts = {name: column_counts.astype(int) for name, column_counts in counter.counts.items()}
    return replace(
        table, row_count=n_rows, read_chunks=reader, value_counts=counts, extremes=counter.extremes
    )


def group_chunks[T: Sized](chunks: Iterable[T], min_rows: float) -> Iterator[list[T]]:
    """Yield lists of consecutive `chunks`. Each list but the last has at least `min_rows` rows in total."""
    group: list[T] = []
    for chunk in chunks:
        group.append(chunk)
        if sum(map(len, group)) >= min_rows:
            yield group
            group = []
    if group:
        yield group


class _ValueCounter:
    """Accumulates value counts by column, or only the extreme numbers once a column has too many values."""

    def __init__(self) -> None:
        self.counts: dict[str, pd.Series] = {}
        self.extremes: dict[str, np.ndarray] = {}
        self.decimal_marks: dict[str, str | None] = {}  # of the columns no longer counted; None for text

    def add_chunk(self, chunk: pd.DataFrame) -> list[int]:
        """Update `counts` and `extremes` from `chunk`, and return the indices of the rows to keep.

        These are the first row in `chunk` with each new value that occurs under `MIN_COMMON_COUNT` times.
        """
        positions = []
        for name, cells in chunk.items():
            if name == ROW_INDEX:
                continue
            if name not in self.decimal_marks:
                head = cells.iloc[: 3 * MAX_COUNTED_VALUES]
                is_high_cardinality = name not in self.counts and head.nunique() > MAX_COUNTED_VALUES
                counts = (head if is_high_cardinality else cells).value_counts(sort=False)
                previous = self.counts.pop(name, counts[:0])
                rare = counts.index[(counts > 0) & (counts < MIN_COMMON_COUNT)]
                counts = counts.add(previous, fill_value=0)
                if len(counts) <= MAX_COUNTED_VALUES:
                    self.counts[name] = counts
                    new_rare = rare.difference(previous.index, sort=False)[:MAX_RARE_VALUES]
                    positions += [int((cells == value).argmax()) for value in new_rare]
                    continue
                examples = counts.index[:TYPE_CHECK_VALUES].to_series()
                decimal = detect_decimal_mark(examples)[0] or "."
                is_numeric = np.isfinite(parse_column(examples, decimal)).mean() > 0.5
                self.decimal_marks[name] = decimal if is_numeric else None
                # The counted values include those of earlier chunks.
                cells = cells if is_high_cardinality else counts.index.to_series()
            if mark := self.decimal_marks[name]:
                self._update_extremes(name, parse_column(cells, mark))
        return positions

    def _update_extremes(self, name: str, numbers: np.ndarray) -> None:
        """Merge `numbers` into the `EXTREME_COUNT` smallest and largest distinct numbers of column `name`."""
        extremes = self.extremes.get(name, np.empty(0))
        if len(extremes) == 2 * EXTREME_COUNT:
            numbers = numbers[(numbers < extremes[EXTREME_COUNT - 1]) | (numbers > extremes[EXTREME_COUNT])]
        merged = np.union1d(extremes, numbers[np.isfinite(numbers)])
        self.extremes[name] = np.union1d(merged[:EXTREME_COUNT], merged[-EXTREME_COUNT:])


def iter_prefetched(chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Yield `chunks`, parsing the next in a background thread while the caller processes the current one."""
    context = copy_context()  # gives the background thread the caller's thresholds

    def read_next() -> pd.DataFrame | None:
        """Return the next chunk, or None if `chunks` is exhausted."""
        return next(chunks, None)

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(context.run, read_next)
        while (chunk := future.result()) is not None:
            future = executor.submit(context.run, read_next)
            yield chunk


def iter_chunks(frame: pd.DataFrame, names: list[str]) -> Iterator[pd.DataFrame]:
    """Yield the columns `names` of an in-memory `frame` in chunks of `Thresholds.chunk_rows` rows."""
    return (frame.iloc[rows][names] for rows in make_batches(len(frame), get_thresholds().chunk_rows))


def _shrink_reservoir(chunks: list[pd.DataFrame], keys: list[np.ndarray], size: int) -> float:
    """Reduce `chunks` and `keys` in place to the `size` rows with the smallest keys, plus any ties.

    Return the largest key that is kept.
    """
    all_keys = np.concatenate(keys)
    cutoff = float(np.partition(all_keys, size - 1)[size - 1])
    chunks[:], keys[:] = [pd.concat(chunks)[all_keys <= cutoff]], [all_keys[all_keys <= cutoff]]
    return cutoff

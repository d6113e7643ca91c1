"""The uninterpreted cells and metadata of a data file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kda_helpers import limits

ChunkReader = Callable[[list[str]], Iterator[pd.DataFrame]]  # streams the named columns of all rows
ColumnCells = Iterator[tuple[str, np.ndarray]]  # each column's name, and its cells in selected rows
ROW_INDEX = "\0row"  # the column of row indices; the NUL keeps its name distinct from any in a file


@dataclass(frozen=True)
class RawTable:
    """A table as read from a file, whose rows may still be on disk.

    Attributes
    ----------
    frame : DataFrame
        The rows in memory. If `read_chunks` is set, these are a subsample, or none before the first pass.
    labels, value_labels, declared_missing : dict
        By column: the question's wording, the labels of its codes, and the inclusive ranges of missing codes.
    answer_options : dict
        By column: the answers that the question offered, in its order.
    header_pairs : dict
        By column: the (question, item) cells of a two-row header.
    ordinal_columns, unnamed_columns : frozenset of str
        The columns that the file declares ordinal, and those whose header cell is blank.
    notes : tuple of str
        What the reader skipped or repaired, for the user.
    get_deferred_notes : callable
        Returns the notes that are known only after a pass through the rows.
    is_tidy : bool
        Whether summary rows and blank columns have been dropped, and per-answer columns merged.
    separator : str
        The delimiter of a text file.
    respondent_column, segment_column, wave_column : str or None
        The columns that stacking brands or concatenating files has added.
    read_chunks : callable or None
        Streams the named columns of all rows.
    read_cells : callable or None
        Reads all columns of the rows at the given ascending indices.
    row_count : int
        The number of rows in the whole of a large file, and otherwise 0.
    value_counts, extremes : dict
        By column of a large file: the count of each distinct cell or, if there are too many, the smallest and
        largest numbers.
    source : RawTable or None
        The table from which these columns were selected. If set, `frame` also has the column `ROW_INDEX`.
    """

    frame: pd.DataFrame
    labels: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[float, str]] = field(default_factory=dict)
    declared_missing: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    answer_options: dict[str, tuple[str, ...]] = field(default_factory=dict)
    header_pairs: dict[str, tuple[str, str]] = field(default_factory=dict)
    ordinal_columns: frozenset[str] = frozenset()
    unnamed_columns: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    get_deferred_notes: Callable[[], list[str]] = list
    is_tidy: bool = False
    separator: str = ""
    respondent_column: str | None = None
    segment_column: str | None = None
    wave_column: str | None = None
    read_chunks: ChunkReader | None = None
    read_cells: Callable[[np.ndarray], ColumnCells] | None = None
    row_count: int = 0
    value_counts: dict[str, pd.Series] = field(default_factory=dict)
    extremes: dict[str, np.ndarray] = field(default_factory=dict)
    source: RawTable | None = None

    @property
    def names(self) -> list[str]:
        """The column names in file order, without `ROW_INDEX`."""
        return [name for name in self.frame.columns.tolist() if name != ROW_INDEX]

    @property
    def unread_columns(self) -> list[str]:
        """The names of the columns of `source` that were not selected. Empty if there is no `source`."""
        return pd.Index(self.source.names).difference(self.names, sort=False).tolist() if self.source else []

    def add_notes(self, *notes: str) -> RawTable:
        """Return a copy with `notes` appended."""
        return replace(self, notes=(*self.notes, *notes))

    def replace_frame(self, frame: pd.DataFrame) -> RawTable:
        """Return a copy that holds `frame`, with the result of `get_deferred_notes` appended to `notes`.

        Call it after a pass through the file, when the deferred notes are known.
        """
        return replace(self.add_notes(*self.get_deferred_notes()), frame=frame, get_deferred_notes=list)

    def load_all_rows(self) -> RawTable:
        """Return a copy with every row in memory. Raise InputError if it has too many cells."""
        if not self.read_chunks:
            return self
        chunks, cell_count, remedy = [], 0, "Save the data as one long file."
        for chunk in self.read_chunks(self.names):
            chunks.append(chunk)
            cell_count += chunk.size
            limits.check_limit(cell_count, limits.MAX_CELLS_IN_MEMORY, "cells to reshape", remedy)
        frame = pd.concat(chunks or [self.frame], ignore_index=True)
        return replace(self.replace_frame(frame), read_chunks=None)


def to_chunk_indices(row_indices: np.ndarray, start: int, length: int) -> np.ndarray:
    """Return the `row_indices` that fall in the chunk of `length` rows at `start`, relative to `start`."""
    return row_indices[(row_indices >= start) & (row_indices < start + length)] - start


def create_empty_frame(names: list[str]) -> pd.DataFrame:
    """Create a frame with the columns `names` and no rows."""
    return pd.DataFrame(np.empty((0, len(names))), columns=names)


def deduplicate_names(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Give blank and repeated column names unique ones, such as "Unnamed 3" and "age (2)".

    Return all the names, and a note for each repeat. Raise InputError if there are too many columns.
    """
    n_columns = len(names) - (ROW_INDEX in names)
    limits.check_limit(n_columns, limits.MAX_COLUMNS, "columns", "Save only the columns that you need.")
    reserved, assigned, unique_names, notes = set(names), set(), [], []
    for position, name in enumerate(names, start=1):
        candidate, suffix = name or f"Unnamed {position}", 1
        while candidate in assigned or (candidate != name and candidate in reserved):
            suffix += 1
            candidate = f"{name or 'Unnamed'} ({suffix})"
        if name and candidate != name:
            notes.append(f"Column {position} repeats the name '{name}', so it is called '{candidate}'.")
        assigned.add(candidate)
        unique_names.append(candidate)
    return unique_names, notes

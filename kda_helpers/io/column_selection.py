"""Selection of some columns of a very wide table, with the others loaded on demand."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.io.table import ROW_INDEX, ColumnCells, RawTable, create_empty_frame, to_chunk_indices


def select_columns(table: RawTable, names: list[str] | None) -> RawTable:
    """Return `table` with only the columns `names`, or unchanged if `names` is None.

    The added column `ROW_INDEX` links each row to the other columns, which remain in `source`.
    """
    if names is None:
        return table
    if not (read_source := table.read_chunks):
        return replace(table, frame=_add_row_index(table.frame[names], 0), source=table)

    def read_selected(columns: list[str]) -> Iterator[pd.DataFrame]:
        """Stream `columns` from the source, generating `ROW_INDEX` if it is among them."""
        start = 0
        for chunk in read_source([name for name in columns if name != ROW_INDEX]):
            yield _add_row_index(chunk, start) if ROW_INDEX in columns else chunk
            start += len(chunk)

    return replace(
        table, frame=create_empty_frame([*names, ROW_INDEX]), read_chunks=read_selected, source=table
    )


def _add_row_index(chunk: pd.DataFrame, start: int) -> pd.DataFrame:
    """Return a copy of `chunk` with the column `ROW_INDEX` of consecutive integers from `start`."""
    row_indices = pd.Series(np.arange(start, start + len(chunk)), chunk.index, name=ROW_INDEX)
    return pd.concat([chunk, row_indices], axis=1)


def load_unread_columns(table: RawTable) -> RawTable:
    """Return `table` with the columns that `select_columns` omitted, for the rows that are in memory."""
    if not (source := table.source):
        return table
    row_indices, names, chunks, start = table.frame[ROW_INDEX].to_numpy(), table.unread_columns, [], 0
    for chunk in source.read_chunks(names) if source.read_chunks else [source.frame[names]]:
        indices = to_chunk_indices(row_indices, start, len(chunk))
        chunks.append(chunk if len(indices) == len(chunk) else chunk.iloc[indices])
        start += len(chunk)
    loaded = chunks[0] if len(chunks) == 1 else pd.concat(chunks)
    frame = pd.concat([table.frame, loaded.set_axis(table.frame.index)], axis=1)
    order = dict.fromkeys([*source.names, *table.names])
    return replace(table, frame=frame[[name for name in order if name in frame]], source=None)


def iter_unread_cells(table: RawTable, positions: np.ndarray) -> ColumnCells:
    """Yield (name, cells) for each column that `select_columns` omitted from `table`.

    The cells are those of the rows at `positions` in `table.frame`.
    """
    source, unread = table.source, set(table.unread_columns)
    row_indices = table.frame[ROW_INDEX].to_numpy()[positions]
    assert source
    if source.read_chunks and source.read_cells:
        columns = source.read_cells(row_indices)
    else:
        columns = ((name, cells.to_numpy()) for name, cells in source.frame.iloc[row_indices].items())
    return ((name, cells) for name, cells in columns if name in unread)

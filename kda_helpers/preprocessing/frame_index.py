"""Tracks the rows of an input DataFrame through filtering, stacking and subsampling, to restore its index."""

import pandas as pd

from kda_helpers.io.table import ROW_INDEX, RawTable


def add_row_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of `frame` with a reset index and the column `ROW_INDEX` of 0-based row positions.

    An empty `frame` is returned unchanged.
    """
    if frame.empty:
        return frame
    numbered = pd.concat([frame.reset_index(drop=True), pd.Series(range(len(frame)))], axis=1)
    return numbered.set_axis([*frame.columns, ROW_INDEX], axis=1)


def restore_index(data: pd.DataFrame, table: RawTable, index: pd.Index | None) -> pd.DataFrame:
    """Return `data`, the decoded rows of `table`, with each row's label from the input frame's `index`.

    `data` is returned unchanged if `index` is None or `table` has no column `ROW_INDEX`.
    """
    if index is None or ROW_INDEX not in (table.source or table).frame:
        return data
    positions = table.frame[ROW_INDEX].to_numpy()
    if table.source:  # column selection numbers the rows of its source, which stacking may have repeated
        positions = table.source.frame[ROW_INDEX].to_numpy()[positions]
    return data.set_axis(index[positions])

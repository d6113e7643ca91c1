"""Reads Parquet files, in batches of rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from kda_helpers.io.subsampling import CHUNK_CELLS, MAX_NARROW_COLUMNS
from kda_helpers.io.table import RawTable, create_empty_frame, deduplicate_names, to_chunk_indices
from kda_helpers.lexicon.normalization import format_cell
from kda_helpers.limits import get_thresholds
from kda_helpers.stats.parallel import make_batches

NESTED_COLUMN_NOTE = "'{}' holds lists or records and was skipped."


def read_parquet(path: Path) -> RawTable:
    """Read a Parquet file's schema, and return a table that reads the rows on demand.

    Columns of lists or records are skipped, with a note.
    """
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
    fields = [field.name for field in schema if not pa.types.is_nested(field.type)]
    names, notes = deduplicate_names([format_cell(name) for name in fields])
    notes += [NESTED_COLUMN_NOTE.format(field.name) for field in schema if pa.types.is_nested(field.type)]
    fields_by_name = dict(zip(names, fields))

    def iter_batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
        """Yield `columns` of the file as Arrow record batches of at most `CHUNK_CELLS` cells."""
        with ParquetFile(path, metadata=metadata, pre_buffer=False) as file:
            batch_size = min(get_thresholds().chunk_rows, CHUNK_CELLS // max(1, len(columns)))
            yield from file.iter_batches(batch_size, columns=[fields_by_name[name] for name in columns])

    def read_chunks(columns: list[str]) -> Iterator[pd.DataFrame]:
        """Return an iterator of DataFrames that hold `columns` for consecutive batches of rows."""
        return (b.to_pandas(ignore_metadata=True).set_axis(columns, axis=1) for b in iter_batches(columns))

    def read_cells(row_indices: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Yield (column name, cells) for every column, for the rows at the ascending `row_indices`."""
        for columns in (names[span] for span in make_batches(len(names), MAX_NARROW_COLUMNS)):
            batches, start = [], 0
            for batch in iter_batches(columns):
                batches.append(batch.take(to_chunk_indices(row_indices, start, len(batch))))
                if (start := start + len(batch)) > row_indices[-1]:
                    break
            yield from zip(columns, (cells.to_numpy() for cells in pa.Table.from_batches(batches).columns))

    table = RawTable(create_empty_frame(names), read_chunks=read_chunks, read_cells=read_cells)
    return table.add_notes(*notes)

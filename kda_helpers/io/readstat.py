"""Reads SPSS, Stata and SAS files, with their labels and declared missing codes."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.errors import InputError
from kda_helpers.io.subsampling import iter_chunks
from kda_helpers.io.table import RawTable, create_empty_frame, deduplicate_names, to_chunk_indices
from kda_helpers.lexicon.normalization import format_cell
from kda_helpers.limits import MAX_CELLS_IN_MEMORY, check_limit

CELLS_PER_READ = 5_000_000
READSTAT_FORMATS = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta"}  # pyreadstat's, by suffix
READSTAT_FORMATS |= {".sas7bdat": "sas7bdat", ".xpt": "xport"}


def _check_cell_count(read: Callable[..., Any], n_rows: int | None, n_columns: int, max_cells: int) -> None:
    """Raise InputError if the file has more than `max_cells` cells, without loading its rows."""
    remedy, max_rows = "Save the data as Parquet or CSV.", max_cells // max(1, n_columns)
    if n_rows:
        check_limit(n_rows * n_columns, max_cells, "cells", remedy)
    # .xpt, .por and some .sav files state no row count, so the first row past the limit is requested.
    elif any(map(len, read(row_offset=max_rows, row_limit=1, output_format="dict")[0].values())):
        size = f"over {max_rows:,} rows of {n_columns:,} columns"
        raise InputError(f"Too many cells: {size}, and the limit is {max_cells:,}. {remedy}")


def read_labelled(
    path: Path, encoding: str | None, guard: Callable[[], Any], max_cells: int = MAX_CELLS_IN_MEMORY
) -> RawTable:
    """Read the metadata of an SPSS, Stata or SAS file, and return a table that reads rows on demand.

    Each deferred read runs inside the context manager that `guard` returns, which translates its errors.
    Raise InputError if the file has more than `max_cells` cells.
    """
    import pyreadstat

    file_format = READSTAT_FORMATS[path.suffix.lower()]
    options: dict[str, Any] = {} if file_format == "por" else {"encoding": encoding}
    if file_format == "sav":
        options["user_missing"] = True
    read = partial(getattr(pyreadstat, f"read_{file_format}"), str(path), **options)
    _, meta = read(metadataonly=True, output_format="dict")
    names = meta.column_names
    deduplicate_names(names)  # enforces the column limit
    _check_cell_count(read, meta.number_rows, len(names), max_cells)
    catalog, value_labels, declared_missing, string_columns = {}, {}, {}, {}
    if file_format == "sas7bdat" and (catalog_path := path.with_suffix(".sas7bcat")).is_file():
        catalog = pyreadstat.read_sas7bcat(str(catalog_path), encoding=encoding)[1].value_labels
    for name in names:
        labels = meta.variable_value_labels.get(name) or catalog.get(meta.variable_to_label.get(name), {})
        ranges = [(bounds["lo"], bounds["hi"]) for bounds in meta.missing_ranges.get(name, [])]
        if meta.readstat_variable_types[name] == "string":
            string_columns[name] = [low for low, _ in ranges], labels
        else:
            numeric = {float(code): format_cell(v) for code, v in labels.items() if not isinstance(code, str)}
            value_labels[name], declared_missing[name] = numeric, ranges
    frame = pd.DataFrame()  # these formats are read whole, so the rows are cached for the next pass

    def read_chunks(columns: list[str]) -> Iterator[pd.DataFrame]:
        """Return an iterator over chunks of `columns`, reading them from the file unless they are cached.

        In string columns, declared missing values become NaN and codes are replaced by their labels.
        """
        nonlocal frame
        if not set(columns) <= set(frame.columns.tolist()):
            with guard():
                frame = read(usecols=columns if len(columns) < len(names) else None)[0]
            for name in string_columns.keys() & columns:
                missing, labels = string_columns[name]
                frame[name] = frame[name].mask(frame[name].isin(missing)).replace(labels)
        return iter_chunks(frame, columns)

    def read_cells(indices: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Read the rows at the ascending `indices`, and return an iterator of (column name, cells)."""
        chunks, dtypes = [], dict.fromkeys(string_columns, object)
        while len(indices):
            offsets = to_chunk_indices(indices, start := int(indices[0]), CELLS_PER_READ // len(names))
            with guard():
                cells = read(row_offset=start, row_limit=int(offsets[-1]) + 1, output_format="dict")[0]
            chunks.append({name: np.array(cells.pop(name), dtypes.get(name))[offsets] for name in names})
            indices = indices[len(offsets) :]
        return ((name, np.concatenate([chunk[name] for chunk in chunks])) for name in names)

    return RawTable(
        create_empty_frame(names),
        labels={name: format_cell(label) for name, label in meta.column_names_to_labels.items() if label},
        value_labels=value_labels,
        declared_missing=declared_missing,
        ordinal_columns=frozenset(name for name in names if meta.variable_measure.get(name) == "ordinal"),
        read_chunks=read_chunks,
        read_cells=read_cells,
    )

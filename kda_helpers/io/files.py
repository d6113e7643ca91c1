"""Opens a study's data, and dispatches each file to the reader of its format."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from kda_helpers.config.study import Study
from kda_helpers.errors import InputError, check_file_exists
from kda_helpers.io import csv, excel, parquet, readstat
from kda_helpers.io.column_selection import select_columns
from kda_helpers.io.concatenation import concatenate_waves
from kda_helpers.io.expanded_export import merge_answer_columns
from kda_helpers.io.stacking import stack_brands
from kda_helpers.io.subsampling import subsample_table
from kda_helpers.io.summary_rows import drop_summary_rows
from kda_helpers.io.table import RawTable, deduplicate_names
from kda_helpers.lexicon.normalization import format_cell
from kda_helpers.limits import MAX_FILE_BYTES, check_limit


def open_table(study: Study, frame: pd.DataFrame | None = None) -> RawTable:
    """Open `frame`, or else the files in `study.data`, as one table whose rows may still be on disk.

    Several files are concatenated as waves, and `study.stack` is applied. Raise InputError if there is
    neither a `frame` nor a file.
    """
    if frame is None and not study.data:
        raise InputError("No data file was given. Name one, or set 'data' in the study file.")
    tables = [_read_file(path, study) for path in study.data] if frame is None else [_convert_frame(frame)]
    if len(tables) == 1 and not study.stack:
        # The columns under a two-row header get their final names only when the table is cleaned.
        return read_rows(tables[0], study) if tables[0].header_pairs else tables[0]
    tables = [_clean_table(table.load_all_rows()) for table in tables]
    table = tables[0] if len(tables) == 1 else concatenate_waves(tables, study.data)
    return stack_brands(table, study.stack) if study.stack else table


def read_rows(table: RawTable, study: Study, names: list[str] | None = None) -> RawTable:
    """Return `table` with the columns `names` (all if None) loaded, and without its summary rows.

    A large table is subsampled. One that has been subsampled already is returned unchanged.
    """
    if table.row_count:  # a large file that has been read already
        return table
    table = subsample_table(select_columns(table, names), study.seed)
    return table if table.is_tidy else _clean_table(table)


def _clean_table(table: RawTable) -> RawTable:
    """Return `table` without blank unnamed columns or summary rows, and with per-answer columns merged.

    Raise InputError if it has no rows.
    """
    if (frame := table.frame).empty:
        raise InputError("The file has no rows of data. It needs column names, then one row a response.")
    unnamed = [name for name in table.unnamed_columns if name in frame]
    if blank := [name for name in unnamed if not any(map(format_cell, frame[name].dropna().unique()))]:
        table = replace(table, frame=frame.drop(columns=blank))
    return replace(merge_answer_columns(drop_summary_rows(table)), is_tidy=True)


def check_data_hash(study: Study) -> list[str]:
    """Return a list of one warning if the data files' hash differs from `study.data_sha256`.

    The list is empty if the hashes match, or if the study has no saved hash.
    """
    if study.data_sha256 and study.data_sha256 != compute_data_hash(study.data):
        return ["The data file has changed since this study was saved, so the numbers may differ."]
    return []


def compute_data_hash(paths: tuple[Path, ...]) -> str:
    """Compute the SHA-256 digest of each file, and join the digests with commas."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return ",".join(digests)


def _convert_frame(frame: pd.DataFrame) -> RawTable:
    """Convert `frame` to a table. Nested columns are dropped, and ordered categoricals keep their order."""
    names, notes = deduplicate_names([format_cell(name) for name in frame.columns])
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    nested, options = [], {}
    for name, dtype in frame.dtypes.items():
        if dtype.name == "object" and not all(map(pd.api.types.is_hashable, frame[name])):
            nested.append(name)
        elif isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
            options[name] = tuple(map(format_cell, dtype.categories))
    table = RawTable(frame.drop(columns=nested), answer_options=options, ordinal_columns=frozenset(options))
    return table.add_notes(*notes, *map(parquet.NESTED_COLUMN_NOTE.format, nested))


def _read_file(path: Path, study: Study) -> RawTable:
    """Open one file with the reader for its suffix. Its rows may still be on disk."""
    with _translate_errors(path):
        if (suffix := path.suffix.lower()) in excel.WORKBOOK_SUFFIXES:
            return excel.read_workbook(path, study.sheet)
        if suffix in readstat.READSTAT_FORMATS:
            return readstat.read_labelled(path, study.encoding, lambda: _translate_errors(path))
        if suffix in (".parquet", ".pq"):
            return parquet.read_parquet(path)
        return csv.read_delimited(path, study.encoding)


def read_cells(path: Path) -> list[list[Any]]:
    """Read the raw cells of a small workbook or delimited file, without detecting a header."""
    with _translate_errors(path):
        is_workbook = path.suffix.lower() in excel.WORKBOOK_SUFFIXES
        return excel.read_first_sheet(path) if is_workbook else csv.read_grid(path)


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    """Check that `path` exists and has a valid size, and convert read errors to InputErrors that name it."""
    check_file_exists(path)
    if not (size := path.stat().st_size):
        raise InputError(f"The file {path} is empty. It needs column names, then one row a response.")
    check_limit(size, MAX_FILE_BYTES, "bytes in the file", "Save fewer rows or columns.")
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except ImportError, MemoryError:
        raise
    except Exception as error:  # each library raises different classes for a corrupt file
        remedy = "Check that it opens, and save it again."
        raise InputError(f"Cannot read {path}: {str(error)[:150]}. {remedy}") from error

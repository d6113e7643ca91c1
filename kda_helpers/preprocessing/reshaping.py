"""Opens a study's table and applies [derive] and then [filter], as if the file itself had been reshaped."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import CATEGORY, DATE, MULTI_SELECT, TEXT, Codebook
from kda_helpers.codebook.sheet import Row, read_sheet
from kda_helpers.config.study import Study, format_misplaced_hint
from kda_helpers.errors import InputError, format_names
from kda_helpers.inference import sheet_overrides, wide_files
from kda_helpers.inference.column import CellCounts, Column, Columns
from kda_helpers.inference.infer import infer_codebook, infer_source_columns, infer_unused_entries
from kda_helpers.inference.questions import format_questions
from kda_helpers.inference.settings import resolve_column
from kda_helpers.io.column_selection import load_unread_columns
from kda_helpers.io.files import check_data_hash, open_table, read_rows
from kda_helpers.io.subsampling import subsample_table
from kda_helpers.io.table import ChunkReader, RawTable
from kda_helpers.lexicon.normalization import normalize_key
from kda_helpers.preprocessing.derived_columns import DerivedColumn, build_derived_column
from kda_helpers.preprocessing.row_filters import build_answer_predicate, build_range_predicate, list_answers

MAX_LABEL_LENGTH = 30  # a base line gives a column's name in place of a longer label
MAX_LISTED_ANSWERS = 5  # a base line only counts a longer list

type Overrides = dict[str, Row]  # the rows of the codebook sheet, by column name


@dataclass(frozen=True)
class RowFilter:
    """One entry of [filter]: the file column that it reads, its predicate, and its base line description."""

    source: str
    predicate: Callable[[pd.DataFrame], np.ndarray]
    description: tuple[str, ...]  # the operator, the column's label, and then the operands


def open_study(study: Study, frame: pd.DataFrame | None = None) -> tuple[RawTable, Codebook]:
    """Read a study's data, apply [derive] and [filter], and infer the codebook.

    Parameters
    ----------
    study : Study
    frame : DataFrame, optional
        The data, in place of the files in `study.data`.

    Returns
    -------
    table : RawTable
        The reshaped data. For a very wide file it has only the columns that the study needs.
    codebook : Codebook
        How each of those columns is decoded.
    """
    overrides = read_sheet(study.codebook) if study.codebook else {}
    source = open_table(study, frame)
    notes = check_data_hash(study) if frame is None else []

    def read_columns(names: list[str] | None) -> tuple[RawTable, Codebook]:
        """Return the derived and filtered table of the columns `names` (all if None), and its codebook."""
        table = read_rows(source, study, names).add_notes(*notes)
        if not (unread := table.unread_columns):
            return _reshape_and_infer(table, study, overrides)
        unread_keys = set(map(normalize_key, unread)) if overrides else set()
        applicable = {
            name: row
            for name, row in overrides.items()
            if unread_keys.isdisjoint(map(normalize_key, wide_files.list_source_names(name)))
        }
        table, codebook = _reshape_and_infer(table, study, applicable)
        infer_unread = partial(infer_unused_entries, study=study, rows=overrides)
        return table, replace(codebook, unread_columns=tuple(unread), infer_unread_entries=infer_unread)

    names = wide_files.select_by_wording(source, study, overrides)
    table, codebook = read_columns(names)
    if names and (extra_names := wide_files.select_by_values(table, codebook, study)):
        return read_columns(source.frame.columns.intersection([*names, *extra_names], sort=False).tolist())
    return table, codebook


def add_unread_columns(table: RawTable, codebook: Codebook) -> tuple[RawTable, Codebook]:
    """Return `table` and `codebook` extended with the columns of a very wide file that were not loaded.

    Existing entries do not change. Both are returned as they are if every column is loaded.
    """
    if not codebook.infer_unread_entries:
        return table, codebook
    table, unread = load_unread_columns(table), set(codebook.unread_columns)
    entries = list(codebook.entries.values())
    entries += [entry for entry in codebook.infer_unread_entries(table).values() if entry.source in unread]
    positions = {name: index for index, name in enumerate(table.names)}
    entries.sort(key=lambda entry: len(positions) if entry.nested_in else positions[entry.source])
    return table, replace(
        codebook,
        entries={entry.name: entry for entry in entries},
        unread_columns=(),
        infer_unread_entries=None,
    )


@contextmanager
def annotate_errors(table_name: str, entry_name: str) -> Iterator[None]:
    """Prefix any `InputError` from the block with the study's table and entry that caused it."""
    try:
        yield
    except InputError as error:
        hint = "" if table_name == "targets" else format_misplaced_hint(entry_name)
        raise InputError(f"In [{table_name}], '{entry_name}': {error}{hint}") from None


def _reshape_and_infer(table: RawTable, study: Study, overrides: Overrides) -> tuple[RawTable, Codebook]:
    """Return `table` after [derive] and [filter] are applied, and the codebook inferred from the result."""
    if not study.derive and not study.filter:
        return table, infer_codebook(table, study, overrides, {})
    if overrides and study.filter:
        with suppress(InputError):  # the filter depends on the overrides, so they are all kept
            filtered = _reshape_table(table, study, {})[0]
            before, after = infer_source_columns(table, study, {}), infer_source_columns(filtered, study, {})
            overrides = sheet_overrides.drop_inferred_cells(overrides, before, after)
    result, derived, filters = _reshape_table(table, study, overrides)
    entries = [replace(column.entry, notes=column.collect_notes(result.frame)) for column in derived]
    codebook = infer_codebook(result, study, overrides, {entry.name: entry for entry in entries})
    n_removed = (table.row_count or len(table.frame)) - (result.row_count or len(result.frame))
    descriptions = tuple(row_filter.description for row_filter in filters)
    return result, replace(codebook, filter_terms=descriptions, filtered_row_count=n_removed)


def _reshape_table(
    table: RawTable, study: Study, overrides: Overrides
) -> tuple[RawTable, list[DerivedColumn], list[RowFilter]]:
    """Apply [derive] and [filter] to `table`, and return (new table, derived columns, row filters).

    Raise InputError if a source column is ambiguous, or if the filters remove a whole group of [targets].
    """
    columns, frame = infer_source_columns(table, study, overrides), table.frame.copy(deep=False)
    derived = _derive_columns(study, columns, frame)
    filters = []
    for name, condition in study.filter.items():
        with annotate_errors("filter", name):
            filters.append(_build_filter(columns[resolve_column(columns, name, "")], condition, columns))
    sources = [row_filter.source for row_filter in filters]
    sources += [columns[name].entry.source for column in derived for name in column.entry.derived_from]
    if questions := list(filter(None, (columns[name].entry.question for name in dict.fromkeys(sources)))):
        raise InputError(format_questions(questions))
    result = _transform_table(table, derived, filters, sources, study.seed)
    for name, shares in study.targets.items():
        if emptied := _find_emptied_groups(columns, name, shares, filters, frame, bool(table.read_chunks)):
            raise InputError(
                f"In [targets], '{name}': [filter] removes everyone in {format_names(emptied)}. "
                "Give shares only for the groups that are left, or remove this line."
            )
    return result, derived, filters


def _find_emptied_groups(
    columns: Columns,
    name: str,
    groups: Iterable[str],
    filters: list[RowFilter],
    frame: pd.DataFrame,
    is_subsample: bool,
) -> list[str]:
    """Find the `groups` of column `name` that have rows in `frame`, but none that passes `filters`.

    If `frame` is a subsample of the file, only the filters on that same column can prove a group empty.
    """
    with suppress(InputError):  # raking reports any other error in the targets
        column = columns[resolve_column(columns, name, "")]
        if is_subsample:
            filters = [row_filter for row_filter in filters if row_filter.source == column.entry.source]
        if filters:
            is_kept = _compute_row_mask(filters, frame)
            masks = {group: build_answer_predicate(column, group)(frame) for group in groups}
            return [group for group, mask in masks.items() if mask.any() and not (mask & is_kept).any()]
    return []


def _compute_row_mask(filters: list[RowFilter], frame: pd.DataFrame) -> np.ndarray:
    """Return a boolean mask of the rows of `frame` that pass all of one or more `filters`."""
    return np.all([row_filter.predicate(frame) for row_filter in filters], axis=0)


def _derive_columns(study: Study, columns: Columns, frame: pd.DataFrame) -> list[DerivedColumn]:
    """Build the columns of [derive].

    Each is added to `columns` and to `frame`, in place, so that a later entry can use it as a source.
    """
    derived = []
    for name, derivation in study.derive.items():
        with annotate_errors("derive", name):
            if normalize_key(name) in map(normalize_key, columns):
                raise InputError("There is a column of this name already. Choose another name.")
            derived.append(column := build_derived_column(name, derivation, columns))
            frame[name] = column.compute(frame)
        labels = column.entry.answers if column.entry.kind == CATEGORY else {}
        cells = CellCounts.of(frame[name], ".", None, 0)
        columns[name] = Column(column.entry, cells, labels=labels, is_open=False)
    return derived


def _build_filter(column: Column, condition: Any, columns: Columns) -> RowFilter:
    """Build the row filter for a validated [filter] `condition`: answers, a range or an exclusion."""
    entry = column.entry
    subject = entry.label if 0 < len(entry.label) <= MAX_LABEL_LENGTH else entry.name
    if isinstance(condition, dict) and "not" not in condition:
        low, high = bounds = condition.get("from"), condition.get("to")
        lower_bound_operator = "from" if entry.kind == DATE else "at_least"
        operator = "up_to" if low is None else lower_bound_operator if high is None else "between"
        operands = [str(bound) for bound in bounds if bound is not None]
        return RowFilter(entry.source, build_range_predicate(column, bounds), (operator, subject, *operands))
    is_negated = isinstance(condition, dict)
    selection = condition["not"] if is_negated else condition
    if entry.kind == MULTI_SELECT:
        operands = list(map(str, list_answers(selection)))
        options = [columns[resolve_column(columns, f"{entry.name}: {option}", "")] for option in operands]
        predicates = [build_answer_predicate(option, True) for option in options]
        operator = "excludes" if is_negated else "includes"
    else:
        predicates = [build_answer_predicate(column, selection)]
        operands, operator = list(predicates[0].labels), "is_not" if is_negated else "is"
    # Free text and ids can identify a respondent, so they are counted and not listed.
    if entry.kind == TEXT or column.reads_like("respondent") or len(operands) > MAX_LISTED_ANSWERS:
        operands, operator = [str(len(operands))], "not_listed" if is_negated else "listed"

    def match_rows(frame: pd.DataFrame) -> np.ndarray:
        """Return a mask of the rows of `frame` that match any predicate, or none of them if `is_negated`."""
        return np.any([predicate(frame) for predicate in predicates], axis=0) != is_negated

    return RowFilter(entry.source, match_rows, (operator, subject, *operands))


def _transform_table(
    table: RawTable, derived: list[DerivedColumn], filters: list[RowFilter], sources: list[str], seed: int
) -> RawTable:
    """Return `table` with the `derived` columns, and only the rows that pass `filters`.

    `sources` names the columns that both read. A large file's chunks are transformed as they are read, and
    its subsample is drawn again with `seed`. Raise InputError if no row passes.
    """

    def transform_frame(frame: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `frame` that pass `filters`, with the `derived` columns and a reset index."""
        for column in derived:
            with annotate_errors("derive", column.entry.name):
                frame = frame.assign(**{column.entry.name: column.compute(frame)})
        return (frame[_compute_row_mask(filters, frame)] if filters else frame).reset_index(drop=True)

    def iter_chunks(read_chunks: ChunkReader, names: list[str]) -> Iterator[pd.DataFrame]:
        """Stream the columns `names` from `read_chunks` after `transform_frame`, skipping empty chunks."""
        required = list(table.frame.columns.intersection([*names, *sources], sort=False))
        return (chunk[names] for chunk in map(transform_frame, read_chunks(required)) if len(chunk))

    labels = {column.entry.name: dict(column.entry.answers) for column in derived if column.entry.answers}
    result = replace(table, frame=transform_frame(table.frame), value_labels=table.value_labels | labels)
    if table.read_chunks:
        result = replace(
            result,
            read_chunks=partial(iter_chunks, table.read_chunks),
            row_count=0,
            value_counts={},
            extremes={},
        )
        result = subsample_table(result, seed)
    if result.frame.empty:
        names = ", ".join(row_filter.source for row_filter in filters)
        raise InputError(f"No row passes [filter] on {names}. Loosen it.")
    return result

"""Merging of SurveyMonkey's expanded export, which has one column per answer option."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.io.numbers import is_numeric_text
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.normalization import normalize_key

AnswerColumns = dict[str, str]  # by column name, the answer option that the column represents


def merge_answer_columns(table: RawTable) -> RawTable:
    """Return `table` with one column per single-choice question or grid row, not one per answer option.

    Columns are merged only if no respondent fills two of them, so multi-select questions are unchanged.
    """
    candidates: dict[tuple[str, str], AnswerColumns] = defaultdict(dict)
    for name, (question, item) in table.header_pairs.items():
        if item and name in table.frame and (parsed := _parse_item(table.frame[name], item)):
            row, answer = parsed
            candidates[question, row][name] = answer
    groups = {
        group: columns
        for group, columns in candidates.items()
        if len(columns) > 1 and _get_filled_mask(table.frame[list(columns)]).sum(axis=1).max() == 1
    }
    if not groups:
        return table
    name_counts = Counter([*(row for _, row in groups), *table.names])
    merged, labels = {}, {}
    for (question, row), columns in groups.items():
        label = f"{question} - {row}" if row else question
        name = row if row and name_counts[row] == 1 else label
        merged[name], labels[name] = columns, label
    new_names = {source: name for name, columns in merged.items() for source in columns}

    def merge_frame(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """Build the output columns `names` from a frame of source columns."""
        return pd.DataFrame(
            {name: _merge_group(frame, merged[name]) if name in merged else frame[name] for name in names}
        )

    def read_merged(names: list[str]) -> Iterator[pd.DataFrame]:
        """Stream the output columns `names`."""
        assert table.read_chunks
        sources = [source for name in names for source in merged.get(name, [name])]
        return (merge_frame(chunk, names) for chunk in table.read_chunks(sources))

    return replace(
        table.add_notes(f"{len(merged)} question(s) had a column for each answer, and were joined."),
        frame=merge_frame(table.frame, list(dict.fromkeys(new_names.get(n, n) for n in table.names))),
        labels=table.labels | labels,
        answer_options=table.answer_options
        | {name: tuple(columns.values()) for name, columns in merged.items()},
        read_chunks=read_merged if table.read_chunks else None,
    )


def _parse_item(cells: pd.Series, item: str) -> tuple[str, str] | None:
    """Split a column's second header cell into (grid row, answer option). The row is "" outside a grid.

    Return None unless `cells` contains only that answer, one numeric code, or nothing.
    """
    values = set(map(normalize_key, cells.dropna().unique())) - {""}
    offsets = [offset for offset in range(len(item)) if item.startswith(" - ", offset)]
    splits = [(item[:offset], item[offset + len(" - ") :]) for offset in offsets]
    for row, answer in [("", item), *splits]:
        if values == {normalize_key(answer)}:
            return row, answer
    if len(values) > 1 or not all(map(is_numeric_text, values)):
        return None
    return next(((row, answer) for row, answer in splits if not is_numeric_text(row)), ("", item))


def _get_filled_mask(frame: pd.DataFrame) -> np.ndarray:
    """Return a mask of the cells that are neither missing nor empty strings."""
    return (frame.notna() & (frame != "")).to_numpy(bool)


def _merge_group(frame: pd.DataFrame, columns: AnswerColumns) -> pd.Series:
    """Return, for each row, the answer option of the first of `columns` that is filled, or missing."""
    filled = _get_filled_mask(frame[list(columns)])
    answers = np.array([*columns.values(), None], dtype=object)
    return pd.Series(answers[np.where(filled.any(axis=1), filled.argmax(axis=1), -1)], frame.index, "str")

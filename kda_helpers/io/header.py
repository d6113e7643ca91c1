"""Detection of the header in a grid of cells, and alignment of the data rows with it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pandas as pd

from kda_helpers.errors import InputError
from kda_helpers.io.numbers import is_numeric_text
from kda_helpers.io.table import RawTable, deduplicate_names
from kda_helpers.lexicon.keywords import is_non_answer
from kda_helpers.lexicon.normalization import format_cell, normalize_text

Row = Sequence[Any]
MIN_HEAD_ROWS, MAX_HEAD_ROWS, MAX_HEAD_CELLS = 40, 200, 200_000
MAX_TITLE_CELLS = 3
MIN_GRID_QUESTIONS, MIN_COLUMNS_PER_QUESTION = 3, 2.5
TYPE_CHECK_ROWS, MIN_LABELLED_SHARE = 30, 0.8
_PLACEHOLDER_ITEMS = {"response", "open ended response"}  # SurveyMonkey's second row outside a grid


@dataclass(frozen=True)
class Header:
    """The one to three rows that name a table's columns."""

    names: list[str]
    labels: dict[str, str]  # question wording, by column name
    pairs: dict[str, tuple[str, str]]  # the (question, item) cells of a two-row header, by column name
    raw_rows: list[list[Any]]  # as in the file, without trailing blanks
    end_index: int  # the index of the first row after the header
    cell_count: int  # in the first header row, including blanks
    unnamed_indices: list[int]
    notes: list[str]

    def build_table(self, frame: pd.DataFrame) -> RawTable:
        """Return a `RawTable` of `frame` with this header's labels, pairs, unnamed columns and notes."""
        unnamed = frozenset(self.names[index] for index in self.unnamed_indices)
        return RawTable(
            frame, self.labels, header_pairs=self.pairs, unnamed_columns=unnamed, notes=tuple(self.notes)
        )


def _count_filled(row: Row) -> int:
    """Count the cells of `row` that are not empty strings."""
    return len(row) - row.count("")


def _has_numbers(row: Row) -> bool:
    """Return whether any cell of `row` is numeric."""
    return any(map(is_numeric_text, row))


def iter_head_rows[R: Row](rows: Iterable[R]) -> Iterator[R]:
    """Yield enough leading `rows` to detect a file's layout: fewer if they are very wide."""
    cell_count = 0
    for row_count, row in enumerate(islice(rows, MAX_HEAD_ROWS), 1):
        yield row
        cell_count += len(row)
        if cell_count > MAX_HEAD_CELLS and row_count >= MIN_HEAD_ROWS:
            return


def find_header(grid: Sequence[Row]) -> Header:
    """Locate and parse the header among the first rows of `grid`, skipping any title rows.

    Besides a single row of names, this recognizes Qualtrics' three rows, SurveyMonkey's two, a second row of
    question wording, and R's unnamed column of row names. Raise InputError if there is no header or no data.
    """
    head = [[format_cell(cell) for cell in row] for row in iter_head_rows(grid)]
    grid_indices = [index for index, row in enumerate(head) if any(row)]
    if len(head := [head[index] for index in grid_indices]) < 2:
        raise InputError("The file has no rows of data. It needs a header row, then one row per response.")
    width = max(map(len, head))
    rows = [row + [""] * (width - len(row)) for row in head]
    start = _find_header_start(rows)
    names, body = rows[start], rows[start + 1 :]
    filled_names = [name for name in names if name]
    is_years = all(re.fullmatch(r"\d{4}", name) for name in filled_names)
    if all(map(is_numeric_text, filled_names)) and not is_years:
        raise InputError(f"Row {grid_indices[start] + 1} has numbers, not column names. Add a header row.")
    notes = [f"{start} title row(s) above the header were skipped."] if start else []
    wording, row_count, pairs = [""] * width, 1, []
    if len(body) > 1 and any('"ImportId"' in cell for cell in body[1]):
        wording, row_count = body[0], 3
        notes.append("Qualtrics' second and third header rows were read as question wording, not as answers.")
    elif body and _is_two_row_header(names, body[0]):
        pairs, row_count = _pair_items(names, body[0]), 2
        wording = [f"{question} - {item}" if item else question for question, item in pairs]
        # An item names its column by itself if it is unique and contains a letter.
        item_counts = Counter(item for _, item in pairs)
        distinctive = {item for item in item_counts if item_counts[item] == 1 and re.search(r"[^\W\d]", item)}
        names = [item if item in distinctive else label for (_, item), label in zip(pairs, wording)]
        notes.append("The two header rows were combined, as in a SurveyMonkey export.")
    elif body and _is_wording_row(body[0], body[1:]):
        wording, row_count = body[0], 2
        notes.append("The row under the header was read as question wording, not as answers.")
    elif _has_row_names(head[start], head[start + 1 :]):
        names = ["", *names[:-1]]
    unnamed = [index for index, name in enumerate(names) if not name]
    names, rename_notes = deduplicate_names(names)
    labels = {name: label for name, label in zip(names, wording) if label}
    header_indices = grid_indices[start : start + row_count]
    raw_rows = [_trim_row(grid[index]) for index in header_indices]
    end, notes = header_indices[-1] + 1, notes + rename_notes
    return Header(names, labels, dict(zip(names, pairs)), raw_rows, end, len(head[start]), unnamed, notes)


def _find_header_start(rows: Sequence[Row]) -> int:
    """Return the index of the first header row: the first well-filled row that is not a title."""
    max_filled = max(map(_count_filled, rows))
    start = next(index for index, row in enumerate(rows) if _count_filled(row) > max_filled / 2)
    while start + 2 < len(rows) and _is_title(rows[start], rows[start + 1]):
        start += 1
    # The question row of a two-row header can be too sparse to be chosen above.
    return start - 1 if start and _is_two_row_header(rows[start - 1], rows[start]) else start


def _is_title(row: Row, next_row: Row) -> bool:
    """Return whether `row` is a short line, such as "Exported, 3 May", above a fuller row of names."""
    is_short = _count_filled(row) < _count_filled(next_row) and _count_filled(row) <= MAX_TITLE_CELLS
    return is_short and row[0] != "" and not _has_numbers(next_row) and not _is_two_row_header(row, next_row)


def _is_two_row_header(questions: Row, items: Row) -> bool:
    """Return whether the row `items` names the items of grid questions in the row `questions` above it."""
    question_count = _count_filled(questions)
    if question_count < 2 or not _count_filled(items):
        return False
    if any(
        question and normalize_text(item) in _PLACEHOLDER_ITEMS for question, item in zip(questions, items)
    ):
        return True
    continuations = [item for question, item in zip(questions[1:], items[1:]) if item and not question]
    if not continuations or (_has_numbers(items) and len(continuations) <= question_count):
        return False
    # The first column has no item, unless the id columns were deleted and it is already part of a grid.
    is_sparse = MIN_GRID_QUESTIONS <= question_count <= len(questions) / MIN_COLUMNS_PER_QUESTION
    return questions[0] != "" and (items[0] == "" or (is_sparse and not any(questions[1:3])))


def _pair_items(questions: Row, items: Row) -> list[tuple[str, str]]:
    """Return (question, item) for each column, carrying a grid's question forward over its items."""
    pairs, question = [], ""
    for cell, item in zip(questions, items):
        question = cell or (question if item else "")
        pairs.append((question, "" if normalize_text(item) in _PLACEHOLDER_ITEMS else item))
    return pairs


def _is_wording_row(row: Row, body: Sequence[Row]) -> bool:
    """Return whether `row` has distinct text above most of the columns that are numeric in `body`."""
    if _has_numbers(row):
        return False
    cells_above_numbers = [
        cell
        for cell, column in zip(row, zip(*body[:TYPE_CHECK_ROWS]))
        if any(column) and all(is_numeric_text(value) for value in set(column) if value)
    ]
    labels = {cell for cell in cells_above_numbers if not is_non_answer(cell)}
    return len(labels) >= max(2, MIN_LABELLED_SHARE * len(cells_above_numbers))


def _has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """Return whether each row starts with a unique name that has no header cell, as in R's write.table."""
    has_extra_cell = bool(body) and all(len(row) == len(header) + 1 and row[-1] for row in body)
    return has_extra_cell and len({row[0] for row in body}) == len(body)


class RowNormalizer:
    """Pads or truncates data rows to the width of a header, and counts the repairs."""

    def __init__(self, header: Header) -> None:
        """Take the expected row width from `header`, and set the repair counts to zero."""
        self.header, self.width = header, len(header.names)
        self.named_width = (
            max(set(range(self.width)) - set(header.unnamed_indices)) + 1
        )  # to the last named column
        self.repeat_count = self.stray_quote_count = 0
        self.short_row_numbers: list[int] = []

    def is_filler(self, row: Row) -> bool:
        """Return whether `row` is blank or repeats a header row."""
        if not any(str(cell).strip() for cell in row):
            return True
        return any(row[0] == raw[0] and _trim_row(row) == raw for raw in self.header.raw_rows)

    def normalize_rows(self, numbered_rows: Iterable[tuple[int, list[Any]]]) -> list[list[Any]]:
        """Return the data rows at the header's width, without blank rows or repeats of the header.

        Each row is paired with its 1-based number in the file. Raise InputError if one has surplus values.
        """
        rows = []
        for number, row in numbered_rows:
            if self.is_filler(row):
                self.repeat_count += bool(_trim_row(row))
                continue
            if len(row) > max(self.named_width, self.header.cell_count) and any(
                map(format_cell, row[self.named_width :])
            ):
                raise InputError(
                    f"Row {number} has {len(row)} cells, but the header names {self.named_width} columns. "
                    "A value probably contains the separator: put it in quotes, or save the file again."
                )
            if 1 < len(row) < self.named_width:
                self.short_row_numbers.append(number)
            rows.append(row if len(row) == self.width else (row + [""] * self.width)[: self.width])
        return rows

    def get_notes(self) -> list[str]:
        """Return a note for each kind of row that has been skipped or repaired."""
        notes = []
        if self.repeat_count:
            notes.append(f"{self.repeat_count} repeat(s) of the header among the rows were skipped.")
        if self.stray_quote_count:
            notes.append(f"{self.stray_quote_count} stray quotation mark(s) were read as plain text.")
        if numbers := self.short_row_numbers:
            summary = f"{len(numbers):,} row(s) end early, first row {min(numbers)}."
            notes.append(f"{summary} Their last cells count as blank.")
        return notes


def _trim_row(row: Row) -> list[Any]:
    """Return `row` without its trailing empty cells."""
    last_index = max((index for index, cell in enumerate(row) if cell != ""), default=-1)
    return list(row[: last_index + 1])


def parse_grid(grid: list[list[Any]]) -> RawTable:
    """Parse the cells of a worksheet into a table, detecting its header."""
    normalizer = RowNormalizer(header := find_header(grid))
    rows = normalizer.normalize_rows(enumerate(grid[header.end_index :], header.end_index + 1))
    return header.build_table(pd.DataFrame(rows, columns=header.names, dtype=object)).add_notes(
        *normalizer.get_notes()
    )

"""Wide-to-long reshaping of a brand grid, to one row per respondent and brand."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers import limits
from kda_helpers.errors import InputError, format_names
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.keywords import is_answer_keyword

Grid = dict[tuple[str, str], str]  # column names by (question, brand)
RESPONDENT_COLUMN = "row in the file"


def stack_brands(table: RawTable, pattern: str) -> RawTable:
    """Reshape `table` to one column per question, adding a brand column and a respondent column.

    `pattern` is the study's `stack` setting: a template for the grid's column names, such as
    "{question}, {brand}". The placeholder other than {question} names the brand column. Questions and brands
    that are summaries are dropped, and columns outside the grid are repeated for each brand.
    """
    placeholders = re.findall(r"\{(\w+)\}", pattern)
    if len(placeholders) != 2 or placeholders.count("question") != 1:
        requirement = 'needs {question} and one other name, as in "{question}, {brand}"'
        raise InputError(f"'stack' {requirement}, but is \"{pattern}\".")
    brand_column = next(name for name in placeholders if name != "question")
    if not (grid := find_grid(table.names, pattern, brand_column)):
        examples = format_names(table.names, 4)
        raise InputError(f"No grid fits the 'stack' pattern \"{pattern}\". Column names include {examples}.")
    summaries = sorted({part for pair in grid for part in pair if is_answer_keyword("summaries", part)})
    questions = list(dict.fromkeys(question for question, _ in grid if question not in summaries))
    brands = list(dict.fromkeys(brand for _, brand in grid if brand not in summaries))
    wide = table.frame
    id_columns = list(wide.columns.difference(grid.values(), sort=False))
    if collisions := set(id_columns) & {*questions, brand_column}:
        raise InputError(f"'stack' would add a second column {format_names(collisions)}. Rename the first.")
    cell_count = len(wide) * len(brands) * (len(questions) + len(id_columns))
    limits.check_limit(cell_count, limits.MAX_CELLS_IN_MEMORY, "cells after stacking", "Save fewer columns.")
    frames = []
    for brand in brands:
        renames = {grid[question, brand]: question for question in questions if (question, brand) in grid}
        frame = wide[[*id_columns, *renames]].rename(columns=renames)
        frames.append(frame.assign(**{brand_column: brand, RESPONDENT_COLUMN: np.arange(len(wide))}))

    def copy_to_questions[T](metadata: dict[str, T]) -> dict[str, T]:
        """Return `metadata` plus a key for each question, with the value of its last listed grid column."""
        inherited = {question: metadata[name] for (question, _), name in grid.items() if name in metadata}
        return metadata | inherited

    note = f"{len(wide):,} rows were stacked over {len(brands)} values of '{brand_column}'."
    return replace(
        table.add_notes(note + (f" Left out as summaries: {format_names(summaries)}." if summaries else "")),
        frame=pd.concat(frames, ignore_index=True),
        labels=table.labels | _build_question_labels(grid, table.labels),
        value_labels=copy_to_questions(table.value_labels),
        declared_missing=copy_to_questions(table.declared_missing),
        answer_options=copy_to_questions(table.answer_options),
        respondent_column=RESPONDENT_COLUMN,
        segment_column=brand_column,
    )


def find_grid(names: list[str], pattern: str, brand_column: str) -> Grid:
    """Return the column `names` that match the stack `pattern`, keyed by (question, brand).

    `brand_column` is the brand's placeholder. Of a greedy and a lazy match, the one with more columns is
    used. The dict is empty if no grid matches.
    """
    return max((_match_grid(names, pattern, brand_column, wildcard) for wildcard in (".+", ".+?")), key=len)


def _match_grid(names: list[str], pattern: str, brand_column: str, wildcard: str) -> Grid:
    """Return the `names` that match `pattern`, keyed by (question, brand).

    Each placeholder matches the regex `wildcard`. A name whose question or brand occurs only once is an
    accidental match, and is omitted.
    """
    # Spaces are optional unless they are the only delimiter.
    has_delimiter = bool(re.sub(r"\{\w+\}", "", pattern).strip(" "))
    escaped = re.escape(pattern).replace(r"\ ", r"\s*" if has_delimiter else " ")
    regex = re.sub(r"\\\{(\w+)\\\}", lambda placeholder: f"(?P<{placeholder[1]}>{wildcard})", escaped)
    matches = [match for name in names if (match := re.fullmatch(regex, name))]
    grid = {(match["question"].strip(), match[brand_column].strip()): match.string for match in matches}
    questions, brands = Counter(question for question, _ in grid), Counter(brand for _, brand in grid)
    return {pair: name for pair, name in grid.items() if questions[pair[0]] > 1 and brands[pair[1]] > 1}


def _build_question_labels(grid: Grid, labels: dict[str, str]) -> dict[str, str]:
    """Map each question in `grid` to the words that all its columns' `labels` share, omitting the brand."""
    word_lists: dict[str, list[list[str]]] = {}
    for (question, _), name in grid.items():
        word_lists.setdefault(question, []).append(labels.get(name, "").split())
    return {
        question: " ".join(word for word in first if all(word in words for words in others)).strip(" -:,")
        for question, (first, *others) in word_lists.items()
    }

"""Infers the weight, the respondent, the wave and the segments that a study leaves unsaid."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import (
    CATEGORY,
    CLUSTER,
    DATE,
    EMPTY,
    NUMBER,
    RATING,
    RESPONDENT,
    SEGMENT,
    TEXT,
    UNUSED,
    WAVE,
    WEIGHT,
    YES_NO,
    Entry,
    Question,
)
from kda_helpers.config.study import Answer
from kda_helpers.errors import InputError, format_names
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.columns.missing_codes import is_sentinel
from kda_helpers.inference.roles.assignment import Roles
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.keywords import is_answer_keyword, is_off_scale
from kda_helpers.lexicon.normalization import normalize_name

MOST_SEGMENTS = 3
MOST_GROUPS = 30
IN_EACH_WAVE = " in each wave"
BODY_WEIGHTS = (30, 350)  # in kilograms or pounds


def _free(roles: Roles, columns: Columns, *kinds: str) -> list[Column]:
    return [c for name, c in columns.items() if name not in roles and any(map(c.reads_like, kinds))]


def infer_weight(roles: Roles, columns: Columns) -> None:
    """A weight needs both its name and its values. With only one of them, the user is asked."""
    numbers = [c for name, c in columns.items() if name not in roles and c.kind == NUMBER and len(c.tally[0])]
    # A few zeros or negatives do not hide a weight: they are excluded or refused later, by name.
    positive = [c for c in numbers if c.tally[1][c.tally[0] > 0].sum() > 0.9 * c.tally[1].sum()]
    in_survey = is_survey([RATING if column.unordered else column.kind for column in columns.values()])
    has_measures = cache(lambda: any(column.reads_like("measure") for column in columns.values()))
    verdicts = {column.name: _is_weight(column, in_survey, has_measures) for column in positive}
    sure, unsure = ([name for name in verdicts if verdicts[name] is verdict] for verdict in (True, None))
    if len(sure) == 1:
        roles.give(sure[0], WEIGHT, "its name and its values are those of a survey weight")
        sure, unsure = [], [name for name in unsure if columns[name].reads_like("weight")]
        reason = "another weight"
    elif names := sure or unsure:
        text = (
            f"Is {format_names(names)} the survey weight?"
            if len(names) == 1
            else f"{format_names(names)} could each be the weight."
        )
        roles.questions.append(Question(text, {"weight": names[0]}, "For no weight, set it to false."))
        reason = "it may be the weight"
    for name in sure + unsure:
        roles.give(name, UNUSED, reason)


def is_survey(kinds: list[str]) -> bool:
    """Whether columns of these kinds are a questionnaire's."""
    return kinds.count(RATING) >= 2 or kinds.count(YES_NO) > len(kinds) / 2


def are_fine(values: np.ndarray) -> bool:
    """Whether most have over two decimals, as computed weights do."""
    return bool((np.abs(values[:50] * 100 - np.round(values[:50] * 100)) > 1e-3).mean() > 0.5)


def _is_weight(column: Column, in_survey: bool, has_measures: Callable[[], bool]) -> bool | None:
    values, counts = column.tally
    mean, is_fine = float(values @ (counts / counts.sum())), are_fine(values)
    if column.reads_like("survey_weight"):
        return True
    if not column.reads_like("weight"):
        is_skewed = values[0] > 0 and values[-1] - mean > 1.3 * (mean - values[0])
        is_amount = any(map(column.reads_like, ("amount", "money", "count", "likely_outcome")))
        return (
            None if in_survey and is_fine and is_skewed and abs(mean - 1) < 0.06 and not is_amount else False
        )
    if column.reads_like("measure"):
        return False
    if 0.8 <= mean <= 1.25 or len(values) == 1:
        # "Parcel weight" may average about 1 too, but hardly exactly 1.
        is_bare = (
            len([word for word in normalize_name(column.name).split() if len(word) > 2 and word.isalpha()])
            < 2
        )
        return True if is_bare or abs(mean - 1) < 0.02 or len(values) == 1 else None
    if BODY_WEIGHTS[0] < mean < BODY_WEIGHTS[1] and np.allclose(values, values.round(1)):
        return False
    if has_measures():
        return False
    if in_survey:
        return True if mean > BODY_WEIGHTS[1] and not column.is_whole else None
    return None if is_fine and len(values) < counts.sum() / 2 else False


def as_weight(column: Column) -> Column:
    """Its plain numbers, with no code taken for a non-answer."""
    entry = column.entry
    plain = Entry(
        entry.name, entry.source, entry.label, decimal=entry.decimal, missing_ranges=entry.missing_ranges
    )
    if entry.question and "decimal" in entry.question.suggested_settings:
        plain = replace(plain, question=entry.question)
    weight = replace(column, entry=plain, is_open=False)
    if not (weight.tally[0] > 0).any():
        raise InputError(
            f"The weight '{entry.name}' holds no positive number. Choose another, or set weight = false."
        )
    return weight


def infer_wave(roles: Roles, columns: Columns, table: RawTable) -> None:
    """The files themselves, or a column that is named so."""
    if table.wave_column and table.wave_column not in roles:
        roles.give(table.wave_column, WAVE, "each file is a wave")
    elif named := [column for column in _free(roles, columns, "wave") if _is_grouping(column)]:
        roles.give(named[0].name, WAVE, "its name says so")


def infer_cluster(roles: Roles, columns: Columns) -> None:
    """A column that is named as the primary sampling unit. Strata are never inferred."""
    for column in _free(roles, columns, "sampling_unit"):
        if not column.entry.is_evaluative and len(column.cells.words) + len(column.cells.codes) > 1:
            return roles.give(column.name, CLUSTER, "its name says that it is the sampling unit")
    return None


def as_identifier(column: Column) -> Column:
    """With the cells that only stand in for an id, such as N/A, as non-answers."""
    cells = column.cells
    repeated: list[Answer] = [word for word, count in cells.words.most_common(20) if count > 1]
    repeated += [
        code for code in cells.codes[np.argsort(-cells.counts)[:20]].tolist() if cells.count(code) > 1
    ]
    usual = np.quantile([*cells.words.values(), *cells.counts.tolist(), 1], 0.9)
    stand_ins = tuple(
        cell
        for cell in repeated
        if (is_off_scale(cell) or is_answer_keyword("anonymous", cell) if isinstance(cell, str) else False)
        or (cells.count(cell) > 3 * usual and not isinstance(cell, str) and (cell <= 0 or is_sentinel(cell)))
    )
    entry = Entry(column.name, column.entry.source, column.entry.label, kind=TEXT, non_answers=stand_ins)
    count = sum(map(cells.count, stand_ins))
    note = f"{count:,} row(s) with no real id count as different people." if count else ""
    return replace(
        column, entry=replace(entry, nested_in=column.entry.nested_in), is_open=False
    ).update_entry(note=note)


def ids_by_wave(columns: Columns, wave: str | None) -> Columns:
    """For an id that starts again in each wave, one that tells the waves' people apart."""
    found = {}
    for column in (column for column in columns.values() if wave and column.reads_like("respondent")):
        digits = column.cells.raw.astype("str").str.extract(r"(\d+)", expand=False).astype(float)
        waves = (
            digits.groupby(columns[wave or ""].cells.raw.to_numpy()).agg(["min", "max", "nunique"]).dropna()
        )
        is_counted = (waves["min"] % 100 <= 3) & (waves["max"] - waves["min"] < 1.5 * waves["nunique"])
        if len(waves) > 1 and is_counted.all() and np.ptp(waves["min"]) <= 3:
            name = column.name + IN_EACH_WAVE
            found[name] = column.update_entry(name=name, label="", nested_in=wave)
    return found


def infer_respondent(roles: Roles, columns: Columns, table: RawTable) -> None:
    """An identifier that repeats. People who are numbered afresh in each wave are different people."""
    restarting = {column.entry.source: column for column in columns.values() if column.entry.nested_in}
    for column in _free(roles, columns, "respondent"):
        if column.entry.nested_in or column.kind in (EMPTY, DATE):
            continue
        chosen = restarting.get(column.name, column)
        ids = column.cells.raw[
            ~column.entry.match_answers(column.cells.raw, ("", *as_identifier(column).entry.non_answers))
        ]
        people = pd.DataFrame(
            {"id": ids, "wave": table.frame[chosen.entry.nested_in] if chosen.entry.nested_in else 0}
        )
        if chosen is not column:
            roles.give(
                column.name,
                UNUSED,
                "an id that starts again in each wave; for a panel, name it as 'respondent'",
            )
        if ids.nunique() >= 10 and people.dropna().duplicated().any():
            return roles.give(chosen.name, RESPONDENT, "an identifier that repeats")
    if table.respondent_column:
        roles.give(table.respondent_column, RESPONDENT, "an identifier that repeats")
    return None


def infer_segments(roles: Roles, columns: Columns, table: RawTable) -> None:
    """The brand of a stack, and columns that are named like a brand or a group."""
    named = [column for column in _free(roles, columns, "segment") if not column.is_rated]
    named += [
        c for c in _free(roles, columns, "named_segment") if c.kind == CATEGORY or c.reads_like("identifier")
    ]
    names = [table.segment_column] if table.segment_column and table.segment_column not in roles else []
    names += [column.name for column in named if _is_grouping(column) and column.entry.pattern is None]
    for name in list(dict.fromkeys(names))[:MOST_SEGMENTS]:
        roles.give(name, SEGMENT, "its name reads like a brand or a group")


def _is_grouping(column: Column) -> bool:
    return 2 <= len(column.cells.words) + len(column.cells.codes) <= MOST_GROUPS

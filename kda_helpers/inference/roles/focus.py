"""Finds the client's own group, and its rivals, among the groups of the segments."""

from dataclasses import replace

import numpy as np

from kda_helpers.config.study import Answer, Study
from kda_helpers.errors import InputError, format_names, format_unknown_name
from kda_helpers.inference.column import Column
from kda_helpers.io.numbers import parse_number
from kda_helpers.lexicon.normalization import format_cell, normalize_key


def with_exact_focus(study: Study, segments: list[Column]) -> Study:
    """The study with `focus` and `against` as the report names those groups."""
    if study.focus is None:
        if study.against:
            raise InputError("'against' needs 'focus' to name your own brand or group.")
        return study
    holding = [column for column in segments if _group(column, study.focus)]
    if not holding:
        known = [group for column in segments for group in column.entry.answers.values()]
        offer = f"{format_unknown_name('group', format_cell(study.focus), known)} " if known else ""
        raise InputError(f"In 'focus': {offer}Its column must be among the 'segments', or come from 'stack'.")
    holding = [c for c in holding if all(_group(c, rival) for rival in study.against)] or holding[:1]
    if len(holding) > 1 and study.segments is None:
        names = format_names(column.name for column in holding)
        raise InputError(
            f"In 'focus': '{format_cell(study.focus)}' is a group of {names}. "
            "List the column that you mean first under 'segments'."
        )
    column, own = holding[0], _group(holding[0], study.focus)
    rivals = {answer: _group(column, answer) for answer in study.against}
    for answer, group in rivals.items():
        if not group:
            problem = format_unknown_name("group", format_cell(answer), column.entry.answers.values())
            raise InputError(f"In 'against': {problem}")
        if group == own:
            raise InputError(f"In 'against': '{own}' is the 'focus' itself. Remove it from the list.")
    return replace(study, focus=own, against=tuple(dict.fromkeys(rivals.values())))


def _group(column: Column, answer: Answer) -> str:
    """The group that has this label, or else this code. It is empty if there is none."""
    entry = column.entry
    by_label = {normalize_key(group): group for group in entry.answers.values()}
    by_code = entry.answers.get((entry.codes or {}).get(parse_number(answer, "."), np.nan), "")
    return by_label.get(normalize_key(answer), by_code)

"""Compares a codebook sheet's rows with the inferred columns, to find what they override."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from kda_helpers.codebook import entry as terms
from kda_helpers.codebook.sheet import Row, match_columns, split_list
from kda_helpers.codebook.table import DECODING_HEADINGS, format_decoding_cells
from kda_helpers.inference.column import Column, Columns, Stated
from kda_helpers.inference.columns.categories import levels_of
from kda_helpers.inference.settings import parse_answer
from kda_helpers.io.numbers import parse_number
from kda_helpers.lexicon.normalization import normalize_key, normalize_text

_KINDS = {
    normalize_text(kind): kind
    for kind in (*terms.ANSWER_KINDS, terms.MULTI_SELECT, terms.TEXT, terms.DATE, terms.EMPTY)
}
_KINDS |= {
    "scale": terms.RATING,
    "binary": terms.YES_NO,
    "numeric": terms.NUMBER,
    "categorical": terms.CATEGORY,
}
_ORDERED = (terms.RATING, terms.YES_NO, terms.NUMBER)
_GOOD_ENDS = {"high": 1, "low": -1}


def stated_by(row: Row, inferred: Column) -> Stated | None:
    """What a row says beyond what is inferred anyway, so that a corrected cell is not undone by the rest."""
    is_open = bool(inferred.entry.question or inferred.unordered)
    usual = dict.fromkeys(DECODING_HEADINGS, "") if is_open else format_decoding_cells(inferred.entry)
    changed = {
        part: row.cells[part]
        for part in DECODING_HEADINGS
        if normalize_key(row.cells.get(part, "")) not in ("", normalize_key(usual[part]))
    }
    kind = row.parse_choice("kind", changed["kind"], _KINDS) if "kind" in changed else None
    kind = {terms.DATE: terms.TEXT, terms.EMPTY: None}.get(kind or "", kind)
    parts: dict[str, Any] = {"kind": kind} if kind and (is_open or kind != inferred.kind) else {}
    if kind in (terms.RATING, terms.YES_NO) and inferred.kind == terms.CATEGORY:
        parts["order"] = _order(row, row.cells.get("answers", ""))
    elif (
        "answers" in changed
        and kind in (None, *_ORDERED)
        and not _only_lists_levels(changed["answers"], inferred)
    ):
        parts["order"] = _order(row, changed["answers"])
    if "non_answers" in changed:
        listed = (
            []
            if normalize_text(changed["non_answers"]) in ("", "none")
            else split_list(changed["non_answers"])
        )
        parts |= {"non_answers": tuple(map(parse_answer, listed)), "is_settled": True}
    for end in changed.keys() & {"low", "high"}:
        parts[end] = parse_number(changed[end], ".")
        if np.isnan(parts[end]):
            row.raise_error(f"'{end}' must be a number, not '{changed[end][:40]}'.")
    return Stated(**parts, place=row.location) if parts else None


def drop_inferred_cells(rows: Mapping[str, Row], whole: Columns, filtered: Columns) -> dict[str, Row]:
    """Without the cells that only describe the rows for which the sheet was written: all, or the filter's.

    A rating's scale in the whole file holds for any part of it.
    """
    found = dict(rows)
    spellings = match_columns({name: name for name in rows}, whole.keys() & filtered.keys(), False)
    for name, given in spellings.items():
        row = rows[given]
        wide, narrow = format_decoding_cells(whole[name].entry), format_decoding_cells(filtered[name].entry)
        usual = [narrow] if whole[name].kind == terms.RATING else [narrow, wide]
        idle = {
            part
            for part in DECODING_HEADINGS
            if wide[part] != narrow[part]
            and normalize_key(row.cells.get(part, "")) in [normalize_key(each[part]) for each in usual]
        }
        found[given] = Row(row.location, {part: cell for part, cell in row.cells.items() if part not in idle})
    return found


def good_end_by(row: Row, inferred: Column) -> int | None:
    """The row's good end, unless it is only the default that a written codebook shows."""
    if "good_end" not in row.cells:
        return None
    text = {"1": "high", "-1": "low"}.get(row.cells["good_end"], row.cells["good_end"])
    good_end = row.parse_choice("good_end", text, _GOOD_ENDS)
    is_default = good_end == inferred.entry.good_end and "why" in row.cells and terms.OUTCOME not in row.roles
    return None if is_default else good_end


def _only_lists_levels(answers: str, inferred: Column) -> bool:
    """Whether a category's answers stand in their usual order, with the rare ones left out."""
    if inferred.kind != terms.CATEGORY or inferred.unordered:
        return False
    levels = list(map(normalize_key, levels_of(inferred)))
    places = [
        levels.index(normalize_key(text)) for text in split_list(answers) if normalize_key(text) in levels
    ]
    return places == sorted(places)


def _order(row: Row, text: str) -> dict[str, float]:
    """`Poor | Fair | Good`, or with each point given, as in `0 = No | 1 = Yes`."""
    answers = split_list(text)
    pairs = [re.fullmatch(r"(-?\d+(?:\.\d+)?) ?= ?(.+)", answer) for answer in answers]
    if len(answers) < 2:
        row.raise_error("List the answers from low to high, with | between them.")
    if all(pairs):
        return {normalize_key(pair[2]): float(pair[1]) for pair in pairs if pair}
    return {normalize_key(answer): float(point) for point, answer in enumerate(answers, 1)}

"""Tick-all questions, whose options are each a yes/no: as a column a box, or as lists in one cell."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

from kda_helpers.codebook.entry import MULTI_SELECT, YES_NO, Entry, Question
from kda_helpers.config.study import Answer
from kda_helpers.inference.batteries import stem, stem_and_item
from kda_helpers.inference.column import Column, Columns
from kda_helpers.lexicon.keywords import is_answer_keyword, is_non_answer
from kda_helpers.lexicon.normalization import format_cell, get_natural_sort_key, normalize_key, normalize_text
from kda_helpers.limits import MIN_NAMED_BASE

MOST_OPTIONS = 60
SEPARATORS = (";", "|", ",", "、", " / ", " + ")
SEEN_BUT_UNTICKED = -99.0  # Qualtrics' usual recode
_BOX = {"low": 0.0, "high": 1.0, "answers": {0.0: "No", 1.0: "Yes"}}


def tick_boxes(columns: Columns) -> Columns:
    """The columns that hold one mark or nothing."""
    marks = {name: mark for name, column in columns.items() if (mark := _only_mark(column)) is not None}
    fellows = Counter(stem(columns[name]) for name in marks)
    boxes = {}
    for name, mark in marks.items():
        column = columns[name]
        in_set = len(marks) > 2 or (fellows[stem(column)] > 1 and bool(stem(column)))
        if isinstance(mark, str):
            is_box = (
                in_set
                or is_answer_keyword("yes", mark)
                or not normalize_text(mark)
                or mark in normalize_key(" ".join(column.entry.wording))
            )
            coding = {"words": {mark: 1.0, "": 0.0}, "codes": {SEEN_BUT_UNTICKED: 0.0}}
        else:
            numbered = mark == 1 or stem_and_item(column)[1] == format_cell(mark)
            is_box = (in_set and mark % 1 == 0 and mark > 0) or (numbered and len(marks) > 1)
            coding = {"words": {"": 0.0}, "codes": {mark: 1.0, SEEN_BUT_UNTICKED: 0.0}}
        if is_box or column.stated.kind == YES_NO:
            note = "Read as a tick box: ticked is 1 and blank is 0."
            boxes[name] = column.decided(YES_NO, "it holds one mark or nothing", note=note, **coding, **_BOX)
    return boxes


def _only_mark(column: Column) -> Answer | None:
    cells = column.cells
    if (
        not column.is_open
        or column.stated.kind not in (None, YES_NO)
        or len(cells.words) + len(cells.codes) > 3
    ):
        return None
    marks = [*(word for word in cells.words if not is_non_answer(word)), *cells.codes.tolist()]
    has_gaps = cells.blanks or SEEN_BUT_UNTICKED in marks
    marks = [mark for mark in marks if mark != SEEN_BUT_UNTICKED]
    said = next((column.labels.get(code, "") for code in column.cells.codes.tolist()), "") or "".join(
        cells.answers
    )
    return (
        marks[0]
        if len(marks) == 1 and has_gaps and not is_answer_keyword("no", normalize_key(said))
        else None
    )


def options(column: Column, has_decimal_commas: bool) -> Columns | None:
    """The column and a yes/no for each option, if its cells list ticked options."""
    cells, is_stated = column.cells, column.stated.kind == MULTI_SELECT
    if column.stated.kind not in (None, MULTI_SELECT) or (
        cells.numbers is not None and column.entry.decimal == "."
    ):
        return None
    if len(cells.codes) > 500 or len(cells.words) > 5000:
        return None
    lists: Counter[str] = Counter()
    for cell, count in cells.raw.value_counts(sort=False).items():
        lists[format_cell(cell)] += count
    lists.pop("", None)
    are_codes = all(part.isdecimal() for text in lists for part in text.split())
    marks = [*SEPARATORS, *[" "] * are_codes]
    separator = max(marks, key=lambda mark: sum(mark in text for text in lists))
    if not is_stated and not any(separator in text for text in lists):
        return None
    listed = _split(lists, separator)
    ticks: Counter[str] = Counter()
    for text, parts in listed.items():
        ticks.update(dict.fromkeys(map(normalize_key, parts), lists[text]))
    common = [option for option, count in ticks.most_common(MOST_OPTIONS) if count >= MIN_NAMED_BASE]
    if not is_stated:
        if all(option.isdecimal() for option in ticks):
            verdict = _codes_are_ticks(listed, separator, has_decimal_commas)
            if verdict is None:
                return {column.name: column.update_entry(question=_decimal_or_ticks(column, listed))}
        else:
            verdict = _words_are_ticks(listed, ticks)
        if not verdict:
            return None
    spelt = {normalize_key(part): part for parts in listed.values() for part in parts}
    found = [_option(column, spelt[option], separator) for option in sorted(common, key=get_natural_sort_key)]
    rare = len(ticks) - len(common)
    note = f"{rare} option(s) that fewer than {MIN_NAMED_BASE} people gave are left out." if rare else ""
    whole = column.decided(MULTI_SELECT, f"its cells list ticked options, between '{separator}'", note=note)
    return {column.name: whole} | {option.name: option for option in found}


def _split(lists: Counter[str], separator: str) -> dict[str, list[str]]:
    """Each cell's options. Pieces that never part are one option that has the separator in it."""
    outside_brackets = re.compile(rf"{re.escape(separator)}(?![^()]*\))")
    listed = {text: [part.strip() for part in outside_brackets.split(text) if part.strip()] for text in lists}
    uses = Counter(part for parts in listed.values() for part in parts)
    pairs = Counter(pair for parts in listed.values() for pair in pairwise(parts))
    bound = {pair for pair, count in pairs.items() if count == uses[pair[0]] == uses[pair[1]]}
    for text, parts in listed.items():
        joined = parts[:1]
        for pair in pairwise(parts):
            if pair in bound and not pair[0].isdecimal():
                joined[-1] += f"{separator} {pair[1]}"
            else:
                joined.append(pair[1])
        listed[text] = joined
    return listed


def _words_are_ticks(listed: dict[str, list[str]], ticks: Counter[str]) -> bool:
    """A few options come back in changing company, unlike the clauses of comments or "Paris, France"."""
    # For each option: whether it stands after another, and then whether it has a capital there.
    places: dict[str, dict[bool, set[bool]]] = defaultdict(dict)
    company: Counter[str] = Counter()
    for parts in listed.values():
        for position, part in enumerate(parts):
            places[normalize_key(part)].setdefault(position > 0, set()).add(part[0].isupper())
            company[normalize_key(part)] += 1
    recurring = [
        option for option, count in ticks.most_common(MOST_OPTIONS) if company[option] > 1 and count > 2
    ]
    moving = [places[option] for option in recurring if len(places[option]) > 1]
    # An export spells an option alike wherever it stands. A sentence has a capital only at its start.
    are_clauses = sum(True in own[False] and True not in own[True] for own in moving) > len(moving) / 2
    are_most = sum(map(ticks.__getitem__, recurring)) > 0.7 * ticks.total()
    return len(recurring) > 1 and bool(moving) and are_most and not are_clauses


def _codes_are_ticks(listed: dict[str, list[str]], separator: str, has_decimal_commas: bool) -> bool | None:
    """Whether `1,3` lists two codes, or is a decimal. None when it could be either."""
    several = [list(map(int, parts)) for parts in listed.values() if len(parts) > 1]
    are_codes = all(len(part) < 3 and part == str(int(part)) for parts in listed.values() for part in parts)
    if not several or not are_codes or any(len(set(codes)) < len(codes) for codes in several):
        return False
    if separator != "," or any(len(codes) > 2 for codes in several):
        return True
    if any(first > second for first, second in several) or {second for _, second in several} <= {5, 25, 75}:
        return False
    return True if len(several) >= 3 and not has_decimal_commas else None


def _decimal_or_ticks(column: Column, listed: dict[str, list[str]]) -> Question:
    example = next(text for text, parts in listed.items() if len(parts) > 1)
    return Question(
        f"In '{column.name}', does {example} list two ticked options?",
        {"tick_all": [column.name]},
        "If it is a decimal number, list the column under 'numeric' instead.",
    )


def _option(column: Column, option: str, separator: str) -> Column:
    mark = re.escape(separator)
    text = rf"\s*{mark}\s*".join(re.escape(part.strip()) for part in normalize_key(option).split(separator))
    entry = Entry(
        f"{column.name}: {option}",
        column.name,
        f"{column.entry.label}: {option}" if column.entry.label else "",
        kind=YES_NO,
        pattern=rf"(?:^|{mark})\s*{text}\.?\s*(?:{mark}|$)",
        why=(f"an option of '{column.name}': ticked is 1, and any other cell is 0",),
        **_BOX,  # type: ignore[arg-type]
    )
    return replace(column, entry=entry, is_open=False)

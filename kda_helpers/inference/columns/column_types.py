"""Decides what each column holds, from the strongest evidence to the weakest."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kda_helpers.codebook.entry import CATEGORY, EMPTY, NUMBER, RATING, TEXT, YES_NO, Entry, Question
from kda_helpers.errors import format_names
from kda_helpers.inference.batteries import marking_rated
from kda_helpers.inference.column import MAX_DISTINCT_ANSWERS, CellCounts, Column, Columns, Stated
from kda_helpers.inference.columns import (
    anchored_scales,
    labelled_codes,
    missing_codes,
    multi_select,
    scale_bounds,
    text_answers,
)
from kda_helpers.inference.columns.categories import as_categories
from kda_helpers.io.numbers import detect_decimal_mark
from kda_helpers.io.table import ROW_INDEX, RawTable
from kda_helpers.lexicon import scales
from kda_helpers.lexicon.keywords import is_answer_keyword, is_non_answer, is_off_scale
from kda_helpers.lexicon.normalization import format_cell, normalize_key

STRAYS_AMONG_NUMBERS = 0.25


def count_cells(table: RawTable, decimal: str | None) -> Columns:
    """Each column with its cells counted, and nothing decided but its decimal mark."""
    raws = {name: cells for name, cells in table.frame.items() if name != ROW_INDEX}
    evidence = {
        name: detect_decimal_mark(raw.iloc[:: -(-len(raw) // 2000)].unique().tolist())
        for name, raw in raws.items()
        if raw.dtype.kind == "O"
    }
    marks = {mark for mark, _ in evidence.values() if mark}
    usual = decimal or (marks.pop() if len(marks) == 1 else None)
    columns = {}
    for name, raw in raws.items():
        own, example = evidence.get(name, (None, None))
        mark = decimal or own or usual or "."
        is_plain = table.separator == "," or (table.separator != ";" and "." in (example or ""))
        entry = Entry(
            name,
            name,
            table.labels.get(name, ""),
            decimal=mark,
            missing_ranges=tuple(table.declared_missing.get(name, ())),
            question=_which_mark(example) if example and not (own or usual or is_plain) else None,
        )
        cells = CellCounts.of(raw, mark, table.value_counts.get(name), table.row_count)
        cells = cells.reaching(table.extremes[name]) if name in table.extremes else cells
        columns[name] = Column(entry, cells, labels=table.value_labels.get(name, {}))
    return columns


def _which_mark(example: str) -> Question:
    mark = "," if "," in example else "."
    return Question(
        "Do numbers such as "
        + example.translate(str.maketrans("0123456789", "1" * 10))
        + " hold a decimal mark "
        "or a thousands mark? This line takes it for a decimal mark.",
        {"decimal": mark},
        f'For a thousands mark, set it to "{"." if mark == "," else ","}".',
    )


def read_columns(table: RawTable, counted: Columns, stated: Mapping[str, Stated]) -> Columns:
    """Every column decided, with each option of a tick-all after its column."""
    columns = {
        name: _as_stated(replace(column, stated=stated[name]) if name in stated else column, table)
        for name, column in counted.items()
    }
    columns |= multi_select.tick_boxes(columns)
    columns |= {
        c.name: read
        for c in _waiting(columns, any_words=True)
        if (read := text_answers.yes_no(c) or text_answers.signs(c))
    }
    columns |= _read_labelled(columns, table)
    numbered = [c for c in _waiting(columns) if anchored_scales.has_end_words(c) and not _is_worded(c)]
    columns |= text_answers.scales_by_battery(column for column in _waiting(columns) if _is_worded(column))
    options = _tick_lists(columns, table.separator)
    columns |= {name: found.pop(name) for name, found in options.items()}
    placed = {column.name for column in numbered if column.name not in options}
    columns |= {
        c.name: _numbers_or_words(c) for c in _waiting(columns, any_words=True) if c.name not in placed
    }
    if placed:
        mixed = [column for column in numbered if column.name in placed]
        columns |= anchored_scales.place_end_words(mixed, _ordered_values(columns, placed))
    columns |= _without_codes(columns)
    columns |= scale_bounds.with_ends(columns)
    columns = {
        name: _with_stated_ends(scale_bounds.with_rounded_range(column))
        for source in columns
        for name, column in ({source: columns[source]} | options.get(source, {})).items()
    }
    return columns | marking_rated(columns)


def _waiting(columns: Columns, any_words: bool = False) -> list[Column]:
    """The open columns with answers in words, or with any words, that nothing has explained yet."""
    return [
        column
        for column in columns.values()
        if column.is_open
        and not column.entry.words
        and (column.cells.words if any_words else column.cells.answers)
    ]


def _tick_lists(columns: Columns, separator: str) -> dict[str, Columns]:
    commas = sum(column.entry.decimal == "," and not column.is_whole for column in columns.values())
    candidates = (column for column in columns.values() if column.is_open and not column.entry.words)
    found = {
        column.name: multi_select.options(column, separator == ";" or commas > 1) for column in candidates
    }
    return {name: options for name, options in found.items() if options}


def _as_stated(column: Column, table: RawTable) -> Column:
    """With what the user and the file say outright."""
    stated, cells = column.stated, column.cells
    if stated.kind == TEXT:
        return column.decided(TEXT, "stated")
    if not cells.words and not len(cells.codes):
        return column.decided(EMPTY, "it is blank throughout")
    if stated.kind == CATEGORY:
        return as_categories(column, "stated", dict(column.labels))
    if column.entry.missing_ranges and (declared := cells.counts.sum() - column.tally[1].sum()):
        column = column.update_entry(note=f"{declared:,} answer(s) are declared missing in the file.")
    if cells.numbers is not None and (infinite := int(np.isinf(cells.numbers).sum())):
        column = column.update_entry(note=f"{infinite:,} infinite value(s) are treated as missing.")
    if stated.non_answers:
        column = column.dropping(
            [c for c in stated.non_answers if not isinstance(c, str)], "they are listed as such"
        )
    if stated.order:
        return _in_order(column, stated.order, "its order is stated")
    offered = [answer for answer in table.answer_options.get(column.name, ()) if not is_off_scale(answer)]
    if (
        column.name in table.ordinal_columns
        and cells.words
        and offered
        and not scales.match_scale(list(map(normalize_key, offered)))
    ):
        return _in_order(
            column,
            dict(zip(map(normalize_key, offered), range(1, len(offered) + 1))),
            "the file gives its order",
        )
    if (
        cells.words
        and (scale := scales.match_scale(list(map(normalize_key, offered))))
        and set(cells.answers) <= set(scale.points)
    ):
        return _in_order(column, scale.points, "the file lists its answers").update_entry(
            is_evaluative=scale.is_evaluative
        )
    return column


def _in_order(column: Column, order: Mapping[str, float], why: str) -> Column:
    cells = column.cells
    by_label = {code: normalize_key(label) for code, label in column.labels.items()}
    by_label |= {
        code: format_cell(code) for code in cells.codes[:200].tolist() if by_label.get(code) not in order
    }
    codes = {code: float(order[label]) for code, label in by_label.items() if label in order}
    unplaced = [word for word in cells.answers if word not in order and word not in column.stated.non_answers]
    unplaced += [
        format_cell(code)
        for code in column.tally[0].tolist()
        if code not in codes
        and not is_off_scale(column.labels.get(code, "answer"))
        and not missing_codes.is_sentinel(code)
    ]
    if unplaced:
        column.stated.refuse(
            f"The order given for '{column.name}' leaves out {format_names(unplaced, 4)}. Add it there, "
            "or to the non-answers ('missing_codes')."
        )
    column = column.dropping(set(column.tally[0].tolist()) - set(codes), "they are not in the stated order")
    column = text_answers.scored(column, {word: float(order[word]) for word in cells.words if word in order})
    answers = {float(point): cells.spellings.get(answer, answer) for answer, point in order.items()}
    low, high = float(min(order.values())), float(max(order.values()))
    kind = column.stated.kind or (YES_NO if (low, high) == (0, 1) else RATING)
    column = column.decided(kind, why, codes=codes, answers=answers, low=low, high=high, missing_ranges=())
    if kind == YES_NO and len(answers) == 2:
        return column.recoded({low: 0.0, high: 1.0}, low=0.0, high=1.0)
    if column.reads_like("recommendation") and (low, high) == (1, 11):
        return column.recoded({point: point - 1 for point in answers}, low=0.0, high=10.0)
    return column


def _read_labelled(columns: Columns, table: RawTable) -> Columns:
    typed = {c.name: read for c in _waiting(columns) if (read := labelled_codes.with_typed_labels(c))}
    labelled = [
        labelled_codes.with_labels_from_wording(column)
        for column in (columns | typed).values()
        if column.is_open
    ]
    labelled = [column for column in labelled if column.labels]
    sets = {
        column.name: frozenset(normalize_key(label) for label in column.labels.values())
        for column in labelled
    }
    peers = _peers(Counter(sets.values()))
    found = {}
    for column in labelled:
        read = labelled_codes.read_labelled(
            column, peers[sets[column.name]], column.name in table.ordinal_columns
        )
        base = columns[column.name]
        found[column.name] = (
            read or text_answers.bands(base) or as_categories(base, "labelled names", dict(base.labels))
        )
    return found


def _peers(uses: Counter[frozenset[str]]) -> Counter[frozenset[str]]:
    """For each set of labels, how many columns have them all, or three or more of them and no others."""
    holding = defaultdict(list)
    for labels in uses:
        for label in labels:
            holding[label].append(labels)
    peers = uses.copy()
    for own in uses:
        rarest = min(own, key=lambda label: len(holding[label]))
        for fuller in (other for other in holding[rarest] if own < other):
            peers[own] += uses[fuller]
            peers[fuller] += uses[own] * (len(own) > 2)
    return peers


def _is_worded(column: Column) -> bool:
    """Whether its answers are words, with at most a few codes among them."""
    cells = column.cells
    real = cells.counts[~missing_codes.is_sentinel(cells.codes) & (cells.codes > 0)].sum()
    has_many_words = len(cells.answers) > 3 or (
        len(cells.answers) > 1 and cells.codes[:1].tolist() != [2] and len(cells.codes) < 3
    )
    return column.stated.kind != NUMBER and cells.answers.total() > (
        STRAYS_AMONG_NUMBERS * real if has_many_words or not real else np.inf
    )


def _numbers_or_words(column: Column) -> Column:
    cells = column.cells
    if not cells.words:
        return column
    strays = sum(count for word, count in cells.answers.items() if word not in column.stated.non_answers)
    if column.stated.kind == NUMBER or (
        len(cells.codes) and strays <= STRAYS_AMONG_NUMBERS * cells.counts.sum()
    ):
        return (
            anchored_scales.with_none_as_zero(column)
            if len(cells.words) <= MAX_DISTINCT_ANSWERS
            else text_answers.scored(column, {})
        )
    if len(cells.words) <= 3 and all(
        is_non_answer(word) and not is_answer_keyword("none", word) for word in cells.words
    ):
        return column.decided(EMPTY, "it holds no answers")
    if len(cells.words) > MAX_DISTINCT_ANSWERS:
        return text_answers.dates(column) or column.decided(TEXT, "free text or an identifier")
    return text_answers.dates(column) or text_answers.bands(column) or text_answers.text_or_categories(column)


def _ordered_values(columns: Columns, but_for: set[str]) -> list[np.ndarray]:
    """People's other answers, as evidence."""
    return [c.values for name, c in columns.items() if c.entry.is_ordered and name not in but_for]


def _without_codes(columns: Columns) -> Columns:
    found = {
        name: missing_codes.without_far_codes(column)
        for name, column in columns.items()
        if column.kind in (NUMBER, RATING)
        and (column.is_open or column.entry.codes is None and column.kind == NUMBER)
    }
    scales_with_ends = [
        column
        for column in found.values()
        if column.is_open and column.kind == NUMBER and scale_bounds.is_short(column) and column.is_whole
        if column.tally[0][0] >= 0 and column.tally[0][-1] >= 5 and not scale_bounds.is_count(column)
        if not column.reads_like("ranking")
    ]
    if not scales_with_ends:
        return found
    others = _ordered_values(columns | found, {column.name for column in scales_with_ends})
    return found | missing_codes.without_end_codes(scales_with_ends, others)


def _with_stated_ends(column: Column) -> Column:
    stated, entry = column.stated, column.entry
    if stated.kind in (RATING, YES_NO) and column.kind == CATEGORY:
        stated.refuse(f"'{column.name}' is to be a {stated.kind}, so list its answers from low to high.")
    if stated.kind in (RATING, NUMBER) and entry.is_ordered and column.kind != YES_NO:
        column = column.update_entry(kind=stated.kind)
    if (stated.low is None and stated.high is None) or not entry.is_ordered:
        return column
    low, high = (
        entry.low if stated.low is None else stated.low,
        entry.high if stated.high is None else stated.high,
    )
    values = column.tally[0]
    outside = values[(values < low) | (values > high)]
    if len(outside) > 5 or len(outside) == len(values) or not low < high:
        stated.refuse(f"Many answers to '{column.name}' lie outside {low:g} to {high:g}. Correct its ends.")
    if len(outside) and entry.codes is not None:
        note = f"Answers outside {low:g} to {high:g} are treated as missing."
        column = column.recoded(
            {value: value for value in values.tolist() if value not in outside}, note=note
        )
    column = column.dropping(outside, "they lie outside the stated ends")
    return column.update_entry("its ends are stated", low=low, high=high, kind=stated.kind or RATING)

"""Columns of codes with labels, whether the file declares them or they are typed, as in `4 - Good`."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kda_helpers.codebook.entry import NUMBER, RATING, YES_NO
from kda_helpers.config.study import Answer
from kda_helpers.inference.column import Column
from kda_helpers.inference.columns.missing_codes import is_sentinel
from kda_helpers.inference.columns.text_answers import band_order, scored
from kda_helpers.io.numbers import is_numeric_text, parse_number
from kda_helpers.lexicon import scales
from kda_helpers.lexicon.keywords import is_answer_keyword, is_non_answer, is_not_applicable
from kda_helpers.lexicon.normalization import normalize_key, normalize_text

Labels = dict[float, str]
_LEADING = re.compile(
    r"[(\[]?(-?\d{1,3})(?:\s*[-–—=.:)\]、]\s*|\s+|(?=[^\x00-\u2fff]))\(?(?!to \d)([^\W\d].*)"
)
_TRAILING = re.compile(r"([^\W\d]\D*?)\s*(?:\((-?\d{1,3})\)|[-–=:\s_]?\s*(\d{1,3}))")
_SPELT_OUT = re.compile(r"(?<![\w.])(\d{1,2}) ?(?:[=:(]|being |means |is ) ?([^\W\d][^\d,;/()\[\]]*)")
_JOINER = re.compile(r"(\s(to|and|bis|und|à|a|et|y|e|tot|en)|[\s.?–-])+$")
_ANSWER_CODE = re.compile(r"ao?|l")  # LimeSurvey's A1, AO01 and L001


def numbered(answer: str) -> tuple[float, str] | None:
    """`4 - Very good`, `Very good (4)`, `A4` and `4+` as a code and its label."""
    if match := _LEADING.fullmatch(answer):
        return float(match[1]), match[2].rstrip(")")
    if match := _TRAILING.fullmatch(answer):
        return float(match[2] or match[3]), match[1]
    return (float(answer[:-1]), answer) if re.fullmatch(r"\d+ ?\+", answer) else None


def with_typed_labels(column: Column) -> Column | None:
    """The column with a code for each numbered answer, if nearly all its answers are numbered."""
    cells = column.cells
    if len(cells.words) > 30:
        return None
    pairs = {word: pair for word in cells.words if (pair := numbered(cells.spellings[word]))}
    labels = dict(pairs.values())
    points = {word: code for word, (code, _) in pairs.items()}
    others = [word for word in cells.answers if word not in pairs]
    if pairs and min([*labels, *cells.codes]) == 1:
        # Beside "1, 2, 3 or more", the one other answer is a way to say none.
        is_count = len(others) == 1 and all(map(_is_open_ended, labels.values()))
        points |= {
            word: 0.0
            for word in cells.words
            if is_answer_keyword("none", word) or (is_count and word in others)
        }
    unexplained = sum(cells.words[word] for word in others if word not in points)
    is_consistent = len({(code, normalize_key(label)) for code, label in pairs.values()}) == len(labels)
    if not pairs or not is_consistent or unexplained > 0.05 * (cells.words.total() + cells.counts.sum()):
        return None
    return replace(scored(column, points), labels={**column.labels, **labels})


def with_labels_from_wording(column: Column) -> Column:
    """A column of bare codes, with the ends that its question spells out: "(1 = best, 5 = worst)"."""
    codes = column.cells.codes
    if column.labels or not 1 < len(codes) <= 13:
        return column
    pairs = _SPELT_OUT.findall(max(column.entry.wording, key=len)[:400])
    labels = dict(sorted((float(code), _JOINER.sub("", label).strip()) for code, label in pairs))
    points = [label for label in labels.values() if not is_non_answer(label)]
    is_scale = scales.detect_direction(points)[0] and min(labels) <= codes[codes >= 0].min(initial=np.inf) + 1
    return replace(column, labels=labels) if is_scale else column


def read_labelled(column: Column, peers: int, is_ordinal: bool) -> Column | None:
    """The column as its labels explain it, or None if they are names. `peers` columns have these labels."""
    column, labels = _without_non_answers(column, dict(sorted(column.labels.items())))
    seen, counts = column.tally
    if not labels or not len(seen):
        return column
    words = {
        code: (numbered(text) or (0, text))[1] for code, text in labels.items() if not is_numeric_text(text)
    }
    covered = counts[np.isin(seen, list(labels))].sum() > 0.9 * counts.sum()
    if (
        covered
        and len(labels) == 2
        and (scores := scales.score_yes_no([normalize_key(w) for w in words.values()]))
    ):
        moves = {code: scores[normalize_key(word)] for code, word in words.items()}
        column = column.dropping(set(seen) - set(moves), "they are neither yes nor no").update_entry(
            answers=words
        )
        note = "Yes is scored 1 and no 0." if any(code != score for code, score in moves.items()) else ""
        return column.recoded(moves).decided(YES_NO, "labelled yes and no", note=note, low=0.0, high=1.0)
    units = {normalize_key(word)[:4] if len(word) < 8 else normalize_key(word) for word in words.values()}
    if len(units) == 1 < len(words) or all(map(_is_open_ended, words.values())):
        return _with_unit(column, labels, words, peers)
    column = column.update_entry(answers=labels)
    scale = scales.match_scale(list(words.values())) if covered and len(words) == len(labels) else None
    if scale and _is_jumbled(list(labels), [scale.points[word] for word in words.values()]):
        moves = {code: float(scale.points[word]) for code, word in words.items()}
        note = "Its codes do not follow its labels, so the answers are scored by meaning."
        ends = {"low": 1.0, "high": float(scale.point_count), "is_evaluative": scale.is_evaluative}
        return column.recoded(moves).decided(RATING, "its labels are a known scale", note=note, **ends)
    direction, judges = scales.detect_direction(list(words.values()))
    if direction:
        return _spanning(
            column, labels, "its labels are a known scale", good_end=direction, is_evaluative=judges
        )
    if not covered or len(words) <= len(labels) / 2:
        return _spanning(column, labels, "a scale with labelled ends") if _are_ends(labels, seen) else column
    if band_order(list(labels.values())) or sum(
        bool(re.search(r"\d", w)) for w in words.values()
    ) >= 0.7 * len(words):
        return column.decided(NUMBER, "labelled bands of an amount", low=min(labels), high=max(labels))
    shared_word = set.intersection(*(set(normalize_text(word).split()) for word in words.values()))
    is_graded = len(labels) >= 3 and bool(shared_word) and bool(column.entry.words)
    in_battery = len(labels) >= 3 and peers >= (3 if len(labels) == 3 and not column.entry.words else 2)
    if column.stated.kind == RATING or is_graded or in_battery or column.reads_like("likely_outcome"):
        why = "its codes give the order, though no vocabulary has its labels"
        return _spanning(column, labels, why, doubt="" if column.stated.kind else "good_end")
    if is_ordinal or column.stated.kind == NUMBER:
        return column.decided(NUMBER, "its codes are marked as ordered", low=min(labels), high=max(labels))
    return None


def _is_open_ended(label: str) -> bool:
    return "+" in label or is_answer_keyword("above", label)


def _with_unit(column: Column, labels: Labels, words: Labels, peers: int) -> Column | None:
    """`A1` to `A5`, `1 star` to `5 stars` and `3, 4+` are numbers. `Store 1` to `Store 5` are names."""
    if not words or any(text[0].isdigit() for text, value in column.entry.words.items() if value):
        top = column.tally[0][-1]
        is_count = _is_open_ended(words.get(top, "")) and top not in column.cells.codes
        return column.decided(NUMBER, "a count with an open top") if is_count else column
    word = normalize_key(next(iter(words.values())))
    is_rated = column.stated.kind == RATING or any(
        map(column.reads_like, ("likely_outcome", "verdict", "recommendation"))
    )
    is_code = bool(_ANSWER_CODE.fullmatch(word)) or len(word) <= 2
    if len(labels) >= 3 and (peers > 2 or (is_code and (peers > 1 or is_rated))):
        return column.update_entry("answer codes, read in the order of their numbers", doubt="good_end")
    return None


def _without_non_answers(column: Column, labels: Labels) -> tuple[Column, Labels]:
    """The column without the codes that are labelled off its scale, and the labels that are left."""
    words = {code: (numbered(text) or (0, text))[1] for code, text in labels.items()}
    off = {code for code, word in words.items() if normalize_text(word) and is_non_answer(word)}
    vague = {code for code, word in words.items() if is_answer_keyword("vague", word)}
    if scales.detect_direction([word for code, word in words.items() if code not in off | vague])[0]:
        off |= vague
    off |= _standing_apart(
        {code: text for code, text in labels.items() if code not in off}, column.tally[0], off
    )
    for code in sorted(labels):
        if normalize_key(labels[code]) in column.stated.non_answers or (
            code in off and not column.stated.is_settled
        ):
            column = column.dropping([code], f"they are labelled '{labels[code]}'")
    skips: list[Answer] = [code for code in off if is_not_applicable(words[code])]
    skips += [word for word, _ in column.cells.words.items() if (numbered(word) or (None,))[0] in skips]
    column = column.update_entry(not_applicable=(*column.entry.not_applicable, *skips)) if skips else column
    kept = ~np.isnan(column.entry.decode_numbers(np.array(list(labels))))
    stays = set(column.tally[0].tolist())
    return column, {
        c: t for (c, t), is_kept in zip(labels.items(), kept) if c in stays or (is_kept and c not in off)
    }


def _standing_apart(labels: Labels, seen: np.ndarray, off: set[float]) -> set[float]:
    """Labelled codes such as 99 or -2 that are no point of the scale, whatever language they are in."""
    values = sorted({*labels, *seen[:2000].tolist(), *seen[-5:].tolist()} - off)
    ordinary = [value for value in values if value >= 0 and not is_sentinel(value)]
    if len(ordinary) < 3:
        return set()
    top = max(ordinary)
    is_bipolar = -values[0] == top or (0 in values and -values[0] == top - 1 and top <= 10)
    apart = set() if is_bipolar else {code for code in labels if code < 0}
    if top <= 11 or all(code < 0 or is_sentinel(code) for code in labels):
        apart |= {c for c, text in labels.items() if c > top and is_sentinel(c) and not _is_open_ended(text)}
    run, beyond = [value for value in ordinary if value < 8], [value for value in ordinary if value >= 8]
    is_full_run = len(run) > 2 and run[-1] - run[0] == len(run) - 1 and set(run) <= set(labels)
    if is_full_run and beyond and top <= 9 and beyond[0] - run[-1] > 1:
        apart |= set(beyond) & set(labels)
    return apart


def _is_jumbled(codes: list[float], points: list[int]) -> bool:
    """Whether codes that were handed out as the questionnaire was edited misplace their answers."""
    steps, gaps = np.diff(points), np.diff(codes)
    is_out_of_order = abs(np.sign(steps).sum()) < len(steps)
    is_lopsided = len(set(abs(steps))) == 1 and not np.array_equal(gaps, gaps[::-1])
    return bool(is_out_of_order or is_lopsided)


def _are_ends(labels: Labels, seen: np.ndarray) -> bool:
    inside = (seen >= min(labels)) & (seen <= max(labels))
    return len(labels) > 1 and 2 <= max(labels) - min(labels) <= 200 and int((~inside).sum()) <= 3


def _spanning(column: Column, labels: Labels, why: str, **parts: object) -> Column:
    """A rating from its lowest label to its highest."""
    low, high, (seen, counts) = min(labels), max(labels), column.tally
    outside = (seen < low) | (seen > high)
    is_exempt = column.stated.is_settled or bool(column.entry.words) and not is_sentinel(seen[outside]).all()
    if outside.sum() <= 3 and counts[outside].sum() < counts.sum() / 2 and not is_exempt and high - low > 1:
        column = column.dropping(seen[outside], "they lie outside the labelled scale")
    elif outside.any():
        low, high = min(low, seen[0]), max(high, seen[-1])
    rating = column.decided(RATING, why, low=float(low), high=float(high), **parts)
    if shift := _offset(labels):
        points = np.union1d(np.arange(low, high + 1), rating.tally[0]).tolist()
        note = f"Its codes are {shift:+g} off the numbers in its labels, which are used."
        return rating.recoded({p: p - shift for p in points}, note=note, low=low - shift, high=high - shift)
    # A typed label is seen only if someone chose it, so the battery may know of further points.
    return replace(rating, is_open=True) if column.entry.words and high <= 11 else rating


def _offset(labels: Mapping[float, str]) -> float:
    """How far the codes run ahead of the numbers that their labels show, as with 0-10 stored as 1-11."""
    shown = {code: parse_number(text, ".") for code, text in labels.items() if is_numeric_text(text)}
    offsets = Counter(code - number for code, number in shown.items())
    return next(iter(offsets)) if len(offsets) == 1 and len(shown) >= 3 else 0.0

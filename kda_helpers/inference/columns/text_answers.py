"""Columns of words: yes/no, a scale, bands of an amount, dates, free text or categories."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from itertools import combinations

import numpy as np

from kda_helpers.codebook.entry import DATE, NUMBER, RATING, TEXT, YES_NO
from kda_helpers.errors import format_names
from kda_helpers.inference.batteries import by_answers
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.columns.categories import CONTACT, as_categories
from kda_helpers.io.numbers import parse_number
from kda_helpers.lexicon import scales
from kda_helpers.lexicon.keywords import is_answer_keyword, is_non_answer, is_not_applicable, is_off_scale
from kda_helpers.lexicon.normalization import normalize_text

LONGEST_SCALE = 11
STRAY_SHARE = 0.05
WELL_USED = 15
_DATE = re.compile(
    r"(\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}|\d{1,2}\.?[- ]\w{3,9}\.?[- ,]+\d{2,4}|[a-z]{3,9} \d{1,2},? \d{4}"
    r"|\d{1,2}:\d\d).*"
)
_SIGNS = {"--": 1, "-": 2, "o": 3, "+/-": 3, "±": 3, "+": 4, "++": 5}
_AMOUNT = re.compile(r"\d+(?:[.,]\d+)*")


def scored(column: Column, points: Mapping[str, float]) -> Column:
    """With these words as values. Any other word is a non-answer, or stray text, and is reported."""
    lost = Counter({word: count for word, count in column.cells.words.items() if word not in points})
    listed = [word for word in lost if word in column.stated.non_answers]
    # Only known non-answers are quoted: anything else could be a name or a comment.
    known = listed + [
        word for word in list(lost)[:50] if word not in listed and len(word) < 40 and is_off_scale(word)
    ]
    answered, notes = sum(lost[word] for word in known), []
    if known:
        notes.append(f"{answered:,} answer(s) of {format_names(known, 4)} are treated as missing.")
    if lost.total() > answered:
        notes.append(f"{lost.total() - answered:,} cell(s) of stray text are treated as missing.")
    entry = column.entry
    return column.update_entry(
        words=dict(points),
        non_answers=tuple(dict.fromkeys((*entry.non_answers, *known))),
        not_applicable=(*entry.not_applicable, *filter(is_not_applicable, known)),
        notes=(*entry.notes, *notes),
    )


def yes_no(column: Column) -> Column | None:
    """The column as a yes/no, if it is one. With a third answer such as "unknown" it is a category."""
    cells = column.cells
    if not cells.answers or len(cells.answers) > 6:
        return None
    answers = [word for word in _answers(column) if not is_answer_keyword("none", word)]
    slips = [word for word in answers if cells.words[word] == 1 and not scales.score_yes_no([word])]
    answers = [word for word in answers if word not in slips or len(slips) > 0.01 * cells.words.total()]
    if not (scores := scales.score_yes_no(answers)) or not set(cells.codes[np.abs(cells.codes) < 7]) <= {
        0,
        1,
    }:
        return None
    others = cells.words.keys() - cells.answers.keys() - set(column.stated.non_answers)
    if column.stated.kind != YES_NO and not all(map(is_non_answer, others)):
        return as_categories(column, "yes, no and a third answer")
    column = scored(column, scores).dropping(set(cells.codes) - {0, 1}, "they are neither yes nor no")
    return column.decided(YES_NO, "yes or no", low=0.0, high=1.0, answers=_spelt(column, scores))


def signs(column: Column) -> Column | None:
    """The column as a rating, if it is drawn in signs: `--` to `++`, a row of stars, or `3/5`."""
    cells = column.cells
    if len(cells.words) > 14:
        return None
    stars = {
        word: word.count("★") + word.count("⭐") for word in cells.words if not word.strip("★☆⭐\ufe0f ")
    }
    parts = {word: match for word in cells.words if (match := re.fullmatch(r"(\d+) ?/ ?(5|7|10)", word))}
    if len(stars) > 2:
        points, top = stars, max(5, *stars.values())
    elif len(parts) > 2 and len({match[2] for match in parts.values()}) == 1:
        points, top = (
            {word: int(match[1]) for word, match in parts.items()},
            int(next(iter(parts.values()))[2]),
        )
    elif {"+", "++"} <= cells.words.keys() and set(cells.codes) <= {0}:
        points, top = {word: _SIGNS[word] for word in cells.words if word in _SIGNS}, 5
        column = column.update_entry(codes={0.0: 3.0})
    else:
        return None
    ends = {"low": float(min(1, *points.values())), "high": float(top), "is_evaluative": True}
    return scored(column, points).decided(
        RATING, "a rating drawn in signs", answers=_spelt(column, points), **ends
    )


def _answers(column: Column) -> list[str]:
    return [word for word in column.cells.answers if word not in column.stated.non_answers]


def _spelt(column: Column, points: Mapping[str, float]) -> dict[float, str]:
    """Each point in its commonest words."""
    rarest_first = sorted(points, key=column.cells.count)
    return dict(sorted({float(points[w]): column.cells.spellings.get(w, w) for w in rarest_first}.items()))


def scales_by_battery(columns: Iterable[Column]) -> Columns:
    """The columns whose words are a scale, scored; and those that may be one, marked as unordered."""
    found = {}
    for battery in by_answers(column for column in columns if len(column.cells.answers) <= 40):
        tally = sum((Counter({w: c.cells.words[w] for w in _answers(c)}) for c in battery), Counter[str]())
        has_none = [
            word for column in battery for word in column.cells.words if is_answer_keyword("none", word)
        ]
        shared = _scale(tally, has_none[:1])
        for column in battery:
            own = Counter({word: column.cells.words[word] for word in _answers(column)})
            scale = shared if shared and not _skips_a_point(own, shared) else _scale(own, has_none[:1])
            if scale:
                why = f"its answers are a known scale{', as in its battery' if len(battery) > 1 else ''}"
                found[column.name] = _on_scale(column, scale, why)
            elif _may_have_order(tally, len(battery)):
                spellings = {w: spelt for member in battery for w, spelt in member.cells.spellings.items()}
                found[column.name] = replace(column, unordered=tuple(spellings[word] for word in tally))
    return found


def _scale(tally: Counter[str], none: list[str]) -> scales.Scale | None:
    """Tries the answers with "None" as a point, then as they are, then without a few typing slips."""
    rare = [word for word, count in tally.items() if count <= max(1, 0.002 * tally.total())]
    common = [word for word in tally if word not in rare]
    # Words that no vocabulary has are passed over in a common answer, but a rare one may be a stray remark.
    is_wordy = not scales.match_scale(common, strict=True)
    for words in ([*tally, *none] if none else [], list(tally)):
        if scale := scales.match_scale(words, strict=bool(rare) and not is_wordy):
            return scale
    if not rare or sum(tally[word] for word in rare) > STRAY_SHARE * tally.total():
        return None
    real = [word for word in rare if scales.match_scale([*common, word], strict=not is_wordy)]
    if not (scale := scales.match_scale(common + real)):
        return None
    mended = {w: get_close_matches(w, scale.points, 2, 0.9) for w in rare if w not in real}
    slips = {word: scale.points[nearest[0]] for word, nearest in mended.items() if len(nearest) == 1}
    return replace(scale, points={**scale.points, **slips})


def _skips_a_point(own: Counter[str], scale: scales.Scale) -> bool:
    """Whether a column lacks an inner point that, had it been offered, someone would have chosen."""
    used = Counter[int]()
    for word, count in own.items():
        used[scale.points.get(word, 0)] += count
    inner = range(2, scale.point_count)
    return any(not used[point] and min(used[point - 1], used[point + 1]) >= WELL_USED for point in inner)


def _may_have_order(tally: Counter[str], columns: int) -> bool:
    """Whether unknown answers are shared by a battery, or are a scale of better and worse but for one."""
    is_yes_no = all(any(is_answer_keyword(kind, word) for word in tally) for kind in ("yes", "no"))
    if not 3 <= len(tally) <= LONGEST_SCALE or (is_yes_no and len(tally) == 3):
        return False
    return columns > 1 or (len(tally) > 3 and scales.detect_direction(known_part(list(tally), 1))[1])


def known_part(answers: list[str], most_unknown: int) -> list[str]:
    """The answers that form a scale when a few are left out, from low to high."""
    for absent in (few for count in range(most_unknown + 1) for few in combinations(answers, count)):
        if scale := scales.match_scale([answer for answer in answers if answer not in absent]):
            return sorted(scale.points, key=scale.points.__getitem__)
    return []


def _on_scale(column: Column, scale: scales.Scale, why: str) -> Column:
    points = {word: float(point) for word, point in scale.points.items()}
    off_scale = [code for code in column.cells.codes if code not in range(1, scale.point_count + 1)]
    column = scored(column, points).dropping(off_scale, "they are no point of the worded scale")
    if len(off_scale) < len(column.cells.codes):
        column = column.update_entry(
            note="Numbers among the words are read as points of the scale.", doubt="scale_order"
        )
    ends = {"low": 1.0, "high": float(scale.point_count)}
    return column.decided(
        NUMBER if scale.is_frequency else RATING,
        why,
        is_evaluative=scale.is_evaluative,
        answers=_spelt(column, points),
        **ends,
    )


def band_order(answers: list[str]) -> list[str] | None:
    """Bands such as `Under 18`, `18-34` and `35+`, from low to high."""
    spans, units = {}, set()
    for answer in answers:
        amounts = [parse_number(text, "." if "," in text[-4:-3] else ",") for text in _AMOUNT.findall(answer)]
        below, above = "<" in answer or is_answer_keyword("below", answer), bool(re.search(r">|\+", answer))
        above |= is_answer_keyword("above", answer)
        if is_answer_keyword("none", answer):
            amounts = [0.0]
        if len(amounts) not in (1, 2) or np.isnan(amounts).any():
            return None
        spans[answer] = (
            (-np.inf, -np.inf)
            if is_answer_keyword("none", answer)
            else (-np.inf if below else amounts[0], np.inf if above and not below else amounts[-1])
        )
        units.add(len(amounts) == 2 or below or above)
    order = sorted(spans, key=spans.__getitem__)
    follow_on = all(spans[low][1] <= spans[high][0] for low, high in zip(order, order[1:]))
    rises = all(low <= high for low, high in spans.values())
    return order if len(order) >= 3 and True in units and follow_on and rises else None


def bands(column: Column) -> Column | None:
    """The column as steps of an amount, if its answers are bands."""
    cells = column.cells
    if len(cells.words) + len(cells.codes) > 25:
        return None
    words = [
        word for word in cells.words if not is_non_answer(word) and word not in column.stated.non_answers
    ]
    codes = {f"{code:g}": code for code in cells.codes.tolist()}
    if not (order := band_order([*words, *codes])):
        return None
    points = {answer: float(step) for step, answer in enumerate(order, 1)}
    column = scored(column, {word: points[word] for word in words})
    return column.decided(
        NUMBER,
        "bands of an amount, in the order of their numbers",
        codes={code: points[text] for text, code in codes.items()},
        answers=_spelt(column, points),
        low=1.0,
        high=float(len(order)),
    )


def dates(column: Column) -> Column | None:
    """The column as dates or times, if it holds them."""
    some = [word for word, _ in zip(column.cells.answers, range(50))]
    first = column.cells.raw.dropna().iloc[:1].tolist()
    is_date = any(isinstance(cell, datetime.date | datetime.time) for cell in first)
    is_date |= sum(bool(_DATE.fullmatch(word)) for word in some) > 0.8 * len(some)
    return column.decided(DATE, "it holds dates or times") if is_date else None


def text_or_categories(column: Column) -> Column:
    """Categories are a few short answers that many people share. Nothing explains any other text."""
    words = column.cells.words
    some = [word for word, _ in zip(column.cells.answers, range(50))]
    if column.reads_like("contact") or sum(bool(CONTACT.search(word)) for word in some) > len(some) / 3:
        return column.decided(TEXT, "contact details")
    length = np.mean([max(len(normalize_text(word).split()), len(word) / 8) for word in some] or [0])
    distinct, once = len(words), sum(count == 1 for count in words.values())
    is_prose = length >= (4 if distinct > 8 else 5.5) or (length >= 3 and once > max(2, distinct / 2))
    is_prose |= column.reads_like("free_text") and (distinct > 8 or length >= 2 or once > 0)
    is_prose |= length >= 4 and column.cells.blanks > words.total()
    if is_prose or (distinct > 12 and distinct > words.total() / 2):
        return column.decided(TEXT, "free text or an identifier")
    return replace(as_categories(column, "words with no known order"), unordered=column.unordered)

"""Numbered scales with words in place of some points, such as `Poor, 2, 3, 4, Excellent`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from kda_helpers.codebook.entry import NUMBER, RATING, Question
from kda_helpers.errors import format_names
from kda_helpers.inference.associations import DECISIVE, Trend, references
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.columns.missing_codes import is_sentinel
from kda_helpers.inference.columns.text_answers import scored
from kda_helpers.lexicon import scales
from kda_helpers.lexicon.keywords import is_answer_keyword

LOW, MIDDLE, HIGH, OFF = -1, 0, 1, None


def has_end_words(column: Column) -> bool:
    """Whether it holds a run of small numbers, and up to three words that may be more of the scale."""
    points = _points(column)
    return (
        0 < len(_words(column)) <= 3 and 0 < len(points) <= 10 and not (points % 1).any() and points[0] >= 0
    )


def _points(column: Column) -> np.ndarray:
    codes = column.tally[0]
    return (
        codes[~is_sentinel(codes) & (codes >= 0)] if (codes[~is_sentinel(codes)] <= 10).all() else codes[:0]
    )


def _words(column: Column) -> list[str]:
    """Its words that are in real use, or that say which end they are."""
    cells = column.cells
    if len(cells.answers) > 10:
        return []
    enough = max(2, 0.002 * cells.counts.sum())
    words = [
        w for w, count in cells.answers.items() if count >= enough or (len(w) < 30 and scales.get_polarity(w))
    ]
    return [word for word in words if word not in column.stated.non_answers]


def with_none_as_zero(column: Column) -> Column:
    """Numbers, of which "None" is 0 if they are a count that has no other zero."""
    nones = [
        word
        for word in column.cells.words
        if is_answer_keyword("none", word) and word not in column.stated.non_answers
    ]
    codes = column.cells.codes
    is_count = len(codes) > 0 and codes[0] > 0 and (codes[0] <= 2 or len(codes) > 11)
    if not (nones and is_count):
        return scored(column, {})
    return scored(column, dict.fromkeys(nones, 0.0)).decided(
        NUMBER, f"a count, in which {format_names(nones)} is 0"
    )


def place_end_words(columns: Sequence[Column], others: Sequence[np.ndarray]) -> Columns:
    """Each word goes where its people's other answers put it, or else where its meaning does."""
    inner = [np.where(np.isin(c.values, _points(c)), c.values, np.nan) for c in columns]
    trends = {
        c.name: Trend.of(v, reference) for c, v, reference in zip(columns, inner, references(inner, others))
    }
    batteries: list[list[Column]] = []
    for column in sorted(columns, key=lambda column: -len(_words(column))):
        home = next((b for b in batteries if set(_words(column)) & set(_words(b[0]))), None)
        home.append(column) if home else batteries.append([column])
    return {name: column for battery in batteries for name, column in _placed(battery, trends).items()}


def _placed(battery: list[Column], trends: dict[str, Trend]) -> Columns:
    words = list(dict.fromkeys(word for column in battery for word in _words(column)))
    points = np.unique(np.concatenate([_points(column) for column in battery]))
    seen, tones = _by_trend(battery, words, trends), _tones(words, points)
    turn = -1 if any(tone and seen.get(word) == -tone for word, tone in tones.items()) else 1
    sides = {word: turn * tones[word] or seen.get(word, 0) if word in tones else MIDDLE for word in words}
    vacant = _vacant_points(points, battery[0].reads_like("recommendation"))
    is_short_of_an_end = HIGH in vacant or points[0] > 1 or points[-1] >= 8
    unsure = [word for word in tones if sides[word] == 0 and is_short_of_an_end]
    placed = {
        word: vacant.pop(side)
        for word, side in sides.items()
        if side is not OFF and side in vacant and (side or word not in tones)
    }
    question = _question(battery, points, unsure, placed) if unsure else None
    found = {column.name: scored(column, placed).update_entry(question=question) for column in battery}
    if not placed:
        return found
    why = "words stand for points of a numbered scale"
    why += ", placed by how their people answer elsewhere" if seen.keys() & placed.keys() else ""
    low, high = min(*placed.values(), points[0]), max(*placed.values(), points[-1])
    scale: dict[str, Any] = {
        "kind": RATING,
        "low": low,
        "high": high,
        "good_end": turn,
        "is_evaluative": any(tones.values()),
    }
    in_order = sorted(placed, key=placed.__getitem__)
    return {
        name: column.update_entry(
            why, answers={placed[w]: column.cells.spellings.get(w, w) for w in in_order}, **scale
        )
        for name, column in found.items()
    }


def _tones(words: list[str], points: np.ndarray) -> dict[str, int]:
    """Each word that is no middle, with 1 for the better end, -1 for the worse, and 0 if it does not say."""
    ends = [word for word in words if not scales.is_middle(word)]
    if len(ends) == 3 and (np.diff(points) > 1).any() and (scale := scales.match_scale(ends)):
        ends = sorted(ends, key=scale.points.__getitem__)[::2]
    if len(ends) == 2 and (direction := scales.detect_direction(ends)[0]):
        return dict(zip(ends, (-direction, direction)))
    return {word: scales.get_polarity(word) for word in ends}


def _vacant_points(points: np.ndarray, is_recommendation: bool) -> dict[int, float]:
    """The points that no number fills, by side."""
    low = 0.0 if points[0] == 1 or (points[-1] >= 8 and is_recommendation) else 1.0
    goes_higher = points[-1] not in (5, 7, 10) or (points[-1] == 5 and points[0] == 2)
    high = float(points[-1] + goes_higher)
    vacant = {LOW: low, MIDDLE: (low + high) / 2, HIGH: high}
    return {side: point for side, point in vacant.items() if point not in points}


def _by_trend(battery: list[Column], words: list[str], trends: dict[str, Trend]) -> dict[str, int | None]:
    """The side on which the data clearly puts each word, or OFF if its people are clearly ordinary."""
    found = defaultdict(list)
    for column in battery:
        if (trend := trends[column.name]).is_clear:
            reach = np.ptp(_points(column)) / 2 + 1
            for word in words:
                place, error = trend.place(column.entry.match_answers(column.cells.raw, (word,)))
                found[word].append((place / reach, (reach / error) ** 2))
    sides: dict[str, int | None] = {}
    for word, places in found.items():
        if precision := sum(weight for _, weight in places):
            place, error = sum(value * weight for value, weight in places) / precision, precision**-0.5
            if abs(place) > max(0.4, DECISIVE * error):
                sides[word] = int(np.sign(place))
            elif 1 - abs(place) > DECISIVE * error:
                sides[word] = OFF
    return sides


def _question(
    battery: list[Column], points: np.ndarray, unsure: list[str], placed: dict[str, float]
) -> Question:
    spelt = {word: spelling for column in battery for word, spelling in column.cells.spellings.items()}
    guesses = dict(
        zip(unsure, [-1.0, 99.0, 100.0][1 if len(unsure) == 1 and points[-1] not in (5, 7, 10) else 0 :])
    )
    order = {int(point): point for point in np.arange(points[0], points[-1] + 1)}
    order |= {spelt[word]: point for word, point in (placed | guesses).items()}  # type: ignore[misc]
    names = format_names((column.name for column in battery), 4)
    return Question(
        f"Where on the scale of {names} does {format_names(map(spelt.get, unsure))} go?",
        {"scales": {column.name: sorted(order, key=order.__getitem__) for column in battery}},
        "If it is no answer, list it under 'missing_codes' instead.",
    )

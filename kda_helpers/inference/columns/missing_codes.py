"""Unlabelled codes that stand for "no answer"."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from kda_helpers.codebook.entry import Question
from kda_helpers.errors import format_names
from kda_helpers.inference.associations import BREAKS, FOLLOWS, UNCLEAR, Trend, references, runs, some_rows
from kda_helpers.inference.batteries import stem
from kda_helpers.inference.column import Column, Columns

_NINES = [10**digits - less for digits in range(2, 10) for less in (1, 2, 3, 4, 5)]
_REPEATS = [int(digit * length) for digit in "678" for length in range(2, 7)]
SENTINELS = np.sort([*_NINES, *_REPEATS, *(-code for code in (7, 8, 9, *_NINES, *_REPEATS))]).astype(float)
SCALE_TOPS = (1, 2, 3, 4, 5, 6, 7, 10)
SUSPECT_ENDS = (0, 6, 8, 11)
POOLED_ODDS = 7.0


def is_sentinel(values: np.ndarray | float) -> np.ndarray:
    """Whether numbers have the look of a code: 99, 998, 77, -9."""
    return SENTINELS[np.searchsorted(SENTINELS[:-1], values)] == values


def without_far_codes(column: Column) -> Column:
    """Without the codes that lie apart from a short scale, or far outside a longer run of numbers."""
    values, counts = column.tally
    if column.stated.is_settled or len(values) < 3 or (values[0] >= 0 and values[-1] < 7):
        return column
    if values[0] % 1 and values[-1] % 1:
        return column
    inside = (values >= -5) & (values <= 11)
    strays = ~inside & ~is_sentinel(values) if (~inside).sum() <= 12 else ~inside
    if inside.sum() > 1 and strays.sum() <= 3 and len(values) <= 150:
        off = _off_short_scale(values, counts, inside, strays, column)
        if off is not None:
            return column.dropping(off, "they lie far off the scale")
    return _without_sentinels(column)


def _off_short_scale(
    values: np.ndarray, counts: np.ndarray, inside: np.ndarray, strays: np.ndarray, column: Column
) -> list[float] | None:
    """The codes off a short scale, or None if this is no short scale."""
    used = dict(zip(values.tolist(), counts.tolist()))
    scale = values[inside].tolist()
    near = _below_scale(scale)
    near += _above_scale(scale[len(near) :], used)
    scale = [value for value in scale if value not in near]
    far = values[~inside]
    if len(far) and np.abs(far[:, None] - np.array(scale)).min() <= 1:
        return None  # the run simply goes on
    if _has_holes(scale) and column.is_whole and (column.reads_like("money") or len(scale) < 3):
        return None
    if strays.any():
        has_used_top = (
            scale[-1] in SCALE_TOPS
            and used[scale[-1]] >= 0.03 * counts[inside].sum()
            and not _has_holes(scale)
        )
        is_far = np.abs(values[strays] - scale[-1]).min() >= 10
        if not (has_used_top and is_far and counts[strays].sum() <= 0.25 * counts.sum()) or column.reads_like(
            "count"
        ):
            return None
    return [*near, *far]


def _below_scale(scale: list[float]) -> list[float]:
    """Negative codes under a scale that is not balanced about zero."""
    negative = [value for value in scale if value < 0]
    are_whole = all(value % 1 == 0 for value in negative) and len(negative) < len(scale) - 1
    skips_zero = 0 not in scale and -scale[0] != scale[-1]
    return negative if are_whole and (skips_zero or (len(negative) <= 2 and scale[-1] >= 4)) else []


def _above_scale(scale: list[float], used: dict[float, int]) -> list[float]:
    """7, 8 or 9 after a gap. A count can skip too, so the rest must be yes/no, or have a well-used top."""
    gap = next((place for place in range(1, len(scale)) if scale[place] - scale[place - 1] > 1), len(scale))
    rest, beyond = scale[:gap], scale[gap:]
    is_rating = rest == [0, 1] or (len(rest) > 2 and rest[0] > 0)
    has_used_top = used[rest[-1]] >= max(4, 0.04 * sum(map(used.__getitem__, scale)))
    are_codes = set(beyond) <= {7, 8, 9} and (9 in beyond or 3 < rest[-1] <= 5)
    return beyond if is_rating and has_used_top and are_codes else []


def _has_holes(points: list[float]) -> bool:
    return bool((np.diff(points) > 1).any())


def _without_sentinels(column: Column) -> Column:
    values, counts = column.tally
    low_codes = list(
        takewhile(lambda v: v < 0 and (is_sentinel(v) or v in range(-6, 0)), values[:8].tolist())
    )
    high_codes = list(takewhile(lambda v: v > 0 and is_sentinel(v), values[:-9:-1].tolist()))
    inner = slice(len(low_codes), len(values) - len(high_codes))
    rest = values[inner]
    if len(rest) in (0, 1, len(values)):
        return column
    if rest[0] >= 0:
        is_slider, at_zero = column.is_whole and 90 <= values[-1] <= 100, counts[inner][0] * (rest[0] == 0)
        is_spike = counts[: len(low_codes)] > max(1, 3 * at_zero)
        far = [code for code, stands_out in zip(low_codes, is_spike) if code < -6 or is_slider or stands_out]
    else:
        far = [code for code in low_codes if code < 5 * rest[0] - np.ptp(rest)]
    unsure = []
    for code, count in zip(high_codes, counts[::-1]):
        if (verdict := _is_code(code, count, rest, column)) is None:
            unsure.append(int(code))
        elif verdict:
            far.append(code)
    if counts[np.isin(values, far)].sum() > counts.sum() / 2:
        note = (
            f"Most values are {values[counts.argmax()]:g}, which looks like a code. It is kept as a number, "
            "and gets no advice; 'missing_codes' would drop it."
        )
        return column.update_entry(note=note, doubt="non_answers", background=True)
    column = column.dropping(far, "they look like a code, far outside the other values")
    if not unsure:
        return column
    return column.update_entry(
        question=Question(
            f"In '{column.name}', is {', '.join(map(str, unsure))} a code for no answer?",
            {"missing_codes": {column.name: [*map(int, far), *unsure]}},
            "If it is a real value, leave it out of the list.",
        )
    )


def _is_code(code: float, count: int, rest: np.ndarray, column: Column) -> bool | None:
    """Whether a number such as 999, above all the others, is a code. None when it could be either."""
    ratio = code / max(rest[-1], 1e-9)
    is_money = column.reads_like("money")
    if len(rest) < 10:
        # A few prices that end in nine may well go on to 999.
        if (np.ceil(rest) % 10 == 9).mean() > 0.6 or ratio < 2 or (is_money and ratio < 8):
            return False
        return True if ratio >= (100 if is_money else 8) else None
    if ratio > 5 or (code > 90_000 and ratio > 1.1):
        return True
    # On a 0-100 slider 99 is an answer. A code is a spike that stands well clear of the highest real values.
    stands_clear = count >= 3 and code - rest[-1] > max(8 * (rest[-1] - rest[-6]) / 5, 0.15 * np.ptp(rest))
    return None if stands_clear and is_money else bool(stands_clear and code % 100 >= 97)


def without_end_codes(columns: Sequence[Column], others: Sequence[np.ndarray]) -> Columns:
    """The unlabelled short scales without any end code, such as 0 or 6 beside 1-5, that is no point."""
    found = {column.name: column for column in columns}
    if not any({column.tally[0][0], column.tally[0][-1]} & {*SUSPECT_ENDS, 5} for column in columns):
        return found
    scores: dict[str, np.ndarray] = {}
    for run in runs(columns):
        inner = [_without(c.values, *{c.tally[0][-1]} & {*SUSPECT_ENDS}) for c in run]
        scores |= zip((column.name for column in run), references(inner, others))
    for tops in ((5, 6), (7, 8), (10, 11)):
        battery = [name for name, column in found.items() if column.tally[0][-1] in tops]
        for code in (0, *{*tops} & {*SUSPECT_ENDS, 5}):
            found |= _judged([found[name] for name in battery], code, scores)
    return found


def _without(values: np.ndarray, top: float = 0) -> np.ndarray:
    """The evidence that is left without the ends in doubt: zero, and perhaps the top."""
    values = some_rows(values)
    return np.where((values == 0) | (values == top), np.nan, values)


def _judged(battery: list[Column], code: int, scores: dict[str, np.ndarray]) -> Columns:
    """The battery without an end code, if its columns together show that it is no answer."""
    end, neighbour = (0, 1) if code == 0 else (-1, code - 1)
    having = [
        column
        for column in battery
        if column.tally[0][end] == code and not column.stated.is_settled
        if code != 0 or not column.reads_like("recommendation")
    ]
    if not having:
        return {}
    verdicts, odds = zip(*(_judge(column, code, neighbour, scores[column.name]) for column in having))
    breaks, follows = (
        [c for c, verdict in zip(having, verdicts) if verdict == kind] for kind in (BREAKS, FOLLOWS)
    )
    lacking = sum(column.tally[0][end] == neighbour for column in battery) * (code in SUSPECT_ENDS)
    if _is_only_ragged(code, having, breaks, follows):
        return {}
    # A code that most of the battery lacks, or that makes a scale of twelve points, starts under suspicion.
    is_odd_one = lacking >= 2 * len(having) or (code == 11 and having[0].tally[0][0] == 0)
    has_backing = len(having) > 1 or is_odd_one or (code == 11 and having[0].reads_like("recommendation"))
    is_likely = sum(odds) > (0 if is_odd_one else POOLED_ODDS) and len(follows) <= len(having) / 4
    is_pooled = code in SUSPECT_ENDS and has_backing and is_likely
    if is_pooled or len(breaks) >= max(2, 2 * len(follows)):
        stems, most = set(map(stem, breaks or having)), max(column.share(code) for column in breaks or having)
        return {
            column.name: column.dropping(
                [code], "across the battery this end code breaks the trend of the scale"
            )
            for column, verdict in zip(having, verdicts)
            if verdict != FOLLOWS or (stem(column) in stems and column.share(code) <= most)
        }
    if is_odd_one and code != 0 and sum(odds) > -POOLED_ODDS:
        breaks = [column for column, verdict in zip(having, verdicts) if verdict in (BREAKS, UNCLEAR)]
    apart = [column for column in having if lacking >= 2 and _stands_apart(column, code, neighbour)]
    found = {
        column.name: column.dropping([code], "they lie just off the battery's scale") for column in apart
    }
    # A lone break is worth a question only at a suspect end. At zero, counts often jump by nature.
    if len(breaks) > 1 or (code in SUSPECT_ENDS and (code != 0 or (lacking and not follows))):
        question = _question(code, breaks, follows)
        return {column.name: column.update_entry(question=question) for column in breaks} | found
    return found


def _judge(column: Column, code: int, neighbour: int, reference: np.ndarray) -> tuple[str, float]:
    inner = _without(column.values, column.tally[0][-1])
    return Trend.of(inner, reference).judge_end(some_rows(column.values) == code, neighbour)


def _is_only_ragged(code: int, having: list[Column], breaks: list[Column], follows: list[Column]) -> bool:
    """The zero of a long scale is often ragged, and so is an end that most of one question's items follow."""
    if code == 0 and having[0].tally[0][-1] >= 10:
        return len(breaks) <= len(having) / 2
    return len(follows) > len(breaks) and len({*map(stem, follows + breaks)} - {""}) == 1


def _stands_apart(column: Column, code: int, neighbour: int) -> bool:
    """Whether a code is far too rare, or far too common, to be the next point of a scale."""
    own, beside, further = (column.share(point) for point in (code, neighbour, 2 * neighbour - code))
    is_spike = code == 0 and own > 0.15 and own > 2.5 * beside and beside < further
    return is_spike or (beside >= 0.08 and own <= beside / 20)


def _question(code: int, breaks: list[Column], follows: list[Column]) -> Question:
    def listed(column: Column, codes: list[int]) -> list[object]:
        return [*(int(c) for c in column.entry.non_answers if not isinstance(c, str)), *codes]

    return Question(
        f"The code {code} breaks the trend in {format_names((c.name for c in breaks), 4)}"
        + (f", and follows it in {len(follows)} other column(s)" if follows else "")
        + ". Does it mean no answer?",
        {"missing_codes": {column.name: listed(column, [code]) for column in breaks}},
        f"Where {code} is a real answer, leave it out of the list.",
    )

"""Finds the outcome, the thing in it to explain, and which of its ends is the good one."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kda_helpers import limits
from kda_helpers.codebook.entry import ANSWER_KINDS, CATEGORY, DATE, EMPTY, OUTCOME, RATING, YES_NO, Question
from kda_helpers.config.study import Study
from kda_helpers.core.variable import POOLED_LEVEL
from kda_helpers.errors import InputError, format_names, format_unknown_name
from kda_helpers.inference.associations import DECISIVE, standardised
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.columns.categories import levels_of, pool_rare, regrouped
from kda_helpers.inference.roles.assignment import Roles
from kda_helpers.inference.roles.composites import is_grouping
from kda_helpers.io.stacking import find_grid
from kda_helpers.lexicon.keywords import has_keyword, is_answer_keyword, is_non_answer
from kda_helpers.lexicon.normalization import count_common_prefix, normalize_key, normalize_name

_PIECES = re.compile(r"(?:[a-z0-9]+|\S) ?")  # words, or the signs of a script that has no spaces
_STACKS = ["{question}, {brand}", "{question} - {brand}", "{question}: {brand}", "{question} [{brand}]"]
_STACKS += ["{question} ({brand})", "{question}_{brand}", "{question}.{brand}", "{question} {brand}"]
_STACKS += [
    stack.replace("question", "_").replace("brand", "question").replace("{_}", "{brand}") for stack in _STACKS
]


def verdicts(columns: Sequence[Column]) -> list[Column]:
    """Those worded as a verdict on the whole. A series that each judge one thing are ratings."""
    worded = [c for c in columns if c.reads_like("verdict") or c.reads_like("recommendation")]
    texts = [_PIECES.findall(normalize_name(column.entry.label or column.name)) for column in worded[:200]]
    series = {column.name for column, own in zip(worded, texts) if _is_of_series(own, texts)}
    return [column for column in worded if column.name not in series]


def _is_of_series(own: list[str], texts: list[list[str]]) -> bool:
    """Whether others open or close with the same verdict, and differ only in what it is about."""
    fellows = 1 if has_keyword("aspect", "".join(own)) else 2
    for turn in (1, -1):
        pieces = [[piece.strip() for piece in text[::turn]] for text in (own, *texts)]
        shared = Counter(count_common_prefix(pieces[0], other) for other in pieces[1:])
        for length, count in shared.items():
            is_about = 0 < length < len(own) and not pieces[0][length].isdigit()
            if is_about and count >= fellows and _is_verdict("".join(own[::turn][:length][::turn]).strip()):
                return True
    return False


def _is_verdict(text: str) -> bool:
    return has_keyword("verdict", text) or has_keyword("recommendation", text)


def infer_outcome(roles: Roles, columns: Columns, study: Study) -> None:
    """The one column that reads like a verdict. With none, or several, the user is asked."""
    usable = [c for name, c in columns.items() if name not in roles and c.kind in ANSWER_KINDS]
    usable = [c for c in usable if not c.reads_like("identifier") and not c.reads_like("metadata")]
    found = verdicts(usable) or [column for column in usable if column.reads_like("own_verdict")]
    if 1 < len(found) <= 10:
        found = [
            c
            for c in found
            if not any(len(c.tally[0]) < len(o.tally[0]) and is_grouping(c, o) for o in found)
        ]
    if not found and study.text:
        found = [column for column in usable if column.reads_like("likely_outcome")]
    if len(found) == 1:
        return roles.give(found[0].name, OUTCOME, "the one column that reads like an outcome")
    likely = found or [c for c in usable[::-1] if c.reads_like("likely_outcome") or c.reads_like("whole")]
    likely = likely or [column for column in usable[::-1] if column.kind == RATING]
    names = [column.name for column in likely or [c for c in usable[::-1] if c.entry.is_ordered] or usable]
    if not names:
        listed = format_names(columns, 5)
        raise InputError(f"No column holds answers that could be the outcome. The columns read are {listed}.")
    data = shlex.quote(str(study.data[0])) if study.data else "survey.csv"
    if stack := None if study.stack else _likely_stack(list(columns)):
        text = "The file has each question once a brand. Should it be stacked, to a row a person and brand?"
        settings, option = {"stack": stack}, ("STACK", "--stack", shlex.quote(stack))
    else:
        problem = (
            "Several columns read like the outcome" if found else "No column clearly reads like the outcome"
        )
        text = f"{problem}. The likeliest: {format_names(names, 5)}. Which is it?"
        settings, option = {"outcome": names[0]}, ("OUTCOME", "--outcome", shlex.quote(names[0]))
    commands = f"Or run: make report DATA={data} {option[0]}={option[2]}\n"
    commands += f"or: kda report {data} {option[1]} {option[2]}"
    return roles.questions.append(Question(text, settings, commands))


def _likely_stack(names: list[str]) -> str | None:
    """The pattern of a grid in which one question, and no brand, reads like an outcome."""
    sizes = {}
    for pattern in _STACKS:
        grid = find_grid(names[:2000], pattern, "brand")
        questions, brands = ({cell[side] for cell in grid} for side in (0, 1))
        is_full = len(questions) >= 3 and len(grid) >= 0.7 * len(questions) * len(brands)
        if is_full and any(_is_verdict(q) or has_keyword("likely_outcome", q) for q in questions):
            sizes[pattern] = len(grid) - sum(map(_is_verdict, brands))
    return max(sizes, key=sizes.__getitem__, default=None)


def with_good_end(column: Column, ratings: Sequence[Column], is_stated: bool) -> Column:
    """The outcome with its good end: by its words, or else as the ratings point. A clash is asked about."""
    if column.kind == CATEGORY or is_stated or column.entry.is_evaluative or len(column.tally[0]) < 2:
        return column
    by_name = (
        -1
        if column.reads_like("unwanted")
        else int(_is_verdict(column.name) or _is_verdict(column.entry.label))
    )
    pointed = _ratings_point(column.values, ratings)
    if (
        by_name
        and pointed == -by_name
        and (by_name < 0 or all(rating.entry.is_evaluative for rating in ratings))
    ):
        low_is_good = [rating.name for rating in ratings if rating.entry.good_end < 0]
        question = Question(
            f"Better ratings go with {'more' if pointed > 0 else 'less'} of '{column.name}', though its name "
            f"suggests the opposite. Is its {'high' if pointed > 0 else 'low'} end the good one?",
            {"lower_is_better": [*low_is_good, *[column.name][: pointed < 0]]},
            "The list names every column whose low end is the good one.",
        )
        return column.update_entry(question=question)
    if by_name < 0:
        return column.update_entry("its name says that less of it is better", good_end=-1)
    if not by_name and pointed < 0 and column.entry.good_end > 0:
        return column.update_entry("better ratings go with less of it", doubt="good_end", good_end=-1)
    return column


def _ratings_point(values: np.ndarray, ratings: Sequence[Column]) -> int:
    """1 if better ratings clearly go with higher values, -1 if with lower, and otherwise 0."""
    if len(ratings) < 2:
        return 0
    table = standardised([values, *(rating.values * rating.entry.good_end for rating in ratings[:100])])
    links = table[:, 0] @ table[:, 1:] / np.sqrt(len(table))
    rising, falling = (links > DECISIVE - 1).sum(), (links < 1 - DECISIVE).sum()
    overall = links.sum() / max(table[:, 1:].sum(axis=1).std(), 1e-9)
    return (
        int(np.sign(overall))
        if abs(overall) > DECISIVE and min(rising, falling) <= max(rising, falling) / 4
        else 0
    )


def targets(column: Column, ratings: Sequence[Column], study: Study, is_stated: bool) -> list[Column]:
    """The things to explain. An unordered outcome of three or more classes gives one for each class."""
    if column.kind not in ANSWER_KINDS:
        holds = {EMPTY: "is blank throughout", DATE: "holds dates"}.get(column.kind, "holds free text")
        raise InputError(f"The outcome '{column.name}' {holds}. Choose a rating, a number or a choice.")
    if column.kind == CATEGORY:
        column = _without_non_answers(column, study)
    distinct = column.tally[0]
    if len(distinct) < 2:
        raise InputError(
            f"The outcome '{column.name}' is constant, so there is nothing to explain. Choose another."
        )
    if column.kind == CATEGORY:
        return _classes(column, ratings, study, is_stated)
    if len(distinct) == 2 or study.event is not None:
        return [_two_valued(column, study)]
    entry = column.entry
    is_nps = column.kind == RATING and column.reads_like("recommendation") and entry.good_end > 0
    return [column.update_entry(is_recommendation=is_nps and entry.high == 10 and entry.low in (0, 1))]


def _two_valued(column: Column, study: Study) -> Column:
    entry, distinct = column.entry, column.tally[0].tolist()
    event = distinct[-1 if entry.good_end > 0 or column.kind == YES_NO else 0]
    if study.event is not None:
        choices = {normalize_key(value): value for value in distinct} | {
            normalize_key(entry.format_value(value)): value for value in distinct
        }
        choices |= {word: value for word, value in entry.words.items() if value in distinct}
        if normalize_key(study.event) not in choices:
            raise InputError(
                format_unknown_name("event", str(study.event), map(entry.format_value, distinct[:50]))
            )
        event = choices[normalize_key(study.event)]
    return _indicator(column, event, entry.good_end * (-1 if event == distinct[0] else 1))


def _indicator(column: Column, event: float, good_end: int) -> Column:
    others = [value for value in column.tally[0].tolist() if value != event]
    answers = {
        0.0: column.entry.format_value(others[0]) if len(others) == 1 else "any other answer",
        1.0: column.entry.format_value(event),
    }
    return column.update_entry(
        event=float(event), kind=YES_NO, low=0.0, high=1.0, answers=answers, good_end=good_end
    )


def _without_non_answers(column: Column, study: Study) -> Column:
    levels = levels_of(column)
    real = [
        level
        for level in levels
        if not is_non_answer(level) or normalize_key(level) == normalize_key(study.event)
    ]
    if len(real) == len(levels):
        return column
    column = regrouped(column, [real.index(level) if level in real else None for level in levels], real)
    return column.update_entry(note=f"{format_names(sorted(set(levels) - set(real)))} is treated as missing.")


def _classes(column: Column, ratings: Sequence[Column], study: Study, is_stated: bool) -> list[Column]:
    if len(column.tally[0]) > 2 and study.event is None:
        column = pool_rare(column, np.ones(len(column.values), dtype=bool), study.min_level)
    levels, (seen, sizes) = levels_of(column), column.tally
    chosen = [
        int(level) for level in seen[np.argsort(-sizes, kind="stable")] if levels[int(level)] != POOLED_LEVEL
    ]
    goodness = [is_answer_keyword("wanted", level) - is_answer_keyword("unwanted", level) for level in levels]
    if len(levels) == 2:
        return [_one_of_two(column, goodness, ratings, study, is_stated)]
    if study.event is not None:
        chosen = [_stated_event(levels, study)]
    if not chosen:
        raise InputError(f"Every answer to '{column.name}' is rare. Choose another outcome.")
    limits.check_limit(
        len(chosen),
        limits.MAX_CLASSES,
        f"classes in the outcome '{column.name}'",
        "Set 'event' to one of them.",
    )
    found = [
        _indicator(column, level, -1 if goodness[level] < 0 else column.entry.good_end) for level in chosen
    ]
    return (
        [t.update_entry(name=f"{column.name}={t.entry.format_value(1)}") for t in found]
        if len(found) > 1
        else found
    )


def _stated_event(levels: list[str], study: Study) -> int:
    if normalize_key(study.event) not in map(normalize_key, levels):
        raise InputError(format_unknown_name("event", str(study.event), levels))
    return [normalize_key(level) for level in levels].index(normalize_key(study.event))


def _one_of_two(
    column: Column, goodness: list[int], ratings: Sequence[Column], study: Study, is_stated: bool
) -> Column:
    """The unwanted class, if the words or the name show that there is one, and otherwise the wanted."""
    worded = int(np.sign(goodness[1] - goodness[0]))
    second_is_better = worded or _ratings_point(column.values, ratings)
    has_unwanted = min(goodness) < 0 or column.reads_like("unwanted")
    if study.event is not None:
        event = _stated_event(levels_of(column), study)
    else:
        event = int(second_is_better < 0 if has_unwanted and second_is_better else worded >= 0)
    good_end = second_is_better * (1 if event else -1) or (-1 if has_unwanted else 1)
    if is_stated and (column.entry.good_end < 0 or not worded):
        good_end = column.entry.good_end
    target = _indicator(column, event, good_end)
    if has_unwanted and not second_is_better and study.event is None and not is_stated:
        text = f"Which answer to '{column.name}' is the unwanted one, of {format_names(levels_of(column))}?"
        return target.update_entry(
            question=Question(text, {"event": levels_of(column)[column.tally[1].argmin()]})
        )
    why = f"'{target.entry.format_value(1)}' is explained, and is {'wanted' if good_end > 0 else 'unwanted'}"
    return replace(target, unordered=()).update_entry(
        why, doubt="good_end" if good_end < 0 and not (worded or has_unwanted or is_stated) else ""
    )

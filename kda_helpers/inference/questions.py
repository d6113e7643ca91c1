"""Questions about the order of unknown answers, and the one message that holds all the questions."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kda_helpers.codebook.entry import Question
from kda_helpers.config.project import STUDY_FILE_PLACEHOLDER
from kda_helpers.errors import format_names
from kda_helpers.inference.associations import some_rows, standardised
from kda_helpers.inference.column import Column
from kda_helpers.inference.columns.text_answers import known_part
from kda_helpers.lexicon import scales
from kda_helpers.lexicon.normalization import normalize_key

CLEAR_LINK = 4.0  # an F ratio


def orders_in_doubt(
    used: Sequence[Column], guides: Sequence[Column], outcomes: list[str]
) -> dict[str, Question]:
    """A question for each battery whose answers may have an order, if that would change the answer.

    `guides` are the ordered columns, the outcome or else ratings, by which an order is suggested.
    """
    batteries = defaultdict(list)
    for column in used:
        if column.unordered:
            batteries[column.unordered].append(column)
    guide = standardised([c.values * c.entry.good_end for c in guides]).mean(axis=1) if guides else None
    found: dict[str, Question] = {}
    for answers, battery in batteries.items():
        chosen = np.array(
            [
                [some_rows(c.entry.match_answers(c.cells.raw, (normalize_key(a),))) for a in answers]
                for c in battery
            ]
        )
        known, is_outcome = (
            known_part(list(answers), min(2, len(answers) - 3)),
            any(c.name in outcomes for c in battery),
        )
        if known or is_outcome or (len(battery) > 1 and _may_be_scale(chosen, guide)):
            order = _likeliest_order(answers, known, _means(chosen, guide))
            names = [column.name for column in battery]
            question = Question(
                f"In what order, from worst to best, are the answers to {format_names(names, 4)}? "
                f"Perhaps: {' | '.join(order)}.",
                {"scales": dict.fromkeys(names, order)},
                "If they have no order, list the columns under 'categorical' instead.",
            )
            found |= dict.fromkeys(names, question)
    return found


def _may_be_scale(chosen: np.ndarray, guide: np.ndarray | None) -> bool:
    """Choices that exclude each other are no ratings, and an order with no link changes nothing."""
    if (chosen[0] & chosen[1]).sum() < 0.02 * chosen[0].sum():
        return False
    if guide is None or not guide.std():
        return True
    sizes, sums = chosen.sum(axis=2), chosen @ (guide / guide.std())
    return bool(((sums**2 / np.maximum(sizes, 1)).sum(axis=1) / (chosen.shape[1] - 1)).max() > CLEAR_LINK)


def _means(chosen: np.ndarray, guide: np.ndarray | None) -> np.ndarray:
    """How well those who gave each answer stand on the guide, or with none on the battery itself."""
    times = chosen.sum(axis=0).astype(float)
    if guide is None:
        scaled = times / np.sqrt(
            np.maximum(times.sum(axis=1, keepdims=True), 1) * np.maximum(times.sum(axis=0), 1)
        )
        return np.linalg.svd(scaled, full_matrices=False)[0][:, 1] / np.sqrt(np.maximum(times.sum(axis=1), 1))
    # The columns that go most closely with the guide show the order best.
    strength = ((chosen @ guide) ** 2 / np.maximum(chosen.sum(axis=2), 1)).sum(axis=1) + 1e-9
    return strength @ (chosen @ guide) / np.maximum(strength @ chosen.sum(axis=2), 1e-9)


def _likeliest_order(answers: tuple[str, ...], known: list[str], means: np.ndarray) -> list[str]:
    standing = dict(zip(answers, means))
    if not known:
        return sorted(answers, key=standing.__getitem__)
    order = list(known)
    for answer in (answer for answer in answers if answer not in known):
        lacks_bottom = scales.get_polarity(order[0]) >= 0 and order[0] in known
        order.insert(
            0 if lacks_bottom else sum(standing[other] < standing[answer] for other in order), answer
        )
    return order


def format_questions(questions: Sequence[Question]) -> str:
    """Every question, with lines that can all be pasted together."""
    lines, written = [], set()
    for number, question in enumerate(questions, 1):
        lines.append(f"{f'{number}. ' if len(questions) > 1 else ''}{question.text}")
        for setting, value in question.suggested_settings.items():
            if isinstance(value, Mapping):
                lines += [f"    {setting}.{_toml(name)} = {_toml(own)}" for name, own in value.items()]
            elif setting not in written:
                written.add(setting)
                lines.append(f"    {setting} = {_toml(_gathered(questions, setting))}")
        lines += [f"  {line}" for line in question.alternative.splitlines()]
    count = "One thing needs" if len(questions) == 1 else f"{len(questions)} things need"
    opening = f"{count} your answer. Check the indented lines, and paste them at the top of the study file"
    return "\n".join([f"{opening} ({STUDY_FILE_PLACEHOLDER}).", *lines])


def _gathered(questions: Sequence[Question], setting: str) -> Any:
    values = [
        question.suggested_settings[setting]
        for question in questions
        if setting in question.suggested_settings
    ]
    return (
        list(dict.fromkeys(name for names in values for name in names))
        if isinstance(values[0], list)
        else values[0]
    )


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)

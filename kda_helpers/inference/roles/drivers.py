"""Infers which of the remaining columns are drivers, and sets each of the others aside with its reason."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import NormalDist

import numpy as np

from kda_helpers import limits
from kda_helpers.codebook.entry import (
    ANSWER_KINDS,
    CATEGORY,
    CONTROL,
    DRIVER,
    MULTI_SELECT,
    NUMBER,
    RATING,
    UNUSED,
    YES_NO,
)
from kda_helpers.inference.associations import correlations, links_with, runs
from kda_helpers.inference.batteries import by_stem, stem
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.columns.categories import MOST_LEVELS
from kda_helpers.inference.roles import composites
from kda_helpers.inference.roles.assignment import Roles
from kda_helpers.inference.roles.expectations import MIRRORS, mirrored
from kda_helpers.inference.roles.outcome import verdicts
from kda_helpers.lexicon.keywords import has_keyword

WIDE = 25
COHESION = 0.2
LEAST_TICKS = 10
CASES_A_RATING, CASES_A_COLUMN = 3, 5
ALWAYS_CARRIED = 10
Reasons = Mapping[str, str | None]


def infer_drivers(roles: Roles, columns: Columns, outcomes: Sequence[Column]) -> None:
    """Each step sees only the columns that the earlier ones have left."""
    steps: list[Callable[[list[Column]], Reasons]] = [
        lambda left: {column.name: _no_answers(column) for column in left},
        lambda left: _about_the_respondent(left, columns),
        lambda left: {c.name: "a recoding of the outcome" for c in left if recodes(c, outcomes)},
        lambda left: composites.composites(
            left, [*outcomes, *(columns[name] for name in roles.having(DRIVER))]
        ),
        _codes_in_a_wide_file,
        lambda left: {c.name: MIRRORS for battery, _ in mirrored(left, outcomes) for c in battery},
        lambda left: restatements(left, outcomes, roles),
        lambda left: {column.name: _too_rare(column) for column in left},
    ]
    for step in steps:
        for name, reason in step([column for name, column in columns.items() if name not in roles]).items():
            if reason:
                roles.give(name, UNUSED, reason)
    for name, column in columns.items():
        if name not in roles:
            roles.give(name, DRIVER, f"a {column.kind} with no other role")


def _no_answers(column: Column) -> str | None:
    if column.kind not in ANSWER_KINDS:
        return (
            "each option is read as its own yes/no"
            if column.kind == MULTI_SELECT
            else "it holds no answers to rank"
        )
    values, counts = column.tally
    if len(values) < 2:
        return "it is constant"
    if column.kind in (RATING, YES_NO):
        return None
    is_amount = any(map(column.reads_like, ("money", "amount", "count")))
    if column.kind == CATEGORY or column.is_whole:
        rows = column.values[~np.isnan(column.values)]
        is_serial = counts.max() == 1 and len(values) >= 20 and column.kind == NUMBER and not is_amount
        is_serial = is_serial and (
            np.ptp(values) < 1.25 * counts.sum() or abs(np.sign(np.diff(rows)).mean()) == 1
        )
        named = ("identifier", "respondent", *(["unit"] if column.kind == NUMBER else []))
        if is_serial or any(has_keyword(kind, column.name) for kind in named):
            return "an identifier or a code"
    if column.kind == CATEGORY and column.reads_like("named_segment"):
        return "a grouping; name it under 'segments' to compare its groups"
    return "it has too many different answers" if column.kind == CATEGORY and len(values) > 50 else None


def describes_respondent(column: Column) -> bool:
    """Whether it is a fact such as age, which nobody can act on."""
    return not column.is_rated and (column.reads_like("demographic") or column.reads_like("income"))


def _about_the_respondent(left: list[Column], columns: Columns) -> Reasons:
    found = {c.name: "survey metadata" for c in left if c.reads_like("metadata") and not c.is_rated}
    if sum(column.kind == RATING for column in left) < 3:
        return found
    # One telling option gives away the rest, as in a list of ethnic groups.
    lists = {
        stem(c)
        for c in columns.values()
        if c.kind == YES_NO and c.entry.pattern is None and describes_respondent(c)
    }
    for column in left:
        is_pay = column.kind == NUMBER and len(column.tally[0]) > 20 and not column.reads_like("demographic")
        if (describes_respondent(column) and not is_pay) or (
            column.kind == YES_NO and stem(column) in lists - {""} and stem(column)[-1].isdigit()
        ):
            found[column.name] = "it describes the respondent; name it under 'controls' to hold it fixed"
    return found


def recodes(column: Column, outcomes: Sequence[Column]) -> bool:
    """Whether it is a grouping of an outcome, or an outcome is a grouping of it."""
    return any(
        composites.is_grouping(column, outcome)
        or (
            outcome.kind in (YES_NO, CATEGORY)
            and column.kind != CATEGORY
            and composites.is_grouping(outcome, column, 0.02)
        )
        for outcome in outcomes
    )


def _codes_in_a_wide_file(left: list[Column]) -> Reasons:
    """A wide file of bare codes has many that only look like numbers. Its batteries can still be told."""
    if len(left) <= WIDE:
        return {}
    by_scale = defaultdict(list)
    for column in left:
        if column.kind == YES_NO or (column.kind == RATING and column.entry.high - column.entry.low > 3):
            by_scale[column.entry.low, column.entry.high].append(column)
    core: set[str] = set()
    for battery in (run for alike in by_scale.values() if len(alike) >= 5 for run in runs(alike)):
        likeness = np.abs(correlations([column.values for column in battery]))
        closeness = np.median(np.sort(likeness)[:, -6:-1], axis=1)
        if np.median(closeness) > COHESION:
            core.update(column.name for column, close in zip(battery, closeness) if close > COHESION / 2)
    bare = {
        column.name
        for column in left
        if column.name not in core and not column.entry.is_evaluative and column.kind != YES_NO
        if column.kind == CATEGORY or (column.is_whole and not column.entry.answers)
        if not (
            column.kind == NUMBER
            and len(column.tally[0]) > 11
            and any(map(column.reads_like, ("money", "amount", "count")))
        )
    }
    is_coded = bool(core) and sum(column.kind != CATEGORY and column.name in bare for column in left) >= 6
    reason = "a code outside the rating batteries of a wide file"
    return {column.name: reason for column in left if is_coded and column.name in bare}


def restatements(left: Sequence[Column], outcomes: Sequence[Column], roles: Roles) -> dict[str, str]:
    """The columns that ask the outcome again, by their wording or by their values."""
    answers = [column for column in left if column.kind != NUMBER or len(column.tally[0]) <= 101]
    worded = [*verdicts(answers), *(column for column in answers if column.reads_like("loyalty"))]
    taken = {column.name for column in worded}
    ratings = [column for column in left if column.kind == RATING and column.name not in taken]
    if (parts := [c for c in worded if _judges_a_part(c)]) and outcomes and ratings:
        links = np.abs(links_with(outcomes[0].values, [column.values for column in parts + ratings]))
        weak = {column.name for column, link in zip(parts, links) if link < 0.9 * links[len(parts) :].max()}
        worded = [column for column in worded if column.name not in weak]
    found = {column.name: "another overall verdict, which restates the outcome" for column in worded}
    for battery in by_stem(column for column in left if column.kind == RATING).values():
        if len(battery) / 3 <= sum(column.name in found for column in battery) < len(battery) <= 8:
            likeness = correlations([column.values for column in battery])[[c.name in found for c in battery]]
            close = [
                column for column, link in zip(battery, likeness.max(axis=0)) if link > composites.NEAR_TWIN
            ]
            found |= {
                c.name: "an item of a scale that restates the outcome" for c in close if c.name not in found
            }
    ratings = [column for column in ratings if column.name not in found]
    if outcomes and (restated := composites.restatement(outcomes[0], ratings)):
        name, is_worded = restated
        found[name] = "it restates the outcome: the other ratings lead to it as they do to the outcome"
        roles.doubts |= {} if is_worded else {name: "restatement"}
    return found


def _judges_a_part(column: Column) -> bool:
    texts = [text for text in column.entry.wording if has_keyword("verdict", text)]
    return bool(texts) and all(has_keyword("aspect", text) for text in texts)


def _too_rare(column: Column) -> str | None:
    counts = column.tally[1]
    few = counts.sum() - counts.max()
    is_rare = column.kind in (YES_NO, CATEGORY) and few < min(LEAST_TICKS, max(2, 0.05 * counts.sum()))
    return "too few people differ on it" if is_rare else None


def beyond_the_sample(
    roles: Roles, columns: Columns, inferred: list[str], cases: int, outcome: np.ndarray
) -> dict[str, str]:
    """The inferred drivers that so many cases cannot carry. Ratings are kept first, categories last.

    Within a kind, those that clearly go with the `outcome` come first, so that none is lost for its place.
    """
    found = _left_over(roles, columns, inferred, cases)
    ordered = [name for name in inferred if columns[name].kind != CATEGORY]
    if not found or not ordered:
        return found
    links = np.abs(links_with(outcome, [columns[name].values for name in ordered]))
    # So strict that choosing by it lets noise in no more often than the report's own test would.
    least = NormalDist().inv_cdf(1 - 0.005 / len(ordered)) / np.sqrt(np.isfinite(outcome).sum())
    clear = {name: link for name, link in zip(ordered, links) if link > least}
    return _left_over(roles, columns, sorted(inferred, key=lambda name: -clear.get(name, 0)), cases)


def _left_over(roles: Roles, columns: Columns, inferred: list[str], cases: int) -> dict[str, str]:
    def width(name: str) -> int:
        return min(MOST_LEVELS, len(columns[name].tally[0]) - 1) if columns[name].kind == CATEGORY else 1

    if (rows := len(next(iter(columns.values())).values)) < ALWAYS_CARRIED:
        return {}  # too few for any analysis, which is said later
    found: dict[str, str] = {}
    fixed = {*roles.having(DRIVER), *roles.having(CONTROL)} - set(inferred)
    used, count = sum(map(width, fixed)), len(fixed)
    floor = min(ALWAYS_CARRIED, rows // 3)
    questions = defaultdict(list)
    for name in sorted(
        inferred, key=lambda name: (RATING, YES_NO, NUMBER, CATEGORY).index(columns[name].kind)
    ):
        questions[columns[name].entry.source].append(name)
    for names in sorted(
        questions.values(), key=lambda names: len(names) > 1 or columns[names[0]].kind == CATEGORY
    ):
        each = CASES_A_RATING if columns[names[0]].kind == RATING else CASES_A_COLUMN
        needed = used + sum(map(width, names))
        if needed > max(floor, cases // each):
            found |= dict.fromkeys(names, f"{cases:,} cases cannot carry more drivers; name it to include it")
        elif needed > limits.MAX_MODEL_COLUMNS or count + len(names) > limits.MAX_DRIVERS:
            found |= dict.fromkeys(names, "the model is at its limit of drivers; name it to include it")
        else:
            used, count = needed, count + len(names)
    return found

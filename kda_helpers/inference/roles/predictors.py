"""Settles which drivers and controls can enter a model, given the rows that have the outcome."""

from collections import ChainMap
from collections.abc import Mapping

import numpy as np

from kda_helpers import limits
from kda_helpers.codebook.entry import ANSWER_KINDS, CATEGORY, CONTROL, DATE, DRIVER, EMPTY, OUTCOME, YES_NO
from kda_helpers.config.study import Study
from kda_helpers.errors import InputError, format_names
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.columns.categories import levels_of, pool_rare
from kda_helpers.inference.roles.assignment import IN_SHEET, NAMED, Roles
from kda_helpers.inference.roles.drivers import beyond_the_sample, describes_respondent
from kda_helpers.inference.roles.routing import Filters

FEWEST_ASKED = 30


def settle_predictors(
    roles: Roles, columns: Columns, groupings: Columns, targets: list[Column], rows: np.ndarray, study: Study
) -> list[str]:
    """Pool rare levels, find who was asked, and set aside what cannot be used. Returns notes on those."""
    filters = Filters((columns | groupings).values(), rows)
    aside: dict[str, str] = {}
    for role in (DRIVER, CONTROL):
        for name in roles.having(role):
            column = _pooled(columns[name], role, rows, study.min_base if len(roles.given[name]) > 1 else 0)
            if study.missing != "complete" and column.entry.is_ordered and (route := filters.of(column)):
                column = column.update_entry(
                    f"only some were asked it, depending on '{route[0]}'", skip_logic=route
                )
            columns[name] = column
            kept_anyway = study.missing == "complete" and roles.given[name][role] == NAMED
            if reason := _obstacle(column, ChainMap(groupings, columns), roles, rows, kept_anyway, study):
                roles.set_aside(name, role, aside.setdefault(name, reason))
    inferred = [name for name in roles.having(DRIVER) if roles.given[name][DRIVER] not in (NAMED, IN_SHEET)]
    outcome = np.where(rows, targets[0].values, np.nan) if targets else np.zeros(len(rows))
    for name, reason in beyond_the_sample(roles, columns, inferred, _cases(targets, rows), outcome).items():
        roles.set_aside(name, DRIVER, aside.setdefault(name, reason))
    predictors = roles.having(DRIVER) + roles.having(CONTROL)
    deciding = {route[0] for name in predictors if (route := columns[name].entry.skip_logic)}
    for name in predictors:
        column = columns[name]
        is_preference = column.reads_like("ranking") or column.reads_like("stated_importance")
        inferred_fact = (
            column.entry.background or describes_respondent(column) or name in deciding or is_preference
        )
        is_fact = (
            inferred_fact and name not in study.levers
            if study.background is None
            else name in study.background
        )
        if is_fact != column.entry.background:
            columns[name] = column.update_entry(background=is_fact)
    by_reason = {
        reason: [name for name in aside if aside[name] == reason] for reason in dict.fromkeys(aside.values())
    }
    return [
        f"{format_names(names, 6)} {'is' if len(names) == 1 else 'are each'} set aside: {reason}."
        for reason, names in by_reason.items()
    ]


def _pooled(column: Column, role: str, rows: np.ndarray, least: int) -> Column:
    if column.kind not in (*ANSWER_KINDS, EMPTY):
        holds = "dates" if column.kind == DATE else "free text or identifiers"
        raise InputError(
            f"The {role} '{column.name}' holds {holds}. Remove it, or list it under 'categorical'."
        )
    if column.kind != CATEGORY:
        return column
    limits.check_limit(
        len(levels_of(column)), limits.MAX_LEVELS, f"levels in '{column.name}'", "Group them first."
    )
    return pool_rare(column, rows, least)


def _obstacle(
    column: Column,
    columns: Mapping[str, Column],
    roles: Roles,
    rows: np.ndarray,
    kept_anyway: bool,
    study: Study,
) -> str | None:
    values, entry = column.values if rows.all() else column.values[rows], column.entry
    if not np.fmin.reduce(values, initial=np.nan) < np.fmax.reduce(values, initial=np.nan):
        return "it does not vary among those who gave the outcome"
    answers, asked = np.count_nonzero(~np.isnan(values)), len(values)
    if answers == asked or kept_anyway:
        return None
    if entry.skip_logic and entry.skip_logic[0] in roles.having(OUTCOME):
        return "who was asked it depends on the outcome"
    if study.missing != "complete" and entry.is_ordered:
        route = columns[entry.skip_logic[0]].values if entry.skip_logic else None
        asked -= int(entry.get_not_asked_mask(column.cells.raw, column.values, route)[rows].sum())
    if asked < len(values) and answers < min(FEWEST_ASKED, len(values) / 2):
        return "too few people were asked it"
    whom = "rows" if asked == len(values) else "those asked"
    return f"only {answers / asked:.0%} of {whom} answer it" if answers < asked / 2 else None


def _cases(targets: list[Column], rows: np.ndarray) -> int:
    """The rows, or of a yes/no outcome those of its rarer answer."""
    if not targets or targets[0].kind != YES_NO:
        return int(rows.sum())
    events = int(np.nansum(targets[0].values[rows]))
    return min(events, int(rows.sum()) - events)

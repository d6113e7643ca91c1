"""Ties a study's names to a table's columns, and writes back what was inferred."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import numpy as np

from kda_helpers.codebook.entry import (
    CATEGORY,
    CLUSTER,
    CONTROL,
    DRIVER,
    EXPECTATION,
    MULTI_SELECT,
    NUMBER,
    OUTCOME,
    RESPONDENT,
    SEGMENT,
    STRATA,
    TEXT,
    WAVE,
    WEIGHT,
)
from kda_helpers.config.study import Answer, Study
from kda_helpers.errors import InputError, format_names, format_unknown_name
from kda_helpers.inference.column import Columns, Stated
from kda_helpers.inference.derived_entries import sources_of
from kda_helpers.inference.roles.assignment import Roles
from kda_helpers.inference.roles.expectations import expanded
from kda_helpers.io.numbers import parse_number
from kda_helpers.lexicon.normalization import format_cell, normalize_key

_KINDS = {"categorical": CATEGORY, "numeric": NUMBER, "tick_all": MULTI_SELECT, "text": TEXT}


def matching(names: Collection[str], name: str) -> list[str]:
    """The columns that one name or pattern stands for. An exact name wins."""
    if name in names:
        return [name]
    keys, wanted = _keys(tuple(names)), normalize_key(name)
    same = [column for column, own in keys if own == wanted]
    return same[:1] or [column for column, own in keys if fnmatchcase(own, wanted)]


@lru_cache(maxsize=2)
def _keys(names: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, normalize_key(name)) for name in names]


def resolve_columns(names: Collection[str], wanted: Iterable[str], setting: str) -> list[str]:
    """The same for several, of which each must stand for some."""
    found, problems = [], []
    for name in wanted:
        matches = matching(names, name)
        found += matches
        problems += [] if matches else [format_unknown_name("column", name, names)]
    if problems:
        raise InputError((f"In '{setting}': " if setting else "") + " ".join(problems[:5]))
    return list(dict.fromkeys(found))


def resolve_column(names: Collection[str], wanted: str, setting: str) -> str:
    """The same where only one column will do."""
    if len(found := resolve_columns(names, [wanted], setting)) > 1:
        raise InputError(f"'{setting or 'column'}' takes one column, and '{wanted}' matches {len(found)}.")
    return found[0]


def _by_name(names: Collection[str], entries: Mapping[str, Any], setting: str) -> dict[str, Any]:
    return {name: entries[wanted] for wanted in entries for name in resolve_columns(names, [wanted], setting)}


def with_exact_readings(names: Collection[str], study: Study) -> Study:
    """The keys that say how cells are read, with patterns expanded and names as the file spells them."""
    exact: dict[str, Any] = {
        setting: tuple(resolve_columns(names, getattr(study, setting), setting)) for setting in _KINDS
    }
    for setting in ("scales", "missing_codes"):
        if isinstance(entries := getattr(study, setting), Mapping):
            exact[setting] = _by_name(names, entries, setting)
    listed = [name for setting in _KINDS for name in exact[setting]]
    if twice := [name for name, count in Counter(listed).items() if count > 1]:
        lists = " and ".join(setting for setting in _KINDS if twice[0] in exact[setting])
        raise InputError(f"{format_names(twice)} cannot be both {lists}. Remove it from one list.")
    if study.keywords and not study.text:
        raise InputError("[keywords] needs 'text' to name the columns of comments.")
    return replace(study, **exact)


def parse_answer(text: Answer) -> Answer:
    """An answer that a user typed, in the form that entries keep: a number, or a word's key."""
    number = parse_number(text, ".")
    return normalize_key(text) if np.isnan(number) else number


def stated_readings(names: Collection[str], study: Study, sheet: Mapping[str, Stated]) -> dict[str, Stated]:
    """What the study says about each column, over what a sheet says."""
    found = dict(sheet)

    def state(name: str, **parts: Any) -> None:
        found[name] = replace(found.get(name, Stated()), **parts)

    if isinstance(codes := study.missing_codes, Mapping):
        for name, listed in codes.items():
            state(name, non_answers=tuple(map(parse_answer, listed)), is_settled=True)
    elif codes:
        for name in names:
            state(name, non_answers=(*found.get(name, Stated()).non_answers, *map(parse_answer, codes)))
    for setting, kind in _KINDS.items():
        for name in getattr(study, setting):
            state(name, kind=kind, **({"is_settled": True} if kind == NUMBER else {}))
    for name, order in study.scales.items():
        state(name, kind=None, order={normalize_key(answer): point for point, answer in enumerate(order, 1)})
    return found


def with_exact_roles(columns: Columns, study: Study) -> Study:
    """The same for all other keys, which may also name the options of a tick-all."""
    exact: dict[str, Any] = {"labels": _by_name(columns, study.labels, "labels")}

    def listed(wanted: Iterable[str], setting: str) -> tuple[str, ...]:
        found = resolve_columns(columns, wanted, setting)
        lists = {name for name in found if columns[name].kind == MULTI_SELECT}
        options = [name for name, column in columns.items() if column.entry.source in lists]
        return tuple(name for name in dict.fromkeys(found + options) if name not in lists)

    for setting in ("weight", "respondent", "wave", "cluster", "strata", "each"):
        if isinstance(name := getattr(study, setting), str):
            exact[setting] = resolve_column(columns, name, setting)
    exact["targets"] = {
        resolve_column(columns, name, "targets"): shares for name, shares in study.targets.items()
    }
    for setting in ("outcome", "controls", "background", "lower_is_better", "levers", "segments"):
        if names := getattr(study, setting):
            exact[setting] = listed(names, setting)
    if study.expectations:
        pairs = expanded(columns, study.expectations).items()
        exact["expectations"] = {
            resolve_column(columns, a, "expectations"): resolve_column(columns, b, "expectations")
            for a, b in pairs
        }
    if study.drivers:
        # A pattern such as "Q7*" means the battery, not the outcome or a control that it also fits.
        taken = {*exact.get("outcome", ()), *exact.get("controls", ()), *study.text}
        taken |= {
            exact.get("weight"),
            exact.get("respondent"),
            exact.get("cluster"),
            *exact.get("expectations", {}).values(),
            *sources_of(columns, exact.get("outcome", ())),
        }
        typed = set(map(normalize_key, study.drivers))
        exact["drivers"] = tuple(
            n for n in listed(study.drivers, "drivers") if n not in taken or normalize_key(n) in typed
        )
    exact["themes"] = {theme: listed(names, "themes") for theme, names in study.themes.items()}
    themed = [name for names in exact["themes"].values() for name in names]
    if twice := {name for name in themed if themed.count(name) > 1}:
        raise InputError(
            f"In 'themes': {format_names(sorted(twice))} is in two themes. Keep each driver in one."
        )
    return replace(study, **exact)


def resolved(study: Study, roles: Roles, columns: Columns, missing: str) -> Study:
    """The study with every inference filled in, so that it gives the same numbers again."""
    parts = (OUTCOME, DRIVER, CONTROL, EXPECTATION)
    analysed = [columns[name].entry for role in parts for name in roles.having(role)]
    grouped = [columns[name] for role in (SEGMENT, WAVE) for name in roles.having(role)]
    sources = [columns[name].entry for name in sources_of(columns, study.derive)]
    grouped += [columns[name] for name in (*study.targets, *(entry.name for entry in sources))]
    stated = study.missing_codes
    grouped += [columns[resolve_column(columns, name, "filter")] for name in study.filter]
    codes = (
        dict(stated)
        if isinstance(stated, Mapping)
        else {column.entry.source: stated for column in grouped if stated}
    )
    for entry in (entry for entry in analysed if entry.name == entry.source):
        own = stated.get(entry.name, ()) if isinstance(stated, Mapping) else stated
        numbers = [float(code) for code in entry.non_answers if not isinstance(code, str)]
        typed = [word for word in columns[entry.name].stated.non_answers if isinstance(word, str)]
        found = [*own, *(int(code) if code % 1 == 0 else code for code in numbers), *typed]
        if found:
            codes[entry.name] = tuple(
                {normalize_key(format_cell(code)): code for code in reversed(found)}.values()
            )[::-1]
    return replace(
        study,
        outcome=tuple(roles.having(OUTCOME)),
        drivers=tuple(roles.having(DRIVER)),
        controls=tuple(roles.having(CONTROL)),
        categorical=tuple(
            dict.fromkeys([*study.categorical, *(e.name for e in analysed if e.kind == CATEGORY)])
        ),
        background=tuple(entry.name for entry in analysed if entry.background),
        lower_is_better=tuple({entry.name: 0 for entry in analysed + sources if entry.good_end < 0}),
        weight=roles.one(WEIGHT) or False,
        respondent=roles.one(RESPONDENT) or False,
        segments=tuple(roles.having(SEGMENT)),
        wave=roles.one(WAVE) or False,
        cluster=roles.one(CLUSTER) or False,
        strata=roles.one(STRATA) or False,
        missing=missing,
        missing_codes=codes,
    )

"""Gives the columns that [derive] has made their place among the file's own."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from kda_helpers.codebook.entry import CONTROL, DRIVER, OUTCOME, UNUSED, WAVE, Entry
from kda_helpers.config.study import Study
from kda_helpers.inference.column import Column, Columns, Stated
from kda_helpers.inference.roles.assignment import Roles
from kda_helpers.lexicon.normalization import normalize_key


def as_made(columns: Columns, made: Mapping[str, Entry]) -> Columns:
    """Each is read as its recipe says, unless the study or a sheet gives it another kind or order."""
    found = {}
    for name, entry in made.items():
        column = columns[name]
        if column.stated.kind in (None, entry.kind) and not column.stated.order:
            own = replace(entry, label=column.entry.label)
            column = Column(own, column.cells, Stated(), column.labels, is_open=False)
        note = f"It is derived: {entry.derivation}."
        found[name] = column.update_entry(
            note=note, derived_from=entry.derived_from, derivation=entry.derivation, formula=entry.formula
        )
    return found


def sources_of(columns: Columns, names: Iterable[str]) -> list[str]:
    """Every column that these are made from, directly or not."""
    direct = [source for name in names for source in columns[name].entry.derived_from if source in columns]
    return list(dict.fromkeys([*direct, *sources_of(columns, direct)])) if direct else []


def set_sources_aside(roles: Roles, columns: Columns, study: Study) -> None:
    """Nothing is to be explained by its own source, and no answer is to be ranked twice."""
    outcomes = roles.having(OUTCOME)
    of_outcome = {*outcomes, *sources_of(columns, outcomes)}
    choosing = set(map(normalize_key, [*study.filter, *study.targets]))
    for name in reversed([name for name, column in columns.items() if column.entry.derived_from]):
        sources = sources_of(columns, [name])
        if name not in roles and of_outcome.intersection(sources) and name not in of_outcome:
            roles.give(name, UNUSED, "it is made from the outcome's answers")
        elif name not in roles and normalize_key(name) in choosing:
            roles.give(name, UNUSED, "it is made to choose or weight the rows")
        elif name not in roles or roles.given[name].keys() & {OUTCOME, DRIVER, CONTROL, WAVE}:
            for source in sources:
                roles.given.setdefault(source, {UNUSED: f"'{name}' is made from it"})

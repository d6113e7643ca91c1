"""Pairs each driver with the question that asks what people expect of it, or how much it matters to them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np

from kda_helpers.codebook.entry import DRIVER, EXPECTATION, NUMBER, RATING, UNUSED
from kda_helpers.config.study import Study
from kda_helpers.errors import InputError, format_names
from kda_helpers.inference.associations import links_with
from kda_helpers.inference.batteries import split_wording, stem
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.roles.assignment import Roles
from kda_helpers.lexicon.keywords import has_keyword
from kda_helpers.lexicon.normalization import normalize_text

MIRRORS = "an importance or expectation that mirrors another battery"
Battery = list[Column]


def item_of(name: str, label: str) -> str:
    """What a column of a battery asks about."""
    return normalize_text(label.rpartition(" - ")[2]) or split_wording(name, label)[1]


def _item(column: Column) -> str:
    return item_of(*column.entry.wording)


def mirrored(left: Sequence[Column], outcomes: Sequence[Column]) -> list[tuple[Battery, list[Battery]]]:
    """Each battery of importance or expectation ratings, with the batteries that it mirrors."""
    groups = defaultdict(list)
    for column in (column for column in left if column.kind == RATING):
        groups[stem(column) or column.name.rstrip("0123456789")].append(column)
    batteries = {shared: group for shared, group in groups.items() if len(group) >= 3}

    @cache
    def strength(shared: str) -> float:
        return float(np.abs(links_with(outcomes[0].values, [c.values for c in batteries[shared]])).mean())

    listed = {
        shared: {item for item in map(_item, battery) if item and not item.isdigit()}
        for shared, battery in batteries.items()
    }
    holding = defaultdict(list)
    for shared, items in listed.items():
        for item in items:
            holding[item].append(shared)
    found, order = [], {shared: place for place, shared in enumerate(batteries)}
    for shared, battery in batteries.items():
        common = Counter(other for item in listed[shared] for other in holding[item] if other != shared)
        twins = sorted((other for other in common if common[other] > len(battery) / 2), key=order.__getitem__)
        said = [shared, battery[0].entry.label.rpartition(" - ")[0], *battery[0].entry.answers.values()]
        is_named = has_keyword("expectation", *said) and any(
            not has_keyword("expectation", twin) for twin in twins
        )
        is_weaker = bool(outcomes) and bool(battery[0].entry.label) and len(battery) >= 5
        if twins and (is_named or (is_weaker and any(strength(shared) < strength(t) / 1.5 for t in twins))):
            found.append((battery, [batteries[twin] for twin in twins]))
    return found


def _paired(battery: Battery, twin: Battery) -> dict[str, str]:
    """By the items' wording. Where every such pair shares its number too, the rest go by their numbers."""

    def by(mark: Mapping[str, str]) -> dict[str, str]:
        times = Counter(mark.values())
        mirrors = {mark[c.name]: c.name for c in battery if mark[c.name] and times[mark[c.name]] == 2}
        return {c.name: mirrors[mark[c.name]] for c in twin if mark[c.name] in mirrors}

    worded = by({column.name: _item(column) for column in battery + twin})
    numbered = by({c.name: "".join(re.findall(r"\d+$", c.name)) for c in battery + twin})
    return numbered if worded.items() <= numbered.items() and len(battery) == len(twin) else worded


def expanded(names: Collection[str], pairs: Mapping[str, str]) -> dict[str, str]:
    """With each pair of patterns, such as `"s*" = "e*"`, replaced by the columns that agree on the star."""
    found, by_folded = {}, {name.casefold(): name for name in names}
    for driver, expectation in pairs.items():
        if driver in names or not driver.count("*") == expectation.count("*") == 1:
            found[driver] = expectation
            continue
        fits = re.compile("(.+)".join(map(re.escape, driver.split("*"))), re.IGNORECASE).fullmatch
        wanted = {name: expectation.replace("*", m[1]).casefold() for name in names if (m := fits(name))}
        matched = {name: by_folded[other] for name, other in wanted.items() if other in by_folded}
        if not matched:
            raise InputError(
                f"In 'expectations': no two columns fit '{driver}' and '{expectation}'. "
                "The star must stand for the same text in both."
            )
        found |= matched
    return found


def pair_expectations(
    roles: Roles, columns: Columns, outcomes: Sequence[Column], study: Study
) -> dict[str, str]:
    """Each driver's expectation, as stated or else inferred. Only those that have a driver keep the role."""
    pairs = dict(study.expectations or {})
    drivers = roles.having(DRIVER)
    if pairs and not pairs.keys() & set(drivers):
        raise InputError(
            f"In 'expectations': {format_names(pairs, 3)} is not among the drivers. "
            'Write each line as driver = "its expectation", or remove the table.'
        )
    for name in (
        name for pair in pairs.items() for name in pair if columns[name].kind not in (RATING, NUMBER)
    ):
        raise InputError(
            f"In 'expectations': '{name}' is not a rating or a number. "
            "Give the order of its answers under [scales], or remove its line."
        )
    if study.expectations == {}:
        free = {
            name
            for name in columns
            if name not in roles
            or EXPECTATION in roles.given[name]
            or roles.given[name].get(UNUSED) == MIRRORS
        }
        ratings = [column for name, column in columns.items() if name in free or DRIVER in roles.given[name]]
        for battery, twins in mirrored(ratings, outcomes):
            for twin in twins:
                pairs = {d: name for d, name in _paired(battery, twin).items() if name in free} | pairs
    pairs = {driver: pairs[driver] for driver in drivers if driver in pairs}
    for name in set(roles.having(EXPECTATION)) - set(pairs.values()):
        roles.set_aside(name, EXPECTATION, "an expectation of something that is not a driver")
    for driver, name in pairs.items():
        roles.given[name] = {EXPECTATION: f"it mirrors '{driver}'"}
    return pairs

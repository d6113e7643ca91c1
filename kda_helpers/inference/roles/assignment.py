"""Each column's part in the analysis, with the reason for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kda_helpers.codebook.entry import (
    CLUSTER,
    COMMENTS,
    CONTROL,
    DRIVER,
    EXPECTATION,
    OUTCOME,
    RESPONDENT,
    SEGMENT,
    STRATA,
    UNUSED,
    WAVE,
    WEIGHT,
    Question,
    can_combine,
)
from kda_helpers.config.study import Study
from kda_helpers.errors import InputError

NAMED = "named in the study"
IN_SHEET = "stated in the codebook"


@dataclass
class Roles:
    """The roles given so far, and the questions that giving them raised."""

    given: dict[str, dict[str, str]] = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.given

    def give(self, name: str, role: str, reason: str) -> None:
        """Add a role to a column's."""
        self.given.setdefault(name, {})[role] = reason

    def set_aside(self, name: str, role: str, reason: str) -> None:
        """Take a role away."""
        self.given[name].pop(role)
        self.given[name] = self.given[name] or {UNUSED: reason}

    def having(self, role: str) -> list[str]:
        """The columns with a role."""
        return [name for name, held in self.given.items() if role in held]

    def one(self, role: str) -> str | None:
        """The first column with a role."""
        return next(iter(self.having(role)), None)


def stated_roles(study: Study, sheet: Mapping[str, tuple[str, ...]]) -> Roles:
    """The study's roles, and a sheet's wherever the study is silent on both the column and the role."""
    stated = {
        OUTCOME: study.outcome,
        WEIGHT: None if study.weight is None else [study.weight],
        RESPONDENT: None if study.respondent is None else [study.respondent],
        COMMENTS: study.text or None,
        CONTROL: study.controls or None,
        DRIVER: study.drivers,
        EXPECTATION: None
        if study.expectations == {}
        else list(dict.fromkeys((study.expectations or {}).values())),
        SEGMENT: study.segments,
        WAVE: None if study.wave is None else [study.wave],
        CLUSTER: None if study.cluster is None else [study.cluster],
        STRATA: None if study.strata is None else [study.strata],
    }
    roles = Roles()
    for role, names in stated.items():
        for name in (name for name in names or () if isinstance(name, str)):
            earlier = next(iter(roles.given.get(name, {})), None)
            if earlier and not can_combine(earlier, role):
                raise InputError(
                    f"'{name}' cannot be both the {earlier} and the {role}. Remove it from one of them."
                )
            roles.give(name, role, NAMED)
    if study.each and not roles.given.get(study.each, {}).keys() & {SEGMENT, WAVE}:
        if taken := [role for role in roles.given.get(study.each, {}) if not can_combine(role, SEGMENT)]:
            raise InputError(f"In 'each': '{study.each}' is the {taken[0]}. Name a column of groups.")
        roles.give(study.each, SEGMENT, "each of its groups gets a report")
    for name, held in sheet.items():
        for role in held:
            if stated.get(role) is None and all(
                can_combine(role, other) for other in roles.given.get(name, {})
            ):
                roles.give(name, role, IN_SHEET)
    return roles

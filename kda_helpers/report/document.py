"""The saved output of one run, from which the deck, the workbook and the data files are rendered."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

import pandas as pd

from kda_helpers.config.study import Study
from kda_helpers.core.result import Finding, Result, build_importance_table
from kda_helpers.core.sample import Sample
from kda_helpers.methods import HEADLINE_METHOD
from kda_helpers.report.blocks import Section, Table
from kda_helpers.report.branding import Branding
from kda_helpers.report.localization import t
from kda_helpers.report.narrative.answer import describe_base
from kda_helpers.report.registry import Placement, get_position


@dataclass(frozen=True)
class Report:
    """The input of every renderer except the page's. Renderers compute no statistics."""

    study: Study
    samples: list[Sample]
    results: list[Result]
    sections: list[Section]
    not_applicable: dict[str, str]
    branding: Branding = field(default_factory=Branding)

    @property
    def sample(self) -> Sample:
        """The sample of the first outcome."""
        return self.samples[0]

    @property
    def title(self) -> str:
        """The study's title, or an empty string."""
        return self.study.title or ""

    @property
    def subtitle(self) -> str:
        """A line that gives the outcome's full question, or else its label."""
        outcome = self.sample.outcome
        return t("The outcome: {outcome}", outcome=outcome.question or outcome.label)

    @property
    def base(self) -> str:
        """The line "Base: ...", which gives the first sample's respondent count, filter and weighting."""
        return t("Base: {people}", people=describe_base(self.sample))

    @property
    def headline_result(self) -> Result:
        """The result of `HEADLINE_METHOD`, on which the advice is based."""
        return next(result for result in self.results if result.method == HEADLINE_METHOD)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """The importance of each driver in every result, as one frame: the rows of importance.csv."""
        return build_importance_table(self.results)

    @property
    def notes(self) -> list[str]:
        """The preprocessing notes of all samples, without duplicates."""
        return list(dict.fromkeys(note for sample in self.samples for note in sample.log.notes))

    @property
    def ordered_sections(self) -> list[Section]:
        """The sections by part of the deck, and within each part in the order of the page."""

        def get_sort_key(section: Section) -> tuple[int, ...]:
            """Return the index of the section's `Placement`, followed by its notebook's position."""
            position = section.position or get_position(section.entry.notebook_number)
            return get_args(Placement).index(section.placement), *position

        return sorted(self.sections, key=get_sort_key)

    def select_sections(self, *placements: Placement) -> list[Section]:
        """Select the sections in the given parts of the deck, in report order."""
        return [section for section in self.ordered_sections if section.placement in placements]

    @property
    def findings(self) -> list[Finding]:
        """A `Finding` for each section that has sentences or named tables, in the order of `sections`.

        If there is a `standing` section, the `banner` section's tables are merged into its finding, as format
        1 of results.json requires.
        """
        findings = {section: section.finding for section in self.sections}
        by_id = {section.id: section for section in self.sections}
        if "standing" in by_id and "banner" in by_id:
            findings[by_id["standing"]].tables.update(findings.pop(by_id["banner"]).tables)
        return [finding for finding in findings.values() if finding.sentences or finding.tables]

    def find_tables(self, name: str) -> list[Table]:
        """Return every `Table` called `name` in the built-in sections, or [] if there is none."""
        built_in = [section for section in self.sections if section.placement != "own"]
        exhibits = [block for section in built_in for block in section.exhibits]
        return [block for block in exhibits if isinstance(block, Table) and block.name == name]

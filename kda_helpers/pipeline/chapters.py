"""Selects the notebooks that a study requires. Each declares its requirement in its `kda` metadata."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from kda_helpers.analysis.advice.nonlinearity import has_candidate_knots
from kda_helpers.analysis.advice.owen_values import suggest_themes
from kda_helpers.analysis.descriptive.combinations import find_binary_drivers
from kda_helpers.config.notebook_files import SOURCE_PARAMETER, NotebookFile, read_notebooks
from kda_helpers.core.sample import Sample
from kda_helpers.errors import InputError, format_names, format_unknown_name
from kda_helpers.methods import HEADLINE_METHOD, get_method, select_methods
from kda_helpers.preprocessing.focus import get_focus_levels
from kda_helpers.report.registry import find_entry, get_position
from kda_helpers.resources import TEMPLATE_NOTEBOOK

# For each value of a notebook's `needs`, a function whose result is truthy if the samples meet it.
REQUIREMENTS: dict[str, Callable[[list[Sample]], object]] = {
    "forest": lambda samples: "Trees" in [get_method(name).family for name in select_methods(samples[0])[0]],
    "ratings": lambda samples: has_candidate_knots(samples[0]),
    "themes": lambda samples: samples[0].study.themes or suggest_themes(samples[0]),
    "focus": lambda samples: get_focus_levels(samples[0]),
    "expectations": lambda samples: samples[0].expectations,
    "total": lambda samples: samples[0].total,
    "segments": lambda samples: samples[0].segments,
    "waves": lambda samples: samples[0].wave,
    "outcomes": lambda samples: len(samples) > 1,
    "yes_no": lambda samples: len(find_binary_drivers(samples[0])) > 1,
    "text": lambda samples: samples[0].study.text,
}


class Chapter(NotebookFile):
    """A numbered notebook, with its position in the report."""

    @property
    def part(self) -> str:
        """The part of the page that contains the chapter."""
        return find_entry(self.number).page_part

    @property
    def position(self) -> tuple[int, int]:
        """The sort key that orders chapters from the top of the page."""
        return get_position(self.number)


def describe_ignored_notebooks(chapters: list[Chapter], directories: Iterable[Path]) -> list[str]:
    """Return one note that names the notebooks in `directories` that are not `chapters`, if there are any."""
    known = {TEMPLATE_NOTEBOOK, *(chapter.path.name for chapter in chapters)}
    names = {path.name for directory in directories for path in directory.glob("*.ipynb")} - known
    rule = "A notebook joins the report when it is beside those of `kda init`, and named like 16_mine.ipynb."
    return [f"Not run: {format_names(sorted(names))}. {rule}"] if names else []


def read_chapters(directory: Path) -> list[Chapter]:
    """Return the numbered notebooks in `directory`, in execution order.

    Raise InputError if one lacks the `source` parameter or has an unknown requirement, or if none runs the
    Shapley method.
    """
    chapters = [Chapter(**vars(notebook)) for notebook in read_notebooks(directory)]
    for chapter in chapters:
        if not re.search(rf"^{SOURCE_PARAMETER}\s*=", chapter.get_code(is_parameters=True), re.MULTILINE):
            problem = f"{chapter.path} needs a cell tagged 'parameters' that sets `{SOURCE_PARAMETER}`."
            raise InputError(f"{problem} Copy the one in {TEMPLATE_NOTEBOOK}.")
        if chapter.requirement not in (None, *REQUIREMENTS):
            problem = format_unknown_name("need", str(chapter.requirement), REQUIREMENTS)
            raise InputError(f"In the metadata of {chapter.path}: {problem}")
    if not any(HEADLINE_METHOD in chapter.methods for chapter in chapters):
        raise InputError(f"{directory} has no Shapley notebook, which is required. `kda init` restores it.")
    return chapters


def select_chapters(chapters: list[Chapter], samples: list[Sample]) -> list[Chapter]:
    """Return the `chapters` to run for `samples`, in the same order.

    One with a `requirement` is kept if `samples` meet it. Any other is kept if it declares no `methods`, or
    if one of them is run for the first outcome.
    """
    methods = {HEADLINE_METHOD, *select_methods(samples[0])[0]}

    def is_selected(chapter: Chapter) -> object:
        """Return a truthy value if the chapter's requirement is met or, without one, any method is run.

        A chapter with neither a requirement nor methods is always selected.
        """
        if chapter.requirement:
            return REQUIREMENTS[chapter.requirement](samples)
        return not chapter.methods or methods.intersection(chapter.methods)

    return list(filter(is_selected, chapters))

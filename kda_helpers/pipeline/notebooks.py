"""Runs the chapters, and renders each as a page section, a standalone page and a published notebook."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kda_helpers.core.store import RunStore
from kda_helpers.errors import format_names
from kda_helpers.pipeline import pages, sanitization
from kda_helpers.pipeline.chapters import SOURCE_PARAMETER, Chapter
from kda_helpers.pipeline.execute import NotebookExecutor
from kda_helpers.progress import report_step
from kda_helpers.render.html import render_section
from kda_helpers.report.blocks import Section
from kda_helpers.report.registry import SECTIONS

# Runs after the chapters, on the same kernel, which has the tests between groups cached.
BANNER_NOTEBOOK = pages.ASSETS / "banner.ipynb"
_LAST_INDEX = len(SECTIONS) + 1  # after every entry of the registry, and after custom notebooks


class RenderedChapter(NamedTuple):
    """What one executed notebook adds to a report. `files` maps paths to text; `position` is its sort key."""

    position: tuple[int, ...]
    page_section: pages.PageSection
    sections: list[Section]
    files: dict[str, str]
    notes: list[str]


def run_notebooks(
    chapters: list[Chapter], manager: Any, store_directory: Path, title: str, notify: Callable[[str], None]
) -> tuple[dict[str, str], list[pages.PageSection], list[Section]]:
    """Run the notebooks on the kernel of `manager`, and render each while the next one runs.

    Returns the text of the chapters' files by path, the page's sections in order, and the saved sections.
    `notify` gets a note about each output or image that is not published.
    """
    store, parameters = RunStore(store_directory), {SOURCE_PARAMETER: str(store_directory)}
    saved: list[Section] = []

    def record_sections(cell: Any) -> None:
        """Read the sections that `cell` has just saved, and list their indices in its metadata."""
        start = len(saved)
        saved.extend(store.read_items(Section, start))
        cell.metadata[sanitization.SECTIONS_KEY] = list(range(start, len(saved)))

    futures = []
    with ThreadPoolExecutor(1) as pool, closing(NotebookExecutor(manager, record_sections)) as executor:
        for number, chapter in enumerate(chapters, 1):
            report_step(f"Notebook {number} of {len(chapters)}: {chapter.path.stem}")
            start, executed = len(saved), executor.run(chapter.path, parameters)
            sections_by_index = dict(enumerate(saved[start:], start))
            futures.append(pool.submit(_build_chapter, chapter, executed, sections_by_index, title))
        banner_start = len(saved)
        executor.run(BANNER_NOTEBOOK, parameters)
    results = [future.result() for future in futures]
    sections = [section for result in results for section in result.sections] + saved[banner_start:]
    results.sort(key=lambda result: result.position)
    for note in (note for result in results for note in result.notes):
        notify(note)
    files = {path: text for result in results for path, text in result.files.items()}
    return files, [result.page_section for result in results], sections


def _build_chapter(chapter: Chapter, executed: Any, saved: dict[int, Section], title: str) -> RenderedChapter:
    """Render an `executed` notebook as a `RenderedChapter`, with its page section and its sort key.

    It also has the .ipynb and .html files, notes on omitted output and images, and the sections in `saved`,
    which is keyed by store index. Sections from cells tagged `analyst` are marked as evidence.
    """
    name, fragments = chapter.path.name, {index: render_section(section) for index, section in saved.items()}
    notebook = sanitization.sanitize_notebook(executed)
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        output.data = {"text/html": "".join(item.html for item in fragments[output.metadata.kda.section])}
    # What stays out of the client's page gets no slide either.
    hidden = sanitization.find_analyst_sections(executed)
    saved = saved | {index: replace(saved[index], is_evidence=True) for index in hidden}
    placements = {saved[index].placement for index in saved.keys() - hidden if fragments[index]}
    page_section = pages.render_notebook(notebook, chapter.path, chapter.part, fragments, placements)
    # A chapter that turned out to be evidence goes last.
    position = chapter.position if page_section.part == chapter.part else (_LAST_INDEX, *chapter.position)
    files = {
        f"notebooks/{name}": json.dumps(notebook, indent=1, ensure_ascii=False),
        f"chapters/{chapter.path.stem}.html": pages.render_chapter(page_section, title),
    }
    notes = []
    if numbers := sanitization.find_raw_output_cells(executed):
        cells = f"{'cells' if len(numbers) > 1 else 'cell'} {', '.join(map(str, numbers))}"
        reason = "Only Markdown and what is passed to the report is published."
        notes.append(f"{name}: the output of {cells} is left out. {reason}")
    if missing := sorted(page_section.missing_images):
        notes.append(f"{name}: {format_names(missing)} is left out: no such image file is here.")
    sections = [replace(section, position=position) for section in saved.values()]
    return RenderedChapter(position, page_section, sections, files, notes)

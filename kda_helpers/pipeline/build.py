"""Builds a report's files in memory: prepares the data, runs the notebooks and exports the results."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow

from kda_helpers.config.project import Project
from kda_helpers.config.study import Study
from kda_helpers.config.study_file import get_file_stem
from kda_helpers.core.result import Result
from kda_helpers.core.sample import Sample
from kda_helpers.core.store import RunStore, select_latest_results
from kda_helpers.errors import InputError, RunError
from kda_helpers.io.files import compute_data_hash
from kda_helpers.methods import HEADLINE_METHOD, check_method_names, get_method, list_methods, select_methods
from kda_helpers.pipeline.chapters import describe_ignored_notebooks, read_chapters, select_chapters
from kda_helpers.pipeline.kernel import kill_kernel
from kda_helpers.pipeline.paths import make_paths_relative
from kda_helpers.pipeline.publish import build_directory_suffix, check_destination, choose_default_directory
from kda_helpers.preprocessing.samples import prepare_samples
from kda_helpers.privacy.disclosure import has_min_base
from kda_helpers.progress import report_step
from kda_helpers.render import data_files, xlsx
from kda_helpers.render.pptx import deck
from kda_helpers.render.pptx.template import open_template
from kda_helpers.report.branding import Branding
from kda_helpers.report.document import Report
from kda_helpers.report.localization import use_locale
from kda_helpers.report.terminal import summarize_sample

FileContents = dict[str, bytes]  # by path, relative to the output directory
STUDY_FILE_HEADER = "Every setting of this report. `kda report --config` on this file gives the same numbers."
MAIN_FILES = ("index.html", "report.xlsx", "report.pptx", "importance.csv", "results.json", "study.toml")


@dataclass(frozen=True)
class BuildContext:
    """The locations and resources that building a report uses."""

    project: Project
    output_directory: Path | None  # None selects the default
    kernel: Any  # a jupyter_client kernel manager
    store_directory: Path  # temporary; passes samples and results between this process and the kernel
    notify: Callable[[str], None]

    def choose_destination(self, study: Study) -> Path:
        """Return the output directory, or else the default one for `study`."""
        return self.output_directory or choose_default_directory(study.data, build_directory_suffix(study))


def build_report_files(
    study: Study, context: BuildContext, group_samples: list[Sample] | None = None
) -> tuple[FileContents, Report]:
    """Prepare the data, run the notebooks, and return the file contents by path and the `Report`.

    The files are not written. If `group_samples` is given, it replaces the data, `study.data_sha256` must be
    set, and the kernel is left running for the next report. Otherwise the kernel is killed.
    """
    check_method_names(study.methods)
    branding, notebook_directory = load_branding(study), context.project.notebook_directory
    all_chapters, notify = read_chapters(notebook_directory), context.notify
    report_step("Reading the data")
    samples = group_samples or prepare_samples(study, notify=notify)
    if not has_min_base([sample.log.respondents for sample in samples]).all():
        raise InputError("A report needs at least five respondents, so that nobody's own answers are in it.")
    chapters, destination = select_chapters(all_chapters, samples), context.choose_destination(study)
    patterns = ("chapters/{}.html", "notebooks/{}.ipynb")
    chapter_files = [pattern.format(chapter.path.stem) for chapter in chapters for pattern in patterns]
    check_destination(destination, [*MAIN_FILES, *chapter_files])
    not_applicable = select_methods(samples[0])[1]
    skipped = [f"{get_method(name).title} is not run. {reason}" for name, reason in not_applicable.items()]
    skipped += describe_ignored_notebooks(all_chapters, context.project.search_path)
    summary = summarize_sample(samples[0], samples[0].log.notes)
    for line in (*summary, f"Notebooks: {notebook_directory}", *skipped):
        notify(line)
    report_step("Loading the libraries")
    store, title = RunStore(context.store_directory), get_report_title(study)
    store.write_samples(samples)
    for pool in (pyarrow.default_memory_pool(), pyarrow.system_memory_pool()):
        pool.release_unused()  # frees the reader's buffers before the kernel's memory grows
    # papermill and nbconvert take a second to import, which an error about bad input should not wait for.
    from kda_helpers.pipeline.notebooks import run_notebooks
    from kda_helpers.pipeline.pages import render_index

    with ThreadPoolExecutor(1) as threads:
        digest = threads.submit(lambda: study.data_sha256 if group_samples else compute_data_hash(study.data))
        texts, page, sections = run_notebooks(chapters, context.kernel, store.directory, title, notify)
    if not group_samples:
        kill_kernel(context.kernel)
    report_step("Writing the page, the workbook and the deck")
    results = select_latest_results(store.read_items(Result), samples)
    if not any(result.method == HEADLINE_METHOD for result in results):
        raise RunError("The Shapley notebook saved no result. It must call run.save(...).")
    resolved = replace(samples[0].study, title=title, methods=study.methods or tuple(list_methods()))
    resolved = replace(resolved, data=study.data, data_sha256=digest.result())
    resolved = make_paths_relative(destination, resolved)
    report = Report(resolved, samples, results, sections, not_applicable, branding)
    texts |= {
        "importance.csv": data_files.format_importance_csv(report.importance),
        "results.json": data_files.format_results_json(report),
        "study.toml": data_files.format_study_toml(resolved, STUDY_FILE_HEADER),
    }
    with use_locale(resolved.language):
        index = render_index(report.title, report.subtitle, page, branding.css_variables, branding.logo_uri)
        documents = {"report.xlsx": xlsx.render_workbook(report), "report.pptx": deck.render_deck(report)}
    return {name: text.encode() for name, text in (texts | {"index.html": index}).items()} | documents, report


def load_branding(study: Study) -> Branding:
    """Load the study's branding. An unusable logo or template raises `InputError` before any analysis."""
    branding = Branding.from_style(study.style)
    if branding.template is not None:
        open_template(branding)
    return branding


def get_report_title(study: Study) -> str:
    """Return the study's title, or else one that is derived from the data file's name."""
    stem = get_file_stem(study.data[0]).replace("_", " ").strip()
    return study.title or stem[:1].upper() + stem[1:]

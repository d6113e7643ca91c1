"""Builds a report for each group, and an index page, with one read of the data and one kernel.

The total gets no report. The groups' cells would sum to its cells, which would disclose any that one of
the groups' reports suppresses.
"""

from dataclasses import replace

from jinja2 import Environment, FileSystemLoader

from kda_helpers.config.project import MANIFEST
from kda_helpers.config.study import Study
from kda_helpers.core.sample import Sample
from kda_helpers.errors import InputError
from kda_helpers.io.files import compute_data_hash
from kda_helpers.methods import check_method_names
from kda_helpers.pipeline import build
from kda_helpers.pipeline.paths import make_paths_relative
from kda_helpers.pipeline.publish import build_manifest, check_destination, make_slug
from kda_helpers.preprocessing.partitioning import Partition
from kda_helpers.preprocessing.samples import partition_study
from kda_helpers.render.data_files import format_study_toml
from kda_helpers.report import formatting
from kda_helpers.report.branding import Branding, apply_brand_colour
from kda_helpers.report.document import Report
from kda_helpers.report.localization import t, use_locale
from kda_helpers.report.narrative.answer import describe_base
from kda_helpers.report.narrative.groups import get_group_label
from kda_helpers.report.screening import redact_section
from kda_helpers.report.sections.total import build_groups_overview
from kda_helpers.report.terminal import summarize_sample

IndexEntry = tuple[str, str, list[str]]  # a group's label, its subdirectory (or "") and its summary


def build_group_reports(study: Study, context: build.BuildContext) -> build.FileContents:
    """Build a report for each group of the column `study.each`, and return file contents by relative path.

    Each report has a subdirectory, beside a shared index.html and study.toml. A group with too little data is
    skipped with a note. Raise InputError if no group gets a report.
    """
    check_method_names(study.methods)
    branding = build.load_branding(study)
    partition, destination = partition_study(study, notify=context.notify), context.choose_destination(study)
    total, title = partition.total, build.get_report_title(study)
    subdirectories = _choose_subdirectories(partition)
    check_destination(destination, ["index.html", "study.toml"])
    seen_notes: set[str] = set()

    def notify_once(note: str) -> None:
        """Pass `note` to `context.notify` unless it is in `seen_notes`, and add it there."""
        if note not in seen_notes:
            seen_notes.add(note)
            context.notify(note)

    for note in summarize_sample(total, total.log.notes):
        notify_once(note)
    files: build.FileContents = {}
    entries, digest = [], compute_data_hash(study.data)
    for number, (group, subdirectory) in enumerate(subdirectories.items(), 1):
        label = get_group_label(total, partition.column, group)
        context.notify(f"Report {number} of {len(subdirectories)}: {label}")
        try:
            samples = partition.build_samples(group)
        except InputError as error:
            context.notify(context.project.insert_study_file(f"{label} gets no report. {error}"))
            with use_locale(study.language):
                entries.append((label, "", [t("There is too little data for a report of its own.")]))
            continue
        seen_notes.update(summarize_sample(samples[0], samples[0].log.notes))
        output, store = destination / subdirectory, context.store_directory / str(number)
        store.mkdir()
        group_context = replace(context, output_directory=output, store_directory=store, notify=notify_once)
        group_study = replace(study, title=f"{title}: {label}", data_sha256=digest)
        group_files, report = build.build_report_files(group_study, group_context, samples)
        group_files[MANIFEST] = build_manifest(group_files, study.data)
        files |= {f"{subdirectory}/{path}": content for path, content in group_files.items()}
        entries.append((label, subdirectory, _summarize_report(report)))
    if not files:
        raise InputError(f"No group of '{partition.column}' has enough data. Name fewer 'drivers'.")
    resolved = replace(total.study, title=title, data=study.data, data_sha256=digest)
    study_text = format_study_toml(make_paths_relative(destination, resolved), build.STUDY_FILE_HEADER)
    index = _render_index(total, title, entries, branding)
    return files | {"index.html": index.encode(), "study.toml": study_text.encode()}


def _choose_subdirectories(partition: Partition) -> dict[str, str]:
    """Return a distinct directory name for each group, by group. Raise InputError if there are no groups."""
    if not partition.groups:
        raise InputError(
            f"In 'each': no group of '{partition.column}' can be shown. Each needs "
            f"{partition.total.study.min_base} respondents, and must not disclose a smaller group. "
            "Merge groups with [derive], or lower 'min_base'."
        )
    slugs: dict[str, str] = {}
    for group in partition.groups:
        slug = make_slug(group)
        while slug in slugs.values():
            slug += "_"
        slugs[group] = slug
    return slugs


def _summarize_report(report: Report) -> list[str]:
    """Return a report's respondent count, and the first sentences of its "answer" and "trust" sections.

    The list is for the index page. A section that is absent adds nothing.
    """
    with use_locale(report.study.language):
        base = formatting.format_respondents(report.sample, report.sample.log.respondents)
    first_sentences = {section.name: section.sentences[:1] for section in report.sections}
    return [f"{base}.", *first_sentences.get("answer", []), *first_sentences.get("trust", [])]


def _render_index(total: Sample, title: str, entries: list[IndexEntry], branding: Branding) -> str:
    """Return the HTML page that compares the groups of the sample `total`, and links to their reports.

    Each of `entries` is a group's label, its subdirectory ("" if it has no report) and its summary.
    """
    from kda_helpers.pipeline import pages
    from kda_helpers.render.html import render_block

    environment = Environment(loader=FileSystemLoader(pages.ASSETS), autoescape=True)
    template = environment.get_template("reports.html")
    with use_locale(total.study.language):
        overview = apply_brand_colour(redact_section(build_groups_overview(total)), branding.colour)
        body = template.render(blocks="".join(map(render_block, overview.blocks)), reports=entries)
        heading = t("The reports by {column}", column=formatting.quote_label(total.segments[0].label))
        section = pages.PageSection("reports", heading, "", body)
        subtitle = f"{heading}  ·  {describe_base(total)}"
        return pages.render_index(title, subtitle, [section], branding.css_variables, branding.logo_uri)

"""The entry point of `kda report`: starts the kernel, builds the files and publishes them."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kda_helpers.pipeline.kernel import start_warm_kernel
from kda_helpers.pipeline.temporary_directory import create_temporary_directory


def build_report(
    options: dict[str, Any], output_directory: Path | None, notify: Callable[[str], None]
) -> Path:
    """Build a report, or one for each group, write it to disk, and return its directory.

    `options` are the keyword arguments of `resolve_project`, and `notify` receives the notes for the user. An
    `output_directory` of None selects the default. Nothing is written there until the build succeeds.
    """
    # jsonschema would spend half a second importing this optional IRI checker, which notebooks do not need.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    logging.getLogger("papermill").setLevel(logging.ERROR)  # it warns of parameter lines that it cannot parse
    with start_warm_kernel() as kernel, create_temporary_directory() as store_directory:
        # The kernel's start is the critical path, so pydantic and pandas are imported while it runs.
        from kda_helpers.config.project import resolve_project

        project = resolve_project(**options)
        if project.is_demo:
            notify("No data was named, so this is the report for the synthetic demo survey.")

        from kda_helpers.pipeline.build import BuildContext, build_report_files
        from kda_helpers.pipeline.group_reports import build_group_reports
        from kda_helpers.pipeline.publish import build_directory_suffix, publish_report

        study = project.study
        context = BuildContext(project, output_directory, kernel, store_directory, notify)
        with project.insert_study_file_in_errors():
            if study.each and study.group is None:
                files = build_group_reports(study, context)
            else:
                files, _ = build_report_files(study, context)
    return publish_report(files, study.data, output_directory, build_directory_suffix(study))

"""Formats a report's machine-readable files: importance.csv, results.json and study.toml."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version

import pandas as pd
import tomlkit

from kda_helpers.config.study import Study, describe_settings
from kda_helpers.config.study_file import STUDY_FORMAT
from kda_helpers.core.result import to_jsonable
from kda_helpers.lexicon.normalization import escape_formula
from kda_helpers.report.document import Report

RESULTS_FORMAT = 1
_VERSIONED_PACKAGES = ("kda-helpers", "numpy", "pandas", "scipy", "scikit-learn", "statsmodels", "shap")


def format_importance_csv(table: pd.DataFrame) -> str:
    """Format `table` as CSV, with an apostrophe before text that a spreadsheet would run as a formula."""
    escaped = {name: list(map(escape_formula, table[name])) for name in table.select_dtypes(exclude="number")}
    return table.assign(**escaped).to_csv(index=False, lineterminator="\n")


def format_results_json(report: Report) -> str:
    """Format a report's results and findings as JSON, with the settings and versions that produced them."""
    study = report.study
    samples = [
        {
            "outcome": asdict(sample.outcome),
            "model": sample.model,
            "drivers": [asdict(driver) for driver in sample.drivers],
            **asdict(sample.log),
        }
        for sample in report.samples
    ]
    metadata = {
        "format": RESULTS_FORMAT,
        "title": study.title,
        "data": {"files": [path.name for path in study.data], "sha256": study.data_sha256},
        "seed": study.seed,
        "versions": {"python": platform.python_version()}
        | {package: version(package) for package in _VERSIONED_PACKAGES},
        "study": {key: value for key, value in study.to_settings().items() if key != "data"},
        "notes": report.notes,
        "samples": samples,
        "not_applicable": report.not_applicable,
    }
    outputs = {
        # The draws are left out: they are large, and the seed reproduces them.
        "results": [{k: v for k, v in result.to_json().items() if k != "draws"} for result in report.results],
        "findings": [finding.to_json() for finding in report.findings],
    }
    return json.dumps(to_jsonable(metadata) | outputs, ensure_ascii=False, allow_nan=False)


def format_study_toml(study: Study, heading: str, active: set[str] | None = None) -> str:
    """Format a study as study.toml, with each key under a comment that describes it.

    Parameters
    ----------
    study : Study
        The settings to write. A key that has no value is commented out.
    heading : str
        The comment on the first line.
    active : set of str, optional
        If given, all other keys are commented out too.

    Returns
    -------
    str
    """
    settings = study.to_settings()
    top_level: list[str] = []
    tables: list[str] = []  # written last, because TOML reads every key below a [table] as part of it
    for key, description in describe_settings().items():
        value = settings.get(key, "")
        text = tomlkit.dumps({key: value}).strip()
        if key not in settings or value == {} or (active is not None and key not in active):
            text = "\n".join(f"# {line}" for line in text.split("\n"))
        (tables if isinstance(value, dict) else top_level).append(f"# {description}\n{text}\n")
    return "\n".join([f"# {heading}\nformat = {STUDY_FORMAT}\n", *top_level, *tables])

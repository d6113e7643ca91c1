"""The preprocessing pipeline, from a study to its samples."""

import hashlib
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import EXPECTATION, UNUSED, Codebook
from kda_helpers.codebook.table import build_codebook_table
from kda_helpers.config.study import Study
from kda_helpers.core.sample import Sample, SourceTables
from kda_helpers.errors import InputError
from kda_helpers.inference.questions import format_questions
from kda_helpers.io.table import RawTable
from kda_helpers.preprocessing.assembly import SampleImputer, assemble_sample
from kda_helpers.preprocessing.comments import find_mentions
from kda_helpers.preprocessing.decoding import RowDecoder
from kda_helpers.preprocessing.focus import check_focus
from kda_helpers.preprocessing.frame_index import add_row_numbers, restore_index
from kda_helpers.preprocessing.labels import build_short_labels
from kda_helpers.preprocessing.partitioning import Partition
from kda_helpers.preprocessing.plan import build_plan
from kda_helpers.preprocessing.raking import fit_raking
from kda_helpers.preprocessing.reshaping import add_unread_columns, open_study
from kda_helpers.preprocessing.streaming import add_sufficient_statistics
from kda_helpers.preprocessing.survey_design import assign_blocks, build_survey_design

N_IMPUTATIONS, N_IMPUTATIONS_LARGE = 20, 5
LARGE_SAMPLE_ROWS = 10_000  # a table with more rows gets N_IMPUTATIONS_LARGE
MIN_RESPONDENTS = 3
_UNSTAMPED_PREFIXES = ("data", "codebook", "text_model", "style")  # of settings that a stamp ignores

type Notify = Callable[[str], None]


def prepare_samples(
    study: Study,
    frame: pd.DataFrame | None = None,
    *,
    notify: Notify = lambda line: print(line, file=sys.stderr),
    with_topics: bool = True,
) -> list[Sample]:
    """Read, decode and impute a study's data.

    Parameters
    ----------
    study : Study
    frame : DataFrame, optional
        The data, in place of the files in `study.data`.
    notify : callable
        Receives messages for the user, such as that a text model is being downloaded.
    with_topics : bool
        If False, no text model is loaded unless the comments are the only drivers.

    Returns
    -------
    list of Sample
        One for each outcome, or for each class of an unordered outcome.
    """
    if study.group is None:
        return _build_samples(*_load_study(study, frame), with_topics, notify, frame)
    if not study.each:
        raise InputError("'group' needs 'each' to name its column.")
    partition = partition_study(study, frame, notify=notify, with_topics=with_topics)
    return partition.build_samples(partition.resolve_group(study.group))


def partition_study(
    study: Study, frame: pd.DataFrame | None = None, *, notify: Notify, with_topics: bool = True
) -> Partition:
    """Load the study's data, and return its `Partition` into groups by the column `study.each`.

    `study.group` is ignored. The parameters are those of `prepare_samples`.
    """

    def build_samples(table: RawTable, codebook: Codebook, needs_topics: bool) -> list[Sample]:
        """Build a sample of `table` per outcome, with topics if `needs_topics` and `with_topics` are set."""
        return _build_samples(table, codebook, needs_topics and with_topics, notify, frame)

    table, codebook = _load_study(replace(study, group=None), frame)
    return Partition(table, codebook, codebook.study.each or "", build_samples)


def _load_study(study: Study, frame: pd.DataFrame | None) -> tuple[RawTable, Codebook]:
    """Return the study's table and codebook, with raking factors fitted if it has targets.

    Raise InputError if inference left a question for the user.
    """
    table, codebook = open_study(study, None if frame is None else add_row_numbers(frame))
    if codebook.questions:
        raise InputError(format_questions(codebook.questions))
    if study.targets:
        raking = fit_raking(table, codebook)
        codebook = replace(codebook, compute_raking_factors=raking, notes=(*codebook.notes, *raking.notes))
    return table, codebook


def _build_samples(
    table: RawTable, codebook: Codebook, with_topics: bool, notify: Notify, frame: pd.DataFrame | None
) -> list[Sample]:
    """Return an imputed sample of `table` for each outcome. `frame` is the user's DataFrame, or None.

    Raise InputError if there are under `MIN_RESPONDENTS` respondents, or if `check_focus` fails.
    """
    study, rows = codebook.study, RowDecoder(table.frame, codebook)
    wording = {name: e.label or name for name, e in codebook.entries.items() if not e.has_role(UNUSED)}
    # An expectation has its driver's wording, and must not make that driver's label a duplicate.
    labels = {entry.name: wording.pop(entry.name) for entry in codebook.get_entries(EXPECTATION)}
    labels |= build_short_labels(wording, dict(study.labels))
    mentions = find_mentions(rows, labels, notify, with_topics)
    labels, notes = labels | mentions.labels, [*codebook.notes, *mentions.notes]
    source = _build_source_tables(table, codebook, None if frame is None else frame.index)
    samples = []
    for outcome in codebook.targets:
        plan = build_plan(rows, outcome, mentions.entries, labels, notes)
        sample = assemble_sample(plan, rows, rows.respondents)
        if (count := sample.log.respondents) < MIN_RESPONDENTS:
            raise InputError(f"The rows come from only {count} respondent(s). Check 'respondent'.")
        imputer = SampleImputer(replace(sample, survey_design=build_survey_design(sample, rows)))
        sample = imputer.impute(N_IMPUTATIONS if len(rows) <= LARGE_SAMPLE_ROWS else N_IMPUTATIONS_LARGE)
        design = assign_blocks(sample)
        sample = add_sufficient_statistics(sample, plan, table.read_chunks) if table.read_chunks else sample
        log = replace(sample.log, no_topics=mentions.skip_reason, scope=[*map(list, codebook.filter_terms)])
        if n_filtered := codebook.filtered_row_count:
            excluded = {"answers outside the filter": n_filtered} | log.excluded
            log = replace(log, rows_read=log.rows_read + n_filtered, excluded=excluded)
        sample = replace(sample, study=replace(study, text_model=mentions.model or study.text_model), log=log)
        samples.append(replace(sample, survey_design=design, source=source, stamp=_compute_stamp(sample)))
    check_focus(samples[0])
    return samples


def _build_source_tables(table: RawTable, codebook: Codebook, index: pd.Index | None) -> SourceTables:
    """Build lazy loaders of the decoded data and the codebook table, with a wide file's unread columns."""
    load = cache(partial(add_unread_columns, table, codebook))
    data = cache(lambda: restore_index(RowDecoder(load()[0].frame, load()[1]).decode_all(), table, index))
    return SourceTables(data, cache(lambda: build_codebook_table(load()[1])))


def _compute_stamp(sample: Sample) -> str:
    """Return a 16-digit hex hash of the settings and rows of `sample`, which detects stale results."""
    settings = {k: v for k, v in sample.study.to_settings().items() if not k.startswith(_UNSTAMPED_PREFIXES)}
    digest = hashlib.sha256(json.dumps([settings, sample.outcome.name], sort_keys=True).encode())
    for array in (*sample.values.values(), sample.weights, sample.respondents):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]

"""Makes the codebook: what each column holds, then its role, then what is left to ask."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers import limits
from kda_helpers.codebook.entry import (
    ANSWER_KINDS,
    CATEGORY,
    CLUSTER,
    COMMENTS,
    CONTROL,
    DATE,
    DRIVER,
    EXPECTATION,
    NOT_NAMED_REASON,
    OUTCOME,
    RATING,
    RESPONDENT,
    SEGMENT,
    TRIALS,
    UNUSED,
    WAVE,
    WEIGHT,
    Codebook,
    Entry,
)
from kda_helpers.codebook.sheet import Row, check_single_roles, match_columns
from kda_helpers.config.study import Study
from kda_helpers.errors import format_names
from kda_helpers.inference import derived_entries, platforms, settings, sheet_overrides
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.columns import column_types
from kda_helpers.inference.columns.categories import as_categories, levels_of, shared_levels
from kda_helpers.inference.columns.wave_order import in_time_order
from kda_helpers.inference.questions import orders_in_doubt
from kda_helpers.inference.roles import design_roles, drivers, outcome
from kda_helpers.inference.roles.assignment import IN_SHEET, Roles, stated_roles
from kda_helpers.inference.roles.expectations import pair_expectations
from kda_helpers.inference.roles.focus import with_exact_focus
from kda_helpers.inference.roles.predictors import settle_predictors
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.normalization import normalize_key

# With at most this share of rows incomplete, `missing = "auto"` drops them.
LITTLE_LOSS = 0.05
USED = (OUTCOME, DRIVER, CONTROL, EXPECTATION, SEGMENT, WAVE, WEIGHT, RESPONDENT)


def infer_source_columns(table: RawTable, study: Study, rows: Mapping[str, Row]) -> Columns:
    """What the file's own columns hold, before any is derived or any row is filtered out."""
    rows = match_columns(rows, table.names, must_match=False)
    study = settings.with_exact_readings([*table.names, *study.derive], study)
    columns, good_ends = _read(table, study, rows)
    if study.lower_is_better:
        names = settings.resolve_columns([*columns, *study.derive], study.lower_is_better, "lower_is_better")
        study = replace(study, lower_is_better=tuple(names))
    return {name: _with_good_end(column, study, good_ends) for name, column in columns.items()}


def infer_unused_entries(table: RawTable, study: Study, rows: Mapping[str, Row]) -> dict[str, Entry]:
    """How each column would be read if the study did not use it."""
    columns, roles = infer_source_columns(table, study, rows), Roles()
    _set_metadata_aside(roles, columns, platforms.metadata_columns(table, platforms.platform_of(table)))
    return {name: _entry(column, roles, None, study) for name, column in columns.items()}


def infer_codebook(
    table: RawTable, study: Study, rows: dict[str, Row], derived: Mapping[str, Entry]
) -> Codebook:
    """Questions are gathered, not raised: the caller shows them or stops on them.

    `rows` are those of the study's codebook sheet, and `derived` the entries of the columns that it derives.
    """
    own_rows = match_columns(rows, table.names, must_match=False)
    commented = tuple(name for name, row in own_rows.items() if COMMENTS in row.roles)
    study = settings.with_exact_readings(table.names, replace(study, text=study.text or commented))
    platform = platforms.platform_of(table)
    trials = platforms.trial_answers(table, platform)
    trials = {
        n: marks for n, marks in trials.items() if n not in own_rows or own_rows[n].roles in ((), (TRIALS,))
    }
    for name, marks in trials.items():
        table = replace(table, frame=table.frame[~Entry(name, name).match_answers(table.frame[name], marks)])
    columns, good_ends = _read(table, study, own_rows)
    columns |= derived_entries.as_made(columns, derived)
    good_ends = {name: -1 for name, entry in derived.items() if entry.good_end < 0} | good_ends
    if study.respondent is None or (study.respondent and study.respondent not in columns):
        waves = [
            table.wave_column,
            study.wave,
            *(name for name in columns if columns[name].reads_like("wave")),
        ]
        columns |= design_roles.ids_by_wave(columns, next((name for name in waves if name in columns), None))
    study = settings.with_exact_roles(columns, study)
    rows = match_columns(rows, columns, must_match=True)
    check_single_roles(rows)
    good_ends |= {
        name: end
        for name, row in rows.items()
        if (end := sheet_overrides.good_end_by(row, columns[name])) and name not in own_rows
    }
    labels = {name: row.cells["label"] for name, row in rows.items() if "label" in row.cells} | dict(
        study.labels
    )
    columns |= {name: columns[name].update_entry(label=label) for name, label in labels.items()}
    roles = stated_roles(study, {name: tuple(set(row.roles) - {TRIALS}) for name, row in rows.items()})
    for name, marks in trials.items():
        roles.given[name] = {TRIALS: f"{platform} marks previews, tests and spam here, and they are left out"}
        columns[name] = columns[name].update_entry(non_answers=marks)
    _infer_frame(roles, columns, table, study, platforms.metadata_columns(table, platform))
    columns = {name: _with_good_end(column, study, good_ends) for name, column in columns.items()}
    return _finish(roles, columns, table, study, stated_ends=set(good_ends))


def _read(table: RawTable, study: Study, rows: Mapping[str, Row]) -> tuple[Columns, dict[str, int]]:
    """What each column holds, and the good ends that a sheet states."""
    labels = {name: row.cells["label"] for name, row in rows.items() if "label" in row.cells}
    labels |= match_columns(study.labels, table.names, must_match=False)
    table = replace(table, labels=table.labels | labels)
    counted = column_types.count_cells(table, study.decimal)
    columns = column_types.read_columns(table, counted, settings.stated_readings(table.names, study, {}))
    good_ends = {
        name: end for name, row in rows.items() if (end := sheet_overrides.good_end_by(row, columns[name]))
    }
    stated = {
        name: found for name, row in rows.items() if (found := sheet_overrides.stated_by(row, columns[name]))
    }
    if not stated:
        return columns, good_ends
    # A row that was left as written stays as it is, whatever a correction to its battery would suggest.
    as_written = {
        name: columns[name] for name, row in rows.items() if "kind" in row.cells and name not in stated
    }
    again = column_types.read_columns(table, counted, settings.stated_readings(table.names, study, stated))
    return again | as_written, good_ends


def _infer_frame(roles: Roles, columns: Columns, table: RawTable, study: Study, metadata: list[str]) -> None:
    """Give every role but driver."""
    if study.wave is None and not roles.one(WAVE):
        design_roles.infer_wave(roles, columns, table)
    if study.cluster is None and not roles.one(CLUSTER):
        design_roles.infer_cluster(roles, columns)
    if study.respondent is None and not roles.one(RESPONDENT):
        design_roles.infer_respondent(roles, columns, table)
    _set_metadata_aside(roles, columns, metadata)
    for name in [
        name for name, column in columns.items() if name == table.respondent_column or column.entry.nested_in
    ]:
        roles.given.setdefault(name, {UNUSED: "an identifier"})
    if study.weight is None and not roles.one(WEIGHT):
        design_roles.infer_weight(roles, columns)
    if not roles.one(OUTCOME):
        outcome.infer_outcome(roles, columns, study)
    if study.segments is None:
        design_roles.infer_segments(roles, columns, table)
    for role, reread in ((WEIGHT, design_roles.as_weight), (RESPONDENT, design_roles.as_identifier)):
        columns |= {name: reread(columns[name]) for name in roles.having(role)}


def _set_metadata_aside(roles: Roles, columns: Columns, metadata: list[str]) -> None:
    for name in metadata:
        if name not in roles and not columns[name].entry.is_evaluative:
            roles.give(name, UNUSED, "survey metadata")


def _with_good_end(column: Column, study: Study, by_sheet: Mapping[str, int]) -> Column:
    if study.lower_is_better is not None:
        unlisted = column.entry.good_end if column.entry.derived_from else 1
        good_end = -1 if column.name in study.lower_is_better else unlisted
    elif (
        column.kind == RATING
        and column.name not in by_sheet
        and column.entry.label
        and column.reads_like("ranking")
    ):
        good_end = -1
    else:
        good_end = by_sheet.get(column.name, column.entry.good_end)
    return column if good_end == column.entry.good_end else column.update_entry(good_end=good_end)


def _finish(roles: Roles, columns: Columns, table: RawTable, study: Study, stated_ends: set[str]) -> Codebook:
    """The drivers, the things to explain, and the questions about the columns in use."""
    outcomes = [columns[name] for name in roles.having(OUTCOME) if columns[name].kind in ANSWER_KINDS]
    named = [columns[name] for name in roles.having(DRIVER) if columns[name].kind in ANSWER_KINDS]
    for column in named:
        if roles.given[column.name][DRIVER] == IN_SHEET and drivers.recodes(column, outcomes):
            roles.set_aside(column.name, DRIVER, "a recoding of the outcome")
    for name in drivers.restatements(named, outcomes, roles):
        columns[name] = columns[name].update_entry("it restates the outcome", restates_outcome=True)
    if study.drivers is None:
        derived_entries.set_sources_aside(roles, columns, study)
        sources = derived_entries.sources_of(columns, roles.having(OUTCOME))
        drivers.infer_drivers(roles, columns, [*outcomes, *(columns[name] for name in sources)])
    ratings = [c for name in roles.having(DRIVER) if (c := columns[name]).kind == RATING]
    _ask_about_order(roles, columns, ratings, study)
    targets: list[Column] = []
    for name in roles.having(OUTCOME):
        is_stated = study.lower_is_better is not None or name in stated_ends
        column = outcome.with_good_end(columns[name], ratings, is_stated)
        found = [column] if column.entry.question else outcome.targets(column, ratings, study, is_stated)
        if column.kind == CATEGORY and len(column.tally[0]) == 2:
            column = column.update_entry(good_end=found[0].entry.good_end, why=found[0].entry.why[-1])
        columns[name] = column.update_entry(question=found[0].entry.question, notes=found[0].entry.notes)
        targets += found
    groupings = {
        name: _grouping(columns[name], roles, table, study)
        for name in roles.having(SEGMENT) + roles.having(WAVE)
    }
    rows = ~np.isnan(targets[0].values) if targets else np.ones(len(table.frame), dtype=bool)
    rows &= columns[weight].values > 0 if (weight := roles.one(WEIGHT)) else True
    predictors = (*roles.having(DRIVER), *roles.having(CONTROL))
    notes = settle_predictors(roles, columns, groupings, targets, rows, study)
    study = with_exact_focus(study, [groupings[name] for name in roles.having(SEGMENT)])
    if study.expectations is not False:
        study = replace(study, expectations=pair_expectations(roles, columns, outcomes, study))
    columns |= {n: g for n, g in groupings.items() if not roles.given[n].keys() & {DRIVER, CONTROL}}
    ids = columns[respondent].cells.raw if (respondent := roles.one(RESPONDENT)) else None
    entries = {name: _entry(column, roles, ids, study) for name, column in columns.items()}
    used = [entry for entry in entries.values() if entry.has_role(*USED)]
    asked = [*roles.questions, *(entry.question for entry in [*used, *(g.entry for g in groupings.values())])]
    return Codebook(
        settings.resolved(study, roles, columns, _missing(study, roles, columns, rows)),
        entries,
        tuple(target.entry for target in targets),
        {name: column.entry for name, column in groupings.items()},
        tuple({question.text: question for question in asked if question}.values()),
        (*table.notes, *notes),
        tuple(_column_notes(used)),
        predictors,
    )


def _ask_about_order(roles: Roles, columns: Columns, ratings: list[Column], study: Study) -> None:
    names = roles.having(OUTCOME)
    for column in (columns[name] for name in names):
        is_verdict = (
            any(map(column.reads_like, ("verdict", "recommendation", "rating"))) or study.model == "ordinal"
        )
        if column.kind == CATEGORY and study.event is not None:
            columns[column.name] = replace(column, unordered=())
        elif column.kind == CATEGORY and is_verdict and not (column.unordered or column.stated.kind):
            answers = tuple(column.cells.spellings[word] for word in column.cells.answers)
            columns[column.name] = replace(column, unordered=answers if 3 <= len(answers) <= 11 else ())
    guides = [columns[name] for name in names if columns[name].entry.is_ordered][:1] or ratings
    guides = [
        g.update_entry(good_end=-1) if g.name in names and g.reads_like("unwanted") else g for g in guides
    ]
    used = [columns[name] for name in names + roles.having(DRIVER)]
    columns |= {
        name: columns[name].update_entry(question=asked)
        for name, asked in orders_in_doubt(used, guides, names).items()
    }


def _grouping(column: Column, roles: Roles, table: RawTable, study: Study) -> Column:
    name = column.name
    if column.entry.pattern is not None:
        return column.update_entry(kind=CATEGORY)
    groups = as_categories(
        column.update_entry(why="", question=None), file_labels=table.value_labels.get(name)
    )
    notes = (column if column.entry.derived_from else groups).entry.notes
    groups = groups.update_entry(why=(), cautions=(), notes=notes)
    if WAVE in roles.given[name]:
        listed = list(column.stated.order or map(normalize_key, table.answer_options.get(name, ())))
        groups = in_time_order(groups, column.kind == DATE, listed)
    limits.check_limit(
        len(levels_of(groups)), limits.MAX_GROUPS, f"groups in '{name}'", "Combine them first."
    )
    return groups


def _missing(study: Study, roles: Roles, columns: Columns, rows: np.ndarray) -> str:
    if study.missing != "auto":
        return study.missing
    incomplete = np.zeros(len(rows), dtype=bool)
    for name in roles.having(DRIVER) + roles.having(CONTROL):
        incomplete |= np.isnan(columns[name].values)
    return "complete" if (incomplete & rows).sum() <= LITTLE_LOSS * rows.sum() else "impute"


def _entry(column: Column, roles: Roles, ids: pd.Series | None, study: Study) -> Entry:
    held = roles.given.get(column.name, {UNUSED: NOT_NAMED_REASON})
    parts: dict = {"roles": tuple(held.items())}
    if column.kind == CATEGORY:
        least = max(study.min_level, study.min_base if held.keys() & {SEGMENT, WAVE} else 0)
        parts["common_levels"] = shared_levels(column, ids, least)
    if column.entry.good_end < 0 and held.keys() & {OUTCOME, DRIVER}:
        parts["note"] = "Its low end is the good one, and the advice allows for that."
    asked = next(
        (q for q in roles.questions if q.suggested_settings.get("weight") == column.name),
        column.entry.question,
    )
    is_used = held.keys() & set(USED) or asked is not column.entry.question
    return column.update_entry(
        doubt=roles.doubts.get(column.name, ""), question=asked if is_used else None, **parts
    ).entry


def _column_notes(entries: list[Entry]) -> list[str]:
    """Each note once, with the columns that it holds for."""
    by_note: dict[str, dict[str, None]] = {}
    for entry in entries:
        for note in entry.notes:
            by_note.setdefault(note, {})[entry.source] = None
    return [f"{format_names(names, 40)}: {note}" for note, names in by_note.items()]

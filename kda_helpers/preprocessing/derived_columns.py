"""Builds the columns that [derive] declares. Each is computed from the decoded values of its sources."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import CATEGORY, NUMBER, RATING, YES_NO, Entry
from kda_helpers.config.schema import Derivation
from kda_helpers.errors import InputError, format_names
from kda_helpers.inference.column import Column, Columns
from kda_helpers.inference.settings import resolve_column, resolve_columns
from kda_helpers.lexicon.normalization import format_cell
from kda_helpers.preprocessing.row_filters import build_answer_predicate, build_range_predicate, list_answers

MAX_LISTED_SOURCES = 12


@dataclass(frozen=True)
class DerivedColumn:
    """A derived column's codebook entry, with functions of any chunk of rows for its values and its notes."""

    entry: Entry
    compute: Callable[[pd.DataFrame], np.ndarray]
    collect_notes: Callable[[pd.DataFrame], tuple[str, ...]] = lambda frame: ()


def build_derived_column(name: str, derivation: Derivation, columns: Columns) -> DerivedColumn:
    """Build the column `name` from its [derive] entry: a mean, bands, groups, a reversal or a box score.

    Raise InputError if `derivation` does not suit its sources in `columns`.
    """
    if "mean" in derivation:
        source_names = resolve_columns(columns, map(str, list_answers(derivation["mean"])), "")
        return _build_mean(Entry(name, name), [columns[source].entry for source in source_names])
    column = columns[resolve_column(columns, str(derivation["column"]), "")]
    template = Entry(name, name, derived_from=(column.name,))
    (operation,) = derivation.keys() - {"column"}
    if operation == "bands":
        bands = {label: build_range_predicate(column, band) for label, band in derivation["bands"].items()}
        return _build_category(template, column, operation, bands)
    if operation == "groups":
        groups = {label: build_answer_predicate(column, item) for label, item in derivation["groups"].items()}
        return _build_category(template, column, operation, groups)
    if column.kind != RATING and (operation, column.kind) != ("reverse", YES_NO):
        raise InputError(
            f"'{operation}' needs a rating, and '{column.name}' is read as {column.kind}. "
            "Use bands or groups, or list its answers in [scales]."
        )
    if operation == "reverse":
        return _build_reversed(template, column.entry)
    return _build_box(template, column.entry, operation, derivation.get("top") or derivation["bottom"])


def _build_box(template: Entry, source: Entry, operation: str, size: int) -> DerivedColumn:
    """Build a yes/no indicator of the `size` highest ("top") or lowest ("bottom") points of a rating."""
    if size > (max_size := int(source.high - source.low)):
        raise InputError(f"'{operation}' must be a whole number from 1 to {max_size}, not {size!r:.20}.")
    is_top = operation == "top"
    low, high = (source.high - size + 1, source.high) if is_top else (source.low, source.low + size - 1)

    def compute(frame: pd.DataFrame) -> np.ndarray:
        """Return 1 for each row whose rating is from `low` to `high`, NaN if it is missing, or else 0."""
        values = source.decode(frame[source.source])
        return np.where(np.isnan(values), np.nan, (values >= low) & (values <= high))

    bound_labels = dict.fromkeys(map(source.format_value, (low, high)))
    scale = (
        ""
        if low in source.answers
        else f" on a scale of {format_cell(source.low)} to {format_cell(source.high)}"
    )
    entry = replace(
        template,
        kind=YES_NO,
        low=0.0,
        high=1.0,
        answers={0.0: "No", 1.0: "Yes"},
        good_end=source.good_end * (1 if is_top else -1),
        is_evaluative=source.is_evaluative,
        derivation=f"{_format_label(source)}: {(' or ' if size == 2 else ' to ').join(bound_labels)}{scale}",
        formula=f"{_format_label(source)} = {'–'.join(bound_labels)}",
    )
    return DerivedColumn(entry, compute)


def _build_reversed(template: Entry, source: Entry) -> DerivedColumn:
    """Build a reverse-scored copy of a rating or a yes/no column."""
    entry = replace(
        template,
        kind=source.kind,
        low=source.low,
        high=source.high,
        # An item is reversed to make high good, unless its labels show that high was good already.
        good_end=-1 if source.is_evaluative and source.good_end > 0 else 1,
        derivation=f"{_format_label(source)}, reversed",
    )
    return DerivedColumn(entry, lambda frame: source.low + source.high - source.decode(frame[source.source]))


def _build_mean(template: Entry, sources: list[Entry]) -> DerivedColumn:
    """Build the row mean of the non-missing values of `sources`, which must share a direction."""
    if unordered := [source.name for source in sources if not source.is_ordered]:
        raise InputError(
            f"{format_names(unordered)} has no ratings or numbers to average. Remove it from 'mean'."
        )
    inverted = [source.name for source in sources if source.good_end < 0]
    if 0 < len(inverted) < len(sources):
        raise InputError(
            f"Low is good on {format_names(inverted)}, unlike the rest. Reverse it in a line above."
        )

    def compute(frame: pd.DataFrame) -> np.ndarray:
        """Return each row's mean of the non-missing `sources`, or NaN if all are missing."""
        items = pd.DataFrame({source.name: source.decode(frame[source.source]) for source in sources})
        return items.mean(axis=1).to_numpy()

    source_names = tuple(source.name for source in sources)
    entry = replace(
        template,
        kind=NUMBER if any(source.kind == NUMBER for source in sources) else RATING,
        low=min(source.low for source in sources),
        high=max(source.high for source in sources),
        good_end=sources[0].good_end,
        is_evaluative=all(source.is_evaluative for source in sources),
        derived_from=source_names,
        derivation=f"the mean of the answers given to {format_names(source_names, MAX_LISTED_SOURCES)}",
    )
    return DerivedColumn(entry, compute)


def _build_category(
    template: Entry, column: Column, operation: str, predicates: Mapping[str, Callable[..., np.ndarray]]
) -> DerivedColumn:
    """Build a categorical column with one level for each predicate. A row that matches none is missing.

    Raise InputError if two `predicates` match the same row of `column`, or if none matches any row.
    """
    source, codes = column.entry, [float(index) for index in range(len(predicates))]

    def compute(frame: pd.DataFrame) -> np.ndarray:
        """Return the index of the predicate that each row matches, or NaN. Raise InputError if two match."""
        masks = {label: predicate(frame) for label, predicate in predicates.items()}
        for first, second in combinations(masks, 2):
            if (masks[first] & masks[second]).any():
                hint = " A band includes both of its bounds." if operation == "bands" else ""
                raise InputError(f"'{first}' and '{second}' overlap.{hint} Keep each answer in one.")
        return np.select(list(masks.values()), codes, np.nan)

    def collect_notes(frame: pd.DataFrame) -> tuple[str, ...]:
        """Return one note if a non-missing answer in `frame` matches no predicate, or else an empty tuple."""
        cells = frame[source.source]
        is_missing = (
            np.isnan(source.decode(cells)) if source.is_ordered else source.match_answers(cells, ("",))
        )
        note = f"Some answers to '{source.name}' are in none of its {operation}, and count as missing."
        return (note,) if (np.isnan(compute(frame)) & ~is_missing).any() else ()

    if np.isnan(compute(column.cells.raw.to_frame(source.source))).all():
        hint = f"`kda codebook` shows how '{source.name}' is coded."
        raise InputError(f"No answer is in any of its {operation}. {hint}")
    entry = replace(
        template,
        kind=CATEGORY,
        answers=dict(zip(codes, predicates)),
        codes=dict(zip(codes, codes)),
        derivation=f"{operation} of {_format_label(source)}",
    )
    return DerivedColumn(entry, compute, collect_notes)


def _format_label(source: Entry) -> str:
    """Return a column's label, or else its name, without a final full stop or colon."""
    return (source.label or source.name).rstrip(".:")

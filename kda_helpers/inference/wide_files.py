"""Chooses the columns of a very wide file that bear on a study whose drivers are named.

Each test here is looser than the inference that it serves, which then decides as it does in any file.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import CONTROL, DRIVER, EXPECTATION, OUTCOME, UNUSED, WEIGHT, Codebook
from kda_helpers.codebook.sheet import Row
from kda_helpers.config.study import Study
from kda_helpers.inference import platforms, settings
from kda_helpers.inference.batteries import split_wording
from kda_helpers.inference.roles import design_roles, routing
from kda_helpers.inference.roles.expectations import item_of
from kda_helpers.io.column_selection import iter_unread_cells
from kda_helpers.io.numbers import detect_decimal_mark, parse_numbers
from kda_helpers.io.table import RawTable
from kda_helpers.lexicon.keywords import has_any_keyword
from kda_helpers.limits import get_thresholds

FEWEST_ROWS, FEWEST_GAPS, FEWEST_ANSWERS = 100, 20, 60
MOST_CELLS = 40  # a filter's answers, with its non-answers and other spellings
MOST_FILTERS = 20
_ANALYSED = ("outcome", "drivers", "controls", "derive")
_NAMING = (
    *("weight", "respondent", "cluster", "strata", "segments", "wave", "each", "text", "categorical"),
    *("numeric", "tick_all", "levers", "background", "lower_is_better", "expectations"),
)
_KEYED = ("filter", "targets", "labels", "scales", "missing_codes")
_FIELDWORK = (
    "weight",
    "survey_weight",
    "measure",
    "respondent",
    "sampling_unit",
    "wave",
    "segment",
    "named_segment",
)
_OUTCOMES = ("verdict", "recommendation", "own_verdict")


def select_by_wording(table: RawTable, study: Study, rows: Mapping[str, Row]) -> list[str] | None:
    """The columns to read, as far as names and labels show. None is all of them."""
    names, thresholds = dict.fromkeys(table.names), get_thresholds()
    if len(names) <= thresholds.wide_columns or not study.drivers:
        return None
    wording = {name: (name, table.labels.get(name, "")) for name in names}
    in_sheet = {name: row.roles for name, row in rows.items() if set(row.roles) - {UNUSED}}
    analysed = [text for setting in _ANALYSED for text in _texts(getattr(study, setting))]
    analysed += [name for name, roles in in_sheet.items() if {OUTCOME, CONTROL, EXPECTATION} & set(roles)]
    named = [text for setting in _NAMING for text in _texts(getattr(study, setting))]
    named += [
        name for setting in _KEYED if isinstance(own := getattr(study, setting), Mapping) for name in own
    ]
    named += [*_texts(list(study.themes.values())), *(n for n in in_sheet if in_sheet[n] != (DRIVER,))]
    core = _meant(names, analysed)
    if not study.outcome:
        core |= {name for name in names if has_any_keyword(_OUTCOMES, *wording[name])}
    chosen = {*core, *_meant(names, named), *table.names[: thresholds.leading_columns]}
    chosen |= {*platforms.telling(table), *_batteries(wording, core)}
    chosen |= {table.respondent_column or "", table.segment_column or "", table.wave_column or ""}
    found = [name for name in names if name in chosen or has_any_keyword(_FIELDWORK, *wording[name])]
    return found if len(found) <= len(names) / 2 else None


def _texts(setting: Any) -> Iterator[str]:
    """Whatever in a setting could be a column's name."""
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, Mapping):
        yield from _texts([part for pair in setting.items() for part in pair])
    elif isinstance(setting, list | tuple):
        yield from (text for part in setting for text in _texts(part))


def _meant(names: Collection[str], texts: list[str]) -> set[str]:
    """The columns that these stand for. A slip brings its nearest, so that the refusal can offer it."""
    found, slips = set(), []
    for text in dict.fromkeys(texts):
        own = next(filter(None, (settings.matching(names, source) for source in list_source_names(text))), [])
        found.update(own)
        slips += [] if own else [text]
    folded = {name.casefold(): name for name in names}
    return found | {
        folded[near] for text in slips[:5] for near in get_close_matches(text.casefold(), folded, 1)
    }


def list_source_names(name: str) -> list[str]:
    """A name, and the columns of which it could be a tick-all option or the id in each wave."""
    parts = name.removesuffix(design_roles.IN_EACH_WAVE).split(": ")
    return [name, *(": ".join(parts[:count]) for count in range(len(parts), 0, -1))]


def _batteries(wording: Mapping[str, tuple[str, str]], core: set[str]) -> set[str]:
    """The columns beside these, the nearest with their stems, and the batteries that may mirror theirs."""
    names, limit = np.array(list(wording), dtype=object), get_thresholds().related_columns
    places = np.flatnonzero([name in core for name in names])
    edges, every = np.array([-np.inf, *places, np.inf]), np.arange(len(names))
    after = np.searchsorted(edges, every)
    distance = np.minimum(edges[after] - every, every - edges[after - 1])
    nearest = [name for name in names[np.argsort(distance, kind="stable")] if name not in core]
    stems = {name: split_wording(*wording[name])[0] for name in names}
    batteries = defaultdict(list)
    for name in nearest:
        batteries[stems[name]].append(name)
    own = {stems[name] for name in core} - {""}
    mates = [name for shared in own for name in batteries[shared][:limit]]
    items = {item for name in (*core, *mates) if not (item := item_of(*wording[name])).isdigit()} - {""}
    echoes = Counter(stems[name] for name in nearest if items and item_of(*wording[name]) in items)
    mirrors = [name for shared, count in echoes.items() if count > 1 for name in batteries[shared][:limit]]
    return {*nearest[:limit], *names[distance <= 2], *mates, *mirrors}


def select_by_values(table: RawTable, codebook: Codebook, asked: Study) -> list[str]:
    """The unread columns that a sample of rows shows could be a filter question, or an unnamed weight."""
    frame, entries = table.frame, codebook.entries
    if not table.source or not codebook.targets:
        return []
    used = np.flatnonzero(~np.isnan(codebook.targets[0].decode(frame[codebook.targets[0].source])))
    ordered = [entries[name] for name in codebook.predictors if entries[name].is_ordered]
    blanks = [np.isnan(entry.decode(frame[entry.source]))[used] for entry in ordered]
    blanks = [blank for blank in blanks if asked.missing != "complete" and routing.may_be_skipped(blank)]
    lacks_weight = asked.weight is None and not codebook.get_entry(WEIGHT)
    lacks_weight &= design_roles.is_survey([entry.kind for entry in entries.values()])
    if not (blanks or lacks_weight):
        return []
    rows = _telling_rows(blanks, len(used))
    found, routes, places = [], [], []
    for name, cells in iter_unread_cells(table, used[rows]):
        if lacks_weight and _may_be_weight(cells):
            found.append(name)
        if blanks:
            codes, distinct = pd.factorize(cells)
            if 2 <= len(distinct) <= MOST_CELLS:
                routes.append(name)
                places.append(np.where(codes < 0, MOST_CELLS, codes).astype(np.uint8))
    if routes:
        people = routing.answer_counts(answers := np.column_stack(places), MOST_CELLS)
        for blank in (blank[rows] for blank in blanks):
            gaps = routing.answer_counts(answers[blank], MOST_CELLS)
            share = routing.gaps_explained(people, gaps, 0.9, 0.65)[1] / max(1, blank.sum())
            found += [
                routes[best]
                for best in np.argsort(-share, kind="stable")[:MOST_FILTERS]
                if share[best] > 0.25
            ]
    return found


def _telling_rows(blanks: list[np.ndarray], count: int) -> np.ndarray:
    """Enough to hold gaps and answers of each. The first are quickest to read, and do if gaps fall evenly."""
    shares = [float(blank.mean()) for blank in blanks]
    size = min(
        count, int(max([FEWEST_ROWS, *(max(FEWEST_GAPS / s, FEWEST_ANSWERS / (1 - s)) for s in shares)]))
    )
    for blank, share in zip(blanks, shares):
        tenths = np.array([part.mean() for part in np.array_split(blank, 10)])
        if tenths.std() > 2 * np.sqrt(share * (1 - share) * 10 / count):
            return np.sort(np.random.default_rng(0).choice(count, size, replace=False))
    return np.arange(size)


def _may_be_weight(cells: np.ndarray) -> bool:
    """Whether its numbers are finely computed, positive and about 1."""
    try:
        numbers = cells.astype(float)
    except TypeError, ValueError:
        mark = detect_decimal_mark(cells[:5])[0]
        if not mark or (parse_numbers(cells[:5], mark) <= 0).any():
            return False
        numbers = parse_numbers(cells, mark)
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers) or not numbers.min() > 0 or not (numbers % 1).any():
        return False
    # In a file that is sorted by its weighting cells, the first rows have a few weights of any size.
    distinct = np.unique(numbers)
    return design_roles.are_fine(distinct) and (0.5 < numbers.mean() < 2 or len(distinct) < len(numbers) / 2)

"""Specifies the model of one outcome. The plan is built once, and applied to every chunk of a large file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kda_helpers import limits
from kda_helpers.codebook import entry as terms
from kda_helpers.codebook.entry import CATEGORY, CONTROL, DRIVER, NUMBER, RATING, YES_NO, Codebook, Entry
from kda_helpers.core.variable import POOLED_LEVEL, Variable, VariableKind
from kda_helpers.errors import InputError, format_names
from kda_helpers.lexicon.scales import is_agreement
from kda_helpers.preprocessing.decoding import RowDecoder

# An indicator of being asked becomes a control only if it has this many zeros, and if the routing question
# and earlier indicators leave more than this fraction of its variance unexplained.
MIN_NOT_ASKED_ROWS, MIN_TOLERANCE = 10, 0.1
_KINDS: dict[str, VariableKind] = {RATING: "scale", NUMBER: "number", YES_NO: "binary", CATEGORY: "category"}


@dataclass(frozen=True)
class SamplePlan:
    """The columns and the model type for one outcome.

    Attributes
    ----------
    asked_indicators : dict of str to Entry
        The name of each 0/1 column that indicates who was asked, and one of the questions that it covers.
    control_indicators : list of Variable
        The indicators that enter the model as controls.
    not_asked_fills : dict of str to (str, float)
        By predictor: the name of its indicator, and the value for the rows that were not asked.
    """

    codebook: Codebook
    labels: Mapping[str, str]
    outcome: Entry
    model: str
    drivers: list[Entry]
    controls: list[Entry]
    mentions: list[Entry]
    expectations: list[Entry]
    notes: list[str]
    asked_indicators: dict[str, Entry] = field(default_factory=dict)
    control_indicators: list[Variable] = field(default_factory=list)
    not_asked_fills: dict[str, tuple[str, float]] = field(default_factory=dict)

    @property
    def predictors(self) -> list[Entry]:
        """The codebook entries of the controls, followed by those of the drivers."""
        return self.controls + self.drivers

    def build_variable(self, entry: Entry) -> Variable:
        """Convert `entry` to a `Variable`. The names of a categorical predictor's rare levels are masked."""
        label = self.labels.get(entry.name) or self.labels[entry.source]
        levels = list(entry.answers.values()) if entry.kind == CATEGORY or entry.event is not None else []
        is_masked = entry.kind == CATEGORY and entry.has_role(DRIVER, CONTROL)
        unnamed = [index for index in range(len(levels)) if is_masked and index not in entry.common_levels]
        for number, index in enumerate((index for index in unnamed if levels[index] != POOLED_LEVEL), 1):
            levels[index] = f"Rare answer {number}"
        derivation = entry.derivation if self.codebook.study.language == "en" else entry.formula
        return Variable(
            entry.name,
            label if entry.event is None else f"{label} = {entry.format_value(1)}",
            _KINDS[entry.kind],
            low=entry.low if entry.is_ordered else 0.0,
            high=entry.high if entry.is_ordered else 1.0,
            question=entry.label or (derivation and f"{label} ({derivation})"),
            levels=tuple(levels),
            unnamed=tuple(unnamed),
            good_end=entry.good_end,
            worded=entry.is_evaluative and not is_agreement(entry.answers.values()),
            background=entry.background,
            is_recommendation=entry.is_recommendation,
            is_lever=entry.name in self.codebook.study.levers,
            restates=entry.restates_outcome,
            asked=self.not_asked_fills.get(entry.name, ("",))[0],
            answers=tuple(entry.answers.items()) if entry.kind in (RATING, NUMBER) else (),
        )

    def find_usable_rows(self, rows: RowDecoder) -> tuple[np.ndarray, Counter[str]]:
        """Return a mask of the rows to analyze, and the excluded rows' counts by their first reason."""
        masks = {"a preview, test or spam status": rows.flag_test_responses()}
        masks["no answer to the outcome"] = np.isnan(rows.decode(self.outcome))
        if weight := self.codebook.get_entry(terms.WEIGHT):
            weights = rows.decode(weight)
            if n_negative := (weights < 0).sum():
                raise InputError(
                    f"The weight '{weight.name}' has {n_negative:,} negative value(s), such as "
                    f"{np.nanmin(weights):g}. Correct them, or set weight = false."
                )
            masks["a blank or zero weight"] = ~(weights > 0)
        is_missing = [np.isnan(rows.decode(entry)) for entry in self.predictors]
        if self.codebook.study.missing == "complete":
            masks["a missing driver or control"] = np.any(is_missing, axis=0)
        else:
            masks["no answer to any driver"] = np.all(is_missing[len(self.controls) :], axis=0)
        usable, excluded = np.ones(len(rows), dtype=bool), Counter[str]()
        for reason, mask in masks.items():
            excluded[reason] = int((usable & mask).sum())
            usable &= ~mask
        return usable, +excluded


def build_plan(
    rows: RowDecoder, outcome: Entry, mentions: list[Entry], labels: Mapping[str, str], notes: list[str]
) -> SamplePlan:
    """Build the plan for `outcome`, without the levels and columns that do not vary in its usable rows.

    The `mentions` are the drivers if the study has no others. Raise InputError if no model can be fitted.
    """
    codebook = rows.codebook
    drivers, controls, expectations = map(codebook.get_entries, (DRIVER, CONTROL, terms.EXPECTATION))
    drivers, mentions = (drivers, mentions) if drivers else (mentions, [])
    _check_model_size(drivers, controls, codebook)
    model = _select_model(outcome, rows, codebook.study.model)
    plan = SamplePlan(codebook, labels, outcome, model, drivers, controls, mentions, expectations, notes)
    usable, excluded = plan.find_usable_rows(rows)
    drivers, controls = ([_drop_empty_levels(e, rows, usable) for e in part] for part in (drivers, controls))
    if usable.sum() < (min_rows := _count_columns(drivers + controls) + 2):
        reasons = "".join(f" {count:,} row(s) have {reason}." for reason, count in excluded.items())
        counts = f"{usable.sum()} can be used, and {len(drivers)} driver(s) need at least {min_rows}"
        raise InputError(f"Too few rows: {counts}.{reasons} Use fewer drivers or more rows.")
    if _is_constant(rows.decode(outcome), usable):
        raise InputError(f"The outcome '{outcome.name}' is constant in the usable rows. Choose another.")
    if constant := [entry.name for entry in drivers + controls if _is_constant(rows.decode(entry), usable)]:
        drivers, controls = ([e for e in part if e.name not in constant] for part in (drivers, controls))
        names = format_names(constant)
        if not drivers:
            raise InputError(f"{names} does not vary in the usable rows. Choose other drivers.")
        notes = [*notes, f"{names} is set aside: it does not vary in the rows used for '{outcome.name}'."]
    plan = replace(plan, drivers=drivers, controls=controls, notes=notes)
    _add_asked_indicators(plan, rows, usable)
    return plan


def _count_columns(entries: list[Entry]) -> int:
    """Count the columns of the design matrix that `entries` need."""
    return sum(max(1, len(entry.answers) - 1) if entry.kind == CATEGORY else 1 for entry in entries)


def _is_constant(values: np.ndarray, mask: np.ndarray) -> bool:
    """Return whether the `values` in `mask` have fewer than two distinct values, ignoring NaN."""
    values = values if mask.all() else values[mask]
    return not np.fmin.reduce(values, initial=np.nan) < np.fmax.reduce(values, initial=np.nan)


def _check_model_size(drivers: list[Entry], controls: list[Entry], codebook: Codebook) -> None:
    """Raise InputError if there is no driver, or too many drivers or model columns."""
    if not drivers:
        reasons = "; ".join(f"'{e.name}': {e.roles[0][1]}" for e in codebook.get_entries(terms.UNUSED)[:4])
        raise InputError(f"No column can be a driver{reasons and f' ({reasons})'}. Name some with --drivers.")
    limits.check_limit(len(drivers), limits.MAX_DRIVERS, "drivers", "Name fewer with --drivers.")
    remedy = "Use fewer drivers, or group their levels."
    limits.check_limit(_count_columns(drivers + controls), limits.MAX_MODEL_COLUMNS, "model columns", remedy)


def _select_model(outcome: Entry, rows: RowDecoder, requested: str) -> str:
    """Return "linear", "binary" or "ordinal" for `outcome`. Raise InputError if `requested` is unsuitable.

    A yes/no outcome gives "binary" unless `requested` is "linear". For any other, "auto" gives "linear".
    """
    if outcome.kind == YES_NO and requested != "linear":
        return "binary"
    if requested in ("auto", "linear"):
        return "linear"
    n_values = pd.Series(rows.decode(outcome)).nunique()
    if requested == "binary":
        problem = f"A binary model needs two values, and '{outcome.name}' has {n_values}"
        raise InputError(f"{problem}. Set 'event', or another 'model'.")
    noun = f"values in '{outcome.name}' for an ordinal model"
    limits.check_limit(n_values, limits.MAX_ORDINAL_POINTS, noun, "Use a linear one.")
    return requested


def _drop_empty_levels(entry: Entry, rows: RowDecoder, usable: np.ndarray) -> Entry:
    """Return `entry` recoded to the levels that occur in the `usable` rows, or as is if not categorical."""
    if entry.kind != CATEGORY:
        return entry
    present = np.unique(rows.decode(entry)[usable])
    mapping = {value: float(index) for index, value in enumerate(present[~np.isnan(present)].tolist())}
    return entry if len(mapping) == len(entry.answers) else entry.recode(mapping)


def _add_asked_indicators(plan: SamplePlan, rows: RowDecoder, usable: np.ndarray) -> None:
    """Apply the missing-indicator method to skipped questions, updating `plan` in place.

    Rows that were not asked a question get the weighted mean of its answers, and an indicator of being asked
    becomes a control. Questions that the same rows skipped share one indicator.
    """
    names_by_mask: dict[bytes, str] = {}
    control_columns = [np.ones(int(usable.sum()))]
    for entry in plan.predictors:
        is_skippable = entry.is_ordered and (entry.skip_logic or entry.not_applicable)
        if not is_skippable or not (not_asked := rows.is_not_asked(entry)[usable]).any():
            continue
        name = names_by_mask.setdefault(not_asked.tobytes(), f"asked: {entry.name}")
        answered = usable & ~np.isnan(rows.decode(entry))
        mean = np.average(rows.decode(entry)[answered], weights=rows.weights[answered])
        plan.not_asked_fills[entry.name] = name, float(mean)
        if plan.asked_indicators.setdefault(name, entry) is not entry:
            continue
        routing = [e for e in plan.predictors if entry.skip_logic and e.name == entry.skip_logic[0]]
        encoded = [plan.build_variable(e).encode(np.nan_to_num(rows.decode(e)[usable])) for e in routing]
        design, indicator = np.vstack(control_columns + encoded).T, not_asked.astype(float)
        residuals = indicator - design @ np.linalg.lstsq(design, indicator)[0]
        if not_asked.sum() >= MIN_NOT_ASKED_ROWS and residuals.var() > MIN_TOLERANCE * indicator.var():
            label = f"Was asked: {plan.labels[entry.name]}"
            plan.control_indicators.append(Variable(name, label, "binary", background=True))
            control_columns.append(indicator)

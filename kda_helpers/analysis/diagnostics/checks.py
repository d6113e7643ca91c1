"""Checks of the size and quality of a sample's data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.core.sample import Sample
from kda_helpers.methods import HEADLINE_METHOD, importance
from kda_helpers.stats.design import compute_effective_size

MIN_CASES_PER_COEFFICIENT = 10
MIN_BATTERY_SIZE = 5  # answers needed to detect straightlining
MIN_SURPLUS_ROWS = 10  # complete rows beyond the number of design columns, for a complete-case analysis
KIND_LABELS = {"binary": "yes/no", "scale": "scale", "number": "number", "category": "categories"}


def tabulate_row_counts(sample: Sample) -> pd.DataFrame:
    """Tabulate the number of rows read, excluded for each reason, and used."""
    excluded = [(f"Excluded: {reason}", count) for reason, count in sample.log.excluded.items()]
    steps = [("Read", sample.log.rows_read), *excluded, ("Used", sample.log.rows_used)]
    return pd.DataFrame(steps, columns=["step", "rows"])


def select_codebook_rows(sample: Sample, used: bool) -> pd.DataFrame:
    """Select the codebook's rows for the columns that have a role or, if not `used`, for the others.

    The unused ones have only the fields `column`, `label`, `kind` and `why`.
    """
    table = sample.codebook.reset_index()
    table = table[(table["role"] != "not used") == used]
    return table if used else table[["column", "label", "kind", "why"]]


def summarize_predictors(sample: Sample) -> pd.DataFrame:
    """Tabulate each control's and driver's question, kind, range and percentage of missing answers."""
    n_eligible = sample.log.rows_read - sample.log.excluded.get("no answer to the outcome", 0)
    rows = []
    for variable in sample.predictors:
        if variable.is_ordered:
            domain = f"{variable.format_value(variable.low)} to {variable.format_value(variable.high)}"
        else:
            domain = f"{len(variable.levels)} levels"
        question, kind = variable.question or variable.name, KIND_LABELS[variable.kind]
        missing = 100 * sample.log.missing.get(variable.name, 0) / n_eligible
        rows.append((variable.name, question, kind, domain, missing))
    return pd.DataFrame(rows, columns=["driver", "question", "kind", "range", "missing"]).set_index("driver")


def measure_straightlining(sample: Sample) -> float | None:
    """Measure the percentage of rows that give the same answer to every driver of the largest battery.

    A battery is the drivers that share a scale. Return None if none has `MIN_BATTERY_SIZE` drivers.
    """
    ratings = [driver for driver in sample.drivers if driver.kind in ("scale", "binary")]
    bounds = [(driver.low, driver.high) for driver in ratings]
    modal_bounds = max(bounds, key=bounds.count, default=None)
    battery = [driver for driver in ratings if (driver.low, driver.high) == modal_bounds]
    if len(battery) < MIN_BATTERY_SIZE:
        return None
    columns = [np.where(sample.is_answered(item), sample.get_column(item), np.nan) for item in battery]
    answers = pd.DataFrame(np.column_stack(columns))
    is_constant = answers.min(axis=1) == answers.max(axis=1)
    return float(100 * (is_constant & (answers.count(axis=1) >= MIN_BATTERY_SIZE)).mean())


def measure_sample_size(sample: Sample) -> dict[str, float]:
    """Measure the effective sample size (`effective`) and the cases per coefficient (`cases_each`).

    For a binary outcome, only the rarer class counts as cases.
    """
    effective = compute_effective_size(sample.y, sample.survey_design) * sample.log.rows_used / len(sample)
    rate, n_columns = sample.y.mean(), sample.n_control_columns + sum(sample.column_counts)
    n_cases = effective * (min(rate, 1 - rate) if sample.outcome.kind == "binary" else 1)
    return {"effective": effective, "cases_each": n_cases / n_columns}


def compare_complete_cases(sample: Sample) -> pd.DataFrame | None:
    """Tabulate the headline method's shares with imputation and on the complete rows alone.

    Return None if nothing is imputed, or the complete rows are too few or have a constant outcome.
    """
    if not sample.missing_masks:
        return None
    complete = sample.select_rows(~np.any(list(sample.missing_masks.values()), axis=0))
    min_rows = sample.n_control_columns + sum(sample.column_counts) + MIN_SURPLUS_ROWS
    if len(complete) < min_rows or not np.ptp(complete.y):
        return None
    values = {name: np.atleast_2d(imputations)[0] for name, imputations in complete.values.items()}
    study = replace(sample.study, resamples=0)
    complete = replace(complete, values=values, missing_masks={}, study=study, group=("rows", "complete"))
    samples = {"imputed": sample, "complete_rows": complete}
    shares = {name: importance(rows, HEADLINE_METHOD).table["share"] for name, rows in samples.items()}
    return pd.DataFrame(shares).sort_values("imputed", ascending=False)

"""The inputs of the methods that work on contingency tables of a driver against the outcome."""

from dataclasses import replace

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import MAX_SCALE_POINTS, Variable
from kda_helpers.stats.tabulation import bin_by_quantile


def check_discrete_outcome(sample: Sample) -> str | None:
    """Return the reason why the outcome is unsuitable for contingency tables, or None if it is suitable."""
    if len(np.unique(sample.y)) > MAX_SCALE_POINTS:
        return f"It needs an outcome with at most {MAX_SCALE_POINTS} different answers."
    return None


def encode_crosstab(sample: Sample, driver: Variable, n_bins: int) -> tuple[Sample, np.ndarray, np.ndarray]:
    """Return a `Sample` of the rows that answered `driver`, their driver codes, and their outcome codes.

    Codes are integers from 0. An ordered driver with more than `MAX_SCALE_POINTS` values is cut into `n_bins`
    quantile bins. The returned sample may have no other variables.
    """
    if not (is_answered := sample.is_answered(driver)).all():
        values = {name: sample.values[name] for name in (driver.name, sample.outcome.name)}
        sample = replace(sample, values=values, missing_masks={}).select_rows(is_answered)
    max_distinct = MAX_SCALE_POINTS if driver.is_ordered else len(driver.levels)
    driver_codes = bin_by_quantile(sample.get_column(driver), sample.weights, max_distinct, n_bins)
    return sample, driver_codes, np.unique(sample.y, return_inverse=True)[1]


def build_crosstab_notes(sample: Sample, n_bins: int) -> list[str]:
    """Build the report's notes on how the contingency tables treat binning, controls and missing values.

    There is one note for each that applies to `sample`, so the list may be empty.
    """
    notes = []
    if any(d.is_ordered and len(np.unique(sample.get_column(d))) > MAX_SCALE_POINTS for d in sample.drivers):
        notes.append(
            f"Drivers with more than {MAX_SCALE_POINTS} values are cut into {n_bins} bands of equal size."
        )
    if sample.controls:
        notes.append("Each driver is taken alone, so the controls are not held fixed.")
    if sample.missing_masks:
        notes.append("Each driver uses the rows that answered it; nothing is imputed here.")
    return notes

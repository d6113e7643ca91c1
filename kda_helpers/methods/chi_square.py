"""Pearson's chi-square test of independence between each driver and the outcome."""

from itertools import compress

import numpy as np
import pandas as pd

from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.methods._base import Estimates, Method
from kda_helpers.models.crosstabs import build_crosstab_notes, check_discrete_outcome, encode_crosstab
from kda_helpers.privacy import disclosure
from kda_helpers.stats.design import compute_cluster_deviations
from kda_helpers.stats.significance import adjust_p_values, compute_f_p_value
from kda_helpers.stats.tabulation import build_contingency_table, compute_expected_counts

N_BINS = 5  # quantile bins of a driver with many distinct values
MIN_EXPECTED_COUNT = 5
MIN_DESIGN_EFFECT = 0.25
CELL_COLUMNS = ["driver", "answer", "outcome_answer", "observed", "expected", "respondents"]


def _compute_design_effect(sample: Sample, x: np.ndarray, y: np.ndarray, observed: np.ndarray) -> float:
    """Compute the variance of a table's interaction terms, relative to simple random sampling.

    `x` and `y`, of shape (n_rows,), index each row's cell in the contingency table `observed`.
    """
    margins = [observed.sum(axis=axis) / observed.sum() for axis in (1, 0)]
    x_contrasts, y_contrasts = ((np.eye(len(margin)) - margin) / np.sqrt(margin) for margin in margins)
    squared_norms = (x_contrasts**2).sum(axis=1)[x] * (y_contrasts**2).sum(axis=1)[y]
    weights, variance = sample.weights, 0.0
    if not sample.is_complex:
        return float(weights**2 @ squared_norms / (weights @ squared_norms))
    for level in range(len(x_contrasts)):
        influence = x_contrasts[x, level, None] * y_contrasts[y]
        influence = (influence - np.average(influence, axis=0, weights=weights)) * weights[:, None]
        variance += float((compute_cluster_deviations(influence, sample.survey_design) ** 2).sum())
    return max(variance / float(weights @ squared_norms), MIN_DESIGN_EFFECT)


def _test_independence(sample: Sample, x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Run Pearson's chi-square test on the weighted contingency table of the integer codes `x` and `y`.

    Returns a dict of `statistic`, `df`, `p_value`, `chi_square_yates`, `p_value_yates`, `cramers_v`,
    `min_expected` and `design_effect`. The p-values are corrected for weights, clusters and strata.
    """
    from scipy.special import chdtrc

    observed = build_contingency_table(x, y, sample.weights)
    expected = compute_expected_counts(observed)
    residuals = np.abs(observed - expected)
    statistic = float((residuals**2 / expected).sum())
    dof, design = (observed.shape[0] - 1) * (observed.shape[1] - 1), sample.survey_design
    yates = float((np.maximum(residuals - 0.5, 0) ** 2 / expected).sum()) if dof == 1 else statistic
    needs_correction = dof and (sample.is_weighted or sample.is_complex)
    design_effect = _compute_design_effect(sample, x, y, observed) if needs_correction else 1.0

    def compute_p_value(chi_square: float) -> float:
        """Return the p-value of `chi_square` divided by the design effect, or 1 if `dof` is 0."""
        if dof and design.is_specified:  # an F test, because the design effect is estimated from the clusters
            return compute_f_p_value(chi_square / design_effect / dof, dof, dof * design.degrees_of_freedom)
        return float(chdtrc(dof, chi_square / design_effect)) if dof else 1.0

    return {
        "statistic": statistic,
        "df": dof,
        "p_value": compute_p_value(statistic),
        "chi_square_yates": yates,
        "p_value_yates": compute_p_value(yates),
        "cramers_v": np.sqrt(statistic / observed.sum() / max(min(observed.shape) - 1, 1)),
        "min_expected": expected.min(),
        "design_effect": design_effect,
    }


def _list_publishable_cells(sample: Sample, answered: Sample, driver: Variable, y: np.ndarray) -> list[tuple]:
    """Return one `CELL_COLUMNS` tuple per publishable pair of a `driver` value and an outcome value.

    `answered` has the rows that answered `driver`, and `y` their outcome codes. A suppressed pair has 0
    `respondents`. The list is empty for a number, a long scale, or a binary driver with a rare level.
    """
    # The profile also bins a long scale or a number, and two binnings could differ by a few respondents.
    if driver.kind in ("number", "scale") and not driver.is_short_scale:
        return []
    if driver.kind == "binary" and not disclosure.find_publishable_levels(sample, driver).all():
        return []
    if driver.is_ordered:
        answers, x = np.unique(answered.get_column(driver), return_inverse=True)
        x_labels = list(map(driver.format_value, answers))
    else:
        x, x_labels = disclosure.pool_rare_levels(sample, driver, answered.get_column(driver))
    y_labels = list(map(sample.outcome.format_value, np.unique(answered.y)))
    observed = build_contingency_table(x, y, answered.weights)
    x_with_missing = np.full(len(sample), len(x_labels))
    x_with_missing[sample.is_answered(driver)] = x
    # An answer whose mean is suppressed elsewhere must not be recoverable from its cells here.
    x_bases = disclosure.suppress_answer_counts(sample, x_with_missing, len(x_labels))
    y_bases = disclosure.suppress_answer_counts(answered, y, len(y_labels))
    is_listed = np.outer(x_bases, y_bases).ravel() > 0
    indices = np.indices(observed.shape).reshape(2, -1)
    margin_masks = [axis == index for axis in indices for index in np.unique(axis)]
    counts = disclosure.count_respondents(answered, x * len(y_labels) + y, observed.size)
    bases = disclosure.suppress_cells(counts, margin_masks, ~is_listed)
    cells = zip(*indices, observed.ravel(), compute_expected_counts(observed).ravel(), bases)
    return [(driver.name, x_labels[i], y_labels[j], *values) for i, j, *values in compress(cells, is_listed)]


def compute(sample: Sample) -> Estimates:
    """Compute Pearson's chi-square statistic of each driver's contingency table with the outcome.

    The statistic is the sum over cells of (observed - expected)² / expected, with weighted counts of the
    rows that answered the driver. With weights, clusters or strata, the p-values have the design
    correction of Rao and Scott (1981).

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,) and is uncorrected. The columns add the p-value, Yates's
        correction, Cramér's V and Holm's adjusted p-value. The table `cells` has the publishable cells.
    """
    tests, cells = [], []
    for driver in sample.drivers:
        answered, x, y = encode_crosstab(sample, driver, N_BINS)
        tests.append(_test_independence(answered, x, y))
        cells += _list_publishable_cells(sample, answered, driver, y)
    columns = {name: column.to_numpy() for name, column in pd.DataFrame(tests).items()}
    columns["p_corrected"] = adjust_p_values(columns["p_value"], "holm")
    notes = build_crosstab_notes(sample, N_BINS)
    if sample.is_weighted or sample.is_complex:
        notes.append("P-values allow for the weights and the clustering (Rao-Scott).")
    if n_sparse := int((columns["min_expected"] < MIN_EXPECTED_COUNT).sum()):
        notes.append(
            f"{n_sparse} of the tables expect fewer than 5 rows in some cell, so their p-values are rough."
        )
    tables = {"cells": pd.DataFrame(cells, columns=CELL_COLUMNS)}
    return Estimates(columns.pop("statistic"), columns=columns, notes=notes, tables=tables, rows=len(sample))


METHOD = Method("Chi-square", "One at a time", "Chi-square", 13, compute, check_discrete_outcome)

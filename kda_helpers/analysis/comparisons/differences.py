"""Significance tests between groups, in three families: outcomes, scores and effects."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.analysis.comparisons.groups import Comparison, get_comparisons
from kda_helpers.analysis.descriptive.standing import build_nps_sample, estimate_score
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.stats.means import Estimate, GroupMeans
from kda_helpers.stats.moments import compute_partial_covariance, divide_or_zero
from kda_helpers.stats.resampling import compute_critical_t
from kda_helpers.stats.significance import SIGNIFICANCE_LEVEL, adjust_p_values, compute_t_p_value

type Row = dict[str, Any]
TEST_COLUMNS = ["value", "other_value", "difference", "low", "high", "p_value"]
_KEY_COLUMNS = ["by", "group", "against", "kind", "measure", "driver"]
_DTYPES = dict.fromkeys(_KEY_COLUMNS, str) | dict.fromkeys([*TEST_COLUMNS, "p_corrected"], float)


@cache_in_context
def compute_differences(sample: Sample) -> pd.DataFrame:
    """Return a table with one row per test of a difference in outcome, driver mean or slope between groups.

    It has `_KEY_COLUMNS`, `TEST_COLUMNS` (uncorrected), `p_corrected` and `found` (significant). Rates are in
    percent and slopes per step. The 5% familywise error rate applies to the outcome within each grouping, to
    all the means together, and to all the slopes together.
    """
    comparisons = [comparison for comparison in get_comparisons(sample) if len(comparison.groups) > 1]
    outcomes = [row for comparison in comparisons for row in _test_outcome(comparison)]
    scores = [row for comparison in comparisons for row in _test_scores(comparison)]
    adjusted = adjust_p_values(np.array([row["p_value"] for row in scores]), "holm-sidak")
    scores = [row | {"p_corrected": p_value} for row, p_value in zip(scores, adjusted)]
    n_contrasts = [len(c.build_unique_contrasts(list(c.slopes.groups))) for c in comparisons]
    n_tests = sum(n * len(comparison.slopes.drivers) for n, comparison in zip(n_contrasts, comparisons))
    effects = [row for comparison in comparisons for row in _test_effects(comparison, n_tests)]
    table = pd.DataFrame([*outcomes, *scores, *effects], columns=list(_DTYPES)).astype(_DTYPES)
    return table.assign(found=table["p_corrected"] <= SIGNIFICANCE_LEVEL)


def _build_row(keys: tuple[str, str, str], reference: float, difference: Estimate, p_value: float) -> Row:
    """Return a dict of `_KEY_COLUMNS` and `TEST_COLUMNS` for one test, with empty `measure` and `driver`.

    `keys` is (`by`, `group`, `against`). `other_value` is `reference`, and `value` adds `difference` to it.
    """
    values = reference + difference.value, reference, *difference, p_value
    return dict(zip(_KEY_COLUMNS, keys)) | {"measure": "", "driver": ""} | dict(zip(TEST_COLUMNS, values))


def compare_means(
    comparison: Comparison, sample: Sample, variable: Variable, conservative: bool
) -> tuple[list[Row], GroupMeans | None]:
    """Test each contrast of the means of `variable`, among the groups for which it is publishable.

    Parameters
    ----------
    comparison : Comparison
    sample : Sample
        The comparison's sample, or a copy of it with the outcome recoded.
    variable : Variable
    conservative : bool
        See `GroupMeans.test_contrast`.

    Returns
    -------
    rows : list of dict
        One per contrast, with its keys and `TEST_COLUMNS`. Rates are in percent.
    means : GroupMeans or None
        Of the values divided by their largest magnitude. None with fewer than two groups.
    """
    names = comparison.list_publishable_groups(variable)
    if len(names) < 2:
        return [], None
    codes = comparison.encode_groups(names)
    mask = (codes >= 0) & sample.is_answered(variable)
    values, design = sample.get_column(variable)[mask], sample.survey_design.select_rows(mask)
    scale = float(np.abs(values).max()) or 1.0
    means = GroupMeans.from_values(values / scale, design, codes[mask], variable.kind == "binary")
    if sample.statistics:
        scores = [estimate_score(comparison.groups[name], variable).scale_by(1 / scale) for name in names]
        means = _rescale_to_full_file(means, scores)
    identity, factor, rows = np.eye(len(names)), scale * variable.display_factor, []
    weight_sums = np.bincount(codes[mask], sample.weights[mask])
    for index, against, weights in comparison.build_unique_contrasts(names, weight_sums):
        difference = means.estimate_difference(identity[index], weights).scale_by(factor)
        p_value = means.test_contrast(identity[index] - weights, conservative)
        keys = comparison.grouping.name, names[index], against
        rows.append(_build_row(keys, factor * weights @ means.means, difference, p_value))
    return rows, means


def _rescale_to_full_file(means: GroupMeans, scores: list[Estimate]) -> GroupMeans:
    """Give a subsample's `means` the values and margins of the full file's `scores`, keeping correlations."""
    values, _, highs = np.array(scores).T
    ratios = divide_or_zero((highs - values) / compute_critical_t(np.inf), np.sqrt(np.diag(means.covariance)))
    ratios = np.where(ratios > 0, ratios, 1.0)
    cov, pooled = np.array([means.covariance, means.pooled_covariance]) * np.outer(ratios, ratios)
    sizes = means.kish_sizes / ratios**2
    return replace(means, means=values, covariance=cov, pooled_covariance=pooled, kish_sizes=sizes)


def _test_outcome(comparison: Comparison) -> Iterator[Row]:
    """Yield a row for each contrast of the groups' mean outcome, and of their NPS if there is one.

    `p_corrected` is at least the omnibus test's p-value. All but the smallest are Holm-Šidák adjusted.
    """
    sample = comparison.sample
    samples = {"rate" if sample.outcome.kind == "binary" else "mean": sample}
    if nps_sample := build_nps_sample(sample):
        samples["nps"] = nps_sample
    for measure, recoded in samples.items():
        rows, means = compare_means(comparison, recoded, recoded.outcome, conservative=False)
        if means:
            p_values = np.array([row["p_value"] for row in rows])
            others = np.arange(len(rows)) != p_values.argmin()
            p_values[others] = adjust_p_values(p_values[others], "holm-sidak")
            for row, p_value in zip(rows, np.maximum(p_values, means.test_equal_means())):
                yield row | {"kind": "outcome", "measure": measure, "p_corrected": p_value}


def _test_scores(comparison: Comparison) -> Iterator[Row]:
    """Yield a row with an uncorrected test for each of `comparison.scored_drivers` and contrast of means."""
    for driver in comparison.scored_drivers:
        rows, _ = compare_means(comparison, comparison.sample, driver, conservative=True)
        yield from (row | {"kind": "score", "driver": driver.name} for row in rows)


def _test_effects(comparison: Comparison, n_tests: int) -> Iterator[Row]:
    """Yield a row testing each driver's slope in each group contrast, Bonferroni-corrected for `n_tests`.

    Each driver is screened with the other slopes constrained to be equal, except those already selected. That
    has more power than comparing separate regressions, which then only have to confirm the difference.
    """
    slopes, names = comparison.slopes, list(comparison.slopes.groups)
    for index, against, weights in comparison.build_unique_contrasts(names):
        contrast = slopes.compute_contrast(index, weights)
        gaps, dof, n_drivers = contrast.values, contrast.degrees_of_freedom, len(contrast.drivers)
        remaining, p_screened = list(range(n_drivers)), np.ones(n_drivers)
        while remaining:
            order = [i for i in range(n_drivers) if i not in remaining] + remaining
            cov = contrast.driver_covariance[np.ix_(order, order)]
            directions = np.zeros((len(remaining), n_drivers))
            directions[:, remaining] = compute_partial_covariance(cov, n_drivers - len(remaining))
            errors = contrast.compute_standard_errors(directions, conservative=True)
            t_values = divide_or_zero(directions @ gaps, errors)
            has_same_sign = t_values * gaps[remaining] > 0
            p_screened[remaining] = np.where(has_same_sign, compute_t_p_value(t_values, dof), 1.0)
            best = remaining[int(np.abs(t_values).argmax())]
            if p_screened[best] * n_tests > SIGNIFICANCE_LEVEL:
                break
            remaining.remove(best)
        errors = contrast.compute_standard_errors(np.eye(n_drivers))
        p_values = compute_t_p_value(divide_or_zero(gaps, errors), dof)
        keys, margins = (comparison.grouping.name, names[index], against), compute_critical_t(dof) * errors
        for i, driver in enumerate(contrast.drivers):
            factor = slopes.step_factors[driver]
            p_corrected = min(1.0, max(n_tests * p_screened[i], p_values[i]))
            difference = Estimate(gaps[i], gaps[i] - margins[i], gaps[i] + margins[i]).scale_by(factor)
            row = _build_row(keys, factor * contrast.reference_slopes[i], difference, p_values[i])
            yield row | {"kind": "effect", "driver": driver, "p_corrected": p_corrected}

"""Tests of each driver's direct effect, alone or in a collinear cluster, and the source of indirect ones."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.adjustment import fit_advice_model
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.models import linear
from kda_helpers.models.fits import RegressionFit
from kda_helpers.models.shapley_game import get_partial_covariance
from kda_helpers.stats import moments
from kda_helpers.stats.significance import SIGNIFICANCE_LEVEL, adjust_p_values, compute_f_p_value

MIN_COLLINEAR_CORRELATION = 0.8
CONTRAST_ALPHA = 0.2  # lenient, because failing to reject favours a recommendation
MIN_SOURCE_FRACTION, MAX_DIRECT_FRACTION = 1 / 2, 1 / 3  # of a driver's covariance with the outcome


def is_actionable(driver: Variable) -> bool:
    """Return whether a change in `driver` may be recommended.

    It must be a non-background rating or binary attribute, or an ordered variable in the study's `levers`,
    and must not restate the outcome.
    """
    is_rated = driver.kind in ("scale", "binary") and not driver.background
    return (is_rated or (driver.is_lever and driver.is_ordered)) and not driver.restates


@cache_in_context
def estimate_direct_effects(sample: Sample) -> pd.DataFrame:
    """Test each driver's effect, adjusted for the other drivers, the controls and the groups.

    Returns
    -------
    DataFrame
        Indexed by driver, with these columns:

        - `p_own`: the p-value, adjusted for the false discovery rate.
        - `sign`: the direction of the effect, or 0 if the marginal association has the opposite sign.
        - `together`: the first of a cluster of collinear drivers that have an effect, alone or jointly.
        - `has_effect`: whether the effect is significant.
        - `owed_to`: the driver or grouping that explains most of its association with the outcome.
    """
    adjusted, fit = fit_advice_model(sample)
    names, offsets, batch = adjusted.driver_names, adjusted.column_offsets, linear.get_moments(adjusted)
    corr = batch.corr[0, :-1, :-1]
    projection = moments.compute_matrix_power(corr, -1) @ corr * (batch.sd[0, :-1] > 0)
    identity = np.eye(len(corr))
    slices = moments.make_group_slices(adjusted.column_counts, adjusted.n_control_columns)
    p_values = np.array([_test_contrasts(fit, projection, identity[columns]) for columns in slices])
    # The marginal association is the one that earned the share, so it is not adjusted for the groups.
    columns = sample.column_offsets[list(map(sample.driver_names.index, names))] - sample.n_control_columns
    signs = np.sign(get_partial_covariance(sample)[columns, -1]).astype(int)
    signs *= (signs == np.sign(fit.coefficients[offsets])) & [d.is_ordered for d in adjusted.drivers]
    # Only an effect with the marginal sign is ever recommended, so the one-sided p-value is adjusted.
    # The two-sided 95% interval must still exclude zero.
    p_values = np.maximum(p_values, adjust_p_values(np.where(signs, p_values / 2, p_values), "fdr_bh"))
    has_effect, together = p_values <= SIGNIFICANCE_LEVEL, [""] * len(names)
    partial_cov = linear.adjust_for_controls(adjusted, batch)[0]
    sources = list(_iter_sources(adjusted, sample.n_control_columns))
    for cluster in _find_collinear_clusters(adjusted, partial_cov):
        if len(significant := cluster[has_effect[cluster] & (signs[cluster] != 0)]):
            # Which collinear driver is significant is often chance, so those that do not differ from the
            # most significant one share its result.
            best = significant[p_values[significant].argmin()]
            for other in cluster[~has_effect[cluster]]:
                contrast = signs[[best, other]] * [1, -1] @ identity[offsets[[best, other]]]
                if signs[other] and _test_contrasts(fit, projection, contrast[None]) > CONTRAST_ALPHA:
                    p_values[other], has_effect[other] = p_values[best], True
                else:
                    sources[other] = sources[other] or names[best]
        if len(rest := cluster[~has_effect[cluster]]) > 1:
            joint_signs = np.sign(partial_cov[offsets[rest] - adjusted.n_control_columns, -1])
            contrast = joint_signs @ identity[offsets[rest]]
            # A set's share of the error rate is proportional to its size (Meinshausen 2008).
            p_value = _test_contrasts(fit, projection, contrast[None]) * len(names) / len(rest)
            if p_value <= SIGNIFICANCE_LEVEL and contrast @ (fit.coefficients * fit.slope_scale) > 0:
                p_values[rest], has_effect[rest], signs[rest] = p_value, True, joint_signs
        # Collinear drivers split one share between them, even when each has an effect alone.
        if len(significant := cluster[has_effect[cluster] & (signs[cluster] != 0)]) > 1:
            for index in significant:
                together[index] = names[significant[0]]
    table = pd.DataFrame({"p_own": p_values, "sign": signs}, pd.Index(names, name="driver"))
    return table.assign(together=together, has_effect=has_effect, owed_to=sources)


def _test_contrasts(fit: RegressionFit, projection: np.ndarray, contrasts: np.ndarray) -> float:
    """Return the p-value of Wald's test that `contrasts` of the standardized coefficients are all zero.

    `projection` projects onto the row space of the design. Contrasts outside it are not estimable, and are
    dropped. The p-value is 1 if none remains.
    """
    contrasts = contrasts[np.abs(contrasts @ projection - contrasts).max(axis=1) < 1e-4]
    if not len(contrasts):
        return 1.0
    values = contrasts @ (fit.coefficients * fit.slope_scale)
    covariance = contrasts @ fit.slope_covariance @ contrasts.T + 1e-20 * np.eye(len(values))
    statistic = values @ moments.compute_matrix_power(covariance, -1) @ values / len(values)
    return compute_f_p_value(statistic, len(values), fit.degrees_of_freedom)


def _find_collinear_clusters(sample: Sample, cov: np.ndarray) -> list[np.ndarray]:
    """Cluster the actionable drivers by average linkage, down to `MIN_COLLINEAR_CORRELATION`.

    `cov` is their covariance given the controls. Return the driver indices of each cluster of two or more.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    indices = np.flatnonzero([is_actionable(driver) for driver in sample.drivers])
    if len(indices) < 2:
        return []
    columns = sample.column_offsets[indices] - sample.n_control_columns
    std = np.sqrt(np.where(np.diag(cov) > 1e-9, np.diag(cov), 0))[columns]
    similarity = np.abs(moments.divide_or_zero(cov[np.ix_(columns, columns)], np.outer(std, std))).clip(0, 1)
    tree = linkage(1 - similarity[np.triu_indices(len(indices), 1)], "average")
    labels = fcluster(tree, 1 - MIN_COLLINEAR_CORRELATION, "distance")
    return [indices[labels == label] for label in np.flatnonzero(np.bincount(labels) > 1)]


def _iter_sources(sample: Sample, n_controls: int) -> Iterator[str]:
    """Yield, for each driver, the variable that explains most of its association with the outcome, or "".

    With the first `n_controls` columns partialled out, a driver's covariance with the outcome is a sum with
    one term for each remaining variable in the model.
    The name is "" if the driver is a category, if its own term is at least `MAX_DIRECT_FRACTION` of that sum,
    or if no term reaches `MIN_SOURCE_FRACTION`.
    """
    cov = moments.compute_partial_covariance(linear.get_moments(sample).corr[0], n_controls)
    stops = np.cumsum([variable.n_columns for variable in sample.predictors])
    variables = [variable for variable, stop in zip(sample.predictors, stops) if stop > n_controls]
    starts = np.cumsum([0, *(variable.n_columns for variable in variables[:-1])])
    terms = np.add.reduceat(cov[:-1, :-1] * moments.solve_least_squares(cov), starts, axis=1)
    for driver, column in zip(sample.drivers, sample.column_offsets - n_controls):
        fractions = moments.divide_or_zero(terms[column], cov[column, -1])
        is_indirect = driver.is_ordered and fractions[variables.index(driver)] < MAX_DIRECT_FRACTION
        has_source = is_indirect and fractions.max() >= MIN_SOURCE_FRACTION
        yield variables[int(fractions.argmax())].name if has_source else ""

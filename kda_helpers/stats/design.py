"""Design-based variance by Taylor linearization, for samples with weights, clusters and strata."""

import numpy as np

from kda_helpers.core.survey_design import SurveyDesign
from kda_helpers.stats.moments import divide_or_zero
from kda_helpers.stats.resampling import compute_critical_t, compute_kish_size, sum_by_group


def center_within_strata(totals: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Center cluster totals on their stratum's mean, and scale them for variance estimation.

    A cluster that is alone in its stratum is measured from zero, which is conservative.

    Parameters
    ----------
    totals : ndarray of shape (n_clusters, n_estimates)
    strata : ndarray of shape (n_clusters,)
        Each cluster's stratum code.

    Returns
    -------
    ndarray of shape (n_clusters, n_estimates)
        Deviations D such that D'D is the covariance of the grand totals.
    """
    sizes = np.bincount(strata)[:, None]
    means = np.where(sizes > 1, divide_or_zero(sum_by_group(strata, totals), sizes), 0)
    return (totals - means[strata]) * np.sqrt(sizes / np.maximum(sizes - 1, 1))[strata]


def compute_cluster_deviations(influence_values: np.ndarray, design: SurveyDesign) -> np.ndarray:
    """Sum the rows' influence values by cluster, and center the sums within strata.

    Parameters
    ----------
    influence_values : ndarray of shape (n_rows, n_estimates)
        Each row's weighted first-order contribution to each estimate's error.
    design : SurveyDesign
        If it states neither clusters nor strata, the result is the uncentered sums by respondent.

    Returns
    -------
    ndarray of shape (n_clusters, n_estimates)
        Deviations D such that D'D is the covariance of the estimates.
    """
    totals = sum_by_group(design.clusters, influence_values, len(design.strata))
    return center_within_strata(totals, design.strata) if design.is_specified else totals


def compute_effective_size(values: np.ndarray, design: SurveyDesign) -> float:
    """Compute the size of a simple random sample that would estimate the mean of `values` as precisely.

    This is Kish's effective size divided by the design effect of clustering, which is floored at 1.
    `values` has shape (n_rows,).
    """
    influence = design.weights * (values - np.average(values, weights=design.weights))
    influence = divide_or_zero(influence, np.abs(influence).max())
    totals = compute_cluster_deviations(influence[:, None], design)
    design_effect = float(divide_or_zero((totals**2).sum(), influence @ influence))
    return compute_kish_size(design.weights) / max(1.0, design_effect)


def estimate_mean_with_margin(values: np.ndarray, design: SurveyDesign) -> tuple[float, float]:
    """Return the weighted mean of `values`, of shape (n_rows,), and its design-based 95% margin of error."""
    weights, dof = design.weights, design.degrees_of_freedom
    mean = float(np.average(values, weights=weights))
    errors = compute_cluster_deviations((weights * (values - mean))[:, None] / weights.sum(), design)
    correction = 1.0 if design.is_specified else np.sqrt((dof + 1) / max(dof, 1))
    scale = np.abs(errors).max() or 1.0  # prevents overflow in the squares
    return mean, compute_critical_t(dof) * float(scale * np.linalg.norm(errors / scale) * correction)

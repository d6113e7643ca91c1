"""Sandwich estimators of the covariance of regression parameters.

Each is `bread @ meat @ bread`. The bread is the inverse of the information matrix, and the meat is the sum
of the outer products of the scores. They differ in how they group the scores and correct them for leverage.
"""

from typing import Literal

import numpy as np

from kda_helpers.core.survey_design import SurveyDesign
from kda_helpers.stats.design import center_within_strata
from kda_helpers.stats.moments import compute_matrix_power
from kda_helpers.stats.resampling import sum_by_group

type CovType = Literal["HC1", "HC2", "HC3", "cluster", "design", "CR3"]

MAX_CR3_CLUSTERS = 200  # with more, no single cluster has enough leverage to need the correction
# The floor on 1 - leverage. At a leverage of 1 the score is 0, and the floor prevents 0 / 0.
MIN_LEVERAGE_COMPLEMENT = 1e-6
# Higher for a cluster: under the separation penalty its score is not 0 at a leverage of 1.
MIN_CLUSTER_LEVERAGE_COMPLEMENT = 0.01


def compute_leverage(root: np.ndarray, bread: np.ndarray) -> np.ndarray:
    """Compute the hat matrix's diagonal, of shape (n_rows,). `root` is as in `compute_covariance`."""
    return ((root @ bread) * root).sum(axis=1)


def adjust_for_leverage(scores: np.ndarray, leverage: np.ndarray, cov_type: CovType) -> np.ndarray:
    """Return `scores` with each row divided by sqrt(1 - leverage) for HC2, or by 1 - leverage for HC3."""
    power = {"HC2": 0.5, "HC3": 1}[cov_type]
    return scores / np.maximum(1 - leverage, MIN_LEVERAGE_COMPLEMENT)[:, None] ** power


def compute_cr3_scores(scores: np.ndarray, information: np.ndarray, bread: np.ndarray) -> np.ndarray:
    """Compute each cluster's score under the fit that omits it, as in the jackknife (CR3).

    A fit is biased towards the clusters that it uses, so with few clusters the raw scores are too small.

    Parameters
    ----------
    scores : ndarray of shape (n_clusters, n_parameters)
        Score totals under the full fit.
    information : ndarray of shape (n_clusters, n_parameters, n_parameters)
        Each cluster's contribution to the information matrix.
    bread : ndarray of shape (n_parameters, n_parameters)
        Inverse of the total information matrix.

    Returns
    -------
    ndarray of shape (n_clusters, n_parameters)
        Leverage-adjusted scores, multiplied by 1 - 1 / n_clusters.
    """
    root = compute_matrix_power(bread, 0.5)
    leverage, eigenvectors = np.linalg.eigh(root @ information @ root)
    rotated = np.einsum("gij,gi->gj", eigenvectors, scores @ root)
    rotated /= np.maximum(1 - leverage, MIN_CLUSTER_LEVERAGE_COMPLEMENT)
    factor = 1 - 1 / len(scores)
    return factor * np.einsum("gij,gj->gi", eigenvectors, rotated) @ compute_matrix_power(bread, -0.5)


def compute_cr1_covariance(totals: np.ndarray, bread: np.ndarray, n_rows: int) -> np.ndarray:
    """Compute the cluster-robust covariance, with the small-sample factor of Stata and statsmodels (CR1).

    `totals` has each cluster's score, with shape (n_clusters, n_parameters). Rows of zeros are not counted.
    """
    n_clusters = int(totals.any(axis=1).sum())
    factor = n_clusters / max(n_clusters - 1, 1) * (n_rows - 1) / max(n_rows - len(bread), 1)
    return factor * bread @ (totals.T @ totals) @ bread


def compute_design_covariance(totals: np.ndarray, bread: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Compute the linearized covariance for clusters drawn within `strata`, as R's survey package does.

    `totals` has each cluster's score, with shape (n_clusters, n_parameters).
    """
    deviations = center_within_strata(totals, strata) @ bread
    return deviations.T @ deviations


def compute_covariance(
    scores: np.ndarray, bread: np.ndarray, root: np.ndarray, design: SurveyDesign, cov_type: CovType
) -> np.ndarray:
    """Compute the sandwich covariance of a regression's parameters from its rows' scores.

    Parameters
    ----------
    scores : ndarray of shape (n_rows, n_parameters)
        Each row's weighted score at the estimate.
    bread : ndarray of shape (n_parameters, n_parameters)
        Inverse of the information matrix.
    root : ndarray of shape (n_rows, n_parameters)
        Rows whose outer products sum to the information matrix: for least squares, the design matrix times
        the square root of the weights. Only HC2, HC3 and CR3 read it.
    design : SurveyDesign
        Only "cluster", "design" and "CR3" read it.
    cov_type : {"HC1", "HC2", "HC3", "cluster", "design", "CR3"}
        The first four are as in statsmodels. "design" is Taylor linearization; if `design` has neither
        clusters nor strata, the respondents are the clusters of one stratum. "CR3" is "design" with each
        cluster's score corrected for its leverage, if `design` is specified and has at most
        `MAX_CR3_CLUSTERS` clusters.

    Returns
    -------
    ndarray of shape (n_parameters, n_parameters)

    References
    ----------
    MacKinnon and White (1985), "Some heteroskedasticity-consistent covariance matrix estimators with
    improved finite sample properties".
    """
    if cov_type == "HC1":
        return compute_cr1_covariance(scores, bread, len(scores))
    if cov_type in ("HC2", "HC3"):
        scores = adjust_for_leverage(scores, compute_leverage(root, bread), cov_type)
        return bread @ (scores.T @ scores) @ bread
    totals = sum_by_group(design.clusters, scores, len(design.strata))
    if cov_type == "cluster":
        return compute_cr1_covariance(totals, bread, len(scores))
    if not design.is_specified:
        return (1 + 1 / design.degrees_of_freedom) * bread @ (totals.T @ totals) @ bread
    if cov_type == "CR3" and len(totals) <= MAX_CR3_CLUSTERS:
        by_cluster = (root[design.clusters == cluster] for cluster in range(len(totals)))
        totals = compute_cr3_scores(totals, np.array([rows.T @ rows for rows in by_cluster]), bread)
    return compute_design_covariance(totals, bread, design.strata)

"""Johnson's relative weights."""

from functools import partial

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method, build_linearity_notes, evaluate_statistic
from kda_helpers.models.linear import compute_fit_stats
from kda_helpers.models.regression import compute_directions
from kda_helpers.stats.moments import RANK_TOLERANCE, compute_matrix_power, divide_or_zero, make_group_slices


def compute_relative_weights(covariance: np.ndarray, group_sizes: list[int]) -> np.ndarray:
    """Compute Johnson's (2000) relative weights for a batch of covariance matrices.

    A categorical driver's columns are first made orthonormal, so its reference level has no effect.

    Parameters
    ----------
    covariance : ndarray of shape (n_batches, n_columns + 1, n_columns + 1)
        Covariances of the design columns, with the standardized outcome last.
    group_sizes : list of int
        Number of design columns of each driver.

    Returns
    -------
    ndarray of shape (n_batches, n_drivers)
        Each driver's contribution to R².
    """
    variances = np.diagonal(covariance, axis1=1, axis2=2)[:, :-1]
    scales = np.sqrt(np.where(variances > RANK_TOLERANCE, variances, 0))
    whitening = divide_or_zero(1.0, scales)[:, None] * np.eye(sum(group_sizes))
    for columns, size in zip(make_group_slices(group_sizes), group_sizes):
        if size > 1:
            whitening[:, columns, columns] = compute_matrix_power(covariance[:, columns, columns], -0.5)
    corr = whitening @ covariance[:, :-1, :-1] @ whitening
    inverse_root = compute_matrix_power(corr, -0.5)
    slopes = inverse_root @ whitening @ covariance[:, :-1, -1:]
    starts = np.cumsum([0, *group_sizes[:-1]])
    # Summing within each driver before squaring makes the result invariant to rotations of its columns.
    contributions = np.add.reduceat((corr @ inverse_root) * slopes.mT, starts, axis=2)
    return np.add.reduceat((contributions**2).sum(axis=2), starts, axis=1)


def compute(sample: Sample) -> Estimates:
    """Compute each driver's relative weight (Johnson 2000), given the controls.

    The outcome is regressed on the orthogonal variables closest to the drivers, with coefficients b. With
    L the symmetric square root of the drivers' correlation matrix, driver j gets the sum over k of
    L[j, k]² * b[k]².

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,), is non-negative, and sums to the linear R² that the drivers add to
        the controls.
    """
    statistic = partial(compute_relative_weights, group_sizes=sample.column_counts)
    values, resample = evaluate_statistic(sample, statistic, is_costly=True)
    fit, notes = compute_fit_stats(sample), build_linearity_notes(sample)
    return Estimates(values, resample, compute_directions(sample), fit=fit, notes=notes)


METHOD = Method("Johnson", "Shared credit", "Relative weight", 31, compute, has_intervals=True)

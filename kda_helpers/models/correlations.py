"""Each driver's correlation with the outcome."""

import numpy as np

from kda_helpers.core.result import DrawsFunction
from kda_helpers.core.sample import Sample
from kda_helpers.models import linear
from kda_helpers.stats.moments import Moments, compute_quadratic_forms, divide_or_zero


def correlate_with_outcome(cov: np.ndarray, group_sizes: list[int]) -> np.ndarray:
    """Compute each driver's correlation with the outcome, for a batch of covariance matrices.

    Parameters
    ----------
    cov : ndarray of shape (n_batches, n_columns + 1, n_columns + 1)
        Covariances of the drivers' columns, with the outcome last.
    group_sizes : list of int
        Number of columns of each driver. A driver with several gets the unsigned correlation ratio.

    Returns
    -------
    ndarray of shape (n_batches, n_drivers)
    """
    explained = compute_quadratic_forms(cov[:, :-1, -1], cov, group_sizes, invert=True)
    sign = np.where(np.array(group_sizes) == 1, np.sign(cov[:, np.cumsum([0, *group_sizes[:-1]]), -1]), 1)
    return sign * np.sqrt(np.clip(divide_or_zero(explained, cov[:, -1:, -1]), 0, 1))


def compute_correlations(sample: Sample) -> tuple[np.ndarray, DrawsFunction, np.ndarray]:
    """Compute each driver's correlation with the outcome, in three forms.

    Returns the zero-order correlations (n_drivers,), a function that returns their bootstrap replicates, and
    the partial correlations given the controls (n_drivers,).
    """
    start, pooled = sample.n_control_columns, linear.get_moments(sample)

    def correlate_batch(batch: Moments) -> np.ndarray:
        """Compute the zero-order correlations, with shape (n_batches, n_drivers)."""
        return correlate_with_outcome(batch.corr[:, start:, start:], sample.column_counts)

    partial = correlate_with_outcome(linear.adjust_for_controls(sample, pooled), sample.column_counts)
    return correlate_batch(pooled)[0], lambda: linear.draws(sample, correlate_batch), partial[0]

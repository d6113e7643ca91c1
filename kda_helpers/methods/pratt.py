"""Pratt's measure of relative importance."""

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method, build_linearity_notes, evaluate_statistic
from kda_helpers.models.linear import compute_fit_stats
from kda_helpers.stats.moments import solve_least_squares


def compute(sample: Sample) -> Estimates:
    """Compute each driver's standardized coefficient times its correlation with the outcome (Pratt 1987).

    The controls are partialled out, and the products of a categorical driver's columns are summed.

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,) and sums to the linear R² that the drivers add to the controls. A
        negative value indicates a suppressor.
    """
    starts = sample.column_offsets - sample.n_control_columns

    def compute_products(covariance: np.ndarray) -> np.ndarray:
        """Return coefficient times outcome covariance, summed by driver: shape (n_batches, n_drivers)."""
        products: np.ndarray = solve_least_squares(covariance) * covariance[:, :-1, -1]
        return np.add.reduceat(products, starts, axis=1)

    values, resample = evaluate_statistic(sample, compute_products)
    return Estimates(values, resample, fit=compute_fit_stats(sample), notes=build_linearity_notes(sample))


METHOD = Method("Pratt", "Shared credit", "Coefficient × correlation", 32, compute)

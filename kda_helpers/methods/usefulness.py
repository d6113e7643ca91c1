"""Darlington's usefulness: each driver's unique contribution to R²."""

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method, evaluate_statistic
from kda_helpers.models.logistic import fit_subsets_exact, get_logit_models
from kda_helpers.models.regression import compute_directions, get_family, get_fit_stats
from kda_helpers.models.shapley_game import add_deviations
from kda_helpers.models.taylor_expansion import compute_logit_deviations
from kda_helpers.stats.moments import compute_unique_variances


def compute(sample: Sample) -> Estimates:
    """Compute the R² of the full model minus that of the model without each driver (Darlington 1968).

    In a linear model this is the squared semipartial correlation. A logistic model uses McFadden's R².

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,) and is non-negative.
    """
    directions, fit, n_drivers = compute_directions(sample), get_fit_stats(sample), len(sample.drivers)

    def compute_linear_losses(covariance: np.ndarray) -> np.ndarray:
        """Return the decrease in R² from dropping each driver, of shape (n_batches, n_drivers)."""
        return compute_unique_variances(covariance[:, :-1, :-1], covariance[:, :-1, -1], sample.column_counts)

    if get_family(sample).is_linear:
        return Estimates(*evaluate_statistic(sample, compute_linear_losses), directions, fit=fit)
    # Subset j omits driver j, and the last subset is the full model.
    subset_fits = fit_subsets_exact(get_logit_models(sample), ~np.eye(n_drivers + 1, n_drivers, dtype=bool))
    contrasts = np.column_stack([-np.eye(n_drivers), np.ones(n_drivers)])
    values = np.maximum(contrasts @ subset_fits[1].mean(axis=0), 0)

    def compute_draws() -> np.ndarray | None:
        """Return approximate bootstrap replicates of `values`, or None if there are no resamples."""
        deviations = compute_logit_deviations(sample, subset_fits, contrasts, averaged=False)
        return add_deviations(values, deviations)

    return Estimates(values, compute_draws, directions, fit=fit, rows=len(sample))


METHOD = Method("Usefulness", "Others held fixed", "R² lost", 21, compute)

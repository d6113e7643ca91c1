"""Spearman's rank correlation of each driver with the outcome."""

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method, estimate_correlations
from kda_helpers.stats.tabulation import compute_midranks


def compute(sample: Sample) -> Estimates:
    """Compute each driver's Spearman correlation with the outcome: Pearson's, on weighted mid-ranks.

    A category of three or more levels gets its correlation ratio with the outcome's ranks. Resamples reuse
    the ranks of the whole sample.

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,) and lies between -1 and 1. With controls, the column `partial` has
        the partial rank correlations given them.
    """
    ranks = {
        variable.name: np.apply_along_axis(compute_midranks, -1, sample.values[variable.name], sample.weights)
        for variable in (*sample.predictors, sample.outcome)
        if variable.is_ordered
    }
    return estimate_correlations(sample.copy_with(ranks), rows=len(sample))


METHOD = Method("Spearman", "One at a time", "Rank correlation", 11, compute)

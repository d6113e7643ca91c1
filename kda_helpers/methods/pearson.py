"""Pearson's correlation of each driver with the outcome."""

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method, estimate_correlations


def compute(sample: Sample) -> Estimates:
    """Compute each driver's weighted Pearson correlation with the outcome, cov(x, y) / (sd(x) * sd(y)).

    A category of three or more levels gets the correlation ratio, which has no sign.

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,) and lies between -1 and 1. With controls, the column `partial` has
        the partial correlations given them.
    """
    note = "Correlations hold nothing fixed. The partial ones hold the controls fixed."
    return estimate_correlations(sample, notes=[note] if sample.controls else [])


METHOD = Method("Pearson", "One at a time", "Correlation", 10, compute)

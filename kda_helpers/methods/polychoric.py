"""The polychoric correlation of each driver with the outcome."""

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method, compute_signs
from kda_helpers.models.crosstabs import build_crosstab_notes, check_discrete_outcome, encode_crosstab
from kda_helpers.stats.tabulation import build_contingency_table

N_BINS = 10  # quantile bins of a driver with many distinct values
MAX_Z = 9  # stands for an infinite threshold


def _compute_bivariate_normal_cdf(h: np.ndarray, k: np.ndarray, rho: float) -> np.ndarray:
    """Compute P(X ≤ h, Y ≤ k) for standard normals with correlation `rho`, by Owen's T function.

    `h` and `k` must be nonzero.
    """
    from scipy.special import ndtr, owens_t

    root = np.sqrt(1 - rho**2)
    tails = owens_t(h, (k / h - rho) / root) + owens_t(k, (h / k - rho) / root)
    return (ndtr(h) + ndtr(k)) / 2 - tails - (h * k < 0) / 2


def estimate_polychoric(table: np.ndarray) -> float:
    """Estimate the correlation of the latent normal variables behind a contingency table.

    Parameters
    ----------
    table : ndarray of shape (n_driver_levels, n_outcome_levels)
        Weighted counts, with the levels in ascending order.

    Returns
    -------
    float
        The maximum likelihood estimate, with thresholds fixed by the margins. 0 if a variable is constant.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import ndtri

    if min(table.shape) < 2:
        return 0.0
    table = table / table.sum()
    quantiles = [ndtri(table.sum(axis=axis).cumsum()[:-1].clip(0, 1)) for axis in (1, 0)]
    thresholds = [np.r_[-MAX_Z, z.clip(-MAX_Z, MAX_Z), MAX_Z] for z in quantiles]
    h, k = np.meshgrid(*(np.where(z == 0, 1e-12, z) for z in thresholds), indexing="ij")

    def compute_loss(rho: float) -> float:
        """Return the mean negative log-likelihood of `table` at the latent correlation `rho`."""
        probabilities = np.diff(np.diff(_compute_bivariate_normal_cdf(h, k, rho), axis=0), axis=1)
        return -float((table * np.log(np.maximum(probabilities, 1e-300))).sum())

    fit = minimize_scalar(compute_loss, bounds=(-0.9999, 0.9999), method="bounded", options={"xatol": 1e-9})
    return float(fit.x)


def compute(sample: Sample) -> Estimates:
    """Compute each driver's two-step polychoric correlation with the outcome (Olsson 1979).

    This is the correlation of two normal variables that are assumed to give the ordered answers when cut
    at thresholds. It uses the rows that answered the driver. The levels of a categorical driver are
    ordered by their mean outcome, which biases its estimate upwards.

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,) and lies between -1 and 1.
    """
    values = np.empty(len(sample.drivers))
    for index, driver in enumerate(sample.drivers):
        answered, x, y = encode_crosstab(sample, driver, N_BINS)
        table = build_contingency_table(x, y, answered.weights)
        if driver.n_columns > 1:
            table = table[np.argsort(table @ np.arange(table.shape[1]) / table.sum(axis=1))]
        values[index] = estimate_polychoric(table)
    notes = build_crosstab_notes(sample, N_BINS)
    if max(sample.column_counts) > 1:
        notes.append("Unordered categories are put in the order of their mean outcome, which flatters them.")
    return Estimates(values, direction=compute_signs(sample, values), notes=notes, rows=len(sample))


METHOD = Method("Polychoric", "One at a time", "Polychoric correlation", 12, compute, check_discrete_outcome)

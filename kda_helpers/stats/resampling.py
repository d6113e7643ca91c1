"""The block bootstrap, confidence intervals for shares, and the effective size of a weighted sample."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from kda_helpers.stats.moments import divide_or_zero
from kda_helpers.stats.parallel import make_batches

STANDARD_NORMAL = NormalDist()
RESAMPLES_PER_BATCH = 250
MIN_RELATIVE_ESTIMATE = 1e-14  # a smaller fraction of the largest estimate is rounding error


def draw_bootstrap_counts(n_blocks: int, strata: np.ndarray, n_resamples: int, seed: int) -> np.ndarray:
    """Draw each block's multiplicity in each bootstrap resample.

    Equal arguments give equal counts, so every method uses the same resamples.

    Parameters
    ----------
    n_blocks : int
    strata : ndarray of shape (n_blocks,) or (0,)
        Each block's stratum. Empty for the ordinary bootstrap.
    n_resamples, seed : int

    Returns
    -------
    ndarray of shape (n_resamples, n_blocks)
        uint8 counts, or float32 rescaled counts with `strata`. The array is cached: do not modify it.
    """
    if len(strata):
        return _draw_stratified_counts(tuple(strata), n_resamples, seed)
    return _draw_unstratified_counts(n_blocks, n_resamples, seed)


@lru_cache(maxsize=2)
def _draw_stratified_counts(strata: tuple[int, ...], n_resamples: int, seed: int) -> np.ndarray:
    """Draw stratified bootstrap counts, of shape (n_resamples, n_blocks), given each block's stratum.

    Each resample draws n - 1 of a stratum's n blocks and rescales by n / (n - 1) (Rao, Wu and Yue 1992). A
    block that is alone in its stratum gets 0 or 2 with equal probability.
    """
    rng, codes = np.random.default_rng([seed, len(strata)]), np.array(strata)
    counts = np.empty((n_resamples, len(strata)), np.float32)
    for stratum, size in zip(*np.unique(codes, return_counts=True)):
        if size > 1:
            draws = rng.multinomial(size - 1, np.full(size, 1 / size), n_resamples)
            counts[:, codes == stratum] = draws * size / (size - 1)
        else:
            counts[:, codes == stratum] = 2 * rng.integers(2, size=(n_resamples, 1))
    return counts


@lru_cache(maxsize=2)
def _draw_unstratified_counts(n_blocks: int, n_resamples: int, seed: int) -> np.ndarray:
    """Draw `n_blocks` blocks with replacement for each resample, and count each block's draws.

    Returns uint8 counts of shape (n_resamples, n_blocks).
    """
    rng, counts = np.random.default_rng([seed, n_blocks]), np.empty((n_resamples, n_blocks), dtype=np.uint8)
    for batch in make_batches(n_resamples, RESAMPLES_PER_BATCH):
        draws = rng.integers(n_blocks, size=(len(counts[batch]), n_blocks))
        draws += n_blocks * np.arange(len(draws))[:, None]  # one bincount then serves all the resamples
        counts[batch] = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
    return counts


def compute_bootstrap_shifts(counts: np.ndarray, by_block: np.ndarray) -> np.ndarray:
    """Compute each resample's column totals minus the sample's.

    Parameters
    ----------
    counts : ndarray of shape (n_resamples, n_blocks)
        From `draw_bootstrap_counts`.
    by_block : ndarray of shape (n_blocks, n_columns)
        Each block's sums.

    Returns
    -------
    ndarray of shape (n_resamples, n_columns)
    """
    totals = [counts[batch] @ by_block for batch in make_batches(len(counts), RESAMPLES_PER_BATCH)]
    return np.vstack(totals) - by_block.sum(axis=0)


def sum_by_group(codes: np.ndarray, rows: np.ndarray, min_groups: int = 0) -> np.ndarray:
    """Sum `rows` (n_rows, n_columns) by their `codes`. The result has at least `min_groups` rows."""
    return np.column_stack([np.bincount(codes, column, minlength=min_groups) for column in rows.T])


def compute_shares(estimates: np.ndarray) -> np.ndarray:
    """Express absolute values as percentages of their sum along the last axis. A zero sum gives zeros."""
    magnitudes = np.abs(estimates)
    magnitudes = np.where(magnitudes > MIN_RELATIVE_ESTIMATE * magnitudes.max(), magnitudes, 0.0)
    return 100 * divide_or_zero(magnitudes, magnitudes.sum(axis=-1, keepdims=True))


def compute_critical_t(degrees_of_freedom: float) -> float:
    """Compute the critical value of Student's t for a 95% interval, with at least one degree of freedom."""
    from scipy.special import stdtrit

    return float(stdtrit(max(degrees_of_freedom, 1), 0.975))


def compute_share_intervals(
    estimates: np.ndarray, draws: np.ndarray, sample_size: float, degrees_of_freedom: float = np.inf
) -> np.ndarray:
    """Compute bias-corrected 95% bootstrap intervals for the shares of nonnegative estimates.

    Noise biases every estimate upwards, once in the sample and again in each resample. With many small
    drivers that bias accumulates in the total, so plain percentile intervals miss the largest shares. The
    resampling bias is therefore subtracted from each driver. For a driver's upper bound, the sampling bias
    is also subtracted from all the other drivers.

    Parameters
    ----------
    estimates : ndarray of shape (n_drivers,)
    draws : ndarray of shape (n_resamples, n_drivers)
        Bootstrap replicates of `estimates`.
    sample_size : float
        Number of respondents.
    degrees_of_freedom : float
        Those of the survey design, if it has clusters.

    Returns
    -------
    ndarray of shape (2, n_drivers)
        Lower and upper bounds in percent. They always enclose the estimated share.
    """
    bias, point = draws.mean(axis=0) - estimates, compute_shares(estimates)
    numerator = np.maximum(draws - bias, 0)
    # Each coefficient uses a degree of freedom, which the bootstrap ignores. Three more approximate the
    # tails of Student's t without the cost of importing SciPy.
    residual_dof = max(sample_size - len(estimates) - 3, 1)
    inflation = max(sample_size / residual_dof, 1 + (len(estimates) + 3) / max(degrees_of_freedom, 1))
    tail = STANDARD_NORMAL.cdf(STANDARD_NORMAL.inv_cdf(0.025) * np.sqrt(inflation))
    bounds = []
    for bias_multiple, quantile in ((1, tail), (2, 1 - tail)):
        debiased = draws - bias_multiple * bias
        others = np.maximum(debiased.sum(axis=1, keepdims=True) - debiased, 0)
        percentages = 100 * divide_or_zero(numerator, numerator + others)
        bounds.append(np.quantile(percentages, quantile, axis=0, method="weibull"))
    return np.array([np.minimum(bounds[0], point), np.maximum(bounds[1], point)])


def compute_imputation_offsets(estimates: np.ndarray, n_resamples: int) -> np.ndarray:
    """Compute the offsets that add the between-imputation variance to bootstrap replicates.

    With them, the replicates have Rubin's (1987) total variance.

    Parameters
    ----------
    estimates : ndarray of shape (n_imputations, n_estimates)
    n_resamples : int

    Returns
    -------
    ndarray of shape (n_resamples, n_estimates)
        The resamples cycle through the imputations.
    """
    count = len(estimates)
    offsets = (estimates - estimates.mean(axis=0)) * np.sqrt((count + 1) / max(count - 1, 1))
    return offsets[np.arange(n_resamples) % count]


def compute_kish_size(weights: np.ndarray) -> float:
    """Compute Kish's (1965) effective sample size: the number of equal weights with the same precision."""
    return float(weights.sum() ** 2 / (weights @ weights))

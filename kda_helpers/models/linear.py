"""A sample's weighted moments and their bootstrap resamples, from which every linear method starts."""

from collections.abc import Callable

import numpy as np

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.stats import moments
from kda_helpers.stats.moments import Moments, compute_block_sums, compute_moments
from kda_helpers.stats.parallel import make_batches, map_parallel
from kda_helpers.stats.resampling import draw_bootstrap_counts, sum_by_group

Statistic = Callable[[Moments], np.ndarray]
MAX_BATCH_ELEMENTS = 500_000
MAX_CACHED_SUMS = 1_000_000
MAX_RESAMPLING_OPERATIONS = 50_000_000
MIN_RESAMPLES = 300  # as many as docs/validation.md shows to be enough


@cache_in_context
def get_center_and_scale(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Return the center and scale that standardize each column of the data matrix before it is summed."""
    if sample.statistics:
        return sample.statistics.center, sample.statistics.scale
    return moments.compute_center_and_scale(sample.build_data_matrix())


def standardize_data(sample: Sample, imputation: int) -> np.ndarray:
    """Build the standardized data matrix of the rows in memory, with the outcome as its last column."""
    data, (center, scale) = sample.build_data_matrix(imputation), get_center_and_scale(sample)
    data -= center
    data /= scale
    return data


def get_block_sums(sample: Sample, imputation: int = 0) -> np.ndarray:
    """Return each bootstrap block's weighted cross-products, with shape (n_blocks, n_products).

    They are cached unless they exceed `MAX_CACHED_SUMS`, because a wide model's would fill the memory.
    """
    if sample.statistics:
        return sample.statistics.overall.block_sums[imputation]
    is_small = sample.survey_design.block_count * get_imputation_sums(sample).size <= MAX_CACHED_SUMS
    return (_get_cached_block_sums if is_small else _compute_block_sums)(sample, imputation)


def _compute_block_sums(sample: Sample, imputation: int) -> np.ndarray:
    """Compute the weighted cross-products of the rows in memory, with shape (n_blocks, n_products)."""
    data, design = standardize_data(sample, imputation), sample.survey_design
    return compute_block_sums(data, design.weights, design.blocks, design.block_count)


_get_cached_block_sums = cache_in_context(_compute_block_sums)


def sum_block_weights(sample: Sample) -> np.ndarray:
    """Sum the rows' weights by bootstrap block."""
    if sample.statistics:
        return get_block_sums(sample)[:, 0]
    return np.bincount(sample.survey_design.blocks, sample.weights, sample.survey_design.block_count)


@cache_in_context
def get_imputation_sums(sample: Sample) -> np.ndarray:
    """Return each imputation's weighted cross-products, with shape (n_imputations, n_products)."""
    if sample.statistics:
        return sample.statistics.overall.block_sums.sum(axis=1)
    matrices = (standardize_data(sample, imputation) for imputation in range(sample.n_imputations))
    return np.vstack([compute_block_sums(data, sample.weights, None, 1) for data in matrices])


def sum_block_products(sample: Sample, imputation: int, coefficients: np.ndarray) -> np.ndarray:
    """Sum by block the weighted product of each standardized column with a linear combination of them.

    Parameters
    ----------
    sample : Sample
    imputation : int
    coefficients : ndarray of shape (1 + n_columns,)
        The combination's weights: the constant's, and then each column's, with the outcome last.

    Returns
    -------
    ndarray of shape (n_blocks, 1 + n_columns)
        If the combination is a regression's residual, these are the blocks' scores.
    """
    if sample.statistics:
        return moments.unpack_symmetric(get_block_sums(sample, imputation)) @ coefficients
    data, design = standardize_data(sample, imputation), sample.survey_design
    combined = design.weights * (coefficients[0] + data @ coefficients[1:])
    return sum_by_group(design.blocks, np.vstack([combined, data.T * combined]).T, design.block_count)


@cache_in_context
def get_moments(sample: Sample) -> Moments:
    """Return the moments of the controls, drivers and outcome, pooled over imputations, as a batch of one."""
    return compute_moments(get_imputation_sums(sample).mean(axis=0)[None], *get_center_and_scale(sample))


def get_resample_counts(sample: Sample) -> np.ndarray | None:
    """Return the bootstrap counts, of shape (n_resamples, n_blocks), or None if there are no resamples."""
    if not sample.study.resamples:
        return None
    weights = sum_block_weights(sample)
    if np.count_nonzero(weights) < 2:  # one cluster of a large file
        return None
    return draw_bootstrap_counts(len(weights), sample.block_strata, sample.study.resamples, sample.study.seed)


def draws(sample: Sample, statistic: Statistic, is_costly: bool = False) -> np.ndarray | None:
    """Evaluate a statistic of the moments in each bootstrap resample, cycling through the imputations.

    Parameters
    ----------
    sample : Sample
    statistic : callable
        Maps a batch of `Moments` to an array with one row for each member of the batch.
    is_costly : bool
        Whether its cost is cubic in the number of columns. If so, a wide model gets fewer resamples.

    Returns
    -------
    ndarray of shape (n_resamples, ...), or None if there are no resamples
    """
    if (all_counts := get_resample_counts(sample)) is None:
        return None
    max_resamples = max(MIN_RESAMPLES, MAX_RESAMPLING_OPERATIONS // sum(sample.column_counts) ** 3)
    counts = all_counts[:max_resamples] if is_costly else all_counts
    imputations, (center, scale) = np.arange(len(counts)) % sample.n_imputations, get_center_and_scale(sample)

    def resample_imputation(imputation: int) -> np.ndarray:
        """Evaluate `statistic` in the resamples that are assigned to one imputation."""
        sums, assigned = get_block_sums(sample, imputation), counts[imputations == imputation]
        jobs = make_batches(len(assigned), MAX_BATCH_ELEMENTS // max(len(center) ** 2, len(sums) // 4))
        rows = map_parallel(lambda job: statistic(compute_moments(assigned[job] @ sums, center, scale)), jobs)
        return np.concatenate(rows)

    by_imputation = np.concatenate(map_parallel(resample_imputation, range(imputations.max() + 1)))
    return by_imputation[np.argsort(np.argsort(imputations, kind="stable"))]


def adjust_for_controls(sample: Sample, batch: Moments) -> np.ndarray:
    """Compute the partial covariances of the standardized drivers and outcome, given the controls.

    The result has shape (n_batches, n_driver_columns + 1, n_driver_columns + 1), with the outcome last.
    """
    return moments.compute_partial_covariance(batch.corr, sample.n_control_columns)


@cache_in_context
def compute_fit_stats(sample: Sample) -> dict[str, float]:
    """Return the linear R² of the full model (`r_squared`) and of the controls (`r_squared_controls`)."""
    pooled = get_moments(sample)
    r_squared = float(moments.solve_least_squares(pooled.corr)[0] @ pooled.corr[0, :-1, -1])
    residual_variance = float(adjust_for_controls(sample, pooled)[0, -1, -1])
    return {"r_squared": min(1.0, r_squared), "r_squared_controls": 1 - residual_variance}

"""Bootstrap deviations of the drivers' gains in R², by a second-order expansion in the rows' weights.

It replaces refitting every subset in every resample. To first order, a fit at its optimum changes only
through the weights. The second-order term is a linear game on the full model's scores. The first
imputation is resampled, and the variation between imputations is added.
"""

from collections.abc import Callable

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.models import linear
from kda_helpers.models.logistic import SubsetFits, get_logit_models
from kda_helpers.stats import moments, resampling
from kda_helpers.stats.moments import divide_or_zero, unpack_symmetric
from kda_helpers.stats.orderings import compute_gain_gradients, compute_mean_gains, draw_balanced_orderings


def order_drivers_by_name(sample: Sample) -> np.ndarray:
    """Return the drivers' indices in name order, so that sampling is independent of the columns' order."""
    return np.array(sorted(range(len(sample.drivers)), key=lambda index: sample.drivers[index].sort_key))


def draw_orderings(
    sample: Sample, rng: np.random.Generator, n_squares: int, draw_square: Callable = draw_balanced_orderings
) -> np.ndarray:
    """Draw `n_squares` Latin squares of orderings of the drivers, with shape (n_orderings, n_drivers)."""
    return np.vstack([draw_square(order_drivers_by_name(sample), rng) for _ in range(n_squares)])


def compute_linear_deviations(sample: Sample) -> np.ndarray | None:
    """Approximate each resample's deviation from the linear Shapley values.

    Returns
    -------
    ndarray of shape (n_resamples, n_drivers), or None if there are no resamples
    """
    if (counts := linear.get_resample_counts(sample)) is None:
        return None
    by_imputation, by_block = linear.get_imputation_sums(sample), linear.get_block_sums(sample)
    pooled = by_imputation.mean(axis=0)
    products, total_weight = unpack_symmetric(pooled / pooled[0]), pooled[0]
    orderings = draw_orderings(sample, sample.make_rng("resampled orderings"), 1)
    gradients = compute_gain_gradients(products, sample.column_counts, orderings)
    # These two vectors combine the columns into the residual and into the centered outcome.
    residual = np.append(-moments.compute_matrix_power(products[:-1, :-1], -1) @ products[:-1, -1], 1)
    centered = np.r_[-products[0, -1], np.zeros(len(products) - 2), 1]
    variance_gradient = (2 - np.eye(len(centered))) * np.outer(centered, centered)
    gradients = np.vstack([gradients, variance_gradient.take(moments.get_upper_indices(len(centered)))])

    def compute_shifts(block_sums: np.ndarray, imputation_sums: np.ndarray) -> np.ndarray:
        """Return each resample's change in the weighted column means, of shape (n_resamples, n_columns).

        It adds the bootstrap variation of `block_sums` and the variation between `imputation_sums`.
        """
        offsets = resampling.compute_imputation_offsets(imputation_sums, len(counts))
        return (resampling.compute_bootstrap_shifts(counts, block_sums) + offsets) / total_weight

    first_order = compute_shifts(by_block @ gradients.T, by_imputation @ gradients.T)
    block_scores = linear.sum_block_products(sample, 0, residual)
    scores = compute_shifts(block_scores, unpack_symmetric(by_imputation) @ residual)
    second_order = _compute_second_order(sample, products[:-1, :-1], scores[:, :-1], averaged=True)
    # The residuals understate the noise by the degrees of freedom that the coefficients use.
    second_order /= max(1 - len(products) / sample.log.rows_used, 0.25)
    gains, variance = np.split(gradients @ pooled / total_weight, [-1])
    resampled_variance = np.maximum(variance + first_order[:, -1:], variance / 10)
    resampled = divide_or_zero(gains + first_order[:, :-1] + second_order, resampled_variance)
    return resampled - divide_or_zero(gains, variance)


def compute_logit_deviations(
    sample: Sample, fits: SubsetFits, contrasts: np.ndarray, averaged: bool = True
) -> np.ndarray | None:
    """Approximate each resample's deviation from the drivers' gains in McFadden's R².

    Parameters
    ----------
    sample : Sample
    fits : SubsetFits
        The parameters and R² by imputation and subset.
    contrasts : ndarray of shape (n_drivers, n_subsets)
        The linear combination of the subsets' R² that gives each driver's gain.
    averaged : bool
        Whether the gains are averages over orderings, rather than gains on entering last.

    Returns
    -------
    ndarray of shape (n_resamples, n_drivers), or None if there are no resamples
    """
    model, design, study = get_logit_models(sample)[0], sample.survey_design, sample.study
    if not study.resamples:
        return None
    likelihood, n_blocks = model.likelihood, design.block_count
    counts = resampling.draw_bootstrap_counts(n_blocks, design.block_strata, study.resamples, study.seed)

    def compute_shifts(by_row: np.ndarray) -> np.ndarray:
        """Compute each resample's change in the weighted column totals of `by_row`."""
        by_block = resampling.sum_by_group(design.blocks, by_row * design.weights[:, None], n_blocks)
        return resampling.compute_bootstrap_shifts(counts, by_block)

    first_order = compute_shifts(likelihood.single_precision.compute_row_logliks(fits[0][0], contrasts))
    scores = compute_shifts(likelihood.compute_row_scores(model.parameters))
    null_by_row = likelihood.compute_row_logliks(likelihood.null_parameters[None], np.ones((1, 1)))
    second_order = _compute_second_order(sample, model.penalized_information, scores, averaged) / 2
    null_loglik, gains = likelihood.null_loglik, fits[1] @ contrasts.T
    resampled_null = np.minimum(null_loglik + compute_shifts(null_by_row), null_loglik / 10)
    deviations = (null_loglik * gains[0] - first_order - second_order) / resampled_null - gains[0]
    return deviations + resampling.compute_imputation_offsets(gains, len(counts))


def _compute_second_order(sample: Sample, info: np.ndarray, scores: np.ndarray, averaged: bool) -> np.ndarray:
    """Divide each resample's quadratic form `scores @ inv(info) @ scores` among the drivers.

    `info` is the information matrix. A driver gets its mean gain over orderings if `averaged`, and otherwise
    its gain on entering last. The result has shape (n_resamples, n_drivers).
    """
    inverse_sd, sizes = divide_or_zero(1.0, np.sqrt(np.diag(info))), sample.column_counts
    cov, scores = info * np.outer(inverse_sd, inverse_sd), scores * inverse_sd
    if averaged:
        orderings = draw_orderings(sample, sample.make_rng("responses"), 1 + 32 // len(sizes))
        # This term hardly depends on a driver's position, so a wide model needs few orderings.
        return compute_mean_gains(cov, scores, sizes, orderings[: max(16, 2048 // len(sizes))])
    n_fixed = len(cov) - sum(sizes)
    loadings = np.linalg.lstsq(cov[:n_fixed, :n_fixed], cov[:n_fixed, n_fixed:])[0]
    scores = scores[:, n_fixed:] - scores[:, :n_fixed] @ loadings
    partial_cov = moments.compute_partial_covariance(cov, n_fixed)
    return moments.compute_unique_variances(partial_cov[None], scores, sizes)

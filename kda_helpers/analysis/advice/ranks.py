"""The uncertainty of the ranking: tiers, rank probabilities, and a test of each driver against noise."""

import numpy as np
import pandas as pd

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.methods import HEADLINE_METHOD, importance
from kda_helpers.models import linear
from kda_helpers.models.regression import PERFECT_R_SQUARED, get_fit_stats
from kda_helpers.models.shapley_game import get_partial_covariance
from kda_helpers.stats import moments
from kda_helpers.stats.resampling import STANDARD_NORMAL, compute_critical_t
from kda_helpers.stats.significance import SIGNIFICANCE_LEVEL

N_NULL_DRAWS = 1999
MAX_PERMUTATION_ROWS = 2000
PAIRWISE_ALPHA = 0.8 * SIGNIFICANCE_LEVEL  # the test of a sole leader uses the rest of the error rate


def has_perfect_fit(sample: Sample) -> bool:
    """Return whether the regression's R² is at least `PERFECT_R_SQUARED`, which makes shares meaningless."""
    return get_fit_stats(sample)["r_squared"] >= PERFECT_R_SQUARED


@cache_in_context
def rank_drivers(sample: Sample) -> pd.DataFrame:
    """Rank the drivers by Shapley share, largest first. `Findings.ranks` lists the columns.

    Tiers and rank probabilities need resamples. If no driver is significant or the fit is perfect, all
    drivers are in tier 1 and the probabilities are NaN.
    """
    result, p_values = importance(sample, HEADLINE_METHOD), compute_max_t_p_values(sample)
    table, draws = result.table[["share", "share_low", "share_high", "direction"]].copy(), result.draws
    table[["tier", "chance_first", "chance_top_three"]] = np.nan
    if draws is not None and (p_values.min() > SIGNIFICANCE_LEVEL or has_perfect_fit(sample)):
        table["tier"] = 1
    elif draws is not None:
        # Resamples of a few clusters ignore the uncertainty of their variance, so they are inflated by t / z.
        design, values = sample.survey_design, result.table["estimate"].to_numpy()
        dof = design.degrees_of_freedom if design.is_specified else np.inf
        inflation = compute_critical_t(dof) / compute_critical_t(np.inf)
        table["tier"] = assign_tiers(values, values + inflation * (draws - values))
        # Duplicate drivers tie in every resample, so ties are broken at random.
        jitter = 1e-9 * draws.max() * sample.make_rng("ties").random(draws.shape)
        ranks = np.argsort(np.argsort(-draws - jitter, axis=1), axis=1)
        table["chance_first"], table["chance_top_three"] = (100 * (ranks < n).mean(axis=0) for n in (1, 3))
    table["p_noise"], table["beats_noise"] = p_values, p_values <= SIGNIFICANCE_LEVEL
    return table.sort_values("share", ascending=False, kind="stable")


def assign_tiers(values: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Split a ranking into tiers. Each starts at the first driver significantly below the previous leader.

    As in Tukey's test, the critical value allows for every pair of the remaining drivers: it is a quantile of
    the largest standardized difference in each resample. A leader that exceeds every other driver in an
    uncorrected test forms a tier alone, which needs no correction (Hung and Fithian 2019).

    Parameters
    ----------
    values : ndarray of shape (n_drivers,)
        The estimated importances.
    draws : ndarray of shape (n_resamples, n_drivers)
        Their bootstrap replicates.

    Returns
    -------
    ndarray of shape (n_drivers,)
        Each driver's tier, from 1.
    """
    order = np.argsort(-values, kind="stable")
    values, deviations = values[order], (draws - draws.mean(axis=0))[:, order]
    z_scores, max_z = {}, np.zeros((len(order) + 1, len(draws)))
    for leader in reversed(range(len(order))):
        differences = deviations[:, [leader]] - deviations[:, leader:]
        errors = np.maximum(differences.std(axis=0), 1e-6 * values[0] + 1e-300)
        z_scores[leader] = (values[leader] - values[leader:]) / errors
        max_z[leader] = np.maximum(max_z[leader + 1], np.abs(differences / errors).max(axis=1))
    tiers, leader = np.ones(len(order), dtype=int), 0
    while len(margins := z_scores[leader][1:]):
        is_sole_leader = margins.min() > STANDARD_NORMAL.inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)
        is_below = is_sole_leader | (margins > max(np.quantile(max_z[leader], 1 - PAIRWISE_ALPHA), 1))
        if not is_below.any():
            break
        leader += 1 + int(is_below.argmax())
        tiers[order[leader:]] += 1
    return tiers


def compute_max_t_p_values(sample: Sample) -> np.ndarray:
    """Compute each driver's max-T adjusted p-value, under the null hypothesis that no driver has an effect.

    A driver earns a Shapley share by the variance that it explains alone or beyond the other drivers. The
    larger of the two statistics is compared with the maximum over all drivers for each simulated outcome.

    Returns
    -------
    ndarray of shape (n_drivers,)

    References
    ----------
    Westfall and Young (1993), "Resampling-based multiple testing".
    """
    cov, group_sizes = get_partial_covariance(sample), sample.column_counts
    vectors, variance = np.vstack([cov[-1, :-1], _draw_null_covariances(sample)]), cov[-1, -1]
    precision = moments.compute_matrix_power(cov[:-1, :-1], -1)
    residual = variance - ((vectors @ precision) * vectors).sum(axis=1, keepdims=True)
    marginal = moments.compute_quadratic_forms(vectors, cov[None], group_sizes, invert=True)
    unique = moments.compute_unique_variances(cov[None, :-1, :-1], vectors, group_sizes)
    ratios = np.array([marginal / np.maximum(variance - marginal, 1e-9), unique / np.maximum(residual, 1e-3)])
    # The Wilson-Hilferty transform puts the F ratios on one normal scale, whatever their degrees of freedom.
    cube_roots = np.cbrt(moments.divide_or_zero(ratios, ratios[:, 1:].mean(axis=1, keepdims=True)))
    root_variance = 2 / (9 * np.array(group_sizes))
    scores = ((cube_roots - 1 + root_variance) / np.sqrt(root_variance)).max(axis=0)
    return (1 + (scores[1:].max(axis=1, keepdims=True) >= scores[0] - 1e-9).sum(axis=0)) / len(scores)


def _draw_null_covariances(sample: Sample) -> np.ndarray:
    """Draw the drivers' covariances with unrelated outcomes, with shape (N_NULL_DRAWS, n_columns).

    In a small simple random sample the outcome is permuted, which is exact. Otherwise the signs of the
    residuals are flipped by block (a wild bootstrap), which preserves the weights and the clustering.
    """
    rng, has_design = sample.make_rng("noise"), sample.is_weighted or sample.is_complex
    is_exchangeable = not (has_design or sample.missing_masks or sample.controls or sample.statistics)
    if is_exchangeable and len(sample) <= MAX_PERMUTATION_ROWS:
        batch = linear.get_moments(sample)
        data = moments.divide_or_zero(sample.build_data_matrix() - batch.mean, batch.sd)
        return rng.permuted(np.tile(data[:, -1], (N_NULL_DRAWS, 1)), axis=1) @ data[:, :-1] / len(data)
    scores = _compute_block_scores(sample)
    totals, imputations = scores.sum(axis=1), np.arange(N_NULL_DRAWS) % len(scores)
    draws = (totals - totals.mean(axis=0))[imputations] * np.sqrt(1 + 2 / len(scores))
    for index, blocks in enumerate(scores):
        rows = imputations == index
        flips = rng.integers(2, size=(rows.sum(), len(blocks)), dtype=bool)
        draws[rows] += flips.astype(np.float32) @ (2 * blocks).astype(np.float32) - totals[index]
    return draws


def _compute_block_scores(sample: Sample) -> np.ndarray:
    """Compute each block's contribution to the drivers' partial covariances with the outcome.

    Returns
    -------
    ndarray of shape (n_imputations, n_blocks, n_columns)
    """
    products = moments.unpack_symmetric(linear.get_imputation_sums(sample).mean(axis=0))
    n_fixed = 1 + sample.n_control_columns  # the intercept and the controls
    slopes = moments.compute_matrix_power(products[:n_fixed, :n_fixed], -1) @ products[:n_fixed, n_fixed:]
    scale = moments.divide_or_zero(linear.get_center_and_scale(sample)[1], linear.get_moments(sample).sd[0])
    residualizer = np.vstack([-slopes, np.eye(slopes.shape[1])]) * scale[n_fixed - 1 :]
    sums = [linear.sum_block_products(sample, i, residualizer[:, -1]) for i in range(sample.n_imputations)]
    return np.array(sums)[:, linear.sum_block_weights(sample) > 0] @ residualizer[:, :-1] / products[0, 0]

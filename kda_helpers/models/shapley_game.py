"""Shapley values of the cooperative game in which the drivers are the players and R² is the payoff."""

from dataclasses import dataclass, replace

import numpy as np

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.models import linear, taylor_expansion
from kda_helpers.models.logistic import fit_subsets_approx, fit_subsets_exact, get_logit_models
from kda_helpers.models.regression import get_family, get_fit_stats
from kda_helpers.stats import subsets
from kda_helpers.stats.moments import Moments, divide_or_zero
from kda_helpers.stats.orderings import compute_ordering_gains, draw_mirrored_orderings, find_prefix_subsets
from kda_helpers.stats.parallel import make_batches

MAX_EXACT_RESAMPLE_DRIVERS, MAX_EXACT_LOGIT_DRIVERS = 13, 16
# A study may have dozens of groups, whose shares are far less precise than the total's.
MAX_EXACT_GROUP_DRIVERS, MAX_EXACT_GROUP_LOGIT_DRIVERS, GROUP_COST_FRACTION = 23, 10, 1 / 4
MIN_LATIN_SQUARES, MAX_LATIN_SQUARES = 4, 64
TARGET_ERROR = 0.02  # in percentage points of share
# Costs are counts of operations, not seconds, so that every machine gives the same result.
MAX_EXACT_LOGIT_COST = 2e10
LOGIT_BATCH_COST, MAX_SAMPLED_LOGIT_COST = 3e8, 6e10
MIN_ORDERINGS = 8
MAX_ERROR_RATIO = 0.2  # of the Monte Carlo error to the survey's sampling error


@dataclass(frozen=True)
class ShapleyValues:
    """The drivers' Shapley values, either exact or estimated from sampled orderings.

    Attributes
    ----------
    values : ndarray of shape (n_drivers,)
    draws : ndarray of shape (n_resamples, n_drivers), or None if there are no resamples
    gains_by_size : ndarray of shape (n_drivers, n_drivers), or None unless exact
        Each driver's mean gain in R² over the subsets of each size.
    standard_error : ndarray of shape (n_drivers,), or None if exact
        The Monte Carlo error.
    n_orderings : int
        Number of sampled orderings.
    subset_r_squared : ndarray of shape (2 ** n_drivers,), or None unless exact and logistic
    """

    values: np.ndarray
    draws: np.ndarray | None = None
    gains_by_size: np.ndarray | None = None
    standard_error: np.ndarray | None = None
    n_orderings: int = 0
    subset_r_squared: np.ndarray | None = None


@cache_in_context
def get_shapley_values(sample: Sample) -> ShapleyValues:
    """Return the Shapley decomposition of the R² that the drivers add to the controls."""
    return compute_linear_shapley(sample) if get_family(sample).is_linear else _compute_logit_shapley(sample)


def get_partial_covariance(sample: Sample) -> np.ndarray:
    """Return the covariance matrix of the standardized drivers and outcome, given the controls."""
    return linear.adjust_for_controls(sample, linear.get_moments(sample))[0]


def add_deviations(values: np.ndarray | float, deviations: np.ndarray | None) -> np.ndarray | None:
    """Add each resample's `deviations` to `values`, clipping at 0. Return None if there are no resamples."""
    return None if deviations is None else np.maximum(values + deviations, 0)


def _estimate_linear_values(sample: Sample) -> ShapleyValues:
    """Return the drivers' Shapley values of the linear R², as `ShapleyValues` without bootstrap draws.

    With too many drivers for an exact result, Latin squares of orderings are sampled until the error is below
    `TARGET_ERROR` or there are `MAX_LATIN_SQUARES`.
    """
    cov, sizes, n_drivers = get_partial_covariance(sample), sample.column_counts, len(sample.drivers)
    if n_drivers <= min(sample.study.exact_up_to, MAX_EXACT_GROUP_DRIVERS if sample.is_group else n_drivers):
        by_size = np.maximum(subsets.compute_conditional_dominance(cov, sizes), 0)
        return ShapleyValues(by_size.mean(axis=1), gains_by_size=by_size)
    rng, by_square = sample.make_rng("orderings"), np.empty((0, n_drivers))
    while len(by_square) < MAX_LATIN_SQUARES:
        orderings = taylor_expansion.draw_orderings(sample, rng, MIN_LATIN_SQUARES)
        gains = compute_ordering_gains(cov[None], sizes, orderings)
        by_square = np.vstack([by_square, gains.reshape(MIN_LATIN_SQUARES, -1, n_drivers).mean(axis=1)])
        error = by_square.std(axis=0, ddof=1) / np.sqrt(len(by_square))
        if 100 * np.sqrt(np.mean(error**2)) <= TARGET_ERROR * by_square[0].sum():
            break
    n_orderings = 2 * n_drivers * len(by_square)
    return ShapleyValues(by_square.mean(axis=0), standard_error=error, n_orderings=n_orderings)


def compute_linear_shapley(sample: Sample, max_exact: int = MAX_EXACT_RESAMPLE_DRIVERS) -> ShapleyValues:
    """Return the drivers' Shapley values of the linear R², with their bootstrap draws.

    With up to `max_exact` drivers, each resample refits every subset. With more, it uses a Taylor expansion.
    """
    estimate, sizes = _estimate_linear_values(sample), sample.column_counts
    if len(sizes) > max_exact:
        deviations = taylor_expansion.compute_linear_deviations(sample)
        return replace(estimate, draws=add_deviations(estimate.values, deviations))

    def compute_values(batch: Moments) -> np.ndarray:
        """Compute the exact Shapley values, with shape (n_batches, n_drivers)."""
        cov, weights = linear.adjust_for_controls(sample, batch), subsets.get_shapley_weights(len(sizes))
        chunks = make_batches(len(cov), subsets.SUBSETS_PER_BATCH >> len(sizes))
        return np.hstack([weights @ subsets.compute_subset_fits(cov[chunk], sizes) for chunk in chunks]).T

    return replace(estimate, draws=add_deviations(0.0, linear.draws(sample, compute_values)))


def _estimate_fit_cost(sample: Sample) -> float:
    """Estimate the number of operations in the logit fit of one subset, over all imputations."""
    models = get_logit_models(sample)
    n_rows, n_parameters = models[0].likelihood.binary_design.shape
    return len(models) * (n_rows * (n_parameters**2 / 2 + 40) + n_parameters**3 + 20_000)


def estimate_logit_shapley(sample: Sample, orderings: np.ndarray, linear_values: np.ndarray) -> ShapleyValues:
    """Estimate logistic Shapley values from sampled orderings, with the linear game as a control variate.

    The linear gains along an ordering track the logistic ones closely, so their known error predicts most
    of the logistic error. Orderings are used in batches of whole Latin squares, until the remaining error
    is small beside the survey's sampling error or the cost reaches its limit.

    Parameters
    ----------
    sample : Sample
    orderings : ndarray of shape (n_orderings, n_drivers)
        Permutations of the drivers, each followed by its reverse.
    linear_values : ndarray of shape (n_drivers,)
        The expected linear gains under the distribution of `orderings`.

    Returns
    -------
    ShapleyValues
        The values are rescaled to sum to the McFadden's R² that the drivers add.
    """
    models, n_drivers, fit = get_logit_models(sample), len(sample.drivers), get_fit_stats(sample)
    total, cost = fit["r_squared"] - fit["r_squared_controls"], _estimate_fit_cost(sample) * n_drivers
    square_size, cov = n_drivers + n_drivers % 2, get_partial_covariance(sample)[None]
    n_squares = max(-(-MIN_ORDERINGS // square_size), int(LOGIT_BATCH_COST / cost / square_size))
    max_cost = MAX_SAMPLED_LOGIT_COST * (GROUP_COST_FRACTION if sample.is_group else 1)
    orderings = orderings[: max(MIN_ORDERINGS, int(max_cost / cost / 2) * 2)]
    # A gain in deviance has a standard error of about twice its square root.
    sampling_error = np.sqrt(2 * max(total, 0) / n_drivers / abs(models[0].likelihood.null_loglik))
    batch_fits, batch_gains = [], []
    for batch in make_batches(len(orderings), square_size * n_squares):
        masks, prefixes = find_prefix_subsets(orderings[batch])
        parameters, fits = fit_subsets_approx(models, masks)
        positions = np.argsort(orderings[batch], axis=1)
        after, before = (np.take_along_axis(prefixes, positions + shift, axis=1) for shift in (1, 0))
        contrasts = np.zeros((n_drivers, len(masks)))
        np.add.at(contrasts, (np.arange(n_drivers), after), 1)
        np.add.at(contrasts, (np.arange(n_drivers), before), -1)
        batch_fits.append((parameters, fits, contrasts))
        linear_errors = compute_ordering_gains(cov, sample.column_counts, orderings[batch])[0] - linear_values
        batch_gains.append(((fits[:, after] - fits[:, before]).mean(axis=0), linear_errors))
        values, error = _apply_control_variate(*map(np.vstack, zip(*batch_gains)))
        if np.sqrt(np.mean(error**2)) <= MAX_ERROR_RATIO * sampling_error:
            break
    values *= divide_or_zero(total, values.sum())
    parameters, fits, contrasts = (np.concatenate(arrays, axis=1) for arrays in zip(*batch_fits))
    deviations = taylor_expansion.compute_logit_deviations(sample, (parameters, fits), contrasts / batch.stop)
    if deviations is not None:
        # With so few orderings their error can decide a tier, so the intervals include it.
        deviations += error * sample.make_rng("ordering error").normal(size=deviations.shape)
    draws = add_deviations(values, deviations)
    return ShapleyValues(values, draws, standard_error=error, n_orderings=batch.stop)


def _apply_control_variate(gains: np.ndarray, control: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of `gains` after regressing out a zero-mean `control`, and its standard error.

    Both have shape (n_orderings, n_drivers). Each ordering is first averaged with its reverse.
    """
    gains, control = ((values[::2] + values[1::2]) / 2 for values in (gains, control))
    centered = control - control.mean(axis=0)
    corrected = gains - divide_or_zero((centered * gains).sum(), (centered**2).sum()) * control
    return np.maximum(corrected.mean(axis=0), 0), corrected.std(axis=0, ddof=1) / np.sqrt(len(gains))


def _compute_logit_shapley(sample: Sample) -> ShapleyValues:
    """Compute the logistic Shapley values and their draws: exactly if the cost allows, else by sampling."""
    n_drivers = len(sample.drivers)
    limit = MAX_EXACT_GROUP_LOGIT_DRIVERS if sample.is_group else MAX_EXACT_LOGIT_DRIVERS
    has_few_drivers = n_drivers <= min(sample.study.exact_up_to, limit)
    if not has_few_drivers or 2**n_drivers * _estimate_fit_cost(sample) > MAX_EXACT_LOGIT_COST:
        rng = sample.make_rng("orderings")
        orderings = taylor_expansion.draw_orderings(sample, rng, 1 + 60 // n_drivers, draw_mirrored_orderings)
        return estimate_logit_shapley(sample, orderings, _estimate_linear_values(sample).values)
    fits = fit_subsets_exact(get_logit_models(sample), subsets.get_subset_masks(n_drivers))
    r_squared = fits[1].mean(axis=0)
    by_size = np.maximum(subsets.average_gains_by_size(r_squared, n_drivers), 0)
    values, weights = by_size.mean(axis=1), subsets.get_shapley_weights(n_drivers)
    deviations = taylor_expansion.compute_logit_deviations(sample, fits, weights)
    return ShapleyValues(values, add_deviations(values, deviations), by_size, subset_r_squared=r_squared)

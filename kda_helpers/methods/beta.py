"""Standardized regression coefficients."""

from functools import partial

import numpy as np
import pandas as pd

from kda_helpers.core.result import DrawsFunction, get_no_draws
from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method, compute_signs
from kda_helpers.models import linear
from kda_helpers.models.fits import RegressionFit
from kda_helpers.models.logistic import get_logit_models
from kda_helpers.models.regression import fit_regression, get_fit_stats
from kda_helpers.privacy.disclosure import count_term_bases, has_min_base
from kda_helpers.stats import moments
from kda_helpers.stats.significance import compute_t_p_value

MIN_EVENTS_PER_COEFFICIENT = 10
MAX_LOG_ODDS = 700  # exp() overflows a little above this


def _aggregate_by_driver(sample: Sample, betas: np.ndarray, corr: np.ndarray) -> np.ndarray:
    """Reduce `betas` from shape (n_batches, n_columns) to (n_batches, n_drivers).

    A driver with several columns gets the standard deviation of its fitted effects.
    """
    start, counts = sample.n_control_columns, sample.column_counts
    driver_betas, driver_corr = betas[:, start:], corr[:, start:, start:]
    variances = moments.compute_quadratic_forms(driver_betas, driver_corr, counts, invert=False)
    return np.where(np.array(counts) == 1, betas[:, sample.column_offsets], np.sqrt(np.maximum(variances, 0)))


def _solve_ridge_betas(sample: Sample, batch: moments.Moments) -> np.ndarray:
    """Compute the standardized linear regression coefficients from each correlation matrix of `batch`.

    The result has shape (n_batches, n_drivers): see `_aggregate_by_driver`.
    """
    # A ridge handles duplicate columns as `solve_least_squares` does, less precisely but ten times faster.
    ridged = batch.corr[:, :-1, :-1] + 1e-8 * np.eye(batch.corr.shape[1] - 1)
    return _aggregate_by_driver(sample, np.linalg.solve(ridged, batch.corr[:, :-1, -1:])[..., 0], batch.corr)


def _tabulate_coefficients(sample: Sample, fit: RegressionFit) -> pd.DataFrame:
    """Return a DataFrame with one row per design column of `fit`, in the data's units.

    Its columns are `term`, `coefficient`, `standard_error`, the 95% bounds `low` and `high`, `p_value` and
    `respondents`. A logistic fit adds `odds_ratio`, `odds_low` and `odds_high`.
    """
    slopes, errors = fit.coefficients, fit.standard_errors
    t_values = moments.divide_or_zero(slopes, np.maximum(errors, 1e-15 * np.abs(slopes)))
    terms = [term for variable in sample.predictors for term in variable.terms]
    table = pd.DataFrame({"term": terms, "coefficient": slopes, "standard_error": errors})
    table["low"], table["high"] = slopes - fit.margins, slopes + fit.margins
    table["p_value"] = compute_t_p_value(t_values, fit.degrees_of_freedom)
    if fit.thresholds is not None:
        log_odds = table[["coefficient", "low", "high"]].clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        table[["odds_ratio", "odds_low", "odds_high"]] = np.exp(log_odds)
    return table.assign(respondents=table["term"].map(count_term_bases(sample)))


def _build_logistic_notes(sample: Sample) -> list[str]:
    """Return a warning for each problem of the sample's logistic model, or [] if there is none.

    The problems are separation, and a binary outcome with fewer than `MIN_EVENTS_PER_COEFFICIENT` rows of its
    rarer value per coefficient.
    """
    notes = []
    if any(model.is_separated for model in get_logit_models(sample)):
        notes.append(
            "Some answers predict the outcome perfectly (separation), so their true odds ratios have no "
            "limit. Coefficients are shrunk slightly to stay finite: read their direction, not their size."
        )
    n_events, n_slopes = np.unique(sample.y, return_counts=True)[1].min(), sum(sample.column_counts)
    if sample.outcome.kind == "binary" and n_events < MIN_EVENTS_PER_COEFFICIENT * n_slopes:
        notes.append(
            f"The rarer outcome occurs only {n_events} times for {n_slopes} coefficients, "
            "so estimates are unstable."
        )
    return notes


def compute(sample: Sample) -> Estimates:
    """Compute each driver's standardized coefficient in the regression on all drivers and controls.

    In a linear model it is b * sd(x) / sd(y). In a logistic model it is b * sd(x), in log-odds, and the
    draws come from the coefficients' sandwich covariance. A categorical driver gets the standard deviation
    of its fitted effects, which is the sheaf coefficient of Heise (1972).

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,). The columns `coefficient` and `standard_error` are unstandardized,
        and NaN for a driver with several columns or too small a base. The table `coefficients` has one
        row per term.
    """
    fit, pooled = fit_regression(sample), linear.get_moments(sample)
    stats = {**get_fit_stats(sample), "errors": fit.covariance_label}
    offset = float(fit.mean @ fit.coefficients)
    if fit.thresholds is None:
        values = _aggregate_by_driver(sample, moments.solve_least_squares(pooled.corr), pooled.corr)[0]
        resample: DrawsFunction = partial(linear.draws, sample, partial(_solve_ridge_betas, sample))
        notes, n_rows = [], None
        stats["intercept"] = fit.centered_intercept - offset
    else:
        noise = sample.make_rng("coefficients").normal(size=(sample.study.resamples, len(fit.coefficients)))
        deviations = noise @ moments.compute_matrix_power(fit.slope_covariance, 0.5) / fit.slope_scale
        slopes = np.vstack([fit.coefficients, fit.coefficients + deviations])
        betas = _aggregate_by_driver(sample, slopes * pooled.sd[0, :-1], pooled.corr)
        values, notes, n_rows = betas[0], _build_logistic_notes(sample), len(sample)
        resample = betas[1:].copy if len(noise) else get_no_draws
        stats["thresholds"] = (fit.thresholds + offset).tolist()
        if len(fit.thresholds) == 1:
            stats["intercept"] = -float(fit.thresholds[0]) - offset
    terms = _tabulate_coefficients(sample, fit)
    first_terms = terms.iloc[sample.column_offsets]
    is_shown = (np.array(sample.column_counts) == 1) & has_min_base(first_terms["respondents"])
    columns = {key: np.where(is_shown, first_terms[key], np.nan) for key in ("coefficient", "standard_error")}
    signs = compute_signs(sample, values)
    return Estimates(values, resample, signs, columns, stats, notes, {"coefficients": terms}, n_rows)


METHOD = Method("Standardized coefficient", "Others held fixed", "Standardized coefficient", 20, compute)

"""The linear, binary and ordinal model families, behind one protocol."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.models import linear
from kda_helpers.models.fits import RegressionFit, fit_linear, fit_logistic
from kda_helpers.models.logistic import compute_mcfadden_stats, get_logit_models
from kda_helpers.stats.moments import solve_least_squares
from kda_helpers.stats.resampling import compute_kish_size

PERFECT_R_SQUARED, NEAR_PERFECT_R_SQUARED = 0.999, 0.98


class ModelFamily(Protocol):
    """The operations that the methods and the advice need from a regression model."""

    title: str
    r_squared_label: str  # the report's name for `r_squared`
    unit: str  # of the coefficients; empty if it is the outcome's unit
    is_linear: bool  # whether the moments suffice to fit it
    weak_fit_threshold: float  # a lower `r_squared` means that most of what matters is not in the model

    def fit(self, sample: Sample, use_leverage: bool = False) -> RegressionFit:
        """Regress the outcome on all predictors. `use_leverage` corrects the errors for small samples."""

    def get_fit_stats(self, sample: Sample) -> dict[str, float]:
        """Return the fit statistics, which include `r_squared` and `r_squared_controls`."""

    def estimate_chance_r_squared(self, sample: Sample) -> float:
        """Estimate the part of `r_squared` that as many columns of pure noise would contribute."""

    def count_cases(self, sample: Sample) -> int:
        """Return the number of rows that limits how many coefficients the model can estimate.

        It is the row count minus 1 (linear), or minus the count of the most frequent outcome value (logit).
        """

    def compute_row_derivatives(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Compute the slope and curvature of each row's log-likelihood with respect to its linear index."""


def _compute_residuals(sample: Sample, imputation: int = 0) -> np.ndarray:
    """Compute each row's outcome minus the regression's prediction on the response scale, in `imputation`."""
    fit = fit_regression(sample)
    return sample.y - fit.invert_link(fit.predict_link(sample.build_design(imputation)))


class _LinearFamily:
    """Weighted least squares. `ModelFamily` documents the methods."""

    title, r_squared_label, unit, is_linear, weak_fit_threshold = "linear regression", "R²", "", True, 0.2

    def fit(self, sample: Sample, use_leverage: bool = False) -> RegressionFit:
        """Fit weighted least squares. An unweighted sample with no design always uses leverage."""
        is_simple_sample = not (sample.is_weighted or sample.survey_design.is_specified)
        return fit_linear(sample, use_leverage or is_simple_sample)

    def get_fit_stats(self, sample: Sample) -> dict[str, float]:
        """Return the linear `r_squared` of the full model and `r_squared_controls` of the controls."""
        return linear.compute_fit_stats(sample)

    def estimate_chance_r_squared(self, sample: Sample) -> float:
        """Estimate the R² that pure noise would add, with as many columns as the drivers have."""
        effective_size = compute_kish_size(sample.weights) * sample.log.rows_used / len(sample)
        dof_fraction = sum(sample.column_counts) / effective_size
        return (1 - self.get_fit_stats(sample)["r_squared"]) * dof_fraction / max(1 - dof_fraction, 1e-9)

    def count_cases(self, sample: Sample) -> int:
        """Return the row count minus 1: the number of slopes at which the fit becomes perfect."""
        return len(sample) - 1

    def compute_row_derivatives(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-likelihood's slope and curvature by row: the residuals, and an array of ones."""
        return _compute_residuals(sample), np.ones(len(sample))


@dataclass
class _LogitFamily:
    """Logistic regression or the ordered logit. `ModelFamily` documents the methods."""

    title: str
    r_squared_label, unit, is_linear, weak_fit_threshold = "McFadden's R²", "log-odds", False, 0.08

    def fit(self, sample: Sample, use_leverage: bool = False) -> RegressionFit:
        """Fit a logistic regression or ordered logit. `use_leverage` corrects its standard errors."""
        return fit_logistic(sample, use_leverage)

    def get_fit_stats(self, sample: Sample) -> dict[str, float]:
        """Return a dict of McFadden's R² (full model, controls) and the log-likelihoods (full, null)."""
        return compute_mcfadden_stats(sample)

    def estimate_chance_r_squared(self, sample: Sample) -> float:
        """Estimate the McFadden's R² that pure noise would add, with as many columns as the drivers have."""
        deviance = -2 * self.get_fit_stats(sample)["log_likelihood_null"] / sample.weights.sum()
        return sum(sample.column_counts) / compute_kish_size(sample.weights) / deviance

    def count_cases(self, sample: Sample) -> int:
        """Count the rows whose outcome is not the most frequent value."""
        return len(sample) - int(np.unique(sample.y, return_counts=True)[1].max())

    def compute_row_derivatives(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Return the slope and curvature of each row's log-likelihood with respect to its linear index."""
        model = get_logit_models(sample)[0]
        return model.likelihood.compute_index_derivatives(model.parameters)[:2]


_FAMILIES: dict[str, ModelFamily] = {
    "linear": _LinearFamily(),
    "binary": _LogitFamily("logistic regression"),
    "ordinal": _LogitFamily("ordered logit"),
}


def get_family(sample: Sample) -> ModelFamily:
    """Return the `ModelFamily` for `sample.model`, which is "linear", "binary" or "ordinal"."""
    return _FAMILIES[sample.model]


def fit_regression(sample: Sample, use_leverage: bool = False) -> RegressionFit:
    """Regress the outcome on all controls and drivers, with standard errors that allow for the design.

    `use_leverage` corrects the standard errors for small samples: see `fit_linear` and `fit_logistic`.
    """
    return get_family(sample).fit(sample, use_leverage)


def get_fit_stats(sample: Sample) -> dict[str, float]:
    """Return a dict with the R² of the full model (`r_squared`) and the controls (`r_squared_controls`).

    For a logistic model these are McFadden's, and the dict adds `log_likelihood` and `log_likelihood_null`.
    """
    return get_family(sample).get_fit_stats(sample)


def compute_variance_explained(sample: Sample) -> float:
    """Compute the fraction of the outcome's variance that the drivers explain beyond the controls.

    A logistic model uses Efron's R², because McFadden's is not a fraction of variance.
    """
    linear_fit = linear.compute_fit_stats(sample)
    r_squared = linear_fit["r_squared"]
    if not get_family(sample).is_linear:
        residuals = [_compute_residuals(sample, index) for index in range(len(get_logit_models(sample)))]
        variance = np.cov(sample.y, aweights=sample.weights, ddof=0)
        r_squared = 1 - np.mean(np.square(residuals) * sample.weights) / variance
    return max(0.0, r_squared - linear_fit["r_squared_controls"])


def compute_directions(sample: Sample) -> np.ndarray:
    """Return the sign (-1, 0 or 1) of each driver's regression coefficient, of shape (n_drivers,).

    It is 0 for an unordered driver, and for one whose correlation with the outcome, given the controls, has a
    different sign.
    """
    cov = linear.adjust_for_controls(sample, linear.get_moments(sample))[0]
    columns = sample.column_offsets - sample.n_control_columns
    if get_family(sample).is_linear:
        signs = np.sign(solve_least_squares(cov)[columns])
    else:
        signs = np.sign(fit_regression(sample).coefficients[sample.column_offsets])
    is_consistent = (signs == np.sign(cov[columns, -1])) & [driver.is_ordered for driver in sample.drivers]
    return (signs * is_consistent).astype(int)

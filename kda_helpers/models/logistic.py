"""A sample's logistic or ordered-logit model, fitted on all its drivers or on subsets of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.models import linear
from kda_helpers.stats.logit import LogitLikelihood, damp_information, solve_masked
from kda_helpers.stats.moments import compute_matrix_power
from kda_helpers.stats.parallel import make_batches
from kda_helpers.stats.quasi_newton import fit_subsets_lbfgs

SubsetFits = tuple[np.ndarray, np.ndarray]  # each subset's parameters, and its McFadden's R²
MAX_IMPUTATIONS = 5
MAX_DIRECT_NEWTON_ROWS = 2000
SEPARATION_TOLERANCE = 1e-7
# A normal prior with a standard deviation of 2.5 on each standardized slope.
SEPARATION_PENALTY = 1 / 2.5**2


@dataclass(frozen=True, eq=False)
class LogitModel:
    """The logit model of one imputation.

    Its design columns are standardized by `center` and `scale`, which keeps Newton's method well
    conditioned. `column_counts` has each driver's number of columns.
    """

    likelihood: LogitLikelihood
    center: np.ndarray
    scale: np.ndarray
    column_counts: list[int]

    @property
    def n_fixed_parameters(self) -> int:
        """The number of thresholds and control coefficients, which every subset keeps."""
        return self.likelihood.binary_design.shape[1] - sum(self.column_counts)

    def _fit_full_model(self, penalty: float) -> tuple[np.ndarray, float]:
        """Fit every column with a ridge `penalty`, and return the parameters and the log-likelihood."""
        start, tolerance = self.likelihood.null_parameters[None], 1e-13 * abs(self.likelihood.null_loglik)
        is_free = np.ones(start.shape, dtype=bool)
        parameters, logliks = self.likelihood.maximize_loglik(is_free, start, tolerance, penalty)
        return parameters[0], float(logliks[0])

    @cached_property
    def full_fit(self) -> tuple[np.ndarray, float]:
        """The parameters and log-likelihood of the unpenalized fit on every column."""
        return self._fit_full_model(0.0)

    def _compute_information(self, parameters: np.ndarray) -> np.ndarray:
        """Compute the information matrix at `parameters`."""
        return self.likelihood.evaluate_loglik(parameters[None])[2][0]

    @cached_property
    def is_separated(self) -> bool:
        """Whether a combination of drivers predicts some rows perfectly, making a coefficient infinite."""
        null_information = self._compute_information(self.likelihood.null_parameters)
        root = compute_matrix_power(null_information, -0.5)
        eigenvalues = np.linalg.eigvalsh(root @ self._compute_information(self.full_fit[0]) @ root)
        rank = round(float(np.trace(root @ null_information @ root)))
        return bool(eigenvalues[-rank] < SEPARATION_TOLERANCE)

    @property
    def penalty(self) -> float:
        """The ridge penalty that keeps a separated fit finite, or 0 if there is no separation."""
        return SEPARATION_PENALTY * self.is_separated

    @cached_property
    def parameters(self) -> np.ndarray:
        """The maximum-likelihood estimate, which is penalized only under separation."""
        return self._fit_full_model(self.penalty)[0] if self.is_separated else self.full_fit[0]

    @cached_property
    def penalized_information(self) -> np.ndarray:
        """The information matrix at `parameters`, including the penalty."""
        is_slope = np.arange(len(self.parameters)) >= self.likelihood.n_thresholds
        return self._compute_information(self.parameters) + np.diag(self.penalty * is_slope)

    def build_parameter_masks(self, masks: np.ndarray) -> np.ndarray:
        """Expand masks of shape (n_subsets, n_drivers) to masks of the parameters that each subset uses."""
        fixed = np.ones((len(masks), self.n_fixed_parameters), dtype=bool)
        return np.column_stack([fixed, np.repeat(masks, self.column_counts, axis=1)])

    def approximate_subsets(self, masks: np.ndarray, origin: np.ndarray) -> SubsetFits:
        """Return approximate parameters and McFadden's R² for each subset of drivers (row of `masks`).

        They maximize a quadratic expansion of the log-likelihood at the parameter vector `origin`.
        """
        is_large = len(self.likelihood.binary_design) > MAX_DIRECT_NEWTON_ROWS
        likelihood = self.likelihood.single_precision if is_large else self.likelihood
        loglik, gradient, information = likelihood.evaluate_loglik(origin[None])
        information = damp_information(information) if is_large else information
        is_free, target = self.build_parameter_masks(masks), gradient + origin @ information[0]
        batches = make_batches(len(masks), 256)
        parameters = np.vstack([solve_masked(information, target, is_free[batch]) for batch in batches])
        steps = parameters - origin
        logliks = loglik + steps @ gradient[0] - ((steps @ information[0]) * steps).sum(axis=1) / 2
        return parameters, 1 - logliks / self.likelihood.null_loglik

    def fit_subsets(self, masks: np.ndarray, starts: np.ndarray | None = None) -> SubsetFits:
        """Fit the model on each subset of the drivers by Newton's method.

        Parameters
        ----------
        masks : ndarray of shape (n_subsets, n_drivers)
        starts : ndarray of shape (n_subsets, n_parameters), optional
            Starting values. A large, ordinal or separated model starts from an L-BFGS fit instead.

        Returns
        -------
        parameters : ndarray of shape (n_subsets, n_parameters)
        r_squared : ndarray of shape (n_subsets,)
            McFadden's R².
        """
        likelihood = self.likelihood
        is_large = len(likelihood.binary_design) > MAX_DIRECT_NEWTON_ROWS
        if is_large or likelihood.n_thresholds > 1 or self.is_separated:
            starts = fit_subsets_approx([self], masks, 0)[0][0]
        elif starts is None:
            starts = self.approximate_subsets(masks, self.parameters)[0]
        tolerance = 1e-7 * abs(likelihood.null_loglik)
        parameters, logliks = likelihood.maximize_loglik(self.build_parameter_masks(masks), starts, tolerance)
        return parameters, 1 - logliks / likelihood.null_loglik


def fit_subsets_approx(models: list[LogitModel], masks: np.ndarray, precision: float = 2e-4) -> SubsetFits:
    """Fit each of `models` on each subset of drivers (row of `masks`) approximately, by L-BFGS.

    Returns parameters (n_models, n_subsets, n_parameters) and McFadden's R² (n_models, n_subsets). The
    tolerance is `precision` times the full model's gain in log-likelihood over the null model.
    """
    first, null_loglik = models[0], models[0].likelihood.null_loglik
    tolerance = max(precision * (first.full_fit[1] - null_loglik), 1e-7 * abs(null_loglik))
    likelihoods, is_free = [model.likelihood for model in models], first.build_parameter_masks(masks)
    start, information = first.parameters, first.penalized_information
    parameters, logliks = fit_subsets_lbfgs(likelihoods, is_free, start, information, tolerance)
    return parameters, 1 - logliks / null_loglik


def fit_subsets_exact(models: list[LogitModel], masks: np.ndarray) -> SubsetFits:
    """Fit each of `models` on each subset of drivers (row of `masks`) by Newton's method.

    Returns parameters (n_models, n_subsets, n_parameters) and McFadden's R² (n_models, n_subsets).
    """
    first = models[0].fit_subsets(masks)
    parameters, r_squared = zip(first, *(model.fit_subsets(masks, first[0]) for model in models[1:]))
    return np.array(parameters), np.array(r_squared)


@cache_in_context
def get_logit_models(sample: Sample) -> list[LogitModel]:
    """Return a cached list with one `LogitModel` for each of the first few imputations of `sample`.

    There are two per 5% missing in the least complete variable, from two up to `MAX_IMPUTATIONS`, and never
    more than `sample.n_imputations`.
    """
    max_missing = max((mask.mean() for mask in sample.missing_masks.values()), default=0)
    n_models = min(sample.n_imputations, max(2, round(40 * max_missing)), MAX_IMPUTATIONS)
    center, scale = (values[:-1] for values in linear.get_center_and_scale(sample))
    classes = np.unique(sample.y, return_inverse=True)[1]
    designs = ((sample.build_design(imputation) - center) / scale for imputation in range(n_models))
    likelihoods = (LogitLikelihood.from_rows(x, classes, sample.weights) for x in designs)
    return [LogitModel(likelihood, center, scale, sample.column_counts) for likelihood in likelihoods]


@cache_in_context
def compute_mcfadden_stats(sample: Sample) -> dict[str, float]:
    """Compute McFadden's R² of the full model and of the controls alone, and the log-likelihoods.

    The keys are `r_squared`, `r_squared_controls`, `log_likelihood` and `log_likelihood_null`.
    """
    models, no_drivers = get_logit_models(sample), np.zeros((1, len(sample.drivers)), dtype=bool)
    loglik, null = float(np.mean([model.full_fit[1] for model in models])), models[0].likelihood.null_loglik
    controls = np.mean([model.fit_subsets(no_drivers)[1] for model in models]) if sample.controls else 0.0
    r_squared = {"r_squared": 1 - loglik / null, "r_squared_controls": float(controls)}
    return r_squared | {"log_likelihood": loglik, "log_likelihood_null": null}

"""Linear and logistic regressions, pooled over imputations, with robust or design-based standard errors."""

from dataclasses import dataclass

import numpy as np

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.survey_design import MIN_BLOCKS
from kda_helpers.models import linear
from kda_helpers.models.logistic import MAX_IMPUTATIONS, LogitModel, get_logit_models
from kda_helpers.stats import covariance, moments
from kda_helpers.stats.logit import compute_exceedance_probabilities
from kda_helpers.stats.resampling import compute_critical_t


@dataclass(frozen=True)
class RegressionFit:
    """A fitted regression, whose linear index is `(x - mean) @ coefficients`.

    Its parameters are the intercept or the thresholds, and then the coefficients.

    Attributes
    ----------
    coefficients : ndarray of shape (n_columns,)
        In the data's units.
    scaled_covariance : ndarray of shape (n_parameters, n_parameters)
        Covariance of the parameters times `scale`, so that no unit of measurement makes it overflow.
    scale : ndarray of shape (n_parameters,)
    mean : ndarray of shape (n_columns,)
        Weighted means of the design columns.
    centered_intercept : float
        A linear model's prediction at `mean`. It is 0 for a logistic model.
    thresholds : ndarray of shape (n_classes - 1,), or None for a linear model
    classes : ndarray
        The outcome's distinct values, or its two bounds for a linear model.
    covariance_label : str
        The report's description of the standard errors.
    degrees_of_freedom : int
    """

    coefficients: np.ndarray
    scaled_covariance: np.ndarray
    scale: np.ndarray
    mean: np.ndarray
    centered_intercept: float
    thresholds: np.ndarray | None
    classes: np.ndarray
    covariance_label: str
    degrees_of_freedom: int

    @property
    def slope_covariance(self) -> np.ndarray:
        """The coefficients' block of `scaled_covariance`."""
        return self.scaled_covariance[-len(self.coefficients) :, -len(self.coefficients) :]

    @property
    def slope_scale(self) -> np.ndarray:
        """The coefficients' entries of `scale`."""
        return self.scale[-len(self.coefficients) :]

    @property
    def standard_errors(self) -> np.ndarray:
        """The coefficients' standard errors."""
        return np.sqrt(np.maximum(np.diag(self.slope_covariance), 0)) / self.slope_scale

    @property
    def margins(self) -> np.ndarray:
        """The half-width of each coefficient's 95% confidence interval."""
        return compute_critical_t(self.degrees_of_freedom) * self.standard_errors

    def predict_link(self, x: np.ndarray) -> np.ndarray:
        """Compute the linear predictor `(x - mean) @ coefficients` for each row of the design matrix `x`."""
        return (x - self.mean) @ self.coefficients

    def invert_link(self, index: np.ndarray) -> np.ndarray:
        """Convert values of the linear index to expected outcomes."""
        if self.thresholds is None:
            return self.centered_intercept + index
        exceedance = compute_exceedance_probabilities(self.thresholds, index)
        return self.classes[0] + exceedance @ np.diff(self.classes)

    def compute_derivatives(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate `invert_link` at each value of `index`, which has shape (n_rows,).

        Returns
        -------
        by_threshold : ndarray of shape (n_rows, n_thresholds)
            With respect to each threshold, or to a linear model's intercept.
        by_index : ndarray of shape (n_rows,)
            With respect to the index.
        """
        if self.thresholds is None:
            return np.ones((len(index), 1)), np.ones(len(index))
        exceedance = compute_exceedance_probabilities(self.thresholds, index)
        density = exceedance * (1 - exceedance) * np.diff(self.classes)
        return -density, density.sum(axis=1)

    def compute_delta_margin(self, gradient: np.ndarray) -> float:
        """Compute by the delta method the 95% margin of error of a function with this parameter gradient."""
        scaled = gradient / self.scale
        norm = np.abs(scaled).max() or 1.0  # prevents overflow in the quadratic form
        error = norm * np.sqrt(max((scaled / norm) @ self.scaled_covariance @ (scaled / norm), 0))
        return compute_critical_t(self.degrees_of_freedom) * float(error)


def _pool_covariances(estimates: list[np.ndarray], covariances: list[np.ndarray]) -> np.ndarray:
    """Add the covariance between imputations to the mean covariance within them (Rubin's rules)."""
    between = np.cov(np.array(estimates).T) * (1 + 1 / len(estimates)) if len(estimates) > 1 else 0.0
    return np.mean(covariances, axis=0) + between


def _choose_cov_type(sample: Sample, use_leverage: bool, default: covariance.CovType) -> covariance.CovType:
    """Return the name of the covariance estimator for `sample`.

    It is "design" if clusters or strata are specified ("CR3" with `use_leverage`), "cluster" if rows are
    clustered by respondent, and otherwise `default`.
    """
    if sample.survey_design.is_specified:
        return "CR3" if use_leverage else "design"
    return "cluster" if sample.is_clustered else default


def _describe_covariance(sample: Sample, default: str) -> str:
    """Return the report's label for the kind of standard errors, such as "clustered by respondent".

    For independent, unweighted rows it is `default`.
    """
    if sample.survey_design.is_specified:
        columns = {"clusters": sample.study.cluster, "strata": sample.study.strata}
        return "design-based, for the " + " and ".join(role for role in columns if columns[role])
    if sample.is_clustered:
        return "clustered by respondent"
    return "design-based, for the weights" if sample.is_weighted else default


def _count_degrees_of_freedom(sample: Sample, n_parameters: int) -> int:
    """Return the smaller of the design's and the residual degrees of freedom, and at least 1."""
    design = sample.survey_design
    design_dof = design.degrees_of_freedom if design.is_specified else sample.log.respondents - 1
    return max(1, min(design_dof, sample.log.rows_used - n_parameters))


def _compute_linear_covariance(
    sample: Sample, imputation: int, bread: np.ndarray, estimate: np.ndarray, use_leverage: bool
) -> np.ndarray:
    """Compute the covariance of one imputation's least-squares `estimate`, in standardized units.

    A large file has only block sums, so its blocks serve as the clusters.
    """
    design = sample.survey_design
    if sample.statistics:
        totals = linear.sum_block_products(sample, imputation, np.append(-estimate, 1))[:, :-1]
        if use_leverage and 0 < len(sample.block_strata) < MIN_BLOCKS:
            information = moments.unpack_symmetric(linear.get_block_sums(sample, imputation))[:, :-1, :-1]
            totals = covariance.compute_cr3_scores(totals, information, bread)
        if design.is_specified:
            return covariance.compute_design_covariance(totals, bread, sample.block_strata)
        return covariance.compute_cr1_covariance(totals, bread, sample.log.rows_used)
    data = linear.standardize_data(sample, imputation)
    x = np.column_stack([np.ones(len(data)), data[:, :-1]])
    scores = x * (design.weights * (data[:, -1] - x @ estimate))[:, None]
    cov_type = _choose_cov_type(sample, use_leverage, default="HC3" if use_leverage else "design")
    root = x * np.sqrt(design.weights)[:, None]
    return covariance.compute_covariance(scores, bread, root, design, cov_type)


@cache_in_context
def fit_linear(sample: Sample, use_leverage: bool) -> RegressionFit:
    """Fit weighted least squares of the outcome on the controls and drivers.

    With `use_leverage`, the covariance is HC3 for independent rows, and CR3 for a specified survey design.
    """
    (center, scale), pooled = linear.get_center_and_scale(sample), linear.get_moments(sample)
    estimates, covariances = [], []
    for imputation, products in enumerate(moments.unpack_symmetric(linear.get_imputation_sums(sample))):
        bread = moments.compute_matrix_power(products[:-1, :-1], -1)
        estimates.append(estimate := bread @ products[:-1, -1])
        if imputation < MAX_IMPUTATIONS:  # the variance within an imputation hardly differs between them
            covariances.append(_compute_linear_covariance(sample, imputation, bread, estimate, use_leverage))
    mean, sd, outcome = pooled.mean[0], pooled.sd[0], sample.outcome
    recenter = np.eye(len(mean))
    recenter[0, 1:] = ((mean - center) / scale)[:-1]
    return RegressionFit(
        coefficients=moments.solve_least_squares(pooled.corr)[0] * moments.divide_or_zero(sd[-1], sd[:-1]),
        scaled_covariance=recenter @ _pool_covariances(estimates, covariances) @ recenter.T,
        scale=np.append(1.0, scale[:-1]) / scale[-1],
        mean=mean[:-1],
        centered_intercept=float(mean[-1]),
        thresholds=None,
        classes=np.array([-np.inf, np.inf] if outcome.kind == "number" else [outcome.low, outcome.high]),
        covariance_label=_describe_covariance(sample, "robust" if sample.statistics else "robust (HC3)"),
        degrees_of_freedom=_count_degrees_of_freedom(sample, len(mean)),
    )


def _compute_logit_covariance(sample: Sample, model: LogitModel, use_leverage: bool) -> np.ndarray:
    """Compute the covariance of one imputation's logit parameters, in standardized units."""
    design, bread = sample.survey_design, moments.compute_matrix_power(model.penalized_information, -1)
    scores = model.likelihood.compute_row_scores(model.parameters) * design.weights[:, None]
    _, curvature, cross_information = model.likelihood.compute_index_derivatives(model.parameters)
    root = cross_information * np.sqrt(moments.divide_or_zero(design.weights, curvature))[:, None]
    if use_leverage and not design.is_specified:
        scores = covariance.adjust_for_leverage(scores, covariance.compute_leverage(root, bread), "HC2")
    cov_type = _choose_cov_type(sample, use_leverage, default="HC1")
    # Perfectly predicted rows have no residual, so the sandwich alone gives their coefficient no variance.
    prior_variance = model.penalty * bread @ bread
    return covariance.compute_covariance(scores, bread, root, design, cov_type) + prior_variance


@cache_in_context
def fit_logistic(sample: Sample, use_leverage: bool) -> RegressionFit:
    """Fit a logistic regression, or an ordered logit if the outcome has more than two classes.

    With `use_leverage`, the covariance is CR3 for a specified survey design. Otherwise the scores get the
    HC2 correction, in addition to the small-sample factor of HC1 or CR1.
    """
    models = get_logit_models(sample)
    estimates = [model.parameters for model in models]
    covariances = [_compute_logit_covariance(sample, model, use_leverage) for model in models]
    estimate, scale = np.mean(estimates, axis=0), models[0].scale
    mean = np.average(sample.build_design(), axis=0, weights=sample.weights)
    recenter, n_thresholds = np.eye(len(estimate)), models[0].likelihood.n_thresholds
    recenter[:n_thresholds, n_thresholds:] = (models[0].center - mean) / scale
    return RegressionFit(
        coefficients=estimate[n_thresholds:] / scale,
        scaled_covariance=recenter @ _pool_covariances(estimates, covariances) @ recenter.T,
        scale=np.append(np.ones(n_thresholds), scale),
        mean=mean,
        centered_intercept=0.0,
        thresholds=(recenter @ estimate)[:n_thresholds],
        classes=np.unique(sample.y),
        covariance_label=_describe_covariance(sample, "robust"),
        degrees_of_freedom=_count_degrees_of_freedom(sample, len(estimate)),
    )

"""Weighted means and rates, overall and by group, with design-based 95% confidence intervals and tests."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kda_helpers.core.survey_design import SurveyDesign
from kda_helpers.stats.design import compute_cluster_deviations, estimate_mean_with_margin
from kda_helpers.stats.moments import compute_matrix_power, divide_or_zero
from kda_helpers.stats.resampling import compute_critical_t, compute_kish_size
from kda_helpers.stats.significance import compute_f_p_value, compute_t_p_value

ZERO_TOLERANCE = 1e-12  # a smaller margin or relative difference is rounding error


class Estimate(NamedTuple):
    """A point estimate and the bounds of its 95% confidence interval."""

    value: float
    low: float
    high: float

    def scale_by(self, factor: float) -> Estimate:
        """Multiply the estimate and its bounds by `factor`, which must be positive."""
        return Estimate(*(factor * number for number in self))


def estimate_mean(values: np.ndarray, design: SurveyDesign) -> Estimate:
    """Estimate the weighted mean of `values`, of shape (n_rows,), with Student's t interval."""
    mean, margin = estimate_mean_with_margin(values, design)
    return Estimate(mean, mean - margin, mean + margin)


def _compute_korn_graubard_size(variance: float, margin: float, weights: np.ndarray) -> float:
    """Compute the size of a simple random sample with this `margin`, capped at Kish's effective size.

    `variance` is that of one observation. See Korn and Graubard (1998).
    """
    max_size = compute_kish_size(weights)
    if margin > ZERO_TOLERANCE:
        return min(max_size, 1 + variance * (compute_critical_t(len(weights) - 1) / margin) ** 2)
    return max_size


def _compute_wilson_interval(rate: float, sample_size: float) -> Estimate:
    """Compute Wilson's (1927) score interval, which keeps its coverage when `rate` is near 0 or 1."""
    from statsmodels.stats.proportion import proportion_confint

    low, high = proportion_confint(min(max(rate, 0), 1) * sample_size, sample_size, method="wilson")
    return Estimate(rate, min(float(low), rate), max(float(high), rate))


def estimate_rate(values: np.ndarray, design: SurveyDesign) -> Estimate:
    """Estimate a weighted proportion, with Wilson's interval at the effective sample size.

    `values` has shape (n_rows,) and holds 0 or 1.
    """
    rate, margin = estimate_mean_with_margin(values, design)
    size = _compute_korn_graubard_size(rate * (1 - rate), margin, design.weights)
    return _compute_wilson_interval(rate, size)


def estimate_net_score(values: np.ndarray, design: SurveyDesign) -> Estimate:
    """Estimate a net score such as the NPS, on a scale from -1 to 1, with an adjusted Wald interval.

    `values` has shape (n_rows,) and holds -1, 0 or 1. The interval adds three pseudo-observations to the
    effective sample.

    References
    ----------
    Rocks (2016), "Interval estimation for the 'Net Promoter Score'".
    """
    net, margin = estimate_mean_with_margin(values, design)
    mean_square = float(np.average(values**2, weights=design.weights))
    size = _compute_korn_graubard_size(mean_square - net**2, margin, design.weights)
    center, mean_square = net * size / (size + 3), (mean_square * size + 1.5) / (size + 3)
    margin = compute_critical_t(size + 2) * np.sqrt((mean_square - center**2) / (size + 3))
    return Estimate(net, max(-1.0, min(net, center - margin)), min(1.0, max(net, center + margin)))


@dataclass(frozen=True)
class GroupMeans:
    """The weighted means of one variable by group, with their sampling covariance.

    Attributes
    ----------
    means : ndarray of shape (n_groups,)
    covariance : ndarray of shape (n_groups, n_groups)
        Covariance of the means, with a separate variance for each group.
    pooled_covariance : ndarray of shape (n_groups, n_groups)
        Covariance of the means, with one variance for all groups.
    unit_counts : ndarray of shape (n_groups,)
        Number of sampling units: clusters if the design has them, else respondents.
    kish_sizes : ndarray of shape (n_groups,)
        Kish's effective sample sizes.
    is_rate : bool
        Whether the variable is 0 or 1.
    degrees_of_freedom : int
    """

    means: np.ndarray
    covariance: np.ndarray
    pooled_covariance: np.ndarray
    unit_counts: np.ndarray
    kish_sizes: np.ndarray
    is_rate: bool
    degrees_of_freedom: int

    @classmethod
    def from_values(
        cls, values: np.ndarray, design: SurveyDesign, groups: np.ndarray, is_rate: bool
    ) -> GroupMeans:
        """Estimate the mean of `values` in each group, and the covariance of those means.

        Parameters
        ----------
        values : ndarray of shape (n_rows,)
        design : SurveyDesign
        groups : ndarray of shape (n_rows,)
            Group codes from 0, with no group empty. A respondent may have rows in several groups.
        is_rate : bool
            Whether `values` are 0 or 1.
        """
        from scipy.sparse import csc_array

        weights = design.weights
        weight_sums, square_sums = np.bincount(groups, weights), np.bincount(groups, weights**2)
        means = np.bincount(groups, weights * values) / weight_sums
        influence = weights * (values - means[groups]) / weight_sums[groups]
        by_respondent = csc_array((influence, (design.respondents, groups)))
        counts, products = np.diff(by_respondent.indptr), (by_respondent.T @ by_respondent).toarray()
        cluster_factor, dof = np.ones(len(means)), int(counts.sum()) - 1
        if design.is_specified:
            cluster_counts = np.diff(csc_array((weights, (design.clusters, groups))).indptr)
            # A group within one cluster describes only that cluster, so its units remain respondents.
            clustered = cluster_counts > 1
            membership = groups[:, None] == np.arange(len(means))
            by_cluster = compute_cluster_deviations(influence[:, None] * membership, design)
            products = products * np.outer(~clustered, ~clustered)
            products = np.where(np.outer(clustered, clustered), by_cluster.T @ by_cluster, products)
            counts = np.where(clustered, cluster_counts, counts)
            dof = design.degrees_of_freedom if clustered.any() else dof
            cluster_factor[clustered] = 1 - 1 / len(design.strata)
        correction = np.sqrt(counts / np.maximum(counts - 1, 1) * cluster_factor)
        covariance = products * np.outer(correction, correction)
        between_rows = products - np.diag(np.bincount(groups, influence**2))
        variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights**2)
        pooled = np.diag(variance * square_sums / weight_sums**2) + between_rows
        return cls(means, covariance, pooled, counts, weight_sums**2 / square_sums, is_rate, dof)

    def _compute_welch_dof(self, contrast: np.ndarray) -> float:
        """Compute the Welch-Satterthwaite degrees of freedom of a `contrast` of the group means.

        The result is capped at `degrees_of_freedom`, and equals it if the contrast has no variance.
        """
        variances = contrast**2 * np.diag(self.covariance)
        fractions = divide_or_zero(variances, variances.sum())
        dof = float(divide_or_zero(1.0, (fractions**2 / np.maximum(self.unit_counts - 1, 1)).sum()))
        return min(dof or self.degrees_of_freedom, self.degrees_of_freedom)

    def test_contrast(self, contrast: np.ndarray, conservative: bool = False) -> float:
        """Test that a contrast of the means is zero, by Welch's t-test or, for rates, Pearson's chi-square.

        Parameters
        ----------
        contrast : ndarray of shape (n_groups,)
        conservative : bool
            Use the larger of the pooled and unpooled variances. Either alone rejects too often in the far
            tail when a group is small and its values are skewed.

        Returns
        -------
        float
            The two-sided p-value.
        """
        unpooled = max(contrast @ self.covariance @ contrast, 0)
        pooled = max(contrast @ self.pooled_covariance @ contrast, 0)
        default_variance = pooled if self.is_rate else unpooled
        variance = max(unpooled, pooled) if conservative else default_variance
        distance = abs(contrast @ self.means)
        if not variance:
            return float(distance <= ZERO_TOLERANCE * np.abs(self.means).max())
        dof = self.degrees_of_freedom if self.is_rate else self._compute_welch_dof(contrast)
        return float(compute_t_p_value(distance / np.sqrt(variance), dof))

    def test_equal_means(self) -> float:
        """Return the p-value for equal means, by Welch's (1951) ANOVA or, for rates, Pearson's chi-square."""
        n_groups, variances = len(self.means), np.diag(self.covariance)
        contrasts = np.diff(np.eye(n_groups), axis=0)
        if n_groups == 2:
            return self.test_contrast(contrasts[0])
        is_pooled = self.is_rate or not variances.all()
        cov = contrasts @ (self.pooled_covariance if is_pooled else self.covariance) @ contrasts.T
        differences = contrasts @ self.means
        statistic = differences @ compute_matrix_power(cov, -1) @ differences / (n_groups - 1)
        if is_pooled:
            return compute_f_p_value(statistic, n_groups - 1, self.degrees_of_freedom)
        precision_shares = 1 / variances / (1 / variances).sum()
        welch_term = ((1 - precision_shares) ** 2 / (self.unit_counts - 1)).sum() / (n_groups**2 - 1)
        dof = min(1 / (3 * welch_term), self.degrees_of_freedom)
        return compute_f_p_value(statistic / (1 + 2 * (n_groups - 2) * welch_term), n_groups - 1, dof)

    def estimate_difference(self, first: np.ndarray, second: np.ndarray) -> Estimate:
        """Estimate the difference between two weighted averages of the group means.

        Means get Welch's interval. Rates get a combination of two Wilson intervals (Newcombe 1998).

        Parameters
        ----------
        first, second : ndarray of shape (n_groups,)
            The groups' weights in each average. The difference is `first` minus `second`.
        """
        contrast, cov = first - second, self.covariance
        value = float(contrast @ self.means)
        if not self.is_rate:
            standard_error = np.sqrt(max(contrast @ cov @ contrast, 0))
            margin = compute_critical_t(self._compute_welch_dof(contrast)) * standard_error
            return Estimate(value, value - margin, value + margin)
        rates = self._estimate_combined_rate(first), self._estimate_combined_rate(second)
        error_product = np.sqrt((first @ cov @ first) * (second @ cov @ second))
        correlation = float(divide_or_zero(first @ cov @ second, error_product))

        def combine_margins(lowered: Estimate, raised: Estimate) -> float:
            """Return one margin of error of a difference between two correlated rates.

            It combines the lower margin of `lowered` with the upper margin of `raised`, in quadrature.
            """
            lower, upper = lowered.value - lowered.low, raised.high - raised.value
            return float(np.sqrt(max(lower**2 + upper**2 - 2 * correlation * lower * upper, 0)))

        return Estimate(value, value - combine_margins(*rates), value + combine_margins(*reversed(rates)))

    def _estimate_combined_rate(self, weights: np.ndarray) -> Estimate:
        """Estimate a weighted average of the groups' rates, with Wilson's interval at its effective size."""
        rate, variance = weights @ self.means, weights @ self.covariance @ weights
        size = 1 / (weights**2 / self.kish_sizes).sum()
        if variance > ZERO_TOLERANCE**2:
            size = min(size, 1 + rate * (1 - rate) / variance)
        return _compute_wilson_interval(float(rate), size)

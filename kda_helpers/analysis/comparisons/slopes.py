"""Each driver's slope within each group, estimated as a deviation from the pooled model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.adjustment import build_adjusted_sample, compute_step_size
from kda_helpers.core.sample import Sample
from kda_helpers.models.regression import fit_regression, get_family
from kda_helpers.stats.covariance import adjust_for_leverage
from kda_helpers.stats.design import center_within_strata
from kda_helpers.stats.moments import compute_center_and_scale, compute_matrix_power, divide_or_zero
from kda_helpers.stats.resampling import sum_by_group

MIN_ROWS_PER_SLOPE = 3
MIN_CASES = 10


@dataclass(frozen=True)
class _GroupFit:
    """One group's slopes, with what is needed for their robust and model-based covariances."""

    slopes: np.ndarray  # of the standardized drivers; NaN where they are not estimable
    influence_values: np.ndarray  # (n_blocks, n_drivers): each block's contribution to their errors
    covariance: np.ndarray  # model-based, with one residual variance for all groups
    degrees_of_freedom: int


@dataclass(frozen=True)
class SlopeContrast:
    """One group's standardized slopes minus a weighted average of other groups', where both are estimable."""

    drivers: list[str]
    values: np.ndarray
    reference_slopes: np.ndarray  # the weighted average
    influence_values: np.ndarray  # (n_blocks, n_drivers)
    covariance: np.ndarray  # model-based, of `values`
    driver_covariance: np.ndarray  # the drivers' covariance within groups
    degrees_of_freedom: int

    def compute_standard_errors(self, directions: np.ndarray, conservative: bool = False) -> np.ndarray:
        """Compute the HC3 standard errors of `directions @ values`.

        `directions` has shape (n_combinations, n_drivers). If `conservative`, the model-based standard
        error is a lower bound.
        """
        variances = ((self.influence_values @ directions.T) ** 2).sum(axis=0)
        model_variances = ((directions @ self.covariance) * directions).sum(axis=1)
        return np.sqrt(np.maximum(variances, model_variances if conservative else 0))


class GroupSlopes:
    """Each group's slopes after one Newton step from the pooled model, which is least squares if linear.

    A logistic model is compared in log-odds, where a higher rate does not by itself mean a larger
    effect, and is displayed at the whole sample's rate.

    Parameters
    ----------
    sample : Sample
    masks : dict of str to ndarray
        Each group's rows. A group with too few rows, cases or clusters is omitted from `groups`.
    eligible : dict of str to list of str
        For each driver, the groups in which enough respondents answered it.
    """

    def __init__(self, sample: Sample, masks: dict[str, np.ndarray], eligible: dict[str, list[str]]) -> None:
        """Fit the pooled model, and store in `groups` the slopes of each large enough group in `masks`."""
        adjusted = build_adjusted_sample(sample)
        family, drivers = get_family(adjusted), [driver for driver in adjusted.drivers if driver.is_ordered]
        self.drivers = [driver.name for driver in drivers]
        self.groups: dict[str, _GroupFit] = {}
        self.step_factors: dict[str, float] = {}  # convert a slope to the effect of one step
        if not drivers or not masks:
            return
        fit, x = fit_regression(adjusted, use_leverage=True), adjusted.build_design(variables=drivers)
        center, scale = compute_center_and_scale(x)
        x, weights, design = (x - center) / scale, adjusted.weights, adjusted.survey_design
        residuals, curvature = family.compute_row_derivatives(adjusted)
        y_scale = float(np.abs(residuals).max()) or 1.0
        residuals = residuals / y_scale
        dispersion = (weights * residuals) @ (weights * residuals) / (weights**2 @ curvature)
        columns = adjusted.column_offsets[[driver.is_ordered for driver in adjusted.drivers]]
        pooled_slopes = fit.coefficients[columns] * scale / y_scale
        link_slopes = fit.compute_derivatives(fit.predict_link(adjusted.build_design()))[1]
        factor = y_scale * np.average(link_slopes, weights=weights) * adjusted.outcome.display_factor
        for driver, sd in zip(drivers, scale):
            self.step_factors[driver.name] = factor * compute_step_size(sample, driver) / sd
        self._driver_covariance = np.zeros((len(drivers), len(drivers)))
        for name, rows in masks.items():
            row_weights, working_weights = weights[rows], (weights * curvature)[rows]
            n_rows, n_blocks = len(row_weights), len(np.unique(design.blocks[rows]))
            n_cases = n_rows if family.is_linear else family.count_cases(adjusted.select_rows(rows))
            if n_rows < MIN_ROWS_PER_SLOPE * (len(drivers) + 1) or n_cases < max(MIN_CASES, len(drivers)):
                continue
            if n_blocks < 2:  # one cluster gives no variance estimate
                continue
            centered = x[rows] - np.average(x[rows], axis=0, weights=working_weights)
            centered[:, np.ptp(centered, axis=0) < 1e-9] = 0
            information = (centered.T * working_weights) @ centered
            bread = compute_matrix_power(information, -1)
            projection, total_weight = centered @ bread, working_weights.sum()
            newton_step = (row_weights * residuals[rows]) @ projection
            index_change = centered @ newton_step + row_weights @ residuals[rows] / total_weight
            scores = row_weights * (residuals[rows] - curvature[rows] * index_change)
            leverage = working_weights * ((projection * centered).sum(axis=1) + 1 / total_weight)
            influence = adjust_for_leverage(projection * scores[:, None], leverage, "HC3")
            by_block = sum_by_group(design.blocks[rows], influence, design.block_count)
            is_eligible = [name in eligible[driver] for driver in self.drivers]
            is_estimable = (np.diag(bread @ information) > 1 - 1e-6) & is_eligible
            self.groups[name] = _GroupFit(
                np.where(is_estimable, pooled_slopes + newton_step, np.nan),
                center_within_strata(by_block, design.block_strata) if design.is_specified else by_block,
                dispersion * (projection.T * (row_weights * working_weights)) @ projection,
                min(n_blocks - 1, n_rows - len(drivers) - 1),
            )
            self._driver_covariance += information / len(x)

    @property
    def table(self) -> pd.DataFrame:
        """The change in the outcome for one step, by driver and group. A rate's is in percentage points."""
        factors = np.array(list(self.step_factors.values()))
        columns = {name: factors * group.slopes for name, group in self.groups.items()}
        return pd.DataFrame(columns, pd.Index(self.drivers, name="driver"))

    def compute_contrast(self, index: int, weights: np.ndarray) -> SlopeContrast:
        """Contrast the group at `index` with an average of the groups by `weights`, of shape (n_groups,).

        Each driver's average omits the groups in which its slope is not estimable.
        """
        groups = list(self.groups.values())
        slopes = np.array([group.slopes for group in groups])
        reference = weights[:, None] * np.isfinite(slopes)
        keep = np.isfinite(slopes[index]) & reference.any(axis=0)
        reference = divide_or_zero(reference, reference.sum(axis=0))[:, keep]
        slopes, submatrix = np.nan_to_num(slopes[:, keep]), np.ix_(keep, keep)
        contrast = (np.arange(len(groups)) == index)[:, None] - reference
        influence = np.zeros_like(groups[index].influence_values[:, keep])
        cov = np.zeros((keep.sum(), keep.sum()))
        for group, row in zip(groups, contrast):
            if row.any():
                influence += group.influence_values[:, keep] * row
                cov += group.covariance[submatrix] * np.outer(row, row)
        names = [name for name, is_kept in zip(self.drivers, keep) if is_kept]
        values, average = (contrast * slopes).sum(axis=0), (reference * slopes).sum(axis=0)
        reference_dof = sum(group.degrees_of_freedom for group, weight in zip(groups, weights) if weight)
        dof = min(groups[index].degrees_of_freedom, reference_dof)
        return SlopeContrast(names, values, average, influence, cov, self._driver_covariance[submatrix], dof)

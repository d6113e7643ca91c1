"""The sample behind all advice: groupings become controls, and restatements of the outcome are dropped."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from kda_helpers.analysis.descriptive.standing import build_nps_sample
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.models.fits import RegressionFit
from kda_helpers.models.regression import fit_regression, get_family
from kda_helpers.stats.moments import compute_center_and_scale

MIN_LEVEL_ROWS = 5


@cache_in_context
def build_adjusted_sample(sample: Sample) -> Sample:
    """Return `sample` with its segments and wave as controls, less the drivers that restate the outcome.

    Controlling for a restatement would hide every real effect. If all drivers restate it, all are kept.
    """
    drivers = tuple(driver for driver in sample.drivers if not driver.restates) or sample.drivers
    controls = _encode_groupings(sample)
    if not controls and drivers == sample.drivers:
        return sample
    values = {variable.name: codes for variable, codes in controls.items()}
    return sample.copy_with(values, drivers=drivers, controls=(*sample.controls, *controls))


def _encode_groupings(sample: Sample) -> dict[Variable, np.ndarray]:
    """Map each segment or wave variable, as a categorical control, to its level index in each row.

    Groups under `MIN_LEVEL_ROWS` rows are merged into one level. A variable is omitted if it is constant, is
    already in the model, only bins the outcome, or would exceed half the remaining degrees of freedom.
    """
    controls, n_columns = {}, sample.n_control_columns + sum(sample.column_counts)
    available_dof = (get_family(sample).count_cases(sample) - n_columns) // 2
    for grouping in sample.groupings:
        codes = sample.group_codes[grouping.name]
        _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        kept, codes = np.unique(np.where(sizes[codes] < MIN_LEVEL_ROWS, -1, codes), return_inverse=True)
        is_new = grouping.name not in sample.labels
        if is_new and 0 < len(kept) - 1 <= available_dof and not _is_binned_outcome(sample.y, codes):
            levels = tuple(map(str, range(len(kept))))  # unnamed, since some may be too small to publish
            controls[replace(grouping, kind="category", levels=levels)] = codes.astype(float)
            available_dof -= len(kept) - 1
    return controls


def _is_binned_outcome(y: np.ndarray, codes: np.ndarray) -> bool:
    """Return whether the groups cover disjoint ranges of `y`, as promoters and detractors do."""
    ranges = sorted((y[codes == code].min(), y[codes == code].max()) for code in range(codes.max() + 1))
    return all(lower[1] < upper[0] for lower, upper in pairwise(ranges))


def fit_advice_model(sample: Sample) -> tuple[Sample, RegressionFit]:
    """Regress the outcome on the predictors of `build_adjusted_sample`, and return that sample and the fit.

    A recommendation outcome is recoded as promoter, passive or detractor, unless all rows are the same one.
    """
    adjusted = build_adjusted_sample(sample)
    nps_sample = build_nps_sample(adjusted)
    model_sample = nps_sample if nps_sample and np.ptp(nps_sample.y) else adjusted
    return model_sample, fit_regression(model_sample, use_leverage=True)


def compute_step_size(sample: Sample, driver: Variable) -> float:
    """Compute one step of `driver`: 1 if it is binary or a short scale, else its rounded weighted SD."""
    if driver.kind == "binary" or driver.is_short_scale or not (is_asked := sample.is_asked(driver)).any():
        return 1.0
    values, weights = sample.get_column(driver)[is_asked], sample.weights[is_asked]
    center, scale = compute_center_and_scale(values[:, None])
    variance = np.cov((values - center) / scale, aweights=weights, bias=True)
    return float(f"{scale[0] * np.sqrt(variance):.2g}") or 1.0

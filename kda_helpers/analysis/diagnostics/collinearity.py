"""Measures of collinearity among the drivers."""

import numpy as np
import pandas as pd

from kda_helpers.core.sample import Sample
from kda_helpers.models import linear
from kda_helpers.stats import moments

HIGH_VIF = 5.0
PERFECT_VIF = 1e8  # a larger value indicates exact linear dependence
MIN_HALO_DRIVERS = 3


def _get_design_correlations(sample: Sample) -> np.ndarray:
    """Return the correlation matrix of the design columns of the controls and drivers."""
    return linear.get_moments(sample).corr[0, :-1, :-1]


def correlate_drivers(sample: Sample) -> pd.DataFrame:
    """Compute the drivers' correlation matrix, of shape (n_drivers, n_drivers).

    A pair with a category of three or more levels gets the first canonical correlation, which has no sign.
    """
    corr = _get_design_correlations(sample)
    slices = moments.make_group_slices(sample.column_counts, sample.n_control_columns)
    table = corr[np.ix_(sample.column_offsets, sample.column_offsets)]
    whiteners = [moments.compute_matrix_power(corr[columns, columns], -0.5) for columns in slices]
    for i in np.flatnonzero(np.array(sample.column_counts) > 1):
        for j, other in enumerate(slices):
            block = whiteners[i] @ corr[slices[i], other] @ whiteners[j]
            table[i, j] = table[j, i] = np.linalg.norm(block, 2)
    return pd.DataFrame(table.clip(-1, 1), sample.driver_names, sample.driver_names)


def compute_vif(sample: Sample) -> pd.DataFrame:
    """Compute each driver's generalized variance inflation factor (Fox and Monette 1992).

    Returns
    -------
    DataFrame
        Indexed by driver, with `vif`, the number of design columns `df`, and `vif_adjusted`, which is
        vif ** (1 / (2 * df)). If the other predictors determine a driver exactly, `dependent` is true and
        both factors are NaN.
    """
    corr, dof = _get_design_correlations(sample), np.array(sample.column_counts)
    inverse = moments.invert_with_ridge(corr)
    slices = moments.make_group_slices(sample.column_counts, sample.n_control_columns)
    dependent = np.array([np.abs(inverse[block, block]).max() > PERFECT_VIF for block in slices])
    vif = np.full(len(slices), np.nan)
    for i in np.flatnonzero(~dependent):
        vif[i] = np.linalg.det(corr[slices[i], slices[i]]) * np.linalg.det(inverse[slices[i], slices[i]])
    columns = {"vif": vif, "df": dof, "vif_adjusted": vif ** (1 / (2 * dof)), "dependent": dependent}
    return pd.DataFrame(columns, sample.driver_index)


def compute_condition_number(sample: Sample) -> float | None:
    """Compute the condition number of the standardized design matrix, or None if it is rank deficient."""
    smallest, largest = np.linalg.eigvalsh(_get_design_correlations(sample))[[0, -1]]
    return float(np.sqrt(largest / smallest)) if smallest > moments.RANK_TOLERANCE else None


def measure_halo_effect(sample: Sample) -> float | None:
    """Measure the percentage of the ordered drivers' variance that their first principal component explains.

    The drivers are standardized. Return None if there are fewer than `MIN_HALO_DRIVERS`.
    """
    columns = sample.column_offsets[[driver.is_ordered for driver in sample.drivers]]
    if len(columns) < MIN_HALO_DRIVERS:
        return None
    corr = _get_design_correlations(sample)[np.ix_(columns, columns)]
    return float(100 * np.linalg.eigvalsh(corr)[-1] / len(columns))


def find_collinear_pairs(sample: Sample, threshold: float) -> pd.DataFrame:
    """Find the pairs of drivers whose absolute correlation exceeds `threshold`, strongest first.

    Return a table with the driver names `first` and `second`, and their `correlation`. It may be empty.
    """
    corr, names = correlate_drivers(sample).to_numpy(), sample.driver_names
    pairs = [(names[i], names[j], corr[i, j]) for i, j in np.argwhere(np.triu(np.abs(corr) > threshold, 1))]
    pairs.sort(key=lambda pair: -abs(pair[2]))
    return pd.DataFrame(pairs, columns=["first", "second", "correlation"])

"""P-values, and their adjustment for multiple comparisons."""

import numpy as np

SIGNIFICANCE_LEVEL = 0.05


def compute_t_p_value(statistic: np.ndarray | float, degrees_of_freedom: np.ndarray | float) -> np.ndarray:
    """Compute two-sided p-values of Student's t, elementwise, with at least one degree of freedom."""
    from scipy.special import stdtr

    return 2 * stdtr(np.maximum(degrees_of_freedom, 1), -np.abs(statistic))


def compute_f_p_value(statistic: float, numerator_dof: float, denominator_dof: float) -> float:
    """Compute the upper-tail p-value of an F statistic. `denominator_dof` is floored at 1."""
    from scipy.special import fdtrc

    return float(fdtrc(numerator_dof, max(denominator_dof, 1), max(statistic, 0)))


def adjust_p_values(p_values: np.ndarray, method: str) -> np.ndarray:
    """Adjust a vector of `p_values` for multiple testing, by a `method` of statsmodels' `multipletests`."""
    from statsmodels.stats.multitest import multipletests

    if not len(p_values):
        return np.empty(0)
    with np.errstate(divide="ignore"):  # Šidák's correction takes the logarithm of 1 - p
        return multipletests(p_values, SIGNIFICANCE_LEVEL, method)[1]

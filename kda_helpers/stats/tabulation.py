"""Weighted ranks, quantiles, bins and contingency tables. All row inputs have shape (n_rows,)."""

import numpy as np


def compute_midranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute each row's weighted midrank: the weight of all smaller values, plus half that of equal ones."""
    codes = np.unique(values, return_inverse=True)[1]
    totals = np.bincount(codes, weights)
    return (totals.cumsum() - totals / 2)[codes]


def compute_quantiles(values: np.ndarray, weights: np.ndarray, q: np.ndarray | list[float]) -> np.ndarray:
    """Compute weighted quantiles at the probabilities `q`, without interpolating between `values`."""
    order = np.argsort(values, kind="stable")
    cumulative = weights[order].cumsum()
    # The offset keeps rounding error from moving an exact boundary to the next value.
    return values[order][np.searchsorted(cumulative, (np.asarray(q) - 1e-12) * cumulative[-1])]


def bin_by_quantile(values: np.ndarray, weights: np.ndarray, max_distinct: int, n_bins: int) -> np.ndarray:
    """Assign each row an ordered bin code from 0, for at most `n_bins` bins of about equal weight.

    If there are at most `max_distinct` distinct values, each gets its own bin instead.
    """
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= max_distinct:
        return codes
    relative_ranks = compute_midranks(values, weights) / weights.sum()
    return np.unique(np.floor(relative_ranks * n_bins + 1e-9), return_inverse=True)[1]


def build_contingency_table(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum `weights` by each observation's pair of integer codes in `rows` and `columns`.

    Returns an array of shape (rows.max() + 1, columns.max() + 1), with 0 for a pair that never occurs.
    """
    shape = rows.max() + 1, columns.max() + 1
    return np.bincount(rows * shape[1] + columns, weights, minlength=shape[0] * shape[1]).reshape(shape)


def compute_expected_counts(observed: np.ndarray) -> np.ndarray:
    """Compute a contingency table's expected counts under independence of rows and columns."""
    return np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()

"""The distribution of the answers to one question. No bin edge discloses an individual's value."""

import numpy as np
import pandas as pd

from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import MAX_SCALE_POINTS, POOLED_LEVEL, Variable
from kda_helpers.limits import MIN_PUBLISHED_BASE
from kda_helpers.privacy.disclosure import pool_rare_levels


def tabulate_answers(sample: Sample, variable: Variable) -> pd.DataFrame:
    """Return the frequency table of the observed answers to `variable`, with a row per bin of `bin_answers`.

    The columns are the edges `low` and `high`, the weighted `percent` and the number of `respondents`.
    """
    answered = sample.is_answered(variable)
    weights, respondents = sample.weights[answered], pd.Series(sample.respondents[answered])
    low, high, codes = bin_answers(sample, variable)
    percent = 100 * np.bincount(codes, weights, len(low)) / weights.sum()
    counts = respondents.groupby(codes).nunique().reindex(range(len(low)), fill_value=0)
    return pd.DataFrame({"low": low, "high": high, "percent": percent, "respondents": counts})


def bin_answers(sample: Sample, variable: Variable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Assign the observed answers to bins: one per answer, or ranges if the answers are many or rare.

    Returns
    -------
    low, high : ndarray of shape (n_bins,)
        The bins' edges, which are equal for a single answer. Ranges have round edges, and the outer two are
        open-ended. The unpublishable levels of a category are pooled as the answer -1.
    codes : ndarray of shape (n_answered_rows,)
        The index of each answer's bin.
    """
    answered = sample.is_answered(variable)
    values, respondents = sample.get_column(variable)[answered], pd.Series(sample.respondents[answered])
    if not variable.is_ordered:
        codes, names = pool_rare_levels(sample, variable, values)
        levels = [-1.0 if name == POOLED_LEVEL else variable.levels.index(name) for name in names]
        values = np.array(levels)[codes]
    answers, codes = np.unique(values, return_inverse=True)
    has_rare = variable.kind == "number" and respondents.groupby(codes).nunique().min() < MIN_PUBLISHED_BASE
    if has_rare or (variable.is_ordered and len(answers) > MAX_SCALE_POINTS):
        edges = _compute_bin_edges(pd.Series(values).groupby(respondents).median().to_numpy())
        return np.r_[-np.inf, edges], np.r_[edges, np.inf], np.digitize(values, edges)
    return answers, answers, codes


def _compute_bin_edges(values: np.ndarray) -> np.ndarray:
    """Compute up to ten multiples of a round step, leaving several of `values` in each outer bin.

    They are ascending bin edges. The array is empty if `values` are constant once the extremes are trimmed.
    """
    n_trimmed = min(max(MIN_PUBLISHED_BASE - 1, len(values) // 100), len(values) - 1)
    low, high = np.sort(values)[[n_trimmed, -1 - n_trimmed]]
    if low >= high:
        return np.empty(0)
    steps = np.array([1, 2, 5, 10]) * 10.0 ** np.floor(np.log10((high - low) / 10))
    step = steps[steps >= (high - low) / 10.001][0]
    step = step if (values % 1).any() else max(step, 1)
    multiples = np.arange(np.floor(low / step + 1e-9) + 1, np.floor(high / step + 1e-9) + 1)
    return np.array([float(f"{edge:.12g}") for edge in step * multiples])

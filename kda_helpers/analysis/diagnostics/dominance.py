"""Complete dominance between pairs of drivers."""

import numpy as np
import pandas as pd

from kda_helpers.core.sample import Sample
from kda_helpers.models.shapley_game import get_partial_covariance, get_shapley_values
from kda_helpers.stats.subsets import compute_complete_dominance, compute_subset_fits

MAX_DRIVERS = 23  # the R² of every subset must fit in memory


def tabulate_dominance(sample: Sample) -> pd.DataFrame | None:
    """Tabulate whether one driver adds more R² than another to every subset of the remaining drivers.

    Returns
    -------
    DataFrame of shape (n_drivers, n_drivers) or None
        True where the row's driver completely dominates the column's, in descending order of Shapley value.
        None if the Shapley values are sampled, or there are more than `MAX_DRIVERS` drivers.
    """
    shapley = get_shapley_values(sample)
    if shapley.gains_by_size is None or len(sample.drivers) > MAX_DRIVERS:
        return None
    if (r_squared := shapley.subset_r_squared) is None:
        r_squared = compute_subset_fits(get_partial_covariance(sample)[None], sample.column_counts)[:, 0]
    dominates = compute_complete_dominance(r_squared, shapley.gains_by_size)
    order = np.argsort(-shapley.values, kind="stable")
    return pd.DataFrame(dominates, sample.driver_index, sample.driver_names).iloc[order, order]

"""Shapley regression, also called LMG or general dominance."""

import pandas as pd

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method
from kda_helpers.models.regression import compute_directions, get_family
from kda_helpers.models.shapley_game import get_shapley_values
from kda_helpers.stats.moments import divide_or_zero


def compute(sample: Sample) -> Estimates:
    """Compute each driver's gain in R² on entering the model, averaged over all orderings of the drivers.

    The controls are in every model. A logistic model uses McFadden's R². With many drivers, the orderings
    are sampled. See Lindeman, Merenda and Gold (1980).

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,) and sums to the R² that the drivers add to the controls. Exact
        values come with the column `alone` and the table `conditional_dominance`, which has the mean gain
        by the number of other drivers in the model. Sampled values come with the column `sampling_error`,
        in percentage points of share.
    """
    shapley, family = get_shapley_values(sample), get_family(sample)
    fit = {**family.get_fit_stats(sample), "r_squared_kind": family.r_squared_label}
    fit |= {"exact": shapley.standard_error is None, "orderings": shapley.n_orderings}
    columns, notes, tables = {}, [], {}
    if (gains := shapley.gains_by_size) is not None:
        columns["alone"] = gains[:, 0]
        tables["conditional_dominance"] = pd.DataFrame(gains, sample.driver_index).rename(columns=str)
    if shapley.standard_error is not None:
        columns["sampling_error"] = error = 100 * divide_or_zero(shapley.standard_error, shapley.values.sum())
        notes.append(
            f"Shapley values are estimated from {shapley.n_orderings:,} sampled orderings of the drivers. "
            f"The standard error that this adds to a share is at most {error.max():.2f} points."
        )
    directions, n_rows = compute_directions(sample), None if family.is_linear else len(sample)
    return Estimates(shapley.values, lambda: shapley.draws, directions, columns, fit, notes, tables, n_rows)


METHOD = Method("Shapley", "Shared credit", "Part of R²", 30, compute, has_intervals=True)

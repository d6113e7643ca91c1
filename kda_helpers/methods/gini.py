"""The impurity importance of a random forest."""

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method
from kda_helpers.models.forest import Forest, fit_forest, get_feature_importances
from kda_helpers.models.tree_data import build_tree_fields
from kda_helpers.stats.resampling import compute_shares


def compute(
    sample: Sample,
    trees: int = 100,
    min_leaf: int | None = None,
    max_depth: int | None = 8,
    forest: Forest | None = None,
) -> Estimates:
    """Compute each driver's mean decrease in impurity in a random forest (Breiman 2001).

    This is the weighted decrease in impurity at the splits on the driver's columns, averaged over trees.
    Impurity is the outcome's variance, which for a binary outcome is proportional to the Gini index.

    Parameters
    ----------
    sample : Sample
    trees, min_leaf, max_depth : int
        Number of trees, minimum rows per leaf (None for the default) and maximum depth of the forest.
    forest : Forest, optional
        A forest fitted on `sample`, used in place of one with those settings.

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,). The column `beats_noise_column` compares each driver with a
        column of random noise, which only the cross-validation folds include.
    """
    forest = fit_forest(sample, trees, min_leaf, max_depth, forest)
    data = forest.data
    importances = np.mean([fold.feature_importances for fold in forest.folds], axis=0)  # noise is last
    shares = compute_shares(np.append(data.sum_by_driver(importances[:-1]), importances[-1]))
    beats_noise = shares[:-1] > shares[-1]
    fit = forest.held_out_scores | {
        "noise_share": float(shares[-1]),
        "noise_rank": int(beats_noise.sum()) + 1,
        "min_leaf": getattr(forest.model, "min_samples_leaf", None),
        "estimator": type(forest.model).__name__,
    }
    values = data.sum_by_driver(get_feature_importances(forest.model))
    fields = build_tree_fields(data, fit, values if values.any() else values * np.nan)
    return Estimates(values, columns={"beats_noise_column": beats_noise}, **fields)


METHOD = Method("Forest impurity", "Trees", "Decrease in impurity", 40, compute, has_vote=False)

"""The SHAP importance of a random forest."""

from typing import Any

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method
from kda_helpers.models.forest import Forest, fit_forest
from kda_helpers.models.shap_values import explain_forest
from kda_helpers.models.tree_data import build_tree_fields
from kda_helpers.stats.moments import divide_or_zero
from kda_helpers.stats.resampling import compute_shares


def compute(
    sample: Sample,
    trees: int = 100,
    min_leaf: int | None = None,
    max_depth: int | None = 8,
    forest: Forest | None = None,
    explainer: Any = None,
) -> Estimates:
    """Compute each driver's weighted mean absolute TreeSHAP value in a forest (Lundberg et al. 2020).

    A row's SHAP value is the driver's Shapley contribution to the difference between the row's prediction
    and the mean prediction, summed over the driver's columns.

    Parameters
    ----------
    sample : Sample
    trees, min_leaf, max_depth : int
        Number of trees, minimum rows per leaf (None for the default) and maximum depth of the forest.
    forest : Forest, optional
        A forest fitted on `sample`, used in place of one with those settings.
    explainer : shap.Explainer, optional
        An explainer of the forest's model. The default is a `TreeExplainer`.

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,), in the outcome's unit. If only a subsample of rows is explained, a
        note gives the standard error that this adds to the shares.
    """
    forest = fit_forest(sample, trees, min_leaf, max_depth, forest)
    explanation = explain_forest(forest, explainer)
    values, n_explained = explanation.mean_absolute, len(explanation.row_indices)
    fields = build_tree_fields(forest.data, forest.held_out_scores, values)
    if n_explained < fields["rows"] and forest.has_skill:
        fractions = divide_or_zero(np.abs(explanation.values), values.sum())
        influence = 100 * fractions - np.outer(fractions.sum(axis=1), compute_shares(values))
        error = influence.std(axis=0).max() / np.sqrt(n_explained)
        fields["notes"].append(
            f"Explaining {n_explained} rows, not all, "
            f"adds a standard error of at most {error:.1f} points to a share."
        )
    return Estimates(values, **fields)


METHOD = Method("SHAP, forest", "Trees", "Mean absolute SHAP value", 42, compute)

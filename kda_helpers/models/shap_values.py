"""SHAP values from the shap library, summed by driver and converted to the outcome's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.models.forest import Forest
from kda_helpers.models.regression import fit_regression
from kda_helpers.stats.moments import make_group_slices

MAX_ROWS = 500
MAX_INTERACTION_ROWS = 60
MAX_INTERACTION_TREES = 15


@dataclass(frozen=True, eq=False)
class ShapExplanation:
    """An additive decomposition of the predictions for some rows of `sample`.

    Attributes
    ----------
    sample : Sample
    row_indices : ndarray of shape (n_rows,)
        The explained rows.
    values : ndarray of shape (n_rows, n_drivers)
    control_values : ndarray of shape (n_rows,)
        The sum of the controls' SHAP values.
    base_value : float
    """

    sample: Sample
    row_indices: np.ndarray
    values: np.ndarray
    control_values: np.ndarray
    base_value: float

    @property
    def predictions(self) -> np.ndarray:
        """The model's prediction for each explained row."""
        return self.base_value + self.control_values + self.values.sum(axis=1)

    @property
    def mean_absolute(self) -> np.ndarray:
        """Each driver's weighted mean absolute SHAP value."""
        return np.average(np.abs(self.values), axis=0, weights=self.sample.weights[self.row_indices])

    def get_answers(self, name: str) -> np.ndarray:
        """Return the values of the driver `name` in the explained rows."""
        return self.sample.get_column(self.sample.get_driver(name))[self.row_indices]


def explain_linear(sample: Sample) -> ShapExplanation:
    """Compute the regression's SHAP values for every row, in log-odds if the model is logistic.

    The background is the weighted mean of all rows.
    """
    import shap

    fit, x, n_controls = fit_regression(sample), sample.build_design(), sample.n_control_columns
    # Given rows as its background, shap would keep only 100 of them.
    background = shap.maskers.Independent(fit.mean[None])
    values = shap.LinearExplainer((fit.coefficients, -fit.mean @ fit.coefficients), background).shap_values(x)
    slices = make_group_slices(sample.column_counts, n_controls)
    by_driver = np.column_stack([values[:, columns].sum(axis=1) for columns in slices])
    base = fit.centered_intercept if fit.thresholds is None else -float(fit.thresholds.mean())
    return ShapExplanation(sample, np.arange(len(x)), by_driver, values[:, :n_controls].sum(axis=1), base)


def explain_forest(forest: Forest, explainer: Any = None) -> ShapExplanation:
    """Compute the forest's SHAP values with `explainer`, which defaults to a `shap.TreeExplainer`.

    If more than `MAX_ROWS` rows are distinct, a seeded subsample of that size is explained.
    """
    return _compute_tree_shap(forest.data.sample, forest, explainer)


@cache_in_context
def _compute_tree_shap(sample: Sample, forest: Forest, explainer: Any) -> ShapExplanation:
    """Compute the SHAP values of `forest`, which was fitted on `sample`, and sum them by driver."""
    import shap

    x, rows, (center, scale) = forest.data.X, np.arange(len(sample)), forest.data.y_scaling
    if len(np.unique(x, axis=0)) > MAX_ROWS:
        rows = np.sort(sample.make_rng("shap").choice(len(x), MAX_ROWS, replace=False))
    distinct, inverse = np.unique(x.iloc[rows], axis=0, return_inverse=True)
    explanation = (explainer or shap.TreeExplainer(forest.model))(pd.DataFrame(distinct, columns=x.columns))
    values, base = scale * explanation.values[inverse.ravel()], float(np.mean(explanation.base_values))
    by_driver = forest.data.sum_by_driver(values)
    control_values = values.sum(axis=1) - by_driver.sum(axis=1)
    return ShapExplanation(sample, rows, by_driver, control_values, center + scale * base)


def compute_shap_interactions(forest: Forest, explainer: Any) -> pd.DataFrame:
    """Rank the pairs of drivers by mean absolute SHAP interaction value, on a subsample of rows and trees.

    Returns
    -------
    DataFrame
        Columns `first`, `second` and `strength`. It is empty unless `explainer` is tree-path-dependent,
        which shap requires for interaction values.
    """
    from kda_helpers.models.sklearn_adapter import is_bagged

    if getattr(explainer, "feature_perturbation", "") != "tree_path_dependent":
        return pd.DataFrame(columns=["first", "second", "strength"])
    data, model = forest.data, forest.model
    rows = data.sample.make_rng("interactions").permutation(len(data.sample))[:MAX_INTERACTION_ROWS]
    n_trees = min(MAX_INTERACTION_TREES, model.n_estimators) if is_bagged(model) else None
    values = explainer.shap_interaction_values(data.X.iloc[rows], tree_limit=n_trees)
    tree_factor = model.n_estimators / n_trees if n_trees else 1
    by_pair = data.sum_by_driver(data.sum_by_driver(values).swapaxes(1, 2)) * tree_factor
    strength = 2 * data.y_scaling[1] * np.average(np.abs(by_pair), axis=0, weights=data.sample.weights[rows])
    names, (i, j) = np.array(data.sample.driver_names), np.triu_indices(len(strength), 1)
    table = pd.DataFrame({"first": names[i], "second": names[j], "strength": strength[i, j]})
    return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)

"""The impurity importance of one shallow decision tree, and a publishable table of its nodes."""

from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.limits import MIN_PUBLISHED_BASE
from kda_helpers.methods._base import Estimates, Method
from kda_helpers.models.tree_data import TreeData, build_tree_fields, get_tree_data
from kda_helpers.privacy.disclosure import find_publishable_levels
from kda_helpers.stats.resampling import compute_shares

NODE_COLUMNS = ["depth", "rule", "percent", "mean", "is_leaf", "respondents", "route"]


def _format_split(variable: Variable, level: float, values: np.ndarray, masks: list[np.ndarray]) -> list[str]:
    """Return two strings that describe the left and right child of a tree's split on `variable`.

    `masks` select each child's rows of `values`, and `level` is the tested level of a categorical variable. A
    numeric threshold is rounded, as in "under about 2.5".
    """
    if not variable.is_ordered:
        return [f"not {variable.format_value(level)}", variable.format_value(level)]
    left, right = values[masks[0]], values[masks[1]]
    if variable.kind == "binary" or variable.is_short_scale:
        bounds = [map(variable.format_value, (child.min(), child.max())) for child in (left, right)]
        return [low if low == high else f"{low} to {high}" for low, high in bounds]
    # The exact threshold would disclose two respondents' values, so it is rounded relative to the scale.
    threshold = (left.max() + right.min()) / 2
    scale = np.ptp(np.quantile(values, [0.1, 0.9])) or values.std()
    decimals = int(np.ceil(-np.log10(scale / 5)))
    if decimals >= 0 and not (values % 1).any():
        return [f"{np.floor(threshold):,.0f} or less", f"{np.floor(threshold) + 1:,.0f} or more"]
    rounded = f"{round(threshold, decimals):z,.{max(decimals, 0)}f}"
    return [f"under about {rounded}", f"over about {rounded}"]


def _tabulate_nodes(data: TreeData, tree: Any) -> pd.DataFrame:
    """Return a DataFrame of `NODE_COLUMNS` with one row per node of a scikit-learn `Tree`, in preorder.

    A node is reported as a leaf if either child has fewer than `MIN_PUBLISHED_BASE` respondents.
    """
    sample, x, nodes = data.sample, data.X.to_numpy(), []
    variables = {variable.name: variable for variable in sample.predictors}

    def count_respondents(mask: np.ndarray) -> int:
        """Count the distinct respondents in the rows that `mask` selects."""
        return len(np.unique(sample.respondents[mask]))

    def visit_node(node: int, depth: int, rule: str, path: dict[Any, str], mask: np.ndarray) -> None:
        """Append a row for `node` to `nodes`, then recurse into its right and left child unless it is a leaf.

        `mask` selects its rows, `rule` describes its own condition, and `path` all those from the root.
        """
        column = max(tree.feature[node], 0)
        variable, level = variables[data.names[data.question_indices[column]]], data.levels[column]
        is_left = x[:, column] <= tree.threshold[node]
        children = [mask & is_left, mask & ~is_left]
        is_leaf = tree.children_left[node] < 0 or min(map(count_respondents, children)) < MIN_PUBLISHED_BASE
        mean = np.average(sample.y[mask], weights=sample.weights[mask])
        percent = 100 * sample.weights[mask].sum() / len(sample)
        nodes.append((depth, rule, percent, mean, is_leaf, count_respondents(mask), "; ".join(path.values())))
        if is_leaf:
            return
        rules = _format_split(variable, level, sample.get_column(variable), children)
        if not variable.is_ordered and not find_publishable_levels(sample, variable)[int(level)]:
            rules = ["all but one rare answer", "one rare answer"]
        for side, child in ((1, tree.children_right[node]), (0, tree.children_left[node])):
            # A later rule replaces one that it implies: any on a short scale, else one on the same side.
            key, text = (column, 0 if variable.is_short_scale else side), f"{variable.label}: {rules[side]}"
            visit_node(child, depth + 1, text, path | {key: text}, children[side])

    visit_node(0, 0, "Everyone", {}, np.ones(len(sample), dtype=bool))
    return pd.DataFrame(nodes, columns=NODE_COLUMNS)


def compute(sample: Sample, max_depth: int = 3, min_leaf: int | None = None, tree: Any = None) -> Estimates:
    """Compute the fraction of one tree's total decrease in impurity that is due to splits on each driver.

    Parameters
    ----------
    sample : Sample
    max_depth, min_leaf : int
        Maximum depth of the tree, and minimum rows per leaf (None for the default).
    tree : sklearn.tree.DecisionTreeRegressor, optional
        A tree fitted on `run.tree_data`, used in place of one with those settings.

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,), and the table `branches` one row per node. For a binary outcome,
        the column `information_gain_share` has the shares of a tree that splits on entropy.
    """
    from sklearn.base import clone
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    data = get_tree_data(sample)
    x, y, weights = data.X, data.y, data.weights
    if tree is None:
        settings = {"max_depth": max_depth, "min_samples_leaf": min_leaf or data.group_size}
        tree = DecisionTreeRegressor(**settings, random_state=sample.study.seed).fit(x, y, weights)
    predictions, columns = np.empty(len(y)), {}
    for is_test in data.fold_masks:
        fold_tree = clone(data.validate_model(tree)).fit(x[~is_test], y[~is_test], weights[~is_test])
        predictions[is_test] = fold_tree.predict(x[is_test])
    values = data.sum_by_driver(tree.feature_importances_)
    fields = build_tree_fields(data, {"held_out_r_squared": data.compute_r_squared(predictions)}, values)
    if sample.outcome.kind == "binary" and fields["fit"]["has_skill"]:
        classifier = DecisionTreeClassifier(**tree.get_params() | {"criterion": "entropy"}).fit(x, y, weights)
        gains = data.sum_by_driver(classifier.feature_importances_)
        columns["information_gain_share"] = compute_shares(gains)
    tables = {"branches": _tabulate_nodes(data, tree.tree_)}
    return Estimates(values, columns=columns, tables=tables, **fields)


METHOD = Method("Decision tree", "Trees", "Decrease in impurity", 43, compute, has_vote=False)

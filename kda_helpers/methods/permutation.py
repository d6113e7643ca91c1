"""Permutation importance on held-out respondents."""

from typing import Any

import numpy as np

from kda_helpers.core.sample import Sample
from kda_helpers.errors import InputError, format_unknown_name
from kda_helpers.methods._base import Estimates, Method
from kda_helpers.models.forest import Fold, Forest, fit_forest
from kda_helpers.models.tree_data import build_tree_fields
from kda_helpers.stats.parallel import map_parallel

SCORE_KEYS = {"forest": "held_out_r_squared", "linear": "held_out_r_squared_linear"}  # by `model`


def compute(
    sample: Sample,
    repeats: int | None = None,
    model: str = "forest",
    trees: int = 100,
    min_leaf: int | None = None,
    max_depth: int | None = 8,
    forest: Forest | None = None,
    shuffles: list[Any] | None = None,
) -> Estimates:
    """Compute the held-out R² that is lost when each driver's answers are permuted (Breiman 2001).

    Parameters
    ----------
    sample : Sample
    repeats : int, optional
        Permutations of each driver in each fold. The default is five, or fewer in a large sample.
    model : {"forest", "linear"}
        The model to score.
    trees, min_leaf, max_depth : int
        Number of trees, minimum rows per leaf (None for the default) and maximum depth of the forest.
    forest : Forest, optional
        A forest fitted on `sample`, used in place of one with those settings.
    shuffles : list, optional
        Precomputed output of scikit-learn's `permutation_importance` for each of the forest's folds.

    Returns
    -------
    Estimates
        `values`, of shape (n_drivers,), is the mean over folds, and the column `spread` the standard
        deviation. A negative value gets a share of zero.
    """
    from sklearn.inspection import permutation_importance

    if model not in SCORE_KEYS:
        raise InputError(format_unknown_name("model", model, SCORE_KEYS))
    forest = fit_forest(sample, trees, min_leaf, max_depth, forest)
    options = {"n_repeats": repeats or forest.repeats, "random_state": sample.study.seed}

    def permute_fold(fold: Fold) -> Any:
        """Return scikit-learn's `permutation_importance` of the chosen model on the fold's held-out rows."""
        estimator = fold.model if model == "forest" else fold.line
        return permutation_importance(estimator, fold.answers, fold.y, **options)

    indices = [*map(forest.data.names.index, sample.driver_names), -1]  # the noise column is last
    shuffles = shuffles or map_parallel(permute_fold, forest.folds)
    losses = np.array([result.importances_mean[indices] for result in shuffles])
    mean, std = losses.mean(axis=0), losses.std(axis=0, ddof=1)
    fit = forest.held_out_scores | {"noise": mean[-1], "noise_spread": std[-1]}
    fit["held_out_r_squared"] = fit[SCORE_KEYS[model]]
    fields = build_tree_fields(forest.data, fit, np.maximum(mean[:-1], 0))
    return Estimates(mean[:-1], columns={"spread": std[:-1]}, **fields)


METHOD = Method("Permutation", "Trees", "Held-out R² lost", 41, compute)

"""Adapters between prediction functions and scikit-learn's estimator interface."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

PredictFunction = Callable[[np.ndarray], np.ndarray]


class FunctionRegressor(RegressorMixin, BaseEstimator):
    """A prediction function, wrapped as a fitted regressor for `sklearn.inspection`.

    Its input has one column per variable, so that a category is permuted or set as a whole.
    """

    def __init__(self, function: PredictFunction, variance: float = 1.0) -> None:
        self.function, self.variance = function, variance

    def __sklearn_is_fitted__(self) -> bool:
        """Return True, so that scikit-learn treats this regressor as fitted."""
        return True

    def fit(self, *_: Any) -> FunctionRegressor:
        """Return this regressor unchanged, because it is already fitted."""
        return self

    def predict(self, answers: Any) -> np.ndarray:
        """Predict the outcome for each row of `answers`."""
        return self.function(np.asarray(answers))

    def score(self, answers: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        """Compute R² relative to the whole sample's `variance`, because a small fold's may be zero."""
        return 1 - float(np.average((y - self.predict(answers)) ** 2, weights=sample_weight)) / self.variance


def is_bagged(model: Any) -> bool:
    """Return whether `model` is a random forest or extra-trees regressor, which averages its trees."""
    return isinstance(model, RandomForestRegressor | ExtraTreesRegressor)


def make_predict_function(model: Any) -> PredictFunction:
    """Make a function that returns the predictions of `model` for an array of features.

    A forest's trees are called directly, because its `predict` takes three times as long on 400 rows.
    """
    if not is_bagged(model):
        return lambda x: model.predict(pd.DataFrame(x, columns=model.feature_names_in_))
    trees = [estimator.tree_ for estimator in model.estimators_]
    return lambda x: sum((tree.predict(x)[:, 0] for tree in trees), np.zeros(len(x))) / len(trees)

"""A random forest, or an analyst's custom regressor, with its cross-validation folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.errors import InputError
from kda_helpers.models.tree_data import TreeData, get_tree_data
from kda_helpers.stats.parallel import WORKER_COUNT

FOLD_TREE_FRACTION = 0.3  # each fold's number of trees, relative to the full forest's
LARGE_SAMPLE_ROWS = 5000  # with more rows the trees vary less, so a fold needs half as many
MAX_PERMUTED_CELLS = 250_000


@dataclass(frozen=True)
class Fold:
    """One cross-validation fold: two models fitted on the other folds, and the held-out rows.

    Attributes
    ----------
    model, line : FunctionRegressor
        The refitted regressor, and a linear regression as its baseline.
    answers : ndarray of shape (n_rows, n_variables + 1)
        The standardized held-out rows, repeated in proportion to their weights. The last column is noise.
    y : ndarray of shape (n_rows,)
    feature_importances : ndarray of shape (n_features + 1,)
        The impurity importances of `model`.
    """

    model: Any
    line: Any
    answers: np.ndarray
    y: np.ndarray
    feature_importances: np.ndarray


@dataclass(frozen=True, eq=False)
class Forest:
    """A scikit-learn regressor, `model`, that was fitted on all of `data`.

    A binary outcome is regressed as 0/1. Its variance is half its Gini impurity, so the trees are the same
    as a classifier's.
    """

    data: TreeData
    model: Any

    @cached_property
    def predictor(self) -> Any:
        """The model as a regressor that takes `data.answers` and predicts in the outcome's units."""
        from kda_helpers.models.sklearn_adapter import FunctionRegressor, make_predict_function

        data, predict, (center, scale) = self.data, make_predict_function(self.model), self.data.y_scaling
        return FunctionRegressor(lambda x: center + scale * predict(data.encode_one_hot(data.standardize(x))))

    @cached_property
    def _answers(self) -> np.ndarray:
        """The standardized answers with a last column of random noise, in single precision."""
        noise = self.data.sample.make_rng("noise column").normal(size=len(self.data.sample))
        standardized = self.data.standardize(self.data.answers.to_numpy())
        return np.column_stack([standardized, noise]).astype(np.float32)

    def _fit_fold(self, is_test: np.ndarray) -> Fold:
        """Fit a clone of the model and a linear regression on the rows outside the mask `is_test`.

        Returns a `Fold` with both models and the held-out rows. Both are fitted with an extra noise column,
        and a bagged model with fewer trees.
        """
        from sklearn.base import clone

        from kda_helpers.models.sklearn_adapter import FunctionRegressor, is_bagged, make_predict_function

        data, is_train, model = self.data, ~is_test, clone(self.model)
        _pad_feature_parameters(model, len(data.levels))
        if is_bagged(model):
            fraction = FOLD_TREE_FRACTION / (2 if len(data.sample) > LARGE_SAMPLE_ROWS else 1)
            model.set_params(n_estimators=max(1, round(fraction * model.n_estimators)))
        x, y, weights = data.X.assign(noise=self._answers[:, -1])[is_train], data.y, data.weights
        predict = make_predict_function(model.fit(x, y[is_train], sample_weight=weights[is_train]))
        design = np.column_stack([np.ones(len(x)), x])
        weighted = design.T * weights[is_train]
        beta = np.linalg.lstsq(weighted @ design, weighted @ y[is_train], rcond=1e-10)[0]
        variance = float(np.cov(y, aweights=weights, ddof=0))
        # A permutation separates answers from their weights, so rows are repeated by weight instead.
        mean_copies = 3 if data.sample.is_weighted else 1
        cumulative = np.cumsum(weights[is_test] / weights[is_test].mean()) * mean_copies
        rows = np.repeat(np.flatnonzero(is_test), np.diff(np.round(cumulative), prepend=0).astype(int))
        regressor = FunctionRegressor(lambda answers: predict(data.encode_one_hot(answers)), variance)
        line = FunctionRegressor(lambda answers: beta[0] + data.encode_one_hot(answers) @ beta[1:], variance)
        return Fold(regressor, line, self._answers[rows], y[rows], get_feature_importances(model))

    @cached_property
    def folds(self) -> list[Fold]:
        """The five folds, each with a clone of the model that was fitted without its respondents."""
        return [self._fit_fold(is_test) for is_test in self.data.fold_masks]

    @property
    def repeats(self) -> int:
        """The number of permutations of each driver: five, or fewer with many rows and drivers."""
        return int(np.clip(MAX_PERMUTED_CELLS // sum(fold.answers.size for fold in self.folds), 1, 5))

    @cached_property
    def held_out_scores(self) -> dict[str, float]:
        """The cross-validated R² of the model and of a linear regression, on the same folds.

        The keys are `held_out_r_squared` and `held_out_r_squared_linear`.
        """
        predicted = np.empty((2, len(self._answers)))
        for rows, fold in zip(self.data.fold_masks, self.folds):
            predicted[:, rows] = [model.predict(self._answers[rows]) for model in (fold.model, fold.line)]
        model_score, linear_score = map(self.data.compute_r_squared, predicted)
        return {"held_out_r_squared": model_score, "held_out_r_squared_linear": linear_score}

    @property
    def has_skill(self) -> bool:
        """Whether the model predicts held-out respondents better than chance."""
        return self.data.is_above_chance(self.held_out_scores["held_out_r_squared"])


def _pad_feature_parameters(model: Any, feature_count: int) -> None:
    """Append an entry for the noise column to each parameter of `model` that has one entry per feature.

    A mask or a constraint of -1, 0 and 1, such as `monotonic_cst`, gets 0 (unconstrained). Float weights
    get their median. Other integers are indices or sizes, and are not changed.
    """
    for name, value in model.get_params().items():
        is_sequence = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
        if not (is_sequence and len(value) == feature_count and all(map(np.isscalar, value))):
            continue
        values = np.asarray(value)
        if set(value) <= {-1, 0, 1}:
            model.set_params(**{name: np.pad(values, (0, 1)).tolist()})
        elif values.dtype.kind == "f":
            model.set_params(**{name: np.append(values, np.median(values))})


def get_feature_importances(model: Any) -> np.ndarray:
    """Return each feature's impurity importance, or zeros if `model` has none or no split helped."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(getattr(model, "feature_importances_", np.zeros(model.n_features_in_)))


def fit_forest(
    sample: Sample,
    trees: int = 100,
    min_leaf: int | None = None,
    max_depth: int | None = 8,
    forest: Forest | None = None,
) -> Forest:
    """Return `forest` if it is given, and otherwise a cached random forest fitted with these settings.

    Raises InputError if `forest` was not fitted on the tree data of `sample`.
    """
    if forest and getattr(forest, "data", None) is not get_tree_data(sample):
        raise InputError("`forest` must be this sample's `run.forest`.")
    return forest or _fit_random_forest(sample, trees, min_leaf, max_depth)


@cache_in_context
def _fit_random_forest(sample: Sample, trees: int, min_leaf: int | None, max_depth: int | None) -> Forest:
    """Fit a random forest on the sample's tree data. `min_leaf=None` scales the leaves to the row count."""
    from sklearn.ensemble import RandomForestRegressor

    data = get_tree_data(sample)
    leaf_size, seed = min_leaf or data.leaf_size, sample.study.seed
    settings = {"min_samples_leaf": leaf_size, "max_depth": max_depth, "max_features": data.split_choices}
    model = RandomForestRegressor(trees, **settings, random_state=seed, n_jobs=WORKER_COUNT)
    return Forest(data, model.fit(data.X, data.y, sample_weight=data.weights))

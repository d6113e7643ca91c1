"""The training data for tree models, its cross-validation folds, and the test of predictive skill."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.errors import InputError
from kda_helpers.stats.moments import compute_center_and_scale, divide_or_zero

MAX_ROWS = 10_000
N_FOLDS = 5
MIN_HELD_OUT_R_SQUARED = 0.005
# Divided by the number of respondents, this is about the held-out R² that noise reaches in 5% of samples.
CHANCE_R_SQUARED_FACTOR = 2.5


@dataclass(frozen=True, eq=False)
class TreeData:
    """The standardized drivers and controls in name order, with a 0/1 column for every level of a category.

    This makes a tree invariant to units, to the reference level and to the order of the file's columns.
    """

    sample: Sample
    names: list[str]  # of the variables
    question_indices: np.ndarray  # for each feature, the index of its variable in `names`
    levels: np.ndarray  # for each feature, the category level that it indicates, or NaN

    @property
    def X(self) -> pd.DataFrame:
        """The feature matrix: standardized drivers and controls, with categories one-hot encoded."""
        features = self.encode_one_hot(self.standardize(self.answers.to_numpy()))
        return pd.DataFrame(features, columns=self._feature_names)

    @property
    def y(self) -> np.ndarray:
        """The outcome: 0 or 1 if it is binary, and otherwise standardized."""
        # Rounded to binary fractions, so that a change of units cannot break a tie between two splits.
        return np.round((self.sample.y - self.y_scaling[0]) / self.y_scaling[1] * 2**20) / 2**20

    @property
    def weights(self) -> np.ndarray:
        """The rows' weights, rounded to binary fractions like `y`."""
        return np.maximum(np.round(self.sample.weights * 2**12), 1) / 2**12

    @property
    def answers(self) -> pd.DataFrame:
        """The variables in their original units, one column each. A category holds its level codes."""
        columns = {variable.name: self.sample.get_column(variable) for variable in self.sample.predictors}
        return pd.DataFrame({name: columns[name] for name in self.names}, dtype=float)

    @property
    def leaf_size(self) -> int:
        """The default `min_samples_leaf`: about 20, fewer in a small sample and more in a large one."""
        return max(min(20, len(self.sample) // 15), len(self.sample) // 250, 2)

    @property
    def split_choices(self) -> int:
        """The default `max_features`: a third of the features, and at least two."""
        return min(len(self.levels), max(2, -(-len(self.levels) // 3)))

    @property
    def group_size(self) -> int:
        """The default `min_samples_leaf` of the single decision tree: at least 5, and 4% of the rows.

        It is raised to the study's `min_base`, but for that purpose to no more than a sixth of the rows.
        """
        return max(5, len(self.sample) // 25, min(self.sample.study.min_base, len(self.sample) // 6))

    @cached_property
    def y_scaling(self) -> tuple[float, float]:
        """The center and scale such that the original outcome is `center + scale * y`."""
        center, scale = compute_center_and_scale(self.sample.y[:, None])
        return (0.0, 1.0) if self.sample.outcome.kind == "binary" else (float(center[0]), float(scale[0]))

    @cached_property
    def fold_masks(self) -> list[np.ndarray]:
        """The mask of each fold's held-out rows. A respondent or a cluster is never split between folds."""
        clusters = np.unique(self.sample.survey_design.clusters, return_inverse=True)[1]
        folds = self.sample.make_rng("folds").permutation(clusters.max() + 1)[clusters] % N_FOLDS
        return [folds == fold for fold in np.unique(folds)]

    @cached_property
    def _feature_names(self) -> list[str]:
        """The column names of `X`, such as "z(price)" or "z(region) #2"."""
        suffixes = ("" if np.isnan(level) else f" #{level:.0f}" for level in self.levels)
        return [f"z({self.names[index]}){suffix}" for index, suffix in zip(self.question_indices, suffixes)]

    @cached_property
    def _x_scaling(self) -> tuple[np.ndarray, np.ndarray]:
        """The center and scale of each column of `answers`, which are 0 and 1 for a category."""
        center, scale = compute_center_and_scale(self.answers.to_numpy())
        categories = self.question_indices[~np.isnan(self.levels)]
        center[categories], scale[categories] = 0, 1
        return center, scale

    def standardize(self, answers: np.ndarray) -> np.ndarray:
        """Convert rows of `answers` to the units of `X`, in single precision. A category keeps its codes."""
        return np.ascontiguousarray((answers - self._x_scaling[0]) / self._x_scaling[1], dtype=np.float32)

    def encode_one_hot(self, standardized: np.ndarray) -> np.ndarray:
        """Expand each category of standardized rows to 0/1 columns. Extra columns remain at the end."""
        if not len(indicators := np.flatnonzero(~np.isnan(self.levels))):
            return standardized
        x = standardized.take(np.r_[self.question_indices, len(self.names) : standardized.shape[1]], axis=1)
        x[:, indicators] = x[:, indicators] == self.levels[indicators].astype(np.float32)
        return x

    def sum_by_driver(self, by_feature: np.ndarray) -> np.ndarray:
        """Sum an array of shape (..., n_features) over each driver's features, giving (..., n_drivers)."""
        driver_indices = [self.names.index(name) for name in self.sample.driver_names]
        return by_feature @ (self.question_indices[:, None] == driver_indices)

    def validate_model(self, model: Any) -> Any:
        """Return an analyst's `model`, or raise `InputError` unless it is a regressor fitted on `X`."""
        from sklearn.base import is_regressor

        if list(getattr(model, "feature_names_in_", [])) != self._feature_names or not is_regressor(model):
            raise InputError(
                "The model must be a regressor, even for a yes/no outcome, and be fitted on `run.tree_data`: "
                "model.fit(data.X, data.y, sample_weight=data.weights)."
            )
        return model

    def is_above_chance(self, r_squared: float) -> bool:
        """Return whether a held-out R² exceeds what noise would reach with this many respondents."""
        return r_squared >= max(MIN_HELD_OUT_R_SQUARED, CHANCE_R_SQUARED_FACTOR / self.sample.log.respondents)

    def compute_r_squared(self, predicted: np.ndarray) -> float:
        """Compute the weighted R² of out-of-fold predictions of `y`."""
        y, weights = self.y, self.sample.weights
        total = weights @ (y - np.average(y, weights=weights)) ** 2
        return float(divide_or_zero(total - weights @ (y - predicted) ** 2, total))


@cache_in_context
def get_tree_data(sample: Sample) -> TreeData:
    """Return the cached `TreeData` (features, outcome and weights for tree models) of `sample`.

    It uses the first imputation, and a seeded subsample if there are more than about `MAX_ROWS` rows.
    """
    subsample = sample.subsample(MAX_ROWS)
    variables = sorted(subsample.predictors, key=lambda variable: variable.sort_key)
    # Levels come in order of first appearance, whatever their names.
    levels = [[np.nan] if v.is_ordered else pd.unique(subsample.get_column(v)) for v in variables]
    indices = np.repeat(np.arange(len(variables)), list(map(len, levels)))
    return TreeData(subsample, [variable.name for variable in variables], indices, np.concatenate(levels))


def build_tree_fields(data: TreeData, fit: dict[str, Any], sizes: np.ndarray) -> dict[str, Any]:
    """Return the `Estimates` keyword arguments `fit`, `sizes`, `notes` and `rows` for a tree method.

    `fit` gains `has_skill`: whether its `held_out_r_squared` is above chance. If not, `sizes` become NaN.
    """
    notes = ["Trees use one of the imputations."] if data.sample.n_imputations > 1 else []
    if not (has_skill := data.is_above_chance(fit["held_out_r_squared"])):
        sizes = np.full(len(sizes), np.nan)
        notes.append("A model that predicts new respondents no better than chance gives no shares.")
    return {"fit": fit | {"has_skill": has_skill}, "sizes": sizes, "notes": notes, "rows": len(data.sample)}

"""Partial dependence and SHAP values of a forest, averaged over groups so that no respondent is disclosed."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.analysis.descriptive.distribution import tabulate_answers
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.limits import MIN_PUBLISHED_BASE
from kda_helpers.models.forest import Forest
from kda_helpers.models.shap_values import explain_forest
from kda_helpers.privacy.disclosure import has_min_base

MAX_DEPENDENCE_ROWS = 400
MAX_GRID_POINTS = 11
MAX_DOTS = 50
MAX_ICE_CURVES = 10
N_PROFILE_GROUPS = 5


def _find_first_rows(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Find the position in `rows` of each respondent's first row, so that rows count as respondents."""
    return np.sort(np.unique(sample.respondents[rows], return_index=True)[1])


def _split_into_groups(indices: np.ndarray, max_groups: int) -> list[np.ndarray]:
    """Split `indices` into at most `max_groups` consecutive arrays of at least `MIN_PUBLISHED_BASE` items.

    The list is empty if there are too few for one.
    """
    n_groups = min(max_groups, len(indices) // MIN_PUBLISHED_BASE)
    return np.array_split(indices, n_groups) if n_groups else []


def _build_grid(sample: Sample, variable: Variable) -> np.ndarray:
    """Return up to `MAX_GRID_POINTS` sorted values of `variable` at which to evaluate the forest.

    They are its most frequent publishable answers or, if it is binned, the finite lower edges of its bins.
    """
    table = tabulate_answers(sample, variable)
    is_publishable = has_min_base(table["respondents"]) & (variable.is_ordered | (table["low"] >= 0))
    table = table[np.isfinite(table["low"]) & (is_publishable | (table["low"] < table["high"]))]
    return np.sort(table.nlargest(MAX_GRID_POINTS, "respondents")["low"].to_numpy(float))


class PartialDependence:
    """The inputs of scikit-learn's `partial_dependence` (Friedman 2001), and its output made publishable."""

    def __init__(self, forest: Forest) -> None:
        """Draw a seeded sample of up to `MAX_DEPENDENCE_ROWS` rows of `forest`, one per respondent."""
        self.forest, self._sample = forest, forest.data.sample
        shuffled = self._sample.make_rng("dependence").permutation(len(self._sample))
        self._rows = shuffled[_find_first_rows(self._sample, shuffled)][:MAX_DEPENDENCE_ROWS]

    @property
    def answers(self) -> pd.DataFrame:
        """The answers of up to `MAX_DEPENDENCE_ROWS` random respondents, with one column per question."""
        return self.forest.data.answers.iloc[self._rows]

    @property
    def weights(self) -> np.ndarray:
        """The weight of each row of `answers`."""
        return self._sample.weights[self._rows]

    @cached_property
    def grids(self) -> dict[str, np.ndarray]:
        """The values to evaluate, for each driver that has at least two. Empty if the forest has no skill."""
        drivers = self._sample.drivers if self.forest.has_skill else ()
        grids = {driver.name: _build_grid(self._sample, driver) for driver in drivers}
        return {name: grid for name, grid in grids.items() if len(grid) > 1}

    def worth_drawing(self, ranked: pd.Index, shapes: pd.DataFrame) -> tuple[list[str], list[tuple]]:
        """Return a list of the driver names in `grids` and a list of their pairs, by priority for plotting.

        Those with a confirmed curve or interaction in `shapes` come first. Ties keep the order of `ranked`.
        """
        confirmed = [set(pair) - {""} for pair in shapes[["driver", "other"]].to_numpy()]
        names = [name for name in ranked if name in self.grids]
        pairs = sorted(combinations(names, 2), key=lambda pair: set(pair) not in confirmed)
        return sorted(names, key=lambda name: {name} not in confirmed), pairs

    def curves(self, name: str, found: Any) -> pd.DataFrame:
        """Tabulate one driver's partial dependence and its grouped ICE curves.

        Parameters
        ----------
        name : str
            The driver's column name.
        found : sklearn.utils.Bunch
            The output of `partial_dependence` for that driver, with `kind="both"`.

        Returns
        -------
        DataFrame
            One row per grid value, with the `average` prediction and a column for each group of respondents
            whose individual conditional expectation (ICE) curves have a similar mean.
        """
        variable, grid, curves = self._sample.get_driver(name), found.grid_values[0], found.individual[0]
        groups = _split_into_groups(np.argsort(curves.mean(axis=1), kind="stable"), MAX_ICE_CURVES)
        columns = {"average": found.average[0]}
        for number, rows in enumerate(groups, 1):
            columns[f"group {number}"] = np.average(curves[rows], axis=0, weights=self.weights[rows])
        labels = [*map(variable.format_value, grid)] if variable.kind in ("binary", "category") else grid
        return pd.DataFrame(columns, pd.Index(labels, name=name)) * self._sample.outcome.display_factor

    def table(self, pair: tuple[str, str], found: Any) -> pd.DataFrame:
        """Tabulate the two-way partial dependence of a pair of drivers.

        Parameters
        ----------
        pair : tuple of str
            The column names of the drivers for the rows and for the columns.
        found : sklearn.utils.Bunch
            The output of `partial_dependence` for that pair.

        Returns
        -------
        DataFrame
            The mean prediction at each pair of grid values, or NaN if too few respondents are nearest to it.
        """
        sample, axes, is_nearest = self._sample, [], []
        for variable, grid in zip(map(sample.get_driver, pair), found.grid_values):
            distances = np.abs(sample.get_column(variable)[:, None] - grid)
            is_nearest.append(distances == (distances.min(1, keepdims=True) if variable.is_ordered else 0))
            axes.append(pd.Index(map(variable.format_value, grid), name=variable.name))
        rows = _find_first_rows(sample, np.arange(len(sample)))
        is_publishable = has_min_base(is_nearest[0][rows].T.astype(int) @ is_nearest[1][rows])
        return pd.DataFrame(found.average[0] * sample.outcome.display_factor, *axes).where(is_publishable)


@dataclass(frozen=True, eq=False)
class ShapSummary:
    """Publishable summaries of the SHAP values that `explainer` gives for `forest`, in the outcome's unit."""

    forest: Forest
    explainer: Any

    def dots(self, most: int = 12) -> Any:
        """Average the SHAP values over groups of respondents with similar answers, for a beeswarm plot.

        Parameters
        ----------
        most : int
            Maximum number of drivers, taken in descending order of mean absolute SHAP value.

        Returns
        -------
        shap.Explanation of shape (n_groups, n_drivers)
            Each group has at least the minimum base. `data` holds its mean answer, or "" for a category.
            There are no groups if the forest has no skill.
        """
        import shap

        explanation = explain_forest(self.forest, self.explainer)
        sample, rows = explanation.sample, _find_first_rows(explanation.sample, explanation.row_indices)
        indices, means = np.argsort(-explanation.mean_absolute, kind="stable")[:most], []
        for index in indices:
            driver, values = sample.drivers[index], explanation.values[rows, index]
            answers, grid = explanation.get_answers(driver.name)[rows], _build_grid(sample, driver)
            groups = _split_into_groups(np.lexsort([values, answers]), MAX_DOTS * self.forest.has_skill)
            # Without clipping, the mean of a small group would disclose an extreme answer.
            answers = answers.clip(grid[0], grid[-1]) if driver.is_ordered and len(grid) else answers * np.nan
            means.append(np.reshape([(values[g].mean(), answers[g].mean()) for g in groups], (-1, 2)))
        values, answers = np.transpose(means)
        data = np.where(np.isnan(answers), "", answers.astype(object))
        return shap.Explanation(values, data=data, feature_names=[sample.driver_names[i] for i in indices])

    def compute_profiles(self) -> list[tuple[pd.DataFrame, float, int]]:
        """Average the answers and SHAP values in the lowest, middle and highest quintile of predictions.

        Returns
        -------
        list of (table, base_value, n_respondents)
            `table` has each driver's mean `answer` and mean SHAP value (`push`), and a last row, labelled "",
            for the controls. The SHAP values and `base_value` sum to the group's mean prediction. The list is
            empty if there are too few respondents for three groups.
        """
        explanation = explain_forest(self.forest, self.explainer)
        sample, rows = explanation.sample, _find_first_rows(explanation.sample, explanation.row_indices)
        order = rows[np.argsort(explanation.predictions[rows], kind="stable")]
        groups, weights = _split_into_groups(order, N_PROFILE_GROUPS), sample.weights[explanation.row_indices]
        answers = [*map(explanation.get_answers, sample.driver_names), np.zeros(len(weights))]
        shap_values = np.column_stack([explanation.values, explanation.control_values])
        values = np.stack([np.column_stack(answers), shap_values], axis=-1)
        profiles = []
        for group in (groups[0], groups[len(groups) // 2], groups[-1]) if len(groups) > 2 else ():
            means = np.average(values[group], axis=0, weights=weights[group])
            table = pd.DataFrame(means, [*sample.driver_names, ""], ["answer", "push"])
            profiles.append((table, explanation.base_value, len(group)))
        return profiles

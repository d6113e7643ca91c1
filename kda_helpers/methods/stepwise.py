"""Stepwise selection of drivers by AIC."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.methods._base import Estimates, Method
from kda_helpers.models import linear
from kda_helpers.models.logistic import get_logit_models
from kda_helpers.models.regression import get_family
from kda_helpers.models.shapley_game import get_partial_covariance
from kda_helpers.stats.design import compute_effective_size
from kda_helpers.stats.moments import RANK_TOLERANCE, Moments, compute_quadratic_forms, divide_or_zero
from kda_helpers.stats.parallel import map_parallel


class Search(NamedTuple):
    """The starting model of a search, full or empty, and the moves that it allows."""

    from_full: bool
    can_add: bool
    can_drop: bool


SEARCHES = {
    "forward": Search(from_full=False, can_add=True, can_drop=False),
    "backward": Search(from_full=True, can_add=False, can_drop=True),
    "both": Search(from_full=False, can_add=True, can_drop=True),
    "both_from_full": Search(from_full=True, can_add=True, can_drop=True),
}
MAX_LOGIT_SEARCH_COST = 1e11  # n_rows * (n_columns * n_drivers)², above which the linear model is searched
MAX_EXHAUSTIVE_DRIVERS = 12  # with more, a logit search fits only N_CANDIDATE_MOVES moves per step
N_CANDIDATE_MOVES = 3
MIN_AIC_DECREASE = 1e-7


class LinearBatch:
    """A batch of linear models, stored as swept covariance matrices so that a step needs no solve.

    Only the entries that a deviance needs are kept up to date. A pivot's row is rebuilt from the stored
    rank-one updates.

    Parameters
    ----------
    covariance : ndarray of shape (n_models, n_columns + 1, n_columns + 1)
        Covariances of the drivers' columns, with the outcome last.
    column_counts : list of int
        Number of columns of each driver.
    sample_size : float
        The effective sample size, which scales the deviance.

    Attributes
    ----------
    included : ndarray of bool of shape (n_models, n_drivers)
        The drivers in each model. Initially there are none.
    is_exact : ndarray of bool of shape (n_drivers,)
        The drivers for which the deviance after toggling is exact.
    """

    def __init__(self, covariance: np.ndarray, column_counts: list[int], sample_size: float) -> None:
        self.covariance, self.swept = covariance, covariance.copy()
        self.column_counts, self.sample_size = column_counts, sample_size
        (n_models, size), n_drivers = covariance.shape[:2], len(column_counts)
        self.included = np.zeros((n_models, n_drivers), dtype=bool)
        self.is_exact = np.ones(n_drivers, dtype=bool)
        self.is_swept = np.zeros((n_models, size), dtype=bool)
        self.driver_indices = drivers = np.repeat(np.arange(n_drivers + 1), [*column_counts, 1])
        self.column_offsets = np.cumsum([0, *column_counts])
        # Each driver's diagonal block, and the outcome's row.
        self.tracked_indices = np.nonzero((drivers[:, None] == drivers) | (drivers[:, None] == n_drivers))
        self.updates, self.signs, self.n_sweeps = np.zeros((n_models, 8, size)), np.zeros((n_models, 8)), 0

    def compute_deviances(self) -> tuple[np.ndarray, np.ndarray]:
        """Compute each model's deviance, and its deviance after adding or dropping each single driver.

        The arrays have shapes (n_models,) and (n_models, n_drivers).
        """
        # Sweeping makes an included column's diagonal negative, so one form gives both gains and losses.
        usable = np.abs(np.diagonal(self.swept, axis1=1, axis2=2)) > RANK_TOLERANCE
        usable[:, :-1] &= self.is_swept[:, :-1] | ~self.included[:, self.driver_indices[:-1]]
        covariances, variances = self.swept[:, -1] * usable, self.swept[:, -1, -1]
        gains = compute_quadratic_forms(covariances, self.swept, self.column_counts, invert=True)
        current, toggled = np.maximum(variances, 1e-12), np.maximum(variances[:, None] - gains, 1e-12)
        return self.sample_size * np.log(current), self.sample_size * np.log(toggled)

    def toggle_drivers(self, drivers: np.ndarray, is_active: np.ndarray) -> None:
        """Add or drop the driver with index `drivers[i]` in each model i for which `is_active[i]` is true."""
        models = np.arange(len(drivers))
        is_added, counts = ~self.included[models, drivers], np.diff(self.column_offsets)[drivers] * is_active
        for offset in range(counts.max()):
            columns = self.column_offsets[drivers] + np.clip(counts - 1, 0, offset)
            pivots = self.swept[models, columns, columns]
            can_sweep = np.where(is_added, pivots > RANK_TOLERANCE, self.is_swept[models, columns])
            can_sweep &= offset < counts
            self._sweep_columns(columns, np.where(can_sweep, pivots, 0))
            self.is_swept[models, columns] ^= can_sweep
        self.included[models, drivers] ^= is_active

    def _sweep_columns(self, columns: np.ndarray, pivots: np.ndarray) -> None:
        """Apply the sweep operator to one column of each model. A pivot of zero leaves a model unchanged."""
        if self.n_sweeps == self.signs.shape[1]:  # double the capacity
            self.updates, self.signs = (np.hstack([array, 0 * array]) for array in (self.updates, self.signs))
        models, signs, previous = np.arange(len(columns)), np.sign(pivots), self.updates[:, : self.n_sweeps]
        weights = previous[models, :, columns] * self.signs[:, : self.n_sweeps]
        update = self.covariance[models, columns] - (weights[:, None] @ previous)[:, 0]
        update[models, columns] = pivots - signs  # with this entry, the sweep is a rank-one update
        update *= divide_or_zero(1.0, np.sqrt(np.abs(pivots)))[:, None]
        i, j = self.tracked_indices
        self.swept[:, i, j] -= signs[:, None] * update[:, i] * update[:, j]
        self.swept[models, columns, columns] -= 2 * signs
        self.updates[:, self.n_sweeps], self.signs[:, self.n_sweeps] = update, signs
        self.n_sweeps += 1


@cache_in_context
def _get_subset_fits(sample: Sample, from_full: bool) -> dict[bytes, tuple[np.ndarray, float]]:
    """Return a mutable, initially empty cache from a driver mask's bytes to (parameters, McFadden's R²).

    Calls with the same `sample` and `from_full` return the same dict.
    """
    return {}


class LogitBatch:
    """A batch of one logit model, with the interface of `LinearBatch`.

    With many drivers, a quadratic approximation selects the few moves that are fitted exactly.
    """

    def __init__(self, sample: Sample, sample_size: float, search: Search) -> None:
        self.model, self.search = get_logit_models(sample)[0], search
        self.null_deviance = -2 * self.model.likelihood.null_loglik * sample_size / len(sample)
        self.fit_cache = _get_subset_fits(sample, search.from_full)
        self.included = np.zeros((1, len(sample.drivers)), dtype=bool)
        self.is_exact = self.included[0].copy()

    def _fit_subsets(self, masks: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
        """Return McFadden's R² for each row of `masks`, fitting uncached subsets from parameters `starts`."""
        if uncached := [row for row, mask in enumerate(masks) if mask.tobytes() not in self.fit_cache]:
            fits = self.model.fit_subsets(masks[uncached], None if starts is None else starts[uncached])
            self.fit_cache.update(zip((mask.tobytes() for mask in masks[uncached]), zip(*fits)))
        return np.array([self.fit_cache[mask.tobytes()][1] for mask in masks])

    def compute_deviances(self) -> tuple[np.ndarray, np.ndarray]:
        """Compute the model's deviance (1,), and that after adding or dropping each driver (1, n_drivers).

        Only the best candidate moves are refitted, and marked in `is_exact`. The others are approximated.
        """
        current, included = self._fit_subsets(self.included), self.included[0]
        masks = included ^ np.eye(len(included), dtype=bool)
        starts, toggled = self.model.approximate_subsets(masks, self.fit_cache[included.tobytes()][0])
        allowed = np.flatnonzero(np.where(included, self.search.can_drop, self.search.can_add))
        aic_gains = self.null_deviance * toggled - 2 * masks @ self.model.column_counts
        n_candidates = len(masks) if len(masks) <= MAX_EXHAUSTIVE_DRIVERS else N_CANDIDATE_MOVES
        candidates = allowed[np.argsort(-aic_gains[allowed])[:n_candidates]]
        toggled[candidates] = self._fit_subsets(masks[candidates], starts[candidates])
        self.is_exact = np.isin(np.arange(len(included)), candidates)
        return self.null_deviance * (1 - current), self.null_deviance * (1 - toggled[None])

    def toggle_drivers(self, drivers: np.ndarray, is_active: np.ndarray) -> None:
        """Add or drop the driver with index `drivers[0]`, if `is_active[0]` is true."""
        self.included[is_active, drivers[is_active]] ^= True


def _run_search(
    batch: LinearBatch | LogitBatch, column_counts: list[int], search: Search
) -> tuple[list[tuple[str, int, float]], np.ndarray]:
    """Apply the best move to each model of `batch`, in place, until no move lowers any model's AIC.

    Returns
    -------
    path : list of (str, int, float)
        The first model's steps: "start", "+" or "-", the driver's index, and the AIC up to a constant.
    aic_changes : ndarray of shape (n_drivers,)
        The change in the first model's final AIC if each driver is toggled.
    """
    n_models, n_drivers = batch.included.shape
    for driver in range(n_drivers) if search.from_full else ():
        batch.toggle_drivers(np.full(n_models, driver), np.ones(n_models, dtype=bool))
    path, move, driver = [], "start", -1
    for _ in range(4 * n_drivers + 1):
        current, toggled = batch.compute_deviances()
        aic_changes = toggled - current[:, None] + 2 * np.where(batch.included, -1, 1) * column_counts
        is_allowed = np.where(batch.included, search.can_drop, search.can_add) & batch.is_exact
        costs = np.where(is_allowed, aic_changes, np.inf)
        best, improves = costs.argmin(axis=1), costs.min(axis=1) < -MIN_AIC_DECREASE
        path.append((move, driver, float(current[0] + 2 * batch.included[0] @ column_counts)))
        if not improves.any():
            break
        move, driver = "-" if batch.included[0, best[0]] else "+", int(best[0])
        batch.toggle_drivers(best, improves)
    return path, aic_changes[0]


def compute(sample: Sample) -> Estimates:
    """Compute the increase in AIC when each driver is dropped from the model that stepwise search selects.

    The searches follow R's `step`, with the controls in every model and AIC at the effective sample size.
    The estimate comes from the search in both directions that starts from the empty model.

    Returns
    -------
    Estimates
        `values` has shape (n_drivers,), and is 0 for a driver that is not selected. One column for each of
        `SEARCHES` marks the drivers that it selects, and `survival` is the percentage of resamples in which
        the linear search selects the driver. The table `paths` has one row per step.
    """
    counts, family = sample.column_counts, get_family(sample)
    size = compute_effective_size(sample.y, sample.survey_design)
    is_linear = family.is_linear or len(sample) * (sum(counts) * len(counts)) ** 2 > MAX_LOGIT_SEARCH_COST
    if is_linear:
        size *= sample.log.rows_used / len(sample)
        outcome_sd = linear.get_moments(sample).sd[0, -1]
        aic_offset = 2 * size * np.log(outcome_sd) + 2 * (1 + sample.n_control_columns)
    else:
        aic_offset = 2 * get_logit_models(sample)[0].n_fixed_parameters
    results = {}

    def run_searches(from_full: bool) -> None:
        """Run the `SEARCHES` that start from the full model if `from_full`, else from the empty model.

        Each one's path, AIC changes and selected drivers go into `results`. They share their cached fits.
        """
        for name, search in SEARCHES.items():
            if search.from_full == from_full:
                batch = (
                    LinearBatch(get_partial_covariance(sample)[None], counts, size)
                    if is_linear
                    else LogitBatch(sample, size, search)
                )
                results[name] = *_run_search(batch, counts, search), batch.included[0]

    def select_drivers(moments: Moments) -> np.ndarray:
        """Return the (n_batches, n_drivers) mask of drivers that the linear "both" search selects."""
        batch = LinearBatch(linear.adjust_for_controls(sample, moments), counts, size)
        _run_search(batch, counts, SEARCHES["both"])
        return batch.included

    map_parallel(run_searches, (False, True))
    steps, columns, aic_changes, notes = [], {}, {}, []
    driver_names = [*sample.driver_names, ""]  # the start of a path has the index -1
    for name in SEARCHES:
        path, aic_changes[name], columns[name] = results[name]
        steps += [(name, move, driver_names[index], aic + aic_offset) for move, index, aic in path]
    if (selections := linear.draws(sample, select_drivers, is_costly=True)) is not None:
        columns["survival"] = 100 * selections.mean(axis=0)
    if sample.is_weighted or sample.is_complex:
        notes.append(f"AIC counts the effective sample size, {size:,.0f}, not the rows.")
    if not is_linear and len(counts) > MAX_EXHAUSTIVE_DRIVERS:
        notes.append(
            f"Each step fits its {N_CANDIDATE_MOVES} most promising moves, "
            "and approximates the AIC of the rest."
        )
    if not family.is_linear:
        subject = "these searches" if is_linear else "the resampled searches"
        notes.append(f"To stay fast, {subject} use a straight-line model.")
    values = np.where(columns["both"], np.maximum(aic_changes["both"], 0), 0.0)
    tables = {"paths": pd.DataFrame(steps, columns=["search", "move", "driver", "aic"])}
    n_rows = None if is_linear else len(sample)
    return Estimates(values, columns=columns, notes=notes, tables=tables, rows=n_rows)


METHOD = Method("Stepwise", "Selection", "AIC lost if dropped", 50, compute, has_vote=False)

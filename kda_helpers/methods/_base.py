"""The definition of an importance method, the conversion of its estimates to a result, and shared steps."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.core.result import DrawsFunction, Result, get_no_draws
from kda_helpers.core.sample import Sample
from kda_helpers.errors import InputError, format_unknown_name
from kda_helpers.models import linear
from kda_helpers.models.correlations import compute_correlations
from kda_helpers.models.regression import PERFECT_R_SQUARED, get_family
from kda_helpers.stats.moments import Moments
from kda_helpers.stats.resampling import compute_kish_size, compute_share_intervals, compute_shares

CUSTOM_METHOD_POSITION = 1000  # after every built-in method


@dataclass(frozen=True)
class Estimates:
    """The output of a method's `compute` function. Arrays follow the order of the sample's drivers.

    Attributes
    ----------
    values : ndarray of shape (n_drivers,)
        The estimates, in the method's own unit.
    resample : callable
        Returns the estimates of each resample, of shape (n_resamples, n_drivers), or None. Called lazily.
    direction : ndarray of shape (n_drivers,), optional
        Sign of each driver's association with the outcome: -1, 0 or 1.
    columns : dict of str to array-like of shape (n_drivers,)
        Additional columns of the result's table.
    fit, notes, tables
        Copied to the `Result`.
    rows : int, optional
        Number of rows used, if that can be fewer than the sample represents.
    sizes : ndarray of shape (n_drivers,), optional
        Magnitudes from which shares are computed, in place of the absolute `values`. NaN gives no share.
    """

    values: np.ndarray
    resample: DrawsFunction = get_no_draws
    direction: np.ndarray | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    fit: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    rows: int | None = None
    sizes: np.ndarray | None = None


@dataclass(frozen=True)
class Method:
    """An importance method: its labels, its position in the report, and the function that computes it."""

    title: str
    family: str
    estimate_label: str
    position: int
    compute: Callable[..., Estimates]
    get_skip_reason: Callable[[Sample], str | None] = lambda sample: None
    has_vote: bool = True  # whether it counts towards its family's mean when methods are compared
    has_intervals: bool = False  # whether simulation shows that its shares' intervals have nominal coverage

    def run(self, name: str, sample: Sample, **options: Any) -> Result:
        """Call `compute` on `sample`, and return a `Result` with each driver's estimate and percentage share.

        The shares get 95% bootstrap intervals if `has_intervals` is set and the fit is not perfect. Raises
        InputError if an option is unknown or the method does not apply to `sample`.
        """
        accepted = list(inspect.signature(self.compute).parameters)[1:]
        for option in options.keys() - set(accepted):
            raise InputError(format_unknown_name(f"option of {name}", option, accepted or ["no options"]))
        if reason := self.get_skip_reason(sample):
            raise InputError(f"The method '{name}' does not apply. {reason}")
        estimates = self.compute(sample, **options)
        sizes = estimates.values if estimates.sizes is None else estimates.sizes
        share = np.where(np.isnan(sizes), np.nan, compute_shares(sizes))
        resample, design = cache(estimates.resample), sample.survey_design
        low = high = np.full(len(share), np.nan)
        draws = resample() if self.has_intervals else None
        if draws is not None and estimates.fit.get("r_squared", 0) < PERFECT_R_SQUARED:
            effective_size = compute_kish_size(np.bincount(sample.respondents, sample.weights))
            dof = design.degrees_of_freedom if design.is_specified else np.inf
            low, high = compute_share_intervals(estimates.values, draws, effective_size, dof)
        columns = {"estimate": estimates.values, "share": share, "share_low": low, "share_high": high}
        direction = np.zeros(len(share), dtype=int) if estimates.direction is None else estimates.direction
        notes, n_total = list(estimates.notes), sample.log.rows_used
        if (n_used := estimates.rows or n_total) < n_total:
            notes.append(f"This method uses a seeded subsample of {n_used:,} of the {n_total:,} rows.")
        return Result(
            method=name,
            outcome=sample.outcome.name,
            table=pd.DataFrame(columns | {"direction": direction} | estimates.columns, sample.driver_index),
            rows_used=n_used,
            stamp=sample.stamp,
            options={key: value for key, value in options.items() if value is None or np.isscalar(value)},
            fit=estimates.fit,
            notes=notes,
            tables=estimates.tables,
            segment_by=sample.group[0],
            segment=sample.group[1],
            resample=resample,
        )


def build_custom_method(values: pd.Series, direction: pd.Series, title: str, family: str) -> Method:
    """Build a `Method` whose `compute` returns the precomputed per-driver `values` and `direction`.

    It counts in the comparison of methods (`has_vote`) only if `family` is not empty.
    """
    estimates = Estimates(values.to_numpy(float), direction=direction.to_numpy(int))
    return Method(title, family, title, CUSTOM_METHOD_POSITION, lambda _: estimates, has_vote=bool(family))


def evaluate_statistic(
    sample: Sample, statistic: Callable[[np.ndarray], np.ndarray], is_costly: bool = False
) -> tuple[np.ndarray, DrawsFunction]:
    """Evaluate a statistic of the partial covariance matrix on `sample`, and lazily on its resamples.

    Parameters
    ----------
    sample : Sample
    statistic : callable
        Maps covariances of the standardized drivers and outcome given the controls, of shape
        (n_batches, n_columns + 1, n_columns + 1), to an array of shape (n_batches, n_drivers).
    is_costly : bool
        The statistic takes cubic time in `n_columns`, so a wide model uses fewer resamples.

    Returns
    -------
    values : ndarray of shape (n_drivers,)
    resample : callable
        Returns an array of shape (n_resamples, n_drivers), or None if there are no resamples.
    """

    def evaluate_batch(batch: Moments) -> np.ndarray:
        """Return `statistic` of the covariance matrices of `batch`, with the controls partialled out."""
        return statistic(linear.adjust_for_controls(sample, batch))

    values = evaluate_batch(linear.get_moments(sample))[0]
    return values, lambda: linear.draws(sample, evaluate_batch, is_costly)


def estimate_correlations(sample: Sample, **fields: Any) -> Estimates:
    """Return `Estimates` of each driver's correlation with the outcome, with `fields` as further fields.

    If `sample` has controls, the column `partial` has the partial correlations given them.
    """
    values, resample, partial_correlations = compute_correlations(sample)
    columns = {"partial": partial_correlations} if sample.controls else {}
    return Estimates(values, resample, compute_signs(sample, values), columns, **fields)


def compute_signs(sample: Sample, values: np.ndarray) -> np.ndarray:
    """Compute the sign of each driver's value, or 0 for a categorical driver, which has no direction."""
    return (np.sign(values) * [driver.is_ordered for driver in sample.drivers]).astype(int)


def build_linearity_notes(sample: Sample) -> list[str]:
    """Return a list with one note that the method ignores the logistic model, or [] for a linear model."""
    note = "This method treats the outcome as a plain number, not through the logistic model."
    return [] if get_family(sample).is_linear else [note]

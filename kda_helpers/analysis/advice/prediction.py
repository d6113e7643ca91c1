"""The single prediction model behind the prize, `what_if` and the page's sliders."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.adjustment import compute_step_size, fit_advice_model
from kda_helpers.analysis.advice.effects import is_actionable
from kda_helpers.analysis.advice.nonlinearity import find_shapes
from kda_helpers.analysis.comparisons.focus import can_publish_score, select_focus_rows
from kda_helpers.analysis.descriptive.standing import estimate_score, summarize_outcome
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.errors import InputError, format_unknown_name
from kda_helpers.models import linear
from kda_helpers.models.regression import fit_regression
from kda_helpers.privacy.disclosure import count_term_bases
from kda_helpers.stats.design import estimate_mean_with_margin
from kda_helpers.stats.means import Estimate
from kda_helpers.stats.moments import compute_matrix_power, divide_or_zero
from kda_helpers.stats.tabulation import compute_quantiles

MAX_ROWS = 50_000
MAX_STEPS = 10
SLIDER_STEPS = 3
N_QUADRATURE_NODES = 200
EXTRAPOLATION_QUANTILE = 0.95
HINGE_PREFIX = "\0"  # before a driver's name, it names the driver's hinge term


@dataclass(frozen=True)
class ResponseCurve:
    """The outcome's gain against the change in one driver's mean, as every respondent moves by whole steps.

    The points are in ascending order of `changes`. Between two points only a fraction of the respondents
    have taken the next step, so the curve is linear there.
    """

    changes: np.ndarray
    gains: np.ndarray
    margins: np.ndarray  # 95% margins of error of `gains`, with the sign of `changes`


def _add_hinge_terms(sample: Sample, knots: dict[str, float]) -> Sample:
    """Return a copy of `sample` with an extra driver, max(x - knot, 0), for each driver name in `knots`.

    Predictions then follow the shape that the report states. If `knots` is empty, `sample` is returned.
    """
    hinges, values = [], {}
    for name, knot in knots.items():
        driver = sample.get_driver(name)
        label = f"{driver.label} > {driver.format_value(knot)}"
        hinges.append(replace(driver, name=HINGE_PREFIX + name, label=label))
        values[HINGE_PREFIX + name] = np.maximum(sample.values[name] - np.float64(knot), 0)
    return sample.copy_with(values, drivers=(*sample.drivers, *hinges)) if hinges else sample


class Predictor:
    """Predicts the change in the outcome when drivers' means change. assets/simulator.js mirrors `predict`.

    For one driver it is the mean of the respondents' individual predictions. Several drivers are additive
    on the model's linear index, so that their joint effect cannot exceed the bounds of the outcome's scale.
    """

    def __init__(self, sample: Sample) -> None:
        """Fit the regression with the significant hinges, and estimate the outcome's current `baseline`.

        The fit uses all rows. The baseline and predictions use only those of the study's `focus`, if it has
        one.
        """
        self.sample, shapes = sample, find_shapes(sample)
        base_sample, self._base_fit = fit_advice_model(sample)
        self._knots = dict(shapes.loc[shapes["other"] == "", ["driver", "knot"]].to_numpy())
        self.model_sample = _add_hinge_terms(base_sample, self._knots)
        self.fit = fit_regression(self.model_sample, use_leverage=True)
        self.display_factor = self.model_sample.outcome.display_factor
        measures = summarize_outcome(select_focus_rows(sample))
        self.measure = "mean" if self.model_sample.outcome.is_recommendation else str(measures.index[0])
        self.baseline = Estimate(*measures.loc[self.measure])
        self._all_rows = self._focus_rows = self.model_sample.subsample(MAX_ROWS)
        if sample.study.focus:
            self._focus_rows = select_focus_rows(self.model_sample).subsample(MAX_ROWS)
        self._x = self._focus_rows.build_design() - self.fit.mean
        self._index = self._x @ self.fit.coefficients
        self._columns = dict(zip(self.model_sample.driver_names, self.model_sample.column_offsets.tolist()))
        self._point_cache: dict[tuple[str, float], tuple[float, float, float]] = {}

    @property
    def unit(self) -> str:
        """The unit of predictions: `nps`, `percent`, `points` on a scale, or the outcome's `units`."""
        units = {"nps": "nps", "rate": "percent"}
        return units.get(self.measure, "points" if self.sample.outcome.kind == "scale" else "units")

    @property
    def change_bounds(self) -> np.ndarray:
        """The changes that would take the outcome to the lower and upper bounds of its scale."""
        return self.display_factor * self.fit.classes[[0, -1]] - self.baseline.value

    def _compute_point(self, name: str, n_steps: float) -> tuple[float, float, float]:
        """Move every respondent who was asked the driver `name` by `n_steps`, within its scale.

        Return the change in the driver's mean, the outcome's gain, and the gain's signed margin of error.
        """
        if point := self._point_cache.get((name, n_steps)):
            return point
        rows, fit, driver = self._focus_rows, self.fit, self.model_sample.get_driver(name)
        values, is_asked, weights = rows.get_column(driver), rows.is_asked(driver), rows.weights / len(rows)
        distance = n_steps * compute_step_size(self._all_rows, driver)
        shift = (np.clip(values + distance, driver.low, driver.high) - values) * is_asked
        shifts = {self._columns[name]: shift}
        if (knot := self._knots.get(name)) is not None:
            hinge_column = self._columns[HINGE_PREFIX + name]
            shifts[hinge_column] = np.maximum(values + shift, knot) - np.maximum(values, knot)
        new_index = self._index + sum(fit.coefficients[column] * shifts[column] for column in shifts)
        by_threshold, slope = fit.compute_derivatives(new_index)
        old_by_threshold, old_slope = fit.compute_derivatives(self._index)
        gradient = (weights * (slope - old_slope)) @ self._x
        gradient[list(shifts)] += [(weights * slope) @ shifts[column] for column in shifts]
        gradient = np.append(weights @ (by_threshold - old_by_threshold), gradient)
        # The fraction of respondents who can move has sampling error, as the coefficients do.
        gains = fit.invert_link(new_index) - fit.invert_link(self._index)
        gain, sampling_margin = estimate_mean_with_margin(gains, rows.survey_design)
        margin = np.sign(n_steps) * np.hypot(fit.compute_delta_margin(gradient), sampling_margin)
        change = float(divide_or_zero(weights @ shift, weights @ is_asked))
        self._point_cache[name, n_steps] = change, self.display_factor * gain, self.display_factor * margin
        return self._point_cache[name, n_steps]

    def compute_step_change(self, name: str, direction: int) -> float:
        """Return the change in the mean of the driver `name` if every respondent moves one step on it.

        `direction` is 1 (up) or -1 (down). Answers are clipped to the bounds of the driver's scale.
        """
        return self._compute_point(name, direction)[0]

    def compute_curve(self, name: str, min_change: float, max_change: float) -> ResponseCurve:
        """Return the predicted change in the outcome against the change in the mean of the driver `name`.

        The curve has a point at 0 and at each whole step, until it spans `min_change` to `max_change` or
        reaches the bounds of the driver's scale.
        """
        points = [(0.0, 0.0, 0.0)]
        for sign, limit in ((-1, -min_change), (1, max_change)):
            reached = 0.0
            for steps in (*range(1, MAX_STEPS + 1), np.inf):
                if reached >= limit or abs((point := self._compute_point(name, sign * steps))[0]) <= reached:
                    break
                points.append(point)
                reached = abs(point[0])
        return ResponseCurve(*np.array(sorted(points)).T)

    @cached_property
    def _index_response(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A grid of shifts in every row's linear index and the gain from each, or None if linear."""
        if self.fit.thresholds is None:
            return None
        probabilities = (np.arange(N_QUADRATURE_NODES) + 0.5) / N_QUADRATURE_NODES
        nodes = compute_quantiles(self._index, self._focus_rows.weights, probabilities)
        max_shift = np.abs(nodes).max() + np.abs(self.fit.thresholds).max() + 12
        shifts = max_shift * np.linspace(-1, 1, 201) * np.abs(np.linspace(-1, 1, 201))  # denser near 0
        means = self.fit.invert_link(shifts[:, None] + nodes).mean(axis=1)
        return shifts, self.display_factor * (means - means[len(means) // 2])

    def _correlate_coefficients(self, names: list[str]) -> np.ndarray:
        """Return the correlation matrix of the coefficients of the drivers `names`, fitted without hinges."""
        columns = [self._columns[name] for name in names]
        cov = self._base_fit.slope_covariance[np.ix_(columns, columns)]
        errors = np.sqrt(np.maximum(np.diag(cov), 0))
        return np.where(np.eye(len(names)), 1.0, divide_or_zero(cov, np.outer(errors, errors)))

    def _validate_change(self, name: str, change: float) -> None:
        """Raise `InputError` unless `name` is an ordered driver of the model and `change` is finite."""
        if name not in self.sample.driver_names:
            raise InputError(format_unknown_name("driver", str(name), self.sample.driver_names))
        if name not in self._columns:
            raise InputError(f"'{name}' restates the outcome, so the prediction leaves it out.")
        if not self.model_sample.get_driver(name).is_ordered:
            raise InputError(f"'{name}' is a category, so it has no mean to move.")
        if not (isinstance(change, Real) and np.isfinite(float(change))):
            raise InputError(f"The change in '{name}' must be a number, not {change!r}.")

    def predict(self, changes: Mapping[str, float]) -> Estimate:
        """Predict the change in the outcome when the drivers' means change.

        Parameters
        ----------
        changes : mapping of str to float
            The change in each driver's mean. It is truncated at the bounds of the driver's scale.

        Returns
        -------
        Estimate
            The change in `unit`, with its 95% confidence interval.
        """
        gains, margins = np.zeros((2, len(changes)))
        for index, (name, change) in enumerate(changes.items()):
            self._validate_change(name, change)
            curve = self.compute_curve(name, min(change, 0), max(change, 0))
            gains[index] = np.interp(change, curve.changes, curve.gains)
            margins[index] = np.interp(change, curve.changes, curve.margins)
        gain = gains.sum()
        if self._index_response and np.count_nonzero(gains) > 1:
            shifts, responses = self._index_response
            gain = np.interp(np.interp(gains, responses, shifts).sum(), shifts, responses)
        norm, corr = np.abs(margins).max(initial=0) or 1.0, self._correlate_coefficients(list(changes))
        margin = norm * np.sqrt(max(margins / norm @ corr @ (margins / norm), 0))
        return Estimate(*np.clip([gain, gain - margin, gain + margin], *self.change_bounds).tolist())

    def tabulate_coefficients(self) -> pd.DataFrame:
        """Return the regression's coefficients, with one row per design column except those of groupings.

        The columns are `term`, its `mean`, `coefficient`, the 95% limits `low` and `high`, and `respondents`.
        """
        fit, names = self.fit, {*self.sample.labels, *self._columns}
        terms = [term if v.name in names else None for v in self.model_sample.predictors for term in v.terms]
        low, high = fit.coefficients - fit.margins, fit.coefficients + fit.margins
        columns = {"term": terms, "mean": fit.mean, "coefficient": fit.coefficients, "low": low, "high": high}
        table = pd.DataFrame(columns).dropna(subset="term", ignore_index=True)
        return table.assign(respondents=table["term"].map(count_term_bases(self.sample)))

    def build_simulator_data(self, order: list[str]) -> dict[str, Any]:
        """Return the dict that the page's what-if simulator reads, which has no respondent-level values.

        `sliders` has the publishable drivers named in `order` that are actionable or, if none is, ordered and
        not background. The other keys hold the baseline, limits and matrices for combining their effects.
        """
        drivers = [self.model_sample.get_driver(name) for name in order if name in self._columns]
        drivers = [driver for driver in drivers if can_publish_score(self.sample, driver)]
        fallback = [driver for driver in drivers if driver.is_ordered and not driver.background]
        drivers = list(filter(is_actionable, drivers)) or fallback
        columns, pooled = [self._columns[d.name] for d in drivers], linear.get_moments(self.model_sample)
        corr, sds = pooled.corr[0][np.ix_(columns, columns)], pooled.sd[0, columns]
        precision = compute_matrix_power(corr + 1e-4 * np.eye(len(columns)), -1)
        z_scores = divide_or_zero(self._x[:, columns], sds)
        return {
            "sliders": [self._build_slider(driver, sd) for driver, sd in zip(drivers, sds)],
            "links": self._correlate_coefficients([driver.name for driver in drivers]),
            "response": self._index_response,
            "today": self.baseline,
            "limits": self.change_bounds,
            "precision": precision,
            # A larger squared Mahalanobis distance is an extrapolation.
            "usual": np.quantile(((z_scores @ precision) * z_scores).sum(axis=1), EXTRAPOLATION_QUANTILE),
        }

    def _build_slider(self, driver: Variable, sd: float) -> dict[str, Any]:
        """Return a dict of the name, label, range, mean, `sd` and `ResponseCurve` fields of `driver`.

        The range is its scale or, for a plain number, that of its mean within `SLIDER_STEPS` steps each way.
        """
        mean = estimate_score(select_focus_rows(self.sample), driver).value
        changes, low, high = [-np.inf, np.inf], driver.low, driver.high
        if driver.kind == "number":  # its extremes are individual answers, which must not be published
            changes = [self._compute_point(driver.name, sign * SLIDER_STEPS)[0] for sign in (-1, 1)]
            low, high = (mean + change for change in changes)
        slider = {"name": driver.name, "label": driver.label, "percent": driver.kind == "binary"}
        curve = self.compute_curve(driver.name, *changes)
        return slider | {"low": low, "high": high, "mean": mean, "sd": sd} | vars(curve)


@cache_in_context
def get_predictor(sample: Sample) -> Predictor:
    """Return the sample's cached predictor."""
    return Predictor(sample)

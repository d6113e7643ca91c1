"""Basics, delighters, curves and interactions, tested in an ordered logit of the outcome.

An ordered logit allows for the ceiling of the outcome's scale. A linear model would mistake that ceiling
for curvature in every driver.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.adjustment import build_adjusted_sample, compute_step_size
from kda_helpers.analysis.advice.ranks import has_perfect_fit
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.models import linear
from kda_helpers.models.fits import RegressionFit
from kda_helpers.models.logistic import get_logit_models
from kda_helpers.models.regression import fit_regression, get_family
from kda_helpers.stats.design import compute_cluster_deviations, estimate_mean_with_margin
from kda_helpers.stats.moments import compute_center_and_scale, compute_matrix_power, divide_or_zero
from kda_helpers.stats.significance import SIGNIFICANCE_LEVEL, compute_t_p_value
from kda_helpers.stats.tabulation import bin_by_quantile, compute_quantiles

BASIC, DELIGHTER = "basic", "delighter"
MAX_ROWS = 10_000
MAX_CELLS = 4_000_000
MAX_TERMS_PER_KIND = 5
MAX_OUTCOME_LEVELS = 12
MIN_ROWS_PER_SIDE = 15
MIN_CASES_PER_COEFFICIENT = 3
# The logit is never exactly the true link, which a large sample would detect. So a term must also be large.
MIN_HINGE_GAIN, MIN_INTERACTION_GAIN = 0.001, 0.01
MIN_REVERSAL_RATIO, MAX_SLOPE_RATIO = 1 / 3, 2 / 3
HINGE_ALPHA, INTERACTION_ALPHA = 0.6 * SIGNIFICANCE_LEVEL, 0.4 * SIGNIFICANCE_LEVEL


@dataclass(frozen=True)
class NonlinearTerm:
    """A hinge, which is a change of slope at `knot`, or the interaction of `driver` with `other`."""

    driver: Variable
    knot: float = np.nan
    other: Variable | None = None


def _find_knots(sample: Sample, driver: Variable) -> list[float]:
    """Return up to three distinct values of `driver` at which to test for a change of slope.

    They are the values nearest its 50th, 20th and 80th percentiles, in that order, among those with at least
    `MIN_ROWS_PER_SIDE` rows on each side. The list is empty if there are none.
    """
    is_asked = sample.is_asked(driver)
    values, weights = sample.get_column(driver)[is_asked], sample.weights[is_asked]
    distinct, counts = np.unique(values, return_counts=True)
    inner = distinct[np.minimum(counts.cumsum() - counts, len(values) - counts.cumsum()) >= MIN_ROWS_PER_SIDE]
    if not len(inner):
        return []
    quantiles = compute_quantiles(values, weights, [0.5, 0.2, 0.8])
    return list(dict.fromkeys(float(inner[np.abs(inner - quantile).argmin()]) for quantile in quantiles))


class _TermSearch:
    """A forward selection of hinges and interactions by Bonferroni-corrected score tests.

    `gains` maps each selected term, in order, to the fraction of the latent variance that it explains.
    """

    def __init__(self, sample: Sample) -> None:
        """Select the terms on about `MAX_ROWS` rows at most, with the outcome binned as ordinal.

        No term is selected if the model of `sample` already fits perfectly.
        """
        subsample = build_adjusted_sample(sample).subsample(MAX_ROWS)
        values = {variable.name: subsample.get_column(variable) for variable in subsample.predictors}
        classes = bin_by_quantile(subsample.y, subsample.weights, MAX_OUTCOME_LEVELS, MAX_OUTCOME_LEVELS)
        values[subsample.outcome.name] = classes.astype(float)
        self.sample = subsample.copy_with(values, model="ordinal")
        self.drivers = sorted((d for d in subsample.drivers if d.is_ordered), key=lambda d: d.sort_key)
        self.scaling = {d: np.hstack(compute_center_and_scale(values[d.name][:, None])) for d in self.drivers}
        self.gains: dict[NonlinearTerm, float] = {}
        if not has_perfect_fit(sample):
            self._select_terms()

    def can_fit(self, n_terms: int) -> bool:
        """Return whether there are `MIN_CASES_PER_COEFFICIENT` cases per column after adding `n_terms`."""
        n_columns = self.sample.n_control_columns + sum(self.sample.column_counts) + n_terms
        return get_family(self.sample).count_cases(self.sample) >= MIN_CASES_PER_COEFFICIENT * n_columns

    def _list_interactions(self) -> list[NonlinearTerm]:
        """Return an interaction term for each pair of the ordered drivers most correlated with the outcome.

        The number of drivers is limited so that pairs times rows is at most `MAX_CELLS`.
        """
        correlations = linear.get_moments(self.sample).corr[0, self.sample.column_offsets, -1]
        strength = dict(zip(self.sample.drivers, np.abs(correlations)))
        max_drivers = int(np.sqrt(2 * MAX_CELLS / len(self.sample)))
        strongest = sorted(self.drivers, key=lambda driver: -strength[driver])[:max_drivers]
        pairs = combinations([driver for driver in self.drivers if driver in strongest], 2)
        return [NonlinearTerm(first, other=second) for first, second in pairs]

    def _standardize_driver(self, driver: Variable) -> np.ndarray:
        """Return the z-scores of `driver`."""
        center, scale = self.scaling[driver]
        return (self.sample.get_column(driver) - center) / scale

    def _build_column(self, term: NonlinearTerm) -> np.ndarray:
        """Return the design column of `term`, of shape (n_rows,).

        It is the product of two drivers' z-scores for an interaction, and max(x - knot, 0) / SD for a hinge.
        """
        if term.other:
            return self._standardize_driver(term.driver) * self._standardize_driver(term.other)
        return np.maximum(self.sample.get_column(term.driver) - term.knot, 0) / self.scaling[term.driver][1]

    def build_sample(self, terms: list[NonlinearTerm]) -> Sample:
        """Return a copy of the sample with a driver appended for each of `terms`, or the sample if none."""
        added = [replace(term.driver, name=f"\0{index}") for index, term in enumerate(terms)]
        values = {variable.name: self._build_column(term) for variable, term in zip(added, terms)}
        return self.sample.copy_with(values, drivers=(*self.sample.drivers, *added)) if terms else self.sample

    def _select_terms(self) -> None:
        """Fill `gains` by repeatedly adding the strongest significant term and retesting the others."""
        hinges = [NonlinearTerm(d, knot) for d in self.drivers for knot in _find_knots(self.sample, d)]
        pairs = self._list_interactions()
        terms, is_pair = hinges + pairs, np.arange(len(hinges) + len(pairs)) >= len(hinges)
        alphas = np.where(is_pair, INTERACTION_ALPHA / max(len(pairs), 1), HINGE_ALPHA / max(len(hinges), 1))
        min_gains = np.where(is_pair, MIN_INTERACTION_GAIN, MIN_HINGE_GAIN)  # infinity excludes a term
        columns = np.array([self._build_column(term) for term in terms])
        while np.isfinite(min_gains).any() and self.can_fit(len(self.gains) + 1):
            if not (best := _find_best_term(self.build_sample(list(self.gains)), columns, alphas, min_gains)):
                return
            selected = terms[best[0]]
            self.gains[selected] = best[1]
            if sum(bool(term.other) == bool(selected.other) for term in self.gains) == MAX_TERMS_PER_KIND:
                min_gains[is_pair == is_pair[best[0]]] = np.inf
            if not selected.other:  # one hinge per driver
                min_gains[[term.driver == selected.driver and not term.other for term in terms]] = np.inf

    def compute_slopes(
        self, fit: RegressionFit, terms: list[NonlinearTerm], hinge: NonlinearTerm
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the slopes below and above the knot of `hinge`, and their margins, in a fit of `terms`.

        Return two arrays of shape (2,): the slopes in log-odds per unit, and their 95% margins of error.
        """
        gradients, n_thresholds = np.zeros((2, len(fit.scale))), len(fit.scale) - len(fit.coefficients)
        gradients[:, n_thresholds + self.sample.column_offsets[self.sample.drivers.index(hinge.driver)]] = 1
        gradients[1, terms.index(hinge) - len(terms)] = 1 / self.scaling[hinge.driver][1]
        margins = np.array([fit.compute_delta_margin(gradient) for gradient in gradients])
        return gradients[:, n_thresholds:] @ fit.coefficients, margins

    @cached_property
    def final_fit(self) -> RegressionFit:
        """The regression that includes every selected term."""
        return fit_regression(self.build_sample(list(self.gains)))

    def classify_shape(self, term: NonlinearTerm) -> str:
        """Return the name of a selected term's shape, or "" if the evidence supports none.

        An interaction is "reinforce" or "offset". A hinge is "u_shape", "inverted_u", "basic", "delighter",
        "steepens" or "flattens".
        """
        terms, fit, driver = list(self.gains), self.final_fit, term.driver
        if term.other:
            return "reinforce" if fit.coefficients[terms.index(term) - len(terms)] > 0 else "offset"
        slopes, margins = self.compute_slopes(fit, terms, term)
        signs, steeper = np.sign(slopes) * (np.abs(slopes) > margins), int(np.abs(slopes).argmax())
        ratio = abs(float(divide_or_zero(slopes[1 - steeper], slopes[steeper])))
        if signs.prod() < 0 and ratio >= MIN_REVERSAL_RATIO and self._has_marginal_reversal(term, signs):
            return "u_shape" if signs[1] > 0 else "inverted_u"
        if not signs[steeper] or ratio > MAX_SLOPE_RATIO:
            return ""
        if is_rating(driver) and signs[steeper] == driver.good_end * self.sample.outcome.good_end:
            return DELIGHTER if steeper == (driver.good_end > 0) else BASIC
        return "steepens" if steeper else "flattens"

    def _has_marginal_reversal(self, hinge: NonlinearTerm, signs: np.ndarray) -> bool:
        """Return whether the unadjusted slopes below and above the knot are significant and have `signs`.

        This is the two-lines test (Simonsohn 2018). The outcome's change along the one line must also be at
        least `MIN_REVERSAL_RATIO` of that along the other.
        """
        sample, x, rises = self.sample, self._standardize_driver(hinge.driver), []
        sides = np.sign(sample.get_column(hinge.driver) - hinge.knot)
        for side, sign in zip((-1, 1), signs):
            if not (rows := sample.is_answered(hinge.driver) & (side * sides >= 0)).any():
                return False
            weights = sample.weights[rows]
            dx, dy = (values[rows] - np.average(values[rows], weights=weights) for values in (x, sample.y))
            cov, margin = estimate_mean_with_margin(dx * dy, sample.survey_design.select_rows(rows))
            if sign * cov <= margin:
                return False
            rises.append(sign * cov / np.average(dx**2, weights=weights) * np.ptp(dx))
        # A small fall before a long rise does not make the better direction ambiguous.
        return min(rises) >= MIN_REVERSAL_RATIO * max(rises)


def _find_best_term(
    sample: Sample, columns: np.ndarray, alphas: np.ndarray, min_gains: np.ndarray
) -> tuple[int, float] | None:
    """Find the candidate column with the largest score statistic among those that are significant.

    A candidate must pass with both the model-based and the sandwich variance, because each fails where the
    other holds.

    Parameters
    ----------
    sample : Sample
        The data of the null model.
    columns : ndarray of shape (n_terms, n_rows)
    alphas, min_gains : ndarray of shape (n_terms,)
        Each candidate's significance level, and the fraction of the latent variance that it must explain.

    Returns
    -------
    tuple of (int, float), or None if no candidate passes
        The candidate's index, and the fraction that it would explain.
    """
    model, weights, dof = get_logit_models(sample)[0], sample.weights, sample.survey_design.degrees_of_freedom
    slope, curvature, cross_by_row = model.likelihood.compute_index_derivatives(model.parameters)
    cross_information = columns @ (cross_by_row * weights[:, None])
    loadings = cross_information @ compute_matrix_power(model.penalized_information, -1)
    marginal_information = np.einsum("ij,ij,j->i", columns, columns, weights * curvature)
    information = marginal_information - (loadings * cross_information).sum(axis=1)
    information = np.where(information > 1e-6 * marginal_information, information, 0)
    row_scores = model.likelihood.compute_row_scores(model.parameters)
    scores = columns @ (weights * slope) - loadings @ (weights @ row_scores)
    variances = information * (weights**2 @ curvature) / (weights @ curvature)
    coefficients = model.parameters[model.likelihood.n_thresholds :]
    index_variance = np.var((sample.build_design() - model.center) / model.scale @ coefficients)
    gains = divide_or_zero(scores**2, information) / (weights @ curvature) / (index_variance + np.pi**2 / 3)
    statistics = divide_or_zero(np.abs(scores), np.sqrt(variances))
    candidates = np.flatnonzero((gains >= min_gains) & (compute_t_p_value(statistics, dof) <= alphas))
    for index in candidates[np.argsort(-statistics[candidates], kind="stable")]:
        influence = weights * (columns[index] * slope - row_scores @ loadings[index])
        error = np.hypot.reduce(compute_cluster_deviations(influence[:, None], sample.survey_design)[:, 0])
        if compute_t_p_value(divide_or_zero(scores[index], error), dof) <= alphas[index]:
            return int(index), float(gains[index])
    return None


@cache_in_context
def _get_search(sample: Sample) -> _TermSearch:
    """Return the sample's cached search for nonlinear terms."""
    return _TermSearch(sample)


def is_rating(driver: Variable) -> bool:
    """Return whether `driver` has the kind "scale" and is not a background variable."""
    return driver.kind == "scale" and not driver.background


def has_candidate_knots(sample: Sample) -> bool:
    """Return whether any rating has enough rows on both sides of some value to be tested for a hinge."""
    return any(is_rating(driver) and _find_knots(sample, driver) for driver in sample.drivers)


def find_shapes(sample: Sample) -> pd.DataFrame:
    """Find the significant hinges and interactions, with a familywise error rate of 5%.

    Returns
    -------
    DataFrame
        One row per term, strongest first: `driver`, `other` ("" for a hinge), `shape`, `knot` (NaN for an
        interaction) and `extra_explained`, a percentage of the ordered logit's latent variance.
    """
    search = _get_search(sample)
    rows = [
        (term.driver.name, term.other.name if term.other else "", shape, term.knot, 100 * gain)
        for term, gain in search.gains.items()
        if (shape := search.classify_shape(term))
    ]
    return pd.DataFrame(rows, columns=["driver", "other", "shape", "knot", "extra_explained"])


def find_nonmonotonic_drivers(sample: Sample) -> pd.Series:
    """Return a boolean Series indexed by the names of the drivers with a U or inverted-U effect.

    It is true where the outcome is best at the driver's middle values, and empty if there is no such driver.
    """
    shapes = find_shapes(sample).set_index("driver")["shape"]
    return (shapes[shapes.isin(["u_shape", "inverted_u"])] == "inverted_u") == (sample.outcome.good_end > 0)


def compute_penalty_reward(sample: Sample) -> pd.DataFrame:
    """Estimate the effect of one step of each rating, in log-odds, on either side of its knot.

    Returns
    -------
    DataFrame
        Indexed by driver: `knot`, `penalty` (the unfavorable side), `reward` (the favorable side) and
        `shape`, if `find_shapes` finds a basic or a delighter. It is empty if there are too few rows.
    """
    search, rows = _get_search(sample), []
    terms = list(search.gains)
    for driver in filter(is_rating, search.drivers):
        if not any(term.driver == driver and not term.other for term in terms):
            terms += [NonlinearTerm(driver, knot) for knot in _find_knots(search.sample, driver)[:1]]
    hinges = [term for term in terms if is_rating(term.driver) and not term.other]
    shapes = find_shapes(sample).query("shape in (@BASIC, @DELIGHTER)").set_index("driver")["shape"]
    if hinges and (len(shapes) or search.can_fit(len(terms))):
        fit = fit_regression(search.build_sample(terms))
        for hinge in hinges:
            driver = hinge.driver
            step = compute_step_size(sample, driver) * driver.good_end * sample.outcome.good_end
            effects = step * search.compute_slopes(fit, terms, hinge)[0][:: driver.good_end]
            rows.append((driver.name, hinge.knot, *effects, shapes.get(driver.name, "")))
    table = pd.DataFrame(rows, columns=["driver", "knot", "penalty", "reward", "shape"]).set_index("driver")
    return table.iloc[np.argsort(-(table["penalty"] + table["reward"]).to_numpy(), kind="stable")]

"""Weighted ordered logit, fitted for many subsets of columns at once. Two classes give logistic regression.

With a = upper threshold - x'b and c = lower threshold - x'b, a row's log-likelihood is
log σ(a) + log σ(-c) + log(1 - exp(c - a)). The first two terms are those of a binary logit in which the
row appears once for each threshold next to its class. The last depends only on the thresholds.

References
----------
McCullagh (1980), "Regression models for ordinal data".
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from kda_helpers.stats.moments import unpack_symmetric
from kda_helpers.stats.parallel import make_batches, map_parallel

ELEMENTS_PER_JOB = 2**20
ELEMENTS_PER_BATCH = 2**17
MAX_ITERATIONS = 80
MAX_STEP = 4  # largest change of a parameter in one iteration
MIN_EXPONENT, MAX_EXPONENT = -40, 80  # keep the odds finite in single precision
MIN_THRESHOLD_SPACING, MAX_THRESHOLD_SPACING = 1e-100, 300
ASCENT_TOLERANCE = 1e-12  # decrease attributed to rounding, relative to the null log-likelihood
DAMPING = 1e-5
RIDGE = 1e-11
Evaluation = tuple[np.ndarray, np.ndarray, np.ndarray]  # log-likelihood, gradient, information


@dataclass(frozen=True)
class LogitLikelihood:
    """The weighted log-likelihood of an ordered logit. Parameters are the thresholds, then the slopes.

    Rows with the same predictors and class are merged into one pattern.

    Attributes
    ----------
    binary_design : ndarray of shape (n_terms, n_parameters)
        Design matrix of the binary logit terms, signed so that every term is a success. The terms for
        upper thresholds come first.
    term_pattern : ndarray of shape (n_terms,)
        Each term's pattern index.
    pattern_class, pattern_weight : ndarray of shape (n_patterns,)
        Each pattern's outcome class and total weight.
    row_pattern : ndarray of shape (n_rows,)
        Each row's pattern index.
    n_thresholds : int
        The number of classes minus one.
    """

    binary_design: np.ndarray
    term_pattern: np.ndarray
    pattern_class: np.ndarray
    pattern_weight: np.ndarray
    row_pattern: np.ndarray
    n_thresholds: int

    @classmethod
    def from_rows(cls, x: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> LogitLikelihood:
        """Build the likelihood of some rows, merging duplicates.

        Parameters
        ----------
        x : ndarray of shape (n_rows, n_columns)
            Standardized predictors.
        classes, weights : ndarray of shape (n_rows,)
            Outcome codes from 0, and row weights.
        """
        # A random projection identifies distinct rows far faster than sorting whole rows.
        keys = classes + 1j * (x @ np.random.default_rng(0).normal(size=int(x.shape[1])))
        _, first, row_pattern = np.unique(keys, return_index=True, return_inverse=True)
        x, classes, top = x[first], classes[first], int(classes.max())
        upper, lower = np.flatnonzero(classes < top), np.flatnonzero(classes > 0)
        one_hot = np.eye(top)
        design = np.block([[one_hot[classes[upper]], -x[upper]], [-one_hot[classes[lower] - 1], x[lower]]])
        return cls(design, np.r_[upper, lower], classes, np.bincount(row_pattern, weights), row_pattern, top)

    @cached_property
    def class_weights(self) -> np.ndarray:
        """The total weight of each outcome class."""
        return np.bincount(self.pattern_class, self.pattern_weight)

    @cached_property
    def null_parameters(self) -> np.ndarray:
        """The maximum-likelihood parameters when all slopes are zero."""
        cdf = self.class_weights.cumsum()[:-1] / self.class_weights.sum()
        return np.r_[np.log(cdf / (1 - cdf)), np.zeros(self.binary_design.shape[1] - self.n_thresholds)]

    @cached_property
    def null_loglik(self) -> float:
        """The log-likelihood at `null_parameters`."""
        return float(self.class_weights @ np.log(self.class_weights / self.class_weights.sum()))

    @cached_property
    def null_gradient(self) -> np.ndarray:
        """The gradient at `null_parameters`, of shape (1, n_parameters)."""
        return self.evaluate_loglik(self.null_parameters[None], with_information=False)[1]

    @cached_property
    def single_precision(self) -> LogitLikelihood:
        """A float32 copy, which is twice as fast and accurate enough to approach a maximum."""
        return replace(self, binary_design=self.binary_design.astype(np.float32))

    @cached_property
    def _max_abs_entry(self) -> float:
        """The largest absolute value in `binary_design`."""
        return max(self.binary_design.max(), -self.binary_design.min())

    @cached_property
    def _term_weights(self) -> np.ndarray:
        """The weight of each binary term, in the precision of `binary_design`."""
        return self.pattern_weight[self.term_pattern].astype(self.binary_design.dtype)

    @property
    def _spacing_jacobian(self) -> np.ndarray:
        """The derivatives of the threshold spacings, of shape (n_thresholds - 1, n_parameters)."""
        return np.diff(np.eye(self.n_thresholds, self.binary_design.shape[1]), axis=0)

    def _compute_spacings(self, parameters: np.ndarray) -> np.ndarray:
        """Compute the differences between adjacent thresholds, of shape (n_fits, n_thresholds - 1)."""
        # Thresholds that cross get a very low likelihood, so the optimizer halves its step.
        spacings = np.diff(parameters[:, : self.n_thresholds], axis=1)
        return np.clip(spacings, MIN_THRESHOLD_SPACING, MAX_THRESHOLD_SPACING)

    def _compute_odds(self, parameters: np.ndarray, terms: slice) -> np.ndarray:
        """Compute the odds of failure of the binary `terms`, of shape (n_fits, n_terms)."""
        exponent = (-parameters).astype(self.binary_design.dtype) @ self.binary_design[terms].T
        # This bound usually saves a pass over the array.
        if np.abs(parameters).sum(axis=1).max() * self._max_abs_entry > -MIN_EXPONENT:
            np.clip(exponent, MIN_EXPONENT, MAX_EXPONENT, out=exponent)
        return np.exp(exponent, out=exponent)

    def _evaluate_terms(self, parameters: np.ndarray, terms: slice, with_information: bool) -> Evaluation:
        """Sum the contributions of the binary `terms` to the log-likelihood, gradient and information."""
        n_fits, size = parameters.shape
        loglik, gradient = np.zeros(n_fits), np.zeros((n_fits, size))
        information = np.zeros((n_fits, size, size) if with_information else (n_fits, 0, 0))
        # With many fits, it is faster to form the products of column pairs once for all of them.
        is_packed = with_information and n_fits > max(4, size / 2)
        packed = np.zeros((n_fits, size * (size + 1) // 2 if is_packed else 0))
        for part in make_batches(terms.stop - terms.start, max(256, ELEMENTS_PER_BATCH // max(n_fits, size))):
            batch = slice(terms.start + part.start, terms.start + part.stop)
            design, weights = self.binary_design[batch], self._term_weights[batch]
            odds = self._compute_odds(parameters, batch)
            denominator = odds + 1
            residuals = np.divide(odds, denominator, out=odds)
            residuals *= weights
            gradient += residuals @ design
            if is_packed:
                left, right = np.triu_indices(size)
                columns = np.ascontiguousarray(design.T)
                curvature = np.divide(residuals, denominator, out=residuals)
                packed += curvature @ (columns[left] * columns[right]).T
            elif with_information:
                for matrix, root_curvature in zip(information, np.sqrt(residuals / denominator)):
                    scaled = design * root_curvature[:, None]
                    matrix += scaled.T @ scaled
            loglik -= np.log(denominator, out=denominator) @ weights
        return loglik, gradient, unpack_symmetric(packed) if is_packed else information

    def evaluate_loglik(self, parameters: np.ndarray, with_information: bool = True) -> Evaluation:
        """Evaluate the log-likelihood and its derivatives at a batch of parameter vectors.

        Parameters
        ----------
        parameters : ndarray of shape (n_fits, n_parameters)
        with_information : bool
            If false, the information is skipped and has shape (n_fits, 0, 0).

        Returns
        -------
        loglik : ndarray of shape (n_fits,)
        gradient : ndarray of shape (n_fits, n_parameters)
        information : ndarray of shape (n_fits, n_parameters, n_parameters)
            The negative Hessian.
        """
        jobs = make_batches(len(self.binary_design), ELEMENTS_PER_JOB // 2 // parameters.shape[1])
        results = map_parallel(lambda terms: self._evaluate_terms(parameters, terms, with_information), jobs)
        loglik, gradient, information = (reduce(np.add, parts) for parts in zip(*results))
        if self.n_thresholds > 1:
            spacings, weights = self._compute_spacings(parameters), self.class_weights[1:-1]
            jacobian, slope = self._spacing_jacobian, 1 / np.expm1(spacings)
            loglik += np.log(-np.expm1(-spacings)) @ weights
            gradient += (slope * weights) @ jacobian
            if with_information:
                information += (jacobian.T * (slope * (1 + slope) * weights)[:, None, :]) @ jacobian
        return loglik, gradient, information

    def _sum_by_pattern(self, by_term: np.ndarray) -> np.ndarray:
        """Sum the rows of `by_term` (n_terms, n_columns) by pattern, giving (n_patterns, n_columns).

        A pattern is a distinct combination of predictors and outcome, and has one or two binary logit terms.
        """
        has_upper = self.pattern_class < self.n_thresholds
        sums, n_upper = np.zeros((len(has_upper), by_term.shape[1])), int(has_upper.sum())
        sums[has_upper] = by_term[:n_upper]
        sums[self.term_pattern[n_upper:]] += by_term[n_upper:]
        return sums

    def compute_row_logliks(self, parameters: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """Compute linear combinations, across fits, of each row's unweighted log-likelihood.

        Parameters
        ----------
        parameters : ndarray of shape (n_fits, n_parameters)
        contrasts : ndarray of shape (n_contrasts, n_fits)
            The coefficients of each combination.

        Returns
        -------
        ndarray of shape (n_rows, n_contrasts)
        """

        def combine_fits(terms: slice) -> np.ndarray:
            """Return `contrasts` times the log-likelihoods of `terms`, of shape (n_terms, n_contrasts)."""
            odds = self._compute_odds(parameters, terms)
            odds += 1
            return -(contrasts.astype(odds.dtype) @ np.log(odds, out=odds)).T

        jobs = make_batches(len(self.binary_design), max(128, ELEMENTS_PER_BATCH // len(parameters)))
        by_pattern = self._sum_by_pattern(np.vstack(map_parallel(combine_fits, jobs)))
        by_class = contrasts @ np.log(-np.expm1(-self._compute_spacings(parameters)))
        return (by_pattern + np.pad(by_class, ((0, 0), (1, 1))).T[self.pattern_class])[self.row_pattern]

    def compute_row_scores(self, parameters: np.ndarray) -> np.ndarray:
        """Compute each row's unweighted gradient at one parameter vector, of shape (n_rows, n_parameters)."""
        odds = self._compute_odds(parameters[None], slice(None))[0]
        by_class = self._spacing_jacobian / np.expm1(self._compute_spacings(parameters[None])).T
        by_pattern = self._sum_by_pattern(self.binary_design * (odds / (1 + odds))[:, None])
        return (by_pattern + np.pad(by_class, ((1, 1), (0, 0)))[self.pattern_class])[self.row_pattern]

    def compute_index_derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Differentiate each row's unweighted log-likelihood with respect to its linear index x'b.

        A score test of one more column needs these quantities.

        Parameters
        ----------
        parameters : ndarray of shape (n_parameters,)

        Returns
        -------
        slope, curvature : ndarray of shape (n_rows,)
            The first derivative and the negative second derivative.
        cross_information : ndarray of shape (n_rows, n_parameters)
            The information between the index and each parameter.
        """
        odds, design = self._compute_odds(parameters[None], slice(None))[0], self.binary_design
        residuals, sign = odds / (1 + odds), -design[:, : self.n_thresholds].sum(axis=1)
        curvature = residuals / (1 + odds)
        by_term = np.column_stack([sign * residuals, curvature, design * (sign * curvature)[:, None]])
        by_row = self._sum_by_pattern(by_term)[self.row_pattern]
        return by_row[:, 0], by_row[:, 1], by_row[:, 2:]

    def maximize_loglik(
        self, free: np.ndarray, start: np.ndarray, tolerance: float, penalty: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit a batch of submodels by Newton's method with step halving.

        Parameters
        ----------
        free : bool ndarray of shape (n_fits, n_parameters)
            The parameters that each fit may change.
        start : ndarray of shape (n_fits, n_parameters)
            Initial values.
        tolerance : float
            A fit stops when the predicted gain of its next step is at most this. That step and its gain
            are then added without evaluation, which leaves a far smaller error.
        penalty : float
            Ridge penalty on the slopes.

        Returns
        -------
        parameters : ndarray of shape (n_fits, n_parameters)
        loglik : ndarray of shape (n_fits,)
            The penalized log-likelihood.
        """
        used = free.any(axis=0)
        if not used.all():  # the cost of the information is quadratic in the number of columns
            fits, reduced = np.zeros(start.shape), replace(self, binary_design=self.binary_design[:, used])
            fits[:, used], loglik = reduced.maximize_loglik(free[:, used], start[:, used], tolerance, penalty)
            return fits, loglik
        size = free.shape[1]
        ridge = np.r_[np.zeros(self.n_thresholds), np.full(size - self.n_thresholds, penalty)]

        def run_newton(job: slice) -> tuple[np.ndarray, np.ndarray]:
            """Run Newton's method on the fits in `job`, and return their parameters and log-likelihoods.

            Iteration stops at convergence or after `MAX_ITERATIONS`.
            """
            mask, current = free[job], start[job].copy()
            step, best = np.zeros(current.shape), np.full(len(current), -np.inf)
            predicted_gain, active = np.zeros(len(current)), np.arange(len(current))
            for _ in range(MAX_ITERATIONS):
                trial = current[active] + step[active]
                loglik, gradient, information = self.evaluate_loglik(trial)
                loglik -= trial**2 @ ridge / 2
                gradient -= trial * ridge
                improved = loglik >= best[active] - ASCENT_TOLERANCE * abs(self.null_loglik)
                moved, gradient = active[improved], gradient[improved]
                step[active[~improved]] /= 2
                current[moved], best[moved] = trial[improved], loglik[improved]
                direction = solve_masked(information[improved] + np.diag(ridge), gradient, mask[moved])
                predicted_gain[moved] = (direction * gradient).sum(axis=1) / 2
                step[moved] = limit_steps(direction)
                active = active[predicted_gain[active] > tolerance]
                if not len(active):
                    break
            converged = predicted_gain <= tolerance
            return current + step * converged[:, None], best + predicted_gain * converged

        parameters, logliks = zip(*map_parallel(run_newton, split_fits(free, 512)))
        return np.vstack(parameters), np.minimum(np.concatenate(logliks), 0.0)


def split_fits(free: np.ndarray, max_fits: int) -> list[slice]:
    """Split the rows of `free` (n_fits, n_parameters) into parallel jobs of 16 to `max_fits` fits.

    Within those bounds, a job has at most half of the fits and `ELEMENTS_PER_JOB` matrix entries. It returns
    one slice of rows per job.
    """
    job_size = min(max_fits, ELEMENTS_PER_JOB // free.shape[1] ** 2, (len(free) + 1) // 2)
    return make_batches(len(free), max(16, job_size))


def limit_steps(steps: np.ndarray) -> np.ndarray:
    """Scale down each row of `steps` so that no entry exceeds `MAX_STEP` in absolute value."""
    return steps / np.maximum(1, np.abs(steps).max(axis=1, keepdims=True) / MAX_STEP)


def damp_information(information: np.ndarray) -> np.ndarray:
    """Return a copy of the `information` matrices with each diagonal multiplied by 1 + `DAMPING`.

    This outweighs single-precision noise along collinear directions.
    """
    return information * (1 + DAMPING * np.eye(information.shape[-1]))


def mask_matrices(matrices: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Replace the rows and columns that are not `free` with those of the identity, and add a small ridge.

    Parameters
    ----------
    matrices : ndarray of shape (n_fits, n_parameters, n_parameters), or broadcastable to it
    free : bool ndarray of shape (n_fits, n_parameters)

    Returns
    -------
    ndarray of shape (n_fits, n_parameters, n_parameters)
    """
    both_free: np.ndarray = free[:, :, None] & free[:, None, :]
    system = matrices * both_free
    diagonal = np.arange(free.shape[1])
    system[:, diagonal, diagonal] += ~free + RIDGE * (1 + system[:, diagonal, diagonal])
    return system


def solve_masked(matrices: np.ndarray, vectors: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Solve a batch of linear systems for the `free` entries, and set the other entries to zero.

    `vectors`, `free` and the result have shape (n_fits, n_parameters). See `mask_matrices`.
    """
    return np.linalg.solve(mask_matrices(matrices, free), (vectors * free)[..., None])[..., 0]


def compute_exceedance_probabilities(thresholds: np.ndarray, linear_index: np.ndarray) -> np.ndarray:
    """Compute the probability that the outcome is above each threshold, given the linear index x'b.

    The result has shape (*linear_index.shape, n_thresholds).
    """
    return (1 + np.tanh((linear_index[..., None] - thresholds) / 2)) / 2

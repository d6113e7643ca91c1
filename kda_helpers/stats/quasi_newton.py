"""Approximate logit fits for many subsets of columns, without computing any subset's information matrix.

That matrix is most of the cost of Newton's method. The full model's matrix is the initial approximation,
and limited-memory BFGS corrects it from the gradients.

References
----------
Nocedal (1980), "Updating quasi-Newton matrices with limited storage".
"""

import numpy as np

from kda_helpers.stats.logit import LogitLikelihood, damp_information, limit_steps, mask_matrices, split_fits
from kda_helpers.stats.moments import divide_or_zero
from kda_helpers.stats.parallel import map_parallel

HISTORY_SIZE = 6
MAX_ITERATIONS = 40
# After a warm start the first step is small, so its predicted gain is accurate enough.
WARM_START_TOLERANCE_FACTOR = 100
ASCENT_TOLERANCE = 1e-6  # decrease attributed to float32 rounding, relative to the null log-likelihood
MIN_CURVATURE = 1e-9  # a secant pair with a smaller s'y is ignored
# In Nocedal's notation: the step s, the decrease in the gradient y, and rho = 1 / s'y.
Secant = tuple[np.ndarray, np.ndarray, np.ndarray]


def fit_subsets_lbfgs(
    likelihoods: list[LogitLikelihood],
    free: np.ndarray,
    full_parameters: np.ndarray,
    information: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit every subset of parameters to every likelihood, to a few decimals, by L-BFGS in single precision.

    Parameters
    ----------
    likelihoods : list of LogitLikelihood
        Likelihoods of similar data, such as imputations. The others start from the first one's solution.
    free : bool ndarray of shape (n_subsets, n_parameters)
        The parameters in each subset.
    full_parameters : ndarray of shape (n_parameters,)
        The full model's estimates.
    information : ndarray of shape (n_parameters, n_parameters)
        The full model's information matrix.
    tolerance : float
        A fit stops when the predicted gain in log-likelihood of its next step is at most this.

    Returns
    -------
    parameters : ndarray of shape (n_likelihoods, n_subsets, n_parameters)
    loglik : ndarray of shape (n_likelihoods, n_subsets)
    """
    first, *others = (likelihood.single_precision for likelihood in likelihoods)

    def fit_batch(job: slice) -> tuple[np.ndarray, np.ndarray]:
        """Fit the subsets in `job` to every likelihood, and return the parameters and log-likelihoods."""
        inverse = np.linalg.inv(mask_matrices(damp_information(information), free[job]))
        start = np.matvec(inverse, free[job] * (information @ full_parameters))
        fits = [_run_lbfgs(first, free[job], inverse, start, tolerance)]
        warm_start, warm_tolerance = fits[0][0], WARM_START_TOLERANCE_FACTOR * tolerance
        fits += [_run_lbfgs(other, free[job], inverse, warm_start, warm_tolerance) for other in others]
        return np.array([fit[0] for fit in fits]), np.array([fit[1] for fit in fits])

    parameters, logliks = zip(*map_parallel(fit_batch, split_fits(free, 256)))
    return np.concatenate(parameters, axis=1), np.minimum(np.concatenate(logliks, axis=1), 0.0)


def _run_lbfgs(
    likelihood: LogitLikelihood, free: np.ndarray, inverse: np.ndarray, start: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Maximize `likelihood` for each row of `free`, and return the parameters and log-likelihoods.

    `inverse` holds each fit's initial inverse information. The first step goes from the null model to
    `start`, so step halving also recovers from a bad start.
    """
    n_fits, history = len(free), list[Secant]()
    current, gradient = np.tile(likelihood.null_parameters, (n_fits, 1)), likelihood.null_gradient * free
    step, best = start - current, np.full(n_fits, likelihood.null_loglik)
    predicted_gain, active = np.full(n_fits, np.inf), np.arange(n_fits)
    for _ in range(MAX_ITERATIONS):
        trial = current[active] + step[active]
        loglik, trial_gradient, _ = likelihood.evaluate_loglik(trial, with_information=False)
        improved = loglik >= best[active] - ASCENT_TOLERANCE * abs(likelihood.null_loglik)
        moved = active[improved]
        s, y = np.zeros((2, *current.shape))
        s[moved], y[moved] = step[moved], gradient[moved] - trial_gradient[improved] * free[moved]
        current, gradient, best[moved] = current + s, gradient - y, loglik[improved]
        curvature = np.vecdot(s, y)
        rho = divide_or_zero(1.0, curvature * (curvature > MIN_CURVATURE))
        history = [*history, (s, y, rho)][-HISTORY_SIZE:]
        if 2 * len(moved) > n_fits:
            direction = _compute_direction(inverse, history, gradient)[moved]
        else:  # few fits remain, so copying their rows is cheaper than computing all
            remaining = [(s[moved], y[moved], rho[moved]) for s, y, rho in history]
            direction = _compute_direction(inverse[moved], remaining, gradient[moved])
        predicted_gain[moved] = np.vecdot(direction, gradient[moved]) / 2
        step[active[~improved]] /= 2
        step[moved] = limit_steps(direction)
        active = active[predicted_gain[active] > tolerance]
        if not len(active):
            break
    converged = predicted_gain <= tolerance
    return current + step * converged[:, None], best + np.where(converged, predicted_gain, 0)


def _compute_direction(inverse: np.ndarray, history: list[Secant], gradient: np.ndarray) -> np.ndarray:
    """Compute each fit's L-BFGS ascent direction by the two-loop recursion."""
    direction, alphas = gradient.copy(), []
    for s, y, rho in reversed(history):
        alphas.append(rho * np.vecdot(s, direction))
        direction -= alphas[-1][:, None] * y
    direction = np.matvec(inverse, direction)
    for (s, y, rho), alpha in zip(history, reversed(alphas)):
        direction += (alpha - rho * np.vecdot(y, direction))[:, None] * s
    return direction

"""Multiple imputation by chained equations, with predictive mean matching.

References
----------
van Buuren and Groothuis-Oudshoorn (2011), "mice: Multivariate imputation by chained equations in R".
"""

from collections.abc import Callable

import numpy as np

from kda_helpers.stats.moments import compute_center_and_scale, compute_matrix_power, make_group_slices

BURN_IN_SWEEPS = 6
NEIGHBOR_COUNT = 5  # nearest donors, of which one is drawn
MAX_DONORS = 4000
TIE_TOLERANCE = 1e-9  # donors whose predictions are this close are tied
MIN_LEVEL_PROBABILITY = 1e-9
MAX_FLOAT32_INTEGER = 2**20  # integers below this are stored in single precision
Arrays = list[np.ndarray]  # one array per variable
Initializer = Callable[[int, int], np.ndarray]
Fit = tuple[np.ndarray, np.ndarray]  # mean vector, precision matrix
Scaling = tuple[np.ndarray, np.ndarray]  # center, scale


class _Chain:
    """The state of the chained equations, in which each missing value holds its latest draw.

    `values` has one array per variable. `matrix` is the standardized design matrix of those values, and
    `slices` gives each variable's columns in it. `missing_rows` has a key for each incomplete variable.

    `initialize(index, size)` gives the starting values for the NaNs of variable `index`.
    """

    def __init__(
        self, columns: Arrays, n_levels: list[int], initialize: Initializer, scaling: Scaling | None = None
    ) -> None:
        self.n_levels = n_levels
        self.slices = make_group_slices([count - 1 if count else 1 for count in n_levels])
        missing_rows = (np.flatnonzero(np.isnan(column)) for column in columns)
        self.missing_rows = {index: rows for index, rows in enumerate(missing_rows) if len(rows)}
        self.values = list(columns)
        for index, rows in self.missing_rows.items():
            self.values[index] = columns[index].copy()
            self.values[index][rows] = initialize(index, len(rows))
        matrix = np.hstack([self._encode(i, values) for i, values in enumerate(self.values)], dtype=float)
        self.center, self.scale = self.scaling = scaling or compute_center_and_scale(matrix)
        self.matrix = (matrix - self.center) / self.scale

    def _encode(self, index: int, values: np.ndarray) -> np.ndarray:
        """Encode values of variable `index` as design columns: dummies for a category, else one column."""
        n_levels = self.n_levels[index]
        return values[:, None] == np.arange(1, n_levels) if n_levels else values[:, None]

    def fit(self, weights: np.ndarray) -> Fit:
        """Return the weighted column means of `matrix` and the inverse of its ridge-regularized covariance.

        Together they determine the regression of each column on the others.
        """
        weights = weights / weights.sum()
        mean = weights @ self.matrix
        cov = (self.matrix.T * weights) @ self.matrix - np.outer(mean, mean)
        return mean, compute_matrix_power(cov + np.eye(len(cov)) * len(cov) / len(self.matrix) / 20, -1)

    def predict(self, rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Return `matrix[rows] @ coefficients`: the linear predictions for the row indices `rows`."""
        if 4 * len(rows) > len(self.matrix):  # copying this many rows costs more than the full product
            return (self.matrix @ coefficients)[rows]
        return self.matrix[rows] @ coefficients

    def _impute_variable(
        self, index: int, fit: Fit, pool: _Chain, donors: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Redraw the missing values of variable `index` from its regression on the other variables.

        A category is drawn from its predicted probabilities. A number is copied from one of the rows
        `donors` of `pool`.
        """
        mean, precision = fit
        rows, span = self.missing_rows[index], self.slices[index]
        pivot, cross = precision[span, span], precision[span]
        coefficients = -(cross / pivot if len(pivot) == 1 else np.linalg.solve(pivot, cross)).T
        coefficients[span] = 0
        predicted = self.matrix[rows] @ coefficients
        if self.n_levels[index]:
            predicted -= mean @ coefficients
            values = _draw_levels((predicted + mean[span]) * self.scale[span] + self.center[span], rng)
        else:
            donors = rng.permutation(donors if len(donors) <= MAX_DONORS else rng.choice(donors, MAX_DONORS))
            matches = _match_donors(pool.predict(donors, coefficients[:, 0]), predicted[:, 0], rng)
            values = pool.values[index][donors[matches]]
        self.values[index][rows] = values
        self.matrix[rows, span] = (self._encode(index, values) - self.center[span]) / self.scale[span]

    def run(
        self, count: int, fitter: Callable[[int], Fit], pool: _Chain, donors: Arrays, rng: np.random.Generator
    ) -> dict[int, np.ndarray]:
        """Run the burn-in, then record an imputation every second sweep over the incomplete variables.

        `fitter(imputation)` supplies each sweep's fit, and `donors` are rows of `pool`. The result maps
        each incomplete variable's index to an array of shape (count, n_rows).
        """
        imputed = {index: np.empty((count, len(self.matrix))) for index in self.missing_rows}
        for step in range(BURN_IN_SWEEPS + 2 * count - 1):
            imputation = max(0, (step - BURN_IN_SWEEPS + 1) // 2)
            fit = fitter(imputation)
            for index, draws in imputed.items():
                self._impute_variable(index, fit, pool, donors[index], rng)
                draws[imputation] = self.values[index]
        return imputed


def impute_columns(
    columns: Arrays,
    n_levels: list[int],
    donors: Arrays,
    weights: np.ndarray,
    respondents: np.ndarray,
    n_imputations: int,
    rng: np.random.Generator,
) -> Arrays:
    """Impute each column's NaNs `n_imputations` times from all the other columns.

    Numbers are copied from donors with similar predictions, so they stay on the scale. Each sweep refits
    under Bayesian bootstrap weights, so the imputations also reflect the uncertainty of the parameters.

    Parameters
    ----------
    columns : list of ndarray of shape (n_rows,)
        Numbers, or category codes from 0. They are not modified.
    n_levels : list of int
        Number of levels of each categorical column, and 0 for a numeric one.
    donors : list of ndarray
        For each column, the indices of the rows whose values may be copied.
    weights, respondents : ndarray of shape (n_rows,)
        Each row's weight and respondent code. A respondent's rows share one bootstrap weight.
    n_imputations : int
    rng : Generator

    Returns
    -------
    list of ndarray
        Shape (n_imputations, n_rows) for a column with NaNs. A complete column is returned as given.
    """
    chain = _Chain(columns, n_levels, lambda index, size: columns[index][rng.choice(donors[index], size)])

    def fit_bootstrap(_: int) -> Fit:
        """Refit the chain's current values under new Bayesian bootstrap weights."""
        return chain.fit(weights * rng.exponential(size=respondents.max() + 1)[respondents])

    imputed = chain.run(n_imputations, fit_bootstrap, chain, donors, rng)
    return [_cast_integers(imputed.pop(i)) if i in imputed else column for i, column in enumerate(columns)]


def _cast_integers(draws: np.ndarray) -> np.ndarray:
    """Return `draws` as float32 if its first row has only integers below `MAX_FLOAT32_INTEGER`.

    Otherwise return it unchanged. The cast halves the memory of the imputed values.
    """
    is_integer = np.abs(draws[0]).max() < MAX_FLOAT32_INTEGER and not (draws[0] % 1).any()
    return draws.astype(np.float32) if is_integer else draws


class ChunkImputer:
    """An imputer for the chunks of a large file, fitted once to rows that are already imputed.

    Parameters
    ----------
    imputations : list of list of ndarray of shape (n_rows,)
        The training rows' complete columns, for each imputation.
    n_levels, donors, weights
        As in `impute_columns`, for the training rows.
    """

    def __init__(
        self, imputations: list[Arrays], n_levels: list[int], donors: Arrays, weights: np.ndarray
    ) -> None:
        def build_chain(columns: Arrays, scaling: Scaling | None = None) -> _Chain:
            """Build the design matrix of complete columns, which need no initial values."""
            return _Chain(columns, n_levels, lambda _, size: np.zeros(size), scaling)

        self.pool, self.donors = build_chain(imputations[0]), donors
        self.fits = [build_chain(columns, self.pool.scaling).fit(weights) for columns in imputations]

    def impute_chunk(self, columns: Arrays, n_imputations: int, rng: np.random.Generator) -> Arrays:
        """Impute the NaNs in `columns` `n_imputations` times, from the training fits and donors.

        Returns one array per column: of shape (n_imputations, n_rows) if it had NaNs, else the column as
        given.
        """
        pool, rows = self.pool, np.flatnonzero(np.any([np.isnan(column) for column in columns], axis=0))

        def draw_initial(index: int, size: int) -> np.ndarray:
            """Draw `size` values of variable `index` at random from its donors."""
            return pool.values[index][rng.choice(self.donors[index], size)]

        chain = _Chain([column[rows] for column in columns], pool.n_levels, draw_initial, pool.scaling)
        draws_by_index = chain.run(n_imputations, lambda i: self.fits[i], pool, self.donors, rng)
        imputed = list(columns)
        for index, draws in draws_by_index.items():
            imputed[index] = np.tile(columns[index], (n_imputations, 1))
            imputed[index][:, rows] = draws
        return imputed


def _match_donors(donor_means: np.ndarray, target_means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw, for each of `target_means`, the index of one of the `NEIGHBOR_COUNT` nearest `donor_means`."""
    # The offset keeps ties in order, as a stable sort would at several times the cost.
    order = np.argsort(donor_means + 1e-13 * np.arange(len(donor_means)))
    ranked, radius = donor_means[order], NEIGHBOR_COUNT // 2
    nearest = np.searchsorted((ranked[1:] + ranked[:-1]) / 2, target_means)
    # All the donors that tie with the nearest are eligible. Binary drivers give many such ties.
    start = np.minimum(np.searchsorted(ranked, ranked[nearest] - TIE_TOLERANCE), nearest - radius)
    stop = np.maximum(np.searchsorted(ranked, ranked[nearest] + TIE_TOLERANCE), nearest + radius + 1)
    return order[rng.integers(np.maximum(start, 0), np.minimum(stop, len(order)))]


def _draw_levels(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a category code per row from `probabilities` (n_rows, n_levels - 1), which omits level 0."""
    all_levels = np.column_stack([1 - probabilities.sum(axis=1), probabilities])
    cumulative = np.clip(all_levels, MIN_LEVEL_PROBABILITY, None).cumsum(axis=1)
    return (cumulative < rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1).astype(float)

"""Sequential gains in R² along orderings of the players, for sampled Shapley values.

A player is a group of design columns. Its gain is the explained variance that it adds to the players before
it. One Cholesky factorization gives all the gains of one ordering.
"""

from collections.abc import Iterator

import numpy as np

from kda_helpers.stats.moments import compute_matrix_power, get_upper_indices, make_group_slices
from kda_helpers.stats.parallel import ELEMENTS_PER_BATCH, make_batches, map_parallel

Basis = tuple[np.ndarray, np.ndarray]  # column order, orthonormal basis
RIDGE = 1e-10
PRECISION_RIDGE = 1e-6  # keeps the inverse covariance of collinear columns factorizable
# The outcome's diagonal entry does not affect the gains. A huge one lets a perfect fit factorize.
OUTCOME_RIDGE = 1e30


def draw_balanced_orderings(players: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a random Latin square of `players`, with each row followed by its reverse.

    Every player takes every position twice, which removes most of the sampling error.

    Returns
    -------
    ndarray of shape (2 * n_players, n_players)
    """
    count = len(players)
    square = rng.permutation(players)[(rng.permutation(count) + np.arange(count)[:, None]) % count]
    return np.stack([square, square[:, ::-1]], axis=1).reshape(-1, count)


def draw_mirrored_orderings(players: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a random Latin square of `players` whose rows come in pairs that are each other's reverse.

    This takes half as many orderings as `draw_balanced_orderings`. An odd number of players is padded with
    a dummy player, which is then removed.

    Returns
    -------
    ndarray of shape (2 * ceil(n_players / 2), n_players)
    """
    half = (len(players) + 1) // 2
    first_half = rng.permutation(half) + half * rng.integers(2, size=half)
    first_row = np.r_[first_half, first_half[::-1] + half]
    rows = rng.permutation(2 * half)[(first_row + np.arange(half)[:, None]) % (2 * half)]
    rows = players[rows[rows < len(players)].reshape(half, -1)]
    return np.stack([rows, rows[:, ::-1]], axis=1).reshape(2 * half, -1)


def _sort_columns(group_sizes: list[int], orderings: np.ndarray) -> np.ndarray:
    """Convert orderings of players (n_orderings, n_players) to orderings of their design columns."""
    column_ranks = np.repeat(np.argsort(orderings, axis=1), group_sizes, axis=1)
    return np.argsort(column_ranks, axis=1, kind="stable")


def compute_ordering_gains(cov: np.ndarray, group_sizes: list[int], orderings: np.ndarray) -> np.ndarray:
    """Compute the outcome variance that each player adds to its predecessors in each ordering.

    Parameters
    ----------
    cov : ndarray of shape (n_batches, n_columns + 1, n_columns + 1)
        Covariances of the design columns, with the outcome last.
    group_sizes : list of int
        Number of columns of each player.
    orderings : ndarray of shape (n_orderings, n_players)
        Player indices in order of entry.

    Returns
    -------
    ndarray of shape (n_batches, n_orderings, n_players)
        The last axis is indexed by player, not by position.
    """
    dim, columns = cov.shape[-1], _sort_columns(group_sizes, orderings)
    positions = np.argsort(columns, axis=1)
    columns = np.column_stack([columns, np.full(len(columns), dim - 1)])
    starts = np.cumsum([0, *group_sizes[:-1]])
    ridged = (cov + np.diag([RIDGE] * (dim - 1) + [OUTCOME_RIDGE])).reshape(len(cov), -1)

    def compute_gains(job: slice) -> np.ndarray:
        """Compute the variance that each player adds to its predecessors, for the orderings in `job`.

        The result has shape (n_batches, n_job_orderings, n_players).
        """
        orders = columns[job]
        gains = np.empty((len(cov), len(orders), dim - 1))
        for batch in make_batches(len(orders), ELEMENTS_PER_BATCH // (len(cov) * dim**2)):
            indices = orders[batch, :, None] * dim + orders[batch, None, :]
            for part in make_batches(len(cov), ELEMENTS_PER_BATCH // dim**2):
                gains[part, batch] = np.linalg.cholesky(ridged[part].take(indices, axis=1))[..., -1, :-1] ** 2
        return np.add.reduceat(np.take_along_axis(gains, positions[None, job], axis=2), starts, axis=2)

    jobs = make_batches(len(orderings), 32 * ELEMENTS_PER_BATCH // (len(cov) * dim**2))
    return np.concatenate(map_parallel(compute_gains, jobs), axis=1)


def _iter_bases(cov: np.ndarray, group_sizes: list[int], orderings: np.ndarray) -> Iterator[Basis]:
    """Yield, for each ordering, the column order and its Gram-Schmidt basis under `cov`.

    Row i of the basis holds the coefficients of the i-th column's residual on its predecessors, scaled to
    unit variance. Leading columns that belong to no player are controls, and always come first.
    """
    n_controls = len(cov) - sum(group_sizes)
    precision = compute_matrix_power(cov + PRECISION_RIDGE * np.eye(len(cov)), -1)
    for columns in _sort_columns(group_sizes, orderings):
        order = np.r_[:n_controls, n_controls + columns]
        # The inverse of a Cholesky factor is, in reverse order, the factor of the inverse.
        factor = np.linalg.cholesky(precision[order[::-1]][:, order[::-1]])
        yield order, factor[np.argsort(order[::-1])].T[::-1]


def compute_mean_gains(
    cov: np.ndarray, outcome_cov: np.ndarray, group_sizes: list[int], orderings: np.ndarray
) -> np.ndarray:
    """Compute each player's mean gain over `orderings`, for many outcomes that share the design columns.

    Parameters
    ----------
    cov : ndarray of shape (n_columns, n_columns)
        Covariances of the design columns, with any controls first.
    outcome_cov : ndarray of shape (n_outcomes, n_columns)
        Each outcome's covariances with those columns.
    group_sizes, orderings
        As in `compute_ordering_gains`.

    Returns
    -------
    ndarray of shape (n_outcomes, n_players)
    """
    n_controls, gains = len(cov) - sum(group_sizes), np.zeros((len(outcome_cov), sum(group_sizes)))
    for order, basis in _iter_bases(cov, group_sizes, orderings):
        gains += (outcome_cov @ basis[np.argsort(order)[n_controls:]].T) ** 2
    return np.add.reduceat(gains, np.cumsum([0, *group_sizes[:-1]]), axis=1) / len(orderings)


def compute_gain_gradients(cov: np.ndarray, group_sizes: list[int], orderings: np.ndarray) -> np.ndarray:
    """Differentiate each player's mean gain with respect to each distinct entry of the covariance.

    A gain is a decrease in the squared residual: (before - after)(before + after). The regression
    coefficients are at an optimum, so to first order they are constant.

    Parameters
    ----------
    cov : ndarray of shape (n_columns + 1, n_columns + 1)
        Covariances of the design columns, with any controls first and the outcome last.
    group_sizes, orderings
        As in `compute_ordering_gains`.

    Returns
    -------
    ndarray of shape (n_players, n_packed)
        Derivatives with respect to the upper triangle of `cov`, in packed order.
    """
    dim, upper = len(cov), get_upper_indices(len(cov))
    gradients = np.zeros((len(group_sizes), len(upper)))
    bases = _iter_bases(cov[:-1, :-1], group_sizes, orderings)
    for batch in make_batches(len(orderings), max(32, 8 * ELEMENTS_PER_BATCH // dim**2)):
        # The coefficients of (before - after) and (before + after), by entering column and ordering.
        decreases, sums = np.zeros((2, dim - 1, len(orderings[batch]), dim), dtype=np.float32)
        sums[..., -1] = 2
        for index, (order, basis) in zip(range(decreases.shape[1]), bases):
            steps = basis * (basis @ cov[:-1, -1])[:, None]
            decreases[order, index, :-1], sums[order, index, :-1] = steps, steps - 2 * steps.cumsum(axis=0)
        for player, columns in enumerate(make_group_slices(group_sizes, dim - 1 - sum(group_sizes))):
            product = decreases[columns].reshape(-1, dim).T @ sums[columns].reshape(-1, dim)
            gradients[player] += (product + product.T).take(upper)
    gradients[:, upper % (dim + 1) == 0] /= 2  # the diagonal was counted twice
    return gradients / len(orderings)


def find_prefix_subsets(orderings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the distinct subsets of players that are prefixes of `orderings` (n_orderings, n_players).

    Returns
    -------
    subsets : bool ndarray of shape (n_subsets, n_players)
    indices : ndarray of shape (n_orderings, n_players + 1)
        Entry [i, k] is the row of `subsets` that holds the first k players of ordering i.
    """
    n_players = orderings.shape[1]
    masks = np.argsort(orderings, axis=1)[:, None, :] < np.arange(n_players + 1)[:, None]
    subsets, indices = np.unique(masks.reshape(-1, n_players), axis=0, return_inverse=True)
    return subsets, indices.reshape(len(orderings), n_players + 1)

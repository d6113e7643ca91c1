"""R² for every subset of players, without a separate solve for each, and the dominance statistics from it.

A player is a group of design columns. Players are eliminated one at a time from a batch of residual
covariance matrices. Each step keeps the batch (player excluded) and appends a copy with the player
regressed out (player included), so for p players the total cost is a small constant times 2^p.
Bit i of a subset's index is set if it contains player i.

References
----------
Budescu (1993), "Dominance analysis: a new approach to the problem of relative importance of predictors in
multiple regression".
"""

from functools import cache
from math import comb

import numpy as np

from kda_helpers.stats.moments import RANK_TOLERANCE, make_group_slices
from kda_helpers.stats.parallel import make_batches, map_parallel

# A batch of upper triangles: entry i holds row i from the diagonal on, with shape (dim - i, n_batches).
Triangles = list[np.ndarray]
SUBSETS_PER_BATCH = 2**18  # sized for the CPU cache
MAX_INNER_PLAYERS = 8  # players that are eliminated within each batch
MAX_PLAYERS_PER_JOB = 22
DOMINANCE_TOLERANCE = 1e-14  # a smaller difference in gain is a tie


def _sweep_players(rows: Triangles, group_sizes: list[int]) -> Triangles:
    """Compute the other columns' residual covariances given each subset of the leading players.

    The batch axis doubles with each entry of `group_sizes`.
    """
    size = rows[0].shape[1]
    # Each row is allocated once, at the size that it has when its player is eliminated.
    doublings = [player for player, n_columns in enumerate(group_sizes) for _ in range(n_columns)]
    doublings += [len(group_sizes)] * (len(rows) - len(doublings))
    buffers = [np.empty((len(row), size << count)) for row, count in zip(rows, doublings)]
    for buffer, row in zip(buffers, rows):
        buffer[:, :size] = row
    for n_columns in group_sizes:
        pivots, buffers = buffers[:n_columns], buffers[n_columns:]
        sources = [row[:, :size] for row in buffers]
        targets = [row[:, size : 2 * size] for row in buffers]
        for column, pivot in enumerate(pivots):
            factors = pivot[1:] / np.where(pivot[0] > RANK_TOLERANCE, pivot[0], np.inf)
            later = pivots[column + 1 :]
            for offset, (source, target) in enumerate(zip(later + sources, later + targets)):
                scratch = None if source is target else target
                update = np.multiply(pivot[offset + 1 :], factors[offset], out=scratch)
                np.subtract(source, update, out=target)
            sources = targets
        size *= 2
    return buffers


def _compute_residual_variances(rows: Triangles, group_sizes: list[int]) -> np.ndarray:
    """Compute the outcome's residual variance after regression on each subset of the column groups.

    `rows` holds the covariances' upper triangles. The result has shape (2**len(group_sizes), n_batches).
    """
    return _sweep_players(rows, group_sizes)[0].reshape(2 ** len(group_sizes), -1)


def reorder_players(cov: np.ndarray, group_sizes: list[int], players: np.ndarray | list[int]) -> np.ndarray:
    """Select the rows and columns of `cov` for `players`, in that order, followed by the outcome's.

    `cov` has shape (..., n_columns + 1, n_columns + 1), with the outcome last.
    """
    slices = make_group_slices(group_sizes)
    columns = np.concatenate([*(np.r_[slices[player]] for player in players), [cov.shape[-1] - 1]])
    return cov[..., columns, :][..., columns]


def _prepare_elimination(cov: np.ndarray, group_sizes: list[int]) -> tuple[Triangles, list[int], np.ndarray]:
    """Sort the players by decreasing column count, which is cheapest since the batch doubles with each.

    Returns the sorted covariances as triangles, the sorted group sizes, and each player's new position.
    """
    order = np.argsort(np.negative(group_sizes), kind="stable")
    cov = reorder_players(cov, group_sizes, order)
    rows = [cov[:, row, row:].T for row in range(cov.shape[1])]
    return rows, [group_sizes[player] for player in order], np.argsort(order)


def compute_subset_fits(cov: np.ndarray, group_sizes: list[int]) -> np.ndarray:
    """Compute the outcome variance that each subset of players explains.

    Parameters
    ----------
    cov : ndarray of shape (n_batches, n_columns + 1, n_columns + 1)
        Covariances of the design columns, with the outcome last.
    group_sizes : list of int
        Number of columns of each player.

    Returns
    -------
    ndarray of shape (2**n_players, n_batches)
        R², if the outcome has unit variance.
    """
    rows, sizes, positions = _prepare_elimination(cov, group_sizes)
    residual = _compute_residual_variances(rows, sizes)
    # With one axis per player, a transpose restores the original bit order.
    fits = (residual[0] - residual).reshape(*[2] * len(sizes), -1)
    return fits.transpose(*(len(sizes) - 1 - positions)[::-1], -1).reshape(residual.shape)


@cache
def get_subset_masks(n_players: int) -> np.ndarray:
    """Return the membership mask of every subset, of shape (2**n_players, n_players)."""
    return (np.arange(2**n_players)[:, None] >> np.arange(n_players) & 1).astype(bool)


@cache
def _get_size_indicators(n_players: int) -> np.ndarray:
    """Return the one-hot encoding of every subset's size, of shape (2**n_players, n_players + 1)."""
    return np.eye(n_players + 1)[get_subset_masks(n_players).sum(axis=1)]


@cache
def get_shapley_weights(n_players: int) -> np.ndarray:
    """Return the (n_players, 2**n_players) matrix that maps all the subsets' fits to Shapley values."""
    masks = get_subset_masks(n_players)
    sizes = masks.sum(axis=1)
    weights = np.array([1 / (n_players * comb(n_players - 1, size)) for size in range(n_players)] + [0.0])
    return np.where(masks.T, weights[sizes - 1], -weights[sizes])


def _sum_by_player_and_size(partial_sums: np.ndarray, n_players: int) -> np.ndarray:
    """Aggregate sums by subset into sums by player and total subset size.

    `partial_sums[s, k]` covers the subsets made of subset s of these `n_players` and k other players.
    Row i of the result covers the subsets that contain player i, and the last row covers all subsets.
    """
    membership = np.column_stack([get_subset_masks(n_players), np.ones(2**n_players)])
    n_sizes = partial_sums.shape[1]
    sums = np.zeros((n_players + 1, n_players + n_sizes))
    for size, has_size in enumerate(_get_size_indicators(n_players).T > 0):
        sums[:, size : size + n_sizes] += membership[has_size].T @ partial_sums[has_size]
    return sums


def _sum_residual_variances(rows: Triangles, group_sizes: list[int], max_players: int) -> np.ndarray:
    """Sum the outcome's residual variance over all subsets of players (column groups), by subset size.

    Entry [i, k] covers the subsets of size k that contain player i, and the last row covers all subsets. With
    more than `max_players` players, the work is split recursively into parallel jobs.
    """
    if len(group_sizes) > max_players:
        branches = _sweep_players(rows, group_sizes[:1])
        jobs = [[row[:, [branch]] for row in branches] for branch in (0, 1)]
        sums = map_parallel(lambda job: _sum_residual_variances(job, group_sizes[1:], max_players), jobs)
        excluded, included = np.pad(sums[0], ((0, 0), (0, 1))), np.pad(sums[1], ((0, 0), (1, 0)))
        return np.vstack([included[-1], excluded + included])
    n_inner = min(MAX_INNER_PLAYERS, len(group_sizes))
    n_outer = len(group_sizes) - n_inner
    branches = _sweep_players(rows, group_sizes[:n_outer])
    by_outer, by_inner = np.empty((2**n_outer, n_inner + 1)), np.zeros((2**n_inner, n_outer + 1))
    for batch in make_batches(2**n_outer, SUBSETS_PER_BATCH >> n_inner):
        residual = _compute_residual_variances([row[:, batch] for row in branches], group_sizes[n_outer:])
        by_outer[batch] = residual.T @ _get_size_indicators(n_inner)
        by_inner += residual @ _get_size_indicators(n_outer)[batch]
    outer_sums = _sum_by_player_and_size(by_outer, n_outer)
    return np.vstack([outer_sums[:-1], _sum_by_player_and_size(by_inner, n_inner)])


def _convert_sums_to_gains(sums: np.ndarray) -> np.ndarray:
    """Convert `sums` of subset fits, from `_sum_by_player_and_size`, to an (n_players, n_players) matrix.

    Entry [i, k] is the mean change in fit when player i joins a subset of k other players.
    """
    n_players = len(sums) - 1
    subset_counts = np.array([comb(n_players - 1, size) for size in range(n_players)])
    with_player, without_player = sums[:-1], sums[-1] - sums[:-1]
    return (with_player[:, 1:] - without_player[:, :-1]) / subset_counts


def compute_conditional_dominance(
    cov: np.ndarray, group_sizes: list[int], max_players: int = MAX_PLAYERS_PER_JOB
) -> np.ndarray:
    """Compute each player's mean gain in explained variance, by the size of the subset that it joins.

    Memory use does not grow with 2**n_players.

    Parameters
    ----------
    cov : ndarray of shape (n_columns + 1, n_columns + 1)
        Covariances of the design columns, with the outcome last.
    group_sizes : list of int
        Number of columns of each player.
    max_players : int
        A game with more players is split into parallel jobs.

    Returns
    -------
    ndarray of shape (n_players, n_players)
        Entry [i, k] is player i's mean gain on joining k others. The row means are the Shapley values.
    """
    rows, sizes, positions = _prepare_elimination(cov[None], group_sizes)
    return -_convert_sums_to_gains(_sum_residual_variances(rows, sizes, max_players))[positions]


def average_gains_by_size(fits: np.ndarray, n_players: int) -> np.ndarray:
    """Compute the conditional dominance matrix from `fits`, the R² of all 2**n_players subsets.

    Entry [i, k] is the mean increase in R² when player i joins a subset of k other players.
    """
    return _convert_sums_to_gains(_sum_by_player_and_size(fits[:, None], n_players))


def compute_complete_dominance(fits: np.ndarray, conditional: np.ndarray) -> np.ndarray:
    """Find the pairs of players in which one adds more than the other to every subset of the rest.

    Parameters
    ----------
    fits : ndarray of shape (2**n_players,)
        Each subset's fit.
    conditional : ndarray of shape (n_players, n_players)
        Conditional dominance. It is a necessary condition, so it screens the pairs.

    Returns
    -------
    bool ndarray of shape (n_players, n_players)
        Entry [i, j] is true if player i completely dominates player j.
    """
    by_membership = fits.reshape((2,) * len(conditional)).T
    dominates = (conditional[:, None] > conditional[None] + DOMINANCE_TOLERANCE).all(axis=2)
    for i, j in np.argwhere(dominates):
        pair = np.moveaxis(by_membership, (i, j), (0, 1))
        dominates[i, j] = (pair[1, 0] > pair[0, 1]).all()
    return dominates

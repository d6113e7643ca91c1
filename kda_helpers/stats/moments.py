"""Weighted moments from sums that are additive over blocks of rows, and linear algebra on covariances.

A packed symmetric matrix is its upper triangle in row-major order. A player is a group of adjacent design
columns that enter a model together, such as a category's dummies. `group_sizes` gives their column counts.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from kda_helpers.stats.parallel import ELEMENTS_PER_BATCH, make_batches

MIN_VARIANCE = 1e-12  # a smaller variance of standardized data is rounding error
RANK_TOLERANCE = 1e-10  # a smaller relative eigenvalue or pivot indicates linear dependence
RIDGE = 1e-13


@dataclass(frozen=True)
class Moments:
    """The weighted first and second moments of a batch of samples.

    Attributes
    ----------
    mean, sd : ndarray of shape (n_batches, n_columns)
    corr : ndarray of shape (n_batches, n_columns, n_columns)
    weight : ndarray of shape (n_batches,)
        Each sample's total weight.
    """

    mean: np.ndarray
    sd: np.ndarray
    corr: np.ndarray
    weight: np.ndarray

    @property
    def cov(self) -> np.ndarray:
        """The covariance matrices, of shape (n_batches, n_columns, n_columns)."""
        return self.corr * self.sd[:, :, None] * self.sd[:, None, :]


def compute_center_and_scale(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute each column's unweighted mean and standard deviation, for standardization.

    Sums of products of standardized columns lose no precision to cancellation.

    Parameters
    ----------
    columns : ndarray of shape (n_rows, n_columns)

    Returns
    -------
    center, scale : ndarray of shape (n_columns,)
        A constant column gets its exact value and a scale of 1.
    """
    center, ranges = columns.mean(axis=0), np.ptp(columns, axis=0)
    # One column at a time fits the CPU cache. Dividing by its range prevents overflow in the squares.
    scaled = ((column - mean) / (extent or 1.0) for column, mean, extent in zip(columns.T, center, ranges))
    scale = ranges * np.sqrt([np.einsum("i,i", column, column) / len(column) for column in scaled])
    return np.where(ranges > 0, center, columns[0]), np.where(ranges > 0, scale, 1.0)


def compute_block_sums(
    standardized: np.ndarray, weights: np.ndarray, blocks: np.ndarray | None, n_blocks: int
) -> np.ndarray:
    """Compute each block's weighted cross-products of a constant and the columns.

    Parameters
    ----------
    standardized : ndarray of shape (n_rows, n_columns)
    weights : ndarray of shape (n_rows,)
    blocks : ndarray of shape (n_rows,) or None
        Each row's block code, below 2**16. With None, all rows form one block.
    n_blocks : int

    Returns
    -------
    ndarray of shape (n_blocks, n_packed)
        Packed matrices of order n_columns + 1, with the constant first.
    """
    rows = np.empty((len(weights), standardized.shape[1] + 1), order="F")
    rows[:, 0] = np.sqrt(weights)
    np.multiply(standardized, rows[:, :1], out=rows[:, 1:])
    dim, upper = rows.shape[1], get_upper_indices(rows.shape[1])
    if blocks is None:
        return (rows.T @ rows).take(upper)[None]
    order = np.argsort(blocks.astype(np.uint16), kind="stable")
    sizes = np.bincount(blocks, minlength=n_blocks)
    starts, sums = sizes.cumsum() - sizes, np.zeros((n_blocks, len(upper)))
    for size in np.unique(sizes[sizes > 0]):
        same_size = np.flatnonzero(sizes == size)
        for batch in make_batches(len(same_size), ELEMENTS_PER_BATCH // (dim * max(dim, size))):
            row_indices = order[starts[same_size[batch], None] + np.arange(size)]
            stacked = rows.T.take(row_indices, axis=1).swapaxes(0, 1)
            # The copy avoids NumPy's symmetric product, whose setup is slow for a few rows.
            products = stacked @ (stacked.mT.copy() if size < dim else stacked.mT)
            sums[same_size[batch]] = products.reshape(len(stacked), -1).take(upper, axis=1)
    return sums


@cache
def get_upper_indices(dim: int) -> np.ndarray:
    """Return the flat indices of the upper triangle of a `dim` by `dim` matrix, in packed order."""
    return np.ravel_multi_index(np.triu_indices(dim), (dim, dim))


@cache
def _get_packed_indices(n_packed: int) -> np.ndarray:
    """Return the symmetric matrix that holds each entry's index in a packed vector of length `n_packed`."""
    dim = int(np.sqrt(2 * n_packed))
    indices = np.zeros((dim, dim), dtype=np.intp)
    indices[np.triu_indices(dim)] = np.arange(n_packed)
    return np.maximum(indices, indices.T)


def unpack_symmetric(packed: np.ndarray) -> np.ndarray:
    """Expand upper triangles of shape (..., n_packed) to symmetric matrices of shape (..., dim, dim)."""
    return packed.take(_get_packed_indices(packed.shape[-1]), axis=-1)


def compute_moments(sums: np.ndarray, center: np.ndarray, scale: np.ndarray) -> Moments:
    """Compute means, standard deviations and correlations from packed cross-products.

    Parameters
    ----------
    sums : ndarray of shape (n_batches, n_packed)
        Totals of rows of `compute_block_sums`.
    center, scale : ndarray of shape (n_columns,)
        The standardization that was applied to the columns.

    Returns
    -------
    Moments
        In the original units. A constant column has zero correlation with every other column.
    """
    weight = sums[:, 0]
    products = unpack_symmetric(sums / np.where(weight > 0, weight, 1.0)[:, None])
    mean = products[:, 0, 1:]
    corr = products[:, 1:, 1:] - mean[:, :, None] * mean[:, None, :]
    diagonal = np.arange(corr.shape[1])
    variance = corr[:, diagonal, diagonal]
    sd = np.sqrt(np.where(variance > MIN_VARIANCE, variance, 0.0))
    inverse_sd = divide_or_zero(1.0, sd)
    corr *= inverse_sd[:, :, None]
    corr *= inverse_sd[:, None, :]
    corr[:, diagonal, diagonal] = 1.0
    return Moments(center + mean * scale, sd * scale, corr, weight)


def divide_or_zero(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """Divide elementwise with broadcasting, giving zero where `denominator` is zero."""
    numerator, denominator = np.broadcast_arrays(numerator, denominator)
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator != 0)


def compute_matrix_power(matrix: np.ndarray, power: float) -> np.ndarray:
    """Raise positive semidefinite matrices of shape (..., dim, dim) to a real power.

    Eigenvalues below `RANK_TOLERANCE` times the largest are dropped, so `power=-1` gives the pseudoinverse.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    is_positive = eigenvalues > RANK_TOLERANCE * np.maximum(eigenvalues[..., -1:], 1e-300)
    powers = np.where(is_positive, np.where(is_positive, eigenvalues, 1.0) ** power, 0.0)
    return (eigenvectors * powers[..., None, :]) @ eigenvectors.mT


def compute_partial_covariance(cov: np.ndarray, n_controls: int) -> np.ndarray:
    """Compute the covariance of the other columns after regressing out the first `n_controls`.

    Parameters
    ----------
    cov : ndarray of shape (..., dim, dim)
    n_controls : int

    Returns
    -------
    ndarray of shape (..., dim - n_controls, dim - n_controls)
        The Schur complement of the controls' block.
    """
    if not n_controls:
        return cov
    cross = cov[..., :n_controls, n_controls:]
    inverse = compute_matrix_power(cov[..., :n_controls, :n_controls], -1)
    return cov[..., n_controls:, n_controls:] - cross.mT @ inverse @ cross


def solve_least_squares(cov: np.ndarray) -> np.ndarray:
    """Compute the coefficients of the regression of the last column on the others.

    Parameters
    ----------
    cov : ndarray of shape (..., n_columns + 1, n_columns + 1)

    Returns
    -------
    ndarray of shape (..., n_columns)
        The minimum-norm solution, in which duplicate columns share a coefficient equally.
    """
    return (compute_matrix_power(cov[..., :-1, :-1], -1) @ cov[..., :-1, -1:])[..., 0]


def make_group_slices(group_sizes: list[int], start: int = 0) -> list[slice]:
    """Return consecutive column slices of lengths `group_sizes`, beginning at column `start`."""
    stops = start + np.cumsum(group_sizes, dtype=int)
    return [slice(int(stop) - size, int(stop)) for stop, size in zip(stops, group_sizes)]


def compute_quadratic_forms(
    vectors: np.ndarray, matrices: np.ndarray, group_sizes: list[int], invert: bool
) -> np.ndarray:
    """Compute v'Mv for each player, where v and M are restricted to the player's columns.

    Parameters
    ----------
    vectors : ndarray of shape (n_batches, n_columns)
    matrices : ndarray of shape (n_batches, n_columns, n_columns)
        Further trailing rows and columns are ignored.
    group_sizes : list of int
        Number of columns of each player.
    invert : bool
        Invert each player's block of M, to give v'M⁻¹v.

    Returns
    -------
    ndarray of shape (n_batches, n_players)
    """
    sizes = np.array(group_sizes)
    starts = sizes.cumsum() - sizes
    diagonal = matrices[:, starts, starts]
    forms = vectors[:, starts] ** 2 * (divide_or_zero(1.0, diagonal) if invert else diagonal)
    for player in np.flatnonzero(sizes > 1):
        columns = slice(starts[player], starts[player] + sizes[player])
        block, vector = matrices[:, columns, columns], vectors[:, columns, None]
        product = np.linalg.solve(_add_ridge(block), vector) if invert else block @ vector
        forms[:, player] = (vector * product).sum((1, 2))
    return forms


def _add_ridge(matrices: np.ndarray) -> np.ndarray:
    """Add `RIDGE * (|d| + 1)` to each diagonal entry d."""
    return matrices + RIDGE * np.eye(matrices.shape[-1]) * (np.abs(matrices) + 1)


def invert_with_ridge(cov: np.ndarray) -> np.ndarray:
    """Invert matrices of shape (..., dim, dim) with a tiny ridge: collinearity gives huge, finite entries."""
    return np.linalg.inv(_add_ridge(cov))


def compute_unique_variances(cov: np.ndarray, outcome_cov: np.ndarray, group_sizes: list[int]) -> np.ndarray:
    """Compute the outcome variance that each player explains when it enters the regression last.

    Parameters
    ----------
    cov : ndarray of shape (n_batches, n_columns, n_columns)
        Covariances of the design columns.
    outcome_cov : ndarray of shape (n_batches, n_columns)
        Their covariances with the outcome.
    group_sizes : list of int
        Number of columns of each player.

    Returns
    -------
    ndarray of shape (n_batches, n_players)
        For a standardized outcome, the squared semipartial correlations.
    """
    inverse = invert_with_ridge(cov)
    coefficients = (inverse @ outcome_cov[..., None])[..., 0]
    gains = compute_quadratic_forms(coefficients, inverse, group_sizes, invert=True)
    return np.where(gains > MIN_VARIANCE, gains, 0.0)

"""Slow, direct implementations against which the fast algorithms are tested."""

import numpy as np


def compute_r_squared(corr, columns):
    """Compute the R² of the last variable of `corr` on `columns`."""
    return corr[-1, columns] @ np.linalg.solve(corr[np.ix_(columns, columns)], corr[columns, -1])


def average_ordering_gains(payoff, orderings):
    """Average each player's marginal contribution to `payoff` over `orderings`."""
    gains = np.zeros(len(orderings[0]))
    for ordering in orderings:
        gains[list(ordering)] += np.diff([payoff(ordering[:size]) for size in range(len(ordering) + 1)])
    return gains / len(orderings)

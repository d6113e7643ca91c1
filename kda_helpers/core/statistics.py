"""The sums and counts over every row of a large file, of which a `Sample` holds only a subsample."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kda_helpers.core.immutable import Immutable


@dataclass(frozen=True, eq=False)
class GroupStatistics(Immutable):
    """The sums and counts of one set of rows: the whole file, a segment or a wave.

    Attributes
    ----------
    block_sums : ndarray of shape (n_imputations, n_blocks, n_products)
        Weighted cross-products of the constant and the standardized columns, in each bootstrap block.
    row_count, respondent_count : int
        Number of rows and of distinct respondents.
    """

    block_sums: np.ndarray
    row_count: int
    respondent_count: int


@dataclass(frozen=True, eq=False)
class SufficientStatistics(Immutable):
    """Everything that the linear methods and disclosure control need from the rows of a large file.

    Attributes
    ----------
    center, scale : ndarray of shape (n_columns + 1,)
        Standardization of the design columns and the outcome, applied before summing.
    block_strata : ndarray of shape (n_blocks,)
        Stratum of each block. Empty if the study names neither clusters nor strata.
    overall : GroupStatistics
        Statistics of all the rows that the sample represents.
    groups : mapping of str to tuple of GroupStatistics
        Statistics of each level, by the name of the segment or wave variable.
    crosstabs : mapping of str to mapping of str to ndarray
        `crosstabs[first][second]` counts rows by the levels of two groupings, taken in the order of
        `Sample.groupings`. The last row and the last column count missing values.
    """

    center: np.ndarray
    scale: np.ndarray
    block_strata: np.ndarray
    overall: GroupStatistics
    groups: Mapping[str, tuple[GroupStatistics, ...]]
    crosstabs: Mapping[str, Mapping[str, np.ndarray]]

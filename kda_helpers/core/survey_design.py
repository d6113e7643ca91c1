"""The weights, clusters and strata of a sample's rows, and their bootstrap blocks."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from kda_helpers.core.immutable import Immutable

MIN_BLOCKS = 200


@dataclass(frozen=True, eq=False)
class SurveyDesign(Immutable):
    """The sampling design of a set of rows. The bootstrap resamples blocks of clusters.

    Attributes
    ----------
    weights : ndarray of shape (n_rows,)
        Survey weights, with a mean of 1.
    respondents, clusters, blocks : ndarray of int of shape (n_rows,)
        Each row's respondent, primary sampling unit and bootstrap block. A row's cluster is its respondent,
        unless the study names other sampling units.
    block_count : int
        Number of blocks.
    strata, block_strata : ndarray of shape (n_clusters,) and (n_blocks,)
        Stratum of each cluster and block. Both are empty if the study names neither clusters nor strata.
    """

    weights: np.ndarray
    respondents: np.ndarray
    clusters: np.ndarray
    blocks: np.ndarray
    block_count: int
    strata: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    block_strata: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))

    @classmethod
    def from_respondents(cls, weights: np.ndarray, respondents: np.ndarray) -> SurveyDesign:
        """Build the design of independently sampled respondents, before blocks are assigned."""
        return cls(weights, respondents, respondents, respondents, 0)

    @property
    def is_specified(self) -> bool:
        """Whether the study names clusters or strata."""
        return len(self.strata) > 0

    @cached_property
    def degrees_of_freedom(self) -> int:
        """The number of non-empty clusters minus the number of their strata."""
        present = np.flatnonzero(np.bincount(self.clusters))
        return len(present) - (len(np.unique(self.strata[present])) if self.is_specified else 1)

    def select_rows(self, rows: np.ndarray | slice) -> SurveyDesign:
        """Return the design of a subset of rows, with the weights renormalized.

        The rows keep their blocks, so that resamples stay paired with those of the whole sample. If no
        degrees of freedom remain, as within one cluster, the respondents become the sampling units.
        """
        weights, respondents = self.weights[rows], self.respondents[rows]
        weights = weights / weights.mean() if len(weights) else weights
        clusters, blocks = self.clusters[rows], self.blocks[rows]
        subset = replace(self, weights=weights, respondents=respondents, clusters=clusters, blocks=blocks)
        if not (self.is_specified and len(weights)) or subset.degrees_of_freedom > 0:
            return subset
        blocks = pd.factorize(respondents)[0] % MIN_BLOCKS
        return SurveyDesign(weights, respondents, respondents, blocks, int(blocks.max()) + 1)

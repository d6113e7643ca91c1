"""Identifies the sampling units and their strata, and assigns the units to the bootstrap's blocks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import CLUSTER, RESPONDENT, STRATA, Entry
from kda_helpers.core.sample import Sample
from kda_helpers.core.survey_design import MIN_BLOCKS, SurveyDesign
from kda_helpers.errors import InputError
from kda_helpers.preprocessing.decoding import RowDecoder
from kda_helpers.preprocessing.respondents import hash_respondent_ids

MAX_BLOCKS = 2000
MAX_SUMS_PER_IMPUTATION, MAX_TOTAL_SUMS = 4_000_000, 30_000_000  # these bound the memory of the block sums


def _hash_column(rows: RowDecoder, role: str, default: np.ndarray) -> np.ndarray:
    """Return a hash of each row's cell in the column with `role`, or `default` if it is blank or absent."""
    if not (entry := rows.codebook.get_entry(role)):
        return default
    raw_entry = Entry(entry.name, entry.source)
    is_blank = raw_entry.match_answers(rows.frame[entry.source], ("",))
    return np.where(is_blank, default, hash_respondent_ids(rows.frame, raw_entry))


def hash_units_and_strata(rows: RowDecoder, respondent_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two arrays with a hash per row: of its sampling unit (cluster), and of its stratum.

    Units are nested in strata. For a row with no cluster, the unit is its key in `respondent_keys`.
    """
    strata = _hash_column(rows, STRATA, np.zeros(len(rows), dtype=np.uint64))
    return _hash_column(rows, CLUSTER, respondent_keys) ^ (strata >> np.uint64(1)), strata


def build_survey_design(sample: Sample, rows: RowDecoder) -> SurveyDesign:
    """Return `sample.survey_design` with the study's clusters and strata, or unchanged if it names neither.

    If they leave no degrees of freedom, raise InputError, or ignore them if `study.group` is set.
    """
    study, respondent = sample.study, rows.codebook.get_entry(RESPONDENT)
    if not (study.cluster or study.strata):
        return sample.survey_design
    units, strata = hash_units_and_strata(rows, hash_respondent_ids(rows.frame, respondent))
    clusters = pd.factorize(units[sample.row_indices])[0]
    first_rows = sample.row_indices[np.unique(clusters, return_index=True)[1]]
    design = replace(sample.survey_design, clusters=clusters, strata=pd.factorize(strata[first_rows])[0])
    if design.degrees_of_freedom >= 1:
        return design
    if study.group is not None:  # the group is one cluster, and its report describes only that cluster
        return sample.survey_design
    key, subject = ("strata", "each stratum has") if design.strata.any() else ("cluster", "the rows are in")
    raise InputError(
        f"By '{key}', {subject} only one sampling unit, so no margin of error can be estimated. "
        f"Name another column than '{getattr(study, key)}', or set {key} = false."
    )


def assign_blocks(sample: Sample) -> SurveyDesign:
    """Return `sample.survey_design` with each row's bootstrap block, and weights scaled to a mean of 1.

    Each sampling unit is in one block, and there are as many blocks as `MAX_BLOCKS` and memory allow.
    """
    design, n_columns = sample.survey_design, sample.n_control_columns + sum(sample.column_counts) + 2
    n_units, rng = int(design.clusters.max()) + 1, np.random.default_rng(sample.study.seed)
    capacity = 2 * min(MAX_SUMS_PER_IMPUTATION, MAX_TOTAL_SUMS // sample.n_imputations) // n_columns**2
    n_blocks = min(n_units, max(MIN_BLOCKS, min(MAX_BLOCKS, capacity)))
    order = np.arange(n_units) if n_units == n_blocks else rng.permutation(n_units)
    blocks, strata = order % n_blocks, design.strata
    if design.is_specified and n_units > n_blocks:
        # Strata are collapsed if there are too many to have two blocks each, which is conservative.
        strata = strata % (n_blocks // 4)
        sizes = np.bincount(strata)
        allocation = np.minimum(sizes, 2 + (n_blocks - 2 * len(sizes)) * sizes // n_units)
        ranks = pd.Series(order).groupby(strata).rank().to_numpy(int)
        blocks = (allocation.cumsum() - allocation)[strata] + ranks % allocation[strata]
        strata, n_blocks = np.repeat(np.arange(len(allocation)), allocation), int(allocation.sum())
    design = replace(design, blocks=blocks[design.clusters], block_count=n_blocks, block_strata=strata)
    weights = sample.weights / sample.weights.max()
    return replace(design, weights=weights / weights.mean())


class BlockAssigner:
    """Assigns the units of a large file to blocks, chunk by chunk. Each stratum has a range of blocks."""

    def __init__(self, sample: Sample) -> None:
        """Divide `MIN_BLOCKS` blocks equally among the strata of `sample`, with at least four for each."""
        self.is_clustered, self.is_specified = bool(sample.study.cluster), sample.survey_design.is_specified
        self.n_strata = min(int(sample.survey_design.strata.max(initial=0)) + 1, MIN_BLOCKS // 4)
        self.blocks_per_stratum, self.cluster_counts = MIN_BLOCKS // self.n_strata, [0] * self.n_strata
        self.stratum_indices: dict[int, int] = {}
        self.block_indices: dict[int, int] = {}

    def assign(self, unit_keys: np.ndarray, stratum_keys: np.ndarray) -> np.ndarray:
        """Return each row's bootstrap block index, within the range of blocks of its stratum.

        New clusters are assigned round-robin and keep their block in later calls. Without clusters, the block
        is the row's unit key modulo the number of blocks per stratum.
        """
        codes, distinct = pd.factorize(stratum_keys)
        indices, n_blocks = self.stratum_indices, self.blocks_per_stratum
        numbers = [indices.setdefault(key, len(indices) % self.n_strata) for key in distinct.tolist()]
        strata = np.array(numbers, dtype=np.intp)[codes]
        if not self.is_clustered:
            return strata * n_blocks + (unit_keys % np.uint64(n_blocks)).astype(np.intp)
        distinct, first_rows, codes = np.unique(unit_keys, return_index=True, return_inverse=True)
        for unit, stratum in zip(distinct.tolist(), strata[first_rows].tolist()):
            if unit not in self.block_indices:
                self.block_indices[unit] = stratum * n_blocks + self.cluster_counts[stratum] % n_blocks
                self.cluster_counts[stratum] += 1
        return np.array([self.block_indices[unit] for unit in distinct.tolist()], dtype=np.intp)[codes]

    def drop_empty_blocks(self, weights: np.ndarray) -> tuple[np.ndarray | slice, np.ndarray]:
        """Return the indices of the blocks with positive `weights`, and the stratum of each.

        If the study names no clusters or strata, return a slice of all blocks and an empty array.
        """
        if not self.is_specified:
            return slice(None), np.empty(0, dtype=int)
        nonempty = np.flatnonzero(weights > 0)
        return nonempty, nonempty // self.blocks_per_stratum

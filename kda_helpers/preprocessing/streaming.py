"""Accumulates sufficient statistics over every row of a large file, one chunk at a time."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import CLUSTER, RESPONDENT, STRATA, TRIALS, WEIGHT
from kda_helpers.core.sample import Sample
from kda_helpers.core.statistics import GroupStatistics, SufficientStatistics
from kda_helpers.core.survey_design import MIN_BLOCKS
from kda_helpers.core.variable import Variable
from kda_helpers.io.subsampling import iter_prefetched
from kda_helpers.io.table import ChunkReader
from kda_helpers.preprocessing.assembly import SampleImputer, assemble_sample
from kda_helpers.preprocessing.decoding import RowDecoder
from kda_helpers.preprocessing.plan import SamplePlan
from kda_helpers.preprocessing.respondents import hash_respondent_ids
from kda_helpers.preprocessing.survey_design import BlockAssigner, hash_units_and_strata
from kda_helpers.progress import report_step
from kda_helpers.stats.moments import compute_block_sums, compute_center_and_scale


class _GroupAccumulator:
    """The running sums and counts of one group's rows, over the chunks of a file."""

    def __init__(self) -> None:
        """Start with zero sums, no rows and no respondents."""
        self.sums, self.row_count = np.zeros(()), 0
        self.respondent_keys = [np.empty(0, dtype=np.uint64)]

    def add_chunk(self, sums: np.ndarray, keys: np.ndarray, has_ids: bool) -> None:
        """Add a chunk's block sums and respondent `keys`. Without ids, each row is one respondent."""
        self.sums, self.row_count = self.sums + sums, self.row_count + len(keys)
        if has_ids:
            self.respondent_keys.append(pd.unique(keys))

    def build_statistics(self, blocks: np.ndarray | slice) -> GroupStatistics:
        """Return the accumulated sums of `blocks`, with the row and distinct respondent counts."""
        respondent_count = len(np.unique(np.concatenate(self.respondent_keys))) or self.row_count
        return GroupStatistics(self.sums[:, blocks], self.row_count, respondent_count)


def add_sufficient_statistics(sample: Sample, plan: SamplePlan, read_chunks: ChunkReader) -> Sample:
    """Stream the whole file, and return its imputed subsample `sample` with `statistics` set.

    These are the moment sums of each bootstrap block, overall and by group. The log's row counts are replaced
    by those of the whole file.
    """
    center, scale = compute_center_and_scale(sample.build_data_matrix())
    plan, respondent = replace(plan, mentions=[], expectations=[]), plan.codebook.get_entry(RESPONDENT)
    impute = SampleImputer(sample).make_chunk_imputer() if sample.study.missing == "impute" else None
    overall, assigner = _GroupAccumulator(), BlockAssigner(sample)
    groups = {grouping.name: [_GroupAccumulator() for _ in grouping.levels] for grouping in sample.groupings}
    crosstabs: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    excluded, missing, n_read = Counter[str](), Counter[str](), 0
    for frame in iter_prefetched(read_chunks(_list_source_columns(plan))):
        keys, decoder = hash_respondent_ids(frame, respondent, n_read), RowDecoder(frame, plan.codebook)
        # The stamp seeds the chunk's imputations.
        chunk = replace(assemble_sample(plan, decoder, np.arange(len(frame))), stamp=str(n_read))
        blocks = assigner.assign(*(key[chunk.row_indices] for key in hash_units_and_strata(decoder, keys)))
        chunk, keys = impute(chunk) if impute else chunk, keys[chunk.row_indices]
        n_read += len(frame)
        report_step(f"Reading every row: {n_read:,} so far")
        excluded.update(chunk.log.excluded)
        missing.update(chunk.log.missing)
        for first, second in combinations(chunk.groupings, 2):
            counts = crosstabs[first.name]
            counts[second.name] = counts.get(second.name, 0) + _compute_crosstab(chunk, first, second)
        data = [(chunk.build_data_matrix(index) - center) / scale for index in range(chunk.n_imputations)]
        selections: list[tuple[_GroupAccumulator, np.ndarray | slice]] = [(overall, slice(None))]
        for name, levels in groups.items():
            selections += [(group, chunk.group_codes[name] == level) for level, group in enumerate(levels)]
        for group, rows in selections:
            sums = [compute_block_sums(x[rows], chunk.weights[rows], blocks[rows], MIN_BLOCKS) for x in data]
            group.add_chunk(np.array(sums), keys[rows], has_ids=respondent is not None)
    nonempty, strata = assigner.drop_empty_blocks(overall.sums[0, :, 0])
    total = overall.build_statistics(nonempty)
    by_level = {name: tuple(g.build_statistics(nonempty) for g in levels) for name, levels in groups.items()}
    note = (
        f"The file is large. Linear methods use all {total.row_count:,} rows, and their intervals resample "
        f"{total.block_sums.shape[1]} blocks of respondents. Everything that needs single rows comes "
        f"from a seeded subsample of {len(sample):,}."
    )
    log = replace(sample.log, rows_read=n_read, rows_used=total.row_count, respondents=total.respondent_count)
    log = replace(log, excluded=dict(excluded), missing=dict(missing), notes=[*log.notes, note])
    statistics = SufficientStatistics(center, scale, strata, total, by_level, crosstabs)
    return replace(sample, log=log, statistics=statistics)


def _compute_crosstab(sample: Sample, *groupings: Variable) -> np.ndarray:
    """Count the rows by the levels of `groupings`. The last index on each axis counts missing values."""
    shape = [len(grouping.levels) + 1 for grouping in groupings]
    codes = [np.nan_to_num(sample.group_codes[g.name], nan=len(g.levels)).astype(int) for g in groupings]
    return np.bincount(np.ravel_multi_index(codes, shape), minlength=np.prod(shape)).reshape(shape)


def _list_source_columns(plan: SamplePlan) -> list[str]:
    """List the columns of the file that `plan` reads."""
    codebook, design_roles = plan.codebook, (WEIGHT, RESPONDENT, CLUSTER, STRATA, TRIALS)
    entries = [plan.outcome, *plan.predictors, *codebook.groupings.values()]
    entries += [entry for role in design_roles for entry in codebook.get_entries(role)]
    entries += [codebook.entries[name] for name in codebook.study.targets]
    entries += [codebook.get_routing_entry(entry) for entry in plan.predictors if entry.skip_logic]
    return list(dict.fromkeys(name for entry in entries for name in (entry.source, entry.nested_in) if name))

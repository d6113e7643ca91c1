"""Partitions a study by the column that `each` names. Every group uses the total's codebook and weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, compress

import numpy as np
import pandas as pd

from kda_helpers import limits
from kda_helpers.codebook.entry import Codebook
from kda_helpers.core.sample import Sample
from kda_helpers.errors import InputError, format_unknown_name
from kda_helpers.io.subsampling import subsample_table
from kda_helpers.io.table import ChunkReader, RawTable
from kda_helpers.lexicon.normalization import format_cell, normalize_key
from kda_helpers.privacy.disclosure import find_publishable_groups, has_min_base

_WHOLE_FILE_NOTE = "Columns are read, and their non-answers counted, in all the groups together."


@dataclass(frozen=True)
class Partition:
    """A table's rows, divided into groups by `column`. The samples of a group are built on demand."""

    table: RawTable
    codebook: Codebook
    column: str
    sample_builder: Callable[[RawTable, Codebook, bool], list[Sample]]  # the flag is `with_topics`

    @cached_property
    def total(self) -> Sample:
        """The sample of all groups' rows for the first outcome, with `column` as its only grouping.

        Raise InputError if the study's `focus` is a level of `column`.
        """
        codebook = replace(self.codebook, targets=self.codebook.targets[:1])
        sample = self.sample_builder(self.table, codebook, False)[0]
        grouping = next(grouping for grouping in sample.groupings if grouping.name == self.column)
        if sample.study.focus in grouping.levels:
            raise InputError(f"'focus' and 'each' both divide by '{self.column}'. Remove one of them.")
        return replace(sample, segments=(grouping,), wave=None)

    @cached_property
    def groups(self) -> list[str]:
        """The levels of `column` that the disclosure rules, such as `min_base`, allow to publish.

        Raise InputError if two of them share all but a few respondents, whose answers could be derived.
        """
        publishable = find_publishable_groups(self.total)[self.column]
        _check_overlap(self.total, publishable)
        return list(compress(self.total.segments[0].levels, publishable))

    def resolve_group(self, answer: str | float) -> str:
        """Return the group whose label or code is `answer`. Raise InputError unless it is publishable."""
        entry = self.codebook.groupings[self.column]
        by_label = {normalize_key(level): level for level in entry.answers.values()}
        name = by_label.get(normalize_key(answer)) or entry.answers.get(entry.decode(pd.Series([answer]))[0])
        if name is None:
            raise InputError(f"In 'group': {format_unknown_name('group', format_cell(answer), self.groups)}")
        if name not in self.groups:
            raise InputError(
                f"In 'group': '{name}' has fewer respondents than 'min_base', or would give a smaller group "
                "away. Merge groups with [derive], or lower 'min_base'."
            )
        return name

    def build_samples(self, group: str) -> list[Sample]:
        """Return a sample for each outcome, of the rows in which `column` is `group`.

        The first sample's `total` attribute is the sample of all groups' rows.
        """
        codebook, entry = self.codebook, self.codebook.groupings[self.column]
        code = next(code for code, level in entry.answers.items() if level == group)

        def select_rows(frame: pd.DataFrame) -> pd.DataFrame:
            """Return the rows of `frame` that belong to `group`, with a reset index."""
            return frame[entry.decode(frame[entry.source]) == code].reset_index(drop=True)

        def read_chunks(names: list[str]) -> Iterator[pd.DataFrame]:
            """Stream the columns `names` of the rows that belong to `group`, skipping empty chunks."""
            chunks = map(select_rows, self._chunk_reader(list(dict.fromkeys([*names, entry.source]))))
            return (chunk[names] for chunk in chunks if len(chunk))

        frame, reader = select_rows(self.table.frame), self.table.read_chunks and read_chunks
        table = replace(self.table, frame=frame, read_chunks=reader, row_count=0, value_counts={})
        study = replace(codebook.study, group=group)
        terms = (*codebook.filter_terms, ("is", self.total.segments[0].label, group))
        notes = (*codebook.notes, _WHOLE_FILE_NOTE) if codebook.recoding_notes else codebook.notes
        codebook = replace(codebook, study=study, filter_terms=terms, filtered_row_count=0, notes=notes)
        samples: list[Sample] = []
        for sample in self.sample_builder(subsample_table(table, study.seed), codebook, True):
            segments = tuple(segment for segment in sample.segments if segment.name != self.column)
            wave = None if sample.wave and sample.wave.name == self.column else sample.wave
            samples += [replace(sample, segments=segments, wave=wave, total=None if samples else self.total)]
        return samples

    @cached_property
    def _chunk_reader(self) -> ChunkReader:
        """The reader of a large file. Its chunks are cached if they fit, to avoid a pass for every group."""
        assert self.table.read_chunks
        if self.table.row_count * len(self.table.names) > limits.MAX_CELLS_IN_MEMORY:
            return self.table.read_chunks
        chunks = list(self.table.read_chunks(self.table.frame.columns.tolist()))
        return lambda names: (chunk[names] for chunk in chunks)


def _check_overlap(total: Sample, publishable: np.ndarray) -> None:
    """Raise InputError if differencing two groups' reports would disclose a few respondents' answers.

    That needs two groups with almost the same respondents, and a variable that is constant within each one.
    """
    if not total.is_clustered or total.statistics:
        return
    grouping, respondents = total.segments[0], total.respondents
    first_rows = np.unique(respondents, return_index=True)[1][respondents]
    codes, levels = total.group_codes[grouping.name], np.flatnonzero(publishable)
    for variable in (total.outcome, *total.predictors):
        answered = total.is_answered(variable)
        values = np.where(answered, total.get_column(variable), np.nan)
        if not np.array_equal(values, values[first_rows], equal_nan=True):
            continue
        members = {grouping.levels[i]: set(respondents[answered & (codes == i)].tolist()) for i in levels}
        for first, second in combinations(members, 2):
            if (n_unshared := len(members[first] ^ members[second])) and not has_min_base([n_unshared])[0]:
                raise InputError(
                    f"In 'each': '{first}' and '{second}' share all but a few people, whose "
                    f"'{variable.name}' two reports would give away. Leave that column out of the study."
                )

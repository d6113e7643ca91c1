"""Applies a `SamplePlan` to rows: excludes the unusable ones, and imputes missing values in the others."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.codebook.entry import NOT_NAMED_REASON, SEGMENT, UNUSED, WAVE, WEIGHT
from kda_helpers.core.preprocessing_log import PreprocessingLog
from kda_helpers.core.sample import Sample
from kda_helpers.core.survey_design import SurveyDesign
from kda_helpers.preprocessing.decoding import RowDecoder
from kda_helpers.preprocessing.plan import SamplePlan
from kda_helpers.stats.imputation import ChunkImputer, impute_columns


def assemble_sample(plan: SamplePlan, rows: RowDecoder, respondent_keys: np.ndarray) -> Sample:
    """Build a sample of the usable `rows`, with missing values left as NaN.

    `respondent_keys` identifies the respondent of each row.
    """
    codebook, (is_usable, excluded) = plan.codebook, plan.find_usable_rows(rows)
    usable, n_used = slice(None) if is_usable.all() else is_usable, int(is_usable.sum())  # a slice is a view
    entries = [plan.outcome, *plan.predictors, *plan.mentions, *plan.expectations]
    values = {entry.name: rows.decode(entry)[usable] for entry in entries}
    values |= {name: 1.0 - rows.is_not_asked(entry)[usable] for name, entry in plan.asked_indicators.items()}
    missing = {entry.name: np.isnan(rows.decode(entry)) for entry in plan.predictors}
    for entry in plan.predictors:
        if fill := plan.not_asked_fills.get(entry.name):
            missing[entry.name] &= ~(not_asked := rows.is_not_asked(entry))
            values[entry.name] = np.where(not_asked[usable], fill[1], values[entry.name])
    has_outcome = ~np.isnan(rows.decode(plan.outcome)) & ~rows.flag_test_responses()
    respondents = pd.factorize(respondent_keys[usable])[0]
    groupings = {name: plan.build_variable(entry) for name, entry in codebook.groupings.items()}
    roles = [(name, *role) for name, entry in codebook.entries.items() for role in entry.roles]
    cautioned = [plan.outcome, *plan.drivers, *codebook.get_entries(WEIGHT)[:1]]
    cautioned += [e for e in codebook.entries.values() if "restatement" in e.cautions and e not in cautioned]
    log = PreprocessingLog(
        rows_read=len(rows),
        rows_used=n_used,
        respondents=int(respondents.max(initial=-1)) + 1,
        excluded=dict(excluded),
        roles=roles + [(name, UNUSED, NOT_NAMED_REASON) for name in codebook.unread_columns],
        missing={name: int((mask & has_outcome).sum()) for name, mask in missing.items()},
        notes=[*plan.notes, *codebook.recoding_notes],
        recodings=list(codebook.recoding_notes),
        doubts=[(caution, entry.name) for entry in cautioned for caution in dict.fromkeys(entry.cautions)],
    )
    return Sample(
        study=codebook.study,
        model=plan.model,
        outcome=plan.build_variable(plan.outcome),
        drivers=tuple(map(plan.build_variable, plan.drivers)),
        controls=(*map(plan.build_variable, plan.controls), *plan.control_indicators),
        mentions=tuple(map(plan.build_variable, plan.mentions)),
        expectations=tuple(map(plan.build_variable, plan.expectations)),
        segments=tuple(groupings[entry.name] for entry in codebook.get_entries(SEGMENT)),
        wave=groupings[wave.name] if (wave := codebook.get_entry(WAVE)) else None,
        values=values,
        group_codes={name: rows.decode(entry)[usable] for name, entry in codebook.groupings.items()},
        missing_masks={name: mask[usable] for name, mask in missing.items() if mask[usable].any()},
        survey_design=SurveyDesign.from_respondents(rows.weights[usable], respondents),
        row_indices=np.flatnonzero(is_usable),
        log=log,
    )


class SampleImputer:
    """Multiple imputation of the missing predictors of `sample`.

    The outcome and the groupings are in the imputation model, or their associations would be attenuated.
    """

    def __init__(self, sample: Sample) -> None:
        """Select the imputation model's columns: the outcome, the predictors and the groupings that vary."""
        self.sample = sample
        self.variables = sorted((sample.outcome, *sample.predictors), key=lambda variable: variable.sort_key)
        groups = {name: pd.Index(pd.unique(codes)) for name, codes in sample.group_codes.items()}
        self.group_levels = {name: levels for name, levels in groups.items() if len(levels) > 1}
        self.level_counts = [0 if v.is_ordered else len(v.levels) for v in self.variables]
        self.level_counts += map(len, self.group_levels.values())

    def _build_columns(self, sample: Sample, imputation: int = 0) -> list[np.ndarray]:
        """Build the columns of the imputation model: the variables, and then the groupings."""
        columns = [sample.get_column(variable, imputation) for variable in self.variables]
        codes = (levels.get_indexer(sample.group_codes[name]) for name, levels in self.group_levels.items())
        return columns + [column.clip(0).astype(float) for column in codes]

    def _find_donors(self) -> list[np.ndarray]:
        """Return the indices of the rows in which each variable is observed."""
        return [np.flatnonzero(self.sample.is_answered(variable)) for variable in self.variables]

    def _replace_values(self, sample: Sample, columns: list[np.ndarray]) -> Sample:
        """Return a copy of `sample` with the imputed `columns`."""
        imputed = {variable.name: column for variable, column in zip(self.variables, columns)}
        return replace(sample, values={**sample.values, **imputed})

    def impute(self, count: int) -> Sample:
        """Return `sample` with `count` imputations of its missing predictors, or unchanged if it has none."""
        if not (sample := self.sample).missing_masks:
            return sample
        rng, clusters = np.random.default_rng([sample.study.seed, 0]), sample.survey_design.clusters
        columns, donors = self._build_columns(sample), self._find_donors()
        imputed = impute_columns(columns, self.level_counts, donors, sample.weights, clusters, count, rng)
        return self._replace_values(sample, imputed)

    def make_chunk_imputer(self) -> Callable[[Sample], Sample]:
        """Make a function that imputes a chunk of a large file, from a model of the imputed subsample.

        The model is not refitted, so it also suits a chunk that is unrepresentative, as in a sorted file.
        """
        tables = [self._build_columns(self.sample, index) for index in range(self.sample.n_imputations)]
        imputer = ChunkImputer(tables, self.level_counts, self._find_donors(), self.sample.weights)

        def impute_chunk(chunk: Sample) -> Sample:
            """Return `chunk` with its missing predictors imputed, or unchanged if it has none."""
            if not chunk.missing_masks:
                return chunk
            columns, rng = self._build_columns(chunk), chunk.make_rng(f"part {chunk.stamp}")
            return self._replace_values(chunk, imputer.impute_chunk(columns, len(tables), rng))

        return impute_chunk

"""The prepared data for one outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from kda_helpers.config.study import Study
from kda_helpers.core.context import Context
from kda_helpers.core.immutable import Immutable
from kda_helpers.core.preprocessing_log import PreprocessingLog
from kda_helpers.core.statistics import SufficientStatistics
from kda_helpers.core.survey_design import SurveyDesign
from kda_helpers.core.variable import Variable


@dataclass(frozen=True)
class SourceTables:
    """Functions that lazily load a sample's decoded source data and its codebook."""

    data: Callable[[], pd.DataFrame] = pd.DataFrame
    codebook: Callable[[], pd.DataFrame] = pd.DataFrame

    def __getstate__(self) -> dict[str, Any]:
        """Load both tables and return picklable functions that copy them, in place of the closures."""
        return {"data": self.data().copy, "codebook": self.codebook().copy}


@dataclass(frozen=True, eq=False)
class Sample(Immutable):
    """The prepared rows and variables for one outcome.

    A sample is immutable, so that no notebook's edit can affect another notebook.

    Attributes
    ----------
    study : Study
    model : {"linear", "binary", "ordinal"}
    outcome, drivers, controls, mentions, segments, wave, expectations
        The variables in each role. `mentions` are the topics of the comments. The missing values of
        `expectations` are NaN, and are not imputed.
    values : mapping of str to ndarray
        Each variable's values, of shape (n_rows,), or (n_imputations, n_rows) if some are imputed. They
        may be in single precision, so read them with `get_column`.
    missing_masks : mapping of str to ndarray of bool of shape (n_rows,)
        The imputed rows of each variable that has any.
    group_codes : mapping of str to ndarray of shape (n_rows,)
        Each row's level index in each segment and wave variable, or NaN.
    survey_design : SurveyDesign
    row_indices : ndarray of shape (n_rows,)
        Position of each row in the source data.
    log : PreprocessingLog
    source : SourceTables
    statistics : SufficientStatistics or None
        The sums over every row of a large file, of which the sample holds only a subsample.
    group : (str, str)
        The grouping column and its level, if the sample is one segment or wave.
    stamp : str
        Identifies the rows and settings, so that a result from different ones can be detected.
    total : Sample or None
        The sample of all respondents, if this one is a group of the study's `each` setting.
    context : Context
        Cache of the results computed from this sample. A copy or a derived sample does not inherit it.
    """

    study: Study
    model: str
    outcome: Variable
    drivers: tuple[Variable, ...]
    controls: tuple[Variable, ...]
    mentions: tuple[Variable, ...]
    segments: tuple[Variable, ...]
    wave: Variable | None
    values: Mapping[str, np.ndarray]
    missing_masks: Mapping[str, np.ndarray]
    group_codes: Mapping[str, np.ndarray]
    survey_design: SurveyDesign
    row_indices: np.ndarray
    log: PreprocessingLog
    source: SourceTables = SourceTables()
    statistics: SufficientStatistics | None = None
    group: tuple[str, str] = ("", "")
    stamp: str = ""
    expectations: tuple[Variable, ...] = ()
    total: Sample | None = None
    context: Context = field(default_factory=Context, init=False, repr=False)

    def __repr__(self) -> str:
        """Return a summary with the outcome's name and the numbers of drivers and of rows used."""
        return f"<Sample: {self.outcome.name!r} on {len(self.drivers)} drivers, {self.log.rows_used:,} rows>"

    def __len__(self) -> int:
        """Return the number of rows in memory, which is less than `log.rows_used` for a large file."""
        return len(self.weights)

    @property
    def weights(self) -> np.ndarray:
        """The weight of each row, normalized to a mean of 1."""
        return self.survey_design.weights

    @property
    def respondents(self) -> np.ndarray:
        """The integer id of each row's respondent."""
        return self.survey_design.respondents

    @property
    def data(self) -> pd.DataFrame:
        """The rows used, with every column decoded, indexed by file position or as the input DataFrame."""
        return self.source.data().iloc[self.row_indices]

    @property
    def codebook(self) -> pd.DataFrame:
        """A table of how each column of the file is interpreted, and why."""
        return self.source.codebook().copy()

    @property
    def y(self) -> np.ndarray:
        """The outcome in each row."""
        return self.values[self.outcome.name]

    @property
    def driver_names(self) -> list[str]:
        """The drivers' column names."""
        return [driver.name for driver in self.drivers]

    @property
    def driver_index(self) -> pd.Index:
        """The drivers' column names, as a pandas Index named "driver"."""
        return pd.Index(self.driver_names, name="driver")

    @property
    def labels(self) -> dict[str, str]:
        """The display label of each driver, control and comment topic, by variable name."""
        return {variable.name: variable.label for variable in (*self.predictors, *self.mentions)}

    @property
    def predictors(self) -> tuple[Variable, ...]:
        """The controls, then the drivers."""
        return (*self.controls, *self.drivers)

    @property
    def groupings(self) -> tuple[Variable, ...]:
        """The segments, then the wave."""
        return (*self.segments, *([self.wave] if self.wave else []))

    @property
    def column_counts(self) -> list[int]:
        """The number of design columns of each driver."""
        return [driver.n_columns for driver in self.drivers]

    @property
    def n_control_columns(self) -> int:
        """The total number of design columns of the controls."""
        return sum(control.n_columns for control in self.controls)

    @property
    def column_offsets(self) -> np.ndarray:
        """The index of each driver's first column in the design matrix."""
        return self.n_control_columns + np.cumsum([0, *self.column_counts[:-1]])

    @property
    def n_imputations(self) -> int:
        """The number of imputations, or 1 if nothing is imputed."""
        return max((len(values) for values in self.values.values() if values.ndim == 2), default=1)

    @property
    def is_group(self) -> bool:
        """Whether the sample is one group of another sample, such as a segment or a wave."""
        return bool(self.group[0])

    @property
    def is_weighted(self) -> bool:
        """Whether the rows have unequal weights."""
        return bool(np.ptp(self.weights) > 1e-12)

    @property
    def is_clustered(self) -> bool:
        """Whether some respondents have several rows."""
        return self.log.respondents < self.log.rows_used

    @property
    def is_complex(self) -> bool:
        """Whether the rows are not independent draws: respondents repeat, or there are clusters or strata."""
        return self.is_clustered or self.survey_design.is_specified

    @property
    def block_strata(self) -> np.ndarray:
        """The stratum of each bootstrap block. Empty if the study names neither clusters nor strata."""
        return (self.statistics or self.survey_design).block_strata

    def get_driver(self, name: str) -> Variable:
        """Return the driver whose column is `name`."""
        return self.drivers[self.driver_names.index(name)]

    def get_column(self, variable: Variable, imputation: int = 0) -> np.ndarray:
        """Return the values of `variable` in one imputation, as float64 of shape (n_rows,)."""
        values = self.values[variable.name]
        return np.asarray(values[imputation] if values.ndim == 2 else values, dtype=float)

    def is_answered(self, variable: Variable) -> np.ndarray:
        """Return a mask of the rows in which `variable` was asked and is not imputed."""
        asked = self.is_asked(variable)
        return asked & ~self.missing_masks[variable.name] if variable.name in self.missing_masks else asked

    def is_asked(self, variable: Variable) -> np.ndarray:
        """Return a mask of the rows in which `variable` was asked. The other rows hold the mean of these."""
        return self.values[variable.asked] > 0 if variable.asked else np.ones(len(self), dtype=bool)

    def build_design(self, imputation: int = 0, variables: Sequence[Variable] | None = None) -> np.ndarray:
        """Build the design matrix of `variables`, or of the predictors, with shape (n_rows, n_columns)."""
        variables = self.predictors if variables is None else variables
        return np.vstack([v.encode(self.get_column(v, imputation)) for v in variables], dtype=float).T

    def build_data_matrix(self, imputation: int = 0) -> np.ndarray:
        """Build the design matrix with the outcome appended as its last column."""
        return self.build_design(imputation, (*self.predictors, self.outcome))

    def make_rng(self, purpose: str) -> np.random.Generator:
        """Create a random generator that depends only on the study's seed and on `purpose`."""
        return np.random.default_rng([self.study.seed, *purpose.encode()])

    def copy_with(self, values: Mapping[str, np.ndarray] | None = None, **changes: Any) -> Sample:
        """Return a copy with the columns in `values` added or replaced, and the fields in `changes` replaced.

        The copy describes only the rows in memory, so it has no `statistics`.
        """
        return replace(self, values={**self.values, **(values or {})}, **changes).select_rows(slice(None))

    def select_rows(self, rows: np.ndarray | slice) -> Sample:
        """Return a sample of the `rows` in memory (a mask, indices or a slice), without `statistics`."""
        design = self.survey_design.select_rows(rows)
        n_respondents = len(pd.unique(design.respondents))
        return replace(
            self,
            values={name: values[..., rows] for name, values in self.values.items()},
            missing_masks={name: mask[rows] for name, mask in self.missing_masks.items()},
            group_codes={name: codes[rows] for name, codes in self.group_codes.items()},
            survey_design=design,
            row_indices=self.row_indices[rows],
            log=replace(self.log, rows_used=len(design.weights), respondents=n_respondents),
            statistics=None,
            stamp=f"{self.stamp}/part",
        )

    def subsample(self, n_rows: int) -> Sample:
        """Return a seeded subsample of whole respondents with about `n_rows` rows, or `self` if no larger."""
        if len(self) <= n_rows:
            return self
        keys = self.make_rng("subsample").random(self.respondents.max() + 1)[self.respondents]
        return self.select_rows(keys <= np.partition(keys, n_rows - 1)[n_rows - 1])

    def select_group(self, grouping: Variable, level: int) -> Sample:
        """Return the sample of one segment or wave. `level` is an index into `grouping.levels`."""
        subset = self.select_rows(self.group_codes[grouping.name] == level)
        subset = replace(subset, group=(grouping.name, grouping.levels[level]))
        if not self.statistics:
            return subset
        group = self.statistics.groups[grouping.name][level]
        log = replace(subset.log, rows_used=group.row_count, respondents=group.respondent_count)
        statistics = replace(self.statistics, overall=group, groups={}, crosstabs={})
        return replace(subset, statistics=statistics, log=log)

"""The analysis with no notebooks, for Python programs and `kda drivers`."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from kda_helpers.analysis.comparisons.groups import compute_group_results
from kda_helpers.analysis.findings import Findings
from kda_helpers.config.study import Study, describe_settings
from kda_helpers.config.study_file import load_study
from kda_helpers.core.result import Result, build_importance_table
from kda_helpers.core.sample import Sample
from kda_helpers.errors import InputError
from kda_helpers.methods import HEADLINE_METHOD, check_method_names, importance, select_methods
from kda_helpers.preprocessing.samples import prepare_samples
from kda_helpers.progress import report_step, show_progress
from kda_helpers.stats.parallel import limit_blas_threads


@dataclass(frozen=True)
class Analysis(Findings):
    """The results of `analyze`, and the advice for the study's first outcome.

    Attributes
    ----------
    samples : list of Sample
        The prepared rows for each outcome.
    results : list of Result
        One result for each outcome, method and ranked group.
    not_applicable : dict of str to str
        The reason that each requested method could not run.
    """

    samples: list[Sample]
    results: list[Result]
    not_applicable: dict[str, str]

    @cached_property
    def importance(self) -> pd.DataFrame:
        """The `results` as one DataFrame, with the rows and columns of importance.csv."""
        return build_importance_table(self.results)

    @property
    def sample(self) -> Sample:
        """The prepared rows for the first outcome."""
        return self.samples[0]

    @property
    def study(self) -> Study:
        """The study, with every inferred setting filled in."""
        return self.sample.study

    @property
    def notes(self) -> list[str]:
        """The distinct messages about data that was recoded, excluded or sampled, and skipped methods."""
        logs = [sample.log for sample in self.samples]
        notes = [note for log in logs for note in (*log.exclusion_notes, *log.notes)]
        notes += [note for result in self.results if not result.segment for note in result.notes]
        notes += [f"{name} was not run. {reason}" for name, reason in self.not_applicable.items()]
        return list(dict.fromkeys(notes))

    def result(self, name: str = HEADLINE_METHOD) -> Result:
        """Return the result of the method `name` for the first outcome, over all respondents.

        Raise InputError if that method was not run.
        """
        check_method_names((name,))
        for result in self.results:
            if result.method == name:
                return result
        raise InputError(f"The method '{name}' was not run. Add it to 'methods'.")


def analyze(
    data: pd.DataFrame | str | PathLike[str] | list[Any] | None = None,
    *,
    config: Path | str | None = None,
    **settings: Any,
) -> Analysis:
    """Rank the drivers of an outcome, without running notebooks.

    Parameters
    ----------
    data : DataFrame, path or list of paths, optional
        The survey, or one file for each wave. The default is the `data` of `config`.
    config : path, optional
        A study file. The default is survey.toml beside survey.csv, if there is one.
    **settings
        The keys of study.toml, which override `config`. They are listed under Other Parameters.

    Returns
    -------
    Analysis

    Raises
    ------
    InputError
        If the data or a setting is invalid, or the data can be read in two ways.

    Other Parameters
    ----------------
    """
    with limit_blas_threads():
        if isinstance(data, pd.DataFrame):
            return run_study(replace(load_study(config, **settings), data=()), data)
        return run_study(load_study(config, data=data, **settings))


analyze.__doc__ = (analyze.__doc__ or "") + "".join(
    f"{key}\n    {text}\n" for key, text in describe_settings().items()
)


@show_progress("Reading the data")
def run_study(study: Study, frame: pd.DataFrame | None = None) -> Analysis:
    """Run the study's methods for each outcome, on its files or on `frame`, and return the `Analysis`.

    For the first outcome, drivers are also ranked within the segments and waves that the study specifies.
    Raise InputError if no method applies.
    """
    check_method_names(study.methods)
    samples = prepare_samples(study, frame, with_topics=False)
    results: list[Result] = []
    not_applicable: dict[str, str] = {}
    for sample in samples:
        names, skipped = select_methods(sample)
        for name in names:
            report_step(f"Ranking the drivers of {sample.outcome.name} by {name}")
            results.append(importance(sample, name))
        not_applicable |= skipped
    if not results:
        reasons = [f"The method '{name}' does not apply. {reason}" for name, reason in not_applicable.items()]
        raise InputError(" ".join(reasons))
    first = samples[0]
    groupings = first.segments if study.segments or study.each else ()
    if first.wave and (study.wave or len(study.data) > 1):
        groupings += (first.wave,)
    if any(result.method == HEADLINE_METHOD for result in results):
        results += compute_group_results(first, groupings)
    return Analysis(samples, results, not_applicable)

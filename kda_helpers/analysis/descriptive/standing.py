"""The current level of the outcome and of the drivers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.survey_design import SurveyDesign
from kda_helpers.core.variable import Variable
from kda_helpers.models import linear
from kda_helpers.stats.design import estimate_mean_with_margin
from kda_helpers.stats.means import Estimate, estimate_mean, estimate_net_score, estimate_rate

NPS_CLASSES = {"promoters": 1, "passives": 0, "detractors": -1}


def estimate_subset_mean(sample: Sample, variable: Variable, rows: np.ndarray) -> Estimate:
    """Estimate the weighted mean of `variable`, or its proportion if it is binary, in the mask `rows`."""
    estimator = estimate_rate if variable.kind == "binary" else estimate_mean
    return estimator(sample.get_column(variable)[rows], sample.survey_design.select_rows(rows))


def estimate_score(sample: Sample, variable: Variable) -> Estimate:
    """Estimate the weighted mean of the observed answers, or of the imputed ones if none is observed.

    Respondents who were not asked are excluded. The estimate is NaN if nobody was asked.
    """
    answered = sample.is_answered(variable)
    rows = answered if answered.any() else sample.is_asked(variable)
    if not rows.any():
        return Estimate(np.nan, np.nan, np.nan)
    score = estimate_subset_mean(sample, variable, rows)
    uses_statistics = sample.statistics and not variable.asked
    return _estimate_from_statistics(sample, variable, score) if uses_statistics else score


def _estimate_from_statistics(sample: Sample, variable: Variable, subsample_score: Estimate) -> Estimate:
    """Return the mean of `variable` over all rows of a large file, from `sample.statistics`.

    Its margin is that of `subsample_score` scaled to the file's size or, in a complex design, from blocks.
    """
    column = -1 if variable == sample.outcome else sample.column_offsets[sample.drivers.index(variable)]
    size_factor = float(np.sqrt(len(sample) / sample.log.rows_used))
    margin = (subsample_score.high - subsample_score.low) / 2 * size_factor
    if sample.is_complex:
        block_sums, scale = linear.get_block_sums(sample), linear.get_center_and_scale(sample)[1]
        blocks = np.flatnonzero(block_sums[:, 0] > 0)
        weights, totals = block_sums[blocks, 0], block_sums[blocks, 1 + column % len(scale)]
        design = replace(SurveyDesign.from_respondents(weights, blocks), strata=sample.block_strata)
        margin = estimate_mean_with_margin(totals / weights, design)[1] * scale[column]
    mean = float(linear.get_moments(sample).mean[0, column])
    return Estimate(mean, mean - margin, mean + margin)


@cache_in_context
def build_nps_sample(sample: Sample) -> Sample | None:
    """Return a copy of `sample` with detractors, passives and promoters coded as -100, 0 and 100.

    The outcome's mean is then the NPS. Return None if the outcome is not a recommendation question.
    """
    outcome = sample.outcome
    if not outcome.is_recommendation:
        return None
    scores = np.select([sample.y >= outcome.high - 1, sample.y <= outcome.high - 4], [100.0, -100.0])
    recoded = replace(outcome, label="NPS", kind="number", low=-100.0, high=100.0, is_recommendation=False)
    return sample.copy_with({outcome.name: scores}, outcome=recoded, model="ordinal")


def estimate_primary_metric(sample: Sample, rows: np.ndarray) -> tuple[str, Estimate]:
    """Return "nps", "rate" (in percent) or "mean", by outcome type, and its estimate in the mask `rows`."""
    if nps_sample := build_nps_sample(sample):
        design = sample.survey_design.select_rows(rows)
        return "nps", estimate_net_score(nps_sample.y[rows] / 100, design).scale_by(100)
    mean = estimate_subset_mean(sample, sample.outcome, rows).scale_by(sample.outcome.display_factor)
    return "rate" if sample.outcome.kind == "binary" else "mean", mean


def flag_top_two(variable: Variable, values: np.ndarray) -> np.ndarray | None:
    """Flag the `values` in the two best points of the scale. Return None unless it has 4 to 11 points."""
    if not variable.is_short_scale or variable.high - variable.low < 3:
        return None
    return values >= variable.high - 1 if variable.good_end > 0 else values <= variable.low + 1


def summarize_outcome(sample: Sample) -> pd.DataFrame:
    """Return the outcome's summary statistics, as a table of `value` and its 95% limits `low` and `high`.

    The rows are "nps", the `NPS_CLASSES` and "mean" for a recommendation outcome, "rate" for a binary one,
    and otherwise "mean" and, on a scale of 4 to 11 points, "top_two". Rates are in percent.
    """
    outcome, design = sample.outcome, sample.survey_design

    def estimate_percent(mask: np.ndarray) -> Estimate:
        """Estimate the weighted percentage of rows in which `mask` is true, with its 95% interval."""
        return estimate_rate(mask.astype(float), design).scale_by(100)

    mean = estimate_score(sample, outcome).scale_by(outcome.display_factor)
    measures = {"rate" if outcome.kind == "binary" else "mean": mean}
    if nps_sample := build_nps_sample(sample):
        scores = nps_sample.y / 100
        rates = {name: estimate_percent(scores == score) for name, score in NPS_CLASSES.items()}
        measures = {"nps": estimate_net_score(scores, design).scale_by(100)} | rates | measures
    elif (is_top := flag_top_two(outcome, sample.y)) is not None:
        measures["top_two"] = estimate_percent(is_top)
    return pd.DataFrame(list(measures.values()), pd.Index(list(measures), name="measure"))

"""Descriptions of the data that the terminal output and several sections share."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.descriptive.distribution import tabulate_answers
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.report import formatting as fmt
from kda_helpers.report.localization import message, t
from kda_helpers.stats.resampling import compute_kish_size

_FILTER_MESSAGES = {
    "is": message("{subject} is {value}"),
    "is_not": message("{subject} is not {value}"),
    "includes": message("{subject} includes {value}"),
    "excludes": message("{subject} does not include {value}"),
    "listed": message("{subject} is one of {value} listed"),
    "not_listed": message("{subject} is not one of {value} listed"),
    "from": message("{subject} is from {value}"),
    "at_least": message("{subject} is {value} or more"),
    "up_to": message("{subject} is up to {value}"),
}


def describe_filter(sample: Sample) -> str:
    """Format the study's filter as " where ...", to follow a count of respondents, or "" if it has none."""
    conditions = [
        t(_FILTER_MESSAGES["is"], subject=subject, value=t("{low} to {high}", low=values[0], high=values[1]))
        if kind == "between"
        else t(_FILTER_MESSAGES[kind], subject=subject, value=t(" or ").join(values))
        for kind, subject, *values in sample.log.scope
    ]
    return " " + t("where {conditions}", conditions=t(" and ").join(conditions)) if conditions else ""


def describe_weighting(sample: Sample) -> list[str]:
    """Return one text on the weights' range and Kish efficiency, and one on any clusters and strata.

    The list is empty if the sample has no weights, clusters or strata.
    """
    design, study, weights, units = sample.survey_design, sample.study, sample.weights, []
    if design.is_specified and study.cluster:
        units.append(f"{fmt.format_count(len(np.unique(design.clusters)), 'cluster')} ({study.cluster})")
    if design.is_specified and study.strata:
        n_strata = len(np.unique(design.strata))
        units.append(f"{fmt.format_count(n_strata, 'stratum', 'strata')} ({study.strata})")
    sentences = [f"Margins and tests allow for sampling in {' within '.join(units)}."] if units else []
    if not sample.is_weighted:
        return sentences
    labels = [fmt.quote_label(sample.codebook["label"][name] or name) for name in study.targets]
    raking = f"are raked to the targets for {fmt.format_list(labels)}, and " if labels else ""
    low, high = fmt.format_number(weights.min(), 2), fmt.format_number(weights.max(), 2)
    efficiency = fmt.format_percent(100 * compute_kish_size(weights) / len(weights))
    text = f"The weights {raking}run from {low} to {high} times the average."
    return [f"{text} Their efficiency is {efficiency}.", *sentences]


def describe_rows_used(sample: Sample) -> str:
    """Describe the number of rows used, and the number excluded for each reason."""
    log = sample.log
    respondents = f" from {fmt.format_count(log.respondents, 'respondent')}" if sample.is_clustered else ""
    weighting = ", weighted" if sample.is_weighted else ""
    text = f"{fmt.format_count(log.rows_used, 'row')}{respondents}{describe_filter(sample)}{weighting}."
    excluded = fmt.format_list(f"{n_rows:,} with {reason}" for reason, n_rows in log.excluded.items())
    return f"{text} Of the {log.rows_read:,} read, we left out {excluded}." if excluded else text


def describe_imputation(sample: Sample) -> list[str]:
    """Describe the percentage of rows with imputed answers, or return [] if there are none."""
    if not sample.missing_masks:
        return []
    percent = fmt.format_percent(100 * pd.DataFrame(dict(sample.missing_masks)).any(axis=1).mean())
    return [
        f"{percent} of rows lack some answers. These were imputed {sample.n_imputations} "
        "times from people's other answers, and the intervals allow for that."
    ]


def build_histogram(sample: Sample, variable: Variable) -> pd.DataFrame:
    """Build one row per answer or band of `variable`: its `label`, and its percentage as `value`, `text`."""
    table = tabulate_answers(sample, variable)
    labels = [
        fmt.format_answer(variable.format_value(low)) if low == high else fmt.format_band(low, high)
        for low, high in zip(table["low"], table["high"])
    ]
    texts = [fmt.format_percent(percent, 1) for percent in table["percent"]]
    return pd.DataFrame({"label": labels, "value": table["percent"], "text": texts})

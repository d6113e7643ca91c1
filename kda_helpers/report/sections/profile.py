"""The section on the outcome at each answer to the top drivers."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.findings import Findings
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import POOLED_LEVEL, Variable
from kda_helpers.report import formatting, palette
from kda_helpers.report.blocks import Bars, Block, Section, Text
from kda_helpers.report.exhibits.builders import build_table
from kda_helpers.report.localization import message, t, use_study_locale
from kda_helpers.report.narrative.advice import drop_if_unranked
from kda_helpers.report.sections.measures import format_measure_name

MAX_BARS = 12  # the capacity of a slide
MAX_TABLE_DRIVERS = 5
_MEASURE_HEADINGS = {"nps": message("NPS"), "rate": message("Rate (%)"), "mean": message("Average")}
_BINARY_CONTRAST = message(
    "Among those with a {one} to {driver}, {what} is {high}, against {low} with a {other}."
)
_SCALE_CONTRAST = message(
    "Among those who give {driver} a rating of {one}, {what} is {high}, against {low} for {other}."
)
_DEFAULT_CONTRAST = message(
    "Among those whose {driver} is {one}, {what} is {high}, against {low} where it is {other}."
)


@use_study_locale
def profile(run: Findings, most: int = 3) -> Section:
    """Build the section on the unadjusted outcome at each answer to the top drivers.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.
    most : int, default 3
        Maximum number of drivers in the chart.

    Returns
    -------
    Section
        The chart, and a workbook table of all drivers. Empty if no driver beats noise.
    """
    sample, means, ranks = run.sample, run.profile, drop_if_unranked(run.sample, run.ranks)
    means["answer"] = [_format_answer(sample.get_driver(row["driver"]), row) for _, row in means.iterrows()]
    by_driver = {name: rows for name, rows in means.groupby("driver") if len(rows) > 1}
    drivers = map(sample.get_driver, ranks.index[ranks["beats_noise"]])
    top = [driver.name for driver in drivers if driver.name in by_driver and not driver.restates]
    # A chart of a driver with no effect of its own would contradict the advice to ignore it.
    has_effect = run.advice["has_effect"]
    top = [name for name in top if has_effect[name]] or top
    if not top:
        return Section("profile", [])
    bar_counts = np.cumsum([len(by_driver[name]) for name in top[:most]])
    n_charted = max(1, int((bar_counts <= MAX_BARS).sum()))
    charted = {sample.get_driver(name): by_driver[name] for name in top[:n_charted]}
    measure = means["measure"].iloc[0]
    chart, headings = _build_chart(sample, charted, measure), {"value": t(_MEASURE_HEADINGS[measure])}
    table = means.drop(columns=["below", "measure"])
    table = pd.concat(table[table["driver"] == name] for name in ranks.index).reset_index(drop=True)
    top_rows = table[table["driver"].isin(top[:MAX_TABLE_DRIVERS])]
    blocks: list[Block] = [
        Text([_describe_contrast(sample, driver, rows) for driver, rows in charted.items()]),
        chart,
        build_table(sample, top_rows, t("The figures"), "folded", headings=headings),
        build_table(sample, table, chart.caption, "workbook", headings=headings, name="profile"),
    ]
    return Section("profile", blocks)


def _build_chart(sample: Sample, by_driver: dict[Variable, pd.DataFrame], measure: str) -> Bars:
    """Build a bar chart of the outcome's `measure` among those who gave each answer to each driver.

    A bar is grey if its respondent count is below the study's `min_base`.
    """
    frames = [rows if driver.is_ordered else rows.sort_values("value") for driver, rows in by_driver.items()]
    rows = pd.concat([frame[::-1] for frame in frames], ignore_index=True)
    is_small = rows["respondents"] < sample.study.min_base
    points = pd.DataFrame({"heading": rows["driver"].map(sample.labels), "label": rows["answer"]})
    points = points.assign(value=rows["value"], text=[_format_value(measure, x) for x in rows["value"]])
    points["colour"] = np.where(is_small, palette.GREY, palette.BLUE)
    min_base = formatting.format_respondents(sample, sample.study.min_base)
    legend = [(palette.GREY, t("Fewer than {people}", people=min_base))] if is_small.any() else []
    caption = t("{what} among those who gave each answer", what=format_measure_name(sample, measure))
    note = " ".join([*formatting.build_pooling_note(sample), t("These people differ in other ways too.")])
    caption, bases = formatting.capitalize_first(caption), rows["respondents"].tolist()
    return Bars(caption, points, legend, needs_headings=True, bases=bases, note=note)


def _describe_contrast(sample: Sample, driver: Variable, rows: pd.DataFrame) -> str:
    """Return a sentence that contrasts the outcome at two answers to `driver`, of those in `rows`.

    These are the answers with the lowest and highest outcome or, for an ordered driver, the first and last if
    they span at least half of that range. Unpooled answers that reach `min_base` respondents are preferred.
    """
    is_pooled = rows["answer"] == formatting.format_answer(POOLED_LEVEL)
    reliable = rows[(rows["respondents"] >= sample.study.min_base) & ~is_pooled]
    rows = reliable if len(reliable) > 1 else rows
    pair = rows.sort_values("value", kind="stable").iloc[[0, -1]]
    endpoints = rows.iloc[[0, -1]].sort_values("value", kind="stable")
    if driver.is_ordered and np.ptp(endpoints["value"]) >= np.ptp(pair["value"]) / 2:
        pair = endpoints
    measure, label = pair["measure"].iloc[0], formatting.quote_label(driver.label)
    other, one = pair["answer"] if driver.is_ordered else map(formatting.quote_label, pair["answer"])
    low, high = (_format_value(measure, value) for value in pair["value"])
    template = {"binary": _BINARY_CONTRAST, "scale": _SCALE_CONTRAST}.get(driver.kind, _DEFAULT_CONTRAST)
    name = format_measure_name(sample, measure)
    return t(template, driver=label, what=name, one=one, other=other, high=high, low=low)


def _format_answer(driver: Variable, row: pd.Series) -> str:
    """Format the answer in a row of `run.profile`: a level, a band, yes or no, or a code with its label."""
    if not driver.is_ordered:
        return formatting.format_answer(str(row["answer"]))
    if not np.isnan(row["below"]):
        return formatting.format_band(row["answer"], row["below"])
    if driver.kind == "binary":
        return t("Yes") if row["answer"] else t("No")
    code, label = formatting.format_exact(row["answer"]), dict(driver.answers).get(row["answer"], "")
    return f"{code} ({label})" if label and not any(map(str.isdigit, label)) else label or code


def _format_value(measure: str, value: float) -> str:
    """Format `value` as a signed integer if `measure` is "nps", a percentage if "rate", else as a number."""
    if measure == "nps":
        return formatting.format_fixed(value, 0, signed=True)
    return formatting.format_percent(value) if measure == "rate" else formatting.format_number(value)

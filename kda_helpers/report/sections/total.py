"""Sections that compare one group, or every group, with the total sample."""

from dataclasses import replace

import pandas as pd

from kda_helpers.analysis.advice.ranks import rank_drivers
from kda_helpers.analysis.comparisons.groups import get_comparisons
from kda_helpers.analysis.comparisons.total import compare_with_total, summarize_groups
from kda_helpers.analysis.descriptive.standing import summarize_outcome
from kda_helpers.analysis.findings import Findings
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.report import formatting, palette
from kda_helpers.report.blocks import Bars, Section, Table, Text
from kda_helpers.report.column_formats import Format
from kda_helpers.report.exhibits.builders import build_mean_bars
from kda_helpers.report.localization import message, t, use_study_locale
from kda_helpers.report.narrative.advice import explain_no_ranking
from kda_helpers.report.narrative.groups import describe_hidden_groups, get_group_label
from kda_helpers.report.sections.measures import format_measure_name, format_score

MAX_NAMED_DRIVERS = 3


@use_study_locale
def against_total(run: Findings) -> Section:
    """Build the section that compares the study's `group` with the sample of all groups together.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The outcome, scores and shares of both, or a hint if the study has no `each` and `group`.
    """
    sample, total = run.sample, run.sample.total
    if total is None:
        hint = Text(["This chapter needs the study's `each` and `group`."], "banner")
        return Section("against_total", [hint], name="total", is_evidence=True)
    group, drivers = str(sample.study.group), compare_with_total(sample, total)
    label, summary = _get_label(total, group), summarize_groups(total).loc[[group]]
    summary.loc[group, ["value", "low", "high"]] = summarize_outcome(sample).iloc[0]
    value, overall = (_format_value(total, x["value"].iloc[0]) for x in (summary, summarize_outcome(total)))
    template = {
        1: message("In {group}, {measure} is higher than overall: {value} against {total}."),
        -1: message("In {group}, {measure} is lower than overall: {value} against {total}."),
        0: message("In {group}, {measure} is {value}, against {total} overall: no clear difference."),
    }[summary["differs"].iloc[0]]
    headline = t(template, group=label, measure=_format_measure(total), value=value, total=overall)
    significant = drivers[drivers["differs"].abs() > 0].head(MAX_NAMED_DRIVERS)
    details = [_describe_difference(sample.get_driver(name), row) for name, row in significant.iterrows()]
    samples = {"share": sample, "total_share": total}
    unranked = [column for column, rows in samples.items() if explain_no_ranking(rows, rank_drivers(rows))]
    if unranked == ["share"]:
        ranks = rank_drivers(total)
        leaders = formatting.list_drivers(total, ranks.index[ranks["beats_noise"]][:MAX_NAMED_DRIVERS])
        note = message("This group gives no ranking of its own. Overall, the largest shares go to {drivers}.")
        details.insert(0, t(note, drivers=leaders))
    details = details or [t("No driver's score is clearly different from the other groups'.")]
    text = Text([headline, *formatting.build_pooling_note(sample), *details])
    table = _build_driver_table(sample, drivers.drop(columns=unranked), label)
    return Section("against_total", [text, _build_chart(total, summary), table], name="total")


@use_study_locale
def build_groups_overview(total: Sample) -> Section:
    """Build the index page's section, which compares the outcome in each publishable group with the overall.

    `total` is the sample of all groups of the study's `each` column. The section has sentences and a chart.
    """
    groups = summarize_groups(total).sort_values("value", ascending=False, kind="stable")
    labels = groups.index.map(lambda name: _get_label(total, name))
    above, below = (list(labels[groups["differs"] == sign]) for sign in (1, -1))
    value = _format_value(total, summarize_outcome(total)["value"].iloc[0])
    sentences = [t("Overall, {measure} is {value}.", measure=_format_measure(total), value=value)]
    sentences += formatting.build_pooling_note(total)
    if above:
        sentences.append(t("It is clearly higher in {groups}.", groups=formatting.format_list(above)))
    if below:
        sentences.append(t("It is clearly lower in {groups}.", groups=formatting.format_list(below[::-1])))
    if not above and not below and len(groups) > 1:
        sentences.append(t("No group clearly differs from the others."))
    suppressed = [comparison for comparison in get_comparisons(total) if comparison.n_suppressed]
    sentences += describe_hidden_groups(suppressed, include_unranked=False)
    return Section("groups", [Text(sentences), _build_chart(total, groups)])


def _get_label(total: Sample, group: str) -> str:
    """Return the label of `group`, a level of the first segment column (`each`) of the sample `total`."""
    return get_group_label(total, total.segments[0].name, group)


def _format_measure(total: Sample) -> str:
    """Return the noun phrase for the outcome of the sample `total`: its NPS, its rate or its average."""
    measure = "rate" if total.outcome.kind == "binary" else "mean"
    return format_measure_name(total, "nps" if total.outcome.is_recommendation else measure)


def _format_value(total: Sample, value: float) -> str:
    """Format `value` as a signed NPS, a percentage or a mean, as suits the outcome of the sample `total`."""
    is_nps = total.outcome.is_recommendation
    return formatting.format_fixed(value, 0, signed=True) if is_nps else formatting.format_mean(total, value)


def _describe_difference(driver: Variable, row: pd.Series) -> str:
    """Return a sentence saying that a group's mean on `driver` is higher or lower than the whole sample's.

    `row` holds the two means as `score` and `total_score`, and the sign of the difference as `differs`.
    """
    higher = message("{driver} is higher than overall: {score} against {total_score}.")
    lower = message("{driver} is lower than overall: {score} against {total_score}.")
    scores = {name: format_score(driver, row[name]) for name in ("score", "total_score")}
    text = t(higher if row["differs"] > 0 else lower, driver=formatting.quote_label(driver.label), **scores)
    return formatting.capitalize_first(text)


def _build_chart(total: Sample, groups: pd.DataFrame) -> Bars:
    """Build a bar chart of the outcome in each row of `groups`, and in grey in the whole sample `total`."""
    overall = summarize_outcome(total).iloc[:1].assign(respondents=total.log.respondents)
    rows = pd.concat([groups.rename(lambda name: _get_label(total, name)), overall.set_axis([t("Overall")])])
    chart = build_mean_bars(total, rows, formatting.capitalize_first(_format_measure(total)))
    texts = [_format_value(total, value) for value in rows["value"]]
    colours = [palette.BLUE] * len(groups) + [palette.GREY]
    return replace(chart, frame=chart.frame.assign(text=texts, colour=colours))


def _build_driver_table(sample: Sample, drivers: pd.DataFrame, group: str) -> Table:
    """Build a collapsed table of each driver's share and mean score, in one group and in the whole sample.

    `group` is the group's display label. The column `differs` marks the significant differences in scores.
    """
    formats = {
        "share": Format(heading=t("Share (%), {group}", group=group), decimals=0),
        "total_share": Format(heading=t("Share (%), {group}", group=t("Overall")), decimals=0),
        "score": Format(heading=t("Score, {group}", group=group), decimals=2),
        "total_score": Format(heading=t("Score, {group}", group=t("Overall")), decimals=2),
        "differs": Format(heading=t("Clear difference"), names={"higher": t("Higher"), "lower": t("Lower")}),
    }
    caption = t("Each driver's share and score (a yes/no in %), beside the overall ones")
    frame = drivers.assign(differs=drivers["differs"].map({1: "higher", -1: "lower"}).fillna(""))
    columns = [Format(heading=t("Driver"), names=sample.labels), *(formats[column] for column in drivers)]
    return Table(caption, frame, columns, visibility="folded", name="against_total")

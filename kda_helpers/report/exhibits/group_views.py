"""Repeat a chart for each segment and wave, for the page's selector. Views hold only aggregates."""

from collections.abc import Callable
from dataclasses import replace

from kda_helpers.analysis.comparisons.groups import Comparison
from kda_helpers.analysis.findings import Findings
from kda_helpers.report.blocks import Chart
from kda_helpers.report.formatting import format_pair, format_respondents
from kda_helpers.report.localization import t
from kda_helpers.report.narrative.groups import get_group_label

MAX_VIEWS = 30  # per grouping


def add_group_views(run: Findings, total: Chart, build: Callable[[Comparison, str], Chart]) -> list[Chart]:
    """Return the whole-sample chart `total` with a group selector, and then a chart per segment and wave.

    `build` takes a comparison and a group's name, and returns that group's chart. Empty charts and groups
    with no result are skipped. Each grouping keeps its last `MAX_VIEWS` groups, and none if `total` is empty.
    """
    options, views = [], []
    for comparison_index, comparison in enumerate(run.comparisons if total else ()):
        for group_index, name in list(enumerate(comparison.results))[-MAX_VIEWS:]:
            if not (chart := build(comparison, name)):
                continue
            group, key = comparison.groups[name], f"{comparison_index}-{group_index}"
            label, base = get_group_label(run.sample, comparison.grouping.name, name), group.log.respondents
            note = t("Base: {people}. Groups also differ by chance.", people=format_respondents(group, base))
            options.append((comparison.grouping.label, key, label))
            chart = replace(chart, caption=format_pair(label, chart.caption), note=f"{note} {chart.note}")
            bases = chart.bases or [base] * len(chart.frame)
            views.append(replace(chart, bases=bases, visibility="page", view=key))
    return [replace(total, views=options), *views]

"""The follow-up sections: segments, waves, several outcomes and combinations of drivers."""

from dataclasses import replace

import pandas as pd

from kda_helpers.analysis.comparisons.groups import Comparison, build_comparison_tables
from kda_helpers.analysis.comparisons.outcomes import rank_by_outcome
from kda_helpers.analysis.descriptive.combinations import compare_yes_and_no, tabulate_combinations
from kda_helpers.analysis.findings import Findings
from kda_helpers.core.sample import Sample
from kda_helpers.preprocessing.focus import get_focus_levels
from kda_helpers.report import formatting, palette
from kda_helpers.report.blocks import Bars, Block, Section, Table, Text, Trend
from kda_helpers.report.column_formats import ID_LABELS, Format, get_heading, get_id_labels
from kda_helpers.report.exhibits import builders
from kda_helpers.report.exhibits.banner import build_banner_table
from kda_helpers.report.exhibits.builders import build_heatmap, build_table
from kda_helpers.report.localization import message, t, use_study_locale
from kda_helpers.report.narrative import groups
from kda_helpers.report.narrative.advice import drop_if_unranked

MAX_CHART_DRIVERS, MAX_COMBINATIONS = 6, 8
_ACTION_COLOURS = {action: palette.get_action_colour(action) for action in ID_LABELS["action"]}
_OVERVIEW_CAPTION = message("Each group's base and result")
_DRIVERS_CAPTION = message("Each driver's share, score and action in each group")
_GAPS_CAPTION = message("What accounts for the gaps between groups")
_TESTS_CAPTION = message("Every clear difference between groups")


@use_study_locale
def segments(run: Findings) -> Section:
    """Build the section that compares each segment with the rest of the sample.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The outcome, shares, effects, scores and gap decomposition by segment.
    """
    comparisons = [comparison for comparison in run.comparisons if not comparison.is_wave]
    return _build_section(run, groups.sort_focus_first(comparisons), "segment")


@use_study_locale
def waves(run: Findings) -> Section:
    """Build the section that compares each wave with the previous one.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The same exhibits as `segments`, with the outcome as a trend line.
    """
    return _build_section(run, [comparison for comparison in run.comparisons if comparison.is_wave], "wave")


@use_study_locale
def banner(run: Findings) -> Section:
    """Tabulate each question by each segment and wave. Every report builds this section.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        One table, which only the workbook shows.
    """
    return Section("banner", [build_banner_table(run.sample)])


@use_study_locale
def outcomes(samples: list[Sample]) -> Section:
    """Build the section that compares the drivers' shares across outcomes.

    Parameters
    ----------
    samples : list of Sample
        One sample for each outcome, such as `run.samples`.

    Returns
    -------
    Section
        The top drivers' shares side by side, and each outcome's full ranking.
    """
    ranks = rank_by_outcome(samples)
    frames = [drop_if_unranked(sample, ranks[ranks["outcome"] == sample.outcome.label]) for sample in samples]
    shares = pd.concat(frames).pivot_table("share", "driver", "outcome", sort=False)
    order = shares.max(axis=1).sort_values(ascending=False, kind="stable").index
    top = shares.loc[order[:MAX_CHART_DRIVERS]].rename(index=samples[0].labels)
    blocks: list[Block] = [Text(groups.describe_outcomes(samples, ranks))]
    blocks.append(builders.build_grouped_bars(top, t("The leading drivers' shares (%), by outcome"), 0))
    for sample, frame in zip(samples, frames):
        chart = builders.build_share_bars(sample, frame.set_index("driver"), sample.outcome.label)
        blocks.append(replace(chart, visibility="folded"))
    blocks.append(build_table(samples[0], ranks, t("The outcomes side by side"), "folded", name="outcomes"))
    return Section("outcomes", blocks)


@use_study_locale
def combinations(run: Findings, singles: int = 6, combined: int = 4) -> Section:
    """Build the section on the outcome's unadjusted mean by the answers to yes/no drivers.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.
    singles : int, default 6
        Number of top yes/no drivers to compare one at a time.
    combined : int, default 4
        Number of top yes/no drivers whose combinations are tabulated.

    Returns
    -------
    Section
        The mean with and without each driver, and in each combination that is common enough.
    """
    sample, ranks = run.sample, run.ranks
    marginal = compare_yes_and_no(sample, ranks, singles)
    joint = groups.label_combinations(sample, tabulate_combinations(sample, ranks, combined))

    def build_means(frame: pd.DataFrame, caption: str, name: str, **headings: str) -> Table:
        """Build a collapsed table of `frame`, with its `respondents` column moved to `Table.bases`."""
        means, bases = frame.drop(columns="respondents"), frame["respondents"].tolist()
        return build_table(sample, means, caption, "folded", headings=headings, name=name, bases=bases)

    best = joint.set_index("combination").head(MAX_COMBINATIONS)
    blocks: list[Block] = [
        Text(groups.describe_combinations(sample, marginal, joint, ranks)),
        build_means(marginal, t("The average outcome with and without each driver"), "with_and_without"),
        builders.build_mean_bars(sample, best, t("The best combinations")),
        build_means(joint, t("Every combination that is common enough"), "combinations", value=t("Average")),
    ]
    return Section("combinations", blocks)


def _build_section(run: Findings, comparisons: list[Comparison], noun: str) -> Section:
    """Build the "segments" or "waves" section from `comparisons`, where `noun` is "segment" or "wave".

    It has sentences on the differences, a chart and collapsed tables per grouping column, and workbook
    tables.
    """
    tests, visible = run.differences, {c.grouping.name: c for c in comparisons if c.groups}
    blocks: list[Block] = [Text(groups.describe_differences(comparisons, tests))]
    blocks.append(Text(groups.describe_effect_sizes(comparisons, tests), "folded"))
    # The finding opens with the first grouping whose outcome differs, so its chart goes on the slide.
    differing = set(tests.loc[tests["found"] & (tests["kind"] == "outcome"), "by"])
    on_slide = next((name for name in visible if name in differing), next(iter(visible), None))
    for name, comparison in visible.items():
        blocks += _build_grouping_blocks(comparison, tests, name == on_slide)
    captions = (_OVERVIEW_CAPTION, _DRIVERS_CAPTION, _GAPS_CAPTION, _TESTS_CAPTION)
    sizes = {name: comparison.overview["respondents"].to_dict() for name, comparison in visible.items()}
    for (name, frame), caption in zip(build_comparison_tables(comparisons, tests, noun).items(), captions):
        bases = [sizes[by][group] for by, group in zip(frame["by"], frame["group"])] if len(frame) else []
        blocks.append(build_table(run.sample, frame, t(caption), "workbook", name=name, bases=bases))
    return Section(f"{noun}s", blocks)


def _build_grouping_blocks(comparison: Comparison, tests: pd.DataFrame, is_on_slide: bool) -> list[Block]:
    """Build the outcome's chart, the collapsed tables and the notes for one segment or wave column.

    The tables give each group's outcome and its drivers' shares, slopes, means and actions, and the
    significant `tests`. The chart is collapsed too, unless `is_on_slide`.
    """
    sample, grouping, sizes = comparison.sample, comparison.grouping, comparison.overview["respondents"]
    labels = {name: groups.get_group_label(sample, grouping.name, name) for name in comparison.groups}
    overview, actions = comparison.overview.rename(index=labels), comparison.actions
    significant = tests[tests["found"] & (tests["by"] == grouping.name)].drop(columns=["by", "found"])
    measure = t("Rate") if sample.outcome.kind == "binary" else t("Average")
    chart = _build_outcome_chart(comparison, overview, measure, set(significant["measure"]))
    chart = replace(chart, visibility="slide" if is_on_slide else "folded")

    def build_rows(frame: pd.DataFrame, caption: str, bases: pd.Series, **headings: str) -> Table:
        """Build a collapsed table of `frame`, in which `bases` is each row's respondent count."""
        caption = _format_caption(comparison, caption)
        return build_table(sample, frame, caption, "folded", headings=headings, bases=bases.tolist())

    def build_columns(frame: pd.DataFrame, caption: str, decimals: int, shaded: bool = True) -> Table:
        """Build a folded heatmap with one column for each group."""
        bases = [sizes[frame.columns].tolist()] * len(frame)
        frame, caption = frame.rename(columns=labels), _format_caption(comparison, caption)
        return build_heatmap(sample, frame, caption, "folded", decimals, shaded, cell_bases=bases)

    effects = comparison.slopes.table
    effects = effects.loc[comparison.shares.index.intersection(effects.index, sort=False)]
    formats = [Format(heading=get_heading("driver"), names=sample.labels)]
    action_labels = get_id_labels("action")
    formats += [Format(heading=labels[name], names=action_labels, shades=_ACTION_COLOURS) for name in actions]
    caption = _format_caption(comparison, t("Priorities, which may differ by chance"))
    bases = [sizes[actions.columns].tolist()] * len(actions)
    notes = [note for result in list(comparison.results.values())[:1] for note in result.notes]
    return [
        Trend(**vars(chart)) if comparison.is_wave else chart.truncate(builders.MAX_BARS),
        build_rows(overview, t(_OVERVIEW_CAPTION), sizes, value=t("NPS") if "mean" in overview else measure),
        build_columns(comparison.shares, t("Importance (share, %)"), 0),
        build_columns(effects, t("What one step on each driver goes with"), _count_decimals(effects)),
        build_columns(comparison.scores, t("Average scores (a yes/no in %)"), 2, shaded=False),
        Table(caption, actions, formats, bases, visibility="folded"),
        Text(groups.explain_outcome_gaps(comparison, tests), "folded"),
        *_build_gap_tables(comparison, labels),
        build_rows(significant, t(_TESTS_CAPTION), sizes[significant["group"]]),
        builders.build_notes(notes),
    ]


def _build_outcome_chart(comparison: Comparison, rows: pd.DataFrame, measure: str, differing: set) -> Bars:
    """Build a bar chart of the outcome's NPS, mean or rate, with one bar per group in `rows`.

    `measure` is the label of the mean or rate, and `differing` holds the ids of the measures that differ
    significantly. An NPS outcome is drawn as its mean if only that differs between segments.
    """
    sample, has_nps = comparison.sample, "mean" in rows
    shows_nps = has_nps and (comparison.is_wave or "nps" in differing or "mean" not in differing)
    if has_nps and not shows_nps:
        rows = rows.assign(value=rows["mean"], low=float("nan"), high=float("nan"))
    rows = rows if comparison.is_wave else rows.sort_values("value", ascending=False, kind="stable")
    title = t("{measure} of {outcome}", measure=measure, outcome=formatting.get_outcome_label(sample))
    caption = _format_caption(comparison, t("NPS") if shows_nps else title)
    chart = builders.build_mean_bars(sample, rows, caption)
    if shows_nps:
        chart.frame["text"] = [formatting.format_fixed(score, 0, signed=True) for score in rows["value"]]
    if (focus := get_focus_levels(sample)) and focus.grouping.name != comparison.grouping.name:
        chart = replace(chart, note=" ".join([chart.note, *formatting.build_pooling_note(sample)]).strip())
    points = ", ".join(f"{point.label}: {point.text}" for point in chart.frame.itertuples())
    return replace(chart, alt=f"{caption}. {points}.")


def _build_gap_tables(comparison: Comparison, labels: dict[str, str]) -> list[Table]:
    """Return a list of one heatmap: each driver's contribution to each outcome difference between groups.

    The last rows are the remainder and the whole difference. `labels` maps group names to display labels. The
    list is empty if `comparison.gap_decomposition` is.
    """
    sample, gaps = comparison.sample, comparison.gap_decomposition
    if gaps.empty:
        return []
    columns = [labels[group] for group in gaps["group"]]
    if comparison.is_wave:
        columns = [t("{low} to {high}", low=labels[a], high=b) for a, b in zip(gaps["against"], columns)]
    gaps = gaps.assign(column=columns)
    totals = gaps.groupby("column", sort=False).first()
    parts = gaps.pivot(index="driver", columns="column", values="accounts_for")
    parts = parts.loc[comparison.shares.index, totals.index].rename(index=sample.labels)
    footer = totals[["remainder", "outcome_gap"]].T.set_axis([t("Not accounted for"), t("The whole gap")])
    parts = pd.concat([parts, footer]).rename_axis("part")
    caption = _format_caption(comparison, t(_GAPS_CAPTION))
    bases = [comparison.overview["respondents"][totals["group"]].tolist()] * len(parts)
    return [build_heatmap(sample, parts, caption, "folded", _count_decimals(parts), cell_bases=bases)]


def _format_caption(comparison: Comparison, text: str) -> str:
    """Append the label of the grouping column to the caption `text`."""
    return t("{caption}, by {label}", caption=text, label=formatting.quote_label(comparison.grouping.label))


def _count_decimals(frame: pd.DataFrame) -> int:
    """Count the decimals that give two significant digits at the 90th percentile of the absolute values."""
    return formatting.count_decimals(frame.abs().stack().quantile(0.9), 2) if frame.size else 0

"""Sections with the advice: the current outcome, the drivers' importance, the priorities and the prizes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kda_helpers import methods
from kda_helpers.analysis.comparisons.focus import select_focus_rows
from kda_helpers.analysis.comparisons.groups import Comparison
from kda_helpers.analysis.descriptive.distribution import tabulate_answers
from kda_helpers.analysis.findings import Findings
from kda_helpers.core.result import to_jsonable
from kda_helpers.report import formatting, palette
from kda_helpers.report.blocks import Bars, Block, Section, Simulator, Text
from kda_helpers.report.exhibits import builders
from kda_helpers.report.exhibits.builders import build_notes, build_table
from kda_helpers.report.exhibits.group_views import add_group_views
from kda_helpers.report.exhibits.priority_map import build_group_map, build_priority_map
from kda_helpers.report.localization import ENGLISH, message, t, use_locale, use_study_locale
from kda_helpers.report.narrative import advice
from kda_helpers.report.narrative import prize as prize_narrative
from kda_helpers.report.narrative.answer import format_focus_base
from kda_helpers.report.narrative.data_summary import build_histogram

MAX_RANKED_DRIVERS, MAX_PRIZES, MAX_SLOPE_DRIVERS = 12, 8, 8
_SIMULATOR_LABELS = {
    "today": message("as it stands today"),
    "change": message("{change} {unit} from today"),
    "likely": message("likely {range}"),
    "range": message("{low} to {high}"),
    "percent": message("{number}%"),
    "unusual": message("We saw nothing like this combination, so do not rely on the prediction."),
    "reset": message("Back to today"),
}


@use_study_locale
def standing(run: Findings) -> Section:
    """Build the section on the outcome's current level, for the study's `focus` group if it has one.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The outcome's measures with confidence intervals, and the distribution of its answers.
    """
    sample, measures, focus_rows = run.sample, run.standing, select_focus_rows(run.sample)
    points, legend = build_histogram(focus_rows, sample.outcome).assign(colour=palette.BLUE), []
    bins = tabulate_answers(focus_rows, sample.outcome)
    if "nps" in measures.index and bins["low"].equals(bins["high"]):
        scores = bins["low"].to_numpy() + 10 - sample.outcome.high  # some files store 0 to 10 as 1 to 11
        colours = np.select([scores >= 9, scores <= 6], [palette.BLUE, palette.ORANGE], palette.GREY)
        points = points.assign(label=list(map(formatting.format_exact, scores)), colour=colours)
        categories = (t("Promoters"), t("Passives"), t("Detractors"))
        legend = list(zip((palette.BLUE, palette.GREY, palette.ORANGE), categories))
    suffix = f" ({formatting.get_side_labels(sample)[0]})" if run.rivalry else ""
    caption = t("Answers to {question}", question=formatting.get_outcome_label(sample)) + suffix
    chart = Bars(caption, points[::-1], legend, note=t(builders.ROUNDING_NOTE))
    caption, base = t("The outcome today, with likely ranges") + suffix, format_focus_base(sample)
    table = build_table(sample, measures, caption, "folded", name="standing", note=base)
    return Section("standing", [Text(advice.describe_standing(sample, measures)), chart, table], base=base)


@use_study_locale
def importance(run: Findings) -> Section:
    """Build the section that ranks the drivers.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The Shapley shares in tiers, with each driver's probability of ranking first.
    """
    sample, ranks, caption = run.sample, run.ranks, t("Each driver's share, range and chance of leading")
    title = t("Share of what the drivers explain, for {outcome}", outcome=formatting.format_outcome(sample))
    chart = builders.build_share_bars(sample, advice.drop_if_unranked(sample, ranks), title)
    blocks: list[Block] = [
        Text(advice.describe_importance(sample, ranks)),
        *add_group_views(run, chart.truncate(MAX_RANKED_DRIVERS), _build_group_ranking),
        build_table(sample, ranks.drop(columns="p_noise"), caption, "folded"),
        build_table(sample, ranks, caption, "workbook", name="ranks"),
        build_notes(methods.importance(sample, methods.HEADLINE_METHOD).notes),
    ]
    return Section("importance", blocks)


def _build_group_ranking(comparison: Comparison, name: str) -> Bars:
    """Build the bar chart of the top drivers' importance shares in the segment or wave `name`.

    The caption names the leading drivers. The chart is empty if the group's drivers cannot be ranked.
    """
    group, ranks = comparison.groups[name], comparison.priorities[name]
    caption = " ".join(advice.describe_top_drivers(group, ranks))
    chart = builders.build_share_bars(group, advice.drop_if_unranked(group, ranks), caption)
    return chart.truncate(MAX_RANKED_DRIVERS)


@use_study_locale
def priorities(run: Findings) -> Section:
    """Build the section that sets each driver's importance against its performance.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The priority map, and an action for each driver.
    """
    sample, actions, caption = run.sample, run.advice, t("What to do about each driver")
    base_columns = ["respondents"] if actions["respondents"].nunique() > 1 else []
    rivals = formatting.capitalize_first(formatting.get_side_labels(sample)[1])
    headings = {"performance_line": rivals} if run.rivalry else {}
    summary = actions[["action", "reason", "share", "performance", *headings, *base_columns, "borderline"]]
    bases, chart = actions["respondents"].tolist(), build_priority_map(sample, actions, t("The priority map"))
    blocks: list[Block] = [
        Text(advice.describe_priorities(sample, actions)),
        # A group's map ignores the rivals, so its advice would conflict with that of the focus's map.
        *([chart] if run.rivalry else add_group_views(run, chart, build_group_map)),
        build_table(sample, summary, caption, "folded", headings=headings, bases=bases),
        build_table(sample, actions, caption, "workbook", name="actions", bases=bases),
        build_notes([advice.LEVERS_HINT] if (actions["reason"] == "not_a_lever").any() else []),
    ]
    return Section("priorities", blocks)


@use_study_locale
def prize(run: Findings) -> Section:
    """Build the section on the predicted change in the outcome from a one-step gain on each driver.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The prizes with confidence intervals, and the coefficients of the model that predicts them.
    """
    sample, model, actions = run.sample, run.predictor, run.advice
    rows, labels = prize_narrative.select_clear_prizes(sample, actions), {}
    for name, row in rows.iterrows():
        label = " + ".join(sample.labels[driver] for driver in row["names"])
        labels[str(name)] = t("{label} (down)", label=label) if row["step"] < 0 else label
    unit, movers = t(prize_narrative.UNIT_LABELS[model.unit]), formatting.format_percent(100 * run.movers)
    caption = t("Predicted change, in {unit}, if {percent} move one step", unit=unit, percent=movers)
    low, high, note = rows["prize_low"], rows["prize_high"], t(builders.INTERVAL_NOTE)
    chart = builders.bars(rows["prize"], caption, low=low, high=high, labels=labels, note=note, signed=True)
    columns = ["step", "change", "prize", "prize_low", "prize_high"]
    prizes = prize_narrative.sort_prizes(sample, actions)[columns].assign(unit=unit)
    coefficients = model.tabulate_coefficients()
    with use_locale(ENGLISH):
        method_notes = build_notes(prize_narrative.describe_prize_model(model))
    blocks: list[Block] = [
        Text(prize_narrative.describe_top_prize(model, actions)),
        replace(chart, frame=chart.frame.assign(colour=palette.BLUE)).truncate(MAX_PRIZES),
        build_table(sample, prizes, t("The prize for each driver"), "folded", name="prizes"),
        build_table(sample, coefficients, t("The model behind the prize"), "folded", name="prize_model"),
    ]
    return Section("prize", [*blocks, method_notes])


@use_study_locale
def simulator(run: Findings) -> Section:
    """Build the page's what-if simulator.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        A slider for the mean of each actionable driver, with the model's prediction.
    """
    model, order = run.predictor, run.advice.sort_values("has_effect", ascending=False, kind="stable").index
    data = model.build_simulator_data(list(order))
    sliders = advice.drop_if_unranked(run.sample, pd.DataFrame(to_jsonable(data.pop("sliders"))))
    data["unit"] = t(prize_narrative.UNIT_LABELS[model.unit])
    data["todayText"] = advice.format_estimate(model.measure, *model.baseline)
    data["isRate"] = model.unit == "percent"
    measure = t("the NPS") if model.unit == "nps" else formatting.format_outcome(model.model_sample)
    labels = {key: t(text) for key, text in _SIMULATOR_LABELS.items()}
    labels["measure"] = formatting.capitalize_first(measure)
    caption = t("What if? Move a driver's average to see the prediction")
    note = t("Everything else is held still. Small moves are the most believable.")
    block = Simulator(caption, sliders, to_jsonable(data), labels, note=note, visibility="page")
    return Section("simulator", [block])


@use_study_locale
def basics(run: Findings) -> Section:
    """Build the section on whether each rating matters more at its poor end or its good end.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        Each rating's slope among poor answers and among good ones.
    """
    sample, slopes = run.sample, run.penalty_reward
    is_asymmetric = slopes["shape"] != ""
    rows = slopes[is_asymmetric] if is_asymmetric.any() else slopes.head(MAX_SLOPE_DRIVERS)
    rows = rows[["penalty", "reward"]].rename(index=sample.labels)
    scale = np.abs(rows.to_numpy(float)).max(initial=0) or 1
    rows = 100 * rows.set_axis([t("Among poor ratings"), t("Among good ratings")], axis=1) / scale
    caption = t("How much one point on a rating matters (the largest is 100)")
    chart = builders.build_grouped_bars(rows, caption, 0, (palette.ORANGE, palette.BLUE))
    blocks: list[Block] = [
        Text(advice.describe_asymmetry(sample, slopes)),
        replace(chart, visibility="slide" if is_asymmetric.any() else "folded"),
        build_table(sample, slopes, t("Poor and good ratings compared"), "folded", name="penalty_and_reward"),
    ]
    return Section("basics", blocks)

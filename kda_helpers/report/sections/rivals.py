"""Sections that compare the study's focus with its rivals, and decompose the gap in the outcome."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.effects import is_actionable
from kda_helpers.analysis.advice.priorities import LOOK_INTO, RECOMMENDED_ACTIONS
from kda_helpers.analysis.comparisons.rivals import Rivalry
from kda_helpers.analysis.findings import Findings
from kda_helpers.core.sample import Sample
from kda_helpers.report import formatting, palette
from kda_helpers.report.blocks import Bars, Section, Text
from kda_helpers.report.exhibits.builders import bars, build_notes, build_table
from kda_helpers.report.localization import message, t, use_study_locale
from kda_helpers.report.narrative.advice import drop_if_unranked, explain_no_ranking
from kda_helpers.report.narrative.answer import format_focus_base
from kda_helpers.report.narrative.prize import UNIT_LABELS
from kda_helpers.report.sections.measures import format_score

MAX_CHART_DRIVERS, MAX_GAP_DRIVERS = 7, 9
_NO_FOCUS_HINT = "Name your own brand or group under “focus” in the study to compare it with its rivals."
_ROUNDING_NOTE = message("Figures are rounded, so they may not add up.")


@use_study_locale
def rivals(run: Findings) -> Section:
    """Build the section that compares the driver scores of the study's `focus` group with its rivals'.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The leads and shortfalls on the important drivers, or a hint if the study has no `focus`.
    """
    if not (rivalry := run.rivalry):
        return Section("rivals", [build_notes([_NO_FOCUS_HINT])])
    sample, rows = run.sample, _compute_leads(run, rivalry)
    focus, others = formatting.get_side_labels(sample)
    sentences = [_describe_leads(sample, rows) if len(rows) else _describe_outcome(run, rivalry)]
    ahead = message("The lead that matters most is on {driver}: {value} against {other}.")
    behind = message("The shortfall that matters most is on {driver}: {value} against {other}.")
    for name, row in rows[rows["lead"] != 0].groupby("lead").head(1).iterrows():
        values = _format_values(row, "rate" if sample.get_driver(str(name)).kind == "binary" else "mean")
        label = formatting.list_drivers(sample, [str(name)])
        sentences.append(t(ahead if row["lead"] > 0 else behind, driver=label, **values))
    minor = _compute_leads(run, rivalry, minor=True)
    if labels := formatting.list_drivers(sample, minor.index[minor["lead"] < 0], 2):
        text = t("{own} trails where it matters little: on {drivers}.", own=focus, drivers=labels)
        sentences.append(formatting.capitalize_first(text))
    headings = {"value": focus, "other_value": formatting.capitalize_first(others)}
    headings["found"] = t("A clear difference")
    headings["other_respondents"] = t("Respondents ({group})", group=others)
    scores = rivalry.drivers.dropna(subset="value").drop(columns=["p_value", "accounts_for"])
    bases = scores[["respondents", "other_respondents"]].min(axis=1).astype(int).tolist()
    caption = t("Every score against {others} (a yes/no in %)", others=others)
    table = build_table(sample, scores, caption, "folded", headings=headings, name="rivals", bases=bases)
    base = format_focus_base(sample, include_rivals=True)
    return Section("rivals", [Text(sentences), _build_score_chart(sample, rows), table], base=base)


@use_study_locale
def gap(run: Findings) -> Section:
    """Build the section that decomposes the outcome gap between the focus and its rivals.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        Each driver's contribution and the remainder. Empty without a `focus` or a ranking.
    """
    if not (rivalry := run.rivalry) or explain_no_ranking(run.sample, run.ranks):
        return Section("gap", [])
    sample, outcome, unit = run.sample, rivalry.outcome, t(UNIT_LABELS[run.predictor.unit])
    focus, others = formatting.get_side_labels(sample)
    parts = rivalry.drivers["accounts_for"].dropna()
    top = parts[parts.abs().nlargest(MAX_GAP_DRIVERS).index].sort_values(ascending=False)
    rest = {t("The other drivers"): parts.drop(top.index).sum()} if len(parts) > len(top) else {}
    totals = {t("Other things"): outcome["remainder"], t("The whole gap"): outcome["difference"]}
    template = message("What the gap between {own} and {others} goes with, in {unit}")
    caption = t(template, own=focus, others=others, unit=unit)
    values = pd.concat([top.rename(index=sample.labels), pd.Series(rest | totals)])
    points = bars(values, caption, signed=True).frame
    colours = np.where(top * sample.outcome.good_end > 0, palette.BLUE, palette.ORANGE).tolist()
    points["colour"] = [*colours, *[palette.GREY] * (len(rest) + 1), palette.FOREGROUND]
    legend = [(palette.BLUE, t("For {own}", own=focus)), (palette.ORANGE, t("Against {own}", own=focus))]
    size = int(min(outcome["respondents"], outcome["other_respondents"]))
    chart = Bars(caption, points, legend, bases=[size] * len(points), note=t(_ROUNDING_NOTE))
    frame = pd.concat([parts, pd.Series(totals)]).rename_axis("driver").to_frame("accounts_for")
    table = build_table(sample, frame, caption, "workbook", name="gap", bases=[size] * len(frame))
    sentences = _describe_contributions(run, rivalry) or [t("No single driver clearly counts in the gap.")]
    text = Text([*sentences, *_describe_remainder(rivalry)])
    return Section("gap", [text, chart, table], base=format_focus_base(sample, include_rivals=True))


@use_study_locale
def build_rivals_headline(run: Findings) -> list[str]:
    """Return the report's opening sentences on the study's `focus` against its rivals, or [] with no focus.

    The first compares their outcomes. The others name the drivers on which the focus leads or trails and
    those that contribute most to the difference, or else say why the drivers cannot be ranked.
    """
    if not (rivalry := run.rivalry):
        return []
    if reason := explain_no_ranking(run.sample, run.ranks):
        return [_describe_outcome(run, rivalry), reason]
    leads = _describe_leads(run.sample, _compute_leads(run, rivalry))
    return [_describe_outcome(run, rivalry), leads, *_describe_contributions(run, rivalry)]


def _compute_leads(run: Findings, rivalry: Rivalry, minor: bool = False) -> pd.DataFrame:
    """Return the rows of `rivalry.drivers` for the important actionable drivers, or with `minor` the others.

    A driver is important if it has a direct effect and is recommended or to be looked into. The added column
    `lead` is 1 if the focus group is significantly better than its rivals, -1 if significantly worse, else 0.
    """
    sample, advice = run.sample, drop_if_unranked(run.sample, run.advice)
    is_important = advice["action"].isin([*RECOMMENDED_ACTIONS, LOOK_INTO]) & advice["has_effect"]
    drivers = list(filter(is_actionable, map(sample.get_driver, advice.index[is_important != minor])))
    effect_signs = advice["direction"] * sample.outcome.good_end
    good_signs = [d.good_end if d.worded else effect_signs[d.name] or d.good_end for d in drivers]
    rows = rivalry.drivers.loc[[driver.name for driver in drivers]]
    return rows.assign(lead=np.sign(rows["difference"]) * good_signs * rows["found"]).dropna(subset="value")


def _format_values(row: pd.Series, measure: str) -> dict[str, str]:
    """Return {"value": ..., "other": ...}: the focus group's and the rivals' figures in `row`, as strings.

    `measure` is "nps", "rate" or "mean". Figures that are close get one more decimal.
    """
    values = row[["value", "other_value"]].astype(float).set_axis(["value", "other"])
    default = formatting.count_decimals(values.abs().max(), 2) if measure == "mean" else 0
    decimals = max(default, min(default + 1, formatting.count_decimals(abs(row["difference"]), 1)))
    if measure == "rate":
        return {str(key): formatting.format_percent(value, decimals) for key, value in values.items()}
    return {str(key): formatting.format_fixed(x, decimals, measure == "nps") for key, x in values.items()}


def _describe_outcome(run: Findings, rivalry: Rivalry) -> str:
    """Return a sentence with the outcome of the study's `focus` group and of its rivals.

    It says that the focus is significantly better, significantly worse, or too close to call.
    """
    measure, (focus, others) = str(run.standing.index[0]), formatting.get_side_labels(run.sample)
    name = t("the NPS") if measure == "nps" else formatting.format_outcome(run.sample)
    if not rivalry.outcome["found"]:
        template = message("{own} and {others} are too close to call on {what}: {value} against {other}.")
    elif rivalry.outcome["difference"] * run.sample.outcome.good_end > 0:
        template = message("{own} does better than {others} on {what}: {value} against {other}.")
    else:
        template = message("{own} does worse than {others} on {what}: {value} against {other}.")
    values = _format_values(rivalry.outcome, measure)
    return formatting.capitalize_first(t(template, own=focus, others=others, what=name, **values))


def _describe_leads(sample: Sample, rows: pd.DataFrame) -> str:
    """Return a sentence naming the drivers on which the focus group leads and trails its rivals, if any.

    `rows` is the result of `_compute_leads`.
    """
    ahead, behind = (formatting.list_drivers(sample, rows.index[rows["lead"] == sign], 3) for sign in (1, -1))
    template = {
        (True, True): message("On what matters, {own} leads on {ahead}, and trails on {behind}."),
        (True, False): message("On what matters, {own} leads on {ahead}, and has no clear shortfall."),
        (False, True): message("On what matters, {own} trails on {behind}, and has no clear lead."),
        (False, False): message("On what matters, {own} has no clear lead or shortfall."),
    }[bool(ahead), bool(behind)]
    return t(template, own=formatting.get_side_labels(sample)[0], ahead=ahead, behind=behind)


def _count_gap_decimals(rivalry: Rivalry) -> int:
    """Count the decimals that give two significant digits of the largest figure in the gap decomposition.

    The figures are the focus-rival outcome difference, each driver's contribution to it and the remainder.
    """
    values = [*rivalry.drivers["accounts_for"].dropna(), *rivalry.outcome[["difference", "remainder"]]]
    return formatting.count_decimals(max(map(abs, values)), 2)


def _describe_contributions(run: Findings, rivalry: Rivalry) -> list[str]:
    """Return sentences on the drivers that most help and most hurt the focus's outcome against its rivals'.

    The larger contribution comes first. Only a driver with a direct effect and a significant difference in
    scores is named, so the list may be empty.
    """
    plus = message("In the gap, the biggest plus for {own} is {driver}: {size} {unit}.")
    minus = message("In the gap, the biggest minus for {own} is {driver}: {size} {unit}.")
    parts = rivalry.drivers.loc[rivalry.drivers["found"] & run.advice["has_effect"], "accounts_for"].dropna()
    gains = (parts * run.sample.outcome.good_end).sort_values(key=abs, ascending=False)
    focus, sentences = formatting.get_side_labels(run.sample)[0], []
    for name, gain in gains.groupby(gains > 0).head(1).items():
        label, unit = formatting.list_drivers(run.sample, [str(name)]), t(UNIT_LABELS[run.predictor.unit])
        size = formatting.format_fixed(abs(gain), _count_gap_decimals(rivalry))
        sentences.append(t(plus if gain > 0 else minus, driver=label, own=focus, size=size, unit=unit))
    return sentences


def _describe_remainder(rivalry: Rivalry) -> list[str]:
    """Return text that splits the focus-rival outcome difference into the drivers' part and the remainder.

    A second item is added if the difference is not significant.
    """
    outcome, decimals = rivalry.outcome, _count_gap_decimals(rivalry)
    values = [rivalry.drivers["accounts_for"].dropna().sum(), outcome["remainder"], outcome["difference"]]
    explained, remainder, total = (formatting.format_fixed(value, decimals, signed=True) for value in values)
    template = message(
        "The drivers alone would make the gap {through}. It is {total}, so {left} goes with other things."
    )
    text = t(template, through=explained, total=total, left=remainder)
    rounded = np.round(values, decimals)
    if abs(rounded[0] + rounded[1] - rounded[2]) >= 1e-9:
        text += f" {t(_ROUNDING_NOTE)}"
    return [text] if outcome["found"] else [text, t("The whole gap is small enough to be chance.")]


def _build_score_chart(sample: Sample, rows: pd.DataFrame) -> Bars:
    """Build a chart with two bars per driver in `rows`: the focus group's mean score and its rivals'.

    It shows the first `MAX_CHART_DRIVERS` drivers whose kind is not "number". If their scales differ, bar
    lengths are rescaled to 0-100.
    """
    focus, others = formatting.get_side_labels(sample)
    legend = [(palette.BLUE, focus), (palette.GREY, formatting.capitalize_first(others))]
    drivers = [d for d in map(sample.get_driver, rows.index) if d.kind != "number"][:MAX_CHART_DRIVERS]
    is_rescaled = len({(driver.kind, driver.low, driver.high) for driver in drivers}) > 1
    points, bases = [], []
    for driver in drivers:
        for (colour, series), prefix in zip(legend, ("", "other_")):
            value = rows[f"{prefix}value"][driver.name]
            rescaled = 100 * (value / driver.display_factor - driver.low) / (driver.high - driver.low)
            length = rescaled if is_rescaled else value
            points.append((driver.label, series, length, format_score(driver, value), colour))
            bases.append(int(rows[f"{prefix}respondents"][driver.name]))
    frame = pd.DataFrame(points, columns=["label", "series", "value", "text", "colour"])
    caption = t("{own} against {others}, from the driver that matters most", own=focus, others=others)
    notes = [t("Bars run from 0 to 100 on each question's own scale.")] if is_rescaled else []
    if len(drivers) < len(sample.drivers):
        notes.append(t("{shown} of {all} drivers are shown.", shown=len(drivers), all=len(sample.drivers)))
    return Bars(caption, frame, legend, bases=bases, note=" ".join(notes))

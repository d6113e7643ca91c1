"""The section on priorities and prizes by theme."""

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.owen_values import get_theme_shares, suggest_themes
from kda_helpers.analysis.advice.priorities import CHANGE_ACTIONS, IMPROVE, PRIZE_COLUMNS, PROTECT
from kda_helpers.analysis.findings import Findings
from kda_helpers.core.sample import Sample
from kda_helpers.report import formatting, palette
from kda_helpers.report.blocks import Bars, Block, Section, Table, Text
from kda_helpers.report.column_formats import ID_LABELS
from kda_helpers.report.exhibits.builders import MAX_BARS, ROUNDING_NOTE, build_notes, build_table
from kda_helpers.report.localization import ENGLISH, message, t, use_locale, use_study_locale
from kda_helpers.report.narrative.advice import explain_no_ranking
from kda_helpers.report.narrative.prize import UNIT_LABELS


@use_study_locale
def themes(run: Findings) -> Section:
    """Build the section with an action and a predicted outcome change for each theme (group of drivers).

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The advice by theme or, if the study has no themes, groups of drivers that could be themes.
    """
    sample = run.sample
    if not sample.study.themes:
        with use_locale(ENGLISH):
            return Section("themes", [Text(_describe_suggested_themes(sample))], is_evidence=True)
    (owen, error), advice = get_theme_shares(sample), _get_labelled_advice(run)
    shares = build_table(sample, owen, t("Each question's share within its theme"), "workbook", name="themes")
    if reason := explain_no_ranking(sample, run.ranks):
        return Section("themes", [Text([reason]), shares])
    decimals = formatting.count_decimals(np.nan_to_num(advice["prize"].abs().max()), 2)
    unit = t(UNIT_LABELS[run.predictor.unit])
    theme = formatting.quote_label(str(advice.index[0]))
    share = formatting.format_percent(advice["share"].iloc[0])
    largest = t("{theme} has the largest share, at {share}.", theme=theme, share=share)
    actions = advice[["action", "share", "performance", "performance_line", "respondents", *PRIZE_COLUMNS]]
    blocks: list[Block] = [
        Text([_describe_plan(run, advice), largest, *_describe_top_prize(run, advice, decimals, unit)]),
        _build_chart(advice, decimals, unit),
        _build_nested_table(run, advice, owen, unit),
        build_table(sample, actions, t("What to do about each theme"), "workbook", name="theme_actions"),
        shares,
        build_notes(_describe_caveats(sample, error)),
    ]
    return Section("themes", blocks)


def summarize_theme_plan(run: Findings) -> list[str]:
    """Return a list of one sentence on which themes (groups of drivers) to improve and which to protect.

    The list is empty if no theme has either action.
    """
    advice = _get_labelled_advice(run)
    return [_describe_plan(run, advice)] if advice["action"].isin([IMPROVE, PROTECT]).any() else []


def _get_labelled_advice(run: Findings) -> pd.DataFrame:
    """Return `run.theme_advice`, with the row of each driver that is in no theme renamed to its label."""
    sample, advice = run.sample, run.theme_advice
    labels = {theme: sample.labels[names[0]] for theme, names in advice["drivers"].items()}
    return advice.rename(lambda theme: theme if theme in sample.study.themes else labels[theme])


def _describe_plan(run: Findings, advice: pd.DataFrame) -> str:
    """Return a sentence on which themes in `advice` to improve and which to protect, or that there are none.

    A theme that has drivers of both kinds is listed under both actions, each time with those drivers.
    """
    labels: dict[str, list[str]] = {IMPROVE: [], PROTECT: []}
    for theme, row in advice[advice["action"].isin(list(labels))].iterrows():
        actions, label = run.advice["action"][list(row["drivers"])], formatting.quote_label(str(theme))
        to_change, to_protect = actions.index[actions.isin(CHANGE_ACTIONS)], actions.index[actions == PROTECT]
        if len(to_change) and len(to_protect):
            labels[IMPROVE].append(f"{label} ({formatting.list_drivers(run.sample, to_change, 2)})")
            labels[PROTECT].append(f"{label} ({formatting.list_drivers(run.sample, to_protect, 2)})")
        else:
            labels[row["action"]].append(label)
    weak, strong = (formatting.format_list(items, 3) for items in labels.values())
    template = {
        (True, True): message("By theme, improve {weak}; protect {strong}."),
        (True, False): message("By theme, improve {weak}."),
        (False, True): message("By theme, protect {strong}."),
        (False, False): message("No theme gives a clear action."),
    }[bool(weak), bool(strong)]
    return t(template, weak=weak, strong=strong)


def _describe_top_prize(run: Findings, advice: pd.DataFrame, decimals: int, unit: str) -> list[str]:
    """Return a sentence on the theme with the best predicted outcome change, preferring themes to improve.

    For a theme to improve with several drivers, a second names the one to start with. The list is empty if no
    theme has a driver with an effect.
    """
    rows = advice[advice["first"] != ""]
    rows = rows[rows["action"] == IMPROVE] if (rows["action"] == IMPROVE).any() else rows
    if rows.empty:
        return []
    best = rows.iloc[int((run.sample.outcome.good_end * rows["prize"]).argmax())]
    movers, theme = formatting.format_percent(100 * run.movers), formatting.quote_label(str(best.name))
    prize = formatting.format_fixed(best["prize"], decimals, signed=True)
    text = message("Moving {movers} of people one step on each question of {theme} goes with {prize} {unit}.")
    gain = t(text, movers=movers, theme=theme, prize=prize, unit=unit)
    start = t("There, start with {driver}.", driver=formatting.list_drivers(run.sample, [best["first"]]))
    return [gain, start] if len(best["drivers"]) > 1 and best["action"] == IMPROVE else [gain]


def _build_chart(advice: pd.DataFrame, decimals: int, unit: str) -> Bars:
    """Build a bar chart of each theme's importance share, coloured by its action.

    Each label includes the theme's `prize` (its predicted outcome change, in `unit`), if it has one.
    """
    prizes = advice["prize"].map(lambda x: formatting.format_fixed(x, decimals, True), na_action="ignore")
    labels = [theme if pd.isna(prize) else f"{theme} ({prize})" for theme, prize in prizes.items()]
    points = pd.DataFrame({"label": labels, "value": advice["share"]})
    points["text"] = advice["share"].map(formatting.format_percent)
    points["colour"] = advice["action"].map(palette.get_action_colour)
    legend = dict(zip(points["colour"], (t(ID_LABELS["action"][action]) for action in advice["action"])))
    legend |= {palette.GREY: t("Not a priority")} if palette.GREY in legend else {}
    caption = t("Each theme (with its prize, in {unit}) and its share of what we can explain", unit=unit)
    points, bases = points.reset_index(drop=True), advice["respondents"].tolist()
    return Bars(caption, points, list(legend.items()), note=t(ROUNDING_NOTE), bases=bases).truncate(MAX_BARS)


def _build_nested_table(run: Findings, advice: pd.DataFrame, owen: pd.DataFrame, unit: str) -> Table:
    """Build a table in which each theme's row is followed by its drivers' rows, with their Owen shares."""
    sample, drivers = run.sample, run.advice.assign(share=owen["share"])
    columns, parts = ["action", "share", "performance", "prize", "respondents"], []
    for index, (theme, names) in enumerate(advice["drivers"].items()):
        members = drivers.loc[list(names) if theme in sample.study.themes else [], columns]
        parts += [advice.iloc[[index]][columns], members.rename(lambda name: f"– {sample.labels[name]}")]
    frame, caption = pd.concat(parts).rename_axis("theme"), t("Each theme, with its questions beneath")
    headings, bases = {"prize": t("Prize ({unit})", unit=unit)}, frame.pop("respondents").tolist()
    note = t("A theme's prize moves all its questions that have one.")
    return build_table(sample, frame, caption, "folded", headings=headings, bases=bases, note=note)


def _describe_caveats(sample: Sample, error: float | None) -> list[str]:
    """Return a note on theme members that are not drivers, and one on the shares' margin, twice `error`.

    Each is omitted if it does not apply, so the list may be empty.
    """
    members, notes = [name for names in sample.study.themes.values() for name in names], []
    if unused := formatting.format_list(name for name in members if name not in sample.driver_names):
        notes.append(t("In a theme but not among the drivers, so left out: {names}.", names=unused))
    if error:
        margin = formatting.format_number(2 * error, 1)
        notes.append(t("Shares by theme are estimated, to within {error} points.", error=margin))
    return notes


def _describe_suggested_themes(sample: Sample) -> list[str]:
    """Return English sentences that list each group of drivers that correlate enough to form a theme.

    If there is no such group, the only sentence says so.
    """
    if not (groups := suggest_themes(sample)):
        return ["The drivers do not overlap enough to need themes."]
    details = [f"People answer {formatting.list_drivers(sample, group, 4)} alike." for group in groups]
    return ["Some questions measure much the same thing, and could be one theme.", *details]

"""Sections that compare scores with expectations, and stated with derived importance."""

import pandas as pd

from kda_helpers.analysis.descriptive.expectations import OVERSTATED, UNDERSTATED
from kda_helpers.analysis.findings import Findings
from kda_helpers.core.sample import Sample
from kda_helpers.report import formatting, palette
from kda_helpers.report.blocks import Bars, Block, Quadrants, Section, Text
from kda_helpers.report.exhibits.builders import build_notes, build_table
from kda_helpers.report.localization import message, t, tn, use_study_locale
from kda_helpers.report.narrative.advice import drop_if_unranked
from kda_helpers.report.narrative.answer import format_focus_base

MAX_CHART_DRIVERS, MIN_POINTS, MAX_POINTS = 6, 3, 9
_HINT = "No driver has an expectation that enough people gave. Pair them under [expectations] in the study."
# The colour and the untranslated label of each group of points in the chart of stated importance.
_GROUP_STYLES = {
    UNDERSTATED: (palette.ORANGE, message("Matters more than people say")),
    OVERSTATED: (palette.PURPLE, message("Matters less than people say")),
    "stated": (palette.BLUE, message("Matters, and said")),
    "unstated": (palette.ORANGE, message("Matters, unsaid")),
    "": (palette.GREY, message("Other")),
}


@use_study_locale
def expectations(run: Findings) -> Section:
    """Build the section that compares each score with the same respondents' expectation or stated importance.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The largest shortfalls and a table of all gaps, or a hint if no driver has an expectation.
    """
    sample, gaps = run.sample, run.expectations
    if gaps.empty:
        return Section("expectations", [build_notes([_HINT])])
    legend = [(palette.GREY, t("What people ask for")), (palette.BLUE, t("How they rate it"))]
    top = gaps.head(MAX_CHART_DRIVERS)
    points = [
        (sample.labels[str(name)], series, row[column], formatting.format_number(row[column], 2), colour)
        for name, row in top.iterrows()
        for (colour, series), column in zip(legend, ("expected", "score"))
    ]
    frame = pd.DataFrame(points, columns=["label", "series", "value", "text", "colour"])
    note = t("What people ask for is the expectation or importance that they gave, on the rating's scale.")
    note += " " + t("Only those who answered both count, so scores can differ from other charts.")
    if focus := formatting.get_side_labels(sample)[0]:
        note += " " + t("These are the answers about {own}.", own=focus)
    caption = t("Scores against what people ask for")
    title = t("The largest shortfalls") if len(gaps) > len(top) else caption
    headings = {"stated_rank": t("Place by what people say"), "derived_rank": t("Place by share")}
    headings["expected"] = t("Asked for")
    summary = gaps[["respondents", "expected", "score", "gap", "low", "high", "stated_rank", "derived_rank"]]
    blocks: list[Block] = [
        Text(_describe_shortfalls(sample, gaps, drop_if_unranked(sample, run.ranks))),
        Bars(title, frame, legend, bases=top["respondents"].repeat(2).tolist(), note=note),
        build_table(sample, summary, caption, "folded", headings=headings),
        build_table(sample, gaps, caption, "workbook", headings=headings, name="expectations"),
    ]
    return Section("expectations", blocks, base=format_focus_base(sample))


@use_study_locale
def stated_importance(run: Findings) -> Section:
    """Build the section that compares each driver's stated importance with its Shapley share.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        A quadrant chart. Empty if fewer than three ranked drivers have a stated importance.
    """
    sample, rows = run.sample, drop_if_unranked(run.sample, run.expectations).sort_values("derived_rank")
    if len(rows) < MIN_POINTS:
        return Section("stated_importance", [])
    sentences = _describe_discrepancies(sample, rows)
    thresholds = [rows["stated"].median(), rows["share"].mean()]
    max_rank = len(rows) if len(rows) <= MAX_POINTS else MAX_POINTS // 3
    is_plotted = (rows[["stated_rank", "derived_rank"]].min(axis=1) <= max_rank) | (rows["verdict"] != "")
    rows = rows[is_plotted]
    quadrants = (rows["stated"] >= thresholds[0]).map({True: "stated", False: "unstated"})
    groups = rows["verdict"].mask((rows["verdict"] == "") & (rows["share"] >= thresholds[1]), quadrants)
    styles = {group: (colour, t(label)) for group, (colour, label) in _GROUP_STYLES.items()}
    colours, labels = zip(*(styles[group] for group in groups))
    points = pd.DataFrame({"number": range(1, len(rows) + 1)}, rows.index)
    points["label"] = rows.index.map(sample.labels)
    points = points.assign(x=rows["stated"], y=rows["share"], group=labels, colour=colours)
    points["unsure"] = groups == "unstated"
    members = (points["number"].astype(str) + "\u00a0" + points["label"]).groupby(groups, sort=False)
    outcome = formatting.format_outcome(sample)
    chart = Quadrants(
        t("What people say matters, against what goes with {outcome}", outcome=outcome),
        points,
        axis_titles=(t("What people ask for (0–100)"), t("Importance (share, %)")),
        thresholds=thresholds,
        legend=[(*styles[str(group)], formatting.format_list(items, MAX_POINTS)) for group, items in members],
        n_omitted=int((~is_plotted).sum()),
        quadrant_labels=[styles["unstated"], styles["stated"]],
        note=t("A pale diamond is a close call.") if points["unsure"].any() else "",
        bases=rows["respondents"].tolist(),
        alt=" ".join(sentences),
    )
    return Section("stated_importance", [Text(sentences), chart])


def _format_gap(sample: Sample, row: pd.Series) -> dict[str, str]:
    """Return the placeholders `driver` (its label), `expected` and `score` of `row`, as a dict of strings.

    The two numbers have enough decimals to show their difference.
    """
    gap_decimals = formatting.count_decimals(abs(row["gap"]), 1)
    decimals = max(gap_decimals, formatting.count_decimals(abs(row["expected"]), 2))
    values = {column: formatting.format_fixed(row[column], decimals) for column in ("expected", "score")}
    return values | {"driver": formatting.list_drivers(sample, [str(row.name)])}


def _describe_shortfalls(sample: Sample, gaps: pd.DataFrame, ranks: pd.DataFrame) -> list[str]:
    """Return sentences on the drivers in `gaps` that score significantly below respondents' expectations.

    They give the largest shortfall, the count, and the one with the largest share, or say that there is none.
    """
    shortfalls = gaps[gaps["high"] < 0]
    if shortfalls.empty:
        return [t("No score is clearly below what people ask for.")]
    template = message("{driver} falls furthest short: people ask for {expected} and get {score}.")
    sentences = [t(template, **_format_gap(sample, shortfalls.iloc[0]))]
    if len(shortfalls) == len(gaps) > 1:
        sentences.append(t("All {all} scores fall short.", all=len(gaps)))
    elif len(shortfalls) > 1:
        sentences.append(t("{short} of the {all} scores fall short.", short=len(shortfalls), all=len(gaps)))
    significant = shortfalls[shortfalls.index.isin(ranks.index[ranks["beats_noise"]])]
    if len(significant) and (name := significant["share"].idxmax()) != shortfalls.index[0]:
        template = message("Of those, {driver} matters most: {score} against the {expected} asked for.")
        sentences.append(t(template, **_format_gap(sample, shortfalls.loc[name])))
    return sentences


def _describe_discrepancies(sample: Sample, rows: pd.DataFrame) -> list[str]:
    """Return sentences naming the drivers that matter clearly more, or less, than respondents say.

    If none does, the first sentence says so. Another is added if the driver with the highest `stated`
    importance is not the one with the largest `share`.
    """
    under, over = (rows.index[rows["verdict"] == verdict] for verdict in (UNDERSTATED, OVERSTATED))
    more = tn(
        "{drivers} matters more than people say.",
        "{drivers} matter more than people say.",
        len(under),
        drivers=formatting.list_drivers(sample, under, 2),
    )
    less = tn(
        "{drivers} matters less than people say.",
        "{drivers} matter less than people say.",
        len(over),
        drivers=formatting.list_drivers(sample, over, 2),
    )
    sentences = [text for text, names in ((more, under), (less, over)) if len(names)]
    sentences = sentences or [t("Nothing clearly matters much more, or much less, than people say.")]
    stated, derived = (formatting.list_drivers(sample, [str(rows[c].idxmax())]) for c in ("stated", "share"))
    if stated != derived:
        template = message("People ask a lot of {said}, but {shown} has the largest share.")
        sentences.append(t(template, said=stated, shown=derived))
    return sentences

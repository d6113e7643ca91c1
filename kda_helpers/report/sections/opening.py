"""The `answer` section, which opens the page and the deck, and the `trust` section, which closes the deck."""

from dataclasses import replace

from kda_helpers.analysis.findings import Findings
from kda_helpers.report import palette
from kda_helpers.report.blocks import Block, Heading, KeyFigures, Section, Text
from kda_helpers.report.column_formats import ID_LABELS
from kda_helpers.report.exhibits.builders import build_notes, build_share_bars, build_table
from kda_helpers.report.localization import t, use_study_locale
from kda_helpers.report.narrative import answer as answer_narrative
from kda_helpers.report.narrative.advice import drop_if_unranked, format_recommendation
from kda_helpers.report.sections.rivals import build_rivals_headline
from kda_helpers.report.sections.themes import summarize_theme_plan

MAX_TOP_DRIVERS = 6


@use_study_locale
def answer(run: Findings) -> Section:
    """Build the summary that opens the report.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The headline, the outcome's score, the top drivers, the actions and the trust rating.
    """
    sample, ranks, advice = run.sample, run.ranks, run.advice
    headline, *lead = build_rivals_headline(run) or answer_narrative.build_headline(sample, advice)
    cards = answer_narrative.build_action_cards(run.predictor, advice)
    facts = answer_narrative.build_facts(sample, ranks, run.trust, run.cautions)
    actions = cards.set_axis(["label", "value", "detail"], axis=1)
    actions["label"] = [t(ID_LABELS["action"][action]) for action in cards["action"]]
    actions["colour"] = cards["action"].map(palette.get_action_colour)
    top_shares = drop_if_unranked(sample, ranks)[["share", "direction"]].head(MAX_TOP_DRIVERS)
    chart = build_share_bars(sample, top_shares, t("The leading drivers' shares of what we can explain"))
    cautions = answer_narrative.describe_cautions(sample, run.cautions)
    blocks: list[Block] = [
        Heading(headline),
        Text(lead if run.rivalry else [*summarize_theme_plan(run), *lead], "lead"),
        KeyFigures("", answer_narrative.build_score_tile(sample, run.standing), visibility="page"),
        replace(chart, visibility="page", note=""),
        KeyFigures("", actions, "cards"),
        KeyFigures("", facts.set_axis(["label", "detail"], axis=1).assign(value=""), "facts"),
        build_notes(cautions[answer_narrative.MAX_CAUTIONS :], t("More reasons for care")),
        build_table(sample, cards, t("What to do first"), "workbook", name="advice"),
        build_table(sample, facts, t("How far to trust it"), "workbook", name="facts"),
    ]
    return Section("answer", blocks, title=format_recommendation(sample, advice) if len(cards) else "")


@use_study_locale
def trust(run: Findings) -> Section:
    """Build the section on how reliable the advice is.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        The trust rating, every caution, the base, the missing data and the model's fit.
    """
    sentences = [
        t("How far to trust this: {verdict}.", verdict=t(answer_narrative.TRUST_LABELS[run.trust])),
        *answer_narrative.describe_cautions(run.sample, run.cautions),
        t("Base: {people}", people=answer_narrative.describe_base(run.sample)) + ".",
        *answer_narrative.describe_missing_data(run.sample),
        answer_narrative.describe_fit(run.sample, run.ranks),
        t(answer_narrative.CAUSALITY_CAVEAT),
    ]
    return Section("trust", [Text(list(dict.fromkeys(sentences)))])

"""The section on the topics of free-text comments."""

import pandas as pd

from kda_helpers.analysis.advice.ranks import rank_drivers
from kda_helpers.analysis.comparisons.outcomes import build_mentions_sample, rank_topics
from kda_helpers.analysis.findings import Findings
from kda_helpers.core.sample import Sample
from kda_helpers.methods import importance
from kda_helpers.report.blocks import Section, Text
from kda_helpers.report.exhibits.builders import build_share_bars, build_table
from kda_helpers.report.formatting import format_direction, format_outcome, format_percent, list_drivers
from kda_helpers.report.localization import t, use_study_locale
from kda_helpers.report.narrative.advice import drop_if_unranked

MAX_TOPICS = 10


@use_study_locale
def comments(run: Findings) -> Section:
    """Build the section that ranks the topics of the comments as drivers.

    Parameters
    ----------
    run : Findings
        A notebook's `run`, or the `Analysis` that `analyze` returns.

    Returns
    -------
    Section
        Each topic's relative weight and its words, or the reason why there are no topics.
    """
    hint = "This study has no comments. Name their column under `text` in the study file."
    if reason := run.sample.log.no_topics if run.sample.study.text else hint:
        return Section("comments", [Text([reason], "banner")], is_evidence=True)
    sample = build_mentions_sample(run.sample)
    topics = rank_topics(sample, importance(sample, "johnson").table["share"])
    ranked = drop_if_unranked(sample, topics)
    topic = list_drivers(sample, [topics["mentioned"].idxmax()])
    rate = format_percent(topics["mentioned"].max())
    mode = t("The most common topic is {topic}, raised by {percent} of people.", topic=topic, percent=rate)
    text = Text([*_describe_associations(sample, ranked[ranked["beats_noise"]]), mode])
    chart = build_share_bars(sample, ranked, t("How much each topic in the comments matters"))
    caption = t("Topics and their words")
    table = build_table(sample, topics, caption, "folded", headings={"driver": t("Topic")}, name="topics")
    return Section("comments", [text, chart.truncate(MAX_TOPICS), table])


def _describe_associations(sample: Sample, significant: pd.DataFrame) -> list[str]:
    """Return sentences naming up to two comment topics that go with a higher outcome, and two with a lower.

    `significant` holds the topics that beat noise, by rank. Its first is also named as mattering most, if it
    is alone in the top tier. If it is empty, the only sentence says that no topic has a clear link.
    """
    if significant.empty:
        return [t("No topic in the comments clearly goes with {outcome}.", outcome=format_outcome(sample))]
    sentences = []
    tiers, leader = rank_drivers(sample)["tier"], significant.index[0]
    # The top topic is named only if the resamples separate it from all the others.
    if (tiers <= tiers[leader]).sum() == 1:
        sentences.append(t("In the comments, {topic} matters most.", topic=list_drivers(sample, [leader])))
    for sign in (1, -1) if significant["direction"][leader] > 0 else (-1, 1):
        if topics := list_drivers(sample, significant.index[significant["direction"] == sign][:2]):
            change = format_direction(sample, "higher" if sign > 0 else "lower")
            sentences.append(t("Writing about {topics} goes with {change}.", topics=topics, change=change))
    return sentences

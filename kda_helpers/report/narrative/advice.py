"""Sentences about the current score, the drivers' importance and the recommended actions."""

import pandas as pd

from kda_helpers.analysis.advice import priorities
from kda_helpers.analysis.advice.nonlinearity import BASIC, DELIGHTER, find_nonmonotonic_drivers
from kda_helpers.analysis.advice.priorities import IMPROVE, PROTECT, RECOMMENDED_ACTIONS
from kda_helpers.analysis.advice.ranks import has_perfect_fit, rank_drivers
from kda_helpers.analysis.diagnostics.checks import measure_sample_size
from kda_helpers.core.sample import Sample
from kda_helpers.report import formatting as fmt
from kda_helpers.report.formatting import capitalize_first, format_fixed, format_percent, list_drivers
from kda_helpers.report.localization import message, t, tn

_ACTION_MESSAGES = {
    IMPROVE: message("improve {drivers}"),
    priorities.RAISE: message("raise {drivers}"),
    priorities.REDUCE: message("reduce {drivers}"),
    PROTECT: message("protect {drivers}"),
}
# Why a driver with a large share is not recommended. Each message suits one driver or several.
_REASON_MESSAGES = {
    "restates": message("We give no advice on {drivers}: that is the outcome in other words."),
    "follows": message("We give no advice on {drivers}: the link runs mostly through {related}."),
    "between_groups": message("We give no advice on {drivers}: the link only reflects {related}."),
    "unproven": message("We give no advice on {drivers}: the link fades beside the other drivers."),
    "mixed": message("We give no advice on {drivers}: the link turns round beside the other drivers."),
    "against_wording": message("Look into {drivers}: better answers go with a worse outcome."),
    "turns": message(
        "Look into {drivers}: the link changes direction along the scale, which a share does not show."
    ),
    "cannot_change": message("We treat {drivers} as context, not as something to change."),
    "too_few": message("We give no advice on {drivers}: there are too few answers to compare."),
}
LEVERS_HINT = "A plain number is recommended only if the study names it under “levers”."
MIN_CASES_FOR_EXACT_FIT = 2  # per coefficient; with fewer, a perfect fit is only overfitting


def format_interval(low: float, high: float, signed: bool = False, decimals: int | None = None) -> str:
    """Format an interval as "2.9 to 3.1". By default, `decimals` is enough to distinguish the bounds."""
    decimals = fmt.count_decimals((high - low) / 2, 1) if decimals is None else decimals
    low_text, high_text = (format_fixed(bound, decimals, signed) for bound in (low, high))
    return t("{low} to {high}", low=low_text, high=high_text)


def format_estimate(measure: str, value: float, low: float, high: float) -> tuple[str, str]:
    """Return `value` and its interval from `low` to `high` as two strings, such as ("3.0", "2.9 to 3.1").

    `measure` is "nps" (signed), "mean", or the id of a percentage.
    """
    if measure == "nps":
        interval = format_interval(low, high, signed=True, decimals=1 if high - low < 2 else 0)
        return format_fixed(value, 0, signed=True), interval
    if measure != "mean":
        interval = t("{low} to {high}", low=format_percent(low, 1), high=format_percent(high, 1))
        return format_percent(value, 1), interval
    decimals = max(fmt.count_decimals(abs(value)), fmt.count_decimals((high - low) / 2, 1))
    return format_fixed(value, decimals), format_interval(low, high, decimals=decimals)


def describe_standing(sample: Sample, measures: pd.DataFrame) -> list[str]:
    """Return sentences on the outcome's current NPS, rate or mean, and on its confidence interval.

    `measures` is indexed by measure, with the main one first. Any percentages of promoters, detractors or
    top-two answers in it are also given.
    """
    outcome, name, values = sample.outcome, fmt.format_outcome(sample), measures["value"]
    value, interval = format_estimate(str(measures.index[0]), *measures.iloc[0])
    details = []
    if "nps" in values:
        lead = t("the NPS is {value}.", value=value)
        details.append(t("Promoters make up {percent}.", percent=format_percent(values["promoters"])))
        details.append(t("Detractors make up {percent}.", percent=format_percent(values["detractors"])))
        if round(values["promoters"]) - round(values["detractors"]) == round(values["nps"]):
            details.append(t("The NPS is promoters less detractors."))
        else:
            details.append(t("The NPS is promoters less detractors; all three are rounded."))
    elif "rate" in values:
        lead = t("{outcome} stands at {value}.", outcome=name, value=value)
    else:
        if outcome.kind == "scale" and outcome.good_end > 0:
            value = t("{value} out of {top}", value=value, top=fmt.format_exact(outcome.high))
        lead = t("{outcome} averages {value}.", outcome=name, value=value)
        if "top_two" in values:
            text = t("{percent} give one of the two best answers.", percent=format_percent(values["top_two"]))
            details.append(capitalize_first(text))
        if outcome.good_end < 0:
            details.append(t("Lower is better here."))
    focus = fmt.get_side_labels(sample)[0]
    lead = t("For {group}, {finding}", group=focus, finding=lead) if focus else capitalize_first(lead)
    return [lead, *details, t("The likely range is {range}.", range=interval)]


def explain_no_ranking(sample: Sample, ranks: pd.DataFrame) -> str:
    """Explain why the drivers cannot be ranked, or return an empty string if they can."""
    if has_perfect_fit(sample) and measure_sample_size(sample)["cases_each"] < MIN_CASES_FOR_EXACT_FIT:
        return t("There are too few cases for so many drivers, so we draw no ranking and recommend nothing.")
    if has_perfect_fit(sample):
        return t("The drivers reproduce the outcome exactly, so we draw no ranking and recommend nothing.")
    return "" if ranks["beats_noise"].any() else t("No driver has a clear link, so we recommend nothing.")


def drop_if_unranked(sample: Sample, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` if the drivers can be ranked, and otherwise an empty frame, which draws no chart."""
    return rows.head(0) if explain_no_ranking(sample, rank_drivers(sample)) else rows


def _find_leaders(sample: Sample, ranks: pd.DataFrame) -> tuple[list[str], bool]:
    """Return the names of the top-tier drivers that beat noise, and whether that tier has several drivers.

    Drivers that restate the outcome are ignored. If no driver of the top tier beats noise, return the first
    three drivers that do (possibly none) and False.
    """
    eligible = ranks[[not sample.get_driver(name).restates for name in ranks.index]]
    top_tier = eligible[eligible["tier"] == eligible["tier"].min()]
    if leaders := list(top_tier.index[top_tier["beats_noise"]]):
        return leaders, len(top_tier) > 1
    return list(eligible.index[eligible["beats_noise"]][:3]), False


def _get_clear_action(row: pd.Series) -> str:
    """Return the `action` id of an advice `row`, or "" if the action is uncertain.

    It is uncertain if `borderline` is true, or if `performance_line` is the default `PERFORMANCE_MIDPOINT`.
    """
    is_unclear = row["borderline"] or row["performance_line"] == priorities.PERFORMANCE_MIDPOINT
    return "" if is_unclear else str(row["action"])


def describe_top_drivers(sample: Sample, advice: pd.DataFrame) -> list[str]:
    """Return a sentence that names up to three leading drivers, and a second if first place is tied.

    One driver "matters most" only if resampling separates it from all others. If the drivers cannot be
    ranked, the only sentence is the reason.
    """
    if reason := explain_no_ranking(sample, advice):
        return [reason]
    leaders, is_tied = _find_leaders(sample, advice)
    fields = {"drivers": list_drivers(sample, leaders[:3], 3), "outcome": fmt.format_outcome(sample)}
    action = _get_clear_action(advice.loc[leaders[0]]) if len(leaders) == 1 else ""
    if not (count := len(leaders)):
        text = t("no driver has a clear link with {outcome}.", **fields)
    elif count > 3:
        text = t("{drivers} lead a close field for {outcome}.", **fields)
    elif count == 1 and is_tied:
        text = t("{drivers} has the clearest link with {outcome}.", **fields)
    elif action == IMPROVE:
        text = t("{drivers} matters most for {outcome}, and scores below the average driver here.", **fields)
    elif action == PROTECT:
        text = t("{drivers} matters most for {outcome}, and scores above the average driver here.", **fields)
    else:
        text = tn(
            "{drivers} matters most for {outcome}.", "{drivers} matter most for {outcome}.", count, **fields
        )
    if sample.get_driver(advice.index[0]).restates:
        restating = [name for name in advice.index if sample.get_driver(name).restates]
        text = t("Apart from {drivers}, {finding}", drivers=list_drivers(sample, restating, 2), finding=text)
    text = text if leaders else capitalize_first(text)
    return [text, t("First place is too close to call.")] if is_tied else [text]


def describe_directions(sample: Sample, ranks: pd.DataFrame) -> list[str]:
    """Return a sentence on the drivers that go with a higher outcome, and one on those with a lower one.

    Only the first five drivers of `ranks` that beat noise count. A direction with no driver gets no sentence.
    """
    leaders, sentences = ranks[ranks["beats_noise"]].head(5), []
    for sign, direction in ((1, "higher"), (-1, "lower")):
        phrases = []
        for driver in map(sample.get_driver, leaders.index[leaders["direction"] == sign]):
            template = t("a yes to {driver}") if driver.kind == "binary" else t("more {driver}")
            phrases.append(template.format(driver=fmt.quote_label(driver.label)))
        if phrases:
            fields = {"drivers": fmt.format_list(phrases), "change": fmt.format_direction(sample, direction)}
            text = tn("{drivers} goes with {change}.", "{drivers} go with {change}.", len(phrases), **fields)
            sentences.append(capitalize_first(text))
    return sentences


def describe_importance(sample: Sample, ranks: pd.DataFrame) -> list[str]:
    """Return sentences on the largest shares, whether the lead is significant, and drivers with no link.

    If the drivers cannot be ranked, the only sentence is the reason.
    """
    if reason := explain_no_ranking(sample, ranks):
        return [reason]
    is_tested = ranks["tier"].notna().all()
    top_tier = ranks[ranks["tier"] == ranks["tier"].min()] if is_tested else ranks.head(1)
    leaders = top_tier.head(3)
    share_sentence = tn(
        "{drivers} holds {percent} of what the drivers explain.",
        "{drivers} together hold {percent} of what the drivers explain.",
        len(leaders),
        drivers=list_drivers(sample, leaders.index),
        percent=format_percent(leaders["share"].round().sum()),  # rounded first, to match the chart
    )
    sentences = [share_sentence]
    if not is_tested:
        sentences.append(t("We did not test which gaps between drivers are real."))
    elif len(ranks) > 1:
        is_tied = len(top_tier) > 1
        sentences.append(t("First place is too close to call.") if is_tied else t("Its lead is clear."))
    nonmonotonic = find_nonmonotonic_drivers(sample).index
    if unclear := list(ranks.index[~ranks["beats_noise"]].difference(nonmonotonic, sort=False)):
        links = t("We find no clear link for {drivers}.", drivers=list_drivers(sample, unclear, 3))
    else:
        links = t("Every driver has a clear link with {outcome}.", outcome=fmt.format_outcome(sample))
    return [*sentences, links]


def format_actions(sample: Sample, advice: pd.DataFrame) -> str:
    """Format the recommended actions as clauses, such as "improve A and B; protect C", or "" if none.

    The clauses are in the order of `advice`, except that "protect" comes last.
    """
    by_action = advice[advice["action"].isin(RECOMMENDED_ACTIONS)].groupby("action", sort=False)
    return fmt.join_clauses(
        t(_ACTION_MESSAGES[str(action)], drivers=list_drivers(sample, rows.index, 3))
        for action, rows in sorted(by_action, key=lambda item: item[0] == PROTECT)
    )


def format_recommendation(sample: Sample, advice: pd.DataFrame) -> str:
    """Format all recommended actions as one sentence, which says so if there are none."""
    text = format_actions(sample, advice)
    return f"{capitalize_first(text)}." if text else t("No important driver gives a clear action.")


def explain_unrecommended(sample: Sample, advice: pd.DataFrame) -> list[str]:
    """Return sentences on why drivers with at least an average share, or to look into, are not recommended.

    Drivers with the same `reason` and `related` share a sentence. The list is empty if there are none.
    """
    table = advice[(advice["share"] >= 100 / len(advice) - 1e-9) | (advice["action"] == priorities.LOOK_INTO)]
    table = table.assign(reason=table["reason"].replace("not_a_lever", "cannot_change"))
    labels = sample.labels | {grouping.name: grouping.label for grouping in sample.groupings}
    sentences = []
    for (reason, related_name), rows in table.groupby(["reason", "related"], sort=False):
        if template := _REASON_MESSAGES.get(reason):
            related = fmt.quote_label(labels.get(related_name, ""))
            sentences.append(t(template, drivers=list_drivers(sample, rows.index, 3), related=related))
    return sentences


def _describe_routed_bases(sample: Sample, advice: pd.DataFrame) -> list[str]:
    """Return sentences on how many respondents could answer the drivers that not everyone was asked about.

    There is one sentence per distinct respondent count, at most three, and [] if everyone was asked.
    """
    routed = advice[[bool(sample.get_driver(name).asked) for name in advice.index]]
    text = t("Only {people} could answer {drivers}: scores are among those, and any prize is for everyone.")
    return [
        text.format(people=fmt.format_respondents(sample, base), drivers=list_drivers(sample, rows.index, 3))
        for base, rows in list(routed.groupby("respondents", sort=False))[:3]
    ]


def describe_priorities(sample: Sample, advice: pd.DataFrame) -> list[str]:
    """Return sentences on the recommended actions, their caveats, and why other drivers are not recommended.

    If the drivers cannot be ranked, the only sentence is the reason.
    """
    if reason := explain_no_ranking(sample, advice):
        return [reason]
    sentences = [format_recommendation(sample, advice)]
    recommended = advice[advice["action"].isin(RECOMMENDED_ACTIONS)]
    for _, rows in recommended[recommended["together"] != ""].groupby("together", sort=False):
        text = t("{drivers} overlap too much to tell apart, so work on them together.")
        sentences.append(text.format(drivers=list_drivers(sample, rows.index)))
    ratings = advice.index[advice["action"].isin([IMPROVE, PROTECT])]
    if reversed_ratings := [name for name in ratings if sample.get_driver(name).good_end < 0]:
        drivers = list_drivers(sample, reversed_ratings)
        sentences.append(t("For {drivers}, a lower answer is the better one.", drivers=drivers))
    sentences += explain_unrecommended(sample, advice) + _describe_routed_bases(sample, advice)
    if borderline := list(advice.index[advice["borderline"]]):
        drivers = list_drivers(sample, borderline, 3)
        sentences.append(t("Another survey could change the advice on {drivers}.", drivers=drivers))
    return sentences


def describe_asymmetry(sample: Sample, table: pd.DataFrame) -> list[str]:
    """Return sentences that name the drivers whose effect differs along their scale, or say that none does.

    These are the basics (poor ratings matter most) and delighters (top ratings matter most) in `table`, and
    the nonmonotonic drivers. The last sentences define "basic" and "delighter", if they were used.
    """
    claims, meanings = [], []
    if basics := list(table.index[table["shape"] == BASIC]):
        claim = tn(
            "{drivers} is a basic: avoid poor ratings.",
            "{drivers} are basics: avoid poor ratings.",
            len(basics),
            drivers=list_drivers(sample, basics, 3),
        )
        claims.append(claim)
        meanings.append(t("For a basic, poor ratings go with a big loss, and top ratings matter less."))
    if delighters := list(table.index[table["shape"] == DELIGHTER]):
        claim = tn(
            "{drivers} is a delighter: aim for top ratings.",
            "{drivers} are delighters: aim for top ratings.",
            len(delighters),
            drivers=list_drivers(sample, delighters, 3),
        )
        claims.append(claim)
        meanings.append(t("For a delighter, top ratings go with a big gain, and poor ratings matter less."))
    nonmonotonic = find_nonmonotonic_drivers(sample)
    peak = t("Middling answers to {drivers} go with the best outcome.")
    trough = t("Middling answers to {drivers} go with the worst outcome.")
    for is_peak, rows in nonmonotonic.groupby(nonmonotonic, sort=False):
        claims.append((peak if is_peak else trough).format(drivers=list_drivers(sample, rows.index, 3)))
    if not claims:
        return [t("No driver clearly matters more at one end of its scale than at the other.")]
    return claims + meanings

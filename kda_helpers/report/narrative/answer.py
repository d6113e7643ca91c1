"""Sentences of the opening section: the headline, the action cards, the base and the trust verdict."""

import pandas as pd

from kda_helpers.analysis.advice.prediction import Predictor
from kda_helpers.analysis.advice.priorities import CHANGE_ACTIONS, PROTECT, RECOMMENDED_ACTIONS
from kda_helpers.core.sample import Sample
from kda_helpers.models.regression import compute_variance_explained
from kda_helpers.preprocessing.focus import FOCUS, RIVALS, build_focus_vs_rivals
from kda_helpers.report import formatting as fmt
from kda_helpers.report.localization import message, t, tn
from kda_helpers.report.narrative import advice as advice_text
from kda_helpers.report.narrative.data_summary import describe_filter
from kda_helpers.report.narrative.prize import describe_gain, get_set_ids

MAX_ACTION_CARDS = 3
MAX_CAUTIONS = 2
CAUSALITY_CAVEAT = message("These are links in the data, not proof that a change will work.")
TRUST_LABELS = {
    "solid": message("Solid"),
    "fair": message("Fairly solid"),
    "care": message("Use with care"),
    "none": message("Not enough to act on"),
}
_CAUTIONS = {
    "no_signal": message("The drivers do no better than chance."),
    "perfect_fit": message(
        "The match is perfect: a driver repeats the outcome, or there are too few answers."
    ),
    "near_perfect_fit": message("The match is almost perfect: check that no driver repeats the outcome."),
    "overfitted": message("With so many drivers, much of what they explain is chance."),
    "separation": message("Some answers always go with the same outcome, so their weight is a guess."),
    "small_sample": message("There are few answers for so many drivers."),
    "few_clusters": message("The answers come from few places, so the likely ranges are rough."),
    "weak_fit": message("Most of what matters is not among these drivers."),
    "no_intervals": message("We did not test which gaps between drivers are real."),
    "leader_without_effect": message("The leader, {columns}, has no clear link of its own."),
    "restatement": message("We take {columns} to be the outcome in other words."),
    "overlap": message("{columns} overlap so much that their separate prizes are rough."),
    "good_end": message("We had to guess which end of {columns} is the good one."),
    "scale_order": message("We had to guess the order of the answers to {columns}."),
    "non_answers": message("We had to guess which codes of {columns} are real answers."),
    "left_out": message("We left out {columns} as the outcome in other words, which may be wrong."),
    "much_imputed": message("Many answers to {columns} were missing, and are estimated."),
}
_DEFAULT_CAUTION = message("We had to guess how to read {columns}.")


def build_headline(sample: Sample, advice: pd.DataFrame) -> list[str]:
    """Return the report's opening sentences, the first of which names the leading drivers.

    The others say why important drivers are not recommended and, if nothing is, give the leaders' directions.
    If the drivers cannot be ranked, the only sentence is the reason.
    """
    sentences = advice_text.describe_top_drivers(sample, advice)
    if advice_text.explain_no_ranking(sample, advice):
        return sentences
    unrecommended = advice_text.explain_unrecommended(sample, advice)
    if not advice["action"].isin(RECOMMENDED_ACTIONS).any():
        return sentences + advice_text.describe_directions(sample, advice) + unrecommended
    sentences += unrecommended[:1]
    if len(nonmonotonic := advice[advice["reason"] == "turns"]):
        sentences += advice_text.explain_unrecommended(sample, nonmonotonic)
    return list(dict.fromkeys(sentences))


def build_score_tile(sample: Sample, standing: pd.DataFrame) -> pd.DataFrame:
    """Build a one-row frame of `label`, `value` and `detail` texts for the outcome's current level.

    The first row of `standing` gives the NPS, rate or mean, and the interval that `detail` shows.
    """
    measure, outcome = str(standing.index[0]), sample.outcome
    value, interval = advice_text.format_estimate(measure, *standing.iloc[0])
    label = {"rate": t("Rate today"), "nps": t("NPS today")}.get(measure, t("Average today"))
    label = fmt.format_pair(focus, label) if (focus := fmt.get_side_labels(sample)[0]) else label
    detail = t("likely {range}", range=interval)
    if measure == "mean" and outcome.kind == "scale":
        low, high = fmt.format_exact(outcome.low), fmt.format_exact(outcome.high)
        detail = fmt.join_clauses([t("on a scale from {low} to {high}", low=low, high=high), detail])
    return pd.DataFrame({"label": [label], "value": value, "detail": detail})


def _describe_driver_mean(sample: Sample, row: pd.Series) -> str:
    """Describe the current mean of the driver in an advice `row`, and the rivals' mean if it has one."""
    driver = sample.get_driver(str(row.name))
    value = fmt.format_number(row["mean"], 2 if driver.kind == "scale" and "other_mean" not in row else 3)
    if is_binary := driver.kind == "binary":
        value = t("{percent} yes", percent=fmt.format_percent(100 * row["mean"]))
    elif driver.kind == "scale" and driver.good_end > 0:
        value = t("{value} out of {top}", value=value, top=fmt.format_exact(driver.high))
    routed_text = t("It stands at {value} among those who could answer.", value=value)
    text = routed_text if driver.asked else t("It stands at {value}.", value=value)
    if "other_mean" not in row:
        return text
    other = fmt.format_percent(100 * row["other_mean"]) if is_binary else fmt.format_number(row["other_mean"])
    return f"{text} " + t("For {group}, it is {value}.", group=fmt.get_side_labels(sample)[1], value=other)


def _build_card(model: Predictor, advice: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    """Return [action id, driver labels, text] for `rows`: one driver, or a set that is recommended together.

    The text gives a single driver's mean and, unless the action is to protect, the predicted outcome change.
    """
    sample, row, action = model.sample, rows.iloc[0], rows["action"].iloc[0]
    sentences = [
        t("They overlap too much to tell apart.") if len(rows) > 1 else _describe_driver_mean(sample, row),
        t("That is a strength to keep.") if action == PROTECT else describe_gain(model, advice, row.name),
        *([t("A close call.")] if rows["borderline"].any() else []),
    ]
    return [action, fmt.format_list((sample.labels[name] for name in rows.index), 3), " ".join(sentences)]


def _split_driver_sets(advice: pd.DataFrame) -> list[pd.DataFrame]:
    """Split `advice` into one frame per driver, or per set of drivers that are recommended together."""
    return [rows for _, rows in advice.groupby(get_set_ids(advice), sort=False)]


def build_action_cards(model: Predictor, advice: pd.DataFrame) -> pd.DataFrame:
    """Return up to `MAX_ACTION_CARDS` rows of `action`, `subject` and `text`, one per recommendation.

    Drivers to change precede drivers to protect, and the last row of each kind also lists the drivers of that
    kind that have no row. The frame is empty if nothing is recommended.
    """
    to_change = _split_driver_sets(advice[advice["action"].isin(CHANGE_ACTIONS)])
    to_protect = _split_driver_sets(advice[advice["action"] == PROTECT])
    n_changes, cards = min(len(to_change), MAX_ACTION_CARDS - bool(to_protect)), []
    for driver_sets, n_cards in ((to_change, n_changes), (to_protect, MAX_ACTION_CARDS - n_changes)):
        cards += [_build_card(model, advice, rows) for rows in driver_sets[:n_cards]]
        if remaining := driver_sets[n_cards:]:
            actions = advice_text.format_actions(model.sample, pd.concat(remaining))
            cards[-1][-1] += " " + t("Also: {advice}.", advice=actions)
    return pd.DataFrame(cards, columns=["action", "subject", "text"])


def describe_base(sample: Sample) -> str:
    """Return a phrase with the respondent count, filter and weighting, such as "1,200 people, weighted".

    If the study has a `focus`, the sizes of that group and of its rivals follow in parentheses.
    """
    text = fmt.format_respondents(sample, sample.log.respondents) + describe_filter(sample)
    if (count := sample.log.rows_used) > sample.log.respondents:
        text = tn("{n} set of answers from {people}", "{n} sets of answers from {people}", count, people=text)
    text = _mark_weighted(sample, text)
    sizes = [fmt.format_pair(label, fmt.format_fixed(size, 0)) for label, size in _count_sides(sample)]
    return f"{text} ({fmt.join_clauses(sizes)})" if sizes else text


def format_focus_base(sample: Sample, include_rivals: bool = False) -> str:
    """Format "Base: N people for <group>" for the study's `focus`, or return "" if it has none.

    With `include_rivals`, the rivals' respondent count is added. Any filter and weighting are mentioned.
    """
    sizes = _count_sides(sample)[: 2 if include_rivals else 1]
    text = fmt.format_list(
        t("{people} for {group}", people=fmt.format_respondents(sample, n), group=label) for label, n in sizes
    )
    return t("Base: {people}", people=_mark_weighted(sample, text + describe_filter(sample))) if sizes else ""


def _count_sides(sample: Sample) -> list[tuple[str, int]]:
    """Return (label, number of respondents) for the focus group and its rivals, or [] with no focus."""
    if not (sides := build_focus_vs_rivals(sample)):
        return []
    counts = (sides.select_group(sides.segments[0], side).log.respondents for side in (FOCUS, RIVALS))
    return list(zip(fmt.get_side_labels(sample), counts))


def _mark_weighted(sample: Sample, text: str) -> str:
    """Return `text`, followed by ", weighted" if `sample` has weights."""
    return t("{people}, weighted", people=text) if sample.is_weighted else text


def describe_missing_data(sample: Sample) -> list[str]:
    """Return a sentence if rows were excluded, with their count, and one if answers were imputed, or []."""
    n_excluded = sample.log.rows_read - sample.log.rows_used
    exclusion = tn("We left out {n} record of the file.", "We left out {n} records of the file.", n_excluded)
    imputation = [t("Missing answers are estimated.")] if sample.missing_masks else []
    return [exclusion, *imputation] if n_excluded > 0 else imputation


def describe_fit(sample: Sample, ranks: pd.DataFrame) -> str:
    """Return a sentence with the percentage of the outcome's variance that the drivers explain.

    If no driver in `ranks` beats noise, it says instead that the drivers do no better than chance.
    """
    if not ranks["beats_noise"].any():
        return t("The drivers do no better than chance.")
    percent = fmt.format_percent(100 * compute_variance_explained(sample))
    fields = {"percent": percent, "outcome": fmt.format_outcome(sample)}
    if sample.study.controls:
        return t("Other things being equal, the drivers explain {percent} of why {outcome} varies.", **fields)
    return t("The drivers explain {percent} of why {outcome} varies.", **fields)


def describe_cautions(sample: Sample, cautions: pd.DataFrame) -> list[str]:
    """Describe each `kind` in `cautions` in one sentence, which may list the affected columns."""
    is_excluded = (cautions["kind"] == "restatement") & ~cautions["column"].isin(sample.driver_names)
    labels, sentences = sample.labels | {sample.outcome.name: sample.outcome.label}, []
    for kind, rows in cautions.groupby(cautions["kind"].mask(is_excluded, "left_out"), sort=False):
        columns = [fmt.quote_label(labels.get(name, name)) for name in rows["column"].unique()]
        sentences.append(t(_CAUTIONS.get(str(kind), _DEFAULT_CAUTION), columns=fmt.format_list(columns, 3)))
    return sentences


def build_facts(sample: Sample, ranks: pd.DataFrame, trust: str, cautions: pd.DataFrame) -> pd.DataFrame:
    """Build a frame of `topic` and `text`, with three rows: reliability, variance explained and sample size.

    The first gives the label of the rating `trust` and describes up to `MAX_CAUTIONS` of `cautions`.
    """
    reasons = describe_cautions(sample, cautions)[:MAX_CAUTIONS]
    rows = [
        (t("How far to trust it"), " ".join([f"{t(TRUST_LABELS[trust])}.", *reasons, t(CAUSALITY_CAVEAT)])),
        (t("How much we explain"), describe_fit(sample, ranks)),
        (t("The base"), " ".join([f"{describe_base(sample)}.", *describe_missing_data(sample)])),
    ]
    return pd.DataFrame(rows, columns=["topic", "text"])

"""Sentences about segments, waves, outcomes and combinations."""

from itertools import zip_longest

import pandas as pd

from kda_helpers.analysis.advice.effects import estimate_direct_effects
from kda_helpers.analysis.comparisons.groups import REST, Comparison
from kda_helpers.analysis.comparisons.outcomes import find_exclusive_drivers
from kda_helpers.core.sample import Sample
from kda_helpers.preprocessing.focus import get_focus_levels
from kda_helpers.report import formatting as fmt
from kda_helpers.report.formatting import capitalize_first, format_list, format_mean, quote_label
from kda_helpers.report.localization import t, tn

MAX_PER_GROUPING, MAX_OUTCOME_SENTENCES, MAX_PER_KIND, MAX_EXPLAINED_GAPS = 2, 5, 3, 2  # in sentences
MIN_EXPLAINED_FRACTION = 0.1  # below this, the drivers "account for little" of a gap


def get_group_label(sample: Sample, by: str, group: str) -> str:
    """Return the display label of the level `group` of the grouping column `by`."""
    if group == REST:
        return t("the rest")
    return fmt.format_level(next(column.label for column in sample.groupings if column.name == by), group)


def describe_hidden_groups(comparisons: list[Comparison], include_unranked: bool = True) -> list[str]:
    """Return a sentence for each of `comparisons` that has groups suppressed for privacy, with their count.

    With `include_unranked`, another names the groups too small to rank drivers for. The list may be empty.
    """
    sentences = []
    for comparison in comparisons:
        if comparison.n_suppressed:
            sentence = tn(
                "In {label}, {n} group is not shown, so that nobody can be singled out.",
                "In {label}, {n} groups are not shown, so that nobody can be singled out.",
                comparison.n_suppressed,
                label=quote_label(comparison.grouping.label),
            )
            sentences.append(sentence)
        unranked = format_list(name for name in comparison.groups if name not in comparison.results)
        if include_unranked and unranked:
            sentences.append(t("There is too little data to rank the drivers for {groups}.", groups=unranked))
    return sentences


def _get_side_fields(sample: Sample, test: pd.Series) -> dict[str, str]:
    """Return the labels of the two groups that `test` compares, as the placeholders `group` and `other`."""
    group, other = (get_group_label(sample, test["by"], test[side]) for side in ("group", "against"))
    return {"group": group, "other": other}


def sort_focus_first(comparisons: list[Comparison]) -> list[Comparison]:
    """Return `comparisons` with the one whose grouping contains the study's `focus`, if any, first."""
    focus = get_focus_levels(comparisons[0].sample) if comparisons else None
    return sorted(comparisons, key=lambda item: not focus or item.grouping.name != focus.grouping.name)


def _sort_tests(sample: Sample, tests: pd.DataFrame) -> pd.DataFrame:
    """Sort `tests` by p-value, with those of the focus group first and flagged in the column `is_focus`.

    A test against the focus group has its sides swapped, so that the focus is always `group`.
    """
    tests = tests.sort_values("p_value", kind="stable")
    if not (focus := get_focus_levels(sample)):
        return tests.assign(is_focus=False)
    in_grouping, focus_name = tests["by"] == focus.grouping.name, focus.grouping.levels[focus.focus]
    opposites = {"group": "against", "against": "group", "value": "other_value", "other_value": "value"}
    swapped = tests.rename(columns=opposites).assign(difference=-tests["difference"])
    needs_swap = in_grouping & (tests["against"] == focus_name)
    tests = pd.concat([tests[~needs_swap], swapped[needs_swap]]).loc[tests.index]
    tests["is_focus"] = in_grouping & (tests["group"] == focus_name)
    return tests.sort_values("is_focus", ascending=False, kind="stable")


def _describe_outcome_test(comparison: Comparison, test: pd.Series) -> str:
    """Return a sentence with one segment's or wave's outcome, and how it compares with the other in `test`.

    It is higher or lower if `test["found"]` is true (significant), and otherwise not clearly different.
    """
    sample, is_nps, is_higher = comparison.sample, test["measure"] == "nps", test["difference"] > 0
    outcome = t("the NPS") if is_nps else fmt.format_outcome(sample)
    value = fmt.format_fixed(test["value"], 0, signed=True) if is_nps else format_mean(sample, test["value"])
    if comparison.is_wave:
        higher = t("{outcome} rose to {value} between {other} and {group}.")
        lower = t("{outcome} fell to {value} between {other} and {group}.")
        unclear = t("{outcome} is {value} in {group}: no clear change since {other}.")
    else:
        higher = t("For {group}, {outcome} is {value}: higher than for {other}.")
        lower = t("For {group}, {outcome} is {value}: lower than for {other}.")
        unclear = t("For {group}, {outcome} is {value}: not clearly different from {other}.")
    template = (higher if is_higher else lower) if test["found"] else unclear
    text = template.format(outcome=outcome, value=value, **_get_side_fields(sample, test))
    return capitalize_first(text) if comparison.is_wave else text


def _describe_outcome_tests(comparison: Comparison, tests: pd.DataFrame) -> list[str]:
    """Return up to `MAX_PER_GROUPING` sentences on outcome differences between the groups of `comparison`.

    The latest wave or the focus group comes first. Tests of the mean are used if no NPS difference is
    significant. For segments with no significant difference, the list is empty.
    """
    tests = tests[(tests["kind"] == "outcome") & (tests["by"] == comparison.grouping.name)]
    preferred = tests[tests["measure"] == "nps"] if (tests["measure"] == "nps").any() else tests
    rows = _sort_tests(comparison.sample, (preferred if preferred["found"].any() else tests).query("found"))
    if len(rows) and not rows["is_focus"].any():
        rows = pd.concat([_sort_tests(comparison.sample, preferred).query("is_focus").head(1), rows])
    if comparison.is_wave:
        latest = preferred.iloc[[len(comparison.groups) - 2]]
        rows = pd.concat([latest, rows.drop(index=latest.index, errors="ignore")])
        rows = rows.drop_duplicates(["group", "found"])
    return [_describe_outcome_test(comparison, test) for _, test in rows.head(MAX_PER_GROUPING).iterrows()]


def _describe_score_test(sample: Sample, test: pd.Series) -> str:
    """Return a sentence on whether a driver's mean is higher or lower in one of the two groups of `test`."""
    driver = sample.get_driver(test["driver"])
    if driver.kind == "binary":
        higher = t("For {group}, {driver} is more common than for {other}.")
        lower = t("For {group}, {driver} is less common than for {other}.")
    elif sample.wave and test["by"] == sample.wave.name:
        higher = t("{driver} scores higher in {group} than in {other}.")
        lower = t("{driver} scores lower in {group} than in {other}.")
    else:
        higher = t("For {group}, {driver} scores higher than for {other}.")
        lower = t("For {group}, {driver} scores lower than for {other}.")
    template = higher if test["difference"] > 0 else lower
    return template.format(driver=quote_label(driver.label), **_get_side_fields(sample, test))


def _describe_effect_test(sample: Sample, test: pd.Series) -> str:
    """Return a sentence saying that a driver matters more, or less, in one group of `test` than the other.

    It matters more in the group where its slope has the larger absolute value.
    """
    fields = _get_side_fields(sample, test) | {"driver": quote_label(sample.labels[test["driver"]])}
    if abs(test["value"]) <= abs(test["other_value"]):
        if test["against"] == REST:
            return t("For {group}, {driver} matters less than for {other}.", **fields)
        fields |= {"group": fields["other"], "other": fields["group"]}
    return t("For {group}, {driver} matters more than for {other}.", **fields)


def _select_top_tests(comparisons: list[Comparison], tests: pd.DataFrame, kind: str) -> list[pd.Series]:
    """Select up to `MAX_PER_KIND` significant tests of `kind`, at most one per grouping and driver.

    Among tests of scores, those of drivers with a direct effect come first.
    """
    groupings = [comparison.grouping.name for comparison in comparisons]
    rows = tests[tests["found"] & (tests["kind"] == kind) & tests["by"].isin(groupings)]
    if rows.empty:
        return []
    sample = comparisons[0].sample
    rows = _sort_tests(sample, rows).drop_duplicates(["by", "driver"])
    if kind == "score":
        rows["has_effect"] = rows["driver"].isin(estimate_direct_effects(sample).query("has_effect").index)
        rows = rows.sort_values(["is_focus", "has_effect"], ascending=False, kind="stable")
    return [test for _, test in rows.head(MAX_PER_KIND).iterrows()]


def describe_differences(comparisons: list[Comparison], tests: pd.DataFrame) -> list[str]:
    """Return sentences on how segments or waves differ in the outcome, driver slopes and driver means.

    The three kinds are interleaved, clearest first, and followed by any notes on groups that are not shown.
    If no comparison has two groups, the first sentence says so.
    """
    tested = [comparison for comparison in comparisons if len(comparison.groups) > 1]
    if not tested:
        return [t("There are not two groups large enough to compare."), *describe_hidden_groups(comparisons)]
    sample, groupings = tested[0].sample, [comparison.grouping.name for comparison in tested]
    by_label = {item.grouping.label: _describe_outcome_tests(item, tests) for item in tested}
    outcomes = _merge_round_robin(*by_label.values())[:MAX_OUTCOME_SENTENCES]
    if labels := [quote_label(label) for label, sentences in by_label.items() if not sentences]:
        name = t("the NPS") if sample.outcome.is_recommendation else fmt.format_outcome(sample)
        text = t("{outcome} does not clearly differ by {labels}.", outcome=name, labels=format_list(labels))
        outcomes.append(capitalize_first(text))
    effects = [_describe_effect_test(sample, test) for test in _select_top_tests(tested, tests, "effect")]
    if not effects and (tests["by"].isin(groupings) & (tests["kind"] == "effect")).any():
        no_difference = t("No driver clearly matters more in one group than in another.")
        effects = [t("What matters has not clearly changed.") if tested[0].is_wave else no_difference]
    scores = [_describe_score_test(sample, test) for test in _select_top_tests(tested, tests, "score")]
    return _merge_round_robin(outcomes, effects, scores) + describe_hidden_groups(comparisons)


def _merge_round_robin(*lists: list[str]) -> list[str]:
    """Interleave `lists`: the first item of each, then the second of each, and so on."""
    return [text for texts in zip_longest(*lists) for text in texts if text]


def describe_effect_sizes(comparisons: list[Comparison], tests: pd.DataFrame) -> list[str]:
    """Return two sentences, one with each group's slope, per significant difference in a driver's slope.

    These are the differences that `describe_differences` reports. The list is empty if there are none.
    """
    template, sentences = t("For {group}, one step on {driver} goes with a change of {value}."), []
    for test in _select_top_tests(comparisons, tests, "effect"):
        sample, decimals = comparisons[0].sample, fmt.count_decimals(abs(test["difference"]), 2)
        for group, slope in zip(_get_side_fields(sample, test).values(), test[["value", "other_value"]]):
            driver, value = sample.labels[test["driver"]], fmt.format_fixed(slope, decimals, signed=True)
            sentences.append(template.format(group=group, driver=quote_label(driver), value=value))
    return sentences


def explain_outcome_gaps(comparison: Comparison, tests: pd.DataFrame) -> list[str]:
    """Return sentences on how much of a difference in the outcome between two groups the drivers explain.

    There is one for each of the `MAX_EXPLAINED_GAPS` most significant differences in the mean or rate, naming
    the largest contributor unless they explain little. The list is empty if none is significant.
    """
    sample, by, table = comparison.sample, comparison.grouping.name, comparison.gap_decomposition
    significant = tests[tests["found"] & tests["measure"].isin(["mean", "rate"]) & (tests["by"] == by)]
    sentences = []
    for _, test in significant.sort_values("p_value", kind="stable").head(MAX_EXPLAINED_GAPS).iterrows():
        is_pair = (table["group"] == test["group"]) & (table["against"] == test["against"])
        rows, fields = table[is_pair].set_index("driver"), _get_side_fields(sample, test)
        gap = rows["outcome_gap"].iloc[0]
        explained = 1 - rows["remainder"].iloc[0] / gap
        # Multiplying by the gap makes a contribution positive if it has the gap's sign.
        contributions = gap * rows["accounts_for"][estimate_direct_effects(sample).query("has_effect").index]
        if explained < MIN_EXPLAINED_FRACTION or not (contributions > 0).any():
            text = t("The drivers account for little of the gap from {other} to {group}.")
        else:
            text = t("The drivers account for {percent} of the gap from {other} to {group}, led by {driver}.")
            fields["percent"] = fmt.format_percent(100 * explained)
            fields["driver"] = fmt.list_drivers(sample, [contributions.idxmax()])
        sentences.append(text.format(**fields))
    return sentences


def _describe_exclusive_drivers(first: Sample, second: Sample, table: pd.DataFrame) -> list[str]:
    """Return sentences naming the drivers linked to the outcome of only one of `first` and `second`.

    If there are no such drivers, the only sentence says so.
    """
    labels = first.outcome.label, second.outcome.label
    sentences = [
        tn(
            "{drivers} goes with {outcome}, and not clearly with {other}.",
            "{drivers} go with {outcome}, and not clearly with {other}.",
            len(drivers),
            drivers=fmt.list_drivers(sample, drivers, 3),
            outcome=quote_label(outcome),
            other=quote_label(other),
        )
        for sample, (outcome, other) in ((first, labels), (second, labels[::-1]))
        if (drivers := find_exclusive_drivers(table, outcome, other))
    ]
    outcomes = format_list(map(quote_label, labels))
    return sentences or [t("No driver clearly goes with just one of {outcomes}.", outcomes=outcomes)]


def describe_outcomes(samples: list[Sample], table: pd.DataFrame) -> list[str]:
    """Describe each outcome's leading drivers, and the drivers that are linked to only one outcome."""
    sentences, leaders, exclusive = [], [], []
    for sample in samples:
        top = table[table["outcome"] == sample.outcome.label].head(3)
        top, outcome = top[top["beats_noise"].cummin()], quote_label(sample.outcome.label)
        labels = [t("“{label}”", label=sample.labels[name]) for name in top["driver"]]
        leaders.append(labels[0] if labels else "")
        pairs = zip(labels, top["direction"])
        drivers = format_list(t("{label} (down)", label=text) if sign < 0 else text for text, sign in pairs)
        led = t("For {outcome}, the list is led by {drivers}.", outcome=outcome, drivers=drivers)
        unclear = t("For {outcome}, the leading driver has no clear link.", outcome=outcome)
        sentences.append(led if labels else unclear)
    if len({sample.outcome.name.partition("=")[0] for sample in samples}) > 1:  # not levels of one column
        for other in samples[1:]:
            exclusive += _describe_exclusive_drivers(samples[0], other, table)
    if all(leaders) and len(set(leaders)) == 1:
        summary = t("{driver} has the largest share for every outcome.", driver=leaders[0])
        return [summary, *exclusive, *sentences]
    opening = [t("Different drivers lead for different outcomes.")] if len(set(leaders) - {""}) > 1 else []
    # The page shows only the first sentences, so outcomes that repeat an earlier leader go last.
    order = sorted(range(len(leaders)), key=lambda index: leaders[index] in leaders[:index])
    return [*opening, *(sentences[index] for index in order), *exclusive]


def label_combinations(sample: Sample, combinations: pd.DataFrame) -> pd.DataFrame:
    """Replace the columns `has` and `lacks` with `combination`, a label such as "A + B: yes; C: no"."""

    def format_combination(present: tuple[str, ...], absent: tuple[str, ...]) -> str:
        """Format the drivers in `present` and `absent` as a label such as "A + B: yes; C: no"."""
        pairs = [(" + ".join(sample.labels[name] for name in present), t("Yes"))] if present else []
        pairs += [(sample.labels[name], t("No")) for name in absent]
        return fmt.join_clauses(fmt.format_pair(label, answer.lower()) for label, answer in pairs)

    table = combinations.drop(columns=["has", "lacks"])
    table.insert(0, "combination", list(map(format_combination, combinations["has"], combinations["lacks"])))
    return table


def describe_combinations(
    sample: Sample, single: pd.DataFrame, combined: pd.DataFrame, ranks: pd.DataFrame
) -> list[str]:
    """Return sentences on the best combination of yes/no answers, and on the leading yes/no driver.

    These are the first rows of `combined` and of `single`, which has the outcome's mean with and without each
    driver. If no driver in `ranks` beats noise, or `single` is empty, the only sentence is a caveat.
    """
    if not ranks["beats_noise"].any():
        return [t("No driver has a clear link, so the differences between combinations may be chance.")]
    if single.empty:
        return [t("No combination is common enough to give an average.")]
    leader = single.iloc[0]
    fields = {"driver": fmt.list_drivers(sample, [str(leader.name)]), "outcome": fmt.format_outcome(sample)}
    sentences = [
        t("With {driver}, {outcome} averages {value}.", value=format_mean(sample, leader["with"]), **fields),
        t("Without it, the average is {value}.", value=format_mean(sample, leader["without"])),
    ]
    if combined.empty:
        return sentences
    name, value, base = combined.iloc[0][["combination", "value", "respondents"]]
    rare = [t("“{label}”", label=label) for label in combined.loc[combined["strong_and_rare"], "combination"]]
    return [
        t("The best combination is “{name}”, at {value}.", name=name, value=format_mean(sample, value)),
        t("That figure rests on {people}.", people=fmt.format_respondents(sample, base)),
        *sentences,
        *([t("Strong but rare: {names}.", names=format_list(rare, 3))] if rare else []),
    ]

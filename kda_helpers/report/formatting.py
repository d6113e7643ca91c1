"""Format numbers, labels and lists for sentences, in the current locale."""

import math
from collections.abc import Iterable, Sized
from itertools import accumulate

from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import POOLED_LEVEL
from kda_helpers.preprocessing.focus import get_focus_levels
from kda_helpers.report.localization import localize_number, message, t, tn

MAX_OUTCOME_LENGTH, MAX_LIST_LENGTH = 44, 80  # in characters
MIN_FIXED_POINT, MAX_FIXED_POINT = 1e-5, 1e12  # other magnitudes are written in scientific notation


def format_number(value: float, digits: int = 3, signed: bool = False) -> str:
    """Format `value` to `digits` significant digits. With `signed`, a positive value gets a plus sign."""
    if value and not MIN_FIXED_POINT <= abs(value) < MAX_FIXED_POINT:
        return localize_number(format(value, f"{'+' if signed else ''}.{digits - 1}e"))
    return format_fixed(value, count_decimals(abs(value), digits), signed)


def format_fixed(value: float, decimals: int, signed: bool = False) -> str:
    """Format `value` to `decimals` decimal places. A value that rounds to zero has no sign."""
    rounded = round(value, decimals) + 0.0  # adding zero turns -0.0 into 0.0
    return localize_number(format(rounded, f"{'+' if signed and rounded else ''},.{decimals}f"))


def count_decimals(magnitude: float, digits: int = 3) -> int:
    """Count the decimal places, at most 8, that show `digits` significant digits of `magnitude`."""
    return min(8, max(0, digits - 1 - math.floor(math.log10(magnitude)))) if 0 < magnitude < math.inf else 0


def format_percent(value: float, decimals: int = 0) -> str:
    """Format a percentage (0 to 100). With no decimals, a positive value below 0.5 is "under 1%"."""
    rounds_to_zero = 0 < value < 0.5 and not decimals
    return t("under 1%") if rounds_to_zero else t("{number}%", number=format_fixed(value, decimals))


def format_exact(value: float) -> str:
    """Format an answer or a step to 12 significant digits, without trailing zeros."""
    return localize_number(f"{value:,.12g}")


def capitalize_first(text: str) -> str:
    """Convert the first character to upper case and, unlike `str.capitalize`, keep the rest unchanged."""
    return text[:1].upper() + text[1:]


def capitalize_plain_word(text: str) -> str:
    """Capitalize `text` if it starts with a lower-case word. Names such as iPhone, q12 or x are kept."""
    word = text.partition(" ")[0].rstrip(",:")
    return capitalize_first(text) if len(word) > 1 and word.isalpha() and word.islower() else text


def format_list(items: Iterable[str], max_items: int = 5) -> str:
    """Join `items` as "a, b and c". Two or more items beyond `max_items` are replaced by their count."""
    texts = list(items)
    if len(texts) > max_items + 1:
        texts = [*texts[:max_items], t("{number} more", number=len(texts) - max_items)]
    leading = ", ".join(texts[:-1])
    return t("{first} and {last}", first=leading, last=texts[-1]) if len(texts) > 1 else "".join(texts)


def format_pair(label: str, value: str) -> str:
    """Format "label: value", with the locale's spacing."""
    return t("{label}: {value}", label=label, value=value)


def join_clauses(clauses: Iterable[str]) -> str:
    """Join `clauses` with semicolons, with the locale's spacing."""
    return t("; ").join(clauses)


def quote_label(label: str) -> str:
    """Quote `label` if it contains a space or a comma, to delimit it within a sentence."""
    return t("“{label}”", label=label) if " " in label or "," in label else label


def count_listed_labels(labels: list[str], max_items: int) -> int:
    """Count the leading labels that fit in `MAX_LIST_LENGTH` characters: from 1 to `max_items`."""
    return max(1, sum(length <= MAX_LIST_LENGTH for length in accumulate(map(len, labels[:max_items]))))


def format_answer(level: str) -> str:
    """Translate a category's level if it is a built-in name, and return any other level unchanged."""
    return {POOLED_LEVEL: t("Other (rare answers)"), "Yes": t("Yes"), "No": t("No")}.get(level, level)


def list_drivers(sample: Sample, names: Iterable[str], max_items: int = 5) -> str:
    """Join the labels of the drivers in `names` as "a, b and c", or return "" if `names` is empty.

    If one label needs quotes, all are quoted. A list that exceeds `max_items` or `MAX_LIST_LENGTH` by two or
    more labels ends in "N more".
    """
    labels = [sample.labels[name] for name in names]
    max_items = count_listed_labels(labels, max_items)
    is_plain = all(quote_label(label) == label for label in labels[: max_items + 1])
    return format_list((label if is_plain else t("“{label}”", label=label) for label in labels), max_items)


def format_outcome(sample: Sample) -> str:
    """Return the noun phrase for the outcome in a sentence: its label, or "the rate of <label>" if binary.

    A recommendation question is "the likelihood to recommend". Any other outcome whose label is longer than
    `MAX_OUTCOME_LENGTH` is "the outcome".
    """
    outcome, label = sample.outcome, get_outcome_label(sample)
    if outcome.is_recommendation:
        return t("the likelihood to recommend")
    if len(outcome.label) > MAX_OUTCOME_LENGTH:
        return t("the outcome")
    return t("the rate of {label}", label=label) if outcome.kind == "binary" else label


def get_outcome_label(sample: Sample) -> str:
    """Return the outcome's label for a caption: quoted if necessary, and without the suffix " = Yes"."""
    return quote_label(sample.outcome.label.removesuffix(" = Yes"))


def format_level(grouping_label: str, level: str) -> str:
    """Return the group name `level`, prefixed with `grouping_label` if it is all digits or one character."""
    return f"{grouping_label} {level}" if level.isdecimal() or len(level) == 1 else level


def get_side_labels(sample: Sample) -> tuple[str, str]:
    """Return the labels of the study's `focus` (its own brand or group) and of the groups compared with it.

    The second is a list of names, "its N rivals" or "the rest". Both are "" if the sample has no focus.
    """
    if not (levels := get_focus_levels(sample)):
        return "", ""
    names = [levels.grouping.levels[index] for index in (levels.focus, *levels.rivals)]
    focus, *rivals = (format_level(levels.grouping.label, name) for name in names)
    if len(rivals) == 1 or (sample.study.against and len(rivals) <= 3):
        return focus, format_list(rivals)
    return focus, t("its {count} rivals", count=len(rivals)) if sample.study.against else t("the rest")


def build_pooling_note(sample: Sample) -> list[str]:
    """Return one sentence saying that the study's `focus` and all other groups are counted together.

    The sentence is in a list, which is empty if the study has no focus.
    """
    focus = get_side_labels(sample)[0] or sample.study.focus
    return [t("{own} and all the others are counted together.", own=focus)] if focus else []


def format_direction(sample: Sample, direction: str) -> str:
    """Format a "higher" or "lower" outcome, such as "higher satisfaction" or "a lower rate of churn"."""
    if sample.outcome.is_recommendation:
        higher, lower = message("a higher score"), message("a lower score")
    elif len(sample.outcome.label) > MAX_OUTCOME_LENGTH:
        higher, lower = message("a higher outcome"), message("a lower outcome")
    elif sample.outcome.kind == "binary":
        higher, lower = message("a higher rate of {label}"), message("a lower rate of {label}")
    else:
        higher, lower = message("higher {label}"), message("lower {label}")
    template = higher if direction == "higher" else lower  # outside `t`, whose literals are extracted
    return t(template, label=get_outcome_label(sample))


def format_count(count: float, noun: str, plural: str = "") -> str:
    """Format a count with an English noun, such as "1 driver" or "1,200 rows"."""
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def format_respondents(sample: Sample, count: int) -> str:
    """Format `count` as "1,200 people", or as "cases" if the data has no rating and no respondent id."""
    variables = (sample.outcome, *sample.drivers)
    if sample.study.respondent or any(variable.kind == "scale" for variable in variables):
        return tn("{n} person", "{n} people", int(count))
    return tn("{n} case", "{n} cases", int(count))


def choose_form(items: Sized, singular: str, plural: str) -> str:
    """Return `singular` if there is exactly one item, and `plural` otherwise."""
    return singular if len(items) == 1 else plural


def format_mean(sample: Sample, value: float) -> str:
    """Format a mean of the outcome. For a binary outcome, `value` is a percentage."""
    return format_percent(value, 1) if sample.outcome.kind == "binary" else format_number(value)


def format_band(low: float, high: float) -> str:
    """Format the half-open interval [low, high). Either bound may be infinite."""
    low_text, high_text = format_exact(low), format_exact(high)
    if high == math.inf:
        return t("All answers") if low == -math.inf else t("{low} or more", low=low_text)
    if low == -math.inf:
        return t("under {high}", high=high_text)
    return t("{low} to under {high}", low=low_text, high=high_text)

"""Sentences about the prizes and the model that predicts them."""

import pandas as pd

from kda_helpers.analysis.advice.prediction import Predictor
from kda_helpers.analysis.advice.priorities import JOINT_PRIZE_COLUMNS, PRIZE_COLUMNS
from kda_helpers.core.sample import Sample
from kda_helpers.models.regression import get_family
from kda_helpers.report import formatting as fmt
from kda_helpers.report.localization import message, t
from kda_helpers.report.narrative.advice import format_interval

UNIT_LABELS = {
    "nps": message("NPS points"),
    "percent": message("percentage points"),
    "points": message("points"),
    "units": message("units"),
}


def _describe_step(sample: Sample, row: pd.Series) -> str:
    """Describe the step that an advice `row` assumes, such as "lifting one in five ratings by a point"."""
    driver = sample.get_driver(str(row.name))
    if driver.kind == "binary":
        up, down = t("turning {who} noes into a yes"), t("turning {who} yeses into a no")
    elif driver.is_short_scale:
        up, down = t("lifting {who} ratings by a point"), t("lowering {who} ratings by a point")
    else:
        up, down = t("raising {who} answers by {step}"), t("lowering {who} answers by {step}")
    movers = t("one in five") if row["movers"] == 20 else fmt.format_percent(row["movers"])
    text = (up if row["step"] > 0 else down).format(who=movers, step=fmt.format_exact(abs(row["step"])))
    return t("{move} on each", move=text) if row["together"] else text


def _describe_mean_change(sample: Sample, row: pd.Series) -> str:
    """Return a sentence with the mean of the driver in an advice `row`, before and after its `change`."""
    driver = sample.get_driver(str(row.name))
    means = driver.display_factor * row["mean"], driver.display_factor * (row["mean"] + row["change"])
    formatter = fmt.format_percent if driver.kind == "binary" else fmt.format_fixed
    before, after = (formatter(mean, fmt.count_decimals(abs(means[1] - means[0]), 2)) for mean in means)
    return t("That takes its average from {before} to {after}.", before=before, after=after)


def get_set_ids(advice: pd.DataFrame) -> pd.Series:
    """Return the id of each driver's `together` set. A driver in no set has its own name as the id."""
    return advice["together"].mask(advice["together"] == "", advice.index)


def sort_prizes(sample: Sample, advice: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `advice` that have a `prize` (predicted outcome change), best improvement first."""
    is_lower_better = sample.outcome.good_end < 0
    return advice.dropna(subset="prize").sort_values("prize", ascending=is_lower_better, kind="stable")


def select_clear_prizes(sample: Sample, advice: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `advice` with a direct effect and a `prize` (predicted outcome change), best first.

    A set of drivers that are recommended together is one row, with its joint prize. The added column `names`
    lists each row's drivers.
    """
    table = advice[advice["has_effect"]].dropna(subset="prize")
    set_ids, column_pairs = get_set_ids(table), zip(PRIZE_COLUMNS, JOINT_PRIZE_COLUMNS)
    prizes = {single: table[joint].fillna(table[single]) for single, joint in column_pairs}
    names = [list(set_ids.index[set_ids == set_id]) for set_id in set_ids]
    return sort_prizes(sample, table.assign(**prizes, names=names)[~set_ids.duplicated()])


def _count_prize_decimals(sample: Sample, advice: pd.DataFrame) -> int:
    """Count the decimals that give two significant digits of the largest `prize` of `select_clear_prizes`.

    The chart of those predicted outcome changes uses the same number, so sentences match it.
    """
    return fmt.count_decimals(select_clear_prizes(sample, advice)["prize"].abs().max(), 2)


def describe_gain(model: Predictor, advice: pd.DataFrame, name: str) -> str:
    """Return a sentence with the outcome change predicted if some respondents move a step on driver `name`.

    For a driver in a `together` set, every driver of the set moves, and `joint_prize` is reported.
    """
    sample, row = model.sample, advice.loc[name]
    prize = row["joint_prize" if row["together"] else "prize"]
    value = fmt.format_fixed(prize, _count_prize_decimals(sample, advice), signed=True)
    fields = {"move": _describe_step(sample, row), "value": value, "unit": t(UNIT_LABELS[model.unit])}
    if model.unit == "nps":
        return fmt.capitalize_first(t("{move} goes with {value} {unit}.", **fields))
    fields["outcome"] = fmt.format_outcome(sample)
    return fmt.capitalize_first(t("{move} goes with {value} {unit} in {outcome}.", **fields))


def describe_top_prize(model: Predictor, advice: pd.DataFrame) -> list[str]:
    """Return sentences on the driver with the largest predicted outcome improvement (`prize`) in `advice`.

    They give its step, the prize, its interval and the other drivers whose intervals reach it. If no driver
    with a direct effect has a prize, the only sentence says so.
    """
    sample, sign = model.sample, model.sample.outcome.good_end
    table = select_clear_prizes(sample, advice)
    if table.empty:
        return [t("No driver that you can change has a link clear enough to put a figure on.")]
    best, others = table.iloc[0], table.iloc[1:]
    headline = t("The biggest prize lies in {drivers}.", drivers=fmt.list_drivers(sample, best["names"], 3))
    sentences = [headline, describe_gain(model, advice, str(best.name))]
    if not best["together"]:
        sentences.append(_describe_mean_change(sample, best))
    reaches_best = sign * others["prize_high" if sign > 0 else "prize_low"] >= sign * best["prize"]
    if contenders := [name for names in others["names"][reaches_best] for name in names]:
        drivers = fmt.list_drivers(sample, contenders, 3)
        sentences.append(t("The prize for {drivers} could be as large.", drivers=drivers))
    decimals = _count_prize_decimals(sample, advice)
    interval = format_interval(best["prize_low"], best["prize_high"], signed=True, decimals=decimals)
    return [*sentences, t("The likely range is {range}.", range=interval)]


def describe_prize_model(model: Predictor) -> list[str]:
    """Return English sentences on the regression `model`: its family, its outcome and what it holds fixed.

    If the fit has thresholds, a second item gives them and the unit of the coefficients.
    """
    sample, family, thresholds = model.model_sample, get_family(model.model_sample), model.fit.thresholds
    outcome = "detractors, passives and promoters" if model.unit == "nps" else fmt.format_outcome(sample)
    controls = fmt.format_list(fmt.quote_label(control.label) for control in sample.controls)
    fixed = f"the other drivers fixed, and also {controls}" if controls else "the other drivers fixed"
    summary = f"Prizes and the what-if come from one {family.title} of {outcome}. It holds {fixed}."
    if thresholds is None:
        return [summary]
    subject = fmt.choose_form(thresholds, "threshold is", "thresholds are")
    values = fmt.format_list(map(fmt.format_number, thresholds), 20)
    details = (
        f"Its coefficients are in {family.unit}. With every term measured from its mean, the {subject} "
        f"{values}. A prize is the average change in people's own predictions."
    )
    return [summary, details]

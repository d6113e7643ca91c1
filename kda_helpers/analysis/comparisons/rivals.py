"""The focus compared with its rivals: the outcome, each score, and each driver's contribution to the gap."""

from dataclasses import dataclass

import pandas as pd

from kda_helpers.analysis.advice.adjustment import build_adjusted_sample
from kda_helpers.analysis.advice.ranks import rank_drivers
from kda_helpers.analysis.comparisons.differences import TEST_COLUMNS, compare_means
from kda_helpers.analysis.comparisons.focus import can_publish_score, estimate_base
from kda_helpers.analysis.comparisons.groups import Comparison
from kda_helpers.analysis.descriptive.standing import build_nps_sample
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.models import linear
from kda_helpers.preprocessing.focus import build_focus_vs_rivals
from kda_helpers.stats.moments import divide_or_zero, solve_least_squares
from kda_helpers.stats.significance import SIGNIFICANCE_LEVEL, adjust_p_values

_BASE_COLUMNS = ["respondents", "other_respondents"]


@dataclass(frozen=True)
class Rivalry:
    """The comparison of the focus (`value`) with its rivals (`other_value`). Rates are in percent.

    Attributes
    ----------
    focus : str
    against : tuple of str
        The named rivals. Empty if the rivals are all the rest.
    outcome : Series
        The test of the primary measure, and the `remainder` of its difference that no driver explains.
    drivers : DataFrame
        The test of each driver's score, and the part of the outcome's difference that it `accounts_for`.
    """

    focus: str
    against: tuple[str, ...]
    outcome: pd.Series
    drivers: pd.DataFrame


@cache_in_context
def compare_with_rivals(sample: Sample) -> Rivalry | None:
    """Test the outcome and driver means of the study's `focus` group against its rivals; None if no focus."""
    if not (sides := build_focus_vs_rivals(sample)):
        return None
    comparison, recoded, rows = Comparison(sides, sides.segments[0]), build_nps_sample(sides) or sides, {}
    (rivals, focus), by = comparison.groups.values(), comparison.grouping.name
    for driver in sides.drivers:
        if driver.is_ordered and driver.name != by and can_publish_score(sample, driver):
            for row in compare_means(comparison, sides, driver, conservative=True)[0]:
                bases = (estimate_base(side, side.is_answered(driver)) for side in (focus, rivals))
                rows[driver.name] = row | dict(zip(_BASE_COLUMNS, bases))
    table = pd.DataFrame(list(rows.values()), list(rows), TEST_COLUMNS + _BASE_COLUMNS, dtype=float)
    is_significant = adjust_p_values(table["p_value"].to_numpy(), "holm-sidak") <= SIGNIFICANCE_LEVEL
    table = table.assign(found=is_significant).reindex(rank_drivers(sample).index)
    table["found"] = table["found"].eq(True)
    # A contribution divided by its slope would disclose a suppressed score.
    suppressed = [driver.name for driver in sample.drivers if driver.is_ordered and driver.name not in rows]
    table["accounts_for"] = _decompose_gap(sample, focus, rivals).drop([by, *suppressed], errors="ignore")
    test = compare_means(comparison, recoded, recoded.outcome, conservative=False)[0][0]
    outcome = {name: test[name] for name in TEST_COLUMNS} | {"found": test["p_value"] <= SIGNIFICANCE_LEVEL}
    outcome["remainder"] = test["difference"] - table["accounts_for"].sum()
    outcome |= zip(_BASE_COLUMNS, (focus.log.respondents, rivals.log.respondents))
    return Rivalry(focus.group[1], tuple(map(str, sample.study.against)), pd.Series(outcome), table)


def _decompose_gap(sample: Sample, focus: Sample, rivals: Sample) -> pd.Series:
    """Return each driver's contribution to the outcome of `focus` minus that of `rivals`, by driver name.

    It is the difference in the driver's means times its slope, adjusted for the groups (Oaxaca 1973).
    """
    adjusted = build_adjusted_sample(sample)
    adjusted = build_nps_sample(adjusted) or adjusted
    moments, contributions = linear.get_moments(adjusted), {}
    slopes = solve_least_squares(moments.corr)[0] * divide_or_zero(moments.sd[0, -1], moments.sd[0, :-1])
    gaps = linear.get_moments(focus).mean[0] - linear.get_moments(rivals).mean[0]
    for driver, offset in zip(adjusted.drivers, adjusted.column_offsets):
        start, width = sample.column_offsets[sample.driver_names.index(driver.name)], driver.n_columns
        contributions[driver.name] = slopes[offset : offset + width] @ gaps[start : start + width]
    return adjusted.outcome.display_factor * pd.Series(contributions, dtype=float)

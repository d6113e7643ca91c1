"""One group's report compared with the total, of which only whole-sample figures are published."""

from itertools import product

import numpy as np
import pandas as pd

from kda_helpers.analysis.comparisons.groups import get_comparisons
from kda_helpers.analysis.descriptive.standing import build_nps_sample, estimate_score
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.methods import HEADLINE_METHOD, importance
from kda_helpers.privacy.disclosure import count_respondents, has_min_base
from kda_helpers.stats.means import GroupMeans
from kda_helpers.stats.significance import SIGNIFICANCE_LEVEL, adjust_p_values

_CONTRAST = np.array([-1.0, 1.0])  # the group minus the rest


def summarize_groups(total: Sample) -> pd.DataFrame:
    """Return a table of the outcome's NPS, rate or mean for each group of the first grouping of `total`.

    `total` is the sample of all groups. The columns are `respondents`, `value`, its 95% limits `low` and
    `high`, and `differs`: 1 or -1 where the group is significantly above or below the rest, and otherwise 0.
    """
    table, recoded = get_comparisons(total)[0].overview, build_nps_sample(total) or total
    signs = _test_against_rest(recoded, recoded.outcome)
    differs = [signs.get((name, recoded.outcome.name), 0) for name in table.index]
    return table[["respondents", "value", "low", "high"]].assign(differs=differs)


def compare_with_total(sample: Sample, total: Sample) -> pd.DataFrame:
    """Return a table by driver that compares one group's `sample` with `total`, the sample of all groups.

    It has the Shapley `share` and `total_share` (descending), the means `score` and `total_score` (NaN if
    suppressed), and `differs`: 1 or -1 if the mean is significantly above or below the rest's, otherwise 0.
    """
    samples, drivers = (sample, total), get_comparisons(total)[0].scored_drivers
    shares, total_shares = (importance(part, HEADLINE_METHOD).ranked["share"] for part in samples)
    signs, rows = _test_against_rest(total, *drivers), {}
    for driver in drivers:
        if (name := driver.name) in sample.driver_names and _can_publish_both_scores(sample, total, driver):
            means = (driver.display_factor * estimate_score(s, s.get_driver(name)).value for s in samples)
            rows[name] = *means, signs.get((str(sample.study.group), name), 0)
    scores = pd.DataFrame.from_dict(rows, "index", float, ["score", "total_score", "differs"])
    table = pd.DataFrame({"share": shares, "total_share": total_shares})
    return table.reindex(total_shares.index.intersection(shares.index)).join(scores).rename_axis("driver")


@cache_in_context
def _test_against_rest(total: Sample, *variables: Variable) -> dict[tuple[str, str], int]:
    """Test each group's mean of each of `variables` against the other rows of `total`, with Holm-Šidák.

    Return {(group name, variable name): 1 if higher, -1 if lower} for the significant differences only.
    """
    comparison, p_values, signs = get_comparisons(total)[0], [], {}
    for name, variable in product(comparison.groups, variables):
        rows = total.is_answered(variable)
        values, sides = total.get_column(variable)[rows], comparison.encode_groups([name])[rows] + 1
        if has_min_base(np.bincount(sides, minlength=2)).all() and np.ptp(values):
            design, is_rate = total.survey_design.select_rows(rows), variable.kind == "binary"
            means = GroupMeans.from_values(values / np.abs(values).max(), design, sides, is_rate)
            p_values.append(means.test_contrast(_CONTRAST, conservative=True))
            signs[name, variable.name] = np.sign(_CONTRAST @ means.means)
    adjusted = adjust_p_values(np.array(p_values), "holm-sidak")
    return {key: int(signs[key]) for key, p_value in zip(signs, adjusted) if p_value <= SIGNIFICANCE_LEVEL}


def _can_publish_both_scores(sample: Sample, total: Sample, driver: Variable) -> bool:
    """Return whether the mean of `driver` is publishable for both the group `sample` and all rows, `total`.

    The group needs `MIN_PUBLISHED_BASE` respondents who answered. So do those in no published group, if there
    are any, because their mean could be derived by subtraction.
    """
    comparison = get_comparisons(total)[0]
    codes = np.where(total.is_answered(driver), comparison.encode_groups(list(comparison.groups)) + 1, -1)
    bases = count_respondents(total, codes, len(comparison.groups) + 1)
    remainder = bases[0] + bases[1:][~has_min_base(bases[1:])].sum()
    group_base = count_respondents(sample, sample.is_answered(sample.get_driver(driver.name)) - 1, 1)[0]
    return bool(has_min_base([group_base, remainder or group_base]).all())

"""The banner table: each question by each segment and wave, with significance marks."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from kda_helpers.analysis.comparisons.differences import Row, compare_means, compute_differences
from kda_helpers.analysis.comparisons.focus import estimate_base
from kda_helpers.analysis.comparisons.groups import Comparison, get_comparisons
from kda_helpers.analysis.descriptive import standing
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.preprocessing.focus import REST
from kda_helpers.privacy.disclosure import count_respondents, find_publishable_rows, pool_rare_levels
from kda_helpers.stats.moments import divide_or_zero
from kda_helpers.stats.significance import SIGNIFICANCE_LEVEL, adjust_p_values

_COLUMNS = ["question", "measure", "answer", "by", "group", "respondents", "value", "above", "against_rest"]
_DEFAULTS = {"answer": "", "by": "", "group": "", "above": (), "against_rest": 0}


def build_banner(sample: Sample) -> pd.DataFrame:
    """Return the crosstab of the outcome and drivers by segment and wave, with one row per statistic.

    The columns are `_COLUMNS`. `by` is "" for the whole sample, and a suppressed `value` has 0 `respondents`.
    For means, rates and the NPS, `against_rest` is 1 or -1 where the group is significantly above or below
    all the others, and `above` names the groups that it is significantly higher than.
    """
    tests, rows = compute_differences(sample).query("found and kind != 'effect'"), []
    groupings = {grouping.name for grouping in sample.groupings}
    for variable in (sample.outcome, *(driver for driver in sample.drivers if driver.name not in groupings)):
        is_outcome, measure = variable is sample.outcome, "rate" if variable.kind == "binary" else "mean"
        cells: list[Row] = []
        if is_outcome and (nps_sample := standing.build_nps_sample(sample)):
            cells += _iter_means(sample, nps_sample.outcome, "nps", tests[tests["measure"] == "nps"])
        if variable.is_ordered:
            matches = tests["measure"] == measure if is_outcome else tests["driver"] == variable.name
            cells += _iter_means(sample, variable, measure, tests[matches])
        cells += _iter_percentages(sample, variable)
        rows += [_DEFAULTS | {"question": variable.name} | cell for cell in cells]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _iter_means(sample: Sample, variable: Variable, measure: str, tests: pd.DataFrame) -> Iterator[Row]:
    """Yield a banner row with the mean of `variable` for the whole sample, then for each publishable group.

    `measure` is "mean", "rate" or "nps". `tests` holds the significant rows of `compute_differences`, from
    which each group's `above` and `against_rest` are set.
    """

    def recode_outcome(group: Sample) -> Sample:
        """Return `group` with its outcome recoded as NPS if `measure` is "nps", and otherwise unchanged."""
        return (measure == "nps" and standing.build_nps_sample(group)) or group

    def build_cell(group: Sample) -> Row:
        """Return a dict of `measure`, the number of `respondents` and the mean `value` in `group`."""
        mean = variable.display_factor * standing.estimate_score(recode_outcome(group), variable).value
        base = estimate_base(group, group.is_answered(variable))
        return {"measure": measure, "respondents": base, "value": mean}

    yield build_cell(sample)
    for comparison in get_comparisons(sample):
        by = comparison.grouping.name
        rows = [row for row in tests.itertuples() if row.by == by]
        signs = {row.group: int(np.sign(row.difference)) for row in rows if row.against == REST}
        pairs = [(row.group, row.against) if row.difference > 0 else (row.against, row.group) for row in rows]
        if signs:
            pairs = _find_significant_pairs(comparison, recode_outcome(sample), variable, signs)
        for name in comparison.list_publishable_groups(variable):
            above = tuple(lower for higher, lower in pairs if higher == name)
            marks = {"by": by, "group": name, "above": above, "against_rest": signs.get(name, 0)}
            yield build_cell(comparison.groups[name]) | marks


def _find_significant_pairs(
    comparison: Comparison, sample: Sample, variable: Variable, signs: dict[str, int]
) -> list[tuple[str, str]]:
    """Find the higher and the lower group of each pair whose means differ significantly.

    `signs` is 1 or -1 for each group that differs from the rest. A pair is tested only in the direction of
    such a group, so that no mark in the banner claims more than the report's tests do.
    """
    names = comparison.list_publishable_groups(variable)
    _, means = compare_means(comparison, sample, variable, conservative=True)
    assert means is not None
    identity, all_pairs = np.eye(len(names)), combinations(np.argsort(-means.means), 2)
    pairs = [(i, j) for i, j in all_pairs if signs.get(names[i]) == 1 or signs.get(names[j]) == -1]
    p_values = np.array([means.test_contrast(identity[i] - identity[j]) for i, j in pairs])
    adjusted = adjust_p_values(p_values, "holm-sidak")
    return [(names[i], names[j]) for (i, j), p_value in zip(pairs, adjusted) if p_value <= SIGNIFICANCE_LEVEL]


def _classify_answers(sample: Sample, variable: Variable) -> tuple[np.ndarray, list[Row]]:
    """Return each row's category index for `variable`, and a dict of banner labels per reported category.

    The categories are promoters, passives and detractors; a categorical variable's levels; or a scale's two
    best points, with other answers coded 1. The list is empty if none of these applies.
    """
    values = sample.get_column(variable)
    if variable is sample.outcome and (nps_sample := standing.build_nps_sample(sample)):
        return (1 - np.sign(nps_sample.y)).astype(int), [{"measure": name} for name in standing.NPS_CLASSES]
    if not variable.is_ordered:
        codes, names = pool_rare_levels(sample, variable, values)
        return codes, [{"measure": "answer", "answer": name} for name in names]
    is_top = standing.flag_top_two(variable, values)
    return (values, []) if is_top is None else ((~is_top).astype(int), [{"measure": "top_two"}])


def _iter_percentages(sample: Sample, variable: Variable) -> Iterator[Row]:
    """Yield a banner row with the percentage in each category of `_classify_answers`, overall and by group.

    A group's percentages are suppressed together, as NaN with 0 `respondents`, because they sum to 100.
    """
    codes, classes = _classify_answers(sample, variable)
    if not classes:
        return
    width, answered = len(classes) + 1, sample.is_answered(variable)

    def iter_cells(by: str, groups: dict[str, Sample], group_codes: np.ndarray) -> Iterator[Row]:
        """Yield a banner row for each of `groups` and each category. `group_codes` is -1 for no group."""
        size = (len(groups) + 1) * width  # the last row of the crosstab is for those in no published group
        cells = np.where(answered, group_codes % (len(groups) + 1) * width + codes, -1)
        publishable = find_publishable_rows(count_respondents(sample, cells, size).reshape(-1, width))
        crosstab = np.bincount(cells[answered], sample.weights[answered], size).reshape(-1, width)
        for (name, group), weights, is_publishable in zip(groups.items(), crosstab, publishable):
            base = estimate_base(group, group.is_answered(variable)) if is_publishable else 0
            for labels, percent in zip(classes, 100 * divide_or_zero(weights, weights.sum())):
                value = percent if is_publishable else np.nan
                yield labels | {"by": by, "group": name, "respondents": base, "value": value}

    yield from iter_cells("", {"": sample}, np.zeros(len(sample), dtype=int))
    for comparison in get_comparisons(sample):
        groups = {name: comparison.groups[name] for name in comparison.list_publishable_groups(variable)}
        yield from iter_cells(comparison.grouping.name, groups, comparison.encode_groups(list(groups)))

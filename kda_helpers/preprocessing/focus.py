"""Identifies the focus group (the client's brand) and its rivals among the publishable groups."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample
from kda_helpers.core.statistics import GroupStatistics
from kda_helpers.core.variable import Variable
from kda_helpers.errors import InputError
from kda_helpers.privacy.disclosure import find_publishable_groups

REST = "(rest)"  # the name of several pooled rivals
RIVALS, FOCUS = 0, 1  # the levels of the grouping that `build_focus_vs_rivals` creates


class FocusLevels(NamedTuple):
    """A segment, the level of the study's `focus` in it, and the levels of its rivals."""

    grouping: Variable
    focus: int
    rivals: list[int]


def _find_named_levels(sample: Sample) -> FocusLevels | None:
    """Return the first segment with the levels `study.focus` and `study.against`, and their indices.

    Return None if no segment has them all. `rivals` is empty if `study.against` is.
    """
    names = [sample.study.focus, *sample.study.against]
    for grouping in sample.segments:
        if set(names) <= set(grouping.levels):
            focus, *rivals = (grouping.levels.index(str(name)) for name in names)
            return FocusLevels(grouping, focus, rivals)
    return None


def _select_levels(sample: Sample) -> FocusLevels | None:
    """Return the segment and the level indices of `study.focus` and its rivals, by default all others.

    Return None if no segment has the named levels, if one of them is not publishable, or if fewer than two
    levels are publishable.
    """
    if not (named := _find_named_levels(sample)):
        return None
    grouping, focus, rivals = named
    publishable, codes = find_publishable_groups(sample)[grouping.name], sample.group_codes[grouping.name]
    if not publishable[[focus, *rivals]].all() or publishable.sum() < 2:
        return None
    # Small groups are pooled only if the pool is the focus's complement, which the total reveals anyway.
    levels = np.flatnonzero(publishable) if np.isnan(codes).any() else np.unique(codes).astype(int)
    return FocusLevels(grouping, focus, rivals or [level for level in levels.tolist() if level != focus])


def _pool_statistics(
    sample: Sample, codes: np.ndarray, statistics: tuple[GroupStatistics, ...], levels: list[int]
) -> GroupStatistics:
    """Return one `GroupStatistics` that sums the per-level `statistics` over `levels`.

    `codes` holds each row's level. The count of distinct respondents is estimated from `sample`.
    """
    groups = [statistics[level] for level in levels]
    # One respondent may rate several rivals. The subsample estimates the fraction that is distinct.
    subsample_count = pd.Series(sample.respondents).groupby(codes).nunique().reindex(levels).sum()
    distinct_fraction = len(pd.unique(sample.respondents[np.isin(codes, levels)])) / subsample_count
    respondent_count = round(sum(group.respondent_count for group in groups) * distinct_fraction)
    sums, row_count = np.sum([g.block_sums for g in groups], axis=0), sum(g.row_count for g in groups)
    return GroupStatistics(sums, row_count, min(respondent_count, sample.log.respondents))


@cache_in_context
def build_focus_vs_rivals(sample: Sample) -> Sample | None:
    """Return a copy of `sample` whose only grouping has two levels: the pooled rivals, and the focus.

    Return None if the study names no focus, or if either level is not publishable.
    """
    if not (selected := _select_levels(sample)):
        return None
    grouping, focus, rivals = selected
    name, codes = grouping.name, sample.group_codes[grouping.name]
    levels = grouping.levels[rivals[0]] if len(rivals) == 1 else REST, grouping.levels[focus]
    if statistics := sample.statistics:
        sides = tuple(_pool_statistics(sample, codes, statistics.groups[name], s) for s in (rivals, [focus]))
        statistics = replace(statistics, groups={name: sides}, crosstabs={})
    group_codes = {name: np.select([codes == focus, np.isin(codes, rivals)], [FOCUS, RIVALS], np.nan)}
    segments = (replace(grouping, levels=levels),)
    pooled = replace(sample, segments=segments, wave=None, group_codes=group_codes, statistics=statistics)
    return pooled if find_publishable_groups(pooled)[name].all() else None


def get_focus_levels(sample: Sample) -> FocusLevels | None:
    """Return the segment that contains `study.focus`, that level's index, and its rivals' indices.

    Return None if the study names no focus, or if the focus or the pooled rivals are not publishable.
    """
    return _select_levels(sample) if build_focus_vs_rivals(sample) else None


def check_focus(sample: Sample) -> None:
    """Raise InputError, naming the group at fault, if the focus cannot be compared with its rivals."""
    if not (named := _find_named_levels(sample)) or get_focus_levels(sample):
        return
    publishable, names = find_publishable_groups(sample)[named.grouping.name], named.grouping.levels
    for setting, level in (("focus", named.focus), *(("against", rival) for rival in named.rivals)):
        if not publishable[level]:
            raise InputError(
                f"In '{setting}': '{names[level]}' cannot be shown, since it has fewer respondents than "
                "'min_base', or would disclose a smaller group. Name another group, or lower 'min_base'."
            )
    raise InputError(
        f"In 'focus': the other groups of '{named.grouping.name}' are too small to compare with, or would "
        "give a few people away. Leave the smallest out with [filter], or lower 'min_base'."
    )

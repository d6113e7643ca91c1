"""Results by segment, brand or wave. Groups below the minimum base are excluded."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, wraps

import numpy as np
import pandas as pd

from kda_helpers.analysis.advice.priorities import assign_actions, rescale_score
from kda_helpers.analysis.comparisons.slopes import GroupSlopes
from kda_helpers.analysis.descriptive.standing import estimate_score, summarize_outcome
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.result import Result
from kda_helpers.core.sample import Sample
from kda_helpers.core.variable import Variable
from kda_helpers.methods import HEADLINE_METHOD, importance
from kda_helpers.models import linear
from kda_helpers.models.regression import NEAR_PERFECT_R_SQUARED, get_family, get_fit_stats
from kda_helpers.preprocessing.focus import REST
from kda_helpers.privacy.disclosure import find_publishable_groups
from kda_helpers.progress import report_step
from kda_helpers.stats.moments import divide_or_zero, solve_least_squares
from kda_helpers.stats.parallel import map_parallel

# A group's index, the name of its reference, and each group's weight in that reference.
type Contrast = tuple[int, str, np.ndarray]


@cache_in_context
def _select_groups(sample: Sample, grouping: Variable) -> dict[str, Sample]:
    """Select the sample of each group that passes disclosure control, by name."""
    levels = np.flatnonzero(find_publishable_groups(sample)[grouping.name]).tolist()
    groups = {grouping.levels[level]: sample.select_group(grouping, level) for level in levels}
    return {name: group for name, group in groups.items() if len(group) > 1}


def _can_rank(group: Sample) -> bool:
    """Check that the outcome varies, cases outnumber coefficients, and a logistic fit is not near perfect."""
    family = get_family(group)
    if family.count_cases(group) <= group.n_control_columns + sum(group.column_counts) or not np.ptp(group.y):
        return False
    return family.is_linear or get_fit_stats(group)["r_squared"] <= NEAR_PERFECT_R_SQUARED


def _rank_groups(groups: list[Sample]) -> list[Result]:
    """Return a Shapley `Result` for each of `groups` that passes `_can_rank`, computed in parallel."""
    results = map_parallel(lambda g: importance(g, HEADLINE_METHOD) if _can_rank(g) else None, groups)
    return [result for result in results if result]


def compute_group_results(sample: Sample, groupings: tuple[Variable, ...]) -> list[Result]:
    """Return a Shapley `Result` for each publishable level of `groupings`, and report the step as progress.

    Groups that fail `_can_rank`, such as those with too few rows or a constant outcome, are omitted.
    """
    groups = [group for grouping in groupings for group in _select_groups(sample, grouping).values()]
    report_step(f"Ranking the drivers in {len(groups)} groups")
    return _rank_groups(groups)


def _cache_and_copy[T](compute: Callable[[Comparison], T]) -> cached_property[T]:
    """Make a property that is computed once per sample and grouping, and copied for each `Comparison`."""
    get_shared = cache_in_context(lambda sample, grouping: compute(Comparison(sample, grouping)))
    return cached_property(wraps(compute)(lambda self: deepcopy(get_shared(self.sample, self.grouping))))


@dataclass(frozen=True)
class Comparison:
    """The results by group for one segment column, or for the waves.

    A wave is compared with the previous wave, and any other group with the rest.

    Attributes
    ----------
    sample : Sample
        The rows of all groups.
    grouping : Variable
        The segment or wave column.
    """

    sample: Sample
    grouping: Variable

    @property
    def is_wave(self) -> bool:
        """Whether the groups are waves."""
        return self.grouping == self.sample.wave

    @property
    def groups(self) -> dict[str, Sample]:
        """The sample of each publishable group, by name."""
        return dict(_select_groups(self.sample, self.grouping))

    @property
    def n_suppressed(self) -> int:
        """The number of groups that are suppressed, because they are small or to protect a small one."""
        return pd.Series(self.sample.group_codes[self.grouping.name]).nunique() - len(self.groups)

    @property
    def results(self) -> dict[str, Result]:
        """The Shapley `Result` of each publishable group that passes `_can_rank`, by group name."""
        return {result.segment: result for result in _rank_groups(list(self.groups.values()))}

    @property
    def scored_drivers(self) -> list[Variable]:
        """The ordered drivers, except the grouping itself and background variables that are not `levers`."""
        ordered = (d for d in self.sample.drivers if d.is_ordered and d.name != self.grouping.name)
        return [driver for driver in ordered if driver.is_lever or not driver.background]

    def encode_groups(self, names: list[str]) -> np.ndarray:
        """Return the index in `names` of each row's group, or -1 for a row in none of them."""
        levels = pd.Index([self.grouping.levels.index(name) for name in names], dtype=float)
        return levels.get_indexer(self.sample.group_codes[self.grouping.name])

    def list_publishable_groups(self, variable: Variable) -> list[str]:
        """Return the names of the groups whose mean of `variable` passes disclosure control."""
        is_publishable = find_publishable_groups(self.sample, variable)[self.grouping.name]
        return [name for name in self.groups if is_publishable[self.grouping.levels.index(name)]]

    @_cache_and_copy
    def overview(self) -> pd.DataFrame:
        """A table by group of `respondents` and the outcome's NPS, rate or mean (`value`, `low`, `high`).

        With an NPS, it also has the outcome's `mean`.
        """
        rows = []
        for name, group in self.groups.items():
            measures = summarize_outcome(group)
            mean = {"mean": measures["value"]["mean"]} if "nps" in measures.index else {}
            rows.append({"group": name, "respondents": group.log.respondents, **measures.iloc[0], **mean})
        columns = None if rows else ["group", "respondents", "value", "low", "high"]
        return pd.DataFrame(rows, columns=columns).set_index("group")

    @_cache_and_copy
    def shares(self) -> pd.DataFrame:
        """The Shapley shares, as drivers by groups."""
        order = importance(self.sample, HEADLINE_METHOD).ranked.index
        return pd.DataFrame({name: result.table["share"] for name, result in self.results.items()}, order)

    @_cache_and_copy
    def scores(self) -> pd.DataFrame:
        """The means of the observed answers, as drivers by groups. Rates are in percent."""
        means: dict[str, dict[str, float]] = {driver.name: {} for driver in self.scored_drivers}
        for driver in self.scored_drivers:
            for name in self.list_publishable_groups(driver):
                score = estimate_score(self.groups[name], driver)
                means[driver.name][name] = driver.display_factor * score.value
        order = [name for name in importance(self.sample, HEADLINE_METHOD).ranked.index if name in means]
        return pd.DataFrame(means, list(self.groups), order, dtype=float).T.rename_axis("driver")

    @_cache_and_copy
    def performance(self) -> pd.DataFrame:
        """The `scores`, rescaled from 0 at the bad end of each scale to 100 at its good end."""
        table = self.scores.copy()
        for driver in self.scored_drivers:
            table.loc[driver.name] = rescale_score(driver, table.loc[driver.name] / driver.display_factor)
        return table

    @_cache_and_copy
    def slopes(self) -> GroupSlopes:
        """The regression slope of each driver in each group."""
        codes = self.encode_groups(list(self.groups))
        masks = {name: codes == index for index, name in enumerate(self.groups)}
        publishable = {d.name: self.list_publishable_groups(d) for d in self.sample.drivers if d.is_ordered}
        return GroupSlopes(self.sample, masks, publishable)

    @_cache_and_copy
    def priorities(self) -> dict[str, pd.DataFrame]:
        """The table of `assign_actions` for each group in `results`, by name, from its rows alone."""
        return {name: assign_actions(self.groups[name], total=self.sample) for name in self.results}

    @_cache_and_copy
    def actions(self) -> pd.DataFrame:
        """The recommended action ids, with a row per driver and a column per group in `priorities`."""
        actions = {name: advice["action"] for name, advice in self.priorities.items()}
        return pd.DataFrame(actions, self.shares.index)

    def build_contrasts(self, names: list[str], sizes: np.ndarray | None = None) -> list[Contrast]:
        """Return (index, reference name, reference weights) for each group in `names`; none if under two.

        A wave's reference is the previous wave, and the last of three or more is also compared with the
        first. Any other group's is the rest, weighted by `sizes`, which defaults to the groups' sums of
        weights.
        """
        identity, count = np.eye(len(names)), len(names)
        if count < 2:
            return []
        if self.is_wave:
            pairs = [(wave, wave - 1) for wave in range(1, count)] + ([(count - 1, 0)] if count > 2 else [])
            return [(later, names[earlier], identity[earlier]) for later, earlier in pairs]
        if sizes is None:
            sizes = np.bincount(self.encode_groups(names) + 1, self.sample.weights)[1:]
        weights = divide_or_zero(sizes * (1 - identity), (sizes * (1 - identity)).sum(axis=1, keepdims=True))
        return [(index, names[1 - index] if count == 2 else REST, weights[index]) for index in range(count)]

    def build_unique_contrasts(self, names: list[str], sizes: np.ndarray | None = None) -> list[Contrast]:
        """Build the contrasts, keeping only the second group against the first if there are just two."""
        return self.build_contrasts(names, sizes)[-1 if len(names) == 2 else 0 :]

    @_cache_and_copy
    def gap_decomposition(self) -> pd.DataFrame:
        """Each group's difference in mean outcome from its reference, split among the drivers (Oaxaca 1973).

        One row per `group`, `against` and `driver`, with its contribution `accounts_for`, the `outcome_gap`
        and the unexplained `remainder`. It is empty with fewer than two groups.
        """
        columns = ["group", "against", "driver", "accounts_for", "outcome_gap", "remainder"]
        sample, groups, names, rows = self.sample, self.groups.values(), list(self.groups), []
        if len(names) < 2:
            return pd.DataFrame(columns=columns)
        moments, factor = list(map(linear.get_moments, groups)), sample.outcome.display_factor
        scale, means = linear.get_moments(sample).sd[0], np.vstack([batch.mean for batch in moments])
        stds = [divide_or_zero(batch.sd[0], scale) for batch in moments]
        within_cov = sum(len(g) * m.corr[0] * np.outer(std, std) for g, m, std in zip(groups, moments, stds))
        slopes = solve_least_squares(np.asarray(within_cov)) * divide_or_zero(scale[-1], scale[:-1])
        for index, against, weights in self.build_contrasts(names):
            gaps = means[index] - weights @ means
            contributions = np.add.reduceat(slopes * gaps[:-1], sample.column_offsets)
            totals = factor * gaps[-1], factor * (gaps[-1] - contributions.sum())
            for driver, contribution in zip(sample.driver_names, factor * contributions):
                rows.append((names[index], against, driver, contribution, *totals))
        return pd.DataFrame(rows, columns=columns)


def get_comparisons(sample: Sample) -> list[Comparison]:
    """Return a comparison for each segment column, then one for the waves."""
    return [Comparison(sample, grouping) for grouping in sample.groupings]


def _stack_driver_tables(comparison: Comparison) -> pd.DataFrame:
    """Return a table of `share`, `score`, `performance`, `effect` and `action` per `driver` and `group`.

    A column is omitted if its source table in `comparison` is empty.
    """
    tables = {"share": comparison.shares, "score": comparison.scores, "performance": comparison.performance}
    tables |= {"effect": comparison.slopes.table, "action": comparison.actions}
    columns = {name: wide.rename_axis(columns="group").stack() for name, wide in tables.items() if wide.size}
    return pd.DataFrame(columns).reset_index()


def build_comparison_tables(
    comparisons: list[Comparison], tests: pd.DataFrame, prefix: str
) -> dict[str, pd.DataFrame]:
    """Return four export tables that combine `comparisons`, by name, or {} if no group is publishable.

    The names are `prefix` plus "s" (outcome by group), "_drivers" (driver statistics by group), "_gaps"
    (`gap_decomposition`) and "_differences" (the significant rows of `tests`).
    """
    if not (comparisons := [comparison for comparison in comparisons if comparison.groups]):
        return {}
    names = [comparison.grouping.name for comparison in comparisons]

    def concatenate_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """Concatenate one table per comparison, with its grouping's name in a first column, `by`."""
        combined = pd.concat([table.assign(by=name) for table, name in zip(tables, names)], ignore_index=True)
        return combined[["by", *combined.columns.drop("by")]]

    significant = tests[tests["found"] & tests["by"].isin(names)]
    return {
        f"{prefix}s": concatenate_tables(comparison.overview.reset_index() for comparison in comparisons),
        f"{prefix}_drivers": concatenate_tables(map(_stack_driver_tables, comparisons)),
        f"{prefix}_gaps": concatenate_tables(comparison.gap_decomposition for comparison in comparisons),
        f"{prefix}_differences": significant.drop(columns="found").reset_index(drop=True),
    }

"""The result tables that an `Analysis` and a notebook's `run` share. The report is written from them."""

from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING

import pandas as pd

from kda_helpers.analysis.advice import nonlinearity, prediction, priorities, ranks, theme_advice
from kda_helpers.analysis.comparisons import differences, focus, groups, rivals
from kda_helpers.analysis.descriptive import expectations, profile, standing
from kda_helpers.analysis.diagnostics.trust import classify_trust, find_cautions
from kda_helpers.core.context import cache_in_context
from kda_helpers.core.sample import Sample


@cache_in_context
def _compute_advice(sample: Sample, important: float | None, movers: float) -> pd.DataFrame:
    """Return the cached table of each driver's action and predicted gain, from `priorities.build_advice`.

    Performance is judged against the rivals if the study names a `focus`.
    """
    rivalry = rivals.compare_with_rivals(sample)
    return priorities.build_advice(sample, important, movers, rivalry.drivers if rivalry else None)


class Findings:
    """The results for the first outcome, as numbers and ids.

    Each is computed on first access. Every table is a copy, which the caller may modify.

    Attributes
    ----------
    important : float or None
        The share, in percent, from which a driver counts as important. None means an equal share, or the
        mean share of the actionable drivers if that is less.
    movers : float, default 0.2
        The fraction of respondents who move one step on a driver when its prize is computed.
    """

    important: float | None = None
    movers: float = priorities.DEFAULT_MOVERS

    if TYPE_CHECKING:

        @property
        def sample(self) -> Sample: ...

    @property
    def codebook(self) -> pd.DataFrame:
        """The role of each column of the file, how its answers are decoded, and why.

        Returns
        -------
        DataFrame
            One row per column of the file.
        """
        return self.sample.codebook

    @property
    def standing(self) -> pd.DataFrame:
        """The current level of the outcome, for the focus if the study names one.

        Returns
        -------
        DataFrame
            Indexed by measure, the primary one first: `value` and its 95% interval, `low` and `high`.
            Rates are in percent.
        """
        return standing.summarize_outcome(focus.select_focus_rows(self.sample))

    @property
    def ranks(self) -> pd.DataFrame:
        """The ranking of the drivers by Shapley share, with its uncertainty.

        Returns
        -------
        DataFrame
            Indexed by driver, largest share first: `share`, `share_low`, `share_high`, `direction`, `tier`,
            `chance_first`, `chance_top_three`, `p_noise` and `beats_noise`. Shares and chances are in
            percent. Tiers and chances are NaN without resamples.
        """
        return ranks.rank_drivers(self.sample).copy()

    @property
    def advice(self) -> pd.DataFrame:
        """The recommended action for each driver. It depends on `important` and `movers`.

        Returns
        -------
        DataFrame
            Indexed by driver, largest share first. The main columns are `action`, `reason`, `share`, the
            current `mean` and `performance`, and `prize` with its interval, `prize_low` and `prize_high`.
        """
        return _compute_advice(self.sample, self.important, self.movers).copy()

    @property
    def theme_advice(self) -> pd.DataFrame:
        """The recommended action for each theme.

        Returns
        -------
        DataFrame
            Indexed by theme, largest share first. The main columns are `action`, `share`, `prize` and the
            theme's `drivers`. Empty if the study has no themes.
        """
        return theme_advice.build_theme_advice(self.sample, self.advice)

    @property
    def rivalry(self) -> rivals.Rivalry | None:
        """The comparison of the study's focus with its rivals.

        Returns
        -------
        Rivalry or None
            Its `outcome` compares the outcome, and its `drivers` each score. None without a focus.
        """
        return deepcopy(rivals.compare_with_rivals(self.sample))

    @property
    def profile(self) -> pd.DataFrame:
        """The outcome among the respondents who gave each answer to each driver.

        Returns
        -------
        DataFrame
            One row per publishable answer or bin: `driver`, `answer`, `below` (a bin's upper edge),
            `respondents`, `measure`, `value`, `low` and `high`.
        """
        return profile.compute_profile(self.sample).copy()

    @property
    def expectations(self) -> pd.DataFrame:
        """Each driver's score against its expectation, and its stated against its derived importance.

        Returns
        -------
        DataFrame
            Indexed by driver, largest shortfall first. The main columns are `expected`, `score`, `gap`,
            `stated_rank`, `derived_rank` and `verdict`. Empty if the study has no expectations.
        """
        return expectations.compare_expectations(self.sample).copy()

    @property
    def cautions(self) -> pd.DataFrame:
        """The reasons to treat the results with caution.

        Returns
        -------
        DataFrame
            One row per reason: its `kind`, and the `column` that it concerns.
        """
        return find_cautions(self.sample, self.advice)

    @property
    def trust(self) -> str:
        """The overall reliability of the results, derived from `cautions`.

        Returns
        -------
        {"solid", "fair", "care", "none"}
        """
        return classify_trust(self.cautions)

    @property
    def predictor(self) -> prediction.Predictor:
        """The fitted model that computes every prize and `what_if`.

        Returns
        -------
        Predictor
        """
        return prediction.get_predictor(self.sample)

    def what_if(self, changes: Mapping[str, float]) -> float:
        """Predict the change in the outcome when the means of some drivers change.

        Parameters
        ----------
        changes : mapping of str to float
            The change in each driver's mean, by column name. It is clipped at the bounds of the scale.

        Returns
        -------
        float
            The predicted change, in the unit of the prizes.
        """
        return self.predictor.predict(dict(changes)).value

    @property
    def shapes(self) -> pd.DataFrame:
        """The significant nonlinear effects.

        Returns
        -------
        DataFrame
            One row per basic, delighter, curve or interaction, with its `driver` and `shape`.
        """
        return nonlinearity.find_shapes(self.sample)

    @property
    def penalty_reward(self) -> pd.DataFrame:
        """The penalty-reward analysis of the ratings.

        Returns
        -------
        DataFrame
            Indexed by driver: the slope among poor answers (`penalty`) and among good ones (`reward`), in
            log-odds.
        """
        return nonlinearity.compute_penalty_reward(self.sample)

    @property
    def comparisons(self) -> list[groups.Comparison]:
        """The results by group.

        Returns
        -------
        list of Comparison
            One for each segment column, then one for the waves.
        """
        return groups.get_comparisons(self.sample)

    @property
    def differences(self) -> pd.DataFrame:
        """The significance tests between groups.

        Returns
        -------
        DataFrame
            One row per test. `kind` is "outcome", "score" or "effect". The `difference` between `group` and
            `against` is significant after correction for multiple testing where `found` is true.
        """
        return differences.compute_differences(self.sample).copy()
